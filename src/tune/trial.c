#include "tune/trial.h"

#include <math.h>
#include <string.h>

#include "ops/evaluate.h"
#include "tune/sample.h"

typedef struct heft_trial_block {
    const heft_device *device;
    void *memory;
} heft_trial_block;

/* Gives back all that the current kernel holds, and shows the operands as they were given. */
static void end_turn(heft_trial *trial)
{
    heft_site *site = &trial->site;
    if (trial->kernel)
        heft_kernel_release(trial->kernel, &site->prepared, trial->weights);
    for (int i = 0; i < trial->block_count; i++)
        heft_device_free(trial->blocks[i].device, trial->blocks[i].memory);
    trial->block_count = 0;
    trial->kernel = NULL;
    *site = (heft_site){site->call,
                        site->share,
                        .precision = site->precision,
                        .device = site->device,
                        .code_folder = site->code_folder,
                        .queue = site->queue};

    for (int i = 0; i < site->call.input_count; i++)
        trial->inputs[i] = trial->given[i];
    for (int i = 0; i < site->call.output_count; i++) {
        if (site->call.outputs[i]) {
            site->call.outputs[i]->data = NULL;
            heft_make_dense(site->call.outputs[i]);
        }
    }
}

/* Dense, aligned copies of those inputs, by HEFT_BIT, that are not so already. */
static heft_status give_plain_inputs(heft_trial *trial, unsigned which, const heft_array **inputs)
{
    const heft_call *call = &trial->site.call;
    for (int i = 0; i < call->input_count; i++) {
        const heft_array *given = trial->given[i];
        inputs[i] = given;
        if (!given || !heft_has_bit(which, i) || (heft_is_dense(given) && heft_is_aligned(given)))
            continue;
        heft_array *copy = heft_arena_alloc(&trial->arena, 1, sizeof *copy);
        if (!copy)
            return heft_out_of_memory(call->error);
        HEFT_TRY(heft_array_clone(given, &trial->arena, copy, call->error));
        inputs[i] = copy;
    }
    return HEFT_OK;
}

heft_status heft_trial_open(heft_trial *trial, const heft_node *node,
                            const heft_array *const *inputs, heft_share share, heft_error *error)
{
    *trial = (heft_trial){.site.share = share, .given = inputs};
    heft_call *call = &trial->site.call;
    HEFT_TRY(heft_call_create(node, &trial->arena, &trial->inputs, call, error));
    call->scratch = &trial->scratch;
    call->random = &trial->random;

    size_t input_count = (size_t)node->input_count;
    size_t output_count = (size_t)node->output_count;
    size_t most_blocks = 2 * (input_count + output_count) + 3; /* state, scratch and fault */
    trial->fetched = heft_arena_alloc(&trial->arena, output_count, sizeof(heft_array));
    trial->converted = heft_arena_alloc(&trial->arena, input_count, sizeof(heft_array));
    trial->blocks = heft_arena_alloc(&trial->arena, most_blocks, sizeof(heft_trial_block));
    const heft_array **given = heft_arena_alloc(&trial->arena, input_count, sizeof(heft_array *));
    if (trial->arena.failed)
        return heft_out_of_memory(error);
    HEFT_TRY(give_plain_inputs(trial, node->op->shape_inputs, given));
    trial->given = given;
    end_turn(trial);
    return heft_infer(call);
}

heft_status heft_trial_move(heft_trial *trial, const heft_device *device, const char *code_folder)
{
    if (!device)
        return HEFT_OK;
    heft_error *error = trial->site.call.error;
    HEFT_TRY(heft_queue_open(&trial->queue, device, error));
    trial->site.device = device;
    trial->site.code_folder = code_folder;
    trial->site.queue = &trial->queue;
    for (int i = 0; i < HEFT_COUNT(trial->events); i++)
        HEFT_TRY(device->driver->create_event(device, true, &trial->events[i], error));
    return HEFT_OK;
}

void heft_trial_close(heft_trial *trial)
{
    const heft_device *device = trial->site.device;
    heft_queue_close(&trial->queue);
    for (int i = 0; i < HEFT_COUNT(trial->events); i++)
        if (trial->events[i])
            device->driver->destroy_event(device, trial->events[i]);
    end_turn(trial);
    heft_arena_release(&trial->scratch);
    heft_arena_release(&trial->arena);
}

const char *heft_trial_rejects(heft_trial *trial, const heft_kernel *kernel, heft_tuning tuning)
{
    end_turn(trial);
    if (!heft_kernel_serves(kernel, trial->site.call.node))
        return "it is for other operators";
    if (heft_outputs_are_empty(&trial->site.call))
        return "there is nothing to compute";
    heft_assign_site(&trial->site, kernel, tuning);
    return heft_kernel_rejects(kernel, &trial->site);
}

