/* The epilogue of a MatMul or a Conv, for any engine that runs on a GPU. */
#ifndef HEFT_ENGINES_GPU_PRODUCTS_EPILOGUE_H
#define HEFT_ENGINES_GPU_PRODUCTS_EPILOGUE_H

#include "engines/gpu/gpu.h"
#include "engines/gpu/products/epilogue_params.h"
#include "ops/linalg/epilogue.h"

extern const heft_source heft_gpu_finish_source;

static inline heft_gpu_epilogue heft_gpu_epilogue_make(float scale, heft_activation activation)
{
    return (heft_gpu_epilogue){scale, (int32_t)activation.kind, activation.alpha, activation.beta};
}

static inline heft_gpu_epilogue heft_gpu_epilogue_of(const heft_call *call)
{
    const heft_epilogue_params params = heft_epilogue_params_of(call);
    return heft_gpu_epilogue_make(params.alpha, params.activation);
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
