/* The floating-point types of 16 bits and fewer. */
#ifndef HEFT_BASE_NUMBERS_MINIFLOAT_H
#define HEFT_BASE_NUMBERS_MINIFLOAT_H

#include <string.h>

#include "base/numbers/types.h"

double heft_minifloat_decode(heft_type type, unsigned bits);

/* Rounds to nearest even. What is out of range becomes the largest finite value if `saturate`,
 * and otherwise infinity, or NaN in a type that has no infinity. */
unsigned heft_minifloat_encode(heft_type type, double value, bool saturate);

/* The same for bfloat16, in a form that compilers vectorise. A NaN cannot carry into infinity. */
static inline uint32_t heft_bfloat_bits(float x)
{
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    bool is_nan = (bits & 0x7fffffff) > 0x7f800000;
    return (is_nan ? bits | 0x400000 : bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
}

#endif
