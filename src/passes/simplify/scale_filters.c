/* Conv(x * s, w) becomes Conv(x, w * s), where s has a number for each channel of one image, as
 * after squeeze-and-excitation, and the filter is much smaller than the image. */
#include "ops/nn/conv.h"
#include "passes/match.h"
#include "passes/shapes.h"

enum {
    LEAST_SAVING = 8 /* the scaled filter has to be packed in each run */
};

static bool is_channel_scale(const heft_array *scale, const heft_array *x)
{
    return scale->rank == x->rank && scale->dims[1] == x->dims[1] &&
           heft_array_count(scale) == x->dims[1];
}

static void move_scale(heft_placement *placement, heft_node *conv, heft_node *product, int image)
{
    heft_value *x = product->inputs[image];
    heft_value *scale = product->inputs[1 - image];
    heft_value *filter = conv->inputs[HEFT_CONV_W];
    if (!is_channel_scale(scale->shape, x->shape) ||
        heft_array_count(x->shape) <= LEAST_SAVING * heft_array_count(filter->shape))
        return;
    for (int axis = 0; axis < scale->shape->rank; axis++)
        heft_pin_axis(scale, axis);
    heft_pin_axis(x, 1);
    heft_node *scaling = heft_emit_node(conv, "Mul", 2, (heft_value *[]){filter, scale});
    if (!scaling)
        return;
    scaling->name = product->name;
    scaling->fused = product->fused;
    heft_place_node(placement, scaling, heft_node_target(placement, conv));
    heft_node_set_input(conv, HEFT_CONV_X, x);
    heft_node_set_input(conv, HEFT_CONV_W, heft_node_output(scaling, 0));
}

heft_status heft_scale_filters(const heft_placed_graph *placed, heft_error *error)
{
    (void)error;
    const heft_graph *graph = placed->graph;
    for (heft_node *node = graph->first; node && !graph->arena->failed; node = node->next) {
        if (!heft_is_conv(node) || !heft_is_left_to_simd(placed, node) ||
            !heft_is_pointwise_conv(node))
            continue;
        const heft_value *x = node->inputs[HEFT_CONV_X];
        heft_node *product = heft_made_by(x, "Mul");
        if (!product || !heft_is_left_to_simd(placed, product) || x->type != HEFT_FLOAT32 ||
            x->uses != 1 || x->pinned_axes)
            continue;
        int image = heft_same_shape(product->inputs[1]->shape, x->shape);
        if (heft_same_shape(product->inputs[image]->shape, x->shape))
            move_scale(placed->placement, node, product, image);
    }
    return HEFT_OK;
}
