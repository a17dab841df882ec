/* One run of a context: the caller's inputs go in, the frame runs, and the outputs come out. */
#include <string.h>

#include "base/system/cpu.h"
#include "graph/walk.h"
#include "session/context.h"
#include "session/tensors.h"

static heft_status check_inputs_set(const heft_context *context, heft_error *error)
{
    const heft_onnx *onnx = &context->model->onnx;
    int missing = 0;
    for (int i = 0; i < onnx->graph->input_count; i++) {
        const heft_port *port = &onnx->inputs[i];
        if (context->inputs[i].array.type != HEFT_NO_TYPE || port->optional)
            continue;
        if (missing++ == 0)
            heft_error_set(error, HEFT_BAD_INPUT, "no value was given for");
        heft_error_append(error, "%s input '%s', a %s", missing > 1 ? ", or" : "", port->name,
                          port->type_name);
    }
    return missing ? HEFT_BAD_INPUT : HEFT_OK;
}

/* Gives the context the frame for the inputs that are set. Inputs may lie in the frame that this
 * replaces, so the caller destroys that after the run. */
static heft_status choose_frame(heft_context *context, heft_frame **replaced, heft_error *error)
{
    size_t bytes = heft_input_count(context->model) * sizeof(bool);
    const heft_selector *gpus = context->gpu.selector;
    if (context->frame && context->variant->gpus == gpus &&
        memcmp(context->variant->given, context->given, bytes) == 0)
        return HEFT_OK;
    const heft_variant *variant;
    heft_frame *frame;
    HEFT_TRY(heft_model_variant(context->model, context->given, gpus, &variant, error));
    HEFT_TRY(heft_frame_create(variant->program, &context->runner, &frame));
    *replaced = context->frame;
    context->variant = variant;
    context->frame = frame;
    return HEFT_OK;
}

/* Strings and containers are always copied, because outputs would go on pointing into them. */
static heft_status pass_input(const heft_array *input, bool host_only, heft_workspace *workspace,
                              heft_array *slot)
{
    if (input->device && (host_only || !heft_is_dense(input) || !heft_is_aligned(input))) {
        heft_array fetched;
        HEFT_TRY(heft_array_fetch(input, &workspace->storage, &fetched, &workspace->error));
        return pass_input(&fetched, host_only, workspace, slot);
    }
    if (input->type == HEFT_STRING || heft_type_is(input->type, HEFT_CONTAINERS))
        return heft_array_clone_deep(input, &workspace->storage, slot, &workspace->error);
    if (!heft_is_dense(input) || !heft_is_aligned(input))
        return heft_array_clone(input, &workspace->storage, slot, &workspace->error);
    *slot = *input;
    heft_make_dense(slot);
    return HEFT_OK;
}

static heft_status pass_inputs(heft_context *context)
{
    heft_workspace *workspace = &context->runner.workspace;
    heft_array *slot = context->frame->slots;
    const bool *host_only = context->frame->program->host_only;
    for (size_t i = 0; i < heft_input_count(context->model); i++) {
        if (!context->given[i])
            continue;
        heft_status status = pass_input(&context->inputs[i].array, *host_only++, workspace, slot++);
        if (status != HEFT_OK)
            return heft_within(&workspace->error, status, "input '%s'",
                               context->model->onnx.inputs[i].name);
    }
    return HEFT_OK;
}

/* Inputs that were copied count too: a failed run must not have changed them. */
static int count_overlapping_inputs(const heft_context *context, const heft_array *target)
{
    int count = 0;
    for (size_t i = 0; i < heft_input_count(context->model); i++)
        count += heft_arrays_overlap(&context->inputs[i].array, target);
    return count;
}

static heft_intervals find_host_inputs(const heft_context *context)
{
    heft_intervals memory = {context->intervals};
    for (size_t i = 0; i < heft_input_count(context->model); i++) {
        const heft_array *input = &context->inputs[i].array;
        if (input->data && !input->device)
            heft_intervals_add(&memory, (uintptr_t)input->data, heft_array_bytes(input));
    }
    heft_intervals_seal(&memory);
    return memory;
}

/* What the frame may do with a caller's buffer. One that it does not write is filled after the run.
 * A run that may be repeated on the CPU updates nothing in place, since it needs its inputs again.
 */
static heft_given_output offer_to_frame(const heft_context *context,
                                        const heft_intervals *host_inputs, const heft_array *buffer)
{
    if (buffer->type == HEFT_NO_TYPE)
        return (heft_given_output){NULL};
    int overlaps = buffer->device ? count_overlapping_inputs(context, buffer)
                                  : heft_intervals_count_met(host_inputs, (uintptr_t)buffer->data,
                                                             heft_array_bytes(buffer));
    if (overlaps > 1 || (overlaps == 1 && context->gpu.may_fall_back))
        return (heft_given_output){NULL};
    return (heft_given_output){buffer, .is_an_input = overlaps == 1};
}

