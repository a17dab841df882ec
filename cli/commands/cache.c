/* heft cache: the store of measurements. Unlike a run, it fails if the store cannot be used. */
#include <string.h>
#include <sys/stat.h>

#include "base/system/file.h"
#include "support/files.h"
#include "support/report.h"

static json_t *counts_json(const char *store, heft_row_counts counts)
{
    return json_pack("{so sI sI}", "store", heft_report_text(store), "measurements",
                     (json_int_t)counts.measurements, "winners", (json_int_t)counts.winners);
}

static void report_counts(const heft_cli *cli, const char *store, const char *lead,
                          heft_row_counts counts)
{
    if (cli->json)
        heft_report_print(counts_json(store, counts));
    else
        heft_print("%s %zu measurement%s and %zu whole-model winner%s.\n", lead,
                   counts.measurements, heft_plural(counts.measurements), counts.winners,
                   heft_plural(counts.winners));
}

/* ---- list ---- */

static json_t *group_json(const heft_measurement_group *group)
{
    return json_pack("{so so sI so so sI sI}", "hardware", heft_report_text(group->hardware), "isa",
                     heft_report_text(group->isa), "threads", (json_int_t)group->threads, "engine",
                     heft_report_text(group->engine), "engine_version",
                     heft_report_text(group->engine_version), "measurements",
                     (json_int_t)group->count, "stale", (json_int_t)group->stale_count);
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

static heft_status list_rows(heft_cli *cli, const char *store, const char *file)
{
    (void)file;
    heft_store_summary summary;
    HEFT_TRY(heft_store_summarize(store, &cli->arena, &summary, cli->error));
    json_t *groups = json_array();
    for (int i = 0; i < summary.group_count; i++)
        json_array_append_new(groups, group_json(&summary.groups[i]));
    if (cli->json) {
        json_t *report = counts_json(store, summary.counts);
        json_object_set(report, "groups", groups);
        heft_report_print(report);
    } else {
        report_counts(cli, store, heft_cli_format(cli, "%s holds", store), summary.counts);
        print_groups(groups);
    }
    json_decref(groups);
    return HEFT_OK;
}

/* ---- export, import and prune ---- */

static void write_text(FILE *stream, const void *text)
{
    fputs(text, stream);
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

static heft_status export_rows(heft_cli *cli, const char *store, const char *file)
{
    if (is_standard_stream(file) && cli->json)
        return heft_fail(cli->error, HEFT_BAD_ARGUMENT,
                         "the exported text is not JSON, so --json needs a FILE to put it in");
    if (!is_standard_stream(file) && is_same_file(file, store))
        return heft_fail(cli->error, HEFT_BAD_ARGUMENT,
                         "'%s' is the store itself; export to another file", file);
    const char *text;
    heft_row_counts counts;
    HEFT_TRY(heft_store_export(store, &cli->arena, &text, &counts, cli->error));
    if (is_standard_stream(file)) {
        write_text(stdout, text);
        return HEFT_OK;
    }
    heft_make_way_for(file);
    HEFT_TRY(heft_write_file(file, write_text, text, cli->error));
    report_counts(cli, store, "Exported", counts);
    return HEFT_OK;
}

static heft_status import_rows(heft_cli *cli, const char *store, const char *file)
{
    if (!file)
        return heft_fail(cli->error, HEFT_BAD_ARGUMENT,
                         "import needs a FILE, or - for standard input");
    const char *path = is_standard_stream(file) ? "/dev/stdin" : file;
    heft_file text;
    HEFT_TRY(heft_file_read(path, &text, cli->error));
    heft_row_counts counts;
    heft_status status =
        heft_store_import(store, (const char *)text.bytes, text.size, path, &counts, cli->error);
    heft_file_close(&text);
    HEFT_TRY(status);
    report_counts(cli, store, "Imported", counts);
    return HEFT_OK;
}

static heft_status prune_rows(heft_cli *cli, const char *store, const char *file)
{
    (void)file;
    heft_row_counts counts;
    HEFT_TRY(heft_store_prune(store, &counts, cli->error));
    report_counts(cli, store, "Deleted as stale:", counts);
    return HEFT_OK;
}

/* ---- The command ---- */

typedef struct action {
    const char *name;
    heft_status (*run)(heft_cli *cli, const char *store, const char *file);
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
    const char *store;
    HEFT_TRY(heft_cli_settings(cli, &settings, &store));
    if (!store)
        return heft_fail(cli->error, HEFT_IO_ERROR,
                         "there is no store, since %s; name one with --cache PATH",
                         strcmp(settings.cache, "none") == 0 ? "the option cache is none"
                                                             : "there is no home folder");
    return wanted->run(cli, store, file);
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
