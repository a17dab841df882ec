/* A node may go to the devices of its place rule that have a kernel for it; failing those, to any
 * such among the model's; failing those too, to the host. */
#include "ops/evaluate.h"
#include "plan/place/dequantized.h"
#include "plan/place/placing.h"

static int target_of(const heft_placing *self, const heft_device *device)
{
    int target = 0;
    while (target < self->target_count - 1 && self->targets[target].device != device)
        target++;
    return target;
}

static heft_status accepts(const heft_placing *self, heft_site *site, const heft_device *device,
                           bool *accepted)
{
    if (device)
        HEFT_TRY(heft_device_check(device, self->error));
    heft_arena arena = {0};
    heft_choice choice;
    site->device = device;
    heft_status status =
        heft_select(self->selector, &(heft_question){site, &self->strategy}, &arena, &choice);
    heft_arena_release(&arena);
    *accepted = status == HEFT_OK;
    return status == HEFT_OUT_OF_MEMORY ? status : HEFT_OK;
}

static heft_status add_options(const heft_placing *self, heft_site *site,
                               const heft_device *const *devices, int count, heft_placed_task *task)
{
    bool wants_all = self->selector->settings->scheduler != HEFT_SCHEDULER_FIRST;
    for (int i = 0; i < count && (wants_all || !task->options); i++) {
        bool accepted = !devices[i] && count == 1;
        if (!accepted)
            HEFT_TRY(accepts(self, site, devices[i], &accepted));
        if (!accepted)
            continue;
        int target = target_of(self, devices[i]);
        task->first = task->options ? task->first : target;
        task->options |= UINT64_C(1) << target;
    }
    return HEFT_OK;
}

static heft_status find_options(const heft_placing *self, heft_site *site, heft_placed_task *task)
{
    const heft_selector *selector = self->selector;
    const heft_rule *rule;
    const heft_device_list *ruled = heft_selector_placement(selector, task->node, &rule);
    if (ruled)
        HEFT_TRY(add_options(self, site, ruled->items, ruled->count, task));
    if (!task->options)
        HEFT_TRY(add_options(self, site, selector->devices.items,
                             selector->devices.count - selector->host_is_unnamed, task));
    if (!task->options)
        task->options = 1;
    /* The host would run it on floats, where the model has quantised weights. */
    if (task->first != 0 && heft_is_dequantized(self->job->segment->dequantized, task->node))
        task->options &= ~UINT64_C(1);
    return HEFT_OK;
}

static heft_status add_task(heft_placing *self, heft_node *node)
{
    heft_site site;
    const heft_array **inputs;
    HEFT_TRY(heft_describe_node(self->plan, self->selector, node, &site, &inputs, self->error));
    if (heft_outputs_are_empty(&site.call))
        return HEFT_OK;
    heft_placed_task *tasks =
        heft_arena_grow(&self->arena, self->tasks, (size_t)self->task_count, sizeof *tasks);
    if (!tasks)
        return heft_out_of_memory(self->error);
    self->tasks = tasks;
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            self->sources[node->outputs[i]->id] =
                (heft_value_source){node->outputs[i], self->task_count};
    heft_placed_task *task = &tasks[self->task_count++];
    *task = (heft_placed_task){node, .operations = heft_call_operations(&site.call)};
    return find_options(self, &site, task);
}

static heft_status note_node(heft_placing *self, heft_node *node)
{
    if (heft_was_evaluated(node))
        return HEFT_OK;
    if (!node->op->view)
        return add_task(self, node);
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            self->sources[node->outputs[i]->id] = self->sources[node->inputs[0]->id];
    return HEFT_OK;
}

typedef struct neighbours {
    int first_reader; /* the number of tasks if there is none */
    int last_parent;
} neighbours;

static void find_neighbours(const heft_placing *self, neighbours *near)
{
    for (int i = 0; i < self->task_count; i++) {
        const heft_node *node = self->tasks[i].node;
        near[i] = (neighbours){self->task_count, HEFT_NO_TASK};
        for (int k = 0; k < node->input_count; k++) {
            const heft_value_source *source = heft_source_read(self, node, k);
            if (!source || source->task == HEFT_NO_TASK)
                continue;
            near[i].last_parent = (int)heft_max(near[i].last_parent, source->task);
            near[source->task].first_reader = (int)heft_min(near[source->task].first_reader, i);
        }
    }
}

/* Every earlier task leads to this one exactly if each has a reader no later than it, and likewise
 * it leads to every later one if each of those has a parent no earlier. */
static void find_lone_tasks(heft_placing *self, const neighbours *near)
{
    int farthest = 0;
    for (int i = 0; i < self->task_count; i++) {
        self->tasks[i].is_lone = farthest <= i;
        farthest = (int)heft_max(farthest, near[i].first_reader);
    }
    farthest = self->task_count;
    for (int i = self->task_count - 1; i >= 0; i--) {
        self->tasks[i].is_lone &= farthest >= i;
        farthest = (int)heft_min(farthest, near[i].last_parent);
    }
}

/* Half the host is worth having only beside another task. */
static void offer_half_the_host(heft_placing *self)
{
    int half = self->target_count - 1;
    for (int i = 0; self->targets[half].threads && i < self->task_count; i++)
        if (!self->tasks[i].is_lone && heft_task_may_go(&self->tasks[i], 0))
            self->tasks[i].options |= UINT64_C(1) << half;
}

heft_status heft_list_tasks(heft_placing *self)
{
    const heft_graph *graph = self->plan->graph;
    self->target_count =
        heft_selector_targets(self->selector, self->strategy.divides_cores, self->targets);
    self->sources =
        heft_arena_alloc(&self->arena, (size_t)graph->value_count, sizeof *self->sources);
    if (!self->sources)
        return heft_out_of_memory(self->error);
    for (int i = 0; i < graph->input_count; i++)
        self->sources[graph->inputs[i]->id] = (heft_value_source){graph->inputs[i], HEFT_NO_TASK};
    HEFT_FOR_EACH_NODE (node, graph) {
        heft_status status = note_node(self, node);
        if (status != HEFT_OK)
            return heft_within_node(self->error, status, node);
    }

    neighbours *near = heft_arena_alloc(&self->arena, (size_t)self->task_count, sizeof *near);
    if (!near)
        return heft_out_of_memory(self->error);
    find_neighbours(self, near);
    find_lone_tasks(self, near);
    offer_half_the_host(self);
    return HEFT_OK;
}
