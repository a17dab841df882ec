/* Folds blocks into lists of totals. */
#include <assert.h>

#include "engines/simd/reduce/typed/loops.h"

enum {
    SHORT_LINE = 8 * EVEC_WIDTH,
    FOLDED_TOGETHER = 4 /* lines, between one store of a column's total and the next */
};

static void start_totals(fold_kind kind, void *totals, int64_t count)
{
    evec start = fold_start(kind);
    for (int64_t i = 0; i < count; i += EVEC_WIDTH)
        evec_store((elem *)totals + i, start);
}

#ifdef ELEM_F32
static __attribute__((noinline)) void transpose_lanes(vec lanes[VEC_WIDTH])
{
    vec_transpose(lanes);
}
#endif

VEC_INLINE void fold_each_line(fold_kind kind, line_block x, const elem *centres, elem *totals)
{
    const elem *line = x.data;
    int64_t i = 0;
#ifdef ELEM_F32
    /* The lanes of many lines are joined at once, by turning them into columns. */
    for (; x.length < SHORT_LINE && i + VEC_WIDTH <= x.lines; i += VEC_WIDTH) {
        vec lanes[VEC_WIDTH];
        for (int k = 0; k < VEC_WIDTH; k++, line += x.stride)
            lanes[k] = fold_row(kind, line, x.length, vec_broadcast(centres ? centres[i + k] : 0));
        transpose_lanes(lanes);
        vec total = vec_load(totals + i);
        for (int k = 0; k < VEC_WIDTH; k += 2)
            total = fold_join(kind, total, fold_join(kind, lanes[k], lanes[k + 1]));
        vec_store(totals + i, total);
    }
#endif
    for (; i < x.lines; i++, line += x.stride) {
        evec own = evec_broadcast(fold_all(kind, line, x.length, centres ? centres[i] : 0));
        totals[i] = fold_join(kind, evec_broadcast(totals[i]), own)[0];
    }
}

/* Up to a vector of columns. `lines` is a constant. */
VEC_INLINE void fold_down(fold_kind kind, const elem *x, int lines, int64_t stride, int64_t left,
                          const elem *centres, elem *totals)
{
    evec centre = centres ? evec_load(centres) : evec_zero();
    evec part = fold_term(kind, evec_load_up_to(x, left), centre);
    VEC_UNROLL
    for (int i = 1; i < lines; i++)
        part = fold_in(kind, part, evec_load_up_to(x + i * stride, left), centre);
    evec_store(totals, fold_join(kind, evec_load(totals), part));
}

/* A few lines at a time are read from end to end, which memory serves faster than columns. */
VEC_INLINE void fold_each_column(fold_kind kind, line_block x, const elem *centres, elem *totals)
{
    int64_t line = 0;
    for (; line + FOLDED_TOGETHER <= x.lines; line += FOLDED_TOGETHER)
        for (int64_t i = 0; i < x.length; i += EVEC_WIDTH)
            fold_down(kind, (const elem *)x.data + line * x.stride + i, FOLDED_TOGETHER, x.stride,
                      x.length - i, centres ? centres + i : NULL, totals + i);
    for (; line < x.lines; line++)
        for (int64_t i = 0; i < x.length; i += EVEC_WIDTH)
            fold_down(kind, (const elem *)x.data + line * x.stride + i, 1, x.stride, x.length - i,
                      centres ? centres + i : NULL, totals + i);
}

VEC_INLINE void fold_as(fold_kind kind, bool along_lines, const line_block *x, const elem *centres,
                        elem *totals)
{
    if (along_lines)
        fold_each_line(kind, *x, centres, totals);
    else
        fold_each_column(kind, *x, centres, totals);
}

/* Only the kinds that some kernel asks of this type are compiled. */
VEC_INLINE void fold_any(fold_kind kind, bool along_lines, const line_block *x, const elem *centres,
                         elem *totals)
{
    switch (kind) {
    case FOLD_MAXIMUM:
        fold_as(FOLD_MAXIMUM, along_lines, x, NULL, totals);
        break;
    case FOLD_MINIMUM:
        fold_as(FOLD_MINIMUM, along_lines, x, NULL, totals);
        break;
#if !defined(ELEM_I8) && !defined(ELEM_U8)
    case FOLD_SUM:
        fold_as(FOLD_SUM, along_lines, x, NULL, totals);
        break;
    case FOLD_MAGNITUDES:
        fold_as(FOLD_MAGNITUDES, along_lines, x, NULL, totals);
        break;
    case FOLD_SQUARES:
        fold_as(FOLD_SQUARES, along_lines, x, centres, totals);
        break;
#endif
#if defined(ELEM_F64) || defined(ELEM_I64)
    case FOLD_PRODUCT:
        fold_as(FOLD_PRODUCT, along_lines, x, NULL, totals);
        break;
#endif
#ifdef ELEM_IS_FLOAT
    case FOLD_EXPONENTIALS:
        fold_as(FOLD_EXPONENTIALS, along_lines, x, centres, totals);
        break;
#endif
    default:
        (void)centres;
        assert(!"the type has no loop for this kind");
    }
}

static void fold_lines(fold_kind kind, const line_block *x, const void *centres, void *totals)
{
    fold_any(kind, true, x, centres, totals);
}

static void fold_columns(fold_kind kind, const line_block *x, const void *centres, void *totals)
{
    fold_any(kind, false, x, centres, totals);
}

#ifndef ELEM_IS_FLOAT
/* Dividing doubles is several times quicker, and truncates rightly while the total is small. */
static inline int64_t divide_whole(int64_t total, int64_t terms)
{
    const int64_t limit = INT64_C(1) << 52;
    return total > -limit && total < limit ? (int64_t)((double)total / (double)terms)
                                           : total / terms;
}
#endif

static void finish_totals(heft_result_kind result, int64_t terms, const void *peaks, void *totals,
                          int64_t count)
{
    elem *list = totals;
#ifdef ELEM_IS_FLOAT
    for (int64_t i = 0; result != HEFT_RESULT_TOTAL && i < count; i += EVEC_WIDTH) {
        evec total =
            evec_select(emask_first_lanes(count - i), evec_load(list + i), evec_broadcast(1));
        if (result == HEFT_RESULT_MEAN)
            total /= (elem)terms;
        else
            total = result == HEFT_RESULT_ROOT ? evec_sqrt(total) : evec_log(total);
        if (peaks) {
            evec peak = evec_load((const elem *)peaks + i);
            total = evec_select((emask)(evec_abs(peak) < ELEM_TOP), peak + total, peak);
        }
        evec_store(list + i, total);
    }
#else
    (void)peaks;
    for (int64_t i = 0; result == HEFT_RESULT_MEAN && i < count; i++)
        list[i] = (elem)divide_whole(list[i], terms);
#endif
}
