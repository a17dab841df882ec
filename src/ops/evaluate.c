#include "ops/evaluate.h"

heft_status heft_call_create(const heft_node *node, heft_arena *arena, const heft_array ***inputs,
                             heft_call *call, heft_error *error)
{
    size_t output_count = (size_t)node->output_count;
    *inputs = heft_arena_alloc(arena, (size_t)node->input_count, sizeof(heft_array *));
    heft_array **outputs = heft_arena_alloc(arena, output_count, sizeof(heft_array *));
    heft_array *arrays = heft_arena_alloc(arena, output_count, sizeof *arrays);
    if (!*inputs || !outputs || !arrays)
        return heft_out_of_memory(error);
    for (size_t i = 0; i < output_count; i++) {
        if (node->outputs[i]) {
            outputs[i] = &arrays[i];
            outputs[i]->type = node->outputs[i]->type;
        }
    }
    *call = (heft_call){
        .node = node,
        .params = node->params,
        .inputs = *inputs,
        .outputs = outputs,
        .input_count = node->input_count,
        .output_count = node->output_count,
        .scratch = arena,
        .storage = arena,
        .error = error,
        .share = {.threads = 1},
    };
    return HEFT_OK;
}

heft_status heft_infer(const heft_call *call)
{
    HEFT_TRY(call->node->op->infer(call));
    for (int i = 0; i < call->output_count; i++) {
        if (call->outputs[i]) {
            HEFT_TRY(heft_check_shape(call->outputs[i], call->error));
            heft_make_dense(call->outputs[i]);
        }
    }
    return HEFT_OK;
}

bool heft_outputs_are_empty(const heft_call *call)
{
    for (int i = 0; i < call->output_count; i++)
        if (call->outputs[i] && heft_array_count(call->outputs[i]) > 0)
            return false;
    return true;
}

static void copy_view(const heft_call *call, int index, int64_t *offset)
{
    heft_array *output = call->outputs[index];
    heft_array dense = *output;
    call->node->op->view(call, index, offset);
    output->data = heft_array_at(call->inputs[0], *offset);
    heft_array_copy(&dense, output);
    *output = dense;
}

heft_status heft_run_reference(const heft_call *call)
{
    const heft_op *op = call->node->op;
    if (!op->view)
        return heft_outputs_are_empty(call) ? HEFT_OK : op->reference(call);
    int64_t offset = 0;
    for (int i = 0; i < call->output_count; i++)
        if (call->outputs[i] && heft_array_count(call->outputs[i]) > 0)
            copy_view(call, i, &offset);
    return HEFT_OK;
}

heft_status heft_evaluate(const heft_call *call)
{
    if (call->node->op->evaluate)
        return call->node->op->evaluate(call);
    HEFT_TRY(call->node->op->infer(call));
    for (int i = 0; i < call->output_count; i++)
        if (call->outputs[i])
            HEFT_TRY(heft_allocate_output(call, i, call->outputs[i]->rank, call->outputs[i]->dims));
    return heft_run_reference(call);
}
