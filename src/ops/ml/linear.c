#include "ops/ml/linear.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "ops/families.h"
#include "ops/linalg/rows.h"
#include "ops/support/lookup.h"

static heft_status read_vectors(const heft_node *node, const char *name, int64_t count,
                                heft_linear_model *self, heft_error *error)
{
    heft_floats values = heft_attr_floats(node, name);
    if (count < 1 || values.count == 0 || values.count % count != 0)
        return heft_fail(error, HEFT_BAD_MODEL,
                         "the %" PRId64 " elements of %s do not make %" PRId64 " vectors",
                         values.count, name, count);
    self->predictor.features = values.count / count;
    self->vectors = heft_array_make(HEFT_FLOAT32, 2, (int64_t[]){count, self->predictor.features},
                                    (void *)values.items);
    return HEFT_OK;
}

/* Several sums, so that additions need not wait for one another. */
static double squared_distance(const double *row, const float *center, int64_t count)
{
    enum {
        LANES = 4
    };
    double sums[LANES] = {0};
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES)
#pragma GCC unroll LANES
        for (int lane = 0; lane < LANES; lane++)
            sums[lane] += (row[i + lane] - center[i + lane]) * (row[i + lane] - center[i + lane]);
    double sum = (sums[0] + sums[2]) + (sums[1] + sums[3]);
    for (; i < count; i++)
        sum += (row[i] - center[i]) * (row[i] - center[i]);
    return sum;
}

static double similarity(const heft_linear_model *self, const double *row, int64_t vector)
{
    int64_t features = self->predictor.features;
    if (self->similarity == HEFT_SIMILARITY_RADIAL) {
        const float *center = (const float *)self->vectors.data + vector * features;
        return exp(-self->gamma * squared_distance(row, center, features));
    }
    double dot = heft_row_dot(row, &self->vectors, vector * features, features);
    if (self->similarity == HEFT_SIMILARITY_LINEAR)
        return dot;
    dot = self->gamma * dot + self->offset;
    return self->similarity == HEFT_SIMILARITY_SIGMOID ? tanh(dot) : pow(dot, self->degree);
}

static void weigh(const heft_linear_model *self, const double *similarities, double *sums)
{
    for (int64_t group = 0; group < self->class_count; group++) {
        for (int64_t row = 0; row < self->coefficient_rows; row++) {
            const float *coefficients = self->coefficients.items + row * self->vectors.dims[0];
            double sum = 0;
            for (int64_t i = self->class_starts[group]; i < self->class_starts[group + 1]; i++)
                sum += coefficients[i] * similarities[i];
            *sums++ = sum;
        }
    }
}

typedef struct job {
    const heft_call *call;
    double *memory;
    int64_t worker_memory;
} job;

static void predict_rows(const void *argument, int64_t first, int64_t end, int worker)
{
    const job *work = argument;
    const heft_linear_model *self = work->call->params;
    const int64_t features = self->predictor.features;
    const int64_t vectors = self->vectors.dims[0];
    double *row = work->memory + worker * work->worker_memory;
    double *sums = row + features + vectors;
    double *similarities = self->class_count > 0 ? row + features : sums;
    for (int64_t i = first; i < end; i++) {
        heft_row_load(row, work->call->inputs[0], i * features, features);
        for (int64_t vector = 0; vector < vectors; vector++)
            similarities[vector] = similarity(self, row, vector);
        weigh(self, similarities, sums);
        heft_emit_sums(work->call, i, sums);
    }
}

static heft_status reference(const heft_call *call)
{
    const heft_linear_model *self = call->params;
    job work = {call};
    work.worker_memory =
        self->predictor.features + self->vectors.dims[0] + heft_deciding_memory(self);
    work.memory = heft_scratch_data(call, call->share.threads * work.worker_memory, sizeof(double));
    if (!work.memory)
        return HEFT_OUT_OF_MEMORY;
    heft_parallel_ranges(call->share, heft_predictor_rows(call), heft_array_count(&self->vectors),
                         predict_rows, &work);
    return HEFT_OK;
}

static double operations(const heft_call *call)
{
    const heft_linear_model *self = call->params;
    return 2.0 * (double)heft_predictor_rows(call) * (double)heft_array_count(&self->vectors);
}

/* ---- Linear models ---- */

static int64_t decide_by_score(const heft_linear_model *self, const double *sums, double *scores)
{
    for (int64_t i = 0; i < self->sum_count; i++)
        scores[i] = sums[i] + heft_intercept(self, i);
    if (self->sum_count < self->predictor.columns)
        heft_spread_margin(scores);
    return heft_best_score(scores, self->predictor.columns);
}

