/* GroupedMatMul multiplies each row by the matrices that it selects, as a mixture of experts does.
 */
#include <inttypes.h>

#include "ops/families.h"
#include "ops/linalg/rows.h"
#include "ops/movement/movement.h"

enum {
    INPUT_ROWS,
    INPUT_WEIGHTS,
    INPUT_GROUPS,
    INPUT_BIAS
};

static heft_status parse(const heft_node *node, void *params, heft_error *error)
{
    bool *transposed = params;
    *transposed = heft_attr_int(node, "transB", 0) != 0;
    return heft_expect_numbers(node, HEFT_BIT(INPUT_GROUPS), 0, error);
}

static heft_status infer(const heft_call *call)
{
    const bool *transposed = call->params;
    HEFT_TRY(heft_expect_rank(call, INPUT_WEIGHTS, 3, 3));
    HEFT_TRY(heft_expect_rank(call, INPUT_GROUPS, 2, 2));
    const int64_t *weights = call->inputs[INPUT_WEIGHTS]->dims;
    const int64_t *groups = call->inputs[INPUT_GROUPS]->dims;
    int64_t depth = weights[*transposed ? 2 : 1];
    int64_t columns = weights[*transposed ? 1 : 2];
    HEFT_TRY(heft_expect_shape(call, INPUT_ROWS, 2, (int64_t[]){groups[0], depth}));
    HEFT_TRY(heft_expect_shape(call, INPUT_BIAS, 2, (int64_t[]){weights[0], columns}));
    heft_set_shape(call->outputs[0], 3, (int64_t[]){groups[0], groups[1], columns});
    return HEFT_OK;
}

static double operations(const heft_call *call)
{
    return 2.0 * (double)heft_array_count(call->outputs[0]) *
           (double)call->inputs[INPUT_ROWS]->dims[1];
}

static void multiply(const heft_call *call, const double *row, int64_t group, double *sums)
{
    const bool *transposed = call->params;
    const heft_array *weights = call->inputs[INPUT_WEIGHTS];
    const heft_array *bias = heft_input(call, INPUT_BIAS);
    int64_t depth = call->inputs[INPUT_ROWS]->dims[1];
    int64_t columns = call->outputs[0]->dims[2];
    int64_t start = group * depth * columns;
    for (int64_t j = 0; j < columns; j++)
        sums[j] = bias ? heft_get(bias, group * columns + j) : 0;
    if (*transposed)
        for (int64_t j = 0; j < columns; j++)
            sums[j] += heft_row_dot(row, weights, start + j * depth, depth);
    else
        for (int64_t k = 0; k < depth; k++)
            heft_row_add(sums, row[k], weights, start + k * columns, columns);
}

static heft_status reference(const heft_call *call)
{
    const heft_array *y = call->outputs[0];
    int64_t depth = call->inputs[INPUT_ROWS]->dims[1];
    int64_t group_count = call->inputs[INPUT_WEIGHTS]->dims[0];
    double *row = heft_scratch(call, depth, sizeof *row);
    double *sums = heft_scratch(call, y->dims[2], sizeof *sums);
    if (!row || !sums)
        return HEFT_OUT_OF_MEMORY;
    for (int64_t i = 0; i < y->dims[0] * y->dims[1]; i++) {
        int64_t group = heft_get_int(call->inputs[INPUT_GROUPS], i);
        if (group < 0 || group >= group_count)
            return heft_reject(call, "group_indices holds %" PRId64 "; expected 0 to %" PRId64,
                               group, group_count - 1);
        heft_row_load(row, call->inputs[INPUT_ROWS], i / y->dims[1] * depth, depth);
        multiply(call, row, group, sums);
        heft_row_store(sums, y, i * y->dims[2], y->dims[2]);
    }
    return HEFT_OK;
}

/* clang-format off */
const heft_op heft_grouped_matmul_ops[] = {
    {"GroupedMatMul", {3, 4}, {1, 1}, .same_type = ~HEFT_BIT(INPUT_GROUPS),
     .params_size = sizeof(bool), .parse = parse, .infer = infer, .reference = reference,
     .operations = operations, .attributes = {.integer = "transB"}},
    {NULL},
};
/* clang-format on */
