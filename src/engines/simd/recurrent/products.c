/* RNN, GRU and LSTM as matrix products: one for the inputs of many steps, and one at each step for
 * the whole batch. So the weights are read far less often than by a kernel that takes each sequence
 * alone, and one sequence can use several threads. */
#include <inttypes.h>

#include "engines/simd/gemm/product.h"
#include "engines/simd/recurrent/cell.h"
#include "engines/simd/streaming.h"

enum {
    CHUNK_ROWS = 256, /* of inputs that are multiplied together */
    GATE_COST = 8     /* for one number, relative to copying it */
};

static const double step_overhead_us = 0.3;
static const double least_thread_us = 3;

/* In every matrix, a row is one sequence at one time, and has each gate's sums in turn. */
typedef struct products_state {
    heft_recurrent_form form;
    int64_t gates;
    int64_t size;
    int64_t steps;
    int64_t batch;
    int64_t chunk_steps;
    double step_us;
    heft_product inputs;
    heft_product recurrence; /* of every gate that does not wait for the reset gate */
    heft_product candidate;  /* of the one that does */
} products_state;

static bool resets_first(const products_state *state)
{
    return state->gates == GRU_GATES && !state->form.linear_before_reset;
}

static heft_product describe_product(const products_state *state, const heft_site *site,
                                     int64_t rows, int64_t depth, int64_t gates, heft_row_map map)
{
    int64_t size = state->size;
    heft_product product = {
        .format = &HEFT_SIMD(f32),
        .rows = rows,
        .columns = size,
        .c_stride = state->gates * size,
        .epilogue = heft_epilogue_make(1, (heft_activation){0}),
        .map = map,
        .tap_depth = depth,
        .taps = {1, 1},
        .b_packed = true,
        .batch_rank = 1,
        .batch = {{gates, 0, depth * heft_round_up(size, VEC_WIDTH), size, size}},
    };
    HEFT_SIMD(block_product)(&product, site);
    return product;
}

static void describe(const heft_site *site, products_state *state)
{
    const heft_array *x = site->call.inputs[HEFT_RNN_X];
    state->form = heft_recurrent_form_of(&site->call);
    const int first = state->form.batch_first;
    state->gates = heft_gate_count(&site->call);
    int64_t size = state->size = site->call.inputs[HEFT_RNN_R]->dims[2];
    int64_t batch = state->batch = x->dims[!first];
    state->steps = x->dims[first];
    int64_t chunks = heft_ceil_div(state->steps, heft_max(CHUNK_ROWS / batch, 1));
    state->chunk_steps = heft_ceil_div(state->steps, chunks);
    heft_row_map times = {batch, state->chunk_steps, x->strides[!first], x->strides[first]};
    state->inputs =
        describe_product(state, site, state->chunk_steps * batch, x->dims[2], state->gates, times);

    /* These weights stay in the cache, so a step is quicker than a product would expect. */
    double fmas = (double)(state->gates * size * heft_ceil_div(size, VEC_WIDTH));
    double serial_us = HEFT_SIMD(arithmetic_us)(fmas * fmax((double)batch, heft_lone_row_cost), 0);
    heft_site step = *site;
    step.share.threads = (int)fmax(fmin(serial_us / least_thread_us, site->share.threads), 1);
    state->step_us = serial_us / step.share.threads + step_overhead_us;
    heft_row_map rows = heft_evenly_spaced_rows(size);
    state->recurrence =
        describe_product(state, &step, batch, size, state->gates - resets_first(state), rows);
    state->candidate = describe_product(state, &step, batch, size, 1, rows);
}

/* ---- Running ---- */

/* The progress of all sequences in one direction. */
typedef struct sweep {
    const heft_site *site;
    const products_state *state;
    int64_t direction;
    int64_t time;
    const int32_t *lengths; /* or NULL */
    float *hidden;
    float *cell; /* in a GRU, the hidden state after the reset gate */
    float *from_hidden;
    float *chunk;
    const float *from_input; /* in the chunk */
} sweep;

