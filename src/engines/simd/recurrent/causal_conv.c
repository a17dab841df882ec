/* CausalConvWithState. Each channel's past and new samples are joined into one line. */
#include "engines/simd/elementwise/activate.h"
#include "engines/simd/streaming.h"
#include "ops/attention/linear_attention.h"

typedef struct sizes {
    int64_t length;
    int64_t taps;
    int64_t dilation;
    int64_t carried; /* from the past */
} sizes;

static sizes sizes_of(const heft_call *call)
{
    const heft_causal_conv_params *params = call->params;
    const int64_t taps = call->inputs[HEFT_CAUSAL_WEIGHTS]->dims[2];
    return (sizes){call->inputs[HEFT_CAUSAL_X]->dims[2], taps, params->dilation,
                   (taps - 1) * params->dilation};
}

static int64_t line_floats(sizes size)
{
    return heft_round_up(size.carried + size.length + VEC_WIDTH, HEFT_ALIGNMENT / sizeof(float));
}

VEC_INLINE void copy_floats(float *to, const float *from, int64_t count)
{
    for (int64_t i = 0; i < count; i += VEC_WIDTH)
        vec_store_up_to(to + i, vec_load_up_to(from + i, count - i), count - i);
}

/* For a step of decoding, where a vector would hold one sample. */
static float convolve_sample(sizes size, const float *weights, const float *past, float x,
                             float *present)
{
    float sum = weights[size.taps - 1] * x;
    for (int64_t tap = 0; past && tap + 1 < size.taps; tap++)
        sum += weights[tap] * past[tap * size.dilation];
    for (int64_t i = 1; present && i <= size.carried; i++)
        present[i - 1] = i == size.carried ? x : past ? past[i] : 0;
    return sum;
}

static void convolve_line(sizes size, const float *weights, float bias, const float *line, float *y)
{
    for (int64_t i = 0; i < size.length; i += VEC_WIDTH) {
        const int64_t left = size.length - i;
        vec sum = vec_broadcast(bias);
        for (int64_t tap = 0; tap < size.taps; tap++)
            sum = vec_fma(vec_broadcast(weights[tap]),
                          vec_load_up_to(line + i + tap * size.dilation, left), sum);
        vec_store_up_to(y + i, sum, left);
    }
}

static float *plane_of(const heft_array *array, int64_t plane)
{
    return array ? (float *)array->data + plane * array->dims[2] : NULL;
}

static void convolve_planes(const void *argument, int64_t first, int64_t end, int worker)
{
    const heft_site *site = argument;
    const heft_call *call = &site->call;
    const sizes size = sizes_of(call);
    const heft_array *biases = heft_input(call, HEFT_CAUSAL_BIAS);
    const int64_t channels = call->outputs[0]->dims[1];
    float *line = (float *)site->scratch + worker * line_floats(size);
    for (int64_t plane = first, channel = first % channels; plane < end; plane++) {
        const float *weights = plane_of(call->inputs[HEFT_CAUSAL_WEIGHTS], channel);
        const float bias = biases ? ((const float *)biases->data)[channel] : 0;
        const float *x = plane_of(call->inputs[HEFT_CAUSAL_X], plane);
        const float *past = plane_of(heft_input(call, HEFT_CAUSAL_PAST), plane);
        float *y = plane_of(call->outputs[0], plane);
        float *present = plane_of(heft_output(call, 1), plane);
        channel = channel + 1 == channels ? 0 : channel + 1;
        if (size.length == 1) {
            *y = convolve_sample(size, weights, past, *x, present) + bias;
            continue;
        }
        if (past)
            copy_floats(line, past, size.carried);
        else
            memset(line, 0, (size_t)size.carried * sizeof *line);
        copy_floats(line + size.carried, x, size.length);
        convolve_line(size, weights, bias, line, y);
        if (present)
            copy_floats(present, line + size.length, size.carried);
    }
    const heft_causal_conv_params *params = call->params;
    if (params->activation.kind != HEFT_ACT_NONE)
        HEFT_SIMD(activate_sums)
    (params->activation, plane_of(call->outputs[0], first), 1, (end - first) * size.length, 0);
}

static const char *rejects(const heft_site *site)
{
    return heft_array_count(site->call.outputs[0]) == 0 ? "there are no new samples" : NULL;
}

static heft_status bind(heft_site *site)
{
    site->scratch_bytes =
        (size_t)(site->share.threads * line_floats(sizes_of(&site->call))) * sizeof(float);
    return HEFT_OK;
}

static heft_status run(const heft_site *site)
{
    const sizes size = sizes_of(&site->call);
    heft_parallel_ranges(site->share, heft_dims_product(site->call.outputs[0], 0, 2),
                         (size.length + 2) * size.taps, convolve_planes, site);
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(causal_conv) = {
    .engine = "simd",
    .name = "causal_conv",
    .version = 1,
    .flushes_denormals = true,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("CausalConvWithState"), .input = HEFT_F32}),
    .rejects = rejects,
    .estimate = HEFT_SIMD(estimate_stream),
    .bind = bind,
    .run = run,
};
