/* Signal processing: window functions, DFT, STFT and MelWeightMatrix.
 * The last axis of a signal has length 1 for real numbers, or 2 for complex ones. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "ops/families.h"
#include "ops/signal/fft.h"
#include "ops/support/lanes.h"

/* Leaves `value` alone if the input is absent and optional. */
static heft_status read_scalar(const heft_call *call, int input, int64_t *value)
{
    if (input >= call->node->op->inputs.min && !heft_optional_input(call, input))
        return HEFT_OK;
    HEFT_TRY(heft_expect_count(call, input, 1));
    *value = heft_get_int(call->inputs[input], 0);
    return HEFT_OK;
}

static heft_status check_positive(const heft_call *call, const char *name, int64_t value)
{
    if (value < 1)
        return heft_reject(call, "%s is %" PRId64 "; expected 1 or more", name, value);
    return HEFT_OK;
}

static heft_status output_datatype(const heft_node *node, heft_error *error)
{
    heft_type type;
    HEFT_TRY(heft_attr_real_type(node, "output_datatype", HEFT_FLOAT32, &type, error));
    heft_set_output_type(node, 0, type);
    return HEFT_OK;
}

/* ---- Windows: sums of three cosines ---- */

static const double hann[] = {0.5, 0.5, 0};
static const double hamming[] = {0.54, 0.46, 0};
static const double blackman[] = {0.42, 0.5, 0.08};

/* Only HammingWindow has attributes for its terms. */
static double window_term(const heft_node *node, const char *name, int index)
{
    const double *usual = node->op->family_data;
    return heft_attr_find(node, name) ? heft_attr_float(node, name, 0) : usual[index];
}

static heft_status infer_window(const heft_call *call)
{
    call->outputs[0]->rank = 1;
    return read_scalar(call, 0, &call->outputs[0]->dims[0]);
}

static heft_status make_window(const heft_call *call)
{
    const double *terms = call->node->op->family_data;
    double alpha = window_term(call->node, "alpha", 0);
    double beta = window_term(call->node, "beta", 1);
    int64_t size = call->outputs[0]->dims[0];
    int64_t period = heft_attr_int(call->node, "periodic", 1) ? size : size - 1;
    for (int64_t i = 0; i < size && 2 * i <= period; i++) {
        double cosine = cos(2 * M_PI * (double)i / (double)period);
        double value = alpha - beta * cosine + terms[2] * (2 * cosine * cosine - 1);
        heft_put(call->outputs[0], i, value);
        if (period - i < size)
            heft_put(call->outputs[0], period - i, value);
    }
    return HEFT_OK;
}

/* ---- Signals ---- */

static int64_t parts(const heft_array *signal)
{
    return signal->dims[signal->rank - 1];
}

static heft_status check_signal(const heft_call *call, bool must_be_real)
{
    const heft_array *x = call->inputs[0];
    if (parts(x) == 1 || (parts(x) == 2 && !must_be_real))
        return HEFT_OK;
    return heft_reject(call, "the signal has shape %s; expected a last dimension of %s",
                       heft_shape_text(x).text,
                       must_be_real ? "1, since the transform is one-sided" : "1 or 2");
}

/* Reads sample `index`, times a factor, into one lane. */
static inline void get_sample(const heft_array *signal, int64_t index, double factor,
                              heft_fft_sample *to, int lane)
{
    to->real[lane] = factor * heft_get(signal, parts(signal) * index);
    to->imaginary[lane] = parts(signal) == 2 ? factor * heft_get(signal, 2 * index + 1) : 0;
}

static inline void put_sample(const heft_array *signal, int64_t index, const heft_fft_sample *from,
                              int lane)
{
    heft_put(signal, parts(signal) * index, from->real[lane]);
    if (parts(signal) == 2)
        heft_put(signal, 2 * index + 1, from->imaginary[lane]);
}

typedef struct transform_job transform_job;

/* Moves a signal between a tensor and one lane of the buffer. */
typedef void signal_mover(const transform_job *job, int64_t signal, heft_fft_sample *values,
                          int lane);

struct transform_job {
    const heft_call *call;
    const void *plan;
    int64_t signals;
    signal_mover *load;
    signal_mover *store;
    heft_fft fft;
};

