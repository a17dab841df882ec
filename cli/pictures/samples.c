/* Pictures as samples, prepared as `heft run` would. */
#include "support/samples.h"
#include "pictures/pictures.h"

enum {
    MOST_PICTURES = 48,
    LEAST_BATCHES = 6 /* where the model fixes their size */
};

static heft_words spread_through(const heft_cli *cli, heft_words files)
{
    int64_t most = MOST_PICTURES;
    for (size_t i = 0; i < heft_model_input_count(cli->model); i++) {
        const heft_port *port = heft_model_input(cli->model, i);
        if (port->rank == 4)
            most = heft_max(most, LEAST_BATCHES * heft_min(port->shape[0], files.count));
    }
    int count = (int)heft_min(files.count, most);
    for (int64_t i = 0; i < count; i++)
        files.items[i] = files.items[i * files.count / count];
    files.count = count;
    return files;
}

static int picture_input(const heft_cli *cli, const heft_inputs *inputs)
{
    int index = 0;
    while (heft_model_input(cli->model, (size_t)index)->optional ||
           inputs->values[index].type != HEFT_NO_TYPE)
        index++;
    return index;
}

static heft_status add_item(heft_cli *cli, const heft_inputs *others, const heft_item *item,
                            heft_samples *samples)
{
    int index = picture_input(cli, others);
    const heft_port *port = heft_model_input(cli->model, (size_t)index);
    const heft_tensor *column = &item->columns[0];
    if (port->rank > 0 && port->shape[0] > column->shape[0])
        return HEFT_OK; /* a short last batch */
    heft_inputs inputs = *others;
    inputs.values = heft_cli_need(
        heft_arena_copy(&cli->arena, others->values, (size_t)others->count, sizeof(heft_array)));
    heft_array pixels = heft_array_make(column->type, column->rank, column->shape, column->data);
    HEFT_TRY(heft_array_clone(&pixels, &cli->arena, &inputs.values[index], cli->error));
    samples->items = heft_cli_grow(cli, samples->items, samples->count, sizeof(heft_sample));
    samples->items[samples->count++] = (heft_sample){.inputs = inputs};
    return HEFT_OK;
}

heft_status heft_samples_from_pictures(heft_cli *cli, heft_samples *samples)
{
    heft_inputs others;
    heft_words files;
    *samples = (heft_samples){0};
    HEFT_TRY(heft_inputs_read(cli, &others));
    HEFT_TRY(heft_pictures_list(cli, &files));
    files = spread_through(cli, files);
    HEFT_TRY(heft_pictures_prepare(cli, &others, files));
    HEFT_TRY(heft_stream_open(cli->pipeline, NULL, cli->options, &cli->stream, cli->error));
    for (;;) {
        const heft_item *item;
        HEFT_TRY(heft_stream_next(cli->stream, &item, cli->error));
        if (!item)
            break;
        cli->skipped_inputs |= item->failure != NULL;
        if (item->failure)
            heft_cli_note("skipped %s", heft_skip_reason(&cli->arena, files.items[item->indices[0]],
                                                         item->failure));
        else
            HEFT_TRY(add_item(cli, &others, item, samples));
    }
    if (samples->count == 0)
        return heft_fail(cli->error, HEFT_BAD_INPUT,
                         "too few pictures could be read to make one sample");
    return HEFT_OK;
}
