#include "select/fusions.h"

#include <assert.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers/text.h"
#include "engines/simd/engine.h"
#include "select/candidates.h"

/* The share of the fused form's time that the unfused form must come under. An estimate only has to
 * rank the kernels of one operator, and leaves out the layouts between the nodes, so it must show a
 * far larger gain than a measurement. */
static const double margin_if_measured = 0.97;
static const double margin_if_estimated = 0.5;

/* A fused form that spares a value this large is not tried unfused, which might not fit. */
static const size_t largest_inner_bytes = (size_t)256 << 20;

typedef struct weighing {
    const heft_selector *selector;
    const heft_fusion_question *question;
    heft_arena *arena;
    heft_fusion_choice *choice;
    heft_error *error;

    bool is_pinned; /* whether a plan file has the fused node */

    /* Of the members' best kernels. */
    double estimate_us;
    int preference;
} weighing;

static void settle(const weighing *self, bool fuses, const char *reason)
{
    self->choice->fuses = fuses;
    self->choice->reason = reason ? reason : ""; /* the arena's failure is reported later */
}

static bool is_settled(const weighing *self)
{
    return self->choice->reason != NULL;
}

static void settle_by_rule(const weighing *self, bool fuses, const heft_rule *rule,
                           const heft_node *node)
{
    settle(self, fuses,
           heft_arena_printf(self->arena, "the %s rule '%s' covers node '%s'", rule->option,
                             rule->text, node->name));
}

/* ---- Rules ---- */

/* The reference kernel computes the fused node far more slowly than other kernels do its parts. */
static void check_fused_kernel(const weighing *self)
{
    const heft_choice *fused = &self->choice->fused;
    const heft_rule *forced = heft_forcing_rule(self->selector, self->question->fused);
    if (forced && forced->op) {
        settle_by_rule(self, true, forced, self->choice->node);
        return;
    }
    if (fused->chosen && fused->chosen->kernel != &heft_reference_kernel)
        return;
    const char *reason = "no kernel here takes the fused form";
    const heft_candidate *first = fused->candidate_count > 0 ? &fused->candidates[0] : NULL;
    if (forced)
        settle_by_rule(self, false, forced, self->choice->node);
    else if (first && first->kernel != &heft_reference_kernel && first->rejected)
        reason = heft_arena_printf(self->arena, "%s cannot be used: %s", first->kernel->name,
                                   first->rejected);
    else if (first && first->kernel != &heft_reference_kernel)
        reason = "the rules prefer the reference kernel";
    if (!is_settled(self))
        settle(self, false, reason);
}

/* The rule that keeps the fused kernel from doing a member's work, or NULL. One that forces a
 * kernel on an operator asks for that operator to run. */
static const heft_rule *objecting_rule(const weighing *self, const heft_site *member)
{
    const heft_choice *fused = &self->choice->fused;
    const heft_rule *forced = heft_forcing_rule(self->selector, member);
    if (forced && (forced->op || heft_rule_rank(forced, fused->chosen->kernel) < 0))
        return forced;
    const heft_rules *deny = &self->selector->deny;
    for (int i = 0; i < deny->count; i++)
        if (heft_rule_covers(&deny->items[i], member->call.node, fused->device) &&
            heft_rule_rank(&deny->items[i], fused->chosen->kernel) >= 0)
            return &deny->items[i];
    return NULL;
}

/* NULL if there is none. An engine is loaded to see that it is there only if a rule prefers it. */
static const heft_candidate *best_kernel(const heft_choice *options)
{
    const heft_candidate *best = NULL;
    for (int i = 0; i < options->candidate_count; i++) {
        const heft_candidate *each = &options->candidates[i];
        if (each->rejected || (best && !heft_seems_better(options, each, best)))
            continue;
        if (!heft_is_preferred(each) || heft_engine_version(each->engine))
            best = each;
    }
    return best;
}

