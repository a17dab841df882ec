#include "engines/simd/attention/heads.h"

#include "graph/walk.h"
#include "ops/attention/attention.h"

static int64_t stride_of(const heft_array *array, int rank, int axis)
{
    return array ? heft_broadcast_stride(array, rank, axis) : 0;
}

static heft_matrix_view sheet_of(const heft_array *array, int rank)
{
    return (heft_matrix_view){NULL, stride_of(array, rank, rank - 2),
                              stride_of(array, rank, rank - 1)};
}

static heft_cache_view cache_of(const heft_array *array, int rank, bool is_transposed)
{
    return (heft_cache_view){NULL, stride_of(array, rank, rank - 2 + is_transposed),
                             stride_of(array, rank, rank - 1 - is_transposed),
                             array->type == HEFT_FLOAT16};
}

/* Both operators have the query, the key and the value first. */
static heft_head_axis axis_of(const heft_call *call, const heft_array *mask, const heft_array *y,
                              int axis)
{
    return (heft_head_axis){
        .count = y->dims[axis],
        .query = stride_of(call->inputs[HEFT_FUSED_QUERY], y->rank, axis),
        .key = stride_of(call->inputs[HEFT_FUSED_KEY], y->rank, axis),
        .value = stride_of(call->inputs[HEFT_FUSED_VALUE], y->rank, axis),
        .mask = stride_of(mask, y->rank, axis),
        .y = y->strides[axis],
    };
}

static const heft_array *mask_of(const heft_heads *heads, const heft_call *call)
{
    return heads->is_whole ? heft_input(call, HEFT_ATTENTION_BIAS)
                           : heft_optional_input(call, HEFT_FUSED_MASK);
}

static void describe_shapes(heft_heads *heads, const heft_call *call, const heft_array *y)
{
    const heft_array *query = call->inputs[HEFT_FUSED_QUERY];
    const heft_array *value = call->inputs[HEFT_FUSED_VALUE];
    const heft_array *mask = mask_of(heads, call);
    heads->each = (heft_head){
        .queries = y->dims[y->rank - 2],
        .keys = value->dims[value->rank - 2],
        .depth = query->dims[query->rank - 1],
        .width = y->dims[y->rank - 1],
        .sink = -INFINITY,
        .query = sheet_of(query, y->rank),
        .key = cache_of(call->inputs[HEFT_FUSED_KEY], y->rank, !heads->is_whole),
        .value = cache_of(value, y->rank, false),
        .mask = sheet_of(mask, y->rank),
        .y = sheet_of(y, y->rank),
    };
    heads->rank = y->rank - 2;
    heads->count = heft_dims_product(y, 0, heads->rank);
    for (int axis = 0; axis < heads->rank; axis++)
        heads->axes[axis] = axis_of(call, mask, y, axis);
}

/* Splits the last axis, along which the keys and values have a head for each group. */
static void split_groups(heft_heads *heads, int64_t group)
{
    if (group == 1 || heads->rank == 0)
        return;
    heft_head_axis *last = &heads->axes[heads->rank - 1];
    const heft_head_axis all = *last;
    *last = (heft_head_axis){all.count / group, all.query * group, all.key,
                             all.value,         all.mask * group,  all.y * group};
    heads->axes[heads->rank++] = (heft_head_axis){group, all.query, 0, 0, all.mask, all.y};
}

static void describe_whole(heft_heads *heads, const heft_call *call)
{
    const heft_attention_params *params = call->params;
    heft_array y;
    heft_view_heads(call, call->outputs[0], call->inputs[HEFT_ATTENTION_QUERY]->dims[1], &y);
    describe_shapes(heads, call, &y);
    heads->each.scale = heft_attention_scale(call);
    heads->each.softcap = params->softcap;
    heads->each.sight = params->sight;
    heads->each.zeroes_starved = true;
    split_groups(heads, y.dims[1] / call->inputs[HEFT_ATTENTION_KEY]->dims[1]);
}

heft_heads HEFT_SIMD(describe_heads)(const heft_call *call)
{
    heft_heads heads = {.is_whole = heft_node_is(call->node, "heft.Attention"), .group = 1};
    if (heads.is_whole) {
        describe_whole(&heads, call);
    } else {
        const heft_fused_attention_params *params = call->params;
        describe_shapes(&heads, call, call->outputs[0]);
        heads.each.scale = params->scale;
        heads.each.zeroes_nan = params->zeroes_nan;
        split_groups(&heads, params->group);
    }
    const heft_head_axis *last = &heads.axes[heft_max(heads.rank - 1, 0)];
    if (heads.rank > 0 && last->key == 0 && last->value == 0)
        heads.group = last->count;
    return heads;
}

