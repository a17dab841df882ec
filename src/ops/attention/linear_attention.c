/* LinearAttention and CausalConvWithState: the layers of models that carry a state of fixed size
 * in place of a growing cache. */
#include "ops/attention/linear_attention.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "graph/build.h"
#include "ops/attention/attention.h"
#include "ops/families.h"
#include "ops/linalg/rows.h"

static heft_status parse_linear(const heft_node *node, void *memory, heft_error *error)
{
    static const char *const rules[] = {"gated_delta", "gated", "delta", "linear", NULL};
    heft_linear_attention_params *params = memory;
    params->scale = heft_attr_float(node, "scale", 0);
    HEFT_TRY(heft_attr_heads(node, "q_num_heads", true, &params->heads, error));
    HEFT_TRY(heft_attr_heads(node, "kv_num_heads", true, &params->key_heads, error));
    if (params->heads % params->key_heads != 0)
        return heft_fail(error, HEFT_BAD_MODEL, "q_num_heads must be a multiple of kv_num_heads");
    HEFT_TRY(heft_attr_heads(node, "v_num_heads", false, &params->value_heads, error));
    if (params->value_heads == 0)
        params->value_heads = params->key_heads;
    else if (params->heads != params->key_heads || params->value_heads % params->key_heads != 0)
        return heft_fail(error, HEFT_BAD_MODEL,
                         "v_num_heads must be a multiple of kv_num_heads, which must then equal "
                         "q_num_heads");

    int rule;
    HEFT_TRY(heft_attr_choice(node, "update_rule", rules, &rule, error));
    bool gated = strstr(rules[rule], "gated") != NULL;
    bool delta = strstr(rules[rule], "delta") != NULL;
    if (gated == !heft_node_input(node, HEFT_LINEAR_DECAY) ||
        delta == !heft_node_input(node, HEFT_LINEAR_RATE))
        return heft_fail(error, HEFT_BAD_MODEL, "the rule '%s' takes %s decay and %s beta",
                         rules[rule], gated ? "a" : "no", delta ? "a" : "no");
    return HEFT_OK;
}

static heft_status types_linear(const heft_node *node, heft_error *error)
{
    (void)error;
    for (int i = HEFT_LINEAR_PRESENT;
         i <= HEFT_LINEAR_STATES && heft_node_input(node, HEFT_LINEAR_PAST); i++)
        heft_set_output_type(node, i, node->inputs[HEFT_LINEAR_PAST]->type);
    return HEFT_OK;
}

/* Checks that an input, if present, has one of two widths for each token. */
static heft_status expect_tokens(const heft_call *call, int input, int64_t width, int64_t other)
{
    const heft_array *array = heft_input(call, input);
    const int64_t *dims = call->inputs[HEFT_LINEAR_QUERY]->dims;
    bool is_other = array && array->rank == 3 && array->dims[2] == other;
    return heft_expect_shape(call, input, 3,
                             (int64_t[]){dims[0], dims[1], is_other ? other : width});
}

static heft_status infer_linear(const heft_call *call)
{
    const heft_linear_attention_params *params = call->params;
    int64_t heads = params->value_heads;
    heft_array query;
    heft_array value;
    HEFT_TRY(heft_expect_rank(call, HEFT_LINEAR_QUERY, 3, 3));
    HEFT_TRY(heft_view_heads(call, call->inputs[HEFT_LINEAR_QUERY], params->heads, &query));
    HEFT_TRY(heft_view_heads(call, call->inputs[HEFT_LINEAR_VALUE], heads, &value));
    int64_t keys = params->key_heads * query.dims[3];
    int64_t values = heads * value.dims[3];
    const int64_t state[] = {query.dims[0], heads, query.dims[3], value.dims[3]};
    HEFT_TRY(expect_tokens(call, HEFT_LINEAR_KEY, keys, keys));
    HEFT_TRY(expect_tokens(call, HEFT_LINEAR_VALUE, values, values));
    HEFT_TRY(expect_tokens(call, HEFT_LINEAR_DECAY, heads * query.dims[3], heads));
    HEFT_TRY(expect_tokens(call, HEFT_LINEAR_RATE, heads, 1));
    HEFT_TRY(heft_expect_shape(call, HEFT_LINEAR_PAST, 4, state));

    int64_t width;
    if (__builtin_mul_overflow(heft_linear_output_heads(params), value.dims[3], &width))
        return heft_reject(call, "the output would be too large");
    heft_set_shape(call->outputs[0], 3, (int64_t[]){query.dims[0], query.dims[2], width});
    if (heft_output(call, HEFT_LINEAR_PRESENT))
        heft_set_shape(call->outputs[HEFT_LINEAR_PRESENT], 4, state);
    if (heft_output(call, HEFT_LINEAR_STATES))
        heft_set_shape(call->outputs[HEFT_LINEAR_STATES], 5,
                       (int64_t[]){state[0], query.dims[2], heads, state[2], state[3]});
    return HEFT_OK;
}

