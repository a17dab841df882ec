/* Cuts many arrays that broadcast to one shape, with any strides, into two-dimensional tiles. */
#ifndef HEFT_ENGINES_SIMD_ELEMENTWISE_TILING_H
#define HEFT_ENGINES_SIMD_ELEMENTWISE_TILING_H

#include "engines/simd/simd.h"

enum {
    TILE_ARRAYS = 16,
    TILING_AXES = HEFT_MAX_RANK,
    ALONG_LINES = 0, /* the two axes of a tile */
    ACROSS_LINES = 1
};

typedef struct tiled_array {
    int64_t size;                 /* of an element */
    int64_t strides[TILING_AXES]; /* in bytes */
} tiled_array;

/* Axes that are contiguous in every array have been merged. At least a tile's two remain. */
typedef struct tiling {
    int64_t count;
    int64_t length; /* of the largest tile, as is the next */
    int64_t lines;
    int rank;
    unsigned gathered;          /* the inputs that are copied before use, by HEFT_BIT */
    uint8_t order[TILING_AXES]; /* of the axes, as tiles follow each other; the fastest first */
    int64_t dims[TILING_AXES];
    tiled_array arrays[TILE_ARRAYS];
} tiling;

/* Lines run along the innermost axis of `shape`, which is not empty. The outputs are the first of
 * the arrays. No data is read. */
void HEFT_SIMD(merge_axes)(tiling *tiles, const heft_array *shape, const heft_array *const *arrays,
                           int count);

/* After that: sizes the tiles to hold at most `elements`, a power of two from 256 on. */
void HEFT_SIMD(cut_tiles)(tiling *tiles, int output_count, int count, int64_t elements);

/* How far a tile reaches along an axis. */
static inline int64_t tile_extent(const tiling *tiles, int axis)
{
    if (axis > ACROSS_LINES)
        return 1;
    return axis == ALONG_LINES ? tiles->length : tiles->lines;
}

/* A tile's position is that of its first element. */
void HEFT_SIMD(seek_tile)(const tiling *tiles, int64_t index, int64_t *position);

static inline void next_tile(const tiling *tiles, int64_t *position)
{
    for (int i = 0; i < tiles->rank; i++) {
        int axis = tiles->order[i];
        position[axis] += tile_extent(tiles, axis);
        if (position[axis] < tiles->dims[axis])
            return;
        position[axis] = 0;
    }
}

/* In bytes. */
static inline int64_t tile_offset(const tiling *tiles, int array, const int64_t *position)
{
    int64_t offset = 0;
    for (int axis = 0; axis < tiles->rank; axis++)
        offset += position[axis] * tiles->arrays[array].strides[axis];
    return offset;
}

#endif
