/* NegativeLogLikelihoodLoss and SoftmaxCrossEntropyLoss. */
#include <inttypes.h>

#include "graph/build.h"
#include "ops/families.h"
#include "ops/support/lanes.h"

enum {
    SCORES,
    TARGETS,
    WEIGHTS
};

typedef enum reduction {
    MEAN,
    SUM,
    NONE
} reduction;

typedef struct loss_params {
    reduction reduction;
    bool ignores;
    int64_t ignored; /* a target that counts for nothing */
} loss_params;

static heft_status parse(const heft_node *node, void *params, heft_error *error)
{
    static const char *const reductions[] = {"mean", "sum", "none", NULL};
    int choice;
    HEFT_TRY(heft_attr_choice(node, "reduction", reductions, &choice, error));
    *(loss_params *)params = (loss_params){
        .reduction = (reduction)choice,
        .ignores = heft_attr_find(node, "ignore_index") != NULL,
        .ignored = heft_attr_int(node, "ignore_index", 0),
    };
    return HEFT_OK;
}

static heft_status infer(const heft_call *call)
{
    const loss_params *params = call->params;
    const heft_array *scores = call->inputs[SCORES];
    HEFT_TRY(heft_expect_rank(call, SCORES, 2, HEFT_MAX_RANK));
    int64_t dims[HEFT_MAX_RANK] = {scores->dims[0]};
    for (int axis = 2; axis < scores->rank; axis++)
        dims[axis - 1] = scores->dims[axis];
    HEFT_TRY(heft_expect_shape(call, TARGETS, scores->rank - 1, dims));
    if (heft_optional_input(call, WEIGHTS))
        HEFT_TRY(heft_expect_shape(call, WEIGHTS, 1, &scores->dims[1]));
    heft_set_shape(call->outputs[0], params->reduction == NONE ? scores->rank - 1 : 0, dims);
    return HEFT_OK;
}

static heft_status negative_log_likelihood(const heft_call *call)
{
    const loss_params *params = call->params;
    const heft_array *weights = heft_optional_input(call, WEIGHTS);
    heft_lanes classes = heft_lanes_along(call->inputs[SCORES], 1, 2);
    double total = 0;
    double total_weight = 0;
    for (int64_t i = 0; i < classes.count; i++) {
        int64_t target = heft_get_int(call->inputs[TARGETS], i);
        double loss = 0;
        if (!params->ignores || target != params->ignored) {
            if (target < 0 || target >= classes.length)
                return heft_reject(call,
                                   "target %" PRId64 " is out of range for %" PRId64 " classes",
                                   target, classes.length);
            double weight = weights ? heft_get(weights, target) : 1;
            int64_t at = heft_lane_start(classes, i) + target * classes.step;
            loss = -weight * heft_get(call->inputs[SCORES], at);
            total += loss;
            total_weight += weight;
        }
        if (params->reduction == NONE)
            heft_put(call->outputs[0], i, loss);
    }
    if (params->reduction != NONE)
        heft_put(call->outputs[0], 0, params->reduction == MEAN ? total / total_weight : total);
    return HEFT_OK;
}

static heft_status lower_cross_entropy(heft_node *node, heft_error *error)
{
    (void)error;
    heft_node *softmax = heft_emit_node(node, "LogSoftmax", 1, node->inputs);
    heft_set_int(softmax, "axis", 1);
    heft_value *inputs[] = {heft_node_output(softmax, 0), node->inputs[TARGETS],
                            heft_node_input(node, WEIGHTS)};
    heft_node *loss = heft_emit_node(node, "NegativeLogLikelihoodLoss", 3, inputs);
    heft_copy_attr(loss, node, "reduction");
    heft_copy_attr(loss, node, "ignore_index");
    heft_emit_result(node, 0, heft_node_output(loss, 0));
    heft_emit_result(node, 1, inputs[0]);
    return HEFT_OK;
}

/* clang-format off */
const heft_op heft_loss_ops[] = {
    {"NegativeLogLikelihoodLoss", {2, 3}, {1, 1}, .params_size = sizeof(loss_params),
     .parse = parse, .infer = infer, .reference = negative_log_likelihood,
     .attributes = {.integer = "ignore_index", .string = "reduction"}},
    {"SoftmaxCrossEntropyLoss", {2, 3}, {1, 2}, .lower = lower_cross_entropy,
     .attributes = {.integer = "ignore_index", .string = "reduction"}},
    {NULL},
};
/* clang-format on */
