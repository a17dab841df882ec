/* Where a binding's operands lie: offsets for each new shape, and addresses whenever memory moves.
 */
#include "plan/bind/binding.h"

/* Far more than can be allocated, yet millions of these add up without overflow. */
static size_t capped(size_t bytes)
{
    const size_t most = (size_t)1 << 41;
    return bytes < most ? bytes : most;
}

/* Gives each group of blocks room for its largest. Returns the size of the arena. */
static size_t place_shared_blocks(heft_binding *binding, const heft_region *region)
{
    const heft_block *blocks = binding->plan->blocks;
    heft_extent *extents = binding->extents;
    int end = region->first_block + region->block_count;
    for (int i = region->first_block; i < end; i++)
        if (extents[i].bytes > extents[blocks[i].group_head].bytes)
            extents[blocks[i].group_head].bytes = extents[i].bytes;
    size_t total = 0;
    for (int i = region->first_block; i < end; i++) {
        bool own = blocks[i].group_head == i;
        extents[i].offset = own ? total : extents[blocks[i].group_head].offset;
        total += own ? (size_t)heft_round_up((int64_t)extents[i].bytes, HEFT_ALIGNMENT) : 0;
    }
    return total;
}

static void plan_region(heft_binding *binding, int index)
{
    const heft_plan *plan = binding->plan;
    const heft_region *region = &plan->regions[index];
    heft_bound_region *bound = &binding->regions[index];
    if (plan->execution.one_chain)
        bound->scratch_offset =
            heft_plan_memory(binding->extents + region->first_block, region->block_count);
    else
        bound->scratch_offset = place_shared_blocks(binding, region);

    size_t scratch_bytes = 0;
    for (int i = 0; i < binding->run_count; i++) {
        const heft_bound_step *step = binding->runs[i];
        if (step->region == bound && step->site.scratch_bytes > scratch_bytes)
            scratch_bytes = step->site.scratch_bytes;
    }
    int lanes = region->device ? plan->execution.streams : plan->host_lanes;
    bound->scratch_stride = (size_t)heft_round_up((int64_t)capped(scratch_bytes), HEFT_ALIGNMENT);
    bound->bytes = bound->scratch_offset + (size_t)lanes * bound->scratch_stride;
    binding->arena_bytes += bound->bytes;
}

void heft_binding_plan_memory(heft_binding *binding)
{
    const heft_plan *plan = binding->plan;
    for (int i = 0; i < plan->block_count; i++) {
        const heft_block *block = &plan->blocks[i];
        size_t bytes = capped(heft_array_bytes(&binding->arrays[block->operand]));
        binding->extents[i] = (heft_extent){block->first_step, block->last_step, bytes};
    }
    binding->arena_bytes = 0;
    for (int i = 0; i < plan->region_count; i++)
        plan_region(binding, i);
    for (int i = 0; i < plan->graph->value_count; i++) {
        const heft_operand *operand = &plan->operands[i];
        if (operand->value && operand->buffer == HEFT_ARENA_BUFFER)
            binding->offsets[i] += (int64_t)binding->extents[operand->block].offset;
    }
}

void heft_binding_forget_recording(heft_binding *binding)
{
    heft_replay *replay = &binding->replay;
    if (replay->recording && !heft_device_is_inherited(replay->device))
        replay->device->driver->destroy_recording(replay->device, replay->recording);
    replay->recording = NULL;
    replay->warm = false;
}

/* A recording holds the device's addresses, but not the host's. */
static void move(heft_binding *binding, void **kept, void *address, bool on_device)
{
    if (*kept == address)
        return;
    *kept = address;
    binding->addressed = false;
    if (on_device)
        heft_binding_forget_recording(binding);
}

void heft_binding_set_buffer(heft_binding *binding, int buffer, const heft_array *array)
{
    move(binding, &binding->buffers[buffer], array->data, array->device != NULL);
}

static heft_status reserve_regions(heft_binding *binding, heft_workspace *workspace)
{
    heft_bound_region *host = binding->regions;
    if (!heft_buffer_reserve(&workspace->arena, host->bytes))
        return heft_fail(&workspace->error, HEFT_OUT_OF_MEMORY,
                         "out of memory: the run needs %zu bytes", host->bytes);
    move(binding, &host->address, workspace->arena.data, false);

    for (int i = 1; i < binding->plan->region_count; i++) {
        heft_bound_region *bound = &binding->regions[i];
        bool staging = binding->plan->regions[i].staging;
        heft_device_buffer *arena =
            staging ? &bound->device_state->staging : &bound->device_state->arena;
        HEFT_TRY(heft_device_check(arena->device, &workspace->error));
        HEFT_TRY(heft_device_buffer_reserve(arena, bound->bytes, &workspace->error));
        move(binding, &bound->address, arena->data, !staging);
    }
    return HEFT_OK;
}

static char *start_of(const heft_binding *binding, const heft_operand *operand)
{
    if (operand->buffer != HEFT_ARENA_BUFFER)
        return binding->buffers[operand->buffer];
    return binding->regions[binding->plan->blocks[operand->block].region].address;
}

heft_status heft_binding_address(heft_binding *binding, heft_workspace *workspace)
{
    HEFT_TRY(reserve_regions(binding, workspace));
    if (binding->addressed)
        return HEFT_OK;

    const heft_plan *plan = binding->plan;
    for (int i = 0; i < plan->graph->value_count; i++) {
        const heft_operand *operand = &plan->operands[i];
        if (operand->value && operand->buffer != HEFT_NO_BUFFER)
            binding->arrays[i].data = start_of(binding, operand) + binding->offsets[i];
    }
    for (int i = 0; i < binding->run_count; i++) {
        heft_bound_step *step = binding->runs[i];
        step->site.scratch = (char *)step->region->address + step->region->scratch_offset;
    }
    binding->addressed = true;
    return HEFT_OK;
}
