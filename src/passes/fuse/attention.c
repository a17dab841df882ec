/* Offers to make MatMul, masks, Softmax and MatMul on one device into heft.FusedAttention, which
 * never writes the scores to memory. It expects heft_fuse_products to have folded the constant
 * scales.
 *
 * On the host it also takes in scales that are computed from shapes, a Where that hides scores, and
 * one that zeroes the NaN of a query with no key. */
#include "ops/fused/attention.h"
#include "ops/linalg/matmul.h"
#include "ops/reduce/softmax.h"
#include "passes/match.h"
#include "passes/shapes.h"

enum {
    MOST_MASKS = 3,
    MOST_SCALINGS = 4
};

/* A node, and the input through which the data comes. */
typedef struct stage {
    heft_node *node;
    int data;
} stage;

typedef struct attention {
    heft_placement *placement;
    const heft_device *device;
    heft_node *scoring;
    heft_node *softmax;
    heft_node *guard; /* or NULL */
    heft_node *mixing;
    heft_value *query;
    heft_value *key;
    stage masks[MOST_MASKS]; /* the last to be applied comes first */
    int mask_count;
    stage scalings[MOST_SCALINGS];
    int scaling_count;
} attention;

static bool is_on_its_device(const heft_node *node, const attention *found)
{
    return heft_node_device(found->placement, node) == found->device;
}

/* The node that makes the value, if that is on the attention's device and the value may vanish. */
static heft_node *inner_producer(const heft_value *value, const attention *found)
{
    bool may_vanish = value->producer && value->uses == 1 && !value->pinned_axes;
    return may_vanish && is_on_its_device(value->producer, found) ? value->producer : NULL;
}

/* Whether the node multiplies matrices of float32, with no activation. */
static bool is_product(const heft_node *node)
{
    if (!heft_is_matmul(node))
        return false;
    const heft_matmul_params *params = node->params;
    return params->epilogue.activation.kind == HEFT_ACT_NONE &&
           node->outputs[0]->type == HEFT_FLOAT32 &&
           node->inputs[HEFT_MATMUL_A]->shape->rank >= 2 &&
           node->inputs[HEFT_MATMUL_B]->shape->rank >= 2;
}

static float alpha_of(const heft_node *product)
{
    return ((const heft_matmul_params *)product->params)->epilogue.alpha;
}

static int addend_count(const heft_node *product)
{
    return (heft_node_input(product, HEFT_MATMUL_BIAS) != NULL) +
           (heft_node_input(product, HEFT_MATMUL_RESIDUAL) != NULL);
}

static bool is_softmax_of_rows(const heft_node *node)
{
    if (!node || !heft_node_is(node, "Softmax"))
        return false;
    int64_t axis = ((const heft_softmax_params *)node->params)->axis;
    return axis == -1 || axis == node->inputs[0]->shape->rank - 1;
}

/* The value before it was multiplied or divided by single numbers. */
static heft_value *peel_scalings(heft_value *value, attention *found)
{
    heft_node *node = inner_producer(value, found);
    bool multiplies = heft_node_is(node, "Mul");
    if (found->device || found->scaling_count == MOST_SCALINGS ||
        (!multiplies && !heft_node_is(node, "Div")))
        return value;
    for (int data = 0; data <= multiplies; data++) {
        const heft_array *number = node->inputs[1 - data]->shape;
        if (heft_array_count(number) == 1 && number->rank <= node->inputs[data]->shape->rank) {
            found->scalings[found->scaling_count++] = (stage){node, data};
            return peel_scalings(node->inputs[data], found);
        }
    }
    return value;
}

/* Whether the node applies a mask to its input `data`, and leaves that as large as it was. */
static bool is_masking(const heft_node *node, int data, const attention *found)
{
    double fill;
    bool hides = heft_node_is(node, "Where") && !found->device && data > 0 &&
                 heft_scalar_of(node->inputs[3 - data], &fill) && fill <= HEFT_HIDING_MASK;
    return (hides || heft_node_is(node, "Add")) &&
           heft_same_shape(node->inputs[data]->shape, node->outputs[0]->shape);
}

