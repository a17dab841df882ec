#include <math.h>

#include "ops/families.h"
#include "ops/linalg/rows.h"

static heft_status infer(const heft_call *call)
{
    const heft_array *x = call->inputs[0];
    HEFT_TRY(heft_expect_rank(call, 0, 2, HEFT_MAX_RANK));
    if (x->dims[x->rank - 2] != x->dims[x->rank - 1])
        return heft_reject(call, "the input has shape %s; expected square matrices",
                           heft_shape_text(x).text);
    heft_set_shape(call->outputs[0], x->rank - 2, x->dims);
    return HEFT_OK;
}

static void swap_rows(double *a, double *b, int64_t length)
{
    for (int64_t i = 0; i < length; i++) {
        double kept = a[i];
        a[i] = b[i];
        b[i] = kept;
    }
}

/* Gaussian elimination with partial pivoting, in place. */
static double eliminate(double *matrix, int64_t size)
{
    const double *end = matrix + size * size;
    double product = 1;
    for (int64_t column = 0; column < size; column++) {
        double *top = matrix + column * size;
        double *pivot = top;
        for (double *row = top + size; row < end; row += size)
            if (fabs(row[column]) > fabs(pivot[column]))
                pivot = row;
        if (pivot[column] == 0)
            return 0;
        product *= pivot == top ? pivot[column] : -pivot[column];
        swap_rows(top, pivot, size);
        for (double *row = top + size; row < end; row += size) {
            double factor = row[column] / top[column];
            for (int64_t i = column + 1; i < size; i++)
                row[i] -= factor * top[i];
        }
    }
    return product;
}

static heft_status reference(const heft_call *call)
{
    const heft_array *x = call->inputs[0];
    int64_t size = x->dims[x->rank - 1];
    double *matrix = heft_scratch(call, size * size, sizeof *matrix);
    if (!matrix)
        return HEFT_OUT_OF_MEMORY;
    for (int64_t i = 0; i < heft_array_count(call->outputs[0]); i++) {
        heft_row_load(matrix, x, i * size * size, size * size);
        heft_put(call->outputs[0], i, eliminate(matrix, size));
    }
    return HEFT_OK;
}

const heft_op heft_determinant_ops[] = {
    {"Det",
     {1, 1},
     {1, 1},
     .flags = HEFT_OP_UNKNOWN_COST,
     .accepts = HEFT_FLOATS,
     .infer = infer,
     .reference = reference},
    {NULL},
};
