/* The formats i8 and i16, for convolutions and matrix products alike. A matrix is an image with one
 * line, whose pixels are its rows. The input is staged as a whole image, since the windows of
 * neighbouring blocks overlap. The sums are integers, so the depth is always one pass. */
#ifndef HEFT_ENGINES_SIMD_GEMM_FORMATS_I8_I16_H
#define HEFT_ENGINES_SIMD_GEMM_FORMATS_I8_I16_H

#include "base/memory/alloc.h"
#include "engines/simd/conv/shape.h"
#include "engines/simd/gemm/epilogue.h"
#include "engines/simd/gemm/formats/i8_i16_weights.h"
#include "engines/simd/gemm/product.h"

typedef struct heft_dots {
    heft_dot_filter filter;
    heft_conv_shape shape;
    heft_product product; /* a step is a word; A is found by `map` and the words' offsets */
    heft_row_map map;     /* in bytes */

    bool shifts;    /* whether the tiles are those of heft_shifting_dot_function */
    bool staged;    /* whether the input is copied, with its padding */
    int64_t height; /* of the image that the product reads */
    int64_t width;

    /* In the scratch, after the words' offsets. */
    size_t row_numbers_at; /* a word for each row of each group */
    size_t epilogue_at;
    size_t spread_at;     /* a row for each worker, if the filter is spread */
    size_t magnitudes_at; /* of floats, a byte for each pixel of the input and then of the output */
    size_t staged_at;
    size_t scratch_bytes;
} heft_dots;

/* In floats: whole lines of the cache, so that workers share none. */
static inline int64_t heft_spread_row_size(const heft_dot_filter *filter)
{
    return filter->is_spread ? heft_round_up(filter->channels, HEFT_ALIGNMENT / sizeof(float)) : 0;
}

/* For a kernel's entry. Its state is a heft_dots. */
const char *HEFT_SIMD(dots_reject)(const heft_site *site);
heft_layout HEFT_SIMD(dots_output_layout)(const heft_site *site);
double HEFT_SIMD(estimate_dots)(const heft_site *site);
int HEFT_SIMD(dot_tunings)(const heft_site *site, heft_tuning tunings[HEFT_MAX_TUNINGS]);
heft_status HEFT_SIMD(bind_dots)(heft_site *site);

#define DOT_KERNEL_FIELDS                                                                          \
    .engine = "simd", .output_layout = HEFT_SIMD(dots_output_layout),                              \
    .estimate = HEFT_SIMD(estimate_dots), .knobs = {"vectors", "rows", "threads", "widening"},     \
    .tunings = HEFT_SIMD(dot_tunings), .prepare = HEFT_SIMD(prepare_dots),                         \
    .state_size = sizeof(heft_dots), .bind = HEFT_SIMD(bind_dots)

/* Writes `count` of the input's pixels, from `first` on. */
typedef void heft_pixel_converter(const void *argument, int64_t first, int64_t count, uint8_t *to,
                                  int worker);

/* Gives the staged image. */
const uint8_t *HEFT_SIMD(stage_dots)(const heft_site *site, heft_pixel_converter *convert,
                                     const void *argument, uint8_t padding);

/* For bytes, the sums are those of (A - a_zero) (W - w_zeros) + offsets. */
typedef struct heft_dot_operands {
    const uint8_t *a;
    int32_t a_zero;
    bool w_is_unsigned;
    const int32_t *w_zeros; /* these two may be NULL */
    const int32_t *offsets;
    heft_epilogue_args finish;
    const uint8_t *row_groups; /* if not NULL, only the rows of `row_group` are computed */
    uint8_t row_group;
} heft_dot_operands;

void HEFT_SIMD(run_dots)(const heft_site *site, const heft_dot_operands *operands);

#endif
