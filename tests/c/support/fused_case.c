#include "support/fused_case.h"

#include <math.h>

#include "ops/elementwise/activation.h"

void case_scale_weights(kernel_case *test, int64_t depth)
{
    const heft_array *weights = &test->inputs[1];
    for (int64_t i = 0; i < heft_array_count(weights); i++)
        heft_put(weights, i, heft_get(weights, i) / sqrt((double)depth));
}

void case_epilogue(kernel_case *test, int64_t bias_length, int rank, const int64_t *dims)
{
    if (heft_random_between(test->random, 0, 2))
        case_constant(test, HEFT_FLOAT32, SHAPE(bias_length));
    else
        case_absent(test);
    if (heft_random_between(test->random, 0, 1))
        case_input(test, HEFT_FLOAT32, rank, dims);
    int64_t kind = heft_random_between(test->random, HEFT_ACT_NONE, HEFT_ACT_GELU_TANH);
    if (kind != HEFT_ACT_NONE)
        heft_activation_attach(test->node, (heft_activation){kind, 0.125F, 0.75F});
}
