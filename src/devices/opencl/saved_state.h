/* Keeps the program and a driver that is starting from disturbing each other.
 *
 * A driver's threads inherit the caller's signal mask and floating-point mode. A driver built on
 * LLVM also replaces the handlers of a dozen signals, among them SIGINT. So these are saved and set
 * to safe values before the driver starts, and restored afterwards. */
#ifndef HEFT_DEVICES_OPENCL_SAVED_STATE_H
#define HEFT_DEVICES_OPENCL_SAVED_STATE_H

#include <fenv.h>
#include <signal.h>

enum {
    HEFT_CL_STANDARD_SIGNALS = 32
};

typedef struct heft_cl_saved_state {
    fenv_t float_mode;
    sigset_t mask;
    struct sigaction handlers[HEFT_CL_STANDARD_SIGNALS];
} heft_cl_saved_state;

void heft_cl_save_state(heft_cl_saved_state *saved);
void heft_cl_restore_state(const heft_cl_saved_state *saved);

#endif
