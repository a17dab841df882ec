/* Turns names into values. A graph and a function's body each have a scope of names, but only a
 * graph has a frame: a function's nodes go into its caller's. */
#ifndef HEFT_IO_ONNX_SCOPE_H
#define HEFT_IO_ONNX_SCOPE_H

#include "io/onnx/importer.h"

/* A graph that is being built. */
typedef struct heft_frame {
    heft_graph *graph;
    struct heft_frame *parent;
    heft_node *owner;  /* the parent's node that holds this graph */
    heft_table *taken; /* what the owner captures so far, shared by its subgraphs */
    heft_table inner;  /* this graph's value for each of those */
} heft_frame;

typedef struct heft_function heft_function;
typedef struct heft_inlining heft_inlining;

typedef struct heft_scope {
    heft_importer *importer;
    heft_frame *frame;
    const struct heft_scope *outer; /* where other names are found; NULL for a function's body */
    const heft_inlining *call;      /* the call whose body this is, or is inside; or NULL */
    heft_table names;
} heft_scope;

/* A call of a model-local function. */
struct heft_inlining {
    const heft_function *function;
    const heft_scope *caller;
    const char *name;
    heft_spans attributes;
};

/* scope.c */

heft_scope heft_scope_make(heft_importer *importer, heft_frame *frame, const heft_scope *outer);

/* `value` is NULL for a function's input that the caller left out. */
heft_status heft_scope_bind(heft_scope *scope, heft_span name, heft_value *value);

/* Binds a new value. The empty name gives NULL. */
heft_status heft_scope_define(heft_scope *scope, heft_span name, heft_value **value);

/* NULL unless this very scope has the name. */
heft_value *heft_scope_own(const heft_scope *scope, heft_span name);

/* Gives the frame's value for a name, capturing it if it belongs to an enclosing graph. The empty
 * name gives NULL. */
heft_status heft_scope_find(const heft_scope *scope, heft_span name, heft_value **value);

/* Ends a subgraph's inputs with its owner's captures, once those are all known. */
void heft_frame_close(heft_frame *frame);

/* graph.c. Fills the frame's graph. With no outer scope it is the model's, and has ports. */
heft_status heft_import_graph(heft_importer *importer, heft_span source, heft_frame *frame,
                              const heft_scope *outer);

/* node.c. The nodes may be in any order, and stay in it. */
heft_status heft_import_nodes(heft_scope *scope, heft_spans nodes);

/* attribute.c. Also adds what the node's subgraphs capture to its inputs. */
heft_status heft_import_attributes(const heft_scope *scope, heft_spans attributes, heft_node *node);

/* function.c */

heft_status heft_import_opsets(heft_importer *importer, heft_spans sources, heft_opset **opsets,
                               int *count);
const char *heft_import_domain(heft_arena *arena, heft_span domain);

/* The version that applies in a scope; 0 if the file gives none. */
int heft_scope_opset(const heft_scope *scope, const char *domain);

heft_status heft_import_functions(heft_importer *importer, heft_spans sources);

/* NULL if the node calls none. */
const heft_function *heft_find_function(heft_importer *importer, const heft_pb_Node *source);

heft_status heft_check_call(const heft_scope *scope, const heft_function *function,
                            const heft_node *node);

/* Puts the function's body in the place of `node`, which has its operands but no attributes. */
heft_status heft_inline_function(const heft_scope *scope, const heft_function *function,
                                 heft_spans attributes, heft_node *node);

/* Replaces an attribute that refers to one of its function's by what that stands for, and `scope`
 * by the one where that was written. `scope` becomes NULL if the call gives no such attribute. */
heft_status heft_follow_reference(const heft_scope **scope, heft_pb_Attribute *attribute);

#endif
