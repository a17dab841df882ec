/* The plans of a model's segments: a few for each, shared by all its contexts.
 *
 * A plan is immutable. What changes while it is cached, such as its place in the list and the count
 * of its users, is in a heft_cached_plan, which the planner's lock guards. */
#ifndef HEFT_PLAN_CACHE_H
#define HEFT_PLAN_CACHE_H

#include "base/threads/lock.h"
#include "plan/bind/binding.h"
#include "plan/file/compiled.h"

/* It lasts as long as its plan, which is destroyed when the last user drops it. */
typedef struct heft_cached_plan {
    heft_plan *plan;
    uint64_t bucket;
    uint64_t generation; /* the planner's, when the plan was decided */

    struct heft_cached_plan *next;
    int users; /* the segment's list, bindings, and writers of plan files */
} heft_cached_plan;

typedef struct heft_planner {
    heft_lock lock; /* guards the weights, and every segment's list of plans */
    const heft_selector *selector;
    const char
        *_Atomic layers; /* what `tolerance` has been spent on, or NULL; see select/precisions.h */
    heft_weights *weights;
    heft_model_files files;
    heft_compiled *compiled; /* NULL without a plan file */
    heft_checksum checksum;  /* of the files, if there is a tolerance */
    _Atomic bool tolerance_checked;
    _Atomic bool rules_checked;  /* for selecting nothing */
    _Atomic uint64_t generation; /* goes up when plans are forgotten */
} heft_planner;

/* The planner must be released whether or not this succeeds. */
heft_status heft_planner_init(heft_planner *planner, const heft_settings *settings,
                              const heft_platform *platform, heft_arena *arena, heft_error *error);
void heft_planner_release(heft_planner *planner);

/* Tells it where the model's constants lie, and opens the plan file if the options name one. The
 * files are borrowed. */
heft_status heft_planner_use_files(heft_planner *planner, const heft_file *files, int count,
                                   heft_error *error);

/* Warns, once, of a tolerance that has not been tuned for. Under `strict` that is an error. */
heft_status heft_planner_check_tolerance(heft_planner *planner, heft_error *error);

/* Between these two, any of the model's constants may be read without the lock; see
 * weights/weights.h. The caller does not hold the lock. */
heft_status heft_planner_pin_originals(heft_planner *planner, heft_error *error);
void heft_planner_unpin_originals(heft_planner *planner);

static inline const heft_selector *heft_planner_selector(const heft_planner *planner,
                                                         const heft_segment *segment)
{
    return segment->selector ? segment->selector : planner->selector;
}

/* The layers' errors were measured on the planner's own devices, so they hold only for those. */
static inline const char *heft_planner_layers(const heft_planner *planner,
                                              const heft_selector *selector)
{
    return selector == planner->selector ? planner->layers : NULL;
}

/* Takes one more input into a bucket. Inputs share a bucket when their ranks are equal and their
 * sizes lie between the same powers of four. */
uint64_t heft_widen_bucket(uint64_t bucket, const heft_array *input);

/* Whether the binding has a plan that has not been forgotten. It may have left the cache. */
static inline bool heft_planner_is_current(const heft_planner *planner, const heft_binding *binding)
{
    return binding->cached && binding->cached->generation == planner->generation;
}

/* Makes the binding valid for this job: with its own plan if that fits, or a cached one, or a new
 * one. Adds the time spent deciding to `decide_us`. */
heft_status heft_planner_bind(heft_planner *planner, const heft_job *job, heft_binding *binding,
                              heft_workspace *workspace, double *decide_us);

/* Gives up one use of a plan, which may be NULL. The caller holds the lock. */
void heft_planner_drop(heft_planner *planner, heft_cached_plan *cached);

/* Releases the binding, and its use of its plan. */
void heft_planner_unbind(heft_planner *planner, heft_binding *binding);

/* Empties the caches of the program's segments. A plan in use lasts until its context next runs.
 * The caller holds the lock. */
void heft_planner_forget(heft_planner *planner, const heft_program *program);

#endif
