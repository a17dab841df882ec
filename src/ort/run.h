/* One run of a session, however the client asked for it. */
#ifndef HEFT_ORT_RUN_H
#define HEFT_ORT_RUN_H

#include "ort/pairs.h"
#include "ort/session.h"

struct OrtRunOptions {
    _Atomic bool terminates;
    int severity;
    int verbosity;
    char *tag; /* may be NULL */
    OrtKeyValuePairs entries;
};

typedef struct heft_ort_run {
    OrtSession *session;
    const OrtRunOptions *options; /* may be NULL */
    const char *const *input_names;
    const OrtValue *const *inputs;
    size_t input_count;
    const char *const *output_names;
    size_t output_count;

    /* One that is given is written to. Each that is NULL is made, unless the run fails. */
    OrtValue **outputs;
    const OrtMemoryInfo *homes; /* where each is made; NULL for the host */
} heft_ort_run;

OrtStatus *heft_ort_perform(const heft_ort_run *run);

#endif
