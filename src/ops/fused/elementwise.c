/* Each step is a node of its own operator, whose shape rule and reference kernel do the work. */
#include "ops/fused/elementwise.h"

#include <stdio.h>
#include <string.h>

#include "ops/evaluate.h"
#include "ops/families.h"
#include "ops/resolve.h"

enum {
    MOST_VALUES = HEFT_FUSED_INPUTS + HEFT_FUSED_STEPS
};

bool heft_is_fused_elementwise(const heft_op *op)
{
    return op == &heft_fused_elementwise_ops[0];
}

static bool is_element_wise(const heft_op *op)
{
    return op && heft_maps_floats(op);
}

bool heft_may_be_fused_step(const heft_node *node)
{
    if (!is_element_wise(node->op) || node->input_count > HEFT_FUSED_OPERANDS)
        return false;
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] && node->inputs[i]->type != HEFT_FLOAT32)
            return false;
    return node->outputs[0]->type == HEFT_FLOAT32;
}

static bool varies(const heft_node *node, heft_operand operand)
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
        const heft_operand *operands = formula->instructions[i].operands;
        weight += varies(member, operands[0]) && varies(member, operands[1]) &&
                  varies(member, operands[2]);
    }
    return weight;
}

/* ---- Attributes ---- */

void heft_set_fused_step(heft_node *fused, int index, const heft_node *member,
                         const int64_t *inputs)
{
    heft_arena *arena = member->graph->arena;
    for (int i = 0; i < member->attr_count; i++) {
        heft_attr attr = member->attrs[i];
        attr.name = heft_arena_printf(arena, "step%d_%s", index, attr.name);
        if (attr.name)
            heft_set_attr(fused, &attr);
    }
    const char *name = heft_arena_printf(arena, "step%d", index);
    const char *inputs_name = heft_arena_printf(arena, "step%d_inputs", index);
    if (name && inputs_name) {
        heft_set_string(fused, name, member->op_type);
        heft_set_ints(fused, inputs_name, inputs, member->input_count);
    }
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

/* Gives a step's node its inputs, and the next of `values` as its output. */
static heft_status connect_step(heft_node *member, heft_value **values, int value_count,
                                heft_fused_step *step, heft_error *error)
{
    heft_ints inputs = heft_attr_ints(member, "inputs");
    if (inputs.count > HEFT_FUSED_OPERANDS)
        return heft_fail(error, HEFT_BAD_MODEL, "a step has more than %d inputs",
                         HEFT_FUSED_OPERANDS);
    *step = (heft_fused_step){member, {-1, -1, -1}};
    for (int i = 0; i < inputs.count; i++) {
        int64_t number = inputs.items[i];
        if (number < -1 || number >= value_count)
            return heft_fail(error, HEFT_BAD_MODEL, "a step reads a value that is not yet made");
        step->inputs[i] = (int)number;
        heft_node_set_input(member, i, number < 0 ? NULL : values[number]);
    }
    values[value_count] = heft_value_new(member->graph, "");
    heft_node_set_output(member, 0, values[value_count]);

    const heft_op *op = heft_op_find(member->domain, member->op_type);
    if (is_element_wise(op))
        HEFT_TRY(heft_resolve_node(member, error));
    if (!is_element_wise(op) || !heft_may_be_fused_step(member))
        return heft_fail(error, HEFT_BAD_MODEL, "%s is not element-wise arithmetic on float32",
                         member->op_type);
    return HEFT_OK;
}

static heft_status join_formulas(const heft_node *node, heft_fused_elementwise_params *fused,
                                 heft_error *error)
{
    size_t count = 0;
    for (int i = 0; i < fused->step_count; i++)
        count += (size_t)heft_formula_of(fused->steps[i].node)->count;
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
        int inputs[HEFT_FUSED_OPERANDS];
        for (int k = 0; k < HEFT_FUSED_OPERANDS; k++)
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
        if (count == HEFT_FUSED_INPUTS || !node->inputs[count])
            return heft_fail(error, HEFT_BAD_MODEL, "input %d is absent", count);
        values[count] = heft_value_new(graph, "");
        if (!values[count])
            return heft_out_of_memory(error);
        values[count]->type = node->inputs[count]->type;
    }
    for (; fused->step_count < HEFT_FUSED_STEPS; fused->step_count++, count++) {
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

    /* Every value must be read, so that every input broadcasts to the output. */
    for (int i = 0; i < count; i++)
        if (values[i]->uses == 0 && (i < count - 1 || fused->step_count == 0))
            return heft_fail(error, HEFT_BAD_MODEL, "no step reads value %d", i);
    return join_formulas(node, fused, error);
}

/* ---- Shapes and values ---- */

/* Applies a function to each step's call in turn. */
static heft_status follow_steps(const heft_call *call, heft_status (*function)(const heft_call *),
                                heft_array *result)
{
    const heft_fused_elementwise_params *fused = call->params;
    heft_array results[HEFT_FUSED_STEPS];
    const heft_array *values[MOST_VALUES];
    memcpy(values, call->inputs, (size_t)call->input_count * sizeof values[0]);
    for (int i = 0; i < fused->step_count; i++) {
        const heft_fused_step *step = &fused->steps[i];
        const heft_array *inputs[HEFT_FUSED_OPERANDS];
        for (int k = 0; k < HEFT_FUSED_OPERANDS; k++)
            inputs[k] = step->inputs[k] < 0 ? NULL : values[step->inputs[k]];
        results[i] = (heft_array){.type = HEFT_FLOAT32};
        const heft_call member = {.node = step->node,
                                  .params = step->node->params,
                                  .inputs = inputs,
                                  .outputs = (heft_array *[]){&results[i]},
                                  .input_count = step->node->input_count,
                                  .output_count = 1,
                                  .scratch = call->scratch,
                                  .storage = call->scratch,
                                  .error = call->error};
        HEFT_TRY(function(&member));
        values[call->input_count + i] = &results[i];
    }
    *result = results[fused->step_count - 1];
    return HEFT_OK;
}

static heft_status infer(const heft_call *call)
{
    heft_array result;
    HEFT_TRY(follow_steps(call, heft_infer, &result));
    heft_set_shape(call->outputs[0], result.rank, result.dims);
    return HEFT_OK;
}

static heft_status reference(const heft_call *call)
{
    heft_array result;
    HEFT_TRY(follow_steps(call, heft_evaluate, &result));
    heft_array_copy(call->outputs[0], &result);
    return HEFT_OK;
}

static double operations(const heft_call *call)
{
    const heft_fused_elementwise_params *fused = call->params;
    return (double)heft_array_count(call->outputs[0]) * fused->step_count;
}

/* clang-format off */
const heft_op heft_fused_elementwise_ops[] = {
    {HEFT_FUSED_ELEMENTWISE, {1, HEFT_FUSED_INPUTS}, {1, 1}, .accepts = HEFT_FLOATS,
     .same_type = HEFT_ALL_BITS, .params_size = sizeof(heft_fused_elementwise_params),
     .parse = parse, .infer = infer, .reference = reference, .operations = operations},
    {NULL},
};
/* clang-format on */
