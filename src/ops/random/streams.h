/* Where random operators get their numbers. Each node with a seed has a stream, which lasts as long
 * as the model and which every draw advances, whatever context, program or plan makes it. */
#ifndef HEFT_OPS_RANDOM_STREAMS_H
#define HEFT_OPS_RANDOM_STREAMS_H

#include <stdatomic.h>

#include "ops/op.h"

typedef struct heft_random_stream {
    _Atomic uint64_t draws;
} heft_random_stream;

/* A context's. */
struct heft_random_source {
    uint64_t state; /* for nodes that have no seed; see base/numbers/random.h */

    /* The model's. NULL in a run that must not advance them, where every node uses `state`. */
    heft_random_stream *streams;
};

/* Gives a stream to each node with a seed, subgraphs included. Copies of the node then share it. */
heft_status heft_open_random_streams(heft_graph *graph, heft_arena *arena,
                                     heft_random_stream **streams, heft_error *error);

/* The state for the numbers of one call; see base/numbers/random.h. */
uint64_t heft_start_draw(const heft_call *call);

#endif
