/* What the public functions share.
 *
 * A public function checks its arguments, looks up names, calls the layer that does the work, and
 * hands any failure to the caller. Only here may an error pointer be NULL. The layers below call
 * none of the functions in this folder. */
#ifndef HEFT_API_BOUNDARY_H
#define HEFT_API_BOUNDARY_H

#include "base/error.h"

/* Hands a failure to the caller, whose error may be NULL. Returns `status`. */
static inline heft_status heft_report(heft_status status, const heft_error *cause,
                                      heft_error *error)
{
    return error ? heft_forward_error(status, cause, error) : status;
}

/* Fails, naming the function. `error` may be NULL. */
static inline heft_status heft_null_argument(const char *function, heft_error *error)
{
    if (error)
        heft_error_set(error, HEFT_BAD_ARGUMENT, "%s was given a null pointer", function);
    return HEFT_BAD_ARGUMENT;
}

/* Fails while a run that heft_context_start began is in progress. `error` may be NULL. */
heft_status heft_check_idle(const heft_context *context, heft_error *error);

#endif
