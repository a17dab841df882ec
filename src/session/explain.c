/* The plans of a context's last run, as JSON. */
#include "base/json.h"
#include "ops/fused/elementwise.h"
#include "plan/place/forecast.h"
#include "session/context.h"

typedef struct explanation {
    uint64_t run_number;
    const char *host;
    json_t *steps;
    heft_step_annotator *annotate;
    void *user;
    heft_executor executor;
    double predicted_us;
    size_t arena_bytes;
    bool failed;
} explanation;

static void set(explanation *self, json_t *object, const char *key, json_t *value)
{
    self->failed |= json_object_set_new(object, key, value) != 0;
}

static void append(explanation *self, json_t *array, json_t *value)
{
    self->failed |= json_array_append_new(array, value) != 0;
}

static json_t *describe_nodes(explanation *self, const heft_node *node)
{
    json_t *names = json_array();
    append(self, names, heft_json_text(node->name));
    for (const heft_origin *origin = node->fused; origin; origin = origin->next)
        self->failed |= json_array_insert_new(names, 1, heft_json_text(origin->name)) != 0;
    return names;
}

static json_t *describe_shapes(explanation *self, const heft_array *const *arrays, int count)
{
    json_t *shapes = json_array();
    for (int i = 0; i < count; i++) {
        if (!arrays[i])
            continue;
        json_t *dims = json_array();
        for (int axis = 0; axis < arrays[i]->rank; axis++)
            append(self, dims, json_integer(arrays[i]->dims[axis]));
        append(self, shapes, dims);
    }
    return shapes;
}

static json_t *describe_operators(explanation *self, const heft_fused_elementwise_params *fused)
{
    json_t *names = json_array();
    for (int i = 0; i < fused->step_count; i++)
        append(self, names, heft_json_text(fused->steps[i].node->op_type));
    return names;
}

static json_t *describe_call(explanation *self, const heft_call *call, const heft_device *device)
{
    json_t *step = json_object();
    set(self, step, "op", heft_json_text(call->node->op_type));
    if (heft_is_fused_elementwise(call->node->op))
        set(self, step, "operators", describe_operators(self, call->params));
    set(self, step, "nodes", describe_nodes(self, call->node));
    set(self, step, "device", json_string(device ? device->name : self->host));
    set(self, step, "input_shapes", describe_shapes(self, call->inputs, call->input_count));
    set(self, step, "shapes",
        describe_shapes(self, (const heft_array *const *)call->outputs, call->output_count));
    return step;
}

static void name_candidate(explanation *self, json_t *object, const heft_candidate *candidate)
{
    set(self, object, "engine", json_string(candidate->kernel->engine));
    set(self, object, "kernel", json_string(candidate->kernel->name));
    if (candidate->tuning_key && candidate->tuning_key[0])
        set(self, object, "tuning", json_string(candidate->tuning_key));
}

static void give_times(explanation *self, json_t *object, const heft_candidate *candidate)
{
    set(self, object, "us", json_real(candidate->us));
    if (candidate->conversion_us > 0)
        set(self, object, "conversion_us", json_real(candidate->conversion_us));
}

static json_t *describe_rivals(explanation *self, const heft_choice *choice)
{
    json_t *rivals = json_array();
    for (int i = 0; i < choice->candidate_count; i++) {
        const heft_candidate *candidate = &choice->candidates[i];
        if (candidate == choice->chosen)
            continue;
        json_t *rival = json_object();
        name_candidate(self, rival, candidate);
        if (candidate->rejected) {
            set(self, rival, "rejected", heft_json_text(candidate->rejected));
        } else {
            give_times(self, rival, candidate);
            set(self, rival, "source", json_string(heft_source_name(candidate->provenance)));
        }
        append(self, rivals, rival);
    }
    return rivals;
}

static json_t *describe_fusion(explanation *self, const heft_fusion_choice *choice)
{
    json_t *fusion = json_object();
    set(self, fusion, "op", heft_json_text(choice->node->op_type));
    set(self, fusion, "fused", json_boolean(choice->fuses));
    set(self, fusion, "reason", heft_json_text(choice->reason));
    if (choice->fused_us > 0) {
        set(self, fusion, "fused_us", json_real(choice->fused_us));
        set(self, fusion, "unfused_us", json_real(choice->unfused_us));
        set(self, fusion, "measured", json_boolean(choice->is_measured));
    }
    return fusion;
}