static const heft_device *home_of(const heft_context *context, int index)
{
    const heft_array *target = &context->outputs[index].target;
    heft_type type = context->frame->program->graph->outputs[index]->type;
    if (target->type != HEFT_NO_TYPE)
        return target->device;
    return heft_type_is(type, HEFT_REALS | HEFT_COMPLEXES) ? context->output_device : NULL;
}

/* Makes the output's first buffer one that is on its device and holds no input. */
static void choose_output_device(const heft_context *context, heft_output_state *output,
                                 const heft_device *home)
{
    heft_device_buffer first = output->output_devices[0];
    heft_array whole =
        heft_array_make(HEFT_UINT8, 1, (int64_t[]){(int64_t)first.capacity}, first.data);
    whole.device = first.device;
    if (whole.data && count_overlapping_inputs(context, &whole) > 0) {
        output->output_devices[0] = output->output_devices[1];
        output->output_devices[1] = first;
    }
    if (output->output_devices[0].device != home) {
        heft_device_buffer_release(&output->output_devices[0]);
        output->output_devices[0].device = home;
    }
}

static void pass_targets(heft_context *context)
{
    heft_frame *frame = context->frame;
    heft_intervals host_inputs = find_host_inputs(context);
    for (int i = 0; i < frame->program->graph->output_count; i++) {
        heft_output_state *output = &context->outputs[i];
        const heft_device *home = home_of(context, i);
        int slot = frame->program->results[i];
        frame->given_outputs[slot] = offer_to_frame(context, &host_inputs, &output->target);
        frame->output_devices[slot] = frame->program->host_only[slot] ? NULL : home;
        frame->device_buffers[slot] = output->output_devices;
        if (home)
            choose_output_device(context, output, home);
    }
}

/* A collision only sets aside memory that is not needed. */
static uint32_t hash_type_and_shape(const heft_array *array)
{
    uint32_t hash = (uint32_t)array->type;
    for (int axis = 0; axis < array->rank; axis++)
        hash = hash * 1000003 + (uint32_t)array->dims[axis] + 1;
    return hash;
}

static heft_intervals hash_inputs(const heft_context *context)
{
    const heft_frame *frame = context->frame;
    heft_intervals hashes = {context->intervals};
    for (int i = 0; i < frame->program->graph->input_count; i++)
        heft_intervals_add(&hashes, hash_type_and_shape(&frame->slots[i]), 1);
    heft_intervals_seal(&hashes);
    return hashes;
}

static heft_status check_target(heft_context *context, int index)
{
    const heft_array *target = &context->outputs[index].target;
    const heft_array *result = heft_frame_output(context->frame, index);
    if (target->type == HEFT_NO_TYPE || result->type == HEFT_NO_TYPE ||
        heft_same_shape(target, result))
        return HEFT_OK;
    return heft_fail(&context->runner.workspace.error, HEFT_BAD_ARGUMENT,
                     "output '%s' has shape %s, but the buffer given for it has shape %s",
                     context->model->onnx.outputs[index].name, heft_shape_text(result).text,
                     heft_shape_text(target).text);
}

static heft_status collect_output(heft_context *context, int index,
                                  const heft_intervals *input_hash)
{
    heft_workspace *workspace = &context->runner.workspace;
    heft_output_state *output = &context->outputs[index];
    const heft_array *result = heft_frame_output(context->frame, index);
    output->is_in_callers_buffer = output->target.type != HEFT_NO_TYPE;
    output->is_taken = false;
    HEFT_TRY(heft_array_to_tensor(result, &workspace->storage, &output->result, &workspace->error));

    if (result->type == HEFT_NO_TYPE)
        return HEFT_OK;
    heft_array final = output->target.type == HEFT_NO_TYPE ? *result : output->target;
    if (final.device != home_of(context, index)) {
        heft_device_buffer *output_device = output->output_devices;
        HEFT_TRY(
            heft_device_buffer_reserve(output_device, heft_array_bytes(result), &workspace->error));
        final.data = output_device->data;
        final.device = output_device->device;
    }
    if (final.data != result->data)
        HEFT_TRY(heft_array_transfer(&final, result, &workspace->error));
    else if (!result->device && output->target.type == HEFT_NO_TYPE)
        return context->is_real_time &&
                       heft_intervals_meet(input_hash, hash_type_and_shape(result), 1)
                   ? heft_frame_expect_feedback(context->frame, index)
                   : HEFT_OK;
    heft_locate(&final, &output->result);
    return HEFT_OK;
}

static bool has_a_string_in(const heft_array *array, const heft_arena *arena)
{
    heft_walk walk;
    heft_walk_start(&walk, array, 1, &array);
    for (int64_t row = 0; row < walk.rows; row++, heft_walk_next(&walk)) {
        for (int64_t i = 0; i < walk.length; i++) {
            const char *string; /* the caller's array may be unaligned */
            memcpy(&string, heft_array_at(array, heft_walk_at(&walk, 0, i)), sizeof string);
            if (heft_arena_contains(arena, string))
                return true;
        }
    }
    return false;
}

