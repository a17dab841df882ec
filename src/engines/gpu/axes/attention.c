/* heft.FusedAttention. Its output lies in memory as the queries do, so where the heads were split
 * off by a view, another view joins them again. */
#include "ops/fused/attention.h"
#include "engines/gpu/axes/attention_params.h"
#include "engines/gpu/axes/axes.h"
#include "graph/walk.h"

extern const char heft_attention_cl[];

enum {
    ROWS_KNOB,

    FEW_ROWS = 2,
    MANY_ROWS = 4
};

#define FORM(head, keys, rows)                                                                     \
    {                                                                                              \
        {"attention", heft_attention_cl, "-DHEAD=" #head " -DKEYS=" #keys " -DROWS=" #rows}, head, \
            keys, rows                                                                             \
    }

const heft_attention_form heft_attention_forms[HEFT_ATTENTION_FORMS] = {
    FORM(32, 64, 2), FORM(32, 64, 4),  FORM(64, 64, 2),
    FORM(64, 64, 4), FORM(128, 32, 2), FORM(128, 32, 4),
};

static int64_t head_size(const heft_call *call)
{
    const heft_array *query = call->inputs[HEFT_FUSED_QUERY];
    const heft_array *value = call->inputs[HEFT_FUSED_VALUE];
    return heft_max(query->dims[query->rank - 1], value->dims[value->rank - 1]);
}

/* Of the four tiles that attention.cl declares. */
static size_t local_bytes(const heft_attention_form *form)
{
    size_t queries = (size_t)form->rows * HEFT_ATTENTION_DOWN;
    size_t keys = (size_t)form->keys;
    size_t floats = (queries + keys) * (size_t)(form->head + HEFT_ATTENTION_SKEW) +
                    queries * (keys + HEFT_ATTENTION_SKEW) +
                    queries * (HEFT_ATTENTION_ACROSS + HEFT_ATTENTION_SKEW);
    return floats * sizeof(float);
}

/* The smallest that holds the heads, or NULL if the device has no room for it. */
static const heft_attention_form *form_with(const heft_site *site, int rows)
{
    for (int i = 0; i < HEFT_ATTENTION_FORMS; i++) {
        const heft_attention_form *form = &heft_attention_forms[i];
        if (form->rows == rows && form->head >= head_size(&site->call))
            return local_bytes(form) <= site->device->limits.local_bytes ? form : NULL;
    }
    return NULL;
}

static int64_t group_count(const heft_site *site, const heft_attention_form *form)
{
    const heft_array *y = site->call.outputs[0];
    int64_t tiles = heft_ceil_div(y->dims[y->rank - 2], (int64_t)form->rows * HEFT_ATTENTION_DOWN);
    return heft_dims_product(y, 0, y->rank - 2) * tiles;
}

/* Tall tiles read the keys less often, but short ones spread over more of the device. */
static const heft_attention_form *choose_form(const heft_site *site)
{
    if (site->tuning.knobs[ROWS_KNOB])
        return form_with(site, site->tuning.knobs[ROWS_KNOB]);
    const heft_array *y = site->call.outputs[0];
    const heft_attention_form *tall = form_with(site, MANY_ROWS);
    bool fills_tile = y->dims[y->rank - 2] > (int64_t)FEW_ROWS * HEFT_ATTENTION_DOWN;
    if (tall && fills_tile && group_count(site, tall) >= site->device->limits.compute_units)
        return tall;
    return form_with(site, FEW_ROWS);
}

static const char *rejects(const heft_site *site)
{
    const heft_call *call = &site->call;
    if (heft_input(call, HEFT_FUSED_FACTOR) ||
        ((const heft_fused_attention_params *)call->params)->zeroes_nan)
        return "it takes no factor, and does not zero NaN";
    if (((const heft_fused_attention_params *)call->params)->group > 1 ||
        call->inputs[HEFT_FUSED_KEY]->type != HEFT_FLOAT32 ||
        call->inputs[HEFT_FUSED_VALUE]->type != HEFT_FLOAT32)
        return "the keys and values are grouped, or not float32";
    const char *obstacle =
        heft_fused_attention_obstacle(site->device, call->inputs[HEFT_FUSED_KEY], call->outputs[0]);
    if (obstacle)
        return obstacle;
    const heft_attention_form *prepared = site->prepared.own;
    if (prepared && prepared->head < head_size(call))
        return "it was prepared for smaller heads";
    return choose_form(site) ? NULL : "no tile of that height fits a group's memory";
}

static heft_layout input_layout(const heft_site *site, int input)
{
    (void)site;
    (void)input;
    return HEFT_STRIDED;
}

static double estimate(const heft_site *site)
{
    return heft_gpu_estimate(site, 0.3);
}

static int tunings(const heft_site *site, heft_tuning list[HEFT_MAX_TUNINGS])
{
    int other = choose_form(site)->rows == FEW_ROWS ? MANY_ROWS : FEW_ROWS;
    list[0] = (heft_tuning){{[ROWS_KNOB] = other}};
    return form_with(site, other) ? 1 : 0;
}

static heft_status prepare(heft_site *site, heft_weights *weights)
{
    (void)weights;
    const heft_attention_form *form = choose_form(site);
    site->prepared.own = (void *)form;
    return heft_gpu_function(site, 0, &form->source, "attention");
}

/* The forms are static. */
static void release(void *own)
{
    (void)own;
}

static heft_stack stack_of(const heft_array *array)
{
    enum {
        RANK = HEFT_ATTENTION_BATCH_AXES + 2
    };
    heft_stack stack = {0};
    if (!array)
        return stack;
    for (int axis = 0; axis < HEFT_ATTENTION_BATCH_AXES; axis++)
        stack.batch[axis] = heft_broadcast_stride(array, RANK, axis);
    stack.row = heft_broadcast_stride(array, RANK, RANK - 2);
    stack.column = heft_broadcast_stride(array, RANK, RANK - 1);
    return stack;
}

static heft_stack transposed(heft_stack stack)
{
    int64_t row = stack.row;
    stack.row = stack.column;
    stack.column = row;
    return stack;
}

static heft_status bind(heft_site *site)
{
    const heft_call *call = &site->call;
    const heft_array *key = call->inputs[HEFT_FUSED_KEY];
    const heft_array *y = call->outputs[0];
    heft_attention_params *params = site->state;
    *params = (heft_attention_params){
        .query = stack_of(call->inputs[HEFT_FUSED_QUERY]),
        .key = transposed(stack_of(key)),
        .value = stack_of(call->inputs[HEFT_FUSED_VALUE]),
        .mask = stack_of(heft_input(call, HEFT_FUSED_MASK)),
        .y = stack_of(y),
        .queries = (int32_t)y->dims[y->rank - 2],
        .keys = (int32_t)key->dims[key->rank - 1],
        .depth = (int32_t)key->dims[key->rank - 2],
        .width = (int32_t)y->dims[y->rank - 1],
        .scale = ((const heft_fused_attention_params *)call->params)->scale,
    };
    for (int i = 0; i < HEFT_ATTENTION_BATCH_AXES; i++) {
        int axis = y->rank - 2 - HEFT_ATTENTION_BATCH_AXES + i;
        params->batch[i] = axis < 0 ? 1 : (int32_t)y->dims[axis];
    }
    return HEFT_OK;
}

static heft_status run(const heft_site *site)
{
    heft_launch launch = {
        .function = site->prepared.functions[0],
        .groups = {group_count(site, site->prepared.own)},
        .group_size = {HEFT_ATTENTION_ITEMS},
        .params = site->state,
        .params_size = sizeof(heft_attention_params),
    };
    for (int i = 0; i <= HEFT_FUSED_MASK; i++)
        launch.buffers[launch.buffer_count++] = heft_gpu_input(site, i);
    launch.buffers[launch.buffer_count++] = site->call.outputs[0]->data;
    return heft_gpu_launch(site, &launch);
}

const heft_kernel heft_gpu_attention = {
    .engine = "gpu",
    .name = "attention",
    .version = 1,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("heft.FusedAttention"), .input = HEFT_F32}),
    .rejects = rejects,
    .input_layout = input_layout,
    .output_layout = heft_axes_like_inputs,
    .estimate = estimate,
    .knobs = {"rows"},
    .tunings = tunings,
    .prepare = prepare,
    .release = release,
    .state_size = sizeof(heft_attention_params),
    .bind = bind,
    .run = run,
};
