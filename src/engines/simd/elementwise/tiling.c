#include "engines/simd/elementwise/tiling.h"

#include <assert.h>

#include "graph/walk.h"

enum {
    WHOLE_VECTORS = 64,     /* elements that fill vectors of any type */
    TRANSPOSED_LENGTH = 32, /* the least of a tile that is transposed as it is gathered */
};

static void add_axis(tiling *tiles, int count, int64_t length, const int64_t *strides)
{
    for (int i = 0; i < count; i++)
        tiles->arrays[i].strides[tiles->rank] = strides[i];
    tiles->dims[tiles->rank++] = length;
}

/* Loops write contiguous lines, so a result with gaps has lines of one element. */
static void add_unit_line(tiling *tiles, int count)
{
    int64_t sizes[TILE_ARRAYS];
    for (int i = 0; i < count; i++)
        sizes[i] = tiles->arrays[i].size;
    add_axis(tiles, count, 1, sizes);
}

/* Whether an axis with these strides continues the outermost one so far. */
static bool continues(const tiling *tiles, int count, const int64_t *strides)
{
    int last = tiles->rank - 1;
    for (int i = 0; last >= 0 && i < count; i++)
        if (strides[i] != tiles->arrays[i].strides[last] * tiles->dims[last])
            return false;
    return last >= 0;
}

void HEFT_SIMD(merge_axes)(tiling *tiles, const heft_array *shape, const heft_array *const *arrays,
                           int count)
{
    assert(count <= TILE_ARRAYS);
    int order[HEFT_MAX_RANK];
    heft_axis_order(shape, order);
    for (int i = 0; i < count; i++)
        tiles->arrays[i].size = (int64_t)heft_element_size(arrays[i]);
    tiles->rank = 0;
    for (int place = shape->rank - 1; place >= 0; place--) {
        int axis = order[place];
        if (shape->dims[axis] == 1)
            continue;
        int64_t strides[TILE_ARRAYS];
        for (int i = 0; i < count; i++)
            strides[i] =
                heft_broadcast_stride(arrays[i], shape->rank, axis) * tiles->arrays[i].size;
        if (tiles->rank == 0 && shape->strides[axis] != 1)
            add_unit_line(tiles, count);
        if (continues(tiles, count, strides))
            tiles->dims[tiles->rank - 1] *= shape->dims[axis];
        else
            add_axis(tiles, count, shape->dims[axis], strides);
    }
    while (tiles->rank <= ACROSS_LINES)
        add_axis(tiles, count, 1, (int64_t[TILE_ARRAYS]){0});
}

static bool is_scattered(const tiled_array *array)
{
    return array->strides[ALONG_LINES] != 0 && array->strides[ALONG_LINES] != array->size;
}

/* An outer axis along which an input is contiguous, though its lines are not; or 0. */
static int axis_to_transpose(const tiling *tiles, int output_count, int count)
{
    for (int i = output_count; i < count; i++) {
        const tiled_array *input = &tiles->arrays[i];
        for (int axis = ACROSS_LINES; is_scattered(input) && axis < tiles->rank; axis++)
            if (input->strides[axis] == input->size)
                return axis;
    }
    return 0;
}

static void swap_with_lines(int64_t *by_axis, int axis)
{
    int64_t own = by_axis[axis];
    by_axis[axis] = by_axis[ACROSS_LINES];
    by_axis[ACROSS_LINES] = own;
}

/* The size of the fewest pieces that are about equal, and at most `most`. */
static int64_t even_piece(int64_t whole, int64_t most, int64_t multiple)
{
    if (whole <= most)
        return whole;
    int64_t piece = heft_ceil_div(whole, heft_ceil_div(whole, most));
    return heft_min(heft_round_up(piece, multiple), most);
}

/* Loops take a contiguous line, or one that repeats an element, but short lines waste their
 * vectors. A row that every line shares is gathered once for many tiles, and so sooner pays. */
static bool should_gather(const tiling *tiles, const tiled_array *input)
{
    int64_t step = input->strides[ALONG_LINES];
    int64_t stride = input->strides[ACROSS_LINES];
    if (is_scattered(input))
        return true;
    if (tiles->lines == 1 || stride == step * tiles->length)
        return false;
    if (stride == 0 && tiles->dims[ACROSS_LINES] >= 4 * tiles->lines)
        return tiles->length * input->size < 4 * (int64_t)sizeof(vec);
    return tiles->length < 4;
}

void HEFT_SIMD(cut_tiles)(tiling *tiles, int output_count, int count, int64_t elements)
{
    int64_t longest = elements;
    int transposed = axis_to_transpose(tiles, output_count, count);
    if (transposed) {
        swap_with_lines(tiles->dims, transposed);
        for (int i = 0; i < count; i++)
            swap_with_lines(tiles->arrays[i].strides, transposed);
        int64_t lines = heft_min(tiles->dims[ACROSS_LINES], WHOLE_VECTORS);
        longest = heft_max(elements / lines / VEC_WIDTH * VEC_WIDTH, TRANSPOSED_LENGTH);
    }
    int64_t multiple = transposed ? VEC_WIDTH : WHOLE_VECTORS;
    tiles->length = even_piece(tiles->dims[ALONG_LINES], longest, multiple);
    tiles->lines =
        even_piece(tiles->dims[ACROSS_LINES], elements / tiles->length, transposed ? multiple : 1);

    tiles->count = 1;
    for (int axis = 0; axis < tiles->rank; axis++) {
        tiles->order[axis] = (uint8_t)axis;
        tiles->count *= heft_ceil_div(tiles->dims[axis], tile_extent(tiles, axis));
    }
    tiles->gathered = 0;
    for (int i = output_count; i < count; i++)
        if (should_gather(tiles, &tiles->arrays[i]))
            tiles->gathered |= HEFT_BIT(i);
}

void HEFT_SIMD(seek_tile)(const tiling *tiles, int64_t index, int64_t *position)
{
    memset(position, 0, TILING_AXES * sizeof *position);
    for (int i = 0; index > 0; i++) {
        int axis = tiles->order[i];
        int64_t extent = tile_extent(tiles, axis);
        int64_t along = heft_ceil_div(tiles->dims[axis], extent);
        position[axis] = index % along * extent;
        index /= along;
    }
}
