/* A copy between any strides, for the kernels that are made of such copies. */
#ifndef HEFT_ENGINES_GPU_ELEMENTS_COPY_H
#define HEFT_ENGINES_GPU_ELEMENTS_COPY_H

#include "engines/gpu/elements/elements.h"
#include "engines/gpu/elements/move_params.h"

/* The functions that a copy uses, and the slot that it leaves free. */
enum {
    COPY_SLOT,
    TRANSPOSE_SLOT,
    SLOT_AFTER_COPY
};

typedef struct copy_plan {
    bool transposes;
    union {
        copy_params direct;
        transpose_params tiled;
    };
} copy_plan;

heft_status heft_copy_prepare(heft_site *site, heft_weights *weights);

/* For arrays of one shape, which is not empty. */
void heft_copy_plan_arrays(copy_plan *plan, const heft_array *to, const heft_array *from);

heft_status heft_copy_launch(const heft_site *site, const copy_plan *plan, void *to,
                             const void *from);

/* `run` for a kernel whose state is a plan to copy input 0 to output 0. */
heft_status heft_copy_run(const heft_site *site);

#endif
