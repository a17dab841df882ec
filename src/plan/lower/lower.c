#include <string.h>

#include "ops/evaluate.h"
#include "plan/lower/lowering.h"
#include "select/precisions.h"

/* A reader is described afresh for each node that feeds it, so a wider one is not consulted. */
enum {
    WIDEST_READER = 64
};

/* Where a value goes first. */
typedef struct heft_destination {
    const heft_node *reader;
    int input;
    bool handed_over;
} heft_destination;

/* A node on its way to being a step. The call's outputs are the shapes of the node's outputs. */
typedef struct pending {
    heft_node *node;
    heft_site site;
    const heft_array **inputs;
} pending;

static void keep_unpacked_constants(heft_weights *weights, const heft_step *step)
{
    for (int i = 0; step->kind != HEFT_STEP_EMPTY && i < step->node->input_count; i++) {
        const heft_value *input = step->node->inputs[i];
        bool is_packed = step->input_layouts && step->input_layouts[i] == HEFT_PACKED;
        if (input && input->constant && !input->shape->device && !is_packed)
            heft_keep_original(weights, input->constant);
    }
}

static heft_status add_step(heft_lowering *self, const heft_step *step)
{
    if (self->weights)
        keep_unpacked_constants(self->weights, step);
    heft_plan *plan = self->plan;
    heft_step *steps =
        heft_arena_grow(&plan->arena, plan->steps, (size_t)plan->step_count, sizeof *steps);
    if (!steps)
        return heft_out_of_memory(self->error);
    plan->steps = steps;
    steps[plan->step_count] = *step;
    steps[plan->step_count].fusion = heft_plan_fusion(plan, step->node);
    steps[plan->step_count++].us = step->kind == HEFT_STEP_KERNEL ? step->choice.chosen->us : 0;
    return HEFT_OK;
}

/* An input must also be aligned, unless the operator does not mind. */
static bool needs_converting(const pending *work, int index, heft_layout layout)
{
    const heft_node *node = work->node;
    const heft_device *device = work->site.device;
    const heft_value *input = node->inputs[index];
    if (!input || layout == HEFT_PACKED)
        return false;
    if (device && heft_has_bit(node->op->shape_inputs, index))
        return false;
    if (input->shape->device != device)
        return true;
    bool any_alignment = index == 0 && (node->op->flags & HEFT_OP_UNALIGNED) && !node->op->view;
    return !heft_has_layout(input->shape, layout) ||
           !(any_alignment || heft_is_aligned(input->shape));
}

static void replace_input(heft_node *node, int index, heft_value *value)
{
    const heft_op *op = node->op;
    heft_node_set_input(node, index, value);
    node->op = op;
}

/* Makes the node read its input in this layout. */
static heft_status require_layout(heft_lowering *self, pending *work, int index, heft_layout layout)
{
    heft_node *node = work->node;
    if (!needs_converting(work, index, layout) || (!self->weights && node->inputs[index]->constant))
        return HEFT_OK;
    heft_value *converted;
    HEFT_TRY(heft_convert(self, node, node->inputs[index], layout, &converted));
    replace_input(node, index, converted);
    work->inputs[index] = converted->shape;
    return HEFT_OK;
}

/* Constants wait until it is known which of them the kernel packs for itself. */
static heft_status bring_inputs(heft_lowering *self, pending *work)
{
    heft_node *node = work->node;
    for (int i = 0; i < node->input_count; i++) {
        heft_value *input = node->inputs[i];
        if (!input || input->constant || heft_has_bit(node->op->shape_inputs, i))
            continue;
        HEFT_TRY(heft_bring(self, node, input, work->site.device, &input));
        replace_input(node, i, input);
        work->inputs[i] = input->shape;
    }
    return HEFT_OK;
}

static bool find_views(const heft_call *call)
{
    int64_t offset = 0;
    for (int i = 0; i < call->output_count; i++)
        if (call->outputs[i] && heft_array_count(call->outputs[i]) > 0 &&
            !call->node->op->view(call, i, &offset))
            return false;
    return true;
}

static heft_status lower_view(heft_lowering *self, pending *work)
{
    HEFT_TRY(require_layout(self, work, 0, HEFT_STRIDED));
    if (!find_views(&work->site.call)) {
        HEFT_TRY(require_layout(self, work, 0, HEFT_PLAIN));
        find_views(&work->site.call);
    }
    return add_step(self, &(heft_step){HEFT_STEP_VIEW, work->node, work->site.device});
}

