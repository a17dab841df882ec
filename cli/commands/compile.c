/* heft compile: runs each sample, and saves the choices and packed weights that those needed. */
#include "support/files.h"
#include "support/report.h"
#include "support/samples.h"

static const heft_flag flags[] = {
    {"output", "FILE", "write the plan to FILE, for --plan", 'o'},
    {NULL},
};

static heft_status check_not_the_model(const heft_cli *cli, const char *path)
{
    if (!heft_model_has_file(cli->model, path))
        return HEFT_OK;
    return heft_fail(cli->error, HEFT_BAD_ARGUMENT,
                     "'%s' is a file of the model, which a plan does not replace", path);
}

static heft_status run_samples(heft_cli *cli, heft_compiler *compiler)
{
    heft_samples samples;
    HEFT_TRY(heft_samples_gather(cli, &samples));
    for (int i = 0; i < samples.count; i++) {
        const heft_sample *sample = &samples.items[i];
        heft_status status = heft_inputs_run(cli, &sample->inputs, cli->context);
        if (status != HEFT_OK)
            return sample->name ? heft_within(cli->error, status, "sample '%s'", sample->name)
                                : status;
        HEFT_TRY(heft_compiler_collect(compiler, cli->error));
    }
    return HEFT_OK;
}

static void write_plan(FILE *stream, const void *compiler)
{
    heft_compiler_write(compiler, stream);
}

static void print_tally(const heft_cli *cli, const char *path, const heft_compiler_tally *tally)
{
    if (cli->json) {
        heft_report_print(json_pack("{so si si sI sI}", "file", heft_report_text(path), "plans",
                                    tally->plans, "steps", tally->steps, "weight_bytes",
                                    (json_int_t)tally->weight_bytes, "file_bytes",
                                    (json_int_t)tally->file_bytes));
        return;
    }
    heft_print("%s: %d plan%s, %d step%s, %.1f MB\n", path, tally->plans,
               heft_plural((size_t)tally->plans), tally->steps, heft_plural((size_t)tally->steps),
               (double)tally->file_bytes / 1e6);
}

static heft_status compile_to(heft_cli *cli, const char *path, heft_compiler *compiler)
{
    heft_compiler_tally tally;
    HEFT_TRY(run_samples(cli, compiler));
    HEFT_TRY(heft_compiler_finish(compiler, &tally, cli->error));
    heft_cli_catch_signals(); /* it is nearly done, and stopping now would leave the draft behind */
    HEFT_TRY(heft_write_file(path, write_plan, compiler, cli->error));
    print_tally(cli, path, &tally);
    return HEFT_OK;
}

static heft_status compile(heft_cli *cli)
{
    const char *path = heft_flag_value(cli, "output");
    if (!path || !path[0])
        return heft_fail(cli->error, HEFT_BAD_ARGUMENT, "expected -o FILE, for the plan");
    heft_make_way_for(path);
    HEFT_TRY(heft_cli_open_model(cli));
    HEFT_TRY(check_not_the_model(cli, path));
    heft_compiler *compiler;
    HEFT_TRY(heft_compiler_create(cli->model, &compiler, cli->error));
    heft_status status = compile_to(cli, path, compiler);
    heft_compiler_destroy(compiler);
    return status;
}

const heft_command heft_compile_command = {
    .name = "compile",
    .operands = "MODEL",
    .summary = "Save the choices and packed weights in a plan file, to start faster.",
    .min_operands = 1,
    .max_operands = 1,
    .flags = {flags, heft_input_flags, heft_sample_flags},
    .run = compile,
};
