#include "ops/nn/window.h"

#include <inttypes.h>

/* With every attribute below this, no arithmetic on a window overflows. */
static const int64_t largest = INT32_MAX;

static heft_status read_list(const heft_node *node, const char *name, int64_t least,
                             heft_ints *list, heft_error *error)
{
    *list = heft_attr_ints(node, name);
    for (int64_t i = 0; i < list->count; i++)
        if (list->items[i] < least || list->items[i] > largest)
            return heft_fail(error, HEFT_BAD_MODEL,
                             "%s holds %" PRId64 "; expected %" PRId64 " to %" PRId64, name,
                             list->items[i], least, largest);
    return HEFT_OK;
}

heft_status heft_window_parse(const heft_node *node, heft_window_attrs *attrs, heft_error *error)
{
    static const char *const modes[] = {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", NULL};
    int mode = HEFT_PAD_EXPLICIT;
    if (heft_attr_string(node, "auto_pad", "")[0] != '\0')
        HEFT_TRY(heft_attr_choice(node, "auto_pad", modes, &mode, error));
    attrs->auto_pad = (heft_auto_pad)mode;
    attrs->ceil_mode = heft_attr_int(node, "ceil_mode", 0) != 0;
    HEFT_TRY(read_list(node, "kernel_shape", 1, &attrs->kernel_shape, error));
    HEFT_TRY(read_list(node, "strides", 1, &attrs->strides, error));
    HEFT_TRY(read_list(node, "dilations", 1, &attrs->dilations, error));
    return read_list(node, "pads", 0, &attrs->pads, error);
}

static heft_status check_length(const heft_call *call, const char *name, heft_ints list, int length)
{
    if (list.count == 0 || list.count == length)
        return HEFT_OK;
    return heft_reject(call, "%s has %" PRId64 " values; expected %d for the input's rank", name,
                       list.count, length);
}

static int64_t item_or(heft_ints list, int index, int64_t fallback)
{
    return list.count ? list.items[index] : fallback;
}

static int64_t extent(const heft_window_axis *axis)
{
    return (axis->taps - 1) * axis->dilation + 1;
}

static bool is_same(heft_auto_pad mode)
{
    return mode == HEFT_PAD_SAME_UPPER || mode == HEFT_PAD_SAME_LOWER;
}

/* Fills in all but the outputs and automatic padding. */
static heft_status read_axes(const heft_call *call, const heft_window_attrs *attrs,
                             const heft_array *x, const int64_t *taps, heft_window *window)
{
    int rank = x->rank - 2;
    if (rank < 1)
        return heft_reject(call, "the input has shape %s; expected rank 3 or more",
                           heft_shape_text(x).text);
    HEFT_TRY(check_length(call, "kernel_shape", attrs->kernel_shape, rank));
    HEFT_TRY(check_length(call, "strides", attrs->strides, rank));
    HEFT_TRY(check_length(call, "dilations", attrs->dilations, rank));
    HEFT_TRY(check_length(call, "pads", attrs->pads, 2 * rank));

    heft_ints pads = attrs->auto_pad == HEFT_PAD_EXPLICIT ? attrs->pads : (heft_ints){0};
    window->rank = rank;
    for (int i = 0; i < rank; i++) {
        if (taps[i] < 1 || taps[i] > largest)
            return heft_reject(call, "the window has size %" PRId64 "; expected 1 to %" PRId64,
                               taps[i], largest);
        if (item_or(attrs->kernel_shape, i, taps[i]) != taps[i])
            return heft_reject(call, "kernel_shape holds %" PRId64 " but the filter has %" PRId64,
                               attrs->kernel_shape.items[i], taps[i]);
        window->axes[i] = (heft_window_axis){
            .input = x->dims[2 + i],
            .taps = taps[i],
            .stride = item_or(attrs->strides, i, 1),
            .dilation = item_or(attrs->dilations, i, 1),
            .pad_before = item_or(pads, i, 0),
            .pad_after = item_or(pads, rank + i, 0),
        };
    }
    return HEFT_OK;
}

static void share_padding(heft_window_axis *axis, int64_t total, heft_auto_pad mode)
{
    int64_t shared = heft_max(total, 0);
    axis->pad_before = mode == HEFT_PAD_SAME_UPPER ? shared / 2 : shared - shared / 2;
    axis->pad_after = total - axis->pad_before;
}

static void fit_same(heft_window_axis *axis, heft_auto_pad mode)
{
    axis->output = heft_ceil_div(axis->input, axis->stride);
    int64_t reach = (axis->output - 1) * axis->stride + extent(axis);
    share_padding(axis, heft_max(reach - axis->input, 0), mode);
}

/* A pool's window that is too large by less than a stride gives one output, and by less than two
 * gives none. ONNX Runtime counts so, and PyTorch agrees wherever it has an answer. */
static heft_status fit_padded(const heft_call *call, const heft_window_attrs *attrs,
                              heft_window_axis *axis)
{
    int64_t padded = axis->pad_before + axis->input + axis->pad_after;
    int64_t travel = padded - extent(axis);
    int64_t most_overhang = attrs->may_overhang ? 2 * axis->stride - 1 : 0;
    if (-travel > most_overhang && axis->input > 0)
        return heft_reject(call,
                           "the window spans %" PRId64 " but the padded input only %" PRId64
                           "; expected a larger input",
                           extent(axis), padded);
    if (travel < 0) {
        axis->output = axis->input > 0 && -travel < axis->stride;
        return HEFT_OK;
    }

    /* ONNX Runtime and ONNX's shape inference round up for an auto_pad of VALID too. */
    bool ceil_mode = attrs->ceil_mode;
    axis->output = (ceil_mode ? heft_ceil_div(travel, axis->stride) : travel / axis->stride) + 1;

    /* Rounding up adds no window that would start beyond the input. */
    if (ceil_mode && (axis->output - 1) * axis->stride >= axis->pad_before + axis->input)
        axis->output--;
    return HEFT_OK;
}

heft_status heft_window_fit(const heft_call *call, const heft_window_attrs *attrs,
                            const heft_array *x, const int64_t *taps, heft_window *window)
{
    HEFT_TRY(read_axes(call, attrs, x, taps, window));
    for (int i = 0; i < window->rank; i++) {
        if (is_same(attrs->auto_pad))
            fit_same(&window->axes[i], attrs->auto_pad);
        else
            HEFT_TRY(fit_padded(call, attrs, &window->axes[i]));
    }
    return HEFT_OK;
}

/* `wanted` is NULL where the padding decides the size of the output. */
static heft_status fit_transposed(const heft_call *call, heft_window_axis *axis, heft_auto_pad mode,
                                  int64_t extra, const int64_t *wanted)
{
    if (axis->input > largest)
        return heft_reject(call, "the input has size %" PRId64 "; expected at most %" PRId64,
                           axis->input, largest);
    if (extra < 0 || extra > largest)
        return heft_reject(call, "output_padding holds %" PRId64 "; expected 0 to %" PRId64, extra,
                           largest);
    if (wanted && *wanted > largest)
        return heft_reject(call, "output_shape holds %" PRId64 "; expected at most %" PRId64,
                           *wanted, largest);
    int64_t full = (axis->input - 1) * axis->stride + extent(axis) + extra;
    if (wanted)
        axis->output = *wanted;
    else if (is_same(mode))
        axis->output = axis->input * axis->stride;
    else
        axis->output = full - axis->pad_before - axis->pad_after;
    if (axis->output < 0)
        return heft_reject(call, "the output would have the negative size %" PRId64, axis->output);
    if (wanted || is_same(mode))
        share_padding(axis, full - axis->output, mode);
    axis->pad_after -= extra;
    return HEFT_OK;
}

heft_status heft_window_fit_transposed(const heft_call *call, const heft_window_attrs *attrs,
                                       const heft_array *x, const int64_t *taps,
                                       heft_ints output_padding, heft_ints output_shape,
                                       heft_window *window)
{
    HEFT_TRY(read_axes(call, attrs, x, taps, window));
    if (output_shape.count == x->rank) /* some exporters list the batch and channels too */
        output_shape = (heft_ints){output_shape.items + 2, window->rank};
    HEFT_TRY(check_length(call, "output_padding", output_padding, window->rank));
    HEFT_TRY(check_length(call, "output_shape", output_shape, window->rank));
    for (int i = 0; i < window->rank; i++)
        HEFT_TRY(fit_transposed(call, &window->axes[i], attrs->auto_pad,
                                item_or(output_padding, i, 0),
                                output_shape.count ? &output_shape.items[i] : NULL));
    return HEFT_OK;
}

void heft_window_pad_overhang(heft_window *window)
{
    for (int i = 0; i < window->rank; i++) {
        heft_window_axis *axis = &window->axes[i];
        axis->pad_after = heft_max(axis->pad_after, extent(axis) - axis->pad_before - axis->input);
    }
}

void heft_window_set_shape(const heft_window *window, int64_t batch, int64_t channels,
                           heft_array *y)
{
    y->rank = window->rank + 2;
    y->dims[0] = batch;
    y->dims[1] = channels;
    for (int i = 0; i < window->rank; i++)
        y->dims[2 + i] = window->axes[i].output;
}

heft_window heft_window_reversed(const heft_window *window)
{
    heft_window reversed = *window;
    for (int i = 0; i < window->rank; i++) {
        reversed.axes[i].input = window->axes[i].output;
        reversed.axes[i].output = window->axes[i].input;
    }
    return reversed;
}

heft_tap *heft_window_scratch(const heft_call *call, const heft_window *window)
{
    int64_t most = 1;
    for (int i = 0; i < window->rank; i++)
        most *= heft_clamp(window->axes[i].input, 1, heft_max(window->axes[i].taps, 1));
    return heft_scratch(call, most, sizeof(heft_tap));
}

/* How many taps of a window that begins at `start` lie before `limit`. */
static int64_t taps_before(const heft_window_axis *axis, int64_t start, int64_t limit)
{
    return heft_min(heft_ceil_div(heft_max(limit - start, 0), axis->dilation), axis->taps);
}

/* Where the window of an output begins along each axis. */
static void find_starts(const heft_window *window, int64_t output, int64_t *starts)
{
    for (int i = window->rank - 1; i >= 0; i--) {
        const heft_window_axis *axis = &window->axes[i];
        starts[i] = output % axis->output * axis->stride - axis->pad_before;
        output /= axis->output;
    }
}

int64_t heft_window_cover(const heft_window *window, int64_t output, heft_tap *taps)
{
    int64_t starts[HEFT_MAX_SPATIAL];
    find_starts(window, output, starts);
    int64_t count = 1;
    taps[0] = (heft_tap){0, 0};
    for (int i = 0; i < window->rank; i++) {
        const heft_window_axis *axis = &window->axes[i];
        int64_t first = taps_before(axis, starts[i], 0);
        int64_t inside = taps_before(axis, starts[i], axis->input) - first;

        /* Each tap so far becomes `inside` taps: backwards, so that none is overwritten unread. */
        for (int64_t outer = count - 1; outer >= 0; outer--) {
            heft_tap base = taps[outer];
            for (int64_t t = 0; t < inside; t++)
                taps[outer * inside + t] = (heft_tap){
                    /* Wraps only for a pool's window, whose indices nothing reads. */
                    (int64_t)((uint64_t)base.index * (uint64_t)axis->taps + (uint64_t)(first + t)),
                    base.offset * axis->input + starts[i] + (first + t) * axis->dilation};
        }
        count *= inside;
    }
    return count;
}

double heft_window_padded_taps(const heft_window *window, int64_t output)
{
    int64_t starts[HEFT_MAX_SPATIAL];
    find_starts(window, output, starts);
    double count = 1;
    for (int i = 0; i < window->rank; i++) {
        const heft_window_axis *axis = &window->axes[i];
        count *= (double)taps_before(axis, starts[i], axis->input + axis->pad_after);
    }
    return count;
}
