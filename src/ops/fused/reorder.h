/* heft.Reorder copies its input into another layout, and heft.Copy between the host and a device.
 * Planning inserts them; no file has one. */
#ifndef HEFT_OPS_FUSED_REORDER_H
#define HEFT_OPS_FUSED_REORDER_H

#include "graph/layout.h"
#include "ops/op.h"

typedef struct heft_reorder_params {
    heft_layout layout; /* the attribute `layout`: HEFT_PLAIN or HEFT_CHANNELS_LAST */
} heft_reorder_params;

/* An unresolved Reorder with a new output, placed as by heft_node_new. */
heft_node *heft_reorder_new(heft_graph *graph, heft_node *before, heft_value *input,
                            heft_layout layout);

#endif
