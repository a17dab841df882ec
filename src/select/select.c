#include "select/select.h"

#include <limits.h>
#include <string.h>

#include "select/candidates.h"
#include "select/keys.h"
#include "select/winner.h"

/* The share of the incumbent's time that a rival must come under, since timings are noisy. */
static const double margin_if_exact = 0.97;
static const double margin_if_borrowed = 0.92;

static bool is_reference(const heft_candidate *candidate)
{
    return candidate->kernel == &heft_reference_kernel;
}

static bool is_tuned(const heft_candidate *candidate)
{
    return candidate->tuning_key[0] != '\0';
}

bool heft_choice_has_rivals(const heft_choice *choice)
{
    int count = 0;
    for (int i = 0; i < choice->candidate_count; i++) {
        const heft_candidate *candidate = &choice->candidates[i];
        count += !candidate->rejected && !is_reference(candidate);
    }
    return count > 1;
}

static int device_rank(const heft_choice *choice, const heft_candidate *candidate)
{
    /* On the host, a library is not worth loading until it has been measured to win. */
    if (choice->device->kind == HEFT_CPU)
        return candidate->engine->version != NULL;
    const char *const *order = choice->device->engine_order;
    for (int i = 0; order && order[i]; i++)
        if (strcmp(order[i], candidate->engine->name) == 0)
            return i;
    return INT_MAX;
}

bool heft_seems_better(const heft_choice *choice, const heft_candidate *a, const heft_candidate *b)
{
    if (a->preference != b->preference)
        return a->preference < b->preference;
    if (is_reference(a) != is_reference(b))
        return is_reference(b);
    if (device_rank(choice, a) != device_rank(choice, b))
        return device_rank(choice, a) < device_rank(choice, b);
    if (is_tuned(a) != is_tuned(b))
        return is_tuned(b);
    return a->estimate_us + a->conversion_us < b->estimate_us + b->conversion_us;
}

static const heft_candidate *best_by_estimate(const heft_choice *choice)
{
    const heft_candidate *best = NULL;
    for (int i = 0; i < choice->candidate_count; i++) {
        const heft_candidate *candidate = &choice->candidates[i];
        if (!candidate->rejected && (!best || heft_seems_better(choice, candidate, best)))
            best = candidate;
    }
    return best;
}

static bool may_replace(const heft_candidate *candidate, const heft_candidate *incumbent)
{
    return !candidate->rejected && !is_reference(candidate) &&
           candidate->preference == incumbent->preference;
}

static bool is_cheaper(const heft_candidate *candidate, const heft_candidate *best)
{
    return !best || heft_candidate_cost(candidate) < heft_candidate_cost(best);
}

/* Among one engine's candidates, or all if that is NULL. Whatever has a time has been checked. */
static const heft_candidate *fastest_measured(const heft_choice *choice, const char *engine)
{
    const heft_candidate *best = NULL;
    for (int i = 0; i < choice->candidate_count; i++) {
        const heft_candidate *candidate = &choice->candidates[i];
        bool eligible = may_replace(candidate, choice->incumbent) && candidate->provenance &&
                        (!engine || strcmp(engine, candidate->engine->name) == 0);
        if (eligible && is_cheaper(candidate, best))
            best = candidate;
    }
    return best;
}

static const heft_candidate *best_by_measurement(const heft_strategy *strategy,
                                                 const heft_choice *choice)
{
    const heft_candidate *best = fastest_measured(choice, strategy->first_engine);
    bool changes_engine =
        best && strategy->first_engine && best->engine != choice->incumbent->engine;
    if (changes_engine)
        return best;
    if (!best)
        best = fastest_measured(choice, NULL);
    double margin = choice->exact ? margin_if_exact : margin_if_borrowed;
    double to_beat = margin * heft_candidate_cost(choice->incumbent);
    return best && heft_candidate_cost(best) < to_beat ? best : choice->incumbent;
}

/* Nodes with one site can have had different kernels, for the sake of their readers. */
static const heft_candidate *winners_choice(const heft_plan_choices *winner,
                                            const heft_choice *choice)
{
    const heft_candidate *best = NULL;
    for (int i = 0; winner && i < choice->candidate_count; i++) {
        const heft_candidate *candidate = &choice->candidates[i];
        if (may_replace(candidate, choice->incumbent) && is_cheaper(candidate, best) &&
            heft_winner_chose(winner, choice, candidate))
            best = candidate;
    }
    return best;
}

