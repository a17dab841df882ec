#include "ops/nn/conv.h"

#include <inttypes.h>
#include <string.h>

#include "ops/families.h"
#include "ops/linalg/rows.h"

heft_status heft_conv_parse_window(const heft_node *node, heft_conv_params *params,
                                   heft_error *error)
{
    params->groups = heft_attr_int(node, "group", 1);
    if (params->groups < 1)
        return heft_fail(error, HEFT_BAD_MODEL, "group is %" PRId64 "; expected 1 or more",
                         params->groups);
    HEFT_TRY(heft_window_parse(node, &params->window, error));
    params->window.ceil_mode = false;
    return HEFT_OK;
}

heft_status heft_conv_parse(const heft_node *node, void *memory, heft_error *error)
{
    heft_conv_params *params = memory;
    heft_type type = node->inputs[HEFT_CONV_X]->type;
    bool exact = type == HEFT_INT32 && heft_node_is(node, "Conv");
    if (!exact && !heft_type_is(type, HEFT_FLOATS))
        return heft_fail(error, HEFT_UNSUPPORTED, "input 0 cannot be of type %s",
                         heft_type_name(type));
    params->output_padding = heft_attr_ints(node, "output_padding");
    params->output_shape = heft_attr_ints(node, "output_shape");
    HEFT_TRY(heft_epilogue_parse(node, &params->epilogue, error));
    return heft_conv_parse_window(node, params, error);
}

void heft_conv_copy_window(heft_node *to, const heft_node *from)
{
    static const char *const names[] = {"auto_pad",     "dilations", "group",
                                        "kernel_shape", "pads",      "strides"};
    for (int i = 0; i < HEFT_COUNT(names); i++)
        heft_copy_attr(to, from, names[i]);
}

static bool is_transposed(const heft_call *call)
{
    const heft_product_traits *traits = call->node->op->product;
    return traits && traits->kind == HEFT_TRANSPOSED_CONVOLUTION;
}

static heft_status fit(const heft_call *call, heft_window *window)
{
    const heft_conv_params *params = call->params;
    const heft_array *x = call->inputs[HEFT_CONV_X];
    const int64_t *taps = call->inputs[HEFT_CONV_W]->dims + 2;
    if (is_transposed(call))
        return heft_window_fit_transposed(call, &params->window, x, taps, params->output_padding,
                                          params->output_shape, window);
    return heft_window_fit(call, &params->window, x, taps, window);
}

heft_window heft_conv_window(const heft_call *call)
{
    heft_window window = {0};
    fit(call, &window);
    return window;
}

/* Checks the filter against the input, and gives the number of output channels. */
static heft_status count_channels(const heft_call *call, int64_t *channels)
{
    int64_t groups = ((const heft_conv_params *)call->params)->groups;
    const heft_array *x = call->inputs[HEFT_CONV_X];
    const heft_array *w = call->inputs[HEFT_CONV_W];
    int64_t all_groups;
    if (w->dims[0] % groups != 0 || __builtin_mul_overflow(w->dims[1], groups, &all_groups))
        return heft_reject(call, "the filter %s does not divide into %" PRId64 " groups",
                           heft_shape_text(w).text, groups);
    int64_t expected = is_transposed(call) ? w->dims[0] : all_groups;
    if (x->dims[1] != expected)
        return heft_reject(call,
                           "the input has shape %s; expected %" PRId64
                           " channels for the filter %s with group=%" PRId64,
                           heft_shape_text(x).text, expected, heft_shape_text(w).text, groups);
    *channels = is_transposed(call) ? all_groups : w->dims[0];
    return HEFT_OK;
}

heft_status heft_conv_infer_unbiased(const heft_call *call)
{
    const heft_array *x = call->inputs[HEFT_CONV_X];
    HEFT_TRY(heft_expect_rank(call, HEFT_CONV_W, 3, HEFT_MAX_RANK));
    int rank = call->inputs[HEFT_CONV_W]->rank;
    HEFT_TRY(heft_expect_rank(call, HEFT_CONV_X, rank, rank));
    int64_t channels;
    heft_window window;
    HEFT_TRY(count_channels(call, &channels));
    HEFT_TRY(fit(call, &window));
    heft_window_set_shape(&window, x->dims[0], channels, call->outputs[0]);
    return HEFT_OK;
}

