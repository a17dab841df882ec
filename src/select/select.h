/* Chooses each node's kernel. In order: force and deny; prefer; a plan file; measurements; the
 * device's order of engines; estimates. The reference kernel is the last resort. */
#ifndef HEFT_SELECT_SELECT_H
#define HEFT_SELECT_SELECT_H

#include "select/choices.h"
#include "select/selector.h"
#include "select/strategy.h"

/* One kernel with one tuning. */
typedef struct heft_candidate {
    const heft_engine *engine;
    const heft_kernel *kernel;
    heft_tuning tuning;
    const char *tuning_key;
    const char *layouts_key;
    const char *engine_version; /* NULL until the engine has been loaded */

    const char *rejected; /* why it cannot or may not be used; NULL if it can */
    bool has_failed;      /* rejected because of what measuring it showed */
    bool has_refused;     /* rejected because it failed while this plan was being made */
    int preference;       /* lower comes first */
    double estimate_us;
    double conversion_us; /* what its layouts cost its inputs and its reader */

    heft_provenance provenance; /* of `us`, which is the estimate if from nowhere */
    double us;
} heft_candidate;

typedef struct heft_choice {
    const heft_candidate *chosen;
    const heft_candidate *incumbent; /* what would be chosen with no measurements */
    const char *source;              /* forced, measured, cached or estimated */
    const char *note;                /* why the look-up missed, or what it borrowed; or NULL */
    bool exact; /* whether the measurements are of these shapes, on this hardware */

    heft_candidate *candidates;
    int candidate_count;
    const heft_device *device; /* never NULL */

    /* NULL under tune=off; see select/keys.h. */
    const char *operator_key;
    const char *shapes_key;
    const char *site_key;
} heft_choice;

static inline heft_target heft_site_target(const heft_site *site)
{
    return (heft_target){site->device, site->share.threads};
}

typedef struct heft_question {
    /* Its inputs have the strides that they would have with no conversion. */
    const heft_site *site;
    const heft_strategy *strategy;

    /* Where the first output goes: out of the segment, and to an input of a later node, whose site
     * is NULL if there is none. */
    bool handed_over;
    const heft_site *reader;
    int reader_input;

    const heft_plan_choices *winner; /* the whole graph's, or NULL; see select/winner.h */
    const heft_step_choice *pin;     /* a plan file's choice for this node, or NULL */
} heft_question;

heft_status heft_select(const heft_selector *selector, const heft_question *question,
                        heft_arena *arena, heft_choice *choice);

/* Chooses again, after the chosen candidate has failed to prepare or bind, with the site's error.
 */
heft_status heft_select_another(const heft_selector *selector, const heft_question *question,
                                heft_arena *arena, heft_choice *choice);

/* The one way to run a Copy, with what it is expected to cost. */
heft_status heft_select_copy(const heft_selector *selector, const heft_strategy *strategy,
                             const heft_site *site, heft_arena *arena, heft_choice *choice);

/* estimated, cached or measured. */
const char *heft_source_name(heft_provenance provenance);

/* Whether more than one candidate could do the work, the reference apart. */
bool heft_choice_has_rivals(const heft_choice *choice);

static inline double heft_candidate_cost(const heft_candidate *candidate)
{
    return candidate->us + candidate->conversion_us;
}

#endif
