/* Lets heft.FusedAttention on the host read keys and values where the cache has them: before they
 * are widened from float16, and before each head is repeated for its group of queries. */
#include "ops/fused/attention.h"
#include "passes/match.h"
#include "passes/shapes.h"

enum {
    MOST_STAGES = 3
};

/* The nodes between a cache and the attention. */
typedef struct route {
    heft_value *source;
    heft_node *transpose;              /* or NULL */
    heft_node *reshape;                /* of an Expand, which together repeat the heads; or NULL */
    heft_value *repeated[MOST_STAGES]; /* the values that have the Reshape's shape */
    int repeated_count;
} route;

typedef struct rewriter {
    const heft_placed_graph *placed;
    int value_count;        /* before any is added */
    heft_value **stand_ins; /* by id, for the values whose shape is all that is still read */
} rewriter;

/* How many times the Reshape's input has each head, or 0 if that is not what it does. */
static int64_t repeats_of(const heft_node *reshape)
{
    const heft_node *expand = reshape ? heft_made_by(reshape->inputs[0], "Expand") : NULL;
    if (!expand)
        return 0;
    const heft_array *once = expand->inputs[0]->shape;
    const int64_t *dims = expand->outputs[0]->shape->dims;
    const heft_array merged = {.rank = 4, .dims = {dims[0], dims[1] * dims[2], dims[3], dims[4]}};
    const bool repeats = once->rank == 5 && expand->outputs[0]->shape->rank == 5 &&
                         once->dims[2] == 1 && heft_same_shape(reshape->outputs[0]->shape, &merged);
    const heft_array *asked = reshape->inputs[1]->shape;
    for (int axis = 0; repeats && axis < merged.rank; axis++)
        if (!asked->data || heft_get_int(asked, axis) == 0)
            return 0;
    return repeats && heft_array_count(&merged) > 0 ? dims[2] : 0;
}

static bool swaps_last_axes(const heft_node *transpose)
{
    const heft_ints order = heft_attr_ints(transpose, "perm");
    for (int64_t axis = 0; axis < order.count - 2; axis++)
        if (order.items[axis] != axis)
            return false;
    return order.count >= 2 && order.items[order.count - 1] == order.count - 2;
}

static bool is_on_host(const rewriter *self, const heft_node *node)
{
    return node && !heft_node_device(self->placed->placement, node);
}

static route trace(const rewriter *self, heft_value *value)
{
    route found = {value};
    for (int stage = 0; stage < MOST_STAGES && is_on_host(self, found.source->producer); stage++) {
        heft_node *node = found.source->producer;
        if (heft_node_is(node, "Transpose") && !found.transpose && swaps_last_axes(node)) {
            found.transpose = node;
            found.repeated_count = 0;
        } else if (heft_node_is(node, "Cast") && node->inputs[0]->type == HEFT_FLOAT16) {
            found.repeated[found.repeated_count++] = found.source;
        } else {
            break;
        }
        found.source = node->inputs[0];
    }
    heft_node *reshape = heft_made_by(found.source, "Reshape");
    found.reshape = is_on_host(self, reshape) && repeats_of(reshape) > 1 ? reshape : NULL;
    return found;
}

static heft_node *emit_beside(const rewriter *self, heft_node *place, const char *operator_name,
                              int count, heft_value *const *inputs)
{
    heft_placement *placement = self->placed->placement;
    heft_node *node = heft_emit_node(place, operator_name, count, inputs);
    heft_place_node(placement, node, heft_node_target(placement, place));
    return node;
}

static heft_value *emit_unrepeated(const rewriter *self, const route *found)
{
    heft_node *once = emit_beside(self, found->reshape, "heft.Unrepeat", 2, found->reshape->inputs);
    heft_set_int(once, "repeats", repeats_of(found->reshape));
    heft_pin_axis(found->reshape->inputs[0]->producer->inputs[0], 2);
    heft_value *stand_in = heft_emit_output(once, 1);
    self->stand_ins[found->source->id] = stand_in;
    for (int i = 0; i < found->repeated_count; i++)
        self->stand_ins[found->repeated[i]->id] = stand_in;
    return heft_node_output(once, 0);
}

static void rewrite(const rewriter *self, heft_node *attention)
{
    const route routes[] = {trace(self, attention->inputs[HEFT_FUSED_KEY]),
                            trace(self, attention->inputs[HEFT_FUSED_VALUE])};
    const int64_t repeats = repeats_of(routes[0].reshape);
    const bool groups = repeats > 0 && repeats == repeats_of(routes[1].reshape) &&
                        attention->outputs[0]->shape->rank == 4;
    const heft_type type = routes[0].source->type;
    if (type != routes[1].source->type || (!groups && type != HEFT_FLOAT16))
        return;
    for (int i = 0; i < 2; i++) {
        heft_value *cache = groups ? emit_unrepeated(self, &routes[i]) : routes[i].source;
        if (routes[i].transpose) {
            heft_node *transpose = emit_beside(self, attention, "Transpose", 1, &cache);
            heft_copy_attr(transpose, routes[i].transpose, "perm");
            cache = heft_node_output(transpose, 0);
        }
        heft_node_set_input(attention, HEFT_FUSED_KEY + i, cache);
    }
    if (groups)
        heft_set_int(attention, "group", repeats);
}

/* Exporters ask the repeated keys for their length. */
static void redirect_shapes(const rewriter *self)
{
    HEFT_FOR_EACH_NODE (node, self->placed->graph) {
        if (!node->op || !(node->op->flags & HEFT_OP_SHAPE_ONLY))
            continue;
        const int id = node->inputs[0]->id;
        if (id < self->value_count && self->stand_ins[id])
            heft_node_set_input(node, 0, self->stand_ins[id]);
    }
}

heft_status heft_attend_to_caches(const heft_placed_graph *placed, heft_error *error)
{
    rewriter self = {placed, placed->graph->value_count};
    heft_arena scratch = {0};
    self.stand_ins = heft_arena_alloc(&scratch, (size_t)self.value_count, sizeof(heft_value *));
    if (!self.stand_ins)
        return heft_out_of_memory(error);
    HEFT_FOR_EACH_NODE (node, placed->graph)
        if (heft_node_is(node, "heft.FusedAttention") && is_on_host(&self, node))
            rewrite(&self, node);
    redirect_shapes(&self);
    heft_arena_release(&scratch);
    return HEFT_OK;
}
