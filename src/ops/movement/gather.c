/* Operators that read elements at indices. */
#include "ops/movement/gather.h"

#include <inttypes.h>

#include "ops/families.h"
#include "ops/movement/movement.h"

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
    int64_t rows = heft_dims_product(x, 0, axis);
    int64_t length = x->dims[axis];
    int64_t count = heft_array_count(indices);
    size_t size = (size_t)heft_dims_product(x, axis + 1, x->rank) * heft_element_size(x);

    const char *from = x->data;
    char *to = result;
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t i = 0; i < count; i++, to += size) {
            int64_t index;
            HEFT_TRY(heft_read_index(call, indices, i, length, &index));
            heft_move_bytes(to, from + (size_t)(row * length + index) * size, size);
        }
    }
    return HEFT_OK;
}

static heft_status run_gather(const heft_call *call)
{
    int axis;
    HEFT_TRY(heft_check_axis(call, heft_plain_axis(call), call->inputs[0]->rank, &axis));
    return heft_gather(call, call->inputs[0], call->inputs[1], axis, call->outputs[0]->data);
}

/* ---- GatherElements ---- */

heft_status heft_check_element_indices(const heft_call *call, int64_t axis)
{
    const heft_array *x = call->inputs[0];
    const heft_array *indices = call->inputs[1];
    int indexed;
    HEFT_TRY(heft_check_axis(call, axis, x->rank, &indexed));
    HEFT_TRY(heft_expect_rank(call, 1, x->rank, x->rank));
    for (int other = 0; other < x->rank; other++)
        if (other != indexed && indices->dims[other] > x->dims[other])
            return heft_reject(call, "indices of shape %s exceed data of shape %s along axis %d",
                               heft_shape_text(indices).text, heft_shape_text(x).text, other);
    return HEFT_OK;
}

void heft_element_walk_start(heft_element_walk *elements, const heft_call *call, int64_t axis)
{
    const heft_array *indices = call->inputs[1];
    heft_array first = *call->inputs[0];
    if (axis < 0)
        axis += first.rank;
    heft_make_dense(&first);
    elements->length = first.dims[axis];
    elements->stride = first.strides[axis];
    heft_set_shape(&first, indices->rank, indices->dims);
    first.dims[axis] = 1;
    heft_walk_start(&elements->walk, indices, 2, (const heft_array *[]){indices, &first});
}

static heft_status infer_gather_elements(const heft_call *call)
{
    heft_set_shape(call->outputs[0], call->inputs[1]->rank, call->inputs[1]->dims);
    return heft_check_element_indices(call, heft_plain_axis(call));
}

static heft_status run_gather_elements(const heft_call *call)
{
    heft_element_walk elements;
    heft_element_walk_start(&elements, call, heft_plain_axis(call));
    heft_walk *walk = &elements.walk;
    const heft_array indices = *call->inputs[1];
    int64_t length = elements.length;
    int64_t stride = elements.stride;
    const char *from = call->inputs[0]->data;
    char *to = call->outputs[0]->data;
    size_t size = heft_element_size(call->inputs[0]);
    for (int64_t row = 0; row < walk->rows; row++, heft_walk_next(walk)) {
        /* Copies, which writes through `to` cannot alias. */
        int64_t at = walk->offsets[0];
        int64_t base = walk->offsets[1];
        int64_t step = walk->steps[1];
        for (int64_t end = at + walk->length; at < end; at++, base += step, to += size) {
            int64_t index;
            HEFT_TRY(heft_read_index(call, &indices, at, length, &index));
            int64_t offset = base + index * stride;
            heft_move_bytes(to, from + (size_t)offset * size, size);
        }
    }
    return HEFT_OK;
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
    int64_t per_batch = heft_dims_product(indices, batch_rank, indices->rank - 1);
    int64_t batch_stride = heft_dims_product(x, batch_rank, x->rank);
    size_t size = (size_t)heft_dims_product(x, batch_rank + depth, x->rank) * heft_element_size(x);

    char *to = call->outputs[0]->data;
    for (int64_t i = 0; i < count; i++, to += size) {
        int64_t offset;
        HEFT_TRY(heft_read_coordinates(call, indices, i * depth, x, batch_rank, depth, &offset));
        heft_move_bytes(to, heft_array_at(x, i / per_batch * batch_stride + offset), size);
    }
    return HEFT_OK;
}

/* clang-format off */
const heft_op heft_gather_ops[] = {
    {"Gather", {2, 2}, {1, 1}, HEFT_OP_UNALIGNED | HEFT_OP_PICKS, HEFT_TENSORS, .params_size = sizeof(int64_t),
     .parse = heft_parse_plain_axis, .types = heft_types_indexed, .infer = infer_gather,
     .reference = run_gather, .attributes = {.integer = "axis"}},
    {"GatherElements", {2, 2}, {1, 1}, HEFT_OP_UNALIGNED | HEFT_OP_PICKS, HEFT_TENSORS,
     .params_size = sizeof(int64_t), .parse = heft_parse_plain_axis, .types = heft_types_indexed,
     .infer = infer_gather_elements, .reference = run_gather_elements,
     .attributes = {.integer = "axis"}},
    {"GatherND", {2, 2}, {1, 1}, HEFT_OP_UNALIGNED | HEFT_OP_PICKS, HEFT_TENSORS, .params_size = sizeof(int),
     .parse = parse_gather_nd, .types = heft_types_indexed, .infer = infer_gather_nd,
     .reference = run_gather_nd, .attributes = {.integer = "batch_dims"}},
    {NULL},
};
/* clang-format on */
