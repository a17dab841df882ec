/* Sequences and optionals. An optional has its element's type, except when it is absent. */
#include <inttypes.h>

#include "graph/build.h"
#include "ops/control/sequence_store.h"
#include "ops/families.h"
#include "ops/movement/concat.h"
#include "ops/movement/movement.h"

static heft_status emit_copy(const heft_call *call, const heft_array *value)
{
    if (value->type != call->outputs[0]->type)
        return heft_reject(call, "the element is %s; expected %s", heft_type_name(value->type),
                           heft_type_name(call->outputs[0]->type));
    HEFT_TRY(heft_allocate_output(call, 0, value->rank, value->dims));
    heft_copy_bytes(call->share, call->outputs[0]->data, value->data, heft_array_bytes(value));
    return HEFT_OK;
}

static void set_output_types(const heft_node *node, heft_type type, heft_type element_type)
{
    node->outputs[0]->type = type;
    node->outputs[0]->element_type = element_type;
}

/* ---- Making sequences ---- */

static heft_status type_empty(const heft_node *node, heft_error *error)
{
    heft_type type;
    HEFT_TRY(heft_attr_type(node, "dtype", HEFT_FLOAT32, &type, error));
    set_output_types(node, HEFT_SEQUENCE, type);
    return HEFT_OK;
}

static heft_status type_sequence_of_input(const heft_node *node, heft_error *error)
{
    (void)error;
    set_output_types(node, HEFT_SEQUENCE, node->inputs[0]->type);
    return HEFT_OK;
}

static heft_status evaluate_construct(const heft_call *call)
{
    int64_t count = call->input_count;
    while (count > 0 && !call->inputs[count - 1])
        count--;
    HEFT_TRY(heft_allocate_output(call, 0, 1, &count));
    heft_array *elements = call->outputs[0]->data;
    for (int64_t i = 0; i < count; i++)
        HEFT_TRY(heft_array_clone(call->inputs[i], call->storage, &elements[i], call->error));
    return HEFT_OK;
}

typedef struct axis_params {
    int64_t axis;
    bool whole_axis; /* each element lacks the axis, and stands for one position along it */
} axis_params;

static heft_status parse_split(const heft_node *node, void *params, heft_error *error)
{
    axis_params *split = params;
    split->axis = heft_attr_int(node, "axis", 0);
    split->whole_axis = !heft_node_input(node, 1) && heft_attr_int(node, "keepdims", 1) == 0;
    return heft_types_indexed(node, error);
}

/* Checks the lengths of the parts, which are listed, or are all `even` but for the last. */
static heft_status count_parts(const heft_call *call, int64_t dim, int64_t *count, int64_t *even)
{
    const heft_array *lengths = heft_input(call, 1);
    if (!lengths || lengths->rank == 0) {
        *even = lengths ? heft_get_int(lengths, 0) : 1;
        if (*even < 1)
            return heft_reject(call, "split is %" PRId64 "; expected at least 1", *even);
        *count = heft_ceil_div(dim, *even);
        return HEFT_OK;
    }
    *even = 0;
    *count = heft_array_count(lengths);
    int64_t left = dim;
    for (int64_t i = 0; i < *count && left >= 0; i++)
        left = heft_get_int(lengths, i) < 0 ? -1 : left - heft_get_int(lengths, i);
    if (left != 0)
        return heft_reject(call, "split must list lengths of 0 or more that add up to %" PRId64,
                           dim);
    return HEFT_OK;
}

static void remove_axis(heft_array *array, int axis)
{
    for (array->rank--; axis < array->rank; axis++) {
        array->dims[axis] = array->dims[axis + 1];
        array->strides[axis] = array->strides[axis + 1];
    }
}

typedef struct splitting {
    const heft_array *x;
    heft_array *elements;
    const int64_t *starts; /* of each part, and the end */
    int axis;
    bool whole_axis;
} splitting;

static heft_array part_of(const splitting *job, int64_t index)
{
    heft_array part = *job->x;
    part.dims[job->axis] = job->starts[index + 1] - job->starts[index];
    if (heft_array_count(&part) > 0)
        part.data = heft_array_at(job->x, job->starts[index] * part.strides[job->axis]);
    if (job->whole_axis)
        remove_axis(&part, job->axis);
    return part;
}

