/* Folds BatchNormalization, and arithmetic with a constant for each channel, into the weights and
 * bias of the Conv or ConvTranspose before it. These are new, so shared ones never change. */
#include <math.h>

#include "ops/elementwise/formula.h"
#include "ops/nn/conv.h"
#include "passes/fuse/denormals.h"
#include "passes/match.h"

enum {
    LONGEST_RUN = 8
};

/* Nodes from last to first, each of which alone reads the next, and the last of them `conv`. */
typedef struct scalings {
    heft_node *nodes[LONGEST_RUN];
    int length;
    heft_node *conv;
    const heft_array *weights;
    bool transposed;
    int64_t groups;
    int64_t channels;
} scalings;

/* What one channel of the unbiased convolution goes through. */
typedef struct affine {
    double scale;
    double shift;
} affine;

static bool is_plain_batch_norm(const heft_node *node)
{
    for (int i = 1; i < node->output_count; i++)
        if (node->outputs[i])
            return false;
    return heft_node_is(node, "BatchNormalization") && !heft_attr_int(node, "training_mode", 0) &&
           heft_attr_int(node, "spatial", 1);
}

/* The input that a node might scale or shift, or NULL. */
static heft_value *operand_of(const heft_node *node)
{
    if (is_plain_batch_norm(node))
        return node->inputs[0];
    heft_scalar_op op = heft_node_primitive(node);
    if (op < HEFT_SCALAR_ADD || op > HEFT_SCALAR_DIV || node->op->inputs.max != 2)
        return NULL;
    bool commutes = node->op->flags & HEFT_OP_COMMUTES;
    if (node->inputs[1]->constant)
        return node->inputs[0];
    return commutes && node->inputs[0]->constant ? node->inputs[1] : NULL;
}

static bool reach_conv(heft_node *node, scalings *found)
{
    *found = (scalings){0};
    while (!heft_node_is(node, "Conv") && !heft_node_is(node, "ConvTranspose")) {
        const heft_value *operand = operand_of(node);
        if (!operand || operand->uses != 1 || !operand->producer || found->length == LONGEST_RUN)
            return false;
        found->nodes[found->length++] = node;
        node = operand->producer;
    }
    found->conv = node;
    return found->length > 0;
}

static bool find_scalings(heft_node *node, scalings *found)
{
    if (!reach_conv(node, found))
        return false;
    const heft_array *w = found->conv->inputs[HEFT_CONV_W]->constant;
    int64_t groups = heft_attr_int(found->conv, "group", 1);
    if (!w || w->type != HEFT_FLOAT32 || w->rank < 3 || heft_array_count(w) == 0 ||
        w->dims[0] % groups != 0)
        return false;
    found->weights = w;
    found->groups = groups;
    found->transposed = heft_node_is(found->conv, "ConvTranspose");
    found->channels = found->transposed ? w->dims[1] * groups : w->dims[0];
    return true;
}

/* These give NaN for an operand that is not one constant float for each channel. */

static double listed(const scalings *self, const heft_value *value, int64_t channel)
{
    heft_array list;
    bool usable = heft_list_along(value, 1, 0, self->channels, &list) && list.type == HEFT_FLOAT32;
    return usable ? heft_list_float(&list, channel) : NAN;
}

static double broadcast(const scalings *self, const heft_value *value, int64_t channel)
{
    heft_array list;
    if (heft_list_along(value, self->weights->rank, 1, self->channels, &list))
        return heft_list_float(&list, channel);
    return heft_list_along(value, self->weights->rank, 1, 1, &list) ? heft_list_float(&list, 0)
                                                                    : NAN;
}

