/* heft cache: the store of measurements. Unlike a run, it fails if the store cannot be used. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "select/store/store.h"
#include "support/files.h"
#include "support/report.h"
#include "support/stale.h"

static heft_status read_all(heft_cli *cli, heft_store *store, heft_rows *rows)
{
    *rows = (heft_rows){0};
    for (int kind = 0; kind < HEFT_ROW_KINDS; kind++)
        HEFT_TRY(heft_store_read(store, (heft_row_kind)kind, NULL, &cli->arena, rows, cli->error));
    return HEFT_OK;
}

static size_t count_winners(const heft_rows *rows)
{
    size_t count = 0;
    for (size_t i = 0; i < rows->count; i++)
        count += rows->items[i].kind == HEFT_WINNER;
    return count;
}

static json_t *counts_json(const heft_store *store, const heft_rows *rows)
{
    size_t winners = count_winners(rows);
    return json_pack("{so sI sI}", "store", heft_report_text(store->path), "measurements",
                     (json_int_t)(rows->count - winners), "winners", (json_int_t)winners);
}

static void report_counts(const heft_cli *cli, const heft_store *store, const char *lead,
                          const heft_rows *rows)
{
    size_t winners = count_winners(rows);
    size_t measurements = rows->count - winners;
    if (cli->json)
        heft_report_print(counts_json(store, rows));
    else
        heft_print("%s %zu measurement%s and %zu whole-model winner%s.\n", lead, measurements,
                   heft_plural(measurements), winners, heft_plural(winners));
}

/* ---- list ---- */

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

static json_t *describe_group(heft_cli *cli, const heft_row *rows, size_t count)
{
    json_int_t stale = 0;
    for (size_t i = 0; i < count; i++)
        stale += heft_row_is_stale(cli, &rows[i]);
    const char *const *fields = rows->fields;
    return json_pack("{so so sI so so sI sI}", "hardware",
                     heft_report_text(fields[HEFT_FIELD_HARDWARE]), "isa",
                     heft_report_text(fields[HEFT_FIELD_ISA]), "threads",
                     (json_int_t)strtoll(fields[HEFT_FIELD_THREADS], NULL, 10), "engine",
                     heft_report_text(fields[HEFT_FIELD_ENGINE]), "engine_version",
                     heft_report_text(fields[HEFT_FIELD_ENGINE_VERSION]), "measurements",
                     (json_int_t)count, "stale", stale);
}

/* Sorts the measurements, which come before the winners. */
static json_t *describe_groups(heft_cli *cli, const heft_rows *rows)
{
    size_t count = rows->count - count_winners(rows);
    if (count > 1)
        qsort(rows->items, count, sizeof(heft_row), compare_groups);
    json_t *groups = json_array();
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && compare_groups(&rows->items[start], &rows->items[end]) == 0)
            end++;
        json_array_append_new(groups, describe_group(cli, &rows->items[start], end - start));
    }
    return groups;
}

static void print_groups(const json_t *groups)
{
    if (json_array_size(groups) > 0)
        heft_print("\nmeasurements  stale  %-10s %-10s %-8s threads  hardware\n", "engine",
                   "version", "isa");
    for (size_t i = 0; i < json_array_size(groups); i++) {
        const json_t *group = json_array_get(groups, i);
        heft_print("%12.0f %6.0f  %-10s %-10s %-8s %7.0f  %s\n",
                   heft_member_number(group, "measurements"), heft_member_number(group, "stale"),
                   heft_member_text(group, "engine"), heft_member_text(group, "engine_version"),
                   heft_member_text(group, "isa"), heft_member_number(group, "threads"),
                   heft_member_text(group, "hardware"));
    }
}

static heft_status list_rows(heft_cli *cli, heft_store *store, const char *file)
{
    (void)file;
    heft_rows rows;
    HEFT_TRY(read_all(cli, store, &rows));
    json_t *groups = describe_groups(cli, &rows);
    if (cli->json) {
        json_t *report = counts_json(store, &rows);
        json_object_set(report, "groups", groups);
        heft_report_print(report);
    } else {
        report_counts(cli, store, heft_cli_format(cli, "%s holds", store->path), &rows);
        print_groups(groups);
    }
    json_decref(groups);
    return HEFT_OK;
}

/* ---- export, import and prune ---- */

static void write_rows(FILE *stream, const void *contents)
{
    const heft_rows *rows = contents;
    heft_arena arena = {0};
    fputs(HEFT_ROWS_HEADING "\n", stream);
    for (size_t i = 0; i < rows->count; i++) {
        heft_arena_reset(&arena);
        const char *line = heft_cli_need((void *)heft_row_format(&rows->items[i], &arena));
        fprintf(stream, "%s\n", line);
    }
    heft_arena_release(&arena);
}

