/* Winograd's method along one axis, where it is Toom and Cook's, channels-last. It takes under half
 * of the multiplications. A long filter is cut into pieces of up to five taps.
 *
 * The filter is held as conv_direct holds it, and transformed at each run. That costs little beside
 * a long line, and spares the memory of several more copies. */
#include "engines/simd/conv/winograd_line_matrices.h"
#include "engines/simd/conv/winograd_outliers.h"
#include "engines/simd/gemm/product.h"

enum {
    MAX_TAPS = 64,
    TRANSFORMED_CHANNELS = 32 /* of a panel of the filter, in one task */
};

/* There is no outlier if a patch's energy is within this of every window's. */
static const float ordinary_ratio = 32 * 32;

/* ---- The shape ---- */

static bool is_pointwise(const heft_window_axis *axis)
{
    return axis->taps == 1 && axis->stride == 1 && axis->pad_before == 0 &&
           axis->output == axis->input;
}

/* Makes x the only axis, if at most one has a window. The axes outside that one count as images,
 * and the pixels of those inside it as phases of its dilation. */
static bool as_lines(heft_conv_shape *shape)
{
    const heft_window_axis axes[] = {shape->z, shape->y, shape->x};
    int along = 0;
    for (; along < 2 && is_pointwise(&axes[along]); along++)
        shape->images *= axes[along].input;
    shape->x = axes[along];
    shape->y = shape->z = (heft_window_axis){1, 1, 1, 1, 1};
    for (int axis = along + 1; axis < 3; axis++) {
        if (!is_pointwise(&axes[axis]) || axes[along].dilation > axes[along].input)
            return false;
        shape->x.input *= axes[axis].input;
        shape->x.output *= axes[axis].input;
        shape->x.dilation *= axes[axis].input;
        shape->x.pad_before *= axes[axis].input;
    }
    return true;
}

static int size_for(int64_t taps, int64_t pieces)
{
    return TOOM_POSITIONS + 1 - (int)heft_ceil_div(taps, pieces);
}

/* The number that needs the fewest multiplications for each output. */
static int64_t count_pieces(int64_t taps)
{
    int64_t best = heft_ceil_div(taps, TOOM_MAX_TAPS);
    for (int64_t pieces = best + 1; pieces <= taps / 2; pieces++)
        if (pieces * size_for(taps, best) < best * size_for(taps, pieces))
            best = pieces;
    return best;
}

static int piece_taps(const heft_winograd *self)
{
    return TOOM_POSITIONS + 1 - self->size;
}

static heft_winograd describe(const heft_site *site)
{
    heft_conv_shape shape = HEFT_SIMD(conv_shape)(&site->call);
    as_lines(&shape);
    const int64_t pieces = count_pieces(shape.x.taps);
    heft_winograd self = {
        .shape = shape,
        .size = size_for(shape.x.taps, pieces),
        .positions = TOOM_POSITIONS,
        .pieces = pieces,
        .depth = pieces * shape.channels,
        .input_row = heft_padded_pieces(pieces, shape.channels),
        .dot_cost = 1,
    };
    HEFT_SIMD(divide_winograd)(&self, site);
    return self;
}

/* ---- The filter ---- */

typedef struct job {
    const heft_site *site;
    const float *taps; /* in panels */
    float *transformed;
    heft_epilogue epilogue;
    float factors[TOOM_MAX_TAPS][TOOM_POSITIONS];
} job;

static const float *panel_of_taps(const job *work, int64_t column)
{
    const heft_conv_shape *shape = &((const heft_winograd *)work->site->state)->shape;
    return work->taps + column * shape->x.taps * shape->channels;
}

static void transform_taps(void *argument, int64_t index, int worker)
{
    (void)worker;
    const job *work = argument;
    const heft_winograd *self = work->site->state;
    const int64_t channels = self->shape.channels;
    const int64_t parts = heft_ceil_div(channels, TRANSFORMED_CHANNELS);
    const int64_t channel = index % parts * TRANSFORMED_CHANNELS;
    const int64_t piece = index / parts % self->pieces;
    const int64_t column = index / parts / self->pieces * self->panel_width;
    const int64_t width = heft_winograd_panel_width(self, column);
    const int64_t first_tap = piece * piece_taps(self);
    const int64_t taps = heft_min(piece_taps(self), self->shape.x.taps - first_tap);
    const int64_t count = heft_min(TRANSFORMED_CHANNELS, channels - channel) * width;
    const int64_t stride = self->depth * width;
    const float *from = panel_of_taps(work, column) + (first_tap * channels + channel) * width;
    float *to = work->transformed + heft_winograd_panel_at(self, column) +
                (piece * channels + channel) * width;
    for (int64_t i = 0; i < count; i += VEC_WIDTH) {
        vec sums[TOOM_POSITIONS] = {{0}};
        for (int64_t tap = 0; tap < taps; tap++) {
            vec weights = vec_load(from + tap * channels * width + i);
            VEC_UNROLL
            for (int p = 0; p < TOOM_POSITIONS; p++)
                sums[p] = vec_fma(vec_broadcast(work->factors[tap][p]), weights, sums[p]);
        }
        VEC_UNROLL
        for (int p = 0; p < TOOM_POSITIONS; p++)
            vec_store(to + p * stride + i, sums[p]);
    }
}