static heft_status parse_linear(const heft_node *node, int64_t count, heft_linear_model *self,
                                heft_error *error)
{
    self->sum_count = count;
    if (self->intercepts.count > 1)
        HEFT_TRY(
            heft_expect_length("the list of intercepts", self->intercepts.count, count, error));
    return read_vectors(node, "coefficients", count, self, error);
}

static heft_status parse_linear_regressor(const heft_node *node, void *params, heft_error *error)
{
    heft_linear_model *self = params;
    HEFT_TRY(heft_parse_regressor(node, &self->predictor, error));
    self->predictor.columns = heft_attr_int(node, "targets", 1);
    self->intercepts = heft_attr_floats(node, "intercepts");
    return parse_linear(node, self->predictor.columns, self, error);
}

static heft_status parse_linear_classifier(const heft_node *node, void *params, heft_error *error)
{
    heft_linear_model *self = params;
    HEFT_TRY(heft_parse_classifier(node, &self->predictor, error));
    self->intercepts = heft_attr_floats(node, "intercepts");
    bool one_margin = self->predictor.columns == 2 && self->intercepts.count == 1;
    return parse_linear(node, one_margin ? 1 : self->predictor.columns, self, error);
}

/* ---- Support vector machines ---- */

static heft_status read_class_starts(const heft_node *node, const char *name, heft_ints sizes,
                                     heft_linear_model *self, heft_error *error)
{
    int64_t *starts = heft_arena_alloc(node->graph->arena, (size_t)sizes.count + 1, sizeof *starts);
    if (!starts)
        return heft_out_of_memory(error);
    for (int64_t i = 0; i < sizes.count; i++) {
        if (sizes.items[i] < 0 || sizes.items[i] > INT32_MAX)
            return heft_fail(error, HEFT_BAD_MODEL, "%s has %" PRId64, name, sizes.items[i]);
        starts[i + 1] = starts[i] + sizes.items[i];
    }
    self->class_count = sizes.count;
    self->class_starts = starts;
    return HEFT_OK;
}

/* With a linear kernel each sum is one product, with the weighted total of its class's vectors. So
 * those totals take the vectors' place, and the coefficients only pick them. */
static heft_status merge_vectors(heft_linear_model *self, heft_arena *arena, heft_error *error)
{
    const int64_t features = self->predictor.features;
    const int64_t rows = self->coefficient_rows;
    const int64_t count = self->sum_count;
    float *merged = heft_arena_alloc(arena, (size_t)(count * features), sizeof *merged);
    float *picks = heft_arena_alloc(arena, (size_t)(rows * count), sizeof *picks);
    double *total = heft_arena_alloc(arena, (size_t)features, sizeof *total);
    if (arena->failed)
        return heft_out_of_memory(error);
    const heft_array totals =
        heft_array_make(HEFT_FLOAT32, 2, (int64_t[]){count, features}, merged);
    for (int64_t sum = 0; sum < count; sum++) {
        const float *coefficients = self->coefficients.items + sum % rows * self->vectors.dims[0];
        const int64_t *bounds = self->class_starts + sum / rows;
        memset(total, 0, (size_t)features * sizeof *total);
        for (int64_t i = bounds[0]; i < bounds[1]; i++)
            heft_row_add(total, coefficients[i], &self->vectors, i * features, features);
        heft_row_store(total, &totals, sum * features, features);
        picks[sum % rows * count + sum] = 1;
    }
    for (int64_t group = 0; group <= self->class_count; group++)
        self->class_starts[group] = group * rows;
    self->vectors = totals;
    self->coefficients = (heft_floats){.items = picks, .count = rows * count};
    return HEFT_OK;
}

