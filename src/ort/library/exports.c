/* All that libonnxruntime exports. */
#include "ort/ort.h"

HEFT_API const OrtApiBase *OrtGetApiBase(void);
HEFT_API OrtStatus *OrtSessionOptionsAppendExecutionProvider_CPU(OrtSessionOptions *options,
                                                                 int uses_arena);
HEFT_API OrtStatus *OrtSessionOptionsAppendExecutionProvider_CUDA(OrtSessionOptions *options,
                                                                  int device_id);

const OrtApiBase *OrtGetApiBase(void)
{
    return &heft_ort_api_base;
}

OrtStatus *OrtSessionOptionsAppendExecutionProvider_CPU(OrtSessionOptions *options, int uses_arena)
{
    return uses_arena ? heft_ort_EnableCpuMemArena(options) : heft_ort_DisableCpuMemArena(options);
}

OrtStatus *OrtSessionOptionsAppendExecutionProvider_CUDA(OrtSessionOptions *options, int device_id)
{
    const OrtCUDAProviderOptions cuda = {.device_id = device_id};
    return heft_ort_SessionOptionsAppendExecutionProvider_CUDA(options, &cuda);
}
