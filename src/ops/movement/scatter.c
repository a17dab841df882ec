/* Operators that copy a tensor and write over it at indices. */
#include <inttypes.h>

#include "ops/families.h"
#include "ops/movement/indices.h"
#include "ops/movement/movement.h"
#include "ops/movement/update.h"

typedef struct scatter_params {
    int64_t axis;
    int reduction;
} scatter_params;

static heft_status parse_scatter(const heft_node *node, void *params, heft_error *error)
{
    static const char *const names[] = {"none", "add", "mul", "max", "min", "mean", NULL};
    scatter_params *scatter = params;
    scatter->axis = heft_attr_int(node, "axis", 0);
    HEFT_TRY(heft_attr_choice(node, "reduction", names, &scatter->reduction, error));
    heft_type type = node->inputs[0]->type;
    if (scatter->reduction != HEFT_UPDATE_REPLACE && !heft_type_is(type, HEFT_REALS))
        return heft_fail(error, HEFT_UNSUPPORTED, "reduction '%s' cannot be applied to %s",
                         names[scatter->reduction], heft_type_name(type));
    return HEFT_OK;
}

/* ---- ScatterElements ---- */

static heft_status infer_scatter_elements(const heft_call *call)
{
    const scatter_params *scatter = call->params;
    HEFT_TRY(heft_check_element_indices(call, scatter->axis));
    HEFT_TRY(heft_expect_shape(call, 2, call->inputs[1]->rank, call->inputs[1]->dims));
    return heft_infer_same_shape(call);
}

static bool update_row(const void *argument, heft_index_row row)
{
    int64_t places[256];
    for (int64_t done = 0; done < row.count; done += HEFT_COUNT(places)) {
        int64_t count = heft_min(row.count - done, HEFT_COUNT(places));
        for (int64_t i = 0; i < count; i++, row.base += row.step) {
            int64_t index = row.indices[done + i];
            if (!heft_resolve_index(&index, row.length))
                return false;
            places[i] = row.base + index * row.stride;
        }
        heft_update_places(argument, places, row.first + done, count);
    }
    return true;
}

static heft_status run_scatter_elements(const heft_call *call)
{
    const scatter_params *scatter = call->params;
    heft_updater updater;
    HEFT_TRY(heft_updater_start(&updater, call, (heft_update_kind)scatter->reduction));
    return heft_for_index_rows(call, scatter->axis, true, update_row, &updater);
}

/* ---- ScatterND ---- */

static heft_status infer_scatter_nd(const heft_call *call)
{
    const heft_array *x = call->inputs[0];
    const heft_array *indices = call->inputs[1];
    HEFT_TRY(heft_expect_rank(call, 1, 1, HEFT_MAX_RANK));
    int64_t depth = indices->dims[indices->rank - 1];
    if (depth > x->rank)
        return heft_reject(call, "each index has %" PRId64 " coordinates; expected at most %d",
                           depth, x->rank);
    heft_array updates;
    heft_set_shape(&updates, indices->rank - 1, indices->dims);
    HEFT_TRY(heft_append_dims(call, &updates, x, (int)depth, x->rank));
    HEFT_TRY(heft_expect_shape(call, 2, updates.rank, updates.dims));
    return heft_infer_same_shape(call);
}

typedef struct slice_updates {
    heft_updater updater;
    const int64_t *positions;
    int64_t count;
    int64_t length; /* of a slice */
} slice_updates;

/* Each thread owns a range of the output's slices, so a repeated index is applied in order. */
static void update_slices(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const slice_updates *job = argument;
    for (int64_t i = 0; i < job->count; i++)
        if (job->positions[i] >= first && job->positions[i] < end)
            heft_update_run(&job->updater, job->positions[i] * job->length, i * job->length,
                            job->length);
}

static heft_status run_scatter_nd(const heft_call *call)
{
    const scatter_params *scatter = call->params;
    const heft_array *x = call->inputs[0];
    const heft_array *indices = call->inputs[1];
    int depth = (int)indices->dims[indices->rank - 1];
    int64_t count = heft_dims_product(indices, 0, indices->rank - 1);
    int64_t *positions;
    HEFT_TRY(heft_locate_points(call, indices, count, depth, x->dims, &positions));
    slice_updates job = {{0}, positions, count, heft_dims_product(x, depth, x->rank)};
    HEFT_TRY(heft_updater_start(&job.updater, call, (heft_update_kind)scatter->reduction));

    /* Every thread reads all the positions, which only long slices repay. */
    const int64_t least_shared = 64;
    int64_t slices = heft_dims_product(x, 0, depth);
    if (job.length == 1)
        heft_update_places(&job.updater, positions, 0, count);
    else if (job.length < least_shared)
        update_slices(&job, 0, slices, 0);
    else
        heft_parallel_ranges(call->share, slices, count * job.length / slices, update_slices, &job);
    return HEFT_OK;
}

