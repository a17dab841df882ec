/* RotaryEmbedding. */
#include "ops/attention/rotary.h"

#include "engines/simd/elementwise/halves.h"
#include "engines/simd/streaming.h"

enum {
    TOKEN_BLOCK = 16 /* whose angles stay in the cache while every head uses them */
};

typedef struct rotary_job {
    const heft_call *call;
    heft_rotation rotation;
    int64_t blocks; /* of tokens, in each sequence */
} rotary_job;

VEC_INLINE void store_numbers(bool are_halves, void *to, int64_t at, vec v, int64_t left)
{
    if (are_halves)
        vec_store_half_up_to((uint16_t *)to + at, v, left);
    else
        vec_store_up_to((float *)to + at, v, left);
}

/* Each element of the first part makes a pair with one of the second. */
VEC_INLINE void rotate_parts(bool are_halves, void *y, const void *x, const void *cosines,
                             const void *sines, int64_t pairs)
{
    for (int64_t i = 0; i < pairs; i += VEC_WIDTH) {
        vec cosine = vec_load_numbers(are_halves, cosines, i, pairs - i);
        vec sine = vec_load_numbers(are_halves, sines, i, pairs - i);
        vec a = vec_load_numbers(are_halves, x, i, pairs - i);
        vec b = vec_load_numbers(are_halves, x, pairs + i, pairs - i);
        store_numbers(are_halves, y, i, cosine * a - sine * b, pairs - i);
        store_numbers(are_halves, y, pairs + i, sine * a + cosine * b, pairs - i);
    }
}

static void rotate_neighbours(float *restrict y, const float *restrict x, const float *cosines,
                              const float *sines, int64_t pairs)
{
    for (int64_t i = 0; i < pairs; i++) {
        y[2 * i] = cosines[i] * x[2 * i] - sines[i] * x[2 * i + 1];
        y[2 * i + 1] = sines[i] * x[2 * i] + cosines[i] * x[2 * i + 1];
    }
}

static void rotate_neighbouring_halves(uint16_t *y, const uint16_t *x, const uint16_t *cosines,
                                       const uint16_t *sines, int64_t pairs)
{
    for (int64_t i = 0; i < pairs; i += VEC_WIDTH) {
        const int64_t count = heft_min(pairs - i, VEC_WIDTH);
        float wide[2][2 * VEC_WIDTH];
        float angles[2][VEC_WIDTH];
        HEFT_SIMD(halves_to_floats)(x + 2 * i, wide[0], 2 * count);
        vec_store(angles[0], vec_load_half_up_to(cosines + i, count));
        vec_store(angles[1], vec_load_half_up_to(sines + i, count));
        rotate_neighbours(wide[1], wide[0], angles[0], angles[1], count);
        HEFT_SIMD(floats_to_halves)(wide[1], y + 2 * i, 2 * count);
    }
}

static void rotate_block(const rotary_job *job, int64_t sequence, int64_t first)
{
    const heft_rotation *rotation = &job->rotation;
    const heft_array *heads = &rotation->heads;
    int64_t pairs = rotation->pairs;
    int64_t unchanged = heads->dims[3] - 2 * pairs;
    int64_t count = heft_min(heads->dims[2] - first, TOKEN_BLOCK);
    const bool are_halves = heads->type == HEFT_FLOAT16;
    const int64_t size = are_halves ? sizeof(uint16_t) : sizeof(float);
    int64_t angles[TOKEN_BLOCK];
    for (int64_t i = 0; i < count; i++)
        angles[i] = heft_rotation_row(job->call, sequence, first + i) * pairs;

    for (int64_t head = 0; head < heads->dims[1]; head++) {
        for (int64_t i = 0; i < count; i++) {
            int64_t start = sequence * heads->strides[0] + head * heads->strides[1] +
                            (first + i) * heads->strides[2];
            const void *x = (const char *)heads->data + start * size;
            void *y = (char *)job->call->outputs[0]->data + start * size;
            const void *cosines = (const char *)rotation->cosines->data + angles[i] * size;
            const void *sines = (const char *)rotation->sines->data + angles[i] * size;
            if (rotation->interleaved && are_halves)
                rotate_neighbouring_halves(y, x, cosines, sines, pairs);
            else if (rotation->interleaved)
                rotate_neighbours(y, x, cosines, sines, pairs);
            else if (are_halves)
                rotate_parts(true, y, x, cosines, sines, pairs);
            else
                rotate_parts(false, y, x, cosines, sines, pairs);
            if (unchanged > 0)
                memcpy((char *)y + 2 * pairs * size, (const char *)x + 2 * pairs * size,
                       (size_t)(unchanged * size));
        }
    }
}

static void rotate_blocks(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const rotary_job *job = argument;
    for (int64_t unit = first; unit < end; unit++)
        rotate_block(job, unit / job->blocks, unit % job->blocks * TOKEN_BLOCK);
}

static heft_status run(const heft_site *site)
{
    rotary_job job = {&site->call};
    HEFT_TRY(heft_rotation_start(&site->call, &job.rotation));
    const heft_array *heads = &job.rotation.heads;
    job.blocks = heft_ceil_div(heads->dims[2], TOKEN_BLOCK);
    int64_t units = heads->dims[0] * job.blocks;
    heft_parallel_ranges(site->share, units, heft_array_count(heads) / units, rotate_blocks, &job);
    return HEFT_OK;
}

/* Of the tables it reads only a row for each token. */
static double estimate(const heft_site *site)
{
    heft_site streamed = *site;
    streamed.call.input_count = 1;
    return HEFT_SIMD(estimate_stream)(&streamed);
}

const heft_kernel HEFT_SIMD(rotary) = {
    .engine = "simd",
    .name = "rotary",
    .version = 1,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("RotaryEmbedding", "com.microsoft.RotaryEmbedding"),
                                   .input = HEFT_F32 | HEFT_F16}),
    .estimate = estimate,
    .run = run,
};
