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

/* Along one axis, `length` elements are copied from position `from` to position `to`. */
typedef struct kept_part {
    int64_t from;
    int64_t to;
    int64_t length;
} kept_part;

typedef struct padding {
    const heft_array *x;
    const heft_array *y;
    int mode;
    const void *value;
    int64_t before[HEFT_MAX_RANK];

    /* For running. */
    kept_part kept[HEFT_MAX_RANK];
    int last;     /* the last axis that changes, along which lines run */
    int64_t unit; /* the elements at each position along it */
    int64_t size; /* of an element */
} padding;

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

/* The position in the input that a position of the output shows, or -1 for the constant. */
static int64_t source_of(const padding *pad, int axis, int64_t position)
{
    kept_part kept = pad->kept[axis];
    position -= kept.to;
    if (position >= 0 && position < kept.length)
        return kept.from + position;
    if (pad->mode == PAD_CONSTANT)
        return -1;
    return kept.from + border_source(pad->mode, position, kept.length);
}

/* Lines of the output, which show neighbouring lines of the input. Distances are in bytes. */
typedef struct lines {
    char *to;
    const char *from;
    int64_t count;
    int64_t to_line;
    int64_t from_line;
} lines;

HEFT_SPECIALIZED void copy_column(lines some, size_t size)
{
    for (int64_t i = 0; i < some.count; i++)
        memcpy(some.to + i * some.to_line, some.from + i * some.from_line, size);
}

/* A narrow border is filled a column at a time, which saves a call for each line. */
static void fill_border(const padding *pad, lines some, int64_t first, int64_t end)
{
    const int64_t widest_by_columns = 8;
    int64_t step = pad->unit * pad->size;
    if (pad->mode == PAD_CONSTANT && (pad->unit > 1 || end - first > widest_by_columns)) {
        for (int64_t i = 0; i < some.count; i++)
            heft_repeat_bytes(some.to + i * some.to_line + first * step, (end - first) * pad->unit,
                              pad->value, (size_t)pad->size);
        return;
    }
    for (int64_t position = first; position < end; position++) {
        lines column = {some.to + position * step, pad->value, some.count, some.to_line, 0};
        if (pad->mode != PAD_CONSTANT) {
            column.from = some.from + source_of(pad, pad->last, position) * step;
            column.from_line = some.from_line;
        }
        if (step == 1)
            copy_column(column, 1);
        else if (step == 2)
            copy_column(column, 2);
        else if (step == 4)
            copy_column(column, 4);
        else if (step == 8)
            copy_column(column, 8);
        else
            copy_column(column, (size_t)step);
    }
}

static void pad_lines(const padding *pad, lines some)
{
    kept_part kept = pad->kept[pad->last];
    int64_t step = pad->unit * pad->size;
    for (int64_t i = 0; kept.length > 0 && i < some.count; i++)
        memcpy(some.to + i * some.to_line + kept.to * step,
               some.from + i * some.from_line + kept.from * step, (size_t)(kept.length * step));
    fill_border(pad, some, 0, kept.to);
    fill_border(pad, some, kept.to + kept.length, pad->y->dims[pad->last]);
}

/* The line of the input that a line of the output shows, or -1 for the constant. `alike` is how
 * many lines, from that one on, show neighbouring lines. */
static int64_t source_line(const padding *pad, int64_t line, int64_t *alike)
{
    int64_t source = 0;
    int64_t stride = 1;
    *alike = 1;
    for (int axis = pad->last - 1; axis >= 0; axis--) {
        int64_t position = line % pad->y->dims[axis];
        int64_t shown = source_of(pad, axis, position);
        kept_part kept = pad->kept[axis];
        if (shown < 0)
            return -1;
        if (axis == pad->last - 1 && position >= kept.to)
            *alike = heft_max(kept.to + kept.length - position, 1);
        source += shown * stride;
        stride *= pad->x->dims[axis];
        line /= pad->y->dims[axis];
    }
    return source;
}

static void pad_range(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const padding *pad = argument;
    int64_t length = pad->y->dims[pad->last] * pad->unit;
    lines some = {.to_line = length * pad->size,
                  .from_line = pad->x->dims[pad->last] * pad->unit * pad->size};
    const int64_t cached_bytes = 8192;
    int64_t most = heft_ceil_div(cached_bytes, some.to_line);
    for (int64_t line = first; line < end; line += some.count) {
        int64_t source = source_line(pad, line, &some.count);
        some.count = heft_min(some.count, heft_min(most, end - line));
        some.to = (char *)pad->y->data + line * some.to_line;
        if (source < 0) {
            heft_repeat_bytes(some.to, some.count * length, pad->value, (size_t)pad->size);
        } else {
            some.from = (const char *)pad->x->data + source * some.from_line;
            pad_lines(pad, some);
        }
    }
}

static void run_padding(heft_share share, padding *pad)
{
    const heft_array *x = pad->x;
    const heft_array *y = pad->y;
    pad->size = (int64_t)heft_element_size(y);
    pad->last = -1;
    for (int axis = 0; axis < x->rank; axis++) {
        pad->kept[axis] = find_kept(pad, axis);
        if (pad->before[axis] != 0 || x->dims[axis] != y->dims[axis])
            pad->last = axis;
    }
    if (pad->last < 0) {
        heft_copy_bytes(share, y->data, x->data, heft_array_bytes(y));
    } else if (heft_array_count(x) == 0) {
        heft_fill(share, y, pad->value);
    } else {
        int64_t count = heft_dims_product(y, 0, pad->last);
        pad->unit = heft_dims_product(y, pad->last + 1, y->rank);
        heft_parallel_ranges(share, count, 16 + heft_moving_cost(heft_array_bytes(y)) / count,
                             pad_range, pad);
    }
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
    run_padding(call->share, &pad);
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
    run_padding(call->share, &pad);
    return HEFT_OK;
}

/* clang-format off */
const heft_op heft_pad_ops[] = {
    {"Pad", {2, 4}, {1, 1}, HEFT_OP_THREADED, .accepts = HEFT_TENSORS,
     .same_type = HEFT_BIT(0) | HEFT_BIT(2),
     .shape_inputs = HEFT_BIT(1) | HEFT_BIT(3), .params_size = sizeof(int), .parse = parse_pad,
     .infer = infer_pad, .reference = run_pad, .attributes = {.string = "mode"}},
    {"CenterCropPad", {2, 2}, {1, 1}, HEFT_OP_THREADED, .accepts = HEFT_TENSORS,
     .shape_inputs = HEFT_BIT(1),
     .params_size = sizeof(heft_array), .parse = parse_center, .infer = infer_center,
     .reference = run_center, .attributes = {.integers = "axes"}},
    {NULL},
};
/* clang-format on */
