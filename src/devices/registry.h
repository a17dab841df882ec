/* Finds devices, by name or by what the machine has.
 *
 * Devices come in families, one for each vendor's interface. Loading a family's library is slow, so
 * it happens only when a device is named, or when `auto` has seen a device node that it could
 * drive. */
#ifndef HEFT_DEVICES_REGISTRY_H
#define HEFT_DEVICES_REGISTRY_H

#include "devices/device.h"
#include "options/options.h"

enum {
    HEFT_MAX_DEVICES = 32
};

typedef struct heft_device_list {
    const heft_device *items[HEFT_MAX_DEVICES]; /* none twice */
    int count;
} heft_device_list;

static inline bool heft_device_list_holds(const heft_device_list *list, const heft_device *device)
{
    for (int i = 0; i < list->count; i++)
        if (list->items[i] == device)
            return true;
    return false;
}

typedef struct heft_device_family {
    const char *name; /* "cuda" */

    /* Whether the machine has a device node that this family could drive. Loads nothing. */
    bool (*is_present)(void);

    /* Loads the family's library, once, and gives its devices: at least one, or else an error that
     * says what to do. Starts none of them. */
    heft_status (*list)(heft_device_list *list, heft_error *error);

    /* Optional. Whether `list` failed only because nothing is installed, which is no fault where a
     * device node need not mean a GPU for computing. */
    bool (*lacks_software)(void);
} heft_device_family;

extern const heft_device_family heft_cuda_family;
extern const heft_device_family heft_opencl_family;

/* CUDA and OpenCL, then NULL. */
extern const heft_device_family *const heft_device_families[];

/* Adds to the list what a name means: "cpu", "cuda:1", or all the GPUs of "cuda". A family's name
 * means its host processors only if it has no GPU. A device that is missing is an error. */
heft_status heft_devices_add_named(const heft_device_family *const *families, const char *name,
                                   heft_device_list *list, heft_error *error);

/* Why auto would skip one of the family's devices without testing it, given those that it has taken
 * already; or NULL. */
const char *heft_devices_objection(const heft_device_family *family, const heft_device *device,
                                   const heft_device_list *taken);

/* Whether the `devices` option is auto. */
bool heft_devices_are_automatic(const heft_settings *settings);

/* The devices of the `devices` option, in its order. auto gives the CPU, and loads nothing. */
heft_status heft_devices_choose(const heft_device_family *const *families,
                                const heft_settings *settings, heft_device_list *list,
                                heft_error *error);

/* What auto may try: each GPU that passes its self-test, then the CPU. A GPU that cannot be used
 * is a warning, or under `strict` an error. `code_folder` is as for heft_device_function. */
heft_status heft_devices_find_working(const heft_device_family *const *families,
                                      const heft_settings *settings, const char *code_folder,
                                      heft_device_list *list, heft_error *error);

#endif
