/* A batch of matrix products, C = A B, blocked for the cache and shared among threads. MatMul and
 * convolutions describe their operands to it. */
#ifndef HEFT_ENGINES_SIMD_GEMM_PRODUCT_H
#define HEFT_ENGINES_SIMD_GEMM_PRODUCT_H

#include "engines/simd/gemm/panels.h"
#include "engines/simd/gemm/tile.h"

/* The knobs of every kernel that is a product. */
enum {
    PRODUCT_KNOB_VECTORS, /* in a panel's row */
    PRODUCT_KNOB_ROWS,    /* in a block */
    PRODUCT_KNOB_THREADS,
    PRODUCT_KNOB_DEPTH /* of a pass */
};
#define PRODUCT_KNOB_NAMES "vectors", "rows", "threads", "depth"

/* One axis of a batch, with each operand's stride along it. */
typedef struct heft_batch_axis {
    int64_t count;
    int64_t a;
    int64_t b;
    int64_t c;
    int64_t bias;
} heft_batch_axis;

/* The work is done in passes over part of the depth. In each, a task multiplies a block of rows by
 * a few panels. */
typedef struct heft_blocking {
    int threads;
    int panel_width;
    int64_t pass_depth;
    int64_t block_rows;
    int64_t row_blocks;
    int64_t block_columns;
    int64_t column_blocks;
    bool b_stays_cached;
    bool c_is_large;
    bool streams_b;
    bool packs_a; /* each thread keeps a copy of its block in the scratch */
} heft_blocking;

typedef struct heft_product {
    int64_t rows;
    int64_t columns;
    int64_t c_stride;
    heft_epilogue epilogue;

    /* A row of A is a grid of taps, each `tap_depth` contiguous elements. */
    heft_row_map map;
    int64_t tap_depth;
    int64_t taps[2];
    int64_t tap_strides[2];
    bool may_pack_a; /* the caller provides scratch even if B is packed */

    /* B is packed in pairs of bfloat16, and the depth counts those. So does A, unless it is floats
     * with one tap, of which each thread rounds its own block into the scratch. */
    bool is_bf16;
    bool rounds_a;

    /* Unless B is in panels, tasks pack what they need of it. */
    bool b_packed;
    int64_t b_depth_stride;
    int64_t b_column_stride;

    int batch_rank;
    heft_batch_axis batch[HEFT_MAX_RANK];

    heft_blocking blocking;
} heft_product;

typedef struct heft_operands {
    const float *a;
    const float *b;
    const float *bias;
    const float *residual;
    float *c;
    float *scratch;
} heft_operands;

static inline int64_t heft_product_depth(const heft_product *product)
{
    return product->taps[0] * product->taps[1] * product->tap_depth;
}

static inline int64_t heft_product_batches(const heft_product *product)
{
    int64_t batches = 1;
    for (int axis = 0; axis < product->batch_rank; axis++)
        batches *= product->batch[axis].count;
    return batches;
}

/* Of a rounded block of A. An odd number of vectors apart, its rows share no set of the cache. */
static inline int64_t heft_rounded_stride(const heft_blocking *blocking)
{
    return heft_round_up(blocking->pass_depth, 2 * VEC_WIDTH) + VEC_WIDTH;
}

/* The floats of scratch for one thread's packed block of A. */
static inline int64_t heft_packed_block_size(const heft_blocking *blocking)
{
    return heft_round_up(blocking->block_rows * blocking->pass_depth, TILE_MAX_COLUMNS);
}

/* The most spans that a pass may cover. */
enum {
    PRODUCT_MAX_SPANS = 64
};

/* Microseconds on one thread for `fmas` vector multiply-adds over weights that come from memory. */
double HEFT_SIMD(arithmetic_us)(double fmas, double weight_bytes);

/* How many of the site's threads so much work is worth. */
int HEFT_SIMD(threads_for)(const heft_site *site, double serial_us);

/* With eight tasks a thread, one more or less hardly matters. */
static inline bool heft_shares_evenly(int64_t tasks, int threads)
{
    return tasks % threads == 0 || tasks >= 8 * (int64_t)threads;
}

/* Appends a tuning that sets one knob, and returns the new count. */
static inline int heft_add_tuning(heft_tuning *tunings, int count, int knob, int64_t value)
{
    tunings[count] = (heft_tuning){0};
    tunings[count].knobs[knob] = (int)value;
    return count + 1;
}

/* Sets the blocking of a product whose other fields are set. Returns the floats of scratch that it
 * needs. */
int64_t HEFT_SIMD(block_product)(heft_product *product, const heft_site *site);

/* These two take a product with its blocking. */
double HEFT_SIMD(estimate_product)(const heft_product *product);
int HEFT_SIMD(product_tunings)(const heft_product *product, heft_tuning *tunings);

void HEFT_SIMD(run_product)(const heft_product *product, const heft_operands *operands,
                            heft_share share);

#endif
