/* The element-wise loops of uint8. */
#include <stdint.h>

#define TABLE HEFT_SIMD(uint8_loops)
#define ELEMENT_SIZE 1
typedef uint8_t element;
typedef uint8_t element_bits;

#include "engines/simd/elementwise/loops/integer_loops.h"
