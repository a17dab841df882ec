/* Judging whether columns of B suit paired products, a vector of them at a time. */
#ifndef HEFT_ENGINES_SIMD_GEMM_FORMATS_PAIRED_COLUMNS_H
#define HEFT_ENGINES_SIMD_GEMM_FORMATS_PAIRED_COLUMNS_H

#include "engines/simd/gemm/formats/paired.h"

enum {
    /* A weight this many times smaller than its row and column predict counts as zero. */
    PAIRED_ZERO_RATIO = 256,

    /* A column may have one zero in so many, which is half of what a row of A must have that
     * matter. */
    PAIRED_ZEROS_ONE_IN = 32
};

/* What is gathered from a first pass over the weights. */
typedef struct heft_column_sizes {
    vec squares;
    ivec fractions; /* not zero where a weight is not a whole number */
    ivec bits;      /* of all the weights */
} heft_column_sizes;

VEC_INLINE void heft_add_weights(heft_column_sizes *sizes, vec weights)
{
    sizes->squares = vec_fma(weights, weights, sizes->squares);
    sizes->fractions |= (ivec)vec_round(weights) ^ (ivec)weights;
    sizes->bits |= (ivec)weights;
}

typedef struct heft_column_scales {
    vec scales;
    vec factors; /* which undo those; zero for a column of zeros, whose sums are then exact */
    bool suit;
} heft_column_scales;

VEC_INLINE heft_column_scales heft_choose_scales(heft_column_sizes sizes, int64_t depth)
{
    const vec mean_square = sizes.squares / (float)depth;
    const ivec is_ordinary = (mean_square > 0x1p-120F) & (mean_square < 0x1p120F);
    const vec scales = (vec)(((ivec)heft_paired_scale(mean_square) & is_ordinary) |
                             ((ivec)vec_broadcast(1) & ~is_ordinary));
    const ivec are_zeros = (sizes.bits & INT32_MAX) == 0;
    const ivec suit = (is_ordinary & (sizes.fractions != 0)) | are_zeros;
    return (heft_column_scales){scales, (vec)((ivec)(1 / scales) & ~are_zeros),
                                uvec_is_zero((uvec)~suit)};
}

/* What is gathered from a second pass, over the scaled weights. */
typedef struct heft_column_flaws {
    ivec zeros; /* a count */
    ivec lost;  /* not zero where scaling changed a weight's digits */
} heft_column_flaws;

VEC_INLINE vec heft_scale_weights(vec given, const heft_column_scales *by, float row_size,
                                  heft_column_flaws *flaws)
{
    const vec scaled = given * by->scales;
    const float least = row_size * (ldexpf(1, PAIRED_SIZE_EXPONENT) / PAIRED_ZERO_RATIO);
    flaws->zeros -= vec_abs(scaled) < least;
    flaws->lost |= (ivec)(scaled * by->factors) ^ (ivec)given;
    return scaled;
}

VEC_INLINE bool heft_columns_suit(const heft_column_scales *scales, heft_column_flaws flaws,
                                  int64_t most_zeros)
{
    const ivec are_sparse = (flaws.zeros > (int32_t)most_zeros + 1) & (scales->factors != 0);
    return scales->suit && uvec_is_zero((uvec)(are_sparse | flaws.lost));
}

/* The size of a row of B relative to the others, from the squares of TILE_MAX_COLUMNS of its scaled
 * weights. */
static inline float heft_row_size(float squares)
{
    return sqrtf(squares / TILE_MAX_COLUMNS) * ldexpf(1, -PAIRED_SIZE_EXPONENT);
}

/* What the pairs of a round add besides their products. Its steps lie `stride` apart. */
VEC_INLINE vec heft_round_correction(const float *round, int64_t stride)
{
    return vec_load(round) * vec_load(round + stride) -
           vec_load(round + 3 * stride) * vec_load(round + 4 * stride);
}

#endif
