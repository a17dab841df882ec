/* LSTM and GRU in their usual forms, with constant weights. Each sequence, in each direction, is a
 * unit of work. Every gate is padded to whole vectors. */
#include "engines/simd/gemm/product.h"
#include "engines/simd/recurrent/cell.h"
#include "engines/simd/streaming.h"

enum {
    PANELS_AT_ONCE = 4
};

typedef struct recurrent_state {
    int64_t gates;
    int64_t size;    /* of the hidden state */
    int64_t vectors; /* in a gate */
    heft_recurrent_form form;
    size_t worker_bytes;
} recurrent_state;

/* The progress of one sequence in one direction. */
typedef struct sweep {
    const recurrent_state *state;
    const vec *recurrence; /* this direction's R */
    vec *hidden;
    vec *cell;
    vec *biases;      /* of W, then of R */
    vec *from_input;  /* each gate's sums, with their biases */
    vec *from_hidden; /* likewise */
} sweep;

const char *HEFT_SIMD(recurrent_rejects)(const heft_site *site)
{
    const heft_call *call = &site->call;
    if (!heft_constant_input(site, HEFT_RNN_W) || !heft_constant_input(site, HEFT_RNN_R))
        return "the weights are not constant";
    if (heft_array_count(call->inputs[HEFT_RNN_W]) == 0)
        return "the weights are empty";
    if (heft_optional_input(call, HEFT_RNN_PEEPHOLES) || !heft_recurrent_form_of(call).usual)
        return "the cell is not the usual one";
    return NULL;
}

static const char *rejects(const heft_site *site)
{
    if (heft_optional_input(&site->call, HEFT_RNN_LENGTHS))
        return "the sequences have their own lengths";
    return HEFT_SIMD(recurrent_rejects)(site);
}

static double estimate(const heft_site *site)
{
    const heft_call *call = &site->call;
    int64_t batch = call->inputs[HEFT_RNN_X]->dims[!heft_recurrent_form_of(call).batch_first];
    int64_t threads = heft_clamp(batch * call->inputs[HEFT_RNN_R]->dims[0], 1, site->share.threads);
    double fmas = heft_call_operations(call) / 2 / VEC_WIDTH;
    return HEFT_SIMD(arithmetic_us)(fmas * heft_lone_row_cost, 0) / (double)threads;
}

heft_layout HEFT_SIMD(recurrent_layout)(const heft_site *site, int input)
{
    (void)site;
    if (input == HEFT_RNN_W || input == HEFT_RNN_R)
        return HEFT_PACKED;
    return input == HEFT_RNN_X ? HEFT_ROWS : HEFT_PLAIN;
}

/* A panel is a vector's worth of a gate's rows, stored column by column. This copies the weights
 * into the panels, or back. */
static void copy_gates(const heft_array *weights, int64_t size, float *panels, bool packs)
{
    int64_t padded = heft_round_up(size, VEC_WIDTH);
    int64_t columns = weights->dims[2];
    for (int64_t row = 0; row < weights->dims[0] * weights->dims[1]; row++) {
        int64_t place = row / size * padded + row % size;
        float *lane = panels + place / VEC_WIDTH * columns * VEC_WIDTH + place % VEC_WIDTH;
        int64_t first = row / weights->dims[1] * weights->strides[0] +
                        row % weights->dims[1] * weights->strides[1];
        for (int64_t k = 0; k < columns; k++) {
            void *weight = heft_array_at(weights, first + k * weights->strides[2]);
            if (packs)
                memcpy(lane + k * VEC_WIDTH, weight, sizeof *lane);
            else
                memcpy(weight, lane + k * VEC_WIDTH, sizeof *lane);
        }
    }
}

static void fill_panels(const heft_packing *packing, void *packed)
{
    memset(packed, 0, packing->bytes);
    copy_gates(packing->source, packing->numbers[1], packed, true);
}

static void restore_gates(const heft_inverse *inverse)
{
    const int64_t *size = inverse->argument;
    copy_gates(&inverse->source, *size, (float *)inverse->packed[0], false);
}

