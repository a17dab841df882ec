/* If, Loop, Scan and SequenceMap. Carried values are never copied: each iteration reads the
 * previous one's outputs where they lie. */
#include "ops/control/control.h"

#include <inttypes.h>

#include "exec/frame.h"

static int own_input_count(const heft_call *call)
{
    return call->input_count - call->node->capture_count;
}

static void pass_captures(const heft_call *call, heft_frame *body)
{
    int count = call->node->capture_count;
    heft_array *captures = body->slots + body->program->graph->input_count - count;
    for (int i = 0; i < count; i++)
        captures[i] = *call->inputs[own_input_count(call) + i];
}

static heft_status read_single(const heft_call *call, const heft_array *array, const char *what,
                               int64_t *value)
{
    if (array->type == HEFT_NO_TYPE || heft_array_count(array) != 1)
        return heft_reject(call, "the %s has shape %s; expected one element", what,
                           heft_shape_text(array).text);
    *value = heft_get_int(array, 0);
    return HEFT_OK;
}

static void exchange_buffers(const heft_call *call, heft_frame *branch)
{
    for (int i = 0; i < call->output_count; i++) {
        heft_buffer *inner = &branch->buffers[branch->program->results[i]];
        heft_buffer outer = call->buffers[i];
        call->buffers[i] = *inner;
        *inner = outer;
    }
}

/* The branch borrows the node's buffers, so that its results are where a dynamic node's would be.
 */
static heft_status run_if(const heft_stage_state *state)
{
    const heft_call *call = &state->call;
    int64_t condition;
    HEFT_TRY(read_single(call, call->inputs[0], "condition", &condition));
    heft_frame *branch = state->bodies[condition ? 0 : 1];
    pass_captures(call, branch);
    exchange_buffers(call, branch);
    heft_status status = heft_frame_run(branch);
    exchange_buffers(call, branch);
    HEFT_TRY(status);
    for (int i = 0; i < call->output_count; i++)
        if (call->outputs[i])
            *call->outputs[i] = *heft_frame_output(branch, i);
    return HEFT_OK;
}

/* The part of `array` at one position along an axis, without that axis. */
static heft_array slice_of(const heft_array *array, int axis, int64_t position)
{
    heft_array slice = {.type = array->type};
    for (int i = 0; i < array->rank; i++) {
        if (i != axis) {
            slice.dims[slice.rank] = array->dims[i];
            slice.strides[slice.rank++] = array->strides[i];
        }
    }
    slice.data = heft_array_at(array, position * array->strides[axis]);
    return slice;
}

/* Gives a stack of `length` slices, along `axis`, its shape. Without a slice to go by, the body's
 * declaration has to do. */
static heft_status shape_stack(const heft_call *call, heft_array *stack, const heft_array *slice,
                               int64_t axis, int64_t length, int *position)
{
    int rank = slice ? slice->rank : 0;
    HEFT_TRY(heft_check_rank(call, rank + 1));
    HEFT_TRY(heft_check_axis(call, axis, rank + 1, position));
    stack->rank = rank + 1;
    for (int i = 0; i < rank; i++)
        stack->dims[i + (i >= *position)] = slice->dims[i];
    stack->dims[*position] = length;
    heft_make_dense(stack);
    return heft_check_shape(stack, call->error);
}

/* Copies one iteration's result to its place in an output. The output has room for `length`
 * slices afterwards; only a stack along axis 0 can grow. */
static heft_status stack_slice(const heft_call *call, int index, const heft_array *slice,
                               int64_t axis, int64_t place, int64_t length, bool first)
{
    heft_array *stack = heft_output(call, index);
    if (!stack)
        return HEFT_OK;
    if (slice->type != stack->type)
        return heft_reject(call, "output %d is an absent optional", index);
    heft_array before = *stack;
    int position;
    HEFT_TRY(shape_stack(call, stack, slice, axis, length, &position));
    size_t kept = first ? 0 : heft_array_bytes(&before);
    before.dims[position] = length;
    if (!first && !heft_same_shape(&before, stack))
        return heft_reject(call, "the shape of output %d changes to %s between iterations", index,
                           heft_shape_text(slice).text);

    if (!heft_buffer_extend(&call->buffers[index], heft_array_bytes(stack), kept))
        return heft_out_of_memory(call->error);
    stack->data = call->buffers[index].data;
    heft_array part = slice_of(stack, position, place);
    heft_array_copy(&part, slice);
    return HEFT_OK;
}

