#include "plan/bind/binding.h"

#include <assert.h>
#include <string.h>

#include "ops/evaluate.h"

/* The binding's arrays for a node's inputs or outputs. */
static heft_array **arrays_of(heft_binding *binding, heft_value *const *values, int count)
{
    heft_array **arrays = heft_arena_alloc(&binding->for_plan, (size_t)count, sizeof(heft_array *));
    for (int i = 0; arrays && i < count; i++)
        arrays[i] = values[i] ? &binding->arrays[values[i]->id] : NULL;
    return arrays;
}

static heft_bound_region *region_of(const heft_binding *binding, const heft_device *device)
{
    int index = 0;
    while (binding->plan->regions[index].device != device) {
        index++;
        assert(index < binding->plan->region_count);
    }
    return &binding->regions[index];
}

static void attach_step(heft_binding *binding, int index, heft_workspace *workspace)
{
    const heft_step *step = &binding->plan->steps[index];
    const heft_node *node = step->node;
    heft_bound_step *bound = &binding->steps[index];
    bound->step = step;
    bound->site.call = (heft_call){
        .node = node,
        .params = node->params,
        .inputs = (const heft_array **)arrays_of(binding, node->inputs, node->input_count),
        .outputs = arrays_of(binding, node->outputs, node->output_count),
        .input_count = node->input_count,
        .output_count = node->output_count,
        .scratch = &workspace->scratch,
        .storage = step->kind == HEFT_STEP_SHAPE ? &binding->for_shapes : &workspace->storage,
        .random = &workspace->random,
        .error = &workspace->error,
        .share = {.threads = 1},
    };
    bound->region = region_of(binding, step->device);
    bound->site.device = bound->upload.device = step->device;
    if (step->device) {
        bound->site.queue = &bound->region->device_state->queues[0];
        bound->site.fault = bound->region->device_state->fault.data;
        bound->site.fault_code = index + 1;
    }
    if (step->kind != HEFT_STEP_KERNEL)
        return;
    const heft_kernel *kernel = step->choice.chosen->kernel;
    bound->region->may_fault |= kernel->fault != NULL;
    bound->kernel = kernel;
    bound->site.share = step->share;
    bound->site.precision = step->precision;
    heft_assign_site(&bound->site, kernel, step->choice.chosen->tuning);
    bound->site.prepared = step->prepared;
    if (kernel->state_size) {
        bound->site.state = heft_arena_data(&binding->for_plan, kernel->state_size);
        if (bound->site.state)
            memset(bound->site.state, 0, kernel->state_size);
    }
}

/* Gives back what the binding holds on devices. */
static void detach(heft_binding *binding)
{
    heft_binding_forget_recording(binding);
    for (int i = 0; i < binding->step_count; i++)
        heft_device_buffer_release(&binding->steps[i].upload);
    binding->step_count = 0;
}

static void attach_operand(heft_array *array, const heft_value *value)
{
    if (value->constant) {
        *array = *value->shape;
    } else {
        array->type = value->type;
        array->device = value->shape->device;
    }
}

heft_status heft_binding_attach(heft_binding *binding, const heft_plan *plan,
                                heft_workspace *workspace)
{
    heft_arena *arena = &binding->for_plan;
    const heft_graph *graph = plan->graph;
    size_t operands = (size_t)graph->value_count;
    size_t buffers =
        HEFT_FIRST_INPUT_BUFFER + (size_t)graph->input_count + (size_t)graph->output_count;
    detach(binding);
    heft_arena_reset(arena);
    /* Trying a plan for far smaller shapes may have left large values there. */
    heft_arena_trim(&binding->for_shapes);
    binding->for_shapes.client = workspace->scratch.client;
    binding->plan = plan;
    binding->valid = false;
    binding->arrays = heft_arena_alloc(arena, operands, sizeof(heft_array));
    binding->offsets = heft_arena_alloc(arena, operands, sizeof(int64_t));
    binding->view_offsets = heft_arena_alloc(arena, operands, sizeof(int64_t));
    binding->changed = heft_arena_alloc(arena, operands, sizeof(bool));
    binding->steps = heft_arena_alloc(arena, (size_t)plan->step_count, sizeof(heft_bound_step));
    binding->runs = heft_arena_alloc(arena, (size_t)plan->step_count, sizeof(heft_bound_step *));
    binding->blocks = heft_arena_alloc(arena, (size_t)plan->block_count, sizeof(heft_bound_block));
    binding->updated = heft_arena_alloc(arena, (size_t)graph->output_count, sizeof(int));
    binding->extents = heft_arena_alloc(arena, (size_t)plan->block_count, sizeof(heft_extent));
    binding->regions =
        heft_arena_alloc(arena, (size_t)plan->region_count, sizeof(heft_bound_region));
    binding->buffers = heft_arena_alloc(arena, buffers, sizeof(void *));
    binding->keys = heft_arena_alloc(arena, (size_t)graph->input_count, sizeof(void *));
    if (arena->failed)
        return heft_out_of_memory(&workspace->error);

    for (int i = 1; i < plan->region_count; i++)
        HEFT_TRY(heft_workspace_device_state(workspace, plan->regions[i].device,
                                             &binding->regions[i].device_state));
    for (size_t i = 0; i < operands; i++)
        if (plan->operands[i].value)
            attach_operand(&binding->arrays[i], plan->operands[i].value);
    binding->step_count = plan->step_count;
    for (int i = 0; i < plan->step_count; i++)
        attach_step(binding, i, workspace);
    return arena->failed ? heft_out_of_memory(&workspace->error) : HEFT_OK;
}

