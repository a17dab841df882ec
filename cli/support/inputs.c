#include "support/inputs.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/numbers/text.h"
#include "base/system/file.h"
#include "io/npy/npy.h"

const heft_flag heft_input_flags[] = {
    {"input", "NAME=FILE", "an input, as .npy or .pb; a model's only input needs no NAME=", 'i'},
    {"custom-ops", "FILE", "a library of custom operators that was built for ONNX Runtime"},
    {NULL},
};

const heft_flag heft_shape_flags[] = {
    {"dim", "NAME=SIZE", "the size of a named free dimension"},
    {"shape", "INPUT=SHAPE", "the whole shape of an input, as in image=1x3x224x224"},
    {NULL},
};

static const heft_port *port_at(const heft_cli *cli, int index)
{
    return heft_model_input(cli->model, (size_t)index);
}

int heft_only_required_input(const heft_cli *cli)
{
    int found = -1;
    int required = 0;
    for (int i = 0; port_at(cli, i); i++) {
        if (!port_at(cli, i)->optional) {
            found = i;
            required++;
        }
    }
    return required == 1 ? found : -1;
}

static heft_status refuse_name(heft_cli *cli, const char *word)
{
    if (!strchr(word, '='))
        heft_error_set(cli->error, HEFT_BAD_INPUT, "'%s' does not start with NAME=", word);
    else
        heft_error_set(cli->error, HEFT_BAD_INPUT, "the model has no input named '%.*s'",
                       (int)strcspn(word, "="), word);
    heft_error_append(cli->error, "; its inputs are:");
    heft_model_info info;
    HEFT_TRY(heft_model_get_info(cli->model, &cli->arena, &info, cli->error));
    for (int i = 0; i < info.plain_input_count; i++)
        heft_error_append(cli->error, "%s '%s'", i ? "," : "", port_at(cli, i)->name);
    return HEFT_BAD_INPUT;
}

/* Splits NAME=VALUE. Either part may hold an equals sign, so the model's names decide where.
 * What starts with none of them is taken whole, if it has no such sign or is a file's path. */
static heft_status split_input(heft_cli *cli, const char *word, int *index, const char **value)
{
    bool may_be_bare = !strchr(word, '=') || access(word, F_OK) == 0;
    *index = may_be_bare ? heft_only_required_input(cli) : -1;
    *value = word;
    for (int i = 0; port_at(cli, i); i++) {
        const char *name = port_at(cli, i)->name;
        size_t length = strlen(name);
        if (strncmp(word, name, length) == 0 && word[length] == '=' && word + length >= *value) {
            *index = i;
            *value = word + length + 1;
        }
    }
    return *index >= 0 ? HEFT_OK : refuse_name(cli, word);
}

/* ---- Dimensions ---- */

static void learn_dim(heft_cli *cli, heft_inputs *inputs, const char *name, int64_t size)
{
    int64_t *stored = heft_cli_alloc(cli, 1, sizeof *stored);
    *stored = size;
    if (!heft_table_put_name(&inputs->dims, name, stored))
        heft_cli_need(NULL);
}

void heft_inputs_learn_dims(heft_cli *cli, heft_inputs *inputs, const heft_port *port,
                            const heft_array *shape)
{
    for (int axis = 0; port->rank == shape->rank && axis < port->rank; axis++) {
        const char *name = port->dim_names[axis];
        if (name[0] && !heft_table_get_name(&inputs->dims, name))
            learn_dim(cli, inputs, name, shape->dims[axis]);
    }
}

/* Reads sizes joined by x. False if that is not what the text holds. */
static bool parse_sizes(const char *text, heft_array *shape)
{
    shape->rank = 0;
    for (bool more = *text != '\0'; more; more = *text++ == 'x') {
        if (shape->rank == HEFT_MAX_RANK || !heft_scan_digits(&text, &shape->dims[shape->rank++]))
            return false;
        if (*text && *text != 'x')
            return false;
    }
    return true;
}

static heft_status check_dim_name(heft_cli *cli, const char *wanted)
{
    heft_table listed = {.arena = &cli->arena};
    heft_error_set(cli->error, HEFT_BAD_INPUT, "no input has a dimension named '%s'; ", wanted);
    for (int i = 0; port_at(cli, i); i++) {
        for (int axis = 0; axis < port_at(cli, i)->rank; axis++) {
            const char *name = port_at(cli, i)->dim_names[axis];
            if (!name[0] || heft_table_get_name(&listed, name))
                continue;
            if (strcmp(name, wanted) == 0)
                return HEFT_OK;
            heft_error_append(cli->error, "%s'%s'", listed.count ? ", " : "the names are ", name);
            heft_table_put_name(&listed, name, &listed);
        }
    }
    if (listed.count == 0)
        heft_error_append(cli->error, "none has a name, so use --shape");
    return HEFT_BAD_INPUT;
}

static heft_status read_dim(heft_cli *cli, heft_inputs *inputs, const char *word)
{
    const char *equals = strrchr(word, '=');
    heft_array size;
    if (!equals || !parse_sizes(equals + 1, &size) || size.rank != 1)
        return heft_fail(cli->error, HEFT_BAD_ARGUMENT,
                         "--dim is '%s'; expected a name and a size, as in length=128", word);
    const char *name = heft_cli_format(cli, "%.*s", (int)(equals - word), word);
    HEFT_TRY(check_dim_name(cli, name));
    learn_dim(cli, inputs, name, size.dims[0]);
    return HEFT_OK;
}

