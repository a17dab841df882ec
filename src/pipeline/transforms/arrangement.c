/* swap_channels, to_chw and random_flip, which only move elements. */
#include <string.h>

#include "base/numbers/random.h"
#include "graph/build.h"
#include "pipeline/transforms/transform.h"

static heft_status describe_unchanged(const heft_transform *step, heft_cell *cell,
                                      heft_error *error)
{
    (void)step;
    return heft_cell_expect_picture(cell, error);
}

static heft_status reverse(heft_cell *cell, int axis, heft_error *error)
{
    heft_array view = cell->array;
    view.data = heft_array_at(&view, (view.dims[axis] - 1) * view.strides[axis]);
    view.strides[axis] = -view.strides[axis];
    return heft_cell_copy(cell, &view, error);
}

static heft_value *emit_reversed(const heft_emission *emission, int axis)
{
    return heft_emit_slice(emission->before, emission->x, axis + 1, -1, INT64_MIN, -1);
}

/* ---- swap_channels ---- */

static heft_status swap_channels(const heft_transform *step, heft_cell *cell, uint64_t seed,
                                 heft_error *error)
{
    (void)seed;
    HEFT_TRY(describe_unchanged(step, cell, error));
    return reverse(cell, heft_channel_axis(cell), error);
}

static void emit_swap_channels(const heft_transform *step, heft_emission *emission)
{
    (void)step;
    emission->x = emit_reversed(emission, heft_channel_axis(emission->like));
}

const heft_transform_kind heft_swap_channels_transform = {
    .name = "swap_channels",
    .apply = swap_channels,
    .describe = describe_unchanged,
    .emit = emit_swap_channels,
};

/* ---- to_chw ---- */

static heft_status describe_to_chw(const heft_transform *step, heft_cell *cell, heft_error *error)
{
    HEFT_TRY(describe_unchanged(step, cell, error));
    if (cell->channels_first)
        return heft_fail(error, HEFT_BAD_ARGUMENT, "the channels are first already");
    const int64_t *dims = cell->array.dims;
    heft_set_shape(&cell->array, 3, (int64_t[]){dims[2], dims[0], dims[1]});
    heft_make_dense(&cell->array);
    cell->channels_first = true;
    return HEFT_OK;
}

/* Inlined with a constant size, so that each memcpy is one move. */
static inline void split_channels(char *restrict to, const char *restrict from, int64_t pixels,
                                  int64_t channels, size_t size)
{
    for (int64_t channel = 0; channel < channels; channel++)
        for (int64_t pixel = 0; pixel < pixels; pixel++, to += size)
            memcpy(to, from + (size_t)(pixel * channels + channel) * size, size);
}

static heft_status to_chw(const heft_transform *step, heft_cell *cell, uint64_t seed,
                          heft_error *error)
{
    (void)seed;
    heft_cell result = *cell;
    HEFT_TRY(describe_to_chw(step, &result, error));
    HEFT_TRY(heft_cell_allocate(&result.array, error));
    int64_t pixels = heft_dims_product(&cell->array, 0, 2);
    int64_t channels = cell->array.dims[2];
    size_t size = heft_element_size(&cell->array);
    if (size == 1)
        split_channels(result.array.data, cell->array.data, pixels, channels, 1);
    else if (size == sizeof(float))
        split_channels(result.array.data, cell->array.data, pixels, channels, sizeof(float));
    else
        split_channels(result.array.data, cell->array.data, pixels, channels, size);
    heft_cell_release(cell);
    *cell = result;
    return HEFT_OK;
}

static void emit_to_chw(const heft_transform *step, heft_emission *emission)
{
    (void)step;
    emission->x = heft_emit_transpose(emission->before, emission->x, 4, (int64_t[]){0, 3, 1, 2});
}

const heft_transform_kind heft_to_chw_transform = {
    .name = "to_chw",
    .apply = to_chw,
    .describe = describe_to_chw,
    .emit = emit_to_chw,
};

/* ---- random_flip ---- */

enum {
    DIRECTION,
    CHANCE
};

static const char *const directions[] = {"vertical", "horizontal", NULL};

static heft_status check_flip(const heft_transform *step, heft_error *error)
{
    double chance = step->arguments[CHANCE].numbers[0];
    if (chance >= 0 && chance <= 1)
        return HEFT_OK;
    return heft_fail(error, HEFT_BAD_ARGUMENT, "p is %g; expected 0 to 1", chance);
}

static void draw_flip(const heft_transform *step, const heft_cell *cell, uint64_t seed,
                      float *draws)
{
    (void)cell;
    draws[0] = heft_random_unit(&seed) < step->arguments[CHANCE].numbers[0];
}

static int flipped_axis(const heft_transform *step, const heft_cell *cell)
{
    return heft_row_axis(cell) + step->arguments[DIRECTION].word;
}

static heft_status flip(const heft_transform *step, heft_cell *cell, uint64_t seed,
                        heft_error *error)
{
    HEFT_TRY(describe_unchanged(step, cell, error));
    float flips;
    draw_flip(step, cell, seed, &flips);
    return flips != 0 ? reverse(cell, flipped_axis(step, cell), error) : HEFT_OK;
}

static void emit_flip(const heft_transform *step, heft_emission *emission)
{
    heft_value *draws = heft_emit_draws(emission, 0, 1, 3, (int64_t[]){1, 1, 1});
    heft_value *flips = heft_emit_cast(emission->before, draws, HEFT_BOOL);
    heft_value *flipped = emit_reversed(emission, flipped_axis(step, emission->like));
    emission->x = heft_emit3(emission->before, "Where", flips, flipped, emission->x);
}

const heft_transform_kind heft_random_flip_transform = {
    .name = "random_flip",
    .parameters = {{"direction", HEFT_WORD, "horizontal", directions}, {"p", HEFT_NUMBER, "0.5"}},
    .check = check_flip,
    .apply = flip,
    .describe = describe_unchanged,
    .emit = emit_flip,
    .draw_count = 1,
    .draw = draw_flip,
};
