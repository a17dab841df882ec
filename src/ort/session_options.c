#include "ort/session_options.h"

#include <inttypes.h>
#include <string.h>

#include "ort/value.h"

const char *heft_ort_keep_text(OrtSessionOptions *options, const char *text)
{
    return text ? heft_arena_string(&options->arena, text, strlen(text)) : NULL;
}

OrtStatus *heft_ort_check_memory(const OrtSessionOptions *options)
{
    return options->arena.failed ? heft_ort_out_of_memory() : NULL;
}

/* Gives the list with the item at its end, or as it was if memory has run out. */
static void *append(OrtSessionOptions *options, void *list, size_t *count, const void *item,
                    size_t size)
{
    char *grown = heft_arena_grow(&options->arena, list, *count, size);
    if (options->arena.failed)
        return list;
    memcpy(grown + (*count)++ * size, item, size);
    return grown;
}

OrtStatus *heft_ort_CreateSessionOptions(OrtSessionOptions **options)
{
    *options = heft_alloc(1, sizeof **options);
    if (!*options)
        return heft_ort_out_of_memory();
    (*options)->logger.severity = -1;
    return NULL;
}

void heft_ort_ReleaseSessionOptions(OrtSessionOptions *options)
{
    if (!options)
        return;
    for (size_t i = 0; i < options->initializer_count; i++)
        heft_ort_ReleaseValue(options->initializers[i].value);
    heft_ort_pairs_clear(&options->entries);
    heft_arena_release(&options->arena);
    heft_free(options);
}

/* ---- Running ---- */

OrtStatus *heft_ort_SetIntraOpNumThreads(OrtSessionOptions *options, int threads)
{
    options->threads = threads;
    return NULL;
}

OrtStatus *heft_ort_DisablePerSessionThreads(OrtSessionOptions *options)
{
    options->uses_global_threads = true;
    return NULL;
}

OrtStatus *heft_ort_SetSessionGraphOptimizationLevel(OrtSessionOptions *options,
                                                     GraphOptimizationLevel level)
{
    if (level > ORT_ENABLE_LAYOUT && level != ORT_ENABLE_ALL)
        return heft_ort_fail(ORT_INVALID_ARGUMENT, "%d is no level of optimisation", (int)level);
    options->never_optimizes = level == ORT_DISABLE_ALL;
    return NULL;
}

OrtStatus *heft_ort_EnableCpuMemArena(OrtSessionOptions *options)
{
    options->has_no_arena = false;
    return NULL;
}

OrtStatus *heft_ort_DisableCpuMemArena(OrtSessionOptions *options)
{
    options->has_no_arena = true;
    return NULL;
}

OrtStatus *heft_ort_SetOptimizedModelFilePath(OrtSessionOptions *options, const char *path)
{
    options->optimized_path = path && path[0] ? heft_ort_keep_text(options, path) : NULL;
    return heft_ort_check_memory(options);
}

OrtStatus *heft_ort_EnableProfiling(OrtSessionOptions *options, const char *prefix)
{
    options->profile_prefix = heft_ort_keep_text(options, prefix);
    return heft_ort_check_memory(options);
}

OrtStatus *heft_ort_DisableProfiling(OrtSessionOptions *options)
{
    options->profile_prefix = NULL;
    return NULL;
}

/* ---- Entries ---- */

OrtStatus *heft_ort_AddSessionConfigEntry(OrtSessionOptions *options, const char *key,
                                          const char *value)
{
    return heft_ort_pairs_set(&options->entries, key, value);
}

OrtStatus *heft_ort_HasSessionConfigEntry(const OrtSessionOptions *options, const char *key,
                                          int *has)
{
    *has = heft_ort_GetKeyValue(&options->entries, key) != NULL;
    return NULL;
}

OrtStatus *heft_ort_GetSessionConfigEntry(const OrtSessionOptions *options, const char *key,
                                          char *buffer, size_t *size)
{
    const char *value = heft_ort_GetKeyValue(&options->entries, key);
    if (!value)
        return heft_ort_fail(ORT_INVALID_ARGUMENT, "there is no configuration entry '%s'", key);
    return heft_ort_fill_text(value, buffer, size);
}

OrtStatus *heft_ort_GetSessionOptionsConfigEntries(const OrtSessionOptions *options,
                                                   OrtKeyValuePairs **entries)
{
    heft_ort_CreateKeyValuePairs(entries);
    OrtStatus *status =
        *entries ? heft_ort_pairs_copy(*entries, &options->entries) : heft_ort_out_of_memory();
    if (status)
        heft_ort_ReleaseKeyValuePairs(*entries);
    return status;
}

/* ---- Logging ---- */

OrtStatus *heft_ort_SetSessionLogId(OrtSessionOptions *options, const char *id)
{
    heft_ort_name_logger(&options->logger, id);
    return NULL;
}

OrtStatus *heft_ort_SetSessionLogSeverityLevel(OrtSessionOptions *options, int severity)
{
    options->logger.severity = severity;
    return NULL;
}

OrtStatus *heft_ort_SetUserLoggingFunction(OrtSessionOptions *options, OrtLoggingFunction function,
                                           void *user)
{
    options->logger.function = function;
    options->logger.user = user;
    return NULL;
}

