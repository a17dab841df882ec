/* Decides which of a pipeline's last steps move into the graph of the model that it feeds.
 *
 * A column's *tail* is the steps that could. The first `split` of those still run on the host. The
 * split starts low, and may rise once, when the first batch has been timed. A sample that was
 * prepared before then is taken through the remaining host steps later. */
#ifndef HEFT_PIPELINE_OFFLOAD_OFFLOAD_H
#define HEFT_PIPELINE_OFFLOAD_OFFLOAD_H

#include <stdatomic.h>

#include "pipeline/stream/record.h"

typedef struct heft_tail {
    const heft_transform **steps; /* in order */
    int count;
    int optional; /* how many of the first steps may stay, if that is cheaper */
    _Atomic int split;
} heft_tail;

/* What the pass made of one map. */
typedef struct heft_verdict {
    int fixed;          /* how many of its first steps stay on the host; the rest are in the tail */
    int tail_start;     /* where those lie in the tail */
    const char *reason; /* why any stay; NULL if none does */
} heft_verdict;

typedef struct heft_offloading {
    heft_tail tails[HEFT_MAX_COLUMNS];
    heft_verdict *verdicts; /* by stage */
} heft_offloading;

/* `fed` is the columns that a model reads; NULL if there is no model. `usual` is the option. */
heft_status heft_find_tails(const heft_pipeline *pipeline, const heft_columns *fed,
                            heft_offload usual, heft_arena *arena, heft_offloading *offloading,
                            heft_error *error);

/* How many of a stage's steps run on the host, as things stand. */
int heft_host_steps(const heft_pipeline *pipeline, const heft_offloading *offloading, int stage);

/* Takes a cell through the host's part of its tail, but not beyond step `end` of that. */
heft_status heft_catch_up(const heft_record *record, const heft_tail *tail, int end,
                          heft_cell *cell, heft_error *error);

#endif