static heft_status prepare(heft_site *site, heft_weights *weights)
{
    int64_t size = site->call.inputs[HEFT_RNN_R]->dims[2];
    for (int input = HEFT_RNN_W; input <= HEFT_RNN_R; input++) {
        const heft_array *source = heft_constant_input(site, input);
        size_t bytes =
            heft_array_bytes(source) / (size_t)size * (size_t)heft_round_up(size, VEC_WIDTH);
        heft_packing packing = {source, "simd.gates", {VEC_WIDTH, size}, bytes, fill_panels};
        const void **packed = &site->prepared.packed[input];
        HEFT_TRY(heft_pack(weights, &packing, packed, site->call.error));
        heft_drop_original(weights,
                           &(heft_inverse){*source, {*packed}, restore_gates, &size, sizeof size});
    }
    return HEFT_OK;
}

static heft_status bind(heft_site *site)
{
    recurrent_state *state = site->state;
    state->gates = heft_gate_count(&site->call);
    state->size = site->call.inputs[HEFT_RNN_R]->dims[2];
    state->vectors = heft_ceil_div(state->size, VEC_WIDTH);
    state->form = heft_recurrent_form_of(&site->call);
    int64_t bytes = (2 + 4 * state->gates) * state->vectors * (int64_t)sizeof(vec); /* of a sweep */
    state->worker_bytes = (size_t)heft_round_up(bytes, HEFT_ALIGNMENT);
    site->scratch_bytes = (size_t)site->share.threads * state->worker_bytes;
    return HEFT_OK;
}

VEC_INLINE void project_panels(vec *to, const vec *bias, const vec *panels, int64_t count,
                               const float *x, int64_t length)
{
    vec sums[PANELS_AT_ONCE];
    VEC_UNROLL
    for (int64_t i = 0; i < count; i++)
        sums[i] = bias[i];
    for (int64_t k = 0; k < length; k++) {
        VEC_UNROLL
        for (int64_t i = 0; i < count; i++)
            sums[i] = vec_fma(panels[i * length + k], vec_broadcast(x[k]), sums[i]);
    }
    VEC_UNROLL
    for (int64_t i = 0; i < count; i++)
        to[i] = sums[i];
}

/* `count` panels times a vector of `length` floats, plus the bias. */
static void project(vec *to, const vec *bias, const vec *panels, int64_t count, const float *x,
                    int64_t length)
{
    int64_t i = 0;
    for (; i + PANELS_AT_ONCE <= count; i += PANELS_AT_ONCE)
        project_panels(to + i, bias + i, panels + i * length, PANELS_AT_ONCE, x, length);
    for (; i < count; i++)
        project_panels(to + i, bias + i, panels + i * length, 1, x, length);
}

/* Fills `from_hidden` for the gates from `first` up to but not including `end`. */
static void recur(const sweep *self, int64_t first, int64_t end, const vec *hidden)
{
    const recurrent_state *state = self->state;
    int64_t start = first * state->vectors;
    project(self->from_hidden + start, self->biases + state->gates * state->vectors + start,
            self->recurrence + start * state->size, (end - first) * state->vectors,
            (const float *)hidden, state->size);
}

VEC_INLINE vec gate_sum(const sweep *self, int64_t gate, int64_t i)
{
    int64_t at = gate * self->state->vectors + i;
    return self->from_input[at] + self->from_hidden[at];
}

static void step_lstm(const sweep *self)
{
    recur(self, 0, LSTM_GATES, self->hidden);
    for (int64_t i = 0; i < self->state->vectors; i++) {
        const vec sums[] = {gate_sum(self, 0, i), gate_sum(self, 1, i), gate_sum(self, 2, i),
                            gate_sum(self, 3, i)};
        self->hidden[i] = heft_lstm_cell(sums, &self->cell[i]);
    }
}

static void step_gru(const sweep *self)
{
    const int64_t vectors = self->state->vectors;
    const bool linear_first = self->state->form.linear_before_reset;
    vec *reset = self->cell; /* which a GRU does not otherwise use */
    recur(self, 0, linear_first ? GRU_GATES : 2, self->hidden);
    for (int64_t i = 0; i < vectors; i++) {
        vec scaled = linear_first ? self->from_hidden[2 * vectors + i] : self->hidden[i];
        reset[i] = vec_gate(gate_sum(self, 1, i)) * scaled;
    }
    if (!linear_first)
        recur(self, 2, GRU_GATES, reset);
    for (int64_t i = 0; i < vectors; i++) {
        vec sum =
            linear_first ? self->from_input[2 * vectors + i] + reset[i] : gate_sum(self, 2, i);
        self->hidden[i] = heft_gru_cell(gate_sum(self, 0, i), sum, self->hidden[i]);
    }
}

