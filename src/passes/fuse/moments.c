#include "passes/fuse/moments.h"

/* Some exporters reduce without keeping the axes, and put them back later with a Reshape. So
 * functions here are told whether the value that they match has `kept` its axes. */

/* For a node with a constant number as one operand: the other operand. */
static heft_value *beside_number(const heft_node *node, bool commutes, double *number)
{
    for (int i = 1; node && node->input_count == 2 && i >= !commutes; i--) {
        heft_value *other = node->inputs[1 - i];
        if (heft_scalar_of(node->inputs[i], number) &&
            node->inputs[i]->shape->rank <= other->shape->rank)
            return other;
    }
    return NULL;
}

static heft_value *base_of(const heft_value *value, double exponent)
{
    double number;
    heft_value *base = beside_number(heft_made_by(value, "Pow"), false, &number);
    return base && number == exponent ? base : NULL;
}

static heft_value *root_of_square(const heft_value *value)
{
    const heft_node *product = heft_made_by(value, "Mul");
    if (product && product->inputs[0] == product->inputs[1])
        return product->inputs[0];
    return base_of(value, 2);
}

/* Whether a shape is computed as one unknown length followed by constants. */
static bool only_first_varies(const heft_value *shape)
{
    const heft_node *cast = heft_made_by(shape, "Cast");
    const heft_node *concat = heft_made_by(cast ? cast->inputs[0] : shape, "Concat");
    if (!concat || heft_array_count(concat->inputs[0]->shape) != 1)
        return false;
    for (int i = 1; i < concat->input_count; i++) {
        double length;
        if (!heft_scalar_of(concat->inputs[i], &length) || length < 1)
            return false;
    }
    return true;
}

/* The Reshape that makes the value, perhaps followed by an Expand to the same shape. */
static const heft_node *find_reshape(const heft_value *value)
{
    const heft_node *expand = heft_made_by(value, "Expand");
    const heft_node *reshape = heft_made_by(expand ? expand->inputs[0] : value, "Reshape");
    return reshape && (!expand || expand->inputs[1] == reshape->inputs[1]) ? reshape : NULL;
}

/* Whether a Reshape of a statistic of `x` puts back the reduced axes, in later runs too. */
static bool restores_axes(heft_moments *found, const heft_node *reshape, const heft_array *x)
{
    const heft_array *shape = reshape->outputs[0]->shape;
    if (shape->rank != x->rank)
        return false;
    for (int axis = 0; axis < x->rank; axis++)
        if (shape->dims[axis] != (heft_has_bit(found->axes, axis) ? 1 : x->dims[axis]))
            return false;
    bool first_is_free = only_first_varies(reshape->inputs[1]);
    found->pinned |= (HEFT_BIT(x->rank) - 1) & ~found->axes & ~(unsigned)first_is_free;
    return first_is_free || reshape->inputs[1]->constant;
}

/* 0 unless they are certain. */
static unsigned reduced_axes(const heft_node *node)
{
    int rank = node->inputs[0]->shape->rank;
    if (heft_node_is(node, "GlobalAveragePool"))
        return (HEFT_BIT(rank) - 1) & ~3U;
    const heft_value *axes = heft_node_input(node, 1);
    if (!axes || !axes->constant || heft_array_count(axes->constant) > rank)
        return 0;
    unsigned set = 0;
    for (int64_t i = 0; i < heft_array_count(axes->constant); i++)
        set |= HEFT_BIT((heft_get_int(axes->constant, i) + rank) % rank);
    return set;
}

static heft_value *reduced_by(heft_moments *found, const heft_node *node, bool kept)
{
    unsigned axes = node ? reduced_axes(node) : 0;
    if (!axes || (found->axes && axes != found->axes) ||
        (heft_attr_int(node, "keepdims", 1) != 0) != kept)
        return NULL;
    found->axes = axes;
    return node->inputs[0];
}

