/* heft explain: the plan of a run, and the reasons for it. */
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "page/page.h"
#include "pictures/pictures.h"
#include "pipeline/control.h"
#include "support/files.h"
#include "support/report.h"
#include "support/samples.h"

static const heft_flag flags[] = {
    {"costs", "FILE", "write the cost graph, for heft simulate"},
    {"html", "FILE", "also time the model, and write a page with its timeline"},
    {"save", "FILE", "for pictures: write the pipeline with its split, for --preprocess"},
    {NULL},
};

/* As in "simd/conv rows=4". */
static const char *kernel_text(heft_cli *cli, const json_t *candidate)
{
    const char *tuning = heft_member_text(candidate, "tuning");
    return heft_cli_format(cli, "%s/%s%s%s", heft_member_text(candidate, "engine"),
                           heft_member_text(candidate, "kernel"), tuning ? " " : "",
                           tuning ? tuning : "");
}

static void print_shapes(const json_t *shapes)
{
    for (size_t i = 0; i < json_array_size(shapes); i++) {
        const json_t *dims = json_array_get(shapes, i);
        fputs(json_array_size(dims) ? " " : " scalar", stdout);
        for (size_t axis = 0; axis < json_array_size(dims); axis++)
            heft_print("%s%lld", axis ? "x" : "", json_integer_value(json_array_get(dims, axis)));
    }
}

static void print_heading(size_t number, const json_t *step)
{
    heft_print("%4zu  %s", number, heft_member_text(step, "op"));
    const json_t *operators = json_object_get(step, "operators");
    for (size_t i = 0; i < json_array_size(operators); i++)
        heft_print("%s%s", i ? "+" : " of ", json_string_value(json_array_get(operators, i)));
    print_shapes(json_object_get(step, "input_shapes"));
    fputs(" ->", stdout);
    print_shapes(json_object_get(step, "shapes"));
    const char *device = heft_member_text(step, "device");
    if (strcmp(device, HEFT_CPU_NAME) != 0)
        heft_print(" on %s", device);
    const json_t *nodes = json_object_get(step, "nodes");
    for (size_t i = 0; i < json_array_size(nodes); i++)
        heft_print("%s%s", i ? ", " : " (", json_string_value(json_array_get(nodes, i)));
    puts(json_array_size(nodes) ? ")" : "");
}

static void print_candidate(heft_cli *cli, char mark, const json_t *candidate)
{
    heft_print("    %c %-44s ", mark, kernel_text(cli, candidate));
    const char *rejected = heft_member_text(candidate, "rejected");
    if (rejected) {
        heft_print("%10s  %s\n", "rejected", rejected);
        return;
    }
    heft_print("%10s  %s", heft_duration_text(heft_member_number(candidate, "us")).text,
               heft_member_text(candidate, "source"));
    double conversion = heft_member_number(candidate, "conversion_us");
    if (conversion > 0)
        heft_print(", plus %s to convert layouts", heft_duration_text(conversion).text);
    putchar('\n');
}

/* ---- Rivals ---- */

static bool same_text(const json_t *a, const json_t *b, const char *key)
{
    return json_equal(json_object_get(a, key), json_object_get(b, key));
}

static bool same_kernel(const json_t *a, const json_t *b)
{
    return same_text(a, b, "engine") && same_text(a, b, "kernel");
}

/* A measured time counts for more than an estimate, and that for more than a rejection. */
static int standing(const json_t *candidate)
{
    const char *source = heft_member_text(candidate, "source");
    return source ? 1 + (strcmp(source, "estimated") != 0) : 0;
}

static double cost(const json_t *candidate)
{
    return heft_member_number(candidate, "us") + heft_member_number(candidate, "conversion_us");
}

static bool beats(const json_t *a, const json_t *b)
{
    return standing(a) != standing(b) ? standing(a) > standing(b) : cost(a) < cost(b);
}

/* The first of the best that have not been shown, or NULL. Each kernel is shown once. */
static json_t *next_rival(const json_t *rivals, const json_t *shown)
{
    json_t *best = NULL;
    for (size_t i = 0; i < json_array_size(rivals); i++) {
        json_t *rival = json_array_get(rivals, i);
        bool is_new = true;
        for (size_t j = 0; is_new && j < json_array_size(shown); j++)
            is_new = !same_kernel(rival, json_array_get(shown, j));
        if (is_new && (!best || beats(rival, best)))
            best = rival;
    }
    return best;
}

