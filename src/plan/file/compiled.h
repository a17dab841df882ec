/* A plan file in use: its choices, and its packed weights. The planner's lock guards it. */
#ifndef HEFT_PLAN_FILE_COMPILED_H
#define HEFT_PLAN_FILE_COMPILED_H

#include "plan/file/identity.h"
#include "plan/file/stored_plan.h"

typedef struct heft_compiled heft_compiled;

/* Opens the file that the option `plan` names. What is wrong with it is a warning, or under
 * `strict` an error. `compiled` is NULL if nothing in it is of use. The files are borrowed. */
heft_status heft_compiled_open(const heft_selector *selector, const heft_model_files *files,
                               heft_compiled **compiled, heft_error *error);
void heft_compiled_close(heft_compiled *compiled); /* accepts NULL */

/* NULL if the file does not cover the job. */
const heft_plan_choices *heft_compiled_choices(const heft_compiled *compiled, const heft_job *job);

/* The layers that the tolerance was spent on; NULL unless the file's options are the model's. */
const char *heft_compiled_layers(const heft_compiled *compiled);

/* From now on it gives no choices and no packings. Those that it has given stay valid. */
void heft_compiled_retire(heft_compiled *compiled);

/* The packed bytes, checked against their checksum; NULL if they must be packed again. */
const void *heft_compiled_packing(heft_compiled *compiled, const heft_packing *packing);

/* Warns, once, of packings that were stale or damaged. Under `strict` damage is an error. */
heft_status heft_compiled_report(heft_compiled *compiled, heft_error *error);

/* Shows the packings that have been asked for and found. */
typedef void heft_stored_visitor(void *user, const char *name, int version, const void *packed,
                                 size_t bytes);
void heft_compiled_visit(const heft_compiled *compiled, heft_stored_visitor *visit, void *user);

#endif
