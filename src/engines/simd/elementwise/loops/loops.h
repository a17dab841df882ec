/* The loops of which element-wise programs are made. Each does one operation on a patch, whose
 * operand 0 is the result. The result's lines are contiguous, and it may be one of the inputs. */
#ifndef HEFT_ENGINES_SIMD_ELEMENTWISE_LOOPS_LOOPS_H
#define HEFT_ENGINES_SIMD_ELEMENTWISE_LOOPS_LOOPS_H

#include "engines/simd/grid.h"
#include "ops/elementwise/scalar.h"

typedef struct tile_loop {
    void (*run)(const patch *part); /* NULL in a table that lacks the operation */
    int inputs;
    int cost; /* against copying its result */

    /* Optional: the same, with the result as bools. */
    void (*run_to_bools)(const patch *part);
} tile_loop;

/* Operations besides the primitives of scalar_op.h, whose numbers they continue. */
enum {
    LOOP_HALF_POWER = HEFT_SCALAR_OP_COUNT, /* unlike Sqrt, positive at -0 and -infinity */
    LOOP_FIND_ZERO,    /* its result is one bool: whether any element is zero */
    LOOP_SELECT_ABOVE, /* of floats: x where it exceeds y, and otherwise z */
    LOOP_SAME_TRUTH,   /* of uint8: whether both are zero or neither is */
    LOOP_COUNT
};

/* By operation, for operands and a result of one type, in which true is 1 and false is 0. Each
 * input's lines are contiguous, or else repeat one element. */
extern const tile_loop HEFT_SIMD(float32_loops)[LOOP_COUNT], HEFT_SIMD(float64_loops)[LOOP_COUNT],
    HEFT_SIMD(int8_loops)[LOOP_COUNT], HEFT_SIMD(uint8_loops)[LOOP_COUNT],
    HEFT_SIMD(int32_loops)[LOOP_COUNT], HEFT_SIMD(uint32_loops)[LOOP_COUNT],
    HEFT_SIMD(int64_loops)[LOOP_COUNT], HEFT_SIMD(uint64_loops)[LOOP_COUNT];

/* One step on the way from one type to another. The input's lines are contiguous. */
typedef struct tile_conversion {
    tile_loop loop; /* `run` is NULL if the bits stay as they are */
    heft_type result;
} tile_conversion;

/* The first step of a conversion as Cast does it, between different types. Neither is a float of 8
 * bits or fewer, nor an integer of 2. */
tile_conversion HEFT_SIMD(find_conversion)(heft_type from, heft_type to);

/* Between float32 and levels of int8 or uint8. The inputs are the number or the level, and then the
 * scale and the zero point as float32. Any of them may repeat along a line. */
tile_loop HEFT_SIMD(quantize_loop)(heft_type levels);
tile_loop HEFT_SIMD(dequantize_loop)(heft_type levels);

VEC_INLINE void *patch_line(const patch *part, int operand, int64_t line)
{
    return part->operands[operand].data + line * part->operands[operand].stride;
}

#endif
