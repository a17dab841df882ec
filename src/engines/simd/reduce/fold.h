/* Folding many floats into one, lane by lane. The kind should be a constant. */
#ifndef HEFT_ENGINES_SIMD_REDUCE_FOLD_H
#define HEFT_ENGINES_SIMD_REDUCE_FOLD_H

#include <math.h>
#include <stdbool.h>

#include "engines/simd/vec/vec.h"

typedef enum fold_kind {
    FOLD_SUM,
    FOLD_SQUARES, /* of distances from a centre */
    FOLD_MAXIMUM, /* these two give NaN if any number is */
    FOLD_MINIMUM
} fold_kind;

/* A sum starts afresh after this many terms, which keeps a long one accurate. */
enum {
    FOLD_BATCH = 256
};

VEC_INLINE vec fold_start(fold_kind kind)
{
    if (kind == FOLD_MAXIMUM || kind == FOLD_MINIMUM)
        return vec_broadcast(kind == FOLD_MAXIMUM ? -INFINITY : INFINITY);
    return vec_zero();
}

/* Joins two totals. */
VEC_INLINE vec fold_join(fold_kind kind, vec a, vec b)
{
    if (kind == FOLD_MAXIMUM)
        return vec_maximum(b, a);
    return kind == FOLD_MINIMUM ? vec_minimum(b, a) : a + b;
}

VEC_INLINE vec fold_in(fold_kind kind, vec total, vec x, vec centre)
{
    if (kind == FOLD_SQUARES)
        return vec_fma(x - centre, x - centre, total);
    return fold_join(kind, total, x);
}

/* Joins the lanes of a total. */
VEC_INLINE float fold_lanes(fold_kind kind, vec total)
{
    if (kind == FOLD_SUM || kind == FOLD_SQUARES)
        return vec_reduce_sum(total);
    if (isnan(vec_reduce_sum(vec_select(vec_equal(total, total), vec_zero(), total))))
        return NAN;
    return kind == FOLD_MAXIMUM ? vec_reduce_max(total) : -vec_reduce_max(-total);
}

VEC_INLINE vec fold_row(fold_kind kind, const float *x, int64_t length, vec centre)
{
    const int64_t group = 4 * (int64_t)VEC_WIDTH;
    vec total = fold_start(kind);
    int64_t i = 0;
    while (i + group <= length) {
        vec part[4] = {fold_start(kind), fold_start(kind), fold_start(kind), fold_start(kind)};
        for (int terms = 0; terms < FOLD_BATCH && i + group <= length; terms++, i += group) {
            VEC_UNROLL
            for (int64_t k = 0; k < 4; k++)
                part[k] = fold_in(kind, part[k], vec_load(x + i + k * VEC_WIDTH), centre);
        }
        vec pairs[] = {fold_join(kind, part[0], part[1]), fold_join(kind, part[2], part[3])};
        total = fold_join(kind, total, fold_join(kind, pairs[0], pairs[1]));
    }
    for (; i + VEC_WIDTH <= length; i += VEC_WIDTH)
        total = fold_in(kind, total, vec_load(x + i), centre);
    if (i == length)
        return total;
    int left = (int)(length - i);
    vec with_rest = fold_in(kind, total, vec_load_partial(x + i, left), centre);
    return vec_select(vec_first_lanes(left), with_rest, total);
}

/* False also if their sum overflows. */
VEC_INLINE bool fold_is_finite(const float *x, int64_t length)
{
    return isfinite(vec_reduce_sum(fold_row(FOLD_SUM, x, length, vec_zero())));
}

#endif
