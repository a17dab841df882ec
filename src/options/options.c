#include "options/options.h"

#include <ctype.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/escape.h"
#include "base/memory/alloc.h"
#include "base/numbers/arith.h"
#include "base/system/cpu.h"
#include "base/threads/pool.h"

/* Writes the setting, or returns false. Text is borrowed. */
typedef bool option_parser(const char *text, void *setting);

static bool parse_whole(const char *text, long low, long high, int *setting)
{
    char *end;
    long number = strtol(text, &end, 10);
    *setting = (int)number;
    return end != text && *end == '\0' && number >= low && number <= high;
}

/* `choices` ends with NULL. */
static bool parse_choice(const char *text, const char *const *choices, int *setting)
{
    for (*setting = 0; choices[*setting]; ++*setting)
        if (strcmp(text, choices[*setting]) == 0)
            return true;
    return false;
}

static bool parse_threads(const char *text, void *setting)
{
    if (strcmp(text, "auto") != 0)
        return parse_whole(text, 1, HEFT_MAX_THREADS, setting);
    *(int *)setting = (int)heft_min(heft_cpu_info()->usable_cores, HEFT_MAX_THREADS);
    return true;
}

static bool parse_spin(const char *text, void *setting)
{
    return parse_whole(text, 0, 1000000, setting);
}

static bool parse_isa(const char *text, void *setting)
{
    *(int *)setting = (int)heft_isa_best();
    for (heft_isa isa = 0; isa < HEFT_ISA_COUNT; isa++) {
        if (strcmp(text, heft_isa_name(isa)) == 0) {
            *(int *)setting = (int)isa;
            return true;
        }
    }
    return strcmp(text, "auto") == 0;
}

static bool parse_tune(const char *text, void *setting)
{
    static const char *const modes[] = {"off", "cached", "missing", "all", NULL};
    return parse_choice(text, modes, setting);
}

static const char *const schedulers[] = {"best", "heft", "peft", "cpop", "spread", "first", NULL};

const char *heft_scheduler_name(heft_scheduler scheduler)
{
    return schedulers[scheduler];
}

static bool parse_scheduler(const char *text, void *setting)
{
    return parse_choice(text, schedulers, setting);
}

/* By hand, because strtod would want a comma in some locales. */
static bool parse_positive(const char *text, void *setting)
{
    double number = 0;
    for (; isdigit((unsigned char)*text); text++)
        number = 10 * number + (*text - '0');
    double unit = 1;
    for (text += *text == '.'; isdigit((unsigned char)*text); text++) {
        unit /= 10;
        number += unit * (*text - '0');
    }
    if (*text == 'e' || *text == 'E') {
        const char *exponent = text + 1;
        bool has_sign = *exponent == '-' || *exponent == '+';
        if (!isdigit((unsigned char)exponent[has_sign]))
            return false;
        char *end;
        number *= pow(10, (double)strtol(exponent, &end, 10));
        text = end;
    }
    *(double *)setting = number;
    return *text == '\0' && number > 0 && number < 1e9;
}

static bool parse_switch(const char *text, void *setting)
{
    static const char *const spellings[] = {"off", "on", "0", "1", "false", "true", NULL};
    int spelling;
    bool known = parse_choice(text, spellings, &spelling);
    *(bool *)setting = spelling % 2;
    return known;
}

static const char *const executor_names[] = {"auto", "linear", "dataflow", "parallel", NULL};

const char *heft_executor_name(heft_executor executor)
{
    return executor_names[executor];
}

static bool parse_executor(const char *text, void *setting)
{
    return parse_choice(text, executor_names, setting);
}

static bool parse_preset(const char *text, int *setting)
{
    *setting = HEFT_PRESET;
    return strcmp(text, "auto") == 0;
}

static bool parse_task_count(const char *text, void *setting)
{
    return parse_preset(text, setting) || parse_whole(text, 1, HEFT_MAX_THREADS, setting);
}

static bool parse_streams(const char *text, void *setting)
{
    return parse_preset(text, setting) || parse_whole(text, 1, HEFT_MAX_STREAMS, setting);
}

