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

/* Most of a line that has one scale, without dividing: a product with the reciprocal, corrected by
 * its remainder, is the rounded quotient (Brisebarre, Muller and Raina, 2004). That needs fused
 * multiplication. Returns how many elements it has done. */
VEC_INLINE int64_t quantize_groups(heft_levels levels, const float *from, uint8_t *to,
                                   int64_t length)
{
    const int64_t group = (int64_t)BYTE_VECTORS * VEC_WIDTH;
    if (!VEC_FUSES || length < group || !(levels.scale > 0x1p-60F && levels.scale < 0x1p60F))
        return 0;
    const vec reciprocal = vec_broadcast(1 / levels.scale);
    const vec low = vec_broadcast(heft_lowest_step(levels) * levels.scale);
    const vec high = vec_broadcast(heft_highest_step(levels) * levels.scale);
    int64_t i = 0;
    for (; i + group <= length; i += group) {
        vec steps[BYTE_VECTORS];
        VEC_UNROLL
        for (int64_t v = 0; v < BYTE_VECTORS; v++) {
            vec x = vec_saturate(vec_load(from + i + v * VEC_WIDTH), low, high);
            vec rough = x * reciprocal;
            steps[v] = vec_fma(vec_fma(rough, vec_broadcast(-levels.scale), x), reciprocal, rough);
        }
        store_steps(levels, to + i, steps, BYTE_VECTORS, VEC_WIDTH);
    }
    return i;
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
        int64_t i = 0;
        if (x.varies && !scales.varies && !zeros.varies) {
            heft_levels levels = {
                .type = type, .scale = *scales.data, .zero = (int32_t)*zeros.data};
            i = quantize_groups(levels, x.data, to, length);
        }
        for (; i < length; i += VEC_WIDTH) {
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
