/* What ONNX Runtime's options and providers mean to heft, for libonnxruntime, the Python binding
 * and the command alike. None of this is public.
 *
 * A caller fills an OrtSessionOptions through ONNX Runtime's own functions, has it translated into
 * heft's options, sets any others over those, and opens the model. */
#ifndef HEFT_ORT_ORT_H
#define HEFT_ORT_ORT_H

#include "base/error.h"
#include "ort/interface.h"

/* The functions of OrtApi that heft implements, as heft_ort_CreateEnv and so on. */
#define SLOT(result, name, parameters) result heft_ort_##name parameters;
#define EMPTY(result, name, parameters)
#define HINT(name, parameters)
#define ABSENT(name, parameters)
#include "ort/slots.def"
#undef SLOT
#undef EMPTY
#undef HINT
#undef ABSENT

extern const OrtApi heft_ort_api;
extern const OrtApiBase heft_ort_api_base;

/* Releases the status, which may be NULL, and gives it as heft's. */
heft_status heft_ort_check(OrtStatus *status, heft_error *error);

/* A value with its own copy of a dense tensor or container on the host. */
heft_status heft_ort_value_copy(const heft_tensor *tensor, OrtValue **value, heft_error *error);

/* ---- Opening a model ---- */

struct OrtLogger {
    OrtLoggingFunction function; /* NULL for standard error */
    void *user;
    int severity; /* the least OrtLoggingLevel that is logged */
    char id[128];
};

struct OrtThreadingOptions {
    int threads;
    bool never_spins;
};

struct OrtEnv {
    OrtLogger logger;
    OrtThreadingOptions threading;
};

typedef struct heft_ort_profile heft_ort_profile;

typedef struct heft_ort_opening {
    const OrtSessionOptions *session;
    heft_options *options; /* the caller's, to be filled */

    const OrtEnv *env; /* with the process's threads and logger */

    /* Hears of what was asked and heft will not do. If it is NULL, that is an error. */
    heft_log_callback *warn;
    void *user;

    heft_ort_profile *profile; /* NULL, or set by translating; the caller releases it */
} heft_ort_opening;

typedef struct heft_ort_source {
    const char *path; /* NULL for bytes */
    const void *bytes;
    size_t size;
    bool copies_bytes; /* or else they must outlive the model */
} heft_ort_source;

heft_status heft_ort_translate(heft_ort_opening *opening, heft_error *error);

/* The model is closed with heft_model_close, and needs nothing of the opening. */
heft_status heft_ort_open(const heft_ort_opening *opening, heft_ort_source source,
                          heft_model **model, heft_error *error);

/* ---- Profiles. Each function accepts NULL. ---- */

/* Writes the profile once the model's contexts have stopped tracing, and gives its file's name,
 * which lasts as long as the profile. That is "" the second time, and in a forked child. */
heft_status heft_ort_profile_end(heft_ort_profile *profile, const char **name, heft_error *error);
uint64_t heft_ort_profile_start_ns(const heft_ort_profile *profile);

/* After the model is closed. It ends the profile if nobody has. */
void heft_ort_profile_release(heft_ort_profile *profile);

/* ---- Providers ---- */

/* The name of the provider at this place among those that heft knows; NULL past the last. */
const char *heft_ort_provider_at(int index);

/* That of a device, such as "cuda:1". */
const char *heft_ort_provider_of(const char *device);

/* For a client that goes on without a provider that it asked for: unless it names another, the
 * model runs on the CPU, and not on whatever `devices=auto` would try. */
void heft_ort_fall_back_on_cpu(OrtSessionOptions *options);

/* ---- Swapping ---- */

/* Sets the environment, so that programs started from now on load heft's libonnxruntime in place
 * of any other. Fails if that cannot work for `program`, a path. */
heft_status heft_ort_prepare_swap(const char *program, heft_error *error);

#endif
