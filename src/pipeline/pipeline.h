/* The description of a pipeline: a source of records, and the stages that follow it.
 *
 * It holds no state of a run, so it can be saved, rewritten to move steps into a model (offload/),
 * and started any number of times (stream/). A record has named columns, which are numbered as
 * their names are first met. */
#ifndef HEFT_PIPELINE_PIPELINE_H
#define HEFT_PIPELINE_PIPELINE_H

#include "pipeline/transforms/transform.h"

enum {
    HEFT_MAX_COLUMNS = 32
};

typedef struct heft_columns {
    int items[HEFT_MAX_COLUMNS];
    int count;
} heft_columns;

typedef struct heft_cells {
    heft_cell items[HEFT_MAX_COLUMNS];
    int count;
} heft_cells;

/* A function of the user's. */
typedef struct heft_routine {
    const char *name;
    heft_pipeline_function *function;
    void *user;

    /* Calls that. `results` is empty, and must be released even after a failure. */
    heft_status (*call)(const struct heft_routine *routine, const heft_cell *const *inputs,
                        int count, uint64_t seed, heft_cells *results, heft_error *error);
    const struct heft_routine *next;
} heft_routine;

typedef enum heft_source_kind {
    HEFT_FROM_FILES,
    HEFT_FROM_TENSOR,
    HEFT_FROM_NPY,
    HEFT_FROM_ROUTINE,
} heft_source_kind;

typedef struct heft_feed {
    heft_source_kind kind;
    heft_columns columns;
    const char *const *paths; /* ends with NULL */
    heft_array tensor;
    const heft_routine *routine;
} heft_feed;

typedef enum heft_phase_kind {
    HEFT_MAPPING,
    HEFT_FILTERING,
    HEFT_SHUFFLING,
    HEFT_REPEATING,
    HEFT_BATCHING,
    HEFT_PREFETCHING,
    HEFT_PHASE_KINDS
} heft_phase_kind;

extern const char *const heft_phase_names[HEFT_PHASE_KINDS];

/* What users call a stage. */
typedef struct heft_phase {
    heft_phase_kind kind;
    int64_t size; /* of a shuffle, a batch or a prefetch; a repeat's count; a map's workers */

    heft_columns inputs; /* a map's or a filter's */
    heft_columns outputs;
    heft_transform *steps; /* a filter has one: its function */
    int step_count;
    heft_offload offload;

    bool drops_remainder;
    bool ends_at_new_shape; /* a batch is cut short by a sample that it could not hold */
    bool pads;
    double pad;
} heft_phase;

struct heft_pipeline {
    heft_arena arena;
    uint64_t seed;
    const heft_routine *routines;

    const char *names[HEFT_MAX_COLUMNS];
    int name_count;
    heft_columns live; /* those that the last stage gives */
    int latest;        /* the column that was last written */

    heft_feed feeds[HEFT_MAX_COLUMNS]; /* side by side, they are the source */
    int feed_count;
    int64_t first_sample; /* where in the source the first pass begins */
    heft_phase *phases;
    int phase_count;
    int step_count; /* of all maps */
};

/* These copy what they are given, check it against what is there, and change nothing if they fail.
 * Lists of names end with NULL. The phase has only its kind and its settings. */

heft_status heft_pipeline_add_routine(heft_pipeline *self, const heft_routine *routine,
                                      heft_error *error);
heft_status heft_pipeline_add_feed(heft_pipeline *self, heft_feed feed, const char *const *columns,
                                   const char *routine, heft_error *error);
heft_status heft_pipeline_add_phase(heft_pipeline *self, heft_phase phase, const char *steps,
                                    const char *const *inputs, const char *const *outputs,
                                    heft_error *error);

/* After a failure, puts back a copy that was taken before the additions. Returns `status`. */
heft_status heft_pipeline_settle(heft_pipeline *self, const heft_pipeline *before,
                                 heft_status status);

/* The number of a column that the last stage gives, or -1. */
int heft_pipeline_find_column(const heft_pipeline *self, const char *name);

/* NULL if it has no such stage. */
const heft_phase *heft_pipeline_batching(const heft_pipeline *self);

static inline bool heft_columns_hold(const heft_columns *columns, int column)
{
    for (int i = 0; i < columns->count; i++)
        if (columns->items[i] == column)
            return true;
    return false;
}

#endif
