/* The two kinds of capsule that a __dlpack__ method gives. */
#ifndef HEFT_PYTHON_CAPSULE_H
#define HEFT_PYTHON_CAPSULE_H

#include "core.h"

#include <dlpack/dlpack.h>

#define HEFT_LEGACY_CAPSULE "dltensor"
#define HEFT_VERSIONED_CAPSULE "dltensor_versioned"

/* Headers before DLPack 1.0, such as Debian 12's, lack the versioned kind. */
#ifndef DLPACK_MAJOR_VERSION
typedef struct DLManagedTensorVersioned {
    struct {
        uint32_t major;
        uint32_t minor;
    } version;
    void *manager_ctx;
    void (*deleter)(struct DLManagedTensorVersioned *self);
    uint64_t flags;
    DLTensor dl_tensor;
} DLManagedTensorVersioned;
#endif

enum {
    HEFT_DLPACK_MAJOR = 1,
    HEFT_DLPACK_MINOR = 1,
    HEFT_DLPACK_PADDED = 1 << 2 /* a flag: elements narrower than a byte take a byte each */
};

_Static_assert(sizeof(heft_tensor) == sizeof(DLTensor) &&
                   offsetof(heft_tensor, type) == offsetof(DLTensor, dtype) &&
                   offsetof(heft_tensor, byte_offset) == offsetof(DLTensor, byte_offset),
               "a heft_tensor is a DLTensor");

#endif