static affine effect_of(const scalings *self, const heft_node *node, int64_t channel)
{
    heft_value *const *inputs = node->inputs;
    if (heft_node_is(node, "BatchNormalization")) {
        double variance =
            listed(self, inputs[4], channel) + heft_attr_float(node, "epsilon", 1e-5F);
        double scale = listed(self, inputs[1], channel) / sqrt(variance);
        return (affine){scale, listed(self, inputs[2], channel) -
                                   listed(self, inputs[3], channel) * scale};
    }
    heft_scalar_op op = heft_node_primitive(node);
    double number = broadcast(self, inputs[inputs[1]->constant ? 1 : 0], channel);
    if (op == HEFT_SCALAR_MUL)
        return (affine){number, 0};
    if (op == HEFT_SCALAR_DIV)
        return (affine){1 / number, 0};
    return (affine){1, op == HEFT_SCALAR_ADD ? number : -number};
}

/* False unless every result is finite, since an infinity does not distribute over a sum. */
static bool compose(const scalings *self, affine *channels)
{
    const heft_value *bias = heft_node_input(self->conv, HEFT_CONV_BIAS);
    for (int64_t channel = 0; channel < self->channels; channel++) {
        affine total = {1, bias ? listed(self, bias, channel) : 0};
        for (int i = self->length - 1; i >= 0; i--) {
            affine step = effect_of(self, self->nodes[i], channel);
            total = (affine){total.scale * step.scale, total.shift * step.scale + step.shift};
        }
        if (!isfinite((float)total.scale) || !isfinite((float)total.shift))
            return false;
        channels[channel] = total;
    }
    return true;
}

static heft_status scale_weights(const scalings *self, const affine *channels, heft_error *error)
{
    int64_t unscaled = 0;
    while (unscaled < self->channels && channels[unscaled].scale == 1)
        unscaled++;
    if (unscaled == self->channels)
        return HEFT_OK;

    heft_array w;
    HEFT_TRY(heft_array_clone(self->weights, self->conv->graph->arena, &w, error));
    int64_t taps = heft_dims_product(&w, 2, w.rank);
    float *next = w.data;
    for (int64_t i = 0; i < w.dims[0]; i++) {
        int64_t group = i / (w.dims[0] / self->groups);
        for (int64_t j = 0; j < w.dims[1]; j++) {
            double scale = channels[self->transposed ? group * w.dims[1] + j : i].scale;
            for (int64_t tap = 0; tap < taps; tap++, next++)
                *next = (float)(*next * scale);
        }
    }
    heft_node_set_input(self->conv, HEFT_CONV_W, heft_emit_constant(self->conv, &w));
    return HEFT_OK;
}

static heft_status fold(const scalings *self, const affine *channels, heft_error *error)
{
    heft_node *conv = self->conv;
    heft_array bias = heft_array_make(HEFT_FLOAT32, 1, &self->channels, NULL);
    HEFT_TRY(heft_array_allocate(&bias, conv->graph->arena, error));
    for (int64_t channel = 0; channel < self->channels; channel++)
        heft_put(&bias, channel, channels[channel].shift);
    heft_node_set_input(conv, HEFT_CONV_BIAS, heft_emit_constant(conv, &bias));
    HEFT_TRY(scale_weights(self, channels, error));
    for (int i = self->length - 1; i >= 0; i--)
        heft_take_over(conv, self->nodes[i]);
    return HEFT_OK;
}

static heft_status try_scalings(const scalings *self, heft_error *error)
{
    affine *channels = heft_alloc((size_t)self->channels, sizeof *channels);
    if (!channels)
        return heft_out_of_memory(error);
    heft_status status = compose(self, channels) ? fold(self, channels, error) : HEFT_OK;
    heft_free(channels);
    return status;
}

/* Backwards, so that the longest run is found first and the weights are copied once. */
heft_status heft_fold_conv_scales(heft_graph *graph, heft_error *error)
{
    heft_denormal_uses uses;
    HEFT_TRY(heft_find_denormal_uses(graph, &uses, error));
    heft_status status = HEFT_OK;
    for (heft_node *node = graph->last; node && status == HEFT_OK; node = node->previous) {
        scalings found;
        if (!heft_needs_denormals(&uses, node) && find_scalings(node, &found))
            status = try_scalings(&found, error);
    }
    heft_free(uses.by_value);
    return status;
}