/* ---- The input ---- */

/* The pixels under a patch's windows. Those from `first` up to `end` lie in the input. */
typedef struct patch_input {
    const float *line;
    int64_t offset;
    int64_t stride;
    int64_t channels;
    int taps;
    int outputs;
    int first;
    int end;
} patch_input;

static patch_input input_of(const heft_site *site, heft_patch patch)
{
    const heft_winograd *self = site->state;
    const heft_window_axis *x = &self->shape.x;
    const float *input = site->call.inputs[HEFT_CONV_X]->data;
    const int64_t channels = self->shape.channels;
    const int64_t start = patch.x - x->pad_before;
    const int outputs = heft_pixels_before(x->output, patch.x, x->dilation, self->size);
    const int pixels = outputs + (int)x->taps - 1;
    return (patch_input){
        .line = input + patch.plane * x->input * channels,
        .offset = start * channels,
        .stride = x->dilation * channels,
        .channels = channels,
        .taps = (int)x->taps,
        .outputs = outputs,
        .first = heft_pixels_before(0, start, x->dilation, pixels),
        .end = heft_pixels_before(x->input, start, x->dilation, pixels),
    };
}

/* Transforms the pixels from `first` on, and returns their energy in parts. */
VEC_INLINE vec transform_lanes(patch_input patch, bool is_inside, int first, int64_t channel,
                               int64_t lanes, float *to, int64_t stride)
{
    vec pixels[TOOM_POSITIONS];
    vec energies[2] = {{0}};
    int64_t offset = patch.offset + first * patch.stride + channel;
    VEC_UNROLL
    for (int i = 0; i < TOOM_POSITIONS; i++, offset += patch.stride) {
        offset = heft_unforeseen(offset);
        bool exists = is_inside || (first + i >= patch.first && first + i < patch.end);
        pixels[i] = exists ? vec_load_up_to(patch.line + offset, lanes) : vec_zero();
        energies[i % 2] = vec_fma(pixels[i], pixels[i], energies[i % 2]);
    }
    vec transformed[TOOM_POSITIONS];
    toom_transform_pixels(pixels, transformed);
    stride = heft_unforeseen(stride);
    VEC_UNROLL
    for (int p = 0; p < TOOM_POSITIONS; p++, to += stride)
        vec_store(to, transformed[p]);
    return energies[0] + energies[1];
}

/* Returns the energy of the pixels, of which some count twice. */
static float transform_patch(const heft_winograd *self, patch_input patch, float *to)
{
    const int64_t stride = self->input_stride;
    vec energy = vec_zero();
    for (int piece = 0; piece < self->pieces; piece++, to += patch.channels) {
        const int first = piece * piece_taps(self);
        int64_t i = 0;
        if (first >= patch.first && first + TOOM_POSITIONS <= patch.end)
            for (; i + VEC_WIDTH <= patch.channels; i += VEC_WIDTH)
                energy += transform_lanes(patch, true, first, i, VEC_WIDTH, to + i, stride);
        for (; i < patch.channels; i += VEC_WIDTH)
            energy += transform_lanes(patch, false, first, i, patch.channels - i, to + i, stride);
    }
    return vec_reduce_sum(energy);
}

static float pixel_energy(const patch_input *patch, int pixel)
{
    if (pixel < patch->first || pixel >= patch->end)
        return 0;
    return heft_energy(patch->line + (patch->offset + pixel * patch->stride), patch->channels);
}

/* A quick test that nearly all patches pass. Each window holds one of the pixels that it tries. */
static bool is_plainly_ordinary(const patch_input *patch, float energy)
{
    for (int window = 0; window < patch->outputs; window += patch->taps)
        if (energy > ordinary_ratio * pixel_energy(patch, window + patch->taps - 1))
            return false;
    return isfinite(energy);
}

