/* The element-wise loops of uint8. */
#define ELEM_U8
#define TABLE HEFT_SIMD(uint8_loops)
#include "engines/simd/elementwise/loops/integer_loops.h"
