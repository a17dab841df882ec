/* For each segment, this decides a plan that multiplies one row by each of its matrices. The plan
 * never runs. It only holds the packings, until the segment has a plan of its own. */
#include "plan/pack_ahead.h"

#include "graph/build.h"
#include "ops/linalg/matmul.h"
#include "ops/quantized/matmul_nbits.h"
#include "ops/resolve.h"

enum {
    LEAST_PACKED_AHEAD = 16 << 10 /* weights; fewer take less time to pack than to plan for */
};

/* A product of a row and some constants. */
typedef struct packable {
    const char *op;
    int last_weights; /* of its inputs */
    int64_t depth;    /* 0 if the node has nothing worth packing */
} packable;

static bool has_constants_up_to(const heft_node *node, int last)
{
    for (int i = HEFT_MATMUL_B; i <= last; i++)
        if (heft_node_input(node, i) && !node->inputs[i]->constant)
            return false;
    return true;
}

static packable find_packable(const heft_node *node)
{
    const heft_product_traits *traits = heft_product_traits_of(node);
    const heft_array *weights = traits ? node->inputs[HEFT_MATMUL_B]->constant : NULL;
    if (!weights || traits->kind != HEFT_MATRIX_PRODUCT ||
        heft_array_count(weights) < LEAST_PACKED_AHEAD)
        return (packable){0};
    if (traits->operands == HEFT_PRODUCT_OF_BLOCKS)
        return (packable){traits->fused, HEFT_BLOCKS_ZEROS, heft_attr_int(node, "K", 0)};
    const bool is_matrix = traits->operands == HEFT_PRODUCT_OF_REALS && weights->rank == 2;
    return (packable){"MatMul", HEFT_MATMUL_B, is_matrix ? weights->dims[0] : 0};
}

/* Returns the shape of its new input, or NULL if the arena runs out. */
static const heft_array *add_product(heft_graph *graph, const heft_node *model, packable form)
{
    heft_value *row = heft_value_new(graph, "");
    heft_value *result = heft_value_new(graph, "");
    heft_node *product = heft_node_new(graph, NULL, form.op);
    if (!row || !product)
        return NULL;
    product->name = model->name; /* which the user's rules may select */
    row->type = model->inputs[0]->type;
    heft_node_set_input(product, 0, row);
    for (int i = 1; i <= form.last_weights && heft_node_input(model, i); i++)
        heft_node_set_input(product, i, heft_emit_constant(product, model->inputs[i]->constant));
    heft_copy_block_attrs(product, model);
    heft_node_set_output(product, 0, result);
    heft_graph_add_input(graph, row);
    heft_graph_add_output(graph, result);
    const heft_array shape = heft_array_make(row->type, 2, (int64_t[]){1, form.depth}, NULL);
    return heft_arena_copy(graph->arena, &shape, 1, sizeof shape);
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
        const packable form = find_packable(node);
        if (form.depth > 0 && has_constants_up_to(node, form.last_weights))
            inputs[count++] = add_product(graph, node, form);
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