static heft_status place_in_sequence(heft_head *head, const heft_call *call, int64_t sequence)
{
    head->position = heft_first_position(heft_input(call, HEFT_ATTENTION_PAST), sequence);
    return heft_count_keys(call, heft_input(call, HEFT_ATTENTION_LENGTHS),
                           heft_input(call, HEFT_ATTENTION_BIAS), sequence, &head->keys);
}

heft_status HEFT_SIMD(count_keys_to_read)(const heft_heads *heads, const heft_call *call,
                                          int64_t *most)
{
    *most = heads->is_whole ? 0 : heads->each.keys;
    for (int64_t sequence = 0; heads->is_whole && sequence < heads->axes[0].count; sequence++) {
        heft_head head = heads->each;
        HEFT_TRY(place_in_sequence(&head, call, sequence));
        const heft_key_range seen = heft_keys_of_head(&head);
        *most = heft_max(*most, seen.end - seen.first);
    }
    return HEFT_OK;
}

heft_head HEFT_SIMD(head_at)(const heft_heads *heads, const heft_call *call, int64_t index)
{
    const heft_array *mask = mask_of(heads, call);
    heft_head head = heads->each;
    head.query.data = call->inputs[HEFT_FUSED_QUERY]->data;
    head.key.data = call->inputs[HEFT_FUSED_KEY]->data;
    head.value.data = call->inputs[HEFT_FUSED_VALUE]->data;
    head.mask.data = mask ? mask->data : NULL;
    head.y.data = call->outputs[0]->data;
    if (heads->is_whole) {
        const heft_array *sinks = heft_input(call, HEFT_ATTENTION_SINKS);
        if (sinks)
            head.sink = ((const float *)sinks->data)[index % heft_array_count(sinks)];
        place_in_sequence(&head, call, index / (heads->count / heads->axes[0].count));
    } else if (heft_optional_input(call, HEFT_FUSED_FACTOR)) {
        head.scale *= *(const float *)call->inputs[HEFT_FUSED_FACTOR]->data;
    }
    for (int i = heads->rank - 1; index > 0; i--) {
        const heft_head_axis *axis = &heads->axes[i];
        const int64_t place = index % axis->count;
        index /= axis->count;
        head.query.data += place * axis->query;
        head.key = heft_cache_moved(head.key, place * axis->key);
        head.value = heft_cache_moved(head.value, place * axis->value);
        head.y.data += place * axis->y;
        if (head.mask.data)
            head.mask.data += place * axis->mask;
    }
    return head;
}

static bool all_hide(const float *mask)
{
    ivec hidden = vec_load(mask) <= HEFT_HIDING_MASK;
    return uvec_is_zero((uvec)~hidden);
}

/* Leaves out the keys at either end that the mask hides from all of the queries. */
static heft_key_range keys_shown(const heft_head *head)
{
    const heft_matrix_view mask = head->mask;
    heft_key_range shown = {head->keys, 0};
    for (int64_t query = 0; query < (mask.row ? head->queries : 1); query++) {
        const float *row = mask.data + query * mask.row;
        int64_t first = 0;
        int64_t end = head->keys;
        while (end - first > VEC_WIDTH && all_hide(row + first))
            first += VEC_WIDTH;
        while (end - first > VEC_WIDTH && all_hide(row + end - VEC_WIDTH))
            end -= VEC_WIDTH;
        while (first < end - 1 && heft_mask_hides(row[first]))
            first++;
        while (end > first + 1 && heft_mask_hides(row[end - 1]))
            end--;
        shown = (heft_key_range){heft_min(shown.first, first), heft_max(shown.end, end)};
        if (!heft_mask_shows(row[first]) || shown.end - shown.first == head->keys)
            return (heft_key_range){0, head->keys};
    }
    return shown;
}

void HEFT_SIMD(cut_head)(heft_head *head, int64_t first, int64_t count)
{
    head->sight.last_sees_all &= first + count == head->queries;
    head->queries = count;
    head->position += first;
    head->query.data += first * head->query.row;
    head->y.data += first * head->y.row;
    if (head->mask.data)
        head->mask.data += first * head->mask.row;

    const bool sees_all = head->sight.reach == 0 && head->sight.window == 0;
    const bool masks_keys = head->mask.data && head->mask.column == 1 && head->keys > 0;
    const heft_key_range kept = sees_all && masks_keys ? keys_shown(head) : heft_keys_of_head(head);
    head->keys = kept.end - kept.first;
    head->position -= kept.first;
    head->key = heft_cache_moved(head->key, kept.first * head->key.row);
    head->value = heft_cache_moved(head->value, kept.first * head->value.row);
    if (head->mask.data)
        head->mask.data += kept.first * head->mask.column;
}
