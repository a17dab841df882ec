/* Questions about models, runs, the machine and the store of measurements, answered as plain data.
 *
 * This is how the command and the bindings see inside the library, without knowing its graphs,
 * devices, kernels or rows. They link the static library, and none of this is public. Answers are
 * put in the arena that is passed, or last as long as what was asked about. No pointer may be NULL
 * unless its comment says so. */
#ifndef HEFT_INSPECT_INSPECT_H
#define HEFT_INSPECT_INSPECT_H

#include <jansson.h>

#include "graph/array.h"
#include "options/options.h"

typedef struct heft_names {
    const char **items;
    int count;
} heft_names;

typedef struct heft_named_text {
    const char *name;
    const char *text;
} heft_named_text;

/* ---- What a model's file says ---- */

typedef struct heft_opset_info {
    const char *domain; /* "" for the default one */
    int version;
} heft_opset_info;

/* No string is NULL. */
typedef struct heft_model_info {
    const char *producer; /* with its version */
    const char *producer_name;
    const char *domain;
    const char *description;
    const char *graph_name;
    const char *graph_description;
    int64_t ir_version;
    int64_t model_version;

    const heft_port *inputs;
    int input_count;
    int plain_input_count; /* those without a default value, which come first */
    const heft_port *outputs;
    int output_count;

    heft_opset_info *opsets;
    int opset_count;
    heft_named_text *metadata;
    int metadata_count;
    heft_named_text *data_files; /* external data: as the model names it, and where it was found */
    int data_file_count;
} heft_model_info;

/* A node that heft cannot run. */
typedef struct heft_unsupported_node {
    const char *name;
    const char *op;
    const char *domain;
    int opset;
    heft_type *input_types; /* HEFT_NO_TYPE where one is absent or unknown */
    int input_count;
    const char *input_types_text;
    const char *reason;
} heft_unsupported_node;

typedef struct heft_node_survey {
    heft_names operators; /* of each node, those of subgraphs included, as [DOMAIN.]NAME */
    heft_unsupported_node *unsupported;
    int unsupported_count;
} heft_node_survey;

/* A model that has only been read, so it need not be one that heft can run. */
typedef struct heft_model_file heft_model_file;

/* Without `settings`, it is read on this thread alone. */
heft_status heft_model_file_open(const char *path, const heft_settings *settings,
                                 heft_model_file **file, heft_error *error);
void heft_model_file_close(heft_model_file *file); /* accepts NULL */

heft_status heft_model_file_info(const heft_model_file *file, heft_arena *arena,
                                 heft_model_info *info, heft_error *error);

/* Once for a file. HEFT_UNSUPPORTED if any node is; the survey is filled whatever the status. */
heft_status heft_model_file_survey(heft_model_file *file, heft_arena *arena,
                                   heft_node_survey *survey, heft_error *error);

/* The contents of a .pb file of one tensor, as a dense array that shares nothing with `bytes`. */
heft_status heft_read_tensor_proto(const void *bytes, size_t size, heft_arena *arena,
                                   heft_array *array, heft_error *error);

/* ---- An open model ---- */

heft_status heft_model_get_info(const heft_model *model, heft_arena *arena, heft_model_info *info,
                                heft_error *error);

/* This is known even where the file does not declare it. */
heft_type heft_model_output_type(const heft_model *model, size_t output);

/* Whether this operator computes the output, apart from casts and changes of shape. */
bool heft_model_output_comes_from(const heft_model *model, size_t output, const char *op);

/* The rows of the smallest constant table that the input indexes; 0 if there is none. */
int64_t heft_model_rows_indexed_by(const heft_model *model, size_t input);

/* Whether the input goes into a convolution or a Fourier transform. */
bool heft_model_filters_input(const heft_model *model, size_t input);

/* A hash of the bytes of its files. */
uint64_t heft_model_digest(const heft_model *model);

/* Whether the path leads to the model's file, or to its external data. */
bool heft_model_has_file(const heft_model *model, const char *path);

/* Whether the option `devices` names a GPU. */
bool heft_model_has_gpu(const heft_model *model);

heft_status heft_model_device_names(const heft_model *model, heft_arena *arena, heft_names *names,
                                    heft_error *error);

/* ---- The steps of a run ---- */

struct heft_node;
struct heft_call;

/* A step that has just run. It and its operands, which may be strided, last for the callback. */
typedef struct heft_step_info {
    const struct heft_node *node; /* identifies it while the inputs' shapes stay the same */
    const char *name;
    const char *op;
    const char *engine; /* this and the next last as long as the model */
    const char *kernel;
    double microseconds;
    const heft_array *const *inputs; /* here and below, an absent one is NULL */
    int input_count;
    heft_array *const *outputs;
    int output_count;
    const struct heft_call *call;
} heft_step_info;

double heft_step_operations(const heft_step_info *step);

/* The name of the model's value that an output holds. NULL if it has none, or the step only copied
 * it between devices. */
