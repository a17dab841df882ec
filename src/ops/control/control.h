/* If, Loop, Scan and SequenceMap, as the executor sees them. */
#ifndef HEFT_OPS_CONTROL_CONTROL_H
#define HEFT_OPS_CONTROL_CONTROL_H

#include "ops/op.h"

/* A Loop's inputs, and its body's: a count, a condition, then the carried values. */
enum {
    HEFT_LOOP_COUNT,
    HEFT_LOOP_CONDITION,
    HEFT_LOOP_CARRIED
};

/* Checks that a control node and its subgraphs agree on their numbers of operands, and gives the
 * subgraphs' inputs their types. */
heft_status heft_control_type_bodies(const heft_node *node, heft_error *error);

/* How many values a Loop or Scan carries from one iteration to the next. */
int heft_control_carried_count(const heft_node *node);

#endif
