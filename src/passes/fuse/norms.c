/* Finds layer norm and RMS norm where they are spelled out. A statistic that is also needed
 * elsewhere simply stays in the graph. */
#include "passes/fuse/moments.h"

typedef struct norm {
    heft_moments moments;
    heft_value *scale; /* NULL if there is none; likewise the bias */
    heft_value *bias;
} norm;

typedef bool operand_matcher(norm *self, heft_value *a, heft_value *b);

/* Tries both orders of a commutative node's operands. A failure leaves `self` as it was. */
static bool either_order(norm *self, const heft_node *node, operand_matcher *match)
{
    for (int i = 0; node && i < 2; i++) {
        norm trial = *self;
        if (match(&trial, node->inputs[i], node->inputs[1 - i])) {
            *self = trial;
            return true;
        }
    }
    return false;
}

static bool is_trailing(const heft_moments *moments)
{
    unsigned lowest = moments->axes & -moments->axes;
    return moments->axes + lowest == HEFT_BIT(moments->x->shape->rank);
}

/* Whether the value is a constant with the lengths of x along the normalised axes, and 1 along the
 * rest. If so, `weights` is a view with only the former. */
static bool is_weights(const heft_moments *moments, const heft_value *value, heft_array *weights)
{
    const heft_array *x = moments->x->shape;
    const heft_array *given = value->constant;
    if (!given || given->rank > x->rank)
        return false;
    *weights = (heft_array){.type = given->type, .data = given->data};
    for (int axis = 0; axis < x->rank; axis++) {
        int own = axis - (x->rank - given->rank);
        bool normalised = heft_has_bit(moments->axes, axis);
        int64_t length = own < 0 ? 1 : given->dims[own];
        if (length != (normalised ? x->dims[axis] : 1))
            return false;
        if (normalised) {
            weights->dims[weights->rank] = length;
            weights->strides[weights->rank++] = own < 0 ? 1 : given->strides[own];
        }
    }
    return true;
}

static bool take_weights(const norm *self, heft_value *value, heft_value **place)
{
    heft_array weights;
    if (*place || !is_weights(&self->moments, value, &weights))
        return false;
    *place = value;
    return true;
}

/* ---- The spellings. A factor is 1 / deviation, perhaps times the scale. ---- */

static bool inverse_times_scale(norm *self, heft_value *inverse, heft_value *scale)
{
    return heft_match_inverse_deviation(&self->moments, inverse) &&
           take_weights(self, scale, &self->scale);
}

static bool match_factor(norm *self, const heft_value *value)
{
    return either_order(self, heft_made_by(value, "Mul"), inverse_times_scale) ||
           heft_match_inverse_deviation(&self->moments, value);
}

static bool match_numerator(norm *self, const heft_value *value)
{
    heft_moments *moments = &self->moments;
    return moments->centred ? heft_match_centred(moments, value) : value == moments->x;
}

static bool numerator_times_factor(norm *self, heft_value *numerator, heft_value *factor)
{
    return match_factor(self, factor) && match_numerator(self, numerator);
}

static bool match_quotient(norm *self, const heft_value *value)
{
    const heft_node *quotient = heft_made_by(value, "Div");
    if (!quotient)
        return either_order(self, heft_made_by(value, "Mul"), numerator_times_factor);
    return heft_match_deviation(&self->moments, quotient->inputs[1]) &&
           match_numerator(self, quotient->inputs[0]);
}

static bool quotient_times_scale(norm *self, heft_value *quotient, heft_value *scale)
{
    return quotient->uses == 1 && match_quotient(self, quotient) &&
           take_weights(self, scale, &self->scale);
}

static bool match_scaled(norm *self, const heft_value *value)
{
    return either_order(self, heft_made_by(value, "Mul"), quotient_times_scale) ||
           match_quotient(self, value);
}

static bool scaled_plus_bias(norm *self, heft_value *scaled, heft_value *bias)
{
    return scaled->uses == 1 && match_scaled(self, scaled) && self->moments.centred &&
           take_weights(self, bias, &self->bias);
}

static heft_value *other_factor(const heft_value *value, const heft_value *factor)
{
    const heft_node *product = heft_made_by(value, "Mul");
    if (!product || (product->inputs[0] != factor && product->inputs[1] != factor))
        return NULL;
    return product->inputs[product->inputs[0] == factor];
}

