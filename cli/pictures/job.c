#include "pictures/job.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/json.h"
#include "base/system/clock.h"
#include "pictures/pictures.h"
#include "pipeline/control.h"
#include "support/files.h"
#include "support/report.h"

static const char format_name[] = "heft job";
static const char subfolder_name[] = "heft-unfinished";
static const char record_name[] = "heft-job.json";
static const char names_name[] = "files.txt";
static const char answers_name[] = "results.jsonl";

enum {
    VERSION = 1
};

/* Recording waits for the disk, so a slow one is asked less often. */
static const double record_interval_us = 1e6;
static const double most_time_recording = 0.02;

/* ---- What the results are made from ---- */

static uint64_t add_text(uint64_t digest, const char *text)
{
    return XXH3_64bits_withSeed(text, text ? strlen(text) + 1 : 0, digest);
}

static uint64_t digest_of_texts(const char *const *texts, int64_t count, uint64_t digest)
{
    for (int64_t i = 0; i < count; i++)
        digest = add_text(digest, texts[i]);
    return digest;
}

static uint64_t digest_of_inputs(const heft_inputs *inputs)
{
    uint64_t digest = 0;
    for (const heft_array *value = inputs->values; value < inputs->values + inputs->count;
         value++) {
        digest = add_text(digest, heft_shape_text(value).text);
        if (value->type == HEFT_STRING)
            digest = digest_of_texts(value->data, heft_array_count(value), digest);
        else if (value->type != HEFT_NO_TYPE)
            digest = XXH3_64bits_withSeed(value->data, heft_array_bytes(value), digest);
    }
    return digest;
}

static heft_text digest_text(uint64_t digest)
{
    heft_text result;
    snprintf(result.text, sizeof result.text, "%016" PRIx64, digest);
    return result;
}

/* Records a setting, and gives NULL; or gives the other value that the job has for it. */
static const char *settle(heft_picture_job *self, const char *key, const char *value)
{
    json_t *settings = json_object_get(self->record, "settings");
    const char *before = heft_member_text(settings, key);
    if (!before)
        json_object_set_new(settings, key, heft_report_text(value));
    return before && strcmp(before, value) != 0 ? before : NULL;
}

static heft_status settle_digest(heft_picture_job *self, const char *key, uint64_t digest,
                                 const char *what)
{
    if (!settle(self, key, digest_text(digest).text))
        return HEFT_OK;
    return heft_fail(self->cli->error, HEFT_BAD_INPUT, "it began with %s", what);
}

static heft_status settle_flag(heft_picture_job *self, const char *key, const char *value)
{
    const char *before = settle(self, key, value);
    if (!before)
        return HEFT_OK;
    return heft_fail(self->cli->error, HEFT_BAD_INPUT, "it began with --%s '%s', not '%s'", key,
                     before, value);
}

static heft_status settle_all(heft_picture_job *self, const heft_inputs *inputs, int top)
{
    heft_cli *cli = self->cli;
    int64_t batch = heft_max(heft_pipeline_batch_size(cli->pipeline), 1);
    HEFT_TRY(settle_digest(self, "model", heft_model_digest(cli->model), "another model"));
    HEFT_TRY(settle_digest(self, "input", digest_of_inputs(inputs), "other values for --input"));
    HEFT_TRY(settle_flag(self, "preprocess", heft_pictures_steps_text(cli)));
    HEFT_TRY(settle_digest(self, "seed", heft_pipeline_seed(cli->pipeline), "another seed"));
    HEFT_TRY(settle_flag(self, "batch", heft_cli_format(cli, "%" PRId64, batch)));
    return settle_flag(self, "top", heft_cli_format(cli, "%d", top));
}

static heft_status refuse_to_resume(const heft_picture_job *self, heft_status status)
{
    return heft_within(self->cli->error, status, "cannot resume the job in '%s'", self->folder);
}

bool heft_job_has_classes(const heft_picture_job *self)
{
    return heft_member_text(json_object_get(self->record, "settings"), "labels") != NULL;
}

heft_status heft_job_use_labels(heft_picture_job *self, heft_words labels)
{
    uint64_t digest = digest_of_texts(labels.items, labels.count, 0);
    heft_status status = settle_digest(self, "labels", digest, "other labels");
    return status == HEFT_OK ? status : refuse_to_resume(self, status);
}

/* ---- Opening ---- */

static bool holds(const heft_picture_job *self, const char *folder, const char *name)
{
    return access(heft_path_in(self->cli, folder, name), F_OK) == 0;
}