static int64_t direction_count(const sweep *self)
{
    return self->site->call.inputs[HEFT_RNN_R]->dims[0];
}

/* Where a sequence's state is in the node's inputs and outputs. */
static int64_t state_offset(const sweep *self, int64_t sequence)
{
    const products_state *state = self->state;
    if (state->form.batch_first)
        return (sequence * direction_count(self) + self->direction) * state->size;
    return (self->direction * state->batch + sequence) * state->size;
}

static float *output_row(const sweep *self, int64_t sequence)
{
    const products_state *state = self->state;
    const heft_array *y = heft_output(&self->site->call, HEFT_RNN_Y);
    int64_t directions = direction_count(self);
    int64_t row = state->form.batch_first
                      ? (sequence * state->steps + self->time) * directions + self->direction
                      : (self->time * directions + self->direction) * state->batch + sequence;
    return y ? (float *)y->data + row * state->size : NULL;
}

/* Among the packed weights, and among the biases. */
static int64_t weights_place(int input, int64_t direction)
{
    return 2 * direction + input - HEFT_RNN_W;
}

/* Multiplies by W or R, from one of its gates on, and adds their biases. */
static void multiply(const sweep *self, const heft_product *product, int input, int64_t gate,
                     const float *a, float *c)
{
    const products_state *state = self->state;
    int64_t place = weights_place(input, self->direction);
    int64_t bias = (place * state->gates + gate) * state->size;
    const float *weights = self->site->prepared.packed[place];
    heft_operands operands = {
        .a = a,
        .b = weights + gate * product->batch[0].b,
        .bias = heft_addend_at(heft_addend(&self->site->call, HEFT_RNN_BIAS), bias),
    };
    operands.c = c + gate * state->size;
    HEFT_SIMD(run_product)(product, &operands, self->site->share);
}

/* One vector of one sequence's state. */
typedef struct piece {
    int64_t state; /* these two are offsets */
    int64_t sums;
    int64_t left;
} piece;

VEC_INLINE vec gate_part(const sweep *self, const float *sums, piece at, int64_t gate)
{
    return vec_load_up_to(sums + at.sums + gate * self->state->size, at.left);
}

VEC_INLINE vec gate_sum(const sweep *self, piece at, int64_t gate)
{
    return gate_part(self, self->from_input, at, gate) +
           gate_part(self, self->from_hidden, at, gate);
}

static piece piece_at(const products_state *state, int64_t sequence, int64_t i)
{
    return (piece){sequence * state->size + i, sequence * state->gates * state->size + i,
                   state->size - i};
}

static void apply_resets(const sweep *self)
{
    for (int64_t sequence = 0; sequence < self->state->batch; sequence++) {
        for (int64_t i = 0; i < self->state->size; i += VEC_WIDTH) {
            piece at = piece_at(self->state, sequence, i);
            vec hidden = vec_load_up_to(self->hidden + at.state, at.left);
            vec_store_up_to(self->cell + at.state, vec_gate(gate_sum(self, at, 1)) * hidden,
                            at.left);
        }
    }
}

static vec advance_lstm(const sweep *self, piece at)
{
    const vec sums[] = {gate_sum(self, at, 0), gate_sum(self, at, 1), gate_sum(self, at, 2),
                        gate_sum(self, at, 3)};
    vec cell = vec_load_up_to(self->cell + at.state, at.left);
    vec hidden = heft_lstm_cell(sums, &cell);
    vec_store_up_to(self->cell + at.state, cell, at.left);
    return hidden;
}

static vec advance_gru(const sweep *self, piece at)
{
    vec recurrent = gate_part(self, self->from_hidden, at, 2);
    if (!resets_first(self->state))
        recurrent *= vec_gate(gate_sum(self, at, 1));
    return heft_gru_cell(gate_sum(self, at, 0),
                         gate_part(self, self->from_input, at, 2) + recurrent,
                         vec_load_up_to(self->hidden + at.state, at.left));
}

