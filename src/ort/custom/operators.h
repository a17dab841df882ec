/* A client's OrtCustomOps, as heft's custom operators. */
#ifndef HEFT_ORT_CUSTOM_OPERATORS_H
#define HEFT_ORT_CUSTOM_OPERATORS_H

#include "ort/ort.h"
#include "session/model.h"

typedef struct heft_ort_operators heft_ort_operators;

/* Sets the source's operators. They need `*operators`, which is NULL if there are none, until the
 * model is closed. It must be released even if this fails. */
heft_status heft_ort_gather_operators(const heft_ort_opening *opening,
                                      heft_ort_operators **operators, heft_model_source *source,
                                      heft_error *error);
void heft_ort_release_operators(void *operators); /* accepts NULL */

#endif
