/* What the predictors of ai.onnx.ml share: rows of features in, and rows of scores out. */
#ifndef HEFT_OPS_ML_SCORES_H
#define HEFT_OPS_ML_SCORES_H

#include "ops/movement/movement.h"

/* Numbered as in TreeEnsemble's attribute. */
typedef enum heft_score_transform {
    HEFT_SCORES_KEPT,
    HEFT_SCORES_SOFTMAX,
    HEFT_SCORES_LOGISTIC,
    HEFT_SCORES_SOFTMAX_ZERO,
    HEFT_SCORES_PROBIT,
} heft_score_transform;

/* The first member of a predictor's parameters. */
typedef struct heft_predictor {
    heft_array labels; /* a classifier's; a regressor has none */
    int transform;
    int64_t columns;     /* scores in a row */
    int64_t features;    /* in a row of the input */
    bool spare_features; /* whether a row may have more */
} heft_predictor;

/* Reads the attribute post_transform. */
heft_status heft_parse_regressor(const heft_node *node, heft_predictor *predictor,
                                 heft_error *error);

/* Also reads the labels, and gives each a column. */
heft_status heft_parse_classifier(const heft_node *node, heft_predictor *predictor,
                                  heft_error *error);

heft_status heft_predictor_types(const heft_node *node, heft_error *error);
heft_status heft_predictor_infer(const heft_call *call);

/* An input of rank 1 is one row. */
static inline int64_t heft_predictor_rows(const heft_call *call)
{
    return call->inputs[0]->rank == 1 ? 1 : call->inputs[0]->dims[0];
}

/* A classifier's scores follow its labels. */
static inline int heft_score_output(const heft_predictor *predictor)
{
    return predictor->labels.data ? 1 : 0;
}

static inline void heft_put_label(const heft_predictor *predictor, const heft_array *output,
                                  int64_t row, int64_t label)
{
    const heft_array *labels = &predictor->labels;
    heft_move_bytes(heft_array_at(output, row), heft_array_at(labels, label),
                    heft_element_size(labels));
}

/* The first of the greatest. Scores are compared as the floats that are output, so that a tied
 * vote is not decided by how its weights were rounded. */
int64_t heft_best_score(const double *scores, int64_t count);

/* Turns scores[0], the margin by which the second of two classes wins, into a score for each. */
static inline void heft_spread_margin(double *scores)
{
    scores[1] = scores[0];
    scores[0] = -scores[0];
}

/* Transforms a row's scores in place and outputs them, with a classifier's label number `best`. */
void heft_emit_scores(const heft_call *call, int64_t row, double *scores, int64_t best);

/* The same for several rows, each of whose labels is that of its best score. */
void heft_emit_rows(const heft_call *call, int64_t first, int64_t rows, double *scores);

#endif
