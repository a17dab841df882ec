/* Linear models and support vector machines. A thread takes a block of rows at a time, finds its
 * similarities by a matrix product, and turns them into scores while they are in the cache. */
#include "ops/ml/linear.h"

#include <math.h>

#include "engines/simd/gemm/formats/inner.h"
#include "engines/simd/gemm/matmul.h"
#include "engines/simd/vec/math.h"

enum {
    BLOCK_FLOATS = 48 << 10, /* of similarities */
    BLOCK_UNIT = 24,         /* rows that tiles of every height divide */
    MOST_BLOCK_ROWS = 96,
    MOST_DEGREE = 64,
    EMITTING_FMAS = 40 /* for each row */
};

typedef struct state {
    heft_product product; /* of one block */
    int threads;

    /* In a worker's scratch, after the product's; in floats. */
    int64_t rows_at; /* the input, unless it is floats already */
    int64_t similarities_at;
    int64_t doubles_at;
    int64_t worker_floats;
} state;

static bool is_radial(const heft_linear_model *model)
{
    return model->similarity == HEFT_SIMILARITY_RADIAL;
}

static bool packs_vectors(const heft_linear_model *model)
{
    const int64_t *dims = model->vectors.dims;
    return is_radial(model) || !HEFT_SIMD(is_narrow_b)(HEFT_FLOAT32, dims[1], dims[0]);
}

/* Whether the scores can be finished in floats, a block at a time. */
static bool has_plain_scores(const heft_linear_model *model)
{
    const int transform = model->predictor.transform;
    return model->class_count == 0 && model->decision == HEFT_DECIDE_BY_SCORE &&
           model->sum_count == model->predictor.columns && transform != HEFT_SCORES_PROBIT &&
           transform != HEFT_SCORES_SOFTMAX_ZERO;
}

static const char *rejects(const heft_site *site)
{
    const heft_linear_model *model = site->call.params;
    const double degree = model->degree;
    bool is_small = degree >= 0 && degree <= MOST_DEGREE && degree == floor(degree);
    if (model->similarity == HEFT_SIMILARITY_POLYNOMIAL && !is_small)
        return "the degree is not a small whole number";
    return NULL;
}

static double serial_us(const heft_site *site)
{
    const heft_linear_model *model = site->call.params;
    const int64_t *dims = model->vectors.dims;
    double vectors = (double)heft_ceil_div(dims[0], VEC_WIDTH);
    double row_fmas = vectors * (double)(dims[1] + model->coefficient_rows) + EMITTING_FMAS;
    return HEFT_SIMD(arithmetic_us)((double)heft_predictor_rows(&site->call) * row_fmas, 0);
}

static double estimate(const heft_site *site)
{
    const double us = serial_us(site);
    return us / HEFT_SIMD(threads_for)(site, us);
}

static heft_matrix_stack stack_of(const heft_linear_model *model)
{
    const heft_array *vectors = &model->vectors;
    return (heft_matrix_stack){
        .first = {vectors->data, vectors->dims[1], vectors->dims[0], 1, vectors->dims[1]},
        .groups = 1,
        .taps = {1, 1},
        .format = &HEFT_SIMD(f32),
    };
}

/* Holds an intercept for each vector, and then their panels. They are attributes and not constants,
 * so the cache of weights does not know them. */
static heft_status prepare(heft_site *site, heft_weights *weights)
{
    (void)weights;
    const heft_linear_model *model = site->call.params;
    const heft_matrix_stack stack = stack_of(model);
    const int64_t count = heft_round_up(stack.first.columns, VEC_WIDTH);
    const int64_t packed = packs_vectors(model) ? HEFT_SIMD(packed_size)(&stack) : 0;
    float *own = heft_alloc_data((size_t)(count + packed) * sizeof(float));
    if (!own)
        return heft_out_of_memory(site->call.error);
    site->prepared.own = own;
    for (int64_t i = 0; has_plain_scores(model) && i < stack.first.columns; i++)
        own[i] = heft_intercept(model, i);
    if (packed)
        HEFT_SIMD(pack_stack)
    (&stack, HEFT_SIMD(panel_width)(stack.first.columns, 0), site->share, own + count);
    return HEFT_OK;
}

/* Returns the floats of scratch that it needs. */
static int64_t describe_block(const heft_site *site, int64_t rows, heft_product *product)
{
    const heft_linear_model *model = site->call.params;
    const int64_t dims[] = {rows, model->predictor.features};
    const heft_array a = heft_array_make(HEFT_FLOAT32, 2, dims, NULL);
    const heft_array b = heft_permuted(&model->vectors, (const int[]){1, 0});
    *product = HEFT_SIMD(describe_matmul)(&a, &b);
    product->epilogue = heft_epilogue_make(1, (heft_activation){0});
    if (packs_vectors(model)) {
        product->format = is_radial(model) ? &HEFT_SIMD(distances) : &HEFT_SIMD(f32);
        product->b_packed = true;
    }
    return HEFT_SIMD(block_product_alone)(product, site);
}