static bool has_devices_of(const heft_graph *graph, const heft_job *job)
{
    for (int i = 0; i < graph->input_count; i++)
        if (graph->inputs[i]->shape->device != job->inputs[i]->device)
            return false;
    for (int i = 0; i < graph->output_count; i++)
        if (graph->outputs[i]->shape->device != heft_job_output_device(job, i))
            return false;
    return true;
}

static bool is_bound_to(const heft_binding *binding, int index, const heft_array *input)
{
    const heft_array *bound = &binding->arrays[binding->plan->graph->inputs[index]->id];
    if (bound->type != input->type || !heft_same_shape(bound, input))
        return false;
    const void *key = binding->keys[index];
    size_t bytes = key ? heft_array_bytes(bound) : 0;
    return !bytes || memcmp(key, input->data, bytes) == 0;
}

bool heft_binding_matches(const heft_binding *binding, const heft_job *job)
{
    if (!binding->valid || !has_devices_of(binding->plan->graph, job))
        return false;
    for (int i = 0; i < binding->plan->graph->input_count; i++)
        if (!is_bound_to(binding, i, job->inputs[i]))
            return false;
    return true;
}

static heft_status misfit(heft_error *error, const char *why)
{
    return heft_fail(error, HEFT_BAD_INPUT, "the plan does not fit these shapes: %s", why);
}

/* Checks what passes relied on; see passes/shapes.h. */
static heft_status check_guards(const heft_value *value, const heft_array *array, heft_error *error)
{
    if (array->rank != value->shape->rank)
        return misfit(error, "a rank differs");
    for (int axis = 0; value->pinned_axes && axis < array->rank; axis++)
        if (heft_has_bit(value->pinned_axes, axis) && array->dims[axis] != value->shape->dims[axis])
            return misfit(error, "a dimension differs");
    return HEFT_OK;
}

/* A bucket bounds the sizes of the inputs, but not those that come from their values. What was
 * decided for a handful of elements, such as to compute them while binding, must not be kept for
 * millions. */
static heft_status check_growth(const heft_value *value, const heft_array *array, heft_error *error)
{
    const int64_t handful = 64;
    const int64_t most_growth = 64;
    if (heft_array_count(array) > most_growth * heft_max(heft_array_count(value->shape), handful))
        return misfit(error, "a value is far larger");
    return HEFT_OK;
}

static void count_shape_bytes(heft_binding *binding, const heft_array *array)
{
    binding->shape_bytes += heft_array_bytes(array) + HEFT_ALIGNMENT;
}

static heft_status bind_inputs(heft_binding *binding, const heft_job *job, bool afresh,
                               heft_error *error)
{
    const heft_graph *graph = binding->plan->graph;
    const heft_array *const *inputs = job->inputs;
    if (!has_devices_of(graph, job))
        return misfit(error, "an input or an output is on another device");
    for (int i = 0; i < graph->input_count; i++) {
        const int id = graph->inputs[i]->id;
        binding->changed[id] = afresh || !is_bound_to(binding, i, inputs[i]);
        heft_array *array = &binding->arrays[id];
        if (!binding->changed[id]) {
            array->data = (void *)binding->keys[i]; /* and not the last run's input */
            continue;
        }
        *array = heft_array_make(inputs[i]->type, inputs[i]->rank, inputs[i]->dims, NULL);
        array->device = inputs[i]->device;
        if (job->segment->keyed[i])
            HEFT_TRY(heft_array_clone(inputs[i], &binding->for_shapes, array, error));
        binding->keys[i] = array->data;
        if (array->data)
            count_shape_bytes(binding, array);
        HEFT_TRY(check_guards(graph->inputs[i], array, error));
    }
    return HEFT_OK;
}

