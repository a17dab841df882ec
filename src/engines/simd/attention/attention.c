/* heft.FusedAttention. Its output lies in memory as the queries do, so where the heads were split
 * off by a view, another view joins them again. */
#include "engines/simd/attention/attention.h"

#include "engines/simd/gemm/formats/bf16.h"
#include "engines/simd/gemm/product.h"
#include "engines/simd/streaming.h"
#include "graph/walk.h"
#include "ops/fused/attention.h"

enum {
    FEW_QUERIES = VEC_WIDTH / 4,
    WEIGHING_FMAS = 16 /* the cost of the softmax of a vector of scores */
};

/* A task takes one block of one head's queries. */
typedef struct attention_state {
    heft_head head; /* with no data */
    int64_t blocks;
    int64_t tasks;
    int threads;
    bool in_turn;
    int64_t scratch_floats; /* for each thread */
} attention_state;

static heft_matrix_view sheet_of(const heft_array *array, int rank)
{
    if (!array)
        return (heft_matrix_view){0};
    return (heft_matrix_view){NULL, heft_broadcast_stride(array, rank, rank - 2),
                              heft_broadcast_stride(array, rank, rank - 1)};
}

static heft_head describe_head(const heft_call *call)
{
    const heft_fused_attention_params *params = call->params;
    const heft_array *key = call->inputs[HEFT_FUSED_KEY];
    const heft_array *y = call->outputs[0];
    heft_matrix_view key_columns = sheet_of(key, y->rank);
    return (heft_head){
        .queries = y->dims[y->rank - 2],
        .keys = key->dims[key->rank - 1],
        .depth = key->dims[key->rank - 2],
        .width = y->dims[y->rank - 1],
        .scale = params->scale,
        .zeroes_nan = params->zeroes_nan,
        .query = sheet_of(call->inputs[HEFT_FUSED_QUERY], y->rank),
        .key = {NULL, key_columns.column, key_columns.row},
        .value = sheet_of(call->inputs[HEFT_FUSED_VALUE], y->rank),
        .mask = sheet_of(heft_optional_input(call, HEFT_FUSED_MASK), y->rank),
        .y = sheet_of(y, y->rank),
    };
}

static int64_t head_count(const heft_call *call)
{
    return heft_dims_product(call->outputs[0], 0, call->outputs[0]->rank - 2);
}

static double serial_us(const heft_site *site)
{
    const heft_call *call = &site->call;
    heft_head head = describe_head(call);
    double keys = (double)head_count(call) * (double)head.keys;
    double size = (double)(head.depth + head.width);
    double steps = site->narrows && head.queries > FEW_QUERIES ? size / 2 : size;
    double fmas = keys * (steps + WEIGHING_FMAS) * (double)head.queries / VEC_WIDTH;
    return HEFT_SIMD(arithmetic_us)(fmas, keys * size * sizeof(float));
}

static const char *rejects(const heft_site *site)
{
    const heft_call *call = &site->call;
    return heft_fused_attention_obstacle(NULL, call->inputs[HEFT_FUSED_KEY], call->outputs[0]);
}

static const char *bf16_rejects(const heft_site *site)
{
    const char *reason = rejects(site);
    if (reason)
        return reason;
    return describe_head(&site->call).depth % 2 != 0 ? "the depth is odd"
                                                     : HEFT_SIMD(bfloats_reject)(site);
}

static heft_layout input_layout(const heft_site *site, int input)
{
    (void)site;
    return input == HEFT_FUSED_MASK ? HEFT_ROWS : HEFT_STRIDED;
}

static double estimate(const heft_site *site)
{
    double us = serial_us(site);
    return us / HEFT_SIMD(threads_for)(site, us);
}

static bool is_contiguous_one_way(heft_matrix_view sheet)
{
    return sheet.row == 1 || sheet.column == 1;
}

static heft_status bind(heft_site *site)
{
    attention_state *state = site->state;
    const heft_head *head = &state->head;
    state->head = describe_head(&site->call);
    state->head.is_bf16 = site->narrows;
    state->in_turn = head->queries <= FEW_QUERIES && is_contiguous_one_way(head->key) &&
                     is_contiguous_one_way(head->value);
    state->blocks = heft_ceil_div(head->queries, TILE_MAX_COLUMNS);
    state->tasks = state->blocks * head_count(&site->call);
    state->threads = HEFT_SIMD(threads_for)(site, serial_us(site));
    state->scratch_floats = state->in_turn ? heft_turn_scratch(head) : heft_lanes_scratch(head);
    site->scratch_bytes = (size_t)(state->threads * state->scratch_floats) * sizeof(float);
    return HEFT_OK;
}