heft_status heft_describe_node(heft_plan *plan, const heft_selector *selector,
                               const heft_node *node, heft_site *site, const heft_array ***inputs,
                               heft_error *error)
{
    heft_target target = heft_node_target(&plan->targets, node);
    *site = (heft_site){
        .share = plan->share, .device = target.device, .code_folder = selector->code_folder};
    if (target.threads)
        site->share.threads = target.threads;
    HEFT_TRY(heft_call_create(node, &plan->arena, inputs, &site->call, error));
    for (int i = 0; i < node->input_count; i++)
        (*inputs)[i] = node->inputs[i] ? node->inputs[i]->shape : NULL;
    for (int i = 0; i < node->output_count; i++) {
        if (node->outputs[i]) {
            *site->call.outputs[i] = *node->outputs[i]->shape;
            site->call.outputs[i]->device = target.device;
            heft_make_dense(site->call.outputs[i]);
        }
    }
    return HEFT_OK;
}

static heft_status describe(const heft_lowering *self, const heft_node *node, heft_site *site,
                            const heft_array ***inputs)
{
    HEFT_TRY(heft_describe_node(self->plan, self->selector, node, site, inputs, self->error));
    site->precision =
        heft_allowed_precision(self->selector, self->strategy->layers, node, site->device);
    return HEFT_OK;
}

static heft_status pose_question(const heft_lowering *self, const pending *work, heft_site *reader,
                                 heft_question *question)
{
    *question = (heft_question){&work->site, self->strategy, .winner = self->choices};
    const heft_value *output = heft_node_output(work->node, 0);
    if (!output || output->id >= self->destination_count)
        return HEFT_OK;
    const heft_destination *next = &self->destinations[output->id];
    question->handed_over = next->handed_over;
    if (!next->reader || next->reader->op->view ||
        heft_node_device(&self->plan->targets, next->reader) != work->site.device ||
        next->reader->input_count + next->reader->output_count > WIDEST_READER)
        return HEFT_OK;

    const heft_array **inputs;
    HEFT_TRY(describe(self, next->reader, reader, &inputs));
    question->reader = heft_outputs_are_empty(&reader->call) ? NULL : reader;
    question->reader_input = next->input;
    return HEFT_OK;
}

/* Shows the site an input as it will be once converted. A constant is converted at once, but
 * no step is added until the kernel is known to work. */
static heft_status foresee_input(heft_lowering *self, pending *work, int index, heft_layout layout)
{
    if (!needs_converting(work, index, layout))
        return HEFT_OK;
    if (heft_constant_input(&work->site, index))
        return require_layout(self, work, index, layout);
    heft_array *shape = heft_arena_copy(&self->plan->arena, work->inputs[index], 1, sizeof *shape);
    if (!shape)
        return heft_out_of_memory(self->error);
    shape->data = NULL;
    heft_set_layout(shape, heft_dense_layout(layout));
    work->inputs[index] = shape;
    return HEFT_OK;
}

/* Lays out the site's operands for the step's chosen kernel. */
static heft_status arrange(heft_lowering *self, pending *work, heft_step *step)
{
    heft_site *site = &work->site;
    const heft_kernel *kernel = step->choice.chosen->kernel;
    heft_assign_site(site, kernel, step->choice.chosen->tuning);
    for (int i = 0; i < work->node->input_count; i++)
        if (work->inputs[i])
            step->input_layouts[i] = heft_kernel_input_layout(kernel, site, i);
    step->output_layout = heft_kernel_output_layout(kernel, site);
    for (int i = 0; i < work->node->input_count; i++)
        HEFT_TRY(foresee_input(self, work, i, step->input_layouts[i]));
    heft_lay_out_output(heft_output(&site->call, 0), step->output_layout, &site->call);
    return HEFT_OK;
}

/* Binding comes later, when it is too late to choose another kernel. */
static heft_status check_that_it_binds(const heft_kernel *kernel, heft_site site)
{
    if (!kernel->bind)
        return HEFT_OK;
    site.state = heft_alloc_data(kernel->state_size);
    if (!site.state)
        return heft_out_of_memory(site.call.error);
    memset(site.state, 0, kernel->state_size);
    heft_status status = kernel->bind(&site);
    heft_free(site.state);
    return status;
}

static heft_status prepare(const heft_lowering *self, heft_site *site, const heft_kernel *kernel)
{
    heft_status status = kernel->prepare ? kernel->prepare(site, self->weights) : HEFT_OK;
    if (status == HEFT_OK)
        status = check_that_it_binds(kernel, *site);
    if (status != HEFT_OK)
        heft_kernel_release(kernel, &site->prepared, self->weights);
    return status;
}

