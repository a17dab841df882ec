/* Det, by Gaussian elimination with partial pivoting, in double. Threads share the matrices. */
#define ELEM_F64
#include "engines/simd/streaming.h"
#include "engines/simd/vec/evec.h"

/* Rows are padded to whole vectors. */
static int64_t row_stride(const heft_array *x)
{
    return heft_round_up(x->dims[x->rank - 1], HEFT_ALIGNMENT / sizeof(double));
}

static int64_t matrix_doubles(const heft_array *x)
{
    return x->dims[x->rank - 1] * row_stride(x);
}

/* Whole vectors are updated, so the columns that are finished hold nothing of use. */
static double eliminate(double *matrix, int64_t size, int64_t stride)
{
    const double *end = matrix + size * stride;
    double product = 1;
    for (int64_t column = 0; column < size; column++) {
        const int64_t start = column - column % EVEC_WIDTH;
        double *top = matrix + column * stride;
        double *pivot = top;
        for (double *row = top + stride; row < end; row += stride)
            pivot = fabs(row[column]) > fabs(pivot[column]) ? row : pivot;
        if (pivot[column] == 0)
            return 0;
        product *= pivot == top ? pivot[column] : -pivot[column];
        for (int64_t i = start; pivot != top && i < size; i += EVEC_WIDTH) {
            evec kept = evec_load(top + i);
            evec_store(top + i, evec_load(pivot + i));
            evec_store(pivot + i, kept);
        }
        for (double *row = top + stride; row < end; row += stride) {
            const double factor = row[column] / top[column];
            for (int64_t i = start; i < size; i += EVEC_WIDTH)
                evec_store(row + i, evec_load(row + i) - factor * evec_load(top + i));
        }
    }
    return product;
}

static void load_matrix(const heft_array *x, int64_t index, double *to)
{
    const int64_t size = x->dims[x->rank - 1];
    for (int64_t row = index * size; row < (index + 1) * size; row++, to += row_stride(x)) {
        for (int64_t i = 0; i < size; i += EVEC_WIDTH) {
            const void *from = heft_array_at(x, row * size + i);
            const int64_t left = heft_min(size - i, EVEC_WIDTH);
            evec_store(to + i, x->type == HEFT_FLOAT64
                                   ? evec_load_up_to(from, left)
                                   : dvec_from_lower(vec_load_up_to(from, left)));
        }
    }
}

static void eliminate_range(const void *argument, int64_t first, int64_t end, int worker)
{
    const heft_site *site = argument;
    const heft_array *x = site->call.inputs[0];
    double *matrix = (double *)site->scratch + worker * matrix_doubles(x);
    for (int64_t i = first; i < end; i++) {
        load_matrix(x, i, matrix);
        heft_put(site->call.outputs[0], i, eliminate(matrix, x->dims[x->rank - 1], row_stride(x)));
    }
}

static heft_status bind(heft_site *site)
{
    const int64_t workers = heft_array_count(site->call.outputs[0]) > 1 ? site->share.threads : 1;
    site->scratch_bytes = (size_t)(workers * matrix_doubles(site->call.inputs[0])) * sizeof(double);
    return HEFT_OK;
}

static heft_status run(const heft_site *site)
{
    const heft_array *x = site->call.inputs[0];
    heft_parallel_ranges(site->share, heft_array_count(site->call.outputs[0]),
                         x->dims[x->rank - 1] * matrix_doubles(x), eliminate_range, site);
    return HEFT_OK;
}

static const char *rejects(const heft_site *site)
{
    return heft_array_count(site->call.inputs[0]) == 0 ? "the input is empty" : NULL;
}

const heft_kernel HEFT_SIMD(determinant) = {
    .engine = "simd",
    .name = "determinant",
    .version = 1,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("Det"), .input = HEFT_F32 | HEFT_F64}),
    .rejects = rejects,
    .estimate = HEFT_SIMD(estimate_stream),
    .bind = bind,
    .run = run,
};
