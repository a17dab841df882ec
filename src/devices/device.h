/* Where kernels run: memory, queues, events and compiled code, behind one interface.
 *
 * A device is a name, its limits and a heft_driver, which each kind (CPU, CUDA, OpenCL) fills in.
 * Planning and execution see no more than that, so a new kind needs no change to them. A driver
 * loads its vendor's library at run time; registry.h finds the devices.
 *
 * Devices last for the process, and any thread may use them. One thread at a time uses a queue or
 * an event. An address in a device's memory allows arithmetic, but only the host's may be read.
 * Where an array, a node or a site names a device, NULL is the host. */
#ifndef HEFT_DEVICES_DEVICE_H
#define HEFT_DEVICES_DEVICE_H

#include <stdbool.h>

#include "base/error.h"
#include "base/numbers/precision.h"

/* DLPack's codes, which also serve as bits. */
typedef enum heft_device_kind {
    HEFT_CPU = 1,
    HEFT_CUDA = 2,
    HEFT_OPENCL = 4,
} heft_device_kind;

typedef struct heft_device_limits {
    int compute_units;
    int group_size;     /* the most work items in a group */
    size_t local_bytes; /* of a group's shared memory */
    size_t memory_bytes;
    unsigned precisions;    /* a bit for each heft_precision that it has hardware for */
    bool is_host_processor; /* a CPU behind OpenCL */
} heft_device_limits;

typedef struct heft_device {
    const char *name; /* as rules spell it: "cpu", "cuda:0" */

    /* What the hardware is, for people and for the key of stored measurements. */
    const char *(*hardware)(const struct heft_device *device);

    /* Engines to use, in order, where neither a rule nor a measurement decides. NULL, or ending
     * with NULL. */
    const char *const *engine_order;

    heft_device_kind kind;
    int index; /* among its kind, as in its name */
    heft_device_limits limits;
    const struct heft_driver *driver;
    void *own;       /* the driver's */
    uint32_t vendor; /* its maker's PCI code, where OpenCL gives one */
} heft_device;

extern const heft_device heft_cpu_device;

/* A vendor library's handle that belongs to one queue, made by its engine on first use. */
typedef enum heft_queue_extra {
    HEFT_QUEUE_CUDNN,
    HEFT_QUEUE_CUBLAS,
    HEFT_QUEUE_CLBLAST,
    HEFT_QUEUE_EXTRAS
} heft_queue_extra;

/* Runs its work in order, asynchronously to the host. */
typedef struct heft_queue {
    const heft_device *device; /* NULL unless open */
    void *handle;              /* a CUstream, a cl_command_queue */
    void *own;                 /* the driver's */
    struct {
        void *handle;
        void (*release)(void *handle);
    } extras[HEFT_QUEUE_EXTRAS];
} heft_queue;

typedef enum heft_direction {
    HEFT_TO_DEVICE,
    HEFT_TO_HOST,
    HEFT_WITHIN_DEVICE,
} heft_direction;

/* A program in the dialect of prelude.cl. All three strings are static. */
typedef struct heft_source {
    const char *name;
    const char *text;
    const char *defines; /* as in "-DROWS=4 -DCOLUMNS=8"; may be empty */
} heft_source;

/* Compiled code, from heft_alloc. */
typedef struct heft_code {
    void *bytes;
    size_t size;
} heft_code;

enum {
    HEFT_MAX_LAUNCH_BUFFERS = 12,
    HEFT_MAX_LAUNCH_PARAMS = 768 /* bytes: OpenCL promises 1024 for all arguments together */
};

/* The function takes a BUFFER (see prelude.cl) for each buffer, then one struct by value. */
typedef struct heft_launch {
    void *function;
    int64_t groups[3]; /* 0 counts as 1, here and below. The last two are at most 65535. */
    int group_size[3];
    const void *buffers[HEFT_MAX_LAUNCH_BUFFERS]; /* the device's addresses, or NULL */
    int buffer_count;
    const void *params;
    size_t params_size;
} heft_launch;

/* Called on some thread of the driver's, so it must be quick and must not call any driver. */
typedef void heft_completion(void *user, bool succeeded);

