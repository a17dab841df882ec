/* One plan of a plan file: the segment and the shapes that it was made for, and its choices. */
#ifndef HEFT_PLAN_FILE_STORED_PLAN_H
#define HEFT_PLAN_FILE_STORED_PLAN_H

#include "plan/plan.h"

typedef struct heft_stored_plan {
    const char *segment; /* the name of one of its nodes */
    heft_array *inputs;  /* only their shapes */
    int input_count;
    heft_plan_choices choices;
} heft_stored_plan;

/* NULL if out of memory. */
json_t *heft_stored_plan_describe(const heft_segment *segment, const heft_plan *plan);

/* The result borrows a string of `json`. */
heft_status heft_stored_plan_read(const json_t *json, heft_arena *arena, heft_stored_plan *plan,
                                  heft_error *error);

/* The one for the job's shapes, or else for its bucket, or else NULL. */
const heft_stored_plan *heft_stored_plan_find(const heft_stored_plan *plans, int count,
                                              const heft_job *job);

#endif