/* The forecast counts from the start of the step's segment. */
static void add_step(explanation *self, json_t *step, const heft_node *node,
                     const heft_step_forecast *forecast)
{
    set(self, step, "start_us", json_real(self->predicted_us + forecast->start_us));
    set(self, step, "finish_us", json_real(self->predicted_us + forecast->finish_us));
    set(self, step, "critical", json_boolean(forecast->critical));
    if (self->annotate && !self->failed)
        self->annotate(self->user, node, step);
    append(self, self->steps, step);
}

static void explain_step(explanation *self, const heft_bound_step *bound,
                         const heft_step_forecast *forecast)
{
    const heft_choice *choice = &bound->step->choice;
    json_t *step = describe_call(self, &bound->site.call, bound->step->device);
    name_candidate(self, step, choice->chosen);
    heft_precision precision = heft_step_precision(bound->step);
    if (precision != HEFT_PRECISION_MODEL)
        set(self, step, "precision", json_string(heft_precision_names[precision]));
    set(self, step, "source", json_string(choice->source));
    give_times(self, step, choice->chosen);
    if (bound->step->us != choice->chosen->us)
        set(self, step, "in_plan_us", json_real(bound->step->us));
    if (choice->note)
        set(self, step, "note", heft_json_text(choice->note));
    set(self, step, "candidates", describe_rivals(self, choice));
    if (bound->step->fusion)
        set(self, step, "fusion", describe_fusion(self, bound->step->fusion));
    if (bound->step->reason) {
        size_t bytes = heft_array_bytes(bound->site.call.outputs[0]);
        set(self, step, "bytes", json_integer((json_int_t)bytes));
        set(self, step, "reason", heft_json_text(bound->step->reason));
    }
    add_step(self, step, bound->site.call.node, forecast);
}

/* A dynamic or control node has no rivals. */
static void explain_node(explanation *self, const heft_call *call)
{
    json_t *step = describe_call(self, call, NULL);
    name_candidate(self, step, &(heft_candidate){.kernel = &heft_reference_kernel});
    set(self, step, "source", json_string("estimated"));
    set(self, step, "us", json_real(0));
    set(self, step, "candidates", json_array());
    add_step(self, step, call->node, &(heft_step_forecast){.critical = true});
}

static void explain_steps(explanation *self, const heft_binding *binding)
{
    const heft_plan *plan = binding->plan;
    heft_arena scratch = {0};
    heft_step_forecast *forecasts =
        heft_arena_alloc(&scratch, (size_t)plan->step_count, sizeof *forecasts);
    if (forecasts)
        heft_forecast(plan, &plan->execution, &scratch, forecasts);
    self->failed |= scratch.failed;
    for (int i = 0; forecasts && i < binding->run_count; i++)
        explain_step(self, binding->runs[i], &forecasts[binding->runs[i] - binding->steps]);
    heft_arena_release(&scratch);
}

/* Segments may differ in their executors. The one that is shown is the most elaborate. */
static void explain_segment(explanation *self, const heft_binding *binding)
{
    explain_steps(self, binding);
    self->predicted_us += binding->plan->predicted_us;
    if (binding->arena_bytes > self->arena_bytes)
        self->arena_bytes = binding->arena_bytes;
    self->executor = (heft_executor)heft_max(self->executor, binding->plan->execution.executor);
}

static void explain_frame(explanation *self, const heft_frame *frame)
{
    for (int i = 0; frame && i < frame->program->stage_count; i++) {
        const heft_stage_state *state = &frame->stages[i];
        const heft_binding *binding = &state->binding;
        if (state->last_run != self->run_number)
            continue;
        if (state->call.node)
            explain_node(self, &state->call);
        explain_frame(self, state->bodies[0]);
        explain_frame(self, state->bodies[1]);
        if (binding->valid)
            explain_segment(self, binding);
    }
}

json_t *heft_context_explain_annotated(const heft_context *context, heft_step_annotator *annotate,
                                       void *user)
{
    const heft_device *device = context->model->planner->selector->platform->host;
    explanation self = {context->runner.run_number, device->name, json_array(), annotate, user,
                        HEFT_EXECUTOR_LINEAR};
    explain_frame(&self, context->frame);

    json_t *root = json_object();
    set(&self, root, "executor", json_string(heft_executor_name(self.executor)));
    set(&self, root, "predicted_us", json_real(self.predicted_us));
    set(&self, root, "arena_bytes", json_integer((json_int_t)self.arena_bytes));
    if (context->model->auto_gpu)
        set(&self, root, "gpu", heft_auto_gpu_explain(context));
    set(&self, root, "steps", self.steps);
    if (!self.failed)
        return root;
    json_decref(root);
    return NULL;
}

json_t *heft_context_explain_json(const heft_context *context)
{
    return heft_context_explain_annotated(context, NULL, NULL);
}
