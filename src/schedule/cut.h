/* The minimum cut of a network, by the push-relabel method of Goldberg and Tarjan. */
#ifndef HEFT_SCHEDULE_CUT_H
#define HEFT_SCHEDULE_CUT_H

#include <stdint.h>

#include "base/memory/arena.h"

enum {
    HEFT_CUT_SOURCE,
    HEFT_CUT_SINK,
    HEFT_CUT_FIRST_NODE
};

typedef struct heft_network {
    struct heft_cut_node *nodes;
    struct heft_cut_arc *arcs;
    int *queue;    /* of nodes with flow to pass on */
    int *frontier; /* for the search back from the sink */
    int node_count;
    int arc_count;
    int queue_start;
    int queue_length;
    int64_t effort; /* steps of work so far */
} heft_network;

/* False if out of memory. */
bool heft_network_init(heft_network *network, heft_arena *arena, size_t most_nodes,
                       size_t most_arcs);

/* Leaves the source and the sink. */
void heft_network_clear(heft_network *network);

/* Nodes are numbered as they are added, from HEFT_CUT_FIRST_NODE. */
int heft_network_add_node(heft_network *network);

/* The cost is paid if `from` ends on the source's side and `to` on the sink's. It may be INFINITY,
 * unless `from` is the source. */
void heft_network_add_arc(heft_network *network, int from, int to, double cost);

/* Finds the cheapest cut with the fewest nodes on the sink's side. If the effort reaches its limit
 * first, the cut is a dearer one. */
void heft_network_cut(heft_network *network, int64_t effort_limit);
bool heft_network_is_with_sink(const heft_network *network, int node);

#endif
