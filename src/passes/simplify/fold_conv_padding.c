/* Lets a Conv do the padding of a Pad with zeros before it. */
#include <string.h>

#include "ops/nn/conv.h"
#include "passes/match.h"

enum {
    WIDEST_PADDING = 1 << 20
};

static bool pads_with_zeros(const heft_node *pad)
{
    double value = 0;
    const heft_value *given = heft_node_input(pad, 2);
    return strcmp(heft_attr_string(pad, "mode", "constant"), "constant") == 0 &&
           (!given || heft_scalar_of(given, &value)) && value == 0;
}

/* Adds a Pad's amounts to a Conv's `pads`. False unless they only widen spatial axes. */
static bool add_amounts(const heft_node *pad, int rank, int64_t *pads)
{
    const heft_array *amounts = pad->inputs[1]->constant;
    const heft_value *axes = heft_node_input(pad, 3);
    if (!amounts || (axes && !axes->constant))
        return false;
    int64_t count = axes ? heft_array_count(axes->constant) : rank;
    if (count > rank || heft_array_count(amounts) != 2 * count)
        return false;
    for (int64_t i = 0; i < 2 * count; i++) {
        int64_t amount = heft_get_int(amounts, i);
        int64_t axis = axes ? heft_get_int(axes->constant, i % count) : i % count;
        axis += axis < 0 ? rank : 0;
        if (amount == 0)
            continue;
        if (axis < 2 || axis >= rank || amount < 0 || amount > WIDEST_PADDING)
            return false;
        pads[i / count * (rank - 2) + axis - 2] += amount;
    }
    return true;
}

static void fold(heft_node *conv, const heft_node *pad)
{
    const heft_window_attrs *window = &((const heft_conv_params *)conv->params)->window;
    const heft_array *w = conv->inputs[HEFT_CONV_W]->constant;
    if (!w || w->rank < 3)
        return;
    int count = 2 * (w->rank - 2);
    int64_t pads[2 * HEFT_MAX_SPATIAL] = {0};
    if (window->auto_pad == HEFT_PAD_EXPLICIT && window->pads.count == count)
        memcpy(pads, window->pads.items, (size_t)count * sizeof *pads);
    else if (window->pads.count > 0 || window->auto_pad == HEFT_PAD_SAME_UPPER ||
             window->auto_pad == HEFT_PAD_SAME_LOWER)
        return;
    if (!add_amounts(pad, w->rank, pads))
        return;
    heft_remove_attr(conv, "auto_pad");
    heft_set_ints(conv, "pads", pads, count);
    heft_node_set_input(conv, HEFT_CONV_X, pad->inputs[0]);
    heft_node_absorb(conv, pad);
}

heft_status heft_fold_conv_padding(heft_graph *graph, heft_error *error)
{
    (void)error;
    HEFT_FOR_EACH_NODE (node, graph) {
        const heft_node *pad = heft_made_by(heft_node_input(node, HEFT_CONV_X), "Pad");
        if (pad && heft_node_is(node, "Conv") && pads_with_zeros(pad))
            fold(node, pad);
    }
    return HEFT_OK;
}
