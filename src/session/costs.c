/* The cost graph of a context's last run. */
#include "session/context.h"

typedef struct costliest {
    uint64_t run_number;
    const heft_frame *frame;
    const heft_stage_state *state;
    double us;
} costliest;

static void search(costliest *self, const heft_frame *frame)
{
    for (int i = 0; frame && i < frame->program->stage_count; i++) {
        const heft_stage_state *state = &frame->stages[i];
        if (state->last_run != self->run_number)
            continue;
        search(self, state->bodies[0]);
        search(self, state->bodies[1]);
        if (state->binding.valid && state->binding.plan->predicted_us > self->us)
            *self = (costliest){self->run_number, frame, state, state->binding.plan->predicted_us};
    }
}

/* The values between stages do not outlast the run, but the binding has copies of those that a plan
 * depends on. NULL if out of memory. */
static const heft_array **recall_inputs(const heft_stage_state *state, heft_arena *arena)
{
    size_t count = (size_t)state->call.input_count;
    heft_array *arrays = heft_arena_alloc(arena, count, sizeof *arrays);
    const heft_array **inputs = heft_arena_alloc(arena, count, sizeof(heft_array *));
    if (arena->failed)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        arrays[i] = *state->call.inputs[i];
        arrays[i].data = (void *)state->binding.keys[i];
        inputs[i] = &arrays[i];
    }
    return inputs;
}

heft_status heft_context_costs(const heft_context *context, json_t **costs, heft_error *error)
{
    costliest self = {context->runner.run_number};
    search(&self, context->frame);
    if (!self.state)
        return heft_fail(error, HEFT_UNSUPPORTED, "the run had no step that could be placed");
    heft_planner *planner = context->model->planner;
    HEFT_TRY(heft_planner_pin_originals(planner, error));
    heft_arena arena = {0};
    const heft_stage *stage = self.state->stage;
    heft_job job = {stage->segment, recall_inputs(self.state, &arena),
                    &self.frame->output_devices[stage->first_output]};
    const heft_selector *selector = heft_planner_selector(planner, stage->segment);
    heft_status status =
        job.inputs
            ? heft_plan_costs(&job, selector, heft_planner_layers(planner, selector), costs, error)
            : heft_out_of_memory(error);
    heft_arena_release(&arena);
    heft_planner_unpin_originals(planner);
    return status;
}
