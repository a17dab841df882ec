/* The loops for float64. */
#define ELEM_F64
#define ELEM_LOOPS HEFT_SIMD(f64_loops)
#include "engines/simd/reduce/typed/loops.inc.h"
