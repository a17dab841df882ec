/* A run on pictures whose results go to a folder, and which can be stopped and resumed.
 *
 * Results grow in a subfolder. A record there says how much of them is whole, and what they were
 * made from. It is replaced only between batches, so a resumed job forms the same ones. At the end
 * the results move up, and the record last of all. */
#ifndef HEFT_CLI_PICTURES_JOB_H
#define HEFT_CLI_PICTURES_JOB_H

#include "pictures/stacks.h"
#include "support/inputs.h"

typedef struct heft_picture_job {
    heft_cli *cli;
    const char *folder;
    int lock;
    json_t *record;
    const char *record_path; /* in the subfolder */
    bool owns_spool;
    bool is_recorded; /* there is something to resume */
    bool is_finished;
    double next_record_us;

    int done; /* pictures, with those that were skipped */
    uint64_t names_digest;
    heft_spool spool;
    heft_stacks stacks;
    FILE *names;
    FILE *answers;
} heft_picture_job;

/* Begins a job for cli->pipeline, or takes one up under --resume, and then replaces that pipeline
 * with the job's own. Close it whether or not this succeeds. */
heft_status heft_job_open(heft_picture_job *self, heft_cli *cli, const heft_inputs *inputs,
                          heft_words files, int top);
void heft_job_close(heft_picture_job *self);

/* Whether its lines give classes. */
bool heft_job_has_classes(const heft_picture_job *self);

/* Fails if the job began with other labels. */
heft_status heft_job_use_labels(heft_picture_job *self, heft_words labels);

/* Adds the next picture. `results` is NULL if it was skipped. */
heft_status heft_job_add(heft_picture_job *self, const char *path, const json_t *answer,
                         const heft_results *results);

/* Between batches: makes all that was added safe, now or if it is time to. */
heft_status heft_job_record(heft_picture_job *self);
heft_status heft_job_record_if_due(heft_picture_job *self);

heft_status heft_job_finish(heft_picture_job *self);

#endif
