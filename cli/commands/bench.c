/* heft bench: how long a model takes. */
#include <stdio.h>
#include <string.h>

#include "base/numbers/text.h"
#include "base/phrase.h"
#include "base/system/clock.h"
#include "base/system/cpu.h"
#include "support/profile.h"
#include "support/report.h"
#include "support/samples.h"

enum {
    MIN_RUNS = 3,
    MAX_RUNS = 100000, /* unless --runs asks for more; the samples count towards peak memory */
    MAX_PROFILED_RUNS = 51
};

static const heft_flag flags[] = {
    {"seconds", "S", "how long to keep running (default: 2)"},
    {"runs", "N", "run this many times instead"},
    {"profile", NULL, "show the time of each step and each operator"},
    {NULL},
};

typedef struct timing {
    double load_us;
    double first_answer_us; /* loading and the first run, but not making the inputs */
    double median_us;
    double p99_us;
    double cpu_us; /* of all threads, for one run */
    int runs;
    int64_t peak_bytes;
    heft_profile profile;
    heft_named_text *gpus; /* each with its hardware */
    int gpu_count;
    const char *gpu_note;   /* why auto did or did not use a GPU; NULL if it has none to try */
    const char *precisions; /* those below the model's that the run used, or "model" */
} timing;

static double cpu_time_us(void)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (double)used.tv_sec * 1e6 + (double)used.tv_nsec * 1e-3;
}

/* 0 if unknown. getrusage would count the process that this one was forked from. */
static int64_t peak_resident_bytes(void)
{
    static const char field[] = "VmHWM:";
    FILE *status = fopen("/proc/self/status", "r");
    if (!status)
        return 0;
    int64_t kibibytes = 0;
    for (char line[256]; kibibytes == 0 && fgets(line, sizeof line, status);)
        if (strncmp(line, field, strlen(field)) == 0)
            kibibytes = heft_leading_integer(line + strlen(field));
    fclose(status);
    return kibibytes * 1024;
}

static heft_status time_loading(heft_cli *cli, timing *result)
{
    double start = heft_now_us();
    HEFT_TRY(heft_cli_open_model(cli));
    result->load_us = heft_now_us() - start;
    return HEFT_OK;
}

static heft_status time_first_answer(heft_cli *cli, const heft_sample *sample, timing *result)
{
    double start = heft_now_us();
    HEFT_TRY(heft_inputs_run(cli, &sample->inputs, cli->context));
    result->first_answer_us = result->load_us + heft_now_us() - start;
    return HEFT_OK;
}

/* Runs `runs` times, or for `seconds` if that is 0. */
static heft_status time_runs(heft_cli *cli, int runs, double seconds, timing *result)
{
    int limit = runs ? runs : MAX_RUNS;
    int least = runs ? runs : MIN_RUNS;
    double *samples = heft_cli_need(heft_arena_data(&cli->arena, (size_t)limit * sizeof *samples));
    double cpu_start = cpu_time_us();
    double now = heft_now_us();
    double deadline = now + seconds * 1e6;
    int count = 0;
    while (count < least || (count < limit && now < deadline)) {
        double start = now;
        HEFT_TRY(heft_context_run(cli->context, cli->error));
        now = heft_now_us();
        samples[count++] = now - start;
    }
    result->runs = count;
    result->cpu_us = (cpu_time_us() - cpu_start) / count;
    result->peak_bytes = peak_resident_bytes();
    result->median_us = heft_quantile(samples, count, 0.5);
    result->p99_us = heft_quantile(samples, count, 0.99);
    return HEFT_OK;
}

static heft_status add_gpu(heft_cli *cli, const char *name, timing *result)
{
    for (int i = 0; i < result->gpu_count; i++)
        if (strcmp(result->gpus[i].name, name) == 0)
            return HEFT_OK;
    result->gpus = heft_cli_grow(cli, result->gpus, result->gpu_count, sizeof *result->gpus);
    heft_named_text *gpu = &result->gpus[result->gpu_count++];
    gpu->name = heft_cli_format(cli, "%s", name);
    return heft_gpu_hardware(name, &gpu->text, cli->error);
}

/* Those that the last run used. */
static heft_status find_gpus(heft_cli *cli, timing *result)
{
    heft_status status = HEFT_OK;
    result->gpus = NULL;
    result->gpu_count = 0;
    json_t *plan = heft_cli_need(heft_context_explain_json(cli->context));
    const json_t *steps = json_object_get(plan, "steps");
    for (size_t i = 0; status == HEFT_OK && i < json_array_size(steps); i++) {
        const char *name = heft_member_text(json_array_get(steps, i), "device");
        if (strcmp(name, HEFT_CPU_NAME) != 0)
            status = add_gpu(cli, name, result);
    }
    json_decref(plan);
    return status;
}

static const char *find_gpu_note(heft_cli *cli)
{
    json_t *plan = heft_cli_need(heft_context_explain_json(cli->context));
    const char *note = heft_member_text(plan, "gpu");
    note = note ? heft_cli_format(cli, "%s", note) : NULL;
    json_decref(plan);
    return note;
}

