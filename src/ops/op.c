/* Helpers that operators share. */
#include "ops/op.h"

#include <string.h>

#include <inttypes.h>

void heft_set_output_type(const heft_node *node, int index, heft_type type)
{
    heft_value *output = heft_node_output(node, index);
    if (output)
        output->type = type;
}

static heft_status set_all_types(const heft_node *node, heft_type type)
{
    for (int i = 0; i < node->output_count; i++)
        heft_set_output_type(node, i, type);
    return HEFT_OK;
}

heft_status heft_types_bool(const heft_node *node, heft_error *error)
{
    (void)error;
    return set_all_types(node, HEFT_BOOL);
}

heft_status heft_types_int64(const heft_node *node, heft_error *error)
{
    (void)error;
    return set_all_types(node, HEFT_INT64);
}

heft_status heft_types_float(const heft_node *node, heft_error *error)
{
    (void)error;
    return set_all_types(node, HEFT_FLOAT32);
}

heft_status heft_attr_type(const heft_node *node, const char *name, heft_type fallback,
                           heft_type *type, heft_error *error)
{
    int64_t code = heft_attr_int(node, name, 0);
    *type = code ? heft_type_from_onnx(code) : fallback;
    if (*type != HEFT_NO_TYPE)
        return HEFT_OK;
    if (code == 0)
        return heft_fail(error, HEFT_BAD_MODEL, "the attribute '%s' is missing", name);
    return heft_fail(error, HEFT_UNSUPPORTED, "%s is the unknown type %" PRId64, name, code);
}

heft_status heft_attr_real_type(const heft_node *node, const char *name, heft_type fallback,
                                heft_type *type, heft_error *error)
{
    HEFT_TRY(heft_attr_type(node, name, fallback, type, error));
    if (!heft_type_is(*type, HEFT_REALS))
        return heft_fail(error, HEFT_BAD_MODEL, "%s cannot be %s", name, heft_type_name(*type));
    return HEFT_OK;
}

heft_status heft_infer_same_shape(const heft_call *call)
{
    for (int i = 0; i < call->output_count; i++)
        if (call->outputs[i])
            heft_set_shape(call->outputs[i], call->inputs[0]->rank, call->inputs[0]->dims);
    return HEFT_OK;
}

heft_status heft_infer_broadcast(const heft_call *call)
{
    call->outputs[0]->rank = 0;
    for (int i = 0; i < call->input_count; i++)
        if (call->inputs[i])
            HEFT_TRY(heft_broadcast_into(call, call->outputs[0], call->inputs[i]));
    return HEFT_OK;
}

static int64_t dim_from_end(const heft_array *array, int distance)
{
    return distance <= array->rank ? array->dims[array->rank - distance] : 1;
}

heft_status heft_broadcast_into(const heft_call *call, heft_array *result, const heft_array *other)
{
    int rank = (int)heft_max(result->rank, other->rank);
    int64_t dims[HEFT_MAX_RANK];
    for (int distance = 1; distance <= rank; distance++) {
        int64_t a = dim_from_end(result, distance);
        int64_t b = dim_from_end(other, distance);
        if (a != b && a != 1 && b != 1)
            return heft_reject(call, "the shapes %s and %s do not broadcast together",
                               heft_shape_text(result).text, heft_shape_text(other).text);
        dims[rank - distance] = a == 1 ? b : a;
    }
    heft_set_shape(result, rank, dims);
    return HEFT_OK;
}

bool heft_broadcasts_to(const heft_array *array, const heft_array *target)
{
    if (array->rank > target->rank)
        return false;
    for (int distance = 1; distance <= array->rank; distance++) {
        int64_t dim = dim_from_end(array, distance);
        if (dim != 1 && dim != dim_from_end(target, distance))
            return false;
    }
    return true;
}

heft_status heft_check_axis(const heft_call *call, int64_t axis, int rank, int *result)
{
    if (axis < -rank || axis >= rank)
        return heft_reject(call, "axis %" PRId64 " is out of range for rank %d", axis, rank);
    *result = (int)(axis < 0 ? axis + rank : axis);
    return HEFT_OK;
}

