/* The innermost level of every matrix product: tiles of C, summed in registers. */
#ifndef HEFT_ENGINES_SIMD_GEMM_TILE_H
#define HEFT_ENGINES_SIMD_GEMM_TILE_H

#include "engines/simd/gemm/epilogue.h"
#include "engines/simd/gemm/row_map.h"

enum {
    TILE_MAX_ROWS = 8, /* each takes a general register */
    TILE_MAX_VECTORS = VEC_REGISTERS / 8,
    TILE_MAX_COLUMNS = TILE_MAX_VECTORS * VEC_WIDTH,
    TILE_MAX_SUMS = VEC_REGISTERS * 3 / 4,
    TILE_QUAD = 4 /* elements of a row that stay together in a packed A */
};

static inline int heft_tile_rows(int vectors)
{
    return vectors * TILE_MAX_ROWS <= TILE_MAX_SUMS ? TILE_MAX_ROWS
                                                    : TILE_MAX_SUMS / TILE_MAX_VECTORS;
}

/* Each shape of tile, as X(rows, vectors). */
#define TILE_SIX_HEIGHTS(X, v) X(1, v) X(2, v) X(3, v) X(4, v) X(5, v) X(6, v)
#define TILE_EIGHT_HEIGHTS(X, v) TILE_SIX_HEIGHTS(X, v) X(7, v) X(8, v)
#if VEC_REGISTERS == 32
#define TILE_SHAPES(X)                                                                             \
    TILE_EIGHT_HEIGHTS(X, 1)                                                                       \
    TILE_EIGHT_HEIGHTS(X, 2) TILE_EIGHT_HEIGHTS(X, 3) TILE_SIX_HEIGHTS(X, 4)
#else
#define TILE_SHAPES(X) TILE_EIGHT_HEIGHTS(X, 1) TILE_SIX_HEIGHTS(X, 2)
#endif

/* A contiguous piece of every row of A, such as a filter's tap. It is not empty. */
typedef struct heft_row_piece {
    int64_t offset;
    int64_t length;
} heft_row_piece;

/* How tiles read their operands. All but the first two need a packed B and a single span, and a
 * panel narrower than TILE_MAX_COLUMNS is read in place regardless. */
typedef enum heft_reading {
    READ_IN_PLACE,
    READ_PAIRS, /* likewise, but A and B hold pairs of bfloat16; see formats/bf16.h */
    /* For a lone tile, whose B comes from memory. This changes the order of summing. */
    READ_B_IN_STREAMS,
    /* Rows that lie apart miss the first-level cache together, and evict one another. So with its
     * first panel, each tile leaves a copy that it can read as one stream with the others: a quad
     * from each of its rows, then the next quad from each. The span is whole quads. */
    READ_AND_PACK_A,
    READ_PACKED_A,
    READINGS
} heft_reading;

/* Some rows of A times one panel of B. */
typedef struct heft_strip {
    const float *a;
    const heft_row_map *map;
    int64_t first_row;
    int rows;
    const heft_row_piece *spans;
    int span_count;

    heft_reading reading;
    float *packed_a; /* or NULL, if the reading has no use for it */

    const float *b; /* read in whole vectors */
    int64_t b_stride;
    int columns; /* TILE_MAX_COLUMNS at most */

    float *c; /* at the first row, as is the residual */
    int64_t c_stride;
    const float *bias;     /* or NULL */
    const float *residual; /* or NULL; it may be `c` */
    const heft_epilogue *epilogue;

    const float *next_b; /* a panel to fetch meanwhile, or NULL */
    bool fetch_c;        /* C and the residual are unlikely to be in the cache */
    bool waits_for_b;    /* see heft_waits_for_b */
} heft_strip;

/* Whether a packed B has several tiles to feed, yet too few to hide its way from memory. The answer
 * changes the order of summing, so ask about all of a product's rows, not one thread's. */
static inline bool heft_waits_for_b(int64_t rows)
{
    const int64_t height = heft_tile_rows(TILE_MAX_VECTORS);
    return rows > height && rows <= 4 * height;
}

void HEFT_SIMD(multiply_strip)(const heft_strip *strip);

#endif
