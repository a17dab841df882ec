/* Operators that one model is given when it is opened, besides heft's own.
 *
 * Import ties each node of such an operator to a heft_custom_node, which the model owns. Every copy
 * of the node points to that same record, whether a pass, a plan or a model derived for tuning made
 * the copy. So state is made once for a node of the file (and once for each call of a function that
 * holds it), and is destroyed once, with the model, even if the node itself is long gone.
 *
 * They run on the host. A node keeps the types that the file gives it, and any attributes. */
#ifndef HEFT_OPS_CUSTOM_H
#define HEFT_OPS_CUSTOM_H

#include "ops/op.h"

/* A function that fails must set the error; heft adds which node it was. */
typedef struct heft_custom_op {
    const char *domain; /* neither the default one nor "heft" */
    const char *name;   /* it takes the place of a function of this name in the model */
    struct {
        int min;
        int max;
    } inputs, outputs; /* as in heft_op */

    /* Its outputs depend only on its inputs and attributes, so a node may be computed while loading
     * or binding, or merged with its like. Otherwise each node runs whenever a run reaches it,
     * which includes the runs that tuning makes. A node whose outputs go unused never runs. */
    bool is_pure;

    void *user; /* must outlive the model */

    /* Optional, and called while the model is opened, when the inputs' types are known. Nothing
     * of the node may be kept. Without `create`, the state is `user`. `destroy` is called only if
     * `create` succeeded. */
    heft_status (*create)(void *user, const heft_node *node, void **state, heft_error *error);
    void (*destroy)(void *user, void *state);

    /* Optional, and may be called many times. Checks the inputs' types, which may be any tensor's,
     * and sets those of the outputs that do not have input 0's. */
    heft_status (*types)(void *state, const heft_node *node, heft_error *error);

    /* The shape rule, as in heft_op. Without one the operator is dynamic: `compute` makes each
     * output with heft_allocate_output. */
    heft_status (*infer)(void *state, const heft_call *call);
    unsigned shape_inputs;

    /* Inputs are dense and aligned. Concurrent runs share the state. With a shape rule, it is not
     * called when every output is empty. */
    heft_status (*compute)(void *state, const heft_call *call);
} heft_custom_op;

typedef struct heft_custom_entry heft_custom_entry;
typedef struct heft_custom_node heft_custom_node;

/* A model's operators, and its nodes of them. All zero is an empty set. */
typedef struct heft_custom_ops {
    heft_arena arena;
    heft_custom_entry *entries;
    heft_custom_node *nodes; /* the newest first */
} heft_custom_ops;

/* Passes know heft's operators by their names, so none of those can be given another meaning. */
bool heft_may_be_custom(const char *domain, const char *name);

/* Checks the definition, and copies it with its names. */
heft_status heft_custom_ops_add(heft_custom_ops *set, const heft_custom_op *definition,
                                heft_error *error);

/* Sets the node's `custom` if the set, which may be NULL, has its operator. */
heft_status heft_custom_ops_claim(heft_custom_ops *set, heft_node *node, heft_error *error);

/* Destroys the nodes' states. No node of the set may be used afterwards. */
void heft_custom_ops_release(heft_custom_ops *set);

/* The entry that heft_resolve gives to a claimed node. */
const heft_op *heft_custom_node_op(const heft_custom_node *node);

#endif
