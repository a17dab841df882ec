/* Outputs that a caller takes over, in the memory that the last step wrote them to. */
#ifndef HEFT_SESSION_TAKEN_OUTPUTS_H
#define HEFT_SESSION_TAKEN_OUTPUTS_H

#include "session/context.h"

/* The context must have this result. */
heft_status heft_take_output(heft_context *context, size_t index, heft_tensor **tensor,
                             heft_error *error);

void heft_release_taken_output(heft_tensor *tensor);

#endif
