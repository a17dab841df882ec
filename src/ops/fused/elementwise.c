/* Each step is a node of its own operator, whose shape rule and reference kernel do the work. */
#include "ops/fused/elementwise.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "graph/build.h"
#include "ops/evaluate.h"
#include "ops/families.h"
#include "ops/quantized/quantize.h"
#include "ops/reduce/reduce.h"
#include "ops/resolve.h"

enum {
    MOST_VALUES = HEFT_CHAIN_INPUTS + HEFT_CHAIN_STEPS
};

bool heft_is_fused_elementwise(const heft_op *op)
{
    return op == &heft_fused_elementwise_ops[0];
}

bool heft_is_float_arithmetic(const heft_node *node)
{
    if (!heft_maps_floats(node->op))
        return false;
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] && node->inputs[i]->type != HEFT_FLOAT32)
            return false;
    return node->outputs[0]->type == HEFT_FLOAT32;
}

bool heft_maps_elements(const heft_op *op)
{
    return op->function || strcmp(op->name, "Cast") == 0;
}

static bool is_common_type(heft_type type)
{
    int fewest_bits = heft_type_is(type, HEFT_FLOATS) ? 16 : 8;
    return heft_type_is(type, HEFT_REALS) && heft_type_bits(type) >= fewest_bits;
}

bool heft_may_be_fused_step(const heft_node *node)
{
    if (heft_converts_levels(node->op))
        return heft_is_usual_quantization(node);
    if (!heft_maps_elements(node->op) || node->input_count > HEFT_CHAIN_OPERANDS)
        return false;
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] && !is_common_type(node->inputs[i]->type))
            return false;
    return is_common_type(node->outputs[0]->type);
}

bool heft_may_end_fused_steps(const heft_node *node)
{
    if (!heft_reduces_axes(node->op) || node->inputs[0]->type != HEFT_FLOAT32)
        return false;
    const heft_value *axes = heft_node_input(node, 1);
    if (axes && !(axes->constant && axes->type == HEFT_INT64 &&
                  heft_array_count(axes->constant) <= HEFT_MAX_RANK))
        return false;
    const heft_reduction *how = node->op->reduction;
    if (how->join == HEFT_JOIN_SUM)
        return how->term != HEFT_TERM_MAGNITUDE;
    return how->join == HEFT_JOIN_MAXIMUM || how->join == HEFT_JOIN_MINIMUM;
}

static bool varies(const heft_node *node, heft_formula_operand operand)
{
    if (operand.value == HEFT_CONSTANT_OPERAND)
        return false;
    const heft_value *input = heft_node_input(node, operand.value);
    return !input || !input->constant || heft_array_count(input->constant) > 1;
}

int heft_fusion_weight(const heft_node *member)
{
    const heft_formula *formula = heft_formula_of(member);
    int weight = formula->count;
    for (int i = 0; i < formula->count; i++) {
        const heft_formula_operand *operands = formula->instructions[i].operands;
        weight += varies(member, operands[0]) && varies(member, operands[1]) &&
                  varies(member, operands[2]);
    }
    return weight;
}

/* ---- Attributes ---- */

static const char *step_attribute(heft_arena *arena, int index, const char *name)
{
    const char *joined = heft_arena_printf(arena, "step%d%s%s", index, *name ? "_" : "", name);
    return joined ? joined : ""; /* the arena's failure is reported later */
}

void heft_set_fused_step(heft_node *fused, int index, const heft_node *member,
                         const int64_t *inputs, int output)
{
    heft_arena *arena = member->graph->arena;
    for (int i = 0; i < member->attr_count; i++) {
        heft_attr attr = member->attrs[i];
        attr.name = step_attribute(arena, index, attr.name);
        heft_set_attr(fused, &attr);
    }
    const heft_value *axes = member->op->reduction ? heft_node_input(member, 1) : NULL;
    if (axes)
        heft_set_ints(fused, step_attribute(arena, index, "over"), axes->constant->data,
                      heft_array_count(axes->constant));
    heft_set_string(fused, step_attribute(arena, index, ""), member->op->name);
    heft_set_ints(fused, step_attribute(arena, index, "inputs"), inputs,
                  heft_fused_operand_count(member));
    if (output > 0)
        heft_set_int(fused, step_attribute(arena, index, "output"), output);
}

