/* Runs a model on pictures, and reports on each in order. */
#include "pictures/pictures.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/system/clock.h"
#include "pictures/job.h"
#include "pictures/progress.h"
#include "pipeline/control.h"
#include "support/classes.h"
#include "support/report.h"

typedef struct picture_run {
    heft_cli *cli;
    heft_words files;
    int top;
    heft_classes classes;
    bool has_sought_classes;
    heft_picture_job *job; /* NULL unless the outputs are saved */

    int done;    /* pictures that have been reported on, from the first */
    int skipped; /* of those */
    /* By picture: why it is left out, until its turn. A stream says so ahead of earlier batches. */
    char **failures;
    heft_arena scratch; /* for one picture */
} picture_run;

/* ---- One picture ---- */

static void print_classes(const json_t *top)
{
    for (size_t i = 0; i < json_array_size(top); i++) {
        const json_t *entry = json_array_get(top, i);
        const json_t *score = json_object_get(entry, "score");
        const char *label = json_string_value(json_object_get(entry, "label"));
        int index = (int)json_integer_value(json_object_get(entry, "index"));
        heft_print("  %5.1f%%  ", json_is_real(score) ? 100 * json_real_value(score) : NAN);
        if (label)
            heft_print("%s (%d)\n", label, index);
        else
            heft_print("class %d\n", index);
    }
}

static heft_status seek_classes(picture_run *self, const heft_results *results)
{
    heft_cli *cli = self->cli;
    self->has_sought_classes = true;
    bool has_flag = heft_flag_value(cli, "top") || heft_flag_value(cli, "labels");
    /* A job goes on as it began, so that all of its lines have one form. */
    bool is_resumed = self->job && self->job->stacks.rows > 0;
    if (is_resumed && !heft_job_has_classes(self->job))
        return HEFT_OK;
    HEFT_TRY(heft_classes_find(cli, results, has_flag || is_resumed, &self->classes));
    if (self->classes.output)
        return self->job ? heft_job_use_labels(self->job, self->classes.labels) : HEFT_OK;
    if (has_flag && !is_resumed)
        return heft_fail(cli->error, HEFT_BAD_INPUT,
                         "--top and --labels need an output with a score for each class, and "
                         "the model has none; without them, its outputs are printed");
    return HEFT_OK;
}

/* The outputs that the classes do not stand for, nor a stack if `leaves_out_stacks`. */
static heft_results other_outputs(picture_run *self, const heft_results *results,
                                  bool leaves_out_stacks)
{
    const heft_result *scores = heft_classes_scores(&self->classes, results);
    heft_results rest = {heft_cli_need(
        heft_arena_alloc(&self->scratch, (size_t)results->count, sizeof(heft_result)))};
    for (const heft_result *each = results->items; each < results->items + results->count; each++)
        if (each != scores && !(leaves_out_stacks && heft_can_stack(&each->array)))
            rest.items[rest.count++] = *each;
    return rest;
}

/* Gives up the reference. `results` is NULL for a picture that is skipped. */
static heft_status deliver(picture_run *self, json_t *answer, const heft_results *results)
{
    const char *path = self->files.items[self->done];
    heft_status status = self->job ? heft_job_add(self->job, path, answer, results) : HEFT_OK;
    if (status == HEFT_OK && self->cli->json) {
        heft_report_print(json_incref(answer));
    } else if (status == HEFT_OK && results) {
        heft_print("%s\n", path);
        print_classes(json_object_get(answer, "top"));
        heft_results rest = other_outputs(self, results, false);
        heft_results_print(&rest, "  ");
    }
    json_decref(answer);
    heft_arena_reset(&self->scratch);
    self->done++;
    return status;
}

static heft_status report_results(picture_run *self, const heft_results *results)
{
    if (!self->has_sought_classes)
        HEFT_TRY(seek_classes(self, results));
    const heft_result *scores = heft_classes_scores(&self->classes, results);
    json_t *top = scores ? heft_classes_rank(&self->classes, &scores->array, self->top) : NULL;
    json_t *file = heft_report_text(self->files.items[self->done]);
    heft_results rest = other_outputs(self, results, self->job != NULL);
    bool needs_json = self->job || self->cli->json;
    json_t *outputs = needs_json && rest.count > 0 ? heft_results_json(&rest) : NULL;
    return deliver(self, json_pack("{so so* so*}", "file", file, "top", top, "outputs", outputs),
                   results);
}

/* Reports each failure whose turn has come. */
static heft_status report_failures(picture_run *self)
{
    while (self->done < self->files.count && self->failures[self->done]) {
        const char *path = self->files.items[self->done];
        const char *reason = heft_skip_reason(&self->scratch, path, self->failures[self->done]);
        heft_cli_note("skipped: %s", reason);
        json_t *answer =
            json_pack("{so so}", "file", heft_report_text(path), "error", heft_report_text(reason));
        heft_free(self->failures[self->done]);
        self->failures[self->done] = NULL;
        self->skipped++;
        HEFT_TRY(deliver(self, answer, NULL));
    }
    return HEFT_OK;
}

/* ---- One batch ---- */