const char *heft_step_output_name(const heft_step_info *step, int index);

/* Either callback may be NULL. */
typedef struct heft_step_watcher {
    /* After each step that computes or copies. Steps then run one at a time. */
    void (*step)(void *user, const heft_step_info *step);
    void *user;
    bool reads_outputs; /* whether `step` needs a device's outputs brought to the host */

    /* When a step ran, by heft_now_us. Unlike `step`, this leaves the executor as it is. It must
     * be set before the context's first run on a device. */
    void (*span)(void *user, const struct heft_node *node, double start_us, double end_us);
} heft_step_watcher;

/* For later runs; NULL stops that. The watcher is borrowed. */
void heft_context_watch_steps(heft_context *context, heft_step_watcher *watcher);

/* ---- The machine ---- */

#define HEFT_CPU_NAME "cpu"

/* Of those that a model would use if it were given no options. */
heft_status heft_default_device_names(heft_arena *arena, heft_names *names, heft_error *error);

/* Fails unless the named GPU is there and passes its self-test. */
heft_status heft_check_gpu(const char *name, heft_error *error);

/* The make and model of the named GPU. */
heft_status heft_gpu_hardware(const char *name, const char **hardware, heft_error *error);

/* All that the key of a measurement says about the machine. */
heft_status heft_describe_hardware(const heft_settings *settings, heft_arena *arena,
                                   const char **text, heft_error *error);

typedef struct heft_gpu_info {
    const char *name;
    const char *hardware;
    size_t memory_bytes;
    int compute_units;
    const char *objection; /* why `devices=auto` does not use it; NULL if it may */
} heft_gpu_info;

/* CUDA or OpenCL. */
typedef struct heft_gpu_family_info {
    const char *name;
    const char *problem; /* why it has no device; NULL if it has some */
    const char *note;    /* may be NULL */
    heft_gpu_info *gpus;
    int gpu_count;
} heft_gpu_family_info;

typedef struct heft_engine_info {
    const char *name;
    const char *version;     /* NULL if it was not found */
    const char *description; /* NULL if the version says all */
} heft_engine_info;

typedef struct heft_machine_survey {
    heft_gpu_family_info *families;
    int family_count;
    heft_engine_info *engines;
    int engine_count;
} heft_machine_survey;

/* Loads every driver and engine that could be used, and has each GPU take its self-test. */
heft_status heft_survey_machine(heft_arena *arena, heft_machine_survey *survey, heft_error *error);

/* ---- The store of measurements ---- */

/* The path is NULL if there is no store. */
heft_status heft_find_store(const heft_settings *settings, heft_arena *arena, const char **path,
                            heft_error *error);

typedef struct heft_row_counts {
    size_t measurements;
    size_t winners;
} heft_row_counts;

/* The measurements of one version of an engine on one machine. */
typedef struct heft_measurement_group {
    const char *hardware;
    const char *isa;
    int64_t threads;
    const char *engine;
    const char *engine_version;
    size_t count;
    size_t stale_count; /* of those that this build can never use */
} heft_measurement_group;

typedef struct heft_store_summary {
    heft_row_counts counts;
    heft_measurement_group *groups;
    int group_count;
} heft_store_summary;

heft_status heft_store_summarize(const char *path, heft_arena *arena, heft_store_summary *summary,
                                 heft_error *error);

/* The text is as docs/formats.md describes. A path of NULL has no rows. */
heft_status heft_store_export(const char *path, heft_arena *arena, const char **text,
                              heft_row_counts *exported, heft_error *error);

/* All rows or none. Errors in the text name `origin`, which may be NULL. */
heft_status heft_store_import(const char *path, const char *text, size_t size, const char *origin,
                              heft_row_counts *imported, heft_error *error);

/* Deletes the rows that this build can never use. */
heft_status heft_store_prune(const char *path, heft_row_counts *deleted, heft_error *error);

/* ---- Scheduling a cost graph ---- */

/* A processor, memory or datum without a name is called by its number. Numbers count from 1. */
typedef struct heft_simulated_task {
    int number;
    const char *name; /* NULL if it has none */
    const char *processor;
    double start;
    double finish;
    bool is_critical;
} heft_simulated_task;

typedef struct heft_simulated_copy {
    const char *datum;
    const char *from;
    const char *to;
    int64_t bytes;
    double start;
    double finish;
} heft_simulated_copy;

typedef struct heft_simulation {
    double makespan;
    bool is_sequential;
    heft_names processors;
    heft_simulated_task *tasks; /* these and the copies are in order of their starts */
    int task_count;
    heft_simulated_copy *copies;
    int copy_count;
    json_t *json; /* the schedule as docs/formats.md describes; the caller releases it */
} heft_simulation;

/* Schedules the text of a cost graph's file, by the option `scheduler`. */
heft_status heft_simulate_cost_file(const char *text, size_t size, const heft_settings *settings,
                                    heft_arena *arena, heft_simulation *simulation,
                                    heft_error *error);

#endif
