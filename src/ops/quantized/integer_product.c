#include "ops/quantized/integer_product.h"

#include <inttypes.h>
#include <stdlib.h>

#include "graph/build.h"
#include "graph/walk.h"
#include "ops/families.h"
#include "ops/linalg/matmul.h"

static heft_type type_at(const heft_node *node, int input)
{
    return heft_node_input(node, input) ? node->inputs[input]->type : HEFT_NO_TYPE;
}

static heft_type expected_type(const heft_node *node, int input)
{
    switch (input) {
    case HEFT_INTEGER_X_ZERO:
        return type_at(node, HEFT_INTEGER_X);
    case HEFT_INTEGER_W_ZERO:
    case HEFT_INTEGER_OFFSET:
        return HEFT_INT32;
    case HEFT_INTEGER_RESIDUAL: {
        heft_type levels = type_at(node, HEFT_INTEGER_RESIDUAL_SCALE + 1);
        return levels ? levels : HEFT_FLOAT32;
    }
    case HEFT_INTEGER_X:
    case HEFT_INTEGER_W:
    case HEFT_INTEGER_RESIDUAL_SCALE + 1:
    case HEFT_INTEGER_MIDDLE_SCALE + 1:
    case HEFT_INTEGER_Y_SCALE + 1:
        return type_at(node, input) == HEFT_INT8 ? HEFT_INT8 : HEFT_UINT8;
    default:
        return HEFT_FLOAT32;
    }
}

static heft_status parse(const heft_node *node, void *memory, heft_error *error)
{
    heft_conv_params *params = memory;
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] && node->inputs[i]->type != expected_type(node, i))
            return heft_fail(error, HEFT_UNSUPPORTED, "input %d cannot be of type %s", i,
                             heft_type_name(node->inputs[i]->type));
    HEFT_TRY(heft_epilogue_parse(node, &params->epilogue, error));
    return heft_is_integer_conv(node) ? heft_conv_parse_window(node, params, error) : HEFT_OK;
}

static heft_weight_range range_of(const heft_array *weights)
{
    const int largest_reduced = 64;
    heft_walk walk;
    heft_walk_start(&walk, weights, 1, &weights);
    for (int64_t row = 0; row < walk.rows; row++, heft_walk_next(&walk)) {
        const int8_t *line = (const int8_t *)weights->data + walk.offsets[0];
        for (int64_t i = 0; i < walk.length; i++)
            if (abs(line[i * walk.steps[0]]) > largest_reduced)
                return HEFT_RANGE_FULL;
    }
    return HEFT_RANGE_REDUCED;
}

static heft_status types(const heft_node *node, heft_error *error)
{
    (void)error;
    heft_value *w = node->inputs[HEFT_INTEGER_W];
    if (w->constant && w->type == HEFT_INT8 && w->weight_range == HEFT_RANGE_UNKNOWN)
        w->weight_range = range_of(w->constant);
    heft_type levels = type_at(node, HEFT_INTEGER_Y_SCALE + 1);
    heft_type scaled = levels ? levels : HEFT_FLOAT32;
    heft_set_output_type(node, 0, type_at(node, HEFT_INTEGER_W_SCALE) ? scaled : HEFT_INT32);
    return HEFT_OK;
}

static int column_axis(const heft_call *call)
{
    return heft_column_axis(call->node->op->product, call->outputs[0]->rank);
}

static heft_status infer_matmul(const heft_call *call)
{
    const heft_array *x = call->inputs[HEFT_INTEGER_X];
    const heft_array *w = call->inputs[HEFT_INTEGER_W];
    HEFT_TRY(heft_expect_rank(call, HEFT_INTEGER_X, 1, HEFT_MAX_RANK));
    HEFT_TRY(heft_expect_rank(call, HEFT_INTEGER_W, 2, 2));
    if (x->dims[x->rank - 1] != w->dims[0])
        return heft_reject(call, "cannot multiply %s by %s; expected %" PRId64 " rows on the right",
                           heft_shape_text(x).text, heft_shape_text(w).text, x->dims[x->rank - 1]);
    heft_set_shape(call->outputs[0], x->rank, x->dims);
    call->outputs[0]->dims[x->rank - 1] = w->dims[1];
    return HEFT_OK;
}

static heft_status infer(const heft_call *call)
{
    const heft_array *y = call->outputs[0];
    HEFT_TRY(heft_is_integer_conv(call->node) ? heft_conv_infer_unbiased(call)
                                              : infer_matmul(call));
    const int64_t columns = y->dims[column_axis(call)];
    HEFT_TRY(heft_expect_shape(call, HEFT_INTEGER_W_ZERO, 1, &columns));
    HEFT_TRY(heft_expect_shape(call, HEFT_INTEGER_OFFSET, 1, &columns));
    HEFT_TRY(heft_expect_count(call, HEFT_INTEGER_X_ZERO, 1));
    return heft_epilogue_check(call, columns);
}

static double operations(const heft_call *call)
{
    if (heft_is_integer_conv(call->node))
        return heft_conv_operations(call);
    return 2.0 * (double)heft_array_count(call->outputs[0]) *
           (double)call->inputs[HEFT_INTEGER_W]->dims[0];
}

