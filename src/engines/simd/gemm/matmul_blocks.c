/* heft.BlockMatMul and heft.GroupedBlockMatMul, whose weights stay at 4 or 8 bits. */
#include "engines/simd/gemm/exact_formats.h"
#include "engines/simd/gemm/experts.h"
#include "engines/simd/gemm/formats/q4_q8.h"

/* The places of the packings. */
enum {
    SCALES,
    SURVEY, /* of the scales; see exact_formats.h */
    WORDS,
    ZEROS
};

typedef struct blocks_state {
    heft_block_weights weights;
    heft_product product;
} blocks_state;

static const heft_format *format_for(const heft_block_params *params)
{
    if (params->rounds_a)
        return params->bits == 4 ? &HEFT_SIMD(q4_rounded) : &HEFT_SIMD(q8_rounded);
    return params->bits == 4 ? &HEFT_SIMD(q4) : &HEFT_SIMD(q8);
}

static heft_product product_of(const heft_block_params *params, int64_t rows)
{
    heft_product product = heft_packed_product(format_for(params), rows, params->columns,
                                               params->rows / params->groups);
    product.epilogue = heft_epilogue_make(1, params->epilogue.activation);
    product.b_block_size = params->block_size;
    return product;
}

static heft_block_weights weights_of(const heft_site *site)
{
    const void *const *packed = site->prepared.packed;
    return (heft_block_weights){site->call.params, packed[SCALES],
                                HEFT_SIMD(exact_format)(site)->id, packed[ZEROS]};
}

/* Returns the floats of scratch that the product needs. */
static int64_t describe(const heft_site *site, heft_product *product)
{
    const heft_array *a = site->call.inputs[HEFT_BLOCKS_A];
    *product = product_of(site->call.params, heft_dims_product(a, 0, a->rank - 1));
    return HEFT_SIMD(block_product)(product, site);
}

static double estimate(const heft_site *site)
{
    heft_product product;
    describe(site, &product);
    return HEFT_SIMD(estimate_product)(&product);
}

static heft_status run(const heft_site *site)
{
    const heft_call *call = &site->call;
    const blocks_state *state = site->state;
    heft_operands operands = {
        .a = call->inputs[HEFT_BLOCKS_A]->data,
        .b = site->prepared.packed[WORDS],
        .bias = heft_addend(call, HEFT_BLOCKS_BIAS),
        .residual = heft_addend(call, HEFT_BLOCKS_RESIDUAL),
        .gate = heft_addend(call, HEFT_BLOCKS_GATE),
        .c = call->outputs[0]->data,
        .scratch = site->scratch,
        .details = &state->weights,
    };
    HEFT_SIMD(run_product)(&state->product, &operands, site->share);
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
    return input == HEFT_BLOCKS_A || input >= HEFT_BLOCKS_BIAS ? HEFT_PLAIN : HEFT_PACKED;
}

/* What a packing is made from. */
typedef struct source {
    const heft_site *site;
    const heft_array *constant;
    heft_array dense;
    heft_matrix_stack stack; /* for the levels and the scales */
    int width;
} source;

static heft_status open_source(heft_site *site, heft_weights *weights, int input, heft_arena *arena,
                               source *from)
{
    const heft_block_params *params = site->call.params;
    const heft_array *constant = heft_constant_input(site, input);
    *from =
        (source){site, constant, *constant,
                 .width = heft_panel_width(format_for(params), params->rows / params->groups, 0)};
    if (!heft_is_dense(constant) || (input == HEFT_BLOCKS_ZEROS && !heft_is_aligned(constant))) {
        heft_restore_original(weights, constant);
        HEFT_TRY(heft_array_clone(constant, arena, &from->dense, site->call.error));
    }
    const int64_t depth =
        params->blocks * (input == HEFT_BLOCKS_PACKED ? heft_words_in_block(params) : 1);
    from->stack = (heft_matrix_stack){{from->dense.data, depth, params->rows, 1, depth},
                                      .groups = 1,
                                      .taps = {1, 1},
                                      .format = &HEFT_SIMD(f32)};
    return HEFT_OK;
}

static void fill_words(const heft_packing *packing, void *packed)
{
    const source *from = packing->argument;
    HEFT_SIMD(pack_stack)(&from->stack, from->width, from->site->share, packed);
}

static void fill_zeros(const heft_packing *packing, void *packed)
{
    const source *from = packing->argument;
    const heft_block_params *params = from->site->call.params;
    float *to = packed;
    for (int64_t first = 0; first < params->rows; first += from->width) {
        int64_t end = heft_min(first + from->width, heft_round_up(params->rows, VEC_WIDTH));
        for (int64_t block = 0; block < params->blocks; block++)
            for (int64_t row = first; row < end; row++)
                *to++ = row < params->rows
                            ? (float)heft_block_zero(params, &from->dense, row, block)
                            : 0;
    }
}

