/* heft.Attention and heft.FusedAttention. The second's output lies in memory as the queries do, so
 * where the heads were split off by a view, another view joins them again. */
#include <assert.h>

#include "engines/simd/attention/heads.h"
#include "engines/simd/gemm/formats/bf16.h"
#include "engines/simd/gemm/product.h"
#include "engines/simd/streaming.h"

enum {
    FEW_QUERIES = VEC_WIDTH / 4,
    WEIGHING_FMAS = 16, /* the cost of the softmax of a vector of scores */
    LEAST_PART = 32,    /* keys */
    ENOUGH_TASKS = 16
};

/* With many queries, a task takes one block of one head's. With few, it takes one part of the keys
 * of a team: some heads of one group. */
typedef struct attention_state {
    heft_heads heads;
    int64_t blocks;
    int team_size;          /* 0 with many queries */
    int64_t scratch_floats; /* for each thread; the shares of every task follow */
} attention_state;

typedef struct attention_job {
    const heft_site *site;
    int64_t parts;
} attention_job;

static double serial_us(const heft_site *site, const heft_heads *heads, int64_t keys)
{
    const heft_head *head = &heads->each;
    double pairs = (double)heads->count * (double)keys;
    double size = (double)(head->depth + head->width);
    double steps = site->narrows && head->queries > FEW_QUERIES ? size / 2 : size;
    double fmas = pairs * (steps + WEIGHING_FMAS) * (double)head->queries / VEC_WIDTH;
    return HEFT_SIMD(arithmetic_us)(fmas, pairs / (double)heads->group * size * sizeof(float));
}

static const char *rejects(const heft_site *site)
{
    const heft_call *call = &site->call;
    const heft_array *key = call->inputs[HEFT_FUSED_KEY];
    if (key->type != call->inputs[HEFT_FUSED_VALUE]->type)
        return "the keys and the values differ in type";
    return heft_fused_attention_obstacle(NULL, key, call->outputs[0]);
}

static const char *bf16_rejects(const heft_site *site)
{
    const heft_array *query = site->call.inputs[HEFT_FUSED_QUERY];
    const char *reason = rejects(site);
    if (reason)
        return reason;
    return query->dims[query->rank - 1] % 2 != 0 ? "the depth is odd"
                                                 : HEFT_SIMD(bfloats_reject)(site);
}

static bool is_whole(const heft_site *site)
{
    return heft_node_is(site->call.node, "heft.Attention");
}

static heft_layout input_layout(const heft_site *site, int input)
{
    if (is_whole(site) && input > HEFT_ATTENTION_BIAS)
        return HEFT_PLAIN;
    return input == (is_whole(site) ? HEFT_ATTENTION_BIAS : HEFT_FUSED_MASK) ? HEFT_ROWS
                                                                             : HEFT_STRIDED;
}

static heft_layout output_layout(const heft_site *site)
{
    return is_whole(site) ? HEFT_PLAIN : HEFT_SIMD(like_inputs)(site);
}

static double estimate(const heft_site *site)
{
    const heft_heads heads = HEFT_SIMD(describe_heads)(&site->call);
    double us = serial_us(site, &heads, heads.each.keys);
    return us / HEFT_SIMD(threads_for)(site, us);
}

static float *scratch_of(const heft_site *site, int worker)
{
    const attention_state *state = site->state;
    return (float *)site->scratch + worker * state->scratch_floats;
}

/* ---- Many queries ---- */

/* Blocks are whole vectors of queries, and differ by one vector at most. */
static void attend_to_block(void *argument, int64_t task, int worker)
{
    const heft_site *site = argument;
    const attention_state *state = site->state;
    heft_head head = HEFT_SIMD(head_at)(&state->heads, &site->call, task / state->blocks);
    const int64_t block = task % state->blocks;
    const int64_t vectors = heft_ceil_div(head.queries, VEC_WIDTH);
    const int64_t first = vectors * block / state->blocks * VEC_WIDTH;
    const int64_t end = heft_min(vectors * (block + 1) / state->blocks * VEC_WIDTH, head.queries);
    HEFT_SIMD(cut_head)(&head, first, end - first);
    if (head.keys == 0 || !HEFT_SIMD(attend_in_lanes)(&head, scratch_of(site, worker)))
        HEFT_SIMD(attend_to_visible)(&head, scratch_of(site, worker));
}

/* ---- Few queries ---- */

static int64_t team_count(const attention_state *state)
{
    return state->heads.count / state->team_size;
}

/* The parts decide the order of summing, so they cannot depend on the threads. Each costs a little
 * to join, so their number grows as the root of the keys'. */
static int64_t part_count(const attention_state *state, int64_t keys)
{
    int64_t parts = 1;
    while (team_count(state) * parts < ENOUGH_TASKS && keys >= 2 * parts * parts * LEAST_PART)
        parts *= 2;
    return parts;
}

static int64_t task_floats(const attention_state *state)
{
    const heft_head *head = &state->heads.each;
    const int64_t floats = state->team_size * head->queries * heft_share_floats(head);
    return heft_round_up(floats, HEFT_ALIGNMENT / sizeof(float));
}

/* A lone part is joined at once, so its shares can be the worker's. */
static float *shares_of(const attention_job *job, int64_t task, int worker)
{
    return scratch_of(job->site, job->site->share.threads) +
           (job->parts > 1 ? task : worker) * task_floats(job->site->state);
}

