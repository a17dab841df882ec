/* The parts of a choice, which the files of this folder share. */
#ifndef HEFT_SELECT_CANDIDATES_H
#define HEFT_SELECT_CANDIDATES_H

#include "select/select.h"

/* The force rule that binds a node, or NULL. */
const heft_rule *heft_forcing_rule(const heft_selector *selector, const heft_site *site);

/* Lists the kernels for the site's operator, with all their tunings if `tunings`, and applies the
 * rules and the estimates to them. */
heft_status heft_list_candidates(const heft_selector *selector, const heft_site *site, bool tunings,
                                 heft_arena *arena, heft_choice *choice);

/* Whether a rule has given the candidate a place in its order. */
bool heft_is_preferred(const heft_candidate *candidate);

/* The order of choice, without measurements. */
bool heft_seems_better(const heft_choice *choice, const heft_candidate *a, const heft_candidate *b);

/* Sets each candidate's `conversion_us`. */
heft_status heft_charge_conversions(const heft_selector *selector, const heft_question *question,
                                    heft_arena *arena, heft_choice *choice);

/* Rejects each candidate that failed on the nearest occasion on which it was tried. */
heft_status heft_apply_failures(const heft_selector *selector, const heft_site *site,
                                const heft_entry *entries, heft_arena *arena, heft_choice *choice);

/* Gives the candidates times from the nearest occasion on which the incumbent was
 * measured, and the choice its `note` and `exact`. */
heft_status heft_apply_times(const heft_selector *selector, const heft_site *site,
                             const heft_entry *entries, heft_arena *arena, heft_choice *choice);

#endif
