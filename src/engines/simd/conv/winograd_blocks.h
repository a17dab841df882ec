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
    int size; /* a patch's outputs along an axis */
    int positions;
    int64_t pieces;    /* of the filter, each with a patch of input whose channels join the depth */
    int64_t depth;     /* the words that are summed at each position */
    int64_t input_row; /* those, padded as the input's transform writes them */
    int64_t pass_depth;  /* if not 0, tasks transform the filter, so many channels at a time */
    int64_t spare_words; /* for each worker */
    double dot_cost;     /* of multiplying words, in multiply-adds */
    int tile_rows;       /* if not 0, products are written in whole tiles of the greatest width */

    /* What follows from it. */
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

/* The floats of a transformed row. Each piece is written in whole vectors, and the next one then
 * overwrites the excess. */
static inline int64_t heft_padded_pieces(int64_t pieces, int64_t channels)
{
    return heft_round_up((pieces - 1) * channels + heft_round_up(channels, VEC_WIDTH), VEC_WIDTH);
}

/* Why the shape does not suit the method, or NULL: in any form, and in that for 3x3 filters. */
const char *HEFT_SIMD(patches_reject)(const heft_conv_shape *shape);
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

/* In a panel of a filter that is not transformed, where each tap has a row for every channel.
 * `channel` is counted through all pieces. */
static inline int64_t heft_first_tap_row(int64_t channels, int64_t channel)
{
    return channel / channels * 9 * channels + channel % channels;
}

typedef struct heft_patch_block {
    heft_patch first;
    int count;
    void *inputs;
    void *products;
    void *spare;
    bool *has_outlier; /* for each patch; it lasts as long as the inputs */
} heft_patch_block;

/* Along an axis, a patch of each phase comes before the second patch of any. */
static inline int64_t heft_next_patch_start(int64_t start, int size, int64_t dilation)
{
    bool is_last_phase = dilation == 1 || (start + 1) % dilation == 0;
    return is_last_phase ? start + 1 + (size - 1) * dilation : start + 1;
}

static inline void heft_next_patch(const heft_winograd *self, heft_patch *patch)
{
    const heft_conv_shape *shape = &self->shape;
    patch->x = heft_next_patch_start(patch->x, self->size, shape->x.dilation);
    if (patch->x < shape->x.output)
        return;
    patch->x = 0;
    patch->y = heft_next_patch_start(patch->y, self->size, shape->y.dilation);
    if (patch->y >= shape->y.output)
        *patch = (heft_patch){patch->plane + 1};
}

/* Multiplies a block's inputs by one panel of a transformed filter of floats, at each position. */
void HEFT_SIMD(multiply_positions)(const heft_winograd *self, const struct heft_format *format,
                                   const float *filters, const heft_patch_block *at,
                                   int64_t column);

/* The same for `depth` of the channels from `first` on, adding to the products of those before.
 * `panels` has only those channels. */
void HEFT_SIMD(multiply_pass)(const heft_winograd *self, const struct heft_format *format,
                              const float *panels, const heft_patch_block *at, int64_t column,
                              int64_t first, int64_t depth);

/* Where the results of one panel of floats go. */
heft_patch_output HEFT_SIMD(panel_output)(const heft_site *site, const heft_epilogue *epilogue,
                                          int64_t column);

typedef struct heft_winograd_stages {
    void (*transform_inputs)(const void *argument, const heft_patch_block *at);
    void (*convolve_panel)(const void *argument, const heft_patch_block *at, int64_t column);
    const void *argument;
} heft_winograd_stages;

/* The site's state is a heft_winograd, and its scratch starts with the workers'. */
void HEFT_SIMD(run_winograd)(const heft_site *site, heft_winograd_stages stages);

#endif