static heft_status bind(heft_site *site)
{
    const int64_t line = HEFT_ALIGNMENT / sizeof(float);
    const heft_linear_model *model = site->call.params;
    const int64_t count = model->vectors.dims[0];
    state *self = site->state;
    int64_t rows =
        heft_clamp(BLOCK_FLOATS / count / BLOCK_UNIT * BLOCK_UNIT, BLOCK_UNIT / 2, MOST_BLOCK_ROWS);
    rows = heft_min(rows, heft_predictor_rows(&site->call));
    const bool converts = site->call.inputs[0]->type != HEFT_FLOAT32;
    self->threads = HEFT_SIMD(threads_for)(site, serial_us(site));
    self->rows_at = heft_round_up(describe_block(site, rows, &self->product), line);
    self->similarities_at =
        self->rows_at + heft_round_up(converts ? rows * model->predictor.features : 0, line);
    self->doubles_at = self->similarities_at + heft_round_up(rows * count, line);
    self->worker_floats = self->doubles_at + heft_round_up(2 * heft_deciding_memory(model), line);
    site->scratch_bytes = (size_t)(self->threads * self->worker_floats) * sizeof(float);
    return HEFT_OK;
}

/* ---- Linear models ---- */

static void choose_labels(const heft_call *call, int64_t first, int64_t rows, const float *scores)
{
    const heft_predictor *predictor = call->params;
    for (int64_t row = first; row < first + rows; row++, scores += predictor->columns) {
        int64_t best = 0;
        float greatest = scores[0];
        for (int64_t i = 1; i < predictor->columns; i++) {
            best = scores[i] > greatest ? i : best;
            greatest = scores[i] > greatest ? scores[i] : greatest;
        }
        heft_put_label(predictor, call->outputs[0], row, best);
    }
}

/* It overwrites the scores. Rows are often short, so the powers of all are taken together. */
static void softmax(float *scores, int64_t rows, int64_t columns, float *to)
{
    const int64_t count = rows * columns;
    for (float *row = scores; row < scores + count; row += columns) {
        float greatest = row[0];
        for (int64_t i = 1; i < columns; i++)
            greatest = row[i] > greatest ? row[i] : greatest;
        for (int64_t i = 0; i < columns; i++)
            row[i] -= greatest;
    }
    for (int64_t i = 0; i < count; i += VEC_WIDTH)
        vec_store(scores + i, vec_exp(vec_load_up_to(scores + i, count - i)));
    for (const float *row = scores; row < scores + count; row += columns, to += columns) {
        vec sums = vec_zero();
        for (int64_t i = 0; i < columns; i += VEC_WIDTH)
            sums += vec_load_up_to(row + i, columns - i);
        const float factor = 1 / vec_reduce_sum(sums);
        for (int64_t i = 0; i < columns; i += VEC_WIDTH)
            vec_store_up_to(to + i, vec_load_up_to(row + i, columns - i) * factor, columns - i);
    }
}

static void emit_plain_scores(const heft_call *call, int64_t first, int64_t rows, float *scores)
{
    const heft_predictor *predictor = call->params;
    if (predictor->labels.data && call->outputs[0])
        choose_labels(call, first, rows, scores);
    const heft_array *output = heft_output(call, heft_score_output(predictor));
    if (!output)
        return;
    const int64_t count = rows * predictor->columns;
    float *to = (float *)output->data + first * predictor->columns;
    if (predictor->transform == HEFT_SCORES_SOFTMAX)
        softmax(scores, rows, predictor->columns, to);
    else if (predictor->transform == HEFT_SCORES_LOGISTIC)
        for (int64_t i = 0; i < count; i += VEC_WIDTH)
            vec_store_up_to(to + i, vec_sigmoid(vec_load_up_to(scores + i, count - i)), count - i);
    else
        memcpy(to, scores, (size_t)count * sizeof *to);
}

/* ---- Support vector machines ---- */

VEC_INLINE vec raise_to(vec x, int degree)
{
    vec power = degree % 2 ? x : vec_broadcast(1);
    for (degree /= 2; degree > 0; degree /= 2) {
        x *= x;
        if (degree % 2)
            power *= x;
    }
    return power;
}

