#include "engines/simd/gemm/experts.h"

#include "ops/linalg/grouped_matmul.h"

enum {
    MOST_ROWS = 96 /* that are multiplied together */
};

static int64_t selection_count(const heft_experts *experts, const heft_site *site)
{
    return heft_array_count(site->call.inputs[experts->selections]);
}

static int64_t most_rows(const heft_experts *experts, const heft_site *site)
{
    return heft_min(selection_count(experts, site), MOST_ROWS);
}

static int64_t padded_floats(int64_t rows, int64_t length)
{
    return heft_round_up(rows * length, HEFT_ALIGNMENT / sizeof(float));
}

/* Returns the floats of scratch. */
static int64_t block_rows(const heft_experts *experts, const heft_site *site, int64_t rows,
                          heft_product *product)
{
    *product = experts->each;
    product->rows = rows;
    return HEFT_SIMD(block_product)(product, site);
}

/* It holds the gathered rows, their results, and then what the product needs. */
size_t HEFT_SIMD(experts_scratch)(const heft_experts *experts, const heft_site *site)
{
    const int64_t most = most_rows(experts, site);
    int64_t floats = 0;
    for (int64_t rows = 1; rows <= most; rows++)
        floats = heft_max(floats, block_rows(experts, site, rows, &(heft_product){0}));
    floats +=
        padded_floats(most, experts->each.tap_depth) + padded_floats(most, experts->each.columns);
    return (size_t)floats * sizeof(float);
}

double HEFT_SIMD(estimate_experts)(const heft_experts *experts, const heft_site *site)
{
    const int64_t selections = selection_count(experts, site);
    const int64_t used = heft_clamp(experts->count, 1, selections);
    heft_product product;
    block_rows(experts, site, heft_ceil_div(selections, used), &product);
    return (double)used * HEFT_SIMD(estimate_product)(&product);
}

static void multiply_rows(const heft_experts *experts, const heft_site *site, int64_t expert,
                          const int64_t *places, int64_t rows)
{
    const heft_call *call = &site->call;
    const int64_t depth = experts->each.tap_depth;
    const int64_t columns = experts->each.columns;
    const int64_t per_row = call->inputs[experts->selections]->dims[1];
    float *gathered = site->scratch;
    float *results = gathered + padded_floats(most_rows(experts, site), depth);
    for (int64_t i = 0; i < rows; i++)
        memcpy(gathered + i * depth, heft_array_at(call->inputs[0], places[i] / per_row * depth),
               (size_t)depth * sizeof(float));
    heft_product product;
    block_rows(experts, site, rows, &product);
    heft_operands operands = {
        .a = gathered,
        .bias = heft_addend_at(heft_addend(call, experts->biases), expert * columns),
        .c = results,
        .scratch = results + padded_floats(most_rows(experts, site), columns),
    };
    experts->multiply(site, expert, &product, &operands);
    for (int64_t i = 0; i < rows; i++)
        memcpy(heft_array_at(call->outputs[0], places[i] * columns), results + i * columns,
               (size_t)columns * sizeof(float));
}

heft_status HEFT_SIMD(run_experts)(const heft_experts *experts, const heft_site *site)
{
    const heft_array *selections = site->call.inputs[experts->selections];
    HEFT_TRY(heft_check_selections(&site->call, selections, experts->count));
    const int64_t *selected = selections->data;
    const int64_t count = heft_array_count(selections);
    for (int64_t expert = 0; expert < experts->count; expert++) {
        int64_t places[MOST_ROWS];
        for (int64_t next = 0; next < count;) {
            int64_t rows = 0;
            for (; next < count && rows < MOST_ROWS; next++)
                if (selected[next] == expert)
                    places[rows++] = next;
            if (rows > 0)
                multiply_rows(experts, site, expert, places, rows);
        }
    }
    return HEFT_OK;
}

/* ---- GroupedMatMul ---- */

static heft_matrix_stack stack_of(const heft_site *site)
{
    const heft_array *weights = heft_constant_input(site, HEFT_GROUPED_WEIGHTS);
    const int depth = *(const bool *)site->call.params ? 2 : 1;
    const int columns = 3 - depth;
    return (heft_matrix_stack){{weights->data, weights->dims[depth], weights->dims[columns],
                                weights->strides[depth], weights->strides[columns]},
                               .groups = weights->dims[0],
                               .group_stride = weights->strides[0],
                               .taps = {1, 1},
                               .format = &HEFT_SIMD(f32)};
}

static void multiply_floats(const heft_site *site, int64_t expert, const heft_product *product,
                            heft_operands *operands)
{
    const int64_t floats = heft_round_up(product->columns, VEC_WIDTH) * product->tap_depth;
    operands->b = (const float *)site->prepared.packed[0] + expert * floats;
    HEFT_SIMD(run_product)(product, operands, site->share);
}

static heft_experts describe(const heft_site *site)
{
    const heft_matrix_stack stack = stack_of(site);
    return (heft_experts){
        .each = heft_packed_product(stack.format, 0, stack.first.depth, stack.first.columns),
        .count = stack.groups,
        .selections = HEFT_GROUPED_SELECTIONS,
        .biases = HEFT_GROUPED_BIAS,
        .multiply = multiply_floats,
    };
}

static const char *rejects(const heft_site *site)
{
    const heft_array *weights = heft_constant_input(site, HEFT_GROUPED_WEIGHTS);
    if (!weights || heft_array_count(weights) == 0)
        return "the weights are empty, or not a constant";
    return site->call.inputs[HEFT_GROUPED_SELECTIONS]->type == HEFT_INT64
               ? NULL
               : "the groups are not int64";
}

static heft_layout input_layout(const heft_site *site, int input)
{
    (void)site;
    return input == HEFT_GROUPED_WEIGHTS ? HEFT_PACKED : HEFT_PLAIN;
}

static double estimate(const heft_site *site)
{
    const heft_experts experts = describe(site);
    return HEFT_SIMD(estimate_experts)(&experts, site);
}

static heft_status prepare(heft_site *site, heft_weights *weights)
{
    const heft_matrix_stack stack = stack_of(site);
    const bool is_transposed = *(const bool *)site->call.params;
    return HEFT_SIMD(prepare_panels)(site, weights,
                                     is_transposed ? "simd.expert_rows" : "simd.expert_columns",
                                     heft_constant_input(site, HEFT_GROUPED_WEIGHTS), &stack,
                                     heft_panel_width(stack.format, stack.first.columns, 0));
}

static heft_status bind(heft_site *site)
{
    *(heft_experts *)site->state = describe(site);
    site->scratch_bytes = HEFT_SIMD(experts_scratch)(site->state, site);
    return HEFT_OK;
}

static heft_status run(const heft_site *site)
{
    return HEFT_SIMD(run_experts)(site->state, site);
}

const heft_kernel HEFT_SIMD(matmul_experts) = {
    .engine = "simd",
    .name = "matmul_experts",
    .version = 1,
    .flushes_denormals = true,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("GroupedMatMul"), .input = HEFT_F32}),
    .rejects = rejects,
    .input_layout = input_layout,
    .estimate = estimate,
    .prepare = prepare,
    .state_size = sizeof(heft_experts),
    .bind = bind,
    .run = run,
};
