/* The three steps of a reduction. GPU programs read this too, so it includes nothing. */
#ifndef HEFT_OPS_REDUCE_REDUCTION_KIND_H
#define HEFT_OPS_REDUCE_REDUCTION_KIND_H

/* What it takes of each element. */
typedef enum heft_term_kind {
    HEFT_TERM_VALUE,
    HEFT_TERM_MAGNITUDE,
    HEFT_TERM_SQUARE,
    HEFT_TERM_POWER /* of the magnitude, by the attribute `p`, whose root is the result */
} heft_term_kind;

/* How it joins two terms. */
typedef enum heft_join_kind {
    HEFT_JOIN_SUM,
    HEFT_JOIN_PRODUCT,
    HEFT_JOIN_MAXIMUM,
    HEFT_JOIN_MINIMUM,
    HEFT_JOIN_EXPONENTIALS /* log(exp(a) + exp(b)) */
} heft_join_kind;

/* What it makes of the total. */
typedef enum heft_result_kind {
    HEFT_RESULT_TOTAL,
    HEFT_RESULT_MEAN,
    HEFT_RESULT_ROOT,
    HEFT_RESULT_LOGARITHM
} heft_result_kind;

#endif
