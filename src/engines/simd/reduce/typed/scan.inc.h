/* Running totals. They are taken in order, and those of floats in double, as the reference's are.
 */
#include "engines/simd/reduce/typed/loops.h"

#ifdef ELEM_IS_FLOAT
typedef double running_total;
#else
typedef elem_wrapping running_total;
#endif

enum {
    SCANNED_TOGETHER = 4 /* lines, so that one's latency hides behind the others' work */
};

/* Takes in one element, and gives its result. */
VEC_INLINE elem advance(bool multiplies, bool exclusive, running_total *total, elem x)
{
    running_total before = *total;
    *total = (running_total)(multiplies ? before * (running_total)x : before + (running_total)x);
    return (elem)(exclusive ? before : *total);
}

/* `lines` is a constant. */
VEC_INLINE void scan_few_lines(bool multiplies, bool exclusive, int lines, bool backward,
                               line_block x, elem *restrict y)
{
    const elem *from = x.data;
    running_total totals[SCANNED_TOGETHER] = {multiplies, multiplies, multiplies, multiplies};
    int64_t at = backward ? x.length - 1 : 0;
    for (int64_t i = 0; i < x.length; i++, at += backward ? -1 : 1) {
        VEC_UNROLL
        for (int k = 0; k < lines; k++) {
            int64_t place = k * x.stride + at;
            y[place] = advance(multiplies, exclusive, &totals[k], from[place]);
        }
    }
}

VEC_INLINE void scan_each_line(bool multiplies, bool exclusive, bool backward, line_block x,
                               elem *y)
{
    while (x.lines > 0) {
        int lines = x.lines >= SCANNED_TOGETHER ? SCANNED_TOGETHER : 1;
        if (lines == 1)
            scan_few_lines(multiplies, exclusive, 1, backward, x, y);
        else
            scan_few_lines(multiplies, exclusive, SCANNED_TOGETHER, backward, x, y);
        x.lines -= lines;
        x.data = (const elem *)x.data + lines * x.stride;
        y += lines * x.stride;
    }
}

VEC_INLINE void scan_each_column(bool multiplies, bool exclusive, bool backward, line_block x,
                                 elem *restrict y)
{
    running_total totals[MOST_COLUMNS];
    for (int64_t i = 0; i < x.length; i++)
        totals[i] = multiplies;
    for (int64_t line = 0; line < x.lines; line++) {
        int64_t start = (backward ? x.lines - 1 - line : line) * x.stride;
        const elem *restrict from = (const elem *)x.data + start;
        const int64_t next = backward ? -x.stride : x.stride;
        for (int64_t i = 0; i < x.length; i += VEC_LINE_BYTES / sizeof(elem)) {
            vec_prefetch(from + next + i);
            vec_prefetch(y + start + next + i);
        }
        for (int64_t i = 0; i < x.length; i++)
            y[start + i] = advance(multiplies, exclusive, &totals[i], from[i]);
    }
}

static void scan_lines(scan_rule rule, const line_block *x, void *y)
{
    if (rule.multiplies)
        scan_each_line(true, rule.exclusive, rule.backward, *x, y);
    else if (rule.exclusive)
        scan_each_line(false, true, rule.backward, *x, y);
    else
        scan_each_line(false, false, rule.backward, *x, y);
}

static void scan_columns(scan_rule rule, const line_block *x, void *y)
{
    if (rule.exclusive)
        scan_each_column(rule.multiplies, true, rule.backward, *x, y);
    else if (rule.multiplies)
        scan_each_column(true, false, rule.backward, *x, y);
    else
        scan_each_column(false, false, rule.backward, *x, y);
}
