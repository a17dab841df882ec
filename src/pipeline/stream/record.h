/* A sample or a batch on its way through a pipeline. */
#ifndef HEFT_PIPELINE_STREAM_RECORD_H
#define HEFT_PIPELINE_STREAM_RECORD_H

#include "pipeline/pipeline.h"

typedef struct heft_record {
    int sample_count;
    bool is_batch;
    int64_t *indices; /* of each sample in the source */
    uint64_t *keys;   /* what each sample's randomness comes from */
    char *failure;    /* why it is left out, or NULL. Stages then pass it on untouched. */
    heft_arena arena;
    heft_array *outputs; /* a model's, in that arena */
    int column_count;
    heft_cell cells[]; /* by column */
} heft_record;

/* NULL if out of memory. */
heft_record *heft_record_create(int column_count, int sample_count);
void heft_record_destroy(heft_record *record); /* accepts NULL */

/* A step's seed for one of the record's samples. */
uint64_t heft_record_seed(const heft_record *record, int sample, const heft_transform *step);

/* Applies a built-in step to a cell of the record's, sample by sample. */
heft_status heft_record_apply(const heft_record *record, const heft_transform *step,
                              heft_cell *cell, heft_error *error);

/* Stores a failure that concerns only this sample in the record. Returns any other. */
heft_status heft_record_absorb(heft_record *record, heft_status status, heft_error *error);

uint64_t heft_mix_seed(uint64_t seed, uint64_t number);

#endif
