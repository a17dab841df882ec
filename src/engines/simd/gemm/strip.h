/* The innermost levels of a product of floats. A *tile* is a few rows by a few vectors of C, whose
 * sums stay in registers for the whole depth. A *strip* is a column of tiles that share one panel
 * of B. Kernels that do their own blocking, such as Winograd's, multiply strips directly. */
#ifndef HEFT_ENGINES_SIMD_GEMM_STRIP_H
#define HEFT_ENGINES_SIMD_GEMM_STRIP_H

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

/* These list shapes of tile, each as X(..., rows, vectors). */
#define TILE_SIX_HEIGHTS(X, v, ...)                                                                \
    X(__VA_ARGS__, 1, v)                                                                           \
    X(__VA_ARGS__, 2, v)                                                                           \
    X(__VA_ARGS__, 3, v) X(__VA_ARGS__, 4, v) X(__VA_ARGS__, 5, v) X(__VA_ARGS__, 6, v)
#define TILE_EIGHT_HEIGHTS(X, v, ...)                                                              \
    TILE_SIX_HEIGHTS(X, v, __VA_ARGS__) X(__VA_ARGS__, 7, v) X(__VA_ARGS__, 8, v)
#define TILE_WIDEST(X, ...) TILE_SIX_HEIGHTS(X, TILE_MAX_VECTORS, __VA_ARGS__)
#if VEC_REGISTERS == 32
#define TILE_SHAPES(X, ...)                                                                        \
    TILE_EIGHT_HEIGHTS(X, 1, __VA_ARGS__)                                                          \
    TILE_EIGHT_HEIGHTS(X, 2, __VA_ARGS__)                                                          \
    TILE_EIGHT_HEIGHTS(X, 3, __VA_ARGS__) TILE_WIDEST(X, __VA_ARGS__)
#else
#define TILE_SHAPES(X, ...) TILE_EIGHT_HEIGHTS(X, 1, __VA_ARGS__) TILE_WIDEST(X, __VA_ARGS__)
#endif

/* A contiguous piece of every row of A, such as a filter's tap. It is not empty. */
typedef struct heft_row_piece {
    int64_t offset;
    int64_t length;
    int64_t b_skip; /* rows of B to pass over before it, forwards or back, in READ_IN_PLACE */
} heft_row_piece;

/* How tiles read their operands. All but the first need a packed B and a single span. A tile that
 * is not compiled for a reading reads in place. */
typedef enum heft_reading {
    READ_IN_PLACE,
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
    const struct heft_format *format;
    const float *a;
    const heft_row_map *map;
    int64_t first_row;
    int rows;
    const heft_row_piece *spans;
    int span_count;

    heft_reading reading;
    float *packed_a; /* or NULL, if the reading has no use for it */

    const float *b;              /* read in whole vectors */
    int64_t b_stride;            /* in floats, whatever the format */
    int columns;                 /* TILE_MAX_COLUMNS at most */
    const float *column_factors; /* of the sums, read in whole vectors; or NULL */

    float *c; /* at the first row, as is the residual */
    int64_t c_stride;
    const float *bias;     /* or NULL */
    const float *residual; /* or NULL; it may be `c` */
    const heft_epilogue *epilogue;

    const float *next_b; /* a panel to fetch meanwhile, or NULL */
    bool fetch_c;        /* C and the residual are unlikely to be in the cache */
    bool waits_for_b;    /* see heft_waits_for_b */
} heft_strip;

/* What changes from one tile of a strip to the next. */
typedef struct heft_tile {
    const float *a[TILE_MAX_ROWS];
    float *packed; /* the copy of its rows; a tile leaves this at the next tile's */
    float *c;
    const float *residual;
    const char *fetch;  /* may run past B, and is never read */
    int64_t fetch_step; /* for each row of B */
} heft_tile;

typedef void heft_tile_function(const heft_strip *strip, heft_tile *tile);

/* A format's tiles, by reading, vectors - 1 and rows - 1. */
typedef struct heft_tile_table {
    heft_tile_function *functions[READINGS][TILE_MAX_VECTORS][TILE_MAX_ROWS];
} heft_tile_table;

/* Whether B feeds several tiles, but too few to hide the time of reading it from memory. The answer
 * changes the order of summing, so ask about all of a product's rows, not one thread's. */
static inline bool heft_waits_for_b(int64_t rows)
{
    const int64_t height = heft_tile_rows(TILE_MAX_VECTORS);
    return rows > height && rows <= 4 * height;
}

/* Asks for some rows of C and of the residual, from `offset` on, if the strip expects a miss. */
static inline void heft_fetch_results(const heft_strip *strip, int64_t offset, int rows)
{
    for (int r = 0; strip->fetch_c && r < rows; r++, offset += strip->c_stride) {
        for (int column = 0; column < strip->columns; column += VEC_LINE_BYTES / sizeof(float)) {
            if (strip->residual)
                vec_prefetch_l2(strip->residual + offset + column);
            vec_prefetch_l2(strip->c + offset + column);
        }
    }
}

/* Applies the strip's epilogue to sums in registers, and stores them at `c`. */
VEC_INLINE void heft_finish_tile(const heft_strip *strip, float *c, const float *residual, int rows,
                                 int vectors, heft_sum_row *sums)
{
    const heft_epilogue *epilogue = strip->epilogue;
    heft_epilogue_stages by = {
        .form = {.float_residual = residual != NULL},
        .scales = strip->bias || strip->column_factors || epilogue->alpha != 1,
        .clips = epilogue->clips,
        .last_lanes = strip->columns - (vectors - 1) * VEC_WIDTH,
        .residual = residual,
        .stride = strip->c_stride,
        .residual_factor = 1,
        .low = epilogue->low,
        .high = epilogue->high,
    };
    VEC_UNROLL
    for (int v = 0; v < vectors; v++) {
        by.factors[v] = vec_broadcast(epilogue->alpha);
        if (strip->column_factors)
            by.factors[v] *= vec_load(strip->column_factors + v * VEC_WIDTH);
        if (strip->bias)
            by.addends[v] =
                vec_load_up_to(strip->bias + v * VEC_WIDTH, heft_lanes_of(&by, vectors, v));
    }
    heft_apply_epilogue(&by, 0, rows, vectors, sums);
    VEC_UNROLL
    for (int r = 0; r < rows; r++, c += by.stride) {
        VEC_UNROLL
        for (int v = 0; v < vectors; v++)
            vec_store_up_to(c + v * VEC_WIDTH, sums[r][v], heft_lanes_of(&by, vectors, v));
    }
}

/* The whole epilogue for one of the strip's rows, whose sums are in memory. */
void HEFT_SIMD(finish_row)(const heft_strip *strip, int row, const vec *sums);

void HEFT_SIMD(multiply_strip)(const heft_strip *strip);

#endif
