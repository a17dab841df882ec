/* A fused element-wise node applies several element-wise operators to float32 in one go. A pass
 * makes it; no file has one. Kernels follow its formula, which is those of its steps, joined.
 *
 * In its attributes values are numbered: the inputs, then the result of each step. The last is the
 * output. `step0` names the first step's operator, `step0_inputs` lists the values that it reads
 * (-1 for an absent one), and `step0_alpha` is its attribute `alpha`. */
#ifndef HEFT_OPS_FUSED_ELEMENTWISE_H
#define HEFT_OPS_FUSED_ELEMENTWISE_H

#include "ops/elementwise/formula.h"

/* The operator's name, as rules, stored measurements and plan files have it. */
#define HEFT_FUSED_ELEMENTWISE "heft.Chain"

enum {
    HEFT_FUSED_STEPS = 8,
    HEFT_FUSED_OPERANDS = 3, /* of a step */
    HEFT_FUSED_INPUTS = 8,

    /* The pass's limits: on inputs other than constants of one element, and on the steps' weights.
     */
    HEFT_FUSED_TENSORS = 4,
    HEFT_FUSED_WEIGHT = 8
};

typedef struct heft_fused_step {
    const heft_node *node; /* resolved, in a graph of its own, where values have only types */
    int inputs[HEFT_FUSED_OPERANDS];
} heft_fused_step;

typedef struct heft_fused_elementwise_params {
    heft_formula formula; /* first, for heft_formula_of */
    heft_fused_step steps[HEFT_FUSED_STEPS];
    int step_count;
} heft_fused_elementwise_params;

bool heft_is_fused_elementwise(const heft_op *op);

/* Whether a resolved node could be a step. */
bool heft_may_be_fused_step(const heft_node *node);

/* What a step counts for: one for each instruction, or two if all three of its operands vary. That
 * bounds both the length of a fused formula and the values that are alive in it at once. */
int heft_fusion_weight(const heft_node *member);

/* Gives a fused node a step like `member`, which reads these values, one for each of its inputs. */
void heft_set_fused_step(heft_node *fused, int index, const heft_node *member,
                         const int64_t *inputs);

#endif
