/* Times are only compared when they come from one occasion: the same shapes, hardware and threads.
 * An occasion counts only if it measured the incumbent, or a store that was tuned under some rule
 * would pass off the best of a few candidates as the best of all. A failure counts wherever it
 * comes from, unless the candidate has since been right on a nearer occasion. */
#include <math.h>
#include <string.h>

#include "base/numbers/text.h"
#include "select/candidates.h"
#include "select/keys.h"

/* In doublings, summed over all dimensions: an image twice as wide and high is 4 away. */
static const double farthest_shapes = 6.5;

static bool is(const heft_entry *entry, int field, const char *text)
{
    return strcmp(entry->row.fields[field], text) == 0;
}

static double number(const heft_entry *entry, int field)
{
    return (double)heft_leading_integer(entry->row.fields[field]);
}

static bool is_of_kernel(const heft_entry *entry, const heft_candidate *candidate)
{
    return is(entry, HEFT_FIELD_KERNEL, candidate->kernel->name) &&
           is(entry, HEFT_FIELD_TUNING, candidate->tuning_key) &&
           is(entry, HEFT_FIELD_ENGINE, candidate->engine->name);
}

/* An engine that has not been loaded gets the benefit of the doubt, until it is about to win. */
static bool is_current(const heft_entry *entry, const heft_candidate *candidate)
{
    const char *version = candidate->engine_version;
    return number(entry, HEFT_FIELD_KERNEL_VERSION) == candidate->kernel->version &&
           (!version || is(entry, HEFT_FIELD_ENGINE_VERSION, version));
}

static bool shares(const heft_entry *entry, const heft_row *row, int field)
{
    return is(entry, field, row->fields[field]);
}

static bool applies(const heft_entry *entry, const heft_candidate *candidate, const heft_row *here)
{
    return is_of_kernel(entry, candidate) && is_current(entry, candidate) &&
           shares(entry, here, HEFT_FIELD_ISA);
}

static bool has_layouts_of(const heft_entry *entry, const heft_candidate *candidate)
{
    return is(entry, HEFT_FIELD_LAYOUTS, candidate->layouts_key);
}

static bool is_failure(const heft_entry *entry)
{
    return entry->row.fields[HEFT_FIELD_FAILURE][0] != '\0';
}

static bool is_time_of(const heft_entry *entry, const heft_candidate *candidate,
                       const heft_row *here)
{
    return applies(entry, candidate, here) && has_layouts_of(entry, candidate) &&
           !is_failure(entry);
}

static bool same_occasion(const heft_entry *entry, const heft_row *row)
{
    return shares(entry, row, HEFT_FIELD_SHAPES) && shares(entry, row, HEFT_FIELD_THREADS) &&
           shares(entry, row, HEFT_FIELD_HARDWARE);
}

static double shapes_distance(const heft_entry *entry, const heft_row *here)
{
    return heft_shapes_distance(entry->row.fields[HEFT_FIELD_SHAPES],
                                here->fields[HEFT_FIELD_SHAPES]);
}

/* These shapes come before others, then the user's before the shipped, then the nearest. */
static double remoteness(const heft_entry *entry, const heft_row *here)
{
    double shapes = shapes_distance(entry, here);
    double tier = 2 * (shapes > 0) + (entry->provenance == HEFT_FROM_SHIPPED);
    return 100 * tier + shapes + 2 * !shares(entry, here, HEFT_FIELD_HARDWARE) +
           !shares(entry, here, HEFT_FIELD_THREADS);
}

/* In any shapes and layouts, though its own layouts come first. */
static const heft_entry *nearest_trial(const heft_entry *entries, const heft_candidate *candidate,
                                       const heft_row *here)
{
    const heft_entry *best = NULL;
    double least = INFINITY;
    for (const heft_entry *entry = entries; entry; entry = entry->next) {
        if (!applies(entry, candidate, here))
            continue;
        double own = remoteness(entry, here) + 1000 * !has_layouts_of(entry, candidate);
        if (own < least) {
            best = entry;
            least = own;
        }
    }
    return best;
}

