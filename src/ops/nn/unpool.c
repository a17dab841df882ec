/* MaxUnpool and Col2Im, which put what a window took back into an image. */
#include <inttypes.h>
#include <string.h>

#include "ops/families.h"
#include "ops/linalg/rows.h"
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

/* The indices are MaxPool's, so they count through the tensor that was pooled: the output. */
static heft_status unpool(const heft_call *call)
{
    const heft_array *x = call->inputs[0];
    const heft_array *y = call->outputs[0];
    int64_t size = heft_array_count(y);
    memset(y->data, 0, heft_array_bytes(y));
    for (int64_t i = 0; i < heft_array_count(x); i++) {
        int64_t index = heft_get_int(call->inputs[1], i);
        if (index < 0 || index >= size)
            return heft_reject(call, "an index is %" PRId64 "; expected 0 to %" PRId64, index,
                               size - 1);
        heft_put(y, index, heft_get(x, i));
    }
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

static heft_status columns_to_image(const heft_call *call)
{
    const heft_array *x = call->inputs[0];
    const heft_array *y = call->outputs[0];
    heft_array image;
    heft_window window;
    HEFT_TRY(fit_columns(call, &image, &window));
    heft_tap *taps = heft_window_scratch(call, &window);
    double *sums = heft_scratch(call, heft_array_count(y), sizeof *sums);
    if (!taps || !sums)
        return HEFT_OUT_OF_MEMORY;

    int64_t area = x->dims[1] / y->dims[1];
    int64_t blocks = x->dims[2];
    int64_t pixels = heft_plane_size(y);
    for (int64_t block = 0; block < blocks; block++) {
        int64_t count = heft_window_cover(&window, block, taps);
        for (int64_t plane = 0; plane < y->dims[0] * y->dims[1]; plane++)
            for (int64_t t = 0; t < count; t++)
                sums[plane * pixels + taps[t].offset] +=
                    heft_get(x, (plane * area + taps[t].index) * blocks + block);
    }
    heft_row_store(sums, y, 0, heft_array_count(y));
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
     .shape_inputs = HEFT_BIT(1) | HEFT_BIT(2),
     .params_size = sizeof(heft_window_attrs),
     .parse = parse,
     .infer = infer_columns,
     .reference = columns_to_image,
     .attributes = {.integers = "dilations pads strides"}},
    {NULL},
};
