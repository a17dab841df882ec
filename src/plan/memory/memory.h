/* The memory planner's share of deciding a plan: which values may use the same memory.
 *
 * Each output of a kernel is a block of an arena, unless it is an output of the segment. Sizes
 * change with every binding, so the plan holds only relations between blocks, and
 * plan/bind/addresses.c turns those into offsets. Memory is reused in two ways.
 *
 *   In turn    A block takes over memory whose last reader has finished. A plan that is one chain
 *              does this by first fit, for each binding. Any other puts its blocks in groups.
 *   In place   An output has the memory of an input that its own step is the last to read. The
 *              operator must permit it (heft_alias), and the kernel honour it. Each binding checks
 *              the shapes again, and where they differ the output gets memory of its own.
 *
 * Neither adds a dependency between steps. The segment's inputs belong to someone else, so the plan
 * only finds out which of them an output could replace. exec/segment.c decides whether it does. */
#ifndef HEFT_PLAN_MEMORY_MEMORY_H
#define HEFT_PLAN_MEMORY_MEMORY_H

#include "plan/lower/order.h"

/* Gives each operand its buffer, and finds the blocks and their lifetimes. */
heft_status heft_assign_buffers(heft_plan *plan, heft_error *error);

/* Finds the plan's `in_place` pairs, and its groups. `order` is NULL if the steps run in turn.
 * Running out of memory is reported through the arenas. */
void heft_share_memory(heft_plan *plan, const heft_order *order, heft_arena *scratch);

/* Whether `output`, which is dense, can lie exactly over `input`, and that fills `whole`. */
bool heft_can_replace(const heft_array *output, const heft_array *input, const heft_array *whole);

/* ---- The parts ---- */

/* The steps that write or read each piece of memory, in order. */
typedef struct heft_memory_users {
    heft_numbers *of_blocks;
    heft_numbers *of_inputs; /* the segment's */
} heft_memory_users;

void heft_find_in_place(heft_plan *plan, const heft_order *order, const heft_memory_users *users);

/* Changes `users`. */
void heft_group_blocks(heft_plan *plan, const heft_order *order, heft_numbers *users,
                       heft_arena *scratch);

/* NULL unless the operand lies in a block, or in an input of the segment. */
heft_numbers *heft_users_of(const heft_plan *plan, const heft_memory_users *users,
                            const heft_value *value);

#endif
