#include "engines/simd/gemm/exact_formats.h"

#include <assert.h>
#include <stdatomic.h>

#include "engines/simd/gemm/formats/f16.h"

enum {
    SURVEY = 1 /* its place among the site's packings */
};

typedef struct survey {
    int32_t format; /* its id */
} survey;

typedef struct survey_job {
    heft_matrix_stack stack;
    heft_share share;
    atomic_uint fits;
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
    heft_parallel_for(job->share, heft_ceil_div(job->stack.first.columns, TILE_MAX_COLUMNS),
                      try_halves, job);
    found->format = FORMAT_F32;
    if (job->fits)
        found->format = job->fits & FITS_BF16 ? FORMAT_F32_AS_BF16 : FORMAT_F32_AS_F16;
}

const heft_format *HEFT_SIMD(exact_format)(const heft_site *site)
{
    const survey *found = site->prepared.packed[SURVEY];
    switch (found ? found->format : FORMAT_F32) {
    case FORMAT_F32_AS_F16:
        return &HEFT_SIMD(f32_as_f16);
    case FORMAT_F32_AS_BF16:
        return &HEFT_SIMD(f32_as_bf16);
    default:
        return &HEFT_SIMD(f32);
    }
}

heft_status HEFT_SIMD(prepare_exact_panels)(heft_site *site, heft_weights *weights,
                                            const char *name, const heft_array *source,
                                            heft_matrix_stack stack)
{
    assert(stack.format == &HEFT_SIMD(f32));
    const int64_t columns = stack.first.columns;
    if (stack.groups == 1 && heft_is_large_b(heft_stack_depth(&stack), columns)) {
        survey_job job = {stack, site->share, FITS_F16 | FITS_BF16};
        heft_packing packing = {
            .source = source,
            .format = "simd.survey",
            .numbers = {VEC_WIDTH},
            .bytes = sizeof(survey),
            .fill = fill_survey,
            .argument = &job,
        };
        HEFT_TRY(heft_pack(weights, &packing, &site->prepared.packed[SURVEY], site->call.error));
        stack.format = HEFT_SIMD(exact_format)(site);
    }
    int width = heft_panel_width(stack.format, columns, site->tuning.knobs[PRODUCT_KNOB_VECTORS]);
    return HEFT_SIMD(prepare_panels)(site, weights, name, source, &stack, width);
}
