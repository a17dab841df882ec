#include "session/gpu_verdicts.h"

#include <inttypes.h>
#include <string.h>

#include "select/winner.h"

/* A row's choices are one of these, and then the reason. */
static const char for_gpu[] = "gpu: ";
static const char for_cpu[] = "cpu: ";

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* The subject has the model's size, so that its checksum is needed only if there is a likely row.
 */
static heft_row start_key(const heft_model *model, uint64_t bucket, heft_arena *arena)
{
    const heft_planner *planner = model->planner;
    size_t bytes = 0;
    for (int i = 0; i < planner->files.count; i++)
        bytes += planner->files.items[i].size;
    return heft_selector_row(planner->selector, (heft_target){NULL}, HEFT_WINNER,
                             heft_arena_printf(arena, "devices for %zu bytes", bytes),
                             heft_arena_printf(arena, "bucket %" PRIx64, bucket), arena);
}

static heft_status find_checksum(const heft_model *model, heft_error *error)
{
    if (model->auto_gpu->weights.text[0])
        return HEFT_OK;
    HEFT_TRY(heft_planner_pin_originals(model->planner, error));
    model->auto_gpu->weights = heft_model_checksum(&model->planner->files);
    heft_planner_unpin_originals(model->planner);
    return HEFT_OK;
}

/* The GPUs come last, so that the options without them are a prefix. */
static heft_status finish_key(const heft_model *model, const heft_selector *gpus, heft_arena *arena,
                              heft_row *key, heft_error *error)
{
    HEFT_TRY(find_checksum(model, error));
    heft_phrase options = {arena};
    heft_winner_add_options(&options, model->planner->selector);
    heft_phrase_add(&options, ";weights=%s", model->auto_gpu->weights.text);
    if (gpus)
        heft_winner_add_devices(&options, gpus);
    key->fields[HEFT_FIELD_OPTIONS] = heft_phrase_text(&options);
    return arena->failed ? heft_out_of_memory(error) : HEFT_OK;
}

static bool has_common_fields(const heft_row *row, const heft_row *key, bool of_any_size)
{
    for (int i = 0; i < HEFT_COMMON_FIELDS; i++)
        if (!(of_any_size && i == HEFT_FIELD_SHAPES) && strcmp(row->fields[i], key->fields[i]) != 0)
            return false;
    return true;
}

static void read_verdict(const heft_row *row, heft_gpu_verdict *verdict)
{
    const char *choices = row->fields[HEFT_FIELD_CHOICES];
    if (starts_with(choices, for_gpu))
        *verdict = (heft_gpu_verdict){true, choices + strlen(for_gpu)};
    else if (starts_with(choices, for_cpu) && !verdict->reason)
        *verdict = (heft_gpu_verdict){false, choices + strlen(for_cpu)};
}

static heft_status search(const heft_model *model, const heft_selector *gpus,
                          const uint64_t *bucket, heft_arena *arena, heft_gpu_verdict *verdict,
                          heft_error *error)
{
    heft_row key = start_key(model, bucket ? *bucket : 0, arena);
    if (arena->failed)
        return heft_out_of_memory(error);
    const heft_entry *entry;
    HEFT_TRY(heft_measurement_cache_find(model->planner->selector->measurements, HEFT_WINNER,
                                         key.fields[HEFT_FIELD_SUBJECT], &entry, error));
    for (; entry && !verdict->uses_gpu; entry = entry->next) {
        if (!has_common_fields(&entry->row, &key, !bucket))
            continue;
        if (!key.fields[HEFT_FIELD_OPTIONS])
            HEFT_TRY(finish_key(model, gpus, arena, &key, error));
        const char *options = entry->row.fields[HEFT_FIELD_OPTIONS];
        if (!gpus && starts_with(options, key.fields[HEFT_FIELD_OPTIONS]))
            read_verdict(&entry->row, verdict);
        if (gpus && strcmp(options, key.fields[HEFT_FIELD_OPTIONS]) == 0) {
            read_verdict(&entry->row, verdict);
            break; /* the rest are older */
        }
    }
    return HEFT_OK;
}

heft_status heft_gpu_verdict_find(const heft_model *model, const heft_selector *gpus,
                                  const uint64_t *bucket, heft_gpu_verdict *verdict,
                                  heft_error *error)
{
    *verdict = (heft_gpu_verdict){0};
    heft_measurement_cache *measurements = model->planner->selector->measurements;
    if (!measurements)
        return HEFT_OK;
    heft_arena arena = {0};
    heft_status status = search(model, gpus, bucket, &arena, verdict, error);
    heft_measurement_cache_close_store(measurements);
    heft_arena_release(&arena);
    return status;
}

heft_status heft_gpu_verdict_store(const heft_model *model, const heft_selector *gpus,
                                   uint64_t bucket, const heft_gpu_verdict *verdict,
                                   heft_error *error)
{
    heft_arena arena = {0};
    heft_row row = start_key(model, bucket, &arena);
    row.fields[HEFT_FIELD_PLAN_NANOSECONDS] = heft_arena_printf(&arena, "%.0f", 1000 * verdict->us);
    row.fields[HEFT_FIELD_CHOICES] =
        heft_arena_printf(&arena, "%s%s", verdict->uses_gpu ? for_gpu : for_cpu, verdict->reason);
    heft_status status = finish_key(model, gpus, &arena, &row, error);
    if (status == HEFT_OK)
        status = heft_measurement_cache_add(gpus->measurements, &(heft_rows){&row, 1}, error);
    heft_arena_release(&arena);
    model->auto_gpu->generation++;
    return status;
}
