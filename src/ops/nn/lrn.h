/* LRN, as engines see it. */
#ifndef HEFT_OPS_NN_LRN_H
#define HEFT_OPS_NN_LRN_H

#include <stdint.h>

typedef struct heft_lrn_params {
    int64_t size;
    double alpha;
    double beta;
    double bias;
} heft_lrn_params;

#endif
