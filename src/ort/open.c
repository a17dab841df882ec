/* What a client's options mean to heft, and opening a model with them. */
#include <stdio.h>
#include <string.h>

#include "io/onnx/save.h"
#include "ort/custom/operators.h"
#include "ort/profile.h"
#include "ort/session_options.h"
#include "ort/value.h"
#include "session/model.h"
#include "tune/model/tune.h"

/* ---- Translating ---- */

/* Entries that would lose something if they were ignored in silence, with what heft does. */
static const struct {
    const char *key;
    const char *value;
    const char *instead;
} unmet_entries[] = {
    {"ep.context_enable", "1", "no compiled model is written; `heft compile` saves a plan"},
    {"session.disable_cpu_ep_fallback", "1", "what no GPU can run goes to the CPU"},
    {"session.save_model_format", "ORT", "it writes only ONNX files"},
};

static heft_status decline(const heft_ort_opening *opening, const char *what, const char *instead,
                           heft_error *error)
{
    heft_error_set(error, HEFT_UNSUPPORTED, "heft does not follow %s: %s", what, instead);
    if (!opening->warn)
        return HEFT_UNSUPPORTED;
    opening->warn(opening->user, error->message);
    return HEFT_OK;
}

static bool asks_for_ort_format(const OrtSessionOptions *session)
{
    const char *suffix = session->optimized_path ? strrchr(session->optimized_path, '.') : NULL;
    return suffix && strcmp(suffix, ".ort") == 0;
}

static heft_status decline_unmet(const heft_ort_opening *opening, heft_error *error)
{
    const OrtSessionOptions *session = opening->session;
    for (int i = 0; i < HEFT_COUNT(unmet_entries); i++)
        if (heft_ort_pairs_say(&session->entries, unmet_entries[i].key, unmet_entries[i].value))
            HEFT_TRY(decline(opening, unmet_entries[i].key, unmet_entries[i].instead, error));
    if (asks_for_ort_format(session))
        HEFT_TRY(decline(opening, session->optimized_path, "it writes only ONNX files", error));
    if (session->has_user_stream)
        HEFT_TRY(decline(opening, "user_compute_stream",
                         "it runs on its own streams, so synchronise yours before each run",
                         error));
    return HEFT_OK;
}

static heft_status translate_threads(const heft_ort_opening *opening, heft_error *error)
{
    const OrtSessionOptions *session = opening->session;
    const OrtThreadingOptions global =
        session->uses_global_threads ? opening->env->threading : (OrtThreadingOptions){0};
    const int threads = global.threads > 0 ? global.threads : session->threads;
    char count[16];
    snprintf(count, sizeof count, "%d", (int)heft_min(threads, HEFT_MAX_THREADS));
    if (threads > 0)
        HEFT_TRY(heft_options_assign(opening->options, "threads", count, error));
    if (global.never_spins ||
        heft_ort_pairs_say(&session->entries, "session.intra_op.allow_spinning", "0"))
        HEFT_TRY(heft_options_assign(opening->options, "spin_us", "0", error));
    return HEFT_OK;
}

heft_status heft_ort_translate(heft_ort_opening *opening, heft_error *error)
{
    const OrtSessionOptions *session = opening->session;
    heft_options *options = opening->options;
    HEFT_TRY(decline_unmet(opening, error));
    HEFT_TRY(translate_threads(opening, error));
    if (session->never_optimizes)
        HEFT_TRY(heft_options_assign(options, "optimize", "off", error));
    if (session->has_no_arena)
        HEFT_TRY(heft_options_assign(options, "keep_memory", "0", error));
    if (session->devices || session->falls_back_on_cpu)
        HEFT_TRY(heft_options_assign(options, "devices",
                                     session->devices ? session->devices : "cpu", error));
    if (!session->profile_prefix)
        return HEFT_OK;
    HEFT_TRY(heft_ort_profile_create(session->profile_prefix, &opening->profile, error));
    return heft_options_assign(options, "trace", heft_ort_profile_trace(opening->profile), error);
}

