/* What lower.c, which makes steps of nodes, shares with convert.c, which adds nodes. */
#ifndef HEFT_PLAN_LOWER_LOWERING_H
#define HEFT_PLAN_LOWER_LOWERING_H

#include "base/table.h"
#include "plan/lower/lower.h"

typedef struct heft_lowering {
    heft_plan *plan;
    const heft_selector *selector;
    const heft_strategy *strategy;
    const heft_plan_choices *choices;
    heft_weights *weights;
    int next_choice;                       /* see heft_choices_find_node */
    struct heft_destination *destinations; /* by id, for the values that there were at the start */
    int destination_count;
    heft_table conversions;
    heft_error *error;
} heft_lowering;

heft_status heft_lower_node(heft_lowering *self, heft_node *node, const char *reason);

/* These put their nodes just before `reader`, or last if that is NULL. */

/* Always a new value: a copy in this layout, on the same device. */
heft_status heft_add_reorder(heft_lowering *self, heft_node *reader, heft_value *value,
                             heft_layout layout, const char *reason, heft_value **result);

/* Always a new value: a copy of one without gaps, from a device or to it. */
heft_status heft_add_copy(heft_lowering *self, heft_node *reader, heft_value *value,
                          const heft_device *device, const char *reason, heft_value **result);

/* The value on a device, with the strides that it has; a constant is made plain. */
heft_status heft_bring(heft_lowering *self, heft_node *reader, heft_value *value,
                       const heft_device *device, heft_value **result);

/* The value in a layout, on the reader's device. Only a constant may be elsewhere. */
heft_status heft_convert(heft_lowering *self, heft_node *reader, heft_value *value,
                         heft_layout layout, heft_value **result);

/* The layout that a conversion gives, to satisfy the one that a kernel asks for. */
static inline heft_layout heft_dense_layout(heft_layout wanted)
{
    return wanted == HEFT_CHANNELS_LAST ? wanted : HEFT_PLAIN;
}

#endif
