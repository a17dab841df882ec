#include "exec/frame.h"

#include <assert.h>

#include "base/system/clock.h"
#include "exec/trace.h"
#include "ops/evaluate.h"
#include "ops/movement/movement.h"

static heft_share share_of(const heft_frame *frame)
{
    const heft_settings *settings = frame->runner->planner->selector->settings;
    return (heft_share){settings->threads, settings->spin_us};
}

static heft_status create_stage(heft_frame *frame, const heft_stage *stage, heft_stage_state *state)
{
    heft_workspace *workspace = &frame->runner->workspace;
    const heft_array **inputs =
        heft_arena_alloc(&frame->arena, (size_t)stage->input_count, sizeof(heft_array *));
    heft_array **outputs =
        heft_arena_alloc(&frame->arena, (size_t)stage->output_count, sizeof(heft_array *));
    if (!inputs || !outputs)
        return heft_out_of_memory(&workspace->error);
    for (int i = 0; i < stage->input_count; i++)
        inputs[i] = stage->inputs[i] < 0 ? NULL : &frame->slots[stage->inputs[i]];
    for (int i = 0; i < stage->output_count; i++)
        if (stage->segment || stage->node->outputs[i])
            outputs[i] = &frame->slots[stage->first_output + i];

    state->stage = stage;
    state->call = (heft_call){
        .node = stage->node,
        .params = stage->node ? stage->node->params : NULL,
        .inputs = inputs,
        .outputs = outputs,
        .input_count = stage->input_count,
        .output_count = stage->output_count,
        .scratch = &workspace->scratch,
        .storage = &workspace->storage,
        .random = &workspace->random,
        .buffers = &frame->buffers[stage->first_output],
        .error = &workspace->error,
        .share = share_of(frame),
        .sequences = &frame->runner->sequences,
    };
    for (int i = 0; i < HEFT_COUNT(stage->bodies) && stage->bodies[i]; i++)
        HEFT_TRY(heft_frame_create(stage->bodies[i], frame->runner, &state->bodies[i]));
    return HEFT_OK;
}

static heft_status populate(heft_frame *frame)
{
    const heft_program *program = frame->program;
    heft_arena *arena = &frame->arena;
    size_t slots = (size_t)program->slot_count;
    frame->stages = heft_arena_alloc(arena, (size_t)program->stage_count, sizeof(heft_stage_state));
    frame->slots = heft_arena_alloc(arena, slots, sizeof(heft_array));
    frame->buffers = heft_arena_alloc(arena, 2 * slots, sizeof(heft_buffer));
    frame->given_outputs = heft_arena_alloc(arena, slots, sizeof(heft_given_output));
    frame->output_devices = heft_arena_alloc(arena, slots, sizeof(heft_device *));
    frame->device_buffers = heft_arena_alloc(arena, slots, sizeof(heft_device_buffer *));
    frame->input_addresses.items =
        heft_arena_alloc(arena, (size_t)program->graph->input_count, sizeof(heft_interval));
    if (arena->failed)
        return heft_out_of_memory(&frame->runner->workspace.error);
    frame->spares = frame->buffers + slots;
    for (size_t i = 0; i < 2 * slots; i++)
        frame->buffers[i].client = frame->runner->workspace.arena.client;

    for (size_t i = 0; i < slots; i++)
        if (program->constants[i])
            frame->slots[i] = *program->constants[i];
    for (int i = 0; i < program->stage_count; i++)
        HEFT_TRY(create_stage(frame, &program->stages[i], &frame->stages[i]));
    return HEFT_OK;
}

heft_status heft_frame_create(const heft_program *program, heft_runner *runner, heft_frame **frame)
{
    *frame = heft_alloc(1, sizeof **frame);
    if (!*frame)
        return heft_out_of_memory(&runner->workspace.error);
    (*frame)->program = program;
    (*frame)->runner = runner;
    heft_status status = populate(*frame);
    if (status != HEFT_OK) {
        heft_frame_destroy(*frame);
        *frame = NULL;
    }
    return status;
}