static heft_status bind_views(heft_binding *binding, const heft_call *call)
{
    const heft_node *node = call->node;
    const heft_array *whole = call->inputs[0];
    int source = node->inputs[0]->id;
    int64_t offset = 0;
    for (int i = 0; i < call->output_count; i++) {
        heft_array *output = call->outputs[i];
        if (!output)
            continue;
        if (heft_array_count(output) > 0 && !node->op->view(call, i, &offset))
            return misfit(call->error, "a view would need a copy");
        binding->view_offsets[node->outputs[i]->id] =
            binding->view_offsets[source] + offset * (int64_t)heft_element_size(whole);
        if (binding->plan->operands[source].buffer == HEFT_NO_BUFFER)
            output->data = heft_array_at(whole, offset);
    }
    return HEFT_OK;
}

static heft_status bind_kernel(heft_bound_step *bound)
{
    const heft_step *step = bound->step;
    heft_site *site = &bound->site;
    const heft_call *call = &site->call;
    if (heft_outputs_are_empty(call))
        return HEFT_OK;
    if (step->kind == HEFT_STEP_EMPTY)
        return misfit(call->error, "an output is no longer empty");

    const heft_kernel *kernel = step->choice.chosen->kernel;
    const char *rejected = kernel->rejects ? kernel->rejects(site) : NULL;
    if (rejected)
        return misfit(call->error, rejected);
    for (int i = 0; i < call->input_count; i++)
        if (call->inputs[i] && !heft_has_layout(call->inputs[i], step->input_layouts[i]))
            return misfit(call->error, "an input would need converting");
    heft_lay_out_output(heft_output(call, 0), step->output_layout, call);

    site->scratch_bytes = 0;
    bound->active = true;
    return kernel->bind ? kernel->bind(site) : HEFT_OK;
}

static heft_status bind_upload(heft_bound_step *bound)
{
    const heft_call *call = &bound->site.call;
    size_t bytes = heft_array_bytes(call->inputs[0]);
    HEFT_TRY(heft_device_buffer_reserve(&bound->upload, bytes, call->error));
    call->outputs[0]->data = bound->upload.data;
    HEFT_TRY(heft_queue_copy(bound->site.queue, HEFT_TO_DEVICE, bound->upload.data,
                             call->inputs[0]->data, bytes, call->error));
    return heft_queue_finish(bound->site.queue, call->error);
}

static heft_status bind_step(heft_binding *binding, heft_bound_step *bound)
{
    const heft_call *call = &bound->site.call;
    heft_step_kind kind = bound->step->kind;
    bound->active = false;
    if (kind == HEFT_STEP_SHAPE) {
        heft_status status = heft_evaluate(call);
        heft_arena_reset(call->scratch);
        HEFT_TRY(status);
    } else {
        HEFT_TRY(heft_infer(call));
    }
    for (int i = 0; i < call->output_count; i++) {
        if (call->outputs[i]) {
            HEFT_TRY(check_guards(call->node->outputs[i], call->outputs[i], call->error));
            HEFT_TRY(check_growth(call->node->outputs[i], call->outputs[i], call->error));
            binding->view_offsets[call->node->outputs[i]->id] = 0;
            binding->changed[call->node->outputs[i]->id] = true;
            if (kind == HEFT_STEP_SHAPE)
                count_shape_bytes(binding, call->outputs[i]);
        }
    }
    if (kind == HEFT_STEP_SHAPE)
        return HEFT_OK;
    if (kind == HEFT_STEP_UPLOAD)
        return bind_upload(bound);
    return kind == HEFT_STEP_VIEW ? bind_views(binding, call) : bind_kernel(bound);
}

static bool reads_a_change(const heft_binding *binding, const heft_node *node)
{
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] && binding->changed[node->inputs[i]->id])
            return true;
    return false;
}

static bool is_as_before(const heft_bound_step *bound, const heft_array *now,
                         const heft_array *before)
{
    if (!heft_same_shape(now, before) ||
        memcmp(now->strides, before->strides, (size_t)now->rank * sizeof *now->strides) != 0)
        return false;
    if (bound->step->kind != HEFT_STEP_SHAPE)
        return now->data == before->data;
    const size_t bytes = heft_array_bytes(now);
    return bytes == 0 || memcmp(now->data, before->data, bytes) == 0;
}

