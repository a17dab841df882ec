/* What a client has asked of its sessions. open.c says what that means to heft. */
#ifndef HEFT_ORT_SESSION_OPTIONS_H
#define HEFT_ORT_SESSION_OPTIONS_H

#include "io/onnx/import.h"
#include "ort/env.h"
#include "ort/pairs.h"

typedef struct heft_ort_initializer {
    const char *name;
    OrtValue *value; /* retained */
} heft_ort_initializer;

struct OrtSessionOptions {
    heft_arena arena; /* holds the texts and lists */

    int threads;
    bool uses_global_threads;
    bool never_optimizes;
    bool has_no_arena;
    const char *profile_prefix; /* these two may be NULL */
    const char *optimized_path;
    OrtKeyValuePairs entries;

    OrtLogger logger; /* a NULL function, negative severity or empty id is the environment's */

    const char *devices; /* as heft's option has them; NULL if no provider was named */
    bool falls_back_on_cpu;
    bool has_user_stream;

    heft_fixed_dimension *dimensions;
    size_t dimension_count;
    heft_ort_initializer *initializers;
    size_t initializer_count;
    heft_supplied_file *files; /* whose bytes are the client's */
    size_t file_count;
    const OrtCustomOpDomain **domains; /* the client's too */
    size_t domain_count;
};

/* A copy in the options' arena; NULL for NULL. The arena remembers a failure. */
const char *heft_ort_keep_text(OrtSessionOptions *options, const char *text);

/* Fails if that arena has run out of memory. */
OrtStatus *heft_ort_check_memory(const OrtSessionOptions *options);

OrtLogger heft_ort_session_logger(const OrtEnv *env, const OrtSessionOptions *options);

#endif
