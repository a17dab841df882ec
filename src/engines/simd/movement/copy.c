#include "engines/simd/movement/copy.h"

#include "engines/simd/movement/transfer.h"
#include "engines/simd/vec/doubles.h"
#include "ops/movement/movement.h"

enum {
    SHORT_LINE = 256 /* bytes that are not worth a call of memcpy */
};

/* With a constant size, each memcpy is one move. The inner loop is the longer one. */
VEC_INLINE void copy_elements(transfer b, size_t size)
{
    if (b.length < b.lines)
        b = (transfer){b.to,      b.from,      b.length,  b.lines,
                       b.to_step, b.from_step, b.to_line, b.from_line};
    for (int64_t line = 0; line < b.lines; line++) {
        char *to = b.to + line * b.to_line;
        const char *from = b.from + line * b.from_line;
        for (int64_t i = 0; i < b.length; i++)
            memcpy(to + i * b.to_step, from + i * b.from_step, size);
    }
}

/* Contiguous lines of at least `piece` bytes. The last piece overlaps the one before. */
VEC_INLINE void copy_in_pieces(transfer b, int64_t bytes, int64_t piece)
{
    for (int64_t line = 0; line < b.lines; line++) {
        char *to = b.to + line * b.to_line;
        const char *from = b.from + line * b.from_line;
        for (int64_t i = 0; i < bytes - piece; i += piece)
            memcpy(to + i, from + i, (size_t)piece);
        memcpy(to + bytes - piece, from + bytes - piece, (size_t)piece);
    }
}

static void copy_lines(transfer b, int64_t bytes)
{
    if (bytes > SHORT_LINE) {
        for (int64_t line = 0; line < b.lines; line++)
            memcpy(b.to + line * b.to_line, b.from + line * b.from_line, (size_t)bytes);
    } else if (bytes >= (int64_t)sizeof(vec)) {
        copy_in_pieces(b, bytes, sizeof(vec));
    } else if (bytes >= 16) {
        copy_in_pieces(b, bytes, 16);
    } else if (bytes >= 4) {
        copy_in_pieces(b, bytes, 4);
    } else {
        copy_in_pieces(b, bytes, 2);
    }
}

/* A whole tile of elements of 4 or 8 bytes. */
VEC_INLINE void transpose_tile(const transfer *b, int64_t size, int64_t line, int64_t start)
{
    const int64_t side = (int64_t)sizeof(vec) / size;
    const char *from = b->from + line * size + start * b->from_step;
    char *to = b->to + line * b->to_line + start * size;
    vec tile[VEC_WIDTH];
    VEC_UNROLL
    for (int i = 0; i < side; i++)
        memcpy(&tile[i], from + i * b->from_step, sizeof(vec));
    if (size == sizeof(float))
        vec_transpose(tile);
    else
        vec_transpose_pairs(tile);
    VEC_UNROLL
    for (int i = 0; i < side; i++)
        memcpy(to + i * b->to_line, &tile[i], sizeof(vec));
}

/* The last tile in each direction overlaps the one before. */
VEC_INLINE bool transpose_tiles(transfer b, int64_t size)
{
    const int64_t side = (int64_t)sizeof(vec) / size;
    if (b.lines < side || b.length < side)
        return false;
    for (int64_t line = 0; line < b.lines; line += side)
        for (int64_t i = 0; i < b.length; i += side)
            transpose_tile(&b, size, heft_min(line, b.lines - side), heft_min(i, b.length - side));
    return true;
}

/* A tile with fewer lines or shorter ones, from an aligned source. */
VEC_INLINE void transpose_part(const transfer *b, int64_t line, int64_t start)
{
    const char *from = b->from + line * 4 + start * b->from_step;
    char *to = b->to + line * b->to_line + start * 4;
    int lines = (int)heft_min(b->lines - line, VEC_WIDTH);
    int length = (int)heft_min(b->length - start, VEC_WIDTH);
    vec tile[VEC_WIDTH];
    VEC_UNROLL
    for (int i = 0; i < VEC_WIDTH; i++)
        tile[i] = i < length ? vec_load_partial((const float *)(from + i * b->from_step), lines)
                             : vec_zero();
    vec_transpose(tile);
    VEC_UNROLL
    for (int i = 0; i < VEC_WIDTH; i++)
        if (i < lines)
            vec_store_partial((float *)(to + i * b->to_line), tile[i], length);
}

static void transpose_words(transfer b)
{
    if (transpose_tiles(b, 4))
        return;
    if (heft_min(b.lines, b.length) * 4 > VEC_WIDTH && (uintptr_t)b.from % 4 == 0) {
        for (int64_t line = 0; line < b.lines; line += VEC_WIDTH)
            for (int64_t i = 0; i < b.length; i += VEC_WIDTH)
                transpose_part(&b, line, i);
    } else {
        copy_elements(b, 4);
    }
}

static void copy_long_elements(transfer b)
{
    if (b.to_step != 8 || b.from_line != 8 || !transpose_tiles(b, 8))
        copy_elements(b, 8);
}

void HEFT_SIMD(copy_patch)(patch_operand to, patch_operand from, int64_t lines, int64_t length,
                           int64_t size)
{
    transfer b = {to.data, from.data, lines, length, to.stride, from.stride, to.step, from.step};
    bool whole_lines = to.step == size;
    bool is_contiguous = whole_lines && from.step == size;
    if (whole_lines && !is_contiguous && HEFT_SIMD(shuffle)(&b, size))
        return;
    if (is_contiguous && length > 1)
        copy_lines(b, length * size);
    else if (whole_lines && size == 4 && from.stride == 4)
        transpose_words(b);
    else if (size == 4)
        copy_elements(b, 4);
    else if (size == 8)
        copy_long_elements(b);
    else if (size == 2)
        copy_elements(b, 2);
    else if (size == 1)
        copy_elements(b, 1);
    else
        copy_elements(b, (size_t)size);
}

static void copy_part(const patch *part, const void *argument, int worker)
{
    (void)worker;
    const grid *plan = argument;
    int64_t size = plan->sizes[0];
    HEFT_SIMD(copy_patch)(part->operands[0], part->operands[1], part->lines, part->length, size);
}

static bool is_one_run(const grid *plan)
{
    const patch_operand *operands = plan->whole.operands;
    return plan->planes.rows * plan->planes.length == 1 && operands[0].step == plan->sizes[0] &&
           operands[1].step == plan->sizes[0];
}

void HEFT_SIMD(copy_grid)(heft_share share, const grid *plan, void *to, void *from)
{
    if (is_one_run(plan)) {
        heft_copy_bytes(share, to, from, (size_t)(plan->length * plan->sizes[0]));
        return;
    }
    HEFT_SIMD(for_patches)(share, plan, (void *[]){to, from}, 1, copy_part, plan);
}
