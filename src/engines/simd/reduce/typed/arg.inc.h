/* Finds the largest or the smallest element of each line or column. */
#include "engines/simd/reduce/typed/loops.h"

enum {
    ARG_CHUNK = 32 * EVEC_WIDTH, /* of a line; only the one with the winner is read twice */
    ARG_TOGETHER = 4,            /* lines, between one store of a column's winner and the next */
    ARG_BATCH = 124              /* lines, which a lane of any type can count */
};

/* Whether `rival` is strictly better. */
VEC_INLINE bool beats(bool largest, elem rival, elem holder)
{
    bool no_better = largest ? rival <= holder : rival >= holder;
    return !no_better && !elem_is_nan(holder);
}

/* The lanes that equal the winner, which is NaN if any element is. */
VEC_INLINE uint64_t matching_lanes(const elem *x, int64_t left, elem winner)
{
    evec v = evec_load_up_to(x, left);
    uint64_t lanes = emask_bits((emask)(v == winner) | evec_is_nan(v));
    return left < EVEC_WIDTH ? lanes & ((UINT64_C(1) << left) - 1) : lanes;
}

VEC_INLINE int64_t find_winner(bool last, const elem *x, int64_t length, elem winner)
{
    int64_t i = last ? (length - 1) / EVEC_WIDTH * EVEC_WIDTH : 0;
    uint64_t lanes;
    while (!(lanes = matching_lanes(x + i, length - i, winner)))
        i += last ? -EVEC_WIDTH : EVEC_WIDTH;
    return i + (last ? 63 - __builtin_clzll(lanes) : __builtin_ctzll(lanes));
}

VEC_INLINE int64_t arg_of_line(fold_kind kind, bool last, const elem *x, int64_t length)
{
    const bool largest = kind == FOLD_MAXIMUM;
    elem winner = 0;
    int64_t chunk = 0;
    for (int64_t i = 0; i < length; i += ARG_CHUNK) {
        elem rival = fold_all(kind, x + i, heft_min(ARG_CHUNK, length - i), 0);
        if (i == 0 || (last ? !beats(largest, winner, rival) : beats(largest, rival, winner))) {
            winner = rival;
            chunk = i;
        }
    }
    return chunk + find_winner(last, x + chunk, heft_min(ARG_CHUNK, length - chunk), winner);
}

static void arg_lines(arg_rule rule, const line_block *x, void *winners, int64_t *places)
{
    const elem *line = x->data;
    for (int64_t i = 0; i < x->lines; i++, line += x->stride) {
        places[i] = rule.largest ? arg_of_line(FOLD_MAXIMUM, rule.last, line, x->length)
                                 : arg_of_line(FOLD_MINIMUM, rule.last, line, x->length);
        ((elem *)winners)[i] = line[places[i]];
    }
}

/* For each column, the best so far, and which line of the present batch has it, if any does. */
typedef struct column_winners {
    evec values[MOST_COLUMNS / EVEC_WIDTH];
    union {
        emask vectors[MOST_COLUMNS / EVEC_WIDTH];
        elem_bits each[MOST_COLUMNS];
    } lines;
} column_winners;

/* Meets a few lines, of which the first has this `number` in its batch. */
VEC_INLINE void challenge(bool largest, line_block x, int number, column_winners *best)
{
    for (int64_t i = 0; i < x.length; i += EVEC_WIDTH) {
        evec holder = best->values[i / EVEC_WIDTH];
        emask place = best->lines.vectors[i / EVEC_WIDTH];
        VEC_UNROLL
        for (int k = 0; k < ARG_TOGETHER; k++) {
            /* Past the end the last line comes again, and cannot win twice. */
            const elem *line = (const elem *)x.data + heft_min(k, x.lines - 1) * x.stride;
            evec rival = evec_load_up_to(line + i, x.length - i);
            emask keeps =
                (emask)(largest ? rival <= holder : rival >= holder) | evec_is_nan(holder);
            holder = evec_select(keeps, holder, rival);
            place = (place & keeps) | ((elem_bits)(number + k) & ~keeps);
        }
        best->values[i / EVEC_WIDTH] = holder;
        best->lines.vectors[i / EVEC_WIDTH] = place;
    }
}

static void arg_columns(arg_rule rule, const line_block *x, void *winners, int64_t *places)
{
    const int64_t length = x->length;
    const int64_t origin = rule.last ? x->lines - 1 : 0;
    const int64_t direction = rule.last ? -1 : 1;
    const elem *first = (const elem *)x->data + origin * x->stride;
    column_winners best;
    for (int64_t i = 0; i < length; i += EVEC_WIDTH)
        best.values[i / EVEC_WIDTH] = evec_load_up_to(first + i, length - i);
    for (int64_t i = 0; i < length; i++)
        places[i] = origin;

    line_block few = {.length = length, .stride = direction * x->stride};
    for (int64_t batch = 1; batch < x->lines; batch += ARG_BATCH) {
        memset(&best.lines, -1, (size_t)heft_round_up(length, EVEC_WIDTH) * sizeof(elem));
        for (int k = 0; k < heft_min(ARG_BATCH, x->lines - batch); k += ARG_TOGETHER) {
            few.data = first + (batch + k) * few.stride;
            few.lines = x->lines - batch - k;
            if (rule.largest)
                challenge(true, few, k, &best);
            else
                challenge(false, few, k, &best);
        }
        for (int64_t i = 0; i < length; i++) {
            int64_t place = origin + direction * (batch + best.lines.each[i]);
            places[i] = best.lines.each[i] < 0 ? places[i] : place;
        }
    }
    memcpy(winners, best.values, (size_t)length * sizeof(elem));
}
