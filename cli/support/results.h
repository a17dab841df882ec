/* A run's outputs as a flat list of arrays. */
#ifndef HEFT_CLI_SUPPORT_RESULTS_H
#define HEFT_CLI_SUPPORT_RESULTS_H

#include "support/cli.h"

/* The parts of a sequence are named NAME.0, NAME.1 and so on, and those of a map NAME.keys and
 * NAME.values. An absent optional or an empty sequence is listed, though it is no tensor. */
typedef struct heft_result {
    const char *name;
    heft_array array;
    const char *file; /* where it was saved, or NULL */
} heft_result;

typedef struct heft_results {
    heft_result *items;
    int count;
} heft_results;

/* Adds one output, whose data is borrowed. */
void heft_results_add(heft_results *results, heft_arena *arena, const char *name,
                      const heft_tensor *tensor);

/* The data is the context's, and lasts until its next run. */
heft_status heft_results_collect(heft_cli *cli, const heft_context *context, heft_results *results);

/* A line for each, with its file or its first few values. */
void heft_results_print(const heft_results *results, const char *indent);

/* An object for each, with its file or all of its values. */
json_t *heft_results_json(const heft_results *results);

/* Writes FOLDER/NAME.npy for each tensor. No file appears until all are written in full. */
heft_status heft_results_save(heft_cli *cli, heft_results *results, const char *folder);

#endif
