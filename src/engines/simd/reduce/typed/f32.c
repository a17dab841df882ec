/* The loops for float32. */
#define ELEM_LOOPS HEFT_SIMD(f32_loops)
#include "engines/simd/reduce/typed/loops.inc.h"
