/* The loops for uint8 and bool. */
#define ELEM_U8
#define ELEM_LOOPS HEFT_SIMD(u8_loops)
#include "engines/simd/reduce/typed/loops.inc.h"
