/* Measures the steps of the plans that one strategy makes, the costliest first. */
#ifndef HEFT_TUNE_MEASURE_STEPS_H
#define HEFT_TUNE_MEASURE_STEPS_H

#include "base/table.h"
#include "tune/tuner.h"

typedef struct heft_step_work {
    const heft_job *jobs;
    int job_count;
    heft_strategy strategy;
    heft_table *seen; /* the steps that earlier calls have seen; empty for the first */

    /* It keeps back time for comparing whole plans, and may use this share of the rest. */
    double least_for_plans_us;
    double most_for_plans_us;
    double share;
} heft_step_work;

heft_status heft_measure_steps(heft_tuner *tuner, const heft_step_work *work);

#endif