static heft_status parse_machine(const heft_node *node, int64_t coefficient_rows,
                                 heft_linear_model *self, heft_error *error)
{
    static const char *const kernels[] = {"LINEAR", "POLY", "RBF", "SIGMOID", NULL};
    const int64_t vectors = self->class_starts[self->class_count];
    self->coefficient_rows = coefficient_rows;
    self->sum_count = self->class_count * coefficient_rows;
    HEFT_TRY(heft_attr_choice(node, "kernel_type", kernels, &self->similarity, error));
    heft_floats values = heft_attr_floats(node, "kernel_params");
    if (values.count > 0) {
        HEFT_TRY(heft_expect_length("kernel_params", values.count, 3, error));
        self->gamma = values.items[0];
        self->offset = values.items[1];
        self->degree = values.items[2];
    }
    HEFT_TRY(read_vectors(node, "support_vectors", vectors, self, error));
    self->coefficients = heft_attr_floats(node, "coefficients");
    HEFT_TRY(heft_expect_length("coefficients", self->coefficients.count,
                                coefficient_rows * vectors, error));
    bool shrinks = self->similarity == HEFT_SIMILARITY_LINEAR && self->sum_count > 0 &&
                   self->sum_count < vectors;
    return shrinks ? merge_vectors(self, node->graph->arena, error) : HEFT_OK;
}

static heft_status parse_svm_regressor(const heft_node *node, void *params, heft_error *error)
{
    heft_linear_model *self = params;
    HEFT_TRY(heft_parse_regressor(node, &self->predictor, error));
    self->predictor.columns = 1;
    if (heft_attr_int(node, "one_class", 0))
        self->decision = HEFT_DECIDE_BY_SIGN;
    self->intercepts = heft_attr_floats(node, "rho");
    HEFT_TRY(heft_expect_length("rho", self->intercepts.count, 1, error));
    int64_t vectors = heft_attr_int(node, "n_supports", 0);
    if (vectors == 0)
        return parse_linear(node, 1, self, error);
    heft_ints sizes = {.items = &vectors, .count = 1};
    HEFT_TRY(read_class_starts(node, "n_supports", sizes, self, error));
    return parse_machine(node, 1, self, error);
}

/* Sets the matrix of the quadratic form that couple_pairs minimises, from Platt's estimate of the
 * chance that one class of a pair beats the other. */
static void build_coupling(const heft_linear_model *self, const double *margins, double *matrix)
{
    const double least = 1e-7;
    int64_t classes = self->predictor.labels.dims[0];
    for (int64_t i = 0; i < classes; i++)
        matrix[i * classes + i] = 0;
    for (int64_t i = 0, pair = 0; i < classes; i++) {
        for (int64_t j = i + 1; j < classes; j++, pair++) {
            double logit =
                margins[pair] * self->platt_slopes.items[pair] + self->platt_offsets.items[pair];
            double wins = fmin(fmax(1 / (1 + exp(logit)), least), 1 - least);
            matrix[i * classes + i] += (1 - wins) * (1 - wins);
            matrix[j * classes + j] += wins * wins;
            matrix[i * classes + j] = matrix[j * classes + i] = -wins * (1 - wins);
        }
    }
}

/* Sets product = Qp, and returns p'Qp. */
static double quadratic_form(const double *matrix, const double *p, double *product, int64_t size)
{
    double form = 0;
    for (int64_t i = 0; i < size; i++) {
        product[i] = 0;
        for (int64_t j = 0; j < size; j++)
            product[i] += matrix[i * size + j] * p[j];
        form += p[i] * product[i];
    }
    return form;
}

/* Minimises p'Qp over probabilities, one at a time: the second method of Wu, Lin and Weng. It
 * stops where LIBSVM does, since the libraries that train these models report that iterate. */
static void couple_pairs(const double *matrix, double *p, double *product, int64_t classes)
{
    for (int64_t i = 0; i < classes; i++)
        p[i] = 1 / (double)classes;
    for (int64_t sweep = 0; sweep < heft_max(100, classes); sweep++) {
        double form = quadratic_form(matrix, p, product, classes);
        double residual = 0;
        for (int64_t i = 0; i < classes; i++)
            residual = fmax(residual, fabs(product[i] - form));
        if (residual < 0.005 / (double)classes)
            return;
        for (int64_t i = 0; i < classes; i++) {
            const double *row = matrix + i * classes;
            double step = (form - product[i]) / row[i];
            p[i] += step;
            form = 0;
            for (int64_t j = 0; j < classes; j++) {
                p[j] /= 1 + step;
                product[j] = (product[j] + step * row[j]) / (1 + step);
                form += p[j] * product[j];
            }
        }
    }
}

