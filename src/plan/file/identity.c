#include "plan/file/identity.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/checksum.h"
#include "base/phrase.h"
#include "select/keys.h"

static const char *member_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

/* ---- The model ---- */

typedef struct stamp {
    char text[64];
} stamp;

/* The same for as long as nobody touches the file. Empty if that cannot be told. */
static stamp stamp_of(const heft_file *file)
{
    stamp result = {""};
    if (file->changed_ns)
        snprintf(result.text, sizeof result.text, "%" PRIu64 " %" PRIu64 " %" PRId64, file->device,
                 file->inode, file->changed_ns);
    return result;
}

static heft_checksum checksum_of(const heft_file *file, heft_share share)
{
    heft_checksum checksum = heft_checksum_of(file->bytes, file->size, share);
    heft_file_let_go(file, file->bytes, file->size);
    return checksum;
}

json_t *heft_describe_model(const heft_model_files *files)
{
    json_t *list = json_array();
    for (int i = 0; i < files->count; i++) {
        const heft_file *file = &files->items[i];
        heft_checksum checksum = checksum_of(file, files->share);
        list = heft_json_append(list,
                                json_pack("{sI ss ss}", "bytes", (json_int_t)file->size, "checksum",
                                          checksum.text, "stamp", stamp_of(file).text));
    }
    return list;
}

heft_checksum heft_model_checksum(const heft_model_files *files)
{
    heft_checksum all = {""};
    for (int i = 0; i < files->count; i++) {
        const heft_checksum pair[] = {all, checksum_of(&files->items[i], files->share)};
        all = heft_checksum_of(pair, sizeof pair, files->share);
    }
    return all;
}

static bool is_same_file(const json_t *described, const heft_file *file, heft_share share)
{
    if (json_integer_value(json_object_get(described, "bytes")) != (json_int_t)file->size)
        return false;
    if (file->changed_ns && strcmp(member_text(described, "stamp"), stamp_of(file).text) == 0)
        return true;
    return strcmp(member_text(described, "checksum"), checksum_of(file, share).text) == 0;
}

heft_status heft_check_model(const json_t *described, const heft_model_files *files,
                             heft_error *error)
{
    int same = 0;
    while (same < files->count &&
           is_same_file(json_array_get(described, (size_t)same), &files->items[same], files->share))
        same++;
    /* A supplied tensor is a file too, so one model can have more of them or fewer. */
    if (same < files->count || json_array_size(described) != (size_t)same)
        return heft_fail(error, HEFT_BAD_ARGUMENT, "it is for another model%s",
                         same > 0 ? ", whose external data differs" : "");
    return HEFT_OK;
}

/* ---- The machine and the options ---- */

/* Takes over `own`, an object of strings. */
static heft_status check_members(const json_t *described, json_t *own, const char *other,
                                 heft_error *error)
{
    if (!own)
        return heft_out_of_memory(error);
    heft_status status = HEFT_OK;
    for (void *at = json_object_iter(own); at && status == HEFT_OK;
         at = json_object_iter_next(own, at)) {
        const char *key = json_object_iter_key(at);
        const char *theirs = member_text(described, key);
        if (strcmp(theirs, member_text(own, key)) != 0)
            status = heft_fail(error, HEFT_BAD_ARGUMENT, "it is for %s, with %s '%s' and not '%s'",
                               other, key, theirs, member_text(own, key));
    }
    json_decref(own);
    return status;
}

json_t *heft_describe_machine(const heft_selector *selector)
{
    const heft_device *host = selector->platform->host;
    return json_pack("{so ss}", "hardware", heft_json_text(host->hardware(host)), "isa",
                     heft_isa_name((heft_isa)selector->settings->isa));
}

heft_status heft_check_machine(const json_t *described, const heft_selector *selector,
                               heft_error *error)
{
    return check_members(described, heft_describe_machine(selector), "another machine", error);
}

/* In the order by which a placement has letters for them. */
static json_t *describe_devices(const heft_selector *selector)
{
    heft_target targets[HEFT_MAX_TARGETS];
    int count = heft_selector_targets(selector, false, targets);
    heft_arena arena = {0};
    heft_phrase list = {&arena};
    heft_phrase_add(&list, "%s", selector->platform->host->name);
    for (int i = 0; i < count; i++) {
        const heft_device *device = targets[i].device;
        if (device)
            heft_phrase_add(&list, "; %s, %s", device->name, device->hardware(device));
    }
    json_t *text = heft_phrase_text(&list) ? heft_json_text(list.text) : NULL;
    heft_arena_release(&arena);
    return text;
}

json_t *heft_describe_options(const heft_selector *selector)
{
    const heft_settings *settings = selector->settings;
    heft_arena arena = {0};
    json_t *options =
        json_pack("{so so ss ss}", "threads", json_sprintf("%d", settings->threads), "devices",
                  describe_devices(selector), "optimize", settings->optimize ? "on" : "off",
                  "precision", heft_precision_key(settings, &arena));
    heft_arena_release(&arena);
    return options;
}

heft_status heft_check_options(const json_t *described, const heft_selector *selector,
                               heft_error *error)
{
    return check_members(described, heft_describe_options(selector), "other options", error);
}

/* ---- Packings ---- */

static void add_numbers(heft_phrase *name, const int64_t *numbers, int count)
{
    heft_phrase_add(name, " [");
    for (int i = 0; i < count; i++)
        heft_phrase_add(name, "%s%" PRId64, i ? "," : "", numbers[i]);
    heft_phrase_add(name, "]");
}

int heft_file_holding(const heft_model_files *files, const heft_array *constant)
{
    size_t before;
    size_t span = heft_array_span(constant, &before);
    for (int i = 0; i < files->count; i++)
        if (heft_file_contains(&files->items[i], (const char *)constant->data - before, span))
            return i;
    return -1;
}

static void add_elements(heft_phrase *name, const heft_array *source, const heft_model_files *files)
{
    size_t before;
    size_t span = heft_array_span(source, &before);
    const uint8_t *start = (const uint8_t *)source->data - before;
    int file = heft_file_holding(files, source);
    if (file >= 0)
        heft_phrase_add(name, " in file %d at %td", file, start - files->items[file].bytes);
    else
        heft_phrase_add(name, " with checksum %s",
                        heft_checksum_of(start, span, files->share).text);
}

const char *heft_packing_name(const heft_packing *packing, const heft_model_files *files,
                              heft_arena *arena)
{
    const heft_array *source = packing->source;
    heft_phrase name = {arena};
    heft_phrase_add(&name, "%s", packing->format);
    add_numbers(&name, packing->numbers, HEFT_COUNT(packing->numbers));
    heft_phrase_add(&name, " of %s", heft_type_name(source->type));
    add_numbers(&name, source->dims, source->rank);
    heft_phrase_add(&name, " by");
    add_numbers(&name, source->strides, source->rank);
    add_elements(&name, source, files);
    return heft_phrase_text(&name);
}

/* Strings and containers are addresses. */
bool heft_packing_can_be_stored(const heft_packing *packing)
{
    return packing->bytes > 0 && heft_array_count(packing->source) > 0 &&
           heft_type_is(packing->source->type, HEFT_TENSORS) &&
           packing->source->type != HEFT_STRING;
}
