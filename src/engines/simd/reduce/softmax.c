/* Softmax and LogSoftmax. */
#include "ops/reduce/softmax.h"

#include "engines/simd/reduce/fold.h"
#include "engines/simd/streaming.h"
#include "engines/simd/vec/math.h"

/* In memory the data is [outer, length, inner], and is normalised along the middle axis. */
typedef struct softmax_state {
    int64_t outer;
    int64_t length;
    int64_t inner;
    bool logarithm;
} softmax_state;

static heft_layout output_layout(const heft_site *site)
{
    const heft_softmax_params *params = site->call.params;
    return params->flatten ? HEFT_PLAIN : HEFT_SIMD(nearest_layout)(site);
}

static heft_layout input_layout(const heft_site *site, int input)
{
    (void)input;
    return output_layout(site);
}

static heft_status bind(heft_site *site)
{
    softmax_state *state = site->state;
    const heft_softmax_params *params = site->call.params;
    const heft_array *y = site->call.outputs[0];
    int64_t axis = params->axis < 0 ? params->axis + y->rank : params->axis;
    state->length = heft_softmax_lanes(&site->call).length;
    state->inner = params->flatten ? 1 : y->strides[axis];
    state->outer = heft_array_count(y) / (state->length * state->inner);
    state->logarithm = heft_node_is(site->call.node, "LogSoftmax");
    return HEFT_OK;
}

/* Of a row that is at least a vector long. NaN may be missed, but then spoils the sum. */
VEC_INLINE float row_peak(const float *x, int64_t length)
{
    vec even = vec_load(x);
    vec odd = vec_load(x + length - VEC_WIDTH);
    int64_t i = VEC_WIDTH;
    for (; i + 2 * (int64_t)VEC_WIDTH <= length; i += 2 * (int64_t)VEC_WIDTH) {
        even = vec_max(even, vec_load(x + i));
        odd = vec_max(odd, vec_load(x + i + VEC_WIDTH));
    }
    if (i + VEC_WIDTH <= length)
        even = vec_max(even, vec_load(x + i));
    return vec_reduce_max(vec_max(even, odd));
}

/* Writes e^(x - peak), and returns the sum. */
VEC_INLINE float write_exponentials(float *y, const float *x, int64_t length, float peak)
{
    vec sum = vec_zero();
    int64_t i = 0;
    while (i + VEC_WIDTH <= length) {
        vec part = vec_zero();
        for (int terms = 0; terms < FOLD_BATCH && i + VEC_WIDTH <= length;
             terms++, i += VEC_WIDTH) {
            vec e = vec_exp_of_shifted(vec_load(x + i) - peak);
            vec_store(y + i, e);
            part += e;
        }
        sum += part;
    }
    if (i < length) {
        int left = (int)(length - i);
        vec e = vec_exp_of_shifted(vec_load_partial(x + i, left) - peak);
        vec_store_partial(y + i, e, left);
        sum += vec_select(vec_first_lanes(left), e, vec_zero());
    }
    return vec_reduce_sum(sum);
}

/* For LogSoftmax. Each peak's term of 1 is counted apart from the other terms, which it would round
 * away, so that a result near zero keeps its precision. */
typedef struct split_sum {
    vec peaks;
    vec rest;
} split_sum;

VEC_INLINE void add_term(split_sum *sum, vec shifted)
{
    vec_mask is_peak = vec_equal(shifted, vec_zero());
    sum->peaks += vec_select(is_peak, vec_broadcast(1), vec_zero());
    sum->rest += vec_select(is_peak, vec_zero(), vec_exp_of_shifted(shifted));
}

/* The logarithm of the sum of e^(x - peak). */
static float log_sum_of_row(const float *x, int64_t length, float peak)
{
    split_sum sum = {vec_zero(), vec_zero()};
    for (int64_t i = 0; i < length;) {
        split_sum part = {vec_zero(), vec_zero()};
        for (int terms = 0; terms < FOLD_BATCH && i < length; terms++, i += VEC_WIDTH) {
            vec shifted = vec_load_up_to(x + i, length - i) - peak;
            if (length - i < VEC_WIDTH)
                shifted = vec_select(vec_first_lanes((int)(length - i)), shifted,
                                     vec_broadcast(-INFINITY));
            add_term(&part, shifted);
        }
        sum.peaks += part.peaks;
        sum.rest += part.rest;
    }
    return log1pf(vec_reduce_sum(sum.peaks) - 1 + vec_reduce_sum(sum.rest));
}

/* LogSoftmax of up to a vector of neighbouring columns, whose elements are `step` apart. */
static void log_down_columns(float *y, const float *x, int64_t end, int64_t step, int64_t columns,
                             vec peak)
{
    split_sum sum = {vec_zero(), vec_zero()};
    for (int64_t i = 0; i < end;) {
        split_sum part = {vec_zero(), vec_zero()};
        for (int terms = 0; terms < FOLD_BATCH && i < end; terms++, i += step)
            add_term(&part, vec_load_up_to(x + i, columns) - peak);
        sum.peaks += part.peaks;
        sum.rest += part.rest;
    }
    /* The second term makes up for what adding 1 rounds away. */
    vec excess = sum.peaks - 1 + sum.rest;
    vec total = 1 + excess;
    vec log_sum = vec_log(total) + (excess - (total - 1)) / total;
    for (int64_t i = 0; i < end; i += step)
        vec_store_up_to(y + i, vec_load_up_to(x + i, columns) - peak - log_sum, columns);
}

