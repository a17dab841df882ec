/* Environments, which say where messages go and how many threads the process shares. */
#ifndef HEFT_ORT_ENV_H
#define HEFT_ORT_ENV_H

#include "ort/status.h"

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

/* A heft_log_callback, whose `user` is an OrtLogger. */
void heft_ort_log_warning(void *logger, const char *message);

void heft_ort_name_logger(OrtLogger *logger, const char *id);

#endif
