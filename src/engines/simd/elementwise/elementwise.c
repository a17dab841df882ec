/* Element-wise operators and Cast in every common type, alone or fused; see program.h. */
#include "ops/fused/elementwise.h"

#include "engines/simd/elementwise/byte_table.h"
#include "engines/simd/elementwise/tile_reduction.h"
#include "engines/simd/elementwise/translate.h"

_Static_assert(HEFT_CHAIN_TENSORS + HEFT_CHAIN_OUTPUTS <= TILE_ARRAYS,
               "every node that the pass makes must fit");

typedef struct elementwise_state {
    tile_reduction reduction;
    tiling tiles;
    byte_table table;
} elementwise_state;

static const char *rejects(const heft_site *site)
{
    const heft_call *call = &site->call;
    int tensors = 0;
    for (int i = 0; i < call->input_count; i++) {
        if (!call->inputs[i] || HEFT_SIMD(is_embedded)(call->node->inputs[i]))
            continue;
        if (heft_array_count(call->inputs[i]) == 0)
            return "an input is empty, and not a constant";
        tensors++;
    }
    bool is_fused = heft_is_fused_elementwise(call->node->op);
    if (is_fused ? tensors > HEFT_CHAIN_TENSORS : call->input_count > HEFT_CHAIN_OPERANDS)
        return "there are too many inputs";

    heft_array shape = *call->outputs[0];
    if (heft_fused_reduction(call->node))
        heft_fused_terms(call, &shape);
    for (int i = 1; i < call->output_count; i++)
        if (!heft_same_shape(call->outputs[i], &shape))
            return "the outputs differ in shape";
    return heft_array_count(&shape) == 0 ? "there is nothing to reduce" : NULL;
}

static heft_status bind(heft_site *site)
{
    elementwise_state *state = site->state;
    const tile_program *program = site->prepared.own;
    const heft_call *call = &site->call;
    const heft_array *arrays[TILE_ARRAYS];
    for (int i = 0; i < program->array_count; i++)
        arrays[i] = i < call->output_count ? call->outputs[i] : call->inputs[program->inputs[i]];
    if (heft_fused_reduction(call->node)) {
        site->scratch_bytes =
            HEFT_SIMD(plan_tile_reduction)(&state->reduction, &state->tiles, site, arrays);
        return HEFT_OK;
    }
    HEFT_SIMD(plan_tiles)(&state->tiles, program, call->outputs[0], arrays);
    site->scratch_bytes =
        (size_t)site->share.threads * HEFT_SIMD(tile_scratch_bytes)(&state->tiles, program);
    HEFT_SIMD(plan_byte_table)(&state->table, program, arrays);
    if (state->table.slot > 0)
        site->scratch_bytes += HEFT_SIMD(tile_scratch_bytes)(&state->table.tiles, program);
    return HEFT_OK;
}

static heft_status run(const heft_site *site)
{
    const elementwise_state *state = site->state;
    atomic_bool divides_by_zero = false;
    tile_job job;
    start_tile_job(&job, site, &state->tiles, &divides_by_zero);
    if (state->reduction.terms > 0)
        HEFT_SIMD(run_tile_reduction)(&state->reduction, &job, site->share);
    else if (state->table.slot == 0 || !HEFT_SIMD(run_byte_table)(&state->table, &job, site->share))
        HEFT_SIMD(run_tiles)(&job, site->share);
    if (atomic_load_explicit(&divides_by_zero, memory_order_relaxed))
        return heft_reject(&site->call, "an integer is divided by zero");
    return HEFT_OK;
}

enum {
    COMMON_TYPES = HEFT_F32 | HEFT_F64 | HEFT_F16 | HEFT_BF16 | HEFT_BYTE_TYPES | HEFT_I16 |
                   HEFT_U16 | HEFT_I32 | HEFT_U32 | HEFT_I64 | HEFT_U64 | HEFT_TRUTH
};

#define FIELDS                                                                                     \
    .engine = "simd", .version = 1, .input_layout = HEFT_SIMD(strided_input),                      \
    .prepare = HEFT_SIMD(prepare_program), .release = heft_free,                                   \
    .state_size = sizeof(elementwise_state), .bind = bind, .run = run

const heft_kernel HEFT_SIMD(elementwise) = {
    FIELDS,
    .name = "elementwise",
    .works_in_place = true,
    .signatures = HEFT_SIGNATURES(
        {.has_trait = heft_maps_elements, .input = COMMON_TYPES, .others = COMMON_TYPES},
        {.has_trait = heft_is_fused_elementwise, .input = COMMON_TYPES}),
    .rejects = rejects,
    .output_layout = HEFT_SIMD(like_inputs),
    .estimate = HEFT_SIMD(estimate_program),
};

/* ---- A Cast that also changes the layout, as an image of halves needs on its way in and out ----
 */

static const char *reordering_rejects(const heft_site *site)
{
    const heft_array *x = site->call.inputs[0];
    return x->rank >= 3 && x->dims[1] > 1 ? rejects(site) : "it has no channels to move";
}

static heft_layout other_layout(const heft_site *site)
{
    return HEFT_SIMD(channels_are_innermost)(site->call.inputs[0]) ? HEFT_PLAIN
                                                                   : HEFT_CHANNELS_LAST;
}

static double estimate_reordering(const heft_site *site)
{
    const double surcharge = 1.3;
    return surcharge * HEFT_SIMD(estimate_program)(site);
}

const heft_kernel HEFT_SIMD(cast_reorder) = {
    FIELDS,
    .name = "cast_reorder",
    .signatures = HEFT_SIGNATURES({HEFT_OPS("Cast"), .input = HEFT_F16, .output = HEFT_F32},
                                  {HEFT_OPS("Cast"), .input = HEFT_F32, .output = HEFT_F16}),
    .rejects = reordering_rejects,
    .output_layout = other_layout,
    .estimate = estimate_reordering,
};
