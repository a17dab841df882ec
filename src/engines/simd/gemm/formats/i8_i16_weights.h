/* Weights packed for dots: panels as in panels.h, whose elements are words. */
#ifndef HEFT_ENGINES_SIMD_GEMM_FORMATS_I8_I16_WEIGHTS_H
#define HEFT_ENGINES_SIMD_GEMM_FORMATS_I8_I16_WEIGHTS_H

#include "engines/simd/gemm/formats/i8_i16_tile.h"

/* The norm that a row of A may have as 16-bit integers, so that no sum overflows. */
enum {
    DOT_SHORT_NORM = 32700,
    DOT_MAX_DEPTH = 100000
};

/* A matrix is a filter with one tap. The depth is made of *runs*, each contiguous in A and padded
 * to whole words: one for each tap, or for each line of taps if those follow one another. */
typedef struct heft_dot_filter {
    heft_dot_kind kind;
    int64_t groups;
    int64_t columns; /* in a group, as are the channels */
    int64_t channels;
    int64_t taps[2];
    int64_t run_taps;
    int64_t run_words;
    int64_t words;
    int panel_width;
    bool is_spread; /* as the rows of A must then be; see i8_spread.h */
} heft_dot_filter;

/* Whether the site is a convolution, and not a matrix product. */
bool HEFT_SIMD(dots_convolve)(const heft_site *site);

/* Of input 1. Integers are dots of bytes, and floats those of the node's precision. */
heft_dot_filter HEFT_SIMD(describe_dot_filter)(const heft_site *site);

/* Unsigned weights are made signed by taking 128 off. Floats are rounded, to integers with a scale
 * for each column. */
heft_status HEFT_SIMD(prepare_dots)(heft_site *site, heft_weights *weights);

typedef struct heft_dot_weights {
    const int32_t *ones; /* a panel of one vector, which sums the bytes of a row */
    const int32_t *panels;
    const int32_t *sums; /* of each column's bytes, through all groups */
    const float *scales;
    const int32_t *repair_bounds;  /* for each vector of columns, and the end; see i8_i16_tile.h */
    const int32_t *repair_weights; /* NULL if there are none */
    const int32_t *repair_words;
} heft_dot_weights;

heft_dot_weights HEFT_SIMD(find_dot_weights)(const heft_dot_filter *filter,
                                             const heft_prepared *prepared);

static inline int64_t heft_padded_columns(const heft_dot_filter *filter)
{
    return heft_round_up(filter->columns, VEC_WIDTH);
}

#endif
