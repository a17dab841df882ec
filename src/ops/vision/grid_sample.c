/* Operators that read an image where a tensor of coordinates says: GridSample, with AffineGrid to
 * make the coordinates, and DeformConv. */
#include "ops/vision/grid_sample.h"

#include <inttypes.h>

#include "ops/families.h"
#include "ops/linalg/rows.h"

static heft_status parse_grid(const heft_node *node, void *memory, heft_error *error)
{
    static const char *const names[] = {"linear", "nearest", "cubic", "bilinear", "bicubic", NULL};
    static const heft_interpolation modes[] = {HEFT_LINEAR, HEFT_NEAREST, HEFT_CUBIC, HEFT_LINEAR,
                                               HEFT_CUBIC};
    static const char *const paddings[] = {"zeros", "border", "reflection", NULL};
    heft_grid_params *params = memory;
    int choice;
    HEFT_TRY(heft_attr_choice(node, "mode", names, &choice, error));
    params->mode = modes[choice];
    HEFT_TRY(heft_attr_choice(node, "padding_mode", paddings, &choice, error));
    params->outside = (heft_outside)choice;
    params->align_corners = heft_attr_int(node, "align_corners", 0) != 0;
    if (params->align_corners && params->outside == HEFT_OUTSIDE_MIRROR_EDGES)
        params->outside = HEFT_OUTSIDE_MIRROR_CENTRES;
    return HEFT_OK;
}

static heft_status infer_grid_sample(const heft_call *call)
{
    const heft_array *x = call->inputs[0];
    const heft_array *grid = call->inputs[1];
    heft_array *y = call->outputs[0];
    HEFT_TRY(heft_expect_rank(call, 0, 3, HEFT_MAX_RANK));
    HEFT_TRY(heft_expect_rank(call, 1, x->rank, x->rank));
    heft_array expected = *grid;
    expected.dims[0] = x->dims[0];
    expected.dims[x->rank - 1] = x->rank - 2;
    HEFT_TRY(heft_expect_shape(call, 1, expected.rank, expected.dims));
    heft_set_shape(y, x->rank, x->dims);
    for (int axis = 2; axis < x->rank; axis++)
        y->dims[axis] = grid->dims[axis - 1];
    return HEFT_OK;
}

static heft_status grid_sample(const heft_call *call)
{
    const heft_grid_params *params = call->params;
    const heft_array *y = call->outputs[0];
    heft_sampler sampler = {call->inputs[0], params->mode, params->outside};
    HEFT_TRY(heft_sampler_start(call, &sampler));
    int64_t outputs = heft_plane_size(y);
    for (int64_t index = 0; index < y->dims[0] * outputs; index++) {
        double point[HEFT_MAX_SPATIAL] = {0};
        heft_read_grid_point(call, call->inputs[1]->type, index, point);
        heft_sampler_seek(&sampler, point);
        int64_t first = index / outputs * y->dims[1];
        for (int64_t plane = first; plane < first + y->dims[1]; plane++)
            heft_put(y, plane * outputs + index % outputs, heft_sampler_read(&sampler, plane));
    }
    return HEFT_OK;
}

static heft_status infer_affine_grid(const heft_call *call)
{
    const heft_array *size = call->inputs[1];
    heft_array *y = call->outputs[0];
    int64_t rank = heft_array_count(size) - 2;
    if (rank != 2 && rank != 3)
        return heft_reject(call, "size has %" PRId64 " elements; expected 4 or 5", rank + 2);
    y->rank = (int)rank + 2;
    y->dims[0] = heft_get_int(size, 0);
    for (int i = 0; i < rank; i++)
        y->dims[1 + i] = heft_get_int(size, 2 + i);
    y->dims[rank + 1] = rank;
    return heft_expect_shape(call, 0, 3, (int64_t[]){y->dims[0], rank, rank + 1});
}

static double normalized(int64_t index, int64_t size, bool align_corners)
{
    if (align_corners)
        return size > 1 ? 2 * (double)index / (double)(size - 1) - 1 : 0;
    return (2 * (double)index + 1) / (double)size - 1;
}

enum {
    GRID_BLOCK = 8 /* points; a loop of a fixed length is vectorised even at -O2 */
};

typedef struct affine_job {
    const heft_call *call;
    const double *across; /* the first coordinate of each point of a line, before the transform */
} affine_job;

