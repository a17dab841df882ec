/* An open model: its graph as the file has it, and what has been compiled and planned from that.
 *
 * Loading imports the file and compiles the first variant: the graph is resolved, simplified and
 * cut into a program. Plans for that program's segments are made later, by the planner, as runs
 * meet new sizes. Any number of contexts share one model, so what grows after loading has a lock.
 *
 * A derived model has a graph of its own, and borrows all else from its base. Pipelines use one to
 * put steps in front of a model, and tuning to try lower precisions. */
#ifndef HEFT_SESSION_MODEL_H
#define HEFT_SESSION_MODEL_H

#include "base/memory/budget.h"
#include "base/table.h"
#include "exec/trace.h"
#include "io/onnx/import.h"
#include "ops/random/streams.h"
#include "plan/cache.h"
#include "session/auto_gpu.h"
#include "session/session.h"

/* The model as compiled for callers who replace a particular set of default inputs. The other
 * defaults are constants, and fold. */
typedef struct heft_variant {
    struct heft_variant *next;
    heft_arena arena;
    bool *given; /* for each of the model's inputs, whether it is one of the program's */
    const heft_selector *gpus; /* of auto's GPUs, if it is compiled for those; otherwise NULL */
    heft_table dequantized;    /* see plan/place/dequantized.h */
    const heft_program *program;
} heft_variant;

/* The sizes of input that runs have been tuned for, under tune=missing or all. */
typedef struct heft_tuned_buckets {
    heft_lock lock;
    heft_arena arena;
    heft_table buckets;
} heft_tuned_buckets;

/* Tunes for the context's inputs, before a run under tune=missing or all. Tuning runs models, so it
 * lies above this layer and is handed to it. Errors go to the context's workspace. */
typedef heft_status heft_tuning_hook(heft_context *context);

struct heft_model {
    heft_arena arena;
    const heft_model *base; /* whose planner, workers, trace and files it borrows; or NULL */
    heft_settings settings;
    heft_budget *budget;
    const heft_pool_client *pool_client;
    const heft_device *output_device;
    heft_team *team;            /* NULL unless its workers are private */
    heft_tracer *tracer;        /* may be NULL */
    heft_custom_ops custom_ops; /* empty in a derived model, whose nodes point to the base's */
    heft_onnx onnx;
    heft_random_stream *random_streams;
    heft_table input_ports; /* by name */
    heft_table output_ports;

    /* What grows as the model is used, guarded by the planner's lock. */
    heft_planner *planner;
    heft_variant *variants; /* the first replaces no default */

    heft_tuning_hook *tune_before_run;
    heft_tuned_buckets *tuned;
    heft_auto_gpu *auto_gpu; /* NULL if there is no GPU for `devices=auto` to try */
};

typedef struct heft_model_source {
    const char *path; /* NULL for bytes, which are borrowed unless `copies_bytes` */
    const void *bytes;
    size_t size;
    const heft_platform *platform;
    heft_tuning_hook *tune_before_run;
    const heft_custom_op *custom_ops; /* copied */
    int custom_op_count;
    bool copies_bytes;
    heft_supplies supplies; /* copied */
} heft_model_source;

/* `options` may be NULL. */
heft_status heft_model_load(const heft_model_source *source, const heft_options *options,
                            heft_model **model, heft_error *error);
void heft_model_free(heft_model *model); /* accepts NULL */

static inline size_t heft_input_count(const heft_model *model)
{
    return (size_t)model->onnx.graph->input_count;
}

static inline size_t heft_output_count(const heft_model *model)
{
    return (size_t)model->onnx.graph->output_count;
}

/* A model that shares all but its graph and ports with `base`. The caller replaces those, in its
 * arena, and then finishes it. */
heft_status heft_model_derive(const heft_model *base, heft_model **model, heft_error *error);
heft_status heft_model_finish(heft_model *model, heft_error *error);

const heft_onnx *heft_model_onnx(const heft_model *model);
const heft_selector *heft_model_selector(const heft_model *model);

/* An output's value, whose type is known even where the file does not declare it. */
const heft_value *heft_model_result(const heft_model *model, size_t index);

/* NULL unless `devices` names one. */
const heft_device *heft_model_first_gpu(const heft_model *model);

bool heft_port_has_one_shape(const heft_port *port);

/* Makes every context decide again at its next run. */
void heft_model_forget_plans(const heft_model *model);

/* Finds or compiles a variant. It lasts as long as the model. */
heft_status heft_model_variant(const heft_model *model, const bool *given,
                               const heft_selector *gpus, const heft_variant **variant,
                               heft_error *error);

/* The index of a port. Errors list the names that there are. */
heft_status heft_model_find_input(const heft_model *model, const char *name, int *index,
                                  heft_error *error);
heft_status heft_model_find_output(const heft_model *model, const char *name, int *index,
                                   heft_error *error);

#endif