static const heft_entry *nearest_time(const heft_entry *entries, const heft_candidate *incumbent,
                                      const heft_row *here)
{
    const heft_entry *best = NULL;
    for (const heft_entry *entry = entries; entry; entry = entry->next) {
        if (!is_time_of(entry, incumbent, here) || shapes_distance(entry, here) > farthest_shapes)
            continue;
        if (!best || remoteness(entry, here) < remoteness(best, here))
            best = entry;
    }
    return best;
}

/* NULL unless another version of the candidate was measured in these shapes. */
static const char *why_stale(const heft_entry *entries, const heft_candidate *candidate,
                             const heft_row *here, heft_arena *arena)
{
    for (const heft_entry *entry = entries; entry; entry = entry->next) {
        const char *const *fields = entry->row.fields;
        if (shares(entry, here, HEFT_FIELD_SHAPES) && is_of_kernel(entry, candidate) &&
            !is_current(entry, candidate))
            return heft_arena_printf(
                arena, "what is stored is stale: it is for version %s of %s, in %s %s",
                fields[HEFT_FIELD_KERNEL_VERSION], fields[HEFT_FIELD_KERNEL],
                fields[HEFT_FIELD_ENGINE], fields[HEFT_FIELD_ENGINE_VERSION]);
    }
    return NULL;
}

static const char *why_missed(const heft_entry *entries, const heft_candidate *incumbent,
                              const heft_row *here, heft_arena *arena)
{
    if (!entries)
        return "nothing is stored for this operator, with these attributes and types";
    const char *stale = why_stale(entries, incumbent, here, arena);
    if (stale)
        return stale;
    const char *other_isa = NULL;
    for (const heft_entry *entry = entries; entry; entry = entry->next) {
        if (!shares(entry, here, HEFT_FIELD_SHAPES))
            continue;
        if (shares(entry, here, HEFT_FIELD_ISA))
            return "these shapes are stored, but not for this kernel in these layouts";
        other_isa = entry->row.fields[HEFT_FIELD_ISA];
    }
    if (other_isa)
        return heft_arena_printf(arena, "what is stored is for isa=%s", other_isa);
    return "the stored shapes are too unlike these";
}

static const char *what_was_borrowed(const heft_entry *donor, const heft_row *here,
                                     heft_arena *arena)
{
    const char *const *fields = donor->row.fields;
    const char *whose = donor->provenance == HEFT_FROM_SHIPPED ? "shipped" : "stored";
    if (!same_occasion(donor, here))
        return heft_arena_printf(arena, "borrowed from %s measurements of %s with threads=%s on %s",
                                 whose, fields[HEFT_FIELD_SHAPES], fields[HEFT_FIELD_THREADS],
                                 fields[HEFT_FIELD_HARDWARE]);
    return donor->provenance == HEFT_FROM_SHIPPED ? "from the shipped measurements" : NULL;
}

static double operations_of(const heft_entry *entry)
{
    return fmax(number(entry, HEFT_FIELD_OPERATIONS), 1);
}

static double time_of(const heft_entry *entry)
{
    return fmax(number(entry, HEFT_FIELD_NANOSECONDS), 1) / 1000;
}

/* The nearest size that was measured like the donor's, and lies on the other side of this one. */
static const heft_entry *opposite(const heft_entry *donor, const heft_entry *entries,
                                  const heft_candidate *incumbent, const heft_row *here,
                                  double operations)
{
    const heft_entry *best = NULL;
    for (const heft_entry *entry = entries; entry; entry = entry->next) {
        bool across = (operations_of(entry) - operations) * (operations_of(donor) - operations) < 0;
        bool alike = shares(entry, &donor->row, HEFT_FIELD_HARDWARE) &&
                     shares(entry, &donor->row, HEFT_FIELD_THREADS);
        if (across && alike && is_time_of(entry, incumbent, here) &&
            shapes_distance(entry, here) <= farthest_shapes &&
            (!best || remoteness(entry, here) < remoteness(best, here)))
            best = entry;
    }
    return best;
}

/* Between two sizes, time follows a straight line. Beyond them, it is in proportion to the work. */
static double scale_for_size(const heft_entry *donor, const heft_entry *other, double operations)
{
    if (!other)
        return operations / operations_of(donor);
    double share =
        (operations - operations_of(donor)) / (operations_of(other) - operations_of(donor));
    return 1 + share * (time_of(other) / time_of(donor) - 1);
}

