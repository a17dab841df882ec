/* Gives an integer product the scales, bias, residual, activation and quantisation that follow it,
 * one node at a time. Where the model rounds to levels on the way, so does the fused node. */
#include "passes/quantize/quantized.h"

static bool has(const heft_node *product, int input)
{
    return heft_node_input(product, input) != NULL;
}

static heft_node *sole_product(const heft_value *value)
{
    heft_node *node = value->producer;
    bool is_product = heft_is_integer_conv(node) || heft_node_is(node, "heft.IntegerMatMul");
    return is_product && value->uses == 1 ? node : NULL;
}

static bool has_activation(const heft_node *product)
{
    return heft_attr_string(product, "activation", "")[0] != '\0';
}

static bool only_scales(const heft_node *product)
{
    return !has(product, HEFT_INTEGER_MIDDLE_SCALE) && !has(product, HEFT_INTEGER_RESIDUAL) &&
           !has_activation(product);
}

/* A copy of the product in place of `reader`, where all that it might take on is ready. */
static heft_node *bring_to(heft_node *reader, heft_node *product)
{
    heft_node *moved = heft_emit_copy(
        reader, product, heft_is_integer_conv(product) ? "heft.IntegerConv" : "heft.IntegerMatMul");
    heft_take_over(moved, reader);
    heft_node_remove(product);
    return moved;
}

/* The constant as a list over the product's columns, or NULL. */
static heft_value *as_list(heft_node *product, const heft_value *y, const heft_value *value)
{
    int axis = heft_is_integer_conv(product) ? 1 : y->shape->rank - 1;
    heft_array list;
    if (!heft_list_along(value, y->shape->rank, axis, y->shape->dims[axis], &list)) {
        if (!heft_list_along(value, y->shape->rank, axis, 1, &list))
            return NULL;
        list.dims[0] = y->shape->dims[axis];
        list.strides[0] = 0;
    }
    return heft_emit_constant(product, &list);
}

/* Mul(Cast(sums), Mul(the input's scale, the weights')), as in dynamically quantised models. */
static bool take_scales(heft_node *node, int index)
{
    const heft_value *wide = node->inputs[index];
    heft_node *cast = heft_made_by(wide, "Cast");
    heft_node *product = cast && wide->uses == 1 ? sole_product(cast->inputs[0]) : NULL;
    if (!product || !heft_node_is(node, "Mul") || has(product, HEFT_INTEGER_W_SCALE))
        return false;
    heft_value *x_scale = NULL;
    const heft_value *w_scale = node->inputs[1 - index];
    const heft_node *both = heft_made_by(w_scale, "Mul");
    if (both) {
        int constant = both->inputs[1]->constant != NULL;
        w_scale = both->inputs[constant];
        x_scale = both->inputs[1 - constant];
    }
    heft_value *list = as_list(product, wide, w_scale);
    if (!list || (x_scale && (heft_array_count(x_scale->shape) != 1 || x_scale->shape->rank > 1)))
        return false;
    heft_node *fused = bring_to(node, product);
    heft_node_absorb(fused, cast);
    heft_node_remove(cast);
    heft_node_set_input(fused, HEFT_INTEGER_X_SCALE, x_scale);
    heft_node_set_input(fused, HEFT_INTEGER_W_SCALE, list);
    return true;
}

static bool take_bias(heft_node *node, int index)
{
    heft_node *product = sole_product(node->inputs[index]);
    if (!product || !heft_node_is(node, "Add") || !only_scales(product) ||
        has(product, HEFT_INTEGER_BIAS))
        return false;
    heft_value *bias = as_list(product, node->inputs[index], node->inputs[1 - index]);
    if (bias)
        heft_node_set_input(bring_to(node, product), HEFT_INTEGER_BIAS, bias);
    return bias;
}

static bool take_quantization(heft_node *node)
{
    heft_levels levels;
    heft_node *product = heft_quantizes(node, &levels) ? sole_product(node->inputs[0]) : NULL;
    if (product)
        heft_set_levels(bring_to(node, product), HEFT_INTEGER_Y_SCALE, levels);
    return product;
}

static heft_levels output_levels(const heft_node *product)
{
    const heft_array *scale = product->inputs[HEFT_INTEGER_Y_SCALE]->constant;
    const heft_array *zero = product->inputs[HEFT_INTEGER_Y_SCALE + 1]->constant;
    if (!scale || !zero)
        return (heft_levels){HEFT_NO_TYPE};
    return (heft_levels){zero->type, (float)heft_get(scale, 0), (int32_t)heft_get_int(zero, 0)};
}

/* The product that makes the value, perhaps through its own levels, if more may follow. */
static heft_node *open_product(const heft_value *value)
{
    heft_levels levels;
    if (!heft_dequantizes(value->producer, &levels)) {
        heft_node *product = sole_product(value);
        return product && !has_activation(product) ? product : NULL;
    }
    heft_node *product = value->uses == 1 ? sole_product(value->producer->inputs[0]) : NULL;
    bool open = product && only_scales(product) && heft_same_levels(levels, output_levels(product));
    return open ? product : NULL;
}

/* Like bring_to, for a product from open_product. */
static heft_node *reopen_at(heft_node *reader, int index, heft_node *product)
{
    heft_node *dequantize = reader->inputs[index]->producer;
    heft_node *fused = bring_to(reader, product);
    if (!fused || dequantize == product)
        return fused;
    heft_set_levels(fused, HEFT_INTEGER_MIDDLE_SCALE, output_levels(fused));
    heft_node_set_input(fused, HEFT_INTEGER_Y_SCALE, NULL);
    heft_node_set_input(fused, HEFT_INTEGER_Y_SCALE + 1, NULL);
    heft_node_absorb(fused, dequantize);
    heft_node_remove(dequantize);
    return fused;
}

static bool take_residual(heft_node *node, int index)
{
    heft_node *product = heft_node_is(node, "Add") ? open_product(node->inputs[index]) : NULL;
    heft_value *addend = product ? node->inputs[1 - index] : NULL;
    if (!product || has(product, HEFT_INTEGER_RESIDUAL) ||
        !heft_same_shape(node->inputs[index]->shape, addend->shape))
        return false;
    heft_node *fused = reopen_at(node, index, product);
    heft_levels levels;
    if (heft_dequantizes(addend->producer, &levels)) {
        heft_set_levels(fused, HEFT_INTEGER_RESIDUAL_SCALE, levels);
        addend = addend->producer->inputs[0];
    }
    heft_node_set_input(fused, HEFT_INTEGER_RESIDUAL, addend);
    return true;
}

static bool take_activation(heft_node *node)
{
    heft_activation activation;
    heft_node *product =
        heft_activation_of(node, &activation) ? open_product(node->inputs[0]) : NULL;
    if (product)
        heft_activation_attach(reopen_at(node, 0, product), activation);
    return product;
}

static void fuse(heft_node *node)
{
    if (!heft_node_input(node, 0) || node->inputs[0]->type != HEFT_FLOAT32)
        return;
    if (take_quantization(node) || take_activation(node))
        return;
    for (int i = 0; i < 2 && heft_node_input(node, i); i++)
        if (take_scales(node, i) || take_bias(node, i) || take_residual(node, i))
            return;
}

heft_status heft_fuse_integer_products(heft_graph *graph, heft_error *error)
{
    (void)error;
    for (heft_node *node = graph->first; node && !graph->arena->failed; node = node->next)
        fuse(node);
    return HEFT_OK;
}