static bool parse_preset_switch(const char *text, void *setting)
{
    bool on;
    if (!parse_switch(text, &on))
        return parse_preset(text, setting);
    *(int *)setting = on;
    return true;
}

static bool parse_positive_or_none(const char *text, void *setting)
{
    *(double *)setting = 0;
    return strcmp(text, "none") == 0 || parse_positive(text, setting);
}

static bool parse_seconds_or_auto(const char *text, void *setting)
{
    bool is_auto = strcmp(text, "auto") == 0;
    *(double *)setting = is_auto ? -1 : 0;
    return is_auto || strcmp(text, "0") == 0 || strcmp(text, "0.0") == 0 ||
           parse_positive(text, setting);
}

static bool parse_size_or_none(const char *text, void *setting)
{
    static const char units[] = "KMG";
    *(size_t *)setting = 0;
    if (!isdigit((unsigned char)text[0]))
        return strcmp(text, "none") == 0;
    char *end;
    unsigned long long number = strtoull(text, &end, 10);
    const char *unit = *end ? strchr(units, *end) : NULL;
    int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    *(size_t *)setting = number << shift;
    return end[unit != NULL] == '\0' && number > 0 && number < SIZE_MAX >> shift;
}

static bool parse_precision(const char *text, void *setting)
{
    return parse_choice(text, heft_precision_names, setting) &&
           *(int *)setting < HEFT_PRECISION_INT16;
}

static bool parse_tolerance(const char *text, void *setting)
{
    return parse_positive_or_none(text, setting) && *(double *)setting < 1;
}

static bool parse_offload(const char *text, void *setting)
{
    bool on;
    if (!parse_switch(text, &on))
        return parse_choice(text, (const char *const[]){"auto", NULL}, setting);
    *(int *)setting = on ? HEFT_OFFLOAD_ON : HEFT_OFFLOAD_OFF;
    return true;
}

static bool parse_text(const char *text, void *setting)
{
    *(const char **)setting = text;
    return true;
}

static bool parse_nonempty(const char *text, void *setting)
{
    return parse_text(text, setting) && text[0] != '\0';
}

typedef struct option {
    heft_option_info info;
    option_parser *parse;
    size_t offset;
} option;