static void log_along_row(float *y, const float *x, int64_t length)
{
    float peak = row_peak(x, length);
    float log_sum = log_sum_of_row(x, length, peak);
    for (int64_t i = 0; i < length; i += VEC_WIDTH)
        vec_store_up_to(y + i, vec_load_up_to(x + i, length - i) - peak - log_sum, length - i);
}

/* Each pass covers all the rows, so that one row's latency hides behind the next one's work. */
static void along_rows(const softmax_state *state, float *y, const float *x, int rows)
{
    const int64_t length = state->length;
    if (state->logarithm) {
        for (int row = 0; row < rows; row++)
            log_along_row(y + row * length, x + row * length, length);
        return;
    }
    float peaks[VEC_WIDTH];
    float sums[VEC_WIDTH];
    for (int row = 0; row < rows; row++)
        peaks[row] = row_peak(x + row * length, length);
    for (int row = 0; row < rows; row++)
        sums[row] = write_exponentials(y + row * length, x + row * length, length, peaks[row]);
    for (int row = 0; row < rows; row++, y += length) {
        float factor = 1 / sums[row];
        for (int64_t i = 0; i < length; i += VEC_WIDTH)
            vec_store_up_to(y + i, vec_load_up_to(y + i, length - i) * factor, length - i);
    }
}

/* Up to a vector of neighbouring columns, whose elements are `step` apart. `y` may be `x`. */
static void down_columns(const softmax_state *state, float *y, const float *x, int64_t step,
                         int64_t columns)
{
    const int64_t end = state->length * step;
    vec peak = vec_load_up_to(x, columns);
    for (int64_t i = step; i < end; i += step)
        peak = vec_max(peak, vec_load_up_to(x + i, columns));
    if (state->logarithm) {
        log_down_columns(y, x, end, step, columns, peak);
        return;
    }
    vec sum = vec_zero();
    for (int64_t i = 0; i < end;) {
        vec part = vec_zero();
        for (int terms = 0; terms < FOLD_BATCH && i < end; terms++, i += step) {
            vec e = vec_exp_of_shifted(vec_load_up_to(x + i, columns) - peak);
            vec_store_up_to(y + i, e, columns);
            part += e;
        }
        sum += part;
    }
    vec factor = 1 / sum;
    for (int64_t i = 0; i < end; i += step)
        vec_store_up_to(y + i, vec_load_up_to(y + i, columns) * factor, columns);
}

/* Rows shorter than a vector are turned into columns. */
static void along_short_rows(const softmax_state *state, float *y, const float *x, int rows)
{
    const int64_t length = state->length;
    float columns[VEC_WIDTH * VEC_WIDTH];
    vec tile[VEC_WIDTH];
    VEC_UNROLL
    for (int i = 0; i < VEC_WIDTH; i++)
        tile[i] = i < rows ? vec_load_partial(x + i * length, (int)length) : vec_zero();
    vec_transpose(tile);
    memcpy(columns, tile, sizeof tile);
    down_columns(state, columns, columns, VEC_WIDTH, VEC_WIDTH);
    memcpy(tile, columns, sizeof tile);
    vec_transpose(tile);
    VEC_UNROLL
    for (int i = 0; i < VEC_WIDTH; i++)
        if (i < rows)
            vec_store_partial(y + i * length, tile[i], (int)length);
}

static void run_rows(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const heft_site *site = argument;
    const softmax_state *state = site->state;
    const int64_t cached_floats = 2048;
    int64_t together = heft_clamp(cached_floats / state->length, 1, VEC_WIDTH);
    for (int64_t row = first; row < end; row += together) {
        const float *x = (const float *)site->call.inputs[0]->data + row * state->length;
        float *y = (float *)site->call.outputs[0]->data + row * state->length;
        int rows = (int)heft_min(together, end - row);
        if (state->length < VEC_WIDTH)
            along_short_rows(state, y, x, rows);
        else
            along_rows(state, y, x, rows);
    }
}

static void run_columns(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const heft_site *site = argument;
    const softmax_state *state = site->state;
    int64_t across = heft_ceil_div(state->inner, VEC_WIDTH);
    for (int64_t unit = first; unit < end; unit++) {
        int64_t column = unit % across * VEC_WIDTH;
        int64_t start = unit / across * state->length * state->inner + column;
        const float *x = (const float *)site->call.inputs[0]->data + start;
        float *y = (float *)site->call.outputs[0]->data + start;
        down_columns(state, y, x, state->inner, state->inner - column);
    }
}

static heft_status run(const heft_site *site)
{
    const softmax_state *state = site->state;
    int64_t cost = 3 * state->length + VEC_WIDTH;
    if (state->inner == 1) {
        HEFT_SIMD(for_ranges)(site->share, state->outer, cost, run_rows, site);
    } else {
        int64_t units = state->outer * heft_ceil_div(state->inner, VEC_WIDTH);
        HEFT_SIMD(for_ranges)(site->share, units, cost * VEC_WIDTH, run_columns, site);
    }
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(softmax) = {
    .engine = "simd",
    .name = "softmax",
    .version = 1,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("Softmax", "LogSoftmax"), .input = HEFT_F32}),
    .input_layout = input_layout,
    .output_layout = output_layout,
    .estimate = HEFT_SIMD(estimate_stream),
    .state_size = sizeof(softmax_state),
    .bind = bind,
    .run = run,
};