static void copy_parts(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const splitting *job = argument;
    for (int64_t i = first; i < end; i++) {
        heft_array part = part_of(job, i);
        heft_array_copy(&job->elements[i], &part);
    }
}

static heft_status evaluate_split(const heft_call *call)
{
    const axis_params *split = call->params;
    const heft_array *x = call->inputs[0];
    int axis;
    int64_t count;
    int64_t even;
    HEFT_TRY(heft_check_axis(call, split->axis, x->rank, &axis));
    HEFT_TRY(count_parts(call, x->dims[axis], &count, &even));
    HEFT_TRY(heft_allocate_output(call, 0, 1, &count));

    splitting job = {x, call->outputs[0]->data, NULL, axis, split->whole_axis};
    int64_t *starts = heft_scratch(call, count + 1, sizeof *starts);
    if (!starts)
        return HEFT_OUT_OF_MEMORY;
    for (int64_t i = 0; i < count; i++) {
        int64_t length =
            even ? heft_min(even, x->dims[axis] - starts[i]) : heft_get_int(call->inputs[1], i);
        starts[i + 1] = starts[i] + length;
    }
    job.starts = starts;
    for (int64_t i = 0; i < count; i++) {
        job.elements[i] = part_of(&job, i);
        HEFT_TRY(heft_array_allocate(&job.elements[i], call->storage, call->error));
    }
    int64_t cost = heft_moving_cost(heft_array_bytes(x)) / heft_max(count, 1);
    heft_parallel_ranges(call->share, count, cost, copy_parts, &job);
    return HEFT_OK;
}

/* ---- Reading and changing sequences ---- */

static heft_status expect_sequence(const heft_node *node, int position_input, heft_error *error)
{
    if (node->inputs[0]->type != HEFT_SEQUENCE)
        return heft_fail(error, HEFT_BAD_MODEL, "'%s' is %s; expected a sequence",
                         node->inputs[0]->name, heft_type_name(node->inputs[0]->type));
    return heft_expect_numbers(node, HEFT_BIT(position_input), 0, error);
}

static heft_status type_erase(const heft_node *node, heft_error *error)
{
    return expect_sequence(node, 1, error);
}

static heft_status type_length(const heft_node *node, heft_error *error)
{
    set_output_types(node, HEFT_INT64, HEFT_NO_TYPE);
    return expect_sequence(node, 1, error);
}

/* The only maps that ONNX puts in a sequence are ZipMap's, of floats. */
static heft_status type_element(const heft_node *node, heft_error *error)
{
    heft_type type = node->inputs[0]->element_type;
    set_output_types(node, type, type == HEFT_MAP ? HEFT_FLOAT32 : HEFT_NO_TYPE);
    return expect_sequence(node, 1, error);
}

static heft_status type_insert(const heft_node *node, heft_error *error)
{
    HEFT_TRY(expect_sequence(node, 2, error));
    const heft_value *sequence = node->inputs[0];
    const heft_value *element = node->inputs[1];
    if (element->type != sequence->element_type)
        return heft_fail(error, HEFT_BAD_MODEL, "'%s' is %s, but the sequence holds %s",
                         element->name, heft_type_name(element->type),
                         heft_type_name(sequence->element_type));
    return HEFT_OK;
}

/* Positions run up to the last element's plus `beyond`, which is also the default. */
static heft_status read_position(const heft_call *call, int input, int beyond, int64_t *position)
{
    const heft_array *given = heft_optional_input(call, input);
    if (given || call->node->op->inputs.min > input)
        HEFT_TRY(heft_expect_count(call, input, 1));
    int64_t length = call->inputs[0]->dims[0];
    int64_t last = length - 1 + beyond;
    int64_t index = given ? heft_get_int(given, 0) : last;
    *position = index < 0 ? index + length : index;
    if (*position < 0 || *position > last)
        return heft_reject(call, "position %" PRId64 " is out of range for a sequence of %" PRId64,
                           index, length);
    return HEFT_OK;
}