/* Narrows an output to one picture's part, which keeps the batch axis. */
static heft_status take_row(picture_run *self, const heft_item *item, size_t row, const char *name,
                            heft_tensor *tensor)
{
    if (tensor->type == HEFT_MAP || tensor->rank == 0 ||
        tensor->shape[0] != (int64_t)item->sample_count)
        return heft_fail(self->cli->error, HEFT_BAD_INPUT,
                         "output '%s' has no row for each picture of a batch, so the model must "
                         "take them one at a time, as with --batch 1",
                         name);
    int64_t *shape = heft_cli_need(
        heft_arena_copy(&self->scratch, tensor->shape, (size_t)tensor->rank, sizeof *shape));
    shape[0] = 1;
    const heft_array part = heft_array_make(tensor->type, tensor->rank, shape, NULL);
    size_t bytes = tensor->type == HEFT_SEQUENCE ? sizeof(heft_tensor) : heft_array_bytes(&part);
    tensor->shape = shape;
    if (bytes > 0)
        tensor->data = (char *)tensor->data + row * bytes;
    return HEFT_OK;
}

static heft_status report_row(picture_run *self, const heft_item *item, size_t row)
{
    bool is_batched = heft_pipeline_batch_size(self->cli->pipeline) > 1;
    heft_results results = {0};
    size_t first = item->column_count - heft_model_output_count(self->cli->model);
    for (size_t i = first; i < item->column_count; i++) {
        heft_tensor tensor = item->columns[i];
        if (is_batched)
            HEFT_TRY(take_row(self, item, row, item->names[i], &tensor));
        heft_results_add(&results, &self->scratch, item->names[i], &tensor);
    }
    return report_results(self, &results);
}

static heft_status report_item(picture_run *self, const heft_item *item)
{
    if (item->failure) {
        self->failures[item->indices[0]] = heft_cli_need(heft_strdup(item->failure));
        HEFT_TRY(report_failures(self));
    }
    for (size_t row = 0; !item->failure && row < item->sample_count; row++) {
        HEFT_TRY(report_row(self, item, row));
        HEFT_TRY(report_failures(self));
    }
    if (fflush(stdout) != 0 || ferror(stdout))
        return heft_fail(self->cli->error, HEFT_IO_ERROR, "cannot write the results: %s",
                         strerror(errno));
    return self->job ? heft_job_record_if_due(self->job) : HEFT_OK;
}

/* ---- All pictures ---- */

static heft_status next_item(picture_run *self, const heft_item **item)
{
    heft_cli *cli = self->cli;
    if (heft_cli_is_asked_to_stop())
        return heft_fail(cli->error, HEFT_CANCELLED, "stopped after %d of %d pictures", self->done,
                         self->files.count);
    heft_status status = heft_stream_next(cli->stream, item, cli->error);
    if (status == HEFT_OK)
        return HEFT_OK;
    const char *where =
        heft_stream_sample_count(cli->stream) == 1 ? "" : "the batch that starts at ";
    return heft_within(cli->error, status, "%s%s", where, self->files.items[self->done]);
}

static heft_status run_stream(picture_run *self, heft_meter *meter)
{
    while (self->done < self->files.count) {
        const heft_item *item;
        heft_status status = next_item(self, &item);
        if (status != HEFT_OK && self->job)
            HEFT_TRY(heft_job_record(self->job));
        HEFT_TRY(status);
        double start_us = heft_now_us();
        heft_meter_make_room(meter);
        HEFT_TRY(report_item(self, item));
        meter->writing_us += heft_now_us() - start_us;
        heft_meter_show(meter, self->done);
    }
    if (self->skipped == self->files.count)
        return heft_fail(self->cli->error, HEFT_BAD_INPUT, "no picture could be read");
    return self->job ? heft_job_finish(self->job) : HEFT_OK;
}

static heft_status run_the_rest(picture_run *self, const heft_inputs *inputs)
{
    heft_cli *cli = self->cli;
    int skipped_before = self->skipped;
    HEFT_TRY(heft_pictures_open(cli, inputs, self->done));
    heft_cli_catch_signals();
    heft_meter meter = heft_meter_start(self->done, self->files.count);
    HEFT_TRY(run_stream(self, &meter));
    heft_meter_close(&meter, cli->stream, self->skipped - skipped_before);
    return HEFT_OK;
}

static heft_status run_job(picture_run *self, const heft_inputs *inputs)
{
    heft_picture_job *job = self->job;
    HEFT_TRY(heft_job_open(job, self->cli, inputs, self->files, self->top));
    self->done = job->done;
    self->skipped = job->done - job->stacks.rows;
    if (job->done > 0)
        heft_cli_note("%d of %d pictures are done already, with %d skipped", self->done,
                      self->files.count, self->skipped);
    if (self->done == self->files.count)
        return heft_job_finish(job);
    heft_status status = run_the_rest(self, inputs);
    if (status != HEFT_OK && job->is_recorded)
        heft_error_append(self->cli->error, "; '%s' keeps what is finished, for --resume",
                          job->spool.folder);
    return status;
}

heft_status heft_run_pictures(heft_cli *cli, const heft_inputs *inputs)
{
    heft_picture_job job;
    picture_run self = {cli, .top = 5, .job = heft_flag_value(cli, "output") ? &job : NULL};
    if (heft_flag_value(cli, "resume") && !self.job)
        return heft_fail(cli->error, HEFT_BAD_ARGUMENT, "--resume needs the job's folder, as -o");
    HEFT_TRY(heft_flag_count(cli, "top", 1, &self.top));
    HEFT_TRY(heft_pictures_list(cli, &self.files));
    HEFT_TRY(heft_pictures_prepare(cli, inputs, self.files));
    self.failures = heft_cli_alloc(cli, (size_t)self.files.count, sizeof *self.failures);

    heft_status status = self.job ? run_job(&self, inputs) : run_the_rest(&self, inputs);
    cli->skipped_inputs = self.skipped > 0;
    if (self.job)
        heft_job_close(&job);
    for (int i = self.done; i < self.files.count; i++)
        heft_free(self.failures[i]);
    heft_arena_release(&self.scratch);
    return status;
}
