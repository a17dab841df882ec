/* Concat of inputs with any strides, into the layout that most of them have. */
#include "engines/simd/movement/copy.h"
#include "ops/movement/movement.h"

enum {
    BLOCK_BYTES = 16384 /* of rows, which stay in the cache while each input adds its part */
};

/* In memory the output is `rows` rows, each with a run of elements from every input. */
typedef struct concat_state {
    int axis;
    int64_t rows;
    int64_t unit;   /* the elements in a run, for each index along the axis */
    bool is_direct; /* each input is just its runs in order, and threads can share the rows */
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

    bool is_small = heft_array_bytes(y) <= (size_t)4 * BLOCK_BYTES;
    heft_layout layout = heft_is_dense(y) ? HEFT_PLAIN : HEFT_CHANNELS_LAST;
    heft_array expected = *y;
    heft_set_layout(&expected, layout);
    state->is_direct = (is_small || state->rows >= 4 * (int64_t)site->share.threads) &&
                       expected.strides[state->axis] == state->unit;
    for (int i = 0; i < call->input_count; i++)
        state->is_direct &= heft_has_layout(call->inputs[i], layout);
    return HEFT_OK;
}

static void copy_rows(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const heft_site *site = argument;
    const concat_state *state = site->state;
    const heft_array *y = site->call.outputs[0];
    int64_t size = (int64_t)heft_element_size(y);
    int64_t row_bytes = y->dims[state->axis] * state->unit * size;
    int64_t block = heft_ceil_div(BLOCK_BYTES, row_bytes);
    for (int64_t row = first; row < end; row += block) {
        patch_operand to = {(char *)y->data + row * row_bytes, size, row_bytes};
        for (int i = 0; i < site->call.input_count; i++) {
            const heft_array *x = site->call.inputs[i];
            int64_t length = x->dims[state->axis] * state->unit;
            if (length == 0)
                continue;
            patch_operand from = {heft_array_at(x, row * length), size, length * size};
            HEFT_SIMD(copy_patch)(to, from, heft_min(block, end - row), length, size);
            to.data += length * size;
        }
    }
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
    if (state->is_direct) {
        int64_t cost = heft_moving_cost(heft_array_bytes(y)) / state->rows + site->call.input_count;
        heft_parallel_ranges(site->share, state->rows, cost, copy_rows, site);
        return HEFT_OK;
    }
    int64_t position = 0;
    for (int i = 0; i < site->call.input_count; i++) {
        const heft_array *x = site->call.inputs[i];
        if (x->dims[state->axis] == 0)
            continue;
        copy_any(site->share, y, heft_array_at(y, position * state->unit), x);
        position += x->dims[state->axis];
    }
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(concat) = {
    .engine = "simd",
    .name = "concat",
    .version = 2,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("Concat"), .input = HEFT_ALL_TYPES}),
    .input_layout = HEFT_SIMD(strided_input),
    .output_layout = output_layout,
    .estimate = HEFT_SIMD(estimate_stream),
    .state_size = sizeof(concat_state),
    .bind = bind,
    .run = run,
};
