#include "options/options.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/escape.h"
#include "base/memory/alloc.h"
#include "base/numbers/arith.h"
#include "base/system/cpu.h"
#include "base/threads/pool.h"

struct heft_options {
    char *texts[HEFT_MOST_OPTIONS]; /* in the table's order; NULL where not set */
    heft_log_callback *log;
    void *log_user;
    const heft_fixed_dimension *fixed_dimensions;
};

/* `name` is what the user called it: the option's name, or its variable's. */
static heft_status apply(const heft_option_info *option, const char *name, const char *text,
                         heft_settings *settings, heft_error *error)
{
    if (heft_option_parse(option, text, (char *)settings + option->offset))
        return HEFT_OK;
    return heft_fail(error, HEFT_BAD_ARGUMENT, "%s cannot be '%s'; expected %s", name, text,
                     heft_option_values(option).text);
}

heft_options *heft_options_new(void)
{
    return heft_alloc(1, sizeof(heft_options));
}

void heft_options_destroy(heft_options *options)
{
    for (int i = 0; options && heft_option_at(i); i++)
        heft_free(options->texts[i]);
    heft_free(options);
}

heft_status heft_options_assign(heft_options *options, const char *name, const char *value,
                                heft_error *error)
{
    for (int i = 0; heft_option_at(i); i++) {
        if (strcmp(name, heft_option_at(i)->name) != 0)
            continue;
        heft_settings unused;
        HEFT_TRY(apply(heft_option_at(i), name, value, &unused, error));
        char *copy = heft_strdup(value);
        if (!copy)
            return heft_out_of_memory(error);
        heft_free(options->texts[i]);
        options->texts[i] = copy;
        return HEFT_OK;
    }
    heft_error_set(error, HEFT_BAD_ARGUMENT, "there is no option '%s'; the options are", name);
    for (int i = 0; heft_option_at(i); i++)
        heft_error_append(error, "%s %s", i ? "," : "", heft_option_at(i)->name);
    return HEFT_BAD_ARGUMENT;
}

void heft_options_set_log(heft_options *options, heft_log_callback *log, void *user)
{
    if (!options)
        return;
    options->log = log;
    options->log_user = user;
}

const char *heft_options_text(const heft_options *options, int index)
{
    return options->texts[index];
}

void heft_options_fix_dimensions(heft_options *options, const heft_fixed_dimension *dimensions)
{
    options->fixed_dimensions = dimensions;
}

static heft_status resolve(const heft_option_info *option, const char *text, heft_arena *arena,
                           heft_settings *settings, heft_error *error)
{
    heft_option_text variable = heft_option_variable(option);
    if (!text) {
        const char *inherited = getenv(variable.text);
        text = inherited && inherited[0] ? inherited : option->fallback;
    }
    const char *copy = heft_arena_string(arena, text, strlen(text));
    /* An explicit value was checked when it was set, so only the variable can be at fault. */
    return copy ? apply(option, variable.text, copy, settings, error) : heft_out_of_memory(error);
}

/* For these three, auto is known at once. The others' is left to the code that uses them. */
static void resolve_auto(heft_settings *settings)
{
    if (settings->threads == HEFT_PRESET)
        settings->threads = (int)heft_min(heft_cpu_info()->usable_cores, HEFT_MAX_THREADS);
    if (settings->isa == HEFT_PRESET)
        settings->isa = (int)heft_isa_best();
    if (settings->offload == HEFT_PRESET)
        settings->offload = HEFT_OFFLOAD_UNSET;
    else
        settings->offload = settings->offload ? HEFT_OFFLOAD_ON : HEFT_OFFLOAD_OFF;
}

heft_status heft_settings_resolve(const heft_options *options, heft_arena *arena,
                                  heft_settings *settings, heft_error *error)
{
    static const heft_options none;
    if (!options)
        options = &none;
    *settings = (heft_settings){.log = options->log,
                                .log_user = options->log_user,
                                .fixed_dimensions = options->fixed_dimensions};
    for (int i = 0; heft_option_at(i); i++)
        HEFT_TRY(resolve(heft_option_at(i), options->texts[i], arena, settings, error));
    resolve_auto(settings);
    if (!heft_isa_present((heft_isa)settings->isa))
        return heft_fail(error, HEFT_BAD_ARGUMENT, "isa is %s, but this processor's best is %s",
                         heft_isa_name((heft_isa)settings->isa), heft_isa_name(heft_isa_best()));
    return HEFT_OK;
}

void heft_warn(const heft_settings *settings, const char *format, ...)
{
    if (!settings->log)
        return;
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    /* A warning may quote an error, which can have several lines. */
    char escaped[HEFT_ESCAPE_GROWTH * sizeof message];
    heft_escape_lines(escaped, sizeof escaped, message);
    settings->log(settings->log_user, escaped);
}