/* Copies the attributes whose names are `step`, an underscore and more. */
static void take_attributes(heft_node *member, const heft_node *fused, const char *step)
{
    size_t length = strlen(step);
    for (int i = 0; i < fused->attr_count; i++) {
        heft_attr attr = fused->attrs[i];
        if (strncmp(attr.name, step, length) == 0 && attr.name[length] == '_') {
            attr.name += length + 1;
            heft_set_attr(member, &attr);
        }
    }
}

static heft_status resolve_step(heft_node *member, heft_error *error)
{
    const heft_op *op = heft_op_find(member->domain, member->op_type);
    if (op && op->reduction && heft_attr_find(member, "over")) {
        heft_ints axes = heft_attr_ints(member, "over");
        heft_node_set_input(member, 1, heft_emit_ints(member, axes.count, axes.items));
    }
    if (member->graph->arena->failed)
        return heft_out_of_memory(error);
    if (op && (heft_maps_elements(op) || heft_converts_levels(op) || heft_reduces_axes(op))) {
        HEFT_TRY(heft_resolve_node(member, error));
        if (heft_may_be_fused_step(member) || heft_may_end_fused_steps(member))
            return HEFT_OK;
    }
    return heft_fail(error, HEFT_BAD_MODEL, "%s is not element-wise arithmetic in a common type",
                     member->op_type);
}

/* Gives a step's node its inputs, and the next of `values` as its output. */
static heft_status connect_step(heft_node *member, heft_value **values, int value_count,
                                heft_fused_step *step, heft_error *error)
{
    heft_ints inputs = heft_attr_ints(member, "inputs");
    if (inputs.count > HEFT_CHAIN_OPERANDS)
        return heft_fail(error, HEFT_BAD_MODEL, "a step has more than %d inputs",
                         HEFT_CHAIN_OPERANDS);
    step->node = member;
    step->output = (int)heft_clamp(heft_attr_int(member, "output", 0), 0, HEFT_CHAIN_OUTPUTS);
    for (int i = 0; i < HEFT_CHAIN_OPERANDS; i++) {
        int64_t number = i < inputs.count ? inputs.items[i] : -1;
        if (number < -1 || number >= value_count)
            return heft_fail(error, HEFT_BAD_MODEL, "a step reads a value that is not yet made");
        step->inputs[i] = (int16_t)number;
        if (i < inputs.count)
            heft_node_set_input(member, i, number < 0 ? NULL : values[number]);
    }
    values[value_count] = heft_value_new(member->graph, "");
    heft_node_set_output(member, 0, values[value_count]);
    return resolve_step(member, error);
}

/* Each output but the first must come from exactly one step, which is not the last. */
static heft_status check_outputs(const heft_node *node, const heft_fused_elementwise_params *fused,
                                 heft_error *error)
{
    int sources[HEFT_CHAIN_OUTPUTS + 1] = {0};
    for (int i = 0; i < fused->step_count - 1; i++) {
        if (fused->steps[i].node->op->reduction)
            return heft_fail(error, HEFT_BAD_MODEL, "only the last step may be a reduction");
        sources[fused->steps[i].output]++;
    }
    bool fits = heft_last_fused_step(fused)->output == 0;
    for (int i = 1; i < HEFT_COUNT(sources); i++)
        fits &= sources[i] == (i < node->output_count) && sources[i] == !!heft_node_output(node, i);
    if (!fits)
        return heft_fail(error, HEFT_BAD_MODEL, "the steps do not give each output once");
    return HEFT_OK;
}