/* Each pair of classes has a margin, whose sign is a vote. */
static int64_t decide_by_vote(const heft_linear_model *self, const double *sums, double *scores,
                              double *spare)
{
    int64_t classes = self->predictor.labels.dims[0];
    const int64_t rows = self->coefficient_rows;
    bool probabilities = self->platt_slopes.count > 0;
    double *votes = spare;
    double *margins = probabilities ? votes + classes : scores;
    for (int64_t i = 0; i < classes; i++)
        votes[i] = 0;
    for (int64_t i = 0, pair = 0; i < classes; i++) {
        for (int64_t j = i + 1; j < classes; j++, pair++) {
            margins[pair] =
                sums[i * rows + j - 1] + sums[j * rows + i] + self->intercepts.items[pair];
            votes[margins[pair] > 0 ? i : j]++;
        }
    }
    int64_t best = heft_best_score(votes, classes);
    if (probabilities) {
        double *matrix = margins + self->intercepts.count;
        build_coupling(self, margins, matrix);
        couple_pairs(matrix, scores, votes, classes);
    } else if (classes == 2) {
        heft_spread_margin(scores);
    }
    return best;
}

static heft_status parse_svm_classifier(const heft_node *node, void *params, heft_error *error)
{
    heft_linear_model *self = params;
    HEFT_TRY(heft_parse_classifier(node, &self->predictor, error));
    int64_t classes = self->predictor.columns;
    self->intercepts = heft_attr_floats(node, "rho");
    heft_ints sizes = heft_attr_ints(node, "vectors_per_class");
    if (sizes.count == 0)
        return parse_linear(node, classes, self, error);
    if (classes < 2)
        return heft_fail(error, HEFT_BAD_MODEL, "it has one class; expected at least two");

    int64_t pairs = classes * (classes - 1) / 2;
    HEFT_TRY(heft_expect_length("vectors_per_class", sizes.count, classes, error));
    HEFT_TRY(heft_expect_length("rho", self->intercepts.count, pairs, error));
    HEFT_TRY(read_class_starts(node, "vectors_per_class", sizes, self, error));
    self->platt_slopes = heft_attr_floats(node, "prob_a");
    self->platt_offsets = heft_attr_floats(node, "prob_b");
    self->decision = HEFT_DECIDE_BY_VOTE;
    self->spare = classes;
    if (self->platt_slopes.count > 0) {
        HEFT_TRY(heft_expect_length("prob_a", self->platt_slopes.count, pairs, error));
        HEFT_TRY(heft_expect_length("prob_b", self->platt_offsets.count, pairs, error));
        self->spare += pairs + classes * classes;
    } else {
        self->predictor.columns = heft_max(pairs, 2);
    }
    return parse_machine(node, classes - 1, self, error);
}

void heft_emit_sums(const heft_call *call, int64_t row, double *memory)
{
    const heft_linear_model *self = call->params;
    double *scores = memory + self->sum_count;
    int64_t best = self->decision == HEFT_DECIDE_BY_VOTE
                       ? decide_by_vote(self, memory, scores, scores + self->predictor.columns)
                       : decide_by_score(self, memory, scores);
    if (self->decision == HEFT_DECIDE_BY_SIGN)
        scores[0] = scores[0] > 0 ? 1 : -1;
    heft_emit_scores(call, row, scores, best);
}

#define PREDICTOR(parser)                                                                          \
    .params_size = sizeof(heft_linear_model), .parse = (parser), .types = heft_predictor_types,    \
    .infer = heft_predictor_infer, .reference = reference, .operations = operations

const heft_op heft_ml_linear_ops[] = {
    {"ai.onnx.ml.LinearRegressor",
     {1, 1},
     {1, 1},
     PREDICTOR(parse_linear_regressor),
     .attributes = {.integer = "targets",
                    .string = "post_transform",
                    .reals = "coefficients intercepts"}},
    {"ai.onnx.ml.LinearClassifier",
     {1, 1},
     {0, 2},
     PREDICTOR(parse_linear_classifier),
     .attributes = {.integer = "multi_class",
                    .string = "post_transform",
                    .integers = "classlabels_ints",
                    .reals = "coefficients intercepts",
                    .strings = "classlabels_strings"}},
    {"ai.onnx.ml.SVMRegressor",
     {1, 1},
     {1, 1},
     PREDICTOR(parse_svm_regressor),
     .attributes = {.integer = "n_supports one_class",
                    .string = "kernel_type post_transform",
                    .reals = "coefficients kernel_params rho support_vectors"}},
    {"ai.onnx.ml.SVMClassifier",
     {1, 1},
     {0, 2},
     PREDICTOR(parse_svm_classifier),
     .attributes = {.string = "kernel_type post_transform",
                    .integers = "classlabels_ints vectors_per_class",
                    .reals = "coefficients kernel_params prob_a prob_b rho support_vectors",
                    .strings = "classlabels_strings"}},
    {NULL},
};