static heft_status take_folder(heft_picture_job *self)
{
    heft_cli *cli = self->cli;
    HEFT_TRY(heft_make_output_folder(cli, self->folder));
    self->spool.folder = heft_path_in(cli, self->folder, subfolder_name);
    self->record_path = heft_path_in(cli, self->spool.folder, record_name);
    self->lock = open(self->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (self->lock < 0)
        return heft_refuse_file(cli, "write to", self->folder);
    /* Some file systems have no locks, and are used without. */
    if (flock(self->lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return heft_fail(cli->error, HEFT_IO_ERROR, "another job is writing to '%s'", self->folder);
    return HEFT_OK;
}

static heft_status open_lists(heft_picture_job *self)
{
    self->owns_spool = true;
    HEFT_TRY(heft_spool_open(&self->spool, names_name, &self->names));
    return heft_spool_open(&self->spool, answers_name, &self->answers);
}

static heft_status begin(heft_picture_job *self, const heft_inputs *inputs, int top)
{
    heft_cli *cli = self->cli;
    const char *const lists[] = {names_name, answers_name};
    for (int i = 0; i < HEFT_COUNT(lists); i++)
        if (holds(self, self->folder, lists[i]) && !holds(self, self->folder, record_name))
            return heft_fail(cli->error, HEFT_BAD_INPUT,
                             "'%s' is not from a job of heft's, and would be replaced; move it, or "
                             "choose another folder",
                             heft_path_in(cli, self->folder, lists[i]));
    self->record = json_pack("{ss si s{} s{}}", "format", format_name, "version", VERSION,
                             "settings", "sizes");
    self->spool.sizes = json_object_get(self->record, "sizes");
    HEFT_TRY(settle_all(self, inputs, top));
    HEFT_TRY(heft_make_output_folder(cli, self->spool.folder));
    return open_lists(self);
}

static heft_status read_record(heft_picture_job *self, const char *path, const char **names)
{
    heft_error *error = self->cli->error;
    HEFT_TRY(heft_json_read(path, &self->record, error));
    const char *format;
    int version, is_finished;
    if (json_unpack(self->record, "{ss si}", "format", &format, "version", &version) != 0 ||
        strcmp(format, format_name) != 0)
        return heft_fail(error, HEFT_BAD_INPUT, "'%s' is not the record of a job", path);
    if (version != VERSION)
        return heft_fail(error, HEFT_UNSUPPORTED,
                         "its record has version %d, and this heft reads version %d", version,
                         VERSION);
    self->spool.sizes = json_object_get(self->record, "sizes");
    if (json_unpack(self->record, "{s{} s{} sb si si ss s[]}", "settings", "sizes", "finished",
                    &is_finished, "pictures", &self->done, "rows", &self->stacks.rows, "names",
                    names, "outputs") != 0 ||
        self->stacks.rows < 1 || self->stacks.rows > self->done)
        return heft_fail(error, HEFT_BAD_INPUT, "'%s' is damaged", path);
    self->is_finished = is_finished;
    return HEFT_OK;
}

/* Pictures that it has not reached may have come and gone. */
static heft_status check_pictures(heft_picture_job *self, heft_words files, const char *names)
{
    heft_error *error = self->cli->error;
    self->names_digest = digest_of_texts(files.items, heft_min(self->done, files.count), 0);
    if (self->done > files.count || strcmp(digest_text(self->names_digest).text, names) != 0)
        return heft_fail(error, HEFT_BAD_INPUT,
                         "it has done %d picture%s, and the paths given do not begin with those; "
                         "its %s lists them",
                         self->done, heft_plural((size_t)self->done), answers_name);
    if (self->is_finished && self->done < files.count)
        return heft_fail(error, HEFT_BAD_INPUT,
                         "it finished with %d pictures, and now there are %d", self->done,
                         files.count);
    return HEFT_OK;
}

/* Nothing is written until all has been checked. */
static heft_status resume(heft_picture_job *self, const char *folder, const heft_inputs *inputs,
                          heft_words files, int top)
{
    const char *names;
    HEFT_TRY(read_record(self, heft_path_in(self->cli, folder, record_name), &names));
    HEFT_TRY(settle_all(self, inputs, top));
    HEFT_TRY(check_pictures(self, files, names));
    if (self->is_finished)
        return HEFT_OK;
    /* Timed afresh, the pipeline could be split elsewhere, and round otherwise. */
    HEFT_TRY(heft_pictures_restore(self->cli, files, json_object_get(self->record, "pipeline")));
    HEFT_TRY(open_lists(self));
    return heft_stacks_restore(&self->stacks, json_object_get(self->record, "outputs"),
                               self->stacks.rows);
}

heft_status heft_job_open(heft_picture_job *self, heft_cli *cli, const heft_inputs *inputs,
                          heft_words files, int top)
{
    *self = (heft_picture_job){cli, heft_flag_value(cli, "output"), .lock = -1, .spool = {cli},
                               .stacks = {&self->spool}};
    HEFT_TRY(take_folder(self));
    bool resumes = heft_flag_value(cli, "resume");
    self->is_recorded = holds(self, self->spool.folder, record_name);
    if (self->is_recorded && !resumes)
        return heft_fail(cli->error, HEFT_BAD_INPUT,
                         "'%s' holds an unfinished job; go on with --resume, or delete '%s' to "
                         "start again",
                         self->folder, self->spool.folder);
    if (!self->is_recorded && !(resumes && holds(self, self->folder, record_name))) {
        if (resumes)
            heft_cli_note("'%s' holds no job to resume, so this one starts afresh", self->folder);
        return begin(self, inputs, top);
    }
    const char *folder = self->is_recorded ? self->spool.folder : self->folder;
    heft_status status = resume(self, folder, inputs, files, top);
    return status == HEFT_OK ? status : refuse_to_resume(self, status);
}

void heft_job_close(heft_picture_job *self)
{
    heft_spool_close(&self->spool);
    if (self->owns_spool && !self->is_recorded)
        heft_spool_remove(&self->spool);
    json_decref(self->record);
    if (self->lock >= 0)
        close(self->lock);
}

/* ---- Writing ---- */

static void write_name(FILE *stream, const char *path)
{
    for (; *path; path++) {
        if (*path == '\n' || *path == '\r')
            fputs(*path == '\n' ? "\\n" : "\\r", stream);
        else
            fputc(*path, stream);
    }
    fputc('\n', stream);
}

heft_status heft_job_add(heft_picture_job *self, const char *path, const json_t *answer,
                         const heft_results *results)
{
    if (results) {
        HEFT_TRY(heft_stacks_add(&self->stacks, results));
        write_name(self->names, path);
    }
    heft_report_write(self->answers, answer, 0);
    self->names_digest = add_text(self->names_digest, path);
    self->done++;
    return heft_spool_check(&self->spool);
}

static heft_status write_record(heft_picture_job *self)
{
    heft_cli *cli = self->cli;
    heft_stacks_write_headers(&self->stacks);
    HEFT_TRY(heft_spool_sync(&self->spool));
    json_t *progress =
        json_pack("{sb si si ss so}", "finished", self->is_finished, "pictures", self->done, "rows",
                  self->stacks.rows, "names", digest_text(self->names_digest).text, "outputs",
                  heft_stacks_to_json(&self->stacks));
    json_object_update_new(self->record, progress);
    HEFT_TRY(heft_json_write(self->record, self->record_path, cli->error));
    self->is_recorded = true;
    return HEFT_OK;
}

heft_status heft_job_record(heft_picture_job *self)
{
    heft_cli *cli = self->cli;
    if (self->stacks.rows == 0)
        return HEFT_OK;
    if (!json_object_get(self->record, "pipeline")) {
        json_t *saved;
        HEFT_TRY(heft_stream_to_json(cli->stream, &saved, cli->error));
        json_object_set_new(self->record, "pipeline", saved);
    }
    double start_us = heft_now_us();
    HEFT_TRY(write_record(self));
    double end_us = heft_now_us();
    self->next_record_us =
        end_us + fmax(record_interval_us, (end_us - start_us) / most_time_recording);
    return HEFT_OK;
}

heft_status heft_job_record_if_due(heft_picture_job *self)
{
    return heft_now_us() < self->next_record_us ? HEFT_OK : heft_job_record(self);
}

heft_status heft_job_finish(heft_picture_job *self)
{
    heft_cli *cli = self->cli;
    if (!self->is_finished) {
        self->is_finished = true;
        json_object_del(self->record, "pipeline");
        HEFT_TRY(write_record(self));
    }
    if (self->is_recorded) {
        if (holds(self, self->folder, record_name))
            heft_stacks_remove_old_shapes(&self->stacks, self->folder);
        HEFT_TRY(heft_spool_move(&self->spool, self->folder));
        const char *path = heft_path_in(cli, self->folder, record_name);
        if (rename(self->record_path, path) != 0)
            return heft_refuse_file(cli, "write", path);
    }
    self->is_recorded = false;
    self->owns_spool = true;
    return HEFT_OK;
}
