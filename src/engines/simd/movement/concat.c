/* Concat of inputs with any strides, into the layout that most of them have. */
#include "engines/simd/movement/copy.h"
#include "ops/movement/movement.h"

enum {
    SMALL_OUTPUT = 16384, /* elements */
    MOST_DIRECT = 64
};

/* In memory the output is `rows` rows, each with a run of elements from every input. */
typedef struct concat_state {
    int axis;
    int64_t rows;
    int64_t unit;    /* the elements in a run, for each index along the axis */
    uint64_t direct; /* the inputs that are just their runs in order, if the output is small */
} concat_state;

static heft_layout output_layout(const heft_site *site)
{
    int64_t balance = 0;
    for (int i = 0; i < site->call.input_count; i++) {
        const heft_array *x = site->call.inputs[i];
        if (HEFT_SIMD(channels_are_innermost)(x))
            balance += heft_array_count(x);
        else if (!heft_has_layout(x, HEFT_CHANNELS_LAST))
            balance -= heft_array_count(x);
    }
    return balance > 0 ? HEFT_CHANNELS_LAST : HEFT_PLAIN;
}

static heft_status bind(heft_site *site)
{
    concat_state *state = site->state;
    const heft_call *call = &site->call;
    const heft_array *y = call->outputs[0];
    HEFT_TRY(heft_check_axis(call, heft_plain_axis(call), y->rank, &state->axis));
    state->unit = y->strides[state->axis];
    state->rows = heft_array_count(y) / (state->unit * y->dims[state->axis]);
    state->direct = 0;

    heft_array plain = *y;
    heft_make_dense(&plain);
    bool is_plain = memcmp(plain.strides, y->strides, (size_t)y->rank * sizeof(int64_t)) == 0;
    for (int i = 0; i < heft_min(call->input_count, MOST_DIRECT); i++)
        if (heft_array_count(y) <= SMALL_OUTPUT &&
            heft_has_layout(call->inputs[i], is_plain ? HEFT_PLAIN : HEFT_CHANNELS_LAST))
            state->direct |= (uint64_t)1 << i;
    return HEFT_OK;
}

static void copy_runs(const concat_state *state, const heft_array *y, char *to, const heft_array *x)
{
    int64_t size = (int64_t)heft_element_size(y);
    int64_t length = x->dims[state->axis] * state->unit;
    patch_operand target = {to, size, y->dims[state->axis] * state->unit * size};
    patch_operand source = {x->data, size, length * size};
    HEFT_SIMD(copy_patch)(target, source, state->rows, length, size);
}

/* There may be any number of inputs, so their grids are made in each run and not kept in the state.
 */
static void copy_any(heft_share share, const heft_array *y, char *to, const heft_array *x)
{
    heft_array part = *y;
    heft_set_shape(&part, x->rank, x->dims);
    grid plan;
    HEFT_SIMD(plan_grid)(&plan, 2, (const heft_array *[]){&part, x});
    HEFT_SIMD(copy_grid)(share, &plan, to, x->data);
}

static heft_status run(const heft_site *site)
{
    const concat_state *state = site->state;
    const heft_array *y = site->call.outputs[0];
    int64_t position = 0;
    for (int i = 0; i < site->call.input_count; i++) {
        const heft_array *x = site->call.inputs[i];
        if (x->dims[state->axis] == 0)
            continue;
        char *to = heft_array_at(y, position * state->unit);
        if (i < MOST_DIRECT && ((state->direct >> i) & 1))
            copy_runs(state, y, to, x);
        else
            copy_any(site->share, y, to, x);
        position += x->dims[state->axis];
    }
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(concat) = {
    .engine = "simd",
    .name = "concat",
    .version = 1,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("Concat"), .input = HEFT_ALL_TYPES}),
    .input_layout = HEFT_SIMD(strided_input),
    .output_layout = output_layout,
    .estimate = HEFT_SIMD(estimate_stream),
    .state_size = sizeof(concat_state),
    .bind = bind,
    .run = run,
};
