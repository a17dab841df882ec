#include "ops/linalg/matmul.h"

#include <inttypes.h>
#include <string.h>

#include "graph/walk.h"
#include "ops/families.h"
#include "ops/linalg/rows.h"

static heft_status parse_plain(const heft_node *node, void *memory, heft_error *error)
{
    return heft_epilogue_parse(node, &((heft_matmul_params *)memory)->epilogue, error);
}

static heft_status parse_fused(const heft_node *node, void *memory, heft_error *error)
{
    heft_matmul_params *params = memory;
    params->matrices = heft_attr_int(node, "matrices", 0) != 0;
    HEFT_TRY(heft_epilogue_parse(node, &params->epilogue, error));
    bool plain = params->epilogue.alpha == 1 && params->epilogue.activation.kind == HEFT_ACT_NONE;
    if (!plain && !heft_type_is(node->inputs[HEFT_MATMUL_A]->type, HEFT_FLOATS))
        return heft_fail(error, HEFT_UNSUPPORTED, "integers cannot have an alpha or an activation");
    return HEFT_OK;
}

/* The sizes of one product. A vector is one row of A, or one column of B. */
typedef struct sizes {
    int64_t rows;
    int64_t depth;
    int64_t columns;
} sizes;

static sizes sizes_of(const heft_array *a, const heft_array *b)
{
    return (sizes){
        .rows = a->rank > 1 ? a->dims[a->rank - 2] : 1,
        .depth = a->dims[a->rank - 1],
        .columns = b->rank > 1 ? b->dims[b->rank - 1] : 1,
    };
}

/* The array's axes before those of its matrices. */
static heft_array batch_of(const heft_array *array)
{
    heft_array batch = *array;
    batch.rank = (int)heft_max(array->rank - 2, 0);
    return batch;
}

heft_status heft_matmul_infer_shape(const heft_call *call, bool matrices)
{
    const heft_array *a = call->inputs[HEFT_MATMUL_A];
    const heft_array *b = call->inputs[HEFT_MATMUL_B];
    heft_array *y = call->outputs[0];
    for (int i = HEFT_MATMUL_A; i <= HEFT_MATMUL_B; i++)
        HEFT_TRY(heft_expect_rank(call, i, matrices ? 2 : 1, matrices ? 2 : HEFT_MAX_RANK));
    sizes size = sizes_of(a, b);
    if (b->dims[heft_max(b->rank - 2, 0)] != size.depth)
        return heft_reject(call, "cannot multiply %s by %s; expected %" PRId64 " rows on the right",
                           heft_shape_text(a).text, heft_shape_text(b).text, size.depth);

    heft_set_shape(y, (int)heft_max(a->rank - 2, 0), a->dims);
    if (b->rank > 2) {
        heft_array batch = batch_of(b);
        HEFT_TRY(heft_broadcast_into(call, y, &batch));
    }
    if (a->rank > 1)
        y->dims[y->rank++] = size.rows;
    if (b->rank > 1)
        y->dims[y->rank++] = size.columns;
    return HEFT_OK;
}

static heft_status infer(const heft_call *call)
{
    HEFT_TRY(heft_matmul_infer_shape(call, ((const heft_matmul_params *)call->params)->matrices));
    sizes size = sizes_of(call->inputs[HEFT_MATMUL_A], call->inputs[HEFT_MATMUL_B]);
    return heft_epilogue_check(call, size.columns);
}

double heft_matmul_operations(const heft_call *call)
{
    sizes size = sizes_of(call->inputs[HEFT_MATMUL_A], call->inputs[HEFT_MATMUL_B]);
    return 2.0 * (double)heft_array_count(call->outputs[0]) * (double)size.depth;
}

/* Where a row of A, a matrix of B and the row of their product start. */
typedef struct starts {
    int64_t a;
    int64_t b;
    int64_t y;
} starts;

static void multiply_reals(const heft_call *call, sizes size, starts at, double *sums)
{
    for (int64_t k = 0; k < size.depth; k++)
        heft_row_add(sums, heft_get(call->inputs[HEFT_MATMUL_A], at.a + k),
                     call->inputs[HEFT_MATMUL_B], at.b + k * size.columns, size.columns);
    for (int64_t j = 0; j < size.columns; j++)
        heft_epilogue_put(call, sums[j], j, at.y + j);
}

