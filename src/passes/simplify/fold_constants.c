/* Computes the nodes whose inputs are all constants. A view of a constant copies nothing, so a
 * transposed weight stays in the file until a kernel packs it. */
#include "passes/simplify/fold_constants.h"

#include <math.h>

#include "ops/evaluate.h"
#include "passes/quantize/quantized.h"

/* A result may be this large, or a few times its inputs' size, as dequantised weights are. */
enum {
    LARGEST_GENERATED_BYTES = 16 << 20,
    LARGEST_GROWTH = 16
};

/* All folds together may cost this much, and more for each byte of the model. */
enum {
    BASIC_BYTES = 256 << 20,
    BYTES_PER_BYTE = 64,
    BASIC_OPERATIONS = 1 << 28,
    OPERATIONS_PER_BYTE = 1024
};

heft_fold_budget heft_fold_budget_for(double bytes)
{
    return (heft_fold_budget){BASIC_BYTES + BYTES_PER_BYTE * bytes,
                              BASIC_OPERATIONS + OPERATIONS_PER_BYTE * bytes};
}

double heft_constant_bytes(const heft_graph *graph)
{
    double bytes = 0;
    size_t before;
    HEFT_FOR_EACH_NODE (node, graph)
        for (int i = 0; i < node->input_count; i++)
            if (node->inputs[i] && node->inputs[i]->constant)
                bytes += (double)heft_array_span(node->inputs[i]->constant, &before);
    return bytes;
}

/* Strings may be of any length, and so may the other axes of an empty tensor, which kernels walk.
 */
static bool hides_its_size(const heft_array *array)
{
    if (heft_array_count(array) > 0)
        return array->type == HEFT_STRING;
    int64_t extent = 1;
    for (int axis = 0; axis < array->rank; axis++)
        extent *= heft_max(array->dims[axis], 1);
    return extent > HEFT_SMALL_CONSTANT;
}

static bool is_foldable(const heft_node *node)
{
    const heft_op *op = node->op;
    if (op->flags & (HEFT_OP_CONTROL | HEFT_OP_RANDOM))
        return false;
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] && !node->inputs[i]->constant)
            return false;
    /* Only tensors are constants: no sequence, and no optional that might be absent. */
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] && !heft_type_is(node->outputs[i]->type, HEFT_TENSORS))
            return false;
    return !(op->flags & (HEFT_OP_OPTIONALS | HEFT_OP_UNKNOWN_COST));
}

/* Points the call at a dense, aligned copy of an input if the constant is not one. */
static heft_status tidy_input(const heft_call *call, const heft_array **input)
{
    if (!*input || (heft_is_dense(*input) && heft_is_aligned(*input)))
        return HEFT_OK;
    heft_array *copy = heft_scratch(call, 1, sizeof *copy);
    if (!copy)
        return HEFT_OUT_OF_MEMORY;
    HEFT_TRY(heft_array_clone(*input, call->scratch, copy, call->error));
    *input = copy;
    return HEFT_OK;
}

static bool take_views(const heft_call *call)
{
    int64_t offset = 0;
    for (int i = 0; i < call->output_count; i++) {
        heft_array *output = call->outputs[i];
        if (output && heft_array_count(output) > 0 && !call->node->op->view(call, i, &offset))
            return false;
        if (output)
            output->data = heft_array_at(call->inputs[0], offset);
    }
    return true;
}

typedef struct total {
    double elements;
    double bytes; /* when dense */
} total;

static total add_up(const heft_array *const *arrays, int count)
{
    total sum = {0};
    for (int i = 0; i < count; i++) {
        if (arrays[i]) {
            sum.elements += (double)heft_array_count(arrays[i]);
            sum.bytes += (double)heft_array_bytes(arrays[i]);
        }
    }
    return sum;
}

static total read_by(const heft_call *call)
{
    bool reads = !(call->node->op->flags & HEFT_OP_SHAPE_ONLY);
    return add_up(call->inputs, reads ? call->input_count : 0);
}

static total written_by(const heft_call *call)
{
    return add_up((const heft_array *const *)call->outputs, call->output_count);
}

static bool grows_too_much(const heft_call *call)
{
    return written_by(call).bytes > LARGEST_GENERATED_BYTES + LARGEST_GROWTH * read_by(call).bytes;
}

