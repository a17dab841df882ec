/* Finds which of a program's constants only kernels read, so that packings can replace them. */
#ifndef HEFT_PLAN_PARTITION_CONSTANT_USES_H
#define HEFT_PLAN_PARTITION_CONSTANT_USES_H

#include "plan/partition/program.h"
#include "weights/originals.h"

/* Adds each of its large constants to the originals. */
heft_status heft_note_constant_uses(const heft_program *program, heft_originals *originals,
                                    heft_error *error);

#endif