static bool has_outlier(const heft_winograd *self, const patch_input *patch, float energy)
{
    if (is_plainly_ordinary(patch, energy))
        return false;
    float windows[TOOM_MAX_SIZE] = {0};
    heft_extremes found = {0, NAN};
    for (int pixel = patch->first; pixel < patch->end; pixel++) {
        const float own = pixel_energy(patch, pixel);
        found.pixel = isnan(own) ? INFINITY : fmaxf(found.pixel, own);
        for (int window = 0; window < patch->outputs; window++)
            if (pixel >= window && pixel < window + patch->taps)
                windows[window] += own;
    }
    for (int window = 0; window < patch->outputs; window++)
        found.window = fminf(found.window, windows[window]);
    return HEFT_SIMD(is_outlier)(&self->shape, patch->line, found);
}

static void transform_inputs(const void *argument, const heft_patch_block *at)
{
    const job *work = argument;
    const heft_winograd *self = work->site->state;
    heft_patch patch = at->first;
    for (int i = 0; i < at->count; i++, heft_next_patch(self, &patch)) {
        const patch_input pixels = input_of(work->site, patch);
        float energy = transform_patch(self, pixels, (float *)at->inputs + i * self->input_row);
        at->has_outlier[i] = has_outlier(self, &pixels, energy);
    }
}

/* ---- The output ---- */

VEC_INLINE void store_lanes(const heft_winograd *self, const float *from, heft_patch_view view,
                            const heft_patch_output *output, int channel, int lanes)
{
    const int64_t stride = heft_unforeseen(self->product_stride);
    vec products[TOOM_POSITIONS];
    VEC_UNROLL
    for (int p = 0; p < TOOM_POSITIONS; p++, from += stride)
        products[p] = vec_load(from + channel);
    vec sums[TOOM_MAX_SIZE];
    toom_transform_products(self->size, products, sums);

    const heft_epilogue epilogue = *output->epilogue;
    const vec bias = output->bias ? vec_load_up_to(output->bias + channel, lanes) : vec_zero();
    const int64_t outputs = heft_unforeseen(view.columns);
    int64_t offset = view.offset + channel;
    VEC_UNROLL
    for (int i = 0; i < TOOM_MAX_SIZE; i++, offset += view.pixel_stride) {
        offset = heft_unforeseen(offset);
        if (outputs & (1 << i))
            heft_store_patch_sum(output, &epilogue, offset, sums[i] + bias, lanes);
    }
}

static void store_patch(const heft_winograd *self, const float *from, heft_patch patch,
                        heft_patch_output output)
{
    const heft_patch_view view = heft_view_patch_output(&self->shape, self->size, patch);
    int channel = 0;
    for (; channel + VEC_WIDTH <= output.channels; channel += VEC_WIDTH)
        store_lanes(self, from, view, &output, channel, VEC_WIDTH);
    if (channel < output.channels)
        store_lanes(self, from, view, &output, channel, output.channels % VEC_WIDTH);
    heft_activate_patch(&output, view);
}

static void convolve_directly(const job *work, heft_patch patch, int64_t column,
                              const heft_patch_output *output)
{
    const heft_winograd *self = work->site->state;
    const patch_input pixels = input_of(work->site, patch);
    const heft_patch_view view = heft_view_patch_output(&self->shape, self->size, patch);
    const heft_row_map map = heft_evenly_spaced_rows(0);
    heft_row_piece spans[MAX_TAPS];
    heft_strip strip = {
        .format = &HEFT_SIMD(f32),
        .a = pixels.line,
        .map = &map,
        .rows = 1,
        .spans = spans,
        .b = panel_of_taps(work, column),
        .b_stride = heft_winograd_panel_width(self, column),
        .columns = output->channels,
        .bias = output->bias,
        .epilogue = output->epilogue,
    };
    for (int window = 0; window < pixels.outputs; window++) {
        const int64_t first = heft_max(window, pixels.first);
        const int64_t end = heft_min(window + pixels.taps, pixels.end);
        strip.span_count = 0;
        for (int64_t pixel = first; pixel < end; pixel++)
            spans[strip.span_count++] =
                (heft_row_piece){pixels.offset + pixel * pixels.stride, pixels.channels};
        spans[0].b_skip = (first - window) * pixels.channels;
        const int64_t offset = view.offset + window * view.pixel_stride;
        strip.c = output->data + offset;
        strip.residual = heft_addend_at(output->residual, offset);
        HEFT_SIMD(multiply_strip)(&strip);
    }
}

