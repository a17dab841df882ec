/* com.microsoft.MatMulNBits is lowered to a MatMul by heft.UnpackBlocks of its weights. Unless a
 * pass makes heft.BlockMatMul of that, it folds to a constant. */
#include "ops/quantized/matmul_nbits.h"

#include <inttypes.h>

#include "graph/build.h"
#include "ops/families.h"
#include "ops/linalg/grouped_matmul.h"
#include "ops/linalg/rows.h"

enum {
    INPUT_PACKED,
    INPUT_SCALES,
    INPUT_ZEROS,
    INPUT_BLOCKS
};

heft_status heft_attr_size(const heft_node *node, const char *name, int64_t *size,
                           heft_error *error)
{
    const int64_t most = HEFT_LARGEST_SIZE;
    *size = heft_attr_int(node, name, 0);
    if (*size >= 1 && *size <= most)
        return HEFT_OK;
    return heft_fail(error, HEFT_BAD_MODEL, "%s is %" PRId64 "; expected 1 to %" PRId64, name,
                     *size, most);
}

static heft_status parse(const heft_node *node, void *memory, heft_error *error)
{
    heft_block_params *params = memory;
    HEFT_TRY(heft_attr_size(node, "N", &params->rows, error));
    HEFT_TRY(heft_attr_size(node, "K", &params->columns, error));
    HEFT_TRY(heft_attr_size(node, "block_size", &params->block_size, error));
    params->blocks = heft_ceil_div(params->columns, params->block_size);
    params->bits = heft_attr_int(node, "bits", 4);
    if (params->bits != 2 && params->bits != 4 && params->bits != 8)
        return heft_fail(error, HEFT_UNSUPPORTED, "bits is %" PRId64 "; expected 2, 4 or 8",
                         params->bits);
    if (params->block_size % 8 != 0)
        return heft_fail(error, HEFT_BAD_MODEL,
                         "block_size is %" PRId64 "; expected a multiple of 8", params->block_size);
    return HEFT_OK;
}

static heft_status types(const heft_node *node, heft_error *error)
{
    const heft_value *zeros = heft_node_input(node, INPUT_ZEROS);
    if (node->inputs[INPUT_PACKED]->type != HEFT_UINT8)
        return heft_fail(error, HEFT_UNSUPPORTED, "the weights must be packed in uint8");
    if (zeros && zeros->type != HEFT_UINT8 && !heft_type_is(zeros->type, HEFT_FLOATS))
        return heft_fail(error, HEFT_UNSUPPORTED,
                         "the zero points must be floats or packed in uint8");
    heft_set_output_type(node, 0, node->inputs[INPUT_SCALES]->type);
    return HEFT_OK;
}

static int64_t bytes_for(const heft_block_params *params, int64_t values)
{
    return heft_ceil_div(values * params->bits, 8);
}

static heft_status infer(const heft_call *call)
{
    const heft_block_params *params = call->params;
    const heft_array *zeros = heft_input(call, INPUT_ZEROS);
    int64_t blocks = params->rows * params->blocks;
    HEFT_TRY(heft_expect_count(call, INPUT_PACKED, blocks * bytes_for(params, params->block_size)));
    HEFT_TRY(heft_expect_count(call, INPUT_SCALES, blocks));
    bool packed_zeros = zeros && zeros->type == HEFT_UINT8;
    HEFT_TRY(heft_expect_count(call, INPUT_ZEROS,
                               packed_zeros ? params->rows * bytes_for(params, params->blocks)
                                            : blocks));
    const heft_array *order = heft_input(call, INPUT_BLOCKS);
    if (order && heft_array_count(order) != params->blocks * params->block_size)
        HEFT_TRY(heft_expect_count(call, INPUT_BLOCKS, params->columns));
    heft_set_shape(call->outputs[0], 2, (int64_t[]){params->rows, params->columns});
    return HEFT_OK;
}

