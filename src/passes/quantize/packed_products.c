/* Lets a product read its weights as they were quantised, in place of a float copy: with the levels
 * of its input if that is dequantised too, or else in blocks. One that is meant for a GPU is left
 * alone; see plan/place/dequantized.h. */
#include "graph/layout.h"
#include "ops/linalg/matmul.h"
#include "ops/quantized/matmul_nbits.h"
#include "passes/quantize/quantized.h"

static bool is_bare_product(const heft_node *node)
{
    return (heft_is_conv(node) || heft_is_matmul(node)) &&
           !heft_epilogue_value(node, HEFT_EPILOGUE_RESIDUAL) &&
           heft_attr_float(node, "alpha", 1) == 1 && !heft_has_activation(node);
}

/* What the value is the transposed matrix of, or NULL. */
static heft_value *transposed_from(const heft_value *value)
{
    const heft_node *node = heft_made_by(value, "Transpose");
    heft_ints order = node ? heft_attr_ints(node, "perm") : (heft_ints){0};
    return order.count == 2 && order.items[0] == 1 ? node->inputs[0] : NULL;
}

static heft_value *transposed_constant(heft_node *node, const heft_array *matrix)
{
    heft_array swapped = heft_permuted(matrix, (const int[]){1, 0});
    return heft_emit_constant(node, &swapped);
}

/* Whether the node dequantises a constant with one scale, or with one along `axis`. */
static bool dequantizes_along(const heft_node *node, int axis)
{
    if (!heft_is_dequantize(node) || !node->inputs[0]->constant ||
        node->inputs[HEFT_LINEAR_SCALE]->type != HEFT_FLOAT32 ||
        heft_attr_int(node, "block_size", 0) != 0)
        return false;
    int64_t own = heft_attr_int(node, "axis", 1);
    return heft_is_one_number(node->inputs[HEFT_LINEAR_SCALE]) || own == axis ||
           own == axis - node->inputs[0]->constant->rank;
}

static bool use_levels(heft_node *node)
{
    bool is_conv = heft_is_conv(node);
    const heft_value *transposed = is_conv ? NULL : transposed_from(node->inputs[1]);
    const heft_node *x = node->inputs[0]->producer;
    const heft_node *w = (transposed ? transposed : node->inputs[1])->producer;
    heft_levels levels;
    if (!heft_dequantizes(x, &levels) || !dequantizes_along(w, is_conv || transposed ? 0 : 1) ||
        (transposed && w->inputs[0]->constant->rank != 2))
        return false;
    heft_integer_operands operands = {
        .is_conv = is_conv,
        .x = x->inputs[0],
        .x_zero = heft_node_input(x, HEFT_LINEAR_ZERO),
        .w = transposed ? transposed_constant(node, w->inputs[0]->constant) : w->inputs[0],
        .w_zero = heft_node_input(w, HEFT_LINEAR_ZERO),
    };
    if (!operands.w || !heft_integer_operands_fit(&operands) ||
        !heft_fits_columns(&operands, w->inputs[HEFT_LINEAR_SCALE]))
        return false;
    heft_node *product = heft_emit_integer_product(node, &operands);
    heft_set_column_list(product, HEFT_INTEGER_W_SCALE, w->inputs[HEFT_LINEAR_SCALE]);
    heft_node_set_input(product, HEFT_INTEGER_X_SCALE, x->inputs[HEFT_LINEAR_SCALE]);
    heft_node_set_input(product, HEFT_INTEGER_BIAS, heft_epilogue_value(node, HEFT_EPILOGUE_BIAS));
    heft_take_over(product, node);
    return true;
}

static bool has_constant_blocks(const heft_node *unpack)
{
    const heft_block_params *params = unpack->params;
    for (int i = 0; i < unpack->input_count; i++)
        if (unpack->inputs[i] && (!unpack->inputs[i]->constant || i >= HEFT_BLOCKS_ZEROS))
            return false;
    return params->bits >= 4;
}

static void use_blocks(heft_node *node)
{
    const heft_value *b = node->inputs[HEFT_MATMUL_B];
    const heft_node *unpack = heft_made_by(transposed_from(b), "heft.UnpackBlocks");
    if (heft_is_conv(node) || !unpack || !has_constant_blocks(unpack) || b->type != HEFT_FLOAT32)
        return;
    heft_value *inputs[] = {node->inputs[0], unpack->inputs[0], unpack->inputs[1],
                            heft_node_input(unpack, 2),
                            heft_epilogue_value(node, HEFT_EPILOGUE_BIAS)};
    heft_node *product = heft_emit_node(node, "heft.BlockMatMul", HEFT_COUNT(inputs), inputs);
    heft_copy_block_attrs(product, unpack);
    heft_replace_value(node->outputs[0], heft_node_output(product, 0));
}

void heft_use_packed_products(heft_graph *graph, const heft_table *dequantized)
{
    for (heft_node *node = graph->first; node && !graph->arena->failed; node = node->next)
        if (is_bare_product(node) && !heft_table_get_name(dequantized, node->name) &&
            !use_levels(node))
            use_blocks(node);
}
