/* ConstantOfShape, Range and Trilu, whose elements depend on their positions. */
#include <float.h>
#include <string.h>

#include "engines/gpu/elements/typed_launch.h"

/* ---- ConstantOfShape and Range. The first is a range of bits that does not advance. ---- */

static const char *rejects_generate(const heft_site *site)
{
    const heft_array *y = site->call.outputs[0];
    bool counts_in_floats = heft_node_is(site->call.node, "Range") && y->type == HEFT_FLOAT32;
    return counts_in_floats && y->dims[0] > 1 << FLT_MANT_DIG ? "a float cannot count so far"
                                                              : NULL;
}

/* Of an array with one element, which may be unaligned. heft runs on little-endian hosts. */
static int64_t bits_of(const heft_array *scalar)
{
    int64_t bits = 0;
    memcpy(&bits, scalar->data, heft_element_size(scalar));
    return bits;
}

static heft_status bind_generate(heft_site *site)
{
    const heft_call *call = &site->call;
    bool is_range = heft_node_is(call->node, "Range");
    heft_array position = heft_typed_counter(call->outputs[0]);
    position.strides[0] = is_range;
    typed_params *params =
        heft_typed_bind(site, TYPED_RANGE, 0, (const heft_array *[]){&position, NULL, NULL});
    if (is_range) {
        params->start = bits_of(call->inputs[0]);
        params->delta = bits_of(call->inputs[2]);
    } else {
        const heft_array *value = heft_attr_array(call->node, "value");
        params->start = value ? bits_of(value) : 0;
        params->formats[0].kind = NUMBER_UNSIGNED;
    }
    return HEFT_OK;
}

const heft_kernel heft_gpu_generate = {
    .engine = "gpu",
    .name = "generate",
    .version = 1,
    .signatures =
        HEFT_SIGNATURES({HEFT_OPS("ConstantOfShape"), .output = HEFT_WORD_TYPES},
                        {HEFT_OPS("Range"), .input = HEFT_F32 | HEFT_TYPED_INTEGERS | HEFT_U64}),
    .rejects = rejects_generate,
    .estimate = heft_elements_estimate,
    .prepare = heft_typed_prepare,
    .state_size = sizeof(typed_params),
    .bind = bind_generate,
    .run = heft_typed_run,
};

/* ---- Trilu ---- */

static heft_status bind_trilu(heft_site *site)
{
    const heft_call *call = &site->call;
    heft_array diagonal = heft_typed_counter(call->outputs[0]);
    diagonal.strides[diagonal.rank - 2] = -1;
    diagonal.strides[diagonal.rank - 1] = 1;
    int side = heft_attr_int(call->node, "upper", 1) ? IS_ABOVE : IS_BELOW;
    const heft_array *inputs[] = {call->inputs[0], heft_optional_input(call, 1), &diagonal};
    heft_typed_bind(site, TYPED_TRIANGLE, side | IS_EQUAL, inputs);
    return HEFT_OK;
}

const heft_kernel heft_gpu_trilu = {
    .engine = "gpu",
    .name = "trilu",
    .version = 1,
    .signatures = HEFT_SIGNATURES(
        {HEFT_OPS("Trilu"), .input = HEFT_WORD_TYPES, .second = HEFT_TYPED_NUMBERS}),
    .input_layout = heft_elements_strided,
    .estimate = heft_elements_estimate,
    .prepare = heft_typed_prepare,
    .state_size = sizeof(typed_params),
    .bind = bind_trilu,
    .run = heft_typed_run,
};
