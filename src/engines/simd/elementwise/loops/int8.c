/* The element-wise loops of int8. */
#include <stdint.h>

#define TABLE HEFT_SIMD(int8_loops)
#define ELEMENT_SIZE 1
typedef int8_t element;
typedef uint8_t element_bits;

#include "engines/simd/elementwise/loops/integer_loops.h"
