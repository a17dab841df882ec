/* The loops for int64. */
#define ELEM_I64
#define ELEM_LOOPS HEFT_SIMD(i64_loops)
#include "engines/simd/reduce/typed/loops.inc.h"
