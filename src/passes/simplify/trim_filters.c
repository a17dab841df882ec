/* Drops the outer taps of a filter that only ever meet padding, as those of a widely dilated one do
 * on a small map. */
#include "ops/nn/conv.h"
#include "passes/match.h"
#include "passes/shapes.h"

/* Narrows one axis of the window and the filter. False if nothing changes. */
static bool trim_axis(heft_window_axis *window, heft_array *filter, int axis)
{
    int64_t last_start = (window->output - 1) * window->stride - window->pad_before;
    int64_t before = last_start < 0 ? heft_ceil_div(-last_start, window->dilation) : 0;
    int64_t end =
        heft_min(heft_ceil_div(window->input + window->pad_before, window->dilation), window->taps);
    int64_t pad_before = window->pad_before - before * window->dilation;
    int64_t pad_after = window->pad_after - (window->taps - end) * window->dilation;
    if (end <= before || end - before == window->taps || pad_before < 0 || pad_after < 0)
        return false;
    window->pad_before = pad_before;
    window->pad_after = pad_after;
    filter->data = heft_array_at(filter, before * filter->strides[axis]);
    filter->dims[axis] = end - before;
    return true;
}

static void trim(heft_node *conv)
{
    heft_value *x = conv->inputs[HEFT_CONV_X];
    heft_array filter = *conv->inputs[HEFT_CONV_W]->constant;
    heft_error unused;
    heft_call call = {conv, conv->params, (const heft_array *[]){x->shape, &filter},
                      .input_count = 2, .error = &unused};
    heft_window window = heft_conv_window(&call);
    int64_t pads[2 * HEFT_MAX_SPATIAL];
    bool trimmed = false;
    for (int i = 0; i < window.rank; i++) {
        trimmed |= trim_axis(&window.axes[i], &filter, 2 + i);
        pads[i] = window.axes[i].pad_before;
        pads[window.rank + i] = window.axes[i].pad_after;
    }
    /* A small constant is copied, and a large filter's elements may not be read here. */
    bool becomes_small =
        heft_array_count(&filter) <= HEFT_SMALL_CONSTANT &&
        heft_array_count(conv->inputs[HEFT_CONV_W]->constant) > HEFT_SMALL_CONSTANT;
    if (!trimmed || becomes_small)
        return;
    for (int i = 0; i < window.rank; i++)
        heft_pin_axis(x, 2 + i);
    heft_remove_attr(conv, "auto_pad");
    heft_remove_attr(conv, "kernel_shape");
    heft_set_ints(conv, "pads", pads, 2 * (int64_t)window.rank);
    heft_node_set_input(conv, HEFT_CONV_W, heft_emit_constant(conv, &filter));
}

heft_status heft_trim_filters(const heft_placed_graph *placed, heft_error *error)
{
    (void)error;
    const heft_graph *graph = placed->graph;
    for (heft_node *node = graph->first; node && !graph->arena->failed; node = node->next)
        if (heft_is_conv(node) && heft_is_left_to_simd(placed, node) &&
            node->inputs[HEFT_CONV_W]->constant &&
            heft_array_count(node->inputs[HEFT_CONV_W]->constant) > 0 &&
            heft_array_count(node->outputs[0]->shape) > 0)
            trim(node);
    return HEFT_OK;
}