/* Two masks that are added would round differently as one, so at most one may be. */
static bool match_scores(heft_value *scores, bool may_add, attention *found)
{
    attention trial = *found;
    trial.scoring = inner_producer(peel_scalings(scores, &trial), found);
    if (is_product(trial.scoring)) {
        bool takes_addend = may_add && trial.scaling_count == 0;
        *found = trial;
        return addend_count(trial.scoring) <= takes_addend;
    }
    heft_node *node = inner_producer(scores, found);
    bool adds = heft_node_is(node, "Add");
    if (!node || found->mask_count == MOST_MASKS || (adds && !may_add))
        return false;
    for (int data = 0; data < node->input_count; data++) {
        trial = *found;
        trial.masks[trial.mask_count++] = (stage){node, data};
        if (is_masking(node, data, found) &&
            match_scores(node->inputs[data], may_add && !adds, &trial)) {
            *found = trial;
            return true;
        }
    }
    return false;
}

/* The node before Where(IsNaN(x), 0, x), or NULL. */
static heft_node *guarded_producer(const heft_node *where, const attention *found)
{
    const heft_value *x = where->inputs[2];
    const heft_node *test = inner_producer(where->inputs[0], found);
    double zero;
    bool guards = heft_node_is(test, "IsNaN") && test->inputs[0] == x &&
                  heft_scalar_of(where->inputs[1], &zero) && zero == 0 &&
                  where->inputs[1]->shape->rank <= x->shape->rank;
    bool may_vanish =
        x->producer && is_on_its_device(x->producer, found) && x->uses == 2 && !x->pinned_axes;
    return guards && may_vanish ? x->producer : NULL;
}

static bool match(heft_placement *placement, heft_node *node, attention *found)
{
    const heft_device *device = heft_node_device(placement, node);
    if (!is_product(node) || addend_count(node) > 0 || alpha_of(node) != 1)
        return false;
    *found = (attention){placement, device, .mixing = node};
    found->softmax = inner_producer(node->inputs[HEFT_MATMUL_A], found);
    if (!device && found->softmax && heft_node_is(found->softmax, "Where")) {
        found->guard = found->softmax;
        found->softmax = guarded_producer(found->guard, found);
    }
    if (!is_softmax_of_rows(found->softmax) ||
        !match_scores(found->softmax->inputs[0], true, found))
        return false;
    found->query = peel_scalings(found->scoring->inputs[HEFT_MATMUL_A], found);
    found->key = peel_scalings(found->scoring->inputs[HEFT_MATMUL_B], found);
    /* On the host, a product is faster where it can pack its weights. */
    bool has_weights = found->key->constant || node->inputs[HEFT_MATMUL_B]->constant;
    return (device || !has_weights) &&
           !heft_fused_attention_obstacle(device, found->key->shape, node->outputs[0]->shape);
}

static heft_node *emit_placed(const attention *found, const char *operator_name, int count,
                              heft_value *const *inputs)
{
    heft_node *node = heft_emit_node(found->mixing, operator_name, count, inputs);
    heft_place_node(found->placement, node, heft_node_target(found->placement, found->mixing));
    return node;
}

/* What the stage's node makes of `data`, in place of its own. */
static heft_value *emit_applied(const attention *found, stage each, heft_value *data)
{
    heft_node *node =
        emit_placed(found, each.node->op_type, each.node->input_count, each.node->inputs);
    heft_node_set_input(node, each.data, data);
    return heft_node_output(node, 0);
}

