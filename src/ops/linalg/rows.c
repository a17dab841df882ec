#include "ops/linalg/rows.h"

/* A loop of a fixed length is vectorised even at -O2. */
enum {
    BLOCK = 8
};

void heft_row_load(double *row, const heft_array *array, int64_t offset, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        row[i] = heft_get(array, offset + i);
}

void heft_row_store(const double *row, const heft_array *array, int64_t offset, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        heft_put(array, offset + i, row[i]);
}

/* How many of the elements can be taken as whole blocks of floats. */
static int64_t blocked_count(const heft_array *array, int64_t count)
{
    return array->type == HEFT_FLOAT32 ? count - count % BLOCK : 0;
}

static double dot_blocks(const double *row, const float *floats, int64_t count)
{
    double sums[BLOCK] = {0};
    for (int64_t i = 0; i < count; i += BLOCK) {
#pragma GCC unroll BLOCK
        for (int j = 0; j < BLOCK; j++)
            sums[j] += row[i + j] * floats[i + j];
    }
    return ((sums[0] + sums[4]) + (sums[2] + sums[6])) +
           ((sums[1] + sums[5]) + (sums[3] + sums[7]));
}

double heft_row_dot(const double *row, const heft_array *array, int64_t offset, int64_t count)
{
    int64_t blocked = blocked_count(array, count);
    double sum = blocked ? dot_blocks(row, (const float *)array->data + offset, blocked) : 0;
    for (int64_t i = blocked; i < count; i++)
        sum += row[i] * heft_get(array, offset + i);
    return sum;
}

static void add_blocks(double *restrict row, double factor, const float *restrict floats,
                       int64_t count)
{
    for (int64_t i = 0; i < count; i += BLOCK) {
#pragma GCC unroll BLOCK
        for (int j = 0; j < BLOCK; j++)
            row[i + j] += factor * floats[i + j];
    }
}

void heft_row_add(double *row, double factor, const heft_array *array, int64_t offset,
                  int64_t count)
{
    int64_t blocked = blocked_count(array, count);
    if (blocked)
        add_blocks(row, factor, (const float *)array->data + offset, blocked);
    for (int64_t i = blocked; i < count; i++)
        row[i] += factor * heft_get(array, offset + i);
}
