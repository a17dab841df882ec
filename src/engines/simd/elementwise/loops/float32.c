/* The element-wise loops of float32. */
#include <stdint.h>

#define TABLE HEFT_SIMD(float32_loops)
#define VECTOR(function) vec_##function
#define LIBM(function) function##f
#define BY_TYPE(for_float, for_double) (for_float)
#define GELU(x) vec_gelu(x, false)
typedef uint32_t elem_unsigned;

#include "engines/simd/elementwise/loops/real_loops.h"
