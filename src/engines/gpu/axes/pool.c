/* MaxPool and AveragePool. */
#include "engines/gpu/axes/windows.h"
#include "ops/nn/pooling.h"
#include "ops/reduce/reduce.h"

enum {
    /* A few of these may be added in 32 bits. */
    LONGEST_AXIS = 1 << 28
};

static bool fits_32_bits(const heft_window_axis *axis)
{
    int64_t sizes[] = {axis->input,    axis->taps,       axis->stride,
                       axis->dilation, axis->pad_before, axis->pad_after};
    for (int i = 0; i < HEFT_COUNT(sizes); i++)
        if (sizes[i] > LONGEST_AXIS)
            return false;
    return axis->taps * axis->dilation <= LONGEST_AXIS;
}

static const char *rejects(const heft_site *site)
{
    if (heft_output(&site->call, 1))
        return "the indices are wanted";
    heft_window window = heft_pooling_window(&site->call);
    if (window.rank > HEFT_BOX_AXES)
        return "there are more than three spatial axes";
    for (int i = 0; i < window.rank; i++)
        if (!fits_32_bits(&window.axes[i]))
            return "an axis or its window is too long to count in 32 bits";
    return heft_axes_rejects(site);
}

static heft_layout input_layout(const heft_site *site, int input)
{
    (void)input;
    return heft_axes_nearest_layout(site);
}

static heft_status prepare(heft_site *site, heft_weights *weights)
{
    (void)weights;
    return heft_gpu_function(site, 0, &heft_windows_source, "pool");
}

static heft_status bind(heft_site *site)
{
    const heft_pooling_params *pooling = site->call.params;
    heft_window window = heft_pooling_window(&site->call);
    heft_layout layout = heft_windows_layout(site);
    int order[HEFT_MAX_RANK] = {0};
    heft_windows_order(layout, 2 + window.rank, order);
    int first = layout == HEFT_PLAIN ? 2 : 1;

    heft_pool_params *params = site->state;
    *params = (heft_pool_params){
        .boxes = heft_windows_boxes(site, order, first, first + window.rank),
        .averages = site->call.node->op->reduction->result == HEFT_RESULT_MEAN,
        .counts_padding = pooling->count_include_pad,
    };
    int unused = HEFT_BOX_AXES - window.rank;
    for (int i = 0; i < unused; i++)
        params->axes[i] = (heft_pool_axis){.taps = 1, .stride = 1, .dilation = 1};
    for (int i = 0; i < window.rank; i++) {
        const heft_window_axis *axis = &window.axes[i];
        params->axes[unused + i] =
            (heft_pool_axis){(int32_t)axis->taps, (int32_t)axis->stride, (int32_t)axis->dilation,
                             (int32_t)axis->pad_before, (int32_t)axis->pad_after};
    }
    return HEFT_OK;
}

static heft_status run(const heft_site *site)
{
    return heft_run_windows(site, sizeof(heft_pool_params));
}

const heft_kernel heft_gpu_pool = {
    .engine = "gpu",
    .name = "pool",
    .version = 1,
    .signatures = HEFT_SIGNATURES({.has_trait = heft_pools_windows, .input = HEFT_F32}),
    .rejects = rejects,
    .input_layout = input_layout,
    .output_layout = heft_axes_nearest_layout,
    .estimate = heft_axes_estimate,
    .knobs = {"group"},
    .tunings = heft_axes_tunings,
    .prepare = prepare,
    .state_size = sizeof(heft_pool_params),
    .bind = bind,
    .run = run,
};
