/* RoiAlign and MaxRoiPool, which reduce each region of interest to a small grid of bins. */
#include <inttypes.h>
#include <math.h>

#include "ops/families.h"
#include "ops/nn/window.h"

/* Along one axis of one bin. More would mean a region far larger than any image. */
enum {
    MOST_SAMPLES = 1 << 12
};

typedef struct roi_params {
    int64_t bins[2]; /* down, then across */
    int64_t samples; /* along each axis of a bin; 0 for about one to an element */
    float scale;
    bool half_pixel;
    bool maximum;
} roi_params;

static heft_status check_bins(const roi_params *params, heft_error *error)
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
    roi_params *params = memory;
    int choice;
    HEFT_TRY(heft_attr_choice(node, "mode", modes, &choice, error));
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
    roi_params *params = memory;
    heft_ints shape = heft_attr_ints(node, "pooled_shape");
    if (shape.count != 2)
        return heft_fail(error, HEFT_BAD_MODEL, "pooled_shape has %" PRId64 " values; expected 2",
                         shape.count);
    params->bins[0] = shape.items[0];
    params->bins[1] = shape.items[1];
    params->scale = heft_attr_float(node, "spatial_scale", 1);
    return check_bins(params, error);
}

/* RoiAlign has its images' indices apart; MaxRoiPool has them in the first column. */
static heft_status infer(const heft_call *call)
{
    const roi_params *params = call->params;
    HEFT_TRY(heft_expect_rank(call, 0, 4, 4));
    HEFT_TRY(heft_expect_rank(call, 1, 2, 2));
    int64_t count = call->inputs[1]->dims[0];
    HEFT_TRY(heft_expect_shape(call, 1, 2, (int64_t[]){count, heft_input(call, 2) ? 4 : 5}));
    HEFT_TRY(heft_expect_shape(call, 2, 1, &count));
    heft_set_shape(call->outputs[0], 4,
                   (int64_t[]){count, call->inputs[0]->dims[1], params->bins[0], params->bins[1]});
    return HEFT_OK;
}

static heft_status check_image(const heft_call *call, int64_t image)
{
    int64_t count = call->inputs[0]->dims[0];
    if (image >= 0 && image < count)
        return HEFT_OK;
    return heft_reject(call, "a region is in image %" PRId64 "; expected 0 to %" PRId64, image,
                       count - 1);
}

/* A region along one axis. */
typedef struct span {
    double start;
    double bin;
    int64_t samples; /* in each bin */
    int64_t size;    /* of the image */
} span;

static heft_status measure_span(const heft_call *call, int64_t region, int axis, span *result)
{
    const roi_params *params = call->params;
    float shift = params->half_pixel ? 0.5F : 0;

    /* In float, as the number of samples jumps where a bin's length passes a whole number. */
    float start = (float)heft_get(call->inputs[1], 4 * region + 1 - axis) * params->scale - shift;
    float end = (float)heft_get(call->inputs[1], 4 * region + 3 - axis) * params->scale - shift;
    float length = params->half_pixel ? end - start : fmaxf(end - start, 1);
    float bin = length / (float)params->bins[axis];
    double samples = params->samples > 0 ? (double)params->samples : fmaxf(ceilf(bin), 0);
    if (samples > MOST_SAMPLES)
        return heft_reject(call, "region %" PRId64 " needs %g samples a bin; expected at most %d",
                           region, samples, MOST_SAMPLES);
    *result = (span){start, bin, (int64_t)samples, call->inputs[0]->dims[2 + axis]};
    return HEFT_OK;
}

/* The two elements around a sample along one axis. */
typedef struct neighbours {
    int64_t indices[2];
    double weights[2];
} neighbours;

