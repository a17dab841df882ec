/* ArgMax and ArgMin, and Hardmax, which marks what ArgMax finds. */
#include "engines/simd/reduce/lanes.h"

enum {
    BLOCK_ELEMENTS = 1 << 13,
    COLUMN_BLOCK_ELEMENTS = 1 << 16,
    PART_ELEMENTS = 1 << 15,
    FEW_BLOCKS = 8 /* too few to share among threads whole */
};

/* If lanes are cut into parts, scratch has the place of the winner of each part of each lane, and
 * then those winners. */
typedef struct arg_state {
    arg_rule rule;
    bool marks;
    lane_blocks blocks;
    int64_t part_length;
    int64_t parts;
} arg_state;

static void cut_work(heft_site *site, heft_lanes lanes)
{
    arg_state *state = site->state;
    state->blocks = cut_lanes(lanes, lanes.step == 1 ? BLOCK_ELEMENTS : COLUMN_BLOCK_ELEMENTS);
    bool in_parts = state->blocks.count < FEW_BLOCKS;
    state->part_length =
        heft_min(in_parts ? PART_ELEMENTS / state->blocks.width : INT64_MAX, lanes.length);
    state->parts = heft_ceil_div(lanes.length, state->part_length);
    size_t each = sizeof(int64_t) + heft_element_size(site->call.inputs[0]);
    site->scratch_bytes = state->parts > 1 ? (size_t)(state->parts * lanes.count) * each : 0;
}

static void find_in_part(const heft_site *site, const lane_block *block, int64_t part,
                         void *winners, int64_t *places)
{
    const arg_state *state = site->state;
    const typed_loops *loops = loops_for(site->call.inputs[0]->type);
    line_block x = part_of_lanes(&state->blocks, loops, block->x, part * state->part_length,
                                 state->part_length);
    arg_loop *loop = state->blocks.along_lines ? loops->arg_lines : loops->arg_columns;
    loop(state->rule, &x, winners, places);
}

static void *part_winners(const heft_site *site, int64_t index)
{
    const arg_state *state = site->state;
    const int64_t *end = (const int64_t *)site->scratch + state->parts * state->blocks.lanes.count;
    return element_at(loops_for(site->call.inputs[0]->type), end, index);
}

static void search_parts(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const heft_site *site = argument;
    const arg_state *state = site->state;
    for (int64_t unit = first; unit < end; unit++) {
        int64_t part = unit % state->parts;
        lane_block block =
            block_of_lanes(&state->blocks, site->call.inputs[0], unit / state->parts);
        int64_t index = part * state->blocks.lanes.count + block.first_lane;
        find_in_part(site, &block, part, part_winners(site, index),
                     (int64_t *)site->scratch + index);
    }
}

static void choose_among_parts(const heft_site *site, const lane_block *block, void *winners,
                               int64_t *places)
{
    const arg_state *state = site->state;
    const int64_t lanes = state->blocks.lanes.count;
    const int64_t *within = (const int64_t *)site->scratch + block->first_lane;
    line_block rivals = {part_winners(site, block->first_lane), state->parts, block->lanes, lanes};
    loops_for(site->call.inputs[0]->type)->arg_columns(state->rule, &rivals, winners, places);
    for (int64_t i = 0; i < block->lanes; i++)
        places[i] = places[i] * state->part_length + within[places[i] * lanes + i];
}

/* Unlike ArgMax, Hardmax passes over NaN, unless the lane starts with one. */
static int64_t place_of_largest_number(const heft_array *x, int64_t start, heft_lanes lanes)
{
    int64_t best = 0;
    for (int64_t i = 1; i < lanes.length; i++)
        if (heft_get(x, start + i * lanes.step) > heft_get(x, start + best * lanes.step))
            best = i;
    return best;
}