/* A vendor's library may refuse a node only when it is asked to prepare or bind it. */
static heft_status choose_and_prepare(heft_lowering *self, pending *work, heft_step *step)
{
    const heft_node *node = work->node;
    heft_arena *arena = &self->plan->arena;
    heft_site reader;
    heft_question question;
    HEFT_TRY(pose_question(self, work, &reader, &question));
    question.pin =
        step->reason ? NULL : heft_choices_find_node(self->choices, node, &self->next_choice);
    HEFT_TRY(heft_select(self->selector, &question, arena, &step->choice));
    for (;;) {
        HEFT_TRY(arrange(self, work, step));
        if (!self->weights)
            return HEFT_OK;
        heft_status status = prepare(self, &work->site, step->choice.chosen->kernel);
        /* What stops heft's own kernels on a device, such as a missing compiler, stops all. */
        bool hopeless = status == HEFT_OUT_OF_MEMORY ||
                        (status == HEFT_DEVICE_ERROR && !step->choice.chosen->engine->version);
        if (status == HEFT_OK || hopeless)
            return status;
        for (int i = 0; i < node->input_count; i++)
            work->inputs[i] = node->inputs[i] ? node->inputs[i]->shape : NULL;
        HEFT_TRY(heft_select_another(self->selector, &question, arena, &step->choice));
    }
}

static heft_status add_with_conversions(heft_lowering *self, pending *work, const heft_step *step)
{
    for (int i = 0; i < work->node->input_count; i++)
        HEFT_TRY(require_layout(self, work, i, step->input_layouts[i]));
    return add_step(self, step);
}

static heft_status lower_kernel(heft_lowering *self, pending *work, const char *reason)
{
    HEFT_TRY(bring_inputs(self, work));
    heft_arena *arena = &self->plan->arena;
    size_t input_count = (size_t)work->node->input_count;
    heft_step step = {
        .kind = HEFT_STEP_KERNEL,
        .node = work->node,
        .device = work->site.device,
        .precision = work->site.precision,
        .share = work->site.share,
        .unconverted = heft_arena_copy(arena, work->inputs, input_count, sizeof(heft_array *)),
        .input_layouts = heft_arena_alloc(arena, input_count, sizeof(heft_layout)),
        .reason = reason,
    };
    if (!step.unconverted || !step.input_layouts)
        return heft_out_of_memory(self->error);

    HEFT_TRY(choose_and_prepare(self, work, &step));
    step.prepared = work->site.prepared;
    heft_status status = add_with_conversions(self, work, &step);
    if (status != HEFT_OK && self->weights)
        heft_kernel_release(step.choice.chosen->kernel, &step.prepared, self->weights);
    return status;
}

/* Shape arithmetic changes only with the binding, so it need not travel in every run. */
static heft_status lower_copy(heft_lowering *self, pending *work, const char *reason)
{
    heft_node *node = work->node;
    const heft_value *input = node->inputs[0];
    if (input->producer && heft_was_evaluated(input->producer))
        return add_step(self, &(heft_step){HEFT_STEP_UPLOAD, node, work->site.device});

    heft_arena *arena = &self->plan->arena;
    heft_step step = {HEFT_STEP_KERNEL, node, work->site.device, .output_layout = HEFT_LIKE_INPUTS,
                      .reason = reason};
    /* A view that is dense for these shapes may have gaps for others. */
    heft_layout layout = input->producer && input->producer->op->view ? HEFT_PLAIN : HEFT_STRIDED;
    step.input_layouts = heft_arena_copy(arena, &layout, 1, sizeof layout);
    if (!step.input_layouts)
        return heft_out_of_memory(self->error);
    HEFT_TRY(heft_select_copy(self->selector, self->strategy, &work->site, arena, &step.choice));
    heft_lay_out_output(work->site.call.outputs[0], step.output_layout, &work->site.call);
    return add_step(self, &step);
}

bool heft_was_evaluated(const heft_node *node)
{
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            return node->outputs[i]->shape->data != NULL;
    return false;
}

heft_status heft_lower_node(heft_lowering *self, heft_node *node, const char *reason)
{
    if (heft_was_evaluated(node))
        return add_step(self, &(heft_step){HEFT_STEP_SHAPE, node});

    if (node->op->view)
        heft_place_node(&self->plan->targets, node, (heft_target){node->inputs[0]->shape->device});
    if (self->plan->arena.failed)
        return heft_out_of_memory(self->error);
    pending work = {node};
    const heft_call *call = &work.site.call;
    HEFT_TRY(describe(self, node, &work.site, &work.inputs));
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            node->outputs[i]->shape = call->outputs[i];
    if (node->op->view)
        return lower_view(self, &work);
    bool copies = heft_node_is(node, "heft.Copy");
    if (copies && call->inputs[0]->device)
        call->outputs[0]->device = NULL;
    if (heft_outputs_are_empty(call))
        return add_step(self, &(heft_step){HEFT_STEP_EMPTY, node, work.site.device});
    return copies ? lower_copy(self, &work, reason) : lower_kernel(self, &work, reason);
}