static heft_value *averaged_by_sum(heft_moments *found, const heft_value *value, bool kept)
{
    double number;
    const heft_node *quotient = heft_made_by(value, "Div");
    const heft_node *scaling = quotient ? quotient : heft_made_by(value, "Mul");
    const heft_value *sum = beside_number(scaling, !quotient, &number);
    if (!sum)
        return NULL;
    heft_value *terms = reduced_by(found, heft_made_by(sum, "ReduceSum"), kept);
    if (!terms)
        return NULL;
    double count = 1;
    for (int axis = 0; axis < terms->shape->rank; axis++)
        if (heft_has_bit(found->axes, axis))
            count *= (double)terms->shape->dims[axis];
    found->pinned |= found->axes;
    return count > 0 && heft_is_near(number, quotient ? count : 1 / count) ? terms : NULL;
}

/* What the value is the mean of, or NULL. */
static heft_value *averaged(heft_moments *found, const heft_value *value, bool kept)
{
    const heft_node *reshape = kept ? find_reshape(value) : NULL;
    if (reshape) {
        heft_value *terms = averaged(found, reshape->inputs[0], false);
        return terms && restores_axes(found, reshape, terms->shape) ? terms : NULL;
    }
    if (heft_made_by(value, "ReduceMean") || heft_made_by(value, "GlobalAveragePool"))
        return reduced_by(found, value->producer, kept);
    return averaged_by_sum(found, value, kept);
}

bool heft_match_mean(heft_moments *found, const heft_value *value)
{
    return averaged(found, value, true) == found->x;
}

bool heft_match_centred(heft_moments *found, const heft_value *value)
{
    const heft_node *difference = heft_made_by(value, "Sub");
    return difference && difference->inputs[0] == found->x &&
           heft_match_mean(found, difference->inputs[1]);
}

/* mean(x^2), where x may turn out to be centred. */
static bool match_mean_square(heft_moments *found, const heft_value *value, bool kept)
{
    found->x = root_of_square(averaged(found, value, kept));
    const heft_node *difference = heft_made_by(found->x, "Sub");
    heft_moments wider = *found;
    wider.x = difference ? difference->inputs[0] : NULL;
    wider.centred = true;
    if (heft_match_centred(&wider, found->x))
        *found = wider;
    return found->x;
}

/* mean(x^2) - mean(x)^2, which rounding can make negative unless a Max follows. */
static bool match_difference_of_means(heft_moments *found, const heft_value *value, bool kept)
{
    double least;
    const heft_value *raised = beside_number(heft_made_by(value, "Max"), true, &least);
    const heft_node *difference = heft_made_by(raised && least == 0 ? raised : value, "Sub");
    if (!difference)
        return false;
    found->x = root_of_square(averaged(found, difference->inputs[0], kept));
    found->centred = true;
    return found->x && averaged(found, root_of_square(difference->inputs[1]), kept) == found->x;
}

static bool match_variance(heft_moments *found, const heft_value *value, bool kept)
{
    const heft_node *reshape = kept ? find_reshape(value) : NULL;
    if (reshape)
        return match_variance(found, reshape->inputs[0], false) &&
               restores_axes(found, reshape, found->x->shape);
    if (heft_made_by(value, "Max") || heft_made_by(value, "Sub"))
        return match_difference_of_means(found, value, kept);
    return match_mean_square(found, value, kept);
}

static bool match_padded_variance(heft_moments *found, const heft_value *value)
{
    double epsilon;
    const heft_value *variance = beside_number(heft_made_by(value, "Add"), true, &epsilon);
    if (!variance)
        return false;
    found->epsilon = (float)epsilon;
    return match_variance(found, variance, true);
}

bool heft_match_deviation(heft_moments *found, const heft_value *value)
{
    return match_padded_variance(found, heft_node_input(heft_made_by(value, "Sqrt"), 0));
}

bool heft_match_inverse_deviation(heft_moments *found, const heft_value *value)
{
    if (heft_made_by(value, "Reciprocal"))
        return heft_match_deviation(found, value->producer->inputs[0]);
    double one;
    const heft_node *quotient = heft_made_by(value, "Div");
    if (!quotient)
        return match_padded_variance(found, base_of(value, -0.5));
    return heft_scalar_of(quotient->inputs[0], &one) && one == 1 &&
           heft_match_deviation(found, quotient->inputs[1]);
}
