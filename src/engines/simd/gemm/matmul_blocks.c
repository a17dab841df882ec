/* heft.BlockMatMul. The weights stay at 4 or 8 bits, in panels whose elements are the file's own
 * 32-bit words, and become floats in registers, or for many rows a slice at a time. */
#include "engines/simd/gemm/product.h"
#include "engines/simd/vec/narrow.h"
#include "ops/quantized/matmul_nbits.h"

enum {
    WORDS,
    SCALES,
    ZEROS,
    FEW_ROWS = 2,
    SLICE_DEPTH = 128,
    BLOCK_ROWS = 256,
    STREAM_AHEAD = 512 /* words */
};

static int64_t row_count(const heft_call *call)
{
    const heft_array *a = call->inputs[HEFT_BLOCKS_A];
    return heft_dims_product(a, 0, a->rank - 1);
}

static int64_t words_in_block(const heft_block_params *params)
{
    return params->block_size * params->bits / 32;
}

/* One panel of each of the packed arrays. */
typedef struct panel {
    const heft_block_params *params;
    int64_t column;
    int64_t columns;
    int64_t width;
    const int32_t *words;
    const float *scales;
    const float *zeros; /* NULL if each is the middle level */
} panel;

static panel panel_at(const heft_site *site, int64_t index)
{
    const heft_block_params *params = site->call.params;
    const void *const *packed = site->prepared.packed;
    panel self = {params, index * TILE_MAX_COLUMNS};
    self.columns = heft_min(params->rows - self.column, TILE_MAX_COLUMNS);
    self.width = heft_round_up(self.columns, VEC_WIDTH);
    self.words =
        (const int32_t *)packed[WORDS] + self.column * params->blocks * words_in_block(params);
    self.scales = (const float *)packed[SCALES] + self.column * params->blocks;
    self.zeros = heft_addend_at(packed[ZEROS], self.column * params->blocks);
    return self;
}

VEC_INLINE vec zeros_at(int bits, const panel *self, int64_t offset)
{
    return self->zeros ? vec_load(self->zeros + offset) : vec_broadcast((float)(1 << (bits - 1)));
}

/* A level is masked where it lies in its word, which spares a shift, and so comes out too large by
 * this. The top one would be negative, and is shifted. */
VEC_INLINE float place_value(int bits, int place)
{
    return bits * (place + 1) == 32 ? 1 : (float)(1 << bits * place);
}

VEC_INLINE vec levels_in_place(int bits, ivec word, int place)
{
    if (bits * (place + 1) == 32)
        return vec_from_ints((ivec)((uvec)word >> (32 - bits)));
    return vec_from_ints(word & ((1 << bits) - 1) << bits * place);
}

/* ---- Few rows ---- */

static int64_t row_floats(const heft_block_params *params)
{
    return params->blocks * (params->block_size + 1);
}

/* For each block: its numbers over their place values, and then their sum. */
static void ready_row(const heft_block_params *params, const float *a, float *to)
{
    const int bits = (int)params->bits;
    float factors[8];
    for (int i = 0; i < HEFT_COUNT(factors); i++)
        factors[i] = 1 / place_value(bits, i % (32 / bits));
    for (int64_t k = 0; k < params->blocks * params->block_size;) {
        float sum = 0;
        for (int64_t end = k + params->block_size; k < end; k++) {
            float x = k < params->columns ? a[k] : 0;
            *to++ = x * factors[k % HEFT_COUNT(factors)];
            sum += x;
        }
        *to++ = sum;
    }
}

VEC_INLINE void multiply_row(int bits, int vectors, const panel *self, int64_t first,
                             const float *a, vec *totals)
{
    const int64_t width = self->width;
    const int64_t words = words_in_block(self->params);
    const int32_t *word = self->words + first;
    for (int64_t block = 0; block < self->params->blocks; block++, a++) {
        vec sums[2][TILE_MAX_VECTORS] = {{{0}}};
        for (int64_t i = 0; i < words; i++, word += width, a += 32 / bits) {
            VEC_UNROLL
            for (int v = 0; v < vectors; v++) {
                ivec levels = ivec_load(word + v * VEC_WIDTH);
                vec_prefetch(word + v * VEC_WIDTH + STREAM_AHEAD);
                VEC_UNROLL
                for (int place = 0; place < 32 / bits; place++)
                    sums[place % 2][v] = vec_fma(levels_in_place(bits, levels, place),
                                                 vec_broadcast(a[place]), sums[place % 2][v]);
            }
        }
        VEC_UNROLL
        for (int v = 0; v < vectors; v++) {
            int64_t at = block * width + first + v * VEC_WIDTH;
            vec_prefetch(self->scales + at + STREAM_AHEAD);
            vec sum =
                vec_fma(zeros_at(bits, self, at), vec_broadcast(-*a), sums[0][v] + sums[1][v]);
            totals[v] = vec_fma(sum, vec_load(self->scales + at), totals[v]);
        }
    }
}

