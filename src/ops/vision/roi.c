/* RoiAlign and MaxRoiPool, which reduce each region of interest to a small grid of bins. */
#include "ops/vision/roi.h"

#include <inttypes.h>
#include <math.h>

#include "ops/families.h"
#include "ops/nn/window.h"

static heft_status check_bins(const heft_roi_params *params, heft_error *error)
{
    if (params->bins[0] > 0 && params->bins[1] > 0)
        return HEFT_OK;
    return heft_fail(error, HEFT_BAD_MODEL,
                     "the output is to be %" PRId64 " by %" PRId64 "; expected positive sizes",
                     params->bins[0], params->bins[1]);
}

static heft_status parse_align(const heft_node *node, void *memory, heft_error *error)
{
    static const char *const modes[] = {"avg", "max", NULL};
    static const char *const coordinates[] = {"half_pixel", "output_half_pixel", NULL};
    heft_roi_params *params = memory;
    int choice;
    HEFT_TRY(heft_attr_choice(node, "mode", modes, &choice, error));
    params->aligned = true;
    params->maximum = choice == 1;
    HEFT_TRY(heft_attr_choice(node, "coordinate_transformation_mode", coordinates, &choice, error));
    params->half_pixel = choice == 0 && (node->opset == 0 || node->opset >= 16);
    params->bins[0] = heft_attr_int(node, "output_height", 1);
    params->bins[1] = heft_attr_int(node, "output_width", 1);
    params->samples = heft_attr_int(node, "sampling_ratio", 0);
    params->scale = heft_attr_float(node, "spatial_scale", 1);
    return check_bins(params, error);
}

static heft_status parse_pool(const heft_node *node, void *memory, heft_error *error)
{
    heft_roi_params *params = memory;
    heft_ints shape = heft_attr_ints(node, "pooled_shape");
    if (shape.count != 2)
        return heft_fail(error, HEFT_BAD_MODEL, "pooled_shape has %" PRId64 " values; expected 2",
                         shape.count);
    params->maximum = true;
    params->bins[0] = shape.items[0];
    params->bins[1] = shape.items[1];
    params->scale = heft_attr_float(node, "spatial_scale", 1);
    return check_bins(params, error);
}

/* RoiAlign has its images' indices apart; MaxRoiPool has them in the first column. */
static heft_status infer(const heft_call *call)
{
    const heft_roi_params *params = call->params;
    HEFT_TRY(heft_expect_rank(call, 0, 4, 4));
    HEFT_TRY(heft_expect_rank(call, 1, 2, 2));
    int64_t count = call->inputs[1]->dims[0];
    HEFT_TRY(heft_expect_shape(call, 1, 2, (int64_t[]){count, heft_input(call, 2) ? 4 : 5}));
    HEFT_TRY(heft_expect_shape(call, 2, 1, &count));
    heft_set_shape(call->outputs[0], 4,
                   (int64_t[]){count, call->inputs[0]->dims[1], params->bins[0], params->bins[1]});
    return HEFT_OK;
}

int64_t heft_roi_image(const heft_call *call, int64_t region)
{
    const heft_array *images = heft_input(call, 2);
    return images ? heft_get_int(images, region) : heft_get_int(call->inputs[1], 5 * region);
}

/* Sets all of a span but its samples, and returns those: perhaps more than an integer holds. */
static double measure(const heft_call *call, int64_t region, int axis, heft_roi_span *result)
{
    const heft_roi_params *params = call->params;
    float shift = params->half_pixel ? 0.5F : 0;

    /* In float, as the number of samples jumps where a bin's length passes a whole number. */
    float start = (float)heft_get(call->inputs[1], 4 * region + 1 - axis) * params->scale - shift;
    float end = (float)heft_get(call->inputs[1], 4 * region + 3 - axis) * params->scale - shift;
    float length = params->half_pixel ? end - start : fmaxf(end - start, 1);
    float bin = length / (float)params->bins[axis];
    *result = (heft_roi_span){start, bin, .size = call->inputs[0]->dims[2 + axis]};
    return params->samples > 0 ? (double)params->samples : fmaxf(ceilf(bin), 0);
}

heft_roi_span heft_roi_measure(const heft_call *call, int64_t region, int axis)
{
    heft_roi_span result;
    double samples = measure(call, region, axis, &result);
    result.samples = (int64_t)samples;
    return result;
}