static double operations_linear(const heft_call *call)
{
    const heft_array *query = call->inputs[HEFT_LINEAR_QUERY];
    return 6.0 * (double)heft_array_count(query) *
           (double)call->inputs[HEFT_LINEAR_VALUE]->dims[2] /
           (double)((const heft_linear_attention_params *)call->params)->key_heads;
}

/* The state of one value head of one sequence. Tokens are counted through the whole batch. */
typedef struct memory {
    const heft_call *call;
    int64_t head;
    int64_t key_head;
    int64_t key_size;
    int64_t value_size;
    heft_array state; /* doubles, [key_size, value_size] */
    double *row;      /* `value_size` of them */
} memory;

/* Sets the row to the product of a key or query, times a factor, with the state. */
static void recall(const memory *self, int input, int64_t token, int64_t head, double factor)
{
    const heft_array *x = self->call->inputs[input];
    memset(self->row, 0, (size_t)self->value_size * sizeof *self->row);
    for (int64_t i = 0; i < self->key_size; i++)
        heft_row_add(self->row,
                     factor * heft_get(x, token * x->dims[2] + head * self->key_size + i),
                     &self->state, i * self->value_size, self->value_size);
}

static void forget(const memory *self, const heft_array *decay, int64_t token)
{
    bool by_head =
        decay->dims[2] == ((const heft_linear_attention_params *)self->call->params)->value_heads;
    double *state = self->state.data;
    for (int64_t i = 0; i < self->key_size; i++) {
        int64_t column = by_head ? self->head : self->head * self->key_size + i;
        double kept = exp(heft_get(decay, token * decay->dims[2] + column));
        for (int64_t j = 0; j < self->value_size; j++)
            state[i * self->value_size + j] *= kept;
    }
}

/* With a rate, only what the state does not yet give for the key is written. */
static void learn(const memory *self, int64_t token)
{
    const heft_array *key = self->call->inputs[HEFT_LINEAR_KEY];
    const heft_array *value = self->call->inputs[HEFT_LINEAR_VALUE];
    const heft_array *rates = heft_input(self->call, HEFT_LINEAR_RATE);
    int64_t start = token * value->dims[2] + self->head * self->value_size;
    if (rates) {
        double rate = heft_get(rates, token * rates->dims[2] + self->head % rates->dims[2]);
        recall(self, HEFT_LINEAR_KEY, token, self->key_head, -rate);
        heft_row_add(self->row, rate, value, start, self->value_size);
    } else {
        heft_row_load(self->row, value, start, self->value_size);
    }
    double *state = self->state.data;
    for (int64_t i = 0; i < self->key_size; i++) {
        double weight = heft_get(key, token * key->dims[2] + self->key_head * self->key_size + i);
        for (int64_t j = 0; j < self->value_size; j++)
            state[i * self->value_size + j] += weight * self->row[j];
    }
}

