/* A thread's floating-point mode. heft computes in one of two, whatever its caller's is. Both round
 * to nearest and never trap, so a result does not depend on which thread computed it. */
#ifndef HEFT_BASE_SYSTEM_FLOAT_MODE_H
#define HEFT_BASE_SYSTEM_FLOAT_MODE_H

#include <stdint.h>

typedef uint64_t heft_float_mode;

heft_float_mode heft_get_float_mode(void);
void heft_set_float_mode(heft_float_mode mode);

/* These set the two modes, and return the one to restore. The first is IEEE arithmetic. The second
 * treats denormal numbers as zero, which can be thirty times faster. */
heft_float_mode heft_keep_denormals(void);
heft_float_mode heft_flush_denormals(void);

#endif
