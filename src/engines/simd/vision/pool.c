/* The pools, in up to three dimensions, with channels first or last.
 *
 * The input's lines under a line of windows are folded into one, which is padded, and then folded
 * along its length. A long line is taken in chunks. In a plain array a pixel has one channel. */
#include "engines/simd/reduce/fold.h"
#include "engines/simd/streaming.h"
#include "engines/simd/vec/lookup.h"
#include "engines/simd/vision/elements.h"
#include "engines/simd/vision/pool_shape.h"
#include "engines/simd/vision/scratch.h"
#include "ops/reduce/reduce.h"

enum {
    POOL_VECTORS = 4,
    LONGEST_BATCH = 8,
    CHUNK_FLOATS = 4096, /* the aim for a batch of folded lines */
    LARGEST_POWER = 4    /* beyond which ordinary numbers would overflow a float */
};

typedef enum pool_kind {
    LARGEST,
    LARGEST_BYTE,
    AVERAGE,
    NORM
} pool_kind;

/* How a folded line is folded along its length. */
typedef enum pool_method {
    BY_PIXELS,  /* a vector holds channels of one output */
    BY_SHIFTS,  /* it holds neighbouring outputs, and the stride is 1 */
    BY_PICKING, /* likewise, for any stride */
    BY_WINDOWS  /* it holds taps of one output */
} pool_method;

typedef struct pool_state {
    heft_window_axis axes[POOL_AXES];
    pool_kind kind;
    pool_method method;
    bool count_padding;
    int power;
    int64_t channels;
    int64_t lines;
    int64_t chunk_outputs;
    int64_t lanes;              /* outputs in a vector, by shifts or picking */
    int32_t indices[VEC_WIDTH]; /* for picking */

    /* Each thread's scratch has a batch of folded lines, and then a chunk's divisors. */
    int64_t batch;
    int64_t line_floats;
    size_t divisors_offset;
    size_t thread_bytes;
} pool_state;

/* The inputs that so many neighbouring outputs reach over. */
static int64_t reach_of(const heft_window_axis *axis, int64_t outputs)
{
    return (outputs - 1) * axis->stride + (axis->taps - 1) * axis->dilation + 1;
}

static bool is_pool(const heft_op *op)
{
    const heft_reduction *how = op->reduction;
    return how && (how->extent == HEFT_OVER_WINDOWS || how->term == HEFT_TERM_POWER);
}

static const char *rejects(const heft_site *site)
{
    const heft_pooling_params *params = site->call.params;
    const char *problem = pool_shape_problem(&site->call);
    if (problem)
        return problem;
    if (heft_output(&site->call, 1))
        return "the indices are wanted";
    if (params->p > LARGEST_POWER)
        return "the power is too high";
    heft_window_axis axes[POOL_AXES];
    pool_axes(&site->call, axes);
    bool is_vast = reach_of(&axes[POOL_WIDE], 1) > axes[POOL_WIDE].input + CHUNK_FLOATS;
    return is_vast ? "the window is much wider than the input" : NULL;
}

/* Bytes are widened to floats. */
static double estimate(const heft_site *site)
{
    return HEFT_SIMD(estimate_stream)(site) *
           (site->call.inputs[0]->type == HEFT_FLOAT32 ? 1 : 1.1);
}

static pool_kind kind_of(const heft_call *call)
{
    const heft_reduction *how = call->node->op->reduction;
    if (how->join == HEFT_JOIN_MAXIMUM)
        return call->inputs[0]->type == HEFT_FLOAT32 ? LARGEST : LARGEST_BYTE;
    return how->term == HEFT_TERM_POWER ? NORM : AVERAGE;
}