/* Outputs input 0 with `removed` elements at a position replaced by room for `added`. */
static heft_status splice(const heft_call *call, int64_t position, int removed, int added)
{
    const heft_array *from = call->inputs[0]->data;
    int64_t length = call->inputs[0]->dims[0] - removed + added;
    HEFT_TRY(heft_allocate_output(call, 0, 1, &length));
    heft_array *to = call->outputs[0]->data;
    for (int64_t i = 0; i < position; i++)
        to[i] = from[i];
    for (int64_t i = position + added; i < length; i++)
        to[i] = from[i - added + removed];
    return HEFT_OK;
}

static heft_status evaluate_insert(const heft_call *call)
{
    int64_t position;
    HEFT_TRY(read_position(call, 2, 1, &position));
    heft_array *shared = NULL;
    if (call->sequences && position == call->inputs[0]->dims[0])
        shared = heft_sequence_extend(call->sequences, call->inputs[0], call->storage);
    if (shared)
        *call->outputs[0] = heft_array_make(HEFT_SEQUENCE, 1, (int64_t[]){position + 1}, shared);
    else
        HEFT_TRY(splice(call, position, 0, 1));
    return heft_array_clone(call->inputs[1], call->storage,
                            heft_array_at(call->outputs[0], position), call->error);
}

static heft_status evaluate_erase(const heft_call *call)
{
    int64_t position;
    HEFT_TRY(read_position(call, 1, 0, &position));
    return splice(call, position, 1, 0);
}

static heft_status evaluate_at(const heft_call *call)
{
    int64_t position;
    HEFT_TRY(read_position(call, 1, 0, &position));
    return emit_copy(call, heft_array_at(call->inputs[0], position));
}

static heft_status evaluate_length(const heft_call *call)
{
    HEFT_TRY(heft_allocate_output(call, 0, 0, NULL));
    heft_put_int(call->outputs[0], 0, call->inputs[0]->dims[0]);
    return HEFT_OK;
}

static heft_status parse_concat(const heft_node *node, void *params, heft_error *error)
{
    axis_params *concat = params;
    if (!heft_attr_find(node, "axis"))
        return heft_fail(error, HEFT_BAD_MODEL, "the attribute 'axis' is missing");
    if (node->inputs[0]->element_type == HEFT_MAP)
        return heft_fail(error, HEFT_BAD_MODEL, "the sequence holds maps; expected tensors");
    concat->axis = heft_attr_int(node, "axis", 0);
    concat->whole_axis = heft_attr_int(node, "new_axis", 0) != 0;
    return HEFT_OK;
}

static heft_status insert_axis(const heft_call *call, const heft_array *from, int axis,
                               heft_array *to)
{
    HEFT_TRY(heft_check_rank(call, from->rank + 1));
    HEFT_TRY(heft_check_axis(call, axis, from->rank + 1, &axis));
    *to = heft_array_make(from->type, axis, from->dims, from->data);
    to->dims[to->rank++] = 1;
    return heft_append_dims(call, to, from, axis, from->rank);
}

static heft_status evaluate_concat(const heft_call *call)
{
    const axis_params *concat = call->params;
    const heft_array *elements = call->inputs[0]->data;
    int64_t count = call->inputs[0]->dims[0];
    if (count == 0)
        return heft_reject(call, "the sequence is empty; expected at least one tensor");
    int axis;
    HEFT_TRY(heft_check_axis(call, concat->axis, elements[0].rank + concat->whole_axis, &axis));

    const heft_array **parts = heft_scratch(call, count, sizeof(heft_array *));
    heft_array *widened = heft_scratch(call, concat->whole_axis ? count : 0, sizeof *widened);
    if (!parts || !widened)
        return HEFT_OUT_OF_MEMORY;
    for (int64_t i = 0; i < count; i++) {
        if (concat->whole_axis)
            HEFT_TRY(insert_axis(call, &elements[i], axis, &widened[i]));
        parts[i] = concat->whole_axis ? &widened[i] : &elements[i];
    }
    heft_array shape;
    HEFT_TRY(heft_concat_shape(call, parts, count, axis, &shape));
    HEFT_TRY(heft_allocate_output(call, 0, shape.rank, shape.dims));
    if (heft_array_count(&shape) > 0)
        heft_concat(call->share, parts, count, axis, call->outputs[0]);
    return HEFT_OK;
}

