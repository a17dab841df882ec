/* A *format* is one way to hold B, the right-hand matrix of a product, together with the code that
 * multiplies by it. The driver in product.h blocks a product and shares it among threads, and takes
 * everything that depends on the type of the numbers from an entry of this table.
 *
 * Every format cuts B into *panels* of columns. A tile reads a panel one row of vectors at a time,
 * and each such row is a *step* of the depth. In a narrow format a step holds several numbers of
 * each column. A product counts its depth in steps.
 *
 * To add a format, write its entry in formats/, declare it below, and have a kernel name it. */
#ifndef HEFT_ENGINES_SIMD_GEMM_FORMAT_H
#define HEFT_ENGINES_SIMD_GEMM_FORMAT_H

#include "engines/simd/gemm/panels.h"
#include "engines/simd/gemm/strip.h"

struct heft_product;
struct heft_block;

typedef struct heft_format {
    /* ---- Sizes and rates ---- */

    int panel_vectors;         /* the width of the widest panel */
    int least_block_rows;      /* optional: how many rows should share the expanding of a panel */
    int most_block_rows;       /* optional */
    double step_bytes;         /* of one column of the packed B */
    double expanding_cost;     /* of a step of one vector, once a block, in multiply-adds */
    double (*step_cost)(void); /* of a step of one vector in one row; NULL for one multiply-add */

    /* Optional, in place of those three: microseconds on one thread for one product of a batch. */
    double (*serial_us)(const struct heft_product *product);

    /* ---- Packing ----
     * These serve formats that are packed from a matrix of floats, through panels.h. The others
     * pack integers, with their scales and zero points, in their own files. */

    int id; /* tells the format's packings from those of the others */

    /* The words of 32 bits that a whole vector of columns takes, for each of its lanes. */
    int64_t (*column_words)(const heft_matrix_stack *stack);
    void (*pack)(const heft_matrix_stack *stack, heft_matrix columns, heft_panel to);

    /* Writes some rows of a panel as floats. `first` is a multiple of PANEL_CHUNK, or starts a
     * pass. If there is also a `pack`, this is its exact inverse; a format that rounds has none. */
    void (*expand)(const heft_panel *from, int64_t first, int64_t count, float *to);

    /* For a format that holds floats in fewer bits, so that they can be paired. The first is
     * `expand` for the block's panel. The second finds the weights that the worker will want next.
     */
    void (*expand_block)(const struct heft_block *block, int64_t first, int64_t count, float *to);
    const void *(*next_packed)(const struct heft_block *block);

    /* ---- Blocking; each of these is optional ---- */

    /* The depth of a pass, given the one that suits the cache. */
    int64_t (*pass_depth)(const struct heft_product *product, int64_t suggested);

    /* Whether each thread would copy the rows of A that it multiplies. */
    bool (*copies_rows)(const struct heft_product *product);

    /* Completes a blocking: sets its `reading` and its `worker_floats`. */
    void (*plan)(struct heft_product *product);

    /* ---- Running ---- */

    /* Optional: copies a block's rows of A into the worker's scratch, in the form that the tiles
     * read. The copy serves that worker for as long as its tasks are in the same block. */
    void (*stage)(const struct heft_block *block);

    /* Multiplies the block's rows by one panel, and applies the epilogue. */
    void (*multiply)(struct heft_block *block);

    const heft_tile_table *tiles; /* for strip.h; NULL if the format has tiles of another kind */
} heft_format;

/* The `id` of each format that has one. Plan files keep them. */
enum {
    FORMAT_F32,
    FORMAT_BF16,
    FORMAT_F32_AS_F16,
    FORMAT_F32_AS_BF16,
    FORMAT_F32_PAIRED
};

extern const heft_format HEFT_SIMD(f32);             /* formats/f32.c */
extern const heft_format HEFT_SIMD(f32_as_f16);      /* formats/f16.c: exact, in half the bytes */
extern const heft_format HEFT_SIMD(f32_as_bf16);     /* likewise */
extern const heft_format HEFT_SIMD(f32_paired);      /* formats/paired.h: fewer multiplications */
extern const heft_format HEFT_SIMD(paired_expanded); /* runs in place of a narrow format */
extern const heft_format HEFT_SIMD(bf16);            /* formats/bf16.c: A and B are rounded */
extern const heft_format HEFT_SIMD(i8);              /* formats/i8_i16.c */
extern const heft_format HEFT_SIMD(i16);
extern const heft_format HEFT_SIMD(q4); /* formats/q4_q8.c: blocks of levels, times floats */
extern const heft_format HEFT_SIMD(q8);
extern const heft_format HEFT_SIMD(q4_rounded); /* formats/q4_q8_rounded.c: times bytes */
extern const heft_format HEFT_SIMD(q8_rounded);
extern const heft_format HEFT_SIMD(f64); /* formats/f64_i32_i64.c: packed by f32, as words */
extern const heft_format HEFT_SIMD(i32);
extern const heft_format HEFT_SIMD(i64);
extern const heft_format HEFT_SIMD(distances); /* formats/distances.c: packed by f32 */
extern const heft_format HEFT_SIMD(inner);     /* formats/inner.c: for a B that is not packed */

static inline const heft_format *heft_float_format(bool is_bf16)
{
    return is_bf16 ? &HEFT_SIMD(bf16) : &HEFT_SIMD(f32);
}

static inline double heft_step_cost(const heft_format *format)
{
    return format->step_cost ? format->step_cost() : 1;
}

/* The width of every panel but the last. `vectors` is a knob. */
static inline int heft_panel_width(const heft_format *format, int64_t columns, int vectors)
{
    bool is_asked = vectors > 0 && vectors < format->panel_vectors;
    return HEFT_SIMD(panel_width)(columns, is_asked ? vectors : format->panel_vectors);
}

#endif
