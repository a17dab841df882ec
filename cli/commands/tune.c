/* heft tune: measures kernels on all samples together, and stores the results. */
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/system/clock.h"
#include "pictures/pictures.h"
#include "support/report.h"
#include "support/samples.h"

/* ---- Progress ---- */

/* A terminal has one line, which is rewritten. Anything else gets a new line now and then. */
static const double terminal_interval_us = 1e5;
static const double log_interval_us = 5e6;

typedef struct meter {
    bool on_terminal;
    double start_us;
    double next_us;
} meter;

static int show_progress(void *user, const heft_progress *progress)
{
    meter *self = user;
    double now = heft_now_us();
    if (progress->total > 0 && now >= self->next_us) {
        self->next_us = now + (self->on_terminal ? terminal_interval_us : log_interval_us);
        char line[160];
        snprintf(line, sizeof line, "%.0f s, %d of %d steps done%s%s", (now - self->start_us) / 1e6,
                 progress->done, progress->total, progress->step[0] ? "; measuring " : "",
                 progress->step);
        if (self->on_terminal)
            heft_cli_status(line);
        else
            heft_cli_note("%s", line);
    }
    return heft_cli_is_asked_to_stop();
}

/* ---- Reporting ---- */

static void print_layers(const json_t *layers)
{
    for (int precision = HEFT_PRECISION_COUNT - 1; precision >= 0; precision--) {
        const char *name = heft_precision_names[precision];
        size_t count = 0;
        for (size_t i = 0; i < json_array_size(layers); i++)
            count += strcmp(heft_member_text(json_array_get(layers, i), "precision"), name) == 0;
        if (count > 0)
            heft_print("in %-9s %zu layer%s\n", precision ? name : "float32", count,
                       heft_plural(count));
    }
    for (size_t i = 0; i < json_array_size(layers); i++) {
        const json_t *layer = json_array_get(layers, i);
        if (strcmp(heft_member_text(layer, "precision"),
                   heft_precision_names[HEFT_PRECISION_MODEL]) == 0)
            heft_print("               %s\n", heft_member_text(layer, "node"));
    }
}

static void print_tolerance(const json_t *spent)
{
    double before = heft_member_number(spent, "before_us");
    double after = heft_member_number(spent, "after_us");
    heft_print("precisions   %s, %.2f times as fast as in float32\n",
               heft_duration_text(after).text, before / after);
    heft_print("error        %.2g when calibrating, %.2g on the samples held out\n",
               heft_member_number(spent, "calibration_error"),
               heft_member_number(spent, "check_error"));
    print_layers(json_object_get(spent, "layers"));
    putchar('\n');
}

static void print_report(const json_t *report)
{
    if (json_object_get(report, "tolerance"))
        print_tolerance(json_object_get(report, "tolerance"));
    double measured = heft_member_number(report, "measured");
    heft_print("measured     %.0f step%s in %.1f s\n", measured, heft_plural((size_t)measured),
               heft_member_number(report, "seconds"));
    heft_print("known before %.0f\n", heft_member_number(report, "reused"));
    double unmeasured = heft_member_number(report, "unmeasured");
    if (unmeasured > 0)
        heft_print("left         %.0f; tune again to go on, or raise --tune-budget\n", unmeasured);
    double failures = heft_member_number(report, "failures");
    if (failures > 0)
        heft_print("ruled out    %.0f candidate%s; `heft explain` says why\n", failures,
                   heft_plural((size_t)failures));

    const json_t *outcomes = json_object_get(report, "gpu");
    for (size_t i = 0; i < json_array_size(outcomes); i++)
        heft_print("GPU          %s\n", json_string_value(json_array_get(outcomes, i)));

    double before = heft_member_number(report, "before_us");
    double after = heft_member_number(report, "after_us");
    if (before > 0 && after > 0) {
        heft_print("before       %s, by estimates\n", heft_duration_text(before).text);
        heft_print("after        %s, %.2f times as fast\n", heft_duration_text(after).text,
                   before / after);
    } else {
        puts("There were no new plans to compare.");
    }
}

static heft_status tune_samples(heft_cli *cli, const heft_samples *samples, heft_context **contexts)
{
    bool has_guessed_sizes = false;
    for (int i = 0; i < samples->count; i++) {
        has_guessed_sizes |= samples->items[i].inputs.has_guessed_sizes;
        HEFT_TRY(heft_context_create(cli->model, &contexts[i], cli->error));
        HEFT_TRY(heft_inputs_set(cli, &samples->items[i].inputs, contexts[i]));
    }
    heft_cli_catch_signals();
    meter progress = {isatty(STDERR_FILENO), heft_now_us()};
    const char *text;
    heft_status status =
        heft_tune(contexts, (size_t)samples->count, show_progress, &progress, &text, cli->error);
    HEFT_TRY(heft_inputs_advise(cli, has_guessed_sizes, status));
    heft_cli_clear_status();
    if (cli->json) {
        heft_report_write_text(stdout, text, strlen(text));
        putchar('\n');
    } else {
        json_t *report = json_loads(text, 0, NULL);
        print_report(report);
        json_decref(report);
    }
    return HEFT_OK;
}

static heft_status gather(heft_cli *cli, heft_samples *samples)
{
    bool has_folder = heft_flag_value(cli, "samples");
    if (heft_has_pictures(cli) && has_folder)
        return heft_fail(cli->error, HEFT_BAD_ARGUMENT,
                         "give either pictures or --samples, not both");
    if (heft_has_pictures(cli))
        return heft_samples_from_pictures(cli, samples);
    HEFT_TRY(heft_refuse_picture_flags(cli, (const char *const[]){NULL}));
    if (heft_model_settings(cli->model)->tolerance > 0 && !has_folder)
        return heft_fail(cli->error, HEFT_BAD_ARGUMENT,
                         "--tolerance needs real inputs to measure the error on; give --samples "
                         "FOLDER, or pictures");
    return heft_samples_gather(cli, samples);
}

static heft_status tune(heft_cli *cli)
{
    heft_samples samples;
    HEFT_TRY(heft_cli_open_model(cli));
    HEFT_TRY(gather(cli, &samples));
    heft_context **contexts = heft_cli_alloc(cli, (size_t)samples.count, sizeof(heft_context *));
    heft_status status = tune_samples(cli, &samples, contexts);
    for (int i = 0; i < samples.count; i++)
        heft_context_destroy(contexts[i]);
    return status;
}

const heft_command heft_tune_command = {
    .name = "tune",
    .operands = "MODEL [PICTURE|FOLDER ...]",
    .summary = "Measure which kernels are fastest here, and store that for later runs.",
    .min_operands = 1,
    .max_operands = INT_MAX,
    .flags = {heft_input_flags, heft_sample_flags, heft_picture_flags},
    .run = tune,
};
