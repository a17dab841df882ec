/* Resampling a line of pixels, each of some channels, for Resize. A line is taken a chunk of
 * outputs at a time, so that its table and its inputs stay in the cache. */
#ifndef HEFT_ENGINES_SIMD_VISION_RESAMPLE_H
#define HEFT_ENGINES_SIMD_VISION_RESAMPLE_H

#include "engines/simd/vision/elements.h"
#include "ops/vision/resize.h"

typedef struct resample_tap {
    int64_t offset; /* in elements */
    float weight;
} resample_tap;

/* The sum of `count` runs of `length` elements, each weighted and placed by a tap. */
void HEFT_SIMD(blend_runs)(float *to, elements from, int64_t length, const resample_tap *taps,
                           int64_t count);

/* What is the same for every chunk. */
typedef struct resample_plan {
    const heft_resize_params *params;
    heft_resize_axis axis;
    int64_t channels;
    int64_t limit; /* of an output's taps */
    int64_t chunk_outputs;

    /* Where each list lies in a table's memory. */
    size_t counts_offset;
    size_t taps_offset;
    size_t exact_offset;
    size_t groups_offset;
    size_t steps_offset;
    size_t table_bytes;
} resample_plan;

void HEFT_SIMD(plan_resampling)(resample_plan *plan, const heft_resize_params *params,
                                heft_resize_axis axis, int64_t channels);

/* The head of one chunk's table, which has `table_bytes` of aligned memory. */
typedef struct resample_table {
    int64_t chunk;
    int64_t outputs;
    int64_t first; /* the first of the line's elements that it reads */
    int64_t length;
    int64_t group_count;
    bool gathers;
    bool extrapolates;
} resample_table;

void HEFT_SIMD(fill_resample_table)(const resample_plan *plan, int64_t chunk,
                                    resample_table *table);

/* `from` holds the table's `length` elements. Under HEFT_NEAREST, a float's bits are kept. */
void HEFT_SIMD(resample_chunk)(const resample_plan *plan, const resample_table *table, elements to,
                               const float *from);

#endif