/* Each point of a line is `base` plus its place across times `slope`. */
HEFT_SPECIALIZED void write_line(heft_type type, int rank, const affine_job *job,
                                 const double *slope, const double *base, void *restrict to)
{
    const int64_t length = job->call->outputs[0]->dims[rank];
    const double *restrict across = job->across;
    int64_t i = 0;
    for (; type == HEFT_FLOAT32 && rank == 2 && i + GRID_BLOCK <= length; i += GRID_BLOCK) {
        for (int64_t k = i; k < i + GRID_BLOCK; k++) {
            ((float *)to)[2 * k] = (float)(base[0] + slope[0] * across[k]);
            ((float *)to)[2 * k + 1] = (float)(base[1] + slope[1] * across[k]);
        }
    }
    for (; i < length; i++)
        for (int k = 0; k < rank; k++)
            heft_store_real(type, to, i * rank + k, base[k] + slope[k] * across[i]);
}

static void transform_lines(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const affine_job *job = argument;
    const bool align_corners = ((const heft_grid_params *)job->call->params)->align_corners;
    const heft_array *theta = job->call->inputs[0];
    const heft_array *y = job->call->outputs[0];
    const int rank = y->rank - 2;
    for (int64_t line = first; line < end; line++) {
        double point[4] = {0, 1, 1, 1};
        int64_t rest = line; /* the image, in the end */
        for (int i = 1; i < rank; i++) {
            point[i] = normalized(rest % y->dims[rank - i], y->dims[rank - i], align_corners);
            rest /= y->dims[rank - i];
        }
        double slope[3] = {0};
        double base[3] = {0};
        for (int k = 0; k < rank; k++) {
            const int64_t row = (rest * rank + k) * (rank + 1);
            slope[k] = heft_get(theta, row);
            base[k] = heft_row_dot(point + 1, theta, row + 1, rank);
        }
        void *to = heft_array_at(y, line * y->dims[rank] * rank);
        if (y->type == HEFT_FLOAT32 && rank == 2)
            write_line(HEFT_FLOAT32, 2, job, slope, base, to);
        else
            write_line(y->type, rank, job, slope, base, to);
    }
}

static heft_status affine_grid(const heft_call *call)
{
    const bool align_corners = ((const heft_grid_params *)call->params)->align_corners;
    const heft_array *y = call->outputs[0];
    const int rank = y->rank - 2;
    const int64_t length = y->dims[rank];
    double *across = heft_scratch_data(call, length, sizeof *across);
    if (!across)
        return HEFT_OUT_OF_MEMORY;
    for (int64_t i = 0; i < length; i++)
        across[i] = normalized(i, length, align_corners);
    heft_parallel_ranges(call->share, heft_dims_product(y, 0, rank), 2 * length * rank,
                         transform_lines, &(affine_job){call, across});
    return HEFT_OK;
}

static heft_status parse_deform(const heft_node *node, void *memory, heft_error *error)
{
    heft_deform_params *params = memory;
    params->offset_groups = heft_attr_int(node, "offset_group", 1);
    return heft_conv_parse(node, &params->conv, error);
}

static heft_status infer_deform(const heft_call *call)
{
    int64_t groups = ((const heft_deform_params *)call->params)->offset_groups;
    HEFT_TRY(heft_conv_infer_unbiased(call));
    int64_t channels = call->inputs[HEFT_CONV_X]->dims[1];
    if (groups < 1 || groups > channels || channels % groups != 0)
        return heft_reject(call, "offset_group is %" PRId64 "; expected a divisor of %" PRId64,
                           groups, channels);
    heft_array expected = *call->outputs[0];
    HEFT_TRY(heft_expect_shape(call, HEFT_DEFORM_BIAS, 1, &expected.dims[1]));
    if (__builtin_mul_overflow(groups, heft_plane_size(call->inputs[HEFT_CONV_W]),
                               &expected.dims[1]))
        return heft_reject(call, "offset_group is too large for the filter");
    HEFT_TRY(heft_check_shape(&expected, call->error));
    HEFT_TRY(heft_expect_shape(call, HEFT_DEFORM_MASK, expected.rank, expected.dims));
    expected.dims[1] *= expected.rank - 2;
    return heft_expect_shape(call, HEFT_DEFORM_OFFSETS, expected.rank, expected.dims);
}

