/* heft.Chain applies several element-wise operators to float32 in one go. A pass makes it; no file
 * has one.
 *
 * Its values are numbered: the inputs, then the result of each step. The last is the output. The
 * attribute `step0` names the first step's operator, `step0_inputs` lists the values that it reads
 * (-1 for an absent one), and `step0_alpha` is its attribute `alpha`. */
#ifndef HEFT_OPS_FUSED_CHAIN_H
#define HEFT_OPS_FUSED_CHAIN_H

#include "ops/op.h"

enum {
    HEFT_CHAIN_STEPS = 8,
    HEFT_CHAIN_OPERANDS = 3, /* of a step */
    HEFT_CHAIN_INPUTS = 8,
    HEFT_CHAIN_TENSORS = 4 /* the pass's limit on inputs other than constants of one element */
};

typedef struct heft_chain_step {
    const heft_node *node; /* resolved, in a graph of its own, where values have only types */
    int inputs[HEFT_CHAIN_OPERANDS];
} heft_chain_step;

typedef struct heft_chain_params {
    heft_chain_step steps[HEFT_CHAIN_STEPS];
    int step_count;
} heft_chain_params;

/* Whether a resolved node could be a step. */
bool heft_chain_may_hold(const heft_node *node);

/* Gives a chain a step like `member`, which reads these values, one for each of its inputs. */
void heft_chain_set_step(heft_node *chain, int index, const heft_node *member,
                         const int64_t *inputs);

#endif
