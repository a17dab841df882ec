/* When each step of a plan should run, going by the steps' times. */
#ifndef HEFT_PLAN_PLACE_FORECAST_H
#define HEFT_PLAN_PLACE_FORECAST_H

#include "plan/plan.h"

typedef struct heft_step_forecast {
    double start_us;
    double finish_us; /* further from the start than the step's own time, if it shares a device */

    /* Each critical step waited for the one before, for its result or for its place on the device,
     * and the last of them ends the run. */
    bool critical;
} heft_step_forecast;

/* Gives the time of a run under `execution`, which needs the plan's chains unless it is one chain.
 * `steps` is NULL, or zeroed and indexed as the plan's are. Running out of memory shows in
 * `scratch`. */
double heft_forecast(const heft_plan *plan, const heft_execution *execution, heft_arena *scratch,
                     heft_step_forecast *steps);

#endif
