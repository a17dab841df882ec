/* heft verify: the plan against reference kernels on the graph as the file has it.
 *
 * The plan runs first, and each named value that it computes is kept. The reference run then meets
 * those values in the file's order, so the first that differs is where the trouble starts. */
#include <stdio.h>

#include "support/difference.h"
#include "support/report.h"
#include "support/results.h"
#include "support/samples.h"

static const heft_flag flags[] = {
    {"max-error", "E", "the relative L2 error allowed (default: 1e-4; 1e-2 for 16 bits or fewer)"},
    {NULL},
};

/* A value as the plan computed it. */
typedef struct sighting {
    heft_array array;
    const char *name;
    const char *node;
    const char *op;
    const char *engine;
    const char *kernel;
    struct sighting *next; /* of the same name, in a later turn of a loop */
} sighting;

typedef struct sightings {
    sighting *first;
    sighting **end;
} sightings;

typedef struct verifier {
    heft_cli *cli;
    double max_error; /* negative for the defaults */
    heft_model *reference_model;
    heft_context *reference;

    /* The rest is for one sample. */
    heft_table by_name; /* of the sightings not yet compared */
    heft_arena values;  /* their data */
    heft_arena scratch;
    heft_status watching; /* an observer cannot fail a run, so a failure waits here */
    int compared;
    const sighting *culprit;
    double culprit_error;
} verifier;

static bool is_within_limit(const verifier *self, heft_type type, double error)
{
    double fallback = heft_type_bits(type) <= 16 ? 1e-2 : 1e-4;
    return error <= (self->max_error >= 0 ? self->max_error : fallback);
}

/* NULL unless the output is a tensor with a name. */
static const char *output_name(const heft_step_info *step, int index)
{
    const heft_array *array = step->outputs[index];
    return array && heft_type_is(array->type, HEFT_TENSORS) ? heft_step_output_name(step, index)
                                                            : NULL;
}

static heft_status keep_value(verifier *self, const heft_step_info *step, const char *name,
                              const heft_array *array)
{
    heft_cli *cli = self->cli;
    sighting *seen = heft_cli_alloc(cli, 1, sizeof *seen);
    seen->name = heft_cli_format(cli, "%s", name);
    seen->node = heft_cli_format(cli, "%s", step->name);
    seen->op = heft_cli_format(cli, "%s", step->op);
    seen->engine = step->engine;
    seen->kernel = step->kernel;
    HEFT_TRY(heft_array_clone_deep(array, &self->values, &seen->array, cli->error));

    sightings *queue = heft_table_get_name(&self->by_name, name);
    if (!queue) {
        queue = heft_cli_alloc(cli, 1, sizeof *queue);
        queue->end = &queue->first;
        if (!heft_table_put_name(&self->by_name, seen->name, queue))
            return heft_out_of_memory(cli->error);
    }
    *queue->end = seen;
    queue->end = &seen->next;
    return HEFT_OK;
}

static heft_status compare_value(verifier *self, const char *name, const heft_array *array)
{
    sightings *queue = heft_table_get_name(&self->by_name, name);
    const sighting *seen = queue ? queue->first : NULL;
    if (!seen)
        return HEFT_OK;
    queue->first = seen->next;

    heft_array expected;
    heft_arena_reset(&self->scratch);
    HEFT_TRY(heft_array_clone(array, &self->scratch, &expected, self->cli->error));
    double error = heft_difference(&seen->array, &expected);
    self->compared++;
    if (!self->culprit && !is_within_limit(self, expected.type, error)) {
        self->culprit = seen;
        self->culprit_error = error;
    }
    return HEFT_OK;
}

static void keep_step(void *user, const heft_step_info *step)
{
    verifier *self = user;
    for (int i = 0; self->watching == HEFT_OK && i < step->output_count; i++)
        if (output_name(step, i))
            self->watching = keep_value(self, step, output_name(step, i), step->outputs[i]);
}

static void compare_step(void *user, const heft_step_info *step)
{
    verifier *self = user;
    for (int i = 0; self->watching == HEFT_OK && i < step->output_count; i++)
        if (output_name(step, i))
            self->watching = compare_value(self, output_name(step, i), step->outputs[i]);
}

static heft_status run_watched(verifier *self, const heft_inputs *inputs, heft_context *context,
                               heft_step_watcher watcher, heft_results *results)
{
    heft_context_watch_steps(context, &watcher);
    heft_context_seed(context, 0); /* so that both runs draw the same numbers */
    heft_status status = heft_inputs_run(self->cli, inputs, context);
    heft_context_watch_steps(context, NULL);
    HEFT_TRY(status);
    HEFT_TRY(self->watching);
    return heft_results_collect(self->cli, context, results);
}

