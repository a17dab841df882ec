/* Operators that read elements at indices. */
#include "ops/movement/gather.h"

#include <inttypes.h>

#include "ops/families.h"
#include "ops/movement/indices.h"
#include "ops/movement/movement.h"

/* From each of several tables, slices are copied to the output in turn. */
typedef struct lookup {
    char *to;
    const char *tables;
    const int64_t *positions;
    size_t size;     /* of a slice */
    int64_t length;  /* the slices that a table has */
    int64_t count;   /* the slices that are taken from each */
    bool is_batched; /* each table has positions of its own */
} lookup;

HEFT_SPECIALIZED void take_slices(lookup job, size_t size, int64_t first, int64_t end)
{
    for (int64_t table = first / job.count; first < end; table++) {
        const char *from = job.tables + (size_t)(table * job.length) * size;
        int64_t skipped = job.is_batched ? 0 : table * job.count;
        for (int64_t last = heft_min((table + 1) * job.count, end); first < last; first++)
            memcpy(job.to + (size_t)first * size,
                   from + (size_t)job.positions[first - skipped] * size, size);
    }
}

static void take_range(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const lookup *job = argument;
    switch (job->size) {
    case 1:
        take_slices(*job, 1, first, end);
        break;
    case 2:
        take_slices(*job, 2, first, end);
        break;
    case 4:
        take_slices(*job, 4, first, end);
        break;
    case 8:
        take_slices(*job, 8, first, end);
        break;
    case 16:
        take_slices(*job, 16, first, end);
        break;
    default:
        take_slices(*job, job->size, first, end);
    }
}

static void look_up(heft_share share, const lookup *job, int64_t tables)
{
    const int64_t slice_cost = 4;
    if (tables * job->count == 1)
        heft_copy_bytes(share, job->to, job->tables + (size_t)job->positions[0] * job->size,
                        job->size);
    else
        heft_parallel_ranges(share, tables * job->count, slice_cost + heft_moving_cost(job->size),
                             take_range, job);
}

/* ---- Gather ---- */

static heft_status infer_gather(const heft_call *call)
{
    const heft_array *x = call->inputs[0];
    const heft_array *indices = call->inputs[1];
    heft_array *y = call->outputs[0];
    int axis;
    HEFT_TRY(heft_check_axis(call, heft_plain_axis(call), x->rank, &axis));
    heft_set_shape(y, axis, x->dims);
    HEFT_TRY(heft_append_dims(call, y, indices, 0, indices->rank));
    return heft_append_dims(call, y, x, axis + 1, x->rank);
}

heft_status heft_gather(const heft_call *call, const heft_array *x, const heft_array *indices,
                        int axis, void *result)
{
    int64_t count = heft_array_count(indices);
    int64_t *positions;
    HEFT_TRY(heft_locate_points(call, indices, count, 1, &x->dims[axis], &positions));
    size_t size = (size_t)heft_dims_product(x, axis + 1, x->rank) * heft_element_size(x);
    lookup job = {result, x->data, positions, size, x->dims[axis], count};
    look_up(call->share, &job, heft_dims_product(x, 0, axis));
    return HEFT_OK;
}

static heft_status run_gather(const heft_call *call)
{
    int axis;
    HEFT_TRY(heft_check_axis(call, heft_plain_axis(call), call->inputs[0]->rank, &axis));
    return heft_gather(call, call->inputs[0], call->inputs[1], axis, call->outputs[0]->data);
}

/* ---- GatherElements ---- */

static heft_status infer_gather_elements(const heft_call *call)
{
    heft_set_shape(call->outputs[0], call->inputs[1]->rank, call->inputs[1]->dims);
    return heft_check_element_indices(call, heft_plain_axis(call));
}

HEFT_SPECIALIZED bool take_elements(const heft_call *call, heft_index_row row, int64_t size)
{
    const char *from = call->inputs[0]->data;
    char *to = (char *)call->outputs[0]->data + row.first * size;
    for (int64_t i = 0; i < row.count; i++, row.base += row.step) {
        int64_t index = row.indices[i];
        if (!heft_resolve_index(&index, row.length))
            return false;
        memcpy(to + i * size, from + (row.base + index * row.stride) * size, (size_t)size);
    }
    return true;
}

HEFT_SPECIALIZED bool take_any_size(const heft_call *call, heft_index_row row)
{
    int64_t size = (int64_t)heft_element_size(call->inputs[0]);
    switch (size) {
    case 1:
        return take_elements(call, row, 1);
    case 2:
        return take_elements(call, row, 2);
    case 4:
        return take_elements(call, row, 4);
    case 8:
        return take_elements(call, row, 8);
    default:
        return take_elements(call, row, size);
    }
}

