/* The element-wise loops of float32. */
#include "engines/simd/vec/double_math.h"
#include "engines/simd/vec/math.h"

#define TABLE HEFT_SIMD(float32_loops)
#define VECTOR(function) vec_##function
#define LIBM(function) function##f
#define BY_TYPE(for_float, for_double) (for_float)
#define GELU(x) vec_gelu(x, false)
typedef float element;
typedef uint32_t element_bits;

#include "engines/simd/elementwise/loops/real_loops.h"