/* ---- The reference ---- */

/* An input less its zero points, which change every `run` elements, as int32. */
static heft_status centre(const heft_call *call, int input, int zero, int64_t run, heft_array *to)
{
    const heft_array *from = call->inputs[input];
    const heft_array *zeros = heft_input(call, zero);
    *to = heft_array_make(HEFT_INT32, from->rank, from->dims, NULL);
    HEFT_TRY(heft_array_allocate(to, call->scratch, call->error));
    int64_t count = heft_array_count(from);
    int64_t zero_count = zeros ? heft_array_count(zeros) : 1;
    for (int64_t i = 0; i < count; i++)
        heft_put_int(
            to, i, heft_get_int(from, i) - (zeros ? heft_get_int(zeros, i / run % zero_count) : 0));
    return HEFT_OK;
}

/* Wraps, as int32 arithmetic would. */
static void multiply_exactly(const heft_array *x, const heft_array *w, const heft_array *offsets,
                             const heft_array *sums)
{
    int64_t depth = w->dims[0];
    int64_t columns = w->dims[1];
    const uint32_t *left = x->data;
    const uint32_t *right = w->data;
    for (int64_t row = 0; row < heft_array_count(sums) / columns; row++) {
        uint32_t *line = heft_array_at(sums, row * columns);
        for (int64_t j = 0; j < columns; j++)
            line[j] = offsets ? (uint32_t)heft_get_int(offsets, j) : 0;
        for (int64_t k = 0; k < depth; k++)
            for (int64_t j = 0; j < columns; j++)
                line[j] += left[row * depth + k] * right[k * columns + j];
    }
}

static heft_status find_sums(const heft_call *call, heft_array *sums)
{
    bool is_conv = heft_is_integer_conv(call->node);
    const heft_array *filter = call->inputs[HEFT_INTEGER_W];
    const heft_array *offsets = heft_input(call, HEFT_INTEGER_OFFSET);
    heft_array x;
    heft_array w;
    HEFT_TRY(centre(call, HEFT_INTEGER_X, HEFT_INTEGER_X_ZERO, 1, &x));
    HEFT_TRY(centre(call, HEFT_INTEGER_W, HEFT_INTEGER_W_ZERO,
                    is_conv ? heft_dims_product(filter, 1, filter->rank) : 1, &w));
    if (!is_conv) {
        multiply_exactly(&x, &w, offsets, sums);
        return HEFT_OK;
    }
    heft_call exact = *call;
    exact.inputs = (const heft_array *[]){&x, &w, offsets};
    exact.input_count = 3;
    exact.outputs = &sums;
    return heft_conv_reference(&exact);
}

static heft_status reference(const heft_call *call)
{
    heft_array *y = call->outputs[0];
    if (y->type == HEFT_INT32)
        return find_sums(call, y);
    heft_array sums = heft_array_make(HEFT_INT32, y->rank, y->dims, NULL);
    HEFT_TRY(heft_array_allocate(&sums, call->scratch, call->error));
    HEFT_TRY(find_sums(call, &sums));
    int axis = column_axis(call);
    int64_t run = heft_dims_product(y, axis + 1, y->rank);
    int64_t count = heft_array_count(y);
    for (int64_t i = 0; i < count; i++)
        heft_epilogue_put(call, heft_get(&sums, i), i / run % y->dims[axis], i);
    return HEFT_OK;
}

/* ---- heft.ByteMatMul ---- */

static heft_status byte_types(const heft_node *node, heft_error *error)
{
    if (!heft_is_byte(type_at(node, HEFT_INTEGER_X)) ||
        !heft_is_byte(type_at(node, HEFT_INTEGER_W)))
        return heft_fail(error, HEFT_UNSUPPORTED, "it takes only int8 and uint8");
    heft_set_output_type(node, 0, HEFT_INT32);
    return HEFT_OK;
}

static heft_status infer_bytes(const heft_call *call)
{
    HEFT_TRY(heft_expect_count(call, HEFT_INTEGER_X_ZERO, 1));
    HEFT_TRY(heft_expect_count(call, HEFT_INTEGER_W_ZERO, 1));
    return heft_matmul_infer_shape(call, false);
}

static heft_status multiply_bytes(const heft_call *call)
{
    heft_array a;
    heft_array b;
    HEFT_TRY(centre(call, HEFT_INTEGER_X, HEFT_INTEGER_X_ZERO, 1, &a));
    HEFT_TRY(centre(call, HEFT_INTEGER_W, HEFT_INTEGER_W_ZERO, 1, &b));
    heft_call exact = *call;
    exact.inputs = (const heft_array *[]){&a, &b};
    exact.input_count = 2;
    return heft_matmul_reference(&exact);
}

/* ---- The entries ---- */

