/* The table of transforms, and what they share. */
#include "graph/build.h"
#include "pipeline/transforms/transform.h"

/* clang-format off */
const heft_transform_kind *const heft_transform_kinds[] = {
    &heft_decode_transform,
    &heft_resize_transform,
    &heft_center_crop_transform,
    &heft_random_crop_transform,
    &heft_letterbox_transform,
    &heft_rescale_transform,
    &heft_normalize_transform,
    &heft_cast_transform,
    &heft_swap_channels_transform,
    &heft_to_chw_transform,
    &heft_random_flip_transform,
    &heft_random_color_transform,
    &heft_random_sharpness_transform,
    NULL,
};
/* clang-format on */

const char *heft_why_host_only(const heft_transform *step)
{
    if (!step->kind || !step->kind->emit)
        return "runs only on the host";
    return step->kind->objection ? step->kind->objection(step) : NULL;
}

heft_status heft_cell_expect_numbers(const heft_cell *cell, heft_error *error)
{
    if (heft_type_is(cell->array.type, HEFT_REALS))
        return HEFT_OK;
    return heft_fail(error, HEFT_BAD_ARGUMENT, "it needs numbers, and the column holds %s%s",
                     heft_type_name(cell->array.type),
                     cell->array.type == HEFT_STRING ? "; decode comes first" : "");
}

heft_status heft_cell_expect_picture(const heft_cell *cell, heft_error *error)
{
    HEFT_TRY(heft_cell_expect_numbers(cell, error));
    if (cell->array.rank == 3 && heft_array_count(&cell->array) > 0)
        return HEFT_OK;
    return heft_fail(error, HEFT_BAD_ARGUMENT,
                     "it needs a picture of height x width x channels, and the shape is %s",
                     heft_shape_text(&cell->array).text);
}

heft_status heft_begin_float_step(const heft_transform *step, heft_cell *cell, heft_error *error)
{
    heft_cell described = *cell;
    HEFT_TRY(step->kind->describe(step, &described, error));
    HEFT_TRY(heft_cell_make_float(cell, error));
    described.array = cell->array;
    *cell = described;
    return HEFT_OK;
}

void heft_emit_as_float(heft_emission *emission)
{
    if (emission->like->array.type != HEFT_FLOAT32)
        emission->x = heft_emit_cast(emission->before, emission->x, HEFT_FLOAT32);
}

heft_value *heft_emit_slice(heft_node *before, heft_value *x, int axis, int64_t start, int64_t end,
                            int64_t step)
{
    heft_value *inputs[] = {x, heft_emit_ints(before, 1, &start), heft_emit_ints(before, 1, &end),
                            heft_emit_ints(before, 1, &(int64_t){axis}),
                            heft_emit_ints(before, 1, &step)};
    return heft_node_output(heft_emit_node(before, "Slice", 5, inputs), 0);
}

heft_value *heft_emit_draws(const heft_emission *emission, int first, int count, int rank,
                            const int64_t *dims)
{
    int64_t shape[HEFT_MAX_RANK] = {-1};
    for (int axis = 0; axis < rank; axis++)
        shape[axis + 1] = dims[axis];
    heft_value *own =
        heft_emit_slice(emission->before, emission->draws, 1, first, first + count, 1);
    return heft_emit_reshape(emission->before, own, rank + 1, shape);
}
