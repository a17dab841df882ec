/* Folding many numbers into one, lane by lane. They are floats, unless the source file chooses
 * another type; see evec.h. The kind should be a constant. */
#ifndef HEFT_ENGINES_SIMD_REDUCE_FOLD_H
#define HEFT_ENGINES_SIMD_REDUCE_FOLD_H

#include "engines/simd/vec/evec.h"

typedef enum fold_kind {
    FOLD_SUM,
    FOLD_MAGNITUDES,
    FOLD_SQUARES,      /* of floats, it takes their distances from a centre */
    FOLD_EXPONENTIALS, /* only of floats, less a centre that is at least as large */
    FOLD_PRODUCT,
    FOLD_MAXIMUM, /* these two give NaN if any number is */
    FOLD_MINIMUM
} fold_kind;

/* A sum starts afresh after this many terms, which keeps a long one accurate. */
enum {
    FOLD_BATCH = 256
};

/* The kind that joins totals of this one. */
VEC_INLINE fold_kind fold_of_totals(fold_kind kind)
{
    return kind < FOLD_PRODUCT ? FOLD_SUM : kind;
}

VEC_INLINE evec fold_start(fold_kind kind)
{
    if (kind == FOLD_MAXIMUM || kind == FOLD_MINIMUM)
        return evec_broadcast(kind == FOLD_MAXIMUM ? ELEM_BOTTOM : ELEM_TOP);
    return evec_broadcast(kind == FOLD_PRODUCT);
}

/* Joins two totals. */
VEC_INLINE evec fold_join(fold_kind kind, evec a, evec b)
{
    if (kind == FOLD_MAXIMUM)
        return evec_maximum(b, a);
    if (kind == FOLD_MINIMUM)
        return evec_minimum(b, a);
    return kind == FOLD_PRODUCT ? evec_multiply(a, b) : evec_add(a, b);
}

/* The total of one number. */
VEC_INLINE evec fold_term(fold_kind kind, evec x, evec centre)
{
#ifdef ELEM_IS_FLOAT
    if (kind == FOLD_EXPONENTIALS)
        return evec_exp_of_shifted(x - centre);
    if (kind == FOLD_SQUARES)
        x -= centre;
#else
    (void)centre;
#endif
    if (kind == FOLD_SQUARES)
        return evec_multiply(x, x);
    return kind == FOLD_MAGNITUDES ? evec_abs(x) : x;
}

VEC_INLINE evec fold_in(fold_kind kind, evec total, evec x, evec centre)
{
    return fold_join(kind, total, fold_term(kind, x, centre));
}

/* Joins the lanes of a total. */
VEC_INLINE elem fold_lanes(fold_kind kind, evec total)
{
    VEC_UNROLL
    for (int level = __builtin_ctz(EVEC_WIDTH) - 1; level >= 0; level--)
        total = fold_join(kind, total, evec_exchange(total, 1 << level));
    return total[0];
}

VEC_INLINE evec fold_row(fold_kind kind, const elem *x, int64_t length, evec centre)
{
    const int64_t group = 4 * (int64_t)EVEC_WIDTH;
    evec total = fold_start(kind);
    int64_t i = 0;
    while (i + group <= length) {
        evec part[4] = {fold_start(kind), fold_start(kind), fold_start(kind), fold_start(kind)};
        for (int terms = 0; terms < FOLD_BATCH && i + group <= length; terms++, i += group) {
            VEC_UNROLL
            for (int64_t k = 0; k < 4; k++)
                part[k] = fold_in(kind, part[k], evec_load(x + i + k * EVEC_WIDTH), centre);
        }
        evec pairs[] = {fold_join(kind, part[0], part[1]), fold_join(kind, part[2], part[3])};
        total = fold_join(kind, total, fold_join(kind, pairs[0], pairs[1]));
    }
    for (; i + EVEC_WIDTH <= length; i += EVEC_WIDTH)
        total = fold_in(kind, total, evec_load(x + i), centre);
    if (i == length)
        return total;
    int left = (int)(length - i);
    evec with_rest = fold_in(kind, total, evec_load_partial(x + i, left), centre);
    return evec_select(emask_first_lanes(left), with_rest, total);
}

/* The total of a whole row. */
VEC_INLINE elem fold_all(fold_kind kind, const elem *x, int64_t length, elem centre)
{
    return fold_lanes(kind, fold_row(kind, x, length, evec_broadcast(centre)));
}

#ifdef ELEM_IS_FLOAT
/* False also if their sum overflows. */
VEC_INLINE bool fold_is_finite(const elem *x, int64_t length)
{
    return isfinite(fold_all(FOLD_SUM, x, length, 0));
}
#endif

#endif
