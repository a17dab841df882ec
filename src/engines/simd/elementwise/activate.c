#include "engines/simd/elementwise/activate.h"

#include "base/system/float_mode.h"
#include "engines/simd/vec/rough_math.h"

typedef enum manner {
    EXACT,
    FLUSHING, /* as exact, but slow for saturated arguments unless denormals are flushed */
    ROUGH
} manner;

VEC_INLINE vec activate_vector(manner how, heft_activation activation, vec x)
{
    if (how == FLUSHING && activation.kind == HEFT_ACT_GELU)
        return vec_gelu(x, true);
    return how == ROUGH ? vec_activate_roughly(activation, x) : vec_activate(activation, x);
}

VEC_INLINE void activate_rows(manner how, heft_activation activation, float *to, const float *from,
                              int64_t rows, int64_t length, int64_t stride)
{
    for (int64_t row = 0; row < rows; row++, to += stride, from += stride)
        for (int64_t i = 0; i < length; i += VEC_WIDTH) {
            vec x = vec_load_up_to(from + i, length - i);
            x = activate_vector(how, activation, x);
            vec_store_up_to(to + i, x, length - i);
        }
}

VEC_INLINE void activate_by_kind(manner how, heft_activation activation, float *to,
                                 const float *from, int64_t rows, int64_t length, int64_t stride)
{
/* Within each case the compiler knows the kind, and keeps only its code in the loop. */
#define CASE(kind)                                                                                 \
    case kind:                                                                                     \
        activate_rows(how, (heft_activation){kind, activation.alpha, activation.beta}, to, from,   \
                      rows, length, stride);                                                       \
        break
    switch (activation.kind) {
        CASE(HEFT_ACT_NONE);
        CASE(HEFT_ACT_RELU);
        CASE(HEFT_ACT_CLIP);
        CASE(HEFT_ACT_LEAKY_RELU);
        CASE(HEFT_ACT_SIGMOID);
        CASE(HEFT_ACT_TANH);
        CASE(HEFT_ACT_HARD_SIGMOID);
        CASE(HEFT_ACT_HARD_SWISH);
        CASE(HEFT_ACT_SILU);
        CASE(HEFT_ACT_GELU);
        CASE(HEFT_ACT_GELU_TANH);
    }
#undef CASE
}

void HEFT_SIMD(activate)(heft_activation activation, float *to, const float *from, int64_t rows,
                         int64_t length, int64_t stride)
{
    activate_by_kind(EXACT, activation, to, from, rows, length, stride);
}

/* A sigmoid makes tiny probabilities of ordinary sums, and their logarithms must be finite. */
void HEFT_SIMD(activate_sums)(heft_activation activation, float *data, int64_t rows, int64_t length,
                              int64_t stride)
{
    if (activation.kind != HEFT_ACT_SIGMOID) {
        activate_by_kind(FLUSHING, activation, data, data, rows, length, stride);
        return;
    }
    heft_float_mode mode = heft_keep_denormals();
    HEFT_SIMD(activate)(activation, data, data, rows, length, stride);
    heft_set_float_mode(mode);
}

void HEFT_SIMD(activate_roughly)(heft_activation activation, float *data, int64_t rows,
                                 int64_t length, int64_t stride)
{
    activate_by_kind(ROUGH, activation, data, data, rows, length, stride);
}
