#include "engines/simd/gemm/formats/i8_i16_weights.h"

#include "base/memory/alloc.h"
#include "engines/simd/conv/shape.h"
#include "engines/simd/gemm/formats/i8_spread.h"
#include "engines/simd/gemm/product.h"
#include "ops/quantized/integer_product.h"

/* Within what the rows' norm leaves of 31 bits, with room for rounding. */
static const float short_column_norm = 65000;

enum {
    MAIN,
    REPAIRS
};

/* With axes for columns, channels, and taps down and across. */
static heft_array as_filter(const heft_array *w, bool is_conv)
{
    if (is_conv)
        return HEFT_SIMD(as_2d)(w);
    return (heft_array){
        w->type, 4, {w->dims[1], w->dims[0], 1, 1}, {w->strides[1], w->strides[0]}, w->data};
}

static int64_t per_word(heft_dot_kind kind)
{
    return (int64_t)sizeof(int32_t) / heft_dot_element_size(kind);
}

static bool joins_taps(const heft_call *call)
{
    const heft_conv_params *params = call->params;
    heft_ints dilations = params->window.dilations;
    return params->groups == 1 &&
           (dilations.count == 0 || dilations.items[dilations.count - 1] == 1);
}

bool HEFT_SIMD(dots_convolve)(const heft_site *site)
{
    return heft_is_integer_conv(site->call.node) || strcmp(site->call.node->op_type, "Conv") == 0;
}

static heft_dot_kind kind_of(const heft_site *site)
{
    if (site->call.inputs[0]->type != HEFT_FLOAT32)
        return DOT_BYTES;
    return site->precision == HEFT_PRECISION_INT16 ? DOT_SHORTS : DOT_BYTES;
}

heft_dot_filter HEFT_SIMD(describe_dot_filter)(const heft_site *site)
{
    heft_dot_kind kind = kind_of(site);
    bool is_conv = HEFT_SIMD(dots_convolve)(site);
    heft_array w = as_filter(site->call.inputs[1], is_conv);
    heft_dot_filter filter = {kind, .channels = w.dims[1], .taps = {w.dims[2], w.dims[3]}};
    filter.groups = is_conv ? ((const heft_conv_params *)site->call.params)->groups : 1;
    filter.columns = w.dims[0] / filter.groups;
    filter.run_taps = is_conv && joins_taps(&site->call) ? w.dims[3] : 1;
    filter.run_words = heft_ceil_div(filter.run_taps * filter.channels, per_word(kind));
    filter.words = filter.run_words * w.dims[2] * w.dims[3] / filter.run_taps;
    filter.panel_width =
        HEFT_SIMD(panel_width)(filter.columns, site->tuning.knobs[PRODUCT_KNOB_VECTORS]);
    filter.is_spread = !is_conv && kind == DOT_BYTES && w.type == HEFT_FLOAT32;
    return filter;
}

/* Where the parts of the main packing start, in words. */
typedef struct places {
    int64_t panels;
    int64_t sums;
    int64_t scales;
    int64_t bounds;
    int64_t end;
} places;

static places places_of(const heft_dot_filter *filter)
{
    int64_t columns = filter->groups * heft_padded_columns(filter);
    places at = {.panels = filter->kind == DOT_BYTES ? filter->words * VEC_WIDTH : 0};
    at.sums = at.panels + columns * filter->words;
    at.scales = at.sums + columns;
    at.bounds = at.scales + columns;
    at.end = at.bounds + columns / VEC_WIDTH + 1;
    return at;
}

heft_dot_weights HEFT_SIMD(find_dot_weights)(const heft_dot_filter *filter,
                                             const heft_prepared *prepared)
{
    const int32_t *packed = prepared->packed[MAIN];
    const int32_t *repairs = prepared->packed[REPAIRS];
    places at = places_of(filter);
    return (heft_dot_weights){
        .ones = packed,
        .panels = packed + at.panels,
        .sums = packed + at.sums,
        .scales = (const float *)(packed + at.scales),
        .repair_bounds = packed + at.bounds,
        .repair_weights = repairs,
        .repair_words = repairs ? repairs + (int64_t)packed[at.end - 1] * VEC_WIDTH : NULL,
    };
}

/* ---- Words ---- */

typedef struct packer {
    heft_dot_filter filter;
    heft_array w;
    places at;
    heft_share share;
    int32_t *main; /* only read, once it is complete */
    int32_t *repairs;
    float *spread; /* a vector of columns for each worker, if the filter is spread */
} packer;

