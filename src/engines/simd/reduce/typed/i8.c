/* The loops for int8. */
#define ELEM_I8
#define ELEM_LOOPS HEFT_SIMD(i8_loops)
#include "engines/simd/reduce/typed/loops.inc.h"
