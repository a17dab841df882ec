/* LRN, plain or channels-last. */
#include "ops/nn/lrn.h"

#include "engines/simd/streaming.h"
#include "engines/simd/vec/math.h"
#include "ops/nn/window.h"

enum {
    ELEMENT_COST = 8
};

static const char *rejects(const heft_site *site)
{
    const heft_lrn_params *lrn = site->call.params;
    if (!(lrn->bias > 0 && lrn->alpha >= 0 && lrn->beta > 0 && lrn->beta <= 1))
        return "the attributes are outside their usual ranges";
    return lrn->size > 2 * site->call.inputs[0]->dims[1] ? "the window is too wide" : NULL;
}

/* `first` points at the first of `count` neighbours, which lie `step` apart. */
VEC_INLINE vec normalize(const heft_lrn_params *lrn, vec x, const float *first, int64_t count,
                         int64_t step, int64_t left)
{
    vec sum = vec_zero();
    for (int64_t i = 0; i < count; i++) {
        vec neighbour = vec_load_up_to(first + i * step, left);
        sum = vec_fma(neighbour, neighbour, sum);
    }
    vec base = sum * (float)(lrn->alpha / (double)lrn->size) + (float)lrn->bias;
    return x * vec_exp(vec_log(base) * (float)-lrn->beta);
}

static void normalize_planes(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const heft_call *call = &((const heft_site *)argument)->call;
    const heft_lrn_params lrn = *(const heft_lrn_params *)call->params;
    const int64_t channels = call->inputs[0]->dims[1];
    const int64_t size = heft_plane_size(call->inputs[0]);
    for (int64_t plane = first; plane < end; plane++) {
        const int64_t before = heft_min((lrn.size - 1) / 2, plane % channels);
        const int64_t count = before + 1 + heft_min(lrn.size / 2, channels - 1 - plane % channels);
        const float *x = heft_array_at(call->inputs[0], plane * size);
        float *y = heft_array_at(call->outputs[0], plane * size);
        for (int64_t i = 0; i < size; i += VEC_WIDTH) {
            vec own = vec_load_up_to(x + i, size - i);
            vec result = normalize(&lrn, own, x + i - before * size, count, size, size - i);
            vec_store_up_to(y + i, result, size - i);
        }
    }
}

/* A pixel is copied between zeros, which stand for the channels that its windows overhang. */
static int64_t padded_floats(const heft_call *call)
{
    const heft_lrn_params *lrn = call->params;
    return heft_round_up(call->inputs[0]->dims[1] + lrn->size, HEFT_ALIGNMENT / sizeof(float));
}

static void normalize_pixels(const void *argument, int64_t first, int64_t end, int worker)
{
    const heft_site *site = argument;
    const heft_call *call = &site->call;
    const heft_lrn_params lrn = *(const heft_lrn_params *)call->params;
    const int64_t channels = call->inputs[0]->dims[1];
    float *padded = (float *)site->scratch + worker * padded_floats(call);
    memset(padded, 0, (size_t)padded_floats(call) * sizeof *padded);
    for (int64_t pixel = first; pixel < end; pixel++) {
        const float *x = heft_array_at(call->inputs[0], pixel * channels);
        float *y = heft_array_at(call->outputs[0], pixel * channels);
        memcpy(padded + (lrn.size - 1) / 2, x, (size_t)channels * sizeof *x);
        for (int64_t i = 0; i < channels; i += VEC_WIDTH) {
            vec own = vec_load_up_to(x + i, channels - i);
            vec result = normalize(&lrn, own, padded + i, lrn.size, 1, channels - i);
            vec_store_up_to(y + i, result, channels - i);
        }
    }
}

static heft_status bind(heft_site *site)
{
    site->scratch_bytes =
        (size_t)(site->share.threads * padded_floats(&site->call)) * sizeof(float);
    return HEFT_OK;
}

static heft_status run(const heft_site *site)
{
    const heft_array *x = site->call.inputs[0];
    const bool by_pixel = HEFT_SIMD(channels_are_innermost)(x);
    const int64_t length = by_pixel ? x->dims[1] : heft_plane_size(x);
    heft_parallel_ranges(site->share, heft_array_count(x) / length, length * ELEMENT_COST,
                         by_pixel ? normalize_pixels : normalize_planes, site);
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(lrn) = {
    .engine = "simd",
    .name = "lrn",
    .version = 1,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("LRN"), .input = HEFT_F32}),
    .rejects = rejects,
    .input_layout = HEFT_SIMD(nearest_input_layout),
    .output_layout = HEFT_SIMD(nearest_layout),
    .estimate = HEFT_SIMD(estimate_stream),
    .bind = bind,
    .run = run,
};