static void add_integers(uint64_t *sums, int64_t factor, const heft_array *array, int64_t offset,
                         int64_t count)
{
    if (array->type == HEFT_INT32) {
        const int32_t *row = heft_array_at(array, offset);
        for (int64_t j = 0; j < count; j++)
            sums[j] += (uint64_t)factor * (uint64_t)row[j];
        return;
    }
    for (int64_t j = 0; j < count; j++)
        sums[j] += (uint64_t)factor * (uint64_t)heft_get_int(array, offset + j);
}

/* Unsigned sums wrap to the right bits for every integer type. */
static void multiply_integers(const heft_call *call, sizes size, starts at, uint64_t *sums)
{
    const heft_array *bias = heft_input(call, HEFT_MATMUL_BIAS);
    const heft_array *residual = heft_input(call, HEFT_MATMUL_RESIDUAL);
    for (int64_t k = 0; k < size.depth; k++)
        add_integers(sums, heft_get_int(call->inputs[HEFT_MATMUL_A], at.a + k),
                     call->inputs[HEFT_MATMUL_B], at.b + k * size.columns, size.columns);
    if (bias)
        add_integers(sums, 1, bias, 0, size.columns);
    if (residual)
        add_integers(sums, 1, residual, at.y, size.columns);
    for (int64_t j = 0; j < size.columns; j++)
        heft_put_int(call->outputs[0], at.y + j, (int64_t)sums[j]);
}

heft_status heft_matmul_reference(const heft_call *call)
{
    heft_array a = batch_of(call->inputs[HEFT_MATMUL_A]);
    heft_array b = batch_of(call->inputs[HEFT_MATMUL_B]);
    heft_array batch = *call->outputs[0];
    batch.rank = (int)heft_max(a.rank, b.rank);
    sizes size = sizes_of(call->inputs[HEFT_MATMUL_A], call->inputs[HEFT_MATMUL_B]);
    bool real = heft_type_is(batch.type, HEFT_FLOATS);
    void *sums = heft_scratch(call, size.columns, sizeof(uint64_t));
    if (!sums)
        return HEFT_OUT_OF_MEMORY;

    heft_walk walk;
    heft_walk_start(&walk, &batch, 2, (const heft_array *[]){&a, &b});
    int64_t written = 0;
    for (int64_t outer = 0; outer < walk.rows; outer++, heft_walk_next(&walk)) {
        for (int64_t i = 0; i < walk.length * size.rows; i++, written += size.columns) {
            starts at = {heft_walk_at(&walk, 0, i / size.rows) + i % size.rows * size.depth,
                         heft_walk_at(&walk, 1, i / size.rows), written};
            memset(sums, 0, (size_t)size.columns * sizeof(uint64_t));
            if (real)
                multiply_reals(call, size, at, sums);
            else
                multiply_integers(call, size, at, sums);
        }
    }
    return HEFT_OK;
}

static const heft_product_traits traits = {
    .kind = HEFT_MATRIX_PRODUCT,
    .fused = "heft.MatMul",
    .has_alpha = true,
    .has_activation = true,
    .inputs =
        {[HEFT_EPILOGUE_BIAS] = HEFT_MATMUL_BIAS, [HEFT_EPILOGUE_RESIDUAL] = HEFT_MATMUL_RESIDUAL},
};

#define PRODUCT(name, max_inputs, parser)                                                          \
    {                                                                                              \
        name, {2, max_inputs}, {1, 1},                                                             \
            .accepts = HEFT_FLOATS | HEFT_INTEGERS, .same_type = HEFT_ALL_BITS,                    \
            .params_size = sizeof(heft_matmul_params), .parse = (parser), .infer = infer,          \
            .reference = heft_matmul_reference, .operations = heft_matmul_operations,              \
            .weight_inputs = HEFT_BIT(HEFT_MATMUL_B), .flags = HEFT_OP_NARROWS, .product = &traits \
    }

const heft_op heft_matmul_ops[] = {
    PRODUCT("MatMul", 2, parse_plain),
    PRODUCT("heft.MatMul", 4, parse_fused),
    {NULL},
};
