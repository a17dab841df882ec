/* What the kernels that run typed.cl share. Their state is a typed_params. */
#ifndef HEFT_ENGINES_GPU_ELEMENTS_TYPED_LAUNCH_H
#define HEFT_ENGINES_GPU_ELEMENTS_TYPED_LAUNCH_H

#include "engines/gpu/elements/elements.h"
#include "engines/gpu/elements/typed_params.h"

/* The types that the program computes with. Its integers are int64, which uint64 does not fit, so
 * that type can be converted and counted in, and no more. */
enum {
    HEFT_TYPED_INTEGERS = HEFT_BYTE_TYPES | HEFT_I16 | HEFT_U16 | HEFT_I32 | HEFT_U32 | HEFT_I64,
    HEFT_TYPED_FLOATS = HEFT_F32 | HEFT_F16 | HEFT_BF16,
    HEFT_TYPED_NUMBERS = HEFT_TYPED_INTEGERS | HEFT_U64 | HEFT_TYPED_FLOATS | HEFT_TRUTH,
};

heft_status heft_typed_prepare(heft_site *site, heft_weights *weights);

/* Fills the state. Each input broadcasts to the output, and is the call's own input of that number,
 * or a counter, or NULL for zeros. */
typed_params *heft_typed_bind(heft_site *site, typed_operation operation, int setting,
                              const heft_array *const inputs[TYPED_INPUTS]);

/* An input that is not loaded, and whose value is the sum of its coordinates times its strides,
 * which start as zeros. */
heft_array heft_typed_counter(const heft_array *shape);

heft_status heft_typed_run(const heft_site *site);

#endif
