/* How one plan is to be decided. The zeroed strategy is that of an ordinary run. The tuner sets
 * other fields, to get the different plans that it then times against each other. */
#ifndef HEFT_SELECT_STRATEGY_H
#define HEFT_SELECT_STRATEGY_H

#include "options/options.h"
#include "passes/placement.h"

/* The form of each group of nodes for which the rules allow both. */
typedef enum heft_fusion_policy {
    HEFT_WEIGH_FUSIONS,
    HEFT_FUSE_ALL,
    HEFT_FUSE_NONE,
} heft_fusion_policy;

typedef struct heft_strategy {
    const char *layers; /* what `tolerance` has been spent on, or NULL; see precisions.h */

    bool ignores_times;             /* goes by estimates, though it still avoids what has failed */
    bool ignores_winners;           /* chooses node by node */
    bool thorough;                  /* loads every engine, and lists every tuning */
    const char *first_engine;       /* one whose measured kernels beat all others', or NULL */
    heft_executor executor;         /* what `auto` is to mean, if not itself */
    bool divides_cores;             /* lets branches take half the threads each */
    const heft_target *only_target; /* where every node goes that can; or NULL */
    heft_fusion_policy fusions;
} heft_strategy;

#endif
