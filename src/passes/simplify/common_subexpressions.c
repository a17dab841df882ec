/* Merges equal small constants, and nodes that apply one operator to the same inputs. */
#include "base/table.h"
#include "graph/signature.h"
#include "passes/passes.h"

enum {
    LARGEST_MERGED_CONSTANT = 16
};

typedef struct merger {
    heft_arena arena;
    heft_table constants;
    heft_table nodes;
} merger;

/* The first thing that was seen with this digest, which may be `thing` itself. */
static void *first_seen(heft_table *table, heft_digest digest, void *thing)
{
    void *first = heft_table_get(table, &digest, sizeof digest);
    if (first)
        return first;
    const void *key = heft_arena_copy(table->arena, &digest, 1, sizeof digest);
    if (key)
        heft_table_put(table, key, sizeof digest, thing);
    return thing;
}

static void merge_constants(merger *self, heft_node *node)
{
    for (int i = 0; i < node->input_count; i++) {
        heft_value *input = node->inputs[i];
        if (!input || !input->constant ||
            heft_array_count(input->constant) > LARGEST_MERGED_CONSTANT)
            continue;
        heft_digest digest = {0};
        heft_digest_array(&digest, input->constant);
        heft_value *first = first_seen(&self->constants, digest, input);
        if (first != input)
            heft_replace_value(input, first);
    }
}

static heft_digest digest_of(const heft_node *node)
{
    heft_digest digest = {0};
    heft_digest_operator(&digest, node);
    heft_digest_bytes(&digest, node->inputs, (size_t)node->input_count * sizeof(heft_value *));
    for (int i = 0; i < node->output_count; i++)
        heft_digest_number(&digest, node->outputs[i] != NULL);
    return digest;
}

static void merge_node(merger *self, heft_node *node)
{
    if (node->op->flags & (HEFT_OP_CONTROL | HEFT_OP_RANDOM))
        return;
    heft_node *first = first_seen(&self->nodes, digest_of(node), node);
    if (first == node)
        return;
    heft_node_absorb(first, node);
    for (int i = 0; i < node->output_count; i++)
        heft_replace_value(node->outputs[i], first->outputs[i]);
}

heft_status heft_merge_common_subexpressions(heft_graph *graph, heft_error *error)
{
    merger self = {.constants.arena = &self.arena, .nodes.arena = &self.arena};
    HEFT_FOR_EACH_NODE (node, graph) {
        merge_constants(&self, node);
        heft_node_forward(node);
        merge_node(&self, node);
    }
    bool failed = self.arena.failed;
    heft_arena_release(&self.arena);
    return failed ? heft_out_of_memory(error) : HEFT_OK;
}
