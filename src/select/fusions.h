/* Chooses between the fused and the unfused form of a group of nodes; see passes/fusion.h.
 *
 * The order is that of choosing a kernel: the rules that cover the group's own nodes; a plan file
 * or a winner; measurements; estimates. A form's measurement is the time that all its steps took
 * within a plan. It is stored as a row of the fused kernel, and so lapses when that kernel changes.
 */
#ifndef HEFT_SELECT_FUSIONS_H
#define HEFT_SELECT_FUSIONS_H

#include "select/select.h"

typedef struct heft_fusion_question {
    const heft_site *fused;
    const heft_site *members; /* those that have something to compute */
    int member_count;
    const heft_strategy *strategy;
    const heft_plan_choices *choices; /* a plan file's or a winner's, or NULL */
} heft_fusion_question;

typedef struct heft_fusion_choice {
    bool fuses;
    const char *reason;
    bool is_open;     /* whether tuning may try both forms */
    bool is_measured; /* whether the times are measurements */
    double fused_us;  /* both are 0 unless they were weighed */
    double unfused_us;

    const heft_node *node; /* the fused one, which is not in the graph unless it `fuses` */
    heft_target target;
    heft_choice fused; /* of a kernel for that node, which may have found none */
} heft_fusion_choice;

heft_status heft_select_fusion(const heft_selector *selector, const heft_fusion_question *question,
                               heft_arena *arena, heft_fusion_choice *choice);

/* The row for the time of one form of an open group. A field is NULL if memory runs out. */
heft_row heft_fusion_row(const heft_selector *selector, const heft_fusion_choice *choice,
                         bool fused, double us, heft_arena *arena);

/* Whether no rule keeps a node on the host from any kernel of the engine simd. */
bool heft_selector_leaves_to_simd(const heft_selector *selector, const heft_node *node);

#endif