/* In place, from products or distances. It may write up to the end of a vector. */
static void find_similarities(const heft_linear_model *model, float *numbers, int64_t count)
{
    const int kind = model->similarity;
    const int degree = kind == HEFT_SIMILARITY_POLYNOMIAL ? (int)model->degree : 0;
    const vec gamma = vec_broadcast((float)model->gamma);
    const vec offset = vec_broadcast((float)model->offset);
    for (int64_t i = 0; kind != HEFT_SIMILARITY_LINEAR && i < count; i += VEC_WIDTH) {
        vec x = vec_load_up_to(numbers + i, count - i);
        if (kind == HEFT_SIMILARITY_RADIAL)
            x = vec_exp(-gamma * x);
        else if (kind == HEFT_SIMILARITY_POLYNOMIAL)
            x = raise_to(vec_fma(gamma, x, offset), degree);
        else
            x = vec_tanh(vec_fma(gamma, x, offset));
        vec_store(numbers + i, x);
    }
}

/* The classes' sums are large and nearly cancel, so only short parts are added in floats. */
static double dot(const float *a, const float *b, int64_t count)
{
    const int64_t part = 16 * VEC_WIDTH;
    double total = 0;
    for (int64_t first = 0; first < count; first += part) {
        const int64_t end = heft_min(first + part, count);
        vec sums = vec_zero();
        for (int64_t i = first; i < end; i += VEC_WIDTH)
            sums = vec_fma(vec_load_up_to(a + i, end - i), vec_load_up_to(b + i, end - i), sums);
        total += vec_reduce_sum(sums);
    }
    return total;
}

static void find_sums(const heft_linear_model *model, const float *similarities, double *sums)
{
    const int64_t count = model->vectors.dims[0];
    for (int64_t i = 0; model->class_count == 0 && i < count; i++)
        sums[i] = similarities[i];
    for (int64_t group = 0; group < model->class_count; group++) {
        const int64_t start = model->class_starts[group];
        const int64_t length = model->class_starts[group + 1] - start;
        for (int64_t row = 0; row < model->coefficient_rows; row++)
            *sums++ =
                dot(model->coefficients.items + row * count + start, similarities + start, length);
    }
}

/* ---- Running ---- */

static const float *find_rows(const heft_array *x, int64_t first, int64_t count, float *scratch)
{
    if (x->type == HEFT_FLOAT32)
        return heft_array_at(x, first);
    for (int64_t i = 0; i < count; i++)
        scratch[i] = x->type == HEFT_FLOAT64 ? (float)((const double *)x->data)[first + i]
                                             : (float)heft_get(x, first + i);
    return scratch;
}

static void predict_block(void *argument, int64_t block, int worker)
{
    const heft_site *site = argument;
    const heft_call *call = &site->call;
    const heft_linear_model *model = call->params;
    const state *self = site->state;
    const int64_t features = model->predictor.features;
    const int64_t count = model->vectors.dims[0];
    const int64_t first = block * self->product.rows;
    const int64_t rows = heft_min(self->product.rows, heft_predictor_rows(call) - first);
    const float *own = site->prepared.own;
    float *scratch = (float *)site->scratch + worker * self->worker_floats;
    float *similarities = scratch + self->similarities_at;

    heft_product product = self->product;
    product.rows = rows;
    const heft_operands operands = {
        .a = find_rows(call->inputs[0], first * features, rows * features, scratch + self->rows_at),
        .b = product.b_packed ? own + heft_round_up(count, VEC_WIDTH) : model->vectors.data,
        .bias = has_plain_scores(model) ? own : NULL,
        .c = similarities,
        .scratch = scratch,
    };
    HEFT_SIMD(run_product)(&product, &operands, site->share);
    if (has_plain_scores(model)) {
        emit_plain_scores(call, first, rows, similarities);
        return;
    }
    find_similarities(model, similarities, rows * count);
    double *memory = (double *)(scratch + self->doubles_at);
    for (int64_t row = 0; row < rows; row++) {
        find_sums(model, similarities + row * count, memory);
        heft_emit_sums(call, first + row, memory);
    }
}

static heft_status run(const heft_site *site)
{
    const state *self = site->state;
    const int64_t blocks = heft_ceil_div(heft_predictor_rows(&site->call), self->product.rows);
    heft_parallel_for((heft_share){self->threads, site->share.spin_us}, blocks, predict_block,
                      (void *)site);
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(linear_model) = {
    .engine = "simd",
    .name = "linear_model",
    .version = 1,
    .flushes_denormals = true,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("ai.onnx.ml.LinearRegressor",
                                            "ai.onnx.ml.LinearClassifier",
                                            "ai.onnx.ml.SVMRegressor", "ai.onnx.ml.SVMClassifier"),
                                   .input = HEFT_F32 | HEFT_F64 | HEFT_I32 | HEFT_I64}),
    .rejects = rejects,
    .estimate = estimate,
    .prepare = prepare,
    .release = heft_free,
    .state_size = sizeof(state),
    .bind = bind,
    .run = run,
};
