/* The element-wise loops of uint64. */
#define ELEM_U64
#define TABLE HEFT_SIMD(uint64_loops)
#include "engines/simd/elementwise/loops/integer_loops.h"
