/* GroupedMatMul multiplies each row by the matrices that it selects, as a mixture of experts does.
 */
#include "ops/linalg/grouped_matmul.h"

#include <inttypes.h>

#include "ops/families.h"
#include "ops/linalg/rows.h"
#include "ops/movement/movement.h"

static heft_status parse(const heft_node *node, void *params, heft_error *error)
{
    bool *transposed = params;
    *transposed = heft_attr_int(node, "transB", 0) != 0;
    return heft_expect_numbers(node, HEFT_BIT(HEFT_GROUPED_SELECTIONS), 0, error);
}

static heft_status infer(const heft_call *call)
{
    const bool *transposed = call->params;
    HEFT_TRY(heft_expect_rank(call, HEFT_GROUPED_WEIGHTS, 3, 3));
    HEFT_TRY(heft_expect_rank(call, HEFT_GROUPED_SELECTIONS, 2, 2));
    const int64_t *weights = call->inputs[HEFT_GROUPED_WEIGHTS]->dims;
    const int64_t *groups = call->inputs[HEFT_GROUPED_SELECTIONS]->dims;
    int64_t depth = weights[*transposed ? 2 : 1];
    int64_t columns = weights[*transposed ? 1 : 2];
    HEFT_TRY(heft_expect_shape(call, HEFT_GROUPED_ROWS, 2, (int64_t[]){groups[0], depth}));
    HEFT_TRY(heft_expect_shape(call, HEFT_GROUPED_BIAS, 2, (int64_t[]){weights[0], columns}));
    heft_set_shape(call->outputs[0], 3, (int64_t[]){groups[0], groups[1], columns});
    return HEFT_OK;
}

static double operations(const heft_call *call)
{
    return 2.0 * (double)heft_array_count(call->outputs[0]) *
           (double)call->inputs[HEFT_GROUPED_ROWS]->dims[1];
}

static void multiply(const heft_call *call, const double *row, int64_t group, double *sums)
{
    const bool *transposed = call->params;
    const heft_array *weights = call->inputs[HEFT_GROUPED_WEIGHTS];
    const heft_array *bias = heft_input(call, HEFT_GROUPED_BIAS);
    int64_t depth = call->inputs[HEFT_GROUPED_ROWS]->dims[1];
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

typedef struct job {
    const heft_call *call;
    heft_thread_rows rows;
} job;

static void multiply_rows(const void *argument, int64_t first, int64_t end, int worker)
{
    const job *work = argument;
    const heft_call *call = work->call;
    const heft_array *y = call->outputs[0];
    const int64_t depth = call->inputs[HEFT_GROUPED_ROWS]->dims[1];
    double *row = heft_thread_row(work->rows, worker);
    double *sums = row + depth;
    for (int64_t i = first; i < end; i++) {
        heft_row_load(row, call->inputs[HEFT_GROUPED_ROWS], i / y->dims[1] * depth, depth);
        multiply(call, row, heft_get_int(call->inputs[HEFT_GROUPED_SELECTIONS], i), sums);
        heft_row_store(sums, y, i * y->dims[2], y->dims[2]);
    }
}

heft_status heft_check_selections(const heft_call *call, const heft_array *selections,
                                  int64_t groups)
{
    for (int64_t i = 0, count = heft_array_count(selections); i < count; i++) {
        int64_t group = heft_get_int(selections, i);
        if (group < 0 || group >= groups)
            return heft_reject(call, "group_indices holds %" PRId64 "; expected 0 to %" PRId64,
                               group, groups - 1);
    }
    return HEFT_OK;
}

static heft_status reference(const heft_call *call)
{
    const heft_array *y = call->outputs[0];
    const int64_t depth = call->inputs[HEFT_GROUPED_ROWS]->dims[1];
    const int64_t group_count = call->inputs[HEFT_GROUPED_WEIGHTS]->dims[0];
    const int64_t count = y->dims[0] * y->dims[1];
    HEFT_TRY(heft_check_selections(call, call->inputs[HEFT_GROUPED_SELECTIONS], group_count));
    const job work = {call, heft_scratch_rows(call, depth + y->dims[2])};
    if (!work.rows.first)
        return HEFT_OUT_OF_MEMORY;
    heft_parallel_ranges(call->share, count, depth * y->dims[2], multiply_rows, &work);
    return HEFT_OK;
}

/* clang-format off */
const heft_op heft_grouped_matmul_ops[] = {
    {"GroupedMatMul", {3, 4}, {1, 1}, HEFT_OP_THREADED,
     .same_type = ~HEFT_BIT(HEFT_GROUPED_SELECTIONS), .weight_inputs = HEFT_BIT(HEFT_GROUPED_WEIGHTS),
     .params_size = sizeof(bool), .parse = parse, .infer = infer, .reference = reference,
     .operations = operations, .attributes = {.integer = "transB"}},
    {NULL},
};
/* clang-format on */