/* clang-format off */
static const option table[] = {
    {{"threads", "auto, or a number from 1 to 256", "auto",
      "How many threads one run may use. auto is every core that the process may use."},
     parse_threads, offsetof(heft_settings, threads)},
    {{"spin_us", "a number from 0 to 1000000", "1000",
      "How many microseconds an idle worker spins before it sleeps. Use 0 on shared machines."},
     parse_spin, offsetof(heft_settings, spin_us)},
    {{"isa", "auto, avx512, avx2, neon or generic", "auto",
      "The instruction set of heft's own kernels. auto is the best one present."},
     parse_isa, offsetof(heft_settings, isa)},
    {{"devices", "auto, or a list such as cuda:0,cpu", "auto",
      "Where to run. auto is the CPU, or a GPU where tuning has found the model right and faster. "
      "What no listed device can run goes to the CPU. A named device that is missing is an error."},
     parse_nonempty, offsetof(heft_settings, devices)},
    {{"output_device", "a device, such as cuda:0", "cpu",
      "Where outputs that are numbers are left."},
     parse_nonempty, offsetof(heft_settings, output_device)},
    {{"optimize", "on or off", "on",
      "Whether to fold constants and fuse operators. Off runs the graph node by node."},
     parse_switch, offsetof(heft_settings, optimize)},
    {{"precision", "model, tf32, bf16 or fp16", "model",
      "What the operands of float32 convolutions and matrix products may be rounded to."},
     parse_precision, offsetof(heft_settings, precision)},
    {{"tolerance", "none, or a number between 0 and 1", "none",
      "The relative L2 error of each output that tuning may spend on speed."},
     parse_tolerance, offsetof(heft_settings, tolerance)},
    {{"tune", "cached, off, missing or all", "cached",
      "cached uses stored measurements and takes none in a run; off uses estimates only; missing "
      "measures what is not stored, at the first run of each size; all measures again."},
     parse_tune, offsetof(heft_settings, tune)},
    {{"tune_budget", "a positive number of seconds", "30",
      "How long tuning may take."},
     parse_positive, offsetof(heft_settings, tune_budget)},
    {{"cache", "auto, none or a path", "auto",
      "The store of measurements, which may be read-only. auto is heft/measurements.db in the XDG "
      "cache folder."},
     parse_nonempty, offsetof(heft_settings, cache)},
    {{"plan", "none or a path", "none",
      "A file from heft compile, with the model's choices and packed weights."},
     parse_nonempty, offsetof(heft_settings, plan)},
    {{"strict", "on or off", "off",
      "Whether a missing measurement, a rule that matches no node, a plan that does not fit, a "
      "precision that cannot be had, or an unusable GPU is an error."},
     parse_switch, offsetof(heft_settings, strict)},
    {{"prefer", "rules", "",
      "Engines or kernels to use where they can, in order, as in op:Conv=dnnl,simd."},
     parse_text, offsetof(heft_settings, prefer)},
    {{"force", "rules", "",
      "Engines or kernels that must be used. It is an error if they cannot be."},
     parse_text, offsetof(heft_settings, force)},
    {{"deny", "rules", "",
      "Engines or kernels never to use, as in *winograd*."},
     parse_text, offsetof(heft_settings, deny)},
    {{"place", "rules", "",
      "The devices that nodes must run on, as in op:Conv=opencl. A node that cannot is reported."},
     parse_text, offsetof(heft_settings, place)},
    {{"scheduler", "best, heft, peft, cpop, spread or first", "best",
      "How work is shared among devices. best refines the fastest of the others' plans; first "
      "takes the first device that accepts each node."},
     parse_scheduler, offsetof(heft_settings, scheduler)},
    {{"executor", "auto, linear, dataflow or parallel", "auto",
      "How a plan is run. Each is a preset of the next nine options. auto picks by predicted "
      "time, or by measured time after tuning."},
     parse_executor, offsetof(heft_settings, execution.executor)},
    {{"tasks_at_once", "auto, or a number from 1 to 256", "auto",
      "How many of a run's tasks may be in hand at once."},
     parse_task_count, offsetof(heft_settings, execution.tasks_at_once)},
    {{"streams", "auto, or a number from 1 to 8", "auto",
      "How many streams a run uses on each GPU."},
     parse_streams, offsetof(heft_settings, execution.streams)},
    {{"one_chain", "auto, on or off", "auto",
      "Whether the whole graph is one task, with its steps in order."},
     parse_preset_switch, offsetof(heft_settings, execution.one_chain)},
    {{"skip_busy_streams", "auto, on or off", "auto",
      "Whether a task goes to an idle stream rather than the next in turn."},
     parse_preset_switch, offsetof(heft_settings, execution.skip_busy_streams)},
    {{"queue_unchecked", "auto, on or off", "auto",
      "Whether a task is queued before its parents on other devices have finished, and waits "
      "for them when its turn comes."},
     parse_preset_switch, offsetof(heft_settings, execution.queue_unchecked)},
    {{"roots_on_caller", "auto, on or off", "auto",
      "Whether the caller's thread takes tasks that have no parents."},
     parse_preset_switch, offsetof(heft_settings, execution.roots_on_caller)},
    {{"inline_children", "auto, on or off", "auto",
      "Whether a thread goes on with a ready child, depth first, and not with the most "
      "critical task."},
     parse_preset_switch, offsetof(heft_settings, execution.inline_children)},
    {{"finish_chains", "auto, on or off", "auto",
      "Whether to wait for the device after each task."},
     parse_preset_switch, offsetof(heft_settings, execution.finish_chains)},
    {{"workers_per_device", "auto, on or off", "auto",
      "Whether each GPU has a worker to queue its tasks, or one set serves all devices."},
     parse_preset_switch, offsetof(heft_settings, execution.workers_per_device)},
    {{"private_workers", "on or off", "off",
      "Whether the model has workers of its own, or shares them with other models."},
     parse_switch, offsetof(heft_settings, private_workers)},
    {{"timeout", "none, or a positive number of seconds", "none",
      "How long a run may take before it is cancelled."},
     parse_positive_or_none, offsetof(heft_settings, timeout)},
    {{"memory_limit", "none, or a whole number of bytes, which may end in K, M or G", "none",
      "How much of the host's memory the model and its contexts may hold together, apart from its "
      "files."},
     parse_size_or_none, offsetof(heft_settings, memory_limit)},
    {{"keep_memory", "auto, 0, or a positive number of seconds", "auto",
      "How long working memory that no run needs is kept before it goes back to the system. auto "
      "is 2, except that a C context with threads=1 keeps what its last run needed."},
     parse_seconds_or_auto, offsetof(heft_settings, keep_memory)},
    {{"trace", "none or a path", "none",
      "A file to write each step's times to, as Chrome trace JSON."},
     parse_nonempty, offsetof(heft_settings, trace)},
    {{"offload", "auto, on or off", "auto",
      "Whether a pipeline's last steps move into the model's graph. auto goes by their costs."},
     parse_offload, offsetof(heft_settings, offload)},
    {{"mmap", "on or off", "off",
      "Whether to map the model's files and its plan, and not read them. That starts sooner, and processes share the pages, but the files must then not change while the model is open."},
     parse_switch, offsetof(heft_settings, mmap)},
};
/* clang-format on */

