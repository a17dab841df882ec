/* A plan's tasks, values, devices and links, as the schedulers see them. Memories are numbered as
 * the targets are. */
#include "plan/lower/order.h"
#include "plan/place/placing.h"
#include "select/links.h"

enum {
    FIRST_HALF = 1,
    SECOND_HALF = 2,
    ALL_CORES = FIRST_HALF | SECOND_HALF
};

/* A device's memory must hold, besides the weights, this many of the largest value. */
static const int64_t values_in_use = 3;

static int memory_of(const heft_placing *self, const heft_device *device)
{
    for (int i = 1; device && i < self->target_count; i++)
        if (self->targets[i].device == device)
            return i;
    return HEFT_HOST_MEMORY;
}

static heft_status find_link(heft_placing *self, const heft_device *device, heft_link_kind kind,
                             heft_cost_link *cost)
{
    heft_link link;
    HEFT_TRY(heft_link_find(self->selector, &self->strategy, device, kind, &self->arena, &link,
                            self->error));
    *cost = (heft_cost_link){link.latency_us, link.bytes_per_us};
    return HEFT_OK;
}

static heft_status describe_memory(heft_placing *self, const heft_device *device,
                                   const heft_cost_graph *graph, heft_cost_memory *memory)
{
    int64_t largest = 0;
    for (int i = 0; i < graph->datum_count; i++)
        largest = heft_max(largest, graph->data[i].bytes);
    memory->name = device->name;
    memory->capacity = heft_max((int64_t)device->limits.memory_bytes - values_in_use * largest, 0);
    HEFT_TRY(find_link(self, device, HEFT_UPLOAD, &memory->upload));
    return find_link(self, device, HEFT_DOWNLOAD, &memory->download);
}

static heft_status describe_targets(heft_placing *self, heft_cost_graph *graph)
{
    size_t most = (size_t)self->target_count + 1;
    heft_cost_memory *memories = heft_arena_alloc(&self->arena, most, sizeof *memories);
    heft_cost_processor *processors = heft_arena_alloc(&self->arena, most, sizeof *processors);
    if (!memories || !processors)
        return heft_out_of_memory(self->error);
    graph->memories = memories;
    graph->processors = processors;
    memories[graph->memory_count++] = (heft_cost_memory){"host", HEFT_UNLIMITED_BYTES};

    for (int i = 0; i < self->target_count; i++) {
        const heft_device *device = self->targets[i].device;
        heft_cost_link wake_up;
        HEFT_TRY(find_link(self, device, HEFT_WAKE_UP, &wake_up));
        heft_cost_processor whole = {heft_selector_device(self->selector, device)->name,
                                     memory_of(self, device), ALL_CORES, wake_up.latency};
        if (device && !device->limits.is_host_processor)
            whole.resources = 0;
        if (device)
            HEFT_TRY(describe_memory(self, device, graph, &memories[graph->memory_count++]));
        if (self->targets[i].threads) {
            whole.name = "cpu, first half";
            whole.resources = FIRST_HALF;
            processors[graph->processor_count++] = whole;
            whole.name = "cpu, second half";
            whole.resources = SECOND_HALF;
        }
        processors[graph->processor_count++] = whole;
    }
    return HEFT_OK;
}

static int64_t weights_of(const heft_node *node)
{
    int64_t bytes = 0;
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] && node->inputs[i]->constant)
            bytes += (int64_t)heft_array_bytes(node->inputs[i]->constant);
    return bytes;
}

static heft_status describe_tasks(heft_placing *self, heft_cost_graph *graph)
{
    size_t count = (size_t)self->task_count;
    size_t width = (size_t)graph->processor_count;
    heft_cost_task *tasks = heft_arena_alloc(&self->arena, count, sizeof *tasks);
    double *table = heft_arena_alloc(&self->arena, count * width, sizeof *table);
    double *column = heft_arena_alloc(&self->arena, count, sizeof *column);
    if (self->arena.failed)
        return heft_out_of_memory(self->error);
    for (size_t processor = 0; processor < width; processor++) {
        if (processor < (size_t)self->target_count) /* the second half is as the first */
            HEFT_TRY(heft_cost_tasks_at(self, (int)processor, column));
        for (size_t i = 0; i < count; i++)
            table[i * width + processor] = column[i];
    }
    for (size_t i = 0; i < count; i++) {
        const heft_node *node = self->tasks[i].node;
        const char *name = heft_arena_printf(&self->arena, "%s %s", node->op_type, node->name);
        tasks[i] = (heft_cost_task){name, &table[i * width], weights_of(node)};
    }
    graph->tasks = tasks;
    graph->task_count = self->task_count;
    return self->arena.failed ? heft_out_of_memory(self->error) : HEFT_OK;
}

/* What is known of a value that is a root. */
typedef struct datum_draft {
    heft_numbers readers;
    bool is_output;
    int destination;
} datum_draft;

static void find_uses(heft_placing *self, datum_draft *drafts)
{
    for (int i = 0; i < self->task_count; i++) {
        const heft_node *node = self->tasks[i].node;
        for (int k = 0; k < node->input_count; k++) {
            const heft_value_source *source = heft_source_read(self, node, k);
            if (source)
                heft_numbers_add(&drafts[source->root->id].readers, i, &self->arena);
        }
    }
    const heft_graph *graph = self->plan->graph;
    for (int i = 0; i < graph->output_count; i++) {
        const heft_value *root = self->sources[graph->outputs[i]->id].root;
        if (root) {
            drafts[root->id].is_output = true;
            drafts[root->id].destination = memory_of(self, heft_job_output_device(self->job, i));
        }
    }
}

static heft_status describe_data(heft_placing *self, heft_cost_graph *graph)
{
    int value_count = self->plan->graph->value_count;
    datum_draft *drafts = heft_arena_alloc(&self->arena, (size_t)value_count, sizeof *drafts);
    heft_cost_datum *data = heft_arena_alloc(&self->arena, (size_t)value_count, sizeof *data);
    if (!drafts || !data)
        return heft_out_of_memory(self->error);
    find_uses(self, drafts);
    graph->data = data;
    for (int id = 0; id < value_count; id++) {
        const datum_draft *uses = &drafts[id];
        if (uses->readers.count == 0 && !uses->is_output)
            continue;
        const heft_value_source *source = &self->sources[id];
        data[graph->datum_count++] = (heft_cost_datum){
            .name = source->root->name,
            .producer = source->task,
            .home = memory_of(self, source->root->shape->device),
            .destination = uses->is_output ? uses->destination : HEFT_NO_MEMORY,
            .readers = uses->readers.items,
            .reader_count = uses->readers.count,
            .bytes = (int64_t)heft_array_bytes(source->root->shape),
        };
    }
    return self->arena.failed ? heft_out_of_memory(self->error) : HEFT_OK;
}

heft_status heft_find_costs(heft_placing *self, heft_cost_graph *graph)
{
    *graph = (heft_cost_graph){.copies_take_turns = true};
    HEFT_TRY(describe_data(self, graph));
    HEFT_TRY(describe_targets(self, graph));
    return describe_tasks(self, graph);
}
