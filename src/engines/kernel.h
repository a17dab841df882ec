/* A kernel: one way to compute some nodes. Selection, the tuner and the tests all walk the same
 * table of them.
 *
 * Its entry declares the operators and types that it is for (signature.h). heft checks those, and
 * then asks the kernel about the rest.
 *
 * A kernel is chosen, and prepared, for one set of shapes, and then bound to any others that it
 * accepts. From one binding to the next the types, ranks, attributes and constants stay the same.
 * Its result must not depend on how many workers turn up.
 *
 * On a GPU, operands and scratch are in the device's memory, and `run` only puts work on the site's
 * queue. Two kinds of input stay on the host: the operator's `shape_inputs`, which `bind` may read,
 * and HEFT_PACKED ones. heft_constant_input always gives the host's copy. */
#ifndef HEFT_ENGINES_KERNEL_H
#define HEFT_ENGINES_KERNEL_H

#include "base/numbers/precision.h"
#include "base/system/cpu.h"
#include "base/system/float_mode.h"
#include "base/threads/pool.h"
#include "devices/device.h"
#include "engines/signature.h"
#include "graph/layout.h"
#include "ops/op.h"
#include "weights/weights.h"

enum {
    HEFT_MAX_KNOBS = 4,
    HEFT_MAX_TUNINGS = 16,
    HEFT_MAX_PACKED = 4,
    HEFT_MAX_FUNCTIONS = 3
};

/* Values for a kernel's knobs. 0 leaves a knob to the kernel's own judgement. */
typedef struct heft_tuning {
    int knobs[HEFT_MAX_KNOBS];
} heft_tuning;

/* What `prepare` leaves for the later calls. Every context shares it, so they only read it. */
typedef struct heft_prepared {
    const void *packed[HEFT_MAX_PACKED]; /* from heft_pack; released with the plan */
    void *functions[HEFT_MAX_FUNCTIONS]; /* from heft_device_function */
    void *own;                           /* anything else; see `release` */
} heft_prepared;

/* A kernel at work on one node. Only `run` may read the data of inputs, apart from constants. */
typedef struct heft_site {
    heft_call call;
    heft_share share;
    heft_tuning tuning;
    heft_precision precision; /* what the user allows a kernel that narrows to compute in */
    bool narrows; /* the kernel's `narrows`, for code that it shares with a float32 kernel */
    heft_prepared prepared;

    /* Written by `bind`. The state holds no pointer to an operand's data, which moves. */
    void *state;
    size_t scratch_bytes;
    heft_streams streams; /* optional: weights that it will wait for, which may be fetched ahead */

    void *scratch; /* for `run`: aligned, with undefined contents */

    /* All zero on the host. */
    const heft_device *device;
    const char *code_folder; /* for `prepare`; see devices/code.h */
    heft_queue *queue;       /* for `run` */
    int32_t *fault;          /* for `run`: where the device writes `fault_code` on bad data */
    int32_t fault_code;
} heft_site;

/* NULL unless the input is a constant, which may be strided and unaligned. */
static inline const heft_array *heft_constant_input(const heft_site *site, int index)
{
    const heft_value *value = heft_node_input(site->call.node, index);
    return value ? value->constant : NULL;
}