/* One vector of columns. */
typedef struct lanes {
    heft_array w;   /* from the first of them on */
    int64_t column; /* through all groups */
    int count;
    int64_t place; /* of its first word in the panels */
    int64_t stride;
} lanes;

/* A position along the depth, in the order of packing. */
typedef struct cursor {
    int64_t channel;
    int64_t across;
    int64_t down;
    int64_t in_run;
} cursor;

/* Gives the offset of the next element in the filter. False for padding. */
static inline bool advance(const heft_dot_filter *filter, const int64_t *strides, cursor *at,
                           int64_t *offset)
{
    bool is_real = at->in_run < filter->run_taps * filter->channels;
    *offset = at->channel * strides[1] + at->down * strides[2] + at->across * strides[3];
    if (++at->in_run == filter->run_words * per_word(filter->kind))
        at->in_run = 0;
    if (is_real && ++at->channel == filter->channels) {
        at->channel = 0;
        at->across = at->across + 1 == filter->taps[1] ? 0 : at->across + 1;
        at->down += at->across == 0;
    }
    return is_real;
}

static inline vec load_floats(const lanes *where, int64_t offset)
{
    const heft_array *w = &where->w;
    float values[VEC_WIDTH] = {0};
    const char *from = heft_array_at(w, offset);
    if (w->strides[0] == 1 && where->count == VEC_WIDTH)
        memcpy(values, from, sizeof values);
    else
        for (int i = 0; i < where->count; i++)
            memcpy(&values[i], from + i * w->strides[0] * (int64_t)sizeof(float), sizeof(float));
    return vec_load(values);
}

static inline ivec load_levels(const lanes *where, int64_t offset)
{
    const heft_array *w = &where->w;
    int32_t levels[VEC_WIDTH] = {0};
    const uint8_t *from = heft_array_at(w, offset);
    uint8_t flip = w->type == HEFT_UINT8 ? 0x80 : 0;
    for (int i = 0; i < where->count; i++)
        levels[i] = from[i * w->strides[0]] ^ flip;
    return (ivec_load(levels) ^ 0x80) - 0x80;
}

/* Has the lanes read a spread copy of their columns. */
static void spread_columns(lanes *where, int64_t depth, float *copy)
{
    for (int64_t k = 0; k < depth; k++)
        vec_store(copy + k * VEC_WIDTH, load_floats(where, k * where->w.strides[1]));
    HEFT_SIMD(spread)(copy, copy, depth, VEC_WIDTH);
    where->w = (heft_array){HEFT_FLOAT32, 4, {VEC_WIDTH, depth, 1, 1}, {1, VEC_WIDTH}, copy};
}

static lanes take_lanes(const packer *self, int64_t index, int worker)
{
    const heft_dot_filter *filter = &self->filter;
    int64_t padded = heft_padded_columns(filter);
    int64_t group = index * VEC_WIDTH / padded;
    int64_t column = index * VEC_WIDTH % padded;
    int64_t panel = column - column % filter->panel_width;
    lanes where = {
        .w = self->w,
        .column = group * filter->columns + column,
        .count = (int)heft_min(filter->columns - column, VEC_WIDTH),
        .place = (group * padded + panel) * filter->words + column - panel,
        .stride = heft_min(filter->panel_width, padded - panel),
    };
    where.w.data = heft_array_at(&self->w, where.column * self->w.strides[0]);
    if (filter->is_spread)
        spread_columns(&where, filter->channels,
                       self->spread + worker * filter->channels * VEC_WIDTH);
    return where;
}

/* A column that is not finite gets a scale that is not, and so spoils its results. Where dots
 * saturate, each two weights together must fit: repairs would cost all that bytes gain. */
static vec choose_scales(const packer *self, const lanes *where)
{
    const heft_dot_filter *filter = &self->filter;
    if (self->w.type != HEFT_FLOAT32)
        return vec_broadcast(1);
    const bool saturates = HEFT_SIMD(dots_saturate)(filter->kind);
    vec largest = vec_zero();
    vec previous = vec_zero();
    vec squares = vec_zero();
    cursor at = {0};
    for (int64_t i = 0; i < filter->words * per_word(filter->kind); i++) {
        int64_t offset;
        bool is_real = advance(filter, where->w.strides, &at, &offset);
        vec x = is_real ? load_floats(where, offset) : vec_zero();
        largest = vec_maximum(largest, vec_abs(x));
        if (saturates && i % 2 == 1)
            largest = vec_maximum(largest, vec_abs(previous + x));
        previous = x;
        squares = vec_fma(x, x, squares);
    }
    if (filter->kind == DOT_BYTES)
        return largest / INT8_MAX;
    return vec_maximum(largest / INT16_MAX, vec_sqrt(squares) / short_column_norm);
}

