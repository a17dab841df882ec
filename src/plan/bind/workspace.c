#include "plan/bind/workspace.h"

heft_status heft_device_state_clear_fault(heft_device_state *device_state, heft_error *error)
{
    device_state->fault_seen = 0;
    HEFT_TRY(heft_queue_copy(device_state->queues, HEFT_TO_DEVICE, device_state->fault.data,
                             &device_state->fault_seen, sizeof device_state->fault_seen, error));
    return heft_queue_finish(device_state->queues, error);
}

heft_status heft_device_state_provide(heft_device_state *device_state, int queues, int events,
                                      heft_error *error)
{
    const heft_device *device = device_state->device;
    for (; device_state->queue_count < queues; device_state->queue_count++)
        HEFT_TRY(heft_queue_open(&device_state->queues[device_state->queue_count], device, error));
    if (device_state->event_count >= events)
        return HEFT_OK;
    void **grown =
        (void **)heft_realloc((void *)device_state->events, (size_t)events, sizeof *grown);
    if (!grown)
        return heft_out_of_memory(error);
    device_state->events = grown;
    for (; device_state->event_count < events; device_state->event_count++)
        HEFT_TRY(device->driver->create_event(device, device_state->timed,
                                              &grown[device_state->event_count], error));
    return HEFT_OK;
}

void heft_workspace_use_pool(heft_workspace *workspace, const heft_pool_client *client)
{
    workspace->arena.client = client;
    workspace->scratch.client = client;
    workspace->storage.client = client;
}

heft_status heft_workspace_provide_lanes(heft_workspace *workspace, int count)
{
    if (workspace->lane_count >= count)
        return HEFT_OK;
    heft_arena *grown = heft_realloc(workspace->lane_scratch, (size_t)count, sizeof *grown);
    if (!grown)
        return heft_out_of_memory(&workspace->error);
    workspace->lane_scratch = grown;
    while (workspace->lane_count < count)
        grown[workspace->lane_count++] = (heft_arena){.client = workspace->scratch.client};
    return HEFT_OK;
}

static heft_status open_device_state(heft_device_state *device_state, const heft_device *device,
                                     heft_error *error)
{
    device_state->device = device_state->arena.device = device_state->fault.device = device;
    device_state->staging = (heft_device_buffer){device, .staging = true};
    HEFT_TRY(heft_device_state_provide(device_state, 1, 0, error));
    HEFT_TRY(
        heft_device_buffer_reserve(&device_state->fault, sizeof device_state->fault_seen, error));
    return heft_device_state_clear_fault(device_state, error);
}

static void close_device_state(heft_device_state *device_state)
{
    const heft_device *device = device_state->device;
    for (int i = 0; i < device_state->queue_count; i++)
        heft_queue_close(&device_state->queues[i]);
    for (int i = 0; i < device_state->event_count && !heft_device_is_inherited(device); i++)
        device->driver->destroy_event(device, device_state->events[i]);
    heft_free((void *)device_state->events);
    heft_device_buffer_release(&device_state->arena);
    heft_device_buffer_release(&device_state->staging);
    heft_device_buffer_release(&device_state->fault);
    heft_free(device_state);
}

heft_status heft_workspace_device_state(heft_workspace *workspace, const heft_device *device,
                                        heft_device_state **device_state)
{
    for (*device_state = workspace->device_states; *device_state;
         *device_state = (*device_state)->next)
        if ((*device_state)->device == device)
            return HEFT_OK;

    heft_device_state *added = heft_alloc(1, sizeof *added);
    if (!added)
        return heft_out_of_memory(&workspace->error);
    added->timed = workspace->timed || workspace->tracer != NULL;
    heft_status status = open_device_state(added, device, &workspace->error);
    if (status != HEFT_OK) {
        close_device_state(added);
        return status;
    }
    added->next = workspace->device_states;
    *device_state = workspace->device_states = added;
    return HEFT_OK;
}

void heft_workspace_release(heft_workspace *workspace)
{
    while (workspace->device_states) {
        heft_device_state *device_state = workspace->device_states;
        workspace->device_states = device_state->next;
        close_device_state(device_state);
    }
    while (workspace->lane_count > 0)
        heft_arena_release(&workspace->lane_scratch[--workspace->lane_count]);
    heft_free(workspace->lane_scratch);
    workspace->lane_scratch = NULL;
    heft_buffer_release(&workspace->dispatch_state);
    heft_buffer_release(&workspace->step_times);
    heft_buffer_release(&workspace->arena);
    heft_arena_release(&workspace->scratch);
    heft_arena_release(&workspace->storage);
}