heft_status heft_roi_check(const heft_call *call)
{
    const heft_roi_params *params = call->params;
    int64_t images = call->inputs[0]->dims[0];
    for (int64_t region = 0; region < call->inputs[1]->dims[0]; region++) {
        int64_t image = heft_roi_image(call, region);
        if (image < 0 || image >= images)
            return heft_reject(call, "a region is in image %" PRId64 "; expected 0 to %" PRId64,
                               image, images - 1);
        for (int axis = 0; params->aligned && axis < 2; axis++) {
            double samples = measure(call, region, axis, &(heft_roi_span){0});
            if (samples > HEFT_MOST_ROI_SAMPLES)
                return heft_reject(call,
                                   "region %" PRId64 " needs %g samples a bin; expected at most %d",
                                   region, samples, HEFT_MOST_ROI_SAMPLES);
        }
    }
    return HEFT_OK;
}

bool heft_roi_find_neighbours(const heft_roi_span *along, int64_t bin, int64_t sample,
                              heft_roi_neighbours *found)
{
    double within = ((double)sample + 0.5) / (double)along->samples;
    double at = along->start + ((double)bin + within) * along->bin;
    if (!(at >= -1 && at <= (double)along->size) || along->size == 0)
        return false;
    at = fmin(fmax(at, 0), (double)along->size - 1);
    int64_t low = (int64_t)at;
    double beyond = at - (double)low;
    *found = (heft_roi_neighbours){{low, heft_min(low + 1, along->size - 1)}, {1 - beyond, beyond}};
    return true;
}

/* Unlike fmax, it passes NaN on. */
static double larger(double a, double b)
{
    return a > b || isnan(a) ? a : b;
}

/* The specification's maximum is over the weighted neighbours, not over their sum. */
static double combine(bool maximum, double total, double term)
{
    return maximum ? larger(total, term) : total + term;
}

static void add_sample(const heft_call *call, int64_t image, const heft_roi_neighbours *around,
                       double *totals)
{
    bool maximum = ((const heft_roi_params *)call->params)->maximum;
    const heft_array *x = call->inputs[0];
    for (int corner = 0; corner < 4; corner++) {
        int64_t offset = image * x->strides[0] + around[0].indices[corner / 2] * x->dims[3] +
                         around[1].indices[corner % 2];
        double weight = around[0].weights[corner / 2] * around[1].weights[corner % 2];
        for (int64_t c = 0; c < x->dims[1]; c++)
            totals[c] =
                combine(maximum, totals[c], weight * heft_get(x, offset + c * x->strides[1]));
    }
}

/* Gives one bin's value in every channel. */
static void align_bin(const heft_call *call, int64_t image, const heft_roi_span *spans, int64_t bin,
                      double *totals)
{
    const heft_roi_params *params = call->params;
    int64_t channels = call->inputs[0]->dims[1];
    int64_t count = spans[0].samples * spans[1].samples;
    int64_t inside = 0;
    for (int64_t c = 0; c < channels; c++)
        totals[c] = params->maximum && count > 0 ? -INFINITY : 0;
    for (int64_t i = 0; i < count; i++) {
        heft_roi_neighbours around[2];
        if (heft_roi_find_neighbours(&spans[0], bin / params->bins[1], i / spans[1].samples,
                                     &around[0]) &&
            heft_roi_find_neighbours(&spans[1], bin % params->bins[1], i % spans[1].samples,
                                     &around[1])) {
            add_sample(call, image, around, totals);
            inside++;
        }
    }
    for (int64_t c = 0; c < channels; c++) {
        if (!params->maximum)
            totals[c] /= (double)heft_max(count, 1);
        else if (inside < count)
            totals[c] = larger(totals[c], 0);
    }
}

typedef struct alignment {
    const heft_call *call;
    double *totals; /* one for each channel, for each thread */
} alignment;

static void align_regions(const void *argument, int64_t first, int64_t end, int worker)
{
    const alignment *self = argument;
    const heft_call *call = self->call;
    const heft_array *y = call->outputs[0];
    int64_t bins = heft_plane_size(y);
    double *totals = self->totals + worker * y->dims[1];
    for (int64_t region = first; region < end; region++) {
        heft_roi_span spans[] = {heft_roi_measure(call, region, 0),
                                 heft_roi_measure(call, region, 1)};
        for (int64_t bin = 0; bin < bins; bin++) {
            align_bin(call, heft_roi_image(call, region), spans, bin, totals);
            for (int64_t c = 0; c < y->dims[1]; c++)
                heft_put(y, (region * y->dims[1] + c) * bins + bin, totals[c]);
        }
    }
}