static bool take_row(const void *argument, heft_index_row row)
{
    if (row.step != 0 || row.stride != 1)
        return take_any_size(argument, row);
    /* Along the last axis the loop is shorter, once the compiler knows. */
    row.step = 0;
    row.stride = 1;
    return take_any_size(argument, row);
}

static heft_status run_gather_elements(const heft_call *call)
{
    return heft_for_index_rows(call, heft_plain_axis(call), false, take_row, call);
}

/* ---- GatherND ---- */

static heft_status parse_gather_nd(const heft_node *node, void *params, heft_error *error)
{
    int64_t batch_rank = heft_attr_int(node, "batch_dims", 0);
    if (batch_rank < 0 || batch_rank >= HEFT_MAX_RANK)
        return heft_fail(error, HEFT_BAD_MODEL, "batch_dims is %" PRId64 "; expected 0 to %d",
                         batch_rank, HEFT_MAX_RANK - 1);
    *(int *)params = (int)batch_rank;
    return HEFT_OK;
}

static heft_status infer_gather_nd(const heft_call *call)
{
    const heft_array *x = call->inputs[0];
    const heft_array *indices = call->inputs[1];
    int batch_rank = *(const int *)call->params;
    HEFT_TRY(heft_expect_rank(call, 0, batch_rank + 1, HEFT_MAX_RANK));
    HEFT_TRY(heft_expect_rank(call, 1, batch_rank + 1, HEFT_MAX_RANK));
    if (memcmp(x->dims, indices->dims, (size_t)batch_rank * sizeof x->dims[0]) != 0)
        return heft_reject(call, "data of shape %s and indices of shape %s differ in a batch axis",
                           heft_shape_text(x).text, heft_shape_text(indices).text);
    int64_t depth = indices->dims[indices->rank - 1];
    if (depth > x->rank - batch_rank)
        return heft_reject(call, "each index has %" PRId64 " coordinates; expected at most %d",
                           depth, x->rank - batch_rank);
    heft_set_shape(call->outputs[0], indices->rank - 1, indices->dims);
    return heft_append_dims(call, call->outputs[0], x, batch_rank + (int)depth, x->rank);
}

static heft_status run_gather_nd(const heft_call *call)
{
    const heft_array *x = call->inputs[0];
    const heft_array *indices = call->inputs[1];
    int batch_rank = *(const int *)call->params;
    int depth = (int)indices->dims[indices->rank - 1];
    int64_t count = heft_dims_product(indices, 0, indices->rank - 1);
    int64_t *positions;
    HEFT_TRY(heft_locate_points(call, indices, count, depth, x->dims + batch_rank, &positions));
    lookup job = {
        .to = call->outputs[0]->data,
        .tables = x->data,
        .positions = positions,
        .size = (size_t)heft_dims_product(x, batch_rank + depth, x->rank) * heft_element_size(x),
        .length = heft_dims_product(x, batch_rank, batch_rank + depth),
        .count = heft_dims_product(indices, batch_rank, indices->rank - 1),
        .is_batched = true,
    };
    look_up(call->share, &job, count / job.count);
    return HEFT_OK;
}

#define FLAGS (HEFT_OP_UNALIGNED | HEFT_OP_PICKS | HEFT_OP_THREADED)

/* clang-format off */
const heft_op heft_gather_ops[] = {
    {"Gather", {2, 2}, {1, 1}, FLAGS, HEFT_TENSORS, .params_size = sizeof(int64_t),
     .parse = heft_parse_plain_axis, .types = heft_types_indexed, .infer = infer_gather,
     .reference = run_gather, .attributes = {.integer = "axis"}},
    {"GatherElements", {2, 2}, {1, 1}, FLAGS, HEFT_TENSORS,
     .params_size = sizeof(int64_t), .parse = heft_parse_plain_axis, .types = heft_types_indexed,
     .infer = infer_gather_elements, .reference = run_gather_elements,
     .attributes = {.integer = "axis"}},
    {"GatherND", {2, 2}, {1, 1}, FLAGS, HEFT_TENSORS, .params_size = sizeof(int),
     .parse = parse_gather_nd, .types = heft_types_indexed, .infer = infer_gather_nd,
     .reference = run_gather_nd, .attributes = {.integer = "batch_dims"}},
    {NULL},
};
/* clang-format on */
