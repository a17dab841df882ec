/* Pad and CenterCropPad. Negative amounts crop, and what is left is then padded. */
#include <inttypes.h>

#include "ops/families.h"
#include "ops/movement/movement.h"

typedef enum pad_mode {
    PAD_CONSTANT,
    PAD_REFLECT,
    PAD_EDGE,
    PAD_WRAP,
} pad_mode;

static const char *const mode_names[] = {"constant", "reflect", "edge", "wrap", NULL};

typedef struct padding {
    const heft_array *x;
    const heft_array *y;
    int mode;
    const void *value;
    int64_t before[HEFT_MAX_RANK];
    int64_t size; /* of an element */
} padding;

/* Along one axis, `length` elements are copied from position `from` to position `to`. */
typedef struct kept_part {
    int64_t from;
    int64_t to;
    int64_t length;
} kept_part;

static kept_part find_kept(const padding *pad, int axis)
{
    kept_part kept = {.from = heft_max(-pad->before[axis], 0),
                      .to = heft_clamp(pad->before[axis], 0, pad->y->dims[axis])};
    kept.length = heft_clamp(pad->x->dims[axis] - kept.from, 0, pad->y->dims[axis] - kept.to);
    return kept;
}

/* Which of `length` elements appears at a position outside them. */
static int64_t border_source(int mode, int64_t position, int64_t length)
{
    if (mode == PAD_EDGE || length == 1)
        return heft_clamp(position, 0, length - 1);
    int64_t period = mode == PAD_WRAP ? length : 2 * (length - 1);
    int64_t phase = position < 0 ? position + period : position;
    if (phase < 0 || phase >= period)
        phase = (phase % period + period) % period;
    return phase < length ? phase : period - phase;
}

/* Fills the slices from `first` to `end`, counted from the first kept one, which is at `kept`. */
static void fill_border(const padding *pad, char *kept, int64_t length, int64_t stride,
                        int64_t first, int64_t end)
{
    int64_t step = stride * pad->size;
    if (pad->mode == PAD_CONSTANT) {
        heft_repeat_bytes(kept + first * step, (end - first) * stride, pad->value,
                          (size_t)pad->size);
        return;
    }
    for (int64_t i = first; i < end; i++)
        heft_move_bytes(kept + i * step, kept + border_source(pad->mode, i, length) * step,
                        (size_t)step);
}

/* Axes after `last` are unchanged. */
static void pad_axis(const padding *pad, int axis, int last, const char *from, char *to)
{
    int64_t stride = heft_dims_product(pad->y, axis + 1, pad->y->rank);
    int64_t from_step = heft_dims_product(pad->x, axis + 1, pad->x->rank) * pad->size;
    int64_t to_step = stride * pad->size;
    kept_part kept = find_kept(pad, axis);
    from += kept.length > 0 ? kept.from * from_step : 0;
    to += kept.to * to_step;
    if (axis == last)
        memcpy(to, from, (size_t)(kept.length * to_step));
    else
        for (int64_t i = 0; i < kept.length; i++)
            pad_axis(pad, axis + 1, last, from + i * from_step, to + i * to_step);
    fill_border(pad, to, kept.length, stride, -kept.to, 0);
    fill_border(pad, to, kept.length, stride, kept.length, pad->y->dims[axis] - kept.to);
}

static void run_padding(padding *pad)
{
    const heft_array *x = pad->x;
    const heft_array *y = pad->y;
    pad->size = (int64_t)heft_element_size(y);
    int last = x->rank - 1;
    while (last >= 0 && pad->before[last] == 0 && x->dims[last] == y->dims[last])
        last--;
    if (last < 0)
        heft_array_copy(y, x);
    else if (heft_array_count(x) == 0)
        heft_repeat_bytes(y->data, heft_array_count(y), pad->value, heft_element_size(y));
    else
        pad_axis(pad, 0, last, x->data, y->data);
}

/* ---- Pad ---- */

static heft_status parse_pad(const heft_node *node, void *params, heft_error *error)
{
    return heft_attr_choice(node, "mode", mode_names, params, error);
}