static const char *find_precisions(heft_cli *cli)
{
    heft_phrase list = {&cli->arena};
    json_t *plan = heft_cli_need(heft_context_explain_json(cli->context));
    const json_t *steps = json_object_get(plan, "steps");
    for (size_t i = 0; i < json_array_size(steps); i++) {
        const char *name =
            json_string_value(json_object_get(json_array_get(steps, i), "precision"));
        if (name && !(list.text && strstr(list.text, name)))
            heft_phrase_add(&list, "%s%s", list.text ? ", " : "", name);
    }
    json_decref(plan);
    return list.text ? list.text : heft_precision_names[HEFT_PRECISION_MODEL];
}

static void print_text(const heft_cli *cli, const timing *result)
{
    const heft_settings *settings = heft_model_settings(cli->model);
    for (int i = 0; i < result->gpu_count; i++)
        heft_print("device        %s: %s\n", result->gpus[i].name, result->gpus[i].text);
    heft_print("device        cpu: %s, %s, %d thread%s\n", heft_cpu_info()->model,
               heft_isa_name((heft_isa)settings->isa), settings->threads,
               heft_plural((size_t)settings->threads));
    if (result->gpu_note)
        heft_print("GPU           %s\n", result->gpu_note);
    heft_print("precision     %s\n",
               strcmp(result->precisions, "model") ? result->precisions : "the model's");
    heft_print("first answer  %s, of which loading %s\n",
               heft_duration_text(result->first_answer_us).text,
               heft_duration_text(result->load_us).text);
    heft_print("median        %s over %d runs\n", heft_duration_text(result->median_us).text,
               result->runs);
    heft_print("p99           %s\n", heft_duration_text(result->p99_us).text);
    heft_print("in copies     %s a run\n", heft_duration_text(result->profile.copies_us).text);
    heft_print("CPU time      %s a run\n", heft_duration_text(result->cpu_us).text);
    heft_print("peak memory   %.1f MB\n", (double)result->peak_bytes / 1e6);
    if (heft_flag_value(cli, "profile"))
        heft_profile_print(&result->profile);
}

static void print_json(const heft_cli *cli, const heft_sample *sample, const timing *result)
{
    const heft_settings *settings = heft_model_settings(cli->model);
    json_t *devices = json_array();
    for (int i = 0; i < result->gpu_count; i++)
        json_array_append_new(devices, json_string(result->gpus[i].name));
    json_array_append_new(devices, json_string(HEFT_CPU_NAME));
    json_t *report = json_pack("{so ss si ss}", "devices", devices, "isa",
                               heft_isa_name((heft_isa)settings->isa), "threads", settings->threads,
                               "precision", result->precisions);
    if (result->gpu_note)
        json_object_set_new(report, "gpu", json_string(result->gpu_note));
    json_object_set_new(report, "load_us", json_real(result->load_us));
    json_object_set_new(report, "first_answer_us", json_real(result->first_answer_us));
    json_object_set_new(report, "runs", json_integer(result->runs));
    json_object_set_new(report, "median_us", json_real(result->median_us));
    json_object_set_new(report, "p99_us", json_real(result->p99_us));
    json_object_set_new(report, "copies_us", json_real(result->profile.copies_us));
    json_object_set_new(report, "cpu_us", json_real(result->cpu_us));
    json_object_set_new(report, "peak_bytes", json_integer(result->peak_bytes));
    if (heft_flag_value(cli, "profile"))
        heft_profile_add_json(&result->profile, report);
    heft_sample_report(sample, report);
}

typedef struct benchmark {
    int runs; /* 0 to go by `seconds` */
    double seconds;
    timing result;
    bool model_has_run;
} benchmark;

static heft_status bench_sample(heft_cli *cli, const heft_sample *sample, void *user)
{
    benchmark *self = user;
    timing *result = &self->result;
    /* A model that has run has packed its weights, which a first answer must pay for. */
    if (self->model_has_run)
        HEFT_TRY(time_loading(cli, result));
    self->model_has_run = true;
    HEFT_TRY(time_first_answer(cli, sample, result));
    HEFT_TRY(time_runs(cli, self->runs, self->seconds, result));
    HEFT_TRY(find_gpus(cli, result));
    result->gpu_note = find_gpu_note(cli);
    result->precisions = find_precisions(cli);
    /* Watching slows a run, so it has runs of its own. */
    int watched = heft_flag_value(cli, "profile") ? MAX_PROFILED_RUNS : MIN_RUNS;
    HEFT_TRY(heft_profile_take(cli, (int)heft_min(watched, result->runs), &result->profile));
    if (cli->json)
        print_json(cli, sample, result);
    else
        print_text(cli, result);
    return HEFT_OK;
}

static heft_status bench(heft_cli *cli)
{
    benchmark self = {.seconds = 2};
    HEFT_TRY(heft_flag_count(cli, "runs", 1, &self.runs));
    HEFT_TRY(heft_flag_number(cli, "seconds", &self.seconds));
    HEFT_TRY(time_loading(cli, &self.result));
    return heft_samples_visit(cli, bench_sample, &self);
}

const heft_command heft_bench_command = {
    .name = "bench",
    .operands = "MODEL",
    .summary = "Measure a model's speed and memory, on given or made-up inputs.",
    .min_operands = 1,
    .max_operands = 1,
    .flags = {heft_input_flags, heft_sample_flags, flags},
    .run = bench,
};
