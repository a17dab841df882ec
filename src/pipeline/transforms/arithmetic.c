/* rescale, normalize and cast. Arithmetic is in float32, in the order that their nodes have. */
#include <math.h>

#include "base/numbers/arith.h"
#include "graph/build.h"
#include "pipeline/transforms/transform.h"

/* ---- rescale ---- */

enum {
    FACTOR,
    SHIFT
};

static float number_of(const heft_transform *step, int parameter)
{
    return (float)step->arguments[parameter].numbers[0];
}

static heft_status describe_rescale(const heft_transform *step, heft_cell *cell, heft_error *error)
{
    HEFT_TRY(heft_cell_expect_numbers(cell, error));
    heft_cell_note_range(cell);
    if (isfinite(cell->white)) {
        cell->black = cell->black * number_of(step, FACTOR) + number_of(step, SHIFT);
        cell->white = cell->white * number_of(step, FACTOR) + number_of(step, SHIFT);
    }
    cell->array.type = HEFT_FLOAT32;
    return HEFT_OK;
}

static heft_status rescale(const heft_transform *step, heft_cell *cell, uint64_t seed,
                           heft_error *error)
{
    (void)seed;
    HEFT_TRY(heft_begin_float_step(step, cell, error));
    float *values = cell->array.data;
    float factor = number_of(step, FACTOR);
    float shift = number_of(step, SHIFT);
    int64_t count = heft_array_count(&cell->array);
    for (int64_t i = 0; i < count; i++)
        values[i] = values[i] * factor + shift;
    return HEFT_OK;
}

static void emit_rescale(const heft_transform *step, heft_emission *emission)
{
    heft_node *before = emission->before;
    heft_emit_as_float(emission);
    heft_value *factor = heft_emit_scalar(before, HEFT_FLOAT32, number_of(step, FACTOR));
    emission->x = heft_emit2(before, "Mul", emission->x, factor);
    if (number_of(step, SHIFT) != 0)
        emission->x = heft_emit2(before, "Add", emission->x,
                                 heft_emit_scalar(before, HEFT_FLOAT32, number_of(step, SHIFT)));
}

const heft_transform_kind heft_rescale_transform = {
    .name = "rescale",
    .parameters = {{"factor", HEFT_NUMBER, "1/255"}, {"shift", HEFT_NUMBER, "0"}},
    .apply = rescale,
    .describe = describe_rescale,
    .emit = emit_rescale,
};

/* ---- normalize ---- */

enum {
    MEAN,
    DEVIATION,
    PATTERN = 48 /* a multiple of any number of channels, and of any vector's lanes */
};

static heft_status check_normalize(const heft_transform *step, heft_error *error)
{
    const heft_argument *deviation = &step->arguments[DEVIATION];
    for (int i = 0; i < deviation->count; i++)
        if ((float)deviation->numbers[i] == 0)
            return heft_fail(error, HEFT_BAD_ARGUMENT, "std cannot be 0");
    return HEFT_OK;
}

static heft_status describe_normalize(const heft_transform *step, heft_cell *cell,
                                      heft_error *error)
{
    HEFT_TRY(heft_cell_expect_numbers(cell, error));
    int64_t channels = cell->array.rank ? cell->array.dims[heft_channel_axis(cell)] : 1;
    for (int i = MEAN; i <= DEVIATION; i++)
        if (step->arguments[i].count != 1 && step->arguments[i].count != channels)
            return heft_fail(error, HEFT_BAD_ARGUMENT,
                             "%s has %d numbers, but the shape is %s, with channels %s",
                             step->kind->parameters[i].name, step->arguments[i].count,
                             heft_shape_text(&cell->array).text,
                             cell->channels_first ? "first" : "last");
    cell->array.type = HEFT_FLOAT32;
    cell->has_own_range = true;
    cell->black = -INFINITY;
    cell->white = INFINITY;
    return HEFT_OK;
}

/* The values' channels cycle through `period` of them, starting at `first`. */
static void normalize_run(const heft_transform *step, float *restrict values, int64_t count,
                          int first, int period)
{
    float means[PATTERN];
    float deviations[PATTERN];
    for (int i = 0; i < PATTERN; i++) {
        means[i] = (float)heft_number_for(&step->arguments[MEAN], first + i % period);
        deviations[i] = (float)heft_number_for(&step->arguments[DEVIATION], first + i % period);
    }
    for (; count > 0; count -= PATTERN, values += PATTERN) {
        int length = count < PATTERN ? (int)count : PATTERN;
        for (int i = 0; i < length; i++)
            values[i] = (values[i] - means[i]) / deviations[i];
    }
}