/* The masks, applied to scores of zero; NULL if there are none. */
static heft_value *emit_mask(const attention *found)
{
    heft_value *bias = heft_node_input(found->scoring, HEFT_MATMUL_BIAS);
    heft_value *mask = bias ? bias : heft_node_input(found->scoring, HEFT_MATMUL_RESIDUAL);
    for (int i = found->mask_count - 1; i >= 0; i--) {
        stage each = found->masks[i];
        if (!mask && heft_node_is(each.node, "Add"))
            mask = each.node->inputs[1 - each.data];
        else
            mask = emit_applied(found, each,
                                mask ? mask : heft_emit_scalar(found->mixing, HEFT_FLOAT32, 0));
    }
    return mask;
}

/* The scalings, applied to 1; NULL if there are none. */
static heft_value *emit_factor(const attention *found)
{
    heft_value *factor = NULL;
    for (int i = 0; i < found->scaling_count; i++)
        factor = emit_applied(found, found->scalings[i],
                              factor ? factor : heft_emit_scalar(found->mixing, HEFT_FLOAT32, 1));
    return factor;
}

static heft_fusion list_members(const attention *found)
{
    heft_fusion fusion = heft_fusion_start(found->mixing);
    heft_fusion_add(&fusion, found->scoring);
    for (int i = 0; i < found->scaling_count; i++)
        heft_fusion_add(&fusion, found->scalings[i].node);
    for (int i = found->mask_count - 1; i >= 0; i--)
        heft_fusion_add(&fusion, found->masks[i].node);
    heft_fusion_add(&fusion, found->softmax);
    if (found->guard) {
        heft_fusion_add(&fusion, found->guard->inputs[0]->producer);
        heft_fusion_add(&fusion, found->guard);
    }
    return fusion;
}

static void pin_head_size(heft_value *value)
{
    heft_pin_axis(value, value->shape->rank - 1);
}

/* NULL if the arena runs out. */
static heft_node *emit_fused(const attention *found)
{
    heft_value *inputs[HEFT_FUSED_INPUTS] = {found->query, found->key,
                                             found->mixing->inputs[HEFT_MATMUL_B]};
    inputs[HEFT_FUSED_MASK] = emit_mask(found);
    inputs[HEFT_FUSED_FACTOR] = emit_factor(found);
    int count = HEFT_FUSED_INPUTS;
    while (!inputs[count - 1])
        count--;
    heft_node *fused = emit_placed(found, "heft.FusedAttention", count, inputs);
    if (!fused)
        return NULL;
    heft_set_float(fused, "scale", alpha_of(found->scoring));
    if (found->guard)
        heft_set_int(fused, "zeroes_nan", 1);
    return fused;
}

static heft_status offer(const heft_placed_graph *placed, const attention *found, heft_error *error)
{
    heft_fusion fusion = list_members(found);
    heft_node *fused = fusion.fused = emit_fused(found);
    for (int i = 1; i < fusion.member_count; i++)
        heft_node_absorb(fused, fusion.members[i]);
    bool accepted;
    HEFT_TRY(heft_offer_fusion(placed, &fusion, &accepted, error));
    if (!accepted)
        return HEFT_OK;
    if (found->device) {
        pin_head_size(fused->inputs[HEFT_FUSED_QUERY]);
        pin_head_size(fused->inputs[HEFT_FUSED_VALUE]);
    }
    heft_take_over(fused, found->mixing);
    return HEFT_OK;
}

static heft_status offer_all(const heft_placed_graph *placed, bool on_host, heft_error *error)
{
    for (heft_node *node = placed->graph->first; node; node = node->next) {
        attention found;
        if (on_host == !heft_node_device(placed->placement, node) &&
            match(placed->placement, node, &found))
            HEFT_TRY(offer(placed, &found, error));
    }
    return HEFT_OK;
}

heft_status heft_fuse_attention(const heft_placed_graph *placed, heft_error *error)
{
    return offer_all(placed, false, error);
}

heft_status heft_fuse_host_attention(const heft_placed_graph *placed, heft_error *error)
{
    return offer_all(placed, true, error);
}
