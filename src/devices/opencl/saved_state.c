#include "devices/opencl/saved_state.h"

#include <pthread.h>

#include "base/numbers/arith.h"

/* These calls fail only for a signal that has no handler to keep. */

void heft_cl_save_state(heft_cl_saved_state *saved)
{
    *saved = (heft_cl_saved_state){0};
    fegetenv(&saved->float_mode);
    fesetenv(FE_DFL_ENV);

    /* A fault kills the process at once if its signal is blocked. */
    static const int faults[] = {SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
    sigset_t blocked;
    sigfillset(&blocked);
    for (int i = 0; i < HEFT_COUNT(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &saved->mask);

    for (int number = 1; number < HEFT_CL_STANDARD_SIGNALS; number++)
        sigaction(number, NULL, &saved->handlers[number]);
}

void heft_cl_restore_state(const heft_cl_saved_state *saved)
{
    for (int number = 1; number < HEFT_CL_STANDARD_SIGNALS; number++) {
        /* PoCL needs its own, since OpenCL lets a kernel divide an integer by zero. */
        if (number == SIGFPE)
            continue;
        const struct sigaction *before = &saved->handlers[number];
        struct sigaction now;
        if (sigaction(number, NULL, &now) == 0 && now.sa_handler != before->sa_handler)
            sigaction(number, before, NULL);
    }
    pthread_sigmask(SIG_SETMASK, &saved->mask, NULL);
    fesetenv(&saved->float_mode);
}