/* TensorFlow's order: x factor + (bias - mean factor). */
static bool product_plus_offset(norm *self, heft_value *product, heft_value *offset)
{
    const heft_node *difference = heft_made_by(offset, "Sub");
    for (int i = 0; difference && heft_made_by(product, "Mul") && i < 2; i++) {
        const heft_value *factor = product->producer->inputs[i];
        *self = (norm){0};
        if (match_factor(self, factor) && self->moments.centred &&
            other_factor(product, factor) == self->moments.x &&
            heft_match_mean(&self->moments, other_factor(difference->inputs[1], factor)))
            return take_weights(self, difference->inputs[0], &self->bias);
    }
    return false;
}

static bool match_norm(norm *self, const heft_value *y)
{
    const heft_node *sum = heft_made_by(y, "Add");
    *self = (norm){0};
    if (!either_order(self, sum, scaled_plus_bias) &&
        !either_order(self, sum, product_plus_offset) && !match_scaled(self, y))
        return false;
    const heft_moments *moments = &self->moments;
    return moments->x->type == HEFT_FLOAT32 && heft_same_shape(moments->x->shape, y->shape) &&
           (is_trailing(moments) || __builtin_popcount(moments->axes) == 1);
}

/* ---- The rewrite ---- */

static heft_value *emit_weights(heft_node *root, const norm *self, heft_value *value)
{
    heft_array weights;
    if (!value || !is_weights(&self->moments, value, &weights))
        return NULL;
    return heft_same_shape(&weights, value->constant) ? value : heft_emit_constant(root, &weights);
}

/* Kernels want a scale as long as a row. */
static heft_value *emit_ones(heft_node *root, const heft_moments *moments)
{
    static const float one = 1;
    heft_array ones = {.type = HEFT_FLOAT32, .data = (void *)&one};
    for (int axis = 0; axis < moments->x->shape->rank; axis++)
        if (heft_has_bit(moments->axes, axis))
            ones.dims[ones.rank++] = moments->x->shape->dims[axis];
    return heft_emit_constant(root, &ones);
}

static heft_node *emit_norm(heft_node *root, const norm *self, heft_value *x)
{
    const heft_moments *moments = &self->moments;
    heft_value *inputs[] = {
        x,
        self->scale ? emit_weights(root, self, self->scale) : emit_ones(root, moments),
        emit_weights(root, self, self->bias),
    };
    const char *name = moments->centred ? "LayerNormalization" : "RMSNormalization";
    heft_node *fused = heft_emit_node(root, name, self->bias ? 3 : 2, inputs);
    heft_set_int(fused, "axis", -__builtin_popcount(moments->axes));
    heft_set_float(fused, "epsilon", moments->epsilon);
    heft_absorb_between(fused, moments->x, root->outputs[0]);
    return fused;
}

/* Over another axis, which for the channels of an image is often innermost in memory already. */
static heft_node *emit_transposed_norm(heft_node *root, const norm *self)
{
    int rank = self->moments.x->shape->rank;
    int moved = __builtin_ctz(self->moments.axes);
    int64_t there[HEFT_MAX_RANK];
    int64_t back[HEFT_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        there[axis] = axis == rank - 1 ? moved : axis + (axis >= moved);
        back[there[axis]] = axis;
    }
    heft_node *fused =
        emit_norm(root, self, heft_emit_transpose(root, self->moments.x, rank, there));
    heft_value *y = heft_emit_transpose(root, heft_node_output(fused, 0), rank, back);
    return y ? y->producer : NULL;
}

/* Backwards, so that a norm is first seen with its scale and bias. */
heft_status heft_fuse_norms(heft_graph *graph, heft_error *error)
{
    (void)error;
    for (heft_node *node = graph->last; node; node = node->previous) {
        norm found;
        const heft_value *y = heft_node_output(node, 0);
        if (!y)
            continue;
        if (y->uses == 0 && node->output_count == 1) {
            heft_node_remove(node);
        } else if (match_norm(&found, y)) {
            heft_value *x = found.moments.x;
            x->pinned_axes |= found.moments.pinned;
            heft_take_over(is_trailing(&found.moments) ? emit_norm(node, &found, x)
                                                       : emit_transposed_norm(node, &found),
                           node);
        }
    }
    return HEFT_OK;
}
