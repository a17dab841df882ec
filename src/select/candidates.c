#include "select/candidates.h"

#include <limits.h>
#include <string.h>

#include "select/keys.h"

typedef struct lister {
    const heft_selector *selector;
    heft_site site; /* with the tuning of the candidate at hand */
    const heft_rule *forced;
    heft_arena *arena;
    heft_choice *choice;
} lister;

static bool names_a_reorder_kernel(const heft_selector *selector, const heft_rule *rule,
                                   const heft_site *site)
{
    for (const heft_engine *const *engine = selector->platform->engines; *engine; engine++) {
        const heft_kernel *const *kernel = (*engine)->kernels((heft_isa)selector->settings->isa);
        for (; *kernel && heft_engine_runs_on(*engine, site->device); kernel++)
            if (heft_kernel_serves(*kernel, site->call.node) && heft_rule_rank(rule, *kernel) >= 0)
                return true;
    }
    return false;
}

const heft_rule *heft_forcing_rule(const heft_selector *selector, const heft_site *site)
{
    const heft_device *device = heft_selector_device(selector, site->device);
    const heft_rule *rule = heft_rules_find(&selector->force, site->call.node, device);
    /* Forcing a node's kernel must not rule out the conversions that this kernel needs. */
    if (rule && !rule->op && heft_node_is(site->call.node, "heft.Reorder") &&
        !names_a_reorder_kernel(selector, rule, site))
        return NULL;
    return rule;
}

/* The kernel's place among all the names of the rules that cover the node; INT_MAX if none. */
static int rank_in(const lister *self, const heft_rules *rules, const heft_kernel *kernel)
{
    const heft_device *device = heft_selector_device(self->selector, self->site.device);
    int passed = 0;
    for (int i = 0; i < rules->count; i++) {
        const heft_rule *rule = &rules->items[i];
        bool covers = heft_rule_covers(rule, self->site.call.node, device);
        if (covers && heft_rule_rank(rule, kernel) >= 0)
            return passed + heft_rule_rank(rule, kernel);
        passed += rule->name_count;
    }
    return INT_MAX;
}

/* After all that the rules name. */
enum {
    NARROW_PREFERENCE = INT_MAX - 1
};

bool heft_is_preferred(const heft_candidate *candidate)
{
    return candidate->preference < NARROW_PREFERENCE;
}

static int preference_of(const lister *self, const heft_kernel *kernel)
{
    const heft_selector *selector = self->selector;
    if (self->forced && self->forced->name_count > 1)
        return heft_rule_rank(self->forced, kernel);
    int rank = rank_in(self, &selector->prefer, kernel);
    /* A tolerance was checked with these kernels in use, at whatever sizes its samples had. */
    bool was_chosen = kernel->narrows && selector->settings->tolerance > 0;
    return rank == INT_MAX && was_chosen ? NARROW_PREFERENCE : rank;
}

static const char *objection_to(const lister *self, const heft_kernel *kernel)
{
    if (self->forced && heft_rule_rank(self->forced, kernel) < 0)
        return "another is forced";
    if (rank_in(self, &self->selector->deny, kernel) != INT_MAX)
        return "it is denied";
    if (kernel->narrows && self->site.precision == HEFT_PRECISION_MODEL)
        return "no lower precision is allowed";
    /* Tuning may change a layer's kernel after its error has been checked. */
    if (kernel->magnifies_rounding && self->selector->settings->tolerance > 0)
        return "its error is not the one that the tolerance was checked with";
    return heft_kernel_rejects(kernel, &self->site);
}

static heft_status add(lister *self, const heft_engine *engine, const heft_kernel *kernel,
                       heft_tuning tuning)
{
    heft_choice *choice = self->choice;
    heft_assign_site(&self->site, kernel, tuning);
    heft_candidate candidate = {
        .engine = engine,
        .kernel = kernel,
        .tuning = tuning,
        .tuning_key = heft_tuning_key(kernel, tuning, self->arena),
        .rejected = objection_to(self, kernel),
        .preference = preference_of(self, kernel),
    };
    if (!candidate.rejected) {
        candidate.us = candidate.estimate_us = kernel->estimate(&self->site);
        if (choice->operator_key)
            candidate.layouts_key = heft_layouts_key(kernel, &self->site, self->arena);
    }
    heft_candidate *list = heft_arena_grow(self->arena, choice->candidates,
                                           (size_t)choice->candidate_count, sizeof candidate);
    if (self->arena->failed)
        return heft_out_of_memory(self->site.call.error);
    choice->candidates = list;
    list[choice->candidate_count++] = candidate;
    return HEFT_OK;
}

static heft_status add_kernel(lister *self, const heft_engine *engine, const heft_kernel *kernel,
                              bool with_tunings)
{
    HEFT_TRY(add(self, engine, kernel, (heft_tuning){0}));
    const heft_candidate *untuned = &self->choice->candidates[self->choice->candidate_count - 1];
    if (!with_tunings || !kernel->tunings || untuned->rejected)
        return HEFT_OK;
    heft_tuning tunings[HEFT_MAX_TUNINGS] = {0};
    int count = kernel->tunings(&self->site, tunings);
    for (int i = 0; i < count; i++)
        HEFT_TRY(add(self, engine, kernel, tunings[i]));
    return HEFT_OK;
}

heft_status heft_list_candidates(const heft_selector *selector, const heft_site *site, bool tunings,
                                 heft_arena *arena, heft_choice *choice)
{
    const heft_node *node = site->call.node;
    lister self = {selector, *site, heft_forcing_rule(selector, site), arena, choice};
    for (const heft_engine *const *engine = selector->platform->engines; *engine; engine++) {
        const heft_kernel *const *kernel = (*engine)->kernels((heft_isa)selector->settings->isa);
        for (; *kernel && heft_engine_runs_on(*engine, site->device); kernel++)
            if (heft_kernel_serves(*kernel, node))
                HEFT_TRY(add_kernel(&self, *engine, *kernel, tunings));
    }
    return HEFT_OK;
}
