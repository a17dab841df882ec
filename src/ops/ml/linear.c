/* Linear models and support vector machines. Both begin by comparing a row with stored vectors. */
#include <inttypes.h>
#include <math.h>

#include "ops/families.h"
#include "ops/linalg/rows.h"
#include "ops/ml/scores.h"
#include "ops/support/lookup.h"

typedef enum kernel_kind {
    KERNEL_LINEAR,
    KERNEL_POLYNOMIAL,
    KERNEL_RADIAL,
    KERNEL_SIGMOID,
} kernel_kind;

typedef struct linear_params linear_params;

/* Turns a row's similarities into scores, and gives a classifier's choice. */
typedef int64_t decide_function(const linear_params *self, const double *similarities,
                                double *scores, double *spare);

struct linear_params {
    heft_predictor predictor;
    heft_array vectors; /* [count, features] */
    heft_floats intercepts;
    decide_function *decide;
    int64_t spare; /* doubles that `decide` needs */

    /* Support vector machines only. */
    int kernel;
    double gamma;
    double offset;
    double degree;
    heft_floats coefficients;
    int64_t *class_starts; /* of each class's vectors, and then their end */
    heft_floats platt_slopes;
    heft_floats platt_offsets;
    bool sign_only;
};

static heft_status read_vectors(const heft_node *node, const char *name, int64_t count,
                                linear_params *self, heft_error *error)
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

static double similarity(const linear_params *self, const double *row, int64_t vector)
{
    int64_t features = self->predictor.features;
    if (self->kernel == KERNEL_RADIAL) {
        const float *center = (const float *)self->vectors.data + vector * features;
        return exp(-self->gamma * squared_distance(row, center, features));
    }
    double dot = heft_row_dot(row, &self->vectors, vector * features, features);
    if (self->kernel == KERNEL_LINEAR)
        return dot;
    dot = self->gamma * dot + self->offset;
    return self->kernel == KERNEL_SIGMOID ? tanh(dot) : pow(dot, self->degree);
}

static heft_status reference(const heft_call *call)
{
    const linear_params *self = call->params;
    int64_t features = self->predictor.features;
    int64_t vectors = self->vectors.dims[0];
    int64_t columns = self->predictor.columns;
    double *row = heft_scratch(call, features + vectors + columns + self->spare, sizeof *row);
    if (!row)
        return HEFT_OUT_OF_MEMORY;
    double *similarities = row + features;
    double *scores = similarities + vectors;
    for (int64_t i = 0; i < heft_predictor_rows(call); i++) {
        heft_row_load(row, call->inputs[0], i * features, features);
        for (int64_t vector = 0; vector < vectors; vector++)
            similarities[vector] = similarity(self, row, vector);
        heft_emit_scores(call, i, scores,
                         self->decide(self, similarities, scores, scores + columns));
    }
    return HEFT_OK;
}

static double operations(const heft_call *call)
{
    const linear_params *self = call->params;
    return 2.0 * (double)heft_predictor_rows(call) * (double)heft_array_count(&self->vectors);
}

/* ---- Linear models ---- */

static int64_t decide_linear(const linear_params *self, const double *similarities, double *scores,
                             double *spare)
{
    (void)spare;
    int64_t count = self->vectors.dims[0];
    const heft_floats *intercepts = &self->intercepts;
    for (int64_t i = 0; i < count; i++)
        scores[i] =
            similarities[i] + (intercepts->count ? intercepts->items[i % intercepts->count] : 0);
    if (count < self->predictor.columns)
        heft_spread_margin(scores);
    return heft_best_score(scores, self->predictor.columns);
}

static heft_status parse_linear(const heft_node *node, int64_t count, linear_params *self,
                                heft_error *error)
{
    self->decide = decide_linear;
    if (self->intercepts.count > 1)
        HEFT_TRY(
            heft_expect_length("the list of intercepts", self->intercepts.count, count, error));
    return read_vectors(node, "coefficients", count, self, error);
}

static heft_status parse_linear_regressor(const heft_node *node, void *params, heft_error *error)
{
    linear_params *self = params;
    HEFT_TRY(heft_parse_regressor(node, &self->predictor, error));
    self->predictor.columns = heft_attr_int(node, "targets", 1);
    self->intercepts = heft_attr_floats(node, "intercepts");
    return parse_linear(node, self->predictor.columns, self, error);
}

static heft_status parse_linear_classifier(const heft_node *node, void *params, heft_error *error)
{
    linear_params *self = params;
    HEFT_TRY(heft_parse_classifier(node, &self->predictor, error));
    self->intercepts = heft_attr_floats(node, "intercepts");
    bool one_margin = self->predictor.columns == 2 && self->intercepts.count == 1;
    return parse_linear(node, one_margin ? 1 : self->predictor.columns, self, error);
}

/* ---- Support vector machines ---- */