heft_status heft_check_axes(const heft_call *call, const heft_array *axes, int rank, unsigned *set)
{
    *set = 0;
    for (int64_t i = 0; i < heft_array_count(axes); i++) {
        int axis;
        HEFT_TRY(heft_check_axis(call, heft_get_int(axes, i), rank, &axis));
        if (heft_has_bit(*set, axis))
            return heft_reject(call, "axis %d is listed twice", axis);
        *set |= HEFT_BIT(axis);
    }
    return HEFT_OK;
}

/* Starts a message that the caller ends with what was expected. */
static void describe_input(const heft_call *call, int input)
{
    heft_error_set(call->error, HEFT_BAD_INPUT, "input %d ('%s') has shape %s; expected ", input,
                   call->node->inputs[input]->name, heft_shape_text(call->inputs[input]).text);
}

heft_status heft_expect_rank(const heft_call *call, int input, int min, int max)
{
    const heft_array *array = heft_input(call, input);
    if (!array || (array->rank >= min && array->rank <= max))
        return HEFT_OK;
    describe_input(call, input);
    heft_error_append(call->error, "rank %d", min);
    if (max > min)
        heft_error_append(call->error, " to %d", max);
    return HEFT_BAD_INPUT;
}

heft_status heft_expect_count(const heft_call *call, int input, int64_t count)
{
    const heft_array *array = heft_input(call, input);
    if (!array || heft_array_count(array) == count)
        return HEFT_OK;
    describe_input(call, input);
    heft_error_append(call->error, "%" PRId64 " element%s", count, count == 1 ? "" : "s");
    return HEFT_BAD_INPUT;
}

heft_status heft_expect_shape(const heft_call *call, int input, int rank, const int64_t *dims)
{
    const heft_array *array = heft_input(call, input);
    heft_array expected;
    heft_set_shape(&expected, rank, dims);
    if (!array || heft_same_shape(array, &expected))
        return HEFT_OK;
    describe_input(call, input);
    heft_error_append(call->error, "%s", heft_shape_text(&expected).text);
    return HEFT_BAD_INPUT;
}

heft_status heft_check_rank(const heft_call *call, int64_t rank)
{
    if (rank <= HEFT_MAX_RANK)
        return HEFT_OK;
    return heft_fail(call->error, HEFT_UNSUPPORTED, "rank %" PRId64 " is over heft's limit of %d",
                     rank, HEFT_MAX_RANK);
}

void *heft_scratch(const heft_call *call, int64_t count, size_t size)
{
    void *memory = heft_arena_alloc(call->scratch, (size_t)count, size);
    if (!memory)
        heft_out_of_memory(call->error);
    return memory;
}

heft_thread_rows heft_scratch_rows(const heft_call *call, int64_t count)
{
    const int64_t stride = count + HEFT_ALIGNMENT / (int64_t)sizeof(double);
    return (heft_thread_rows){
        heft_scratch(call, stride, (size_t)call->share.threads * sizeof(double)), stride};
}

void *heft_scratch_data(const heft_call *call, int64_t count, size_t size)
{
    size_t bytes;
    bool overflows = __builtin_mul_overflow(count, size, &bytes);
    void *memory = overflows ? NULL : heft_arena_data(call->scratch, bytes);
    if (!memory)
        heft_out_of_memory(call->error);
    return memory;
}

heft_status heft_allocate_output(const heft_call *call, int index, int rank, const int64_t *dims)
{
    heft_array *output = heft_output(call, index);
    if (!output)
        return HEFT_OK;
    heft_set_shape(output, rank, dims);
    if (!call->buffers)
        return heft_array_allocate(output, call->storage, call->error);

    HEFT_TRY(heft_check_shape(output, call->error));
    if (!heft_buffer_reserve(&call->buffers[index], heft_array_bytes(output)))
        return heft_out_of_memory(call->error);
    heft_make_dense(output);
    output->data = call->buffers[index].data;
    return HEFT_OK;
}

bool heft_lists_attribute(const char *names, const char *name)
{
    while (names && *names) {
        size_t length = strcspn(names, " ");
        if (strncmp(names, name, length) == 0 && name[length] == '\0')
            return true;
        names += length + (names[length] == ' ');
    }
    return false;
}