static heft_status pack(heft_site *site, heft_weights *weights, int input, int place,
                        heft_arena *arena)
{
    const heft_block_params *params = site->call.params;
    source from;
    HEFT_TRY(open_source(site, weights, input, arena, &from));
    if (place == SCALES)
        HEFT_TRY(HEFT_SIMD(survey_weights)(site, weights, from.constant, &from.stack, true, false));
    heft_packing packing = {
        .source = from.constant,
        .format = place == ZEROS ? "simd.block_zeros" : "simd.block_words",
        .numbers = {VEC_WIDTH, from.width, from.stack.first.depth,
                    params->bits + 16 * from.stack.format->id},
        .bytes = (size_t)HEFT_SIMD(packed_size)(&from.stack) * sizeof(float),
        .fill = place == ZEROS ? fill_zeros : fill_words,
        .argument = &from,
    };
    const void **packed = &site->prepared.packed[place];
    HEFT_TRY(heft_pack(weights, &packing, packed, site->call.error));
    if (place != ZEROS)
        HEFT_SIMD(drop_stack)(site, weights, from.constant, &from.stack, from.width, *packed);
    return HEFT_OK;
}

static heft_status prepare(heft_site *site, heft_weights *weights)
{
    heft_arena arena = {0};
    heft_status status = pack(site, weights, HEFT_BLOCKS_PACKED, WORDS, &arena);
    if (status == HEFT_OK)
        status = pack(site, weights, HEFT_BLOCKS_SCALES, SCALES, &arena);
    if (status == HEFT_OK && heft_input(&site->call, HEFT_BLOCKS_ZEROS))
        status = pack(site, weights, HEFT_BLOCKS_ZEROS, ZEROS, &arena);
    heft_arena_release(&arena);
    return status;
}

static heft_status bind(heft_site *site)
{
    blocks_state *state = site->state;
    state->weights = weights_of(site);
    site->scratch_bytes = (size_t)describe(site, &state->product) * sizeof(float);
    site->streams = HEFT_SIMD(product_streams)(&state->product, site->prepared.packed[WORDS]);
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(matmul_blocks) = {
    .engine = "simd",
    .name = "matmul_blocks",
    .version = 3,
    .flushes_denormals = true,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("heft.BlockMatMul"), .input = HEFT_F32}),
    .rejects = rejects,
    .input_layout = input_layout,
    .estimate = estimate,
    .prepare = prepare,
    .state_size = sizeof(blocks_state),
    .bind = bind,
    .run = run,
};

/* ---- Groups. Their rows are packed as one matrix, in which each starts a panel. ---- */

static void multiply_expert(const heft_site *site, int64_t expert, const heft_product *product,
                            heft_operands *operands)
{
    heft_block_weights weights = weights_of(site);
    weights.first_column = expert * product->columns;
    operands->b = site->prepared.packed[WORDS];
    operands->details = &weights;
    HEFT_SIMD(run_product)(product, operands, site->share);
}

static heft_experts describe_experts(const heft_site *site)
{
    const heft_block_params *params = site->call.params;
    return (heft_experts){product_of(params, 0), params->groups, HEFT_BLOCKS_SELECTIONS,
                          HEFT_BLOCKS_BIAS, multiply_expert};
}

static const char *experts_reject(const heft_site *site)
{
    const heft_product each = product_of(site->call.params, 0);
    if (each.columns % heft_panel_width(each.format, each.columns, 0) != 0)
        return "an expert's rows do not fill whole panels";
    return rejects(site);
}

static double estimate_experts(const heft_site *site)
{
    const heft_experts experts = describe_experts(site);
    return HEFT_SIMD(estimate_experts)(&experts, site);
}

static heft_status bind_experts(heft_site *site)
{
    *(heft_experts *)site->state = describe_experts(site);
    site->scratch_bytes = HEFT_SIMD(experts_scratch)(site->state, site);
    return HEFT_OK;
}

static heft_status run_experts(const heft_site *site)
{
    return HEFT_SIMD(run_experts)(site->state, site);
}

const heft_kernel HEFT_SIMD(matmul_block_experts) = {
    .engine = "simd",
    .name = "matmul_block_experts",
    .version = 1,
    .flushes_denormals = true,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("heft.GroupedBlockMatMul"), .input = HEFT_F32}),
    .rejects = experts_reject,
    .input_layout = input_layout,
    .estimate = estimate_experts,
    .prepare = prepare,
    .state_size = sizeof(heft_experts),
    .bind = bind_experts,
    .run = run_experts,
};
