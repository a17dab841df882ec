/* A graph: values, and nodes in an order in which they can run.
 *
 * Everything lives in one arena. Editing never reports running out of memory: the arena remembers
 * it, each function here accepts the NULL that an earlier one returned, and the editor checks
 * once at the end, as heft_resolve does.
 *
 * A subgraph reads nothing of its parent. What it needs from outside is passed in: the last
 * `capture_count` inputs of its node are also the last inputs of each of that node's subgraphs. */
#ifndef HEFT_GRAPH_GRAPH_H
#define HEFT_GRAPH_GRAPH_H

#include "graph/attr.h"

/* A constant of at most this many elements is dense and aligned. A larger one may be neither:
 * it may be a view of unaligned bytes in the model's file. */
enum {
    HEFT_SMALL_CONSTANT = 1024
};

/* How large a constant of int8 weights is. It is noted while loading, since a weight's elements
 * may not be read while a kernel is chosen. */
typedef enum heft_weight_range {
    HEFT_RANGE_UNKNOWN,
    HEFT_RANGE_REDUCED, /* from -64 to 64, so that two products with bytes fit in 16 bits */
    HEFT_RANGE_FULL,
} heft_weight_range;

typedef struct heft_value {
    const char *name; /* "" for one that heft made */
    int id;           /* below the graph's value_count */
    int uses;         /* as an input of a node, or an output of the graph */
    heft_type type;
    heft_type element_type; /* of a sequence's elements, or a map's values */
    heft_node *producer;    /* NULL for an input of the graph or a constant */
    const heft_array *constant;
    heft_weight_range weight_range;
    struct heft_value *replacement; /* see heft_replace_value */

    /* Known only in a graph that is being planned for particular inputs; see passes/shapes.h. */
    const heft_array *shape;
    unsigned pinned_axes;
} heft_value;

/* The nodes of the file that a node stands for, apart from its own. */
typedef struct heft_origin {
    const char *name;
    const struct heft_origin *next;
} heft_origin;

struct heft_node {
    heft_graph *graph;
    heft_node *previous;
    heft_node *next;
    int id; /* below the graph's node_count, so that later phases can keep tables by node */

    const char *name;
    const heft_origin *fused;
    const char *domain; /* "" for the default one; "heft" for heft's own operators */
    const char *op_type;
    int opset; /* of the domain in the file; 0 for a node that heft made, meaning the latest */

    heft_value **inputs;  /* NULL where an optional one is absent */
    heft_value **outputs; /* likewise */
    heft_attr *attrs;
    int input_count;
    int output_count;
    int attr_count;
    int capture_count;

    /* If its operator is one of the model's own, what every copy of it shares; see ops/custom.h. */
    struct heft_custom_node *custom;

    /* Filled by heft_resolve. Changing the operator, inputs or attributes clears `op`. */
    const struct heft_op *op;
    const void *params;
};

struct heft_graph {
    heft_arena *arena;
    heft_node *first;
    heft_node *last;
    heft_value **inputs;
    heft_value **outputs; /* may repeat, and may be inputs or constants */
    int input_count;
    int output_count;
    int value_count; /* of all that were ever made, as is the next */
    int node_count;
};

/* The body may not remove `node`. */
#define HEFT_FOR_EACH_NODE(node, graph)                                                            \
    for (heft_node * (node) = (graph)->first; (node); (node) = (node)->next)

heft_graph *heft_graph_new(heft_arena *arena);
void heft_graph_add_input(heft_graph *graph, heft_value *value);
void heft_graph_add_output(heft_graph *graph, heft_value *value);

/* Names are borrowed throughout. */
heft_value *heft_value_new(heft_graph *graph, const char *name);

/* A node with no operands, placed before `before`, or last if that is NULL. An operator outside
 * the default domain is written with its domain, as in "com.microsoft.Attention". */
heft_node *heft_node_new(heft_graph *graph, heft_node *before, const char *operator_name);
void heft_node_set_op(heft_node *node, const char *operator_name);

/* Whether the node is of this operator, written as above. False for NULL. */
bool heft_node_is(const heft_node *node, const char *operator_name);

/* NULL if absent. */
heft_value *heft_node_input(const heft_node *node, int index);
heft_value *heft_node_output(const heft_node *node, int index);

/* These extend the list as needed. `value` may be NULL. */
void heft_node_set_input(heft_node *node, int index, heft_value *value);
void heft_node_set_output(heft_node *node, int index, heft_value *value);

/* Replaces all the inputs. */
void heft_node_set_inputs(heft_node *node, int count, heft_value *const *inputs);

/* Records that `node` now does the work of `other` too. */
void heft_node_absorb(heft_node *node, const heft_node *other);

/* Unlinks the node, and gives up its inputs. Its `previous` and `next` stay as they were. */
void heft_node_remove(heft_node *node);

/* Removes every node none of whose outputs is used. */
void heft_graph_prune(heft_graph *graph);

/* Makes the value a constant, which shares the array's data unless that is small. The value is
 * no longer an output of its producer. */
void heft_value_set_constant(heft_graph *graph, heft_value *value, const heft_array *array);

/* Marks `value` to give way to `replacement`. Readers change over when heft_node_forward or
 * heft_graph_forward visits them, so that one sweep serves any number of replacements. */
void heft_replace_value(heft_value *value, heft_value *replacement);
void heft_node_forward(heft_node *node);
void heft_graph_forward(heft_graph *graph);

/* Puts "node 'NAME' (TYPE): " before the error's message, and returns `status`. */
heft_status heft_within_node(heft_error *error, heft_status status, const heft_node *node);

#endif