OrtLogger heft_ort_session_logger(const OrtEnv *env, const OrtSessionOptions *options)
{
    OrtLogger logger = options->logger;
    if (!logger.function) {
        logger.function = env->logger.function;
        logger.user = env->logger.user;
    }
    if (logger.severity < 0)
        logger.severity = env->logger.severity;
    if (!logger.id[0])
        heft_ort_name_logger(&logger, env->logger.id);
    return logger;
}

/* ---- What changes the model ---- */

OrtStatus *heft_ort_AddFreeDimensionOverrideByName(OrtSessionOptions *options, const char *name,
                                                   int64_t size)
{
    if (!name[0] || size < 0)
        return heft_ort_fail(ORT_INVALID_ARGUMENT,
                             "expected a dimension's name and size, not '%s' and %" PRId64, name,
                             size);
    const heft_fixed_dimension fixed = {heft_ort_keep_text(options, name), size};
    options->dimensions =
        append(options, options->dimensions, &options->dimension_count, &fixed, sizeof fixed);
    return heft_ort_check_memory(options);
}

OrtStatus *heft_ort_AddInitializer(OrtSessionOptions *options, const char *name,
                                   const OrtValue *value)
{
    if (!heft_type_is(value->type, HEFT_TENSORS) || value->memory.is_on_gpu)
        return heft_ort_fail(ORT_INVALID_ARGUMENT,
                             "the initializer '%s' must be a tensor in host memory", name);
    for (size_t i = 0; i < options->initializer_count; i++)
        if (strcmp(options->initializers[i].name, name) == 0)
            return heft_ort_fail(ORT_INVALID_ARGUMENT, "the initializer '%s' is given twice", name);
    const heft_ort_initializer added = {heft_ort_keep_text(options, name), (OrtValue *)value};
    options->initializers =
        append(options, options->initializers, &options->initializer_count, &added, sizeof added);
    HEFT_ORT_TRY(heft_ort_check_memory(options));
    heft_ort_retain(value);
    return NULL;
}

OrtStatus *heft_ort_AddExternalInitializers(OrtSessionOptions *options, const char *const *names,
                                            const OrtValue *const *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        HEFT_ORT_TRY(heft_ort_AddInitializer(options, names[i], values[i]));
    return NULL;
}

static OrtStatus *add_file(OrtSessionOptions *options, heft_supplied_file file)
{
    file.location = heft_ort_keep_text(options, file.location);
    options->files = append(options, options->files, &options->file_count, &file, sizeof file);
    return heft_ort_check_memory(options);
}

OrtStatus *heft_ort_AddExternalInitializersFromFilesInMemory(OrtSessionOptions *options,
                                                             const char *const *names,
                                                             char *const *buffers,
                                                             const size_t *sizes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        HEFT_ORT_TRY(add_file(options, (heft_supplied_file){names[i], buffers[i], sizes[i]}));
    return NULL;
}

static OrtStatus *add_domain(OrtSessionOptions *options, const OrtCustomOpDomain *domain)
{
    options->domains = append(options, (void *)options->domains, &options->domain_count,
                              (void *)&domain, sizeof(OrtCustomOpDomain *));
    return heft_ort_check_memory(options);
}

OrtStatus *heft_ort_AddCustomOpDomain(OrtSessionOptions *options, OrtCustomOpDomain *domain)
{
    return add_domain(options, domain);
}

/* ---- Copying ---- */

static OrtStatus *copy_lists(OrtSessionOptions *to, const OrtSessionOptions *from)
{
    for (size_t i = 0; i < from->dimension_count; i++)
        HEFT_ORT_TRY(heft_ort_AddFreeDimensionOverrideByName(to, from->dimensions[i].name,
                                                             from->dimensions[i].size));
    for (size_t i = 0; i < from->initializer_count; i++)
        HEFT_ORT_TRY(
            heft_ort_AddInitializer(to, from->initializers[i].name, from->initializers[i].value));
    for (size_t i = 0; i < from->file_count; i++)
        HEFT_ORT_TRY(add_file(to, from->files[i]));
    for (size_t i = 0; i < from->domain_count; i++)
        HEFT_ORT_TRY(add_domain(to, from->domains[i]));
    HEFT_ORT_TRY(heft_ort_pairs_copy(&to->entries, &from->entries));
    return heft_ort_check_memory(to);
}

OrtStatus *heft_ort_CloneSessionOptions(const OrtSessionOptions *from, OrtSessionOptions **clone)
{
    HEFT_ORT_TRY(heft_ort_CreateSessionOptions(clone));
    OrtSessionOptions *to = *clone;
    to->threads = from->threads;
    to->uses_global_threads = from->uses_global_threads;
    to->never_optimizes = from->never_optimizes;
    to->has_no_arena = from->has_no_arena;
    to->profile_prefix = heft_ort_keep_text(to, from->profile_prefix);
    to->optimized_path = heft_ort_keep_text(to, from->optimized_path);
    to->logger = from->logger;
    to->devices = heft_ort_keep_text(to, from->devices);
    to->falls_back_on_cpu = from->falls_back_on_cpu;
    to->has_user_stream = from->has_user_stream;
    OrtStatus *status = copy_lists(to, from);
    if (status)
        heft_ort_ReleaseSessionOptions(to);
    return status;
}
