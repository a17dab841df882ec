/* Lowers the sum of tasks and copies by moving whole regions of the graph at once.
 *
 * Which tasks should move to one processor, while the rest stay where they are, is a minimum cut:
 * the expansion move of Boykov, Veksler and Zabih, IEEE TPAMI 23(11), 2001. The processors take
 * turns until none gains. With two of them, and room enough, that gives the least sum of all. */
#ifndef HEFT_SCHEDULE_REGIONS_H
#define HEFT_SCHEDULE_REGIONS_H

#include "schedule/cut.h"
#include "schedule/simulator.h"

typedef struct heft_regions {
    const heft_problem *problem;
    heft_simulator simulator; /* sequential, whatever the graph is */
    heft_network network;
    heft_draft trial;
    heft_draft best_trial;
    int *members; /* room for the nodes of one term of the sum */
    int64_t effort_limit;
    bool was_limited; /* by effort or by a memory's capacity */
} heft_regions;

/* False if out of memory. */
bool heft_regions_init(heft_regions *regions, const heft_problem *problem);

/* Improves the draft, and gives it its sequential times. */
void heft_regions_move(heft_regions *regions, heft_draft *draft);

/* All moves share one budget of effort. */
bool heft_regions_are_spent(const heft_regions *regions);

#endif
