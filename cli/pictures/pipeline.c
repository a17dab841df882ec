/* The pipeline that takes pictures to a model. */
#include <inttypes.h>
#include <string.h>

#include "base/json.h"
#include "pictures/pictures.h"
#include "pipeline/control.h"
#include "support/report.h"

/* A GPU needs a batch to fill it. On the CPU, one picture's values are likelier to stay cached. */
enum {
    BATCH_FOR_A_GPU = 8
};

/* ---- The model's input ---- */

static bool is_channel_count(int64_t size)
{
    return size == 1 || size == 3;
}

/* False unless the shape is a picture's, with or without a batch axis. */
static bool read_axes(const heft_array *shape, heft_picture_input *input)
{
    if (shape->rank != 3 && shape->rank != 4)
        return false;
    const int64_t *dims = shape->dims + shape->rank - 3;
    /* Some exporters leave even the channels free. ONNX's convolutions have them first. */
    bool unstated = shape->rank == 4 && dims[0] < 0 && !is_channel_count(dims[2]);
    input->channels_first = unstated || is_channel_count(dims[0]);
    int64_t channels = unstated ? 3 : dims[input->channels_first ? 0 : 2];
    input->channels = (int)channels;
    input->batch = shape->rank == 4 ? shape->dims[0] : 0;
    input->height = dims[input->channels_first];
    input->width = dims[input->channels_first + 1];
    return is_channel_count(channels);
}

static heft_status find_unfed(heft_cli *cli, const heft_inputs *inputs, int *index)
{
    *index = -1;
    for (int i = 0; i < inputs->count; i++) {
        const heft_port *port = heft_model_input(cli->model, (size_t)i);
        if (port->optional || inputs->values[i].type != HEFT_NO_TYPE)
            continue;
        if (*index >= 0)
            return heft_fail(cli->error, HEFT_BAD_INPUT,
                             "neither input '%s' nor '%s' has a value; give all but the one for "
                             "pictures with --input",
                             heft_model_input(cli->model, (size_t)*index)->name, port->name);
        *index = i;
    }
    if (*index < 0)
        return heft_fail(cli->error, HEFT_BAD_INPUT, "the model has no input left for pictures");
    return HEFT_OK;
}

static heft_status find_input(heft_cli *cli, const heft_inputs *inputs, heft_picture_input *input)
{
    int index;
    heft_array shape;
    HEFT_TRY(find_unfed(cli, inputs, &index));
    HEFT_TRY(heft_inputs_shape(cli, inputs, index, &shape));
    const heft_port *port = input->port = heft_model_input(cli->model, (size_t)index);
    if (read_axes(&shape, input) &&
        (port->type == HEFT_UINT8 || heft_type_is(port->type, HEFT_FLOATS)))
        return HEFT_OK;
    return heft_fail(cli->error, HEFT_BAD_INPUT,
                     "input '%s' is %s %s, which is no picture; expected floats or uint8, NCHW or "
                     "NHWC, with 1 or 3 channels. Give a tensor with --input, or settle free "
                     "dimensions with --shape",
                     port->name, heft_type_name(port->type), heft_shape_text(&shape).text);
}

/* ---- Batches ---- */

/* Whether the model says that each output has a row for each picture, and nothing else has one. */
static bool is_made_for_batches(const heft_cli *cli, const heft_port *input)
{
    if (input->rank < 1 || !input->dim_names[0][0] || heft_only_required_input(cli) < 0)
        return false;
    for (size_t i = 0; i < heft_model_output_count(cli->model); i++) {
        const heft_port *output = heft_model_output(cli->model, i);
        if (!heft_type_is(output->type, HEFT_TENSORS) || output->rank < 1 ||
            strcmp(output->dim_names[0], input->dim_names[0]) != 0)
            return false;
    }
    return true;
}

static heft_status settle_batch(heft_cli *cli, const heft_picture_input *input)
{
    bool gains = heft_model_has_gpu(cli->model) && is_made_for_batches(cli, input->port);
    /* A tolerance is checked on each sample, and should hold for each picture. */
    bool calibrates =
        cli->command == &heft_tune_command && heft_model_settings(cli->model)->tolerance > 0;
    int size = gains && !calibrates ? BATCH_FOR_A_GPU : 1;
    int64_t saved_size = heft_pipeline_batch_size(cli->pipeline);
    if (saved_size > 0)
        size = (int)saved_size;
    HEFT_TRY(heft_flag_count(cli, "batch", 1, &size));
    int64_t taken = input->batch < 0 ? size : heft_max(input->batch, 1);
    if (taken != size && heft_flag_value(cli, "batch"))
        heft_cli_note("warning: ignoring --batch, since the model takes %" PRId64
                      " picture%s at a time",
                      taken, heft_plural((size_t)taken));
    if (saved_size > 0)
        heft_pipeline_set_batch_size(cli->pipeline, taken);
    else if (input->batch != 0)
        HEFT_TRY(heft_pipeline_batch(cli->pipeline, taken, false, NULL, cli->error));
    return HEFT_OK;
}