static heft_status open_reference(verifier *self)
{
    static const heft_named_text settings[] = {
        {"optimize", "off"}, {"force", "reference"}, {"prefer", ""}, {"deny", ""},
        {"tune", "off"},     {"devices", "cpu"},     {"place", ""},  {"plan", "none"}};
    heft_cli *cli = self->cli;
    for (int i = 0; i < HEFT_COUNT(settings); i++)
        HEFT_TRY(heft_options_set(cli->options, settings[i].name, settings[i].text, cli->error));
    HEFT_TRY(heft_cli_load_model(cli, &self->reference_model));
    return heft_context_create(self->reference_model, &self->reference, cli->error);
}

/* ---- Reporting ---- */

static void print_culprit(const verifier *self)
{
    const sighting *seen = self->culprit;
    if (seen)
        heft_print(
            "The first to differ of %d values is '%s', by %.3g, from node '%s' (%s, %s/%s).\n",
            self->compared, seen->name, self->culprit_error, seen->node, seen->op, seen->engine,
            seen->kernel);
    else
        heft_print("All %d values that both runs compute agree.\n", self->compared);
}

static json_t *culprit_json(const verifier *self)
{
    const sighting *seen = self->culprit;
    if (!seen)
        return json_null();
    return json_pack("{so so so ss ss so}", "value", heft_report_text(seen->name), "node",
                     heft_report_text(seen->node), "op", heft_report_text(seen->op), "engine",
                     seen->engine, "kernel", seen->kernel, "error",
                     heft_report_number(self->culprit_error));
}

static heft_status judge(const verifier *self, const heft_sample *sample,
                         const heft_results *actual, const heft_results *expected)
{
    heft_cli *cli = self->cli;
    bool agree = actual->count == expected->count;
    json_t *outputs = json_array();
    for (int i = 0; i < heft_min(actual->count, expected->count); i++) {
        const heft_result *output = &expected->items[i];
        double error = heft_difference(&actual->items[i].array, &output->array);
        bool within = is_within_limit(self, output->array.type, error);
        agree = agree && within;
        json_array_append_new(outputs,
                              json_pack("{so so sb}", "name", heft_report_text(output->name),
                                        "error", heft_report_number(error), "ok", within));
        if (!cli->json)
            heft_print("%s: relative error %.3g, %s\n", output->name, error,
                       within ? "ok" : "too large");
    }
    if (cli->json)
        heft_sample_report(sample,
                           json_pack("{sb sO si so}", "ok", agree, "outputs", outputs, "compared",
                                     self->compared, "first_difference", culprit_json(self)));
    else
        print_culprit(self);
    json_decref(outputs);
    if (!agree)
        return heft_fail(cli->error, HEFT_BAD_MODEL,
                         "the plan's outputs differ from the reference");
    return HEFT_OK;
}

static heft_status compare_runs(heft_cli *cli, const heft_sample *sample, void *user)
{
    verifier *self = user;
    if (!self->reference)
        HEFT_TRY(open_reference(self));
    self->by_name = (heft_table){.arena = &cli->arena};
    heft_arena_reset(&self->values);
    self->compared = 0;
    self->culprit = NULL;

    const heft_inputs *inputs = &sample->inputs;
    heft_results actual, expected;
    HEFT_TRY(run_watched(self, inputs, cli->context,
                         (heft_step_watcher){keep_step, self, .reads_outputs = true}, &actual));
    HEFT_TRY(run_watched(self, inputs, self->reference, (heft_step_watcher){compare_step, self},
                         &expected));
    return judge(self, sample, &actual, &expected);
}

static heft_status verify(heft_cli *cli)
{
    verifier self = {.cli = cli, .max_error = -1};
    HEFT_TRY(heft_flag_number(cli, "max-error", &self.max_error));
    HEFT_TRY(heft_cli_open_model(cli));
    heft_status status = heft_samples_visit(cli, compare_runs, &self);
    heft_arena_release(&self.values);
    heft_context_destroy(self.reference);
    heft_model_close(self.reference_model);
    heft_arena_release(&self.scratch);
    return status;
}

const heft_command heft_verify_command = {
    .name = "verify",
    .operands = "MODEL",
    .summary = "Check the optimised plan against reference kernels on the unoptimised graph.",
    .min_operands = 1,
    .max_operands = 1,
    .flags = {heft_input_flags, heft_sample_flags, flags},
    .run = verify,
};
