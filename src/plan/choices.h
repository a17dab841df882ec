/* Takes the choices out of a plan, to be stored. They borrow from the plan, and mean nothing if the
 * arena runs out. */
#ifndef HEFT_PLAN_CHOICES_H
#define HEFT_PLAN_CHOICES_H

#include "plan/plan.h"

/* For a plan file: each node's kernel, in order. Reorders and Copies follow from those. */
heft_plan_choices heft_choices_by_node(const heft_plan *plan, heft_arena *arena);

/* For the store: each kernel that had rivals, once for each site. */
heft_plan_choices heft_choices_by_site(const heft_plan *plan, heft_arena *arena);

#endif
