/* Options are text, set by name, so that one name serves C, the command line, the environment and
 * Python, and a new one never changes the ABI. Each value is checked against its row in table.h
 * when it is set. When a model opens, the options are resolved into *settings*: a plain struct of
 * parsed values, which is all that the rest of the library sees. */
#ifndef HEFT_OPTIONS_OPTIONS_H
#define HEFT_OPTIONS_OPTIONS_H

#include <stdbool.h>

#include "base/memory/arena.h"
#include "base/numbers/precision.h"
#include "options/table.h"

typedef enum heft_tune_mode {
    HEFT_TUNE_OFF,
    HEFT_TUNE_CACHED,
    HEFT_TUNE_MISSING,
    HEFT_TUNE_ALL,
} heft_tune_mode;

typedef enum heft_scheduler {
    HEFT_SCHEDULER_BEST,
    HEFT_SCHEDULER_HEFT,
    HEFT_SCHEDULER_PEFT,
    HEFT_SCHEDULER_CPOP,
    HEFT_SCHEDULER_SPREAD,
    HEFT_SCHEDULER_FIRST,
    HEFT_SCHEDULER_COUNT
} heft_scheduler;

const char *heft_scheduler_name(heft_scheduler scheduler);

typedef enum heft_executor {
    HEFT_EXECUTOR_AUTO,
    HEFT_EXECUTOR_LINEAR,
    HEFT_EXECUTOR_DATAFLOW,
    HEFT_EXECUTOR_PARALLEL,
} heft_executor;

const char *heft_executor_name(heft_executor executor);

enum {
    HEFT_PRESET = -1, /* auto; in heft_execution, a setting that is left to the executor */
    HEFT_MAX_STREAMS = 8
};

/* How an executor runs a plan's chains; the options of the same names. Any but the first may be
 * HEFT_PRESET. */
typedef struct heft_execution {
    int executor; /* a heft_executor */
    int tasks_at_once;
    int streams;
    int one_chain;
    int skip_busy_streams;
    int queue_unchecked;
    int roots_on_caller;
    int inline_children;
    int finish_chains;
    int workers_per_device;
} heft_execution;

/* A size for the free dimensions of this name in a model's inputs and outputs. */
typedef struct heft_fixed_dimension {
    const char *name; /* NULL ends a list */
    int64_t size;
} heft_fixed_dimension;

/* The options, parsed. */
typedef struct heft_settings {
    int threads;
    int spin_us;
    int isa;  /* a heft_isa */
    int tune; /* a heft_tune_mode */
    double tune_budget;
    const char *cache;
    bool strict;
    bool mmap;
    bool optimize;
    int precision;    /* a heft_precision */
    double tolerance; /* 0 for none */
    const char *devices;
    const char *output_device;
    const char *prefer; /* rules; "" for none */
    const char *force;
    const char *deny;
    const char *place;
    int scheduler; /* a heft_scheduler */
    heft_execution execution;
    bool private_workers;
    double timeout;      /* seconds; 0 for none */
    size_t memory_limit; /* bytes; 0 for none */
    double keep_memory;  /* seconds; negative for auto */
    const char *trace;
    const char *plan;
    int offload; /* a heft_offload */
    heft_log_callback *log;
    void *log_user;
    const heft_fixed_dimension *fixed_dimensions; /* may be NULL; not copied */
} heft_settings;

/* What heft_options_create and heft_options_set do, once they have checked their arguments. */
heft_options *heft_options_new(void);
heft_status heft_options_assign(heft_options *options, const char *name, const char *value,
                                heft_error *error);

/* What has been set for the option at this place in the table, or NULL. */
const char *heft_options_text(const heft_options *options, int index);

/* Models then open as if their files gave these sizes. The list is borrowed. */
void heft_options_fix_dimensions(heft_options *options, const heft_fixed_dimension *dimensions);

/* Takes each setting from `options` (which may be NULL), else the environment, else its default.
 * Strings are copied into the arena. */
heft_status heft_settings_resolve(const heft_options *options, heft_arena *arena,
                                  heft_settings *settings, heft_error *error);

void heft_warn(const heft_settings *settings, const char *format, ...) HEFT_PRINTF(2, 3);

#endif
