/* The element-wise loops of uint64. */
#include <stdint.h>

#define TABLE HEFT_SIMD(uint64_loops)
#define ELEMENT_SIZE 8
typedef uint64_t element;
typedef uint64_t element_bits;

#include "engines/simd/elementwise/loops/integer_loops.h"
