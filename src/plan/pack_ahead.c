/* For each segment, this decides a plan that multiplies one row by each of its matrices. The plan
 * never runs. It only holds the packings, until the segment has a plan of its own. */
#include "plan/pack_ahead.h"

#include "ops/linalg/matmul.h"
#include "ops/resolve.h"

enum {
    LEAST_PACKED_AHEAD = 16 << 10 /* weights; fewer take less time to pack than to plan for */
};

static const heft_array *matrix_to_pack(const heft_node *node)
{
    if (!heft_is_real_product(node, HEFT_MATRIX_PRODUCT))
        return NULL;
    const heft_array *matrix = node->inputs[HEFT_MATMUL_B]->constant;
    return matrix && matrix->rank == 2 && heft_array_count(matrix) >= LEAST_PACKED_AHEAD ? matrix
                                                                                         : NULL;
}

/* Returns the shape of its new input, or NULL if the arena runs out. */
static const heft_array *add_product(heft_graph *graph, const char *name, const heft_array *matrix)
{
    heft_value *operands[] = {heft_value_new(graph, ""), heft_value_new(graph, "")};
    heft_value *result = heft_value_new(graph, "");
    heft_node *product = heft_node_new(graph, NULL, "MatMul");
    if (!operands[0] || !operands[1] || !product)
        return NULL;
    product->name = name; /* which the user's rules may select */
    operands[0]->type = matrix->type;
    heft_value_set_constant(graph, operands[1], matrix);
    heft_node_set_inputs(product, HEFT_COUNT(operands), operands);
    heft_node_set_output(product, 0, result);
    heft_graph_add_input(graph, operands[0]);
    heft_graph_add_output(graph, result);
    const heft_array row = heft_array_make(matrix->type, 2, (int64_t[]){1, matrix->dims[0]}, NULL);
    return heft_arena_copy(graph->arena, &row, 1, sizeof row);
}

static heft_status decide(heft_planner *planner, heft_segment *segment, heft_arena *arena,
                          heft_error *error)
{
    const size_t most = (size_t)segment->graph->node_count;
    heft_graph *graph = heft_graph_new(arena);
    const heft_array **inputs = heft_arena_alloc(arena, most, sizeof(heft_array *));
    heft_segment products = {graph, heft_arena_alloc(arena, most, sizeof(bool))};
    if (!graph || !inputs || !products.keyed)
        return heft_out_of_memory(error);
    int count = 0;
    HEFT_FOR_EACH_NODE (node, segment->graph) {
        const heft_array *matrix = matrix_to_pack(node);
        if (matrix)
            inputs[count++] = add_product(graph, node->name, matrix);
    }
    if (count == 0)
        return HEFT_OK;
    HEFT_TRY(heft_resolve(graph, NULL, error));
    return heft_plan_decide(&(heft_job){&products, inputs}, planner->selector, &(heft_strategy){0},
                            planner->weights, &segment->packed_ahead, error);
}

static void pack_segment(void *planner, heft_segment *segment)
{
    /* With fixed shapes more is folded, which would have the weights unpacked again. */
    if (segment->fixed || segment->plans || segment->packed_ahead)
        return;
    heft_error unused;
    decide(planner, segment, segment->graph->arena, &unused);
}

static bool packing_is_foreseen(const heft_planner *planner)
{
    const heft_selector *selector = planner->selector;
    const heft_settings *settings = selector->settings;
    const bool is_host_alone = selector->devices.count == 1 && !selector->devices.items[0] &&
                               !heft_selector_may_find_gpus(selector);
    return is_host_alone && !planner->compiled && settings->tolerance == 0 &&
           settings->tune <= HEFT_TUNE_CACHED &&
           !heft_measurement_cache_has_store(selector->measurements);
}

void heft_pack_ahead(heft_planner *planner, const heft_program *program)
{
    if (packing_is_foreseen(planner))
        heft_program_visit(program, pack_segment, planner);
}