/* ---- TensorScatter ---- */

typedef struct cache_params {
    int64_t axis;
    int circular;
} cache_params;

static heft_status parse_cache(const heft_node *node, void *params, heft_error *error)
{
    static const char *const modes[] = {"linear", "circular", NULL};
    cache_params *cache = params;
    cache->axis = heft_attr_int(node, "axis", -2);
    HEFT_TRY(heft_expect_numbers(node, HEFT_BIT(2), 0, error));
    return heft_attr_choice(node, "mode", modes, &cache->circular, error);
}

static heft_status infer_cache(const heft_call *call)
{
    const cache_params *cache = call->params;
    heft_array expected = *call->inputs[0];
    int axis;
    HEFT_TRY(heft_check_axis(call, cache->axis, expected.rank, &axis));
    if (axis == 0)
        return heft_reject(call, "axis 0 is the batch, and cannot also be the sequence");
    HEFT_TRY(heft_expect_rank(call, 1, expected.rank, expected.rank));
    expected.dims[axis] = heft_min(expected.dims[axis], call->inputs[1]->dims[axis]);
    HEFT_TRY(heft_expect_shape(call, 1, expected.rank, expected.dims));
    if (heft_optional_input(call, 2))
        HEFT_TRY(heft_expect_count(call, 2, expected.dims[0]));
    return heft_infer_same_shape(call);
}

static heft_status run_cache(const heft_call *call)
{
    const cache_params *cache = call->params;
    const heft_array *updates = call->inputs[1];
    const heft_array *starts = heft_optional_input(call, 2);
    const heft_array *y = call->outputs[0];
    int axis;
    HEFT_TRY(heft_check_axis(call, cache->axis, y->rank, &axis));
    int64_t capacity = y->dims[axis];
    int64_t length = updates->dims[axis];
    int64_t rows_per_batch = heft_dims_product(y, 1, axis);
    int64_t inner = heft_dims_product(y, axis + 1, y->rank);
    size_t size = (size_t)inner * heft_element_size(y);

    heft_copy_bytes(call->share, y->data, call->inputs[0]->data, heft_array_bytes(y));
    for (int64_t row = 0; length > 0 && row < y->dims[0] * rows_per_batch; row++) {
        int64_t start = starts ? heft_get_int(starts, row / rows_per_batch) : 0;
        if (start < 0 || (!cache->circular && start > capacity - length))
            return heft_reject(
                call, "cannot write %" PRId64 " positions at %" PRId64 " in a cache of %" PRId64,
                length, start, capacity);
        start %= capacity;
        size_t before_end = (size_t)heft_min(length, capacity - start) * size;
        const char *from = heft_array_at(updates, row * length * inner);
        char *to = heft_array_at(y, row * capacity * inner);
        memcpy(to + (size_t)start * size, from, before_end);
        memcpy(to, from + before_end, (size_t)length * size - before_end);
    }
    return HEFT_OK;
}

/* As when it is in place, however much room the cache has. */
static double cache_operations(const heft_call *call)
{
    return (double)heft_array_count(call->inputs[1]);
}

/* clang-format off */
const heft_op heft_scatter_ops[] = {
    {"ScatterElements", {3, 3}, {1, 1}, HEFT_OP_THREADED, .accepts = HEFT_TENSORS,
     .same_type = HEFT_BIT(0) | HEFT_BIT(2), .params_size = sizeof(scatter_params),
     .parse = parse_scatter, .types = heft_types_indexed, .infer = infer_scatter_elements,
     .reference = run_scatter_elements, .attributes = {.integer = "axis", .string = "reduction"},
     .aliases = {{HEFT_UPDATES, 0, HEFT_BIT(0)}}},
    {"ScatterND", {3, 3}, {1, 1}, HEFT_OP_THREADED, .accepts = HEFT_TENSORS,
     .same_type = HEFT_BIT(0) | HEFT_BIT(2), .params_size = sizeof(scatter_params),
     .parse = parse_scatter, .types = heft_types_indexed, .infer = infer_scatter_nd,
     .reference = run_scatter_nd, .attributes = {.string = "reduction"},
     .aliases = {{HEFT_UPDATES, 0, HEFT_BIT(0)}}},
    {"TensorScatter", {2, 3}, {1, 1}, HEFT_OP_THREADED, .accepts = HEFT_TENSORS,
     .same_type = HEFT_BIT(0) | HEFT_BIT(1), .params_size = sizeof(cache_params),
     .parse = parse_cache, .infer = infer_cache, .reference = run_cache, .operations = cache_operations,
     .attributes = {.integer = "axis", .string = "mode"},
     .aliases = {{HEFT_UPDATES, 0, HEFT_BIT(0)}}},
    {NULL},
};
/* clang-format on */