static void run_head(const memory *self, int64_t sequence)
{
    const heft_linear_attention_params *params = self->call->params;
    const heft_array *decay = heft_input(self->call, HEFT_LINEAR_DECAY);
    const heft_array *y = self->call->outputs[0];
    double scale = params->scale != 0 ? params->scale : 1 / sqrt((double)self->key_size);
    const heft_array *states = heft_output(self->call, HEFT_LINEAR_STATES);
    int64_t size = heft_array_count(&self->state);
    int64_t group = heft_linear_output_heads(params) / params->value_heads;
    int64_t heads_per_query = heft_linear_output_heads(params) / params->heads;
    for (int64_t token = sequence * y->dims[1]; token < (sequence + 1) * y->dims[1]; token++) {
        if (decay)
            forget(self, decay, token);
        learn(self, token);
        if (states)
            heft_row_store(self->state.data, states,
                           (token * params->value_heads + self->head) * size, size);
        for (int64_t head = self->head * group; head < (self->head + 1) * group; head++) {
            recall(self, HEFT_LINEAR_QUERY, token, head / heads_per_query, scale);
            heft_row_store(self->row, y, token * y->dims[2] + head * self->value_size,
                           self->value_size);
        }
    }
}

typedef struct job {
    const heft_call *call;
    heft_thread_rows rows;
} job;

static memory describe_memory(const heft_call *call)
{
    const heft_linear_attention_params *params = call->params;
    memory self = {call, .key_size = call->inputs[HEFT_LINEAR_KEY]->dims[2] / params->key_heads,
                   .value_size = call->inputs[HEFT_LINEAR_VALUE]->dims[2] / params->value_heads};
    self.state = (heft_array){HEFT_FLOAT64, 2, {self.key_size, self.value_size}};
    return self;
}

static void run_heads(const void *argument, int64_t first, int64_t end, int worker)
{
    const job *work = argument;
    const heft_call *call = work->call;
    const heft_linear_attention_params *params = call->params;
    const int64_t heads = params->value_heads;
    const heft_array *past = heft_input(call, HEFT_LINEAR_PAST);
    memory self = describe_memory(call);
    self.row = heft_thread_row(work->rows, worker);
    self.state.data = self.row + self.value_size;
    const int64_t size = heft_array_count(&self.state);
    for (int64_t i = first; i < end; i++) {
        if (past)
            heft_row_load(self.state.data, past, i * size, size);
        else
            memset(self.state.data, 0, heft_array_bytes(&self.state));
        self.head = i % heads;
        self.key_head = self.head / (heads / params->key_heads);
        run_head(&self, i / heads);
        if (heft_output(call, HEFT_LINEAR_PRESENT))
            heft_row_store(self.state.data, call->outputs[HEFT_LINEAR_PRESENT], i * size, size);
    }
}

static heft_status linear_attention(const heft_call *call)
{
    const heft_array *y = call->outputs[0];
    const memory sizes = describe_memory(call);
    HEFT_TRY(heft_check_shape(&sizes.state, call->error));
    const int64_t size = heft_array_count(&sizes.state);
    const job work = {call, heft_scratch_rows(call, sizes.value_size + size)};
    if (!work.rows.first)
        return HEFT_OUT_OF_MEMORY;
    const int64_t heads = ((const heft_linear_attention_params *)call->params)->value_heads;
    heft_parallel_ranges(call->share, y->dims[0] * heads, 4 * size * y->dims[1], run_heads, &work);
    return HEFT_OK;
}

static heft_status parse_causal(const heft_node *node, void *params, heft_error *error)
{
    static const char *const names[] = {"none", "silu", "swish", NULL};
    int choice;
    HEFT_TRY(heft_attr_choice(node, "activation", names, &choice, error));
    heft_causal_conv_params *causal = params;
    causal->activation.kind = choice ? HEFT_ACT_SILU : HEFT_ACT_NONE;
    causal->dilation = heft_attr_int(node, "dilation", 1);
    if (causal->dilation < 1)
        return heft_fail(error, HEFT_BAD_MODEL, "dilation is %" PRId64 "; expected 1 or more",
                         causal->dilation);
    return HEFT_OK;
}

