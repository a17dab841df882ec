/* The choices of one plan, as a plan file keeps them. They go by the names of nodes and kernels, so
 * that they outlast changes to passes and kernels, and they are only ever advice: a choice that
 * does not fit is made afresh. */
#ifndef HEFT_PLAN_FILE_RECIPE_H
#define HEFT_PLAN_FILE_RECIPE_H

#include "plan/plan.h"

typedef struct heft_recipe_step {
    const char *node;
    const char *op;
    heft_pin pin;
} heft_recipe_step;

typedef struct heft_recipe {
    const char *segment; /* the name of one of its nodes */
    heft_array *inputs;  /* only their shapes */
    int input_count;
    heft_executor executor;
    const char *placement; /* ends with ';'; NULL if all is on the host */
    heft_recipe_step *steps;
    int step_count;
} heft_recipe;

/* NULL if out of memory. */
json_t *heft_recipe_describe(const heft_segment *segment, const heft_plan *plan);

/* The recipe borrows the strings of `json`. */
heft_status heft_recipe_read(json_t *json, heft_arena *arena, heft_recipe *recipe,
                             heft_error *error);

/* The one for the job's shapes, or else for its bucket, or else NULL. */
const heft_recipe *heft_recipe_find(const heft_recipe *recipes, int count, const heft_job *job);

/* Names need not be unique, so steps are matched in order. */
typedef struct heft_recipe_cursor {
    const heft_recipe *recipe; /* may be NULL */
    int next;
} heft_recipe_cursor;

/* NULL if the recipe has nothing for the node. */
const heft_pin *heft_recipe_pin(heft_recipe_cursor *cursor, const heft_node *node);

#endif
