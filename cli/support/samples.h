/* The sets of inputs that a command works on: one, or those of --samples or of a range in --dim. */
#ifndef HEFT_CLI_SUPPORT_SAMPLES_H
#define HEFT_CLI_SUPPORT_SAMPLES_H

#include "support/inputs.h"

extern const heft_flag heft_sample_flags[]; /* --samples, --dim and --shape */

typedef struct heft_sample {
    const char *name; /* its path or its sizes; NULL with neither --samples nor a range */
    heft_inputs inputs;
} heft_sample;

typedef struct heft_samples {
    heft_sample *items;
    int count; /* at least 1 */
} heft_samples;

/* Reads or makes up every sample, for cli->model. */
heft_status heft_samples_gather(heft_cli *cli, heft_samples *samples);

/* From the command's pictures: some dozens, spread evenly through them. */
heft_status heft_samples_from_pictures(heft_cli *cli, heft_samples *samples);

typedef heft_status heft_sample_visitor(heft_cli *cli, const heft_sample *sample, void *user);

/* Gathers the samples and visits each, under a heading, until one fails. */
heft_status heft_samples_visit(heft_cli *cli, heft_sample_visitor *visit, void *user);

/* heft_report_print, with the sample's name added. */
void heft_sample_report(const heft_sample *sample, json_t *report);

#endif