static heft_status weigh_member(weighing *self, const heft_site *member)
{
    const heft_node *node = member->call.node;
    const heft_rule *objecting = objecting_rule(self, member);
    if (objecting) {
        settle_by_rule(self, false, objecting, node);
        return HEFT_OK;
    }
    heft_choice options = {.device = self->choice->fused.device};
    HEFT_TRY(heft_list_candidates(self->selector, member, false, self->arena, &options));
    const heft_candidate *best = best_kernel(&options);
    if (!best) {
        self->estimate_us = INFINITY;
        return HEFT_OK;
    }
    self->estimate_us += best->estimate_us;
    self->preference = (int)heft_min(self->preference, best->preference);
    if (heft_is_preferred(best) && best->preference < self->choice->fused.chosen->preference)
        settle(self, false,
               heft_arena_printf(self->arena, "the rules prefer %s %s for node '%s'",
                                 best->engine->name, best->kernel->name, node->name));
    return HEFT_OK;
}

static heft_status apply_rules(weighing *self)
{
    check_fused_kernel(self);
    for (int i = 0; i < self->question->member_count && !is_settled(self); i++)
        HEFT_TRY(weigh_member(self, &self->question->members[i]));
    if (is_settled(self))
        return HEFT_OK;
    const heft_candidate *fused = self->choice->fused.chosen;
    if (isinf(self->estimate_us))
        settle(self, true, "no kernel may run one of its nodes alone");
    else if (heft_is_preferred(fused) && fused->preference < self->preference)
        settle(self, true, "the rules prefer its kernel");
    return HEFT_OK;
}

/* ---- Times ---- */

heft_row heft_fusion_row(const heft_selector *selector, const heft_fusion_choice *choice,
                         bool fused, double us, heft_arena *arena)
{
    assert(choice->is_open);
    const heft_choice *kernels = &choice->fused;
    const heft_candidate *usual = kernels->incumbent;
    heft_row row = heft_selector_row(selector, choice->target, HEFT_MEASUREMENT,
                                     kernels->operator_key, kernels->shapes_key, arena);
    const char *version = heft_engine_version(usual->engine);
    row.fields[HEFT_FIELD_ENGINE] = usual->engine->name;
    row.fields[HEFT_FIELD_ENGINE_VERSION] = version ? version : "";
    row.fields[HEFT_FIELD_KERNEL] = usual->kernel->name;
    row.fields[HEFT_FIELD_KERNEL_VERSION] = heft_arena_printf(arena, "%d", usual->kernel->version);
    row.fields[HEFT_FIELD_TUNING] = fused ? "form=fused" : "form=unfused";
    row.fields[HEFT_FIELD_LAYOUTS] = "";
    row.fields[HEFT_FIELD_NANOSECONDS] = heft_arena_printf(arena, "%.0f", 1000 * us);
    row.fields[HEFT_FIELD_OPERATIONS] = "0";
    row.fields[HEFT_FIELD_FAILURE] = "";
    return row;
}

/* 0 if the form has not been measured in these shapes, on this hardware. */
static double measured_us(const weighing *self, const heft_entry *entries, bool fused)
{
    if (!entries)
        return 0;
    heft_row key = heft_fusion_row(self->selector, self->choice, fused, 0, self->arena);
    for (const heft_entry *entry = entries; entry && !self->arena->failed; entry = entry->next)
        if (heft_rows_agree(&entry->row, &key, HEFT_FIELD_LAYOUTS))
            return fmax((double)heft_leading_integer(entry->row.fields[HEFT_FIELD_NANOSECONDS]),
                        1) /
                   1000;
    return 0;
}

static heft_status find_times(const weighing *self)
{
    heft_fusion_choice *choice = self->choice;
    const heft_entry *entries = NULL;
    if (choice->is_open && self->selector->measurements && !self->is_pinned &&
        !self->question->strategy->ignores_times)
        HEFT_TRY(heft_measurement_cache_find(self->selector->measurements, HEFT_MEASUREMENT,
                                             choice->fused.operator_key, &entries, self->error));
    choice->fused_us = measured_us(self, entries, true);
    choice->unfused_us = measured_us(self, entries, false);
    choice->is_measured = choice->fused_us > 0 && choice->unfused_us > 0;
    if (!choice->is_measured) {
        choice->fused_us = choice->fused.incumbent->estimate_us;
        choice->unfused_us = self->estimate_us;
    }
    return HEFT_OK;
}

