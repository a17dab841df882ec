/* Readies a segment's binding and buffers, and hands it to an executor. */
#include "base/system/clock.h"
#include "exec/frame.h"
#include "exec/steps.h"

static heft_status check_measured(heft_binding *binding, heft_error *error)
{
    for (int i = 0; i < binding->run_count; i++) {
        const heft_step *step = binding->runs[i]->step;
        if (step->choice.exact || !heft_choice_has_rivals(&step->choice))
            continue;
        binding->valid = false;
        heft_error_set(error, HEFT_BAD_ARGUMENT,
                       "strict is on, and it has not been measured (%s); run `heft tune`",
                       step->choice.note ? step->choice.note : "tune is off");
        return heft_within_node(error, HEFT_BAD_ARGUMENT, step->node);
    }
    return HEFT_OK;
}

static heft_status rebind(heft_runner *runner, const heft_job *job, heft_binding *binding)
{
    double start = heft_now_us();
    double decide_us = 0;
    heft_status status =
        heft_planner_bind(runner->planner, job, binding, &runner->workspace, &decide_us);
    runner->decide_us += decide_us;
    runner->bind_us += heft_now_us() - start - decide_us;
    HEFT_TRY(status);
    return runner->strict ? check_measured(binding, &runner->workspace.error) : HEFT_OK;
}

static bool can_update(const heft_frame *frame, const heft_stage_state *state, int output,
                       const heft_array *given)
{
    int input = heft_binding_updated_input(&state->binding, output);
    if (input < 0)
        return false;
    int slot = state->stage->inputs[input];
    return slot < frame->program->graph->input_count &&
           frame->program->last_readers[slot] == state->stage->segment &&
           frame->slots[slot].data == given->data;
}

static bool can_write_to(const heft_frame *frame, const heft_stage_state *state, int output,
                         const heft_array *shape, heft_given_output given)
{
    if (!given.array || given.array->device != shape->device ||
        !heft_same_shape(given.array, shape))
        return false;
    return !given.is_an_input || can_update(frame, state, output, given.array);
}

/* Gives the output's slot its shape, and the caller's memory or else the frame's. */
static heft_status place_output(heft_frame *frame, heft_stage_state *state, int index)
{
    const heft_binding *binding = &state->binding;
    const heft_array *shape = &binding->arrays[binding->plan->graph->outputs[index]->id];
    int slot = state->stage->first_output + index;
    heft_array *output = state->call.outputs[index];
    if (can_write_to(frame, state, index, shape, frame->given_outputs[slot])) {
        *output = *frame->given_outputs[slot].array;
        return HEFT_OK;
    }
    output->type = shape->type;
    output->device = shape->device;
    if (!shape->device)
        return heft_allocate_output(&state->call, index, shape->rank, shape->dims);

    heft_device_buffer *memory = frame->device_buffers[slot];
    HEFT_TRY(heft_device_buffer_reserve(memory, heft_array_bytes(shape), state->call.error));
    heft_set_shape(output, shape->rank, shape->dims);
    heft_make_dense(output);
    output->data = memory->data;
    return HEFT_OK;
}

/* The arena comes first, so that an output, which its caller may keep, does not take its pages. */
static heft_status place_buffers(heft_frame *frame, heft_stage_state *state)
{
    heft_binding *binding = &state->binding;
    const heft_call *call = &state->call;
    HEFT_TRY(heft_binding_reserve(binding, &frame->runner->workspace));
    int buffer = HEFT_FIRST_INPUT_BUFFER;
    for (int i = 0; i < call->input_count; i++)
        heft_binding_set_buffer(binding, buffer++, call->inputs[i]);
    for (int i = 0; i < call->output_count; i++) {
        HEFT_TRY(place_output(frame, state, i));
        heft_binding_set_buffer(binding, buffer++, call->outputs[i]);
    }
    heft_binding_address(binding);
    return HEFT_OK;
}

heft_status heft_run_segment(heft_frame *frame, heft_stage_state *state)
{
    heft_runner *runner = frame->runner;
    heft_binding *binding = &state->binding;
    const heft_observer *observer = &runner->observer;
    const heft_job job = {state->stage->segment, state->call.inputs,
                          &frame->output_devices[state->stage->first_output]};
    if (!heft_planner_is_current(runner->planner, binding) || !heft_binding_matches(binding, &job))
        HEFT_TRY(rebind(runner, &job, binding));
    HEFT_TRY(place_buffers(frame, state));
    if (observer->segment)
        observer->segment(observer->user, &job);
    return heft_execute(&(heft_run){binding, &runner->workspace, observer->step ? observer : NULL,
                                    .timer = observer->step_time ? observer : NULL});
}
