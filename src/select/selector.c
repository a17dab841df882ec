#include "select/selector.h"

#include <string.h>

#include "select/precisions.h"

const heft_platform heft_host_platform = {&heft_cpu_device, heft_engines,
                                          (const char *)heft_shipped_rows, heft_device_families};

static bool names_a_kernel(const heft_selector *selector, const char *name)
{
    for (const heft_engine *const *engine = selector->platform->engines; *engine; engine++) {
        if (strcmp(name, (*engine)->name) == 0)
            return true;
        const heft_kernel *const *kernel = (*engine)->kernels((heft_isa)selector->settings->isa);
        for (; *kernel; kernel++)
            if (heft_name_matches(name, *kernel))
                return true;
    }
    return false;
}

static heft_status fail_unknown_name(const heft_selector *selector, const char *name,
                                     heft_error *error)
{
    heft_error_set(
        error, HEFT_BAD_ARGUMENT,
        "'%s' is no engine, and matches no kernel. The engines and their kernels are:", name);
    for (const heft_engine *const *engine = selector->platform->engines; *engine; engine++) {
        heft_error_append(error, "\n  %s:", (*engine)->name);
        const heft_kernel *const *kernel = (*engine)->kernels((heft_isa)selector->settings->isa);
        for (; *kernel; kernel++)
            heft_error_append(error, " %s", (*kernel)->name);
    }
    return HEFT_BAD_ARGUMENT;
}

static bool names_an_operator(const char *type)
{
    for (int i = 0; heft_op_at(i); i++) {
        const char *name = heft_op_at(i)->name;
        const char *dot = strrchr(name, '.');
        if (strcmp(dot ? dot + 1 : name, type) == 0)
            return true;
    }
    return false;
}

/* A rule may be for a kind of GPU that this machine lacks, so that one setting serves many. */
static bool names_a_device(const heft_platform *platform, const char *name)
{
    size_t length = strcspn(name, ":");
    for (int i = 0; platform->families && platform->families[i]; i++) {
        const char *family = platform->families[i]->name;
        if (strlen(family) == length && strncmp(family, name, length) == 0)
            return true;
    }
    return strcmp(name, platform->host->name) == 0;
}

static heft_status fail_unknown_device(const heft_platform *platform, const char *name,
                                       heft_error *error)
{
    heft_error_set(error, HEFT_BAD_ARGUMENT, "there is no device '%s'; expected %s", name,
                   platform->host->name);
    for (int i = 0; platform->families && platform->families[i]; i++)
        heft_error_append(error, ", %s", platform->families[i]->name);
    return HEFT_BAD_ARGUMENT;
}

static heft_status check_rule(const heft_selector *selector, const heft_rule *rule,
                              heft_error *error)
{
    bool places = strcmp(rule->option, "place") == 0;
    if (rule->device && places)
        return heft_fail(error, HEFT_BAD_ARGUMENT, "it may select by node and op, not by device");
    if (rule->device && !names_a_device(selector->platform, rule->device))
        return fail_unknown_device(selector->platform, rule->device, error);
    if (rule->op && !names_an_operator(rule->op))
        return heft_fail(error, HEFT_BAD_ARGUMENT,
                         "there is no operator '%s'; `heft inspect` lists a model's", rule->op);
    for (int i = 0; !places && i < rule->name_count; i++)
        if (!names_a_kernel(selector, rule->names[i]))
            return fail_unknown_name(selector, rule->names[i], error);
    return HEFT_OK;
}

/* A preference falls through to the next engine, but should not do so in silence. */
static void warn_of_missing_engines(const heft_selector *selector, const heft_rule *rule)
{
    for (const heft_engine *const *engine = selector->platform->engines; *engine; engine++)
        for (int i = 0; i < rule->name_count; i++)
            if (strcmp(rule->names[i], (*engine)->name) == 0 &&
                heft_selector_may_use(selector, *engine) && !heft_engine_version(*engine))
                heft_warn(selector->settings, "prefer rule '%s': %s: %s", rule->text,
                          (*engine)->name, (*engine)->describe());
}

static heft_status fill_in(heft_selector *selector, heft_arena *arena, heft_error *error)
{
    const heft_settings *settings = selector->settings;
    HEFT_TRY(heft_rules_parse("force", settings->force, arena, &selector->force, error));
    HEFT_TRY(heft_rules_parse("deny", settings->deny, arena, &selector->deny, error));
    HEFT_TRY(heft_rules_parse("prefer", settings->prefer, arena, &selector->prefer, error));
    HEFT_TRY(heft_rules_parse("place", settings->place, arena, &selector->place, error));
    for (int i = 0; heft_selector_rule(selector, i); i++) {
        const heft_rule *rule = heft_selector_rule(selector, i);
        heft_status status = check_rule(selector, rule, error);
        if (status != HEFT_OK)
            return heft_within(error, status, "%s rule '%s'", rule->option, rule->text);
    }
    HEFT_TRY(heft_selector_choose_devices(selector, arena, error));
    HEFT_TRY(heft_check_precision(selector, error));
    for (int i = 0; i < selector->prefer.count; i++)
        warn_of_missing_engines(selector, &selector->prefer.items[i]);
    if (settings->tune == HEFT_TUNE_OFF)
        return HEFT_OK;
    return heft_measurement_cache_create(settings, selector->platform->shipped,
                                         &selector->measurements, error);
}

heft_status heft_selector_create(const heft_settings *settings, const heft_platform *platform,
                                 heft_arena *arena, const heft_selector **selector,
                                 heft_error *error)
{
    heft_selector *made = heft_arena_alloc(arena, 1, sizeof *made);
    *selector = made;
    if (!made)
        return heft_out_of_memory(error);
    *made = (heft_selector){settings, platform};
    return fill_in(made, arena, error);
}

void heft_selector_release(const heft_selector *selector)
{
    if (selector)
        heft_measurement_cache_destroy(selector->measurements);
}

const heft_rule *heft_selector_rule(const heft_selector *selector, int index)
{
    const heft_rules *const lists[] = {&selector->force, &selector->deny, &selector->prefer,
                                       &selector->place};
    for (int i = 0; i < HEFT_COUNT(lists); i++) {
        if (index < lists[i]->count)
            return &lists[i]->items[index];
        index -= lists[i]->count;
    }
    return NULL;
}

heft_row heft_selector_row(const heft_selector *selector, heft_target target, heft_row_kind kind,
                           const char *subject, const char *shapes, heft_arena *arena)
{
    const heft_settings *settings = selector->settings;
    const heft_device *device = target.device;
    int threads = target.threads ? target.threads : settings->threads;
    const heft_device *described = heft_selector_device(selector, device);
    heft_row row = {kind};
    row.fields[HEFT_FIELD_SUBJECT] = subject;
    row.fields[HEFT_FIELD_SHAPES] = shapes;
    row.fields[HEFT_FIELD_HARDWARE] = described->hardware(described);
    row.fields[HEFT_FIELD_ISA] =
        device ? heft_device_kind_name(device->kind) : heft_isa_name((heft_isa)settings->isa);
    row.fields[HEFT_FIELD_THREADS] = heft_arena_printf(arena, "%d", device ? 0 : threads);
    return row;
}
