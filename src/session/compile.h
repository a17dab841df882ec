/* Making a plan file from the plans that runs have needed. No other thread may use the model
 * meanwhile. This is for the command; none of it is public. */
#ifndef HEFT_SESSION_COMPILE_H
#define HEFT_SESSION_COMPILE_H

#include <stdio.h>

#include "base/error.h"

typedef struct heft_compiler heft_compiler;

typedef struct heft_compiler_tally {
    int plans;
    int steps;
    size_t weight_bytes;
    size_t file_bytes;
} heft_compiler_tally;

heft_status heft_compiler_create(const heft_model *model, heft_compiler **compiler,
                                 heft_error *error);
void heft_compiler_destroy(heft_compiler *compiler); /* accepts NULL */

/* Takes in the plans that the model has now. It keeps only a few, so call this after each run. */
heft_status heft_compiler_collect(heft_compiler *compiler, heft_error *error);

/* Once, after the last run: does all that can fail, apart from writing. */
heft_status heft_compiler_finish(heft_compiler *compiler, heft_compiler_tally *tally,
                                 heft_error *error);

/* To a stream that has just been opened. Errors are left in it. */
void heft_compiler_write(const heft_compiler *compiler, FILE *stream);

#endif
