#include "ops/nn/recurrent.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include "ops/elementwise/activation.h"
#include "ops/families.h"
#include "ops/linalg/rows.h"

typedef enum function_kind {
    SIGMOID,
    TANH,
    RELU,
    AFFINE,
    LEAKY_RELU,
    THRESHOLDED_RELU,
    SCALED_TANH,
    HARD_SIGMOID,
    ELU,
    SOFTSIGN,
    SOFTPLUS,
} function_kind;

static const struct {
    const char *name;
    int arguments;
    float alpha;
    float beta;
} known_functions[] = {
    [SIGMOID] = {"Sigmoid"},
    [TANH] = {"Tanh"},
    [RELU] = {"Relu"},
    [AFFINE] = {"Affine", 2, 1, 0},
    [LEAKY_RELU] = {"LeakyRelu", 1, 0.01F},
    [THRESHOLDED_RELU] = {"ThresholdedRelu", 1, 1},
    [SCALED_TANH] = {"ScaledTanh", 2, 1, 1},
    [HARD_SIGMOID] = {"HardSigmoid", 2, 0.2F, 0.5F},
    [ELU] = {"Elu", 1, 1},
    [SOFTSIGN] = {"Softsign"},
    [SOFTPLUS] = {"Softplus"},
};

typedef struct function {
    function_kind kind;
    double alpha;
    double beta;
} function;

typedef enum direction {
    FORWARD,
    REVERSE,
    BIDIRECTIONAL
} direction;

typedef struct recurrent_params {
    function functions[2][3]; /* f, g and h of each direction */
    direction direction;
    int64_t hidden_size; /* 0 if R alone gives it */
    double clip;
    bool batch_first;
    bool linear_before_reset;
    bool input_forget;
} recurrent_params;

/* One sequence on its way in one direction. */
typedef struct pass {
    const heft_call *call;
    const recurrent_params *params;
    int64_t size;      /* of the hidden state */
    int64_t direction; /* the index into the weights */
    double *input;
    double *hidden;
    double *cell;
    double *gates; /* before a step, the input's share of each, with its bias */
} pass;

typedef struct cell_kind {
    int gates;
    int function_count;
    function_kind defaults[3];
    void (*step)(const pass *self);
} cell_kind;

static const cell_kind *kind_of(const heft_node *node)
{
    return node->op->family_data;
}

static int direction_count(const recurrent_params *params)
{
    return params->direction == BIDIRECTIONAL ? 2 : 1;
}

static heft_status find_function(const char *name, function_kind *kind, heft_error *error)
{
    for (int i = 0; i < HEFT_COUNT(known_functions); i++) {
        *kind = (function_kind)i;
        if (strcasecmp(known_functions[i].name, name) == 0)
            return HEFT_OK;
    }
    heft_error_set(error, HEFT_BAD_MODEL, "an activation is '%s'; expected one of", name);
    for (int i = 0; i < HEFT_COUNT(known_functions); i++)
        heft_error_append(error, "%s %s", i ? "," : "", known_functions[i].name);
    return HEFT_BAD_MODEL;
}

static float take_next(heft_floats *list, float fallback)
{
    if (list->count == 0)
        return fallback;
    list->count--;
    return *list->items++;
}

/* Only a function that has an alpha or a beta takes one from the list. */
static heft_status parse_functions(const heft_node *node, recurrent_params *params,
                                   heft_error *error)
{
    const cell_kind *cell = kind_of(node);
    heft_strings names = heft_attr_strings(node, "activations");
    heft_floats alphas = heft_attr_floats(node, "activation_alpha");
    heft_floats betas = heft_attr_floats(node, "activation_beta");
    int needed = direction_count(params) * cell->function_count;
    if (names.count > 0 && names.count < needed)
        return heft_fail(error, HEFT_BAD_MODEL, "it has %" PRId64 " activations; expected %d",
                         names.count, needed);
    for (int i = 0; i < needed; i++) {
        function *f = &params->functions[i / cell->function_count][i % cell->function_count];
        f->kind = cell->defaults[i % cell->function_count];
        if (names.count > 0)
            HEFT_TRY(find_function(names.items[i], &f->kind, error));
        if (known_functions[f->kind].arguments > 0)
            f->alpha = take_next(&alphas, known_functions[f->kind].alpha);
        if (known_functions[f->kind].arguments > 1)
            f->beta = take_next(&betas, known_functions[f->kind].beta);
    }
    return HEFT_OK;
}

