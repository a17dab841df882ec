/* Plain loops with constant strides, which the compiler turns into shuffles of whole vectors. */
#include "engines/simd/movement/transfer.h"

enum {
    TILE_BYTES = 512 /* at most */
};

/* Takes every element of each line, backwards, or every second, third or fourth. */
VEC_INLINE void pick(const transfer *patch, int64_t size, int64_t step)
{
    transfer b = *patch;
    for (int64_t line = 0; line < b.lines; line++) {
        char *restrict to = b.to + line * b.to_line;
        const char *restrict from = b.from + line * b.from_line;
        for (int64_t i = 0; i < b.length; i++)
            memcpy(to + i * size, from + i * step * size, (size_t)size);
    }
}

/* Makes short lines that lie end to end, from as many contiguous planes as a line has elements. */
VEC_INLINE void interleave(char *restrict to, const char *restrict from, int64_t plane,
                           int64_t lines, int64_t size, int length)
{
    for (int64_t line = 0; line < lines; line++) {
        VEC_UNROLL
        for (int i = 0; i < length; i++)
            memcpy(to + (line * length + i) * size, from + i * plane + line * size, (size_t)size);
    }
}

/* Interleaving the two halves of a square tile rotates the bits of each element's position by one.
 * So doing it once for each bit of the side exchanges rows and columns. */
VEC_INLINE void transpose_tile(char *to, int64_t to_line, const char *from, int64_t from_step,
                               int64_t size, int side_bits)
{
    _Alignas(vec) char tiles[2][TILE_BYTES];
    const int64_t side = 1 << side_bits;
    const int64_t row = side * size;
    for (int64_t i = 0; i < side; i++)
        memcpy(tiles[0] + i * row, from + i * from_step, (size_t)row);
    for (int bit = 0; bit < side_bits; bit++)
        interleave(tiles[1 - bit % 2], tiles[bit % 2], side * row / 2, side * side / 2, size, 2);
    for (int64_t i = 0; i < side; i++)
        memcpy(to + i * to_line, tiles[side_bits % 2] + i * row, (size_t)row);
}

/* The last tile in each direction overlaps the one before. */
VEC_INLINE bool transpose(transfer b, int64_t size)
{
    const int side_bits = 4;
    const int64_t side = 1 << side_bits;
    if (b.lines < side || b.length < side)
        return false;
    for (int64_t line = 0; line < b.lines; line += side) {
        for (int64_t i = 0; i < b.length; i += side) {
            int64_t top = heft_min(line, b.lines - side);
            int64_t left = heft_min(i, b.length - side);
            transpose_tile(b.to + top * b.to_line + left * size, b.to_line,
                           b.from + top * size + left * b.from_step, b.from_step, size, side_bits);
        }
    }
    return true;
}

VEC_INLINE void repeat(transfer b, int64_t size)
{
    for (int64_t line = 0; line < b.lines; line++) {
        char *to = b.to + line * b.to_line;
        uint64_t element = 0;
        memcpy(&element, b.from + line * b.from_line, (size_t)size);
        for (int64_t i = 0; i < b.length; i++)
            memcpy(to + i * size, &element, (size_t)size);
    }
}

VEC_INLINE bool shuffle_elements(const transfer *b, int64_t size)
{
    bool has_planes = b->from_line == size;
    int64_t packed = has_planes && b->to_line == b->length * size ? b->length : 0;
    if (packed == 2)
        interleave(b->to, b->from, b->from_step, b->lines, size, 2);
    else if (packed == 3)
        interleave(b->to, b->from, b->from_step, b->lines, size, 3);
    else if (packed == 4)
        interleave(b->to, b->from, b->from_step, b->lines, size, 4);
    else if (b->from_step == 0)
        repeat(*b, size);
    else if (b->from_step == -size)
        pick(b, size, -1);
    else if (b->from_step == 2 * size)
        pick(b, size, 2);
    else if (b->from_step == 3 * size)
        pick(b, size, 3);
    else if (b->from_step == 4 * size)
        pick(b, size, 4);
    else /* larger elements are transposed in registers */
        return has_planes && size < (int64_t)sizeof(float) && transpose(*b, size);
    return true;
}

bool HEFT_SIMD(shuffle)(const transfer *patch, int64_t size)
{
    switch (size) {
    case 1:
        return shuffle_elements(patch, 1);
    case 2:
        return shuffle_elements(patch, 2);
    case 4:
        return shuffle_elements(patch, 4);
    case 8:
        return shuffle_elements(patch, 8);
    default:
        return false;
    }
}
