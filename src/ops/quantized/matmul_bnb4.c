/* com.microsoft.MatMulBnb4: a product with weights in the 4-bit codes of bitsandbytes. They are
 * turned into floats when the model is loaded. */
#include <inttypes.h>

#include "graph/build.h"
#include "ops/families.h"
#include "ops/quantized/matmul_nbits.h"

enum {
    INPUT_CODES,
    INPUT_SCALES
};

typedef struct code_params {
    int64_t rows;    /* N */
    int64_t columns; /* K */
    int64_t block_size;
    const float *numbers; /* for each code */
} code_params;

/* clang-format off */
static const float fp4_numbers[] = {
     0.0F,  1.0F / 192,  2.0F / 3,  1,  1.0F / 3,  0.5F,  1.0F / 6,  0.25F,
    -0.0F, -1.0F / 192, -2.0F / 3, -1, -1.0F / 3, -0.5F, -1.0F / 6, -0.25F,
};

/* Quantiles of the normal distribution, from the QLoRA paper. */
static const float nf4_numbers[] = {
    -1, -0.696192801F, -0.525073051F, -0.394917488F, -0.284441382F, -0.18477343F, -0.0910500363F, 0,
    0.0795802996F, 0.160930201F, 0.246112302F, 0.337915242F, 0.440709829F, 0.562617004F,
    0.722956836F, 1,
};
/* clang-format on */

static heft_status parse(const heft_node *node, void *memory, heft_error *error)
{
    code_params *params = memory;
    HEFT_TRY(heft_attr_size(node, "N", &params->rows, error));
    HEFT_TRY(heft_attr_size(node, "K", &params->columns, error));
    HEFT_TRY(heft_attr_size(node, "block_size", &params->block_size, error));
    const int64_t kind = heft_attr_int(node, "quant_type", -1);
    if (kind != 0 && kind != 1)
        return heft_fail(error, HEFT_BAD_MODEL, "quant_type is %" PRId64 "; expected 0 or 1", kind);
    params->numbers = kind == 0 ? fp4_numbers : nf4_numbers;
    return HEFT_OK;
}

static heft_status types(const heft_node *node, heft_error *error)
{
    if (node->inputs[INPUT_CODES]->type != HEFT_UINT8)
        return heft_fail(error, HEFT_UNSUPPORTED, "the weights must be packed in uint8");
    heft_set_output_type(node, 0, node->inputs[INPUT_SCALES]->type);
    return HEFT_OK;
}

static heft_status infer(const heft_call *call)
{
    const code_params *params = call->params;
    const int64_t count = params->rows * params->columns;
    HEFT_TRY(heft_expect_count(call, INPUT_CODES, heft_ceil_div(count, 2)));
    HEFT_TRY(heft_expect_count(call, INPUT_SCALES, heft_ceil_div(count, params->block_size)));
    heft_set_shape(call->outputs[0], 2, (int64_t[]){params->rows, params->columns});
    return HEFT_OK;
}

/* The first of a byte's codes is in its high bits. */
static void decode_blocks(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const heft_call *call = argument;
    const code_params *params = call->params;
    const uint8_t *codes = call->inputs[INPUT_CODES]->data;
    for (int64_t block = first; block < end; block++) {
        const double scale = heft_get(call->inputs[INPUT_SCALES], block);
        const int64_t last =
            heft_min((block + 1) * params->block_size, params->rows * params->columns);
        for (int64_t i = block * params->block_size; i < last; i++)
            heft_put(call->outputs[0], i,
                     params->numbers[codes[i / 2] >> (i % 2 ? 0 : 4) & 15] * scale);
    }
}

static heft_status reference(const heft_call *call)
{
    const code_params *params = call->params;
    heft_parallel_ranges(call->share, heft_array_count(call->inputs[INPUT_SCALES]),
                         8 * params->block_size, decode_blocks, call);
    return HEFT_OK;
}

static heft_status lower(heft_node *node, heft_error *error)
{
    static const char *const names[] = {"N", "K", "block_size", "quant_type"};
    code_params checked;
    HEFT_TRY(parse(node, &checked, error));
    heft_node *decoding = heft_emit_node(node, "heft.DecodeBnb4", 2, node->inputs + 1);
    for (int i = 0; i < HEFT_COUNT(names); i++)
        heft_copy_attr(decoding, node, names[i]);
    heft_value *b = heft_node_output(decoding, 0);
    if (heft_attr_int(node, "transB", 1))
        b = heft_emit_transpose(node, b, 2, (const int64_t[]){1, 0});
    heft_emit_result(node, 0, heft_emit2(node, "MatMul", node->inputs[0], b));
    return HEFT_OK;
}

const heft_op heft_matmul_bnb4_ops[] = {
    {"com.microsoft.MatMulBnb4",
     {3, 3},
     {1, 1},
     .same_type = HEFT_BIT(0) | HEFT_BIT(2),
     .lower = lower,
     .attributes = {.integer = "K N block_size quant_type training_mode transB"}},
    {"heft.DecodeBnb4",
     {2, 2},
     {1, 1},
     HEFT_OP_THREADED,
     .params_size = sizeof(code_params),
     .parse = parse,
     .types = types,
     .infer = infer,
     .reference = reference},
    {NULL},
};
