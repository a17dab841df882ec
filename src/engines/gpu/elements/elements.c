#include "engines/gpu/elements/elements.h"

#include <string.h>

#include "graph/walk.h"

_Static_assert((int)GRID_RANK == (int)HEFT_MAX_RANK, "a grid holds any array's axes");

/* Granlund and Montgomery's method: the multiplier has 33 bits, of which the top one is implied. */
grid_divisor heft_grid_divisor(int64_t value)
{
    grid_divisor divisor = {.value = value};
    if (value > INT32_MAX)
        return divisor;
    while (((int64_t)1 << divisor.shift) < value)
        divisor.shift++;
    int64_t excess = ((int64_t)1 << divisor.shift) - value;
    divisor.multiplier = (uint32_t)((excess << 32) / value + 1);
    return divisor;
}

void heft_grid_start(element_grid *grid)
{
    *grid = (element_grid){.dims[0].value = 1};
}

static bool continues_last_axis(const element_grid *grid, const int64_t *strides)
{
    int last = grid->rank - 1;
    for (int i = 0; i < GRID_OPERANDS; i++)
        if (strides[i] != grid->strides[last][i] * grid->dims[last].value)
            return false;
    return true;
}

void heft_grid_add_axis(element_grid *grid, int64_t length, const int64_t strides[GRID_OPERANDS])
{
    if (length == 1)
        return;
    if (grid->rank > 0 && continues_last_axis(grid, strides)) {
        grid->dims[grid->rank - 1].value *= length;
        return;
    }
    grid->dims[grid->rank].value = length;
    memcpy(grid->strides[grid->rank], strides, sizeof grid->strides[0]);
    grid->rank++;
}

void heft_grid_span(element_grid *grid, int count, const heft_array *const *arrays)
{
    const heft_array *shape = arrays[0];
    int order[HEFT_MAX_RANK] = {0};
    heft_axis_order(shape, order);
    heft_grid_start(grid);
    for (int place = shape->rank - 1; place >= 0; place--) {
        int64_t strides[GRID_OPERANDS] = {0};
        for (int i = 0; i < count; i++)
            if (arrays[i])
                strides[i] = heft_broadcast_stride(arrays[i], shape->rank, order[place]) *
                             (int64_t)heft_element_size(arrays[i]);
        heft_grid_add_axis(grid, shape->dims[order[place]], strides);
    }
}

void heft_grid_finish(element_grid *grid, int lanes)
{
    grid->rank = (int32_t)heft_max(grid->rank, 1);
    grid->lanes = lanes;
    grid->row_length = grid->dims[0].value;
    grid->dims[0].value = heft_ceil_div(grid->row_length, lanes);
    grid->pieces = 1;
    for (int axis = 0; axis < grid->rank; axis++) {
        grid->dims[axis] = heft_grid_divisor(grid->dims[axis].value);
        grid->pieces *= grid->dims[axis].value;
    }
}

heft_launch heft_grid_launch(const heft_site *site, int slot, int64_t pieces, const void *params,
                             size_t params_size)
{
    return (heft_launch){.function = site->prepared.functions[slot],
                         .groups = {heft_ceil_div(pieces, GRID_GROUP)},
                         .group_size = {GRID_GROUP},
                         .params = params,
                         .params_size = params_size};
}

heft_layout heft_elements_strided(const heft_site *site, int input)
{
    return heft_has_bit(site->call.node->op->shape_inputs, input) ? HEFT_PLAIN : HEFT_STRIDED;
}

heft_layout heft_elements_like_inputs(const heft_site *site)
{
    (void)site;
    return HEFT_LIKE_INPUTS;
}

double heft_elements_estimate(const heft_site *site)
{
    return heft_gpu_estimate(site, 0.25);
}

bool heft_elements_has_inner_channels(const heft_array *array)
{
    return array->rank >= 3 && array->dims[1] > 1 && array->strides[1] == 1 &&
           !heft_is_dense(array);
}
