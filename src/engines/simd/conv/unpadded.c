/* Convolution, forward or transposed, in up to three dimensions, channels-last. It reads the input
 * where it lies, and multiplies only by the taps that fall inside it.
 *
 * A task takes a block of the output and a panel of filters, in passes over the depth. One segment
 * of each axis makes a *box*, whose outputs all have the same taps. Each line of a box is a strip.
 */
#include <assert.h>

#include "engines/simd/conv/segments.h"
#include "engines/simd/gemm/product.h"

enum {
    AXES = 4, /* images, z, y and x */
    X = AXES - 1,
    MAX_SPANS = 256,
    MAX_PASS_DEPTH = 1024,
    BLOCK_PIXELS = 384, /* in each phase */
    FEWEST_BLOCK_PIXELS = 48
};

typedef struct unpadded_state {
    heft_window_axis axes[AXES];
    int64_t input_strides[AXES];
    int64_t output_strides[AXES];
    bool is_transposed;
    heft_epilogue epilogue;

    int64_t groups;
    int64_t channels; /* of a group, as are the filters, the depth and the panels */
    int64_t filters;
    int64_t depth;
    int64_t pass_depth;
    int panel_width;
    int64_t panels;

    int threads;
    int64_t block[AXES];
    int64_t blocks;
    bool output_is_large;
} unpadded_state;

/* ---- Dividing the work ---- */

static int64_t phases_of(const unpadded_state *state, int axis)
{
    const heft_window_axis *window = &state->axes[axis];
    return state->is_transposed ? heft_min(window->stride, window->output) : 1;
}

static double serial_us(const unpadded_state *state)
{
    const double row_cost = 8;    /* of finishing a vector of outputs, in multiply-adds */
    const double line_cost = 1.5; /* of a short strip, in rows */
    const double tap_cost = 8;    /* of listing a tap of a box */
    double outputs = 1;
    double pairs = 1; /* of an output and a tap */
    double box_taps = 1;
    double longest = 1;
    for (int axis = 0; axis < AXES; axis++) {
        const heft_window_axis *window = &state->axes[axis];
        heft_segment_walk walk = {window, state->is_transposed, 0, window->output};
        double axis_pairs = 0;
        double axis_taps = 0;
        for (heft_segment segment; HEFT_SIMD(next_segment)(&walk, &segment);) {
            axis_pairs += (double)segment.outputs * (double)segment.taps;
            axis_taps += (double)segment.taps;
        }
        outputs *= (double)window->output;
        pairs *= axis_pairs;
        box_taps *= axis_taps;
        longest = fmax(longest, axis_pairs / fmax(axis_taps, 1));
    }
    double vectors = (double)(state->groups * heft_ceil_div(state->filters, VEC_WIDTH));
    double passes = (double)heft_ceil_div(state->depth, state->pass_depth);
    double steps = pairs * (double)state->channels * (1 + line_cost / longest);
    double listing = box_taps * passes * (double)(state->groups * state->panels) * tap_cost;
    return HEFT_SIMD(arithmetic_us)((steps + outputs * row_cost) * vectors + listing,
                                    (double)state->depth * vectors * sizeof(vec));
}

/* Blocks take in whole lines, then whole planes and images, as far as the pixels allow. */
static void size_blocks(unpadded_state *state, int64_t pixels)
{
    state->blocks = 1;
    for (int axis = X; axis >= 0; axis--) {
        const int64_t outputs = state->axes[axis].output;
        const int64_t phases = phases_of(state, axis);
        const int64_t length = heft_ceil_div(outputs, phases);
        const int64_t part = heft_ceil_div(length, heft_ceil_div(length, pixels));
        state->block[axis] = part * phases;
        state->blocks *= heft_ceil_div(outputs, state->block[axis]);
        pixels = heft_max(pixels / length, 1);
    }
}

static void choose_blocks(unpadded_state *state, int64_t asked)
{
    int64_t pixels = asked > 0 ? asked : BLOCK_PIXELS;
    size_blocks(state, pixels);
    while (asked <= 0 && pixels > FEWEST_BLOCK_PIXELS &&
           !heft_shares_evenly(state->blocks * state->groups * state->panels, state->threads)) {
        pixels /= 2;
        size_blocks(state, pixels);
    }
}