static heft_status infer_causal(const heft_call *call)
{
    const heft_array *x = call->inputs[HEFT_CAUSAL_X];
    HEFT_TRY(heft_expect_rank(call, HEFT_CAUSAL_X, 3, 3));
    HEFT_TRY(heft_expect_rank(call, HEFT_CAUSAL_WEIGHTS, 3, 3));
    int64_t taps = heft_max(call->inputs[HEFT_CAUSAL_WEIGHTS]->dims[2], 1);
    int64_t dilation = ((const heft_causal_conv_params *)call->params)->dilation;
    if (taps - 1 > INT32_MAX / dilation)
        return heft_reject(call, "the dilated kernel is longer than %d", INT32_MAX);
    const int64_t state[] = {x->dims[0], x->dims[1], (taps - 1) * dilation};
    HEFT_TRY(heft_expect_shape(call, HEFT_CAUSAL_WEIGHTS, 3, (int64_t[]){x->dims[1], 1, taps}));
    HEFT_TRY(heft_expect_shape(call, HEFT_CAUSAL_BIAS, 1, &x->dims[1]));
    HEFT_TRY(heft_expect_shape(call, HEFT_CAUSAL_PAST, 3, state));
    heft_set_shape(call->outputs[0], 3, x->dims);
    if (heft_output(call, 1))
        heft_set_shape(call->outputs[1], 3, state);
    return HEFT_OK;
}

static void convolve_planes(const void *argument, int64_t first, int64_t end, int worker)
{
    const job *work = argument;
    const heft_call *call = work->call;
    const heft_causal_conv_params *params = call->params;
    const heft_array *x = call->inputs[HEFT_CAUSAL_X];
    const heft_array *weights = call->inputs[HEFT_CAUSAL_WEIGHTS];
    const heft_array *bias = heft_input(call, HEFT_CAUSAL_BIAS);
    const heft_array *past = heft_input(call, HEFT_CAUSAL_PAST);
    int64_t length = x->dims[2];
    int64_t taps = weights->dims[2];
    int64_t carried = (taps - 1) * params->dilation;
    double *filter = heft_thread_row(work->rows, worker);
    double *line = filter + taps;
    for (int64_t plane = first; plane < end; plane++) {
        int64_t channel = plane % x->dims[1];
        if (past)
            heft_row_load(line, past, plane * carried, carried);
        heft_row_load(line + carried, x, plane * length, length);
        heft_row_load(filter, weights, channel * taps, taps);
        for (int64_t i = 0; i < length; i++) {
            double sum = 0;
            for (int64_t tap = 0; tap < taps; tap++)
                sum += filter[tap] * line[i + tap * params->dilation];
            sum += bias ? heft_get(bias, channel) : 0;
            heft_put(call->outputs[0], plane * length + i, heft_activate(params->activation, sum));
        }
        if (heft_output(call, 1))
            heft_row_store(line + length, call->outputs[1], plane * carried, carried);
    }
}

static heft_status causal_conv(const heft_call *call)
{
    const heft_array *x = call->inputs[HEFT_CAUSAL_X];
    const int64_t taps = call->inputs[HEFT_CAUSAL_WEIGHTS]->dims[2];
    const int64_t carried = (taps - 1) * ((const heft_causal_conv_params *)call->params)->dilation;
    const job work = {call, heft_scratch_rows(call, taps + carried + x->dims[2])};
    if (!work.rows.first)
        return HEFT_OUT_OF_MEMORY;
    heft_parallel_ranges(call->share, x->dims[0] * x->dims[1], 8 * (taps + x->dims[2]),
                         convolve_planes, &work);
    return HEFT_OK;
}

/* ---- The forms of com.microsoft ---- */

static heft_status refuse_attributes(const heft_node *node, heft_error *error)
{
    static const char *const names[] = {"state_window", "state_update_capacity", "state_length",
                                        "input_channel_offset", "input_channels"};
    for (int i = 0; i < HEFT_COUNT(names); i++)
        if (heft_attr_int(node, names[i], 0) != 0)
            return heft_fail(error, HEFT_UNSUPPORTED, "%s is not supported", names[i]);
    const int64_t channels_last = heft_attr_int(node, "channels_last", 0);
    const int64_t of_state = heft_attr_int(node, "state_channels_last", -1);
    if (heft_attr_int(node, "ndim", 1) != 1 || (of_state >= 0 && of_state != channels_last))
        return heft_fail(error, HEFT_UNSUPPORTED,
                         "expected an ndim of 1, and a state that is laid out as the input is");
    return HEFT_OK;
}