static vec advance_cell(const sweep *self, piece at)
{
    if (self->state->gates == LSTM_GATES)
        return advance_lstm(self, at);
    if (self->state->gates == GRU_GATES)
        return advance_gru(self, at);
    vec sum = gate_sum(self, at, 0);
    return self->state->form.rectifies ? vec_max(vec_zero(), sum) : vec_tanh(sum);
}

/* Beyond a sequence's length, its state is unchanged and its output is zero. */
static void advance(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const sweep *self = argument;
    const products_state *state = self->state;
    for (int64_t sequence = first; sequence < end; sequence++) {
        bool has_ended = self->lengths && self->time >= self->lengths[sequence];
        for (int64_t i = 0; !has_ended && i < state->size; i += VEC_WIDTH) {
            piece at = piece_at(state, sequence, i);
            vec_store_up_to(self->hidden + at.state, advance_cell(self, at), at.left);
        }
        float *y = output_row(self, sequence);
        if (y && has_ended)
            memset(y, 0, (size_t)state->size * sizeof *y);
        else if (y)
            memcpy(y, self->hidden + sequence * state->size, (size_t)state->size * sizeof *y);
    }
}

/* An empty sequence's state is zero. */
static void load_states(const sweep *self, int input, float *to)
{
    const float *from = heft_addend(&self->site->call, input);
    size_t bytes = (size_t)self->state->size * sizeof *to;
    for (int64_t sequence = 0; sequence < self->state->batch; sequence++, to += self->state->size) {
        if (from && (!self->lengths || self->lengths[sequence] > 0))
            memcpy(to, from + state_offset(self, sequence), bytes);
        else
            memset(to, 0, bytes);
    }
}

static void store_states(const sweep *self, int output, const float *from)
{
    const heft_array *to = heft_output(&self->site->call, output);
    int64_t size = self->state->size;
    for (int64_t sequence = 0; to && sequence < self->state->batch; sequence++)
        memcpy(heft_array_at(to, state_offset(self, sequence)), from + sequence * size,
               (size_t)size * sizeof *from);
}

static void run_direction(sweep *self)
{
    const products_state *state = self->state;
    const heft_array *x = self->site->call.inputs[HEFT_RNN_X];
    bool backwards = state->form.reversed || self->direction == 1;
    int64_t held = -1;
    load_states(self, HEFT_RNN_HIDDEN, self->hidden);
    load_states(self, HEFT_RNN_CELL, self->cell);
    for (int64_t step = 0; step < state->steps; step++) {
        self->time = backwards ? state->steps - 1 - step : step;
        /* The last chunk overlaps the one before, so that all are of one size. */
        int64_t start = heft_min(self->time - self->time % state->chunk_steps,
                                 state->steps - state->chunk_steps);
        if (start != held)
            multiply(self, &state->inputs, HEFT_RNN_W, 0,
                     heft_array_at(x, start * x->strides[state->form.batch_first]), self->chunk);
        held = start;
        self->from_input =
            self->chunk + (self->time - start) * state->batch * state->inputs.c_stride;
        multiply(self, &state->recurrence, HEFT_RNN_R, 0, self->hidden, self->from_hidden);
        if (resets_first(state)) {
            apply_resets(self);
            multiply(self, &state->candidate, HEFT_RNN_R, 2, self->cell, self->from_hidden);
        }
        int64_t cost = GATE_COST * state->size;
        heft_parallel_ranges(self->site->share, state->batch, cost, advance, self);
    }
    store_states(self, HEFT_RNN_Y_HIDDEN, self->hidden);
    store_states(self, HEFT_RNN_Y_CELL, self->cell);
}