static void print_rivals(heft_cli *cli, json_t *step)
{
    json_t *shown = json_pack("[O]", step);
    for (json_t *rival; (rival = next_rival(json_object_get(step, "candidates"), shown));) {
        print_candidate(cli, ' ', rival);
        json_array_append(shown, rival);
    }
    json_decref(shown);
}

/* ---- The plan ---- */

static void print_fusion(const json_t *fusion)
{
    heft_print("      %s into %s: %s",
               json_is_true(json_object_get(fusion, "fused")) ? "fused" : "not fused",
               heft_member_text(fusion, "op"), heft_member_text(fusion, "reason"));
    if (json_object_get(fusion, "fused_us"))
        heft_print(" (%s: %.1f us fused, %.1f us unfused)",
                   json_is_true(json_object_get(fusion, "measured")) ? "measured" : "estimated",
                   heft_member_number(fusion, "fused_us"),
                   heft_member_number(fusion, "unfused_us"));
    putchar('\n');
}

static void print_step(heft_cli *cli, size_t number, json_t *step)
{
    print_heading(number, step);
    print_candidate(cli, '*', step);
    print_rivals(cli, step);
    if (heft_member_text(step, "reason"))
        heft_print("      moves %.0f bytes: %s\n", heft_member_number(step, "bytes"),
                   heft_member_text(step, "reason"));
    if (json_object_get(step, "fusion"))
        print_fusion(json_object_get(step, "fusion"));
    if (heft_member_text(step, "note"))
        heft_print("      note: %s\n", heft_member_text(step, "note"));
    putchar('\n');
}

static void print_plan(heft_cli *cli, const json_t *plan)
{
    const json_t *steps = json_object_get(plan, "steps");
    size_t count = json_array_size(steps);
    for (size_t i = 0; i < count; i++)
        print_step(cli, i + 1, json_array_get(steps, i));
    heft_print(
        "%zu step%s, predicted to take %s under the %s executor, in %.1f MB of working memory. "
        "* marks the choice.\n",
        count, heft_plural(count),
        heft_duration_text(heft_member_number(plan, "predicted_us")).text,
        heft_member_text(plan, "executor"), heft_member_number(plan, "arena_bytes") / 1e6);
    if (heft_member_text(plan, "gpu"))
        heft_print("GPU %s.\n", heft_member_text(plan, "gpu"));
}

static void write_json(FILE *stream, const void *json)
{
    heft_report_write(stream, json, JSON_INDENT(1) | JSON_REAL_PRECISION(9));
}

/* Gives up the reference. */
static heft_status write_document(heft_cli *cli, const char *path, json_t *document)
{
    heft_status status = heft_write_file(path, write_json, document, cli->error);
    json_decref(document);
    return status;
}

/* Of the stream's last run if there is a stream, and otherwise of the context's. */
static heft_status write_costs(heft_cli *cli)
{
    const char *path = heft_flag_value(cli, "costs");
    if (!path)
        return HEFT_OK;
    json_t *costs;
    if (cli->stream)
        HEFT_TRY(heft_stream_costs(cli->stream, &costs, cli->error));
    else
        HEFT_TRY(heft_context_costs(cli->context, &costs, cli->error));
    return costs ? write_document(cli, path, costs) : HEFT_OK;
}

static heft_status explain_sample(heft_cli *cli, const heft_sample *sample, void *user)
{
    json_t *page = user;
    HEFT_TRY(heft_inputs_run(cli, &sample->inputs, cli->context));
    HEFT_TRY(write_costs(cli));
    json_t *plan = heft_cli_need(heft_context_explain_json(cli->context));
    if (cli->json) {
        heft_sample_report(sample, plan);
    } else {
        print_plan(cli, plan);
        json_decref(plan);
    }
    return page ? heft_page_add_sample(cli, page, sample) : HEFT_OK;
}

/* ---- Pictures ---- */

