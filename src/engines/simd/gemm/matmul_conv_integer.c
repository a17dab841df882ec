/* heft.IntegerConv and heft.IntegerMatMul, as dots of bytes. */
#include "engines/simd/gemm/formats/i8_i16.h"
#include "ops/quantized/integer_product.h"

static void copy_unsigned(const void *argument, int64_t first, int64_t count, uint8_t *to,
                          int worker)
{
    (void)worker;
    typedef uint8_t bytes __attribute__((vector_size(sizeof(vec)), aligned(1)));
    const heft_site *site = argument;
    const heft_array *x = site->call.inputs[HEFT_INTEGER_X];
    const int64_t channels = ((const heft_dots *)site->state)->shape.channels;
    const uint8_t *from = heft_array_at(x, first * channels);
    const int64_t size = count * channels;
    if (x->type == HEFT_UINT8) {
        memcpy(to, from, (size_t)size);
        return;
    }
    int64_t i = 0;
    for (; i + (int64_t)sizeof(bytes) <= size; i += sizeof(bytes))
        *(bytes *)(to + i) = *(const bytes *)(from + i) ^ 0x80;
    for (; i < size; i++)
        to[i] = from[i] ^ 0x80;
}

static const int32_t *list_at(const heft_call *call, int input)
{
    return heft_input(call, input) ? call->inputs[input]->data : NULL;
}

static heft_status run(const heft_site *site)
{
    const heft_call *call = &site->call;
    const heft_dots *dots = site->state;
    const heft_array *x = call->inputs[HEFT_INTEGER_X];
    int32_t zero =
        (int32_t)heft_scalar_input(call, HEFT_INTEGER_X_ZERO, 0) + heft_sign_flip(x->type);
    heft_dot_operands operands = {
        .a = dots->staged ? HEFT_SIMD(stage_dots)(site, copy_unsigned, site, (uint8_t)zero)
                          : x->data,
        .a_zero = zero,
        .w_is_unsigned = call->inputs[HEFT_INTEGER_W]->type == HEFT_UINT8,
        .w_zeros = list_at(call, HEFT_INTEGER_W_ZERO),
        .offsets = list_at(call, HEFT_INTEGER_OFFSET),
        .finish = HEFT_SIMD(integer_epilogue)(call, dots->shape.filters),
    };
    HEFT_SIMD(run_dots)(site, &operands);
    return HEFT_OK;
}

heft_layout HEFT_SIMD(integer_input_layout)(const heft_site *site, int input)
{
    if (input == HEFT_INTEGER_W)
        return HEFT_PACKED;
    bool is_image = input == HEFT_INTEGER_X || input == HEFT_INTEGER_RESIDUAL;
    return is_image ? HEFT_SIMD(dots_output_layout)(site) : HEFT_PLAIN;
}

const heft_kernel HEFT_SIMD(matmul_integer) = {
    DOT_KERNEL_FIELDS,
    .name = "matmul_integer",
    .version = 1,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("heft.IntegerMatMul"), .input = HEFT_BYTE_TYPES}),
    .rejects = HEFT_SIMD(dots_reject),
    .input_layout = HEFT_SIMD(integer_input_layout),
    .run = run,
};

const heft_kernel HEFT_SIMD(conv_integer) = {
    DOT_KERNEL_FIELDS,
    .name = "conv_integer",
    .version = 1,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("heft.IntegerConv"), .input = HEFT_BYTE_TYPES}),
    .rejects = HEFT_SIMD(dots_reject),
    .input_layout = HEFT_SIMD(integer_input_layout),
    .run = run,
};
