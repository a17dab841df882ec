/* TopK. Most of a lane is ruled out without sorting it. Its elements are dealt into more than k
 * groups, and the k-th best of the groups' winners is a bound that at least k elements reach. Only
 * those that do are sorted. */
#include "engines/simd/reduce/lanes.h"

enum {
    FEWEST_GROUPS = 16,
    GATHERED_LANES = 16,  /* neighbours, which share their lines of cache */
    GATHERED_LENGTH = 64, /* of each at a time, so that those lines stay there */
};

/* Scratch has a workspace for each thread. */
typedef struct top_state {
    heft_lanes lanes;
    int64_t k;
    bool largest;
    int64_t groups; /* 0 if too many elements are wanted for a bound to pay */
    size_t list_bytes;
    size_t winner_bytes;
    size_t workspace_bytes;
} top_state;

typedef struct workspace {
    heft_sort_entry *entries;
    heft_sort_entry *spare;
    void *winners;
    void *gathered; /* lanes that are not contiguous */
} workspace;

static size_t aligned_bytes(int64_t count, size_t size)
{
    return (size_t)heft_round_up(count * (int64_t)size, HEFT_ALIGNMENT);
}

static heft_status bind(heft_site *site)
{
    top_state *state = site->state;
    const heft_call *call = &site->call;
    const heft_array *x = call->inputs[0];
    int64_t axis = heft_attr_int(call->node, "axis", -1);
    axis += axis < 0 ? x->rank : 0;
    heft_lanes lanes = heft_lanes_along(x, (int)axis, (int)axis + 1);
    state->lanes = lanes;
    state->k = (heft_output(call, 0) ? call->outputs[0] : call->outputs[1])->dims[axis];
    state->largest = heft_attr_int(call->node, "largest", 1) != 0;
    state->groups = heft_round_up(2 * state->k, FEWEST_GROUPS);
    if (2 * state->groups > lanes.length)
        state->groups = 0;

    size_t size = heft_element_size(x);
    int64_t gathered = lanes.step > 1 ? heft_min(lanes.step, GATHERED_LANES) * lanes.length : 0;
    state->list_bytes = aligned_bytes(lanes.length, sizeof(heft_sort_entry));
    state->winner_bytes = aligned_bytes(state->groups, size);
    state->workspace_bytes =
        2 * state->list_bytes + state->winner_bytes + aligned_bytes(gathered, size);
    int64_t workspaces = lanes.count > 1 ? site->share.threads : 1;
    site->scratch_bytes = (size_t)workspaces * state->workspace_bytes;
    return HEFT_OK;
}

static workspace workspace_of(const heft_site *site, int worker)
{
    const top_state *state = site->state;
    char *lists = (char *)site->scratch + (size_t)worker * state->workspace_bytes;
    char *winners = lists + 2 * state->list_bytes;
    return (workspace){(heft_sort_entry *)lists, (heft_sort_entry *)(lists + state->list_bytes),
                       winners, winners + state->winner_bytes};
}

/* The few elements past the last whole round are left out, which only loosens the bound. So does a
 * group's NaN when the smallest are wanted. */
static const void *find_bound(const top_state *state, const typed_loops *loops, const void *x,
                              const workspace *work)
{
    fold_kind kind = state->largest ? FOLD_MAXIMUM : FOLD_MINIMUM;
    line_block rounds = {x, state->lanes.length / state->groups, state->groups, state->groups};
    loops->start_totals(kind, work->winners, state->groups);
    loops->fold_columns(kind, &rounds, NULL, work->winners);
    if (state->groups <= MOST_RANKED) {
        loops->keep_ranked(state->largest, work->winners, state->groups, state->k);
        return work->winners;
    }
    loops->list_candidates(state->largest, work->winners, state->groups, NULL, work->entries);
    heft_sort_entries(work->entries, work->spare, state->groups, state->k);
    return element_at(loops, work->winners, work->entries[state->k - 1].index);
}

/* `x` is the lane, made contiguous. `to` is where its results start. */
static void select_in_lane(const heft_site *site, const void *x, int64_t to, const workspace *work)
{
    const top_state *state = site->state;
    const typed_loops *loops = loops_for(site->call.inputs[0]->type);
    const void *bound = state->groups ? find_bound(state, loops, x, work) : NULL;
    int64_t count =
        loops->list_candidates(state->largest, x, state->lanes.length, bound, work->entries);
    heft_sort_entries(work->entries, work->spare, count, state->k);

    const heft_array *values = heft_output(&site->call, 0);
    const heft_array *indices = heft_output(&site->call, 1);
    const int64_t step = state->lanes.step;
    if (values)
        loops->pick(heft_array_at(values, to), step, x, work->entries, state->k);
    int64_t *places = indices ? heft_array_at(indices, to) : NULL;
    for (int64_t i = 0; places && i < state->k; i++)
        places[i * step] = work->entries[i].index;
}

static void gather_lanes(const heft_array *x, heft_lanes lanes, int64_t start, int64_t count,
                         void *to)
{
    const typed_loops *loops = loops_for(x->type);
    for (int64_t first = 0; first < lanes.length; first += GATHERED_LENGTH)
        for (int64_t lane = 0; lane < count; lane++)
            loops->gather(element_at(loops, to, lane * lanes.length + first),
                          heft_array_at(x, start + first * lanes.step + lane), lanes.step,
                          heft_min(GATHERED_LENGTH, lanes.length - first));
}

static void select_in_lanes(const void *argument, int64_t first, int64_t end, int worker)
{
    const heft_site *site = argument;
    const top_state *state = site->state;
    const heft_array *x = site->call.inputs[0];
    const heft_lanes lanes = state->lanes;
    const workspace work = workspace_of(site, worker);
    if (lanes.step == 1) {
        for (int64_t lane = first; lane < end; lane++)
            select_in_lane(site, heft_array_at(x, lane * lanes.length), lane * state->k, &work);
        return;
    }
    const heft_lanes results = {lanes.count, state->k, lanes.step};
    for (int64_t lane = first, count; lane < end; lane += count) {
        count = heft_min(heft_min(GATHERED_LANES, end - lane), lanes.step - lane % lanes.step);
        gather_lanes(x, lanes, heft_lane_start(lanes, lane), count, work.gathered);
        int64_t to = heft_lane_start(results, lane);
        for (int64_t i = 0; i < count; i++)
            select_in_lane(site, element_at(loops_for(x->type), work.gathered, i * lanes.length),
                           to + i, &work);
    }
}

static heft_status run(const heft_site *site)
{
    const top_state *state = site->state;
    const int64_t cost_of_sorting = 100; /* an element */
    int64_t sorted = state->groups ? state->groups : state->lanes.length;
    int64_t cost = state->lanes.length + sorted * cost_of_sorting;
    heft_parallel_ranges(site->share, state->lanes.count, cost, select_in_lanes, site);
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(top_k) = {
    .engine = "simd",
    .name = "top_k",
    .version = 1,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("TopK"), .input = LOOP_TYPES}),
    .estimate = HEFT_SIMD(estimate_stream),
    .state_size = sizeof(top_state),
    .bind = bind,
    .run = run,
};