static void transform_groups(const void *argument, int64_t first, int64_t end, int worker)
{
    const transform_job *job = argument;
    heft_fft_sample *values = heft_fft_buffer(&job->fft, worker);
    for (int64_t start = first * HEFT_FFT_LANES; start < end * HEFT_FFT_LANES;
         start += HEFT_FFT_LANES) {
        for (int lane = 0; lane < HEFT_FFT_LANES; lane++)
            job->load(job, heft_min(start + lane, job->signals - 1), values, lane);
        heft_fft_run(&job->fft, values);
        for (int lane = 0; lane < HEFT_FFT_LANES && start + lane < job->signals; lane++)
            job->store(job, start + lane, values, lane);
    }
}

static heft_status transform_signals(transform_job *job, int64_t length)
{
    const int64_t sample_cost = 64;
    const int64_t groups = heft_ceil_div(job->signals, HEFT_FFT_LANES);
    const heft_share share = job->call->share;
    HEFT_TRY(heft_fft_prepare(job->call, length, groups > 1 ? share.threads : 1, &job->fft));
    heft_parallel_ranges(share, groups, job->fft.padded * sample_cost, transform_groups, job);
    return HEFT_OK;
}

/* ---- DFT ---- */

typedef struct dft_plan {
    int axis;
    int64_t length;
    bool inverse;
    bool one_sided;
} dft_plan;

static heft_status plan_dft(const heft_call *call, dft_plan *plan)
{
    const heft_array *x = call->inputs[0];
    plan->inverse = heft_attr_int(call->node, "inverse", 0) != 0;
    plan->one_sided = heft_attr_int(call->node, "onesided", 0) != 0;
    HEFT_TRY(heft_expect_rank(call, 0, 2, HEFT_MAX_RANK));
    HEFT_TRY(check_signal(call, plan->one_sided && !plan->inverse));

    int64_t axis = -2;
    HEFT_TRY(read_scalar(call, 2, &axis));
    HEFT_TRY(heft_check_axis(call, axis, x->rank, &plan->axis));
    if (plan->axis == x->rank - 1)
        return heft_reject(call, "axis %" PRId64 " holds the real and imaginary parts", axis);

    int64_t given = x->dims[plan->axis];
    plan->length = plan->one_sided && plan->inverse ? 2 * (given - 1) : given;
    HEFT_TRY(read_scalar(call, 1, &plan->length));
    return check_positive(call, "dft_length", plan->length);
}

static heft_status infer_dft(const heft_call *call)
{
    dft_plan plan;
    HEFT_TRY(plan_dft(call, &plan));
    heft_array *y = call->outputs[0];
    heft_set_shape(y, call->inputs[0]->rank, call->inputs[0]->dims);
    y->dims[plan.axis] = plan.one_sided && !plan.inverse ? plan.length / 2 + 1 : plan.length;
    y->dims[y->rank - 1] = plan.one_sided && plan.inverse ? 1 : 2;
    return HEFT_OK;
}

static heft_lanes lanes_of_samples(const heft_array *signal, int axis)
{
    heft_array samples = *signal;
    samples.rank--;
    return heft_lanes_along(&samples, axis, axis + 1);
}

/* The inverse is the forward transform, conjugated before and after. */
static void load_lane(const transform_job *job, int64_t signal, heft_fft_sample *values, int lane)
{
    const dft_plan *plan = job->plan;
    const heft_array x = *job->call->inputs[0];
    const heft_lanes from = lanes_of_samples(&x, plan->axis);
    const int64_t start = heft_lane_start(from, signal);
    for (int64_t i = 0; i < plan->length; i++) {
        bool mirrored = plan->one_sided && plan->inverse && i > plan->length / 2;
        int64_t source = mirrored ? plan->length - i : i;
        if (source < from.length)
            get_sample(&x, start + source * from.step, 1, &values[i], lane);
        else
            values[i].real[lane] = values[i].imaginary[lane] = 0;
        if (plan->inverse && !mirrored)
            values[i].imaginary[lane] = -values[i].imaginary[lane];
    }
}

static void store_lane(const transform_job *job, int64_t signal, heft_fft_sample *values, int lane)
{
    const dft_plan *plan = job->plan;
    const heft_array y = *job->call->outputs[0];
    const heft_lanes to = lanes_of_samples(&y, plan->axis);
    const int64_t start = heft_lane_start(to, signal);
    for (int64_t i = 0; i < to.length; i++) {
        if (plan->inverse) {
            values[i].real[lane] /= (double)plan->length;
            values[i].imaginary[lane] /= (double)-plan->length;
        }
        put_sample(&y, start + i * to.step, &values[i], lane);
    }
}

