#include "engines/simd/gemm/tile.h"

#include "engines/simd/gemm/formats/bf16.h"

enum {
    CACHE_LINE = 64,
    SLICE_FLOATS = 4096, /* half of a small first-level cache */
    SHORT_TILE = 4,      /* rows: so few that the tile waits for B, and has time to ask for more */
    STREAM_AHEAD = 4096, /* bytes */
    STREAMS = 4,
    NEAR_AHEAD = 256 /* floats: how far ahead to fetch into the first-level cache */
};

/* What changes from one tile of a strip to the next. */
typedef struct tile {
    const float *a[TILE_MAX_ROWS];
    float *packed; /* the copy of its rows, and afterwards that of the next tile's */
    float *c;
    const float *residual;
    const char *fetch;  /* may run past B, and is never read */
    int64_t fetch_step; /* for each row of B */
} tile;

typedef vec tile_sums[TILE_MAX_ROWS][TILE_MAX_VECTORS];

VEC_INLINE void add_outer_product(bool is_bf16, int rows, int vectors, tile_sums sums,
                                  const float *const *a, int64_t k, const float *b)
{
    vec b_row[TILE_MAX_VECTORS];
    VEC_UNROLL
    for (int v = 0; v < vectors; v++)
        b_row[v] = vec_load(b + v * VEC_WIDTH);
    VEC_UNROLL
    for (int r = 0; r < rows; r++) {
        vec factor = vec_broadcast(a[r][k]);
        VEC_UNROLL
        for (int v = 0; v < vectors; v++)
            sums[r][v] = vec_multiply_add(is_bf16, factor, b_row[v], sums[r][v]);
    }
}

VEC_INLINE void accumulate(bool is_bf16, int rows, int vectors, tile_sums sums,
                           const heft_strip *strip, tile *at)
{
    const int fetches = rows <= SHORT_TILE ? (vectors * (int)sizeof(vec) - 1) / CACHE_LINE + 1 : 1;
    const float *b = strip->b;
    const char *fetch = at->fetch;
    for (int s = 0; s < strip->span_count; s++) {
        int64_t k = strip->spans[s].offset;
        int64_t end = k + strip->spans[s].length;
        do {
            add_outer_product(is_bf16, rows, vectors, sums, at->a, k, b);
            VEC_UNROLL
            for (int line = 0; line < fetches; line++)
                vec_prefetch_l2(fetch + line * CACHE_LINE);
            fetch += at->fetch_step;
            b += strip->b_stride;
        } while (++k != end);
    }
    at->fetch = fetch;
}

VEC_INLINE void fetch_near(const float *from, int floats)
{
    VEC_UNROLL
    for (int i = 0; i < floats; i += CACHE_LINE / sizeof(float))
        vec_prefetch(from + NEAR_AHEAD + i);
}

/* Takes one quad of the depth, and returns the next row of B. */
VEC_INLINE const float *add_quad(int rows, int vectors, tile_sums sums, const float *const *a,
                                 const float *b, const char **fetch, int64_t fetch_step)
{
    VEC_UNROLL
    for (int k = 0; k < TILE_QUAD; k++, b += vectors * VEC_WIDTH) {
        add_outer_product(false, rows, vectors, sums, a, k, b);
        fetch_near(b, vectors * VEC_WIDTH);
        if (k % 2 == 0) {
            vec_prefetch_l2(*fetch);
            *fetch += 2 * fetch_step;
        }
        /* Or the compiler gathers the fetches into a burst, which stalls the loads. */
        __asm__ volatile("" : "+r"(b) : : "memory");
    }
    return b;
}

VEC_INLINE void accumulate_packed(int rows, int vectors, tile_sums sums, const heft_strip *strip,
                                  tile *at, bool fills)
{
    float *packed = at->packed;
    const float *b = strip->b;
    const char *fetch = at->fetch;
    const int64_t fetch_step = at->fetch_step;
    int64_t k = strip->spans[0].offset;
    const int64_t end = k + strip->spans[0].length;
    const float *a[TILE_MAX_ROWS];
    VEC_UNROLL
    for (int r = 0; fills && r < rows; r++)
        a[r] = at->a[r];
    do {
        const float *quads[TILE_MAX_ROWS];
        VEC_UNROLL
        for (int r = 0; r < rows; r++) {
            quads[r] = fills ? a[r] + k : packed + r * TILE_QUAD;
            if (fills)
                memcpy(packed + r * TILE_QUAD, quads[r], TILE_QUAD * sizeof(float));
        }
        b = add_quad(rows, vectors, sums, quads, b, &fetch, fetch_step);
        fetch_near(packed, rows * TILE_QUAD);
        packed += rows * TILE_QUAD;
        k += TILE_QUAD;
    } while (k != end);
    at->packed = packed;
    at->fetch = fetch;
}

