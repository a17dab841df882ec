/* The element-wise loops of float64. */
#include <stdint.h>

#define ELEM_F64
#define TABLE HEFT_SIMD(float64_loops)
#define VECTOR(function) dvec_##function
#define LIBM(function) function
#define BY_TYPE(for_float, for_double) (for_double)
#define GELU(x) dvec_gelu(x)
typedef uint64_t elem_unsigned;

#include "engines/simd/elementwise/loops/real_loops.h"
