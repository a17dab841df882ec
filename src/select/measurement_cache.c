#include "select/measurement_cache.h"

#include <string.h>
#include <unistd.h>

#include "base/memory/alloc.h"
#include "base/table.h"
#include "base/threads/lock.h"
#include "select/store/store.h"

typedef struct subject_entries {
    const heft_entry *first;
} subject_entries;

struct heft_measurement_cache {
    heft_lock lock;
    heft_arena arena;
    const heft_settings *settings;
    heft_table subjects[HEFT_ROW_KINDS];

    heft_store store; /* its path is NULL if there is none */
    bool unreadable;
    bool warned_of_writing;

    const char *shipped;      /* NULL once it is indexed */
    heft_table shipped_lines; /* from a subject to its first line */
};

heft_status heft_measurement_cache_create(const heft_settings *settings, const char *shipped,
                                          heft_measurement_cache **measurements, heft_error *error)
{
    heft_measurement_cache *self = *measurements = heft_alloc(1, sizeof *self);
    if (!self)
        return heft_out_of_memory(error);
    heft_lock_init(&self->lock);
    self->settings = settings;
    self->shipped = shipped;
    self->shipped_lines.arena = &self->arena;
    for (int kind = 0; kind < HEFT_ROW_KINDS; kind++)
        self->subjects[kind].arena = &self->arena;
    return heft_store_locate(settings->cache, &self->arena, &self->store.path, error);
}

void heft_measurement_cache_destroy(heft_measurement_cache *measurements)
{
    if (!measurements || heft_lock_is_abandoned(&measurements->lock))
        return;
    heft_store_close(&measurements->store);
    heft_arena_release(&measurements->arena);
    heft_lock_destroy(&measurements->lock);
    heft_free(measurements);
}

static const char *next_line(const char *line)
{
    const char *end = strchrnul(line, '\n');
    return *end ? end + 1 : end;
}

/* The second field of a line; empty if it has none. */
static const char *subject_of(const char *line, size_t *length)
{
    const char *end = line + strcspn(line, "\t\n");
    const char *subject = *end == '\t' ? end + 1 : end;
    *length = strcspn(subject, "\t\n");
    return subject;
}

/* Only the lines that a model needs are ever parsed. */
static heft_status index_shipped(heft_measurement_cache *self, heft_error *error)
{
    for (const char *line = self->shipped; line && *line; line = next_line(line)) {
        size_t length;
        const char *subject = subject_of(line, &length);
        if (length > 0 && !heft_table_get(&self->shipped_lines, subject, length) &&
            !heft_table_put(&self->shipped_lines, subject, length, (void *)line))
            return heft_out_of_memory(error);
    }
    self->shipped = NULL;
    return HEFT_OK;
}

static heft_status read_shipped(heft_measurement_cache *self, const char *subject, heft_rows *rows,
                                heft_error *error)
{
    HEFT_TRY(index_shipped(self, error));
    const char *line = heft_table_get_name(&self->shipped_lines, subject);
    for (; line; line = next_line(line)) {
        size_t length;
        const char *own = subject_of(line, &length);
        if (length != strlen(subject) || memcmp(own, subject, length) != 0)
            break;
        HEFT_TRY(heft_rows_parse_line(line, strcspn(line, "\n"), &self->arena, rows, error));
    }
    return HEFT_OK;
}

static heft_status read_store(heft_measurement_cache *self, heft_row_kind kind, const char *subject,
                              heft_rows *rows, heft_error *error)
{
    if (!self->store.path || self->unreadable)
        return HEFT_OK;
    heft_status status = heft_store_read(&self->store, kind, subject, &self->arena, rows, error);
    if (status != HEFT_IO_ERROR)
        return status;
    heft_warn(self->settings, "%s. heft goes on without it", error->message);
    self->unreadable = true;
    rows->count = 0;
    return HEFT_OK;
}

