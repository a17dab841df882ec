/* Operators that copy a tensor and write over it at indices. */
#include <inttypes.h>
#include <math.h>

#include "ops/families.h"
#include "ops/movement/gather.h"
#include "ops/movement/movement.h"

typedef enum reduction {
    REPLACE,
    ADD,
    MULTIPLY,
    MAXIMUM,
    MINIMUM,
    MEAN,
} reduction;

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
    if (scatter->reduction != REPLACE && !heft_type_is(type, HEFT_REALS))
        return heft_fail(error, HEFT_UNSUPPORTED, "reduction '%s' cannot be applied to %s",
                         names[scatter->reduction], heft_type_name(type));
    return HEFT_OK;
}

static double reduce_floats(int kind, double a, double b)
{
    if (kind == ADD)
        return a + b;
    if (kind == MULTIPLY)
        return a * b;
    bool keep = kind == MAXIMUM ? a > b : a < b;
    return keep || isnan(a) ? a : b;
}

static int64_t reduce_integers(int kind, heft_type type, int64_t a, int64_t b)
{
    if (kind == ADD)
        return (int64_t)((uint64_t)a + (uint64_t)b);
    if (kind == MULTIPLY)
        return (int64_t)((uint64_t)a * (uint64_t)b);
    bool greater = type == HEFT_UINT64 ? (uint64_t)a > (uint64_t)b : a > b;
    return greater == (kind == MAXIMUM) ? a : b;
}

/* The mean of an output element and its updates so far. An integer one is kept exactly, as a
 * quotient and a remainder, because the sum may not fit in 64 bits. */
typedef struct mean {
    int64_t count; /* 0 until the first update */
    union {
        double real;
        int64_t remainder;
    };
} mean;

static void add_real_to_mean(mean *self, const heft_array *y, int64_t to, double update)
{
    double count = (double)self->count;
    double before = self->count == 2 ? heft_get(y, to) : self->real;
    self->real = before * ((count - 1) / count) + update / count;
    heft_put(y, to, self->real);
}

static void add_integer_to_mean(mean *self, const heft_array *y, int64_t to, int64_t update)
{
    /* Flipping the top bit orders uint64 as int64, and moves a mean by as much. */
    int64_t flip = y->type == HEFT_UINT64 ? INT64_MIN : 0;
    int64_t before = heft_get_int(y, to) ^ flip;
    update ^= flip;
    int64_t count = self->count;
    int64_t rest = self->remainder + update % count - before % count;
    self->remainder = (rest % count + count) % count;
    uint64_t change = (uint64_t)(update / count) - (uint64_t)(before / count) +
                      (uint64_t)((rest - self->remainder) / count);
    heft_put_int(y, to, (int64_t)((uint64_t)before + change) ^ flip);
}

static void add_to_mean(const heft_call *call, mean *self, int64_t to, int64_t from)
{
    const heft_array *y = call->outputs[0];
    self->count = heft_max(self->count, 1) + 1;
    if (heft_type_is(y->type, HEFT_FLOATS))
        add_real_to_mean(self, y, to, heft_get(call->inputs[2], from));
    else
        add_integer_to_mean(self, y, to, heft_get_int(call->inputs[2], from));
}

/* Copies the data to the output, unless it is there already. `means` has one for each element, or
 * is NULL if none is taken. */
static heft_status start_output(const heft_call *call, mean **means)
{
    heft_array_copy(call->outputs[0], call->inputs[0]);
    *means = NULL;
    if (((const scatter_params *)call->params)->reduction != MEAN)
        return HEFT_OK;
    *means = heft_scratch(call, heft_array_count(call->outputs[0]), sizeof **means);
    return *means ? HEFT_OK : HEFT_OUT_OF_MEMORY;
}

