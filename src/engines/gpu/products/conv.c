/* A convolution as one product for each group, of the input's patches and the filters. */
#include "engines/gpu/products/conv_shape.h"
#include "engines/gpu/products/kernels.h"
#include "engines/gpu/products/product.h"

static heft_gpu_product describe(const heft_site *site)
{
    const heft_call *call = &site->call;
    const heft_conv_params *attributes = call->params;
    const heft_array *y = call->outputs[0];
    heft_array w = heft_gpu_filter_as_read(site);
    int32_t filters = (int32_t)(w.dims[0] / attributes->groups);
    heft_gpu_product_params params = {
        .rows = (int32_t)(y->dims[0] * heft_plane_size(y)),
        .columns = filters,
        .depth = (int32_t)heft_dims_product(&w, 1, w.rank),
        .b_depth = (int32_t)w.strides[1],
        .b_column = (int32_t)w.strides[0],
        .y_row = (int32_t)y->dims[1],
        .y_batch = filters,
        .bias_batch = filters,
        .batch_rank = attributes->groups > 1,
        .epilogue = heft_gpu_epilogue_of(call),
        .window = heft_gpu_conv_window_over(call, call->inputs[HEFT_CONV_X]),
    };
    if (attributes->groups > 1)
        params.batch[0] = (heft_gpu_batch_axis){
            .count = (int32_t)attributes->groups,
            .a = (int32_t)(w.dims[1] * params.window.x_channel),
            .b = filters * params.b_column,
        };
    /* A quad must not straddle two taps. */
    if (w.dims[1] % 4 != 0)
        params.window.has_quads = false;
    return (heft_gpu_product){HEFT_GPU_WINDOWS, params, .bias_length = params.y_row};
}

static const char *rejects(const heft_site *site)
{
    const char *reason = heft_gpu_conv_rejects(site);
    return reason ? reason : heft_gpu_product_rejects(site, HEFT_GPU_WINDOWS);
}

static double estimate(const heft_site *site)
{
    heft_gpu_product product = describe(site);
    return heft_gpu_product_estimate(site, &product);
}

static int list_tunings(const heft_site *site, heft_tuning tunings[HEFT_MAX_TUNINGS])
{
    heft_gpu_product product = describe(site);
    return heft_gpu_product_tunings(site, &product, tunings);
}

static heft_status prepare(heft_site *site, heft_weights *weights)
{
    heft_gpu_product product = describe(site);
    HEFT_TRY(heft_gpu_product_prepare(site, &product));
    return heft_gpu_pack_filter(site, weights);
}

static heft_status bind(heft_site *site)
{
    HEFT_TRY(heft_gpu_check_view(site, HEFT_CONV_X));
    heft_gpu_product *product = site->state;
    *product = describe(site);
    site->scratch_bytes = heft_gpu_product_bind(site, product);
    return HEFT_OK;
}

const heft_kernel heft_gpu_conv = {
    .engine = "gpu",
    .name = "conv",
    .version = 1,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("Conv", "heft.Conv"), .input = HEFT_F32}),
    .rejects = rejects,
    .input_layout = heft_gpu_conv_input_layout,
    .output_layout = heft_gpu_conv_output_layout,
    .estimate = estimate,
    .knobs = {HEFT_GPU_PRODUCT_KNOBS},
    .tunings = list_tunings,
    .prepare = prepare,
    .release = heft_gpu_product_release,
    .state_size = sizeof(heft_gpu_product),
    .bind = bind,
    .run = heft_gpu_product_run,
};