/* The processor fetches ahead only so far in each page, so one stream cannot use all of the
 * memory's speed. This reads several parts of the panel side by side. */
VEC_INLINE void accumulate_streams(int rows, int vectors, tile_sums sums, const heft_strip *strip,
                                   const tile *at)
{
    const int width = vectors * VEC_WIDTH;
    const heft_row_piece span = strip->spans[0];
    const int64_t part = heft_ceil_div(span.length, STREAMS);
    for (int64_t first = 0; first < part; first++) {
        for (int64_t k = first; k < span.length; k += part) {
            const float *b = strip->b + k * width;
            add_outer_product(false, rows, vectors, sums, at->a, span.offset + k, b);
            fetch_near(b, width);
        }
    }
}

/* Of the vectors in a row, only the last may be partial. */
VEC_INLINE int64_t lanes_left(int vectors, int v, int columns)
{
    return v < vectors - 1 ? VEC_WIDTH : columns - v * VEC_WIDTH;
}

VEC_INLINE void finish(int rows, int vectors, tile_sums sums, const heft_strip *strip,
                       const tile *at)
{
    const heft_epilogue epilogue = *strip->epilogue;
    const int columns = strip->columns;
    const int64_t stride = strip->c_stride;
    const float *bias = strip->bias;
    if (bias || epilogue.alpha != 1) {
        VEC_UNROLL
        for (int v = 0; v < vectors; v++) {
            int64_t left = lanes_left(vectors, v, columns);
            vec addend = bias ? vec_load_up_to(bias + v * VEC_WIDTH, left) : vec_zero();
            VEC_UNROLL
            for (int r = 0; r < rows; r++)
                sums[r][v] = vec_fma(sums[r][v], vec_broadcast(epilogue.alpha), addend);
        }
    }
    if (at->residual) {
        VEC_UNROLL
        for (int i = 0; i < rows * vectors; i++) {
            int r = i / vectors;
            int v = i % vectors;
            const float *from = at->residual + r * stride + v * VEC_WIDTH;
            sums[r][v] += vec_load_up_to(from, lanes_left(vectors, v, columns));
        }
    }
    float *c = at->c;
    VEC_UNROLL
    for (int r = 0; r < rows; r++, c += stride) {
        VEC_UNROLL
        for (int v = 0; v < vectors; v++) {
            vec result = epilogue.clips ? heft_epilogue_clip(&epilogue, sums[r][v]) : sums[r][v];
            vec_store_up_to(c + v * VEC_WIDTH, result, lanes_left(vectors, v, columns));
        }
    }
}

VEC_INLINE void compute_tile(heft_reading reading, int rows, int vectors, const heft_strip *strip,
                             tile *at)
{
    tile_sums sums;
    VEC_UNROLL
    for (int i = 0; i < rows * vectors; i++)
        sums[i / vectors][i % vectors] = vec_zero();
    if (reading == READ_IN_PLACE || reading == READ_PAIRS)
        accumulate(reading == READ_PAIRS, rows, vectors, sums, strip, at);
    else if (reading == READ_B_IN_STREAMS)
        accumulate_streams(rows, vectors, sums, strip, at);
    else
        accumulate_packed(rows, vectors, sums, strip, at, reading == READ_AND_PACK_A);
    finish(rows, vectors, sums, strip, at);
}

#define DEFINE(name, reading, rows, vectors)                                                       \
    static void name(const heft_strip *strip, tile *at)                                            \
    {                                                                                              \
        compute_tile(reading, rows, vectors, strip, at);                                           \
    }
