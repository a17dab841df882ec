/* A step follows the writer of whatever it reads. Nothing is written twice, and memory is reused
 * only between steps that this already orders, so reuse adds no dependency. */
#include "plan/lower/order.h"

#include <stdlib.h>

enum {
    NONE = -1
};

void heft_numbers_add(heft_numbers *numbers, int number, heft_arena *arena)
{
    int *items = heft_arena_grow(arena, numbers->items, (size_t)numbers->count, sizeof *items);
    if (!items)
        return;
    numbers->items = items;
    items[numbers->count++] = number;
}

/* The run's generator of random numbers, and its storage for strings, count as written. */
static bool uses_shared_state(const heft_node *node)
{
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] && !heft_type_is(node->outputs[i]->type, HEFT_REALS | HEFT_COMPLEXES))
            return true;
    return node->op->flags & HEFT_OP_RANDOM;
}

static int latest_first(const void *a, const void *b)
{
    return *(const int *)b - *(const int *)a;
}

static void inherit_ancestors(const heft_order *order, int step, int parent)
{
    int horizon = heft_horizon(step);
    if (parent < horizon)
        return;
    uint64_t *ancestors = order->ancestors[step];
    const uint64_t *inherited =
        order->ancestors[parent] + heft_bits_words(horizon - heft_horizon(parent));
    for (size_t word = 0; word < heft_bits_words(parent - horizon); word++)
        ancestors[word] |= inherited[word];
    heft_bits_add(ancestors, parent - horizon);
}

/* Taken from the latest, a parent is implied if it is an ancestor of one already kept. */
static void reduce(heft_order *order, int step, heft_arena *arena)
{
    heft_numbers *parents = &order->parents[step];
    order->ancestors[step] =
        heft_arena_alloc(arena, heft_bits_words(step - heft_horizon(step)), sizeof(uint64_t));
    if (!order->ancestors[step] || parents->count == 0)
        return;
    qsort(parents->items, (size_t)parents->count, sizeof(int), latest_first);
    int kept = 0;
    for (int i = 0; i < parents->count; i++) {
        int parent = parents->items[i];
        bool repeats = kept > 0 && parents->items[kept - 1] == parent;
        if (repeats || heft_comes_before(order, parent, step))
            continue;
        inherit_ancestors(order, step, parent);
        order->child_counts[parent]++;
        parents->items[kept++] = parent;
    }
    parents->count = kept;
}

/* `writers` is by operand, and holds each step's number plus one. */
static void note_writer(const heft_step *step, int index, int *writers)
{
    const heft_node *node = step->node;
    int writer = step->kind == HEFT_STEP_KERNEL ? index + 1 : 0;
    if (step->kind == HEFT_STEP_VIEW)
        writer = writers[node->inputs[0]->id];
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            writers[node->outputs[i]->id] = writer;
}

void heft_find_order(const heft_plan *plan, heft_arena *arena, heft_order *order)
{
    size_t count = (size_t)plan->step_count;
    order->parents = heft_arena_alloc(arena, count, sizeof(heft_numbers));
    order->ancestors = heft_arena_alloc(arena, count, sizeof(uint64_t *));
    order->child_counts = heft_arena_alloc(arena, count, sizeof(int));
    int *writers = heft_arena_alloc(arena, (size_t)plan->graph->value_count, sizeof *writers);

    int last_sharer = NONE;
    for (int i = 0; i < plan->step_count && !arena->failed; i++) {
        const heft_node *node = plan->steps[i].node;
        note_writer(&plan->steps[i], i, writers);
        if (plan->steps[i].kind != HEFT_STEP_KERNEL)
            continue;
        for (int k = 0; k < node->input_count; k++)
            if (node->inputs[k] && writers[node->inputs[k]->id])
                heft_numbers_add(&order->parents[i], writers[node->inputs[k]->id] - 1, arena);
        if (uses_shared_state(node)) {
            if (last_sharer != NONE)
                heft_numbers_add(&order->parents[i], last_sharer, arena);
            last_sharer = i;
        }
        reduce(order, i, arena);
    }
}
