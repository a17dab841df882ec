/* Runs a model on a pipeline's records. */
#ifndef HEFT_PIPELINE_STREAM_MODEL_STAGE_H
#define HEFT_PIPELINE_STREAM_MODEL_STAGE_H

#include "pipeline/offload/prefixed_model.h"
#include "pipeline/stream/flow.h"

/* Concurrent runs use the cores better than one parallel run does. Each needs its own memory,
 * though, so with more cores than this, each run gets several threads. */
enum {
    HEFT_MAX_LANES = 4
};

/* What one run at a time needs. */
typedef struct heft_lane {
    pthread_mutex_t lock;
    heft_prefix prefixes[HEFT_MAX_COLUMNS]; /* as its context's graph has them */
    heft_context *context;
    heft_model *prefixed; /* its own, for samples unlike the first; or NULL */
    heft_arena scratch;
} heft_lane;

/* Set the first four fields, and zero the rest. */
typedef struct heft_feeder {
    const heft_model *model;
    heft_flow *flow;
    heft_offloading *offloading;
    const heft_array *given; /* optional, by input: what no column feeds */

    heft_columns fed;
    int64_t fixed_rows; /* if the model takes only batches of one size; or 0 */
    int lane_count;
    heft_lane lanes[HEFT_MAX_LANES];

    /* The first run is alone, in the first lane, and decides these. */
    _Atomic bool has_run;
    heft_prefix prefixes[HEFT_MAX_COLUMNS]; /* one for each fed column, perhaps with no steps */
    heft_model *prefixed;                   /* NULL if no step moves */
} heft_feeder;

/* Finds which column feeds which input. Close it whether or not this succeeds, after the flow. */
heft_status heft_feeder_open(heft_feeder *self, heft_error *error);
void heft_feeder_close(heft_feeder *self);

/* Adds the flow's last stage, which gives each record its `outputs`. */
heft_status heft_feeder_join(heft_feeder *self, heft_error *error);

/* A context that has results, or NULL. No run uses it until it is let go. */
heft_context *heft_feeder_hold(heft_feeder *self);
void heft_feeder_let_go(heft_feeder *self);

/* How many of the tail's optional steps are cheaper on the host, going by this record, whose
 * column the prefix describes with the whole tail still to do. */
heft_status heft_choose_split(const heft_model *model, const heft_prefix *prefix, int optional,
                              const heft_record *record, int *split, heft_error *error);

#endif