static void set_strides(unpadded_state *state)
{
    int64_t input = state->groups * state->channels;
    int64_t output = state->groups * state->filters;
    for (int axis = X; axis >= 0; axis--) {
        state->input_strides[axis] = input;
        state->output_strides[axis] = output;
        input *= state->axes[axis].input;
        output *= state->axes[axis].output;
    }
    state->output_is_large = (size_t)output * sizeof(float) > heft_cpu_info()->l2_bytes;
}

static unpadded_state describe(const heft_site *site)
{
    const heft_conv_params *params = site->call.params;
    const int *knobs = site->tuning.knobs;
    const heft_conv_shape shape = HEFT_SIMD(conv_shape)(&site->call);
    const heft_window_axis images = {shape.images, shape.images, 1, 1, 1};
    unpadded_state state = {
        .axes = {images, shape.z, shape.y, shape.x},
        .is_transposed = site->call.node->op->product->kind == HEFT_TRANSPOSED_CONVOLUTION,
        .epilogue = heft_epilogue_make(1, params->epilogue.activation),
        .groups = shape.groups,
        .channels = shape.channels / shape.groups,
        .filters = shape.filters / shape.groups,
    };
    set_strides(&state);
    state.depth = heft_conv_taps(&shape) * state.channels;
    /* A pass may start in the middle of a tap. */
    int64_t deepest = heft_min(MAX_PASS_DEPTH, (MAX_SPANS - 1) * state.channels);
    state.pass_depth = heft_ceil_div(state.depth, heft_ceil_div(state.depth, deepest));
    if (state.channels <= deepest)
        state.pass_depth = heft_min(heft_round_up(state.pass_depth, state.channels),
                                    deepest - deepest % state.channels);
    state.panel_width = HEFT_SIMD(panel_width)(state.filters, knobs[PRODUCT_KNOB_VECTORS]);
    state.panels = heft_ceil_div(state.filters, state.panel_width);
    state.threads = HEFT_SIMD(threads_for)(site, serial_us(&state));
    choose_blocks(&state, knobs[PRODUCT_KNOB_ROWS]);
    return state;
}

/* ---- Running ---- */

typedef struct job {
    const unpadded_state *state;
    heft_operands operands;
} job;

/* One pass of a task. The operands are at the task's group and panel. */
typedef struct pass {
    const unpadded_state *state;
    heft_operands operands;
    int columns;
    int64_t first_outputs[AXES];
    int64_t start; /* in the depth */
    int64_t end;
    heft_segment box[AXES];
} pass;

/* What a pass has of a box's taps. */
typedef struct span_list {
    heft_row_piece spans[MAX_SPANS];
    int count;
    int64_t b_row; /* after the last span */
    bool has_earlier_taps;
    bool has_later_taps;
} span_list;

static void add_tap(const pass *self, int64_t tap, int64_t offset, span_list *list)
{
    const int64_t row = tap * self->state->channels;
    const int64_t first = heft_max(row, self->start);
    const int64_t end = heft_min(row + self->state->channels, self->end);
    list->has_earlier_taps |= row < self->start;
    list->has_later_taps |= row + self->state->channels > self->end;
    if (first >= end)
        return;
    const heft_row_piece span = {offset + first - row, end - first, first - list->b_row};
    heft_row_piece *last = list->count > 0 ? &list->spans[list->count - 1] : NULL;
    list->b_row = end;
    if (last && span.b_skip == 0 && span.offset == last->offset + last->length) {
        last->length += span.length;
        return;
    }
    assert(list->count < MAX_SPANS);
    list->spans[list->count++] = span;
}

static void list_spans(const pass *self, span_list *list)
{
    const unpadded_state *state = self->state;
    const heft_segment *z = &self->box[X - 2];
    const heft_segment *y = &self->box[X - 1];
    const heft_segment *x = &self->box[X];
    list->count = 0;
    list->b_row = self->start;
    list->has_earlier_taps = list->has_later_taps = false;
    for (int64_t i = 0; i < z->taps; i++) {
        for (int64_t j = 0; j < y->taps; j++) {
            int64_t line = (z->tap + i * z->tap_step) * state->axes[X - 1].taps;
            line += y->tap + j * y->tap_step;
            int64_t offset = i * z->dilation * state->input_strides[X - 2] +
                             j * y->dilation * state->input_strides[X - 1];
            for (int64_t k = 0; k < x->taps; k++)
                add_tap(self, line * state->axes[X].taps + x->tap + k * x->tap_step,
                        offset + k * x->dilation * state->input_strides[X], list);
        }
    }
}

