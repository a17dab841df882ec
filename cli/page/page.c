#include "page/page.h"

#include <string.h>

#include "base/system/cpu.h"
#include "support/files.h"
#include "support/report.h"

extern const char heft_page_html[];
extern const char heft_page_css[];
extern const char heft_page_parts_js[];
extern const char heft_page_timeline_js[];
extern const char heft_page_tables_js[];
extern const char heft_page_details_js[];
extern const char heft_page_js[];

static const char *const scripts[] = {heft_page_parts_js, heft_page_timeline_js,
                                      heft_page_tables_js, heft_page_details_js, heft_page_js};

json_t *heft_page_create(const heft_cli *cli)
{
    /* The page may be passed on, so it does not say where the model was. */
    const char *path = cli->operands.items[0];
    const char *slash = strrchr(path, '/');
    return json_pack("{so so si s[]}", "model", heft_report_text(slash ? slash + 1 : path),
                     "processor", heft_report_text(heft_cpu_info()->model), "threads",
                     heft_model_settings(cli->model)->threads, "samples");
}

/* Inside a script element, only "<" can start markup. In JSON it occurs only within strings. */
static int write_escaped(const char *text, size_t length, void *stream)
{
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '<')
            fputs("\\u003c", stream);
        else
            fputc(text[i], stream);
    }
    return 0;
}

/* Gives what follows the marker. */
static const char *write_up_to(const char *marker, const char *text, FILE *stream)
{
    const char *end = strstr(text, marker);
    fwrite(text, 1, (size_t)(end - text), stream);
    return end + strlen(marker);
}

static void write_page(FILE *stream, const void *page)
{
    const char *rest = write_up_to("@STYLE@", heft_page_html, stream);
    fputs(heft_page_css, stream);
    rest = write_up_to("@DATA@", rest, stream);
    json_dump_callback(page, write_escaped, stream,
                       JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(10));
    rest = write_up_to("@SCRIPTS@", rest, stream);
    for (int i = 0; i < HEFT_COUNT(scripts); i++)
        fputs(scripts[i], stream);
    fputs(rest, stream);
}

/* The page shows its strings, and a browser too acts on some control characters. */
static void escape_strings(heft_cli *cli, json_t *json)
{
    if (json_is_string(json))
        json_string_set(json, heft_escaped(&cli->arena, json_string_value(json)));
    for (size_t i = 0; i < json_array_size(json); i++)
        escape_strings(cli, json_array_get(json, i));
    for (void *at = json_object_iter(json); at; at = json_object_iter_next(json, at))
        escape_strings(cli, json_object_iter_value(at));
}

heft_status heft_page_write(heft_cli *cli, const json_t *page, const char *path)
{
    json_t *shown = json_deep_copy(page);
    escape_strings(cli, shown);
    heft_status status = heft_write_file(path, write_page, shown, cli->error);
    json_decref(shown);
    return status;
}
