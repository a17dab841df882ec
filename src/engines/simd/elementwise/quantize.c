/* QuantizeLinear and DequantizeLinear. They are element-wise once the axis is split in two, the
 * blocks and the places in a block, so that the scales and zero points broadcast. */
#include "ops/quantized/quantize.h"

#include "engines/simd/elementwise/interpreter.h"
#include "engines/simd/elementwise/translate.h"

enum {
    MOST_ARRAYS = 4
};

/* The whole blocks, or a shorter one after them. */
typedef struct span {
    bool is_empty;
    int64_t offsets[MOST_ARRAYS]; /* in bytes */
    tiling tiles;
} span;

typedef struct quantize_state {
    span spans[2];
} quantize_state;

static bool has_one_scale(const heft_call *call)
{
    return heft_array_count(call->inputs[HEFT_LINEAR_SCALE]) == 1;
}

static const char *rejects(const heft_site *site)
{
    const heft_call *call = &site->call;
    const heft_array *zero_point = heft_input(call, HEFT_LINEAR_ZERO_POINT);
    if (!heft_is_usual_quantization(call->node))
        return "it is for other types, or another precision";
    if (zero_point && heft_array_count(zero_point) == 0 &&
        !heft_constant_input(site, HEFT_LINEAR_ZERO_POINT))
        return "the zero point is empty, and not a constant";
    if (call->inputs[0]->rank == HEFT_MAX_RANK && !has_one_scale(call))
        return "there are too many axes";
    return NULL;
}

static heft_layout input_layout(const heft_site *site, int input)
{
    (void)site;
    return input == 0 ? HEFT_STRIDED : HEFT_PLAIN;
}

/* The scales, or the zero points, with the rank of the data. */
static heft_array align_scales(const heft_call *call, const heft_array *scales, int axis)
{
    const heft_linear_params *params = call->params;
    heft_array result = *call->inputs[params->block_size > 0 ? HEFT_LINEAR_SCALE : 0];
    for (int i = 0; params->block_size == 0 && i < result.rank; i++)
        result.dims[i] = i == axis ? result.dims[i] : 1;
    result.type = scales->type;
    heft_make_dense(&result);
    return result;
}

/* The axis counts `blocks` of `size`, and a new last one the `length` places in each. */
static heft_array split_axis(heft_array array, int axis, int64_t blocks, int64_t size,
                             int64_t length)
{
    array.dims[array.rank] = length;
    array.strides[array.rank++] = array.strides[axis];
    array.dims[axis] = blocks;
    array.strides[axis] *= size;
    return array;
}

static void plan_blocks(span *part, const heft_site *site, int64_t first, int64_t blocks,
                        int64_t length)
{
    const heft_call *call = &site->call;
    const heft_linear_params *params = call->params;
    const tile_program *program = site->prepared.own;
    int axis = (int)(params->axis < 0 ? params->axis + call->inputs[0]->rank : params->axis);
    int64_t size = heft_clamp(params->block_size, 1, call->inputs[0]->dims[axis]);
    heft_array split[MOST_ARRAYS];
    const heft_array *arrays[MOST_ARRAYS];
    part->is_empty = blocks * length == 0;
    for (int i = 0; i < program->array_count; i++) {
        const heft_array *array = i == 0 ? call->outputs[0] : call->inputs[program->inputs[i]];
        if (i > 0 && program->inputs[i] > 0)
            split[i] = split_axis(align_scales(call, array, axis), axis, blocks, 1, 1);
        else
            split[i] = split_axis(*array, axis, blocks, size, length);
        part->offsets[i] = first * split[i].strides[axis] * (int64_t)heft_element_size(array);
        arrays[i] = &split[i];
    }
    if (!part->is_empty)
        HEFT_SIMD(plan_tiles)(&part->tiles, program, &split[0], arrays);
}

static void plan_spans(span *spans, const heft_site *site)
{
    const heft_call *call = &site->call;
    const tile_program *program = site->prepared.own;
    if (has_one_scale(call)) {
        const heft_array *arrays[MOST_ARRAYS] = {call->outputs[0]};
        for (int i = 1; i < program->array_count; i++)
            arrays[i] = call->inputs[program->inputs[i]];
        spans[0] = (span){0};
        spans[1].is_empty = true;
        HEFT_SIMD(plan_tiles)(&spans[0].tiles, program, call->outputs[0], arrays);
        return;
    }
    const heft_linear_params *params = call->params;
    const heft_array *x = call->inputs[0];
    int64_t length = x->dims[params->axis < 0 ? params->axis + x->rank : params->axis];
    int64_t size = heft_clamp(params->block_size, 1, length);
    plan_blocks(&spans[0], site, 0, length / size, size);
    plan_blocks(&spans[1], site, length / size, 1, length % size);
}

static heft_status bind(heft_site *site)
{
    quantize_state *state = site->state;
    plan_spans(state->spans, site);
    size_t most = 0;
    for (const span *part = state->spans; part < state->spans + 2 && !part->is_empty; part++) {
        size_t bytes = HEFT_SIMD(tile_scratch_bytes)(&part->tiles, site->prepared.own);
        most = bytes > most ? bytes : most;
    }
    site->scratch_bytes = (size_t)site->share.threads * most;
    return HEFT_OK;
}

static heft_status run(const heft_site *site)
{
    const quantize_state *state = site->state;
    for (const span *part = state->spans; part < state->spans + 2 && !part->is_empty; part++) {
        tile_job job = {0};
        start_tile_job(&job, site, &part->tiles, NULL);
        for (int i = 0; i < job.program->array_count; i++)
            job.data[i] += part->offsets[i];
        HEFT_SIMD(run_tiles)(&job, site->share);
    }
    return HEFT_OK;
}

enum {
    LEVEL_TYPES = HEFT_BYTE_TYPES | HEFT_I16 | HEFT_U16 | HEFT_I4 | HEFT_U4
};

const heft_kernel HEFT_SIMD(quantize) = {
    .engine = "simd",
    .name = "quantize",
    .version = 2,
    .signatures = HEFT_SIGNATURES({.has_trait = heft_op_quantizes, .output = LEVEL_TYPES},
                                  {.has_trait = heft_op_dequantizes,
                                   .input = LEVEL_TYPES | HEFT_I32}),
    .rejects = rejects,
    .input_layout = input_layout,
    .output_layout = HEFT_SIMD(like_inputs),
    .estimate = HEFT_SIMD(estimate_program),
    .prepare = HEFT_SIMD(prepare_program),
    .release = heft_free,
    .state_size = sizeof(quantize_state),
    .bind = bind,
    .run = run,
};