/* Where an operand's matrix for one head starts. */
static float *locate(const heft_array *array, const heft_array *y, int64_t head)
{
    if (!array)
        return NULL;
    int64_t offset = 0;
    for (int axis = y->rank - 3; axis >= 0 && head > 0; axis--) {
        offset += head % y->dims[axis] * heft_broadcast_stride(array, y->rank, axis);
        head /= y->dims[axis];
    }
    return (float *)array->data + offset;
}

/* Blocks are whole vectors of queries, and differ by one vector at most. */
static void cut_to_block(heft_head *head, int64_t block, int64_t blocks)
{
    int64_t vectors = heft_ceil_div(head->queries, VEC_WIDTH);
    int64_t first = vectors * block / blocks * VEC_WIDTH;
    head->queries = heft_min(vectors * (block + 1) / blocks * VEC_WIDTH, head->queries) - first;
    head->query.data += first * head->query.row;
    head->y.data += first * head->y.row;
    if (head->mask.data)
        head->mask.data += first * head->mask.row;
}

static bool all_hide(const float *mask)
{
    vec_mask hidden = vec_less_equal(vec_load(mask), vec_broadcast(HEFT_HIDING_MASK));
    return vec_reduce_sum(vec_select(hidden, vec_zero(), vec_broadcast(1))) == 0;
}

/* Drops the keys at either end that the mask hides from all of the queries. */
static void drop_hidden_keys(heft_head *head)
{
    const heft_matrix_view mask = head->mask;
    int64_t first = head->keys;
    int64_t end = 0;
    for (int64_t query = 0; query < (mask.row ? head->queries : 1); query++) {
        const float *row = mask.data + query * mask.row;
        int64_t own_first = 0;
        int64_t own_end = head->keys;
        while (own_end - own_first > VEC_WIDTH && all_hide(row + own_first))
            own_first += VEC_WIDTH;
        while (own_end - own_first > VEC_WIDTH && all_hide(row + own_end - VEC_WIDTH))
            own_end -= VEC_WIDTH;
        while (own_first < own_end - 1 && heft_mask_hides(row[own_first]))
            own_first++;
        while (own_end > own_first + 1 && heft_mask_hides(row[own_end - 1]))
            own_end--;
        first = heft_min(first, own_first);
        end = heft_max(end, own_end);
        if (!heft_mask_shows(row[own_first]) || end - first == head->keys)
            return;
    }
    head->keys = end - first;
    head->key.data += first * head->key.row;
    head->value.data += first * head->value.row;
    head->mask.data += first;
}

static void attend(void *argument, int64_t task, int worker)
{
    const heft_site *site = argument;
    const heft_call *call = &site->call;
    const attention_state *state = site->state;
    const heft_array *y = call->outputs[0];
    const heft_array *factor = heft_optional_input(call, HEFT_FUSED_FACTOR);
    const int64_t index = task / state->blocks;
    heft_head head = state->head;
    head.query.data = locate(call->inputs[HEFT_FUSED_QUERY], y, index);
    head.key.data = locate(call->inputs[HEFT_FUSED_KEY], y, index);
    head.value.data = locate(call->inputs[HEFT_FUSED_VALUE], y, index);
    head.mask.data = locate(heft_optional_input(call, HEFT_FUSED_MASK), y, index);
    head.y.data = locate(y, y, index);
    if (factor)
        head.scale *= *(const float *)factor->data;
    cut_to_block(&head, task % state->blocks, state->blocks);
    if (head.mask.data && head.mask.column == 1)
        drop_hidden_keys(&head);

    float *scratch = (float *)site->scratch + worker * state->scratch_floats;
    bool is_sound = state->in_turn ? HEFT_SIMD(attend_in_turn)(&head, scratch)
                                   : HEFT_SIMD(attend_in_lanes)(&head, scratch);
    if (!is_sound)
        HEFT_SIMD(attend_to_visible)(&head, scratch);
}

static heft_status run(const heft_site *site)
{
    const attention_state *state = site->state;
    heft_share share = {state->threads, site->share.spin_us};
    heft_parallel_for(share, state->tasks, attend, (void *)site);
    return HEFT_OK;
}

#define FIELDS                                                                                     \
    .engine = "simd", .flushes_denormals = true,                                                   \
    .signatures =                                                                                  \
        HEFT_SIGNATURES({HEFT_OPS("heft.FusedAttention"), .input = HEFT_F32, .others = HEFT_F32}), \
    .input_layout = input_layout, .output_layout = HEFT_SIMD(like_inputs), .estimate = estimate,   \
    .state_size = sizeof(attention_state), .bind = bind, .run = run

const heft_kernel HEFT_SIMD(attention) = {FIELDS, .name = "attention", .version = 2,
                                          .rejects = rejects};

const heft_kernel HEFT_SIMD(attention_bf16) = {FIELDS, .name = "attention_bf16", .version = 2,
                                               .narrows = true, .rejects = bf16_rejects};
