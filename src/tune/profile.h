/* What each step of a plan takes among the others. A kernel's own time is its least, with its
 * operands in its own core's cache, so a sum of those is too hopeful. */
#ifndef HEFT_TUNE_PROFILE_H
#define HEFT_TUNE_PROFILE_H

#include "tune/plan_trial.h"

/* A time for each of the binding's runs, from `runs` runs, such that the plan's forecast is
 * `whole_us`. */
heft_status heft_profile_plan(heft_plan_trial *plan_trial, int runs, double whole_us,
                              heft_arena *arena, double **times);

#endif
