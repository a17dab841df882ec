/* Gives heft.Attention the form that suits where it may run. */
#include "ops/attention/attention.h"
#include "ops/attention/whole.h"
#include "passes/match.h"

heft_status heft_expand_attention(heft_graph *graph, heft_error *error)
{
    (void)error;
    HEFT_FOR_EACH_NODE (node, graph)
        if (heft_node_is(node, "heft.Attention"))
            heft_emit_attention_core(node);
    return HEFT_OK;
}

static heft_value *halves_before(const heft_value *value)
{
    const heft_node *cast = heft_made_by(value, "Cast");
    return cast && cast->inputs[0]->type == HEFT_FLOAT16 ? cast->inputs[0] : NULL;
}

/* Widening a cache would cost as much as its whole room, at every step. */
heft_status heft_attend_to_halves(heft_graph *graph, heft_error *error)
{
    (void)error;
    HEFT_FOR_EACH_NODE (node, graph) {
        if (!heft_node_is(node, "heft.Attention"))
            continue;
        heft_value *key = halves_before(node->inputs[HEFT_ATTENTION_KEY]);
        heft_value *value = halves_before(node->inputs[HEFT_ATTENTION_VALUE]);
        if (key && value) {
            heft_node_set_input(node, HEFT_ATTENTION_KEY, key);
            heft_node_set_input(node, HEFT_ATTENTION_VALUE, value);
        }
    }
    return HEFT_OK;
}