VEC_INLINE void multiply_whole_row(int bits, const panel *self, const float *a, vec *totals)
{
    if (self->width == TILE_MAX_COLUMNS)
        multiply_row(bits, TILE_MAX_VECTORS, self, 0, a, totals);
    else
        for (int64_t first = 0; first < self->width; first += VEC_WIDTH)
            multiply_row(bits, 1, self, first, a, totals++);
}

static void multiply_few(void *argument, int64_t index, int worker)
{
    (void)worker;
    const heft_site *site = argument;
    const panel self = panel_at(site, index);
    const float *bias = heft_addend_at(heft_addend(&site->call, HEFT_BLOCKS_BIAS), self.column);
    for (int64_t row = 0; row < row_count(&site->call); row++) {
        const float *a = (const float *)site->scratch + row * row_floats(self.params);
        float *y = heft_array_at(site->call.outputs[0], row * self.params->rows + self.column);
        vec totals[TILE_MAX_VECTORS] = {{0}};
        if (self.params->bits == 4)
            multiply_whole_row(4, &self, a, totals);
        else
            multiply_whole_row(8, &self, a, totals);
        for (int64_t i = 0; i < self.columns; i += VEC_WIDTH) {
            vec addend = bias ? vec_load_up_to(bias + i, self.columns - i) : vec_zero();
            vec_store_up_to(y + i, totals[i / VEC_WIDTH] + addend, self.columns - i);
        }
    }
}

/* ---- Many rows ---- */

VEC_INLINE void unpack_slice(int bits, const panel *self, int64_t start, int64_t depth, float *to)
{
    const int per_word = 32 / bits;
    for (int64_t k = 0; k < depth; k += per_word) {
        int64_t block = (start + k) / self->params->block_size;
        for (int64_t i = 0; i < self->width; i += VEC_WIDTH) {
            uvec word = (uvec)ivec_load(self->words + (start + k) / per_word * self->width + i);
            vec zeros = zeros_at(bits, self, block * self->width + i);
            vec scales = vec_load(self->scales + block * self->width + i);
            VEC_UNROLL
            for (int place = 0; place < per_word; place++) {
                vec levels = vec_from_ints((ivec)(word >> bits * place & ((1U << bits) - 1)));
                vec_store(to + (k + place) * self->width + i, (levels - zeros) * scales);
            }
        }
    }
}

static int64_t panel_count(const heft_block_params *params)
{
    return heft_ceil_div(params->rows, TILE_MAX_COLUMNS);
}

static void multiply_many(void *argument, int64_t index, int worker)
{
    const heft_site *site = argument;
    const heft_call *call = &site->call;
    const heft_block_params *params = call->params;
    const panel self = panel_at(site, index % panel_count(params));
    const int64_t row = index / panel_count(params) * BLOCK_ROWS;
    const heft_row_map map = heft_evenly_spaced_rows(params->columns);
    const heft_epilogue nothing = heft_epilogue_make(1, (heft_activation){0});
    float *slice = (float *)site->scratch + (int64_t)worker * SLICE_DEPTH * TILE_MAX_COLUMNS;
    heft_row_piece span = {0};
    heft_strip strip = {
        .a = call->inputs[HEFT_BLOCKS_A]->data,
        .map = &map,
        .first_row = row,
        .rows = (int)heft_min(BLOCK_ROWS, row_count(call) - row),
        .spans = &span,
        .span_count = 1,
        .b = slice,
        .b_stride = self.width,
        .columns = (int)self.columns,
        .c = heft_array_at(call->outputs[0], row * params->rows + self.column),
        .c_stride = params->rows,
        .bias = heft_addend_at(heft_addend(call, HEFT_BLOCKS_BIAS), self.column),
        .epilogue = &nothing,
    };
    for (; span.offset < params->columns; span.offset += SLICE_DEPTH) {
        span.length = heft_min(SLICE_DEPTH, params->columns - span.offset);
        if (params->bits == 4)
            unpack_slice(4, &self, span.offset, span.length, slice);
        else
            unpack_slice(8, &self, span.offset, span.length, slice);
        HEFT_SIMD(multiply_strip)(&strip);
        strip.bias = NULL;
        strip.residual = strip.c;
    }
}

/* ---- The entry ---- */

static double serial_us(const heft_call *call)
{
    const double unpacking = 3;
    const heft_block_params *params = call->params;
    double weights = (double)(params->rows * params->columns);
    return HEFT_SIMD(arithmetic_us)(weights / VEC_WIDTH * ((double)row_count(call) + unpacking),
                                    weights * (double)params->bits / 8);
}

static double estimate(const heft_site *site)
{
    return serial_us(&site->call) / HEFT_SIMD(threads_for)(site, serial_us(&site->call));
}