static bool spend(heft_fold_budget *budget, heft_fold_budget cost)
{
    if (cost.bytes > budget->bytes || cost.operations > budget->operations)
        return false;
    budget->bytes -= cost.bytes;
    budget->operations -= cost.operations;
    return true;
}

/* Whatever a view repeats, a later pass may copy out. */
static heft_fold_budget cost_of_viewing(const heft_call *call)
{
    return (heft_fold_budget){fmax(written_by(call).bytes - read_by(call).bytes, 0)};
}

static heft_fold_budget cost_of_computing(const heft_call *call)
{
    const heft_op *op = call->node->op;
    total read = read_by(call);
    if (!op->infer) {
        /* At worst, NonZero's coordinates. */
        double numbers = read.elements * HEFT_MAX_RANK;
        return (heft_fold_budget){numbers * sizeof(int64_t), numbers};
    }
    total written = written_by(call);
    double passes = op->infer == heft_infer_broadcast ? call->input_count - 1 : 1;
    double arithmetic = op->operations && written.elements > 0 ? op->operations(call) : 0;
    return (heft_fold_budget){written.bytes,
                              read.elements + passes * written.elements + arithmetic};
}

static bool can_be_costed(const heft_call *call)
{
    for (int i = 0; i < call->input_count && !(call->node->op->flags & HEFT_OP_SHAPE_ONLY); i++)
        if (call->inputs[i] && hides_its_size(call->inputs[i]))
            return false;
    return true;
}

static heft_status compute(const heft_call *call, const heft_array **inputs,
                           heft_fold_budget *budget, bool *computed)
{
    const heft_op *op = call->node->op;
    for (int i = 0; i < call->input_count; i++)
        if (heft_has_bit(op->shape_inputs, i))
            HEFT_TRY(tidy_input(call, &inputs[i]));
    if (op->infer) {
        HEFT_TRY(heft_infer(call));
        if (grows_too_much(call))
            return HEFT_OK;
        if (op->view && take_views(call)) {
            *computed = spend(budget, cost_of_viewing(call));
            return HEFT_OK;
        }
    }
    if (!can_be_costed(call) || !spend(budget, cost_of_computing(call)))
        return HEFT_OK;
    for (int i = 0; i < call->input_count && !(op->flags & HEFT_OP_SHAPE_ONLY); i++)
        HEFT_TRY(tidy_input(call, &inputs[i]));
    HEFT_TRY(heft_evaluate(call));
    *computed = true;
    return HEFT_OK;
}

static heft_status fold(heft_node *node, heft_arena *scratch, heft_fold_budget *budget,
                        heft_error *error)
{
    const heft_array **inputs;
    heft_call call;
    HEFT_TRY(heft_call_create(node, scratch, &inputs, &call, error));
    call.storage = node->graph->arena;
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = node->inputs[i] ? node->inputs[i]->constant : NULL;

    bool computed = false;
    HEFT_TRY(compute(&call, inputs, budget, &computed));
    for (int i = 0; computed && i < node->output_count; i++) {
        heft_value *output = node->outputs[i];
        if (!output)
            continue;
        /* Detached here, it need not be looked for among all the node's outputs. */
        node->outputs[i] = NULL;
        output->producer = NULL;
        heft_value_set_constant(node->graph, output, call.outputs[i]);
    }
    return HEFT_OK;
}

static bool widens_weights(const heft_node *node)
{
    return heft_is_dequantize(node) || heft_node_is(node, "heft.UnpackBlocks");
}

heft_status heft_fold_constants(heft_graph *graph, bool keeps_levels, heft_fold_budget *budget,
                                heft_error *error)
{
    heft_arena scratch = {0};
    heft_status status = HEFT_OK;
    /* Any other failure is left for a run to report, since the node may be in an unused branch. */
    for (heft_node *node = graph->first; node && status != HEFT_OUT_OF_MEMORY; node = node->next) {
        if (is_foldable(node) && !(keeps_levels && widens_weights(node)))
            status = fold(node, &scratch, budget, error);
        heft_arena_reset(&scratch);
    }
    heft_arena_release(&scratch);
    return status == HEFT_OUT_OF_MEMORY ? status : HEFT_OK;
}
