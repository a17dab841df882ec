/* The loops of Softmax and LogSoftmax. */
#include "engines/simd/reduce/typed/loops.h"

enum {
    SOFTMAX_TOGETHER = 16,  /* lines, so that one's latency hides behind the next one's work */
    SOFTMAX_ELEMENTS = 2048 /* in those at most, unless a single line has more */
};

/* For LogSoftmax. Each peak's term of 1 is counted apart from the other terms, which it would round
 * away, so that a result near zero keeps its precision. */
typedef struct split_sum {
    evec peaks;
    evec rest;
} split_sum;

VEC_INLINE void add_term(split_sum *sum, evec shifted)
{
    emask is_peak = (emask)(shifted == evec_zero());
    sum->peaks += evec_select(is_peak, evec_broadcast(1), evec_zero());
    sum->rest += evec_select(is_peak, evec_zero(), evec_exp_of_shifted(shifted));
}

/* ln(1 + excess). The second term makes up for what adding 1 rounds away. */
VEC_INLINE evec log_of_one_plus(evec excess)
{
    evec total = 1 + excess;
    return evec_log(total) + (excess - (total - 1)) / total;
}

/* ---- Along lines ---- */

/* Of up to a vector of elements. The other lanes make terms of zero. */
VEC_INLINE evec load_shifted(const elem *x, int64_t left, elem peak)
{
    if (left >= EVEC_WIDTH)
        return evec_load(x) - peak;
    return evec_select(emask_first_lanes(left), evec_load_partial(x, (int)left) - peak,
                       evec_broadcast(ELEM_BOTTOM));
}

/* The next lines arrive from memory while this one's exponentials are computed. */
VEC_INLINE void fetch_ahead(const elem *place, int64_t length)
{
    vec_prefetch(place + heft_max(length, SOFTMAX_ELEMENTS));
}

/* Writes e^(x - peak), and returns the sum. */
static elem write_exponentials(const elem *x, int64_t length, elem peak, elem *y)
{
    evec sum = evec_zero();
    for (int64_t i = 0; i < length;) {
        evec part = evec_zero();
        for (int64_t end = heft_min(i + FOLD_BATCH * EVEC_WIDTH, length); i < end;
             i += EVEC_WIDTH) {
            evec e = evec_exp_of_shifted(load_shifted(x + i, length - i, peak));
            evec_store_up_to(y + i, e, length - i);
            fetch_ahead(x + i, length);
            fetch_ahead(y + i, length);
            part += e;
        }
        sum += part;
    }
    return fold_lanes(FOLD_SUM, sum);
}

/* The sum of e^(x - peak), less 1. */
static elem excess_of_line(const elem *x, int64_t length, elem peak)
{
    split_sum sum = {evec_zero(), evec_zero()};
    for (int64_t i = 0; i < length;) {
        split_sum part = {evec_zero(), evec_zero()};
        for (int64_t end = heft_min(i + FOLD_BATCH * EVEC_WIDTH, length); i < end;
             i += EVEC_WIDTH) {
            add_term(&part, load_shifted(x + i, length - i, peak));
            fetch_ahead(x + i, length);
        }
        sum.peaks += part.peaks;
        sum.rest += part.rest;
    }
    return fold_lanes(FOLD_SUM, sum.peaks) - 1 + fold_lanes(FOLD_SUM, sum.rest);
}

static exponential_sum sum_exponentials(const void *x, int64_t length, void *y)
{
    elem peak = fold_all(FOLD_MAXIMUM, x, length, 0);
    elem shift = peak == ELEM_BOTTOM ? 0 : peak; /* this may be a masked part of a longer row */
    double excess =
        y ? write_exponentials(x, length, shift, y) - 1.0 : excess_of_line(x, length, shift);
    return (exponential_sum){peak, excess};
}

/* Each pass covers all the lines. */
static void softmax_few_lines(bool logarithm, line_block x, elem *y)
{
    const elem *from = x.data;
    elem peaks[SOFTMAX_TOGETHER];
    elem sums[SOFTMAX_TOGETHER] = {0};
    for (int64_t k = 0; k < x.lines; k++)
        peaks[k] = fold_all(FOLD_MAXIMUM, from + k * x.stride, x.length, 0);
    for (int64_t k = 0; k < x.lines; k++) {
        const elem *line = from + k * x.stride;
        sums[k] = logarithm ? excess_of_line(line, x.length, peaks[k])
                            : write_exponentials(line, x.length, peaks[k], y + k * x.stride);
    }
    for (int64_t k = 0; k < x.lines; k += EVEC_WIDTH) {
        evec sum = evec_load(sums + k);
        evec_store(sums + k, logarithm ? log_of_one_plus(sum) : 1 / sum);
    }
    for (int64_t k = 0; k < x.lines; k++, from += x.stride, y += x.stride) {
        for (int64_t i = 0; logarithm && i < x.length; i += EVEC_WIDTH) {
            evec v = evec_load_up_to(from + i, x.length - i);
            evec_store_up_to(y + i, v - peaks[k] - sums[k], x.length - i);
        }
        for (int64_t i = 0; !logarithm && i < x.length; i += EVEC_WIDTH)
            evec_store_up_to(y + i, evec_load_up_to(y + i, x.length - i) * sums[k], x.length - i);
    }
}

