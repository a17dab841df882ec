#include "select/winner.h"

#include <stdio.h>
#include <string.h>

#include "base/numbers/text.h"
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

static bool has_key(const heft_entry *entry, const heft_row *key)
{
    for (int i = 0; i <= HEFT_FIELD_OPTIONS; i++)
        if (strcmp(entry->row.fields[i], key->fields[i]) != 0)
            return false;
    return true;
}

heft_status heft_winner_find(const heft_selector *selector, const heft_row *key,
                             const heft_entry **winner, heft_error *error)
{
    HEFT_TRY(heft_measurement_cache_find(selector->measurements, HEFT_WINNER,
                                         key->fields[HEFT_FIELD_SUBJECT], winner, error));
    while (*winner && !has_key(*winner, key))
        *winner = (*winner)->next;
    return HEFT_OK;
}

typedef struct choice_text {
    char text[256];
} choice_text;

/* "SITE KERNEL VERSION TUNING ENGINE VERSION;". If the engine has not been loaded, it stops short
 * of that version, and so matches any. */
static choice_text describe(const heft_choice *choice, const heft_candidate *candidate)
{
    const char *version = candidate->engine_version;
    choice_text result;
    snprintf(result.text, sizeof result.text, "%s %s %d %s %s %s%s", choice->site_key,
             candidate->kernel->name, candidate->kernel->version,
             candidate->tuning_key[0] ? candidate->tuning_key : "-", candidate->engine->name,
             version ? version : "", version ? ";" : "");
    return result;
}

void heft_winner_add(heft_phrase *choices, const heft_choice *choice)
{
    if (!heft_choice_has_rivals(choice))
        return;
    choice_text own = describe(choice, choice->chosen);
    if (!choices->text || !strstr(choices->text, own.text))
        heft_phrase_add(choices, "%s", own.text);
}

bool heft_winner_chose(const heft_entry *winner, const heft_choice *choice,
                       const heft_candidate *candidate)
{
    return strstr(winner->row.fields[HEFT_FIELD_CHOICES], describe(choice, candidate).text) != NULL;
}

static choice_text describe_executor(heft_executor executor)
{
    choice_text result;
    snprintf(result.text, sizeof result.text, "executor %s;", heft_executor_name(executor));
    return result;
}

void heft_winner_add_executor(heft_phrase *choices, heft_executor executor)
{
    heft_phrase_add(choices, "%s", describe_executor(executor).text);
}

heft_executor heft_winner_executor(const heft_entry *winner)
{
    heft_executor executor = HEFT_EXECUTOR_PARALLEL;
    while (executor != HEFT_EXECUTOR_AUTO &&
           !strstr(winner->row.fields[HEFT_FIELD_CHOICES], describe_executor(executor).text))
        executor--;
    return executor;
}

/* What follows a word of the choices, up to a ';'. */
static const char *find_after(const heft_entry *winner, const char *word)
{
    const char *found = winner ? strstr(winner->row.fields[HEFT_FIELD_CHOICES], word) : NULL;
    return found ? found + strlen(word) : NULL;
}

void heft_winner_add_placement(heft_phrase *choices, const char *placement)
{
    if (placement)
        heft_phrase_add(choices, "placement %s;", placement);
}

const char *heft_winner_placement(const heft_entry *winner)
{
    return find_after(winner, "placement ");
}

void heft_winner_add_times(heft_phrase *choices, const double *times_us, int count)
{
    heft_phrase_add(choices, "nanoseconds ");
    for (int i = 0; i < count; i++)
        heft_phrase_add(choices, "%s%.0f", i ? "," : "", 1000 * times_us[i]);
    heft_phrase_add(choices, ";");
}

bool heft_winner_times(const heft_entry *winner, double *times_us, int count)
{
    const char *next = find_after(winner, "nanoseconds ");
    for (int i = 0; next && i < count; i++) {
        int64_t nanoseconds;
        heft_scan_integer(&next, &nanoseconds);
        times_us[i] = (double)nanoseconds / 1000;
        next = nanoseconds >= 0 && *next == (i + 1 < count ? ',' : ';') ? next + 1 : NULL;
    }
    return next != NULL;
}