/* ---- Optionals ---- */

static heft_status type_optional(const heft_node *node, heft_error *error)
{
    if (heft_node_input(node, 0))
        return HEFT_OK;
    const heft_attr *type = heft_attr_find(node, "type");
    if (!type || type->kind != HEFT_ATTR_TYPE)
        return heft_fail(error, HEFT_BAD_MODEL, "it needs an input or the attribute 'type'");
    set_output_types(node, type->array.type, type->element_type);
    return HEFT_OK;
}

static heft_status lower_optional(heft_node *node, heft_error *error)
{
    (void)error;
    if (heft_node_input(node, 0))
        heft_emit_result(node, 0, node->inputs[0]);
    return HEFT_OK;
}

static heft_status evaluate_absent(const heft_call *call)
{
    call->outputs[0]->type = HEFT_NO_TYPE;
    return heft_allocate_output(call, 0, 0, NULL);
}

static heft_status evaluate_has_element(const heft_call *call)
{
    const heft_array *optional = heft_input(call, 0);
    HEFT_TRY(heft_allocate_output(call, 0, 0, NULL));
    heft_put_int(call->outputs[0], 0, optional && optional->type != HEFT_NO_TYPE);
    return HEFT_OK;
}

static heft_status evaluate_get_element(const heft_call *call)
{
    if (call->inputs[0]->type == HEFT_NO_TYPE)
        return heft_reject(call, "the optional '%s' is absent", call->node->inputs[0]->name);
    return emit_copy(call, call->inputs[0]);
}

/* clang-format off */
const heft_op heft_container_ops[] = {
    {"SequenceEmpty", {0, 0}, {1, 1}, .types = type_empty, .evaluate = evaluate_construct,
     .attributes = {.integer = "dtype"}},
    {"SequenceConstruct", {1, HEFT_VARIADIC}, {1, 1}, .accepts = HEFT_TENSORS,
     .same_type = HEFT_ALL_BITS, .types = type_sequence_of_input, .evaluate = evaluate_construct},
    {"SplitToSequence", {1, 2}, {1, 1}, HEFT_OP_THREADED,
     .accepts = HEFT_TENSORS, .params_size = sizeof(axis_params),
     .parse = parse_split, .types = type_sequence_of_input, .evaluate = evaluate_split,
     .attributes = {.integer = "axis keepdims"}},
    {"SequenceInsert", {2, 3}, {1, 1}, .accepts = HEFT_ANYTHING, .types = type_insert,
     .evaluate = evaluate_insert},
    {"SequenceErase", {1, 2}, {1, 1}, .accepts = HEFT_ANYTHING, .types = type_erase,
     .evaluate = evaluate_erase},
    {"SequenceAt", {2, 2}, {1, 1}, HEFT_OP_THREADED, .accepts = HEFT_ANYTHING, .types = type_element,
     .evaluate = evaluate_at},
    {"SequenceLength", {1, 1}, {1, 1}, .accepts = HEFT_ANYTHING, .types = type_length,
     .evaluate = evaluate_length},
    {"ConcatFromSequence", {1, 1}, {1, 1}, HEFT_OP_THREADED, .accepts = HEFT_ANYTHING,
     .params_size = sizeof(axis_params), .parse = parse_concat, .types = type_element,
     .evaluate = evaluate_concat, .attributes = {.integer = "axis new_axis"}},
    {"Optional", {0, 1}, {1, 1}, HEFT_OP_OPTIONALS, HEFT_ANYTHING, .types = type_optional,
     .lower = lower_optional, .evaluate = evaluate_absent, .attributes = {.type = "type"}},
    {"OptionalHasElement", {0, 1}, {1, 1}, HEFT_OP_OPTIONALS, HEFT_ANYTHING,
     .types = heft_types_bool, .evaluate = evaluate_has_element},
    {"OptionalGetElement", {1, 1}, {1, 1}, HEFT_OP_OPTIONALS | HEFT_OP_THREADED, HEFT_ANYTHING,
     .evaluate = evaluate_get_element},
    {NULL},
};
/* clang-format on */
