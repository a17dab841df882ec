/* Finding the rows of the left operand of a product, which may be the windows of an image. */
#ifndef HEFT_ENGINES_SIMD_GEMM_ROW_MAP_H
#define HEFT_ENGINES_SIMD_GEMM_ROW_MAP_H

#include <stdint.h>

/* Where each row of A starts. Rows are numbered along lines, and lines down planes, as are the
 * pixels of a batch of images. */
typedef struct heft_row_map {
    int64_t line_rows;
    int64_t plane_lines;
    int64_t row_stride;
    int64_t line_stride;
    int64_t plane_stride;
} heft_row_map;

static inline heft_row_map heft_evenly_spaced_rows(int64_t stride)
{
    return (heft_row_map){INT64_MAX, 1, stride};
}

typedef struct heft_row_cursor {
    int64_t offset;
    int64_t row;  /* in its line */
    int64_t line; /* in its plane */
} heft_row_cursor;

static inline heft_row_cursor heft_seek_row(const heft_row_map *map, int64_t row)
{
    if (row < map->line_rows)
        return (heft_row_cursor){row * map->row_stride, row, 0};
    int64_t line = row / map->line_rows;
    int64_t plane = line / map->plane_lines;
    heft_row_cursor at = {0, row % map->line_rows, line % map->plane_lines};
    at.offset = plane * map->plane_stride + at.line * map->line_stride + at.row * map->row_stride;
    return at;
}

static inline void heft_next_row(const heft_row_map *map, heft_row_cursor *at)
{
    at->offset += map->row_stride;
    if (++at->row < map->line_rows)
        return;
    at->row = 0;
    at->offset += map->line_stride - map->line_rows * map->row_stride;
    if (++at->line < map->plane_lines)
        return;
    at->line = 0;
    at->offset += map->plane_stride - map->plane_lines * map->line_stride;
}

#endif
