#include "select/precisions.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "graph/signature.h"
#include "ops/linalg/own_precision.h"
#include "select/keys.h"
#include "select/winner.h"

bool heft_device_offers(const heft_selector *selector, const heft_device *device,
                        heft_precision precision)
{
    if (device)
        return heft_has_bit(device->limits.precisions, (int)precision);
    if (precision == HEFT_PRECISION_BF16)
        return selector->settings->isa == HEFT_ISA_AVX512 && heft_cpu_has_bfloat_dots();
    return precision == HEFT_PRECISION_INT16 || precision == HEFT_PRECISION_INT8;
}

bool heft_selector_offers(const heft_selector *selector, heft_precision precision)
{
    for (int i = 0; i < selector->devices.count; i++)
        if (heft_device_offers(selector, selector->devices.items[i], precision))
            return true;
    return false;
}

heft_status heft_check_precision(const heft_selector *selector, heft_error *error)
{
    const heft_settings *settings = selector->settings;
    heft_precision precision = (heft_precision)settings->precision;
    if (precision != HEFT_PRECISION_MODEL && settings->tolerance > 0)
        return heft_fail(error, HEFT_BAD_ARGUMENT, "set either precision or tolerance, not both");
    if (precision == HEFT_PRECISION_MODEL || heft_selector_offers(selector, precision))
        return HEFT_OK;
    const heft_device *first = heft_selector_device(selector, selector->devices.items[0]);
    heft_error_set(error, HEFT_UNSUPPORTED, "precision is %s, which %s (%s) lacks",
                   heft_precision_names[precision], first->name, first->hardware(first));
    if (first == selector->platform->host && precision == HEFT_PRECISION_BF16)
        heft_error_append(error, "; it needs AVX-512 BF16, and isa at avx512");
    if (heft_selector_may_find_gpus(selector))
        heft_error_append(error, "; devices=auto starts on the CPU, so name a GPU that has it");
    if (settings->strict)
        return HEFT_UNSUPPORTED;
    heft_warn(settings, "%s. The model's own precision is used", error->message);
    return HEFT_OK;
}

bool heft_is_layer(const heft_node *node)
{
    return node->op && (node->op->flags & HEFT_OP_NARROWS) && node->inputs[0]->type == HEFT_FLOAT32;
}

static heft_precision wanted_for(const heft_selector *selector, const char *layers,
                                 const heft_node *node)
{
    if (selector->settings->tolerance > 0 && layers)
        return heft_layers_find(layers, node->name);
    return (heft_precision)selector->settings->precision;
}

heft_precision heft_allowed_precision(const heft_selector *selector, const char *layers,
                                      const heft_node *node, const heft_device *device)
{
    heft_precision wanted = wanted_for(selector, layers, node);
    if (wanted != HEFT_PRECISION_MODEL && !heft_is_layer(node))
        wanted = HEFT_PRECISION_MODEL;
    if (wanted == HEFT_PRECISION_MODEL && device)
        wanted = heft_own_precision(node);
    return heft_device_offers(selector, device, wanted) ? wanted : HEFT_PRECISION_MODEL;
}

/* ---- Lists of layers ---- */

typedef struct label {
    char text[18];
} label;

static label label_of(const char *name)
{
    heft_digest digest = {0};
    heft_digest_string(&digest, name);
    label result;
    snprintf(result.text, sizeof result.text, "%016" PRIx64 "=", digest.low);
    return result;
}

void heft_layers_add(heft_phrase *layers, const char *name, heft_precision precision)
{
    if (precision != HEFT_PRECISION_MODEL)
        heft_phrase_add(layers, "%s%s,", label_of(name).text, heft_precision_names[precision]);
}

heft_precision heft_layers_find(const char *layers, const char *name)
{
    const char *found = strstr(layers, label_of(name).text);
    const char *word = found ? strchr(found, '=') + 1 : "";
    size_t length = strcspn(word, ",");
    for (heft_precision each = 0; each < HEFT_PRECISION_COUNT; each++)
        if (strlen(heft_precision_names[each]) == length &&
            memcmp(word, heft_precision_names[each], length) == 0)
            return each;
    return HEFT_PRECISION_MODEL;
}

/* ---- In the store, as a winner ---- */

static const char heading[] = "layers ";

/* The error does not depend on the number of threads, so the key leaves that out. */
static heft_status make_key(const heft_selector *selector, const char *model, heft_arena *arena,
                            heft_row *row, heft_error *error)
{
    *row = heft_selector_row(selector, (heft_target){NULL}, HEFT_WINNER,
                             heft_arena_printf(arena, "weights %s", model), "", arena);
    row->fields[HEFT_FIELD_THREADS] = "0";
    const char *tolerance = heft_precision_key(selector->settings, arena);
    heft_phrase options = {arena};
    heft_phrase_add(&options, "optimize=%s;precision=%s",
                    selector->settings->optimize ? "on" : "off", tolerance ? tolerance : "");
    heft_winner_add_devices(&options, selector);
    row->fields[HEFT_FIELD_OPTIONS] = heft_phrase_text(&options);
    return arena->failed ? heft_out_of_memory(error) : HEFT_OK;
}

heft_status heft_layers_load(const heft_selector *selector, const char *model, const char **layers,
                             heft_error *error)
{
    heft_arena arena = {0};
    heft_row key;
    const heft_entry *found = NULL;
    heft_status status = make_key(selector, model, &arena, &key, error);
    if (status == HEFT_OK && selector->measurements)
        status = heft_winner_find(selector, &key, &found, error);
    heft_measurement_cache_close_store(selector->measurements);
    heft_arena_release(&arena);
    const char *choices = found ? found->row.fields[HEFT_FIELD_CHOICES] : "";
    *layers = strncmp(choices, heading, strlen(heading)) == 0 ? choices + strlen(heading) : NULL;
    return status;
}

heft_status heft_layers_store(const heft_selector *selector, const char *model, const char *layers,
                              double us, heft_error *error)
{
    heft_arena arena = {0};
    heft_row row;
    heft_status status = make_key(selector, model, &arena, &row, error);
    row.fields[HEFT_FIELD_PLAN_NANOSECONDS] = heft_arena_printf(&arena, "%.0f", 1000 * us);
    row.fields[HEFT_FIELD_CHOICES] = heft_arena_printf(&arena, "%s%s", heading, layers);
    if (status == HEFT_OK)
        status = arena.failed ? heft_out_of_memory(error)
                              : heft_measurement_cache_add(selector->measurements,
                                                           &(heft_rows){&row, 1}, error);
    heft_measurement_cache_close_store(selector->measurements);
    heft_arena_release(&arena);
    return status;
}
