/* heft.BlockMatMul, whose weights stay at 4 or 8 bits. */
#include "engines/simd/gemm/formats/q4_q8.h"

/* The places of the packings. */
enum {
    WORDS,
    SCALES,
    ZEROS
};

/* Returns the floats of scratch that the product needs. */
static int64_t describe(const heft_site *site, heft_product *product)
{
    const heft_block_params *params = site->call.params;
    const heft_array *a = site->call.inputs[HEFT_BLOCKS_A];
    *product = (heft_product){
        .format = params->bits == 4 ? &HEFT_SIMD(q4) : &HEFT_SIMD(q8),
        .rows = heft_dims_product(a, 0, a->rank - 1),
        .columns = params->rows,
        .c_stride = params->rows,
        .epilogue = heft_epilogue_make(1, (heft_activation){0}),
        .map = heft_evenly_spaced_rows(params->columns),
        .tap_depth = params->columns,
        .taps = {1, 1},
        .b_packed = true,
        .b_block_size = params->block_size,
    };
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
    const void *const *packed = site->prepared.packed;
    const heft_block_weights weights = {call->params, packed[SCALES], packed[ZEROS]};
    heft_operands operands = {
        .a = call->inputs[HEFT_BLOCKS_A]->data,
        .b = packed[WORDS],
        .bias = heft_addend(call, HEFT_BLOCKS_BIAS),
        .c = call->outputs[0]->data,
        .scratch = site->scratch,
        .details = &weights,
    };
    HEFT_SIMD(run_product)(site->state, &operands, site->share);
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
    int width;
} source;

static heft_matrix_stack stack_of_words(const source *from)
{
    const heft_block_params *params = from->site->call.params;
    return (heft_matrix_stack){{from->dense.data, from->depth, params->rows, 1, from->depth},
                               .groups = 1,
                               .taps = {1, 1},
                               .format = &HEFT_SIMD(f32)};
}

static void fill_words(const heft_packing *packing, void *packed)
{
    const source *from = packing->argument;
    heft_matrix_stack stack = stack_of_words(from);
    HEFT_SIMD(pack_stack)(&stack, from->width, from->site->share, packed);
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

static heft_status pack(heft_site *site, heft_weights *weights, int part, heft_arena *arena)
{
    const heft_block_params *params = site->call.params;
    const heft_array *constant = heft_constant_input(site, HEFT_BLOCKS_PACKED + part);
    if (!constant)
        return HEFT_OK;
    source from = {site, *constant,
                   params->blocks * (part == WORDS ? heft_words_in_block(params) : 1),
                   HEFT_SIMD(panel_width)(params->rows, 0)};
    if (!heft_is_dense(constant) || (part == ZEROS && !heft_is_aligned(constant))) {
        heft_restore_original(weights, constant);
        HEFT_TRY(heft_array_clone(constant, arena, &from.dense, site->call.error));
    }
    heft_packing packing = {
        .source = constant,
        .format = part == ZEROS ? "simd.block_zeros" : "simd.block_words",
        .numbers = {VEC_WIDTH, from.width, from.depth, params->bits},
        .bytes = (size_t)(heft_round_up(params->rows, VEC_WIDTH) * from.depth) * sizeof(float),
        .fill = part == ZEROS ? fill_zeros : fill_words,
        .argument = &from,
    };
    const void **packed = &site->prepared.packed[part];
    HEFT_TRY(heft_pack(weights, &packing, packed, site->call.error));
    heft_matrix_stack stack = stack_of_words(&from);
    if (part != ZEROS)
        HEFT_SIMD(drop_stack)(site, weights, constant, &stack, from.width, *packed);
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
    site->scratch_bytes = (size_t)describe(site, site->state) * sizeof(float);
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(matmul_blocks) = {
    .engine = "simd",
    .name = "matmul_blocks",
    .version = 2,
    .flushes_denormals = true,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("heft.BlockMatMul"), .input = HEFT_F32}),
    .rejects = rejects,
    .input_layout = input_layout,
    .estimate = estimate,
    .prepare = prepare,
    .state_size = sizeof(heft_product),
    .bind = bind,
    .run = run,
};
