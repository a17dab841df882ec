/* When a context gives its large memory back to the pool of pages.
 *
 * Between runs an ordinary context holds only its outputs. A real-time one may not lock or allocate
 * while its shapes stay the same, so it holds what its last run needed. */
#include <assert.h>

#include "session/context.h"

static void trim_scratch(heft_workspace *workspace)
{
    heft_arena_trim(&workspace->scratch);
    for (int i = 0; i < workspace->lane_count; i++)
        heft_arena_trim(&workspace->lane_scratch[i]);
}

static void trim_intermediates(heft_context *context, bool keeps_needed)
{
    heft_workspace *workspace = &context->runner.workspace;
    heft_buffer_trim(&workspace->arena, keeps_needed ? workspace->arena.needed : 0);
    if (context->frame && context->has_taken_pages)
        heft_frame_trim(context->frame, keeps_needed);
    if (!keeps_needed)
        trim_scratch(workspace);
}

void heft_context_trim_after_run(heft_context *context, bool succeeded)
{
    /* A run that stopped early does not show what the next one needs. */
    if (succeeded || !context->is_real_time)
        trim_intermediates(context, context->is_real_time);
}

void heft_context_trim_before_run(heft_context *context)
{
    if (context->is_real_time)
        trim_intermediates(context, false);
    heft_arena_trim(&context->runner.workspace.storage);
}

void heft_context_waive_real_time(heft_context *context)
{
    context->is_real_time = false;
}

void heft_context_drop_outputs(heft_context *context)
{
    assert(!heft_context_is_running(context));
    if (context->frame)
        heft_frame_trim_outputs(context->frame, false);
    heft_arena_trim(&context->runner.workspace.storage);
    heft_arena_trim(&context->old_storage);
}

void heft_context_shed_memory(heft_context *context)
{
    assert(!heft_context_is_running(context));
    context->has_results = false;
    heft_frame_destroy(context->frame);
    context->frame = NULL;
    for (size_t i = 0; i < heft_output_count(context->model); i++) {
        heft_device_buffer_release(&context->outputs[i].output_devices[0]);
        heft_device_buffer_release(&context->outputs[i].output_devices[1]);
    }
    heft_workspace_release(&context->runner.workspace);
    heft_arena_release(&context->old_storage);
}

void heft_context_shrink(heft_context *context)
{
    heft_context_drop_outputs(context);
    heft_device_state *device_state = context->runner.workspace.device_states;
    for (; device_state; device_state = device_state->next) {
        heft_device_buffer_release(&device_state->arena);
        heft_device_buffer_release(&device_state->staging);
    }
    heft_pool_unmap_client(context->model->pool_client);
}
