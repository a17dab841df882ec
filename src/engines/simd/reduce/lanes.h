/* Cuts a dense array into blocks, for a kernel that works along one axis.
 *
 * In memory the array is [outer, length, inner], and a lane runs along the middle axis. If `inner`
 * is 1 the lanes are a block's lines, and otherwise its columns. */
#ifndef HEFT_ENGINES_SIMD_REDUCE_LANES_H
#define HEFT_ENGINES_SIMD_REDUCE_LANES_H

#include "engines/simd/reduce/typed/loops.h"
#include "ops/support/lanes.h"

typedef struct lane_blocks {
    heft_lanes lanes; /* their step is `inner` */
    bool along_lines;
    int64_t width;  /* the lanes in a block, at most MOST_COLUMNS */
    int64_t across; /* the blocks in one [length, inner] plane, or in all if along lines */
    int64_t count;
} lane_blocks;

/* Where a block lies. */
typedef struct lane_block {
    int64_t first_lane;
    int64_t lanes;
    int64_t offset;
    line_block x;
} lane_block;

/* The lanes along an axis, in memory order, of an array that is dense in any layout. */
static inline heft_lanes lanes_in_memory(const heft_array *x, int axis)
{
    int64_t length = x->dims[axis];
    return (heft_lanes){heft_array_count(x) / length, length, length > 1 ? x->strides[axis] : 1};
}

/* A block has about `elements`, or more where its lines would be too short to read quickly. */
static inline lane_blocks cut_lanes(heft_lanes lanes, int64_t elements)
{
    const int64_t fewest_columns = 128;
    lane_blocks cut = {lanes, lanes.step == 1};
    int64_t neighbours = cut.along_lines ? lanes.count : lanes.step;
    int64_t width = heft_ceil_div(elements, lanes.length);
    if (!cut.along_lines)
        width = heft_round_up(width, fewest_columns);
    cut.width = heft_min(heft_min(width, MOST_COLUMNS), neighbours);
    cut.across = heft_ceil_div(neighbours, cut.width);
    cut.count = lanes.count / neighbours * cut.across;
    return cut;
}

static inline lane_block block_of_lanes(const lane_blocks *cut, const heft_array *x, int64_t index)
{
    const heft_lanes all = cut->lanes;
    if (cut->along_lines) {
        int64_t first = index * cut->width;
        int64_t lanes = heft_min(cut->width, all.count - first);
        line_block block = {heft_array_at(x, first * all.length), lanes, all.length, all.length};
        return (lane_block){first, lanes, first * all.length, block};
    }
    int64_t plane = index / cut->across;
    int64_t column = index % cut->across * cut->width;
    int64_t lanes = heft_min(cut->width, all.step - column);
    int64_t offset = plane * all.length * all.step + column;
    line_block block = {heft_array_at(x, offset), all.length, lanes, all.step};
    return (lane_block){plane * all.step + column, lanes, offset, block};
}

/* The block's elements from `first` on, at most `count` of each lane. */
static inline line_block part_of_lanes(const lane_blocks *cut, const typed_loops *loops,
                                       line_block x, int64_t first, int64_t count)
{
    x.data = element_at(loops, x.data, first * cut->lanes.step);
    *(cut->along_lines ? &x.length : &x.lines) = heft_min(count, cut->lanes.length - first);
    return x;
}

/* The layouts of Softmax and its like, which keep the input's unless they flatten it. */
heft_layout HEFT_SIMD(softmax_output_layout)(const heft_site *site);
heft_layout HEFT_SIMD(softmax_input_layout)(const heft_site *site, int input);

/* Their lanes, once they have those layouts. */
heft_lanes HEFT_SIMD(softmax_lanes)(const heft_call *call);

#endif
