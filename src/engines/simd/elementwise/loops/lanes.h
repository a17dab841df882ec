/* A template: vectors of one type of number, and the loops that every type has.
 *
 * The file that includes it first defines the type `element`, the unsigned integer `element_bits`
 * of the same size, and `element_sum`, in which adding cannot overflow: the former for floats, and
 * the latter for integers. */
#ifndef HEFT_ENGINES_SIMD_ELEMENTWISE_LOOPS_LANES_H
#define HEFT_ENGINES_SIMD_ELEMENTWISE_LOOPS_LANES_H

#include "engines/simd/elementwise/loops/loops.h"

enum {
    LANES = sizeof(vec) / sizeof(element)
};

typedef element lanes __attribute__((vector_size(sizeof(vec))));
typedef element_bits lane_bits __attribute__((vector_size(sizeof(vec))));
typedef element_sum lane_sums __attribute__((vector_size(sizeof(vec))));

/* What a comparison gives: all ones in each lane where it holds. */
typedef __typeof__(((lanes){0} < (lanes){0})[0]) mask_element;
typedef mask_element lane_mask __attribute__((vector_size(sizeof(vec))));

VEC_INLINE lanes splat(element x)
{
    return x - (lanes){0}; /* adding zero would lose the sign of -0 */
}

VEC_INLINE lanes choose(lane_mask mask, lanes yes, lanes no)
{
    return (lanes)((mask & (lane_mask)yes) | (~mask & (lane_mask)no));
}

VEC_INLINE bool any(lane_mask mask)
{
#if defined(HEFT_VEC_AVX512)
    return _mm512_test_epi32_mask((__m512i)mask, (__m512i)mask) != 0;
#elif defined(HEFT_VEC_AVX2)
    return _mm256_movemask_epi8((__m256i)mask) != 0;
#else
    uint64_t halves[2];
    memcpy(halves, &mask, sizeof halves);
    return (halves[0] | halves[1]) != 0;
#endif
}

VEC_INLINE lanes truth(lane_mask holds)
{
    return choose(holds, splat(1), splat(0));
}

VEC_INLINE lane_mask is_nan(lanes x)
{
    lanes same = x; /* a compiler would warn of integers compared with themselves */
    return x != same;
}

/* These two give NaN if either number is. */
VEC_INLINE lanes minimum(lanes a, lanes b)
{
    return choose(is_nan(a), a, choose(a < b, a, b));
}

VEC_INLINE lanes maximum(lanes a, lanes b)
{
    return choose(is_nan(a), a, choose(a > b, a, b));
}

VEC_INLINE lanes multiply(lanes a, lanes b)
{
    return (lanes)((lane_sums)a * (lane_sums)b);
}

/* ---- Memory ---- */

VEC_INLINE lanes load_lanes(const element *from)
{
    lanes v;
    memcpy(&v, from, sizeof v);
    return v;
}

/* For fewer than LANES elements. The other lanes are zero. */
VEC_INLINE lanes load_some_lanes(const element *from, int64_t count)
{
    size_t bytes = (size_t)count * sizeof(element);
#ifndef HEFT_VEC_GENERIC
    if (sizeof(element) >= sizeof(float))
        return (lanes)vec_load_partial((const float *)from, (int)(bytes / sizeof(float)));
#endif
#ifdef HEFT_VEC_AVX512
    return (lanes)_mm512_maskz_loadu_epi8((UINT64_C(1) << bytes) - 1, from);
#else
    lanes v = {0};
    memcpy(&v, from, bytes);
    return v;
#endif
}

VEC_INLINE void store_some_lanes(element *to, lanes v, int64_t count)
{
    size_t bytes = (size_t)count * sizeof(element);
#ifndef HEFT_VEC_GENERIC
    if (sizeof(element) >= sizeof(float)) {
        vec_store_partial((float *)to, (vec)v, (int)(bytes / sizeof(float)));
        return;
    }
#endif
#ifdef HEFT_VEC_AVX512
    _mm512_mask_storeu_epi8(to, (UINT64_C(1) << bytes) - 1, (__m512i)v);
#else
    memcpy(to, &v, bytes);
#endif
}

/* ---- Loops ---- */

/* Inputs past the last are zero. */
typedef lanes lane_function(lanes a, lanes b, lanes c);

VEC_INLINE void map_line(const patch *part, int64_t line, int inputs, lane_function *function)
{
    const int64_t length = part->length;
    element *to = patch_line(part, 0, line);
    const element *from[3] = {NULL};
    bool varies[3] = {false};
    lanes x[3] = {{0}};
    VEC_UNROLL
    for (int k = 0; k < inputs; k++) {
        from[k] = patch_line(part, k + 1, line);
        varies[k] = part->operands[k + 1].step != 0;
        x[k] = splat(*from[k]);
    }
    int64_t i = 0;
    for (; i + LANES <= length; i += LANES) {
        VEC_UNROLL
        for (int k = 0; k < inputs; k++)
            if (__builtin_expect(varies[k], 1))
                x[k] = load_lanes(from[k] + i);
        lanes y = function(x[0], x[1], x[2]);
        memcpy(to + i, &y, sizeof y);
    }
    if (i == length)
        return;
    VEC_UNROLL
    for (int k = 0; k < inputs; k++)
        if (varies[k])
            x[k] = load_some_lanes(from[k] + i, length - i);
    store_some_lanes(to + i, function(x[0], x[1], x[2]), length - i);
}

