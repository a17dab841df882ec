/* MaxUnpool and Col2Im, which put what a window took back into an image. */
#include <inttypes.h>
#include <string.h>

#include "ops/families.h"
#include "ops/nn/window.h"

static heft_status parse(const heft_node *node, void *params, heft_error *error)
{
    return heft_window_parse(node, params, error);
}

static heft_status infer_unpool(const heft_call *call)
{
    const heft_window_attrs *attrs = call->params;
    const heft_array *x = call->inputs[0];
    const heft_array *shape = heft_optional_input(call, 2);
    heft_array *y = call->outputs[0];
    HEFT_TRY(heft_expect_shape(call, 1, x->rank, x->dims));
    if (shape) {
        HEFT_TRY(heft_expect_count(call, 2, x->rank));
        y->rank = x->rank;
        for (int i = 0; i < y->rank; i++)
            y->dims[i] = heft_get_int(shape, i);
        return HEFT_OK;
    }
    if (attrs->kernel_shape.count == 0)
        return heft_fail(call->error, HEFT_BAD_MODEL, "the attribute 'kernel_shape' is missing");
    heft_window window;
    HEFT_TRY(heft_window_fit_transposed(call, attrs, x, attrs->kernel_shape.items, (heft_ints){0},
                                        (heft_ints){0}, &window));
    heft_window_set_shape(&window, x->dims[0], x->dims[1], y);
    return HEFT_OK;
}

/* Returns how many indices were in range. */
HEFT_SPECIALIZED int64_t scatter_maxima(heft_type type, heft_type index_type, const heft_call *call)
{
    const int64_t count = heft_array_count(call->inputs[0]);
    const uint64_t size = (uint64_t)heft_array_count(call->outputs[0]);
    const void *values = call->inputs[0]->data;
    const void *indices = call->inputs[1]->data;
    void *y = call->outputs[0]->data;
    for (int64_t i = 0; i < count; i++) {
        int64_t index = heft_load_int(index_type, indices, i);
        if ((uint64_t)index >= size)
            return i;
        heft_store_real(type, y, index, heft_load_real(type, values, i));
    }
    return count;
}

/* The indices are MaxPool's, so they count through the tensor that was pooled: the output. One
 * thread scatters, so that the last of equal indices wins. */
static heft_status unpool(const heft_call *call)
{
    const heft_array *indices = call->inputs[1];
    const heft_array *y = call->outputs[0];
    memset(y->data, 0, heft_array_bytes(y));
    int64_t done = y->type == HEFT_FLOAT32 && indices->type == HEFT_INT64
                       ? scatter_maxima(HEFT_FLOAT32, HEFT_INT64, call)
                       : scatter_maxima(y->type, indices->type, call);
    if (done < heft_array_count(indices))
        return heft_reject(call, "an index is %" PRId64 "; expected 0 to %" PRId64,
                           heft_get_int(indices, done), heft_array_count(y) - 1);
    return HEFT_OK;
}

/* The window that made the columns, and the shape of the image that it slid over. */
static heft_status fit_columns(const heft_call *call, heft_array *image, heft_window *window)
{
    const heft_array *x = call->inputs[0];
    int64_t rank = heft_array_count(call->inputs[1]);
    HEFT_TRY(heft_expect_rank(call, 0, 3, 3));
    HEFT_TRY(heft_check_rank(call, rank + 2));
    HEFT_TRY(heft_expect_count(call, 2, rank));
    int64_t taps[HEFT_MAX_SPATIAL];
    image->rank = (int)rank + 2;
    image->dims[0] = x->dims[0];
    image->dims[1] = 1;
    for (int i = 0; i < rank; i++) {
        image->dims[2 + i] = heft_get_int(call->inputs[1], i);
        taps[i] = heft_get_int(call->inputs[2], i);
    }
    HEFT_TRY(heft_check_shape(image, call->error));
    return heft_window_fit(call, call->params, image, taps, window);
}

static heft_status infer_columns(const heft_call *call)
{
    const heft_array *x = call->inputs[0];
    heft_window window;
    HEFT_TRY(fit_columns(call, call->outputs[0], &window));
    double area = 1;
    double blocks = 1;
    for (int i = 0; i < window.rank; i++) {
        area *= (double)window.axes[i].taps;
        blocks *= (double)window.axes[i].output;
    }
    if (area > (double)x->dims[1] || x->dims[1] % (int64_t)area != 0 ||
        blocks != (double)x->dims[2])
        return heft_reject(call, "the input has shape %s; expected [N, a multiple of %.0f, %.0f]",
                           heft_shape_text(x).text, area, blocks);
    call->outputs[0]->dims[1] = x->dims[1] / (int64_t)area;
    return HEFT_OK;
}

