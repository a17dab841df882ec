/* A fused element-wise node applies several operators in one go: element-wise ones, Cast, and
 * quantisation with one scale. The last may be a reduction. A pass makes it; no file has one.
 *
 * In its attributes values are numbered: the inputs, then the result of each step. The last is the
 * first output. `step0` names the first step's operator, `step0_inputs` lists the values that it
 * reads (-1 for an absent one), and `step0_alpha` is its attribute `alpha`. `step0_output=1` makes
 * its result the node's output 1 as well, and `step0_over` has a reduction's axes. */
#ifndef HEFT_OPS_FUSED_ELEMENTWISE_H
#define HEFT_OPS_FUSED_ELEMENTWISE_H

#include "ops/elementwise/formula.h"

/* The operator's name, as rules, stored measurements and plan files have it. */
#define HEFT_FUSED_ELEMENTWISE "heft.Chain"

enum {
    HEFT_CHAIN_STEPS = 24,
    HEFT_CHAIN_OPERANDS = 8, /* of a step */
    HEFT_CHAIN_INPUTS = 24,
    HEFT_CHAIN_OUTPUTS = 4,

    /* The pass's limit on inputs other than constants of one element. */
    HEFT_CHAIN_TENSORS = 12,

    /* Its limits on a GPU, which takes only arithmetic on float32, with one output. */
    HEFT_GPU_CHAIN_STEPS = 8,
    HEFT_GPU_CHAIN_OPERANDS = 3,
    HEFT_GPU_CHAIN_INPUTS = 8,
    HEFT_GPU_CHAIN_TENSORS = 4,
    HEFT_GPU_CHAIN_WEIGHT = 8
};

typedef struct heft_fused_step {
    const heft_node *node; /* resolved, in a graph of its own, where values have only types */
    int16_t inputs[HEFT_CHAIN_OPERANDS];
    int output; /* the later output that it gives, or 0 */
} heft_fused_step;

typedef struct heft_fused_elementwise_params {
    /* First, for heft_formula_of: the steps' formulas, joined. It is empty unless they are all
     * arithmetic on float32, with one output. */
    heft_formula formula;

    heft_fused_step steps[HEFT_CHAIN_STEPS];
    int step_count;
} heft_fused_elementwise_params;

bool heft_is_fused_elementwise(const heft_op *op);

static inline const heft_fused_step *
heft_last_fused_step(const heft_fused_elementwise_params *fused)
{
    return &fused->steps[fused->step_count - 1];
}

/* The reduction that a node ends in, if it is a fused one; else NULL. */
const heft_reduction *heft_fused_reduction(const heft_node *node);

/* For a call of such a node that has passed its shape rule: gives the shape of what is reduced, and
 * returns the axes, by HEFT_BIT. */
unsigned heft_fused_terms(const heft_call *call, heft_array *terms);

/* ---- For the pass. The nodes are resolved. ---- */

/* Whether the operator is element-wise, or is Cast. */
bool heft_maps_elements(const heft_op *op);

/* Whether the node could be a step, as far as its operator and types go. */
bool heft_may_be_fused_step(const heft_node *node);

/* Whether it is a reduction that could be the last step. */
bool heft_may_end_fused_steps(const heft_node *node);

/* Whether it is element-wise, from float32 to float32. */
bool heft_is_float_arithmetic(const heft_node *node);

/* What such a step counts for on a GPU: one for each instruction, or two if all three of its
 * operands vary. That bounds both the length of a formula and the values alive in it at once. */
int heft_fusion_weight(const heft_node *member);

/* The inputs that a step reads as values: all but a reduction's axes. */
static inline int heft_fused_operand_count(const heft_node *member)
{
    return member->op->reduction ? 1 : member->input_count;
}

/* Gives a fused node a step like `member`, which reads these values, one for each operand. */
void heft_set_fused_step(heft_node *fused, int index, const heft_node *member,
                         const int64_t *inputs, int output);

#endif
