/* RotaryEmbedding. */
#include "ops/attention/rotary.h"

#include "engines/simd/streaming.h"

enum {
    TOKEN_BLOCK = 16 /* whose angles stay in the cache while every head uses them */
};

typedef struct rotary_job {
    const heft_call *call;
    heft_rotation rotation;
    int64_t blocks; /* of tokens, in each sequence */
} rotary_job;

VEC_INLINE void rotate_halves(float *y, const float *x, const float *cosines, const float *sines,
                              int64_t pairs)
{
    for (int64_t i = 0; i < pairs; i += VEC_WIDTH) {
        vec cosine = vec_load_up_to(cosines + i, pairs - i);
        vec sine = vec_load_up_to(sines + i, pairs - i);
        vec a = vec_load_up_to(x + i, pairs - i);
        vec b = vec_load_up_to(x + pairs + i, pairs - i);
        vec_store_up_to(y + i, cosine * a - sine * b, pairs - i);
        vec_store_up_to(y + pairs + i, sine * a + cosine * b, pairs - i);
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

static void rotate_block(const rotary_job *job, int64_t sequence, int64_t first)
{
    const heft_rotation *rotation = &job->rotation;
    const heft_array *heads = &rotation->heads;
    int64_t pairs = rotation->pairs;
    int64_t unchanged = heads->dims[3] - 2 * pairs;
    int64_t count = heft_min(heads->dims[2] - first, TOKEN_BLOCK);
    int64_t angles[TOKEN_BLOCK];
    for (int64_t i = 0; i < count; i++)
        angles[i] = heft_rotation_row(job->call, sequence, first + i) * pairs;

    for (int64_t head = 0; head < heads->dims[1]; head++) {
        for (int64_t i = 0; i < count; i++) {
            int64_t start = sequence * heads->strides[0] + head * heads->strides[1] +
                            (first + i) * heads->strides[2];
            const float *x = (const float *)heads->data + start;
            float *y = (float *)job->call->outputs[0]->data + start;
            const float *cosines = (const float *)rotation->cosines->data + angles[i];
            const float *sines = (const float *)rotation->sines->data + angles[i];
            if (rotation->interleaved)
                rotate_neighbours(y, x, cosines, sines, pairs);
            else
                rotate_halves(y, x, cosines, sines, pairs);
            if (unchanged > 0)
                memcpy(y + 2 * pairs, x + 2 * pairs, (size_t)unchanged * sizeof *y);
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

const heft_kernel HEFT_SIMD(rotary) = {
    .engine = "simd",
    .name = "rotary",
    .version = 1,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("RotaryEmbedding", "com.microsoft.RotaryEmbedding"),
                                   .input = HEFT_F32}),
    .estimate = HEFT_SIMD(estimate_stream),
    .run = run,
};
