#include "tune/profile.h"

#include "base/numbers/statistics.h"
#include "plan/place/forecast.h"

heft_status heft_profile_plan(heft_plan_trial *plan_trial, int runs, double whole_us,
                              heft_arena *arena, double **times)
{
    heft_error *error = &plan_trial->tuner->workspace.error;
    int count = plan_trial->binding.run_count;
    double *by_step = heft_arena_alloc(arena, (size_t)count * (size_t)runs, sizeof *by_step);
    double *own = *times = heft_arena_alloc(arena, (size_t)count, sizeof *own);
    if (!by_step || !own)
        return heft_out_of_memory(error);
    for (int run = 0; run < runs; run++) {
        int done;
        HEFT_TRY(heft_plan_trial_run(plan_trial, count, own, &done));
        for (int i = 0; i < count; i++)
            by_step[i * runs + run] = own[i];
    }
    for (int i = 0; i < count; i++)
        own[i] = heft_quantile(&by_step[(ptrdiff_t)i * runs], runs, 0.5);

    /* Watching a step slows it, and on a GPU means waiting for it. */
    heft_plan *plan = plan_trial->plan;
    heft_plan_set_times(plan, own);
    double watched_us = heft_forecast(plan, &plan->execution, arena, NULL);
    for (int i = 0; watched_us > 0 && i < count; i++)
        own[i] *= whole_us / watched_us;
    return arena->failed ? heft_out_of_memory(error) : HEFT_OK;
}
