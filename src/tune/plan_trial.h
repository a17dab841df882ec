/* A plan of the tuner's own, bound to a job's inputs and ready to run. */
#ifndef HEFT_TUNE_PLAN_TRIAL_H
#define HEFT_TUNE_PLAN_TRIAL_H

#include "tune/tuner.h"

typedef struct heft_plan_trial {
    heft_tuner *tuner;
    const heft_job *job;
    heft_plan *plan;
    heft_binding binding;
    heft_arena outputs;
} heft_plan_trial;

/* Close it whether or not this succeeds. */
heft_status heft_plan_trial_open(heft_plan_trial *plan_trial, heft_tuner *tuner,
                                 const heft_job *job, const heft_strategy *strategy);
void heft_plan_trial_close(heft_plan_trial *plan_trial); /* accepts a zeroed one */

/* Runs the first `count` of the binding's runs. `times` may be NULL; otherwise it gets each one's
 * microseconds. `done` says how many succeeded. */
heft_status heft_plan_trial_run(heft_plan_trial *plan_trial, int count, double *times, int *done);

/* The microseconds of a whole run. */
heft_status heft_plan_trial_time(heft_plan_trial *plan_trial, double *us);

/* The row for a candidate's time at one of its steps. A field is NULL if memory runs out. */
heft_row heft_step_row(const heft_selector *selector, const heft_bound_step *step,
                       const heft_candidate *candidate, double us, heft_arena *arena);

#endif
