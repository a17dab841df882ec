/* Element-wise arithmetic, and moving elements about. */
#include "engines/gpu/elements/elements.h"

extern const char heft_formula_cl[];
extern const char heft_typed_cl[];
extern const char heft_move_cl[];

const heft_source heft_gpu_formula_source = {"formula", heft_formula_cl, ""};
const heft_source heft_gpu_typed_source = {"typed", heft_typed_cl, ""};
const heft_source heft_gpu_move_source = {"move", heft_move_cl, ""};

static const heft_kernel *const kernels[] = {
    &heft_gpu_formula,
    &heft_gpu_batch_norm,
    &heft_gpu_typed,
    &heft_gpu_cast,
    &heft_gpu_generate,
    &heft_gpu_trilu,
    &heft_gpu_reorder,
    &heft_gpu_rearrange,
    &heft_gpu_concat,
    &heft_gpu_gather,
    &heft_gpu_scatter,
    &heft_gpu_pad,
    NULL,
};

static const heft_source *const sources[] = {&heft_gpu_formula_source, &heft_gpu_typed_source,
                                             &heft_gpu_move_source, NULL};

const heft_gpu_family heft_gpu_elements = {kernels, sources};