static inline ivec next_numbers(const packer *self, const lanes *where, vec scales, cursor *at)
{
    int64_t offset;
    if (!advance(&self->filter, where->w.strides, at, &offset))
        return (ivec){0};
    if (self->w.type != HEFT_FLOAT32)
        return load_levels(where, offset);
    vec x = load_floats(where, offset);
    vec quotient = x / scales;
    return ivec_nearest(vec_select(vec_less(vec_abs(quotient), vec_broadcast(INT16_MAX + 0.5F)),
                                   quotient, vec_zero()));
}

typedef struct word {
    uvec kept;
    uvec repair;
    ivec sum;
} word;

static inline word next_word(const packer *self, const lanes *where, vec scales, cursor *at,
                             bool saturates)
{
    const int bits = 8 * heft_dot_element_size(self->filter.kind);
    word result = {{0}};
    for (int place = 0; place < 32; place += 2 * bits) {
        ivec first = next_numbers(self, where, scales, at);
        ivec second = next_numbers(self, where, scales, at);
        ivec both = first + second;
        uvec too_large = saturates ? (uvec)((both > 128) | (both < -128)) : (uvec){0};
        uvec upper = ((uvec)second & ((1U << bits) - 1)) << (place + bits);
        result.kept |= ((uvec)first & ((1U << bits) - 1)) << place | (upper & ~too_large);
        result.repair |= upper & too_large;
        result.sum += both;
    }
    return result;
}

/* ---- Packings ---- */

static void pack_lanes(void *argument, int64_t index, int worker)
{
    const packer *self = argument;
    const lanes where = take_lanes(self, index, worker);
    const bool saturates =
        HEFT_SIMD(dots_saturate)(self->filter.kind) && self->w.type != HEFT_FLOAT32;
    vec scales = choose_scales(self, &where);
    uvec sums = {0};
    int32_t repairs = 0;
    cursor at = {0};
    for (int64_t i = 0; i < self->filter.words; i++) {
        word next = next_word(self, &where, scales, &at, saturates);
        ivec_store(self->main + self->at.panels + where.place + i * where.stride, (ivec)next.kept);
        sums += (uvec)next.sum;
        repairs += saturates && !uvec_is_zero(next.repair);
    }
    memcpy(self->main + self->at.sums + where.column, &sums, (size_t)where.count * sizeof(int32_t));
    memcpy(self->main + self->at.scales + where.column, &scales,
           (size_t)where.count * sizeof(float));
    self->main[self->at.bounds + index + 1] = repairs;
}

static void pack_ones(const packer *self)
{
    cursor at = {0};
    for (int64_t i = 0; i < self->at.panels; i += VEC_WIDTH) {
        int32_t ones = 0;
        int64_t unused;
        for (int place = 0; place < 32; place += 8)
            ones |= advance(&self->filter, self->w.strides, &at, &unused) << place;
        ivec_store(self->main + i, (ivec){0} + ones);
    }
}

static int64_t vector_count(const packer *self)
{
    return self->at.end - self->at.bounds - 1;
}

static void fill_main(const heft_packing *packing, void *packed)
{
    packer self = *(const packer *)packing->argument;
    self.main = packed;
    memset(self.main + self.at.sums, 0, (size_t)(self.at.end - self.at.sums) * sizeof(int32_t));
    pack_ones(&self);
    heft_parallel_for(self.share, vector_count(&self), pack_lanes, &self);
    for (int64_t i = self.at.bounds + 1; i < self.at.end; i++)
        self.main[i] += self.main[i - 1];
}

static void pack_repairs(void *argument, int64_t index, int worker)
{
    const packer *self = argument;
    const lanes where = take_lanes(self, index, worker);
    const int32_t *bounds = self->main + self->at.bounds + index;
    int32_t *words = self->repairs + (int64_t)self->main[self->at.end - 1] * VEC_WIDTH;
    const vec scales = vec_broadcast(1); /* only integers need repairs */
    cursor at = {0};
    for (int64_t i = 0, done = bounds[0]; done < bounds[1]; i++) {
        uvec repair = next_word(self, &where, scales, &at, true).repair;
        if (uvec_is_zero(repair))
            continue;
        ivec_store(self->repairs + done * VEC_WIDTH, (ivec)repair);
        words[done++] = (int32_t)i;
    }
}

