/* Softmax and LogSoftmax. */
#include "ops/reduce/softmax.h"

#include "engines/simd/reduce/lanes.h"

enum {
    BLOCK_ELEMENTS = 4096,
    COLUMN_BLOCK_ELEMENTS = 1 << 15,
    PART_ELEMENTS = 4096, /* of a long line */
    FEW_LINES = 8         /* too few to share among threads whole */
};

typedef struct softmax_state {
    lane_blocks blocks;
    int64_t parts; /* of each line; if several, scratch has an exponential_sum for each */
    bool logarithm;
} softmax_state;

heft_layout HEFT_SIMD(softmax_output_layout)(const heft_site *site)
{
    const heft_softmax_params *params = site->call.params;
    return params->flatten ? HEFT_PLAIN : HEFT_SIMD(nearest_layout)(site);
}

heft_layout HEFT_SIMD(softmax_input_layout)(const heft_site *site, int input)
{
    (void)input;
    return HEFT_SIMD(softmax_output_layout)(site);
}

heft_lanes HEFT_SIMD(softmax_lanes)(const heft_call *call)
{
    const heft_softmax_params *params = call->params;
    const heft_array *y = call->outputs[0];
    int axis = (int)(params->axis < 0 ? params->axis + y->rank : params->axis);
    return params->flatten ? heft_softmax_lanes(call) : lanes_in_memory(y, axis);
}

static heft_status bind(heft_site *site)
{
    softmax_state *state = site->state;
    heft_lanes lanes = HEFT_SIMD(softmax_lanes)(&site->call);
    state->blocks = cut_lanes(lanes, lanes.step == 1 ? BLOCK_ELEMENTS : COLUMN_BLOCK_ELEMENTS);
    state->logarithm = heft_node_is(site->call.node, "LogSoftmax");
    bool in_parts = lanes.step == 1 && lanes.count < FEW_LINES && lanes.length > 4 * PART_ELEMENTS;
    state->parts = in_parts ? heft_ceil_div(lanes.length, PART_ELEMENTS) : 1;
    if (in_parts)
        site->scratch_bytes = (size_t)(lanes.count * (state->parts + 1)) * sizeof(exponential_sum);
    return HEFT_OK;
}

static void run_blocks(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const heft_site *site = argument;
    const softmax_state *state = site->state;
    const typed_loops *loops = loops_for(site->call.inputs[0]->type);
    softmax_loop *loop = state->blocks.along_lines ? loops->softmax_lines : loops->softmax_columns;
    for (int64_t index = first; index < end; index++) {
        lane_block block = block_of_lanes(&state->blocks, site->call.inputs[0], index);
        loop(state->logarithm, &block.x, heft_array_at(site->call.outputs[0], block.offset));
    }
}

/* ---- A few long lines, in parts. Scratch has the sums of the parts, and then of the lines. ----
 */

typedef struct line_part {
    const void *x;
    void *y;
    int64_t length;
} line_part;

static line_part part_at(const heft_site *site, int64_t index)
{
    const softmax_state *state = site->state;
    int64_t length = state->blocks.lanes.length;
    int64_t start = index % state->parts * PART_ELEMENTS;
    int64_t offset = index / state->parts * length + start;
    return (line_part){heft_array_at(site->call.inputs[0], offset),
                       heft_array_at(site->call.outputs[0], offset),
                       heft_min(PART_ELEMENTS, length - start)};
}

static void sum_parts(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const heft_site *site = argument;
    const softmax_state *state = site->state;
    const typed_loops *loops = loops_for(site->call.inputs[0]->type);
    exponential_sum *sums = site->scratch;
    for (int64_t index = first; index < end; index++) {
        line_part part = part_at(site, index);
        sums[index] =
            loops->sum_exponentials(part.x, part.length, state->logarithm ? NULL : part.y);
    }
}

static exponential_sum join_sums(const exponential_sum *sums, int64_t count)
{
    const exponential_sum *highest = sums;
    for (int64_t i = 1; i < count; i++)
        if (sums[i].peak > highest->peak)
            highest = &sums[i];
    exponential_sum whole = *highest;
    for (int64_t i = 0; i < count; i++)
        if (&sums[i] != highest)
            whole.excess += (1 + sums[i].excess) * exp(sums[i].peak - whole.peak);
    return whole;
}

static void finish_parts(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const heft_site *site = argument;
    const softmax_state *state = site->state;
    const typed_loops *loops = loops_for(site->call.inputs[0]->type);
    const exponential_sum *sums = site->scratch;
    const exponential_sum *lines = sums + state->blocks.lanes.count * state->parts;
    for (int64_t index = first; index < end; index++) {
        line_part part = part_at(site, index);
        exponential_sum whole = lines[index / state->parts];
        if (state->logarithm) {
            affine_map subtract = {whole.peak, 1, -log1p(whole.excess)};
            loops->map_row(subtract, part.x, part.length, part.y);
        } else {
            affine_map divide = {0, exp(sums[index].peak - whole.peak) / (1 + whole.excess), 0};
            loops->map_row(divide, part.y, part.length, part.y);
        }
    }
}

static void run_in_parts(const heft_site *site)
{
    const softmax_state *state = site->state;
    const int64_t lines = state->blocks.lanes.count;
    exponential_sum *sums = site->scratch;
    heft_parallel_ranges(site->share, lines * state->parts, 3 * PART_ELEMENTS, sum_parts, site);
    for (int64_t line = 0; line < lines; line++)
        sums[lines * state->parts + line] = join_sums(sums + line * state->parts, state->parts);
    heft_parallel_ranges(site->share, lines * state->parts, 3 * PART_ELEMENTS, finish_parts, site);
}

static heft_status run(const heft_site *site)
{
    const softmax_state *state = site->state;
    const lane_blocks *blocks = &state->blocks;
    int64_t cost = blocks->width * (3 * blocks->lanes.length + VEC_WIDTH);
    if (state->parts > 1)
        run_in_parts(site);
    else
        heft_parallel_ranges(site->share, blocks->count, cost, run_blocks, site);
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(softmax) = {
    .engine = "simd",
    .name = "softmax",
    .version = 2,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("Softmax", "LogSoftmax"), .input = REAL_LOOP_TYPES}),
    .input_layout = HEFT_SIMD(softmax_input_layout),
    .output_layout = HEFT_SIMD(softmax_output_layout),
    .estimate = HEFT_SIMD(estimate_stream),
    .state_size = sizeof(softmax_state),
    .bind = bind,
    .run = run,
};