static heft_status lower_microsoft_linear(heft_node *node, heft_error *error)
{
    int64_t heads;
    int64_t key_heads;
    HEFT_TRY(refuse_attributes(node, error));
    HEFT_TRY(heft_attr_heads(node, "q_num_heads", true, &heads, error));
    HEFT_TRY(heft_attr_heads(node, "kv_num_heads", true, &key_heads, error));
    heft_node *standard = heft_emit_node(node, "LinearAttention", node->input_count, node->inputs);
    heft_copy_attr(standard, node, "scale");
    heft_copy_attr(standard, node, "update_rule");
    heft_set_int(standard, "q_num_heads", heads);
    /* With more heads of values than of queries, the keys have the queries' number. */
    heft_set_int(standard, "kv_num_heads", heft_min(heads, key_heads));
    if (key_heads > heads)
        heft_set_int(standard, "v_num_heads", key_heads);
    heft_emit_result(node, 0, heft_node_output(standard, 0));
    heft_emit_result(node, HEFT_LINEAR_PRESENT, heft_emit_output(standard, HEFT_LINEAR_PRESENT));
    return HEFT_OK;
}

static heft_value *emit_turned(heft_node *node, heft_value *x)
{
    bool turns = x && heft_attr_int(node, "channels_last", 0);
    return turns ? heft_emit_transpose(node, x, 3, (const int64_t[]){0, 2, 1}) : x;
}

static heft_status lower_microsoft_causal(heft_node *node, heft_error *error)
{
    HEFT_TRY(refuse_attributes(node, error));
    if (heft_node_output(node, 2))
        return heft_fail(error, HEFT_UNSUPPORTED, "state_update is not supported");
    heft_value *inputs[] = {emit_turned(node, node->inputs[HEFT_CAUSAL_X]),
                            node->inputs[HEFT_CAUSAL_WEIGHTS],
                            heft_node_input(node, HEFT_CAUSAL_BIAS),
                            emit_turned(node, heft_node_input(node, HEFT_CAUSAL_PAST))};
    heft_node *standard = heft_emit_node(node, "CausalConvWithState", HEFT_COUNT(inputs), inputs);
    heft_copy_attr(standard, node, "activation");
    heft_copy_attr(standard, node, "dilation");
    heft_emit_result(node, 0, emit_turned(node, heft_node_output(standard, 0)));
    heft_emit_result(node, 1, emit_turned(node, heft_emit_output(standard, 1)));
    return HEFT_OK;
}

const heft_op heft_linear_attention_ops[] = {
    {"com.microsoft.LinearAttention",
     {3, 6},
     {1, 2},
     .lower = lower_microsoft_linear,
     .attributes = {.integer = "chunk_size kv_num_heads q_num_heads state_window",
                    .real = "scale",
                    .string = "update_rule"}},
    {"com.microsoft.CausalConvWithState",
     {2, 4},
     {1, 3},
     .lower = lower_microsoft_causal,
     .attributes = {.integer =
                        "channels_last dilation input_channel_offset input_channels ndim "
                        "state_channels_last state_length state_update_capacity state_window",
                    .string = "activation"}},
    {"LinearAttention",
     {3, 6},
     {1, 3},
     HEFT_OP_THREADED,
     .accepts = HEFT_FLOATS,
     .same_type = ~HEFT_BIT(HEFT_LINEAR_PAST),
     .params_size = sizeof(heft_linear_attention_params),
     .parse = parse_linear,
     .types = types_linear,
     .infer = infer_linear,
     .reference = linear_attention,
     .operations = operations_linear,
     .attributes = {.integer = "chunk_size kv_num_heads q_num_heads v_num_heads",
                    .real = "scale",
                    .string = "update_rule"}},
    {"CausalConvWithState",
     {2, 4},
     {1, 2},
     HEFT_OP_THREADED,
     .accepts = HEFT_FLOATS,
     .same_type = HEFT_ALL_BITS,
     .params_size = sizeof(heft_causal_conv_params),
     .parse = parse_causal,
     .infer = infer_causal,
     .reference = causal_conv,
     .attributes = {.integer = "dilation", .string = "activation"}},
    {NULL},
};