typedef struct heft_kernel {
    const char *engine;
    const char *name;
    int version; /* raise it when stored measurements of the kernel stop being true */

    /* It computes in the site's `precision`, and rejects a site that has none. */
    bool narrows;
    bool magnifies_rounding; /* its error in that precision is larger than its rivals' */

    /* It sums products of float32 on the CPU, where denormal numbers would make it many times
     * slower. They count as zero while it runs, on every thread that it uses. */
    bool flushes_denormals;

    /* It honours its operators' `aliases`: such an output may have the data of its input. */
    bool works_in_place;

    /* The operators and types that it is for; see HEFT_SIGNATURES. NULL stands for all of them. */
    const heft_signature *signatures;

    /* Optional. NULL if it can compute the site with the site's tuning, else a static string that
     * says why not. Asked at every binding, of a call that fits a signature, has passed the shape
     * rule, and has an output that is not empty. Must not look at strides. */
    const char *(*rejects)(const heft_site *site);

    /* The layouts that it reads and writes; NULL means HEFT_PLAIN throughout. These are asked once,
     * and see the strides that the inputs would have with no conversion, so the kernel can adapt.
     * The plan converts whatever does not comply. Only the first output has a choice. */
    heft_layout (*input_layout)(const heft_site *site, int input);
    heft_layout (*output_layout)(const heft_site *site);

    /* Microseconds, without conversions. Only the order among rivals has to be right. */
    double (*estimate)(const heft_site *site);

    /* Optional: the names of the knobs, and tunings worth measuring besides the all-zero one. */
    const char *knobs[HEFT_MAX_KNOBS];
    int (*tunings)(const heft_site *site, heft_tuning tunings[HEFT_MAX_TUNINGS]);

    /* Optional, once: fills site->prepared from the constants, attributes and tuning. After a
     * failure, as after success, `release` is called if `own` is set. */
    heft_status (*prepare)(heft_site *site, heft_weights *weights);
    void (*release)(void *own);

    /* Optional, for each new shape: fills `state_size` bytes of state and sets `scratch_bytes`, in
     * about a microsecond. Operands have their final strides. */
    size_t state_size;
    heft_status (*bind)(heft_site *site);

    /* Allocates nothing. Not called when every output is empty. */
    heft_status (*run)(const heft_site *site);

    /* What it means when the device writes to the site's `fault`; NULL if it never does. */
    const char *fault;
} heft_kernel;

static inline void heft_assign_site(heft_site *site, const heft_kernel *kernel, heft_tuning tuning)
{
    site->tuning = tuning;
    site->narrows = kernel->narrows;
}

/* The thread must be keeping denormals. Its mode is the same afterwards. */
static inline heft_status heft_kernel_run(const heft_kernel *kernel, const heft_site *site)
{
    if (!kernel->flushes_denormals)
        return kernel->run(site);
    heft_float_mode mode = heft_flush_denormals();
    heft_status status = kernel->run(site);
    heft_set_float_mode(mode);
    return status;
}

/* Runs any operator's reference kernel. */
extern const heft_kernel heft_reference_kernel;

/* Runs heft.Copy. It belongs to no engine, and has no rival and no estimate; see select/links.h. */
extern const heft_kernel heft_copy_kernel;

/* Whether the kernel lists the node's operator. */
bool heft_kernel_serves(const heft_kernel *kernel, const heft_node *node);

/* The first of the kernel's signatures, which it must have, that the call fits; or NULL. */
const heft_signature *heft_kernel_signature(const heft_kernel *kernel, const heft_call *call);

/* NULL if a kernel that serves the site's node can compute the site, else why not: because of its
 * types, or as `rejects` says. */
const char *heft_kernel_rejects(const heft_kernel *kernel, const heft_site *site);

heft_layout heft_kernel_input_layout(const heft_kernel *kernel, const heft_site *site, int input);
heft_layout heft_kernel_output_layout(const heft_kernel *kernel, const heft_site *site);

/* Sets the strides of a call's first output, which may be NULL, or of a copy of it. Under
 * HEFT_OP_ONE_LAYOUT the later outputs follow the first. */
void heft_lay_out_output(heft_array *output, heft_layout layout, const heft_call *call);

/* Gives back what `prepare` took, and zeroes `prepared`. */
void heft_kernel_release(const heft_kernel *kernel, heft_prepared *prepared, heft_weights *weights);

/* The bytes of all of a call's operands, and its arithmetic operations, for estimates. */
double heft_call_bytes(const heft_call *call);
double heft_call_operations(const heft_call *call);

#endif