/* A change goes no further than a step whose one output comes out the same. */
static heft_status rebind_step(heft_binding *binding, heft_bound_step *bound)
{
    const heft_call *call = &bound->site.call;
    const heft_value *only = call->output_count == 1 ? call->node->outputs[0] : NULL;
    if (!only) {
        binding->sizes_changed = true;
        return bind_step(binding, bound);
    }
    const heft_array before = *call->outputs[0];
    const int64_t offset = binding->view_offsets[only->id];
    const size_t scratch_bytes = bound->site.scratch_bytes;
    HEFT_TRY(bind_step(binding, bound));
    const bool is_same =
        is_as_before(bound, call->outputs[0], &before) && offset == binding->view_offsets[only->id];
    if (is_same)
        call->outputs[0]->data = before.data; /* views of it point there */
    binding->changed[only->id] = !is_same;
    binding->sizes_changed |=
        bound->site.scratch_bytes != scratch_bytes ||
        (!is_same && binding->plan->operands[only->id].buffer != HEFT_NO_BUFFER);
    return HEFT_OK;
}

static heft_status bind_steps(heft_binding *binding, bool afresh, heft_error *error)
{
    binding->run_count = 0;
    for (int i = 0; i < binding->step_count; i++) {
        heft_bound_step *bound = &binding->steps[i];
        const heft_node *node = bound->site.call.node;
        heft_status status = HEFT_OK;
        if (afresh)
            status = bind_step(binding, bound);
        else if (reads_a_change(binding, node))
            status = rebind_step(binding, bound);
        if (status != HEFT_OK)
            return heft_within_node(error, status, node);
        if (bound->active)
            binding->runs[binding->run_count++] = bound;
    }
    heft_streams next = {0};
    for (int i = binding->run_count - 1; i >= 0; i--) {
        heft_site *site = &binding->runs[i]->site;
        site->share.next = next;
        next = site->streams.part_bytes > 0 ? site->streams : next;
    }
    return HEFT_OK;
}

static bool is_copy(const heft_binding *binding, int run)
{
    return heft_step_is_copy(binding->runs[run]->step);
}

static void find_replay(heft_binding *binding)
{
    int first = 0;
    int end = binding->run_count;
    while (first < end && is_copy(binding, first))
        first++;
    while (first < end && is_copy(binding, end - 1))
        end--;
    const heft_device *device = first < end ? binding->runs[first]->site.device : NULL;
    bool whole = device && device->driver->begin_capture && binding->plan->execution.one_chain;
    for (int i = first; whole && i < end; i++)
        whole = binding->runs[i]->site.device == device && !is_copy(binding, i);
    binding->replay = whole ? (heft_replay){first, end, .device = device} : (heft_replay){0};
}

heft_status heft_bind(heft_binding *binding, const heft_job *job, heft_error *error)
{
    const heft_plan *plan = binding->plan;
    assert(plan && binding->step_count == plan->step_count);
    const size_t most_shape_bytes = 256 << 10;
    const bool afresh = !binding->valid || binding->shape_bytes > most_shape_bytes;
    binding->valid = false;
    binding->addressed = false;
    binding->sizes_changed = afresh;
    memset(binding->changed, 0, (size_t)plan->graph->value_count * sizeof(bool));
    if (afresh) {
        heft_arena_reset(&binding->for_shapes);
        binding->shape_bytes = 0;
    }
    heft_binding_forget_recording(binding);
    for (int i = 1; i < plan->region_count; i++)
        HEFT_TRY(heft_device_check(plan->regions[i].device, error));

    HEFT_TRY(bind_inputs(binding, job, afresh, error));
    HEFT_TRY(bind_steps(binding, afresh, error));
    for (int i = 0; i < plan->graph->output_count; i++)
        if (!heft_is_dense(&binding->arrays[plan->graph->outputs[i]->id]))
            return misfit(error, "an output would need converting");
    for (int i = 0; i < plan->in_place_count; i++)
        binding->sizes_changed |=
            binding->changed[plan->in_place[i].input] || binding->changed[plan->in_place[i].whole];
    if (binding->sizes_changed)
        heft_binding_plan_memory(binding);
    find_replay(binding);
    binding->valid = true;
    return HEFT_OK;
}

void heft_binding_release(heft_binding *binding)
{
    detach(binding);
    heft_arena_release(&binding->for_plan);
    heft_arena_release(&binding->for_shapes);
    *binding = (heft_binding){0};
}
