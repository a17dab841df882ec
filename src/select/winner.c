#include "select/winner.h"

#include <stdlib.h>
#include <string.h>

#include "select/keys.h"

void heft_winner_add_options(heft_phrase *options, const heft_selector *selector)
{
    heft_phrase_add(options, "optimize=%s", selector->settings->optimize ? "on" : "off");
    const char *precision = heft_precision_key(selector->settings, options->arena);
    if (precision && strcmp(precision, heft_precision_names[HEFT_PRECISION_MODEL]) != 0)
        heft_phrase_add(options, ";precision=%s", precision);
    heft_executor executor = (heft_executor)selector->settings->execution.executor;
    if (executor != HEFT_EXECUTOR_AUTO)
        heft_phrase_add(options, ";executor=%s", heft_executor_name(executor));
    heft_scheduler scheduler = (heft_scheduler)selector->settings->scheduler;
    if (scheduler != HEFT_SCHEDULER_BEST)
        heft_phrase_add(options, ";scheduler=%s", heft_scheduler_name(scheduler));
    for (int i = 0; heft_selector_rule(selector, i); i++) {
        const heft_rule *rule = heft_selector_rule(selector, i);
        heft_phrase_add(options, ";%s=%s", rule->option, rule->text);
    }
}

void heft_winner_add_devices(heft_phrase *options, const heft_selector *selector)
{
    int named = selector->devices.count - selector->host_is_unnamed;
    for (int i = 0; selector->devices.count > 1 && i < named; i++) {
        const heft_device *device = heft_selector_device(selector, selector->devices.items[i]);
        heft_phrase_add(options, ";%s=%s", device->name, device->hardware(device));
    }
}

heft_status heft_winner_key(const heft_selector *selector, const heft_graph *graph,
                            const heft_array *const *inputs, heft_arena *arena, heft_row *row,
                            heft_error *error)
{
    const heft_call call = {.inputs = inputs, .input_count = graph->input_count};
    *row = heft_selector_row(selector, (heft_target){NULL}, HEFT_WINNER,
                             heft_graph_key(graph, arena), heft_shapes_key(&call, arena), arena);
    heft_phrase options = {arena};
    heft_winner_add_options(&options, selector);
    heft_winner_add_devices(&options, selector);
    row->fields[HEFT_FIELD_OPTIONS] = heft_phrase_text(&options);
    return arena->failed ? heft_out_of_memory(error) : HEFT_OK;
}

heft_status heft_winner_find(const heft_selector *selector, const heft_row *key,
                             const heft_entry **winner, heft_error *error)
{
    HEFT_TRY(heft_measurement_cache_find(selector->measurements, HEFT_WINNER,
                                         key->fields[HEFT_FIELD_SUBJECT], winner, error));
    while (*winner && !heft_rows_agree(&(*winner)->row, key, HEFT_FIELD_OPTIONS))
        *winner = (*winner)->next;
    return HEFT_OK;
}

heft_status heft_winner_load(const heft_selector *selector, const heft_row *key, heft_arena *arena,
                             const heft_plan_choices **winner, heft_error *error)
{
    *winner = NULL;
    const heft_entry *entry;
    HEFT_TRY(heft_winner_find(selector, key, &entry, error));
    if (!entry)
        return HEFT_OK;
    heft_plan_choices *choices = heft_arena_alloc(arena, 1, sizeof *choices);
    if (!choices)
        return heft_out_of_memory(error);
    heft_status status =
        heft_choices_parse(entry->row.fields[HEFT_FIELD_CHOICES], arena, choices, error);
    if (status == HEFT_OK)
        *winner = choices;
    return status == HEFT_OUT_OF_MEMORY ? status : HEFT_OK;
}

static bool is_of_candidate(const heft_step_choice *step, const heft_candidate *candidate)
{
    const char *version = candidate->engine_version;
    return strcmp(step->kernel, candidate->kernel->name) == 0 &&
           step->kernel_version == candidate->kernel->version &&
           strcmp(step->tuning, candidate->tuning_key) == 0 &&
           strcmp(step->engine, candidate->engine->name) == 0 &&
           (!version || strcmp(step->engine_version, version) == 0);
}

bool heft_winner_chose(const heft_plan_choices *winner, const heft_choice *choice,
                       const heft_candidate *candidate)
{
    for (int i = 0; choice->site_key && i < winner->step_count; i++) {
        const heft_step_choice *step = &winner->steps[i];
        if (step->id.site && strcmp(step->id.site, choice->site_key) == 0 &&
            is_of_candidate(step, candidate))
            return true;
    }
    return false;
}