static int64_t region_cost(const heft_array *y)
{
    const int64_t each_output = 32;
    return heft_dims_product(y, 1, y->rank) * each_output;
}

static heft_status align(const heft_call *call)
{
    const heft_array *y = call->outputs[0];
    HEFT_TRY(heft_roi_check(call));
    alignment self = {call, heft_scratch(call, call->share.threads * y->dims[1], sizeof(double))};
    if (!self.totals)
        return HEFT_OUT_OF_MEMORY;
    heft_parallel_ranges(call->share, y->dims[0], region_cost(y), align_regions, &self);
    return HEFT_OK;
}

/* The region's ends are rounded, and both belong to it. */
heft_roi_range heft_roi_bin_range(const heft_call *call, int64_t region, int axis, int64_t bin)
{
    const heft_roi_params *params = call->params;
    double size = (double)call->inputs[0]->dims[2 + axis];
    float start = roundf((float)heft_get(call->inputs[1], 5 * region + 2 - axis) * params->scale);
    float last = roundf((float)heft_get(call->inputs[1], 5 * region + 4 - axis) * params->scale);
    float length = fmaxf(last - start + 1, 1) / (float)params->bins[axis];
    double first = start + floorf((float)bin * length);
    double end = start + ceilf((float)(bin + 1) * length);
    return (heft_roi_range){(int64_t)fmin(fmax(first, 0), size), (int64_t)fmin(fmax(end, 0), size)};
}

static double largest_in(const heft_array *x, int64_t plane, heft_roi_range rows,
                         heft_roi_range columns)
{
    if (rows.first >= rows.end || columns.first >= columns.end)
        return 0;
    double largest = -INFINITY;
    for (int64_t row = rows.first; row < rows.end; row++)
        for (int64_t column = columns.first; column < columns.end; column++)
            largest =
                larger(largest, heft_get(x, (plane * x->dims[2] + row) * x->dims[3] + column));
    return largest;
}

static void pool_regions(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const heft_call *call = argument;
    const heft_array *y = call->outputs[0];
    int64_t channels = y->dims[1];
    int64_t bins = heft_plane_size(y);
    for (int64_t region = first; region < end; region++) {
        int64_t image = heft_roi_image(call, region);
        for (int64_t bin = 0; bin < bins; bin++) {
            heft_roi_range rows = heft_roi_bin_range(call, region, 0, bin / y->dims[3]);
            heft_roi_range columns = heft_roi_bin_range(call, region, 1, bin % y->dims[3]);
            for (int64_t c = 0; c < channels; c++)
                heft_put(y, (region * channels + c) * bins + bin,
                         largest_in(call->inputs[0], image * channels + c, rows, columns));
        }
    }
}

static heft_status pool(const heft_call *call)
{
    const heft_array *y = call->outputs[0];
    HEFT_TRY(heft_roi_check(call));
    heft_parallel_ranges(call->share, y->dims[0], region_cost(y), pool_regions, call);
    return HEFT_OK;
}

const heft_op heft_roi_ops[] = {
    {"RoiAlign",
     {3, 3},
     {1, 1},
     .flags = HEFT_OP_UNKNOWN_COST,
     .same_type = HEFT_BIT(0) | HEFT_BIT(1),
     .params_size = sizeof(heft_roi_params),
     .parse = parse_align,
     .infer = infer,
     .reference = align,
     .attributes = {.integer = "output_height output_width sampling_ratio",
                    .real = "spatial_scale",
                    .string = "mode"}},
    {"MaxRoiPool",
     {2, 2},
     {1, 1},
     .flags = HEFT_OP_UNKNOWN_COST,
     .accepts = HEFT_FLOATS,
     .same_type = HEFT_ALL_BITS,
     .params_size = sizeof(heft_roi_params),
     .parse = parse_pool,
     .infer = infer,
     .reference = pool,
     .attributes = {.real = "spatial_scale", .integers = "pooled_shape"}},
    {NULL},
};