static heft_status join_formulas(const heft_node *node, heft_fused_elementwise_params *fused,
                                 heft_error *error)
{
    size_t count = 0;
    for (int i = 0; i < fused->step_count; i++) {
        if (!heft_is_float_arithmetic(fused->steps[i].node) || fused->steps[i].output > 0)
            return HEFT_OK;
        count += (size_t)heft_formula_of(fused->steps[i].node)->count;
    }
    heft_formula *formula = &fused->formula;
    formula->input_count = node->input_count;
    formula->instructions = heft_arena_alloc(node->graph->arena, count, sizeof(heft_instruction));
    if (!formula->instructions)
        return heft_out_of_memory(error);

    int numbers[MOST_VALUES]; /* of each value in the formula, where a step may make several */
    for (int i = 0; i < node->input_count; i++)
        numbers[i] = i;
    for (int i = 0; i < fused->step_count; i++) {
        const heft_fused_step *step = &fused->steps[i];
        int inputs[HEFT_CHAIN_OPERANDS];
        for (int k = 0; k < HEFT_CHAIN_OPERANDS; k++)
            inputs[k] = step->inputs[k] < 0 ? HEFT_CONSTANT_OPERAND : numbers[step->inputs[k]];
        heft_formula_append(formula, heft_formula_of(step->node), inputs);
        numbers[node->input_count + i] = formula->input_count + formula->count - 1;
    }
    return HEFT_OK;
}

static heft_status parse(const heft_node *node, void *params, heft_error *error)
{
    heft_fused_elementwise_params *fused = params;
    heft_graph *graph = heft_graph_new(node->graph->arena);
    if (!graph)
        return heft_out_of_memory(error);
    heft_value *values[MOST_VALUES];
    int count = 0;
    for (; count < node->input_count; count++) {
        if (count == HEFT_CHAIN_INPUTS || !node->inputs[count])
            return heft_fail(error, HEFT_BAD_MODEL, "input %d is absent", count);
        values[count] = heft_value_new(graph, "");
        if (!values[count])
            return heft_out_of_memory(error);
        values[count]->type = node->inputs[count]->type;
    }
    for (; fused->step_count < HEFT_CHAIN_STEPS; fused->step_count++, count++) {
        char name[sizeof "step-2147483648"];
        snprintf(name, sizeof name, "step%d", fused->step_count);
        const char *operator_name = heft_attr_string(node, name, NULL);
        if (!operator_name)
            break;
        heft_node *member = heft_node_new(graph, NULL, operator_name);
        if (!member)
            return heft_out_of_memory(error);
        take_attributes(member, node, name);
        HEFT_TRY(connect_step(member, values, count, &fused->steps[fused->step_count], error));
    }

    /* Every value must be read, so that every input broadcasts to the last step's shape. */
    for (int i = 0; i < count; i++)
        if (values[i]->uses == 0 && (i < count - 1 || fused->step_count == 0))
            return heft_fail(error, HEFT_BAD_MODEL, "no step reads value %d", i);
    HEFT_TRY(check_outputs(node, fused, error));
    return join_formulas(node, fused, error);
}

/* The output that a step gives, or -1. */
static int output_of(const heft_fused_elementwise_params *fused, int step)
{
    int output = fused->steps[step].output;
    return output > 0 || step == fused->step_count - 1 ? output : -1;
}

static heft_status types(const heft_node *node, heft_error *error)
{
    (void)error;
    const heft_fused_elementwise_params *fused = node->params;
    for (int i = 0; i < fused->step_count; i++)
        if (output_of(fused, i) >= 0)
            heft_set_output_type(node, output_of(fused, i), fused->steps[i].node->outputs[0]->type);
    return HEFT_OK;
}

/* ---- Shapes and values ---- */

/* The steps' results, and the call of the latest step. */
typedef struct step_results {
    heft_array arrays[HEFT_CHAIN_STEPS];
    const heft_array *inputs[HEFT_CHAIN_OPERANDS];
    heft_array *output;
    heft_call call;
} step_results;

