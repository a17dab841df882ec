#include "engines/simd/gemm/exact_formats.h"

#include <assert.h>
#include <stdatomic.h>

#include "engines/simd/gemm/formats/f16.h"
#include "engines/simd/gemm/formats/paired.h"

enum {
    SURVEY = 1 /* its place among the site's packings */
};

typedef struct survey {
    int32_t format;    /* its id */
    float row_sizes[]; /* for paired products, padded with zeros to a whole chunk */
} survey;

typedef struct survey_job {
    heft_matrix_stack stack;
    heft_share share;
    atomic_uint fits;
    bool may_pair;
} survey_job;

/* Ordinary weights fail in the first chunk, and cost next to nothing. */
static void try_halves(void *argument, int64_t index, int worker)
{
    (void)worker;
    survey_job *job = argument;
    const heft_matrix all = job->stack.first;
    const heft_matrix columns =
        heft_submatrix(all, 0, all.depth, index * TILE_MAX_COLUMNS, TILE_MAX_COLUMNS);
    const int64_t depth = heft_stack_depth(&job->stack);
    const int64_t width = heft_round_up(columns.columns, VEC_WIDTH);
    float rows[PANEL_CHUNK * TILE_MAX_COLUMNS];
    for (int64_t first = 0; first < depth && job->fits; first += PANEL_CHUNK) {
        int64_t count = heft_min(depth - first, PANEL_CHUNK);
        HEFT_SIMD(pack_rows)(&job->stack, columns, first, count, rows);
        unsigned fits = HEFT_SIMD(fitting_halves)(rows, count * width);
        if (job->fits & ~fits)
            job->fits &= fits;
    }
}

static void fill_survey(const heft_packing *packing, void *packed)
{
    survey_job *job = (survey_job *)packing->argument;
    survey *found = packed;
    memset(packed, 0, packing->bytes);
    if (job->fits)
        heft_parallel_for(job->share, heft_ceil_div(job->stack.first.columns, TILE_MAX_COLUMNS),
                          try_halves, job);
    found->format = FORMAT_F32;
    if (job->fits)
        found->format = job->fits & FITS_BF16 ? FORMAT_F32_AS_BF16 : FORMAT_F32_AS_F16;
#if HEFT_HAS_PAIRED_PRODUCTS
    else if (job->may_pair && HEFT_SIMD(size_paired_rows)(&job->stack, found->row_sizes))
        found->format = FORMAT_F32_PAIRED;
#endif
}

const heft_format *HEFT_SIMD(exact_format)(const heft_site *site)
{
    const survey *found = site->prepared.packed[SURVEY];
    switch (found ? found->format : FORMAT_F32) {
    case FORMAT_F32_AS_F16:
        return &HEFT_SIMD(f32_as_f16);
    case FORMAT_F32_AS_BF16:
        return &HEFT_SIMD(f32_as_bf16);
#if HEFT_HAS_PAIRED_PRODUCTS
    case FORMAT_F32_PAIRED:
        return &HEFT_SIMD(f32_paired);
#endif
    default:
        return &HEFT_SIMD(f32);
    }
}

const void *HEFT_SIMD(exact_details)(const heft_site *site)
{
    const survey *found = site->prepared.packed[SURVEY];
    return found ? found->row_sizes : NULL;
}

heft_status HEFT_SIMD(survey_weights)(heft_site *site, heft_weights *weights,
                                      const heft_array *source, heft_matrix_stack *stack,
                                      bool may_halve, bool may_pair)
{
    assert(stack->format == &HEFT_SIMD(f32));
    if (!may_halve && !may_pair)
        return HEFT_OK;
    const int64_t depth = heft_stack_depth(stack);
    survey_job job = {*stack, site->share, may_halve ? FITS_F16 | FITS_BF16 : 0, may_pair};
    const int64_t row_sizes = may_pair ? heft_round_up(depth, PAIRED_CHUNK) : 0;
    heft_packing packing = {
        .source = source,
        .format = "simd.survey",
        .numbers = {VEC_WIDTH, depth, may_halve, may_pair},
        .bytes = sizeof(survey) + (size_t)row_sizes * sizeof(float),
        .fill = fill_survey,
        .argument = &job,
    };
    HEFT_TRY(heft_pack(weights, &packing, &site->prepared.packed[SURVEY], site->call.error));
    stack->format = HEFT_SIMD(exact_format)(site);
    stack->details = HEFT_SIMD(exact_details)(site);
    return HEFT_OK;
}

heft_status HEFT_SIMD(prepare_exact_panels)(heft_site *site, heft_weights *weights,
                                            const char *name, const heft_array *source,
                                            heft_matrix_stack stack, bool may_have_few_rows)
{
    const int64_t columns = stack.first.columns;
    const bool may_halve = may_have_few_rows && stack.groups == 1 &&
                           heft_is_large_b(heft_stack_depth(&stack), columns);
    HEFT_TRY(
        HEFT_SIMD(survey_weights)(site, weights, source, &stack, may_halve, heft_may_pair(&stack)));
    int width = heft_panel_width(stack.format, columns, site->tuning.knobs[PRODUCT_KNOB_VECTORS]);
    return HEFT_SIMD(prepare_panels)(site, weights, name, source, &stack, width);
}