static pool_method choose_method(pool_state *state)
{
    const int64_t taps_worth_a_reduction = 6;
    const heft_window_axis *wide = &state->axes[POOL_WIDE];
    const int64_t channels = state->channels;
    if (channels > VEC_WIDTH / 2)
        return BY_PIXELS;
    int64_t pixels = heft_min(VEC_WIDTH / channels, (VEC_WINDOW / channels - 1) / wide->stride + 1);
    if (channels == 1 && wide->dilation == 1 &&
        wide->taps > taps_worth_a_reduction * heft_min(pixels, wide->output))
        return BY_WINDOWS;
    state->lanes = wide->stride == 1 ? VEC_WIDTH : pixels * channels;
    for (int64_t pixel = 0; pixel < pixels; pixel++)
        for (int64_t c = 0; c < channels; c++)
            state->indices[pixel * channels + c] = (int32_t)(pixel * wide->stride * channels + c);
    return wide->stride == 1 ? BY_SHIFTS : BY_PICKING;
}

/* A chunk is long enough that little of it is shared with the next. */
static void plan_chunks(pool_state *state)
{
    const heft_window_axis *wide = &state->axes[POOL_WIDE];
    int64_t pixels = heft_max(CHUNK_FLOATS / state->channels, 4 * reach_of(wide, 1));
    int64_t chunks = heft_ceil_div(wide->output, heft_max(pixels / wide->stride, 1));
    state->chunk_outputs = heft_ceil_div(wide->output, chunks);
    int64_t floats = reach_of(wide, state->chunk_outputs) * state->channels;
    state->line_floats = heft_round_up(floats, VEC_WIDTH) + VEC_WINDOW;
    state->batch = heft_clamp(CHUNK_FLOATS / state->line_floats, 1, LONGEST_BATCH);

    int64_t divisors = state->chunk_outputs * (state->method == BY_PIXELS ? 1 : state->channels);
    heft_place_part(&state->thread_bytes, state->batch * state->line_floats, sizeof(float));
    state->divisors_offset =
        heft_place_part(&state->thread_bytes, divisors + VEC_WIDTH, sizeof(float));
}

static heft_status bind(heft_site *site)
{
    pool_state *state = site->state;
    const heft_pooling_params *params = site->call.params;
    const heft_array *x = site->call.inputs[0];
    bool plain = heft_is_dense(x) && heft_is_dense(site->call.outputs[0]);
    *state = (pool_state){
        .kind = kind_of(&site->call),
        .count_padding = params->count_include_pad,
        .power = (int)params->p,
        .channels = plain ? 1 : x->dims[1],
    };
    pool_axes(&site->call, state->axes);
    state->lines = heft_dims_product(x, 0, plain ? 2 : 1) * state->axes[POOL_DEEP].output *
                   state->axes[POOL_HIGH].output;
    state->method = choose_method(state);
    plan_chunks(state);
    site->scratch_bytes = (size_t)site->share.threads * state->thread_bytes;
    return HEFT_OK;
}

/* ---- Arithmetic ---- */

VEC_INLINE fold_kind fold_of(pool_kind kind)
{
    return kind == LARGEST || kind == LARGEST_BYTE ? FOLD_MAXIMUM : FOLD_SUM;
}

VEC_INLINE vec power_of(vec x, int power)
{
    if (power == 2)
        return x * x;
    vec result = vec_abs(x);
    for (int i = 1; i < power; i++)
        result *= vec_abs(x);
    return result;
}

static vec root_of(vec x, int power)
{
    if (power == 3) {
        for (int lane = 0; lane < VEC_WIDTH; lane++)
            x[lane] = cbrtf(x[lane]);
        return x;
    }
    for (; power > 1; power /= 2)
        x = vec_sqrt(x);
    return x;
}

/* Elements in up to two dimensions, which are folded into one. Steps are in elements. */
typedef struct block {
    elements start;
    int64_t counts[2];
    int64_t steps[2];
} block;

/* `vectors` vectors from `at` on, of which only a lone one may be partial. A `power` of 0 takes the
 * elements as they are. */
