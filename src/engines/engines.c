#include "engines/engines.h"

#include "engines/gpu/engine.h"
#include "engines/simd/engine.h"
#include "engines/vendor/clblast/engine.h"
#include "engines/vendor/cublas/engine.h"
#include "engines/vendor/cudnn/engine.h"
#include "engines/vendor/dnnl/engine.h"

static const heft_kernel *const *reference_kernels(heft_isa isa)
{
    (void)isa;
    static const heft_kernel *const kernels[] = {&heft_reference_kernel, NULL};
    return kernels;
}

const heft_engine heft_reference_engine = {"reference", reference_kernels};

const heft_engine *const heft_engines[] = {
    &heft_simd_engine, &heft_dnnl_engine,    &heft_cudnn_engine,     &heft_cublas_engine,
    &heft_gpu_engine,  &heft_clblast_engine, &heft_reference_engine, NULL,
};