static heft_status parse(const heft_node *node, void *memory, heft_error *error)
{
    static const char *const directions[] = {"forward", "reverse", "bidirectional", NULL};
    recurrent_params *params = memory;
    int choice;
    HEFT_TRY(heft_attr_choice(node, "direction", directions, &choice, error));
    params->direction = (direction)choice;
    params->hidden_size = heft_attr_int(node, "hidden_size", 0);
    params->clip = heft_attr_float(node, "clip", INFINITY);
    params->batch_first = heft_attr_int(node, "layout", 0) != 0;
    params->linear_before_reset = heft_attr_int(node, "linear_before_reset", 0) != 0;
    params->input_forget = heft_attr_int(node, "input_forget", 0) != 0;
    if (!(params->clip > 0))
        return heft_fail(error, HEFT_BAD_MODEL, "clip is %g; expected more than 0", params->clip);
    return parse_functions(node, params, error);
}

heft_recurrent_form heft_recurrent_form_of(const heft_call *call)
{
    const recurrent_params *params = call->params;
    const cell_kind *cell = kind_of(call->node);
    bool usual = isinf(params->clip) && !params->input_forget;
    bool rectifies = cell->gates == 1 && params->functions[0][0].kind == RELU;
    for (int way = 0; way < direction_count(params); way++)
        for (int i = 0; i < cell->function_count; i++)
            usual &= params->functions[way][i].kind == (rectifies ? RELU : cell->defaults[i]);
    return (heft_recurrent_form){params->batch_first, params->direction == REVERSE,
                                 params->linear_before_reset, usual, rectifies};
}

static heft_status expect_optional(const heft_call *call, int input, int rank, const int64_t *dims)
{
    return heft_optional_input(call, input) ? heft_expect_shape(call, input, rank, dims) : HEFT_OK;
}

static heft_status check_weights(const heft_call *call)
{
    const recurrent_params *params = call->params;
    int64_t size = call->inputs[HEFT_RNN_R]->dims[2];
    if (params->hidden_size != 0 && params->hidden_size != size)
        return heft_reject(call, "R has shape %s; expected a hidden size of %" PRId64,
                           heft_shape_text(call->inputs[HEFT_RNN_R]).text, params->hidden_size);
    int64_t directions = direction_count(params);
    int64_t rows = kind_of(call->node)->gates * size;
    int64_t features = call->inputs[HEFT_RNN_X]->dims[2];
    HEFT_TRY(heft_expect_shape(call, HEFT_RNN_W, 3, (int64_t[]){directions, rows, features}));
    HEFT_TRY(heft_expect_shape(call, HEFT_RNN_R, 3, (int64_t[]){directions, rows, size}));
    HEFT_TRY(expect_optional(call, HEFT_RNN_BIAS, 2, (int64_t[]){directions, 2 * rows}));
    return expect_optional(call, HEFT_RNN_PEEPHOLES, 2, (int64_t[]){directions, 3 * size});
}

static heft_status infer(const heft_call *call)
{
    const recurrent_params *params = call->params;
    HEFT_TRY(heft_expect_rank(call, HEFT_RNN_X, 3, 3));
    HEFT_TRY(heft_expect_rank(call, HEFT_RNN_R, 3, 3));
    HEFT_TRY(check_weights(call));

    int first = params->batch_first;
    int64_t steps = call->inputs[HEFT_RNN_X]->dims[first];
    int64_t batch = call->inputs[HEFT_RNN_X]->dims[!first];
    int64_t directions = direction_count(params);
    int64_t size = call->inputs[HEFT_RNN_R]->dims[2];
    const int64_t states[2][3] = {{directions, batch, size}, {batch, directions, size}};
    const int64_t ys[2][4] = {{steps, directions, batch, size}, {batch, steps, directions, size}};
    HEFT_TRY(expect_optional(call, HEFT_RNN_LENGTHS, 1, &batch));
    HEFT_TRY(expect_optional(call, HEFT_RNN_HIDDEN, 3, states[first]));
    HEFT_TRY(expect_optional(call, HEFT_RNN_CELL, 3, states[first]));
    if (heft_output(call, HEFT_RNN_Y))
        heft_set_shape(call->outputs[HEFT_RNN_Y], 4, ys[first]);
    for (int i = HEFT_RNN_Y_HIDDEN; i <= HEFT_RNN_Y_CELL; i++)
        if (heft_output(call, i))
            heft_set_shape(call->outputs[i], 3, states[first]);
    return HEFT_OK;
}

static double operations(const heft_call *call)
{
    int64_t weights =
        heft_array_count(call->inputs[HEFT_RNN_W]) + heft_array_count(call->inputs[HEFT_RNN_R]);
    return 2.0 * (double)weights * (double)heft_dims_product(call->inputs[HEFT_RNN_X], 0, 2);
}

