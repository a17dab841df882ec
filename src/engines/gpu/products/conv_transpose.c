/* A transposed convolution in two steps, neither of which multiplies by the zeros between strides.
 * A product puts in scratch what each input pixel adds through each tap, and then each output
 * gathers what reaches it. */
#include "engines/gpu/products/conv_shape.h"
#include "engines/gpu/products/kernels.h"
#include "engines/gpu/products/product.h"

typedef struct transposition {
    heft_gpu_product product;
    heft_gpu_direct_params gathering;
    size_t spread_bytes; /* the product's output, which its own scratch follows */
} transposition;

/* The columns of one group's product: taps by filters. */
static int64_t count_columns(const heft_call *call)
{
    const heft_array *w = call->inputs[HEFT_CONV_W];
    return heft_dims_product(w, 1, w->rank);
}

/* The product's output, as an image whose channels are groups by columns. */
static heft_array spread_of(const heft_call *call)
{
    heft_array spread = *call->inputs[HEFT_CONV_X];
    spread.dims[1] = ((const heft_conv_params *)call->params)->groups * count_columns(call);
    heft_set_layout(&spread, HEFT_CHANNELS_LAST);
    return spread;
}

static heft_gpu_product describe(const heft_call *call)
{
    int32_t groups = (int32_t)((const heft_conv_params *)call->params)->groups;
    const heft_array *x = call->inputs[HEFT_CONV_X];
    int32_t channels = (int32_t)x->dims[1] / groups;
    int32_t columns = (int32_t)count_columns(call);
    heft_gpu_product_params params = {
        .rows = (int32_t)(x->dims[0] * heft_plane_size(x)),
        .columns = columns,
        .depth = channels,
        .a_row = groups * channels,
        .a_depth = 1,
        .b_depth = columns,
        .b_column = 1,
        .y_row = groups * columns,
        .y_batch = columns,
        .batch_rank = 1,
        .batch = {{groups, channels, channels * columns}},
        .epilogue = {.scale = 1},
    };
    return (heft_gpu_product){HEFT_GPU_MATRICES, params};
}

static const char *rejects(const heft_site *site)
{
    const char *reason = heft_gpu_conv_rejects(site);
    if (reason)
        return reason;
    heft_array spread = spread_of(&site->call);
    if (heft_array_count(&spread) > HEFT_GPU_MOST_FLOATS)
        return "its scratch would be too large for 32-bit indices";
    return heft_gpu_product_rejects(site, HEFT_GPU_MATRICES);
}

static heft_layout input_layout(const heft_site *site, int input)
{
    return input == HEFT_CONV_X ? HEFT_CHANNELS_LAST : heft_gpu_conv_input_layout(site, input);
}

static double estimate(const heft_site *site)
{
    heft_gpu_product product = describe(&site->call);
    return heft_gpu_product_estimate(site, &product) + heft_gpu_estimate(site, 1);
}

static int list_tunings(const heft_site *site, heft_tuning tunings[HEFT_MAX_TUNINGS])
{
    heft_gpu_product product = describe(&site->call);
    return heft_gpu_product_tunings(site, &product, tunings);
}

static heft_status prepare(heft_site *site, heft_weights *weights)
{
    heft_gpu_product product = describe(&site->call);
    HEFT_TRY(heft_gpu_product_prepare(site, &product));
    HEFT_TRY(heft_gpu_function(site, HEFT_GPU_SPARE_FUNCTION, &heft_gpu_direct_source, "direct"));
    if (!heft_constant_input(site, HEFT_CONV_W))
        return HEFT_OK;
    heft_array w = *site->call.inputs[HEFT_CONV_W];
    heft_set_layout(&w, HEFT_CHANNELS_LAST);
    return heft_gpu_pack_weights(site, weights, "gpu.channels_last", &w, heft_array_count(&w));
}

static heft_status bind(heft_site *site)
{
    transposition *self = site->state;
    heft_array spread = spread_of(&site->call);
    self->gathering = heft_gpu_describe_direct(&site->call, &spread);
    self->gathering.w_filter = 1;
    self->gathering.w_tap = self->gathering.filters.size;
    self->product = describe(&site->call);
    self->spread_bytes = (size_t)heft_round_up((int64_t)heft_array_bytes(&spread), HEFT_ALIGNMENT);
    site->scratch_bytes = self->spread_bytes + heft_gpu_product_bind(site, &self->product);
    return HEFT_OK;
}

static heft_status run(const heft_site *site)
{
    const transposition *self = site->state;
    heft_gpu_operands operands = heft_gpu_operands_of(site);
    char *spread = site->scratch;
    HEFT_TRY(heft_gpu_product_launch(site, &self->product,
                                     (heft_gpu_operands){operands.a, operands.b, .y = spread},
                                     spread + self->spread_bytes));
    operands.a = spread;
    operands.b = NULL;
    return heft_gpu_launch_direct(site, HEFT_GPU_SPARE_FUNCTION, 0, &self->gathering, operands);
}

const heft_kernel heft_gpu_conv_transpose = {
    .engine = "gpu",
    .name = "conv_transpose",
    .version = 1,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("ConvTranspose"), .input = HEFT_F32}),
    .rejects = rejects,
    .input_layout = input_layout,
    .output_layout = heft_gpu_conv_output_layout,
    .estimate = estimate,
    .knobs = {HEFT_GPU_PRODUCT_KNOBS},
    .tunings = list_tunings,
    .prepare = prepare,
    .release = heft_gpu_product_release,
    .state_size = sizeof(transposition),
    .bind = bind,
    .run = run,
};
