#include "support/custom_ops.h"

#include "session/model.h"
#include "support/check.h"
#include "tune/model/tune.h"

custom_tally custom_seen;

typedef struct node_state {
    double factor;
    heft_type type;
    atomic_int runs;
} node_state;

static heft_status create(void *user, const heft_node *node, void **state, heft_error *error)
{
    custom_tally *seen = user;
    if (seen->created + 1 == seen->failing_creation)
        return heft_fail(error, HEFT_BAD_MODEL, "a planted failure");
    node_state *made = heft_alloc(1, sizeof *made);
    if (!made)
        return heft_out_of_memory(error);
    made->factor = heft_attr_float(node, "factor", 1);
    made->type = node->inputs[0]->type;
    seen->created++;
    *state = made;
    return HEFT_OK;
}

static void destroy(void *user, void *state)
{
    custom_tally *seen = user;
    seen->destroyed++;
    heft_free(state);
}

static heft_status same_shape(void *state, const heft_call *call)
{
    (void)state;
    return heft_infer_same_shape(call);
}

static heft_status map(const node_state *node, const heft_call *call, double shift)
{
    if (call->inputs[0]->type != node->type)
        return heft_reject(call, "the state was made for another type");
    for (int64_t i = 0; i < heft_array_count(call->inputs[0]); i++)
        heft_put(call->outputs[0], i, heft_get(call->inputs[0], i) * node->factor + shift);
    return HEFT_OK;
}

static heft_status scale(void *state, const heft_call *call)
{
    custom_seen.scalings++;
    return map(state, call, 0);
}

static heft_status add_runs(void *state, const heft_call *call)
{
    node_state *node = state;
    return map(node, call, ++node->runs);
}

static heft_status gives_places(void *state, const heft_node *node, heft_error *error)
{
    (void)state;
    return heft_types_int64(node, error);
}

static heft_status find_positive(void *state, const heft_call *call)
{
    const custom_tally *seen = state;
    if (seen->forgets_output)
        return HEFT_OK;
    const heft_array *x = call->inputs[0];
    int64_t found = 0;
    for (int64_t i = 0; i < heft_array_count(x); i++)
        found += heft_get(x, i) > 0;
    HEFT_TRY(heft_allocate_output(call, 0, 1, &found));
    int64_t *place = call->outputs[0]->data;
    for (int64_t i = 0; i < heft_array_count(x); i++)
        if (heft_get(x, i) > 0)
            *place++ = i;
    return HEFT_OK;
}

#define UNARY(op_name) "org.test", op_name, {1, 1}, {1, 1}, .user = &custom_seen

const heft_custom_op custom_ops[] = {
    [SCALE_OP] = {UNARY("Scale"), .is_pure = true, .create = create, .destroy = destroy,
                  .infer = same_shape, .compute = scale},
    [COUNT_OP] = {UNARY("Count"), .create = create, .destroy = destroy, .infer = same_shape,
                  .compute = add_runs},
    [POSITIVE_OP] = {UNARY("Positive"), .types = gives_places, .compute = find_positive},
};

heft_status open_with_custom_ops(const heft_custom_op *ops, int count, const heft_options *options,
                                 heft_model **model, heft_error *error)
{
    const heft_model_source source = {.path = "tests/data/session/custom_ops.onnx",
                                      .platform = &heft_host_platform,
                                      .tune_before_run = heft_tune_before_run,
                                      .custom_ops = ops,
                                      .custom_op_count = count};
    return heft_model_load(&source, options, model, error);
}