static heft_status run(const heft_site *site)
{
    const products_state *state = site->state;
    const heft_array *lengths = heft_optional_input(&site->call, HEFT_RNN_LENGTHS);
    sweep self = {site, state, .lengths = lengths ? lengths->data : NULL, .hidden = site->scratch};
    for (int64_t i = 0; lengths && i < state->batch; i++)
        if (self.lengths[i] < 0 || self.lengths[i] > state->steps)
            return heft_reject(&site->call,
                               "sequence_lens holds %" PRId32 "; expected 0 to %" PRId64,
                               self.lengths[i], state->steps);
    self.cell = self.hidden + state->batch * state->size;
    self.from_hidden = self.cell + state->batch * state->size;
    self.chunk = self.from_hidden + state->batch * state->gates * state->size;
    for (; self.direction < direction_count(&self); self.direction++)
        run_direction(&self);
    return HEFT_OK;
}

/* ---- The entry ---- */

static const char *rejects(const heft_site *site)
{
    const char *reason = HEFT_SIMD(recurrent_rejects)(site);
    if (reason)
        return reason;
    const heft_array *lengths = heft_optional_input(&site->call, HEFT_RNN_LENGTHS);
    if (lengths && lengths->type != HEFT_INT32)
        return "the lengths are not int32";
    return heft_array_count(site->call.inputs[HEFT_RNN_X]) == 0 ? "the input is empty" : NULL;
}

static double estimate(const heft_site *site)
{
    products_state state;
    describe(site, &state);
    double chunks = (double)heft_ceil_div(state.steps, state.chunk_steps);
    double one_way_us =
        chunks * HEFT_SIMD(estimate_product)(&state.inputs) + (double)state.steps * state.step_us;
    return one_way_us * (double)site->call.inputs[HEFT_RNN_R]->dims[0];
}

static heft_status pack_gates(heft_site *site, heft_weights *weights, int input, int64_t direction)
{
    int64_t size = site->call.inputs[HEFT_RNN_R]->dims[2];
    heft_array source = *heft_constant_input(site, input);
    source.data = heft_array_at(&source, direction * source.strides[0]);
    source.dims[0] = 1;
    heft_matrix_stack stack = {
        .first = {source.data, source.dims[2], size, source.strides[2], source.strides[1]},
        .groups = heft_gate_count(&site->call),
        .group_stride = size * source.strides[1],
        .taps = {1, 1},
        .format = &HEFT_SIMD(f32),
    };
    heft_site one = *site;
    int width = HEFT_SIMD(panel_width)(size, 0);
    HEFT_TRY(HEFT_SIMD(prepare_panels)(&one, weights, "simd.gate_panels", &source, &stack, width));
    site->prepared.packed[weights_place(input, direction)] = one.prepared.packed[0];
    return HEFT_OK;
}

static heft_status prepare(heft_site *site, heft_weights *weights)
{
    for (int64_t direction = 0; direction < site->call.inputs[HEFT_RNN_R]->dims[0]; direction++) {
        HEFT_TRY(pack_gates(site, weights, HEFT_RNN_W, direction));
        HEFT_TRY(pack_gates(site, weights, HEFT_RNN_R, direction));
    }
    return HEFT_OK;
}

static heft_status bind(heft_site *site)
{
    products_state *state = site->state;
    describe(site, state);
    int64_t floats = state->batch * state->size * (2 + state->gates * (1 + state->chunk_steps));
    site->scratch_bytes = (size_t)floats * sizeof(float);
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(recurrent_products) = {
    .engine = "simd",
    .name = "recurrent_products",
    .version = 1,
    .flushes_denormals = true,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("LSTM", "GRU", "RNN"), .input = HEFT_F32}),
    .rejects = rejects,
    .input_layout = HEFT_SIMD(recurrent_layout),
    .estimate = estimate,
    .prepare = prepare,
    .state_size = sizeof(products_state),
    .bind = bind,
    .run = run,
};
