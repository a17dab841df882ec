/* CumSum and CumProd. */
#include "engines/simd/reduce/lanes.h"

enum {
    BLOCK_ELEMENTS = 1 << 12,
    COLUMN_BLOCK_ELEMENTS = 1 << 16,
    FEWEST_LINES = 4 /* in a block, where there are enough for the threads too */
};

typedef struct scan_job {
    const heft_call *call;
    scan_rule rule;
    lane_blocks blocks;
} scan_job;

static void scan_blocks(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const scan_job *job = argument;
    const heft_array *x = job->call->inputs[0];
    const typed_loops *loops = loops_for(x->type);
    scan_loop *loop = job->blocks.along_lines ? loops->scan_lines : loops->scan_columns;
    for (int64_t index = first; index < end; index++) {
        lane_block block = block_of_lanes(&job->blocks, x, index);
        loop(job->rule, &block.x, heft_array_at(job->call->outputs[0], block.offset));
    }
}

static heft_status bind(heft_site *site)
{
    const heft_node *node = site->call.node;
    *(scan_rule *)site->state = (scan_rule){
        .multiplies = heft_node_is(node, "CumProd"),
        .exclusive = heft_attr_int(node, "exclusive", 0) != 0,
        .backward = heft_attr_int(node, "reverse", 0) != 0,
    };
    return HEFT_OK;
}

static int64_t block_elements(heft_lanes lanes)
{
    if (lanes.step > 1)
        return COLUMN_BLOCK_ELEMENTS;
    int64_t lines = lanes.count >= 2 * FEWEST_LINES ? FEWEST_LINES : 1;
    return heft_round_up(BLOCK_ELEMENTS, lines * lanes.length);
}

/* The axis is data, which binding does not see. */
static heft_status run(const heft_site *site)
{
    const heft_call *call = &site->call;
    const heft_array *x = call->inputs[0];
    int axis;
    HEFT_TRY(heft_check_axis(call, heft_get_int(call->inputs[1], 0), x->rank, &axis));
    heft_lanes lanes = heft_lanes_along(x, axis, axis + 1);
    scan_job job = {call, *(const scan_rule *)site->state, cut_lanes(lanes, block_elements(lanes))};
    int64_t cost = job.blocks.width * lanes.length * (job.blocks.along_lines ? 4 : 1);
    heft_parallel_ranges(site->share, job.blocks.count, cost, scan_blocks, &job);
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(scan) = {
    .engine = "simd",
    .name = "scan",
    .version = 1,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("CumSum", "CumProd"), .input = LOOP_TYPES}),
    .estimate = HEFT_SIMD(estimate_stream),
    .state_size = sizeof(scan_rule),
    .bind = bind,
    .run = run,
};