static heft_status stack_nothing(const heft_call *call, int index, const heft_value *declared,
                                 int64_t axis)
{
    heft_array *stack = heft_output(call, index);
    int position;
    if (!stack)
        return HEFT_OK;
    HEFT_TRY(shape_stack(call, stack, declared->shape, declared->shape ? axis : 0, 0, &position));
    return heft_allocate_output(call, index, stack->rank, stack->dims);
}

/* The body's carried outputs, from `first_output` on, become its inputs from `first_input` on. */
static void carry(heft_frame *body, int first_input, int first_output, int count)
{
    for (int i = 0; i < count; i++)
        body->slots[first_input + i] = *heft_frame_output(body, first_output + i);
}

static void finish_carrying(const heft_call *call, const heft_array *carried, int count)
{
    for (int i = 0; i < count; i++)
        if (heft_output(call, i))
            *call->outputs[i] = carried[i];
}

/* A scalar, unless the body declares a list of one, as those of some exporters do. */
static heft_array single_like(const heft_value *declared, void *data)
{
    int rank = declared->shape && declared->shape->rank == 1;
    return heft_array_make(declared->type, rank, (int64_t[]){1}, data);
}

static heft_status run_loop(const heft_stage_state *state)
{
    const heft_call *call = &state->call;
    heft_frame *body = state->bodies[0];
    int carried = heft_control_carried_count(call->node);
    int own = own_input_count(call);
    const heft_array *count = own > HEFT_LOOP_COUNT ? call->inputs[HEFT_LOOP_COUNT] : NULL;
    const heft_array *condition =
        own > HEFT_LOOP_CONDITION ? call->inputs[HEFT_LOOP_CONDITION] : NULL;
    int64_t limit = INT64_MAX;
    int64_t going = 1;
    if (count)
        HEFT_TRY(read_single(call, count, "trip count", &limit));
    if (condition)
        HEFT_TRY(read_single(call, condition, "condition", &going));

    int64_t iteration = 0;
    bool truth = true;
    heft_value *const *declared = body->program->graph->inputs;
    body->slots[HEFT_LOOP_COUNT] = single_like(declared[HEFT_LOOP_COUNT], &iteration);
    body->slots[HEFT_LOOP_CONDITION] = single_like(declared[HEFT_LOOP_CONDITION], &truth);
    for (int i = HEFT_LOOP_CARRIED; i < own; i++)
        body->slots[i] = *call->inputs[i];
    pass_captures(call, body);

    for (; iteration < limit && going; iteration++) {
        HEFT_TRY(heft_frame_run(body));
        /* The specification ignores the body's condition where the Loop was given none, but
         * exporters rely on it to stop, and ONNX's own runtimes honour it. */
        HEFT_TRY(read_single(call, heft_frame_output(body, 0), "body's condition", &going));
        for (int i = carried; i < call->output_count; i++)
            HEFT_TRY(stack_slice(call, i, heft_frame_output(body, 1 + i), 0, iteration,
                                 iteration + 1, iteration == 0));
        carry(body, HEFT_LOOP_CARRIED, 1, carried);
    }
    for (int i = carried; iteration == 0 && i < call->output_count; i++)
        HEFT_TRY(stack_nothing(call, i, body->program->graph->outputs[1 + i], 0));
    finish_carrying(call, body->slots + HEFT_LOOP_CARRIED, carried);
    return HEFT_OK;
}

/* An item of one of Scan's lists of axes and directions, which default to zeros. */
static int64_t scan_setting(const heft_call *call, const char *name, int index)
{
    heft_ints list = heft_attr_ints(call->node, name);
    return index < list.count ? list.items[index] : 0;
}

static heft_status scanned_axis(const heft_call *call, int input, int carried, int *axis)
{
    int64_t given = scan_setting(call, "scan_input_axes", input - carried);
    return heft_check_axis(call, given, call->inputs[input]->rank, axis);
}

static heft_status scan_length(const heft_call *call, int carried, int64_t *length)
{
    for (int i = carried; i < own_input_count(call); i++) {
        int axis;
        HEFT_TRY(scanned_axis(call, i, carried, &axis));
        int64_t own = call->inputs[i]->dims[axis];
        if (i > carried && own != *length)
            return heft_reject(call, "the scanned inputs have lengths %" PRId64 " and %" PRId64,
                               *length, own);
        *length = own;
    }
    return HEFT_OK;
}

/* A slice that is not dense is copied into the buffer of the body's input, which is otherwise
 * unused. */
