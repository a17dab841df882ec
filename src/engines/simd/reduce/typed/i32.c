/* The loops for int32. */
#define ELEM_I32
#define ELEM_LOOPS HEFT_SIMD(i32_loops)
#include "engines/simd/reduce/typed/loops.inc.h"
