/* What the mutators share. Most changes to a file's bytes only break its syntax, so they change one
 * value of the parsed file, and write it out again. */
#ifndef HEFT_TESTS_MUTATE_H
#define HEFT_TESTS_MUTATE_H

#include <stdbool.h>
#include <stddef.h>

#include "base/numbers/arith.h"
#include "base/numbers/random.h"

/* libFuzzer provides the first, and calls the second. Both give the new size. */
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t capacity);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed);

static inline int64_t below(uint64_t *random, int64_t end)
{
    return heft_random_between(random, 0, end - 1);
}

static inline bool one_in(uint64_t *random, int64_t count)
{
    return below(random, count) == 0;
}

/* Small, next to the old one, or where a type ends. */
static inline int64_t telling_integer(uint64_t *random, int64_t old)
{
    static const int bits[] = {8, 16, 24, 30, 31, 31, 32, 32, 40, 47, 61, 62, 63, 63};
    if (one_in(random, 2))
        return heft_random_between(random, -2, one_in(random, 3) ? 33 : 4);
    uint64_t base = (uint64_t)old;
    if (!one_in(random, 3)) {
        base = UINT64_C(1) << bits[below(random, HEFT_COUNT(bits))];
        base = one_in(random, 4) ? -base : base;
    }
    return (int64_t)(base + (uint64_t)heft_random_between(random, -1, 1));
}

static inline double telling_real(uint64_t *random)
{
    static const double reals[] = {0,     0.1,    0.5, 1,    2.5,  1e-9,
                                   1e-38, 1e-310, 3e9, 1e19, 3e38, 1e300};
    double real = reals[below(random, HEFT_COUNT(reals))];
    return one_in(random, 4) ? -real : real;
}

/* Starting from nothing lets a word of the dictionary be the whole text. */
static inline size_t mutate_text(uint64_t *random, uint8_t *text, size_t size, size_t capacity)
{
    return LLVMFuzzerMutate(text, one_in(random, 3) ? 0 : size, capacity);
}

#endif
