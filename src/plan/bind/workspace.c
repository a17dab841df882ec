#include "plan/bind/workspace.h"

heft_status heft_outpost_clear_fault(heft_outpost *outpost, heft_error *error)
{
    outpost->fault_seen = 0;
    HEFT_TRY(heft_queue_copy(outpost->queues, HEFT_TO_DEVICE, outpost->fault.data,
                             &outpost->fault_seen, sizeof outpost->fault_seen, error));
    return heft_queue_finish(outpost->queues, error);
}

heft_status heft_outpost_provide(heft_outpost *outpost, int queues, int events, heft_error *error)
{
    const heft_device *device = outpost->device;
    for (; outpost->queue_count < queues; outpost->queue_count++)
        HEFT_TRY(heft_queue_open(&outpost->queues[outpost->queue_count], device, error));
    if (outpost->event_count >= events)
        return HEFT_OK;
    void **grown = (void **)heft_realloc((void *)outpost->events, (size_t)events, sizeof *grown);
    if (!grown)
        return heft_out_of_memory(error);
    outpost->events = grown;
    for (; outpost->event_count < events; outpost->event_count++)
        HEFT_TRY(device->driver->create_event(device, outpost->timed, &grown[outpost->event_count],
                                              error));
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

static heft_status open_outpost(heft_outpost *outpost, const heft_device *device, heft_error *error)
{
    outpost->device = outpost->arena.device = outpost->fault.device = device;
    outpost->staging = (heft_device_buffer){device, .staging = true};
    HEFT_TRY(heft_outpost_provide(outpost, 1, 0, error));
    HEFT_TRY(heft_device_buffer_reserve(&outpost->fault, sizeof outpost->fault_seen, error));
    return heft_outpost_clear_fault(outpost, error);
}

static void close_outpost(heft_outpost *outpost)
{
    const heft_device *device = outpost->device;
    for (int i = 0; i < outpost->queue_count; i++)
        heft_queue_close(&outpost->queues[i]);
    for (int i = 0; i < outpost->event_count && !heft_device_is_inherited(device); i++)
        device->driver->destroy_event(device, outpost->events[i]);
    heft_free((void *)outpost->events);
    heft_device_buffer_release(&outpost->arena);
    heft_device_buffer_release(&outpost->staging);
    heft_device_buffer_release(&outpost->fault);
    heft_free(outpost);
}

heft_status heft_workspace_reach(heft_workspace *workspace, const heft_device *device,
                                 heft_outpost **outpost)
{
    for (*outpost = workspace->outposts; *outpost; *outpost = (*outpost)->next)
        if ((*outpost)->device == device)
            return HEFT_OK;

    heft_outpost *added = heft_alloc(1, sizeof *added);
    if (!added)
        return heft_out_of_memory(&workspace->error);
    added->timed = workspace->timed || workspace->tracer != NULL;
    heft_status status = open_outpost(added, device, &workspace->error);
    if (status != HEFT_OK) {
        close_outpost(added);
        return status;
    }
    added->next = workspace->outposts;
    *outpost = workspace->outposts = added;
    return HEFT_OK;
}

void heft_workspace_release(heft_workspace *workspace)
{
    while (workspace->outposts) {
        heft_outpost *outpost = workspace->outposts;
        workspace->outposts = outpost->next;
        close_outpost(outpost);
    }
    while (workspace->lane_count > 0)
        heft_arena_release(&workspace->lane_scratch[--workspace->lane_count]);
    heft_free(workspace->lane_scratch);
    workspace->lane_scratch = NULL;
    heft_buffer_release(&workspace->bookkeeping);
    heft_buffer_release(&workspace->spans);
    heft_buffer_release(&workspace->arena);
    heft_arena_release(&workspace->scratch);
    heft_arena_release(&workspace->storage);
}
