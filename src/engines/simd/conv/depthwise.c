/* Convolution in which each channel has its own filter, shared among threads by lines. */
#include "engines/simd/conv/depthwise_line.h"
#include "engines/simd/gemm/product.h"

enum {
    TASK_PIXELS = 128 /* at most, so that one long line can be shared too */
};

typedef struct depthwise_state {
    heft_conv_shape shape;
    heft_epilogue epilogue;
    int threads;
} depthwise_state;

static void compute_pixels(void *argument, int64_t index, int worker)
{
    (void)worker;
    const heft_site *site = argument;
    const heft_call *call = &site->call;
    const depthwise_state *state = site->state;
    const heft_conv_shape *shape = &state->shape;
    int64_t parts = heft_ceil_div(shape->x.output, TASK_PIXELS);
    int64_t line = index / parts; /* counted through all images */
    int64_t x = index % parts * TASK_PIXELS;
    int64_t image = line / shape->y.output * shape->y.input * shape->x.input * shape->channels;
    heft_depthwise conv = {
        .shape = shape,
        .epilogue = &state->epilogue,
        .weights = site->prepared.packed[0],
        .bias = heft_addend(call, HEFT_CONV_BIAS),
        .input = (const float *)call->inputs[HEFT_CONV_X]->data + image,
        .held_lines = shape->y.input,
    };
    int64_t offset = (line * shape->x.output + x) * shape->channels;
    const float *residual = heft_addend_at(heft_addend(call, HEFT_CONV_RESIDUAL), offset);
    float *output = (float *)call->outputs[0]->data + offset;
    int64_t end = heft_min(x + TASK_PIXELS, shape->x.output);
    HEFT_SIMD(depthwise_line)(&conv, line % shape->y.output, x, end, residual, output);
}

static const char *rejects(const heft_site *site)
{
    const char *reason = HEFT_SIMD(padded_conv_rejects)(site);
    if (reason)
        return reason;
    heft_conv_shape shape = HEFT_SIMD(conv_shape)(&site->call);
    if (shape.groups != shape.channels || shape.groups != shape.filters)
        return "it is not depthwise";
    return heft_constant_input(site, HEFT_CONV_W) ? NULL : "the filter is not a constant";
}

static double estimate(const heft_site *site)
{
    heft_conv_shape shape = HEFT_SIMD(conv_shape)(&site->call);
    double serial_us = HEFT_SIMD(depthwise_us)(&shape);
    return serial_us / HEFT_SIMD(threads_for)(site, serial_us);
}

static heft_status bind(heft_site *site)
{
    const heft_conv_params *params = site->call.params;
    depthwise_state *state = site->state;
    state->shape = HEFT_SIMD(conv_shape)(&site->call);
    state->epilogue = heft_epilogue_make(1, params->epilogue.activation);
    state->threads = HEFT_SIMD(threads_for)(site, HEFT_SIMD(depthwise_us)(&state->shape));
    return HEFT_OK;
}

static heft_status run(const heft_site *site)
{
    const depthwise_state *state = site->state;
    const heft_conv_shape *shape = &state->shape;
    int64_t tasks = shape->images * shape->y.output * heft_ceil_div(shape->x.output, TASK_PIXELS);
    heft_share share = {state->threads, site->share.spin_us};
    heft_parallel_for(share, tasks, compute_pixels, (void *)site);
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(conv_depthwise) = {
    .engine = "simd",
    .name = "conv_depthwise",
    .version = 1,
    .flushes_denormals = true,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("Conv", "heft.Conv"), .input = HEFT_F32}),
    .rejects = rejects,
    .input_layout = HEFT_SIMD(conv_input_layout),
    .output_layout = HEFT_SIMD(conv_output_layout),
    .estimate = estimate,
    .prepare = HEFT_SIMD(prepare_depthwise),
    .state_size = sizeof(depthwise_state),
    .bind = bind,
    .run = run,
};
