/* Rewrites the nodes of old opsets in their operators' latest forms. */
#ifndef HEFT_IO_ONNX_UPGRADE_H
#define HEFT_IO_ONNX_UPGRADE_H

#include "graph/graph.h"

/* The graph is sorted but not resolved. Subgraphs are not visited. Nodes keep their `opset`. */
heft_status heft_upgrade_graph(heft_graph *graph, heft_error *error);

heft_status heft_upgrade_scan(heft_node *node, heft_error *error);

#endif