typedef struct heft_driver {
    /* Aligned to HEFT_ALIGNMENT at least. Running out is HEFT_OUT_OF_MEMORY. */
    heft_status (*allocate)(const heft_device *device, size_t bytes, void **memory,
                            heft_error *error);
    void (*free)(const heft_device *device, void *memory);

    /* Host memory that the device copies to and from quickly, and without holding up the host. */
    heft_status (*allocate_staging)(const heft_device *device, size_t bytes, void **memory,
                                    heft_error *error);
    void (*free_staging)(const heft_device *device, void *memory);

    /* `open_queue` is given a queue with only its device set. */
    heft_status (*open_queue)(heft_queue *queue, heft_error *error);
    void (*close_queue)(heft_queue *queue);
    heft_status (*finish)(heft_queue *queue, heft_error *error);
    bool (*is_idle)(heft_queue *queue);

    /* Waits for other libraries' queues too. NULL unless they can share the device's memory. */
    heft_status (*finish_all)(const heft_device *device, heft_error *error);

    /* Both sides must be left alone until the queue has got past the copy. */
    heft_status (*copy)(heft_queue *queue, heft_direction direction, void *to, const void *from,
                        size_t bytes, heft_error *error);

    /* Calls back, once, when everything now on the queue has finished or failed. Not after a
     * failure of this call itself. */
    heft_status (*notify)(heft_queue *queue, heft_completion *completion, void *user,
                          heft_error *error);

    /* An event marks the point that a queue had been filled to when it was last recorded. `follow`
     * holds back a queue of the same device until then, without holding up the host. `elapsed`
     * waits for `end`, and needs events that were created `timed`. */
    heft_status (*create_event)(const heft_device *device, bool timed, void **event,
                                heft_error *error);
    void (*destroy_event)(const heft_device *device, void *event);
    heft_status (*record)(heft_queue *queue, void *event, heft_error *error);
    heft_status (*follow)(heft_queue *queue, void *event, heft_error *error);
    heft_status (*elapsed)(const heft_device *device, void *start, void *end, double *us,
                           heft_error *error);

    /* Absent on the CPU; see code.h. `compiler` names the compiler, its version and its target, for
     * the key of stored code. `compile` also gives code for `load`, unless `code` is NULL. Modules
     * and functions last for the process. */
    heft_status (*compiler)(const heft_device *device, const char **name, heft_error *error);
    heft_status (*compile)(const heft_device *device, const heft_source *source, void **module,
                           heft_code *code, heft_error *error);
    heft_status (*load)(const heft_device *device, const heft_code *code, void **module,
                        heft_error *error);
    heft_status (*find)(const heft_device *device, void *module, const char *entry, void **function,
                        heft_error *error);
    heft_status (*launch)(heft_queue *queue, const heft_launch *launch, heft_error *error);

    /* Optional. What is put on a queue between the first two is not done, but kept for `replay`.
     * `end_capture` must follow `begin_capture` even after a failure. */
    heft_status (*begin_capture)(heft_queue *queue, heft_error *error);
    heft_status (*end_capture)(heft_queue *queue, void **recording, heft_error *error);
    heft_status (*replay)(heft_queue *queue, void *recording, heft_error *error);
    void (*destroy_recording)(const heft_device *device, void *recording);

    /* Optional, for a device whose addresses are not what DLPack's `data` holds. `adopt` gives an
     * address for the start of a caller's memory, of which `bytes` will be used, until `disown`.
     * `locate` does the reverse, for any address of the device. */
    heft_status (*adopt)(const heft_device *device, void *handle, size_t bytes, void **memory,
                         heft_error *error);
    void (*disown)(const heft_device *device, void *memory);
    void (*locate)(const heft_device *device, const void *address, void **handle, size_t *offset);
} heft_driver;

/* "cpu", "cuda" or "opencl". */
const char *heft_device_kind_name(heft_device_kind kind);

/* Whether "cuda:0", or "cuda", means this device. */
bool heft_device_answers_to(const heft_device *device, const char *name);

/* A GPU's driver does not survive fork: in the child this fails, and nothing else may be called but
 * the functions below, which check it. A driver calls heft_devices_note_use when it starts. */
heft_status heft_device_check(const heft_device *device, heft_error *error);
bool heft_device_is_inherited(const heft_device *device);
void heft_devices_note_use(heft_device_kind kind);

/* `device` may be NULL, and so may the memory to free. A size of zero is allowed. */
heft_status heft_device_allocate(const heft_device *device, size_t bytes, void **memory,
                                 heft_error *error);
void heft_device_free(const heft_device *device, void *memory);

/* Closing waits for the queue's work, and does nothing to a zeroed queue. */
heft_status heft_queue_open(heft_queue *queue, const heft_device *device, heft_error *error);
void heft_queue_close(heft_queue *queue);

/* Copies, and waits for it. */
heft_status heft_device_transfer(const heft_device *device, heft_direction direction, void *to,
                                 const void *from, size_t bytes, heft_error *error);

static inline heft_status heft_queue_finish(heft_queue *queue, heft_error *error)
{
    return queue->device->driver->finish(queue, error);
}

static inline heft_status heft_queue_copy(heft_queue *queue, heft_direction direction, void *to,
                                          const void *from, size_t bytes, heft_error *error)
{
    return bytes ? queue->device->driver->copy(queue, direction, to, from, bytes, error) : HEFT_OK;
}

#endif