static heft_status normalize(const heft_transform *step, heft_cell *cell, uint64_t seed,
                             heft_error *error)
{
    (void)seed;
    HEFT_TRY(heft_begin_float_step(step, cell, error));
    int channels = (int)heft_max(step->arguments[MEAN].count, step->arguments[DEVIATION].count);
    int planes = cell->channels_first ? channels : 1;
    int64_t length = heft_array_count(&cell->array) / planes;
    for (int plane = 0; plane < planes; plane++)
        normalize_run(step, heft_array_at(&cell->array, plane * length), length, plane,
                      channels / planes);
    return HEFT_OK;
}

static heft_value *emit_by_channel(const heft_emission *emission, const heft_argument *argument)
{
    float numbers[HEFT_MAX_NUMBERS];
    for (int i = 0; i < argument->count; i++)
        numbers[i] = (float)argument->numbers[i];
    int rank = emission->like->channels_first ? 3 : argument->count > 1;
    heft_array list =
        heft_array_make(HEFT_FLOAT32, rank, (int64_t[]){argument->count, 1, 1}, numbers);
    return heft_emit_constant(emission->before, &list);
}

static void emit_normalize(const heft_transform *step, heft_emission *emission)
{
    heft_emit_as_float(emission);
    heft_value *centred = heft_emit2(emission->before, "Sub", emission->x,
                                     emit_by_channel(emission, &step->arguments[MEAN]));
    emission->x = heft_emit2(emission->before, "Div", centred,
                             emit_by_channel(emission, &step->arguments[DEVIATION]));
}

const heft_transform_kind heft_normalize_transform = {
    .name = "normalize",
    .parameters = {{"mean", HEFT_NUMBERS, NULL}, {"std", HEFT_NUMBERS, "1"}},
    .check = check_normalize,
    .apply = normalize,
    .describe = describe_normalize,
    .emit = emit_normalize,
};

/* ---- cast ---- */

static const char *const type_words[] = {"float32", "float16", "float64",  "uint8", "int8",
                                         "int32",   "int64",   "bfloat16", NULL};
static const heft_type types[] = {HEFT_FLOAT32, HEFT_FLOAT16, HEFT_FLOAT64, HEFT_UINT8,
                                  HEFT_INT8,    HEFT_INT32,   HEFT_INT64,   HEFT_BFLOAT16};

static heft_type target_of(const heft_transform *step)
{
    return types[step->arguments[0].word];
}

static heft_status describe_cast(const heft_transform *step, heft_cell *cell, heft_error *error)
{
    HEFT_TRY(heft_cell_expect_numbers(cell, error));
    heft_cell_note_range(cell);
    cell->array.type = target_of(step);
    return HEFT_OK;
}

/* The nearest that the type holds; 0 for a NaN. */
static int64_t nearest_whole(const heft_array *from, int64_t index, heft_type type)
{
    int bits = heft_type_bits(type) - heft_type_is(type, HEFT_SIGNED);
    int64_t most = (int64_t)((UINT64_C(1) << bits) - 1);
    int64_t least = heft_type_is(type, HEFT_SIGNED) ? -most - 1 : 0;
    if (heft_type_is(from->type, HEFT_SIGNED))
        return heft_clamp(heft_get_int(from, index), least, most);
    double value = rint(heft_get(from, index));
    if (isnan(value))
        return 0;
    if (value >= (double)most || value <= (double)least)
        return value > 0 ? most : least;
    return heft_type_is(from->type, HEFT_FLOATS) ? (int64_t)value : heft_get_int(from, index);
}

static heft_status cast(const heft_transform *step, heft_cell *cell, uint64_t seed,
                        heft_error *error)
{
    (void)seed;
    if (target_of(step) == HEFT_FLOAT32)
        return heft_begin_float_step(step, cell, error);
    heft_cell result = *cell;
    HEFT_TRY(describe_cast(step, &result, error));
    HEFT_TRY(heft_cell_allocate(&result.array, error));
    bool whole = heft_type_is(result.array.type, HEFT_INTEGERS);
    for (int64_t i = heft_array_count(&cell->array) - 1; i >= 0; i--) {
        if (whole)
            heft_put_int(&result.array, i, nearest_whole(&cell->array, i, result.array.type));
        else
            heft_put(&result.array, i, heft_get(&cell->array, i));
    }
    heft_cell_release(cell);
    *cell = result;
    return HEFT_OK;
}

static void emit_cast(const heft_transform *step, heft_emission *emission)
{
    emission->x = heft_emit_cast(emission->before, emission->x, target_of(step));
}

static const char *object_to_cast(const heft_transform *step)
{
    return heft_type_is(target_of(step), HEFT_FLOATS) ? NULL : "could round otherwise on a device";
}

const heft_transform_kind heft_cast_transform = {
    .name = "cast",
    .parameters = {{"type", HEFT_WORD, NULL, type_words}},
    .apply = cast,
    .describe = describe_cast,
    .emit = emit_cast,
    .objection = object_to_cast,
};