VEC_INLINE void fold_block(fold_kind fold, int power, const block *from, int64_t at, int vectors,
                           int64_t left, vec *totals)
{
    VEC_UNROLL
    for (int64_t k = 0; k < vectors; k++)
        totals[k] = fold_start(fold);
    for (int64_t i = 0; i < from->counts[0]; i++) {
        int64_t place = at + i * from->steps[0];
        for (int64_t j = 0; j < from->counts[1]; j++, place += from->steps[1]) {
            VEC_UNROLL
            for (int64_t k = 0; k < vectors; k++) {
                vec x = load_elements(from->start, place + k * VEC_WIDTH, left);
                totals[k] = fold_join(fold, totals[k], power ? power_of(x, power) : x);
            }
        }
    }
}

/* ---- Across lines ---- */

VEC_INLINE void fold_lines(fold_kind fold, int power, float *to, block from, int64_t length)
{
    const int64_t group = (int64_t)POOL_VECTORS * VEC_WIDTH;
    vec totals[POOL_VECTORS];
    int64_t at = 0;
    for (; at + group <= length; at += group) {
        fold_block(fold, power, &from, at, POOL_VECTORS, VEC_WIDTH, totals);
        VEC_UNROLL
        for (int64_t k = 0; k < POOL_VECTORS; k++)
            vec_store(to + at + k * VEC_WIDTH, totals[k]);
    }
    for (; at < length; at += VEC_WIDTH) {
        fold_block(fold, power, &from, at, 1, length - at, totals);
        vec_store_up_to(to + at, totals[0], length - at);
    }
}

/* ---- Along a line ---- */

/* One chunk of one line. */
typedef struct line_job {
    elements to;
    const float *from;
    int64_t outputs;
    const float *divisors; /* along the line: for each pixel if BY_PIXELS, else for each element */
    float divisor;         /* across lines */
} line_job;

VEC_INLINE vec finish(pool_kind kind, const pool_state *state, vec total, vec divisor)
{
    if (kind == AVERAGE)
        return total / divisor;
    return kind == NORM ? root_of(total, state->power) : total;
}

VEC_INLINE void pool_by_pixels(pool_kind kind, const pool_state *state, line_job job)
{
    const int64_t group = (int64_t)POOL_VECTORS * VEC_WIDTH;
    const heft_window_axis wide = state->axes[POOL_WIDE];
    const int64_t channels = state->channels;
    block window = {floats_at(job.from), {1, wide.taps}, {0, wide.dilation * channels}};
    vec totals[POOL_VECTORS];
    for (int64_t i = 0; i < job.outputs; i++) {
        const int64_t start = i * wide.stride * channels;
        const elements to = elements_after(job.to, i * channels);
        const vec divisor = vec_broadcast(kind == AVERAGE ? job.divisors[i] * job.divisor : 1);
        int64_t c = 0;
        for (; c + group <= channels; c += group) {
            fold_block(fold_of(kind), 0, &window, start + c, POOL_VECTORS, VEC_WIDTH, totals);
            VEC_UNROLL
            for (int64_t k = 0; k < POOL_VECTORS; k++)
                store_elements(to, c + k * VEC_WIDTH, finish(kind, state, totals[k], divisor),
                               VEC_WIDTH);
        }
        for (; c < channels; c += VEC_WIDTH) {
            fold_block(fold_of(kind), 0, &window, start + c, 1, VEC_WIDTH, totals);
            store_elements(to, c, finish(kind, state, totals[0], divisor), channels - c);
        }
    }
}

/* Lanes beyond the state's hold nothing of use, and the next vector is stored over them. */
VEC_INLINE void pool_by_lanes(pool_kind kind, bool picks, const pool_state *state, line_job job)
{
    const heft_window_axis wide = state->axes[POOL_WIDE];
    const int64_t total = job.outputs * state->channels;
    const int64_t step = wide.dilation * state->channels;
    const int64_t lanes = state->lanes;
    const ivec indices = ivec_load(state->indices);
    for (int64_t at = 0; at < total; at += lanes) {
        const float *from = job.from + at * wide.stride;
        vec result = picks ? vec_pick(vec_window_at(from, VEC_WINDOW), indices) : vec_load(from);
        for (int64_t t = 1; t < wide.taps; t++) {
            from += step;
            vec x = picks ? vec_pick(vec_window_at(from, VEC_WINDOW), indices) : vec_load(from);
            result = fold_join(fold_of(kind), result, x);
        }
        vec divisor = kind == AVERAGE ? vec_load(job.divisors + at) * job.divisor : vec_zero();
        store_elements(job.to, at, finish(kind, state, result, divisor), total - at);
    }
}

