/* LinearAttention. The columns of a head's state never mix, so a task takes a strip of them through
 * all the tokens, and the strip stays in the first-level cache. */
#include "ops/attention/linear_attention.h"

#include <math.h>

#include "engines/simd/streaming.h"

enum {
    VECTORS = VEC_REGISTERS / 8,
    STRIP = VECTORS * VEC_WIDTH
};

typedef vec strip_row[VECTORS];

typedef struct strip {
    const heft_call *call;
    int64_t head;
    int64_t key_size;
    int64_t value_size;
    int64_t column;
    int64_t columns;
    strip_row *state;
    float *kept; /* the share of each row that outlasts the present token */
} strip;

static int64_t key_size_of(const heft_call *call)
{
    const heft_linear_attention_params *params = call->params;
    return call->inputs[HEFT_LINEAR_KEY]->dims[2] / params->key_heads;
}

static int64_t value_size_of(const heft_call *call)
{
    const heft_linear_attention_params *params = call->params;
    return call->inputs[HEFT_LINEAR_VALUE]->dims[2] / params->value_heads;
}

static int64_t worker_floats(const heft_call *call)
{
    return key_size_of(call) * STRIP + heft_round_up(key_size_of(call), STRIP);
}

/* Tokens are counted through the whole batch. */
static float *token_of(const heft_array *array, int64_t token)
{
    return (float *)array->data + token * array->dims[2];
}

VEC_INLINE void load_row(const strip *self, const float *from, strip_row row)
{
    VEC_UNROLL
    for (int v = 0; v < VECTORS; v++) {
        const int64_t left = self->columns - v * VEC_WIDTH;
        row[v] = left > 0 ? vec_load_up_to(from + self->column + v * VEC_WIDTH, left) : vec_zero();
    }
}

VEC_INLINE void store_row(const strip *self, const strip_row row, float factor, float *to)
{
    VEC_UNROLL
    for (int v = 0; v < VECTORS; v++)
        if (self->columns > v * VEC_WIDTH)
            vec_store_up_to(to + self->column + v * VEC_WIDTH, row[v] * factor,
                            self->columns - v * VEC_WIDTH);
}

static void store_state(const strip *self, const heft_array *states, int64_t index)
{
    float *to = (float *)states->data + index * self->key_size * self->value_size;
    for (int64_t i = 0; i < self->key_size; i++)
        store_row(self, self->state[i], 1, to + i * self->value_size);
}

static void find_kept(const strip *self, const heft_array *decay, int64_t token)
{
    const heft_linear_attention_params *params = self->call->params;
    const float *logarithms = token_of(decay, token);
    const bool by_head = decay->dims[2] == params->value_heads;
    const float shared = by_head ? expf(logarithms[self->head]) : 0;
    for (int64_t i = 0; i < self->key_size; i++)
        self->kept[i] = by_head ? shared : expf(logarithms[self->head * self->key_size + i]);
}

/* The product of a key or a query with the state, which first `decays` or does not. */
VEC_INLINE void recall(const strip *self, const float *x, bool decays, strip_row sums)
{
    VEC_UNROLL
    for (int v = 0; v < VECTORS; v++)
        sums[v] = vec_zero();
    for (int64_t i = 0; i < self->key_size; i++) {
        const vec weight = vec_broadcast(decays ? x[i] * self->kept[i] : x[i]);
        VEC_UNROLL
        for (int v = 0; v < VECTORS; v++)
            sums[v] = vec_fma(weight, self->state[i][v], sums[v]);
    }
}

/* Decays the state and writes the key's value to it, and meanwhile answers one query. */
VEC_INLINE void learn(const strip *self, const float *key, const strip_row value,
                      const float *query, strip_row answer)
{
    VEC_UNROLL
    for (int v = 0; v < VECTORS; v++)
        answer[v] = vec_zero();
    for (int64_t i = 0; i < self->key_size; i++) {
        const float kept = self->kept[i];
        const vec weight = vec_broadcast(key[i]);
        const vec asked = vec_broadcast(query[i]);
        VEC_UNROLL
        for (int v = 0; v < VECTORS; v++) {
            const vec updated = vec_fma(weight, value[v], self->state[i][v] * kept);
            self->state[i][v] = updated;
            answer[v] = vec_fma(asked, updated, answer[v]);
        }
    }
}