int heft_trial_tunings(heft_trial *trial, const heft_kernel *kernel,
                       heft_tuning tunings[HEFT_MAX_TUNINGS + 1])
{
    tunings[0] = (heft_tuning){0};
    if (heft_trial_rejects(trial, kernel, tunings[0]))
        return heft_kernel_serves(kernel, trial->site.call.node) ? 1 : 0;
    return 1 + (kernel->tunings ? kernel->tunings(&trial->site, tunings + 1) : 0);
}

static heft_status allocate(heft_trial *trial, const heft_device *device, size_t bytes,
                            void **block)
{
    HEFT_TRY(heft_device_allocate(device, bytes, block, trial->site.call.error));
    trial->blocks[trial->block_count++] = (heft_trial_block){device, *block};
    return HEFT_OK;
}

static heft_status transfer(heft_trial *trial, heft_direction direction, void *to, const void *from,
                            size_t bytes)
{
    heft_error *error = trial->site.call.error;
    HEFT_TRY(heft_queue_copy(&trial->queue, direction, to, from, bytes, error));
    return heft_queue_finish(&trial->queue, error);
}

static heft_status fill(heft_trial *trial, void *memory, int byte, size_t bytes)
{
    if (!trial->site.device) {
        memset(memory, byte, bytes);
        return HEFT_OK;
    }
    void *filled = heft_alloc_data(bytes);
    if (!filled)
        return heft_out_of_memory(trial->site.call.error);
    memset(filled, byte, bytes);
    heft_status status = transfer(trial, HEFT_TO_DEVICE, memory, filled, bytes);
    heft_free(filled);
    return status;
}

/* Full of NaNs, or a kernel that writes nothing could pass on what a rival had left there. */
static heft_status allocate_output(heft_trial *trial, int index)
{
    heft_array *output = trial->site.call.outputs[index];
    size_t bytes = heft_array_bytes(output);
    if (trial->site.device) {
        trial->fetched[index] = *output;
        HEFT_TRY(allocate(trial, NULL, bytes, &trial->fetched[index].data));
    }
    HEFT_TRY(allocate(trial, trial->site.device, bytes, &output->data));
    return fill(trial, output->data, 0xff, bytes);
}

/* Keeps the strides, and the offset from an aligned address, as a view on the device would. */
static heft_status upload(heft_trial *trial, heft_array *array)
{
    size_t before;
    size_t bytes = heft_array_span(array, &before);
    const char *start = (const char *)array->data - before;
    size_t size = heft_element_size(array);
    size_t lead = (uintptr_t)start % HEFT_ALIGNMENT / size * size;
    void *block;
    HEFT_TRY(allocate(trial, trial->site.device, lead + bytes, &block));
    array->data = (char *)block + lead + before;
    array->device = trial->site.device;
    return transfer(trial, HEFT_TO_DEVICE, (char *)block + lead, start, bytes);
}

static heft_status convert_input(heft_trial *trial, int index, heft_layout layout)
{
    const heft_array *given = trial->given[index];
    heft_array *converted = &trial->converted[index];
    *converted = *given;
    if (layout == HEFT_PACKED) {
        converted->data = NULL;
        return HEFT_OK;
    }
    const heft_op *op = trial->site.call.node->op;
    bool any_alignment = index == 0 && (op->flags & HEFT_OP_UNALIGNED);
    if (!heft_has_layout(given, layout) || !(any_alignment || heft_is_aligned(given))) {
        heft_set_layout(converted, layout);
        HEFT_TRY(allocate(trial, NULL, heft_array_bytes(converted), &converted->data));
        heft_array_copy(converted, given);
    }
    bool stays = !trial->site.device || heft_has_bit(op->shape_inputs, index);
    return stays ? HEFT_OK : upload(trial, converted);
}

/* Every layout is asked for before any input changes. */
static heft_status lay_out_operands(heft_trial *trial)
{
    const heft_site *site = &trial->site;
    const heft_call *call = &site->call;
    heft_layout output_layout = heft_kernel_output_layout(trial->kernel, site);
    for (int i = 0; i < call->input_count; i++)
        if (trial->given[i])
            HEFT_TRY(convert_input(trial, i, heft_kernel_input_layout(trial->kernel, site, i)));
    for (int i = 0; i < call->input_count; i++)
        if (trial->given[i])
            trial->inputs[i] = &trial->converted[i];

    heft_lay_out_output(call->outputs[0], output_layout, call);
    for (int i = 0; i < call->output_count; i++)
        if (call->outputs[i])
            HEFT_TRY(allocate_output(trial, i));
    return HEFT_OK;
}