VEC_INLINE void pool_by_windows(pool_kind kind, const pool_state *state, line_job job)
{
    const heft_window_axis *wide = &state->axes[POOL_WIDE];
    for (int64_t i = 0; i < job.outputs; i++) {
        vec parts = fold_row(fold_of(kind), job.from + i * wide->stride, wide->taps, vec_zero());
        vec total = vec_broadcast(fold_lanes(fold_of(kind), parts));
        vec divisor = vec_broadcast(kind == AVERAGE ? job.divisors[i] * job.divisor : 1);
        store_elements(job.to, i, finish(kind, state, total, divisor), 1);
    }
}

VEC_INLINE void pool_along(pool_kind kind, const pool_state *state, line_job job)
{
    if (state->method == BY_PIXELS)
        pool_by_pixels(kind, state, job);
    else if (state->method == BY_SHIFTS)
        pool_by_lanes(kind, false, state, job);
    else if (state->method == BY_PICKING)
        pool_by_lanes(kind, true, state, job);
    else
        pool_by_windows(kind, state, job);
}

/* ---- Chunks ---- */

/* One chunk, in any line. */
typedef struct chunk_job {
    int64_t first_output;
    int64_t outputs;
    int64_t first;   /* of the elements in a line of the input that it reads */
    int64_t length;  /* of those */
    int64_t padding; /* before those, in a folded line */
    float *folded;
    float *divisors;
} chunk_job;

/* A window with no taps has the sum 0, and that is its average too. */
static inline float divisor_of(const pool_state *state, pool_span span)
{
    return (float)heft_max(state->count_padding ? span.padded : span.count, 1);
}

static chunk_job start_chunk(const pool_state *state, int64_t chunk, char *scratch)
{
    const heft_window_axis *wide = &state->axes[POOL_WIDE];
    chunk_job job = {chunk * state->chunk_outputs, .folded = (float *)scratch,
                     .divisors = (float *)(scratch + state->divisors_offset)};
    job.outputs = heft_min(state->chunk_outputs, wide->output - job.first_output);
    int64_t start = job.first_output * wide->stride - wide->pad_before;
    int64_t first = heft_clamp(start, 0, wide->input);
    int64_t end = heft_clamp(start + reach_of(wide, job.outputs), 0, wide->input);
    job.first = first * state->channels;
    job.length = (end - first) * state->channels;
    job.padding = end > first ? (first - start) * state->channels : 0;

    for (int64_t i = 0; i < state->batch * state->line_floats; i += VEC_WIDTH)
        vec_store(job.folded + i, fold_start(fold_of(state->kind)));
    int64_t repeats = state->method == BY_PIXELS ? 1 : state->channels;
    for (int64_t i = 0; state->kind == AVERAGE && i < job.outputs; i++)
        for (int64_t c = 0; c < repeats; c++)
            job.divisors[i * repeats + c] =
                divisor_of(state, pool_span_of(wide, job.first_output + i));
    vec_store(job.divisors + job.outputs * repeats, vec_broadcast(1));
    return job;
}

