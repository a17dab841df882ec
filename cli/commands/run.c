/* heft run: once on tensors, or once for each picture. */
#include <limits.h>

#include "pictures/pictures.h"
#include "support/report.h"
#include "support/results.h"

static const heft_flag flags[] = {
    {"output", "FOLDER", "write each output to FOLDER/NAME.npy", 'o'},
    {"top", "K", "for pictures: print the K best classes (default: 5, for a plain classifier)"},
    {"labels", "FILE", "for pictures: the classes' names, one a line, or JSON with id2label"},
    {"resume", NULL, "for pictures: go on with the unfinished job in the folder of --output"},
    {NULL},
};

static heft_status run_once(heft_cli *cli, const heft_inputs *inputs)
{
    static const char *const own[] = {"top", "labels", "resume", "dim", "shape", NULL};
    HEFT_TRY(heft_refuse_picture_flags(cli, own));
    HEFT_TRY(heft_inputs_run(cli, inputs, cli->context));
    heft_results results;
    HEFT_TRY(heft_results_collect(cli, cli->context, &results));
    const char *folder = heft_flag_value(cli, "output");
    if (folder)
        HEFT_TRY(heft_results_save(cli, &results, folder));
    if (cli->json)
        heft_report_print(json_pack("{so}", "outputs", heft_results_json(&results)));
    else
        heft_results_print(&results, "");
    return HEFT_OK;
}

static heft_status run(heft_cli *cli)
{
    heft_inputs inputs;
    HEFT_TRY(heft_cli_open_model(cli));
    HEFT_TRY(heft_inputs_read(cli, &inputs));
    return heft_has_pictures(cli) ? heft_run_pictures(cli, &inputs) : run_once(cli, &inputs);
}

const heft_command heft_run_command = {
    .name = "run",
    .operands = "MODEL [PICTURE_OR_FOLDER...]",
    .summary = "Run a model on tensors, or on JPEG and PNG pictures.",
    .min_operands = 1,
    .max_operands = INT_MAX,
    .flags = {heft_input_flags, flags, heft_picture_flags, heft_shape_flags},
    .run = run,
};
