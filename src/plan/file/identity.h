/* What a plan file says it is for: a model, a machine, options, and each packing's constant. */
#ifndef HEFT_PLAN_FILE_IDENTITY_H
#define HEFT_PLAN_FILE_IDENTITY_H

#include "base/checksum.h"
#include "base/json.h"
#include "base/system/file.h"
#include "select/selector.h"

/* The bytes that a model was read from, and the threads that may hash them. */
typedef struct heft_model_files {
    const heft_file *items; /* its own, then its external data */
    int count;
    heft_share share;
} heft_model_files;

heft_checksum heft_model_checksum(const heft_model_files *files);

/* The index of the file in which a constant lies; -1 for one that was made while loading. */
int heft_file_holding(const heft_model_files *files, const heft_array *constant);

/* Descriptions are NULL if memory runs out. Checks fail by saying what "it", the plan, is for. */

json_t *heft_describe_model(const heft_model_files *files);
heft_status heft_check_model(const json_t *described, const heft_model_files *files,
                             heft_error *error);

json_t *heft_describe_machine(const heft_selector *selector);
heft_status heft_check_machine(const json_t *described, const heft_selector *selector,
                               heft_error *error);

/* The options that choices rest on, but that packed weights do not. */
json_t *heft_describe_options(const heft_selector *selector);
heft_status heft_check_options(const json_t *described, const heft_selector *selector,
                               heft_error *error);

/* A name that stands for these packed bytes alone, in any process, given the model and the format's
 * version. A constant that lies in the files is named by its place there. Any other, such as one
 * that a pass has made, is named by a checksum, so it does not matter how it was made. */
const char *heft_packing_name(const heft_packing *packing, const heft_model_files *files,
                              heft_arena *arena);

/* Whether a plan file can hold the packing. */
bool heft_packing_can_be_stored(const heft_packing *packing);

#endif
