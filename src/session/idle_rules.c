/* Reports the rules that select nothing, or that cannot place what they select. That is known only
 * after a run, since planning makes steps, such as a fused Gelu, that are not in the file. */
#include <stdatomic.h>

#include "session/context.h"

static bool selects_in_graph(const heft_rule *rule, const heft_graph *graph)
{
    HEFT_FOR_EACH_NODE (node, graph) {
        if (heft_rule_covers(rule, node, NULL))
            return true;
        for (int i = 0; i < node->attr_count; i++)
            if (node->attrs[i].graph && selects_in_graph(rule, node->attrs[i].graph))
                return true;
    }
    return false;
}

static bool selects_in_frame(const heft_rule *rule, const heft_frame *frame)
{
    for (int i = 0; frame && i < frame->program->stage_count; i++) {
        const heft_stage_state *state = &frame->stages[i];
        if (state->binding.plan && selects_in_graph(rule, state->binding.plan->graph))
            return true;
        if (selects_in_frame(rule, state->bodies[0]) || selects_in_frame(rule, state->bodies[1]))
            return true;
    }
    return false;
}

static bool is_idle(const heft_context *context, const heft_rule *rule)
{
    return (rule->node || rule->op) && !selects_in_graph(rule, context->model->onnx.graph) &&
           !selects_in_frame(rule, context->frame);
}

static bool is_misplaced(const heft_selector *selector, const heft_rule *rule,
                         const heft_node *node, const heft_device *device)
{
    const heft_rule *covering;
    const heft_device_list *wanted = heft_selector_placement(selector, node, &covering);
    return covering == rule && !heft_device_list_holds(wanted, device);
}

/* Reorders and Copies go where their operands are. */
static const heft_node *find_misplaced(const heft_selector *selector, const heft_rule *rule,
                                       const heft_frame *frame, const heft_device **device)
{
    for (int i = 0; frame && i < frame->program->stage_count; i++) {
        const heft_stage_state *state = &frame->stages[i];
        for (int k = 0; state->binding.valid && k < state->binding.run_count; k++) {
            const heft_step *step = state->binding.runs[k]->step;
            if (!step->reason && is_misplaced(selector, rule, step->node, step->device)) {
                *device = step->device;
                return step->node;
            }
        }
        if (state->call.node && !state->bodies[0] &&
            is_misplaced(selector, rule, state->call.node, NULL))
            return state->call.node;
        for (int k = 0; k < HEFT_COUNT(state->bodies); k++) {
            const heft_node *node = find_misplaced(selector, rule, state->bodies[k], device);
            if (node)
                return node;
        }
    }
    return NULL;
}

/* If the rule selects or places nothing, says why in `error`. */
static bool has_a_complaint(const heft_context *context, const heft_rule *rule, heft_error *error)
{
    if (is_idle(context, rule)) {
        heft_error_set(error, HEFT_BAD_ARGUMENT, "the %s rule '%s' matches no node of the model",
                       rule->option, rule->text);
        return true;
    }
    const heft_selector *selector = context->model->planner->selector;
    const heft_device *device = NULL;
    const heft_node *node = find_misplaced(selector, rule, context->frame, &device);
    if (node)
        heft_error_set(error, HEFT_BAD_ARGUMENT,
                       "the place rule '%s' cannot be met for node '%s' (%s), which has no kernel "
                       "there and runs on %s",
                       rule->text, node->name, node->op_type,
                       heft_selector_device(selector, device)->name);
    return node != NULL;
}

heft_status heft_context_report_idle_rules(heft_context *context)
{
    heft_planner *planner = context->model->planner;
    const heft_settings *settings = &context->model->settings;
    heft_error *error = &context->runner.workspace.error;
    if (planner->rules_checked)
        return HEFT_OK;
    /* Of several first runs at once, each must fail under `strict`, but only one warns. */
    if (!settings->strict && atomic_exchange(&planner->rules_checked, true))
        return HEFT_OK;
    for (int i = 0; heft_selector_rule(planner->selector, i); i++) {
        const heft_rule *rule = heft_selector_rule(planner->selector, i);
        if (!has_a_complaint(context, rule, error))
            continue;
        if (settings->strict)
            return HEFT_BAD_ARGUMENT;
        heft_warn(settings, "%s", error->message);
    }
    planner->rules_checked = true;
    return HEFT_OK;
}
