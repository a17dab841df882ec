/* How the Winograd kernels divide their work. A task takes a block of patches and a panel of
 * filters all the way to the output, so transformed data stays in one core's cache. A worker keeps
 * its transformed input for as long as its tasks are in the same block. */
#ifndef HEFT_ENGINES_SIMD_CONV_WINOGRAD_BLOCKS_H
#define HEFT_ENGINES_SIMD_CONV_WINOGRAD_BLOCKS_H

#include "engines/simd/conv/winograd_transform.h"

/* Sizes are in words of 32 bits, each of which may hold two channels. */
typedef struct heft_winograd {
    /* What the kernel says. */
    heft_conv_shape shape;
    int size;
    int64_t depth;       /* the words that the channels take */
    int64_t input_row;   /* those, padded as the input's transform writes them */
    int64_t spare_words; /* for each worker */
    double dot_cost;     /* of multiplying words, in multiply-adds */
    int tile_rows;       /* if not 0, products are written in whole tiles of the greatest width */

    /* What follows from it. */
    int positions;
    int threads;
    int panel_width;
    int64_t panels;
    int64_t patches;
    int64_t block_patches;
    int64_t blocks;

    /* A worker's scratch holds its block's inputs and then one panel's products, by position. Then
     * come its spare words, and a flag for each patch. */
    int64_t input_stride;
    int64_t product_row;
    int64_t product_stride;
    int64_t worker_words;
} heft_winograd;

/* Why the shape does not suit the method, or NULL. */
const char *HEFT_SIMD(winograd_rejects)(const heft_conv_shape *shape);

void HEFT_SIMD(divide_winograd)(heft_winograd *self, const heft_site *site);
double HEFT_SIMD(estimate_winograd)(const heft_winograd *self);

#define WINOGRAD_KNOB_NAMES "vectors", "patches", "threads"
int HEFT_SIMD(winograd_tunings)(const heft_winograd *usual, heft_tuning tunings[HEFT_MAX_TUNINGS]);

static inline size_t heft_winograd_scratch_bytes(const heft_winograd *self)
{
    return (size_t)(self->threads * self->worker_words) * sizeof(int32_t);
}

/* The packed filter has, for each panel of filters, one panel for each position. */

static inline size_t heft_winograd_filter_bytes(const heft_winograd *self)
{
    int64_t columns = heft_round_up(self->shape.filters, VEC_WIDTH);
    return (size_t)(self->positions * self->depth * columns) * sizeof(int32_t);
}

static inline int64_t heft_winograd_panel_at(const heft_winograd *self, int64_t column)
{
    return column * self->positions * self->depth;
}

static inline int64_t heft_winograd_panel_width(const heft_winograd *self, int64_t column)
{
    return heft_min(self->panel_width, heft_round_up(self->shape.filters - column, VEC_WIDTH));
}

typedef struct heft_patch_block {
    heft_patch first;
    int count;
    void *inputs;
    void *products;
    void *spare;
    bool *has_outlier; /* for each patch; it lasts as long as the inputs */
} heft_patch_block;

static inline void heft_next_patch(const heft_winograd *self, heft_patch *patch)
{
    patch->x += self->size;
    if (patch->x >= self->shape.x.output)
        *patch = (heft_patch){patch->image, patch->y + self->size};
    if (patch->y >= self->shape.y.output)
        *patch = (heft_patch){patch->image + 1};
}

typedef struct heft_winograd_stages {
    void (*transform_inputs)(const void *argument, const heft_patch_block *at);
    void (*convolve_panel)(const void *argument, const heft_patch_block *at, int64_t column);
    const void *argument;
} heft_winograd_stages;

/* The site's state is a heft_winograd, and its scratch starts with the workers'. */
void HEFT_SIMD(run_winograd)(const heft_site *site, heft_winograd_stages stages);

#endif