heft_status heft_conv_infer(const heft_call *call)
{
    HEFT_TRY(heft_conv_infer_unbiased(call));
    return heft_epilogue_check(call, call->outputs[0]->dims[1]);
}

double heft_conv_operations(const heft_call *call)
{
    const heft_array *w = call->inputs[HEFT_CONV_W];
    const heft_array *dense_side = is_transposed(call) ? call->inputs[0] : call->outputs[0];
    return 2.0 * (double)heft_array_count(dense_side) * (double)heft_dims_product(w, 1, w->rank);
}

/* Copies what one output sees of a group of channels, in the order of a filter's weights. */
static void gather_patch(const heft_call *call, int64_t first_plane, const heft_tap *taps,
                         int64_t tap_count, double *patch)
{
    const heft_array *x = call->inputs[HEFT_CONV_X];
    const heft_array *w = call->inputs[HEFT_CONV_W];
    int64_t plane = heft_plane_size(x);
    int64_t area = heft_plane_size(w);
    if (tap_count < area)
        memset(patch, 0, (size_t)(w->dims[1] * area) * sizeof *patch);
    for (int64_t c = 0; c < w->dims[1]; c++)
        for (int64_t t = 0; t < tap_count; t++)
            patch[c * area + taps[t].index] =
                heft_get(x, (first_plane + c) * plane + taps[t].offset);
}

/* Wraps, as int32 arithmetic would. A double holds each value of the patch exactly. */
static void filter_exactly(const heft_call *call, const double *patch, int64_t length,
                           int64_t channel, int64_t at)
{
    const heft_array *bias = heft_optional_input(call, HEFT_CONV_BIAS);
    const int32_t *weights = heft_array_at(call->inputs[HEFT_CONV_W], channel * length);
    uint32_t sum = bias ? (uint32_t)heft_get_int(bias, channel) : 0;
    for (int64_t i = 0; i < length; i++)
        sum += (uint32_t)(int32_t)patch[i] * (uint32_t)weights[i];
    heft_put_int(call->outputs[0], at, sum);
}

static void filter(const heft_call *call, const double *patch, int64_t length, int64_t channel,
                   int64_t at)
{
    double sum = heft_row_dot(patch, call->inputs[HEFT_CONV_W], channel * length, length);
    heft_epilogue_put(call, sum, channel, at);
}

heft_status heft_conv_reference(const heft_call *call)
{
    int64_t groups = ((const heft_conv_params *)call->params)->groups;
    const heft_array *w = call->inputs[HEFT_CONV_W];
    const heft_array *y = call->outputs[0];
    heft_window window = heft_conv_window(call);
    int64_t length = heft_dims_product(w, 1, w->rank);
    heft_tap *taps = heft_window_scratch(call, &window);
    double *patch = heft_scratch(call, length, sizeof *patch);
    if (!taps || !patch)
        return HEFT_OUT_OF_MEMORY;

    int64_t filters = w->dims[0] / groups;
    int64_t outputs = heft_plane_size(y);
    for (int64_t output = 0; output < outputs; output++) {
        int64_t tap_count = heft_window_cover(&window, output, taps);
        for (int64_t group = 0; group < y->dims[0] * groups; group++) {
            gather_patch(call, group * w->dims[1], taps, tap_count, patch);
            int64_t first_channel = group % groups * filters;
            for (int64_t f = 0; f < filters; f++) {
                int64_t at = (group * filters + f) * outputs + output;
                if (y->type == HEFT_INT32)
                    filter_exactly(call, patch, length, first_channel + f, at);
                else
                    filter(call, patch, length, first_channel + f, at);
            }
        }
    }
    return HEFT_OK;
}

/* The working memory of a transposed convolution, for one group of one image at a time. */
typedef struct spreader {
    heft_window window; /* reversed */
    heft_tap *taps;
    double *patch; /* what one input position adds, in the order of a filter's weights */
    double *sums;  /* the group's output planes */
} spreader;

