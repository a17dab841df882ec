/* Linear models and support vector machines, as engines see them.
 *
 * Both compare a row with stored vectors, which gives a *similarity* to each. A machine then weighs
 * the similarities of each class's vectors by each row of its coefficients. Those *sums*, or a
 * linear model's similarities themselves, decide the scores. */
#ifndef HEFT_OPS_ML_LINEAR_H
#define HEFT_OPS_ML_LINEAR_H

#include "ops/ml/scores.h"

typedef enum heft_similarity_kind {
    HEFT_SIMILARITY_LINEAR,
    HEFT_SIMILARITY_POLYNOMIAL, /* (gamma x.v + offset)^degree */
    HEFT_SIMILARITY_RADIAL,     /* exp(-gamma |x - v|^2) */
    HEFT_SIMILARITY_SIGMOID,    /* tanh(gamma x.v + offset) */
} heft_similarity_kind;

typedef enum heft_decision {
    HEFT_DECIDE_BY_SCORE, /* each sum, with its intercept, is a score or the one margin */
    HEFT_DECIDE_BY_SIGN,
    HEFT_DECIDE_BY_VOTE,
} heft_decision;

typedef struct heft_linear_model {
    heft_predictor predictor;
    heft_array vectors;     /* [count, features] */
    heft_floats intercepts; /* none, one for all, or one each */
    heft_decision decision;
    int64_t sum_count;
    int64_t spare; /* doubles that deciding needs */

    /* Support vector machines only. A regressor has one class. */
    int similarity;
    double gamma;
    double offset;
    double degree;
    int64_t class_count;
    int64_t *class_starts; /* of each class's vectors, and then their end */
    int64_t coefficient_rows;
    heft_floats coefficients; /* [coefficient_rows, count] */
    heft_floats platt_slopes;
    heft_floats platt_offsets;
} heft_linear_model;

static inline float heft_intercept(const heft_linear_model *model, int64_t index)
{
    const heft_floats *intercepts = &model->intercepts;
    return intercepts->count ? intercepts->items[intercepts->count > 1 ? index : 0] : 0;
}

/* The doubles of memory that heft_emit_sums needs. */
static inline int64_t heft_deciding_memory(const heft_linear_model *model)
{
    return model->sum_count + model->predictor.columns + model->spare;
}

/* Outputs a row's label and scores. `memory` starts with its sums, by class and then by row of the
 * coefficients. */
void heft_emit_sums(const heft_call *call, int64_t row, double *memory);

#endif