static const heft_array *step_input(const heft_call *call, const heft_fused_step *step, int index,
                                    const step_results *results)
{
    int number = step->inputs[index];
    if (number >= call->input_count)
        return &results->arrays[number - call->input_count];
    if (number >= 0)
        return call->inputs[number];
    const heft_value *axes = step->node->inputs[index];
    return axes ? axes->constant : NULL;
}

/* Applies a function to each step's call in turn. */
static heft_status follow_steps(const heft_call *call, heft_status (*function)(const heft_call *),
                                step_results *results)
{
    const heft_fused_elementwise_params *fused = call->params;
    results->call = (heft_call){.inputs = results->inputs,
                                .outputs = &results->output,
                                .output_count = 1,
                                .scratch = call->scratch,
                                .storage = call->scratch,
                                .error = call->error,
                                .share = call->share};
    for (int i = 0; i < fused->step_count; i++) {
        const heft_node *member = fused->steps[i].node;
        for (int k = 0; k < member->input_count; k++)
            results->inputs[k] = step_input(call, &fused->steps[i], k, results);
        results->output = &results->arrays[i];
        *results->output = (heft_array){.type = member->outputs[0]->type};
        results->call.node = member;
        results->call.params = member->params;
        results->call.input_count = member->input_count;
        if (heft_converts_levels(member->op))
            HEFT_TRY(heft_expect_count(&results->call, HEFT_LINEAR_SCALE, 1));
        HEFT_TRY(function(&results->call));
    }
    return HEFT_OK;
}

static heft_status infer(const heft_call *call)
{
    const heft_fused_elementwise_params *fused = call->params;
    step_results results;
    HEFT_TRY(follow_steps(call, heft_infer, &results));
    for (int i = 0; i < fused->step_count; i++)
        if (output_of(fused, i) >= 0)
            heft_set_shape(call->outputs[output_of(fused, i)], results.arrays[i].rank,
                           results.arrays[i].dims);
    return HEFT_OK;
}

static heft_status reference(const heft_call *call)
{
    const heft_fused_elementwise_params *fused = call->params;
    step_results results;
    HEFT_TRY(follow_steps(call, heft_evaluate, &results));
    for (int i = 0; i < fused->step_count; i++)
        if (output_of(fused, i) >= 0)
            heft_array_copy(call->outputs[output_of(fused, i)], &results.arrays[i]);
    return HEFT_OK;
}

const heft_reduction *heft_fused_reduction(const heft_node *node)
{
    if (!heft_is_fused_elementwise(node->op))
        return NULL;
    return heft_last_fused_step(node->params)->node->op->reduction;
}

unsigned heft_fused_terms(const heft_call *call, heft_array *terms)
{
    assert(heft_fused_reduction(call->node));
    step_results results;
    heft_status status = follow_steps(call, heft_infer, &results);
    assert(status == HEFT_OK);
    (void)status;
    *terms = *step_input(call, heft_last_fused_step(call->params), 0, &results);
    return heft_reduced_axes(&results.call);
}

static double operations(const heft_call *call)
{
    const heft_fused_elementwise_params *fused = call->params;
    heft_array shape = *call->outputs[0];
    if (heft_fused_reduction(call->node))
        heft_fused_terms(call, &shape);
    return (double)heft_array_count(&shape) * fused->step_count;
}

/* Kernels write the first output last. */
/* clang-format off */
const heft_op heft_fused_elementwise_ops[] = {
    {HEFT_FUSED_ELEMENTWISE, {1, HEFT_CHAIN_INPUTS}, {1, HEFT_CHAIN_OUTPUTS}, HEFT_OP_ONE_LAYOUT,
     .aliases = {{HEFT_OVERWRITES, 0, HEFT_ALL_BITS}},
     .params_size = sizeof(heft_fused_elementwise_params), .parse = parse, .types = types,
     .infer = infer, .reference = reference, .operations = operations},
    {NULL},
};
/* clang-format on */
