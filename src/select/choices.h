/* The choices of one plan, in the one form in which they are kept: in the store, as a winner, and
 * in a plan file. docs/formats.md describes the JSON.
 *
 * Choices are only ever advice. They name kernels and nodes by text, so that they outlast changes
 * to passes and kernels, and one that does not fit is made afresh. */
#ifndef HEFT_SELECT_CHOICES_H
#define HEFT_SELECT_CHOICES_H

#include "base/json.h"
#include "graph/graph.h"
#include "options/options.h"

/* What a choice is for. The store goes by `site`, since it holds none of a model's names. A plan
 * file goes by `node` and `op`, since it serves other shapes too. The rest may be NULL. */
typedef struct heft_step_id {
    const char *site; /* see select/keys.h */
    const char *node;
    const char *op;
    const char *device;
} heft_step_id;

typedef struct heft_step_choice {
    heft_step_id id;
    const char *engine;
    const char *kernel;
    const char *tuning;

    /* With a site: the choice lapses when either changes. */
    const char *engine_version;
    int kernel_version;

    /* With a node: a plan file needs no store, so it has the time. */
    const char *precision;
    double us;
} heft_step_choice;

typedef struct heft_plan_choices {
    heft_executor executor;
    const char *placement; /* as in a heft_plan; may be NULL */
    heft_step_choice *steps;
    int step_count;
    heft_step_id *unfused; /* each names the fused node that a group did not become */
    int unfused_count;
    double *times_us; /* what each kernel, Reorder and Copy took within the plan; may be none */
    int time_count;
} heft_plan_choices;

/* Adds the choices' members to an object, which it takes over and gives back. NULL if that was, or
 * if memory runs out. */
json_t *heft_choices_to_json(const heft_plan_choices *choices, json_t *object);

/* Copies all that it needs into the arena. HEFT_IO_ERROR if the choices are malformed. */
heft_status heft_choices_from_json(const json_t *object, heft_arena *arena,
                                   heft_plan_choices *choices, heft_error *error);

/* The same, as one line of text. */
const char *heft_choices_format(const heft_plan_choices *choices, heft_arena *arena);
heft_status heft_choices_parse(const char *text, heft_arena *arena, heft_plan_choices *choices,
                               heft_error *error);

/* These leave running out of memory for the caller to find in the arena. */
void heft_choices_add_step(heft_plan_choices *choices, const heft_step_choice *step,
                           heft_arena *arena);
void heft_choices_add_unfused(heft_plan_choices *choices, heft_step_id id, heft_arena *arena);

/* The step for a node, by name, or NULL. Names need not be unique, so the search starts at `next`,
 * which is 0 at first and is moved past what is found. The choices may be NULL. */
const heft_step_choice *heft_choices_find_node(const heft_plan_choices *choices,
                                               const heft_node *node, int *next);

/* Whether the group that would become this node is left unfused. */
bool heft_choices_leave_unfused(const heft_plan_choices *choices, heft_step_id fused);

/* Whether a name from a model is one that was stored, with question marks if it is not UTF-8. */
bool heft_is_stored_name(const char *name, const char *stored);

/* One that this release does not have gives auto. */
heft_executor heft_executor_named(const char *name);

#endif