/* Applies `count` updates, starting at `from`, to the output's elements starting at `to`. */
static void update(const heft_call *call, mean *means, int64_t to, int64_t from, int64_t count)
{
    int kind = ((const scatter_params *)call->params)->reduction;
    const heft_array *updates = call->inputs[2];
    const heft_array *y = call->outputs[0];
    if (kind == REPLACE) {
        heft_move_bytes(heft_array_at(y, to), heft_array_at(updates, from),
                        (size_t)count * heft_element_size(y));
    } else if (means) {
        for (int64_t end = to + count; to < end; to++, from++)
            add_to_mean(call, &means[to], to, from);
    } else if (y->type == HEFT_FLOAT32 || heft_type_is(y->type, HEFT_FLOATS)) {
        for (int64_t end = to + count; to < end; to++, from++)
            heft_put(y, to, reduce_floats(kind, heft_get(y, to), heft_get(updates, from)));
    } else {
        for (int64_t end = to + count; to < end; to++, from++)
            heft_put_int(
                y, to,
                reduce_integers(kind, y->type, heft_get_int(y, to), heft_get_int(updates, from)));
    }
}

/* ---- ScatterElements ---- */

static heft_status infer_scatter_elements(const heft_call *call)
{
    const scatter_params *scatter = call->params;
    HEFT_TRY(heft_check_element_indices(call, scatter->axis));
    HEFT_TRY(heft_expect_shape(call, 2, call->inputs[1]->rank, call->inputs[1]->dims));
    return heft_infer_same_shape(call);
}

static heft_status run_scatter_elements(const heft_call *call)
{
    const scatter_params *scatter = call->params;
    mean *means;
    HEFT_TRY(start_output(call, &means));
    heft_element_walk elements;
    heft_element_walk_start(&elements, call, scatter->axis);
    heft_walk *walk = &elements.walk;
    for (int64_t row = 0; row < walk->rows; row++, heft_walk_next(walk)) {
        for (int64_t i = 0; i < walk->length; i++) {
            int64_t at = heft_walk_at(walk, 0, i);
            int64_t index;
            HEFT_TRY(heft_read_index(call, call->inputs[1], at, elements.length, &index));
            update(call, means, heft_walk_at(walk, 1, i) + index * elements.stride, at, 1);
        }
    }
    return HEFT_OK;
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

static heft_status run_scatter_nd(const heft_call *call)
{
    const heft_array *x = call->inputs[0];
    const heft_array *indices = call->inputs[1];
    int depth = (int)indices->dims[indices->rank - 1];
    int64_t count = heft_dims_product(indices, 0, indices->rank - 1);
    int64_t length = heft_dims_product(x, depth, x->rank);
    mean *means;
    HEFT_TRY(start_output(call, &means));
    for (int64_t i = 0; i < count; i++) {
        int64_t offset;
        HEFT_TRY(heft_read_coordinates(call, indices, i * depth, x, 0, depth, &offset));
        update(call, means, offset, i * length, length);
    }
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

    heft_array_copy(y, call->inputs[0]);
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

/* clang-format off */
const heft_op heft_scatter_ops[] = {
    {"ScatterElements", {3, 3}, {1, 1}, .accepts = HEFT_TENSORS,
     .same_type = HEFT_BIT(0) | HEFT_BIT(2), .params_size = sizeof(scatter_params),
     .parse = parse_scatter, .types = heft_types_indexed, .infer = infer_scatter_elements,
     .reference = run_scatter_elements, .attributes = {.integer = "axis", .string = "reduction"},
     .aliases = {{HEFT_UPDATES, 0, HEFT_BIT(0)}}},
    {"ScatterND", {3, 3}, {1, 1}, .accepts = HEFT_TENSORS,
     .same_type = HEFT_BIT(0) | HEFT_BIT(2), .params_size = sizeof(scatter_params),
     .parse = parse_scatter, .types = heft_types_indexed, .infer = infer_scatter_nd,
     .reference = run_scatter_nd, .attributes = {.string = "reduction"},
     .aliases = {{HEFT_UPDATES, 0, HEFT_BIT(0)}}},
    {"TensorScatter", {2, 3}, {1, 1}, .accepts = HEFT_TENSORS,
     .same_type = HEFT_BIT(0) | HEFT_BIT(1), .params_size = sizeof(cache_params),
     .parse = parse_cache, .infer = infer_cache, .reference = run_cache,
     .attributes = {.integer = "axis", .string = "mode"},
     .aliases = {{HEFT_UPDATES, 0, HEFT_BIT(0)}}},
    {NULL},
};
/* clang-format on */
