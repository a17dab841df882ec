/* Operators that pick elements by their values. */
#include <inttypes.h>

#include "base/table.h"
#include "ops/families.h"
#include "ops/movement/gather.h"
#include "ops/movement/movement.h"
#include "ops/movement/nonzero.h"
#include "ops/support/sort.h"

typedef struct filter_params {
    bool has_axis;
    int64_t axis;
    bool largest; /* TopK */
    bool sorted;  /* Unique */
} filter_params;

static heft_status parse(const heft_node *node, void *params, heft_error *error)
{
    (void)error;
    *(filter_params *)params = (filter_params){
        .has_axis = heft_attr_find(node, "axis") != NULL,
        .axis = heft_attr_int(node, "axis", -1),
        .largest = heft_attr_int(node, "largest", 1) != 0,
        .sorted = heft_attr_int(node, "sorted", 1) != 0,
    };
    return HEFT_OK;
}

/* Every output after the first holds positions or counts. */
static heft_status type_positions(const heft_node *node, heft_error *error)
{
    (void)error;
    for (int i = 1; i < node->output_count; i++)
        heft_set_output_type(node, i, HEFT_INT64);
    return HEFT_OK;
}

/* Input 0 and its axis; flattened if the node names no axis. */
static heft_status read_operand(const heft_call *call, heft_array *x, int *axis)
{
    const filter_params *filter = call->params;
    *x = *call->inputs[0];
    if (!filter->has_axis)
        *x = heft_array_make(x->type, 1, (int64_t[]){heft_array_count(x)}, x->data);
    return heft_check_axis(call, filter->axis, x->rank, axis);
}

/* Makes output 0 of the slices at these positions along an axis. */
static heft_status emit_slices(const heft_call *call, const heft_array *x, int axis,
                               int64_t *positions, int64_t count)
{
    heft_array shape = *x;
    shape.dims[axis] = count;
    HEFT_TRY(heft_allocate_output(call, 0, shape.rank, shape.dims));
    if (!heft_output(call, 0) || heft_array_count(&shape) == 0)
        return HEFT_OK;
    heft_array indices = heft_array_make(HEFT_INT64, 1, &count, positions);
    return heft_gather(call, x, &indices, axis, call->outputs[0]->data);
}

/* Gives the number of components in an element, and retypes complex data as its components. */
static int split_complex(heft_array *x)
{
    if (!heft_type_is(x->type, HEFT_COMPLEXES))
        return 1;
    x->type = x->type == HEFT_COMPLEX64 ? HEFT_FLOAT32 : HEFT_FLOAT64;
    return 2;
}

/* ---- TopK ---- */

static heft_status infer_top(const heft_call *call)
{
    const filter_params *filter = call->params;
    const heft_array *x = call->inputs[0];
    int axis;
    HEFT_TRY(heft_check_axis(call, filter->axis, x->rank, &axis));
    HEFT_TRY(heft_expect_count(call, 1, 1));
    int64_t k = heft_get_int(call->inputs[1], 0);
    if (k < 0 || k > x->dims[axis])
        return heft_reject(call, "k is %" PRId64 "; expected 0 to %" PRId64, k, x->dims[axis]);
    HEFT_TRY(heft_infer_same_shape(call));
    for (int i = 0; i < call->output_count; i++)
        if (call->outputs[i])
            call->outputs[i]->dims[axis] = k;
    return HEFT_OK;
}