/* False if the sample is more than an element outside the image, and so counts as zero. */
static bool find_neighbours(const span *along, int64_t bin, int64_t sample, neighbours *found)
{
    double within = ((double)sample + 0.5) / (double)along->samples;
    double at = along->start + ((double)bin + within) * along->bin;
    if (!(at >= -1 && at <= (double)along->size) || along->size == 0)
        return false;
    at = fmin(fmax(at, 0), (double)along->size - 1);
    int64_t low = (int64_t)at;
    double beyond = at - (double)low;
    *found = (neighbours){{low, heft_min(low + 1, along->size - 1)}, {1 - beyond, beyond}};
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

static void add_sample(const heft_call *call, int64_t image, const neighbours *around,
                       double *totals)
{
    bool maximum = ((const roi_params *)call->params)->maximum;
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
static void align_bin(const heft_call *call, int64_t image, const span *spans, int64_t bin,
                      double *totals)
{
    const roi_params *params = call->params;
    int64_t channels = call->inputs[0]->dims[1];
    int64_t count = spans[0].samples * spans[1].samples;
    int64_t inside = 0;
    for (int64_t c = 0; c < channels; c++)
        totals[c] = params->maximum && count > 0 ? -INFINITY : 0;
    for (int64_t i = 0; i < count; i++) {
        neighbours around[2];
        if (find_neighbours(&spans[0], bin / params->bins[1], i / spans[1].samples, &around[0]) &&
            find_neighbours(&spans[1], bin % params->bins[1], i % spans[1].samples, &around[1])) {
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

static heft_status align(const heft_call *call)
{
    const heft_array *y = call->outputs[0];
    int64_t bins = heft_plane_size(y);
    double *totals = heft_scratch(call, y->dims[1], sizeof *totals);
    if (!totals)
        return HEFT_OUT_OF_MEMORY;
    for (int64_t region = 0; region < y->dims[0]; region++) {
        int64_t image = heft_get_int(call->inputs[2], region);
        span spans[2];
        HEFT_TRY(check_image(call, image));
        HEFT_TRY(measure_span(call, region, 0, &spans[0]));
        HEFT_TRY(measure_span(call, region, 1, &spans[1]));
        for (int64_t bin = 0; bin < bins; bin++) {
            align_bin(call, image, spans, bin, totals);
            for (int64_t c = 0; c < y->dims[1]; c++)
                heft_put(y, (region * y->dims[1] + c) * bins + bin, totals[c]);
        }
    }
    return HEFT_OK;
}

typedef struct range {
    int64_t first;
    int64_t end;
} range;

/* The elements of a bin along one axis. The region's ends are rounded, and both belong to it. */
static range bin_range(const heft_call *call, int64_t region, int axis, int64_t bin)
{
    const roi_params *params = call->params;
    double size = (double)call->inputs[0]->dims[2 + axis];
    float start = roundf((float)heft_get(call->inputs[1], 5 * region + 2 - axis) * params->scale);
    float last = roundf((float)heft_get(call->inputs[1], 5 * region + 4 - axis) * params->scale);
    float length = fmaxf(last - start + 1, 1) / (float)params->bins[axis];
    double first = start + floorf((float)bin * length);
    double end = start + ceilf((float)(bin + 1) * length);
    return (range){(int64_t)fmin(fmax(first, 0), size), (int64_t)fmin(fmax(end, 0), size)};
}

static double largest_in(const heft_array *x, int64_t plane, range rows, range columns)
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

static heft_status pool(const heft_call *call)
{
    const heft_array *y = call->outputs[0];
    int64_t channels = y->dims[1];
    int64_t bins = heft_plane_size(y);
    for (int64_t region = 0; region < y->dims[0]; region++) {
        int64_t image = heft_get_int(call->inputs[1], 5 * region);
        HEFT_TRY(check_image(call, image));
        for (int64_t bin = 0; bin < bins; bin++) {
            range rows = bin_range(call, region, 0, bin / y->dims[3]);
            range columns = bin_range(call, region, 1, bin % y->dims[3]);
            for (int64_t c = 0; c < channels; c++)
                heft_put(y, (region * channels + c) * bins + bin,
                         largest_in(call->inputs[0], image * channels + c, rows, columns));
        }
    }
    return HEFT_OK;
}

const heft_op heft_roi_ops[] = {
    {"RoiAlign",
     {3, 3},
     {1, 1},
     .flags = HEFT_OP_UNKNOWN_COST,
     .same_type = HEFT_BIT(0) | HEFT_BIT(1),
     .params_size = sizeof(roi_params),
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
     .params_size = sizeof(roi_params),
     .parse = parse_pool,
     .infer = infer,
     .reference = pool,
     .attributes = {.real = "spatial_scale", .integers = "pooled_shape"}},
    {NULL},
};
