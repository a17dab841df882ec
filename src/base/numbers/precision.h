/* What the operands of a float32 product may be rounded to. Sums are 32 bits wide in each case. */
#ifndef HEFT_BASE_NUMBERS_PRECISION_H
#define HEFT_BASE_NUMBERS_PRECISION_H

typedef enum heft_precision {
    HEFT_PRECISION_MODEL, /* no rounding */
    HEFT_PRECISION_TF32,
    HEFT_PRECISION_BF16,
    HEFT_PRECISION_FP16,
    HEFT_PRECISION_INT16, /* only tuning within a tolerance chooses these two */
    HEFT_PRECISION_INT8,
    HEFT_PRECISION_COUNT
} heft_precision;

/* Ends with NULL. */
extern const char *const heft_precision_names[];

#endif
