/* Recognises the mean and the deviation of a tensor, as exporters spell them. */
#ifndef HEFT_PASSES_FUSE_MOMENTS_H
#define HEFT_PASSES_FUSE_MOMENTS_H

#include "passes/match.h"

/* What a match has found so far. Start from zero; after a failure it means nothing. */
typedef struct heft_moments {
    unsigned axes;   /* that every mean is taken over, by HEFT_BIT */
    unsigned pinned; /* the axes of x whose lengths the match relies on */
    float epsilon;
    bool centred; /* the deviation is from the mean, not from zero */
    heft_value *x;
} heft_moments;

/* In all of these the result keeps the rank of x, with length 1 along `axes`. */

/* sqrt(mean(x^2) + epsilon), or the same of x - mean(x). */
bool heft_match_deviation(heft_moments *found, const heft_value *value);

/* One over that. */
bool heft_match_inverse_deviation(heft_moments *found, const heft_value *value);

/* After one of those: mean(x), and x - mean(x). */
bool heft_match_mean(heft_moments *found, const heft_value *value);
bool heft_match_centred(heft_moments *found, const heft_value *value);

#endif
