/* float64, int32 and int64. */
#include "engines/simd/gemm/typed_tile.h"

static void multiply_f64(heft_block *block)
{
    multiply_typed_panel(typed_multiply_add, HEFT_FLOAT64, block);
}

static void multiply_i32(heft_block *block)
{
    multiply_typed_panel(typed_multiply_add, HEFT_INT32, block);
}

static void multiply_i64(heft_block *block)
{
    multiply_typed_panel(typed_multiply_add, HEFT_INT64, block);
}

static double integer_cost(void)
{
    return 2;
}

#define FIELDS                                                                                     \
    .panel_vectors = TILE_MAX_VECTORS, .step_bytes = sizeof(float), .plan = HEFT_SIMD(plan_f32)

const heft_format HEFT_SIMD(f64) = {FIELDS, .multiply = multiply_f64};
const heft_format HEFT_SIMD(i32) = {FIELDS, .step_cost = integer_cost, .multiply = multiply_i32};
const heft_format HEFT_SIMD(i64) = {FIELDS, .step_cost = integer_cost, .multiply = multiply_i64};