/* ---- Down columns ---- */

typedef struct column_sums {
    evec peaks[MOST_COLUMNS / EVEC_WIDTH];
    split_sum batch[MOST_COLUMNS / EVEC_WIDTH]; /* of a few lines, which keeps the whole accurate */
    split_sum whole[MOST_COLUMNS / EVEC_WIDTH];
} column_sums;

static void find_column_peaks(line_block x, evec *peaks)
{
    const elem *line = x.data;
    for (int64_t i = 0; i < x.length; i += EVEC_WIDTH)
        peaks[i / EVEC_WIDTH] = fold_start(FOLD_MAXIMUM);
    for (int64_t k = 0; k < x.lines; k++, line += x.stride)
        for (int64_t i = 0; i < x.length; i += EVEC_WIDTH)
            peaks[i / EVEC_WIDTH] =
                evec_maximum(evec_load_up_to(line + i, x.length - i), peaks[i / EVEC_WIDTH]);
}

/* Softmax writes its terms, and has them all in `rest`. */
VEC_INLINE void add_line(bool logarithm, const elem *x, int64_t length, column_sums *sums, elem *y)
{
    for (int64_t i = 0; i < length; i += EVEC_WIDTH) {
        evec shifted = evec_load_up_to(x + i, length - i) - sums->peaks[i / EVEC_WIDTH];
        if (logarithm) {
            add_term(&sums->batch[i / EVEC_WIDTH], shifted);
        } else {
            evec e = evec_exp_of_shifted(shifted);
            evec_store_up_to(y + i, e, length - i);
            sums->batch[i / EVEC_WIDTH].rest += e;
        }
    }
}

static void sum_columns(bool logarithm, line_block x, column_sums *sums, elem *y)
{
    const int64_t vectors = heft_ceil_div(x.length, EVEC_WIDTH);
    for (int64_t i = 0; i < vectors; i++)
        sums->whole[i] = sums->batch[i] = (split_sum){evec_zero(), evec_zero()};
    for (int64_t k = 0; k < x.lines;) {
        for (int64_t end = heft_min(k + FOLD_BATCH, x.lines); k < end; k++)
            add_line(logarithm, (const elem *)x.data + k * x.stride, x.length, sums,
                     y + k * x.stride);
        for (int64_t i = 0; i < vectors; i++) {
            sums->whole[i].peaks += sums->batch[i].peaks;
            sums->whole[i].rest += sums->batch[i].rest;
            sums->batch[i] = (split_sum){evec_zero(), evec_zero()};
        }
    }
}

/* `result` may be the block's data. */
static void softmax_columns(bool logarithm, const line_block *block, void *result)
{
    const line_block x = *block;
    const elem *from = x.data;
    elem *y = result;
    column_sums sums;
    find_column_peaks(x, sums.peaks);
    sum_columns(logarithm, x, &sums, y);
    for (int64_t i = 0; i < heft_ceil_div(x.length, EVEC_WIDTH); i++) {
        split_sum *sum = &sums.whole[i];
        sum->rest = logarithm ? log_of_one_plus(sum->peaks - 1 + sum->rest) : 1 / sum->rest;
    }
    for (int64_t k = 0; k < x.lines; k++, from += x.stride, y += x.stride) {
        for (int64_t i = 0; i < x.length; i += EVEC_WIDTH) {
            int64_t left = x.length - i;
            evec last = sums.whole[i / EVEC_WIDTH].rest;
            evec v = logarithm ? evec_load_up_to(from + i, left) - sums.peaks[i / EVEC_WIDTH] - last
                               : evec_load_up_to(y + i, left) * last;
            evec_store_up_to(y + i, v, left);
        }
    }
}

#ifdef ELEM_F32
/* Up to a vector of lines, each shorter than a vector, are turned into columns. */
static void softmax_short_lines(bool logarithm, line_block x, float *y)
{
    const float *from = x.data;
    vec tile[VEC_WIDTH];
    VEC_UNROLL
    for (int i = 0; i < VEC_WIDTH; i++)
        tile[i] = i < x.lines ? vec_load_partial(from + i * x.stride, (int)x.length) : vec_zero();
    vec_transpose(tile);
    softmax_columns(logarithm, &(line_block){tile, x.length, VEC_WIDTH, VEC_WIDTH}, tile);
    vec_transpose(tile);
    VEC_UNROLL
    for (int i = 0; i < VEC_WIDTH; i++)
        if (i < x.lines)
            vec_store_partial(y + i * x.stride, tile[i], (int)x.length);
}
#endif

static void softmax_lines(bool logarithm, const line_block *x, void *y)
{
    void (*some_lines)(bool, line_block, elem *) = softmax_few_lines;
    int64_t together = heft_clamp(SOFTMAX_ELEMENTS / x->length, 1, SOFTMAX_TOGETHER);
#ifdef ELEM_F32
    if (x->length < VEC_WIDTH) {
        some_lines = softmax_short_lines;
        together = VEC_WIDTH;
    }
#endif
    line_block some = *x;
    for (int64_t first = 0; first < x->lines; first += together) {
        some.data = (const elem *)x->data + first * x->stride;
        some.lines = heft_min(together, x->lines - first);
        some_lines(logarithm, some, (elem *)y + first * x->stride);
    }
}
