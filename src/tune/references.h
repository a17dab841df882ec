/* A step that only the reference kernel can do has no kernels to compare, but placement needs its
 * time. */
#ifndef HEFT_TUNE_REFERENCES_H
#define HEFT_TUNE_REFERENCES_H

#include "tune/plan_trial.h"

/* Times such steps within the plan, unless they have been measured. `times` are those of a first
 * run.
 */
heft_status heft_time_references(heft_plan_trial *plan_trial, double *times);

#endif
