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

static bool use_blocks(heft_node *node)
{
    const heft_value *b = node->inputs[HEFT_MATMUL_B];
    const heft_node *unpack = heft_made_by(transposed_from(b), "heft.UnpackBlocks");
    if (!unpack || !has_constant_blocks(unpack) || b->type != HEFT_FLOAT32)
        return false;
    heft_value *inputs[] = {node->inputs[0], unpack->inputs[0], unpack->inputs[1],
                            heft_node_input(unpack, 2),
                            heft_epilogue_value(node, HEFT_EPILOGUE_BIAS)};
    heft_node *product = heft_emit_node(node, "heft.BlockMatMul", HEFT_COUNT(inputs), inputs);
    heft_copy_block_attrs(product, unpack);
    heft_replace_value(node->outputs[0], heft_node_output(product, 0));
    return true;
}

/* ---- Floats times bytes, which become blocks that share their column's scale ---- */

enum {
    LEAST_BLOCK = 16,
    LARGEST_BLOCK = 128,
    LEAST_KEPT_WEIGHTS = 64 << 10 /* fewer stay in the cache, even as floats */
};

static bool has_a_constant_for_each(const heft_value *value, int64_t columns)
{
    const heft_array *array = value ? value->constant : NULL;
    return !value || (array && array->rank <= 1 &&
                      (heft_array_count(array) == 1 || heft_array_count(array) == columns));
}

/* Each column's number, plus `offset`, for each of its blocks. An absent value counts as zero. */
static heft_value *repeat_for_blocks(heft_node *node, const heft_value *value, heft_type type,
                                     double offset, const int64_t dims[2])
{
    heft_error unused;
    heft_array given = {0};
    heft_array repeated = heft_array_make(type, 2, dims, NULL);
    repeated.data = heft_arena_alloc(node->graph->arena, heft_array_bytes(&repeated), 1);
    if (!repeated.data || (value && heft_array_clone(value->constant, node->graph->arena, &given,
                                                     &unused) != HEFT_OK))
        return NULL;
    for (int64_t column = 0; column < dims[0]; column++) {
        const double number = value ? heft_get(&given, column % heft_array_count(&given)) : 0;
        for (int64_t block = 0; block < dims[1]; block++)
            heft_put(&repeated, column * dims[1] + block, number + offset);
    }
    return heft_emit_constant(node, &repeated);
}

static heft_value *unsigned_levels(heft_node *node, heft_array levels)
{
    heft_error unused;
    if (levels.type == HEFT_INT8) {
        const heft_array given = levels;
        if (heft_array_clone(&given, node->graph->arena, &levels, &unused) != HEFT_OK)
            return NULL;
        levels.type = HEFT_UINT8;
        uint8_t *bytes = levels.data;
        for (int64_t i = 0, count = heft_array_count(&levels); i < count; i++)
            bytes[i] ^= 0x80;
    }
    return heft_emit_constant(node, &levels);
}

static void use_byte_blocks(heft_node *node)
{
    const heft_value *transposed = transposed_from(node->inputs[HEFT_MATMUL_B]);
    const heft_node *w = (transposed ? transposed : node->inputs[HEFT_MATMUL_B])->producer;
    if (!dequantizes_along(w, transposed ? 0 : 1) || w->outputs[0]->type != HEFT_FLOAT32)
        return;
    const heft_array *given = w->inputs[0]->constant;
    if (given->rank != 2 || (given->type != HEFT_UINT8 && given->type != HEFT_INT8))
        return;
    const heft_array levels = transposed ? *given : heft_permuted(given, (const int[]){1, 0});
    const int64_t columns = levels.dims[0];
    const int64_t depth = levels.dims[1];
    const int64_t block_size = heft_min(depth & -depth, LARGEST_BLOCK);
    const heft_value *scale = w->inputs[HEFT_LINEAR_SCALE];
    const heft_value *zero = heft_node_input(w, HEFT_LINEAR_ZERO);
    if (columns * depth < LEAST_KEPT_WEIGHTS || heft_max(columns, depth) > HEFT_LARGEST_SIZE ||
        block_size < LEAST_BLOCK || !has_a_constant_for_each(scale, columns) ||
        !has_a_constant_for_each(zero, columns))
        return;

    const int64_t dims[] = {columns, depth / block_size};
    heft_value *inputs[] = {
        node->inputs[HEFT_MATMUL_A], unsigned_levels(node, levels),
        repeat_for_blocks(node, scale, HEFT_FLOAT32, 0, dims),
        repeat_for_blocks(node, zero, HEFT_UINT8, levels.type == HEFT_INT8 ? -INT8_MIN : 0, dims),
        heft_epilogue_value(node, HEFT_EPILOGUE_BIAS)};
    heft_node *product = heft_emit_node(node, "heft.BlockMatMul", HEFT_COUNT(inputs), inputs);
    heft_set_int(product, "N", columns);
    heft_set_int(product, "K", depth);
    heft_set_int(product, "bits", 8);
    heft_set_int(product, "block_size", block_size);
    heft_replace_value(node->outputs[0], heft_node_output(product, 0));
}

void heft_use_packed_products(heft_graph *graph, const heft_table *dequantized)
{
    for (heft_node *node = graph->first; node && !graph->arena->failed; node = node->next)
        if (is_bare_product(node) && !heft_table_get_name(dequantized, node->name) &&
            !use_levels(node) && !heft_is_conv(node) && !use_blocks(node))
            use_byte_blocks(node);
}