static bool points_into(const heft_array *array, const heft_arena *arena)
{
    if (heft_arena_contains(arena, array->data))
        return true;
    if (array->type == HEFT_STRING)
        return has_a_string_in(array, arena);
    for (int64_t i = 0; heft_type_is(array->type, HEFT_CONTAINERS) && i < array->dims[0]; i++)
        if (points_into(heft_array_at(array, i), arena))
            return true;
    return false;
}

static bool an_input_points_into(const heft_context *context, const heft_arena *arena)
{
    for (size_t i = 0; i < heft_input_count(context->model); i++)
        if (points_into(&context->inputs[i].array, arena))
            return true;
    return false;
}

/* Empties the storage, or sets it aside if inputs point into it. */
static void renew_storage(heft_context *context)
{
    heft_arena *storage = &context->runner.workspace.storage;
    if (an_input_points_into(context, storage)) {
        heft_arena emptied = context->old_storage;
        context->old_storage = *storage;
        *storage = emptied;
    }
    heft_arena_reset(storage);
    heft_sequence_store_clear(&context->runner.sequences);
}

/* Whether this run is free to lock and allocate. A collision only keeps memory for longer. */
static bool may_trim(heft_context *context)
{
    if (!context->is_real_time)
        return true;
    uint32_t previous = context->input_hash;
    context->input_hash = 0;
    for (size_t i = 0; i < heft_input_count(context->model); i++)
        context->input_hash =
            context->input_hash * 31 + hash_type_and_shape(&context->inputs[i].array);
    return context->input_hash != previous;
}

/* The last run's outputs end here, but for those that are inputs of this one. */
static heft_status replace_outputs_with_inputs(heft_context *context)
{
    bool trims = may_trim(context);
    renew_storage(context);
    if (trims)
        heft_context_trim_before_run(context);
    if (trims && context->old_storage.first &&
        !an_input_points_into(context, &context->old_storage))
        heft_arena_trim(&context->old_storage);
    HEFT_TRY(pass_inputs(context));
    if (trims)
        heft_frame_trim_outputs(context->frame, true);
    return HEFT_OK;
}

static heft_status run_frame(heft_context *context)
{
    HEFT_TRY(replace_outputs_with_inputs(context));
    pass_targets(context);

    heft_float_mode float_mode = heft_keep_denormals();
    heft_run_group *previous = heft_run_group_enter(context->runner.workspace.run_group);
    heft_status status = heft_frame_run(context->frame);
    heft_run_group_leave(previous);
    heft_set_float_mode(float_mode);
    HEFT_TRY(status);

    /* All are checked first, so that a run that fails copies nothing over an input. */
    int output_count = context->frame->program->graph->output_count;
    for (int i = 0; i < output_count; i++)
        HEFT_TRY(check_target(context, i));
    heft_intervals input_hash = hash_inputs(context);
    for (int i = 0; i < output_count; i++)
        HEFT_TRY(collect_output(context, i, &input_hash));
    return HEFT_OK;
}

static heft_status run_variant(heft_context *context, heft_frame **replaced)
{
    HEFT_TRY(choose_frame(context, replaced, &context->runner.workspace.error));
    return run_frame(context);
}

/* The GPU is to blame only if the CPU can do what it could not. */
static heft_status fall_back_on_cpu(heft_context *context, heft_frame **replaced)
{
    heft_error fault = context->runner.workspace.error;
    context->gpu = (heft_gpu_choice){0};
    HEFT_TRY(run_variant(context, replaced));
    heft_auto_gpu_give_up(context->model, &fault);
    return heft_auto_gpu_choose(context);
}

heft_status heft_context_execute(heft_context *context)
{
    heft_runner *runner = &context->runner;
    runner->run_number++;
    runner->decide_us = 0;
    runner->bind_us = 0;

    heft_frame *replaced = NULL;
    heft_frame *failed = NULL;
    HEFT_TRY(check_inputs_set(context, &runner->workspace.error));
    heft_budget_scope budget_scope = heft_budget_enter(context->model->budget);
    uint64_t takings = heft_pool_takings_on_thread();
    heft_status status = run_variant(context, &replaced);
    if (status != HEFT_OK && status != HEFT_CANCELLED && context->gpu.may_fall_back)
        status = fall_back_on_cpu(context, &failed);
    heft_frame_destroy(failed);
    heft_frame_destroy(replaced);
    context->has_taken_pages |= heft_pool_takings_on_thread() != takings;
    heft_context_trim_after_run(context, status == HEFT_OK);
    return heft_budget_leave(budget_scope, status, &runner->workspace.error);
}
