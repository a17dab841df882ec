/* ONNX Runtime's profile. A model writes its trace beside the profile's place, and ending the
 * profile replaces one with the other. */
#ifndef HEFT_ORT_PROFILE_H
#define HEFT_ORT_PROFILE_H

#include "ort/ort.h"

heft_status heft_ort_profile_create(const char *prefix, heft_ort_profile **profile,
                                    heft_error *error);

/* The value for the option `trace`. */
const char *heft_ort_profile_trace(const heft_ort_profile *profile);

/* The trace's clock starts here. Accepts NULL. */
void heft_ort_profile_note_opened(heft_ort_profile *profile);

#endif
