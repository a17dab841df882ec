/* Makes up inputs that a model is likely to accept, going by the conventions of their names and by
 * the graph's use of them. The rules are listed in docs/command-line.md. */
#include <ctype.h>
#include <string.h>

#include "base/numbers/random.h"
#include "support/inputs.h"

enum {
    SEQUENCE_LENGTH = 128,
    SIGNAL_LENGTH = 512,
    PICTURE_SIDE = 224,
    SAMPLE_RATE = 16000
};

/* Whether a word of the name starts with `start`. Words end at punctuation or before a capital. */
static bool has_word(const char *name, const char *start)
{
    for (const char *at = name; (at = strcasestr(at, start)); at++)
        if (at == name || !isalpha((uint8_t)at[-1]) || isupper((uint8_t)at[0]))
            return true;
    return false;
}

/* ---- Shapes ---- */

/* The axes before `axis` have their sizes already. */
static int64_t guess_size(const heft_array *shape, int axis, const char *name)
{
    if (has_word(name, "past") && !strchr(name, '+'))
        return 0;
    if (has_word(name, "seq") || has_word(name, "len"))
        return SEQUENCE_LENGTH;
    bool follows_layers = axis == 1 && shape->rank == 3 && shape->dims[0] > 1;
    if (axis == 0 || follows_layers || has_word(name, "batch"))
        return 1;
    if (shape->rank == 4) {
        bool channels_last = shape->dims[3] == 1 || shape->dims[3] == 3;
        return axis == 1 && !channels_last ? 3 : PICTURE_SIDE;
    }
    bool is_signal = shape->rank == 2 && heft_type_is(shape->type, HEFT_FLOATS);
    return is_signal ? SIGNAL_LENGTH : SEQUENCE_LENGTH;
}

static void guess_shape(heft_inputs *inputs, const heft_port *port, heft_array *shape)
{
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis] < 0) {
            shape->dims[axis] = guess_size(shape, axis, port->dim_names[axis]);
            inputs->has_guessed_sizes = true;
        }
    }
}

/* ---- Values ---- */

typedef struct range {
    int64_t low;
    int64_t high; /* included */
} range;

static range guess_range(const heft_cli *cli, int index, const char *name, heft_type type)
{
    if (has_word(name, "mask"))
        return (range){1, 1};
    if (type == HEFT_BOOL || has_word(name, "type") || has_word(name, "segment"))
        return (range){0, 0};
    if (strcasecmp(name, "sr") == 0 || has_word(name, "rate"))
        return (range){SAMPLE_RATE, SAMPLE_RATE};
    if (has_word(name, "len") || has_word(name, "size"))
        return (range){1, 1};

    int64_t rows = heft_model_rows_indexed_by(cli->model, (size_t)index);
    int magnitude_bits = heft_type_bits(type) - heft_type_is(type, HEFT_SIGNED);
    int64_t largest = (INT64_C(1) << heft_min(magnitude_bits, 62)) - 1;
    if (rows > 0)
        return (range){0, heft_min(rows - 1, largest)};
    return (range){0, heft_type_bits(type) <= 8 ? largest : 1};
}

static void fill_integers(const heft_cli *cli, int index, const char *name, const heft_array *array,
                          uint64_t *random)
{
    range values = guess_range(cli, index, name, array->type);
    bool counts = has_word(name, "position") && array->rank > 0;
    int64_t count = heft_array_count(array);
    for (int64_t i = 0; i < count; i++) {
        int64_t value = counts ? i % array->dims[array->rank - 1]
                               : heft_random_between(random, values.low, values.high);
        heft_put_int(array, i, value);
    }
}

/* Other floats are positive, which suits roots and logarithms. A signal is centred on zero: its
 * filters would cancel an offset, and leave the rounding errors of that in their quiet bands. */
static void fill_floats(const heft_cli *cli, int index, const char *name, const heft_array *array,
                        uint64_t *random)
{
    bool is_signal = array->rank <= 3 && heft_model_filters_input(cli->model, (size_t)index);
    double low = is_signal ? -1 : 0;
    bool is_mask = has_word(name, "mask");
    int64_t count = heft_array_count(array);
    for (int64_t i = 0; i < count; i++)
        heft_put(array, i, is_mask ? 1 : low + (1 - low) * heft_random_unit(random));
}

static heft_status make_up(heft_cli *cli, heft_inputs *inputs, int index)
{
    const heft_port *port = heft_model_input(cli->model, (size_t)index);
    if (!heft_type_is(port->type, HEFT_REALS))
        return heft_fail(cli->error, HEFT_BAD_INPUT,
                         "cannot make up a %s for input '%s'; give one with --input",
                         port->type_name, port->name);
    heft_array *array = &inputs->values[index];
    HEFT_TRY(heft_inputs_shape(cli, inputs, index, array));
    guess_shape(inputs, port, array);
    heft_inputs_learn_dims(cli, inputs, port, array);
    HEFT_TRY(heft_check_shape(array, cli->error));
    HEFT_TRY(heft_array_allocate(array, &cli->arena, cli->error));

    uint64_t random = (uint64_t)index;
    if (heft_type_is(port->type, HEFT_FLOATS))
        fill_floats(cli, index, port->name, array, &random);
    else
        fill_integers(cli, index, port->name, array, &random);
    heft_cli_note("made up input '%s': %s %s", port->name, heft_type_name(array->type),
                  heft_shape_text(array).text);
    return HEFT_OK;
}

heft_status heft_inputs_make_up(heft_cli *cli, heft_inputs *inputs)
{
    for (int i = 0; i < inputs->count; i++) {
        bool wanted = !heft_model_input(cli->model, (size_t)i)->optional || inputs->shapes[i];
        if (wanted && inputs->values[i].type == HEFT_NO_TYPE)
            HEFT_TRY(make_up(cli, inputs, i));
    }
    return HEFT_OK;
}