static double scale_for_threads(const heft_entry *donor, const heft_site *site,
                                const heft_candidate *incumbent)
{
    heft_site then = *site;
    heft_assign_site(&then, incumbent->kernel, incumbent->tuning);
    then.share.threads = (int)fmin(fmax(number(donor, HEFT_FIELD_THREADS), 1), HEFT_MAX_THREADS);
    if (site->device || then.share.threads == site->share.threads)
        return 1;
    return incumbent->estimate_us / incumbent->kernel->estimate(&then);
}

/* One factor for all candidates, so that they keep the order that they had on that occasion. */
static double scale_from(const heft_entry *donor, const heft_entry *entries, const heft_site *site,
                         const heft_candidate *incumbent, const heft_row *here)
{
    double operations = fmax(floor(heft_call_operations(&site->call)), 1);
    const heft_entry *other = opposite(donor, entries, incumbent, here, operations);
    return scale_for_size(donor, other, operations) * scale_for_threads(donor, site, incumbent);
}

static const heft_entry *beside(const heft_entry *donor, const heft_entry *entries,
                                const heft_candidate *candidate)
{
    bool shipped = donor->provenance == HEFT_FROM_SHIPPED;
    for (const heft_entry *entry = entries; entry; entry = entry->next)
        if ((entry->provenance == HEFT_FROM_SHIPPED) == shipped &&
            same_occasion(entry, &donor->row) && is_time_of(entry, candidate, &donor->row))
            return entry;
    return NULL;
}

static heft_status locate(const heft_selector *selector, const heft_site *site,
                          const heft_choice *choice, heft_arena *arena, heft_row *here)
{
    *here = heft_selector_row(selector, heft_site_target(site), HEFT_MEASUREMENT,
                              choice->operator_key, choice->shapes_key, arena);
    return arena->failed ? heft_out_of_memory(site->call.error) : HEFT_OK;
}

static bool has_a_failure(const heft_entry *entries)
{
    while (entries && !is_failure(entries))
        entries = entries->next;
    return entries != NULL;
}

heft_status heft_apply_failures(const heft_selector *selector, const heft_site *site,
                                const heft_entry *entries, heft_arena *arena, heft_choice *choice)
{
    if (!has_a_failure(entries))
        return HEFT_OK;
    heft_row here;
    HEFT_TRY(locate(selector, site, choice, arena, &here));
    for (int i = 0; i < choice->candidate_count; i++) {
        heft_candidate *candidate = &choice->candidates[i];
        const heft_entry *entry =
            candidate->rejected ? NULL : nearest_trial(entries, candidate, &here);
        if (!entry || !is_failure(entry))
            continue;
        candidate->rejected = entry->row.fields[HEFT_FIELD_FAILURE];
        candidate->has_failed = true;
        if (same_occasion(entry, &here) && has_layouts_of(entry, candidate))
            candidate->provenance = entry->provenance;
    }
    return HEFT_OK;
}

heft_status heft_apply_times(const heft_selector *selector, const heft_site *site,
                             const heft_entry *entries, heft_arena *arena, heft_choice *choice)
{
    heft_row here;
    HEFT_TRY(locate(selector, site, choice, arena, &here));
    const heft_entry *donor = nearest_time(entries, choice->incumbent, &here);
    choice->exact = donor && same_occasion(donor, &here);
    choice->note = donor ? what_was_borrowed(donor, &here, arena)
                         : why_missed(entries, choice->incumbent, &here, arena);

    double scale = donor ? scale_from(donor, entries, site, choice->incumbent, &here) : 1;
    for (int i = 0; donor && i < choice->candidate_count; i++) {
        heft_candidate *candidate = &choice->candidates[i];
        if (candidate->rejected)
            continue;
        const heft_entry *entry = beside(donor, entries, candidate);
        if (entry) {
            candidate->us = scale * time_of(entry);
            candidate->provenance = entry->provenance;
        } else if (!choice->note) {
            choice->note = why_stale(entries, candidate, &here, arena);
        }
    }
    return arena->failed ? heft_out_of_memory(site->call.error) : HEFT_OK;
}
