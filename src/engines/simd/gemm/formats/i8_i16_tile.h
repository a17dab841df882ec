/* The innermost level of products of narrow integers. A 32-bit word holds two or four neighbours
 * along the depth, and a *dot* adds the products of two words' numbers to one sum. */
#ifndef HEFT_ENGINES_SIMD_GEMM_FORMATS_I8_I16_TILE_H
#define HEFT_ENGINES_SIMD_GEMM_FORMATS_I8_I16_TILE_H

#include "engines/simd/gemm/strip.h"
#include "engines/simd/simd.h"
#include "engines/simd/vec/narrow.h"

typedef enum heft_dot_kind {
    DOT_BYTES, /* unsigned in A, signed in B */
    DOT_SHORTS,
    DOT_KINDS
} heft_dot_kind;

enum {
    DOT_TILE_ROWS = VEC_REGISTERS == 32 ? 6 : 4
};

/* In bytes. */
static inline int heft_dot_element_size(heft_dot_kind kind)
{
    return kind == DOT_BYTES ? 1 : 2;
}

typedef struct heft_dot_tile {
    const uint8_t *a[DOT_TILE_ROWS]; /* all are valid */
    const int32_t *offsets;          /* of each word in a row of A */
    int64_t words;
    const int32_t *b; /* a panel */

    /* More dots for each of the panel's vectors; see heft_dots_saturate. */
    const int32_t *repair_bounds; /* where each vector's begin and end; NULL if there are none */
    const int32_t *repair_words;
    const int32_t *repair_weights; /* a vector for each */

    const int32_t *start; /* what every row's sums start from */
    int32_t *sums;        /* room for all rows, TILE_MAX_COLUMNS apart */

    const char *fetch; /* may run past B, and is never read */
    int64_t fetch_step;
} heft_dot_tile;

typedef void heft_dot_function(heft_dot_tile *tile);

/* The function that computes at least so many rows. */
heft_dot_function *HEFT_SIMD(dot_function)(heft_dot_kind kind, int rows, int vectors);

/* Likewise for bytes under AVX2, and otherwise NULL. These tiles widen their products with shifts,
 * and not with a second multiplication: one instruction more, but half the work for multipliers. */
heft_dot_function *HEFT_SIMD(shifting_dot_function)(heft_dot_kind kind, int rows, int vectors);

/* Without VNNI, x86 adds each two products of bytes in 16 bits. That is exact unless the two
 * weights add up to more than 128 in size. So packing takes one of any such two out, as a *repair*.
 */
bool HEFT_SIMD(dots_saturate)(heft_dot_kind kind);

/* What is taken from each byte of A. NEON's dots want both signed. */
int32_t HEFT_SIMD(dot_shift)(heft_dot_kind kind);

/* The time of a dot, against that of a multiply-add. */
double HEFT_SIMD(dot_cost)(heft_dot_kind kind);

#endif
