/* The element-wise loops of int32. */
#define ELEM_I32
#define TABLE HEFT_SIMD(int32_loops)
#include "engines/simd/elementwise/loops/integer_loops.h"