static heft_status read_shape(heft_cli *cli, heft_inputs *inputs, const char *word)
{
    int index;
    const char *sizes;
    HEFT_TRY(split_input(cli, word, &index, &sizes));
    heft_array *shape = heft_cli_alloc(cli, 1, sizeof *shape);
    if (!parse_sizes(sizes, shape))
        return heft_fail(cli->error, HEFT_BAD_ARGUMENT,
                         "--shape is '%s'; expected up to %d sizes, as in image=1x3x224x224", word,
                         HEFT_MAX_RANK);
    shape->type = port_at(cli, index)->type;
    inputs->shapes[index] = shape;
    heft_inputs_learn_dims(cli, inputs, port_at(cli, index), shape);
    return HEFT_OK;
}

heft_status heft_inputs_shape(heft_cli *cli, const heft_inputs *inputs, int index,
                              heft_array *shape)
{
    const heft_port *port = port_at(cli, index);
    if (inputs->shapes[index]) {
        *shape = *inputs->shapes[index];
        return HEFT_OK;
    }
    if (port->rank < 0 || port->rank > HEFT_MAX_RANK)
        return heft_fail(cli->error, HEFT_BAD_INPUT,
                         "the model declares no usable shape for input '%s'; give one with --shape",
                         port->name);
    *shape = (heft_array){.type = port->type, .rank = port->rank};
    for (int axis = 0; axis < port->rank; axis++) {
        const int64_t *known = heft_table_get_name(&inputs->dims, port->dim_names[axis]);
        shape->dims[axis] = port->shape[axis] < 0 && known ? *known : port->shape[axis];
    }
    return HEFT_OK;
}

/* ---- Files ---- */

static heft_status parse_tensor(heft_cli *cli, const char *path, const heft_file *file,
                                heft_array *array)
{
    if (heft_is_npy(file->bytes, file->size))
        return heft_npy_read(file->bytes, file->size, &cli->arena, array, cli->error);
    const char *suffix = strrchr(path, '.');
    if (suffix && strcmp(suffix, ".pb") == 0)
        return heft_read_tensor_proto(file->bytes, file->size, &cli->arena, array, cli->error);
    return heft_fail(cli->error, HEFT_BAD_INPUT,
                     "%s; expected a NumPy .npy file, or an ONNX tensor in a .pb file",
                     file->size == 0 ? "the file is empty" : "unknown format");
}

static heft_status read_input(heft_cli *cli, heft_inputs *inputs, const char *word)
{
    int index;
    const char *path;
    HEFT_TRY(split_input(cli, word, &index, &path));
    heft_array *value = &inputs->values[index];
    if (value->type != HEFT_NO_TYPE)
        return heft_fail(cli->error, HEFT_BAD_ARGUMENT, "input '%s' is given twice",
                         port_at(cli, index)->name);
    heft_file file;
    HEFT_TRY(heft_file_read(path, &file, cli->error));
    heft_status status = parse_tensor(cli, path, &file, value);
    heft_file_close(&file);
    if (status != HEFT_OK)
        return heft_within(cli->error, status, "%s", path);
    heft_inputs_learn_dims(cli, inputs, port_at(cli, index), value);
    return HEFT_OK;
}

static heft_status read_each(heft_cli *cli, heft_inputs *inputs, heft_words words,
                             heft_status (*read)(heft_cli *, heft_inputs *, const char *))
{
    for (int i = 0; i < words.count; i++)
        HEFT_TRY(read(cli, inputs, words.items[i]));
    return HEFT_OK;
}

heft_status heft_inputs_read_words(heft_cli *cli, heft_words dims, heft_words files,
                                   heft_inputs *inputs)
{
    size_t count = heft_model_input_count(cli->model);
    *inputs = (heft_inputs){
        .values = heft_cli_alloc(cli, count, sizeof(heft_array)),
        .shapes = heft_cli_alloc(cli, count, sizeof(heft_array *)),
        .dims = {.arena = &cli->arena},
        .count = (int)count,
    };
    HEFT_TRY(read_each(cli, inputs, dims, read_dim));
    HEFT_TRY(read_each(cli, inputs, heft_flag_values(cli, "shape"), read_shape));
    return read_each(cli, inputs, files, read_input);
}

heft_status heft_inputs_read(heft_cli *cli, heft_inputs *inputs)
{
    return heft_inputs_read_words(cli, heft_flag_values(cli, "dim"), heft_flag_values(cli, "input"),
                                  inputs);
}

heft_status heft_inputs_advise(heft_cli *cli, bool has_guessed_sizes, heft_status status)
{
    bool may_be_sizes =
        status == HEFT_BAD_INPUT || status == HEFT_BAD_MODEL || status == HEFT_OUT_OF_MEMORY;
    if (has_guessed_sizes && may_be_sizes)
        heft_error_append(cli->error, "; some sizes were guessed: set them with --dim or --shape");
    return status;
}

heft_status heft_inputs_set(heft_cli *cli, const heft_inputs *inputs, heft_context *context)
{
    for (int i = 0; i < inputs->count; i++) {
        const heft_array *value = &inputs->values[i];
        heft_tensor tensor = {
            .data = value->data, .type = value->type, .rank = value->rank, .shape = value->dims};
        const heft_tensor *given = value->type != HEFT_NO_TYPE ? &tensor : NULL;
        HEFT_TRY(heft_context_set_input(context, port_at(cli, i)->name, given, cli->error));
    }
    return HEFT_OK;
}

heft_status heft_inputs_run(heft_cli *cli, const heft_inputs *inputs, heft_context *context)
{
    HEFT_TRY(heft_inputs_set(cli, inputs, context));
    heft_status status = heft_context_run(context, cli->error);
    return heft_inputs_advise(cli, inputs->has_guessed_sizes, status);
}