/* The innermost axis that fills tiles well, or else the longest. */
static int choose_strip_axis(const heft_segment box[AXES])
{
    int chosen = X;
    for (int axis = X - 1; axis >= 0 && box[chosen].outputs <= TILE_MAX_ROWS; axis--)
        if (box[axis].outputs > box[chosen].outputs)
            chosen = axis;
    return chosen;
}

/* `strip` lacks only its place. */
static void multiply_lines(const pass *self, heft_strip strip, int along, bool is_first)
{
    const unpadded_state *state = self->state;
    const heft_operands *operands = &self->operands;
    int64_t index[AXES] = {0};
    for (int moved = 0; moved >= 0;) {
        int64_t input = 0;
        int64_t output = 0;
        for (int axis = 0; axis < AXES; axis++) {
            const heft_segment *segment = &self->box[axis];
            input += (segment->input + index[axis] * segment->stride) * state->input_strides[axis];
            output += (segment->output + index[axis] * segment->output_step) *
                      state->output_strides[axis];
        }
        strip.a = operands->a + input;
        strip.c = operands->c + output;
        strip.residual = is_first ? heft_addend_at(operands->residual, output) : strip.c;
        HEFT_SIMD(multiply_strip)(&strip);

        for (moved = X; moved >= 0; index[moved--] = 0)
            if (moved != along && ++index[moved] < self->box[moved].outputs)
                break;
    }
}

static void multiply_box(const pass *self)
{
    const unpadded_state *state = self->state;
    span_list list;
    list_spans(self, &list);
    /* A box without any taps gets its epilogue in the first pass. */
    if (list.count == 0 && (self->start > 0 || list.has_later_taps))
        return;

    const int along = choose_strip_axis(self->box);
    const heft_segment *line = &self->box[along];
    const heft_row_map map = heft_evenly_spaced_rows(line->stride * state->input_strides[along]);
    const heft_epilogue nothing = heft_epilogue_make(1, (heft_activation){0});
    const int64_t width = heft_round_up(self->columns, VEC_WIDTH);
    const bool is_first = !list.has_earlier_taps;
    const heft_strip strip = {
        .format = &HEFT_SIMD(f32),
        .map = &map,
        .rows = (int)line->outputs,
        .spans = list.spans,
        .span_count = list.count,
        .b = self->operands.b + self->start * width,
        .b_stride = width,
        .columns = self->columns,
        .c_stride = line->output_step * state->output_strides[along],
        .bias = is_first ? self->operands.bias : NULL,
        .epilogue = list.has_later_taps ? &nothing : &state->epilogue,
        .next_b = self->operands.b + self->end * width,
        .fetch_c = is_first && state->output_is_large,
    };
    multiply_lines(self, strip, along, is_first);
}

/* Each box that has the segments so far chosen for the axes before this one. */
static void multiply_boxes(pass *self, int axis)
{
    const unpadded_state *state = self->state;
    const int64_t first = self->first_outputs[axis];
    const int64_t end = heft_min(first + state->block[axis], state->axes[axis].output);
    heft_segment_walk walk = {&state->axes[axis], state->is_transposed, first, end};
    while (HEFT_SIMD(next_segment)(&walk, &self->box[axis])) {
        if (axis == X)
            multiply_box(self);
        else
            multiply_boxes(self, axis + 1);
    }
}

static void run_task(void *argument, int64_t index, int worker)
{
    (void)worker;
    const job *work = argument;
    const unpadded_state *state = work->state;
    const int64_t column = index % state->panels * state->panel_width;
    const int64_t group = index / state->panels % state->groups;
    const int64_t filter = group * state->filters + column;
    pass self = {state, work->operands};
    self.columns = (int)heft_min(state->panel_width, state->filters - column);
    self.operands.a += group * state->channels;
    self.operands.b += (group * heft_round_up(state->filters, VEC_WIDTH) + column) * state->depth;
    self.operands.c += filter;
    self.operands.bias = heft_addend_at(work->operands.bias, filter);
    self.operands.residual = heft_addend_at(work->operands.residual, filter);

    int64_t block = index / state->panels / state->groups;
    for (int axis = X; axis >= 0; axis--) {
        int64_t blocks = heft_ceil_div(state->axes[axis].output, state->block[axis]);
        self.first_outputs[axis] = block % blocks * state->block[axis];
        block /= blocks;
    }
    for (; self.start < state->depth; self.start = self.end) {
        self.end = heft_min(self.start + state->pass_depth, state->depth);
        multiply_boxes(&self, 0);
    }
}

