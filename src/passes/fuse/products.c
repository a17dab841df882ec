/* Gives a Conv or MatMul the scale, bias, residual and activation that follow it, one node at a
 * time. The shape rules of heft.Conv and heft.MatMul notice if a later run would broadcast. */
#include <math.h>

#include "ops/linalg/matmul.h"
#include "ops/nn/conv.h"
#include "passes/fuse/denormals.h"
#include "passes/match.h"
#include "passes/shapes.h"

enum {
    BIAS = HEFT_CONV_BIAS,
    RESIDUAL = HEFT_CONV_RESIDUAL
};

_Static_assert(BIAS == (int)HEFT_MATMUL_BIAS && RESIDUAL == (int)HEFT_MATMUL_RESIDUAL,
               "both operators take them in the same places");

static bool is_matmul(const heft_node *node)
{
    return heft_node_is(node, "MatMul") || heft_node_is(node, "heft.MatMul");
}

/* The product that makes the value, if it may still take on more and has no other reader. */
static heft_node *open_product(const heft_value *value)
{
    heft_node *node = value->producer;
    bool open =
        (heft_is_conv(node) || is_matmul(node)) && !heft_attr_string(node, "activation", "")[0];
    return open && value->type == HEFT_FLOAT32 && value->uses == 1 ? node : NULL;
}

/* Moves the product to just before `reader`, where all that it might take on is ready, as heft's
 * own operator. */
static heft_node *bring_to(heft_node *reader, heft_node *product)
{
    const char *name = heft_is_conv(product) ? "heft.Conv" : "heft.MatMul";
    heft_node *moved = heft_emit_copy(reader, product, name);
    heft_take_over(moved, product);
    heft_node_absorb(moved, reader);
    return moved;
}

/* Whether the node only multiplies its input `index` by a number that `matmul` can apply instead.
 * If so, gives that node's new alpha. */
static bool scales(const heft_node *node, int index, const heft_node *matmul, float *alpha)
{
    bool divides = heft_node_is(node, "Div") && index == 0;
    double number;
    if ((!divides && !heft_node_is(node, "Mul")) ||
        !heft_scalar_of(node->inputs[1 - index], &number) ||
        node->inputs[1 - index]->shape->rank > node->inputs[index]->shape->rank)
        return false;
    *alpha = (float)(heft_attr_float(matmul, "alpha", 1) * (divides ? 1 / number : number));
    return fabsf(*alpha) > 1 / HEFT_EXTREME_FACTOR && fabsf(*alpha) < HEFT_EXTREME_FACTOR;
}

static void take_operand_scales(heft_node *matmul)
{
    for (int operand = HEFT_MATMUL_A; operand <= HEFT_MATMUL_B; operand++) {
        const heft_value *scaled = matmul->inputs[operand];
        heft_node *node = scaled->producer;
        int index = heft_node_is(node, "Mul") && node->inputs[0]->constant;
        float alpha;
        if (scaled->type != HEFT_FLOAT32 || scaled->uses != 1 ||
            !scales(node, index, matmul, &alpha))
            continue;
        heft_node_set_op(matmul, "heft.MatMul");
        heft_set_float(matmul, "alpha", alpha);
        heft_node_set_input(matmul, operand, node->inputs[index]);
        heft_node_absorb(matmul, node);
        heft_node_remove(node);
    }
}

/* What the node adds to its input `index`, or NULL if it is no addition. */
static heft_value *addend_of(const heft_node *node, int index)
{
    bool adds = heft_node_is(node, "Add") || heft_node_is(node, "Sum");
    return adds && node->input_count == 2 ? node->inputs[1 - index] : NULL;
}

/* The addend as the product's bias, or NULL. */
static heft_value *as_bias(heft_node *product, heft_value *addend)
{
    const heft_array *y = product->outputs[0]->shape;
    bool has_columns = is_matmul(product) && product->inputs[HEFT_MATMUL_B]->shape->rank > 1;
    if (heft_node_input(product, BIAS) || (!has_columns && !heft_is_conv(product)))
        return NULL;
    int axis = has_columns ? y->rank - 1 : 1;
    if (has_columns && addend->shape->rank == 1 && addend->shape->dims[0] == y->dims[axis])
        return addend;
    heft_array list;
    bool fits = heft_list_along(addend, y->rank, axis, y->dims[axis], &list);
    return fits ? heft_emit_constant(product, &list) : NULL;
}

