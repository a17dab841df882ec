/* What products and convolutions do to their sums: activation(scale * sum + bias + residual). */
#ifndef HEFT_ENGINES_GPU_PRODUCTS_EPILOGUE_PARAMS_H
#define HEFT_ENGINES_GPU_PRODUCTS_EPILOGUE_PARAMS_H

#include "ops/elementwise/activation_kind.h"

typedef struct heft_gpu_epilogue {
    float scale;
    int32_t activation; /* a heft_activation_kind */
    float alpha;
    float beta;
} heft_gpu_epilogue;

enum {
    HEFT_GPU_FINISH_ITEMS = 128
};

/* The epilogue as a launch of its own, over a dense output. */
typedef struct heft_gpu_finish_params {
    heft_gpu_epilogue epilogue;
    int32_t count;
    int32_t parts; /* sums to add up for each output; they lie `count` apart */
    int32_t bias_length;
    int32_t bias_run; /* neighbouring outputs that share one value of the bias */
} heft_gpu_finish_params;

#endif
