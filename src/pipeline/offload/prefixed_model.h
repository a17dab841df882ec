/* Models that begin with a pipeline's moved steps. */
#ifndef HEFT_PIPELINE_OFFLOAD_PREFIXED_MODEL_H
#define HEFT_PIPELINE_OFFLOAD_PREFIXED_MODEL_H

#include "pipeline/offload/offload.h"
#include "session/model.h"

/* The steps that come before one input. */
typedef struct heft_prefix {
    int input;
    const char *column;
    const heft_transform *const *steps;
    int step_count;
    heft_cell like; /* as the steps get it; its data is not used */
    bool is_batch;
} heft_prefix;

/* What the steps make of it, without data. */
heft_status heft_prefix_result(const heft_prefix *prefix, heft_array *result, heft_error *error);

/* Its inputs are the base's, and then the draws of each step that has any, in order. It shares the
 * base's weights, and must be closed first. */
heft_status heft_model_prefixed(const heft_model *base, const heft_prefix *prefixes, int count,
                                heft_model **model, heft_error *error);

/* The same with none of the base's nodes: the result of one prefix is its output. */
heft_status heft_model_of_prefix(const heft_model *base, const heft_prefix *prefix,
                                 heft_model **model, heft_error *error);

/* Gives the context a prefix's draws for the record's samples, in `arena`. A batch with more rows
 * than that repeats the last. `input` counts on from the first of their inputs. */
heft_status heft_prefix_draw(const heft_prefix *prefix, const heft_record *record,
                             heft_context *context, size_t *input, heft_arena *arena,
                             heft_error *error);

#endif
