/* Pipelines as JSON, in the format of docs/formats.md. */
#ifndef HEFT_PIPELINE_SAVED_H
#define HEFT_PIPELINE_SAVED_H

#include "base/json.h"
#include "pipeline/control.h"
#include "pipeline/offload/offload.h"

enum {
    HEFT_PIPELINE_VERSION = 1
};

/* With `offloading`, which may be NULL, each map is written as its part that stays and its part
 * that moves, with offload off and on. */
heft_status heft_pipeline_to_json(const heft_pipeline *pipeline, const heft_offloading *offloading,
                                  json_t **root, heft_error *error);

/* One stage. Of a map, the steps from `first` up to `end`. NULL if out of memory. */
json_t *heft_phase_to_json(const heft_pipeline *pipeline, const heft_phase *phase, int first,
                           int end);

#endif
