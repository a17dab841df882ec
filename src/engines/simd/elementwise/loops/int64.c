/* The element-wise loops of int64. */
#define ELEM_I64
#define TABLE HEFT_SIMD(int64_loops)
#include "engines/simd/elementwise/loops/integer_loops.h"
