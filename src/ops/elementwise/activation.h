/* The function that a fused Conv or MatMul applies last. */
#ifndef HEFT_OPS_ELEMENTWISE_ACTIVATION_H
#define HEFT_OPS_ELEMENTWISE_ACTIVATION_H

#include "ops/elementwise/activation_kind.h"
#include "ops/op.h"

typedef struct heft_activation {
    heft_activation_kind kind;
    float alpha;
    float beta;
} heft_activation;

/* A fused node keeps its activation in the attributes `activation` and `activation_params`, as
 * com.microsoft.FusedConv does. */
heft_status heft_activation_parse(const heft_node *node, heft_activation *activation,
                                  heft_error *error);
void heft_activation_attach(heft_node *node, heft_activation activation);

/* The same under another name, for a node that has several. */
heft_status heft_activation_parse_as(const heft_node *node, const char *name,
                                     heft_activation *activation, heft_error *error);
void heft_activation_attach_as(heft_node *node, const char *name, heft_activation activation);

/* Whether a resolved node is nothing but an activation of its first input, and which. */
bool heft_activation_of(const heft_node *node, heft_activation *activation);

double heft_activate(heft_activation activation, double x);

#endif
