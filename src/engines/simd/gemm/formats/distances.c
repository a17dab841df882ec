/* Squared distances between the rows of A and the columns of B, in float32. They could be found
 * from a product and two norms, but that cancels for points that are close together and far from 0.
 */
#include "engines/simd/gemm/typed_tile.h"

VEC_INLINE vec add_squared_difference(heft_type type, vec a, vec b, vec sum)
{
    (void)type;
    return vec_fma(a - b, a - b, sum);
}

static void multiply(heft_block *block)
{
    multiply_typed_panel(add_squared_difference, HEFT_FLOAT32, block);
}

const heft_format HEFT_SIMD(distances) = {
    .panel_vectors = TILE_MAX_VECTORS,
    .step_bytes = sizeof(float),
    .plan = HEFT_SIMD(plan_f32),
    .multiply = multiply,
};
