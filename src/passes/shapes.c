#include "passes/shapes.h"

#include "ops/evaluate.h"
#include "passes/constants.h"

/* Arithmetic on no more elements than this is worth doing once for a shape, not in every run. */
enum {
    FEW_ELEMENTS = 64
};

static bool marks_an_output(const heft_node *node, const bool *marks)
{
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] && marks[node->outputs[i]->id])
            return true;
    return false;
}

bool *heft_find_shape_values(const heft_graph *graph)
{
    bool *marks = heft_arena_alloc(graph->arena, (size_t)graph->value_count, sizeof *marks);
    for (const heft_node *node = graph->last; marks && node; node = node->previous) {
        bool all = marks_an_output(node, marks) && !(node->op->flags & HEFT_OP_SHAPE_ONLY);
        for (int i = 0; i < node->input_count; i++)
            if (node->inputs[i] && (all || heft_has_bit(node->op->shape_inputs, i)))
                marks[node->inputs[i]->id] = true;
    }
    return marks;
}

static bool is_few_numbers(const heft_array *array)
{
    return heft_array_count(array) <= FEW_ELEMENTS && heft_type_is(array->type, HEFT_REALS);
}

static bool is_shape_arithmetic(const heft_call *call)
{
    if (call->node->op->flags & (HEFT_OP_SHAPE_ONLY | HEFT_OP_RANDOM))
        return call->node->op->flags & HEFT_OP_SHAPE_ONLY;
    for (int i = 0; i < call->input_count; i++)
        if (call->inputs[i] && !(call->inputs[i]->data && is_few_numbers(call->inputs[i])))
            return false;
    for (int i = 0; i < call->output_count; i++)
        if (call->outputs[i] && !is_few_numbers(call->outputs[i]))
            return false;
    return true;
}

/* Broadcast views can ask for any amount of work on little memory. Short of this limit, kernels
 * may multiply the sizes of different operands. */
static heft_status check_work(const heft_call *call)
{
    const heft_op *op = call->node->op;
    if (!op->operations || heft_outputs_are_empty(call) || op->operations(call) <= 0x1p52)
        return HEFT_OK;
    return heft_reject(call, "it takes %.2g operations; heft's limit for a node is 2^52",
                       op->operations(call));
}

static heft_status propagate(heft_node *node, const bool *marks, heft_error *error)
{
    heft_graph *graph = node->graph;
    bool needed = marks && marks_an_output(node, marks);
    const heft_array **inputs;
    heft_call call;
    HEFT_TRY(heft_call_create(node, graph->arena, &inputs, &call, error));
    for (int i = 0; i < node->input_count; i++) {
        heft_value *input = node->inputs[i];
        if (input && input->constant && marks && marks[input->id])
            HEFT_TRY(heft_make_constant_dense(graph, input, error));
        inputs[i] = input ? input->shape : NULL;
    }

    HEFT_TRY(heft_infer(&call));
    HEFT_TRY(check_work(&call));
    if (needed || is_shape_arithmetic(&call))
        HEFT_TRY(heft_evaluate(&call));
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            node->outputs[i]->shape = call.outputs[i];
    return HEFT_OK;
}

heft_status heft_shape_new_node(heft_node *node, heft_error *error)
{
    heft_status status = propagate(node, NULL, error);
    return status == HEFT_OK ? status : heft_within_node(error, status, node);
}

heft_status heft_propagate_shapes(heft_graph *graph, heft_error *error)
{
    const bool *marks = heft_find_shape_values(graph);
    if (!marks)
        return heft_out_of_memory(error);
    HEFT_FOR_EACH_NODE (node, graph) {
        heft_status status = propagate(node, marks, error);
        if (status != HEFT_OK)
            return heft_within_node(error, status, node);
    }
    return HEFT_OK;
}
