/* The choices of the fastest plan that tuning found for a whole graph. They beat the measurements
 * of single nodes, and keep a tuned model's choices from shifting as other models are tuned. */
#ifndef HEFT_SELECT_WINNER_H
#define HEFT_SELECT_WINNER_H

#include "base/phrase.h"
#include "select/select.h"

/* A winner's row with the fields of its key, for a segment's graph and its inputs. */
heft_status heft_winner_key(const heft_selector *selector, const heft_graph *graph,
                            const heft_array *const *inputs, heft_arena *arena, heft_row *row,
                            heft_error *error);

/* The part of a key's options that comes before the devices. */
void heft_winner_add_options(heft_phrase *options, const heft_selector *selector);

/* The part of a key's options that names the devices; nothing if there is only the host. */
void heft_winner_add_devices(heft_phrase *options, const heft_selector *selector);

/* `winner` is NULL if there is none. */
heft_status heft_winner_find(const heft_selector *selector, const heft_row *key,
                             const heft_entry **winner, heft_error *error);

/* The same, read into the arena. A winner that cannot be read counts as none. */
heft_status heft_winner_load(const heft_selector *selector, const heft_row *key, heft_arena *arena,
                             const heft_plan_choices **winner, heft_error *error);

/* Whether the winner chose this candidate, in this version, at the choice's site. A candidate whose
 * engine has not been loaded matches any version of that. */
bool heft_winner_chose(const heft_plan_choices *winner, const heft_choice *choice,
                       const heft_candidate *candidate);

#endif
