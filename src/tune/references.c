#include "tune/references.h"

#include <math.h>

enum {
    FURTHER_RUNS = 3
};

static bool is_wanted(const heft_step *step, const heft_settings *settings)
{
    const heft_choice *choice = &step->choice;
    bool known = choice->exact && choice->chosen->provenance >= HEFT_FROM_STORE;
    return choice->chosen->kernel == &heft_reference_kernel &&
           (!known || settings->tune == HEFT_TUNE_ALL);
}

static heft_status keep_least(heft_plan_trial *plan_trial, int count, double *times,
                              heft_arena *arena)
{
    heft_tuner *tuner = plan_trial->tuner;
    double *again = heft_arena_alloc(arena, (size_t)count, sizeof *again);
    if (!again)
        return heft_out_of_memory(&tuner->workspace.error);
    double run_us = 0;
    for (int i = 0; i < count; i++)
        run_us += times[i];
    /* They may take a tenth of the time that is left. */
    double affordable = (tuner->deadline_us - heft_tuner_now_us(tuner)) / 10 / fmax(run_us, 1);
    for (int run = 1; run <= FURTHER_RUNS && run <= affordable; run++) {
        int done;
        HEFT_TRY(heft_plan_trial_run(plan_trial, count, again, &done));
        for (int i = 0; i < count; i++)
            times[i] = fmin(times[i], again[i]);
    }
    return HEFT_OK;
}

static heft_status time_them(heft_plan_trial *plan_trial, double *times, heft_arena *arena)
{
    const heft_selector *selector = plan_trial->tuner->selector;
    heft_error *error = &plan_trial->tuner->workspace.error;
    heft_bound_step *const *runs = plan_trial->binding.runs;
    int count = plan_trial->binding.run_count;
    while (count > 0 && !is_wanted(runs[count - 1]->step, selector->settings))
        count--;
    if (count == 0)
        return HEFT_OK;
    HEFT_TRY(keep_least(plan_trial, count, times, arena));

    heft_rows rows = {0};
    for (int i = 0; i < count; i++) {
        if (!is_wanted(runs[i]->step, selector->settings))
            continue;
        heft_row row =
            heft_step_row(selector, runs[i], runs[i]->step->choice.chosen, times[i], arena);
        HEFT_TRY(heft_rows_add(&rows, &row, arena, error));
    }
    return heft_measurement_cache_add(selector->measurements, &rows, error);
}

heft_status heft_time_references(heft_plan_trial *plan_trial, double *times)
{
    heft_arena arena = {0};
    heft_status status = time_them(plan_trial, times, &arena);
    heft_arena_release(&arena);
    return status;
}