struct heft_options {
    char *texts[HEFT_COUNT(table)]; /* NULL where not set */
    heft_log_callback *log;
    void *log_user;
    const heft_fixed_dimension *fixed_dimensions;
};

const heft_option_info *heft_option_at(int index)
{
    return index < HEFT_COUNT(table) ? &table[index].info : NULL;
}

static heft_status apply(const option *row, const char *name, const char *text,
                         heft_settings *settings, heft_error *error)
{
    if (row->parse(text, (char *)settings + row->offset))
        return HEFT_OK;
    return heft_fail(error, HEFT_BAD_ARGUMENT, "%s cannot be '%s'; expected %s", name, text,
                     row->info.values);
}

heft_options *heft_options_new(void)
{
    return heft_alloc(1, sizeof(heft_options));
}

void heft_options_destroy(heft_options *options)
{
    for (int i = 0; options && i < HEFT_COUNT(table); i++)
        heft_free(options->texts[i]);
    heft_free(options);
}

heft_status heft_options_assign(heft_options *options, const char *name, const char *value,
                                heft_error *error)
{
    for (int i = 0; i < HEFT_COUNT(table); i++) {
        if (strcmp(name, table[i].info.name) != 0)
            continue;
        heft_settings unused;
        HEFT_TRY(apply(&table[i], name, value, &unused, error));
        char *copy = heft_strdup(value);
        if (!copy)
            return heft_out_of_memory(error);
        heft_free(options->texts[i]);
        options->texts[i] = copy;
        return HEFT_OK;
    }
    heft_error_set(error, HEFT_BAD_ARGUMENT, "there is no option '%s'; the options are", name);
    for (int i = 0; i < HEFT_COUNT(table); i++)
        heft_error_append(error, "%s %s", i ? "," : "", table[i].info.name);
    return HEFT_BAD_ARGUMENT;
}

void heft_options_set_log(heft_options *options, heft_log_callback *log, void *user)
{
    if (!options)
        return;
    options->log = log;
    options->log_user = user;
}

void heft_options_fix_dimensions(heft_options *options, const heft_fixed_dimension *dimensions)
{
    options->fixed_dimensions = dimensions;
}

static heft_status resolve(const option *row, const char *text, heft_arena *arena,
                           heft_settings *settings, heft_error *error)
{
    char variable[64];
    snprintf(variable, sizeof variable, "HEFT_%s", row->info.name);
    for (char *letter = variable; *letter; letter++)
        if (*letter >= 'a' && *letter <= 'z') /* toupper would depend on the locale */
            *letter += 'A' - 'a';

    if (!text) {
        const char *inherited = getenv(variable);
        text = inherited && inherited[0] ? inherited : row->info.fallback;
    }
    const char *copy = heft_arena_string(arena, text, strlen(text));
    /* An explicit value was checked when it was set, so only the variable can be at fault. */
    return copy ? apply(row, variable, copy, settings, error) : heft_out_of_memory(error);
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
    for (int i = 0; i < HEFT_COUNT(table); i++)
        HEFT_TRY(resolve(&table[i], options->texts[i], arena, settings, error));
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
