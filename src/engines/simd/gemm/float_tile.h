/* The tile of every format whose sums are floats. Each format's file compiles it for its own kind
 * of step, and for the shapes and readings that it needs. */
#ifndef HEFT_ENGINES_SIMD_GEMM_FLOAT_TILE_H
#define HEFT_ENGINES_SIMD_GEMM_FLOAT_TILE_H

#include "engines/simd/gemm/formats/bf16.h"
#include "engines/simd/gemm/product.h"

enum {
    SHORT_TILE = 4, /* rows: so few that the tile waits for B, and has time to ask for more */
    STREAMS = 4,
    NEAR_AHEAD = 256 /* floats: how far ahead to fetch into the first-level cache */
};

typedef enum step_kind {
    STEP_F32,
    STEP_BF16,      /* a dot of two bfloat16 numbers from each of A and B */
    STEP_WIDEN_F16, /* B holds float16, which is widened in registers */
    STEP_WIDEN_BF16
} step_kind;

typedef heft_sum_row tile_sums[TILE_MAX_ROWS];

/* The floats' worth of memory that one vector of B takes. */
VEC_INLINE int vector_floats(step_kind kind)
{
    return kind == STEP_WIDEN_F16 || kind == STEP_WIDEN_BF16 ? VEC_WIDTH / 2 : VEC_WIDTH;
}

VEC_INLINE vec load_b(step_kind kind, const float *from)
{
    if (kind == STEP_WIDEN_F16)
        return vec_load_half((const uint16_t *)from);
    return kind == STEP_WIDEN_BF16 ? vec_load_bfloats(from) : vec_load(from);
}

VEC_INLINE void add_outer_product(step_kind kind, int rows, int vectors, tile_sums sums,
                                  const float *const *a, int64_t k, const float *b)
{
    vec b_row[TILE_MAX_VECTORS];
    VEC_UNROLL
    for (int v = 0; v < vectors; v++)
        b_row[v] = load_b(kind, b + v * vector_floats(kind));
    VEC_UNROLL
    for (int r = 0; r < rows; r++) {
        vec factor = vec_broadcast(a[r][k]);
        VEC_UNROLL
        for (int v = 0; v < vectors; v++)
            sums[r][v] = vec_multiply_add(kind == STEP_BF16, factor, b_row[v], sums[r][v]);
    }
}

VEC_INLINE void accumulate(step_kind kind, int rows, int vectors, tile_sums sums,
                           const heft_strip *strip, heft_tile *at)
{
    const int row_bytes = vectors * vector_floats(kind) * (int)sizeof(float);
    const int fetches = rows <= SHORT_TILE ? (row_bytes - 1) / VEC_LINE_BYTES + 1 : 1;
    const float *b = strip->b;
    const char *fetch = at->fetch;
    for (int s = 0; s < strip->span_count; s++) {
        int64_t k = strip->spans[s].offset;
        int64_t end = k + strip->spans[s].length;
        b += strip->spans[s].b_skip * strip->b_stride;
        do {
            add_outer_product(kind, rows, vectors, sums, at->a, k, b);
            VEC_UNROLL
            for (int line = 0; line < fetches; line++)
                vec_prefetch_l2(fetch + line * VEC_LINE_BYTES);
            fetch += at->fetch_step;
            b += strip->b_stride;
        } while (++k != end);
    }
    at->fetch = fetch;
}

VEC_INLINE void fetch_near(const float *from, int floats)
{
    VEC_UNROLL
    for (int i = 0; i < floats; i += VEC_LINE_BYTES / sizeof(float))
        vec_prefetch(from + NEAR_AHEAD + i);
}

/* Takes one quad of the depth, and returns the next row of B. */
VEC_INLINE const float *add_quad(int rows, int vectors, tile_sums sums, const float *const *a,
                                 const float *b, const char **fetch, int64_t fetch_step)
{
    VEC_UNROLL
    for (int k = 0; k < TILE_QUAD; k++, b += vectors * VEC_WIDTH) {
        add_outer_product(STEP_F32, rows, vectors, sums, a, k, b);
        fetch_near(b, vectors * VEC_WIDTH);
        if (k % 2 == 0) {
            vec_prefetch_l2(*fetch);
            *fetch += 2 * fetch_step;
        }
        /* Without this barrier the compiler issues the fetches together, which stalls the loads. */
        __asm__ volatile("" : "+r"(b) : : "memory");
    }
    return b;
}

VEC_INLINE void accumulate_packed(int rows, int vectors, tile_sums sums, const heft_strip *strip,
                                  heft_tile *at, bool fills)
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
VEC_INLINE void accumulate_streams(step_kind kind, int rows, int vectors, tile_sums sums,
                                   const heft_strip *strip, const heft_tile *at)
{
    const int width = vectors * vector_floats(kind);
    const heft_row_piece span = strip->spans[0];
    const int64_t part = heft_ceil_div(span.length, STREAMS);
    for (int64_t first = 0; first < part; first++) {
        for (int64_t k = first; k < span.length; k += part) {
            const float *b = strip->b + k * width;
            add_outer_product(kind, rows, vectors, sums, at->a, span.offset + k, b);
            fetch_near(b, width);
        }
    }
}

VEC_INLINE void compute_tile(step_kind kind, heft_reading reading, int rows, int vectors,
                             const heft_strip *strip, heft_tile *at)
{
    tile_sums sums;
    VEC_UNROLL
    for (int i = 0; i < rows * vectors; i++)
        sums[i / vectors][i % vectors] = vec_zero();
    if (reading == READ_IN_PLACE)
        accumulate(kind, rows, vectors, sums, strip, at);
    else if (reading == READ_B_IN_STREAMS)
        accumulate_streams(kind, rows, vectors, sums, strip, at);
    else
        accumulate_packed(rows, vectors, sums, strip, at, reading == READ_AND_PACK_A);
    heft_finish_tile(strip, at->c, at->residual, rows, vectors, sums);
}

/* These two define a tile, and list it among the `functions` of a heft_tile_table. */
#define TILE_DEFINE(kind, reading, rows, vectors)                                                  \
    static void tile_##kind##_##reading##_##rows##x##vectors(const heft_strip *strip,              \
                                                             heft_tile *at)                        \
    {                                                                                              \
        compute_tile(kind, reading, rows, vectors, strip, at);                                     \
    }
#define TILE_ENTRY(kind, reading, rows, vectors)                                                   \
    [reading][(vectors)-1][(rows)-1] = tile_##kind##_##reading##_##rows##x##vectors,

#endif
