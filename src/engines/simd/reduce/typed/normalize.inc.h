/* The loops of the normalisations. */
#include "engines/simd/reduce/typed/loops.h"

enum {
    NORMALIZED_TOGETHER = 8,   /* lines, so that one's latency hides behind the next one's work */
    NORMALIZED_BYTES = 1 << 14 /* at most, unless a single line has more */
};

static void weigh_line(const layer_norm_rule *rule, const elem *x, int64_t length, elem mean,
                       elem factor, elem *y)
{
    const elem *scale = rule->scale;
    const elem *bias = rule->bias;
    for (int64_t i = 0; i < length; i += EVEC_WIDTH) {
        int64_t left = length - i;
        evec unit = (evec_load_up_to(x + i, left) - mean) * factor;
        evec offset = bias ? evec_load_up_to(bias + i, left) : -evec_zero();
        evec_store_up_to(y + i, unit * evec_load_up_to(scale + i, left) + offset, left);
    }
}

static void layer_norm(const layer_norm_rule *rule, const line_block *block, void *y)
{
    const line_block x = *block;
    const int64_t together =
        heft_clamp(NORMALIZED_BYTES / (int64_t)sizeof(elem) / x.length, 1, NORMALIZED_TOGETHER);
    for (int64_t first = 0; first < x.lines; first += together) {
        const elem *from = (const elem *)x.data + first * x.stride;
        int64_t lines = heft_min(together, x.lines - first);
        elem means[NORMALIZED_TOGETHER] = {0};
        elem factors[NORMALIZED_TOGETHER];
        for (int64_t k = 0; rule->centred && k < lines; k++)
            means[k] = fold_all(FOLD_SUM, from + k * x.stride, x.length, 0) / (elem)x.length;
        for (int64_t k = 0; k < lines; k++) {
            elem squares = fold_all(FOLD_SQUARES, from + k * x.stride, x.length, means[k]);
            factors[k] = 1 / (elem)sqrt((double)(squares / (elem)x.length + rule->epsilon));
        }
        for (int64_t k = 0; k < lines; k++) {
            weigh_line(rule, from + k * x.stride, x.length, means[k], factors[k],
                       (elem *)y + (first + k) * x.stride);
            if (rule->means)
                rule->means[first + k] = (float)means[k];
            if (rule->factors)
                rule->factors[first + k] = (float)factors[k];
        }
    }
}

static double total_of_row(fold_kind kind, const void *x, int64_t length, double centre)
{
    if (kind == FOLD_SUM)
        return fold_all(FOLD_SUM, x, length, 0);
    if (kind == FOLD_MAGNITUDES)
        return fold_all(FOLD_MAGNITUDES, x, length, 0);
    return fold_all(FOLD_SQUARES, x, length, (elem)centre);
}

VEC_INLINE void map_line(elem centre, elem factor, elem offset, const elem *x, int64_t length,
                         elem *y)
{
    for (int64_t i = 0; i < length; i += EVEC_WIDTH) {
        evec v = evec_load_up_to(x + i, length - i);
        evec_store_up_to(y + i, (v - centre) * factor + offset, length - i);
    }
}

static void map_row(affine_map map, const void *x, int64_t length, void *y)
{
    map_line((elem)map.centre, (elem)map.factor, (elem)map.offset, x, length, y);
}

static void map_patch(const patch *given, int64_t room)
{
    const patch part = *given; /* a copy cannot alias the output */
    for (int64_t line = 0; line < part.lines; line++) {
        elem *y = (elem *)(part.operands[0].data + line * part.operands[0].stride);
        const elem *x = (const elem *)(part.operands[1].data + line * part.operands[1].stride);
        const elem *list = (const elem *)(part.operands[2].data + line * part.operands[2].stride);
        if (part.operands[2].step == 0) {
            map_line(list[0], list[room], list[2 * room], x, part.length, y);
            continue;
        }
        for (int64_t i = 0; i < part.length; i += EVEC_WIDTH) {
            int64_t left = part.length - i;
            evec centred = evec_load_up_to(x + i, left) - evec_load_up_to(list + i, left);
            evec scaled = centred * evec_load_up_to(list + room + i, left);
            evec_store_up_to(y + i, scaled + evec_load_up_to(list + 2 * room + i, left), left);
        }
    }
}

static void divide_by_deviations(const void *scales, const void *variances, float epsilon,
                                 int64_t count, void *factors)
{
    for (int64_t i = 0; i < count; i += EVEC_WIDTH) {
        evec scale = evec_load_up_to((const elem *)scales + i, count - i);
        evec variance = evec_load_up_to((const elem *)variances + i, count - i);
        evec_store((elem *)factors + i, scale / evec_sqrt(variance + (elem)epsilon));
    }
}