/* A batch is folded before any of it is read, as a load stalls on a store that it only overlaps. */
VEC_INLINE void pool_lines(pool_kind kind, const heft_site *site, chunk_job chunk, int64_t first,
                           int64_t end)
{
    const pool_state *state = site->state;
    const heft_window_axis *axes = state->axes;
    const heft_type type = kind == LARGEST_BYTE ? site->call.inputs[0]->type : HEFT_FLOAT32;
    const elements x = {site->call.inputs[0]->data, type};
    const elements y = {site->call.outputs[0]->data, type};
    const int64_t row_size = axes[POOL_WIDE].input * state->channels;
    const int64_t layer_size = axes[POOL_HIGH].input * row_size;
    const int power = kind == NORM ? (int)heft_max(state->power, 1) : 0;
    pool_line line = pool_line_at(axes, first);
    for (; first < end; first += state->batch) {
        int64_t batch = heft_min(state->batch, end - first);
        float divisors[LONGEST_BATCH];
        for (int64_t i = 0; i < batch; i++, pool_next_line(axes, &line)) {
            pool_span high = pool_span_of(&axes[POOL_HIGH], line.row);
            int64_t layer = line.image * axes[POOL_DEEP].input + line.deep.first;
            block rows = {
                elements_after(x, layer * layer_size + high.first * row_size + chunk.first),
                {line.deep.count, high.count},
                {axes[POOL_DEEP].dilation * layer_size, axes[POOL_HIGH].dilation * row_size}};
            float *to = chunk.folded + i * state->line_floats + chunk.padding;
            fold_lines(fold_of(kind), power, to, rows, chunk.length);
            divisors[i] = divisor_of(state, line.deep) * divisor_of(state, high);
        }
        for (int64_t i = 0; i < batch; i++) {
            int64_t pixel = (first + i) * axes[POOL_WIDE].output + chunk.first_output;
            pool_along(kind, state,
                       (line_job){elements_after(y, pixel * state->channels),
                                  chunk.folded + i * state->line_floats, chunk.outputs,
                                  chunk.divisors, divisors[i]});
        }
    }
}

/* Units count the chunks of each line in turn, so that a thread has neighbouring lines, as it had
 * in the step before. */
static void pool_units(const void *argument, int64_t first, int64_t end, int worker)
{
    const heft_site *site = argument;
    const pool_state *state = site->state;
    char *scratch = (char *)site->scratch + (size_t)worker * state->thread_bytes;
    const int64_t chunks = heft_ceil_div(state->axes[POOL_WIDE].output, state->chunk_outputs);
    for (int64_t unit = first; unit < heft_min(first + chunks, end); unit++) {
        chunk_job chunk = start_chunk(state, unit % chunks, scratch);
        int64_t first_line = unit / chunks;
        int64_t end_line = first_line + heft_ceil_div(end - unit, chunks);
        if (state->kind == LARGEST)
            pool_lines(LARGEST, site, chunk, first_line, end_line);
        else if (state->kind == LARGEST_BYTE)
            pool_lines(LARGEST_BYTE, site, chunk, first_line, end_line);
        else if (state->kind == AVERAGE)
            pool_lines(AVERAGE, site, chunk, first_line, end_line);
        else
            pool_lines(NORM, site, chunk, first_line, end_line);
    }
}

static heft_status run(const heft_site *site)
{
    const int64_t most_taps = 256; /* past that a unit is worth a task in any case */
    const pool_state *state = site->state;
    const heft_window_axis *axes = state->axes;
    int64_t units = state->lines * heft_ceil_div(axes[POOL_WIDE].output, state->chunk_outputs);
    int64_t taps =
        heft_min(axes[POOL_DEEP].taps, most_taps) * heft_min(axes[POOL_HIGH].taps, most_taps);
    heft_parallel_ranges(site->share, units, state->line_floats * (taps + 1) / 2, pool_units, site);
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(pool) = {
    .engine = "simd",
    .name = "pool",
    .version = 2,
    .signatures = HEFT_SIGNATURES({.has_trait = is_pool, .input = HEFT_F32},
                                  {HEFT_OPS("MaxPool"), .input = HEFT_BYTE_TYPES}),
    .rejects = rejects,
    .input_layout = HEFT_SIMD(nearest_input_layout),
    .output_layout = HEFT_SIMD(nearest_layout),
    .estimate = estimate,
    .state_size = sizeof(pool_state),
    .bind = bind,
    .run = run,
};