static heft_status dft(const heft_call *call)
{
    dft_plan plan;
    HEFT_TRY(plan_dft(call, &plan));
    const int64_t signals = lanes_of_samples(call->outputs[0], plan.axis).count;
    return transform_signals(&(transform_job){call, &plan, signals, load_lane, store_lane},
                             plan.length);
}

/* ---- STFT ---- */

enum {
    STFT_STEP = 1,
    STFT_WINDOW,
    STFT_LENGTH
};

static heft_status plan_frames(const heft_call *call, int64_t *length, int64_t *step)
{
    const heft_array *window = heft_optional_input(call, STFT_WINDOW);
    int64_t samples = call->inputs[0]->dims[1];
    *length = window ? heft_array_count(window) : samples;
    *step = 0;
    HEFT_TRY(read_scalar(call, STFT_LENGTH, length));
    HEFT_TRY(read_scalar(call, STFT_STEP, step));
    HEFT_TRY(check_positive(call, "frame_length", *length));
    HEFT_TRY(check_positive(call, "frame_step", *step));
    if (*length > samples)
        return heft_reject(
            call, "the signal has %" PRId64 " samples; expected a frame of %" PRId64 " at least",
            samples, *length);
    return window ? heft_expect_shape(call, STFT_WINDOW, 1, length) : HEFT_OK;
}

/* PyTorch's exporter leaves the last axis off a real signal. */
static heft_array with_parts(const heft_array *x)
{
    int64_t dims[] = {x->dims[0], x->dims[1], x->rank == 3 ? x->dims[2] : 1};
    return heft_array_make(x->type, 3, dims, x->data);
}

static heft_status infer_stft(const heft_call *call)
{
    const heft_array *x = call->inputs[0];
    bool one_sided = heft_attr_int(call->node, "onesided", 1) != 0;
    HEFT_TRY(heft_expect_rank(call, 0, 2, 3));
    if (x->rank == 3)
        HEFT_TRY(check_signal(call, false));
    int64_t length;
    int64_t step;
    HEFT_TRY(plan_frames(call, &length, &step));
    int64_t frames = (x->dims[1] - length) / step + 1;
    int64_t dims[] = {x->dims[0], frames, one_sided ? length / 2 + 1 : length, 2};
    heft_set_shape(call->outputs[0], 4, dims);
    return HEFT_OK;
}

static void load_frame(const transform_job *job, int64_t frame, heft_fft_sample *values, int lane)
{
    const int64_t *step = job->plan;
    const heft_array x = with_parts(job->call->inputs[0]);
    const heft_array *window = heft_optional_input(job->call, STFT_WINDOW);
    const int64_t frames = job->call->outputs[0]->dims[1];
    const int64_t start = frame / frames * x.dims[1] + frame % frames * *step;
    for (int64_t i = 0; i < job->fft.length; i++)
        get_sample(&x, start + i, window ? heft_get(window, i) : 1, &values[i], lane);
}

static void store_frame(const transform_job *job, int64_t frame, heft_fft_sample *values, int lane)
{
    const heft_array *y = job->call->outputs[0];
    const int64_t bins = y->dims[2];
    for (int64_t i = 0; i < bins; i++)
        put_sample(y, frame * bins + i, &values[i], lane);
}

static heft_status stft(const heft_call *call)
{
    int64_t length;
    int64_t step;
    HEFT_TRY(plan_frames(call, &length, &step));
    const int64_t frames = heft_dims_product(call->outputs[0], 0, 2);
    return transform_signals(&(transform_job){call, &step, frames, load_frame, store_frame},
                             length);
}

/* ---- MelWeightMatrix ---- */

enum {
    MEL_BANDS,
    MEL_DFT_LENGTH,
    MEL_SAMPLE_RATE,
    MEL_LOWEST,
    MEL_HIGHEST
};

static heft_status infer_mel(const heft_call *call)
{
    for (int i = MEL_BANDS; i <= MEL_HIGHEST; i++)
        HEFT_TRY(heft_expect_count(call, i, 1));
    int64_t length = heft_get_int(call->inputs[MEL_DFT_LENGTH], 0);
    HEFT_TRY(check_positive(call, "dft_length", length));
    int64_t dims[] = {length / 2 + 1, heft_get_int(call->inputs[MEL_BANDS], 0)};
    heft_set_shape(call->outputs[0], 2, dims);
    return HEFT_OK;
}