static heft_status fail_without_candidate(const heft_selector *selector, const heft_site *site,
                                          const heft_choice *choice)
{
    heft_error *error = site->call.error;
    const heft_rule *forced = heft_forcing_rule(selector, site);
    if (forced)
        heft_error_set(error, HEFT_BAD_ARGUMENT, "the force rule '%s' cannot be met", forced->text);
    else if (site->device)
        heft_error_set(error, HEFT_BAD_ARGUMENT, "no kernel can run it on %s", site->device->name);
    else
        heft_error_set(error, HEFT_BAD_ARGUMENT, "deny leaves no kernel that can run it");
    int listed = 0;
    for (int i = 0; i < choice->candidate_count; i++) {
        const heft_candidate *candidate = &choice->candidates[i];
        if (is_tuned(candidate) || (forced && heft_rule_rank(forced, candidate->kernel) < 0))
            continue;
        heft_error_append(error, "\n  %s %s: %s", candidate->engine->name, candidate->kernel->name,
                          candidate->rejected);
        listed++;
    }
    if (forced && listed == 0)
        heft_error_append(error, ": it names no kernel for this operator");
    return HEFT_BAD_ARGUMENT;
}

static void load_engine(const heft_engine *engine, heft_choice *choice)
{
    const char *version = heft_engine_version(engine);
    for (int i = 0; i < choice->candidate_count; i++) {
        heft_candidate *candidate = &choice->candidates[i];
        if (candidate->engine != engine)
            continue;
        candidate->engine_version = version;
        if (!version && !candidate->rejected)
            candidate->rejected = engine->describe();
    }
}

static void forget_measurements(heft_choice *choice)
{
    choice->note = NULL;
    choice->exact = false;
    for (int i = 0; i < choice->candidate_count; i++) {
        heft_candidate *candidate = &choice->candidates[i];
        if (candidate->has_failed)
            candidate->rejected = NULL;
        candidate->has_failed = false;
        candidate->provenance = HEFT_FROM_NOWHERE;
        candidate->us = candidate->estimate_us;
    }
}

const char *heft_source_name(heft_provenance provenance)
{
    if (provenance == HEFT_FROM_NOWHERE)
        return "estimated";
    return provenance == HEFT_FROM_THIS_PROCESS ? "measured" : "cached";
}

/* Leaves `chosen` NULL if there is no candidate. */
static heft_status weigh(const heft_selector *selector, const heft_question *question,
                         const heft_entry *entries, heft_arena *arena, heft_choice *choice)
{
    choice->chosen = choice->incumbent = best_by_estimate(choice);
    choice->source = heft_source_name(HEFT_FROM_NOWHERE);
    if (!choice->incumbent || !selector->measurements ||
        (is_reference(choice->incumbent) && !entries))
        return HEFT_OK;

    if (!is_reference(choice->incumbent))
        HEFT_TRY(heft_apply_failures(selector, question->site, entries, arena, choice));
    choice->chosen = choice->incumbent = best_by_estimate(choice);
    if (!choice->incumbent || question->strategy->ignores_times)
        return HEFT_OK;

    HEFT_TRY(heft_apply_times(selector, question->site, entries, arena, choice));
    if (is_reference(choice->incumbent)) { /* it has a time only for the sake of predictions */
        choice->source = heft_source_name(choice->chosen->provenance);
        return HEFT_OK;
    }
    choice->chosen = best_by_measurement(question->strategy, choice);
    const heft_candidate *pinned = winners_choice(question->winner, choice);
    if (pinned && pinned != choice->chosen) {
        choice->chosen = pinned;
        choice->note = "the whole model was faster with this choice";
    }
    choice->source = heft_source_name(choice->chosen->provenance);
    return HEFT_OK;
}

static heft_status find_entries(const heft_selector *selector, const heft_choice *choice,
                                const heft_entry **entries, heft_error *error)
{
    *entries = NULL;
    if (!selector->measurements)
        return HEFT_OK;
    return heft_measurement_cache_find(selector->measurements, HEFT_MEASUREMENT,
                                       choice->operator_key, entries, error);
}

/* A candidate of an unloaded engine on whose version the outcome rests: the winner, or one that
 * would have won by estimate but for a failure, which a later version may have mended. */
static const heft_candidate *candidate_in_doubt(const heft_choice *choice)
{
    for (int i = 0; i < choice->candidate_count; i++) {
        const heft_candidate *candidate = &choice->candidates[i];
        if (candidate->has_failed && !candidate->engine_version &&
            (!choice->incumbent || heft_seems_better(choice, candidate, choice->incumbent)))
            return candidate;
    }
    return choice->chosen && !choice->chosen->engine_version ? choice->chosen : NULL;
}

