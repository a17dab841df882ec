/* QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear, with one scale for a whole tensor. */
#include "engines/simd/elementwise/levels.h"
#include "engines/simd/reduce/fold.h"
#include "engines/simd/streaming.h"

enum {
    SCALE = 1,
    ZERO_POINT = 2,
    PIECE = 1024 /* elements in a unit of work */
};

void HEFT_SIMD(quantize_run)(heft_levels levels, const float *from, uint8_t *to, int64_t count)
{
    vec low = vec_broadcast(heft_lowest_step(levels));
    vec high = vec_broadcast(heft_highest_step(levels));
    for (int64_t i = 0; i < count; i += VEC_WIDTH) {
        vec steps = vec_saturate(vec_load_up_to(from + i, count - i) / levels.scale, low, high);
        ivec_store_bytes(to + i, ivec_nearest(steps) + levels.zero, count - i);
    }
}

void HEFT_SIMD(dequantize_run)(heft_levels levels, const uint8_t *from, float *to, int64_t count)
{
    for (int64_t i = 0; i < count; i += VEC_WIDTH)
        vec_store_up_to(to + i, vec_load_steps(levels, from + i, count - i) * levels.scale,
                        count - i);
}

heft_range HEFT_SIMD(find_range)(const float *from, int64_t count)
{
    vec low = vec_zero();
    vec high = vec_zero();
    for (int64_t i = 0; i < count; i += VEC_WIDTH) {
        vec x = vec_load_up_to(from + i, count - i);
        low = vec_min(x, low);
        high = vec_maximum(x, high);
    }
    return (heft_range){-vec_reduce_max(-low), fold_lanes(FOLD_MAXIMUM, high)};
}

typedef struct conversion {
    const heft_array *from;
    const heft_array *to;
    int64_t count;
    heft_levels levels;
    heft_range *ranges; /* one for each piece */
} conversion;

static void convert_pieces(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const conversion *self = argument;
    void *from = heft_array_at(self->from, first * PIECE);
    void *to = heft_array_at(self->to, first * PIECE);
    int64_t count = heft_min(end * PIECE, self->count) - first * PIECE;
    if (self->to->type == HEFT_FLOAT32)
        HEFT_SIMD(dequantize_run)(self->levels, from, to, count);
    else
        HEFT_SIMD(quantize_run)(self->levels, from, to, count);
}

static void survey_pieces(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const conversion *self = argument;
    for (int64_t i = first; i < end; i++)
        self->ranges[i] = HEFT_SIMD(find_range)(heft_array_at(self->from, i * PIECE),
                                                heft_min(PIECE, self->count - i * PIECE));
}

static heft_levels choose_levels(const heft_site *site, const conversion *self, int64_t pieces)
{
    HEFT_SIMD(for_ranges)(site->share, pieces, PIECE, survey_pieces, self);
    heft_range whole = HEFT_SIMD(find_range)(site->scratch, 2 * pieces);
    heft_levels levels = heft_levels_for_range(whole.low, whole.high);
    heft_put(site->call.outputs[SCALE], 0, levels.scale);
    heft_put_int(site->call.outputs[ZERO_POINT], 0, levels.zero);
    return levels;
}

static bool is_dynamic(const heft_call *call)
{
    return call->input_count == 1;
}

static heft_status run(const heft_site *site)
{
    const heft_call *call = &site->call;
    conversion self = {call->inputs[0], call->outputs[0], heft_array_count(call->inputs[0]),
                       .ranges = site->scratch};
    int64_t pieces = heft_ceil_div(self.count, PIECE);
    if (is_dynamic(call)) {
        self.levels = choose_levels(site, &self, pieces);
    } else {
        const heft_array *zero = heft_optional_input(call, ZERO_POINT);
        self.levels.type = heft_is_byte(self.from->type) ? self.from->type : self.to->type;
        self.levels.scale = (float)heft_get(call->inputs[SCALE], 0);
        self.levels.zero = zero ? (int32_t)heft_get_int(zero, 0) : 0;
    }
    HEFT_SIMD(for_ranges)(site->share, pieces, PIECE, convert_pieces, &self);
    return HEFT_OK;
}

static const char *rejects(const heft_site *site)
{
    const heft_call *call = &site->call;
    if (is_dynamic(call))
        return NULL;
    const heft_array *scale = call->inputs[SCALE];
    if (heft_attr_int(call->node, "precision", 0) != 0)
        return "it computes only in float32";
    return heft_array_count(scale) == 1 ? NULL : "there are several scales";
}

static heft_status bind(heft_site *site)
{
    int64_t pieces = heft_ceil_div(heft_array_count(site->call.inputs[0]), PIECE);
    site->scratch_bytes = is_dynamic(&site->call) ? (size_t)pieces * sizeof(heft_range) : 0;
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(quantize) = {
    .engine = "simd",
    .name = "quantize",
    .version = 1,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("QuantizeLinear", "DynamicQuantizeLinear"),
                                   .input = HEFT_F32, .second = HEFT_F32,
                                   .output = HEFT_BYTE_TYPES},
                                  {HEFT_OPS("DequantizeLinear"), .input = HEFT_BYTE_TYPES,
                                   .second = HEFT_F32, .output = HEFT_F32}),
    .rejects = rejects,
    .input_layout = HEFT_SIMD(nearest_input_layout),
    .output_layout = HEFT_SIMD(nearest_layout),
    .estimate = HEFT_SIMD(estimate_stream),
    .bind = bind,
    .run = run,
};