static double mel_of_hertz(double hertz)
{
    return 2595 * log10(1 + hertz / 700);
}

typedef struct mel_scale {
    double lowest;
    double spacing;
    double length;
    double sample_rate;
} mel_scale;

static mel_scale read_mel_scale(const heft_call *call)
{
    double lowest = mel_of_hertz(heft_get(call->inputs[MEL_LOWEST], 0));
    double highest = mel_of_hertz(heft_get(call->inputs[MEL_HIGHEST], 0));
    return (mel_scale){lowest, (highest - lowest) / (heft_get(call->inputs[MEL_BANDS], 0) + 2),
                       heft_get(call->inputs[MEL_DFT_LENGTH], 0),
                       heft_get(call->inputs[MEL_SAMPLE_RATE], 0)};
}

/* The spectrum's bin at which triangle `corner` starts, the one before peaks, and the one before
 * that ends. */
static double corner_bin(const mel_scale *scale, int64_t corner)
{
    double hertz = 700 * (pow(10, (scale->lowest + (double)corner * scale->spacing) / 2595) - 1);
    return floor((scale->length + 1) * hertz / scale->sample_rate);
}

static double triangle(double x, double start, double peak, double end)
{
    if (x == peak)
        return 1;
    if (x <= start || x >= end)
        return 0;
    return x < peak ? (x - start) / (peak - start) : (end - x) / (end - peak);
}

static heft_status mel_weights(const heft_call *call)
{
    const heft_array *y = call->outputs[0];
    HEFT_TRY(check_positive(call, "sample_rate", heft_get_int(call->inputs[MEL_SAMPLE_RATE], 0)));
    memset(y->data, 0, heft_array_bytes(y));
    const mel_scale scale = read_mel_scale(call);
    double peak = corner_bin(&scale, 0);
    double end = corner_bin(&scale, 1);
    for (int64_t band = 0; band < y->dims[1]; band++) {
        const double start = peak;
        peak = end;
        end = corner_bin(&scale, band + 2);
        const double bins = (double)y->dims[0];
        const int64_t first = (int64_t)fmin(fmax(fmin(start, peak), 0), bins);
        const int64_t last = (int64_t)fmax(fmin(fmax(end, peak), bins - 1), -1);
        for (int64_t bin = first; bin <= last; bin++)
            heft_put(y, bin * y->dims[1] + band, triangle((double)bin, start, peak, end));
    }
    return HEFT_OK;
}

/* clang-format off */
#define WINDOW(terms)                                                                              \
    {1, 1}, {1, 1}, .shape_inputs = HEFT_BIT(0), .types = output_datatype, .infer = infer_window,  \
    .reference = make_window, .family_data = (terms)

const heft_op heft_signal_ops[] = {
    {"HannWindow", WINDOW(hann), .attributes = {.integer = "output_datatype periodic"}},
    {"HammingWindow", WINDOW(hamming), .attributes = {.integer = "output_datatype periodic"}},
    {"BlackmanWindow", WINDOW(blackman), .attributes = {.integer = "output_datatype periodic"}},
    {"DFT", {1, 3}, {1, 1}, HEFT_OP_THREADED, HEFT_FLOATS, .shape_inputs = HEFT_BIT(1) | HEFT_BIT(2),
     .infer = infer_dft, .reference = dft, .attributes = {.integer = "inverse onesided"}},
    {"STFT", {2, 4}, {1, 1}, HEFT_OP_THREADED, HEFT_FLOATS,
     .shape_inputs = HEFT_BIT(STFT_STEP) | HEFT_BIT(STFT_LENGTH),
     .infer = infer_stft, .reference = stft, .attributes = {.integer = "onesided"}},
    {"MelWeightMatrix", {5, 5}, {1, 1},
     .shape_inputs = HEFT_BIT(MEL_BANDS) | HEFT_BIT(MEL_DFT_LENGTH),
     .types = output_datatype, .infer = infer_mel, .reference = mel_weights,
     .attributes = {.integer = "output_datatype"}},
    {NULL},
};
/* clang-format on */