#define DEFINE_PLAIN(rows, vectors) DEFINE(tile_##rows##x##vectors, READ_IN_PLACE, rows, vectors)
#define DEFINE_PAIRED(rows, vectors) DEFINE(paired_##rows##x##vectors, READ_PAIRS, rows, vectors)
#define DEFINE_STREAMING(rows, vectors) DEFINE(streaming_##rows, READ_B_IN_STREAMS, rows, vectors)
#define DEFINE_PACKED(rows, vectors)                                                               \
    DEFINE(packing_##rows, READ_AND_PACK_A, rows, vectors)                                         \
    DEFINE(packed_##rows, READ_PACKED_A, rows, vectors)
TILE_SHAPES(DEFINE_PLAIN)
TILE_SHAPES(DEFINE_PAIRED)
TILE_SIX_HEIGHTS(DEFINE_STREAMING, TILE_MAX_VECTORS)
DEFINE_PACKED(5, TILE_MAX_VECTORS)
DEFINE_PACKED(6, TILE_MAX_VECTORS)

typedef void tile_function(const heft_strip *strip, tile *at);

#define ENTRY(rows, vectors) [(vectors)-1][(rows)-1] = tile_##rows##x##vectors,
static tile_function *const tile_functions[TILE_MAX_VECTORS][TILE_MAX_ROWS] = {TILE_SHAPES(ENTRY)};

#define PAIRED(rows, vectors) [(vectors)-1][(rows)-1] = paired_##rows##x##vectors,
static tile_function *const paired_functions[TILE_MAX_VECTORS][TILE_MAX_ROWS] = {
    TILE_SHAPES(PAIRED)};

/* The other readings are compiled only for the shapes that do nearly all of their work. */
static tile_function *const widest_functions[READINGS][TILE_MAX_ROWS] = {
    [READ_B_IN_STREAMS] = {streaming_1, streaming_2, streaming_3, streaming_4, streaming_5,
                           streaming_6},
    [READ_AND_PACK_A] = {[4] = packing_5, packing_6},
    [READ_PACKED_A] = {[4] = packed_5, packed_6},
};

static tile_function *function_for(heft_reading reading, int rows, int vectors)
{
    if (reading == READ_PAIRS)
        return paired_functions[vectors - 1][rows - 1];
    tile_function *special =
        vectors == TILE_MAX_VECTORS ? widest_functions[reading][rows - 1] : NULL;
    return special ? special : tile_functions[vectors - 1][rows - 1];
}

/* The tiles share the fetching of the next panel evenly. A lone tile has no time for that, and
 * runs ahead in its own panel. */
static void plan_fetching(const heft_strip *strip, int tiles, int vectors, tile *at)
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

static inline void fetch_rows(const float *first, int rows, int columns, int64_t stride)
{
    for (int r = 0; first && r < rows; r++)
        for (int column = 0; column < columns; column += CACHE_LINE / sizeof(float))
            vec_prefetch_l2(first + r * stride + column);
}

static void multiply_tiles(const heft_strip *strip)
{
    const heft_row_map map = *strip->map;
    int vectors = (strip->columns + VEC_WIDTH - 1) / VEC_WIDTH;
    int tiles = (strip->rows - 1) / heft_tile_rows(vectors) + 1;
    /* Heights differ by one at most, so that no tile is left with too few rows to be efficient. */
    int height = strip->rows / tiles;
    int taller = strip->rows % tiles;

    tile at;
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
        if (strip->fetch_c) {
            fetch_rows(at.residual, rows, strip->columns, strip->c_stride);
            fetch_rows(at.c, rows, strip->columns, strip->c_stride);
        }
        function_for(strip->reading, rows, vectors)(strip, &at);
        heft_epilogue_after_store(strip->epilogue, at.c, rows, strip->columns, strip->c_stride);
        offset += rows * strip->c_stride;
    }
}

/* B cannot come from memory at full speed while every tile also reads it from the second-level
 * cache. So the tiles take turns at slices of it that fit the first. */
static void multiply_slices(const heft_strip *whole)
{
    const int64_t depth = SLICE_FLOATS / whole->b_stride;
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
    if (strip->waits_for_b && strip->span_count == 1)
        multiply_slices(strip);
    else
        multiply_tiles(strip);
}
