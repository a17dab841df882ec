#include <assert.h>

#include "engines/simd/gemm/format.h"

enum {
    SLICE_FLOATS = 4096, /* half of a small first-level cache */
    STREAM_AHEAD = 4096  /* bytes */
};

static heft_tile_function *function_for(const heft_strip *strip, int rows, int vectors)
{
    const heft_tile_table *tiles = strip->format->tiles;
    heft_tile_function *special = tiles->functions[strip->reading][vectors - 1][rows - 1];
    return special ? special : tiles->functions[READ_IN_PLACE][vectors - 1][rows - 1];
}

/* The tiles share the fetching of the next panel evenly. A lone tile has no time for that, and
 * runs ahead in its own panel. */
static void plan_fetching(const heft_strip *strip, int tiles, int vectors, heft_tile *at)
{
    int row_bytes = vectors * (int)sizeof(vec);
    if (tiles == 1 && strip->b) { /* an empty B may have no address */
        at->fetch = (const char *)strip->b + STREAM_AHEAD;
        at->fetch_step = strip->b_stride * (int64_t)sizeof(float);
    } else if (strip->next_b) {
        at->fetch = (const char *)strip->next_b;
        at->fetch_step = (row_bytes + tiles - 1) / tiles;
    } else {
        at->fetch = (const char *)strip->b;
        at->fetch_step = 0;
    }
}

static void multiply_tiles(const heft_strip *strip)
{
    const heft_row_map map = *strip->map;
    int vectors = (strip->columns + VEC_WIDTH - 1) / VEC_WIDTH;
    int tiles = (strip->rows - 1) / heft_tile_rows(vectors) + 1;
    /* Heights differ by one at most, so that no tile is left with too few rows to be efficient. */
    int height = strip->rows / tiles;
    int taller = strip->rows % tiles;

    heft_tile at;
    at.packed = strip->packed_a;
    plan_fetching(strip, tiles, vectors, &at);
    heft_row_cursor cursor = heft_seek_row(&map, strip->first_row);
    int64_t offset = 0;
    for (int t = 0; t < tiles; t++) {
        int rows = height + (t < taller);
        for (int r = 0; r < rows; r++, heft_next_row(&map, &cursor))
            at.a[r] = strip->a + cursor.offset;
        at.c = strip->c + offset;
        at.residual = heft_addend_at(strip->residual, offset);
        heft_fetch_results(strip, offset, rows);
        function_for(strip, rows, vectors)(strip, &at);
        heft_epilogue_after_store(strip->epilogue, at.c, rows, strip->columns, strip->c_stride);
        offset += rows * strip->c_stride;
    }
}

/* B cannot come from memory at full speed while every tile also reads it from the second-level
 * cache. So the tiles take turns at slices of it that fit the first. */
static void multiply_slices(const heft_strip *whole)
{
    const int64_t depth = SLICE_FLOATS / heft_round_up(whole->columns, VEC_WIDTH);
    const heft_epilogue scaling = heft_epilogue_make(whole->epilogue->alpha, (heft_activation){0});
    heft_row_piece span = whole->spans[0];
    const int64_t end = span.offset + span.length;
    heft_strip slice = *whole;
    slice.spans = &span;
    for (; span.offset < end; span.offset += depth) {
        bool last = span.offset + depth >= end;
        span.length = last ? end - span.offset : depth;
        slice.epilogue = last ? whole->epilogue : &scaling;
        slice.next_b = last ? whole->next_b : slice.b + depth * slice.b_stride;
        multiply_tiles(&slice);
        slice.b = slice.next_b;
        slice.bias = NULL;
        slice.residual = slice.c;
    }
}

void HEFT_SIMD(multiply_strip)(const heft_strip *strip)
{
    assert(strip->rows > 0 && strip->columns > 0 && strip->columns <= TILE_MAX_COLUMNS);
    assert(strip->reading == READ_IN_PLACE || strip->span_count == 1);
    if (strip->waits_for_b && strip->span_count == 1)
        multiply_slices(strip);
    else
        multiply_tiles(strip);
}

void HEFT_SIMD(finish_row)(const heft_strip *strip, int row, const vec *sums)
{
    const int64_t offset = row * strip->c_stride;
    heft_strip part = *strip;
    for (int column = 0; column < strip->columns; column += VEC_WIDTH) {
        heft_sum_row sum = {sums[column / VEC_WIDTH]};
        part.columns = (int)heft_min(strip->columns - column, VEC_WIDTH);
        part.bias = heft_addend_at(strip->bias, column);
        heft_finish_tile(&part, strip->c + offset + column,
                         heft_addend_at(strip->residual, offset + column), 1, 1, &sum);
    }
    heft_epilogue_after_store(strip->epilogue, strip->c + offset, 1, strip->columns, 0);
}