static heft_status run_top(const heft_call *call)
{
    const filter_params *filter = call->params;
    const heft_array *x = call->inputs[0];
    const heft_array *values = heft_output(call, 0);
    const heft_array *indices = heft_output(call, 1);
    int axis;
    HEFT_TRY(heft_check_axis(call, filter->axis, x->rank, &axis));
    int64_t k = (values ? values : indices)->dims[axis];
    int64_t length = x->dims[axis];
    int64_t inner = heft_dims_product(x, axis + 1, x->rank);
    int64_t lanes = heft_dims_product(x, 0, axis) * inner;
    heft_sort_items items = {heft_scratch(call, length, sizeof *items.keys), length, 1};
    int64_t *order = heft_scratch(call, k, sizeof *order);
    if (!items.keys || !order)
        return HEFT_OUT_OF_MEMORY;

    for (int64_t lane = 0; lane < lanes; lane++) {
        int64_t from = lane / inner * length * inner + lane % inner;
        int64_t to = lane / inner * k * inner + lane % inner;
        heft_read_sort_keys(x, from, inner, length, filter->largest, items.keys);
        heft_sort_least(&items, k, order);
        for (int64_t i = 0; i < k; i++, to += inner) {
            if (values)
                heft_move_bytes(heft_array_at(values, to),
                                heft_array_at(x, from + order[i] * inner), heft_element_size(x));
            if (indices)
                heft_put_int(indices, to, order[i]);
        }
    }
    return HEFT_OK;
}

/* ---- NonZero and Compress ---- */

static heft_status evaluate_nonzero(const heft_call *call)
{
    const heft_array *x = call->inputs[0];
    heft_nonzeros found;
    HEFT_TRY(heft_count_nonzeros(call, x, &found));
    HEFT_TRY(heft_allocate_output(call, 0, 2, (int64_t[]){x->rank, found.count}));
    heft_list_nonzeros(call->share, &found, call->outputs[0]->data);
    return HEFT_OK;
}

static heft_status evaluate_compress(const heft_call *call)
{
    heft_array x;
    int axis;
    HEFT_TRY(read_operand(call, &x, &axis));
    HEFT_TRY(heft_expect_rank(call, 1, 1, 1));
    heft_nonzeros found;
    HEFT_TRY(heft_count_nonzeros(call, call->inputs[1], &found));
    int64_t count = found.count;
    int64_t *positions = heft_scratch_data(call, count, sizeof *positions);
    if (!positions)
        return HEFT_OUT_OF_MEMORY;
    heft_list_nonzeros(call->share, &found, positions);
    if (count > 0 && positions[count - 1] >= x.dims[axis])
        return heft_reject_index(call, positions[count - 1], x.dims[axis]);
    return emit_slices(call, &x, axis, positions, count);
}

/* ---- Unique ---- */

/* One item for each slice along the axis. */
static heft_status slice_keys(const heft_call *call, heft_array x, int axis, heft_sort_items *items)
{
    int64_t outer = heft_dims_product(&x, 0, axis);
    int64_t inner = heft_dims_product(&x, axis + 1, x.rank) * split_complex(&x);
    *items = (heft_sort_items){NULL, x.dims[axis], outer * inner, x.type == HEFT_STRING};
    items->keys = heft_scratch(call, items->count * items->width, sizeof *items->keys);
    if (!items->keys)
        return HEFT_OUT_OF_MEMORY;
    heft_sort_key *key = items->keys;
    for (int64_t slice = 0; items->width > 0 && slice < items->count; slice++)
        for (int64_t row = 0; row < outer; row++, key += inner)
            heft_read_sort_keys(&x, (row * items->count + slice) * inner, 1, inner, false, key);
    return HEFT_OK;
}

/* Gives each string its rank among the distinct ones as its key, so that only those are compared.
 */
static heft_status rank_strings(const heft_call *call, heft_sort_items *items)
{
    heft_sort_items distinct = {heft_scratch(call, items->count, sizeof(heft_sort_key)), 0, 1,
                                true};
    int64_t *order = heft_scratch(call, items->count, sizeof *order);
    if (!distinct.keys || !order)
        return HEFT_OUT_OF_MEMORY;
    heft_table places = {call->scratch};
    for (heft_sort_key *key = items->keys; key < items->keys + items->count; key++) {
        heft_sort_key *first = heft_table_get_name(&places, key->string);
        if (!first) {
            first = &distinct.keys[distinct.count++];
            *first = *key;
            if (!heft_table_put_name(&places, key->string, first))
                return heft_out_of_memory(call->error);
        }
        key->number = (uint64_t)(first - distinct.keys);
    }
    heft_sort_least(&distinct, distinct.count, order);
    for (int64_t rank = 0; rank < distinct.count; rank++)
        distinct.keys[order[rank]].number = (uint64_t)rank;
    for (int64_t i = 0; i < items->count; i++)
        items->keys[i] = distinct.keys[items->keys[i].number];
    items->strings = false;
    return HEFT_OK;
}