static bool spares_a_large_value(const heft_fusion_question *question)
{
    for (int i = 0; i < question->member_count; i++)
        if (heft_array_bytes(question->members[i].call.outputs[0]) > largest_inner_bytes)
            return true;
    return false;
}

/* A plan file of version 1 has no list of the groups that it left unfused, but has their nodes. */
static bool has_pinned_member(const weighing *self)
{
    int next = 0;
    for (int i = 0; i < self->question->member_count && !self->is_pinned; i++) {
        const heft_node *node = self->question->members[i].call.node;
        if (heft_choices_find_node(self->question->choices, node, &next))
            return true;
    }
    return false;
}

static void choose_form(const weighing *self)
{
    const heft_fusion_choice *choice = self->choice;
    heft_fusion_policy policy = self->question->strategy->fusions;
    const heft_plan_choices *choices = self->question->choices;
    double margin = choice->is_measured ? margin_if_measured : margin_if_estimated;
    bool fuses = !choice->is_open || choice->unfused_us >= margin * choice->fused_us;
    heft_step_id id = {choice->fused.site_key, choice->node->name, choice->node->op_type,
                       choice->fused.device->name};

    if (choice->is_open && policy != HEFT_WEIGH_FUSIONS)
        settle(self, policy == HEFT_FUSE_ALL, "it is being tuned");
    else if (choices &&
             (heft_choices_leave_unfused(choices, id) || has_pinned_member(self)) == fuses)
        settle(self, !fuses, "the tuned or compiled plan has this form");
    else if (!choice->is_open && self->selector->settings->tolerance > 0)
        settle(self, true, "a tolerance is checked with this form");
    else if (!choice->is_open)
        settle(self, true, "the values between its nodes would be too large");
    else
        settle(self, fuses, choice->is_measured ? "by measurements" : "by estimates");
}

heft_status heft_select_fusion(const heft_selector *selector, const heft_fusion_question *question,
                               heft_arena *arena, heft_fusion_choice *choice)
{
    const heft_site *site = question->fused;
    weighing self = {selector, question, arena, choice, site->call.error, .preference = INT_MAX};
    *choice = (heft_fusion_choice){.node = site->call.node, .target = heft_site_target(site)};

    /* A plan file has the node's kernel, and spares the store from being opened. */
    int next = 0;
    heft_question for_kernel = {site, question->strategy};
    for_kernel.pin = heft_choices_find_node(question->choices, site->call.node, &next);
    self.is_pinned = for_kernel.pin != NULL;
    if (heft_select(selector, &for_kernel, arena, &choice->fused) == HEFT_OUT_OF_MEMORY)
        return HEFT_OUT_OF_MEMORY;

    HEFT_TRY(apply_rules(&self));
    if (!is_settled(&self)) {
        choice->is_open = selector->settings->tolerance == 0 && !spares_a_large_value(question);
        HEFT_TRY(find_times(&self));
        choose_form(&self);
    }
    return arena->failed ? heft_out_of_memory(self.error) : HEFT_OK;
}

/* ---- Rewrites for simd ---- */

static bool names_simd(const heft_selector *selector, const heft_rule *rule)
{
    const heft_kernel *const *kernel = heft_simd_engine.kernels((heft_isa)selector->settings->isa);
    while (*kernel && heft_rule_rank(rule, *kernel) < 0)
        kernel++;
    return *kernel != NULL;
}

bool heft_selector_leaves_to_simd(const heft_selector *selector, const heft_node *node)
{
    const heft_device *host = selector->platform->host;
    if (heft_rules_find(&selector->force, node, host))
        return false;
    for (int i = 0; i < selector->deny.count; i++) {
        const heft_rule *rule = &selector->deny.items[i];
        if (heft_rule_covers(rule, node, host) && names_simd(selector, rule))
            return false;
    }
    const heft_rule *preferred = heft_rules_find(&selector->prefer, node, host);
    if (preferred && strcmp(preferred->names[0], heft_simd_engine.name) != 0)
        return false;
    for (const heft_engine *const *engine = selector->platform->engines; *engine; engine++)
        if (*engine == &heft_simd_engine)
            return true;
    return false;
}
