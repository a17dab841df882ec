/* The store of measurements as a whole: summarising, exporting, importing and pruning it. */
#include "select/store/store.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers/arith.h"
#include "base/numbers/text.h"
#include "base/phrase.h"
#include "inspect/inspect.h"
#include "inspect/stale_rows.h"

heft_status heft_find_store(const heft_settings *settings, heft_arena *arena, const char **path,
                            heft_error *error)
{
    return heft_store_locate(settings->cache, arena, path, error);
}

/* The measurements come before the winners. */
static heft_status read_all(const char *path, heft_arena *arena, heft_rows *rows, heft_error *error)
{
    heft_store store = {path};
    heft_status status = HEFT_OK;
    *rows = (heft_rows){0};
    for (int kind = 0; path && kind < HEFT_ROW_KINDS && status == HEFT_OK; kind++)
        status = heft_store_read(&store, (heft_row_kind)kind, NULL, arena, rows, error);
    heft_store_close(&store);
    return status;
}

static heft_row_counts count_rows(const heft_rows *rows)
{
    size_t winners = 0;
    for (size_t i = 0; i < rows->count; i++)
        winners += rows->items[i].kind == HEFT_WINNER;
    return (heft_row_counts){rows->count - winners, winners};
}

static const int group_fields[] = {HEFT_FIELD_HARDWARE, HEFT_FIELD_ISA, HEFT_FIELD_THREADS,
                                   HEFT_FIELD_ENGINE, HEFT_FIELD_ENGINE_VERSION};

static int compare_groups(const void *first, const void *second)
{
    const heft_row *a = first;
    const heft_row *b = second;
    int order = 0;
    for (int i = 0; order == 0 && i < HEFT_COUNT(group_fields); i++)
        order = strverscmp(a->fields[group_fields[i]], b->fields[group_fields[i]]);
    return order;
}

static heft_measurement_group describe_group(const heft_row *rows, size_t count, heft_arena *arena)
{
    const char *const *fields = rows->fields;
    heft_measurement_group group = {
        .hardware = fields[HEFT_FIELD_HARDWARE],
        .isa = fields[HEFT_FIELD_ISA],
        .threads = heft_leading_integer(fields[HEFT_FIELD_THREADS]),
        .engine = fields[HEFT_FIELD_ENGINE],
        .engine_version = fields[HEFT_FIELD_ENGINE_VERSION],
        .count = count,
    };
    for (size_t i = 0; i < count; i++)
        group.stale_count += heft_row_is_stale(&rows[i], arena);
    return group;
}

heft_status heft_store_summarize(const char *path, heft_arena *arena, heft_store_summary *summary,
                                 heft_error *error)
{
    heft_rows rows;
    HEFT_TRY(read_all(path, arena, &rows, error));
    *summary = (heft_store_summary){count_rows(&rows)};
    size_t count = rows.items ? summary->counts.measurements : 0;
    if (count > 1)
        qsort(rows.items, count, sizeof(heft_row), compare_groups);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && compare_groups(&rows.items[start], &rows.items[end]) == 0)
            end++;
        summary->groups = heft_arena_grow(arena, summary->groups, (size_t)summary->group_count,
                                          sizeof *summary->groups);
        if (!summary->groups)
            return heft_out_of_memory(error);
        summary->groups[summary->group_count++] =
            describe_group(&rows.items[start], end - start, arena);
    }
    return HEFT_OK;
}

heft_status heft_store_export(const char *path, heft_arena *arena, const char **text,
                              heft_row_counts *exported, heft_error *error)
{
    heft_rows rows;
    HEFT_TRY(read_all(path, arena, &rows, error));
    *exported = count_rows(&rows);
    heft_phrase lines = {arena};
    heft_phrase_add(&lines, "%s\n", HEFT_ROWS_HEADING);
    for (size_t i = 0; i < rows.count; i++) {
        const char *line = heft_row_format(&rows.items[i], arena);
        if (!line)
            return heft_out_of_memory(error);
        heft_phrase_add(&lines, "%s\n", line);
    }
    *text = heft_phrase_text(&lines);
    return *text ? HEFT_OK : heft_out_of_memory(error);
}

heft_status heft_store_import(const char *path, const char *text, size_t size, const char *origin,
                              heft_row_counts *imported, heft_error *error)
{
    heft_arena arena = {0};
    heft_store store = {path};
    heft_rows rows = {0};
    heft_status status = heft_rows_parse(size ? text : "", size, &arena, &rows, error);
    if (status == HEFT_OK)
        status = heft_store_write(&store, &rows, error);
    else if (origin)
        heft_error_prepend(error, "nothing was imported from '%s'", origin);
    *imported = count_rows(&rows);
    heft_store_close(&store);
    heft_arena_release(&arena);
    return status;
}

static heft_status prune(heft_store *store, heft_arena *arena, heft_row_counts *deleted,
                         heft_error *error)
{
    heft_rows rows;
    HEFT_TRY(read_all(store->path, arena, &rows, error));
    heft_rows stale = {rows.items};
    for (size_t i = 0; i < rows.count; i++)
        if (heft_row_is_stale(&rows.items[i], arena))
            stale.items[stale.count++] = rows.items[i];
    if (arena->failed)
        return heft_out_of_memory(error);
    *deleted = count_rows(&stale);
    return stale.count > 0 ? heft_store_delete(store, &stale, error) : HEFT_OK;
}

heft_status heft_store_prune(const char *path, heft_row_counts *deleted, heft_error *error)
{
    heft_arena arena = {0};
    heft_store store = {path};
    heft_status status = prune(&store, &arena, deleted, error);
    heft_store_close(&store);
    heft_arena_release(&arena);
    return status;
}