static void fill_repairs(const heft_packing *packing, void *packed)
{
    packer self = *(const packer *)packing->argument;
    self.repairs = packed;
    heft_parallel_for(self.share, vector_count(&self), pack_repairs, &self);
}

static void unpack_lanes(void *argument, int64_t index, int worker)
{
    const packer *self = argument;
    const lanes where = take_lanes(self, index, worker);
    const int32_t *bounds = self->main + self->at.bounds + index;
    const int64_t repaired_words = (int64_t)self->main[self->at.end - 1] * VEC_WIDTH;
    const uint8_t flip = self->w.type == HEFT_UINT8 ? 0x80 : 0;
    cursor at = {0};
    for (int64_t i = 0, done = bounds[0]; i < self->filter.words; i++) {
        uvec bytes = (uvec)ivec_load(self->main + self->at.panels + where.place + i * where.stride);
        if (done < bounds[1] && self->repairs[repaired_words + done] == i)
            bytes |= (uvec)ivec_load(self->repairs + done++ * VEC_WIDTH);
        for (int place = 0; place < 32; place += 8) {
            int64_t offset;
            if (!advance(&self->filter, where.w.strides, &at, &offset))
                continue;
            uint8_t *to = heft_array_at(&where.w, offset);
            for (int lane = 0; lane < where.count; lane++)
                to[lane * where.w.strides[0]] = (uint8_t)(bytes[lane] >> place) ^ flip;
        }
    }
}

static void restore_levels(const heft_inverse *inverse)
{
    packer self = *(const packer *)inverse->argument;
    self.repairs = (int32_t *)inverse->packed[REPAIRS];
    heft_parallel_for(self.share, vector_count(&self), unpack_lanes, &self);
}

static const char *main_format(const heft_dot_filter *filter)
{
    if (filter->kind == DOT_SHORTS)
        return "simd.short_panels";
    if (HEFT_SIMD(dots_saturate)(filter->kind))
        return filter->is_spread ? "simd.safe_spread_panels" : "simd.safe_byte_panels";
    return filter->is_spread ? "simd.spread_panels" : "simd.byte_panels";
}

static heft_status pack(packer *self, heft_site *site, heft_weights *weights)
{
    const heft_dot_filter *filter = &self->filter;
    const void **packed = site->prepared.packed;
    heft_packing packing = {
        .source = &self->w,
        .format = main_format(filter),
        .numbers = {VEC_WIDTH, filter->panel_width, filter->groups, filter->run_taps},
        .bytes = (size_t)self->at.end * sizeof(int32_t),
        .fill = fill_main,
        .argument = self,
        .version = 1,
    };
    HEFT_TRY(heft_pack(weights, &packing, &packed[MAIN], site->call.error));

    self->main = (int32_t *)packed[MAIN];
    packing.format = "simd.byte_repairs";
    packing.bytes = (size_t)self->main[self->at.end - 1] * (sizeof(vec) + sizeof(int32_t));
    packing.fill = fill_repairs;
    if (packing.bytes)
        HEFT_TRY(heft_pack(weights, &packing, &packed[REPAIRS], site->call.error));

    /* Floats have been rounded, but integers have only been moved. */
    heft_inverse inverse = {
        self->w, {packed[MAIN], packed[REPAIRS]}, restore_levels, self, sizeof *self};
    if (self->w.type != HEFT_FLOAT32)
        heft_drop_original(weights, &inverse);
    return HEFT_OK;
}

heft_status HEFT_SIMD(prepare_dots)(heft_site *site, heft_weights *weights)
{
    heft_array w = as_filter(heft_constant_input(site, 1), HEFT_SIMD(dots_convolve)(site));
    packer self = {HEFT_SIMD(describe_dot_filter)(site), w, .share = site->share};
    self.at = places_of(&self.filter);
    if (self.filter.is_spread) {
        self.spread =
            heft_alloc_data((size_t)(self.share.threads * self.filter.channels) * sizeof(vec));
        if (!self.spread)
            return heft_out_of_memory(site->call.error);
    }
    heft_status status = pack(&self, site, weights);
    heft_free(self.spread);
    return status;
}
