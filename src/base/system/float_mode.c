#include "base/system/float_mode.h"

#if defined(__x86_64__)

#include <pmmintrin.h>

enum {
    KEEPING = _MM_MASK_MASK | _MM_ROUND_NEAREST,
    FLUSHING = KEEPING | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON,
    RAISED_EXCEPTIONS = _MM_EXCEPT_MASK
};

heft_float_mode heft_get_float_mode(void)
{
    return _mm_getcsr();
}

void heft_set_float_mode(heft_float_mode mode)
{
    _mm_setcsr((unsigned)mode);
}

#elif defined(__aarch64__)

enum {
    KEEPING = 0,
    FLUSHING = 1 << 24,
    RAISED_EXCEPTIONS = 0 /* they have a register of their own */
};

heft_float_mode heft_get_float_mode(void)
{
    heft_float_mode mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

void heft_set_float_mode(heft_float_mode mode)
{
    __asm__ volatile("msr fpcr, %0" : : "r"(mode));
}

#else

enum {
    KEEPING,
    FLUSHING,
    RAISED_EXCEPTIONS = 0
};

heft_float_mode heft_get_float_mode(void)
{
    return KEEPING;
}

void heft_set_float_mode(heft_float_mode mode)
{
    (void)mode;
}

#endif

/* The flags of exceptions stay raised, since some processors are slow to raise one again. */
static heft_float_mode change_to(heft_float_mode mode)
{
    heft_float_mode previous = heft_get_float_mode();
    heft_set_float_mode(mode | (previous & RAISED_EXCEPTIONS));
    return previous;
}

heft_float_mode heft_keep_denormals(void)
{
    return change_to(KEEPING);
}

heft_float_mode heft_flush_denormals(void)
{
    return change_to(FLUSHING);
}