static void print_map(const json_t *map)
{
    const json_t *steps = json_object_get(map, "steps");
    size_t host_steps = (size_t)heft_member_number(map, "host_steps");
    for (size_t i = 0; i < json_array_size(steps); i++) {
        heft_print("  %-13s %s\n", i < host_steps ? "on the host" : "in the model",
                   json_string_value(json_array_get(steps, i)));
        if (i + 1 == host_steps && heft_member_text(map, "reason"))
            heft_print("    these stay: %s\n", heft_member_text(map, "reason"));
    }
}

static void print_stages(const json_t *stages)
{
    puts("Pipeline");
    for (size_t i = 0; i < json_array_size(stages); i++) {
        const json_t *stage = json_array_get(stages, i);
        if (json_object_get(stage, "steps"))
            print_map(stage);
        else if (json_object_get(stage, "size"))
            heft_print("  %-13s %.0f\n", heft_member_text(stage, "stage"),
                       heft_member_number(stage, "size"));
    }
    putchar('\n');
}

static heft_status run_first_batch(heft_cli *cli, heft_words files)
{
    for (;;) {
        const heft_item *item;
        HEFT_TRY(heft_stream_next(cli->stream, &item, cli->error));
        if (!item)
            return heft_fail(cli->error, HEFT_BAD_INPUT, "no picture could be read");
        if (!item->failure)
            return HEFT_OK;
        cli->skipped_inputs = true;
        heft_cli_note("skipped: %s",
                      heft_skip_reason(&cli->arena, files.items[item->indices[0]], item->failure));
    }
}

static heft_status save_pipeline(heft_cli *cli, const char *path)
{
    json_t *saved;
    HEFT_TRY(heft_stream_to_json(cli->stream, &saved, cli->error));
    return write_document(cli, path, saved);
}

static heft_status explain_pictures(heft_cli *cli)
{
    if (heft_flag_value(cli, "html") || heft_flag_value(cli, "samples"))
        return heft_fail(cli->error, HEFT_BAD_ARGUMENT,
                         "--html and --samples are for tensors, and pictures were given");
    heft_inputs inputs;
    heft_words files;
    HEFT_TRY(heft_inputs_read(cli, &inputs));
    HEFT_TRY(heft_pictures_list(cli, &files));
    HEFT_TRY(heft_pictures_prepare(cli, &inputs, files));
    HEFT_TRY(heft_pictures_open(cli, &inputs, 0));
    HEFT_TRY(run_first_batch(cli, files));
    HEFT_TRY(write_costs(cli));
    if (heft_flag_value(cli, "save"))
        HEFT_TRY(save_pipeline(cli, heft_flag_value(cli, "save")));

    json_t *report = heft_cli_need(heft_stream_explain_json(cli->stream));
    if (cli->json) {
        heft_report_print(report);
    } else {
        print_stages(json_object_get(report, "stages"));
        print_plan(cli, json_object_get(report, "plan"));
        json_decref(report);
    }
    return HEFT_OK;
}

static heft_status explain(heft_cli *cli)
{
    heft_make_way_for(heft_flag_value(cli, "html"));
    heft_make_way_for(heft_flag_value(cli, "costs"));
    heft_make_way_for(heft_flag_value(cli, "save"));
    HEFT_TRY(heft_cli_open_model(cli));
    if (heft_has_pictures(cli))
        return explain_pictures(cli);
    HEFT_TRY(heft_refuse_picture_flags(cli, (const char *const[]){"save", NULL}));
    const char *html = heft_flag_value(cli, "html");
    json_t *page = html ? heft_page_create(cli) : NULL;
    heft_status status = heft_samples_visit(cli, explain_sample, page);
    if (status == HEFT_OK && page)
        status = heft_page_write(cli, page, html);
    json_decref(page);
    return status;
}

const heft_command heft_explain_command = {
    .name = "explain",
    .operands = "MODEL [PICTURE_OR_FOLDER...]",
    .summary = "Show each step's kernel, its rivals, and why it was chosen.",
    .min_operands = 1,
    .max_operands = INT_MAX,
    .flags = {heft_input_flags, heft_sample_flags, heft_picture_flags, flags},
    .run = explain,
};