void heft_frame_destroy(heft_frame *frame)
{
    if (!frame)
        return;
    for (int i = 0; frame->stages && i < frame->program->stage_count; i++) {
        heft_planner_unbind(frame->runner->planner, &frame->stages[i].binding);
        heft_frame_destroy(frame->stages[i].bodies[0]);
        heft_frame_destroy(frame->stages[i].bodies[1]);
    }
    for (int i = 0; frame->buffers && i < 2 * frame->program->slot_count; i++)
        heft_buffer_release(&frame->buffers[i]);
    heft_arena_release(&frame->arena);
    heft_free(frame);
}

static bool holds_an_input(const heft_frame *frame, const heft_buffer *buffer)
{
    return heft_intervals_meet(&frame->input_addresses, (uintptr_t)buffer->data, buffer->capacity);
}

static void find_inputs(heft_frame *frame)
{
    frame->input_addresses.count = 0;
    for (int i = 0; i < frame->program->graph->input_count; i++)
        heft_intervals_add(&frame->input_addresses, (uintptr_t)frame->slots[i].data, 1);
    heft_intervals_seal(&frame->input_addresses);
}

/* Swaps each output's buffer for its spare if an input lies in it. */
static void protect_inputs(heft_frame *frame)
{
    find_inputs(frame);
    for (int i = 0; i < frame->program->graph->output_count; i++) {
        int slot = frame->program->results[i];
        heft_buffer buffer = frame->buffers[slot];
        if (holds_an_input(frame, &buffer)) {
            frame->buffers[slot] = frame->spares[slot];
            frame->spares[slot] = buffer;
        }
    }
}

heft_status heft_frame_expect_feedback(heft_frame *frame, int output)
{
    int slot = frame->program->results[output];
    heft_buffer *spare = &frame->spares[slot];
    if (holds_an_input(frame, spare) ||
        heft_buffer_reserve(spare, heft_array_bytes(&frame->slots[slot])))
        return HEFT_OK;
    return heft_out_of_memory(&frame->runner->workspace.error);
}

static bool has_pages(const heft_frame *frame, int slot)
{
    return frame->buffers[slot].pages || frame->spares[slot].pages;
}

static bool is_result(const heft_program *program, int slot)
{
    for (int i = 0; i < program->graph->output_count; i++)
        if (program->results[i] == slot)
            return true;
    return false;
}

/* A buffer and its spare change places, so each must suit the larger need of the two. */
static void trim_slot(heft_frame *frame, int slot, bool keeps_needed)
{
    heft_buffer *buffer = &frame->buffers[slot];
    heft_buffer *spare = &frame->spares[slot];
    size_t needed = buffer->needed > spare->needed ? buffer->needed : spare->needed;
    heft_buffer_trim(buffer, keeps_needed ? needed : 0);
    heft_buffer_trim(spare, keeps_needed ? needed : 0);
}

static void trim_frame(heft_frame *frame, bool keeps_needed, bool keeps_results)
{
    const heft_program *program = frame->program;
    for (int slot = 0; slot < program->slot_count; slot++)
        if (has_pages(frame, slot) && !(keeps_results && is_result(program, slot)))
            trim_slot(frame, slot, keeps_needed);
    for (int i = 0; i < program->stage_count; i++) {
        heft_frame *const *bodies = frame->stages[i].bodies;
        for (int k = 0; k < HEFT_COUNT(frame->stages[i].bodies) && bodies[k]; k++)
            trim_frame(bodies[k], keeps_needed, false);
    }
}

void heft_frame_trim(heft_frame *frame, bool keeps_needed)
{
    trim_frame(frame, keeps_needed, true);
}

static bool has_pages_for_outputs(const heft_frame *frame)
{
    for (int i = 0; i < frame->program->graph->output_count; i++)
        if (has_pages(frame, frame->program->results[i]))
            return true;
    return false;
}