/* A kernel writes an output of the segment in place if it can; anything else is copied there. */
static heft_status make_output_plain(heft_lowering *self, heft_value **output,
                                     const heft_device *device, bool *taken)
{
    heft_value *value = *output;
    bool dense = heft_is_dense(value->shape);
    bool written = value->producer && !value->producer->op->view && !value->shape->data;
    if (value->shape->device != device) {
        if (dense && !value->shape->data)
            return HEFT_OK;
    } else if (dense && written && !taken[value->id]) {
        taken[value->id] = true;
        return HEFT_OK;
    }
    const char *reason =
        heft_arena_printf(&self->plan->arena, "'%s' is handed over plain", value->name);
    return heft_add_reorder(self, NULL, value, HEFT_PLAIN, reason, output);
}

static heft_status send_output(heft_lowering *self, heft_value **output, const heft_device *device)
{
    const char *reason =
        heft_arena_printf(&self->plan->arena, "'%s' is handed over on %s", (*output)->name,
                          heft_selector_device(self->selector, device)->name);
    if (device && (*output)->shape->device)
        HEFT_TRY(heft_add_copy(self, NULL, *output, NULL, reason, output));
    return heft_add_copy(self, NULL, *output, device, reason, output);
}

/* The copies come last, so that they do not interrupt a device's own steps. */
static heft_status lower_outputs(heft_lowering *self, const heft_job *job)
{
    heft_graph *graph = self->plan->graph;
    bool *taken = heft_arena_alloc(graph->arena, (size_t)graph->value_count, sizeof *taken);
    if (!taken)
        return heft_out_of_memory(self->error);
    for (int i = 0; i < graph->output_count; i++)
        HEFT_TRY(
            make_output_plain(self, &graph->outputs[i], heft_job_output_device(job, i), taken));
    for (int i = 0; i < graph->output_count; i++)
        if (graph->outputs[i]->shape->device != heft_job_output_device(job, i))
            HEFT_TRY(send_output(self, &graph->outputs[i], heft_job_output_device(job, i)));
    return HEFT_OK;
}

static bool copies_an_input(const heft_step *step)
{
    return heft_step_is_copy(step) && !step->node->inputs[0]->producer;
}

/* Likewise, inputs are copied first. */
static heft_status hoist_input_copies(heft_plan *plan, heft_error *error)
{
    size_t count = 0;
    for (int i = 0; i < plan->step_count; i++)
        count += copies_an_input(&plan->steps[i]);
    if (count == 0)
        return HEFT_OK;
    heft_step *copies = heft_alloc(count, sizeof *copies);
    if (!copies)
        return heft_out_of_memory(error);
    size_t copies_left = count;
    int place = plan->step_count;
    for (int i = plan->step_count - 1; i >= 0; i--) {
        if (copies_an_input(&plan->steps[i]))
            copies[--copies_left] = plan->steps[i];
        else
            plan->steps[--place] = plan->steps[i];
    }
    memcpy(plan->steps, copies, count * sizeof *copies);
    heft_free(copies);
    return HEFT_OK;
}

static heft_status find_destinations(heft_lowering *self)
{
    const heft_graph *graph = self->plan->graph;
    self->destination_count = graph->value_count;
    self->destinations =
        heft_arena_alloc(graph->arena, (size_t)graph->value_count, sizeof(heft_destination));
    if (!self->destinations)
        return heft_out_of_memory(self->error);
    for (const heft_node *node = graph->last; node; node = node->previous)
        for (int i = 0; !heft_was_evaluated(node) && i < node->input_count; i++)
            if (node->inputs[i])
                self->destinations[node->inputs[i]->id] = (heft_destination){node, i};
    for (int i = 0; i < graph->output_count; i++)
        self->destinations[graph->outputs[i]->id].handed_over = true;
    return HEFT_OK;
}

heft_status heft_lower(heft_plan *plan, const heft_job *job, const heft_selector *selector,
                       const heft_strategy *strategy, const heft_plan_choices *choices,
                       heft_weights *weights, heft_error *error)
{
    heft_lowering self = {plan,          selector, strategy,
                          choices,       weights,  .conversions.arena = &plan->arena,
                          .error = error};
    HEFT_TRY(find_destinations(&self));
    HEFT_FOR_EACH_NODE (node, plan->graph) {
        heft_status status = heft_lower_node(&self, node, NULL);
        if (status != HEFT_OK)
            return heft_within_node(error, status, node);
    }
    HEFT_TRY(lower_outputs(&self, job));
    return hoist_input_copies(plan, error);
}
