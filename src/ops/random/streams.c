#include "ops/random/streams.h"

#include <string.h>

#include "base/numbers/random.h"

/* Not a word, so the keys of measurements leave it out. */
static const char stream_attribute[] = "random stream";

static void number_streams(heft_graph *graph, int64_t *count)
{
    HEFT_FOR_EACH_NODE (node, graph) {
        if (heft_attr_find(node, "seed"))
            heft_set_int(node, stream_attribute, (*count)++);
        for (int i = 0; i < node->attr_count; i++)
            if (node->attrs[i].graph)
                number_streams(node->attrs[i].graph, count);
    }
}

heft_status heft_open_random_streams(heft_graph *graph, heft_arena *arena,
                                     heft_random_stream **streams, heft_error *error)
{
    int64_t count = 0;
    number_streams(graph, &count);
    *streams = heft_arena_alloc(arena, (size_t)count, sizeof **streams);
    return *streams && !graph->arena->failed ? HEFT_OK : heft_out_of_memory(error);
}

/* The attribute is an integer for Dropout, and otherwise a float. */
static uint64_t seed_bits(const heft_node *node)
{
    double seed = heft_attr_float(node, "seed", 0);
    uint64_t bits;
    memcpy(&bits, &seed, sizeof bits);
    return bits ^ (uint64_t)heft_attr_int(node, "seed", 0);
}

uint64_t heft_start_draw(const heft_call *call)
{
    heft_random_source *source = call->random;
    if (!source->streams || !heft_attr_find(call->node, "seed"))
        return heft_random_bits(&source->state);
    heft_random_stream *stream = &source->streams[heft_attr_int(call->node, stream_attribute, 0)];
    uint64_t earlier = atomic_fetch_add_explicit(&stream->draws, 1, memory_order_relaxed);

    /* The count is scrambled, or one seed's stream would be the next seed's, a draw behind. */
    uint64_t state = seed_bits(call->node) ^ (earlier ? heft_random_bits(&earlier) : 0);
    return heft_random_bits(&state);
}