/* ---- The pipeline ---- */

static heft_status begin(heft_cli *cli, heft_words files)
{
    heft_pipeline_destroy(cli->pipeline);
    HEFT_TRY(heft_pipeline_create(0, &cli->pipeline, cli->error));
    const heft_tensor paths = {.data = (void *)files.items,
                               .type = HEFT_STRING,
                               .rank = 1,
                               .shape = (const int64_t[]){files.count}};
    return heft_pipeline_add_tensor(cli->pipeline, "image", &paths, cli->error);
}

heft_status heft_pictures_restore(heft_cli *cli, heft_words files, json_t *saved)
{
    HEFT_TRY(begin(cli, files));
    HEFT_TRY(heft_pipeline_from_json(cli->pipeline, saved, cli->error));
    int index;
    const char *stage = heft_pipeline_reordering_stage(cli->pipeline, &index);
    if (stage)
        return heft_fail(cli->error, HEFT_UNSUPPORTED,
                         "the command runs each picture once and in order, which stage %d, a "
                         "%s, does not",
                         index + 1, stage);
    return HEFT_OK;
}

/* NULL unless the file holds a saved pipeline. Whatever else it is, its reader reports on. */
static json_t *read_saved(const char *path)
{
    json_t *root;
    heft_error ignored;
    if (!path || !heft_names_a_file(path) || heft_json_read(path, &root, &ignored) != HEFT_OK)
        return NULL;
    if (json_object_get(root, "format") && json_object_get(root, "stages"))
        return root;
    json_decref(root);
    return NULL;
}

static heft_status add_stages(heft_cli *cli, const heft_picture_input *input, heft_words files,
                              const char **origin)
{
    const char *given = heft_flag_value(cli, "preprocess");
    json_t *saved = read_saved(given);
    if (saved) {
        *origin = heft_cli_format(cli, " (from %s)", given);
        heft_status status = heft_pictures_restore(cli, files, saved);
        json_decref(saved);
        return status == HEFT_OK ? status : heft_within(cli->error, status, "%s", given);
    }
    const char *steps;
    HEFT_TRY(heft_picture_steps(cli, input, &steps, origin));
    HEFT_TRY(begin(cli, files));
    return heft_pipeline_map(cli->pipeline, steps, NULL, NULL, 0, HEFT_OFFLOAD_UNSET, cli->error);
}

const char *heft_pictures_steps_text(heft_cli *cli)
{
    return heft_cli_need((void *)heft_pipeline_steps_text(cli->pipeline, &cli->arena));
}

heft_status heft_pictures_prepare(heft_cli *cli, const heft_inputs *inputs, heft_words files)
{
    heft_picture_input input;
    const char *origin;
    HEFT_TRY(find_input(cli, inputs, &input));
    HEFT_TRY(add_stages(cli, &input, files, &origin));
    HEFT_TRY(settle_batch(cli, &input));
    heft_cli_note("preprocessing for '%s': %s%s", input.port->name, heft_pictures_steps_text(cli),
                  origin);
    return HEFT_OK;
}

heft_status heft_pictures_open(heft_cli *cli, const heft_inputs *inputs, int first)
{
    heft_pipeline_end_batches_at_new_shapes(cli->pipeline);
    heft_pipeline_skip_to(cli->pipeline, first);
    return heft_stream_open_with(cli->pipeline, cli->model, inputs->values, NULL, &cli->stream,
                                 cli->error);
}

const char *heft_skip_reason(heft_arena *arena, const char *path, const char *failure)
{
    /* Only the step that reads a file knows its path. */
    static const char reading[] = "decode: ";
    if (strncmp(failure, reading, strlen(reading)) == 0)
        failure += strlen(reading);
    path = heft_escaped(arena, path);
    if (strstr(failure, path))
        return failure;
    return heft_cli_need(heft_arena_printf(arena, "%s: %s", path, failure));
}
