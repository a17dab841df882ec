/* The Reduce operators and the global pools. */
#include "ops/reduce/reduce.h"

#include "engines/simd/reduce/reduction.h"

typedef struct reduce_state {
    reduction_plan plan;
    size_t peak_bytes; /* at the start of scratch, for a sum of exponentials */
} reduce_state;

static fold_kind kind_of(const heft_reduction *how)
{
    switch (how->join) {
    case HEFT_JOIN_PRODUCT:
        return FOLD_PRODUCT;
    case HEFT_JOIN_MAXIMUM:
        return FOLD_MAXIMUM;
    case HEFT_JOIN_MINIMUM:
        return FOLD_MINIMUM;
    case HEFT_JOIN_EXPONENTIALS:
        return FOLD_EXPONENTIALS;
    default:
        if (how->term == HEFT_TERM_VALUE)
            return FOLD_SUM;
        return how->term == HEFT_TERM_SQUARE ? FOLD_SQUARES : FOLD_MAGNITUDES;
    }
}

/* Products are wide, so that one which ends in range does not leave it on the way. */
static heft_type total_type(const heft_reduction *how, heft_type type)
{
    fold_kind kind = kind_of(how);
    if (type == HEFT_FLOAT16)
        return HEFT_FLOAT32;
    if (kind == FOLD_MAXIMUM || kind == FOLD_MINIMUM)
        return type;
    if (!heft_reduces_exactly(how, type))
        return type == HEFT_FLOAT32 && kind != FOLD_PRODUCT ? type : HEFT_FLOAT64;
    bool may_wrap = how->result == HEFT_RESULT_TOTAL && kind != FOLD_PRODUCT;
    return type == HEFT_INT32 && may_wrap ? type : HEFT_INT64;
}

static const char *rejects(const heft_site *site)
{
    return heft_array_count(site->call.inputs[0]) == 0 ? "the input is empty" : NULL;
}

/* Any strides would do, but only a contiguous axis is fast. */
static heft_layout input_layout(const heft_site *site, int input)
{
    const heft_array *x = site->call.inputs[0];
    for (int axis = 0; input == 0 && axis < x->rank; axis++)
        if (x->strides[axis] == 1 && x->dims[axis] > 1)
            return HEFT_STRIDED;
    return HEFT_PLAIN;
}

static heft_layout output_layout(const heft_site *site)
{
    bool same_rank = site->call.outputs[0]->rank == site->call.inputs[0]->rank;
    return same_rank ? HEFT_SIMD(nearest_layout)(site) : HEFT_PLAIN;
}

static heft_status bind(heft_site *site)
{
    reduce_state *state = site->state;
    const heft_call *call = &site->call;
    const heft_array *x = call->inputs[0];
    unsigned axes = heft_reduced_axes(call);
    heft_array result = heft_with_all_axes(call->outputs[0], x->rank, axes);
    const heft_reduction *how = call->node->op->reduction;
    heft_type type = total_type(how, x->type);
    HEFT_SIMD(plan_reduction)(&state->plan, &result, x, axes, type);
    int64_t peaks = how->join == HEFT_JOIN_EXPONENTIALS ? heft_array_count(&result) : 0;
    state->peak_bytes = (size_t)peaks * heft_type_size(type);
    site->scratch_bytes = state->peak_bytes + state->plan.scratch_bytes;
    return HEFT_OK;
}

static heft_status run(const heft_site *site)
{
    const reduce_state *state = site->state;
    const heft_reduction *how = site->call.node->op->reduction;
    const heft_array *y = site->call.outputs[0];
    reduction what = {kind_of(how), how->result, y->type, y->data, site->call.inputs[0]->data};
    if (site->scratch_bytes > 0)
        what.scratch = (char *)site->scratch + state->peak_bytes;
    if (what.kind == FOLD_EXPONENTIALS) {
        reduction peaks = {
            FOLD_MAXIMUM, HEFT_RESULT_TOTAL,      state->plan.total_type, site->scratch,
            what.x,       .scratch = what.scratch};
        HEFT_SIMD(run_reduction)(&state->plan, site->share, peaks);
        what.centres = peaks.result;
        what.finish = HEFT_RESULT_LOGARITHM;
    }
    HEFT_SIMD(run_reduction)(&state->plan, site->share, what);
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(reduce) = {
    .engine = "simd",
    .name = "reduce",
    .version = 2,
    .signatures =
        HEFT_SIGNATURES({.has_trait = heft_reduces_axes, .input = LOOP_TYPES | HEFT_TRUTH},
                        {HEFT_OPS("GlobalAveragePool", "GlobalMaxPool"), .input = HEFT_F16}),
    .rejects = rejects,
    .input_layout = input_layout,
    .output_layout = output_layout,
    .estimate = HEFT_SIMD(estimate_stream),
    .state_size = sizeof(reduce_state),
    .bind = bind,
    .run = run,
};
