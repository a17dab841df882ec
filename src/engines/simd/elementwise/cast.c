/* Cast between the common types. */
#include <math.h>

#include "base/numbers/minifloat.h"
#include "engines/simd/elementwise/map.h"

/* As the reference: NaN is zero, and the conversion saturates at 64 bits. */
VEC_INLINE int64_t truncate_float(float x)
{
    if (fabsf(x) < 0x1p63F)
        return (int64_t)x;
    if (isnan(x))
        return 0;
    return x < 0 ? INT64_MIN : INT64_MAX;
}

VEC_INLINE float from_bfloat(uint16_t half)
{
    uint32_t bits = (uint32_t)half << 16;
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

#define CAST(name, from, to, expression) MAP_ELEMENTS(name, to, from, from, 1, expression)

CAST(float_to_int32, float, uint32_t, truncate_float(a[i]))
CAST(float_to_int64, float, int64_t, truncate_float(a[i]))
CAST(float_to_uint8, float, uint8_t, truncate_float(a[i]))
CAST(float_to_bool, float, uint8_t, a[i] != 0)
CAST(float_to_bfloat, float, uint16_t, heft_bfloat_bits(a[i]))
CAST(bfloat_to_float, uint16_t, float, from_bfloat(a[i]))
CAST(int32_to_float, int32_t, float, a[i])
CAST(int32_to_int64, int32_t, int64_t, a[i])
CAST(int32_to_uint8, int32_t, uint8_t, a[i])
CAST(int32_to_bool, int32_t, uint8_t, a[i] != 0)
CAST(int64_to_float, int64_t, float, (double)a[i])
CAST(int64_to_int32, int64_t, uint32_t, a[i])
CAST(int64_to_uint8, int64_t, uint8_t, a[i])
CAST(int64_to_bool, int64_t, uint8_t, a[i] != 0)
CAST(uint8_to_float, uint8_t, float, a[i])
CAST(uint8_to_int32, uint8_t, int32_t, a[i])
CAST(uint8_to_int64, uint8_t, int64_t, a[i])
CAST(byte_truth, uint8_t, uint8_t, a[i] != 0)
CAST(bool_to_float, uint8_t, float, (int32_t)heft_min(a[i], 1))
CAST(bool_to_int32, uint8_t, int32_t, a[i] != 0)
CAST(bool_to_int64, uint8_t, int64_t, a[i] != 0)

static void half_to_float(const patch *part, const map_function *self)
{
    (void)self;
    for (int64_t line = 0; line < part->lines; line++) {
        float *to = patch_line(part, 0, line);
        const uint16_t *from = patch_line(part, 1, line);
        int64_t i = 0;
        for (; i + VEC_WIDTH <= part->length; i += VEC_WIDTH)
            vec_store(to + i, vec_load_half(from + i));
        uint16_t rest[VEC_WIDTH] = {0};
        memcpy(rest, from + i, (size_t)(part->length - i) * sizeof *rest);
        vec_store_up_to(to + i, vec_load_half(rest), part->length - i);
    }
}

static void float_to_half(const patch *part, const map_function *self)
{
    (void)self;
    for (int64_t line = 0; line < part->lines; line++) {
        uint16_t *to = patch_line(part, 0, line);
        const float *from = patch_line(part, 1, line);
        int64_t i = 0;
        for (; i + VEC_WIDTH <= part->length; i += VEC_WIDTH)
            vec_store_half(to + i, vec_load(from + i));
        uint16_t rest[VEC_WIDTH];
        vec_store_half(rest, vec_load_up_to(from + i, part->length - i));
        memcpy(to + i, rest, (size_t)(part->length - i) * sizeof *rest);
    }
}

static const struct {
    heft_type from;
    heft_type to;
    map_function function;
} casts[] = {
    {HEFT_FLOAT32, HEFT_INT32, {float_to_int32, 4}},
    {HEFT_FLOAT32, HEFT_INT64, {float_to_int64, 4}},
    {HEFT_FLOAT32, HEFT_UINT8, {float_to_uint8, 4}},
    {HEFT_FLOAT32, HEFT_BOOL, {float_to_bool, 1}},
    {HEFT_FLOAT32, HEFT_FLOAT16, {float_to_half, 1}},
    {HEFT_FLOAT32, HEFT_BFLOAT16, {float_to_bfloat, 1}},
    {HEFT_FLOAT16, HEFT_FLOAT32, {half_to_float, 1}},
    {HEFT_BFLOAT16, HEFT_FLOAT32, {bfloat_to_float, 1}},
    {HEFT_INT32, HEFT_FLOAT32, {int32_to_float, 1}},
    {HEFT_INT32, HEFT_INT64, {int32_to_int64, 1}},
    {HEFT_INT32, HEFT_UINT8, {int32_to_uint8, 1}},
    {HEFT_INT32, HEFT_BOOL, {int32_to_bool, 1}},
    {HEFT_INT64, HEFT_FLOAT32, {int64_to_float, 2}},
    {HEFT_INT64, HEFT_INT32, {int64_to_int32, 1}},
    {HEFT_INT64, HEFT_UINT8, {int64_to_uint8, 1}},
    {HEFT_INT64, HEFT_BOOL, {int64_to_bool, 1}},
    {HEFT_UINT8, HEFT_FLOAT32, {uint8_to_float, 1}},
    {HEFT_UINT8, HEFT_INT32, {uint8_to_int32, 1}},
    {HEFT_UINT8, HEFT_INT64, {uint8_to_int64, 1}},
    {HEFT_UINT8, HEFT_BOOL, {byte_truth, 1}},
    {HEFT_BOOL, HEFT_FLOAT32, {bool_to_float, 1}},
    {HEFT_BOOL, HEFT_INT32, {bool_to_int32, 1}},
    {HEFT_BOOL, HEFT_INT64, {bool_to_int64, 1}},
    {HEFT_BOOL, HEFT_UINT8, {byte_truth, 1}},
};

static const map_function *find_function(const heft_call *call)
{
    for (int i = 0; i < HEFT_COUNT(casts); i++)
        if (casts[i].from == call->inputs[0]->type && casts[i].to == call->outputs[0]->type)
            return &casts[i].function;
    return NULL;
}

static heft_status bind(heft_site *site)
{
    return HEFT_SIMD(bind_map)(site, *find_function(&site->call), 1);
}

const heft_kernel HEFT_SIMD(cast) = {
    MAP_KERNEL,
    .name = "cast",
    .version = 1,
    .signatures = HEFT_SIGNATURES(
        {HEFT_OPS("Cast"), .input = HEFT_F32,
         .output = HEFT_I32 | HEFT_I64 | HEFT_U8 | HEFT_TRUTH | HEFT_F16 | HEFT_BF16},
        {HEFT_OPS("Cast"), .input = HEFT_F16 | HEFT_BF16, .output = HEFT_F32},
        {HEFT_OPS("Cast"), .input = HEFT_I32, .output = HEFT_F32 | HEFT_I64 | HEFT_U8 | HEFT_TRUTH},
        {HEFT_OPS("Cast"), .input = HEFT_I64, .output = HEFT_F32 | HEFT_I32 | HEFT_U8 | HEFT_TRUTH},
        {HEFT_OPS("Cast"), .input = HEFT_U8, .output = HEFT_F32 | HEFT_I32 | HEFT_I64 | HEFT_TRUTH},
        {HEFT_OPS("Cast"), .input = HEFT_TRUTH,
         .output = HEFT_F32 | HEFT_I32 | HEFT_I64 | HEFT_U8}),
    .bind = bind,
    .run = HEFT_SIMD(run_bound_map),
};
