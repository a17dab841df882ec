/* The sliding window of convolution and pooling. */
#ifndef HEFT_OPS_NN_WINDOW_H
#define HEFT_OPS_NN_WINDOW_H

#include "ops/op.h"

enum {
    HEFT_MAX_SPATIAL = HEFT_MAX_RANK - 2
};

typedef enum heft_auto_pad {
    HEFT_PAD_EXPLICIT,
    HEFT_PAD_SAME_UPPER,
    HEFT_PAD_SAME_LOWER,
    HEFT_PAD_VALID,
} heft_auto_pad;

/* As the attributes give it; a list that is absent is empty. */
/* For the `attributes` of an entry. */
#define HEFT_WINDOW_ATTRIBUTES                                                                     \
    .string = "auto_pad", .integers = "dilations kernel_shape pads strides"

typedef struct heft_window_attrs {
    heft_ints kernel_shape;
    heft_ints strides;
    heft_ints dilations;
    heft_ints pads;
    heft_auto_pad auto_pad;
    bool ceil_mode;
    bool may_overhang; /* whether the window may be larger than the padded input, as a pool's may */
} heft_window_attrs;

/* Along one spatial axis, tap t of output o reads input o * stride + t * dilation - pad_before.
 * In a transposed convolution, tap t of input i adds to output i * stride + ... likewise. */
typedef struct heft_window_axis {
    int64_t input;
    int64_t output;
    int64_t taps;
    int64_t stride;
    int64_t dilation;
    int64_t pad_before;
    int64_t pad_after; /* a pool's last window may reach beyond even this */
} heft_window_axis;

typedef struct heft_window {
    int rank; /* the number of spatial axes */
    heft_window_axis axes[HEFT_MAX_SPATIAL];
} heft_window;

heft_status heft_window_parse(const heft_node *node, heft_window_attrs *attrs, heft_error *error);

/* Works out the window over the spatial axes of `x`, given the taps along each. */
heft_status heft_window_fit(const heft_call *call, const heft_window_attrs *attrs,
                            const heft_array *x, const int64_t *taps, heft_window *window);

/* As heft_window_fit, for a transposed window that spreads `x` over a larger output. Either list
 * may be empty. `pad_after` is negative where the output reaches beyond the last tap. */
heft_status heft_window_fit_transposed(const heft_call *call, const heft_window_attrs *attrs,
                                       const heft_array *x, const int64_t *taps,
                                       heft_ints output_padding, heft_ints output_shape,
                                       heft_window *window);

/* Extends the padding of each axis whose window is larger than its padded input, until it fits. */
void heft_window_pad_overhang(heft_window *window);

/* Gives `y` the shape [batch, channels, the window's outputs...]. */
void heft_window_set_shape(const heft_window *window, int64_t batch, int64_t channels,
                           heft_array *y);

/* ---- For reference kernels ---- */

/* The elements in one channel of one image. */
static inline int64_t heft_plane_size(const heft_array *array)
{
    return heft_dims_product(array, 2, array->rank);
}

/* The window with inputs and outputs exchanged, which is how a transposed one is walked. */
heft_window heft_window_reversed(const heft_window *window);

/* A tap that falls inside the input, and where; both are counted in row-major order. */
typedef struct heft_tap {
    int64_t index;
    int64_t offset;
} heft_tap;

/* Scratch memory for the taps of any one output. */
heft_tap *heft_window_scratch(const heft_call *call, const heft_window *window);

/* Lists, in order, the taps of an output that fall inside the input, and returns how many. */
int64_t heft_window_cover(const heft_window *window, int64_t output, heft_tap *taps);

/* How many taps of an output fall inside the input or its padding. */
double heft_window_padded_taps(const heft_window *window, int64_t output);

#endif