/* `size` floats of an input, which are zero if it is absent. */
static void load_padded(vec *to, const heft_call *call, int input, int64_t offset, int64_t size)
{
    const heft_array *from = heft_optional_input(call, input);
    for (int64_t i = 0; i < size; i += VEC_WIDTH)
        *to++ =
            from ? vec_load_up_to((const float *)from->data + offset + i, size - i) : vec_zero();
}

static void store_padded(const vec *from, const heft_call *call, int output, int64_t offset,
                         int64_t size)
{
    const heft_array *to = heft_output(call, output);
    for (int64_t i = 0; to && i < size; i += VEC_WIDTH)
        vec_store_up_to((float *)to->data + offset + i, *from++, size - i);
}

static void run_sequence(const heft_site *site, sweep *self, int64_t sequence, int64_t direction)
{
    const heft_call *call = &site->call;
    const recurrent_state *state = self->state;
    const heft_array *x = call->inputs[HEFT_RNN_X];
    const int first = state->form.batch_first;
    const int64_t size = state->size;
    int64_t steps = x->dims[first];
    int64_t batch = x->dims[!first];
    int64_t directions = call->inputs[HEFT_RNN_R]->dims[0];
    int64_t panels = state->gates * state->vectors;
    int64_t place = first ? sequence * directions + direction : direction * batch + sequence;
    const vec *w = (const vec *)site->prepared.packed[HEFT_RNN_W] + direction * panels * x->dims[2];
    self->recurrence = (const vec *)site->prepared.packed[HEFT_RNN_R] + direction * panels * size;

    for (int64_t gate = 0; gate < 2 * state->gates; gate++)
        load_padded(self->biases + gate * state->vectors, call, HEFT_RNN_BIAS,
                    (2 * state->gates * direction + gate) * size, size);
    load_padded(self->hidden, call, HEFT_RNN_HIDDEN, place * size, size);
    load_padded(self->cell, call, HEFT_RNN_CELL, place * size, size);
    for (int64_t step = 0; step < steps; step++) {
        int64_t time = state->form.reversed || direction == 1 ? steps - 1 - step : step;
        const float *input =
            heft_array_at(x, time * x->strides[first] + sequence * x->strides[!first]);
        project(self->from_input, self->biases, w, panels, input, x->dims[2]);
        if (state->gates == LSTM_GATES)
            step_lstm(self);
        else
            step_gru(self);
        int64_t row = first ? (sequence * steps + time) * directions + direction
                            : time * directions * batch + place;
        store_padded(self->hidden, call, HEFT_RNN_Y, row * size, size);
    }
    store_padded(self->hidden, call, HEFT_RNN_Y_HIDDEN, place * size, size);
    store_padded(self->cell, call, HEFT_RNN_Y_CELL, place * size, size);
}

static void run_sequences(const void *argument, int64_t first, int64_t end, int worker)
{
    const heft_site *site = argument;
    const recurrent_state *state = site->state;
    int64_t panels = state->gates * state->vectors;
    sweep self = {state,
                  .hidden = (vec *)((char *)site->scratch + (size_t)worker * state->worker_bytes)};
    self.cell = self.hidden + state->vectors;
    self.biases = self.cell + state->vectors;
    self.from_input = self.biases + 2 * panels;
    self.from_hidden = self.from_input + panels;
    int64_t batch = site->call.inputs[HEFT_RNN_X]->dims[!state->form.batch_first];
    for (int64_t unit = first; unit < end; unit++)
        run_sequence(site, &self, unit % batch, unit / batch);
}

static heft_status run(const heft_site *site)
{
    const recurrent_state *state = site->state;
    const heft_array *x = site->call.inputs[HEFT_RNN_X];
    int64_t units = x->dims[!state->form.batch_first] * site->call.inputs[HEFT_RNN_R]->dims[0];
    int64_t step_cost = state->gates * state->size * (state->size + x->dims[2]) / 4;
    int64_t steps = x->dims[state->form.batch_first];
    heft_parallel_ranges(site->share, units, steps * step_cost, run_sequences, site);
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(recurrent) = {
    .engine = "simd",
    .name = "recurrent",
    .version = 1,
    .flushes_denormals = true,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("LSTM", "GRU"), .input = HEFT_F32}),
    .rejects = rejects,
    .input_layout = HEFT_SIMD(recurrent_layout),
    .estimate = estimate,
    .prepare = prepare,
    .state_size = sizeof(recurrent_state),
    .bind = bind,
    .run = run,
};
