/* The passes of a resize: each output sample is a weighted sum of a run of input samples. */
#ifndef HEFT_PIPELINE_IMAGE_BLEND_H
#define HEFT_PIPELINE_IMAGE_BLEND_H

#include "pipeline/image/image.h"

enum {
    HEFT_WEIGHT_BITS = 22
};

/* The run that makes one output row or column. */
typedef struct heft_taps {
    int64_t first;
    int64_t count;
    const int32_t *weights; /* in units of 2^-HEFT_WEIGHT_BITS */
} heft_taps;

/* The pictures differ only in height, and there are taps for each row of `to`. */
void heft_blend_rows(const heft_image *from, const heft_taps *taps, const heft_image *to);

/* Likewise for width and columns. */
heft_status heft_blend_columns(const heft_image *from, const heft_taps *taps, const heft_image *to,
                               heft_error *error);

#endif
