/* The element-wise loops of int32. */
#include <stdint.h>

#define TABLE HEFT_SIMD(int32_loops)
#define ELEMENT_SIZE 4
typedef int32_t element;
typedef uint32_t element_bits;

#include "engines/simd/elementwise/loops/integer_loops.h"