static heft_status sort_slices(const heft_call *call, const heft_sort_items *items, int64_t *order)
{
    const int64_t count = items->count;
    if (items->strings || items->width != 1 || count == 0) {
        heft_sort_least(items, count, order);
        return HEFT_OK;
    }
    heft_sort_entry *entries = heft_scratch_data(call, count, 2 * sizeof *entries);
    if (!entries)
        return HEFT_OUT_OF_MEMORY;
    for (int64_t i = 0; i < count; i++)
        entries[i] = (heft_sort_entry){items->keys[i].number, i};
    heft_sort_entries(entries, entries + count, count, count);
    for (int64_t i = 0; i < count; i++)
        order[i] = entries[i].index;
    return HEFT_OK;
}

static heft_status emit_list(const heft_call *call, int output, const int64_t *items, int64_t count)
{
    HEFT_TRY(heft_allocate_output(call, output, 1, &count));
    if (heft_output(call, output))
        heft_move_bytes(call->outputs[output]->data, items, (size_t)count * sizeof *items);
    return HEFT_OK;
}

static heft_status evaluate_unique(const heft_call *call)
{
    const filter_params *filter = call->params;
    heft_array x;
    int axis;
    heft_sort_items items;
    HEFT_TRY(read_operand(call, &x, &axis));
    HEFT_TRY(slice_keys(call, x, axis, &items));
    int64_t length = items.count;
    int64_t *order = heft_scratch(call, 5 * length, sizeof *order);
    if (!order)
        return HEFT_OUT_OF_MEMORY;
    int64_t *leader = order + length; /* for each slice, the first that equals it */
    int64_t *group = leader + length;
    int64_t *firsts = group + length;
    int64_t *counts = firsts + length;

    if (items.strings && items.width == 1)
        HEFT_TRY(rank_strings(call, &items));
    HEFT_TRY(sort_slices(call, &items, order));
    for (int64_t i = 0; i < length; i++) {
        bool repeats = i > 0 && heft_compare_items(&items, order[i - 1], order[i]) == 0;
        leader[order[i]] = repeats ? leader[order[i - 1]] : order[i];
    }
    int64_t groups = 0;
    for (int64_t i = 0; i < length; i++) {
        int64_t slice = filter->sorted ? order[i] : i;
        if (leader[slice] == slice) {
            firsts[groups] = slice;
            group[slice] = groups++;
        }
        group[slice] = group[leader[slice]];
        counts[group[slice]]++;
    }
    HEFT_TRY(emit_list(call, 1, firsts, groups));
    HEFT_TRY(emit_list(call, 2, group, length));
    HEFT_TRY(emit_list(call, 3, counts, groups));
    return emit_slices(call, &x, axis, firsts, groups);
}

/* clang-format off */
const heft_op heft_filter_ops[] = {
    {"TopK", {2, 2}, {0, 2}, .shape_inputs = HEFT_BIT(1), .params_size = sizeof(filter_params),
     .parse = parse, .types = type_positions, .infer = infer_top, .reference = run_top,
     .attributes = {.integer = "axis largest sorted"}},
    {"NonZero", {1, 1}, {1, 1}, HEFT_OP_THREADED,
     .accepts = HEFT_TENSORS, .types = heft_types_int64,
     .evaluate = evaluate_nonzero},
    {"Compress", {2, 2}, {1, 1}, HEFT_OP_THREADED,
     .accepts = HEFT_TENSORS, .params_size = sizeof(filter_params),
     .parse = parse, .evaluate = evaluate_compress, .attributes = {.integer = "axis"}},
    {"Unique", {1, 1}, {0, 4}, .accepts = HEFT_TENSORS, .params_size = sizeof(filter_params),
     .parse = parse, .types = type_positions, .evaluate = evaluate_unique,
     .attributes = {.integer = "axis sorted"}},
    {NULL},
};
/* clang-format on */