/* ---- Opening ---- */

static heft_status list_supplies(const OrtSessionOptions *session, heft_arena *arena,
                                 heft_supplies *supplies, heft_error *error)
{
    heft_supplied_tensor *tensors =
        heft_arena_alloc(arena, session->initializer_count, sizeof *tensors);
    if (!tensors)
        return heft_out_of_memory(error);
    for (size_t i = 0; i < session->initializer_count; i++) {
        heft_tensor given;
        HEFT_TRY(heft_ort_value_view(session->initializers[i].value, arena, &given, error));
        tensors[i].name = session->initializers[i].name;
        tensors[i].array = heft_array_make(given.type, given.rank, given.shape, given.data);
    }
    const char *folder = "session.model_external_initializers_file_folder_path";
    *supplies =
        (heft_supplies){tensors, (int)session->initializer_count, session->files,
                        (int)session->file_count, heft_ort_GetKeyValue(&session->entries, folder)};
    return HEFT_OK;
}

static heft_status fix_dimensions(const heft_ort_opening *opening, heft_arena *arena,
                                  heft_error *error)
{
    const OrtSessionOptions *session = opening->session;
    heft_fixed_dimension *list =
        heft_arena_alloc(arena, session->dimension_count + 1, sizeof *list);
    if (!list)
        return heft_out_of_memory(error);
    for (size_t i = 0; i < session->dimension_count; i++)
        list[i] = session->dimensions[i];
    heft_options_fix_dimensions(opening->options, list);
    return HEFT_OK;
}

/* heft's rewrites are for itself, so the file that is "optimised" is simply an equivalent one. */
static heft_status save(const OrtSessionOptions *session, const heft_model_source *source,
                        const heft_model *model, heft_error *error)
{
    if (!session->optimized_path || asks_for_ort_format(session) ||
        heft_ort_pairs_say(&session->entries, "session.save_model_format", "ORT"))
        return HEFT_OK;
    const heft_onnx_source file = {source->path, heft_file_access_for(&model->settings),
                                   source->bytes, source->size, .supplies = source->supplies};
    return heft_onnx_save(&file, session->optimized_path, error);
}

static heft_status load(const heft_ort_opening *opening, heft_model_source *source,
                        heft_arena *scratch, heft_model **model, heft_error *error)
{
    HEFT_TRY(list_supplies(opening->session, scratch, &source->supplies, error));
    HEFT_TRY(fix_dimensions(opening, scratch, error));
    heft_ort_operators *operators = NULL;
    heft_status status = heft_ort_gather_operators(opening, &operators, source, error);
    if (status == HEFT_OK)
        status = heft_model_load(source, opening->options, model, error);
    if (status != HEFT_OK) {
        heft_ort_release_operators(operators);
        return status;
    }
    if (operators && !heft_arena_defer(&(*model)->arena, heft_ort_release_operators, operators))
        return heft_out_of_memory(error);
    return save(opening->session, source, *model, error);
}

heft_status heft_ort_open(const heft_ort_opening *opening, heft_ort_source source,
                          heft_model **model, heft_error *error)
{
    heft_model_source whole = {
        .path = source.path,
        .bytes = source.bytes,
        .size = source.size,
        .copies_bytes = source.copies_bytes,
        .platform = &heft_host_platform,
        .tune_before_run = heft_tune_before_run,
    };
    heft_arena scratch = {0};
    *model = NULL;
    const heft_status status = load(opening, &whole, &scratch, model, error);
    heft_options_fix_dimensions(opening->options, NULL);
    heft_arena_release(&scratch);
    if (status != HEFT_OK) {
        heft_model_free(*model);
        *model = NULL;
    }
    heft_ort_profile_note_opened(opening->profile);
    return status;
}
