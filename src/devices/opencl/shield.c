#include "devices/opencl/shield.h"

#include <pthread.h>

#include "base/numbers/arith.h"

/* These calls fail only for a signal that has no handler to keep. */

void heft_cl_shield_raise(heft_cl_shield *shield)
{
    *shield = (heft_cl_shield){0};
    fegetenv(&shield->float_mode);
    fesetenv(FE_DFL_ENV);

    /* A fault kills the process at once if its signal is blocked. */
    static const int faults[] = {SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
    sigset_t blocked;
    sigfillset(&blocked);
    for (int i = 0; i < HEFT_COUNT(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &shield->mask);

    for (int number = 1; number < HEFT_CL_STANDARD_SIGNALS; number++)
        sigaction(number, NULL, &shield->handlers[number]);
}

void heft_cl_shield_lower(const heft_cl_shield *shield)
{
    for (int number = 1; number < HEFT_CL_STANDARD_SIGNALS; number++) {
        /* PoCL needs its own, since OpenCL lets a kernel divide an integer by zero. */
        if (number == SIGFPE)
            continue;
        const struct sigaction *before = &shield->handlers[number];
        struct sigaction now;
        if (sigaction(number, NULL, &now) == 0 && now.sa_handler != before->sa_handler)
            sigaction(number, before, NULL);
    }
    pthread_sigmask(SIG_SETMASK, &shield->mask, NULL);
    fesetenv(&shield->float_mode);
}