/* Sets `shape` to that of the output. */
static heft_status read_pads(const heft_call *call, heft_array *shape, padding *pad)
{
    const heft_array *x = call->inputs[0];
    const heft_array *axes = heft_optional_input(call, 3);
    int64_t count = axes ? heft_array_count(axes) : x->rank;
    HEFT_TRY(heft_expect_count(call, 1, 2 * count));
    *pad = (padding){.x = x, .y = shape, .mode = *(const int *)call->params};
    heft_set_shape(shape, x->rank, x->dims);

    const int64_t most = (int64_t)1 << 60;
    for (int64_t i = 0; i < count; i++) {
        int axis;
        HEFT_TRY(heft_check_axis(call, axes ? heft_get_int(axes, i) : i, x->rank, &axis));
        int64_t before = heft_get_int(call->inputs[1], i);
        int64_t after = heft_get_int(call->inputs[1], count + i);
        if (heft_min(before, after) < -most || heft_max(before, after) > most ||
            x->dims[axis] + before + after < 0)
            return heft_reject(call, "cannot pad axis %d of %s by %" PRId64 " and %" PRId64, axis,
                               heft_shape_text(x).text, before, after);
        pad->before[axis] = before;
        shape->dims[axis] = x->dims[axis] + before + after;
    }
    return HEFT_OK;
}

static heft_status infer_pad(const heft_call *call)
{
    heft_array *y = call->outputs[0];
    unsigned listed;
    if (heft_optional_input(call, 2))
        HEFT_TRY(heft_expect_count(call, 2, 1));
    if (heft_optional_input(call, 3))
        HEFT_TRY(heft_check_axes(call, call->inputs[3], call->inputs[0]->rank, &listed));

    padding pad;
    HEFT_TRY(read_pads(call, y, &pad));
    for (int axis = 0; pad.mode != PAD_CONSTANT && axis < y->rank; axis++)
        if (y->dims[axis] > 0 && find_kept(&pad, axis).length == 0)
            return heft_reject(call, "mode '%s' has no element to repeat along axis %d of %s",
                               mode_names[pad.mode], axis, heft_shape_text(pad.x).text);
    return HEFT_OK;
}

static heft_status run_pad(const heft_call *call)
{
    heft_array y = *call->outputs[0];
    const heft_array *value = heft_optional_input(call, 2);
    padding pad;
    HEFT_TRY(read_pads(call, &y, &pad));
    pad.value = value ? value->data : heft_zero_element(y.type);
    run_padding(&pad);
    return HEFT_OK;
}

/* ---- CenterCropPad ---- */

static heft_status parse_center(const heft_node *node, void *params, heft_error *error)
{
    (void)error;
    heft_ints axes = heft_attr_ints(node, "axes");
    *(heft_array *)params = heft_array_make(HEFT_INT64, 1, &axes.count, (void *)axes.items);
    return HEFT_OK;
}

static heft_status infer_center(const heft_call *call)
{
    const heft_array *axes = call->params;
    int rank = call->inputs[0]->rank;
    int64_t count = axes->dims[0] > 0 ? axes->dims[0] : rank;
    unsigned listed;
    HEFT_TRY(heft_check_axes(call, axes, rank, &listed));
    HEFT_TRY(heft_expect_count(call, 1, count));
    HEFT_TRY(heft_infer_same_shape(call));
    for (int64_t i = 0; i < count; i++) {
        int axis;
        HEFT_TRY(heft_check_axis(call, listed ? heft_get_int(axes, i) : i, rank, &axis));
        call->outputs[0]->dims[axis] = heft_get_int(call->inputs[1], i);
    }
    return HEFT_OK;
}

static heft_status run_center(const heft_call *call)
{
    const heft_array *x = call->inputs[0];
    const heft_array *y = call->outputs[0];
    padding pad = {x, y, PAD_CONSTANT, heft_zero_element(y->type)};
    for (int axis = 0; axis < x->rank; axis++)
        pad.before[axis] = (y->dims[axis] - x->dims[axis]) / 2;
    run_padding(&pad);
    return HEFT_OK;
}

/* clang-format off */
const heft_op heft_pad_ops[] = {
    {"Pad", {2, 4}, {1, 1}, .accepts = HEFT_TENSORS, .same_type = HEFT_BIT(0) | HEFT_BIT(2),
     .shape_inputs = HEFT_BIT(1) | HEFT_BIT(3), .params_size = sizeof(int), .parse = parse_pad,
     .infer = infer_pad, .reference = run_pad, .attributes = {.string = "mode"}},
    {"CenterCropPad", {2, 2}, {1, 1}, .accepts = HEFT_TENSORS, .shape_inputs = HEFT_BIT(1),
     .params_size = sizeof(heft_array), .parse = parse_center, .infer = infer_center,
     .reference = run_center, .attributes = {.integers = "axes"}},
    {NULL},
};
/* clang-format on */