static void spread_group(const heft_call *call, const spreader *self, int64_t group)
{
    int64_t groups = ((const heft_conv_params *)call->params)->groups;
    const heft_array *x = call->inputs[HEFT_CONV_X];
    const heft_array *w = call->inputs[HEFT_CONV_W];
    int64_t channels = w->dims[0] / groups;
    int64_t area = heft_plane_size(w);
    int64_t length = w->dims[1] * area;
    int64_t inputs = heft_plane_size(x);
    int64_t outputs = heft_plane_size(call->outputs[0]);
    for (int64_t input = 0; input < inputs; input++) {
        memset(self->patch, 0, (size_t)length * sizeof *self->patch);
        for (int64_t c = 0; c < channels; c++)
            heft_row_add(self->patch, heft_get(x, (group * channels + c) * inputs + input), w,
                         (group % groups * channels + c) * length, length);
        int64_t tap_count = heft_window_cover(&self->window, input, self->taps);
        for (int64_t f = 0; f < w->dims[1]; f++)
            for (const heft_tap *tap = self->taps; tap < self->taps + tap_count; tap++)
                self->sums[f * outputs + tap->offset] += self->patch[f * area + tap->index];
    }
}

static heft_status convolve_transposed(const heft_call *call)
{
    int64_t groups = ((const heft_conv_params *)call->params)->groups;
    const heft_array *w = call->inputs[HEFT_CONV_W];
    const heft_array *bias = heft_optional_input(call, HEFT_CONV_BIAS);
    const heft_array *y = call->outputs[0];
    int64_t filters = w->dims[1];
    int64_t outputs = heft_plane_size(y);
    heft_window window = heft_conv_window(call);
    spreader self = {.window = heft_window_reversed(&window)};
    self.taps = heft_window_scratch(call, &self.window);
    self.patch = heft_scratch(call, filters * heft_plane_size(w), sizeof(double));
    self.sums = heft_scratch(call, filters * outputs, sizeof(double));
    if (!self.taps || !self.patch || !self.sums)
        return HEFT_OUT_OF_MEMORY;

    for (int64_t group = 0; group < y->dims[0] * groups; group++) {
        for (int64_t f = 0; f < filters; f++) {
            double start = bias ? heft_get(bias, group % groups * filters + f) : 0;
            for (int64_t i = 0; i < outputs; i++)
                self.sums[f * outputs + i] = start;
        }
        spread_group(call, &self, group);
        heft_row_store(self.sums, y, group * filters * outputs, filters * outputs);
    }
    return HEFT_OK;
}

static const heft_product_traits forward = {
    .kind = HEFT_CONVOLUTION,
    .fused = "heft.Conv",
    .has_activation = true,
    .inputs =
        {[HEFT_EPILOGUE_BIAS] = HEFT_CONV_BIAS, [HEFT_EPILOGUE_RESIDUAL] = HEFT_CONV_RESIDUAL},
};

static const heft_product_traits transposed = {
    .kind = HEFT_TRANSPOSED_CONVOLUTION,
    .inputs = {[HEFT_EPILOGUE_BIAS] = HEFT_CONV_BIAS},
};

#define CONVOLUTION(max_inputs, traits, kernel)                                                    \
    {2, max_inputs}, {1, 1}, .same_type = HEFT_ALL_BITS, .params_size = sizeof(heft_conv_params),  \
                             .parse = heft_conv_parse, .infer = heft_conv_infer,                   \
                             .reference = (kernel), .operations = heft_conv_operations,            \
                             .weight_inputs = HEFT_BIT(HEFT_CONV_W), .product = &(traits)

const heft_op heft_conv_ops[] = {
    {"heft.Conv", CONVOLUTION(4, forward, heft_conv_reference), .flags = HEFT_OP_NARROWS},
    {"Conv", CONVOLUTION(3, forward, heft_conv_reference), .flags = HEFT_OP_NARROWS,
     .attributes = {HEFT_WINDOW_ATTRIBUTES, .integer = "group"}},
    {"ConvTranspose", CONVOLUTION(3, transposed, convolve_transposed),
     .attributes = {.integer = "group",
                    .string = "auto_pad",
                    .integers = "dilations kernel_shape output_padding output_shape pads strides"}},
    {NULL},
};

const heft_op *const heft_fused_conv_op = &heft_conv_ops[0];
