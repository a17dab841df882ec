/* The element-wise loops of uint32. */
#define ELEM_U32
#define TABLE HEFT_SIMD(uint32_loops)
#include "engines/simd/elementwise/loops/integer_loops.h"
