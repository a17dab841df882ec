/* The fused activations, as ops/elementwise/activation.c defines them. */
#include "devices/prelude.cl"
#include "engines/gpu/products/epilogue_params.h"
#include "engines/gpu/sigmoid.inc.cl"

/* NaN passes through, and `high` wins where the bounds cross. */
FUNCTION float clip_between(float x, float low, float high)
{
    float raised = x < low ? low : x;
    return raised > high ? high : raised;
}

FUNCTION float activate(heft_gpu_epilogue epilogue, float x)
{
    switch (epilogue.activation) {
    case HEFT_ACT_RELU:
        return x < 0.0f ? 0.0f : x;
    case HEFT_ACT_CLIP:
        return clip_between(x, epilogue.alpha, epilogue.beta);
    case HEFT_ACT_LEAKY_RELU:
        return x < 0.0f ? epilogue.alpha * x : x;
    case HEFT_ACT_SIGMOID:
        return sigmoid(x);
    case HEFT_ACT_TANH:
        return tanh(x);
    case HEFT_ACT_HARD_SIGMOID:
        return clip_between(epilogue.alpha * x + epilogue.beta, 0.0f, 1.0f);
    case HEFT_ACT_HARD_SWISH:
        return x * clip_between(x * (1.0f / 6.0f) + 0.5f, 0.0f, 1.0f);
    case HEFT_ACT_SILU:
        return x / (1.0f + exp(-x));
    case HEFT_ACT_GELU:
        return 0.5f * x * erfc(x * -0.70710678f);
    case HEFT_ACT_GELU_TANH:
        return 0.5f * x * (1.0f + tanh(0.79788456f * (x + 0.044715f * x * x * x)));
    default:
        return x;
    }
}