void heft_frame_trim_outputs(heft_frame *frame, bool keeps_inputs)
{
    if (!has_pages_for_outputs(frame))
        return;
    if (keeps_inputs)
        find_inputs(frame);
    for (int i = 0; i < frame->program->graph->output_count; i++) {
        int slot = frame->program->results[i];
        heft_buffer *pair[] = {&frame->buffers[slot], &frame->spares[slot]};
        for (int k = 0; k < HEFT_COUNT(pair); k++)
            if (pair[k]->pages && !(keeps_inputs && holds_an_input(frame, pair[k])))
                heft_buffer_trim(pair[k], 0);
    }
}

/* Gives the outputs their types again, since an absent optional has none. */
static heft_status prepare_node(const heft_call *call)
{
    const heft_node *node = call->node;
    int checked = node->op->flags & (HEFT_OP_OPTIONALS | HEFT_OP_CONTROL) ? 0 : call->input_count;
    for (int i = 0; i < checked; i++)
        if (call->inputs[i] && call->inputs[i]->type == HEFT_NO_TYPE)
            return heft_reject(call, "the optional '%s' is absent", node->inputs[i]->name);
    for (int i = 0; i < call->output_count; i++)
        if (call->outputs[i])
            call->outputs[i]->type = node->outputs[i]->type;
    return HEFT_OK;
}

static heft_status run_dynamic(const heft_runner *runner, const heft_call *call)
{
    const heft_observer *observer = &runner->observer;
    heft_tracer *tracer = runner->workspace.tracer;
    double start = observer->step || observer->step_time || tracer ? heft_now_us() : 0;
    heft_status status = heft_evaluate(call);
    heft_arena_reset(call->scratch);
    if (status == HEFT_OK && observer->step_time)
        observer->step_time(observer->user, call->node, start, heft_now_us());
    if (status == HEFT_OK && tracer)
        heft_trace_node(tracer, call->node, start);
    if (status == HEFT_OK && observer->step)
        observer->step(observer->user,
                       &(heft_step_report){call, &heft_reference_kernel, heft_now_us() - start});
    return status;
}

static heft_status run_stage(heft_frame *frame, heft_stage_state *state)
{
    const heft_call *call = &state->call;
    state->last_run = frame->runner->run_number;
    if (state->stage->segment)
        return heft_run_segment(frame, state);

    HEFT_TRY(heft_cancellation_check(&frame->runner->workspace.cancellation, true, call->error));
    heft_status status = prepare_node(call);
    if (status == HEFT_OK)
        status = state->bodies[0] ? heft_run_control(state) : run_dynamic(frame->runner, call);
    return status == HEFT_OK ? status : heft_within_node(call->error, status, call->node);
}

static heft_status copy_result(heft_frame *frame, int source, int result)
{
    assert(!frame->slots[source].device);
    heft_array *copy = &frame->slots[result];
    *copy = frame->slots[source];
    if (!heft_buffer_reserve(&frame->buffers[result], heft_array_bytes(copy)))
        return heft_out_of_memory(&frame->runner->workspace.error);
    copy->data = frame->buffers[result].data;
    if (copy->type != HEFT_NO_TYPE)
        heft_copy_bytes(share_of(frame), copy->data, frame->slots[source].data,
                        heft_array_bytes(copy));
    return HEFT_OK;
}

heft_status heft_frame_run(heft_frame *frame)
{
    const heft_program *program = frame->program;
    heft_workspace *workspace = &frame->runner->workspace;
    /* Here too, because the body of an endless loop may have no step at all. */
    HEFT_TRY(heft_cancellation_check(&workspace->cancellation, true, &workspace->error));
    protect_inputs(frame);
    for (int i = 0; i < program->stage_count; i++)
        HEFT_TRY(run_stage(frame, &frame->stages[i]));
    for (int i = 0; i < program->graph->output_count; i++)
        if (program->sources[i] != program->results[i])
            HEFT_TRY(copy_result(frame, program->sources[i], program->results[i]));
    return HEFT_OK;
}