static bool is_standard_stream(const char *file)
{
    return !file || strcmp(file, "-") == 0;
}

static bool is_same_file(const char *first, const char *second)
{
    struct stat a, b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

static heft_status export_rows(heft_cli *cli, heft_store *store, const char *file)
{
    if (is_standard_stream(file) && cli->json)
        return heft_fail(cli->error, HEFT_BAD_ARGUMENT,
                         "the exported text is not JSON, so --json needs a FILE to put it in");
    if (!is_standard_stream(file) && is_same_file(file, store->path))
        return heft_fail(cli->error, HEFT_BAD_ARGUMENT,
                         "'%s' is the store itself; export to another file", file);
    heft_rows rows;
    HEFT_TRY(read_all(cli, store, &rows));
    if (is_standard_stream(file)) {
        write_rows(stdout, &rows);
        return HEFT_OK;
    }
    heft_make_way_for(file);
    HEFT_TRY(heft_write_file(file, write_rows, &rows, cli->error));
    report_counts(cli, store, "Exported", &rows);
    return HEFT_OK;
}

static heft_status import_rows(heft_cli *cli, heft_store *store, const char *file)
{
    if (!file)
        return heft_fail(cli->error, HEFT_BAD_ARGUMENT,
                         "import needs a FILE, or - for standard input");
    const char *path = is_standard_stream(file) ? "/dev/stdin" : file;
    heft_file text;
    HEFT_TRY(heft_file_read(path, &text, cli->error));
    heft_rows rows = {0};
    heft_status status = heft_rows_parse(text.size ? (const char *)text.bytes : "", text.size,
                                         &cli->arena, &rows, cli->error);
    heft_file_close(&text);
    if (status != HEFT_OK)
        return heft_within(cli->error, status, "nothing was imported from '%s'", path);
    HEFT_TRY(heft_store_write(store, &rows, cli->error));
    report_counts(cli, store, "Imported", &rows);
    return HEFT_OK;
}

static heft_status prune_rows(heft_cli *cli, heft_store *store, const char *file)
{
    (void)file;
    heft_rows rows;
    HEFT_TRY(read_all(cli, store, &rows));
    heft_rows stale = {rows.items};
    for (size_t i = 0; i < rows.count; i++)
        if (heft_row_is_stale(cli, &rows.items[i]))
            stale.items[stale.count++] = rows.items[i];
    if (stale.count > 0)
        HEFT_TRY(heft_store_delete(store, &stale, cli->error));
    report_counts(cli, store, "Deleted as stale:", &stale);
    return HEFT_OK;
}

/* ---- The command ---- */

typedef struct action {
    const char *name;
    heft_status (*run)(heft_cli *cli, heft_store *store, const char *file);
    bool takes_file;
} action;

static const action actions[] = {
    {"list", list_rows, false},
    {"export", export_rows, true},
    {"import", import_rows, true},
    {"prune", prune_rows, false},
};

static heft_status perform(heft_cli *cli, const action *wanted)
{
    const char *file = cli->operands.count > 1 ? cli->operands.items[1] : NULL;
    if (file && !wanted->takes_file)
        return heft_fail(cli->error, HEFT_BAD_ARGUMENT,
                         "unexpected argument '%s'; --cache PATH names another store", file);
    heft_settings settings;
    heft_store store = {0};
    HEFT_TRY(heft_cli_settings(cli, &settings, &store.path));
    if (!store.path)
        return heft_fail(cli->error, HEFT_IO_ERROR,
                         "there is no store, since %s; name one with --cache PATH",
                         strcmp(settings.cache, "none") == 0 ? "the option cache is none"
                                                             : "there is no home folder");
    heft_status status = wanted->run(cli, &store, file);
    heft_store_close(&store);
    return status;
}

static heft_status cache(heft_cli *cli)
{
    const char *name = cli->operands.items[0];
    for (int i = 0; i < HEFT_COUNT(actions); i++)
        if (strcmp(name, actions[i].name) == 0)
            return perform(cli, &actions[i]);
    return heft_fail(cli->error, HEFT_BAD_ARGUMENT,
                     "unknown action '%s'; expected list, export, import or prune", name);
}

const heft_command heft_cache_command = {
    .name = "cache",
    .operands = "list | export [FILE] | import FILE | prune",
    .summary = "Summarise, export or import the stored measurements, or delete the stale ones.",
    .min_operands = 1,
    .max_operands = 2,
    .run = cache,
};