static double apply(const function *f, double x)
{
    switch (f->kind) {
    case SIGMOID:
        return 1 / (1 + exp(-x));
    case TANH:
        return tanh(x);
    case RELU:
        return x < 0 ? 0 : x;
    case AFFINE:
        return f->alpha * x + f->beta;
    case LEAKY_RELU:
        return x < 0 ? f->alpha * x : x;
    case THRESHOLDED_RELU:
        return x > f->alpha ? x : 0;
    case SCALED_TANH:
        return f->alpha * tanh(f->beta * x);
    case HARD_SIGMOID:
        return heft_activate((heft_activation){HEFT_ACT_CLIP, 0, 1}, f->alpha * x + f->beta);
    case ELU:
        return x < 0 ? f->alpha * expm1(x) : x;
    case SOFTSIGN:
        return x / (1 + fabs(x));
    default:
        return fmax(x, 0) + log1p(exp(-fabs(x)));
    }
}

/* Clips a gate's sum, and applies the direction's function f (0) or g (1). */
static double activate(const pass *self, int which, double sum)
{
    double clip = self->params->clip;
    if (fabs(sum) > clip)
        sum = copysign(clip, sum);
    return apply(&self->params->functions[self->direction][which], sum);
}

/* A row of W or R times a vector, plus that row's bias. */
static double project(const pass *self, int input, int64_t row, const double *vector)
{
    const heft_array *weights = self->call->inputs[input];
    const heft_array *bias = heft_optional_input(self->call, HEFT_RNN_BIAS);
    int64_t rows = weights->dims[1];
    int64_t length = weights->dims[2];
    double sum = heft_row_dot(vector, weights, (self->direction * rows + row) * length, length);
    return bias ? sum + heft_get(bias, (2 * self->direction + input - HEFT_RNN_W) * rows + row)
                : sum;
}

static void add_recurrence(const pass *self, int gates)
{
    for (int64_t row = 0; row < gates * self->size; row++)
        self->gates[row] += project(self, HEFT_RNN_R, row, self->hidden);
}

static void step_rnn(const pass *self)
{
    add_recurrence(self, 1);
    for (int64_t j = 0; j < self->size; j++)
        self->hidden[j] = activate(self, 0, self->gates[j]);
}

static void step_gru(const pass *self)
{
    int64_t size = self->size;
    bool linear_first = self->params->linear_before_reset;
    double *update = self->gates;
    double *reset = update + size;
    double *candidate = reset + size;
    add_recurrence(self, 2);
    for (int64_t j = 0; j < size; j++)
        reset[j] = activate(self, 0, reset[j]) * (linear_first ? 1 : self->hidden[j]);
    for (int64_t j = 0; j < size; j++)
        candidate[j] += linear_first
                            ? reset[j] * project(self, HEFT_RNN_R, 2 * size + j, self->hidden)
                            : project(self, HEFT_RNN_R, 2 * size + j, reset);
    for (int64_t j = 0; j < size; j++) {
        double kept = activate(self, 0, update[j]);
        self->hidden[j] = (1 - kept) * activate(self, 1, candidate[j]) + kept * self->hidden[j];
    }
}

enum {
    GATE_INPUT,
    GATE_OUTPUT,
    GATE_FORGET,
    GATE_CELL
};

static double lstm_gate(const pass *self, int gate, int64_t j)
{
    const heft_array *peepholes = heft_optional_input(self->call, HEFT_RNN_PEEPHOLES);
    double sum = self->gates[gate * self->size + j];
    if (peepholes)
        sum += heft_get(peepholes, (3 * self->direction + gate) * self->size + j) * self->cell[j];
    return activate(self, 0, sum);
}

static void step_lstm(const pass *self)
{
    const function *squash = &self->params->functions[self->direction][2];
    add_recurrence(self, 4);
    for (int64_t j = 0; j < self->size; j++) {
        double input = lstm_gate(self, GATE_INPUT, j);
        double forget = self->params->input_forget ? 1 - input : lstm_gate(self, GATE_FORGET, j);
        double candidate = activate(self, 1, self->gates[GATE_CELL * self->size + j]);
        self->cell[j] = forget * self->cell[j] + input * candidate;
        self->hidden[j] = lstm_gate(self, GATE_OUTPUT, j) * apply(squash, self->cell[j]);
    }
}

/* Where a sequence's state lies in the initial and final states. */
static int64_t state_offset(const pass *self, const heft_array *states, int64_t sequence)
{
    int first = self->params->batch_first;
    return self->direction * states->strides[first] + sequence * states->strides[!first];
}

static void load_state(const pass *self, int input, int64_t sequence, double *state)
{
    const heft_array *initial = heft_optional_input(self->call, input);
    if (initial)
        heft_row_load(state, initial, state_offset(self, initial, sequence), self->size);
    else
        memset(state, 0, (size_t)self->size * sizeof *state);
}

