/* Tries kernels on one node, outside any plan.
 *
 *     heft_trial_open(&trial, node, inputs, share, error);
 *     for (each kernel and tuning that heft_trial_rejects lets through) {
 *         heft_trial_start(&trial, kernel, tuning, weights);
 *         heft_trial_run(&trial);              // as often as wanted
 *         heft_trial_error(&trial, &distance);
 *     }
 *     heft_trial_close(&trial);
 */
#ifndef HEFT_TUNE_TRIAL_H
#define HEFT_TUNE_TRIAL_H

#include "engines/kernel.h"
#include "ops/random/streams.h"

typedef struct heft_trial {
    heft_site site; /* once started, with the operands as the kernel has them */

    heft_arena arena;
    heft_arena scratch;
    heft_random_source random;
    const heft_array *const *given;
    const heft_array **inputs; /* the site's */
    heft_array *converted;
    heft_array *const *expected; /* NULL until the reference has run */

    const heft_kernel *kernel; /* NULL unless started */
    heft_weights *weights;
    struct heft_trial_block *blocks; /* each of its exact size, so a sanitizer sees an overrun */
    int block_count;

    /* On a device. */
    heft_queue queue;
    void *events[2];
    heft_array *fetched; /* the host's copies of the outputs */
} heft_trial;

/* Runs the shape rule of a resolved node of a computed operator. `inputs` has an array for each
 * input, constants too, with any strides; it and `error` are borrowed. Close the trial even if this
 * fails, and do not move it. To try kernels that narrow, then set `site.precision`. */
heft_status heft_trial_open(heft_trial *trial, const heft_node *node,
                            const heft_array *const *inputs, heft_share share, heft_error *error);
void heft_trial_close(heft_trial *trial);

/* Optional, before any kernel is tried: runs kernels on this device, which may be NULL. */
heft_status heft_trial_move(heft_trial *trial, const heft_device *device, const char *code_folder);

/* Gives the tunings to try, the all-zero one first; none if the kernel is for other operators.
 * This and the next two functions end the current kernel's turn. */
int heft_trial_tunings(heft_trial *trial, const heft_kernel *kernel,
                       heft_tuning tunings[HEFT_MAX_TUNINGS + 1]);

/* NULL if the kernel can compute the node, else why not. */
const char *heft_trial_rejects(heft_trial *trial, const heft_kernel *kernel, heft_tuning tuning);

/* Converts the inputs that the kernel wants otherwise, allocates, prepares and binds. `weights`
 * must outlast the turn. */
heft_status heft_trial_start(heft_trial *trial, const heft_kernel *kernel, heft_tuning tuning,
                             heft_weights *weights);

/* On a device this waits, and fetches the outputs. */
heft_status heft_trial_run(heft_trial *trial);

/* The time of one run on a device, by its own clock, as the mean of `repeats` in a row. */
heft_status heft_trial_time(heft_trial *trial, int repeats, double *us);

/* Fills the outputs with this byte and the scratch with NaNs, which spread to what reads them. */
heft_status heft_trial_poison(heft_trial *trial, int byte);

/* On the host, in the kernel's layout, until its turn ends. NULL if absent. */
static inline const heft_array *heft_trial_output(const heft_trial *trial, int index)
{
    const heft_array *output = heft_output(&trial->site.call, index);
    return output && trial->site.device ? &trial->fetched[index] : output;
}

/* Runs the reference kernel, for `expected`, which other trials of the same inputs may borrow. */
heft_status heft_trial_expect(heft_trial *trial);

/* The largest heft_array_error of an output against the reference kernel's, or for an operator
 * that rounds, the mean error. */
heft_status heft_trial_error(heft_trial *trial, double *distance);

#endif
