/* The driver of every matrix product, C = A B. MatMul, the convolutions and the recurrences
 * describe their operands as a heft_product, and name a format for B (see format.h).
 *
 * block_product then cuts the work up for the cache, when a kernel is bound. The depth is cut into
 * *passes*, and the rows into *blocks*. run_product makes one parallel loop of each pass. A task of
 * that loop has the format stage a block's rows of A, and multiply them by a few panels of B.
 *
 * The order of summing depends on the passes, and never on the blocks or the threads. */
#ifndef HEFT_ENGINES_SIMD_GEMM_PRODUCT_H
#define HEFT_ENGINES_SIMD_GEMM_PRODUCT_H

#include "engines/simd/gemm/format.h"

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

typedef struct heft_blocking {
    const heft_format *format; /* that blocks and runs it: usually the product's */
    int threads;
    int panel_width;
    int64_t pass_depth;
    int64_t block_rows;
    int64_t row_blocks;
    int64_t block_columns;
    int64_t column_blocks;
    int64_t tasks_together; /* tiny ones, which a thread takes at once */
    bool b_stays_cached;
    bool c_is_large;
    heft_reading reading;
    int64_t worker_floats; /* of scratch */
} heft_blocking;

typedef struct heft_product {
    const heft_format *format;
    heft_type type; /* of the elements, where the format has several; see typed_lanes.h */
    int64_t rows;
    int64_t columns;
    int64_t c_stride;
    heft_epilogue epilogue;

    /* A row of A is a grid of taps, each `tap_depth` contiguous steps. */
    heft_row_map map;
    int64_t tap_depth;
    int64_t taps[2];
    int64_t tap_strides[2];
    bool may_pack_a; /* the caller provides scratch even if B is packed */

    /* For bf16: A is floats with one tap, and each thread rounds its own block into the scratch.
     * Otherwise the caller has rounded A. */
    bool rounds_a;

    /* If B is not packed, tasks pack what they need of it. Its strides are as in a heft_matrix. */
    bool b_packed;
    int64_t b_depth_stride;
    int64_t b_column_stride;
    int64_t b_block_size; /* for q4 and q8: the steps that share a scale */

    int batch_rank;
    heft_batch_axis batch[HEFT_MAX_RANK];

    heft_blocking blocking;
} heft_product;

typedef struct heft_operands {
    const float *a;
    const float *b;
    const float *bias;
    const float *residual;
    const float *gate; /* a last factor of each result; not for a batch */
    float *c;
    float *scratch;
    const void *details; /* what else the format needs */
} heft_operands;

/* A task's rows in one pass, at one panel. */
typedef struct heft_block {
    const heft_product *product;
    const heft_operands *operands;
    int64_t batch;
    const float *b; /* of this product of the batch */
    int64_t start;  /* of the pass, in the depth */
    int64_t depth;
    int64_t column;
    float *scratch; /* the worker's */
    bool is_staged; /* the scratch holds these rows; a format without `stage` may set it itself */

    /* The rows of A where they lie, and the panel's part of C, with this pass's epilogue. The
     * format adds B. The first pass takes in the bias and the residual, and the others add to C. */
    heft_strip strip;
} heft_block;

/* Dense rows of A, times a packed B, with no epilogue. */
static inline heft_product heft_packed_product(const heft_format *format, int64_t rows,
                                               int64_t depth, int64_t columns)
{
    return (heft_product){
        .format = format,
        .rows = rows,
        .columns = columns,
        .c_stride = columns,
        .epilogue = heft_epilogue_make(1, (heft_activation){0}),
        .map = heft_evenly_spaced_rows(depth),
        .tap_depth = depth,
        .taps = {1, 1},
        .b_packed = true,
    };
}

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

/* Where each operand of one product of the batch starts. */
heft_batch_axis HEFT_SIMD(batch_offsets)(const heft_product *product, int64_t index);

/* In one pass. */
static inline int64_t heft_product_tasks(const heft_product *product)
{
    const heft_blocking *blocking = &product->blocking;
    return heft_product_batches(product) * blocking->row_blocks * blocking->column_blocks;
}

/* The block's panel, in a B that has this many words for each column. */
static inline heft_panel heft_block_panel(const heft_block *block, int64_t column_words)
{
    return (heft_panel){(float *)block->b + block->column * column_words,
                        heft_round_up(block->strip.columns, VEC_WIDTH),
                        heft_product_depth(block->product), block->column,
                        block->operands->details};
}

/* Whether B is too large to stay in a core's cache from one run to the next. */
static inline bool heft_is_large_b(int64_t depth, int64_t columns)
{
    return depth * columns > (int64_t)(heft_cpu_info()->l2_bytes / sizeof(float)) / 2;
}

/* A `pass_depth` for formats that cannot add to an earlier pass's results. */
int64_t HEFT_SIMD(whole_depth)(const heft_product *product, int64_t suggested);

/* The first column and step of the panel that the worker will most likely want next. */
typedef struct heft_panel_place {
    int64_t column;
    int64_t start;
} heft_panel_place;

static inline heft_panel_place heft_next_panel(const heft_block *block)
{
    const heft_product *product = block->product;
    int64_t column = block->column + product->blocking.panel_width;
    if (column < product->columns)
        return (heft_panel_place){column, block->start};
    int64_t next_pass = block->start + block->depth;
    bool last_block = product->blocking.row_blocks <= product->blocking.threads;
    bool moves_on = last_block && next_pass < heft_product_depth(product);
    return (heft_panel_place){0, moves_on ? next_pass : block->start};
}

/* With the padding. */
static inline int64_t heft_width_at(const heft_product *product, int64_t column)
{
    int64_t left = heft_round_up(product->columns - column, VEC_WIDTH);
    return heft_min(product->blocking.panel_width, left);
}

/* Points a strip at the block's part of a B whose panels start with a word for each step and
 * column, and have so many words for each column in all. */
static inline void heft_use_packed_panel(const heft_block *block, int64_t column_words,
                                         heft_strip *strip)
{
    const heft_product *product = block->product;
    const heft_panel_place next = heft_next_panel(block);
    strip->b_stride = heft_width_at(product, block->column);
    strip->b = block->b + block->column * column_words + block->start * strip->b_stride;
    strip->next_b =
        block->b + next.column * column_words + next.start * heft_width_at(product, next.column);
    strip->waits_for_b = heft_waits_for_b(product->rows);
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

/* The same for a product that one thread computes as a single block of rows, within a parallel loop
 * of the caller's. */
int64_t HEFT_SIMD(block_product_alone)(heft_product *product, const heft_site *site);

/* The packed B of a product of one row, if each thread starts on one part of it. */
heft_streams HEFT_SIMD(product_streams)(const heft_product *product, const void *b);

/* These two take a product with its blocking. */
double HEFT_SIMD(estimate_product)(const heft_product *product);
int HEFT_SIMD(product_tunings)(const heft_product *product, heft_tuning *tunings);

void HEFT_SIMD(run_product)(const heft_product *product, const heft_operands *operands,
                            heft_share share);

#endif