static void store_state(const pass *self, int output, int64_t sequence, const double *state)
{
    const heft_array *final = heft_output(self->call, output);
    if (final)
        heft_row_store(state, final, state_offset(self, final, sequence), self->size);
}

static void run_sequence(const pass *self, int64_t sequence, int64_t length)
{
    const cell_kind *cell = kind_of(self->call->node);
    const heft_array *x = self->call->inputs[HEFT_RNN_X];
    const heft_array *y = heft_output(self->call, HEFT_RNN_Y);
    int first = self->params->batch_first;
    bool backwards = self->params->direction == REVERSE || self->direction == 1;
    load_state(self, HEFT_RNN_HIDDEN, sequence, self->hidden);
    load_state(self, HEFT_RNN_CELL, sequence, self->cell);
    for (int64_t step = 0; step < length; step++) {
        int64_t time = backwards ? length - 1 - step : step;
        heft_row_load(self->input, x, time * x->strides[first] + sequence * x->strides[!first],
                      x->dims[2]);
        for (int64_t row = 0; row < cell->gates * self->size; row++)
            self->gates[row] = project(self, HEFT_RNN_W, row, self->input);
        cell->step(self);
        if (y)
            heft_row_store(self->hidden, y,
                           time * y->strides[first] + self->direction * y->strides[first + 1] +
                               sequence * y->strides[first ? 0 : 2],
                           self->size);
    }
    store_state(self, HEFT_RNN_Y_HIDDEN, sequence, self->hidden);
    store_state(self, HEFT_RNN_Y_CELL, sequence, self->cell);
}

/* Whatever lies beyond a sequence's length is zero, as is the state of an empty sequence. */
static void clear_outputs(const heft_call *call)
{
    for (int i = 0; i < call->output_count; i++)
        if (call->outputs[i] && heft_array_count(call->outputs[i]) > 0)
            memset(call->outputs[i]->data, 0, heft_array_bytes(call->outputs[i]));
}

static heft_status reference(const heft_call *call)
{
    const recurrent_params *params = call->params;
    const heft_array *x = call->inputs[HEFT_RNN_X];
    const heft_array *lengths = heft_optional_input(call, HEFT_RNN_LENGTHS);
    pass self = {call, params, call->inputs[HEFT_RNN_R]->dims[2]};
    int64_t rows = call->inputs[HEFT_RNN_R]->dims[1];
    self.input = heft_scratch(call, x->dims[2] + 2 * self.size + rows, sizeof(double));
    if (!self.input)
        return HEFT_OUT_OF_MEMORY;
    self.hidden = self.input + x->dims[2];
    self.cell = self.hidden + self.size;
    self.gates = self.cell + self.size;
    if (lengths)
        clear_outputs(call);

    int64_t steps = x->dims[params->batch_first];
    for (int64_t sequence = 0; sequence < x->dims[!params->batch_first]; sequence++) {
        int64_t length = lengths ? heft_get_int(lengths, sequence) : steps;
        if (length < 0 || length > steps)
            return heft_reject(call, "sequence_lens holds %" PRId64 "; expected 0 to %" PRId64,
                               length, steps);
        if (lengths && length == 0)
            continue;
        for (self.direction = 0; self.direction < direction_count(params); self.direction++)
            run_sequence(&self, sequence, length);
    }
    return HEFT_OK;
}

static const cell_kind rnn = {1, 1, {TANH}, step_rnn};
static const cell_kind gru = {3, 2, {SIGMOID, TANH}, step_gru};
static const cell_kind lstm = {4, 3, {SIGMOID, TANH, TANH}, step_lstm};

#define RECURRENT(max_inputs, max_outputs, cell, own_integer)                                      \
    {3, max_inputs}, {0, max_outputs},                                                             \
        .same_type = ~HEFT_BIT(HEFT_RNN_LENGTHS), .params_size = sizeof(recurrent_params),         \
        .parse = parse, .infer = infer, .reference = reference, .operations = operations,          \
        .weight_inputs = HEFT_BIT(HEFT_RNN_W) | HEFT_BIT(HEFT_RNN_R), .family_data = &(cell),      \
        .attributes = {.integer = "hidden_size layout output_sequence " own_integer,               \
                       .real = "clip",                                                             \
                       .string = "direction",                                                      \
                       .reals = "activation_alpha activation_beta",                                \
                       .strings = "activations"}

const heft_op heft_recurrent_ops[] = {
    {"RNN", RECURRENT(6, 2, rnn, "")},
    {"GRU", RECURRENT(6, 2, gru, "linear_before_reset")},
    {"LSTM", RECURRENT(8, 3, lstm, "input_forget")},
    {NULL},
};
