/* Offers to join a depthwise convolution on the host to the pointwise ones around it, where the
 * maps between them would not stay in a core's cache. */
#include "base/system/cpu.h"
#include "ops/fused/separable_conv.h"
#include "passes/match.h"

static bool is_candidate(const heft_node *node)
{
    if (!node || !heft_is_conv(node) || !node->op)
        return false;
    const heft_value *filter = node->inputs[HEFT_CONV_W];
    return filter->constant && filter->type == HEFT_FLOAT32 && filter->shape->rank == 4 &&
           heft_array_count(filter->shape) > 0;
}

/* Its filter is read again for each line, and must stay in the cache beside them. */
static bool is_pointwise(const heft_node *node)
{
    return is_candidate(node) && heft_is_pointwise_conv(node) &&
           heft_array_bytes(node->inputs[HEFT_CONV_W]->shape) <= heft_cpu_info()->l2_bytes / 8;
}

/* With a window small enough that its lines are worth keeping, and that its padding is small. */
static bool is_depthwise(const heft_node *node)
{
    if (!is_candidate(node))
        return false;
    const int64_t *dims = node->inputs[HEFT_CONV_W]->shape->dims;
    const heft_array *x = node->inputs[HEFT_CONV_X]->shape;
    const heft_array *y = node->outputs[0]->shape;
    return dims[1] == 1 && dims[0] == x->dims[1] && dims[0] > 1 && y->dims[2] >= 4 * dims[2] &&
           y->dims[2] <= x->dims[2] && y->dims[3] <= x->dims[3];
}

static bool may_vanish(const heft_placement *placement, const heft_node *producer,
                       const heft_node *reader)
{
    const heft_value *value = producer->outputs[0];
    return value->uses == 1 && !value->pinned_axes &&
           heft_same_target(heft_node_target(placement, producer),
                            heft_node_target(placement, reader)) &&
           !heft_node_input(producer, HEFT_CONV_RESIDUAL);
}

static bool has_large_result(const heft_node *node)
{
    size_t floats = (size_t)heft_dims_product(node->outputs[0]->shape, 1, 4);
    return floats * sizeof(float) > heft_cpu_info()->l2_bytes / 2;
}

static heft_node *expansion_of(const heft_placement *placement, const heft_node *depthwise)
{
    heft_node *node = depthwise->inputs[HEFT_CONV_X]->producer;
    return is_pointwise(node) && may_vanish(placement, node, depthwise) && has_large_result(node)
               ? node
               : NULL;
}

static void take_pointwise(heft_node *fused, const heft_node *node, int filter,
                           const char *activation)
{
    if (!node)
        return;
    heft_node_set_input(fused, filter, node->inputs[HEFT_CONV_W]);
    heft_node_set_input(fused, filter + 1, heft_node_input(node, HEFT_CONV_BIAS));
    heft_activation_attach_as(fused, activation,
                              ((const heft_conv_params *)node->params)->epilogue.activation);
    heft_node_absorb(fused, node);
}

/* NULL if the arena runs out. */
static heft_node *emit_fused(heft_placement *placement, heft_node *expand, heft_node *depthwise,
                             heft_node *project)
{
    heft_node *last = project ? project : depthwise;
    heft_value *inputs[] = {
        (expand ? expand : depthwise)->inputs[HEFT_CONV_X],
        depthwise->inputs[HEFT_CONV_W],
        heft_node_input(depthwise, HEFT_CONV_BIAS),
        heft_node_input(last, HEFT_CONV_RESIDUAL),
    };
    heft_node *fused = heft_emit_node(last, "heft.SeparableConv", HEFT_COUNT(inputs), inputs);
    if (!fused)
        return NULL;
    fused->name = depthwise->name;
    fused->fused = depthwise->fused;
    heft_place_node(placement, fused, heft_node_target(placement, depthwise));
    for (int i = 0; i < depthwise->attr_count; i++)
        heft_set_attr(fused, &depthwise->attrs[i]);
    take_pointwise(fused, expand, HEFT_EXPAND_W, HEFT_EXPAND_ACTIVATION);
    take_pointwise(fused, project, HEFT_PROJECT_W, HEFT_PROJECT_ACTIVATION);
    return fused;
}

/* `expand` or `project` may be NULL. */
static heft_status offer(const heft_placed_graph *placed, heft_node *expand, heft_node *depthwise,
                         heft_node *project, heft_error *error)
{
    heft_fusion fusion = heft_fusion_start(project ? project : depthwise);
    heft_fusion_add(&fusion, project ? depthwise : NULL);
    heft_fusion_add(&fusion, expand);
    fusion.fused = emit_fused(placed->placement, expand, depthwise, project);
    bool accepted;
    HEFT_TRY(heft_offer_fusion(placed, &fusion, &accepted, error));
    if (!accepted)
        return HEFT_OK;
    heft_take_over(fusion.fused, fusion.members[0]);
    for (int i = 1; i < fusion.member_count; i++)
        heft_node_remove(fusion.members[i]);
    return HEFT_OK;
}

heft_status heft_fuse_separable(const heft_placed_graph *placed, heft_error *error)
{
    const heft_placement *placement = placed->placement;
    for (heft_node *node = placed->graph->first; node; node = node->next) {
        heft_node *before = is_pointwise(node) ? node->inputs[HEFT_CONV_X]->producer : NULL;
        if (!is_depthwise(before) || heft_node_device(placement, before))
            continue;
        heft_node *expand = expansion_of(placement, before);
        if (may_vanish(placement, before, node) && (expand || has_large_result(before)))
            HEFT_TRY(offer(placed, expand, before, node, error));
    }
    for (heft_node *node = placed->graph->first; node; node = node->next) {
        if (!is_depthwise(node) || heft_node_device(placement, node))
            continue;
        heft_node *expand = expansion_of(placement, node);
        if (expand)
            HEFT_TRY(offer(placed, expand, node, NULL, error));
    }
    return HEFT_OK;
}