/* Where a tap of an output reads. `slot` counts taps through the images and offset groups. */
static void locate_tap(const heft_call *call, const heft_window *window, int64_t output,
                       int64_t slot, double *point)
{
    int64_t outputs = heft_plane_size(call->outputs[0]);
    int64_t position = output;
    int64_t tap = slot;
    for (int i = window->rank - 1; i >= 0; i--) {
        const heft_window_axis *axis = &window->axes[i];
        int64_t regular = position % axis->output * axis->stride - axis->pad_before +
                          tap % axis->taps * axis->dilation;
        point[i] = (double)regular + heft_get(call->inputs[HEFT_DEFORM_OFFSETS],
                                              (slot * window->rank + i) * outputs + output);
        position /= axis->output;
        tap /= axis->taps;
    }
}

/* Samples what one output sees of every channel, in the order of a filter's weights. */
static void sample_patch(const heft_call *call, const heft_window *window, heft_sampler *sampler,
                         int64_t image, int64_t output, double *patch)
{
    int64_t groups = ((const heft_deform_params *)call->params)->offset_groups;
    const heft_array *mask = heft_input(call, HEFT_DEFORM_MASK);
    int64_t channels = sampler->x->dims[1];
    int64_t area = heft_plane_size(call->inputs[HEFT_CONV_W]);
    for (int64_t i = 0; i < groups * area; i++) {
        int64_t slot = image * groups * area + i;
        double point[HEFT_MAX_SPATIAL] = {0};
        locate_tap(call, window, output, slot, point);
        heft_sampler_seek(sampler, point);
        double gain = mask ? heft_get(mask, slot * heft_plane_size(mask) + output) : 1;
        int64_t first = i / area * (channels / groups);
        for (int64_t c = first; c < first + channels / groups; c++)
            patch[c * area + i % area] = gain * heft_sampler_read(sampler, image * channels + c);
    }
}

static heft_status deform_conv(const heft_call *call)
{
    int64_t groups = ((const heft_deform_params *)call->params)->conv.groups;
    const heft_array *w = call->inputs[HEFT_CONV_W];
    const heft_array *bias = heft_input(call, HEFT_DEFORM_BIAS);
    const heft_array *y = call->outputs[0];
    heft_window window = heft_conv_window(call);
    heft_sampler sampler = {call->inputs[HEFT_CONV_X], HEFT_LINEAR, HEFT_OUTSIDE_ZEROS};
    HEFT_TRY(heft_sampler_start(call, &sampler));
    int64_t length = heft_dims_product(w, 1, w->rank);
    double *patch = heft_scratch(call, groups * length, sizeof *patch);
    if (!patch)
        return HEFT_OUT_OF_MEMORY;

    int64_t filters = w->dims[0];
    int64_t outputs = heft_plane_size(y);
    for (int64_t image = 0; image < y->dims[0]; image++) {
        for (int64_t output = 0; output < outputs; output++) {
            sample_patch(call, &window, &sampler, image, output, patch);
            for (int64_t f = 0; f < filters; f++) {
                double sum =
                    heft_row_dot(patch + f / (filters / groups) * length, w, f * length, length);
                heft_put(y, (image * filters + f) * outputs + output,
                         bias ? sum + heft_get(bias, f) : sum);
            }
        }
    }
    return HEFT_OK;
}

const heft_op heft_grid_ops[] = {
    {"GridSample",
     {2, 2},
     {1, 1},
     .flags = HEFT_OP_UNKNOWN_COST,
     .params_size = sizeof(heft_grid_params),
     .parse = parse_grid,
     .infer = infer_grid_sample,
     .reference = grid_sample,
     .attributes = {.integer = "align_corners", .string = "mode padding_mode"}},
    {"AffineGrid",
     {2, 2},
     {1, 1},
     .flags = HEFT_OP_THREADED,
     .accepts = HEFT_FLOATS,
     .shape_inputs = HEFT_BIT(1),
     .params_size = sizeof(heft_grid_params),
     .parse = parse_grid,
     .infer = infer_affine_grid,
     .reference = affine_grid,
     .attributes = {.integer = "align_corners"}},
    {"DeformConv",
     {3, 5},
     {1, 1},
     .accepts = HEFT_FLOATS,
     .same_type = HEFT_ALL_BITS,
     .params_size = sizeof(heft_deform_params),
     .parse = parse_deform,
     .infer = infer_deform,
     .reference = deform_conv,
     .operations = heft_conv_operations,
     .attributes = {.integer = "group offset_group",
                    .integers = "dilations kernel_shape pads strides"}},
    {NULL},
};