static heft_status parse_machine(const heft_node *node, int64_t vectors, int64_t coefficient_rows,
                                 linear_params *self, heft_error *error)
{
    static const char *const kernels[] = {"LINEAR", "POLY", "RBF", "SIGMOID", NULL};
    HEFT_TRY(heft_attr_choice(node, "kernel_type", kernels, &self->kernel, error));
    heft_floats values = heft_attr_floats(node, "kernel_params");
    if (values.count > 0) {
        HEFT_TRY(heft_expect_length("kernel_params", values.count, 3, error));
        self->gamma = values.items[0];
        self->offset = values.items[1];
        self->degree = values.items[2];
    }
    HEFT_TRY(read_vectors(node, "support_vectors", vectors, self, error));
    self->coefficients = heft_attr_floats(node, "coefficients");
    return heft_expect_length("coefficients", self->coefficients.count, coefficient_rows * vectors,
                              error);
}

/* The similarities from `first` to `end`, weighted by a row of the coefficients. */
static double weigh(const linear_params *self, const double *similarities, int64_t row,
                    int64_t first, int64_t end)
{
    const float *coefficients = self->coefficients.items + row * self->vectors.dims[0];
    double sum = 0;
    for (int64_t i = first; i < end; i++)
        sum += coefficients[i] * similarities[i];
    return sum;
}

static int64_t decide_value(const linear_params *self, const double *similarities, double *scores,
                            double *spare)
{
    (void)spare;
    double value = self->coefficients.count ? weigh(self, similarities, 0, 0, self->vectors.dims[0])
                                            : similarities[0];
    value += self->intercepts.items[0];
    scores[0] = !self->sign_only ? value : value > 0 ? 1 : -1;
    return 0;
}

static heft_status parse_svm_regressor(const heft_node *node, void *params, heft_error *error)
{
    linear_params *self = params;
    HEFT_TRY(heft_parse_regressor(node, &self->predictor, error));
    self->predictor.columns = 1;
    self->decide = decide_value;
    self->sign_only = heft_attr_int(node, "one_class", 0) != 0;
    self->intercepts = heft_attr_floats(node, "rho");
    HEFT_TRY(heft_expect_length("rho", self->intercepts.count, 1, error));
    int64_t vectors = heft_attr_int(node, "n_supports", 0);
    return vectors ? parse_machine(node, vectors, 1, self, error)
                   : read_vectors(node, "coefficients", 1, self, error);
}

/* Sets the matrix of the quadratic form that couple_pairs minimises, from Platt's estimate of the
 * chance that one class of a pair beats the other. */
static void build_coupling(const linear_params *self, const double *margins, double *matrix)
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
static int64_t decide_by_vote(const linear_params *self, const double *similarities, double *scores,
                              double *spare)
{
    int64_t classes = self->predictor.labels.dims[0];
    const int64_t *starts = self->class_starts;
    bool probabilities = self->platt_slopes.count > 0;
    double *votes = spare;
    double *margins = probabilities ? votes + classes : scores;
    for (int64_t i = 0; i < classes; i++)
        votes[i] = 0;
    for (int64_t i = 0, pair = 0; i < classes; i++) {
        for (int64_t j = i + 1; j < classes; j++, pair++) {
            margins[pair] = weigh(self, similarities, j - 1, starts[i], starts[i + 1]) +
                            weigh(self, similarities, i, starts[j], starts[j + 1]) +
                            self->intercepts.items[pair];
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

static heft_status read_class_starts(const heft_node *node, heft_ints sizes, linear_params *self,
                                     heft_error *error)
{
    int64_t *starts = heft_arena_alloc(node->graph->arena, (size_t)sizes.count + 1, sizeof *starts);
    if (!starts)
        return heft_out_of_memory(error);
    for (int64_t i = 0; i < sizes.count; i++) {
        if (sizes.items[i] < 0 || sizes.items[i] > INT32_MAX)
            return heft_fail(error, HEFT_BAD_MODEL, "vectors_per_class has %" PRId64,
                             sizes.items[i]);
        starts[i + 1] = starts[i] + sizes.items[i];
    }
    self->class_starts = starts;
    return HEFT_OK;
}

static heft_status parse_svm_classifier(const heft_node *node, void *params, heft_error *error)
{
    linear_params *self = params;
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
    HEFT_TRY(read_class_starts(node, sizes, self, error));
    self->platt_slopes = heft_attr_floats(node, "prob_a");
    self->platt_offsets = heft_attr_floats(node, "prob_b");
    self->decide = decide_by_vote;
    self->spare = classes;
    if (self->platt_slopes.count > 0) {
        HEFT_TRY(heft_expect_length("prob_a", self->platt_slopes.count, pairs, error));
        HEFT_TRY(heft_expect_length("prob_b", self->platt_offsets.count, pairs, error));
        self->spare += pairs + classes * classes;
    } else {
        self->predictor.columns = heft_max(pairs, 2);
    }
    return parse_machine(node, self->class_starts[classes], classes - 1, self, error);
}

#define PREDICTOR(parser)                                                                          \
    .params_size = sizeof(linear_params), .parse = (parser), .types = heft_predictor_types,        \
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
