/* The loops of QuantizeLinear and DequantizeLinear, for 8-bit levels. */
#include "engines/simd/elementwise/levels.h"
#include "engines/simd/elementwise/loops/loops.h"

enum {
    SCALE = 2,
    ZERO_POINT = 3
};

typedef struct float_line {
    const float *data;
    bool varies;
} float_line;

VEC_INLINE float_line line_of(const patch *part, int operand, int64_t line)
{
    return (float_line){patch_line(part, operand, line), part->operands[operand].step != 0};
}

VEC_INLINE vec read_line(float_line line, int64_t start, int64_t left)
{
    return line.varies ? vec_load_up_to(line.data + start, left) : vec_broadcast(*line.data);
}

/* The zero point is added after rounding, since it would change the way that ties go. */
VEC_INLINE void quantize(const patch *part, heft_type type)
{
    const float lowest = type == HEFT_INT8 ? INT8_MIN : 0;
    const int64_t length = part->length;
    for (int64_t line = 0; line < part->lines; line++) {
        uint8_t *to = patch_line(part, 0, line);
        float_line x = line_of(part, 1, line);
        float_line scales = line_of(part, SCALE, line);
        float_line zeros = line_of(part, ZERO_POINT, line);
        if (x.varies && !scales.varies && !zeros.varies && length >= BYTE_VECTORS * VEC_WIDTH) {
            heft_levels levels = {
                .type = type, .scale = *scales.data, .zero = (int32_t)*zeros.data};
            HEFT_SIMD(quantize_run)(levels, x.data, to, length);
            continue;
        }
        for (int64_t i = 0; i < length; i += VEC_WIDTH) {
            int64_t left = length - i;
            vec zero = read_line(zeros, i, left);
            vec steps = read_line(x, i, left) / read_line(scales, i, left);
            steps = vec_saturate(steps, lowest - zero, (lowest + UINT8_MAX) - zero);
            ivec_store_bytes(to + i, ivec_nearest(steps) + ivec_nearest(zero), left);
        }
    }
}

VEC_INLINE void dequantize(const patch *part, int32_t sign_flip)
{
    const int64_t length = part->length;
    const bool varies = part->operands[1].step != 0;
    for (int64_t line = 0; line < part->lines; line++) {
        float *to = patch_line(part, 0, line);
        const uint8_t *from = patch_line(part, 1, line);
        float_line scales = line_of(part, SCALE, line);
        float_line zeros = line_of(part, ZERO_POINT, line);
        int64_t i = 0;
        if (varies && !scales.varies && !zeros.varies) {
            const int32_t zero = (int32_t)*zeros.data + sign_flip;
            const float scale = *scales.data;
            for (; i + VEC_WIDTH <= length; i += VEC_WIDTH) {
                ivec steps = (ivec_load_bytes(from + i, VEC_WIDTH) ^ sign_flip) - zero;
                vec_store(to + i, vec_from_ints(steps) * scale);
            }
        }
        for (; i < length; i += VEC_WIDTH) {
            int64_t left = length - i;
            ivec bits = varies ? ivec_load_bytes(from + i, left) : (ivec){0} + *from;
            vec steps = vec_from_ints((bits ^ sign_flip) - sign_flip) - read_line(zeros, i, left);
            vec_store_up_to(to + i, steps * read_line(scales, i, left), left);
        }
    }
}

static void quantize_signed(const patch *part)
{
    quantize(part, HEFT_INT8);
}

static void quantize_unsigned(const patch *part)
{
    quantize(part, HEFT_UINT8);
}

static void dequantize_signed(const patch *part)
{
    dequantize(part, heft_sign_flip(HEFT_INT8));
}

static void dequantize_unsigned(const patch *part)
{
    dequantize(part, heft_sign_flip(HEFT_UINT8));
}

tile_loop HEFT_SIMD(quantize_loop)(heft_type levels)
{
    return (tile_loop){levels == HEFT_INT8 ? quantize_signed : quantize_unsigned, 3, 3};
}

tile_loop HEFT_SIMD(dequantize_loop)(heft_type levels)
{
    return (tile_loop){levels == HEFT_INT8 ? dequantize_signed : dequantize_unsigned, 3, 1};
}
