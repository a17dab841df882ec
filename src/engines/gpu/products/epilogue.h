/* The epilogue of a MatMul or a Conv, for any engine that runs on a GPU. */
#ifndef HEFT_ENGINES_GPU_PRODUCTS_EPILOGUE_H
#define HEFT_ENGINES_GPU_PRODUCTS_EPILOGUE_H

#include "engines/gpu/gpu.h"
#include "engines/gpu/products/epilogue_params.h"
#include "ops/elementwise/activation.h"

/* The inputs of MatMul, Conv and their fused forms that follow the two factors. */
enum {
    HEFT_GPU_BIAS = 2,
    HEFT_GPU_RESIDUAL = 3
};

extern const heft_source heft_gpu_finish_source;

static inline heft_gpu_epilogue heft_gpu_epilogue_make(float scale, heft_activation activation)
{
    return (heft_gpu_epilogue){scale, (int32_t)activation.kind, activation.alpha, activation.beta};
}

/* The address of a bias or a residual; NULL if it is absent or empty. */
static inline const void *heft_gpu_addend(const heft_site *site, int input)
{
    const heft_array *addend = heft_optional_input(&site->call, input);
    return addend ? addend->data : NULL;
}

typedef struct heft_gpu_finish_operands {
    const void *sums; /* NULL if the one part is already in `y` */
    const void *bias; /* may be NULL, as may the residual, which lies as `y` does */
    const void *residual;
    void *y;
} heft_gpu_finish_operands;

/* For `prepare`: puts the function that heft_gpu_finish launches in a slot of the site's. */
heft_status heft_gpu_prepare_finish(heft_site *site, int slot);

heft_status heft_gpu_finish(const heft_site *site, int slot, const heft_gpu_finish_params *params,
                            heft_gpu_finish_operands operands);

#endif
