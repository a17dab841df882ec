#include "ort/run.h"

OrtStatus *heft_ort_CreateRunOptions(OrtRunOptions **options)
{
    *options = heft_alloc(1, sizeof **options);
    if (!*options)
        return heft_ort_out_of_memory();
    (*options)->severity = -1;
    return NULL;
}

void heft_ort_ReleaseRunOptions(OrtRunOptions *options)
{
    if (!options)
        return;
    heft_ort_pairs_clear(&options->entries);
    heft_free(options->tag);
    heft_free(options);
}

OrtStatus *heft_ort_RunOptionsSetTerminate(OrtRunOptions *options)
{
    options->terminates = true;
    return NULL;
}

OrtStatus *heft_ort_RunOptionsUnsetTerminate(OrtRunOptions *options)
{
    options->terminates = false;
    return NULL;
}

OrtStatus *heft_ort_AddRunConfigEntry(OrtRunOptions *options, const char *key, const char *value)
{
    return heft_ort_pairs_set(&options->entries, key, value);
}

const char *heft_ort_GetRunConfigEntry(const OrtRunOptions *options, const char *key)
{
    return heft_ort_GetKeyValue(&options->entries, key);
}

/* ---- A run logs nothing of its own, so these are only kept ---- */

OrtStatus *heft_ort_RunOptionsSetRunLogVerbosityLevel(OrtRunOptions *options, int verbosity)
{
    options->verbosity = verbosity;
    return NULL;
}

OrtStatus *heft_ort_RunOptionsGetRunLogVerbosityLevel(const OrtRunOptions *options, int *verbosity)
{
    *verbosity = options->verbosity;
    return NULL;
}

OrtStatus *heft_ort_RunOptionsSetRunLogSeverityLevel(OrtRunOptions *options, int severity)
{
    options->severity = severity;
    return NULL;
}

OrtStatus *heft_ort_RunOptionsGetRunLogSeverityLevel(const OrtRunOptions *options, int *severity)
{
    *severity = options->severity;
    return NULL;
}

OrtStatus *heft_ort_RunOptionsSetRunTag(OrtRunOptions *options, const char *tag)
{
    return heft_ort_set_text(&options->tag, tag);
}

OrtStatus *heft_ort_RunOptionsGetRunTag(const OrtRunOptions *options, const char **tag)
{
    *tag = options->tag ? options->tag : "";
    return NULL;
}