static void take_token(const strip *given, int64_t token, float scale)
{
    const strip self = *given; /* a copy cannot alias the state */
    const heft_call *call = self.call;
    const heft_linear_attention_params *params = call->params;
    const heft_array *rates = heft_input(call, HEFT_LINEAR_RATE);
    const int64_t key_head = self.head / (params->value_heads / params->key_heads);
    const float *key = token_of(call->inputs[HEFT_LINEAR_KEY], token) + key_head * self.key_size;
    strip_row value;
    strip_row answer;
    load_row(&self, token_of(call->inputs[HEFT_LINEAR_VALUE], token) + self.head * self.value_size,
             value);
    if (rates) {
        const float rate = token_of(rates, token)[self.head % rates->dims[2]];
        recall(&self, key, true, answer);
        VEC_UNROLL
        for (int v = 0; v < VECTORS; v++)
            value[v] = (value[v] - answer[v]) * rate;
    }
    const int64_t heads = heft_linear_output_heads(params);
    const int64_t group = heads / params->value_heads;
    for (int64_t head = self.head * group; head < (self.head + 1) * group; head++) {
        const float *query = token_of(call->inputs[HEFT_LINEAR_QUERY], token) +
                             head / (heads / params->heads) * self.key_size;
        if (head == self.head * group)
            learn(&self, key, value, query, answer);
        else
            recall(&self, query, false, answer);
        store_row(&self, answer, scale, token_of(call->outputs[0], token) + head * self.value_size);
    }
}

/* `index` counts the states, through the batch. */
static void run_strip(strip *self, int64_t index)
{
    const heft_call *call = self->call;
    const heft_linear_attention_params *params = call->params;
    const heft_array *past = heft_input(call, HEFT_LINEAR_PAST);
    const heft_array *decay = heft_input(call, HEFT_LINEAR_DECAY);
    const heft_array *states = heft_output(call, HEFT_LINEAR_STATES);
    const float scale =
        (float)(params->scale != 0 ? params->scale : 1 / sqrt((double)self->key_size));
    const int64_t tokens = call->outputs[0]->dims[1];
    const int64_t first = index / params->value_heads * tokens;
    self->head = index % params->value_heads;
    for (int64_t i = 0; i < self->key_size; i++) {
        const int64_t row = (index * self->key_size + i) * self->value_size;
        self->kept[i] = 1;
        if (past)
            load_row(self, (const float *)past->data + row, self->state[i]);
        else
            memset(self->state[i], 0, sizeof(strip_row));
    }
    for (int64_t token = first; token < first + tokens; token++) {
        if (decay)
            find_kept(self, decay, token);
        take_token(self, token, scale);
        if (states)
            store_state(self, states, token * params->value_heads + self->head);
    }
    if (heft_output(call, HEFT_LINEAR_PRESENT))
        store_state(self, call->outputs[HEFT_LINEAR_PRESENT], index);
}

static void run_strips(const void *argument, int64_t first, int64_t end, int worker)
{
    const heft_site *site = argument;
    strip self = {&site->call, .key_size = key_size_of(&site->call),
                  .value_size = value_size_of(&site->call)};
    self.state = (strip_row *)((float *)site->scratch + worker * worker_floats(&site->call));
    self.kept = (float *)(self.state + self.key_size);
    const int64_t strips = heft_ceil_div(self.value_size, STRIP);
    for (int64_t unit = first; unit < end; unit++) {
        self.column = unit % strips * STRIP;
        self.columns = self.value_size - self.column;
        run_strip(&self, unit / strips);
    }
}

static const char *rejects(const heft_site *site)
{
    return heft_array_count(site->call.inputs[HEFT_LINEAR_KEY]) == 0 ? "the keys are empty" : NULL;
}

static heft_status bind(heft_site *site)
{
    site->scratch_bytes =
        (size_t)(site->share.threads * worker_floats(&site->call)) * sizeof(float);
    return HEFT_OK;
}

static heft_status run(const heft_site *site)
{
    const heft_call *call = &site->call;
    const heft_linear_attention_params *params = call->params;
    const heft_array *y = call->outputs[0];
    const int64_t strips = heft_ceil_div(value_size_of(call), STRIP);
    heft_parallel_ranges(site->share, y->dims[0] * params->value_heads * strips,
                         key_size_of(call) * STRIP * (y->dims[1] + 1), run_strips, site);
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(linear_attention) = {
    .engine = "simd",
    .name = "linear_attention",
    .version = 1,
    .flushes_denormals = true,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("LinearAttention"), .input = HEFT_F32,
                                   .others = HEFT_F32}),
    .rejects = rejects,
    .estimate = HEFT_SIMD(estimate_stream),
    .bind = bind,
    .run = run,
};
