#include "tune/rehearsal.h"

#include <math.h>

#include "exec/steps.h"

heft_status heft_rehearsal_open(heft_rehearsal *rehearsal, heft_tuner *tuner, const heft_job *job,
                                const heft_selector *selector)
{
    heft_error *error = &tuner->workspace.error;
    heft_binding *binding = &rehearsal->binding;
    *rehearsal = (heft_rehearsal){tuner, job};
    HEFT_TRY(heft_plan_decide(job, selector, tuner->weights, &rehearsal->plan, error));
    HEFT_TRY(heft_binding_attach(binding, rehearsal->plan, &tuner->workspace));
    HEFT_TRY(heft_bind(binding, job, error));

    const heft_graph *graph = rehearsal->plan->graph;
    int buffer = HEFT_FIRST_INPUT_BUFFER;
    for (int i = 0; i < graph->input_count; i++)
        heft_binding_set_buffer(binding, buffer++, job->inputs[i]);
    for (int i = 0; i < graph->output_count; i++) {
        heft_array output = binding->arrays[graph->outputs[i]->id];
        HEFT_TRY(heft_array_allocate(&output, &rehearsal->outputs, error));
        heft_binding_set_buffer(binding, buffer++, &output);
    }
    return HEFT_OK;
}

void heft_rehearsal_close(heft_rehearsal *rehearsal)
{
    heft_binding_release(&rehearsal->binding);
    if (rehearsal->plan)
        heft_plan_destroy(rehearsal->plan, rehearsal->tuner->weights);
    heft_arena_release(&rehearsal->outputs);
    *rehearsal = (heft_rehearsal){0};
}

static heft_status get_ready(heft_rehearsal *rehearsal)
{
    heft_workspace *workspace = &rehearsal->tuner->workspace;
    heft_arena_reset(&workspace->storage);
    return heft_binding_address(&rehearsal->binding, workspace);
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

heft_status heft_rehearse(heft_rehearsal *rehearsal, int count, double *times, int *done)
{
    stopwatch watch = {0};
    watch.times = times;
    const heft_observer observer = {note_time, &watch,
                                    .now_us = heft_tuner_clock(rehearsal->tuner)->now_us};
    heft_run run = {&rehearsal->binding, &rehearsal->tuner->workspace, &observer};
    heft_status status = get_ready(rehearsal);
    if (status == HEFT_OK)
        status = heft_execute_first(&run, count);
    *done = watch.done;
    return status;
}

heft_status heft_rehearsal_time(heft_rehearsal *rehearsal, double *us)
{
    HEFT_TRY(get_ready(rehearsal));
    const heft_clock *clock = heft_tuner_clock(rehearsal->tuner);
    double start = clock->now_us();
    heft_status status =
        heft_execute(&(heft_run){&rehearsal->binding, &rehearsal->tuner->workspace});
    *us = clock->plan_us ? clock->plan_us(rehearsal->plan) : clock->now_us() - start;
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