/* Defines a loop from an expression in the vectors a, b and c. */
#define DEFINE_LOOP(name, inputs, expression)                                                      \
    enum {                                                                                         \
        name##_inputs = (inputs)                                                                   \
    };                                                                                             \
    VEC_INLINE lanes name##_lanes(lanes a, lanes b, lanes c)                                       \
    {                                                                                              \
        (void)b;                                                                                   \
        (void)c;                                                                                   \
        return expression;                                                                         \
    }                                                                                              \
    static void name##_loop(const patch *part)                                                     \
    {                                                                                              \
        for (int64_t line = 0; line < part->lines; line++)                                         \
            map_line(part, line, inputs, name##_lanes);                                            \
    }

/* The fields of its entry in a table. */
#define LOOP(name, cost) name##_loop, name##_inputs, cost

DEFINE_LOOP(identity, 1, a)
DEFINE_LOOP(negate, 1, (lanes) - (lane_sums)a)
DEFINE_LOOP(sign, 1, choose(is_nan(a), a, truth(a > 0) - truth(a < 0)))
DEFINE_LOOP(relu, 1, choose(a < 0, splat(0), a))
DEFINE_LOOP(is_false, 1, truth(a == 0))
DEFINE_LOOP(add, 2, (lanes)((lane_sums)a + (lane_sums)b))
DEFINE_LOOP(subtract, 2, (lanes)((lane_sums)a - (lane_sums)b))
DEFINE_LOOP(multiply, 2, multiply(a, b))
DEFINE_LOOP(minimum, 2, minimum(a, b))
DEFINE_LOOP(maximum, 2, maximum(a, b))
DEFINE_LOOP(leak, 2, choose(a < 0, multiply(a, b), a))
DEFINE_LOOP(equal, 2, truth(a == b))
DEFINE_LOOP(less, 2, truth(a < b))
DEFINE_LOOP(at_most, 2, truth(a <= b))
DEFINE_LOOP(both, 2, choose(a != 0, truth(b != 0), splat(0)))
DEFINE_LOOP(either, 2, choose(a != 0, splat(1), truth(b != 0)))
DEFINE_LOOP(one_of, 2, choose(a != 0, truth(b == 0), truth(b != 0)))
DEFINE_LOOP(clip, 3, minimum(maximum(a, b), c))
DEFINE_LOOP(select, 3, choose(a != 0, b, c))

/* "Greater" is "less" with its inputs swapped, and so has no loop. */
/* clang-format off */
#define COMMON_LOOPS                                                                               \
    [HEFT_SCALAR_IDENTITY] = {LOOP(identity, 1)},                                                  \
    [HEFT_SCALAR_NEG] = {LOOP(negate, 1)},                                                         \
    [HEFT_SCALAR_SIGN] = {LOOP(sign, 1)},                                                          \
    [HEFT_SCALAR_RELU] = {LOOP(relu, 1)},                                                          \
    [HEFT_SCALAR_NOT] = {LOOP(is_false, 1)},                                                       \
    [HEFT_SCALAR_ADD] = {LOOP(add, 1)},                                                            \
    [HEFT_SCALAR_SUB] = {LOOP(subtract, 1)},                                                       \
    [HEFT_SCALAR_MUL] = {LOOP(multiply, 1)},                                                       \
    [HEFT_SCALAR_MIN] = {LOOP(minimum, 1)},                                                        \
    [HEFT_SCALAR_MAX] = {LOOP(maximum, 1)},                                                        \
    [HEFT_SCALAR_LEAKY_RELU] = {LOOP(leak, 1)},                                                    \
    [HEFT_SCALAR_EQUAL] = {LOOP(equal, 1)},                                                        \
    [HEFT_SCALAR_LESS] = {LOOP(less, 1)},                                                          \
    [HEFT_SCALAR_LESS_OR_EQUAL] = {LOOP(at_most, 1)},                                              \
    [HEFT_SCALAR_AND] = {LOOP(both, 1)},                                                           \
    [HEFT_SCALAR_OR] = {LOOP(either, 1)},                                                          \
    [HEFT_SCALAR_XOR] = {LOOP(one_of, 1)},                                                         \
    [HEFT_SCALAR_CLIP] = {LOOP(clip, 1)},                                                          \
    [HEFT_SCALAR_SELECT] = {LOOP(select, 1)}
/* clang-format on */

#endif