double heft_block_zero(const heft_block_params *params, const heft_array *zeros, int64_t row,
                       int64_t block)
{
    if (!zeros)
        return 1 << (params->bits - 1);
    if (zeros->type != HEFT_UINT8)
        return heft_get(zeros, row * params->blocks + block);
    return heft_packed_level(heft_array_at(zeros, row * bytes_for(params, params->blocks)),
                             params->bits, block);
}

/* Unpacks consecutive values of a row that share a block's scale and zero point. */
static void unpack_run(const heft_call *call, int64_t row, int64_t block, int64_t first,
                       int64_t end, int64_t to)
{
    const heft_block_params *params = call->params;
    const uint8_t *bytes = heft_array_at(
        call->inputs[INPUT_PACKED], row * params->blocks * bytes_for(params, params->block_size));
    double scale = heft_get(call->inputs[INPUT_SCALES], row * params->blocks + block);
    double zero = heft_block_zero(params, heft_input(call, INPUT_ZEROS), row, block);
    for (int64_t i = first; i < end; i++)
        heft_put(call->outputs[0], to + i,
                 (heft_packed_level(bytes, params->bits, i) - zero) * scale);
}

/* `to` is its place in the output. */
static heft_status unpack_row(const heft_call *call, int64_t row, int64_t to)
{
    const heft_block_params *params = call->params;
    const heft_array *order = heft_input(call, INPUT_BLOCKS);
    int64_t run = order ? 1 : params->block_size;
    for (int64_t first = 0; first < params->columns; first += run) {
        int64_t block = order ? heft_get_int(order, first) : first / run;
        if (block < 0 || block >= params->blocks)
            return heft_reject(call, "g_idx holds %" PRId64 "; expected 0 to %" PRId64, block,
                               params->blocks - 1);
        unpack_run(call, row, block, first, heft_min(first + run, params->columns), to);
    }
    return HEFT_OK;
}

static heft_status reference(const heft_call *call)
{
    const heft_block_params *params = call->params;
    for (int64_t row = 0; row < params->rows; row++)
        HEFT_TRY(unpack_row(call, row, row * params->columns));
    return HEFT_OK;
}

/* ---- heft.BlockMatMul ---- */

static const heft_product_traits traits = {
    .kind = HEFT_MATRIX_PRODUCT,
    .operands = HEFT_PRODUCT_OF_BLOCKS,
    .fused = "heft.BlockMatMul",
    .has_activation = true,
    .inputs = {[HEFT_EPILOGUE_BIAS] = HEFT_BLOCKS_BIAS,
               [HEFT_EPILOGUE_RESIDUAL] = HEFT_BLOCKS_RESIDUAL,
               [HEFT_EPILOGUE_GATE] = HEFT_BLOCKS_GATE},
};

static heft_status parse_product(const heft_node *node, void *memory, heft_error *error)
{
    heft_block_params *params = memory;
    HEFT_TRY(parse(node, params, error));
    params->groups = heft_clamp(heft_attr_int(node, "groups", 1), 1, params->rows);
    const int64_t int8_accuracy = 4;
    const int64_t size = params->block_size;
    const heft_value *zeros = heft_node_input(node, HEFT_BLOCKS_ZEROS);
    params->rounds_a = heft_attr_int(node, "accuracy_level", 0) == int8_accuracy && size >= 16 &&
                       size <= 256 && (size & (size - 1)) == 0 &&
                       (!zeros || zeros->type == HEFT_UINT8);
    return heft_epilogue_parse(node, &params->epilogue, error);
}

static heft_status product_types(const heft_node *node, heft_error *error)
{
    const heft_value *zeros = heft_node_input(node, HEFT_BLOCKS_ZEROS);
    if (node->inputs[HEFT_BLOCKS_A]->type != HEFT_FLOAT32 ||
        node->inputs[HEFT_BLOCKS_PACKED]->type != HEFT_UINT8 ||
        (zeros && zeros->type != HEFT_UINT8 && zeros->type != HEFT_FLOAT32))
        return heft_fail(error, HEFT_UNSUPPORTED, "it takes float32, and weights packed in uint8");
    return HEFT_OK;
}