static void mark_winners(const heft_site *site, const lane_block *block, const void *winners,
                         const int64_t *places)
{
    const arg_state *state = site->state;
    const heft_lanes lanes = state->blocks.lanes;
    const heft_array *y = site->call.outputs[0];
    line_block x = block->x;
    if (x.stride == x.length)
        x = (line_block){.lines = 1, .length = x.lines * x.length};
    for (int64_t line = 0; line < x.lines; line++)
        memset(heft_array_at(y, block->offset + line * x.stride), 0,
               (size_t)x.length * heft_element_size(y));
    for (int64_t i = 0; i < block->lanes; i++) {
        int64_t start = block->offset + i * (state->blocks.along_lines ? lanes.length : 1);
        int64_t place = places[i];
        if (isnan(heft_load_real(y->type, winners, i)))
            place = place_of_largest_number(site->call.inputs[0], start, lanes);
        heft_put(y, start + place * lanes.step, 1);
    }
}

static void finish_blocks(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const heft_site *site = argument;
    const arg_state *state = site->state;
    _Alignas(double) unsigned char winners[MOST_COLUMNS * sizeof(double)];
    int64_t own_places[MOST_COLUMNS];
    for (int64_t index = first; index < end; index++) {
        lane_block block = block_of_lanes(&state->blocks, site->call.inputs[0], index);
        int64_t *places =
            state->marks ? own_places : heft_array_at(site->call.outputs[0], block.first_lane);
        if (state->parts > 1)
            choose_among_parts(site, &block, winners, places);
        else
            find_in_part(site, &block, 0, winners, places);
        if (state->marks)
            mark_winners(site, &block, winners, places);
    }
}

static heft_status run(const heft_site *site)
{
    const arg_state *state = site->state;
    const lane_blocks *blocks = &state->blocks;
    int64_t size = (int64_t)heft_element_size(site->call.inputs[0]);
    int64_t cost = blocks->width * (state->part_length * size / 4 + (blocks->along_lines ? 64 : 4));
    if (state->parts > 1) {
        heft_parallel_ranges(site->share, blocks->count * state->parts, cost, search_parts, site);
        cost = blocks->width * (state->marks ? blocks->lanes.length : state->parts);
    }
    heft_parallel_ranges(site->share, blocks->count, cost, finish_blocks, site);
    return HEFT_OK;
}

/* ---- ArgMax and ArgMin ---- */

static int arg_axis(const heft_call *call)
{
    int64_t axis = heft_attr_int(call->node, "axis", 0);
    return (int)(axis < 0 ? axis + call->inputs[0]->rank : axis);
}

/* Without its channels, a channels-last array is in plain order. */
static heft_layout arg_input_layout(const heft_site *site, int input)
{
    (void)input;
    return arg_axis(&site->call) == 1 ? HEFT_SIMD(nearest_layout)(site) : HEFT_PLAIN;
}

static heft_status bind_arg(heft_site *site)
{
    arg_state *state = site->state;
    const heft_node *node = site->call.node;
    state->rule.largest = heft_node_is(node, "ArgMax");
    state->rule.last = heft_attr_int(node, "select_last_index", 0) != 0;
    state->marks = false;
    cut_work(site, lanes_in_memory(site->call.inputs[0], arg_axis(&site->call)));
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(arg_best) = {
    .engine = "simd",
    .name = "arg_best",
    .version = 1,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("ArgMax", "ArgMin"), .input = LOOP_TYPES | HEFT_TRUTH}),
    .input_layout = arg_input_layout,
    .estimate = HEFT_SIMD(estimate_stream),
    .state_size = sizeof(arg_state),
    .bind = bind_arg,
    .run = run,
};

/* ---- Hardmax ---- */

static heft_status bind_hardmax(heft_site *site)
{
    arg_state *state = site->state;
    state->rule = (arg_rule){.largest = true};
    state->marks = true;
    cut_work(site, HEFT_SIMD(softmax_lanes)(&site->call));
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(hardmax) = {
    .engine = "simd",
    .name = "hardmax",
    .version = 1,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("Hardmax"), .input = REAL_LOOP_TYPES}),
    .input_layout = HEFT_SIMD(softmax_input_layout),
    .output_layout = HEFT_SIMD(softmax_output_layout),
    .estimate = HEFT_SIMD(estimate_stream),
    .state_size = sizeof(arg_state),
    .bind = bind_hardmax,
    .run = run,
};
