/* The element-wise loops of int8. */
#define ELEM_I8
#define TABLE HEFT_SIMD(int8_loops)
#include "engines/simd/elementwise/loops/integer_loops.h"
