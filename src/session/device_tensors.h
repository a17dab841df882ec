/* Callers' tensors on devices, and outputs that stay there. */
#ifndef HEFT_SESSION_DEVICE_TENSORS_H
#define HEFT_SESSION_DEVICE_TENSORS_H

#include "devices/buffer.h"
#include "select/selector.h"

/* A caller's device memory that a driver has mapped to an address, until heft_disown. Starts
 * zeroed. */
typedef struct heft_adoption {
    const heft_device *device;
    void *memory;
} heft_adoption;

/* Completes the array that heft_tensor_to_array gave, if the tensor is on a device. */
heft_status heft_adopt(const heft_selector *selector, const heft_tensor *tensor, heft_array *array,
                       heft_adoption *adoption, heft_error *error);
void heft_disown(heft_adoption *adoption);

/* By a name such as "cuda:0", among all of the machine's. */
heft_status heft_find_gpu(const char *name, const heft_device **gpu, heft_error *error);

/* Gives the tensor the array's device and data, as DLPack has them. */
void heft_locate(const heft_array *array, heft_tensor *tensor);

#endif
