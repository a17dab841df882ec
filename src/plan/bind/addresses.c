/* Where a binding's operands lie: offsets for each new shape, and addresses whenever memory moves.
 */
#include <assert.h>

#include "plan/bind/binding.h"
#include "plan/memory/memory.h"

/* Far more than can be allocated, yet millions of these add up without overflow. */
static size_t capped(size_t bytes)
{
    const size_t most = (size_t)1 << 41;
    return bytes < most ? bytes : most;
}

static int output_of(const heft_binding *binding, int buffer)
{
    return buffer - HEFT_FIRST_INPUT_BUFFER - binding->plan->graph->input_count;
}

/* The segment's input that the pair's output is an updated form of, if there is one. */
static int updated_buffer(const heft_binding *binding, const heft_in_place *pair)
{
    const heft_operand *input = &binding->plan->operands[pair->input];
    if (pair->kind != HEFT_UPDATES)
        return HEFT_NO_BUFFER;
    return input->buffer == HEFT_ARENA_BUFFER ? binding->blocks[input->block].updated
                                              : input->buffer;
}

/* Memory passes forwards from block to block. An output of the segment already has its memory, so
 * the blocks that lead to it move there. A segment's input keeps its own. */
static void join(heft_binding *binding, const heft_in_place *pair)
{
    const heft_operand *input = &binding->plan->operands[pair->input];
    const heft_operand *output = &binding->plan->operands[pair->output];
    if (output->buffer == HEFT_ARENA_BUFFER)
        binding->blocks[output->block].updated = updated_buffer(binding, pair);
    else
        binding->updated[output_of(binding, output->buffer)] = updated_buffer(binding, pair);
    if (input->buffer != HEFT_ARENA_BUFFER)
        return;

    int owner = binding->blocks[input->block].owner;
    if (output->buffer == HEFT_ARENA_BUFFER) {
        assert(binding->extents[owner].last == binding->extents[output->block].first);
        binding->blocks[output->block].owner = owner;
        binding->extents[owner].last = binding->extents[output->block].last;
        binding->extents[output->block].bytes = 0;
    } else {
        binding->blocks[owner].buffer = output->buffer;
        binding->extents[owner].bytes = 0;
    }
}

static void join_in_place(heft_binding *binding)
{
    const heft_plan *plan = binding->plan;
    const heft_array *arrays = binding->arrays;
    for (int i = 0; i < plan->graph->output_count; i++)
        binding->updated[i] = HEFT_NO_BUFFER;
    for (int i = 0; i < plan->in_place_count; i++) {
        const heft_in_place *pair = &plan->in_place[i];
        if (heft_can_replace(&arrays[pair->output], &arrays[pair->input], &arrays[pair->whole])) {
            assert(binding->view_offsets[pair->input] == 0 ||
                   !heft_array_count(&arrays[pair->input]));
            join(binding, pair);
        }
    }
}

int heft_binding_updated_input(const heft_binding *binding, int output)
{
    assert(binding->valid);
    int buffer = binding->updated[output];
    return buffer == HEFT_NO_BUFFER ? -1 : buffer - HEFT_FIRST_INPUT_BUFFER;
}

/* A block that was meant to be written in place cannot stay in its group with other shapes, since
 * its input is there. */
static int head_of(const heft_binding *binding, int index)
{
    const heft_block *block = &binding->plan->blocks[index];
    bool is_displaced =
        block->overwritten != HEFT_NO_BLOCK && binding->blocks[index].owner == index;
    return is_displaced ? index : block->group_head;
}

/* Gives each group room for its largest block. Returns the size of the arena. */
static size_t place_groups(heft_binding *binding, const heft_region *region)
{
    heft_extent *extents = binding->extents;
    int end = region->first_block + region->block_count;
    for (int i = region->first_block; i < end; i++) {
        heft_extent *head = &extents[head_of(binding, i)];
        if (extents[i].bytes > head->bytes)
            head->bytes = extents[i].bytes;
    }
    size_t total = 0;
    for (int i = region->first_block; i < end; i++) {
        int head = head_of(binding, i);
        assert(head >= region->first_block && head <= i);
        extents[i].offset = head == i ? total : extents[head].offset;
        if (head == i)
            total += (size_t)heft_round_up((int64_t)extents[i].bytes, HEFT_ALIGNMENT);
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
        bound->scratch_offset = place_groups(binding, region);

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
        binding->blocks[i] = (heft_bound_block){i, HEFT_ARENA_BUFFER, HEFT_NO_BUFFER};
    }
    join_in_place(binding);
    binding->arena_bytes = 0;
    for (int i = 0; i < plan->region_count; i++)
        plan_region(binding, i);
    for (int i = 0; i < plan->graph->value_count; i++) {
        const heft_operand *operand = &plan->operands[i];
        binding->offsets[i] = binding->view_offsets[i];
        if (!operand->value || operand->buffer != HEFT_ARENA_BUFFER)
            continue;
        int owner = binding->blocks[operand->block].owner;
        if (binding->blocks[owner].buffer == HEFT_ARENA_BUFFER)
            binding->offsets[i] += (int64_t)binding->extents[owner].offset;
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

heft_status heft_binding_reserve(heft_binding *binding, heft_workspace *workspace)
{
    assert(binding->valid);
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
    int buffer = operand->buffer;
    if (buffer == HEFT_ARENA_BUFFER)
        buffer = binding->blocks[binding->blocks[operand->block].owner].buffer;
    if (buffer != HEFT_ARENA_BUFFER)
        return binding->buffers[buffer];
    return binding->regions[binding->plan->blocks[operand->block].region].address;
}

void heft_binding_address(heft_binding *binding)
{
    assert(binding->valid);
    if (binding->addressed)
        return;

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
}