/* ---- The entry ---- */

/* A transposed filter has its input channels first, and its groups along those. */
static heft_matrix_stack stack_of(const unpadded_state *state, const heft_array *filter)
{
    heft_matrix_stack stack = HEFT_SIMD(filter_stack)(filter, state->groups);
    const heft_matrix first = stack.first;
    if (state->is_transposed)
        stack.first = (heft_matrix){first.data, first.columns, first.depth, first.column_stride,
                                    first.depth_stride};
    return stack;
}

static const char *rejects(const heft_site *site)
{
    const char *reason = HEFT_SIMD(conv3d_rejects)(site);
    if (reason)
        return reason;
    heft_conv_shape shape = HEFT_SIMD(conv_shape)(&site->call);
    if (site->call.node->op->product->kind == HEFT_TRANSPOSED_CONVOLUTION) {
        const int64_t most_phases = 4096; /* planning walks through each */
        int64_t phases = heft_max(heft_max(shape.x.stride, shape.y.stride), shape.z.stride);
        return phases > most_phases ? "a stride is too long" : NULL;
    }
    if (site->call.inputs[HEFT_CONV_X]->rank == 5)
        return NULL;
    bool has_padding = heft_reads_padding(&shape.y) || heft_reads_padding(&shape.x);
    return has_padding ? NULL : "there is no padding to skip";
}

static double estimate(const heft_site *site)
{
    unpadded_state state = describe(site);
    return serial_us(&state) / state.threads + HEFT_SIMD(filter_packing_us)(site);
}

static int list_tunings(const heft_site *site, heft_tuning tunings[HEFT_MAX_TUNINGS])
{
    unpadded_state usual = describe(site);
    int count = 0;
    if (usual.panel_width > 2 * VEC_WIDTH)
        count = heft_add_tuning(tunings, count, PRODUCT_KNOB_VECTORS, 2);
    if (usual.blocks > 1)
        count = heft_add_tuning(tunings, count, PRODUCT_KNOB_ROWS, BLOCK_PIXELS / 4);
    return count;
}

static heft_status prepare(heft_site *site, heft_weights *weights)
{
    const heft_array *filter = heft_constant_input(site, HEFT_CONV_W);
    if (!filter)
        return HEFT_OK;
    unpadded_state state = describe(site);
    heft_matrix_stack stack = stack_of(&state, filter);
    const char *name = state.is_transposed ? "simd.transposed_tap_panels" : "simd.filter_panels";
    return HEFT_SIMD(prepare_panels)(site, weights, name, filter, &stack, state.panel_width);
}

static heft_status bind(heft_site *site)
{
    unpadded_state *state = site->state;
    *state = describe(site);
    heft_matrix_stack stack = stack_of(state, site->call.inputs[HEFT_CONV_W]);
    site->scratch_bytes = (size_t)HEFT_SIMD(filter_scratch)(site, &stack) * sizeof(float);
    return HEFT_OK;
}

static heft_status run(const heft_site *site)
{
    const unpadded_state *state = site->state;
    const heft_call *call = &site->call;
    heft_matrix_stack stack = stack_of(state, call->inputs[HEFT_CONV_W]);
    heft_operands operands = {
        .a = call->inputs[HEFT_CONV_X]->data,
        .b = HEFT_SIMD(packed_filter)(site, &stack, state->panel_width, 0),
        .bias = heft_addend(call, HEFT_CONV_BIAS),
        .residual = heft_addend(call, HEFT_CONV_RESIDUAL),
        .c = call->outputs[0]->data,
    };
    heft_share share = {state->threads, site->share.spin_us};
    int64_t tasks = state->blocks * state->groups * state->panels;
    heft_parallel_for(share, tasks, run_task, &(job){state, operands});
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(conv_unpadded) = {
    .engine = "simd",
    .name = "conv_unpadded",
    .version = 1,
    .flushes_denormals = true,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("Conv", "heft.Conv", "ConvTranspose"),
                                   .input = HEFT_F32}),
    .rejects = rejects,
    .input_layout = HEFT_SIMD(conv_input_layout),
    .output_layout = HEFT_SIMD(conv_output_layout),
    .estimate = estimate,
    .knobs = {"vectors", "rows", "threads"},
    .tunings = list_tunings,
    .prepare = prepare,
    .state_size = sizeof(unpadded_state),
    .bind = bind,
    .run = run,
};
