#include "engines/simd/gemm/formats/bf16.h"

#include "base/system/cpu.h"

void HEFT_SIMD(round_rows)(heft_rounding rounding)
{
    const int64_t length = rounding.length;
    for (int64_t row = 0; row < rounding.rows; row++) {
        const float *from = rounding.from + row * rounding.from_stride;
        uint16_t *to = (uint16_t *)rounding.to + 2 * row * rounding.to_stride;
        int64_t i = 0;
        for (; i + VEC_WIDTH <= length; i += VEC_WIDTH)
            store_shorts(to + i, vec_to_bfloats(vec_load(from + i)), VEC_WIDTH);
        if (i < length)
            store_shorts(to + i, vec_to_bfloats(vec_load_up_to(from + i, length - i)), length - i);
    }
}

void HEFT_SIMD(pair_rows)(heft_rounding rounding)
{
    const int64_t length = rounding.length;
    for (int64_t row = 0; row < rounding.rows; row += 2) {
        const float *from = rounding.from + row * rounding.from_stride;
        float *to = (float *)rounding.to + row / 2 * rounding.to_stride;
        for (int64_t i = 0; i < length; i += VEC_WIDTH) {
            vec second = vec_zero();
            if (row + 1 < rounding.rows)
                second = vec_load_up_to(from + rounding.from_stride + i, length - i);
            vec_store(to + i, vec_pair_up(vec_load_up_to(from + i, length - i), second));
        }
    }
}

const char *HEFT_SIMD(bfloats_reject)(const heft_site *site)
{
#ifdef HEFT_VEC_AVX512
    if (!heft_cpu_has_bfloat_dots())
        return "the processor has no bf16";
#endif
    return site->precision == HEFT_PRECISION_BF16 ? NULL : "bf16 is not allowed";
}