heft_status heft_trial_start(heft_trial *trial, const heft_kernel *kernel, heft_tuning tuning,
                             heft_weights *weights)
{
    heft_site *site = &trial->site;
    const char *reason = heft_trial_rejects(trial, kernel, tuning);
    if (reason)
        return heft_fail(site->call.error, HEFT_UNSUPPORTED, "%s cannot compute this node: %s",
                         kernel->name, reason);
    trial->kernel = kernel;
    trial->weights = weights;
    HEFT_TRY(lay_out_operands(trial));
    if (kernel->prepare)
        HEFT_TRY(kernel->prepare(site, weights));
    HEFT_TRY(allocate(trial, NULL, kernel->state_size, &site->state));
    memset(site->state, 0, kernel->state_size);
    if (kernel->bind)
        HEFT_TRY(kernel->bind(site));
    if (site->device && kernel->fault) {
        void *fault;
        HEFT_TRY(allocate(trial, site->device, sizeof *site->fault, &fault));
        HEFT_TRY(fill(trial, fault, 0, sizeof *site->fault));
        site->fault = fault;
        site->fault_code = 1;
    }
    return allocate(trial, site->device, site->scratch_bytes, &site->scratch);
}

heft_status heft_trial_poison(heft_trial *trial, int byte)
{
    const heft_site *site = &trial->site;
    for (int i = 0; i < site->call.output_count; i++) {
        const heft_array *output = site->call.outputs[i];
        if (output)
            HEFT_TRY(fill(trial, output->data, byte, heft_array_bytes(output)));
    }
    return fill(trial, site->scratch, 0xff, site->scratch_bytes);
}

static heft_status fetch(heft_trial *trial)
{
    const heft_site *site = &trial->site;
    for (int i = 0; i < site->call.output_count; i++) {
        const heft_array *output = site->call.outputs[i];
        if (output)
            HEFT_TRY(transfer(trial, HEFT_TO_HOST, trial->fetched[i].data, output->data,
                              heft_array_bytes(output)));
    }
    int32_t fault = 0;
    if (site->fault)
        HEFT_TRY(transfer(trial, HEFT_TO_HOST, &fault, site->fault, sizeof fault));
    return fault ? heft_reject(&site->call, "%s", trial->kernel->fault) : HEFT_OK;
}

heft_status heft_trial_run(heft_trial *trial)
{
    HEFT_TRY(heft_kernel_run(trial->kernel, &trial->site));
    return trial->site.device ? fetch(trial) : HEFT_OK;
}

heft_status heft_trial_time(heft_trial *trial, int repeats, double *us)
{
    const heft_site *site = &trial->site;
    const heft_driver *driver = site->device->driver;
    heft_error *error = site->call.error;
    HEFT_TRY(driver->record(site->queue, trial->events[0], error));
    for (int i = 0; i < repeats; i++)
        HEFT_TRY(heft_kernel_run(trial->kernel, site));
    HEFT_TRY(driver->record(site->queue, trial->events[1], error));
    HEFT_TRY(driver->elapsed(site->device, trial->events[0], trial->events[1], us, error));
    *us /= repeats;
    return HEFT_OK;
}

heft_status heft_trial_expect(heft_trial *trial)
{
    heft_call call;
    const heft_array **inputs;
    const heft_call *own = &trial->site.call;
    HEFT_TRY(heft_call_create(own->node, &trial->arena, &inputs, &call, own->error));
    call.random = &trial->random;
    HEFT_TRY(give_plain_inputs(trial, HEFT_ALL_BITS, inputs));
    HEFT_TRY(heft_evaluate(&call));
    trial->expected = call.outputs;
    return HEFT_OK;
}

/* A product's floats may have been levels on the way. Any other operator's are not quantised. */
static bool may_move_by_a_level(const heft_op *op, const heft_array *output)
{
    if (!(op->flags & HEFT_OP_ROUNDS))
        return false;
    return op->product ? output->type != HEFT_INT32 : heft_element_size(output) == 1;
}

heft_status heft_trial_error(heft_trial *trial, double *distance)
{
    if (!trial->expected)
        HEFT_TRY(heft_trial_expect(trial));
    *distance = 0;
    for (int i = 0; i < trial->site.call.output_count; i++) {
        const heft_array *output = heft_trial_output(trial, i);
        if (output && may_move_by_a_level(trial->site.call.node->op, output))
            *distance = fmax(*distance, heft_array_mean_error(output, trial->expected[i]));
        else if (output)
            *distance = fmax(*distance, heft_array_error(output, trial->expected[i]));
    }
    return HEFT_OK;
}