static heft_status run(const heft_site *site)
{
    const heft_call *call = &site->call;
    const heft_block_params *params = call->params;
    const heft_share share = {HEFT_SIMD(threads_for)(site, serial_us(call)), site->share.spin_us};
    int64_t rows = row_count(call);
    for (int64_t row = 0; rows <= FEW_ROWS && row < rows; row++)
        ready_row(params, heft_array_at(call->inputs[HEFT_BLOCKS_A], row * params->columns),
                  (float *)site->scratch + row * row_floats(params));
    heft_parallel_for(share, heft_ceil_div(rows, BLOCK_ROWS) * panel_count(params),
                      rows <= FEW_ROWS ? multiply_few : multiply_many, (void *)site);
    return HEFT_OK;
}

static const char *rejects(const heft_site *site)
{
    const heft_block_params *params = site->call.params;
    for (int i = HEFT_BLOCKS_PACKED; i <= HEFT_BLOCKS_ZEROS; i++)
        if (heft_input(&site->call, i) && !heft_constant_input(site, i))
            return "the weights are not constants";
    return params->bits == 4 || params->bits == 8 ? NULL : "it takes only 4 or 8 bits";
}

static heft_layout input_layout(const heft_site *site, int input)
{
    (void)site;
    return input == HEFT_BLOCKS_A || input == HEFT_BLOCKS_BIAS ? HEFT_PLAIN : HEFT_PACKED;
}

/* What the three packings are made from. */
typedef struct source {
    const heft_site *site;
    heft_array dense;
    int64_t depth; /* in words */
} source;

static heft_matrix_stack stack_of_words(const source *from)
{
    const heft_block_params *params = from->site->call.params;
    return (heft_matrix_stack){
        {from->dense.data, from->depth, params->rows, 1, from->depth}, .groups = 1, .taps = {1, 1}};
}

static void fill_words(const heft_packing *packing, void *packed)
{
    const source *from = packing->argument;
    heft_matrix_stack stack = stack_of_words(from);
    HEFT_SIMD(pack_stack)(&stack, TILE_MAX_COLUMNS, from->site->share, packed);
}

static void fill_zeros(const heft_packing *packing, void *packed)
{
    const source *from = packing->argument;
    const heft_block_params *params = from->site->call.params;
    float *to = packed;
    for (int64_t first = 0; first < params->rows; first += TILE_MAX_COLUMNS) {
        int64_t end = heft_min(first + TILE_MAX_COLUMNS, heft_round_up(params->rows, VEC_WIDTH));
        for (int64_t block = 0; block < params->blocks; block++)
            for (int64_t row = first; row < end; row++)
                *to++ = row < params->rows
                            ? (float)heft_block_zero(params, &from->dense, row, block)
                            : 0;
    }
}

static heft_status pack(heft_site *site, heft_weights *weights, int part, heft_arena *arena)
{
    const heft_block_params *params = site->call.params;
    const heft_array *constant = heft_constant_input(site, HEFT_BLOCKS_PACKED + part);
    if (!constant)
        return HEFT_OK;
    source from = {site, *constant, params->blocks * (part == WORDS ? words_in_block(params) : 1)};
    if (!heft_is_dense(constant) || (part == ZEROS && !heft_is_aligned(constant))) {
        heft_restore_original(weights, constant);
        HEFT_TRY(heft_array_clone(constant, arena, &from.dense, site->call.error));
    }
    heft_packing packing = {
        .source = constant,
        .format = part == ZEROS ? "simd.block_zeros" : "simd.block_words",
        .numbers = {VEC_WIDTH, TILE_MAX_COLUMNS, from.depth, params->bits},
        .bytes = (size_t)(heft_round_up(params->rows, VEC_WIDTH) * from.depth) * sizeof(float),
        .fill = part == ZEROS ? fill_zeros : fill_words,
        .argument = &from,
    };
    const void **packed = &site->prepared.packed[part];
    HEFT_TRY(heft_pack(weights, &packing, packed, site->call.error));
    heft_matrix_stack stack = stack_of_words(&from);
    if (part != ZEROS)
        HEFT_SIMD(drop_stack)(site, weights, constant, &stack, TILE_MAX_COLUMNS, *packed);
    return HEFT_OK;
}

static heft_status prepare(heft_site *site, heft_weights *weights)
{
    heft_arena arena = {0};
    heft_status status = HEFT_OK;
    for (int part = WORDS; part <= ZEROS && status == HEFT_OK; part++)
        status = pack(site, weights, part, &arena);
    heft_arena_release(&arena);
    return status;
}

static heft_status bind(heft_site *site)
{
    int64_t floats = row_count(&site->call) <= FEW_ROWS
                         ? FEW_ROWS * row_floats(site->call.params)
                         : (int64_t)site->share.threads * SLICE_DEPTH * TILE_MAX_COLUMNS;
    site->scratch_bytes = (size_t)floats * sizeof(float);
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(matmul_blocks) = {
    .engine = "simd",
    .name = "matmul_blocks",
    .version = 1,
    .flushes_denormals = true,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("heft.BlockMatMul"), .input = HEFT_F32}),
    .rejects = rejects,
    .input_layout = input_layout,
    .estimate = estimate,
    .prepare = prepare,
    .bind = bind,
    .run = run,
};