/* The call of heft.UnpackBlocks within it. */
static heft_call unpacking(const heft_call *call, heft_array *const *weights)
{
    heft_call inner = *call;
    inner.inputs = call->inputs + HEFT_BLOCKS_PACKED;
    inner.input_count = (int)heft_min(call->input_count, HEFT_BLOCKS_BIAS) - HEFT_BLOCKS_PACKED;
    inner.outputs = weights;
    return inner;
}

static heft_status infer_product(const heft_call *call)
{
    const heft_block_params *params = call->params;
    const heft_array *a = call->inputs[HEFT_BLOCKS_A];
    heft_array *weights = &(heft_array){HEFT_FLOAT32};
    heft_call inner = unpacking(call, &weights);
    HEFT_TRY(infer(&inner));
    if (a->rank == 0 || a->dims[a->rank - 1] != params->columns)
        return heft_reject(call, "the input has shape %s; expected %" PRId64 " along its last axis",
                           heft_shape_text(a).text, params->columns);
    heft_set_shape(call->outputs[0], a->rank, a->dims);
    call->outputs[0]->dims[a->rank - 1] = params->rows;
    return heft_epilogue_check(call, params->rows);
}

static void round_block(const float *a, int64_t count, double *rounded)
{
    float largest = 0;
    for (int64_t i = 0; i < count; i++)
        largest = isnan(a[i]) ? INFINITY : fmaxf(largest, fabsf(a[i]));
    const heft_block_rounding rounding = heft_block_rounding_for(largest);
    for (int64_t i = 0; i < count; i++)
        rounded[i] = (double)rintf(a[i] * rounding.factor) * rounding.scale;
}

static void read_row(const heft_block_params *params, const float *a, double *row)
{
    for (int64_t k = 0; k < params->columns; k++)
        row[k] = a[k];
    for (int64_t k = 0; params->rounds_a && k < params->columns; k += params->block_size)
        round_block(a + k, heft_min(params->block_size, params->columns - k), row + k);
}

static heft_status multiply(const heft_call *call)
{
    const heft_block_params *params = call->params;
    const heft_array *y = call->outputs[0];
    const heft_array *selections =
        call->node->op->product ? NULL : call->inputs[HEFT_BLOCKS_SELECTIONS];
    const heft_array *bias = heft_input(call, HEFT_BLOCKS_BIAS);
    if (selections)
        HEFT_TRY(heft_check_selections(call, selections, params->groups));
    heft_array line = heft_array_make(HEFT_FLOAT32, 1, &params->columns, NULL);
    heft_array *weights = &line;
    const heft_call inner = unpacking(call, &weights);
    HEFT_TRY(heft_array_allocate(weights, call->scratch, call->error));
    const int64_t depth = params->columns;
    const int64_t columns = params->rows / params->groups;
    const heft_array *x = call->inputs[HEFT_BLOCKS_A];
    double *a = heft_scratch(call, heft_array_count(x), sizeof *a);
    if (!a)
        return HEFT_OUT_OF_MEMORY;
    for (int64_t at = 0; at < heft_array_count(x); at += depth)
        read_row(params, heft_array_at(x, at), a + at);

    const int64_t rows = heft_array_count(y) / columns;
    for (int64_t i = 0; i < params->rows; i++) {
        HEFT_TRY(unpack_row(&inner, i, 0));
        for (int64_t row = 0, at = i % columns; row < rows; row++, at += columns) {
            if (!selections)
                heft_epilogue_put(call, heft_row_dot(a + row * depth, weights, 0, depth), i, at);
            else if (heft_get_int(selections, row) == i / columns)
                heft_put(y, at,
                         heft_row_dot(a + row / selections->dims[1] * depth, weights, 0, depth) +
                             (bias ? heft_get(bias, i) : 0));
        }
    }
    return HEFT_OK;
}

