/* Where each node of a graph runs. A plan keeps this table beside its graph, which knows no device.
 * The passes that come after placing read it, and give a target to each node that they make. */
#ifndef HEFT_PASSES_PLACEMENT_H
#define HEFT_PASSES_PLACEMENT_H

#include "devices/device.h"
#include "graph/graph.h"

/* A place to run a node: a device, or some of the host's threads. */
typedef struct heft_target {
    const heft_device *device; /* NULL for the host */
    int threads;               /* 0 for all of the model's */
} heft_target;

/* A zeroed one has every node on the whole host. It grows in the graph's arena. */
typedef struct heft_placement {
    heft_target *by_node;
    int count;
} heft_placement;

static inline heft_target heft_node_target(const heft_placement *placement, const heft_node *node)
{
    return node->id < placement->count ? placement->by_node[node->id] : (heft_target){NULL};
}

static inline const heft_device *heft_node_device(const heft_placement *placement,
                                                  const heft_node *node)
{
    return heft_node_target(placement, node).device;
}

static inline bool heft_same_target(heft_target a, heft_target b)
{
    return a.device == b.device && a.threads == b.threads;
}

/* Like the functions that edit a graph, it accepts NULL and leaves a failure in the arena. */
void heft_place_node(heft_placement *placement, const heft_node *node, heft_target target);

#endif