static void convolve_panel(const void *argument, const heft_patch_block *at, int64_t column)
{
    const job *work = argument;
    const heft_winograd *self = work->site->state;
    HEFT_SIMD(multiply_positions)(self, &HEFT_SIMD(f32), work->transformed, at, column);
    const heft_patch_output output = HEFT_SIMD(panel_output)(work->site, &work->epilogue, column);
    heft_patch patch = at->first;
    for (int i = 0; i < at->count; i++, heft_next_patch(self, &patch)) {
        if (at->has_outlier[i])
            convolve_directly(work, patch, column, &output);
        else
            store_patch(self, (const float *)at->products + i * self->product_row, patch, output);
    }
}

/* ---- The entry ---- */

/* After the workers' scratch comes the transformed filter, and then any that is not a constant. */
static size_t taps_at(const heft_winograd *self)
{
    return heft_winograd_scratch_bytes(self) + heft_winograd_filter_bytes(self);
}

static heft_status run(const heft_site *site)
{
    const heft_winograd *self = site->state;
    const heft_conv_params *params = site->call.params;
    const heft_matrix_stack stack = HEFT_SIMD(filter_stack)(site->call.inputs[HEFT_CONV_W], 1);
    const int64_t scratch_at = (int64_t)(taps_at(self) / sizeof(float));
    job work = {
        .site = site,
        .taps = HEFT_SIMD(packed_filter)(site, &stack, self->panel_width, scratch_at),
        .transformed = (float *)((char *)site->scratch + heft_winograd_scratch_bytes(self)),
        .epilogue = heft_epilogue_make(1, params->epilogue.activation),
    };
    toom_tap_factors(piece_taps(self), work.factors);
    const int64_t parts = heft_ceil_div(self->shape.channels, TRANSFORMED_CHANNELS);
    heft_share share = {self->threads, site->share.spin_us};
    heft_parallel_for(share, self->panels * self->pieces * parts, transform_taps, &work);
    HEFT_SIMD(run_winograd)(site, (heft_winograd_stages){transform_inputs, convolve_panel, &work});
    return HEFT_OK;
}

static const char *rejects(const heft_site *site)
{
    const char *reason = HEFT_SIMD(conv3d_rejects)(site);
    if (reason)
        return reason;
    heft_conv_shape shape = HEFT_SIMD(conv_shape)(&site->call);
    if (!as_lines(&shape) || shape.x.stride != 1 || shape.x.taps < 2 || shape.x.taps > MAX_TAPS)
        return "the filter is not a line of 2 to 64 taps with a stride of 1";
    return HEFT_SIMD(patches_reject)(&shape);
}

static double estimate(const heft_site *site)
{
    const double transformed_bytes_per_us = 8000;
    heft_winograd self = describe(site);
    double transform_us = (double)heft_winograd_filter_bytes(&self) / transformed_bytes_per_us;
    return HEFT_SIMD(estimate_winograd)(&self) + transform_us / self.threads +
           HEFT_SIMD(filter_packing_us)(site);
}

static int list_tunings(const heft_site *site, heft_tuning tunings[HEFT_MAX_TUNINGS])
{
    heft_winograd usual = describe(site);
    return HEFT_SIMD(winograd_tunings)(&usual, tunings);
}

static heft_status prepare(heft_site *site, heft_weights *weights)
{
    const heft_array *filter = heft_constant_input(site, HEFT_CONV_W);
    if (!filter)
        return HEFT_OK;
    heft_matrix_stack stack = HEFT_SIMD(filter_stack)(filter, 1);
    int width = describe(site).panel_width;
    return HEFT_SIMD(prepare_panels)(site, weights, "simd.filter_panels", filter, &stack, width);
}

static heft_status bind(heft_site *site)
{
    heft_winograd *self = site->state;
    *self = describe(site);
    heft_matrix_stack stack = HEFT_SIMD(filter_stack)(site->call.inputs[HEFT_CONV_W], 1);
    site->scratch_bytes =
        taps_at(self) + (size_t)HEFT_SIMD(filter_scratch)(site, &stack) * sizeof(float);
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(conv_winograd_line) = {
    .engine = "simd",
    .name = "conv_winograd_line",
    .version = 1,
    .flushes_denormals = true,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("Conv", "heft.Conv"), .input = HEFT_F32}),
    .rejects = rejects,
    .input_layout = HEFT_SIMD(conv_input_layout),
    .output_layout = HEFT_SIMD(conv_output_layout),
    .estimate = estimate,
    .knobs = {WINOGRAD_KNOB_NAMES},
    .tunings = list_tunings,
    .prepare = prepare,
    .state_size = sizeof(heft_winograd),
    .bind = bind,
    .run = run,
};
