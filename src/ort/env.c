#include "ort/env.h"

#include <pthread.h>
#include <stdio.h>

/* ---- Logging ---- */

static void log_message(const OrtLogger *logger, OrtLoggingLevel severity, const char *location,
                        const char *message)
{
    if ((int)severity < logger->severity)
        return;
    if (logger->function)
        logger->function(logger->user, severity, "heft", logger->id, location, message);
    else
        fprintf(stderr, "heft: %s\n", message);
}

void heft_ort_log_warning(void *logger, const char *message)
{
    log_message(logger, ORT_LOGGING_LEVEL_WARNING, "", message);
}

void heft_ort_name_logger(OrtLogger *logger, const char *id)
{
    snprintf(logger->id, sizeof logger->id, "%s", id ? id : "");
}

OrtStatus *heft_ort_Logger_LogMessage(const OrtLogger *logger, OrtLoggingLevel severity,
                                      const char *message, const char *file, int line,
                                      const char *function)
{
    char location[512];
    snprintf(location, sizeof location, "%s:%d %s", file, line, function);
    log_message(logger, severity, location, message);
    return NULL;
}

OrtStatus *heft_ort_Logger_GetLoggingSeverityLevel(const OrtLogger *logger,
                                                   OrtLoggingLevel *severity)
{
    *severity = (OrtLoggingLevel)logger->severity;
    return NULL;
}

/* ---- Environments ---- */

/* A process has one. It keeps the settings of its first maker until the last holder releases it. */
static OrtEnv shared;
static int holders;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

OrtStatus *heft_ort_CreateEnvWithCustomLoggerAndGlobalThreadPools(
    OrtLoggingFunction function, void *user, OrtLoggingLevel severity, const char *id,
    const OrtThreadingOptions *threading, OrtEnv **env)
{
    pthread_mutex_lock(&mutex);
    if (holders++ == 0) {
        shared.logger = (OrtLogger){function, user, (int)severity};
        heft_ort_name_logger(&shared.logger, id);
        shared.threading = threading ? *threading : (OrtThreadingOptions){0};
    }
    pthread_mutex_unlock(&mutex);
    *env = &shared;
    return NULL;
}

OrtStatus *heft_ort_CreateEnvWithCustomLogger(OrtLoggingFunction function, void *user,
                                              OrtLoggingLevel severity, const char *id,
                                              OrtEnv **env)
{
    return heft_ort_CreateEnvWithCustomLoggerAndGlobalThreadPools(function, user, severity, id,
                                                                  NULL, env);
}

OrtStatus *heft_ort_CreateEnvWithGlobalThreadPools(OrtLoggingLevel severity, const char *id,
                                                   const OrtThreadingOptions *threading,
                                                   OrtEnv **env)
{
    return heft_ort_CreateEnvWithCustomLoggerAndGlobalThreadPools(NULL, NULL, severity, id,
                                                                  threading, env);
}

OrtStatus *heft_ort_CreateEnv(OrtLoggingLevel severity, const char *id, OrtEnv **env)
{
    return heft_ort_CreateEnvWithCustomLogger(NULL, NULL, severity, id, env);
}

OrtStatus *heft_ort_CreateEnvWithOptions(const OrtEnvCreationOptions *options, OrtEnv **env)
{
    return heft_ort_CreateEnvWithCustomLoggerAndGlobalThreadPools(
        options->custom_logging_function, options->custom_logging_param,
        (OrtLoggingLevel)options->logging_severity_level, options->log_id,
        options->threading_options, env);
}

OrtStatus *heft_ort_UpdateEnvWithCustomLogLevel(OrtEnv *env, OrtLoggingLevel severity)
{
    env->logger.severity = (int)severity;
    return NULL;
}

void heft_ort_ReleaseEnv(OrtEnv *env)
{
    pthread_mutex_lock(&mutex);
    holders -= env != NULL;
    pthread_mutex_unlock(&mutex);
}

/* ---- The process's threads ---- */

OrtStatus *heft_ort_CreateThreadingOptions(OrtThreadingOptions **threading)
{
    *threading = heft_alloc(1, sizeof **threading);
    return *threading ? NULL : heft_ort_out_of_memory();
}

void heft_ort_ReleaseThreadingOptions(OrtThreadingOptions *threading)
{
    heft_free(threading);
}

OrtStatus *heft_ort_SetGlobalIntraOpNumThreads(OrtThreadingOptions *threading, int threads)
{
    threading->threads = threads;
    return NULL;
}

OrtStatus *heft_ort_SetGlobalSpinControl(OrtThreadingOptions *threading, int spins)
{
    threading->never_spins = !spins;
    return NULL;
}
