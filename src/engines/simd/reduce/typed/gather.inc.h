/* Moves elements between a strided array and a dense list. */
#include "engines/simd/reduce/typed/loops.h"

static void gather(void *to, const void *from, int64_t step, int64_t count)
{
    elem *restrict list = to;
    const elem *x = from;
    if (step == 2) /* these are apart, so that they are vectorised */
        for (int64_t i = 0; i < count; i++)
            list[i] = x[i * 2];
    else if (step == 4)
        for (int64_t i = 0; i < count; i++)
            list[i] = x[i * 4];
    else
        for (int64_t i = 0; i < count; i++)
            list[i] = x[i * step];
}

static void gather_f64(void *to, const void *from, int64_t step, int64_t count)
{
    double *restrict list = to;
    const elem *x = from;
    for (int64_t i = 0; i < count; i++)
        list[i] = (double)x[i * step];
}

static void gather_i64(void *to, const void *from, int64_t step, int64_t count)
{
    int64_t *restrict list = to;
    const elem *x = from;
    if (step == 1) /* apart, so that it is vectorised */
        for (int64_t i = 0; i < count; i++)
            list[i] = (int64_t)x[i];
    else
        for (int64_t i = 0; i < count; i++)
            list[i] = (int64_t)x[i * step];
}

static void scatter(void *to, int64_t step, const void *from, int64_t count)
{
    elem *restrict y = to;
    const elem *list = from;
    if (step == 1)
        memcpy(y, list, (size_t)count * sizeof(elem));
    else
        for (int64_t i = 0; i < count; i++)
            y[i * step] = list[i];
}
