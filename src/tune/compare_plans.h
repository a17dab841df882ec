/* Kernels that are fastest alone can be slower together, so whole plans are timed last. */
#ifndef HEFT_TUNE_COMPARE_PLANS_H
#define HEFT_TUNE_COMPARE_PLANS_H

#include "tune/tuner.h"

/* Times the plan by estimates against the plan by measurements, and against those that favour
 * each device, executor and engine, and stores the winner. Unless `again`, a job that has a winner
 * keeps it. */
heft_status heft_compare_plans(heft_tuner *tuner, const heft_job *job, bool again,
                               double deadline_us);

#endif
