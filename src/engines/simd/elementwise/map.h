/* The loop under every element-wise kernel: up to three inputs, broadcast and with any strides.
 *
 * A function sees only patches whose lines are contiguous. Inputs that lie otherwise, and those
 * with lines too short to fill a vector, are first gathered into scratch memory. */
#ifndef HEFT_ENGINES_SIMD_ELEMENTWISE_MAP_H
#define HEFT_ENGINES_SIMD_ELEMENTWISE_MAP_H

#include "engines/simd/grid.h"
#include "ops/elementwise/formula.h"

typedef struct map_function map_function;

struct map_function {
    void (*apply)(const patch *part, const map_function *self);
    int cost;                    /* of an element, against copying a float */
    bool takes_repeats;          /* it also copes with an input whose step is 0 */
    const heft_formula *formula; /* for a function that follows one */
};

typedef struct map_plan {
    map_function function;
    unsigned gathered; /* operands, by HEFT_BIT */
    bool one_line;     /* once they are gathered, the lines of a patch follow each other */
    size_t buffer_bytes;
    grid patches;
} map_plan;

/* Array 0 is the output, which is dense. Returns the bytes of scratch that the plan needs. */
size_t HEFT_SIMD(plan_map)(map_plan *plan, map_function function, heft_share share, int count,
                           const heft_array *const *arrays);

/* `data` is where each array starts. An input may be the output. */
void HEFT_SIMD(run_map)(const map_plan *plan, heft_share share, void *scratch, void *const *data);

/* Scratch that is enough for any plan on floats. */
size_t HEFT_SIMD(map_scratch_bound)(heft_share share);

/* For a kernel whose state is a map_plan of its first `inputs` inputs. */
heft_status HEFT_SIMD(bind_map)(heft_site *site, map_function function, int inputs);
heft_status HEFT_SIMD(run_bound_map)(const heft_site *site);

/* The part of a kernel's entry that all of these share. */
#define MAP_KERNEL                                                                                 \
    .engine = "simd", .input_layout = HEFT_SIMD(strided_input),                                    \
    .output_layout = HEFT_SIMD(like_inputs), .estimate = HEFT_SIMD(estimate_stream),               \
    .state_size = sizeof(map_plan)

VEC_INLINE void *patch_line(const patch *part, int operand, int64_t line)
{
    return part->operands[operand].data + line * part->operands[operand].stride;
}

/* ---- Loops for functions of floats, which are inlined into them. These take repeats. ---- */

/* Inputs past the last are zero. */
typedef vec vec_function(vec a, vec b, vec c);

VEC_INLINE void map_floats(const patch *given, int inputs, vec_function *function)
{
    const patch part = *given; /* a copy cannot alias the output */
    for (int64_t line = 0; line < part.lines; line++) {
        float *to = patch_line(&part, 0, line);
        const float *from[3] = {NULL};
        vec x[3] = {{0}};
        VEC_UNROLL
        for (int k = 0; k < inputs; k++) {
            from[k] = patch_line(&part, k + 1, line);
            x[k] = vec_broadcast(*from[k]);
        }
        int64_t i = 0;
        for (; i + VEC_WIDTH <= part.length; i += VEC_WIDTH) {
            VEC_UNROLL
            for (int k = 0; k < inputs; k++)
                if (__builtin_expect(part.operands[k + 1].step != 0, 1))
                    x[k] = vec_load(from[k] + i);
            vec_store(to + i, function(x[0], x[1], x[2]));
        }
        if (i == part.length)
            continue;
        VEC_UNROLL
        for (int k = 0; k < inputs; k++)
            if (part.operands[k + 1].step != 0)
                x[k] = vec_load_partial(from[k] + i, (int)(part.length - i));
        vec_store_partial(to + i, function(x[0], x[1], x[2]), (int)(part.length - i));
    }
}

/* Defines an `apply` from an expression in the vectors a, b and c. */
#define MAP_FLOATS(name, inputs, expression)                                                       \
    VEC_INLINE vec name##_vector(vec a, vec b, vec c)                                              \
    {                                                                                              \
        (void)b;                                                                                   \
        (void)c;                                                                                   \
        return expression;                                                                         \
    }                                                                                              \
    static void name(const patch *part, const map_function *self)                                  \
    {                                                                                              \
        (void)self;                                                                                \
        map_floats(part, inputs, name##_vector);                                                   \
    }

/* Defines an `apply` of plain loops, which takes no repeats, from an expression in a[i], b[i] and
 * c[i]. The types are those of the output, of the first input, and of the others. */
#define MAP_ELEMENTS(name, output_type, first_type, other_type, inputs, expression)                \
    static void name(const patch *part, const map_function *self)                                  \
    {                                                                                              \
        (void)self;                                                                                \
        const int64_t length = part->length;                                                       \
        for (int64_t line = 0; line < part->lines; line++) {                                       \
            typedef output_type result;                                                            \
            result *to = patch_line(part, 0, line);                                                \
            const first_type *a = patch_line(part, 1, line);                                       \
            const other_type *b = (inputs) > 1 ? patch_line(part, 2, line) : NULL;                 \
            const other_type *c = (inputs) > 2 ? patch_line(part, 3, line) : NULL;                 \
            (void)b;                                                                               \
            (void)c;                                                                               \
            for (int64_t i = 0; i < length; i++)                                                   \
                to[i] = (result)(expression);                                                      \
        }                                                                                          \
    }

#endif
