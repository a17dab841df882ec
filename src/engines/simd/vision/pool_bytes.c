/* MaxPool of 8-bit images, with channels last. */
#include "engines/simd/conv/shape.h"
#include "engines/simd/elementwise/levels.h"
#include "engines/simd/streaming.h"
#include "ops/nn/pooling.h"

typedef uint8_t bytes __attribute__((vector_size(sizeof(vec))));

VEC_INLINE bytes larger(bytes a, bytes b)
{
    bytes a_wins = (bytes)(a > b);
    return (a & a_wins) | (b & ~a_wins);
}

/* The positions under a window that lie inside the input. */
typedef struct reach {
    int64_t first;
    int64_t end;
} reach;

static reach reach_of(const heft_window_axis *axis, int64_t output)
{
    int64_t start = output * axis->stride - axis->pad_before;
    return (reach){heft_max(start, 0), heft_min(start + axis->taps, axis->input)};
}

VEC_INLINE void pool_channels(const heft_array *x, const uint8_t *image, reach high, reach wide,
                              uint8_t *to, size_t count)
{
    const uint8_t flip = (uint8_t)heft_sign_flip(x->type);
    bytes best = {0};
    for (int64_t line = high.first; line < high.end; line++) {
        for (int64_t column = wide.first; column < wide.end; column++) {
            bytes levels = {0};
            memcpy(&levels, image + (line * x->dims[3] + column) * x->dims[1], count);
            best = larger(best, levels ^ flip);
        }
    }
    best ^= flip;
    memcpy(to, &best, count);
}

static void pool_lines(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const heft_site *site = argument;
    const heft_window_axis *axes = ((const heft_window *)site->state)->axes;
    const heft_array x = *site->call.inputs[0];
    const int64_t channels = x.dims[1];
    uint8_t *to = heft_array_at(site->call.outputs[0], first * axes[1].output * channels);
    for (int64_t line = first; line < end; line++) {
        const uint8_t *image =
            heft_array_at(&x, line / axes[0].output * heft_dims_product(&x, 1, 4));
        reach high = reach_of(&axes[0], line % axes[0].output);
        for (int64_t column = 0; column < axes[1].output; column++, to += channels) {
            reach wide = reach_of(&axes[1], column);
            int64_t c = 0;
            for (; c + (int64_t)sizeof(bytes) <= channels; c += sizeof(bytes))
                pool_channels(&x, image + c, high, wide, to + c, sizeof(bytes));
            if (c < channels)
                pool_channels(&x, image + c, high, wide, to + c, (size_t)(channels - c));
        }
    }
}

static const char *rejects(const heft_site *site)
{
    const heft_array *x = site->call.inputs[0];
    if (x->rank != 4)
        return "there are not two spatial axes";
    if (heft_output(&site->call, 1))
        return "the indices are wanted";
    heft_window window = heft_pooling_window(&site->call);
    return window.axes[0].dilation > 1 || window.axes[1].dilation > 1 ? "the window is dilated"
                                                                      : NULL;
}

static heft_layout input_layout(const heft_site *site, int input)
{
    (void)input;
    return HEFT_SIMD(conv_output_layout)(site);
}

static heft_status bind(heft_site *site)
{
    *(heft_window *)site->state = heft_pooling_window(&site->call);
    return HEFT_OK;
}

static heft_status run(const heft_site *site)
{
    const heft_array *y = site->call.outputs[0];
    int64_t lines = y->dims[0] * y->dims[2];
    heft_parallel_ranges(site->share, lines, y->dims[1] * y->dims[3], pool_lines, site);
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(pool_bytes) = {
    .engine = "simd",
    .name = "pool_bytes",
    .version = 1,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("MaxPool"), .input = HEFT_BYTE_TYPES}),
    .rejects = rejects,
    .input_layout = input_layout,
    .output_layout = HEFT_SIMD(conv_output_layout),
    .estimate = HEFT_SIMD(estimate_stream),
    .state_size = sizeof(heft_window),
    .bind = bind,
    .run = run,
};