static bool fits_as_residual(const heft_node *product, const heft_value *y,
                             const heft_value *addend)
{
    return addend && !heft_node_input(product, RESIDUAL) &&
           heft_same_shape(y->shape, addend->shape);
}

/* These three return the product that has taken on the node's work, or NULL. */

static heft_node *take_activation(heft_node *product, heft_node *node, int index)
{
    heft_activation activation;
    if (index != 0 || !heft_activation_of(node, &activation))
        return NULL;
    heft_node *fused = bring_to(node, product);
    heft_activation_attach(fused, activation);
    return fused;
}

static heft_node *take_scale(heft_node *product, heft_node *node, int index)
{
    float alpha;
    if (!is_matmul(product) || heft_node_input(product, BIAS) ||
        heft_node_input(product, RESIDUAL) || !scales(node, index, product, &alpha))
        return NULL;
    heft_node *fused = bring_to(node, product);
    heft_set_float(fused, "alpha", alpha);
    return fused;
}

static heft_node *take_addend(heft_node *product, heft_node *node, int index)
{
    heft_value *addend = addend_of(node, index);
    heft_value *bias = addend ? as_bias(product, addend) : NULL;
    if (!bias && !fits_as_residual(product, node->inputs[index], addend))
        return NULL;
    heft_node *fused = bring_to(node, product);
    heft_node_set_input(fused, bias ? BIAS : RESIDUAL, bias ? bias : addend);
    return fused;
}

static bool fuse_directly(heft_node *node, int index)
{
    heft_node *product = open_product(node->inputs[index]);
    if (!product)
        return false;
    heft_node *fused = take_activation(product, node, index);
    fused = fused ? fused : take_scale(product, node, index);
    fused = fused ? fused : take_addend(product, node, index);
    heft_take_over(fused, node);
    return fused;
}

/* The shape rule checks only how many elements a reshaped residual has. With all but one axis
 * pinned, on it and on the result, that settles its shape. */
static heft_node *take_reshaped_residual(heft_node *product, heft_node *node, int index)
{
    heft_value *addend = addend_of(node, index);
    const heft_array *y = product->outputs[0]->shape;
    if (!fits_as_residual(product, node->inputs[index], addend) || y->rank != 2 ||
        heft_array_count(y) == 0)
        return NULL;
    for (int axis = 0; axis < addend->shape->rank; axis++) {
        if (axis != addend->shape->rank - 2) {
            heft_pin_axis(addend, axis);
            heft_pin_axis(node->outputs[0], axis);
        }
    }
    heft_value *rows = heft_emit_reshape(node, addend, 2, (int64_t[]){-1, y->dims[1]});
    heft_node *fused = bring_to(node, product);
    heft_node_set_input(fused, RESIDUAL, rows);
    return fused;
}

/* A linear layer that is exported as Gemm ends with a Reshape, which then moves past the node. */
static bool fuse_through_reshape(heft_node *node, int index)
{
    const heft_value *reshaped = node->inputs[index];
    heft_node *reshape = heft_made_by(reshaped, "Reshape");
    heft_node *product = reshape && reshaped->uses == 1 ? open_product(reshape->inputs[0]) : NULL;
    if (!product ||
        (!take_activation(product, node, index) && !take_reshaped_residual(product, node, index)))
        return false;
    heft_node *moved = heft_emit_node(node, "Reshape", 2, reshape->inputs);
    heft_copy_attr(moved, reshape, "allowzero");
    node->outputs[0]->pinned_axes |= reshaped->pinned_axes;
    heft_take_over(moved, node);
    if (moved) {
        moved->name = reshape->name;
        moved->fused = reshape->fused;
        heft_node_remove(reshape);
    }
    return true;
}

heft_status heft_fuse_products(heft_graph *graph, heft_error *error)
{
    heft_denormal_uses uses;
    HEFT_TRY(heft_find_denormal_uses(graph, &uses, error));
    for (heft_node *node = graph->first; node && !graph->arena->failed; node = node->next) {
        if (is_matmul(node))
            take_operand_scales(node);
        if (heft_needs_denormals(&uses, node))
            continue;
        for (int i = 0; i < 2 && heft_node_input(node, i); i++)
            if (fuse_directly(node, i) || fuse_through_reshape(node, i))
                break;
    }
    heft_free(uses.by_value);
    return HEFT_OK;
}
