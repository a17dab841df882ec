#include "tune/plan_trial.h"

#include <math.h>

#include "exec/steps.h"

heft_status heft_plan_trial_open(heft_plan_trial *plan_trial, heft_tuner *tuner,
                                 const heft_job *job, const heft_strategy *strategy)
{
    heft_error *error = &tuner->workspace.error;
    heft_binding *binding = &plan_trial->binding;
    *plan_trial = (heft_plan_trial){tuner, job};
    HEFT_TRY(
        heft_plan_decide(job, tuner->selector, strategy, tuner->weights, &plan_trial->plan, error));
    HEFT_TRY(heft_binding_attach(binding, plan_trial->plan, &tuner->workspace));
    HEFT_TRY(heft_bind(binding, job, error));

    const heft_graph *graph = plan_trial->plan->graph;
    int buffer = HEFT_FIRST_INPUT_BUFFER;
    for (int i = 0; i < graph->input_count; i++)
        heft_binding_set_buffer(binding, buffer++, job->inputs[i]);
    for (int i = 0; i < graph->output_count; i++) {
        heft_array output = binding->arrays[graph->outputs[i]->id];
        HEFT_TRY(heft_array_allocate(&output, &plan_trial->outputs, error));
        heft_binding_set_buffer(binding, buffer++, &output);
    }
    return HEFT_OK;
}

void heft_plan_trial_close(heft_plan_trial *plan_trial)
{
    heft_binding_release(&plan_trial->binding);
    if (plan_trial->plan)
        heft_plan_destroy(plan_trial->plan, plan_trial->tuner->weights);
    heft_arena_release(&plan_trial->outputs);
    *plan_trial = (heft_plan_trial){0};
}

static heft_status get_ready(heft_plan_trial *plan_trial)
{
    heft_workspace *workspace = &plan_trial->tuner->workspace;
    heft_arena_reset(&workspace->storage);
    HEFT_TRY(heft_binding_reserve(&plan_trial->binding, workspace));
    heft_binding_address(&plan_trial->binding);
    return HEFT_OK;
}

typedef struct stopwatch {
    double *times;
    int done;
} stopwatch;

static void note_time(void *user, const heft_step_report *report)
{
    stopwatch *watch = user;
    if (watch->times)
        watch->times[watch->done] = report->microseconds;
    watch->done++;
}

heft_status heft_plan_trial_run(heft_plan_trial *plan_trial, int count, double *times, int *done)
{
    stopwatch watch = {0};
    watch.times = times;
    const heft_observer observer = {note_time, &watch,
                                    .now_us = heft_tuner_clock(plan_trial->tuner)->now_us};
    heft_run run = {&plan_trial->binding, &plan_trial->tuner->workspace, &observer};
    heft_status status = get_ready(plan_trial);
    if (status == HEFT_OK)
        status = heft_execute_first(&run, count);
    *done = watch.done;
    return status;
}

heft_status heft_plan_trial_time(heft_plan_trial *plan_trial, double *us)
{
    HEFT_TRY(get_ready(plan_trial));
    const heft_clock *clock = heft_tuner_clock(plan_trial->tuner);
    double start = clock->now_us();
    heft_status status =
        heft_execute(&(heft_run){&plan_trial->binding, &plan_trial->tuner->workspace});
    *us = clock->plan_us ? clock->plan_us(plan_trial->plan) : clock->now_us() - start;
    return status;
}

heft_row heft_step_row(const heft_selector *selector, const heft_bound_step *step,
                       const heft_candidate *candidate, double us, heft_arena *arena)
{
    const heft_choice *choice = &step->step->choice;
    heft_row row = heft_selector_row(selector, heft_site_target(&step->site), HEFT_MEASUREMENT,
                                     choice->operator_key, choice->shapes_key, arena);
    double operations = floor(heft_call_operations(&step->site.call));
    row.fields[HEFT_FIELD_ENGINE] = candidate->engine->name;
    row.fields[HEFT_FIELD_ENGINE_VERSION] = candidate->engine_version;
    row.fields[HEFT_FIELD_KERNEL] = candidate->kernel->name;
    row.fields[HEFT_FIELD_KERNEL_VERSION] =
        heft_arena_printf(arena, "%d", candidate->kernel->version);
    row.fields[HEFT_FIELD_TUNING] = candidate->tuning_key;
    row.fields[HEFT_FIELD_LAYOUTS] = candidate->layouts_key;
    row.fields[HEFT_FIELD_NANOSECONDS] = heft_arena_printf(arena, "%.0f", 1000 * us);
    row.fields[HEFT_FIELD_OPERATIONS] = heft_arena_printf(arena, "%.0f", operations);
    row.fields[HEFT_FIELD_FAILURE] = "";
    return row;
}
