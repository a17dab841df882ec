/* Checks and times the kernels that could run one step. */
#ifndef HEFT_TUNE_COMPARE_KERNELS_H
#define HEFT_TUNE_COMPARE_KERNELS_H

#include "tune/plan_trial.h"

/* Whether a candidate takes part. */
bool heft_is_worth_timing(const heft_candidate *candidate);

/* Checks and times the candidates of the plan's run `index`, and adds the outcome to the
 * measurements. Timing stops after about `slice_us`, and everything at `deadline_us`. */
heft_status heft_compare_kernels(heft_plan_trial *plan_trial, int index, double slice_us,
                                 double deadline_us);

#endif
