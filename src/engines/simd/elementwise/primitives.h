/* The primitive operations of element-wise formulas, on floats. */
#ifndef HEFT_ENGINES_SIMD_ELEMENTWISE_PRIMITIVES_H
#define HEFT_ENGINES_SIMD_ELEMENTWISE_PRIMITIVES_H

#include "engines/simd/elementwise/map.h"

/* For any operation but a bitwise one. Settings are operands too, and all take repeats. */
const map_function *HEFT_SIMD(primitive)(heft_scalar_op op);

#endif
