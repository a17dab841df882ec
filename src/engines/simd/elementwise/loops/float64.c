/* The element-wise loops of float64. */
#include "engines/simd/vec/double_math.h"

#define TABLE HEFT_SIMD(float64_loops)
#define VECTOR(function) dvec_##function
#define LIBM(function) function
#define BY_TYPE(for_float, for_double) (for_double)
#define GELU(x) dvec_gelu(x)
typedef double element;
typedef uint64_t element_bits;

#include "engines/simd/elementwise/loops/real_loops.h"