static heft_status infer_grouped(const heft_call *call)
{
    const heft_block_params *params = call->params;
    heft_array *weights = &(heft_array){HEFT_FLOAT32};
    const heft_call inner = unpacking(call, &weights);
    HEFT_TRY(infer(&inner));
    HEFT_TRY(heft_expect_rank(call, HEFT_BLOCKS_SELECTIONS, 2, 2));
    const int64_t *dims = call->inputs[HEFT_BLOCKS_SELECTIONS]->dims;
    HEFT_TRY(heft_expect_shape(call, HEFT_BLOCKS_A, 2, (int64_t[]){dims[0], params->columns}));
    heft_set_shape(call->outputs[0], 3,
                   (int64_t[]){dims[0], dims[1], params->rows / params->groups});
    return heft_expect_count(call, HEFT_BLOCKS_BIAS, params->rows);
}

static double operations(const heft_call *call)
{
    const heft_block_params *params = call->params;
    return 2.0 * (double)heft_array_count(call->outputs[0]) * (double)params->columns;
}

/* ---- MatMulNBits ---- */

void heft_copy_block_attrs(heft_node *to, const heft_node *from)
{
    static const char *const names[] = {"N", "K", "bits", "block_size", "accuracy_level"};
    for (int i = 0; i < HEFT_COUNT(names); i++)
        heft_copy_attr(to, from, names[i]);
}

static heft_status lower(heft_node *node, heft_error *error)
{
    heft_block_params checked;
    HEFT_TRY(parse(node, &checked, error));
    if (heft_attr_int(node, "weight_prepacked", 0))
        return heft_fail(error, HEFT_UNSUPPORTED, "weight_prepacked is not supported");
    heft_value *packed[] = {node->inputs[1], node->inputs[2], heft_node_input(node, 3),
                            heft_node_input(node, 4)};
    heft_node *weights = heft_emit_node(node, "heft.UnpackBlocks", HEFT_COUNT(packed), packed);
    heft_copy_block_attrs(weights, node);

    heft_value *b =
        heft_emit_transpose(node, heft_node_output(weights, 0), 2, (const int64_t[]){1, 0});
    heft_value *operands[] = {node->inputs[0], b, heft_node_input(node, 5)};
    heft_node *product = heft_emit_node(node, "heft.MatMul", operands[2] ? 3 : 2, operands);
    heft_emit_result(node, 0, heft_node_output(product, 0));
    return HEFT_OK;
}

const heft_op heft_matmul_nbits_ops[] = {
    {"com.microsoft.MatMulNBits",
     {3, 6},
     {1, 1},
     .same_type = HEFT_BIT(0) | HEFT_BIT(2) | HEFT_BIT(5),
     .lower = lower,
     .attributes = {.integer = "K N accuracy_level bits block_size weight_prepacked"}},
    {"heft.UnpackBlocks",
     {2, 4},
     {1, 1},
     .params_size = sizeof(heft_block_params),
     .parse = parse,
     .types = types,
     .infer = infer,
     .reference = reference},
    {"heft.BlockMatMul",
     {3, 7},
     {1, 1},
     .same_type = HEFT_BIT(HEFT_BLOCKS_A) | HEFT_BIT(HEFT_BLOCKS_SCALES) |
                  HEFT_BIT(HEFT_BLOCKS_BIAS) | HEFT_BIT(HEFT_BLOCKS_RESIDUAL) |
                  HEFT_BIT(HEFT_BLOCKS_GATE),
     .weight_inputs = HEFT_BIT(HEFT_BLOCKS_PACKED) | HEFT_BIT(HEFT_BLOCKS_SCALES),
     .params_size = sizeof(heft_block_params),
     .product = &traits,
     .parse = parse_product,
     .types = product_types,
     .infer = infer_product,
     .reference = multiply,
     .operations = operations},
    {"heft.GroupedBlockMatMul",
     {3, 6},
     {1, 1},
     .same_type =
         HEFT_BIT(HEFT_BLOCKS_A) | HEFT_BIT(HEFT_BLOCKS_SCALES) | HEFT_BIT(HEFT_BLOCKS_BIAS),
     .weight_inputs = HEFT_BIT(HEFT_BLOCKS_PACKED) | HEFT_BIT(HEFT_BLOCKS_SCALES),
     .params_size = sizeof(heft_block_params),
     .parse = parse_product,
     .types = product_types,
     .infer = infer_grouped,
     .reference = multiply,
     .operations = operations},
    {NULL},
};