typedef struct columns_job {
    const heft_call *call;
    heft_window window;
} columns_job;

/* The blocks along an axis that put one of their taps inside the image. */
typedef struct reach {
    int64_t first;
    int64_t count;
    int64_t place; /* of the first one's tap */
} reach;

static reach reach_of(const heft_window_axis *axis, int64_t tap)
{
    const int64_t start = tap * axis->dilation - axis->pad_before;
    const int64_t first = start < 0 ? heft_ceil_div(-start, axis->stride) : 0;
    const int64_t room = heft_max(axis->input - start, 0);
    const int64_t end = heft_min(heft_ceil_div(room, axis->stride), axis->output);
    return (reach){first, end - first, first < end ? start + first * axis->stride : 0};
}

static void add_floats(float *restrict to, int64_t step, const float *restrict from, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        to[i * step] += from[i];
}

/* Adds one tap of the blocks, from this axis inwards. `from` and `to` count the outer axes. */
static void add_tap(const columns_job *job, const reach *reaches, int axis, int64_t from,
                    int64_t to)
{
    const heft_array *x = job->call->inputs[0];
    const heft_array *y = job->call->outputs[0];
    const heft_window_axis *along = &job->window.axes[axis];
    const int64_t count = reaches[axis].count;
    from = from * along->output + reaches[axis].first;
    to = to * along->input + reaches[axis].place;
    if (axis + 1 < job->window.rank)
        for (int64_t i = 0; i < count; i++)
            add_tap(job, reaches, axis + 1, from + i, to + i * along->stride);
    else if (y->type == HEFT_FLOAT32 && count > 0)
        add_floats((float *)y->data + to, along->stride, (const float *)x->data + from, count);
    else
        for (int64_t i = 0; i < count; i++, to += along->stride)
            heft_put(y, to, heft_get(y, to) + heft_get(x, from + i));
}

static void fold_planes(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const columns_job *job = argument;
    const heft_array *y = job->call->outputs[0];
    const int64_t area = job->call->inputs[0]->dims[1] / y->dims[1];
    const int64_t pixels = heft_plane_size(y);
    for (int64_t plane = first; plane < end; plane++) {
        memset(heft_array_at(y, plane * pixels), 0, (size_t)pixels * heft_element_size(y));
        for (int64_t tap = 0; tap < area; tap++) {
            reach reaches[HEFT_MAX_SPATIAL] = {{0}};
            int64_t rest = tap;
            for (int axis = job->window.rank - 1; axis >= 0; axis--) {
                reaches[axis] =
                    reach_of(&job->window.axes[axis], rest % job->window.axes[axis].taps);
                rest /= job->window.axes[axis].taps;
            }
            add_tap(job, reaches, 0, plane * area + tap, plane);
        }
    }
}

static heft_status columns_to_image(const heft_call *call)
{
    const int64_t planes = heft_dims_product(call->outputs[0], 0, 2);
    heft_array image;
    columns_job job = {call};
    HEFT_TRY(fit_columns(call, &image, &job.window));
    heft_parallel_ranges(call->share, planes, heft_array_count(call->inputs[0]) / planes,
                         fold_planes, &job);
    return HEFT_OK;
}

const heft_op heft_unpool_ops[] = {
    {"MaxUnpool",
     {2, 3},
     {1, 1},
     .shape_inputs = HEFT_BIT(2),
     .params_size = sizeof(heft_window_attrs),
     .parse = parse,
     .infer = infer_unpool,
     .reference = unpool,
     .attributes = {.integers = "kernel_shape pads strides"}},
    {"Col2Im",
     {3, 3},
     {1, 1},
     HEFT_OP_THREADED,
     .shape_inputs = HEFT_BIT(1) | HEFT_BIT(2),
     .params_size = sizeof(heft_window_attrs),
     .parse = parse,
     .infer = infer_columns,
     .reference = columns_to_image,
     .attributes = {.integers = "dilations pads strides"}},
    {NULL},
};
