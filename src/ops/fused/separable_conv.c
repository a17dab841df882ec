#include "ops/fused/separable_conv.h"

#include "ops/families.h"

typedef struct separable_params {
    heft_conv_params parts[HEFT_SEPARABLE_PARTS];
} separable_params;

const int heft_separable_filters[] = {HEFT_EXPAND_W, HEFT_CONV_W, HEFT_PROJECT_W};

static heft_status parse(const heft_node *node, void *memory, heft_error *error)
{
    static const char *const activations[] = {HEFT_EXPAND_ACTIVATION, "activation",
                                              HEFT_PROJECT_ACTIVATION};
    heft_conv_params *parts = ((separable_params *)memory)->parts;
    parts[HEFT_EXPAND].groups = parts[HEFT_PROJECT].groups = 1;
    for (int i = 0; i < HEFT_SEPARABLE_PARTS; i++) {
        heft_epilogue_params *epilogue = &parts[i].epilogue;
        epilogue->alpha = 1;
        HEFT_TRY(heft_activation_parse_as(node, activations[i], &epilogue->activation, error));
    }
    return heft_conv_parse(node, &parts[HEFT_DEPTHWISE], error);
}

heft_status heft_separate(const heft_call *call, heft_separable *parts)
{
    const separable_params *params = call->params;
    const heft_array *x = call->inputs[HEFT_CONV_X];
    int last = heft_input(call, HEFT_PROJECT_W) ? HEFT_PROJECT : HEFT_DEPTHWISE;
    parts->node = *call->node;
    parts->node.op = heft_fused_conv_op;
    for (int i = 0; i < HEFT_SEPARABLE_PARTS; i++) {
        const heft_array **inputs = parts->inputs[i];
        inputs[HEFT_CONV_X] = x;
        inputs[HEFT_CONV_W] = heft_input(call, heft_separable_filters[i]);
        inputs[HEFT_CONV_BIAS] = heft_input(call, heft_separable_filters[i] + 1);
        inputs[HEFT_CONV_RESIDUAL] = i == last ? heft_input(call, HEFT_CONV_RESIDUAL) : NULL;
        parts->has[i] = inputs[HEFT_CONV_W] != NULL;
        parts->results[i] = (heft_array){x->type};
        if (!parts->has[i])
            continue;
        x = parts->outputs[i] = &parts->results[i];
        heft_call *part = &parts->calls[i];
        *part = *call;
        part->node = &parts->node;
        part->params = &params->parts[i];
        part->inputs = inputs;
        part->input_count = HEFT_COUNT(parts->inputs[i]);
        part->outputs = &parts->outputs[i];
        HEFT_TRY(heft_conv_infer(part));
        HEFT_TRY(heft_check_shape(x, call->error));
    }
    return HEFT_OK;
}

static heft_status infer(const heft_call *call)
{
    heft_separable parts;
    HEFT_TRY(heft_separate(call, &parts));
    const heft_array *y = &parts.results[parts.has[HEFT_PROJECT] ? HEFT_PROJECT : HEFT_DEPTHWISE];
    heft_set_shape(call->outputs[0], y->rank, y->dims);
    return HEFT_OK;
}

static heft_status convolve(const heft_call *call)
{
    heft_separable parts;
    HEFT_TRY(heft_separate(call, &parts));
    for (int i = 0; i < HEFT_SEPARABLE_PARTS; i++) {
        if (!parts.has[i])
            continue;
        if (i == HEFT_PROJECT || (i == HEFT_DEPTHWISE && !parts.has[HEFT_PROJECT]))
            parts.results[i] = *call->outputs[0];
        else
            HEFT_TRY(heft_array_allocate(&parts.results[i], call->scratch, call->error));
        HEFT_TRY(heft_conv_reference(&parts.calls[i]));
    }
    return HEFT_OK;
}

static double operations(const heft_call *call)
{
    heft_separable parts;
    double total = 0;
    if (heft_separate(call, &parts) == HEFT_OK)
        for (int i = 0; i < HEFT_SEPARABLE_PARTS; i++)
            total += parts.has[i] ? heft_conv_operations(&parts.calls[i]) : 0;
    return total;
}

const heft_op heft_separable_conv_ops[] = {
    {
        .name = "heft.SeparableConv",
        .inputs = {2, HEFT_SEPARABLE_INPUTS},
        .outputs = {1, 1},
        .flags = HEFT_OP_NARROWS,
        .accepts = HEFT_FLOATS,
        .same_type = HEFT_ALL_BITS,
        .params_size = sizeof(separable_params),
        .parse = parse,
        .infer = infer,
        .reference = convolve,
        .operations = operations,
    },
    {NULL},
};
