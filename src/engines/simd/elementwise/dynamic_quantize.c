/* DynamicQuantizeLinear. */
#include "engines/simd/elementwise/levels.h"
#include "engines/simd/streaming.h"

enum {
    SCALE = 1,
    ZERO_POINT = 2,
    PIECE = 1024 /* elements in a unit of work */
};

typedef struct conversion {
    const float *from;
    uint8_t *to;
    int64_t count;
    heft_levels levels;
    heft_range *ranges; /* one for each piece */
} conversion;

static void survey_pieces(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const conversion *self = argument;
    for (int64_t i = first; i < end; i++)
        self->ranges[i] =
            HEFT_SIMD(find_range)(self->from + i * PIECE, heft_min(PIECE, self->count - i * PIECE));
}

static void convert_pieces(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const conversion *self = argument;
    int64_t start = first * PIECE;
    int64_t count = heft_min(end * PIECE, self->count) - start;
    HEFT_SIMD(quantize_run)(self->levels, self->from + start, self->to + start, count);
}

static heft_status run(const heft_site *site)
{
    const heft_call *call = &site->call;
    conversion self = {call->inputs[0]->data, call->outputs[0]->data,
                       heft_array_count(call->inputs[0]), .ranges = site->scratch};
    int64_t pieces = heft_ceil_div(self.count, PIECE);
    heft_parallel_ranges(site->share, pieces, PIECE, survey_pieces, &self);
    heft_range whole = HEFT_SIMD(find_range)(site->scratch, 2 * pieces);
    self.levels = heft_levels_for_range(whole.low, whole.high);
    heft_put(call->outputs[SCALE], 0, self.levels.scale);
    heft_put_int(call->outputs[ZERO_POINT], 0, self.levels.zero);
    heft_parallel_ranges(site->share, pieces, PIECE, convert_pieces, &self);
    return HEFT_OK;
}

static heft_status bind(heft_site *site)
{
    int64_t pieces = heft_ceil_div(heft_array_count(site->call.inputs[0]), PIECE);
    site->scratch_bytes = (size_t)pieces * sizeof(heft_range);
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(dynamic_quantize) = {
    .engine = "simd",
    .name = "dynamic_quantize",
    .version = 1,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("DynamicQuantizeLinear"), .input = HEFT_F32}),
    .input_layout = HEFT_SIMD(nearest_input_layout),
    .output_layout = HEFT_SIMD(nearest_layout),
    .estimate = HEFT_SIMD(estimate_stream),
    .bind = bind,
    .run = run,
};