/* An engine is loaded only once one of its kernels would win. That may show it to be missing, or
 * its measurements to be of another version, so the candidates are then weighed again. */
static heft_status choose(const heft_selector *selector, const heft_question *question,
                          const heft_entry *entries, heft_arena *arena, heft_choice *choice)
{
    const heft_site *site = question->site;
    for (;;) {
        HEFT_TRY(weigh(selector, question, entries, arena, choice));
        const heft_candidate *doubted = candidate_in_doubt(choice);
        if (!doubted)
            break;
        forget_measurements(choice);
        load_engine(doubted->engine, choice);
    }
    if (!choice->chosen)
        return fail_without_candidate(selector, site, choice);
    if (heft_forcing_rule(selector, site))
        choice->source = "forced";
    return HEFT_OK;
}

/* The pinned kernel, with its own judgement of the knobs if it no longer offers that tuning. */
static heft_candidate *find_pinned(const heft_step_choice *pin, const heft_choice *choice)
{
    heft_candidate *untuned = NULL;
    for (int i = 0; i < choice->candidate_count; i++) {
        heft_candidate *candidate = &choice->candidates[i];
        if (candidate->rejected || strcmp(candidate->engine->name, pin->engine) != 0 ||
            strcmp(candidate->kernel->name, pin->kernel) != 0)
            continue;
        if (strcmp(candidate->tuning_key, pin->tuning) == 0)
            return candidate;
        if (!is_tuned(candidate))
            untuned = candidate;
    }
    return untuned;
}

/* False if the kernel has gone, cannot take the node, or gives way to a rule. */
static bool follow_pin(const heft_selector *selector, const heft_question *question,
                       heft_choice *choice)
{
    const heft_step_choice *pin = question->pin;
    heft_candidate *pinned = find_pinned(pin, choice);
    if (!pinned || strcmp(pin->id.device, choice->device->name) != 0)
        return false;
    load_engine(pinned->engine, choice);
    choice->incumbent = best_by_estimate(choice);
    if (pinned->rejected || pinned->preference != choice->incumbent->preference)
        return false;
    pinned->us = pin->us;
    pinned->provenance = HEFT_FROM_STORE;
    choice->chosen = pinned;
    choice->exact = true;
    choice->note = "from the plan file";
    bool forced = heft_forcing_rule(selector, question->site);
    choice->source = forced ? "forced" : heft_source_name(pinned->provenance);
    return true;
}

heft_status heft_select(const heft_selector *selector, const heft_question *question,
                        heft_arena *arena, heft_choice *choice)
{
    const heft_call *call = &question->site->call;
    *choice = (heft_choice){.device = heft_selector_device(selector, question->site->device)};
    if (selector->measurements) {
        choice->operator_key = heft_operator_key(call->node, question->site->precision, arena);
        choice->shapes_key = heft_shapes_key(call, arena);
        choice->site_key = heft_site_key(choice->operator_key, choice->shapes_key, call, arena);
        if (!choice->site_key)
            return heft_out_of_memory(call->error);
    }
    const heft_entry *entries = NULL;
    if (!question->pin)
        HEFT_TRY(find_entries(selector, choice, &entries, call->error));

    bool tunings = question->strategy->thorough || entries || question->winner || question->pin;
    HEFT_TRY(heft_list_candidates(selector, question->site, tunings, arena, choice));
    for (int i = 0; i < choice->candidate_count; i++) {
        const heft_candidate *candidate = &choice->candidates[i];
        bool wanted = question->strategy->thorough || !candidate->engine->version;
        if (wanted && !candidate->rejected && !candidate->engine_version)
            load_engine(candidate->engine, choice);
    }
    HEFT_TRY(heft_charge_conversions(selector, question, arena, choice));
    if (question->pin) {
        if (follow_pin(selector, question, choice))
            return HEFT_OK;
        HEFT_TRY(find_entries(selector, choice, &entries, call->error));
    }
    return choose(selector, question, entries, arena, choice);
}

heft_status heft_select_another(const heft_selector *selector, const heft_question *question,
                                heft_arena *arena, heft_choice *choice)
{
    heft_error *error = question->site->call.error;
    heft_candidate *failed = &choice->candidates[choice->chosen - choice->candidates];
    failed->rejected = heft_arena_printf(arena, "%s", error->message);
    if (!failed->rejected)
        return heft_out_of_memory(error);
    failed->has_refused = true;
    forget_measurements(choice);
    const heft_entry *entries;
    HEFT_TRY(find_entries(selector, choice, &entries, error));
    return choose(selector, question, entries, arena, choice);
}