static heft_status prepend(heft_measurement_cache *self, subject_entries *list,
                           const heft_row *rows, size_t count, heft_provenance provenance,
                           heft_error *error)
{
    heft_entry *entries = heft_arena_alloc(&self->arena, count, sizeof *entries);
    if (!entries)
        return heft_out_of_memory(error);
    for (size_t i = count; i-- > 0;) {
        entries[i] = (heft_entry){rows[i], provenance, list->first};
        list->first = &entries[i];
    }
    return HEFT_OK;
}

static heft_status load(heft_measurement_cache *self, heft_row_kind kind, const char *subject,
                        subject_entries **result, heft_error *error)
{
    *result = heft_table_get_name(&self->subjects[kind], subject);
    if (*result)
        return HEFT_OK;

    subject_entries *list = heft_arena_alloc(&self->arena, 1, sizeof *list);
    const char *key = heft_arena_string(&self->arena, subject, strlen(subject));
    if (!list || !key)
        return heft_out_of_memory(error);
    heft_rows shipped = {0};
    heft_rows stored = {0};
    HEFT_TRY(read_shipped(self, subject, &shipped, error));
    HEFT_TRY(read_store(self, kind, subject, &stored, error));
    HEFT_TRY(prepend(self, list, shipped.items, shipped.count, HEFT_FROM_SHIPPED, error));
    HEFT_TRY(prepend(self, list, stored.items, stored.count, HEFT_FROM_STORE, error));
    if (!heft_table_put_name(&self->subjects[kind], key, list))
        return heft_out_of_memory(error);
    *result = list;
    return HEFT_OK;
}

heft_status heft_measurement_cache_find(heft_measurement_cache *measurements, heft_row_kind kind,
                                        const char *subject, const heft_entry **entries,
                                        heft_error *error)
{
    subject_entries *list;
    HEFT_TRY(heft_lock_take(&measurements->lock, NULL, error));
    heft_status status = load(measurements, kind, subject, &list, error);
    *entries = status == HEFT_OK ? list->first : NULL;
    heft_lock_give_back(&measurements->lock);
    return status;
}

bool heft_measurement_cache_has_store(const heft_measurement_cache *measurements)
{
    return measurements && measurements->store.path && access(measurements->store.path, F_OK) == 0;
}

static heft_status write_store(heft_measurement_cache *self, const heft_rows *rows,
                               heft_error *error)
{
    if (strcmp(self->settings->cache, "none") == 0)
        return HEFT_OK;
    heft_status status = HEFT_IO_ERROR;
    if (self->store.path)
        status = heft_store_write(&self->store, rows, error);
    else
        heft_error_set(error, status,
                       "there is no home folder for the store; set `cache` to a path");
    if (status != HEFT_IO_ERROR)
        return status;
    if (!self->warned_of_writing)
        heft_warn(self->settings, "%s. New measurements last only until the model is closed",
                  error->message);
    self->warned_of_writing = true;
    return HEFT_OK;
}

static heft_status add(heft_measurement_cache *self, const heft_rows *rows, heft_error *error)
{
    heft_rows kept = {0};
    for (size_t i = 0; i < rows->count; i++) {
        const heft_row *row = &rows->items[i];
        subject_entries *list;
        HEFT_TRY(heft_rows_add(&kept, row, &self->arena, error));
        HEFT_TRY(load(self, row->kind, row->fields[HEFT_FIELD_SUBJECT], &list, error));
        HEFT_TRY(prepend(self, list, &kept.items[i], 1, HEFT_FROM_THIS_PROCESS, error));
    }
    return kept.count ? write_store(self, &kept, error) : HEFT_OK;
}

heft_status heft_measurement_cache_add(heft_measurement_cache *measurements, const heft_rows *rows,
                                       heft_error *error)
{
    HEFT_TRY(heft_lock_take(&measurements->lock, NULL, error));
    heft_status status = add(measurements, rows, error);
    heft_store_close(&measurements->store);
    heft_lock_give_back(&measurements->lock);
    return status;
}

void heft_measurement_cache_close_store(heft_measurement_cache *measurements)
{
    heft_error abandoned;
    if (!measurements || heft_lock_take(&measurements->lock, NULL, &abandoned) != HEFT_OK)
        return;
    heft_store_close(&measurements->store);
    heft_lock_give_back(&measurements->lock);
}