static heft_status pass_slice(const heft_call *call, heft_frame *body, int input, int carried,
                              int64_t iteration)
{
    int axis;
    HEFT_TRY(scanned_axis(call, input, carried, &axis));
    int64_t last = call->inputs[input]->dims[axis] - 1;
    bool reverse = scan_setting(call, "scan_input_directions", input - carried);
    heft_array slice = slice_of(call->inputs[input], axis, reverse ? last - iteration : iteration);

    heft_array *slot = &body->slots[input];
    *slot = heft_array_make(slice.type, slice.rank, slice.dims, slice.data);
    if (heft_is_dense(&slice))
        return HEFT_OK;
    if (!heft_buffer_reserve(&body->buffers[input], heft_array_bytes(slot)))
        return heft_out_of_memory(call->error);
    slot->data = body->buffers[input].data;
    heft_array_copy(slot, &slice);
    return HEFT_OK;
}

static heft_status stack_scan_outputs(const heft_call *call, const heft_frame *body, int carried,
                                      int64_t iteration, int64_t length)
{
    for (int i = carried; i < call->output_count; i++) {
        int64_t axis = scan_setting(call, "scan_output_axes", i - carried);
        bool reverse = scan_setting(call, "scan_output_directions", i - carried);
        int64_t place = reverse ? length - 1 - iteration : iteration;
        if (length == 0)
            HEFT_TRY(stack_nothing(call, i, body->program->graph->outputs[i], axis));
        else
            HEFT_TRY(stack_slice(call, i, heft_frame_output(body, i), axis, place, length,
                                 iteration == 0));
    }
    return HEFT_OK;
}

static heft_status run_scan(const heft_stage_state *state)
{
    const heft_call *call = &state->call;
    heft_frame *body = state->bodies[0];
    int carried = heft_control_carried_count(call->node);
    int64_t length = 0;
    HEFT_TRY(scan_length(call, carried, &length));
    for (int i = 0; i < carried; i++)
        body->slots[i] = *call->inputs[i];
    pass_captures(call, body);

    for (int64_t iteration = 0; iteration < length; iteration++) {
        for (int i = carried; i < own_input_count(call); i++)
            HEFT_TRY(pass_slice(call, body, i, carried, iteration));
        HEFT_TRY(heft_frame_run(body));
        HEFT_TRY(stack_scan_outputs(call, body, carried, iteration, length));
        carry(body, 0, 0, carried);
    }
    if (length == 0)
        HEFT_TRY(stack_scan_outputs(call, body, carried, 0, 0));
    finish_carrying(call, body->slots, carried);
    return HEFT_OK;
}

static heft_status map_element(const heft_call *call, heft_frame *body, int64_t position)
{
    for (int i = 0; i < own_input_count(call); i++) {
        const heft_array *input = call->inputs[i];
        const heft_array *elements = input->data;
        body->slots[i] = input->type == HEFT_SEQUENCE ? elements[position] : *input;
    }
    HEFT_TRY(heft_frame_run(body));
    for (int i = 0; i < call->output_count; i++)
        if (call->outputs[i])
            HEFT_TRY(heft_array_clone(heft_frame_output(body, i), call->storage,
                                      heft_array_at(call->outputs[i], position), call->error));
    return HEFT_OK;
}

static heft_status run_sequence_map(const heft_stage_state *state)
{
    const heft_call *call = &state->call;
    if (call->inputs[0]->type != HEFT_SEQUENCE)
        return heft_reject(call, "input 0 is an absent optional");
    int64_t length = call->inputs[0]->dims[0];
    for (int i = 1; i < own_input_count(call); i++)
        if (call->inputs[i]->type == HEFT_SEQUENCE)
            HEFT_TRY(heft_expect_count(call, i, length));
    for (int i = 0; i < call->output_count; i++)
        HEFT_TRY(heft_allocate_output(call, i, 1, &length));
    pass_captures(call, state->bodies[0]);
    for (int64_t position = 0; position < length; position++)
        HEFT_TRY(map_element(call, state->bodies[0], position));
    return HEFT_OK;
}

heft_status heft_run_control(heft_stage_state *state)
{
    const heft_node *node = state->call.node;
    if (heft_node_is(node, "If"))
        return run_if(state);
    if (heft_node_is(node, "Loop"))
        return run_loop(state);
    return heft_node_is(node, "Scan") ? run_scan(state) : run_sequence_map(state);
}
