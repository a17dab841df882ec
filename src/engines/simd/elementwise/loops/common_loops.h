/* A template: the loops that every type has. The file that includes it chooses the type as for
 * vec/evec.h. */
#ifndef HEFT_ENGINES_SIMD_ELEMENTWISE_LOOPS_COMMON_LOOPS_H
#define HEFT_ENGINES_SIMD_ELEMENTWISE_LOOPS_COMMON_LOOPS_H

#include "engines/simd/elementwise/loops/loops.h"
#include "engines/simd/vec/evec.h"

VEC_INLINE evec truth(emask holds)
{
    return evec_select(holds, evec_broadcast(1), evec_broadcast(0));
}

/* Inputs past the last are zero. */
typedef evec lane_function(evec a, evec b, evec c);

/* `count` is at most a vector's. Results that become bools are masks. */
VEC_INLINE void store_results(bool as_bools, void *to, int64_t at, evec results, int count)
{
    if (as_bools)
        emask_store_bools((uint8_t *)to + at, (emask)results, count);
    else
        evec_store_up_to((elem *)to + at, results, count);
}

VEC_INLINE void map_line(const patch *part, int64_t line, int inputs, lane_function *function,
                         bool as_bools)
{
    /* A long function fills the processor's window, which then reaches few loads ahead. */
    const int64_t ahead = 1024 / sizeof(elem);
    const int64_t length = part->length;
    void *to = patch_line(part, 0, line);
    const elem *from[3] = {NULL};
    bool varies[3] = {false};
    evec x[3] = {{0}};
    VEC_UNROLL
    for (int k = 0; k < inputs; k++) {
        from[k] = patch_line(part, k + 1, line);
        varies[k] = part->operands[k + 1].step != 0;
        x[k] = evec_broadcast(*from[k]);
    }
    int64_t i = 0;
    for (; i + EVEC_WIDTH <= length; i += EVEC_WIDTH) {
        VEC_UNROLL
        for (int k = 0; k < inputs; k++)
            if (__builtin_expect(varies[k], 1))
                x[k] = evec_load(from[k] + i);
        if (inputs == 1 && !as_bools) {
            vec_prefetch(from[0] + i + ahead);
            vec_prefetch((elem *)to + i + ahead);
        }
        store_results(as_bools, to, i, function(x[0], x[1], x[2]), EVEC_WIDTH);
    }
    if (i == length)
        return;
    VEC_UNROLL
    for (int k = 0; k < inputs; k++)
        if (varies[k])
            x[k] = evec_load_partial(from[k] + i, (int)(length - i));
    store_results(as_bools, to, i, function(x[0], x[1], x[2]), (int)(length - i));
}

/* Defines a loop from an expression in the vectors a, b and c. */
#define DEFINE_LOOP(name, inputs, expression)                                                      \
    enum {                                                                                         \
        name##_inputs = (inputs)                                                                   \
    };                                                                                             \
    VEC_INLINE evec name##_lanes(evec a, evec b, evec c)                                           \
    {                                                                                              \
        (void)b;                                                                                   \
        (void)c;                                                                                   \
        return expression;                                                                         \
    }                                                                                              \
    static void name##_loop(const patch *part)                                                     \
    {                                                                                              \
        for (int64_t line = 0; line < part->lines; line++)                                         \
            map_line(part, line, inputs, name##_lanes, false);                                     \
    }

/* The same for an expression that gives a mask. */
#define DEFINE_TEST(name, inputs, expression)                                                      \
    DEFINE_LOOP(name, inputs, truth(expression))                                                   \
    VEC_INLINE evec name##_mask(evec a, evec b, evec c)                                            \
    {                                                                                              \
        (void)b;                                                                                   \
        (void)c;                                                                                   \
        return (evec)(expression);                                                                 \
    }                                                                                              \
    static void name##_to_bools(const patch *part)                                                 \
    {                                                                                              \
        for (int64_t line = 0; line < part->lines; line++)                                         \
            map_line(part, line, inputs, name##_mask, true);                                       \
    }

/* The fields of an entry in a table. */
#define LOOP(name, cost) name##_loop, name##_inputs, cost
#define TEST(name) LOOP(name, 1), name##_to_bools

DEFINE_LOOP(identity, 1, a)
DEFINE_LOOP(negate, 1, (evec) - (evec_wrapping)a)
DEFINE_LOOP(sign, 1, evec_select(evec_is_nan(a), a, truth(a > 0) - truth(a < 0)))
DEFINE_LOOP(relu, 1, evec_select(a < 0, evec_broadcast(0), a))
DEFINE_LOOP(is_false, 1, truth(a == 0))
DEFINE_LOOP(add, 2, evec_add(a, b))
DEFINE_LOOP(subtract, 2, (evec)((evec_wrapping)a - (evec_wrapping)b))
DEFINE_LOOP(multiply, 2, evec_multiply(a, b))
DEFINE_LOOP(minimum, 2, evec_minimum(a, b))
DEFINE_LOOP(maximum, 2, evec_maximum(a, b))
DEFINE_LOOP(leak, 2, evec_select(a < 0, evec_multiply(a, b), a))
DEFINE_TEST(equal, 2, a == b)
DEFINE_TEST(less, 2, a < b)
DEFINE_TEST(at_most, 2, a <= b)
DEFINE_LOOP(either, 2, evec_select(a != 0, evec_broadcast(1), truth(b != 0)))
DEFINE_LOOP(one_of, 2, evec_select(a != 0, truth(b == 0), truth(b != 0)))
DEFINE_LOOP(clip, 3, evec_minimum(evec_maximum(a, b), c))
DEFINE_LOOP(select, 3, evec_select(a != 0, b, c))

VEC_INLINE evec both_lanes(evec a, evec b, evec c)
{
    (void)c;
    return evec_select(a != 0, truth(b != 0), evec_broadcast(0));
}

/* A mask often clears whole lines, and the other input then need not be read. */
static void masking_loop(const patch *part)
{
    for (int64_t line = 0; line < part->lines; line++) {
        bool is_cleared = false;
        for (int k = 1; k <= 2; k++)
            is_cleared |= part->operands[k].step == 0 && *(elem *)patch_line(part, k, line) == 0;
        if (is_cleared)
            memset(patch_line(part, 0, line), 0, (size_t)part->length * sizeof(elem));
        else
            map_line(part, line, 2, both_lanes, false);
    }
}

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
    [HEFT_SCALAR_EQUAL] = {TEST(equal)},                                                           \
    [HEFT_SCALAR_LESS] = {TEST(less)},                                                             \
    [HEFT_SCALAR_LESS_OR_EQUAL] = {TEST(at_most)},                                                 \
    [HEFT_SCALAR_AND] = {masking_loop, 2, 1},                                                      \
    [HEFT_SCALAR_OR] = {LOOP(either, 1)},                                                          \
    [HEFT_SCALAR_XOR] = {LOOP(one_of, 1)},                                                         \
    [HEFT_SCALAR_CLIP] = {LOOP(clip, 1)},                                                          \
    [HEFT_SCALAR_SELECT] = {LOOP(select, 1)}
/* clang-format on */

#endif
