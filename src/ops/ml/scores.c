#include "ops/ml/scores.h"

#include <inttypes.h>
#include <math.h>

#include "ops/linalg/rows.h"
#include "ops/support/lookup.h"

heft_status heft_parse_regressor(const heft_node *node, heft_predictor *predictor,
                                 heft_error *error)
{
    static const char *const names[] = {"NONE",         "SOFTMAX", "LOGISTIC",
                                        "SOFTMAX_ZERO", "PROBIT",  NULL};
    return heft_attr_choice(node, "post_transform", names, &predictor->transform, error);
}

heft_status heft_parse_classifier(const heft_node *node, heft_predictor *predictor,
                                  heft_error *error)
{
    static const char *const names[] = {"classlabels_strings", "classlabels_int64s",
                                        "classlabels_ints", NULL};
    HEFT_TRY(heft_attr_list(node, names, &predictor->labels, error));
    predictor->columns = predictor->labels.dims[0];
    if (predictor->columns == 0)
        return heft_fail(error, HEFT_BAD_MODEL, "it has no class labels");
    return heft_parse_regressor(node, predictor, error);
}

heft_status heft_predictor_types(const heft_node *node, heft_error *error)
{
    (void)error;
    const heft_predictor *predictor = node->params;
    if (predictor->labels.data)
        heft_set_output_type(node, 0, predictor->labels.type);
    heft_set_output_type(node, heft_score_output(predictor), HEFT_FLOAT32);
    return HEFT_OK;
}

heft_status heft_predictor_infer(const heft_call *call)
{
    const heft_predictor *predictor = call->params;
    const heft_array *x = call->inputs[0];
    HEFT_TRY(heft_expect_rank(call, 0, 1, 2));
    int64_t features = x->dims[x->rank - 1];
    if (predictor->spare_features ? features < predictor->features
                                  : features != predictor->features)
        return heft_reject(call, "'%s' has %" PRId64 " features in a row; expected %s%" PRId64,
                           call->node->inputs[0]->name, features,
                           predictor->spare_features ? "at least " : "", predictor->features);
    int64_t dims[] = {heft_predictor_rows(call), predictor->columns};
    for (int i = 0; i < call->output_count; i++)
        if (call->outputs[i])
            heft_set_shape(call->outputs[i], i == heft_score_output(predictor) ? 2 : 1, dims);
    return HEFT_OK;
}

int64_t heft_best_score(const double *scores, int64_t count)
{
    int64_t best = 0;
    for (int64_t i = 1; i < count; i++)
        if ((float)scores[i] > (float)scores[best])
            best = i;
    return best;
}

static void softmax(double *scores, int64_t count, bool keep_zeros)
{
    double greatest = scores[heft_best_score(scores, count)];
    double sum = 0;
    for (int64_t i = 0; i < count; i++) {
        scores[i] = keep_zeros && fabs(scores[i]) <= 1e-7 ? 0 : exp(scores[i] - greatest);
        sum += scores[i];
    }
    for (int64_t i = 0; sum != 0 && i < count; i++)
        scores[i] /= sum;
}

/* The normal quantile, by Newton's method on the logarithm of the lower tail. That is concave and
 * the start lies below the root, so each step moves closer. */
static double probit(double p)
{
    double tail = fmin(p, 1 - p);
    double x = -sqrt(-2 * log(tail));
    for (int step = 0; step < 6 && isfinite(x); step++) {
        double mass = erfc(-x * M_SQRT1_2) / 2;
        double density = exp(-x * x / 2) / sqrt(2 * M_PI);
        x -= log(mass / tail) * mass / density;
    }
    return p > 0.5 ? -x : x;
}

static void transform_scores(int transform, double *scores, int64_t count)
{
    if (transform == HEFT_SCORES_SOFTMAX || transform == HEFT_SCORES_SOFTMAX_ZERO)
        softmax(scores, count, transform == HEFT_SCORES_SOFTMAX_ZERO);
    else
        for (int64_t i = 0; i < count; i++)
            scores[i] =
                transform == HEFT_SCORES_PROBIT ? probit(scores[i]) : 1 / (1 + exp(-scores[i]));
}

static void write_scores(const heft_call *call, int64_t first, int64_t rows, double *scores)
{
    const heft_predictor *predictor = call->params;
    const heft_array *output = heft_output(call, heft_score_output(predictor));
    const int64_t columns = predictor->columns;
    if (!output)
        return;
    for (int64_t row = 0; predictor->transform != HEFT_SCORES_KEPT && row < rows; row++)
        transform_scores(predictor->transform, scores + row * columns, columns);
    heft_row_store(scores, output, first * columns, rows * columns);
}

void heft_emit_rows(const heft_call *call, int64_t first, int64_t rows, double *scores)
{
    const heft_predictor *predictor = call->params;
    const int64_t columns = predictor->columns;
    for (int64_t row = 0; predictor->labels.data && call->outputs[0] && row < rows; row++)
        heft_put_label(predictor, call->outputs[0], first + row,
                       heft_best_score(scores + row * columns, columns));
    write_scores(call, first, rows, scores);
}

void heft_emit_scores(const heft_call *call, int64_t row, double *scores, int64_t best)
{
    const heft_predictor *predictor = call->params;
    if (predictor->labels.data && call->outputs[0])
        heft_put_label(predictor, call->outputs[0], row, best);
    write_scores(call, row, 1, scores);
}
