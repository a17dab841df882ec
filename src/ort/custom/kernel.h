/* One node of a custom operator. */
#ifndef HEFT_ORT_CUSTOM_KERNEL_H
#define HEFT_ORT_CUSTOM_KERNEL_H

#include "ops/op.h"
#include "ort/env.h"
#include "ort/value.h"

/* A copy of the node, since a kernel may keep this for as long as it lasts. */
struct OrtKernelInfo {
    _Atomic int references;
    heft_arena arena;
    OrtLogger logger;
    heft_node node; /* with only its names, opset and attributes */
    heft_port *inputs;
    heft_port *outputs;

    /* For each input, made when it is asked for. That is only while the kernel is created, when
     * `original` is set. */
    OrtValue **constants;
    const heft_node *original;
};

heft_status heft_ort_describe_node(const heft_node *node, const OrtLogger *logger,
                                   OrtKernelInfo **info, heft_error *error);

typedef struct heft_ort_kernel {
    const OrtCustomOp *op;
    OrtKernelInfo *info;
    void *own; /* what the operator made */
} heft_ort_kernel;

/* The `compute` of a heft_custom_op. */
heft_status heft_ort_compute(void *kernel, const heft_call *call);

/* That of an input or output at any place, where the last may be variadic. */
OrtCustomOpInputOutputCharacteristic heft_ort_output_kind(const OrtCustomOp *op, size_t index);

#endif
