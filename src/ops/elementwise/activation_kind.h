/* The activations that fuse. GPU programs read this too, so it includes nothing. */
#ifndef HEFT_OPS_ELEMENTWISE_ACTIVATION_KIND_H
#define HEFT_OPS_ELEMENTWISE_ACTIVATION_KIND_H

typedef enum heft_activation_kind {
    HEFT_ACT_NONE,
    HEFT_ACT_RELU,
    HEFT_ACT_CLIP,       /* between alpha and beta */
    HEFT_ACT_LEAKY_RELU, /* with slope alpha */
    HEFT_ACT_SIGMOID,
    HEFT_ACT_TANH,
    HEFT_ACT_HARD_SIGMOID, /* alpha x + beta, clipped to [0, 1] */
    HEFT_ACT_HARD_SWISH,
    HEFT_ACT_SILU,
    HEFT_ACT_GELU,
    HEFT_ACT_GELU_TANH,
} heft_activation_kind;

#endif