#define TRAITS(name, product_kind)                                                                 \
    {                                                                                              \
        .kind = (product_kind), .operands = HEFT_PRODUCT_OF_LEVELS, .fused = (name),               \
        .has_activation = true,                                                                    \
        .inputs = {                                                                                \
            [HEFT_EPILOGUE_FACTOR] = HEFT_INTEGER_X_SCALE,                                         \
            [HEFT_EPILOGUE_COLUMN_FACTORS] = HEFT_INTEGER_W_SCALE,                                 \
            [HEFT_EPILOGUE_BIAS] = HEFT_INTEGER_BIAS,                                              \
            [HEFT_EPILOGUE_RESIDUAL] = HEFT_INTEGER_RESIDUAL,                                      \
            [HEFT_EPILOGUE_RESIDUAL_LEVELS] = HEFT_INTEGER_RESIDUAL_SCALE,                         \
            [HEFT_EPILOGUE_MIDDLE_LEVELS] = HEFT_INTEGER_MIDDLE_SCALE,                             \
            [HEFT_EPILOGUE_OUTPUT_LEVELS] = HEFT_INTEGER_Y_SCALE,                                  \
        },                                                                                         \
    }

static const heft_product_traits conv_traits = TRAITS("heft.IntegerConv", HEFT_CONVOLUTION);
static const heft_product_traits matmul_traits = TRAITS("heft.IntegerMatMul", HEFT_MATRIX_PRODUCT);

#define INTEGER_PRODUCT(name, traits)                                                              \
    {                                                                                              \
        name, {2, HEFT_INTEGER_INPUTS}, {1, 1},                                                    \
            .flags = HEFT_OP_ROUNDS, .params_size = sizeof(heft_conv_params), .parse = parse,      \
            .types = types, .infer = infer, .reference = reference, .operations = operations,      \
            .weight_inputs = HEFT_BIT(HEFT_INTEGER_W), .product = &(traits)                        \
    }

const heft_op heft_integer_product_ops[] = {
    INTEGER_PRODUCT("heft.IntegerConv", conv_traits),
    INTEGER_PRODUCT("heft.IntegerMatMul", matmul_traits),
    {"heft.ByteMatMul",
     {2, 4},
     {1, 1},
     .accepts = HEFT_INTEGERS,
     .types = byte_types,
     .infer = infer_bytes,
     .reference = multiply_bytes,
     .operations = heft_matmul_operations},
    {NULL},
};

/* ---- Making them ---- */

bool heft_is_one_number(const heft_value *value)
{
    if (value->constant)
        return heft_array_count(value->constant) == 1;
    return heft_node_is(value->producer, "DynamicQuantizeLinear") &&
           value != value->producer->outputs[0];
}

bool heft_is_plain_scale(const heft_value *value)
{
    if (!value || !value->constant || value->type != HEFT_FLOAT32 || !heft_is_one_number(value))
        return false;
    float scale = (float)heft_get(value->constant, 0);
    return scale > 0 && isnormal(scale);
}

static int64_t column_count(const heft_array *w, bool is_conv)
{
    return w->dims[is_conv ? 0 : 1];
}

bool heft_fits_columns(const heft_integer_operands *operands, const heft_value *value)
{
    const heft_array *list = value->constant;
    int64_t columns = column_count(operands->w->constant, operands->is_conv);
    return list && (heft_array_count(list) == 1 || (list->rank == 1 && list->dims[0] == columns));
}

bool heft_integer_operands_fit(const heft_integer_operands *operands)
{
    const heft_array *w = operands->w->constant;
    const heft_value *x_zero = operands->x_zero;
    if (!w || !heft_is_byte(w->type) || !heft_is_byte(operands->x->type) ||
        !(operands->is_conv ? w->rank >= 3 : w->rank == 2))
        return false;
    return (!x_zero || (heft_is_one_number(x_zero) && x_zero->type == operands->x->type)) &&
           (!operands->w_zero ||
            (operands->w_zero->type == w->type && heft_fits_columns(operands, operands->w_zero)));
}

void heft_set_column_list(heft_node *product, int input, heft_value *value)
{
    if (!product || !value)
        return;
    const heft_array *w = product->inputs[HEFT_INTEGER_W]->constant;
    int64_t columns = column_count(w, heft_is_integer_conv(product));
    heft_value *list = heft_emit_cast(product, value, expected_type(product, input));
    list = heft_emit_reshape(product, list, 1, (const int64_t[]){-1});
    heft_node_set_input(product, input,
                        heft_emit2(product, "Expand", list, heft_emit_ints(product, 1, &columns)));
}

static bool is_all_zero(const heft_array *list)
{
    int64_t stride = list->rank ? list->strides[0] : 0;
    for (int64_t i = 0; i < heft_array_count(list); i++)
        if (heft_get_int(list, i * stride) != 0)
            return false;
    return true;
}

heft_node *heft_emit_integer_product(heft_node *node, const heft_integer_operands *operands)
{
    heft_value *inputs[] = {operands->x, operands->w, operands->x_zero};
    heft_node *product =
        heft_emit_node(node, operands->is_conv ? "heft.IntegerConv" : "heft.IntegerMatMul",
                       HEFT_COUNT(inputs), inputs);
    if (operands->is_conv)
        heft_conv_copy_window(product, node);
    if (operands->w_zero && !is_all_zero(operands->w_zero->constant))
        heft_set_column_list(product, HEFT_INTEGER_W_ZERO, operands->w_zero);
    return product;
}