static void list_team(const heft_site *site, int64_t team, heft_head *heads)
{
    const attention_state *state = site->state;
    assert(state->team_size > 0);
    for (int i = 0; i < state->team_size; i++)
        heads[i] = HEFT_SIMD(head_at)(&state->heads, &site->call, team * state->team_size + i);
    /* Heads with masks of their own may not agree on which keys to drop. */
    const bool have_one_mask = heads[0].mask.data == heads[state->team_size - 1].mask.data;
    for (int i = 0; have_one_mask && i < state->team_size; i++)
        HEFT_SIMD(cut_head)(&heads[i], 0, heads[i].queries);
}

static void join_team(const attention_job *job, const heft_head *heads, const float *shares,
                      float *scratch)
{
    const attention_state *state = job->site->state;
    for (int i = 0; i < state->team_size; i++) {
        const float *own = shares + i * heads->queries * heft_share_floats(heads);
        if (!HEFT_SIMD(join_shares)(&heads[i], own, job->parts, task_floats(state), scratch))
            HEFT_SIMD(attend_to_visible)(&heads[i], scratch);
    }
}

static void attend_to_part(void *argument, int64_t task, int worker)
{
    const attention_job *job = argument;
    const attention_state *state = job->site->state;
    heft_head heads[MOST_FEW_ROWS];
    list_team(job->site, task / job->parts, heads);
    const heft_key_range seen = heft_keys_of_head(heads);
    const int64_t vectors = heft_ceil_div(seen.end - seen.first, VEC_WIDTH);
    const int64_t part = task % job->parts;
    const heft_key_range own = {
        seen.first + vectors * part / job->parts * VEC_WIDTH,
        heft_min(seen.first + vectors * (part + 1) / job->parts * VEC_WIDTH, seen.end)};
    float *shares = shares_of(job, task, worker);
    HEFT_SIMD(attend_to_keys)(heads, state->team_size, own, shares, scratch_of(job->site, worker));
    if (job->parts == 1)
        join_team(job, heads, shares, scratch_of(job->site, worker));
}

static void attend_with_few(const heft_site *site, heft_share share, int64_t keys)
{
    const attention_state *state = site->state;
    attention_job job = {site, part_count(state, keys)};
    const int64_t tasks = team_count(state) * job.parts;
    heft_parallel_for(share, tasks, attend_to_part, &job);
    if (job.parts == 1)
        return;
    /* Other cores hold these, and would otherwise hand over one line at a time. */
    for (int64_t i = 0; i < tasks * task_floats(state); i += VEC_LINE_BYTES / sizeof(float))
        vec_prefetch(shares_of(&job, 0, 0) + i);
    for (int64_t team = 0; team < team_count(state); team++) {
        heft_head heads[MOST_FEW_ROWS];
        list_team(site, team, heads);
        join_team(&job, heads, shares_of(&job, team * job.parts, 0), scratch_of(site, 0));
    }
}

static bool is_contiguous_one_way(heft_cache_view view)
{
    return view.row == 1 || view.column == 1;
}

static int choose_team_size(const heft_heads *heads)
{
    const heft_head *head = &heads->each;
    if (head->queries > FEW_QUERIES || !is_contiguous_one_way(head->key) ||
        !is_contiguous_one_way(head->value))
        return 0;
    int size = (int)heft_min(heads->group, MOST_FEW_ROWS / head->queries);
    while (heads->group % size != 0)
        size--;
    return size;
}

/* ---- The kernels ---- */

static heft_status bind(heft_site *site)
{
    attention_state *state = site->state;
    heft_head *head = &state->heads.each;
    state->heads = HEFT_SIMD(describe_heads)(&site->call);
    head->is_bf16 = site->narrows;
    state->blocks = heft_ceil_div(head->queries, TILE_MAX_COLUMNS);
    state->team_size = choose_team_size(&state->heads);
    int64_t shares = 0;
    state->scratch_floats = heft_lanes_scratch(head);
    if (state->team_size > 0) {
        state->scratch_floats = heft_max(heft_few_scratch(head), heft_share_floats(head));
        shares = heft_max(2 * ENOUGH_TASKS, site->share.threads) * task_floats(state);
    }
    site->scratch_bytes =
        (size_t)(site->share.threads * state->scratch_floats + shares) * sizeof(float);
    return HEFT_OK;
}

static heft_status run(const heft_site *site)
{
    const attention_state *state = site->state;
    int64_t keys;
    HEFT_TRY(HEFT_SIMD(count_keys_to_read)(&state->heads, &site->call, &keys));
    heft_share share = site->share;
    share.threads = HEFT_SIMD(threads_for)(site, serial_us(site, &state->heads, keys));
    if (state->team_size > 0)
        attend_with_few(site, share, keys);
    else
        heft_parallel_for(share, state->heads.count * state->blocks, attend_to_block, (void *)site);
    return HEFT_OK;
}

#define FIELDS(keys)                                                                               \
    .engine = "simd", .version = 3, .flushes_denormals = true,                                     \
    .signatures = HEFT_SIGNATURES(                                                                 \
        {HEFT_OPS("heft.Attention", "heft.FusedAttention"), .input = HEFT_F32, .second = (keys)}), \
    .input_layout = input_layout, .output_layout = output_layout, .estimate = estimate,            \
    .state_size = sizeof(attention_state), .bind = bind, .run = run

const heft_kernel HEFT_SIMD(attention) = {FIELDS(HEFT_F32 | HEFT_F16), .name = "attention",
                                          .rejects = rejects};

const heft_kernel HEFT_SIMD(attention_bf16) = {FIELDS(HEFT_F32), .name = "attention_bf16",
                                               .narrows = true, .rejects = bf16_rejects};
