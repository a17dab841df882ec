/* Local response normalisation, across neighbouring channels. */
#include "ops/nn/lrn.h"

#include <math.h>

#include "ops/families.h"
#include "ops/support/lanes.h"

static heft_status parse(const heft_node *node, void *params, heft_error *error)
{
    heft_lrn_params *lrn = params;
    lrn->size = heft_attr_int(node, "size", 0);
    lrn->alpha = heft_attr_float(node, "alpha", 1e-4F);
    lrn->beta = heft_attr_float(node, "beta", 0.75F);
    lrn->bias = heft_attr_float(node, "bias", 1);
    if (lrn->size < 1)
        return heft_fail(error, HEFT_BAD_MODEL, "the attribute 'size' must be 1 or more");
    return HEFT_OK;
}

static heft_status infer(const heft_call *call)
{
    HEFT_TRY(heft_expect_rank(call, 0, 2, HEFT_MAX_RANK));
    return heft_infer_same_shape(call);
}

static heft_status reference(const heft_call *call)
{
    const heft_lrn_params *lrn = call->params;
    const heft_array *x = call->inputs[0];
    heft_lanes lanes = heft_lanes_along(x, 1, 2);
    for (int64_t lane = 0; lane < lanes.count; lane++) {
        int64_t start = heft_lane_start(lanes, lane);
        for (int64_t channel = 0; channel < lanes.length; channel++) {
            int64_t last = heft_min(channel + lrn->size / 2, lanes.length - 1);
            double sum = 0;
            for (int64_t i = heft_max(channel - (lrn->size - 1) / 2, 0); i <= last; i++) {
                double neighbour = heft_get(x, start + i * lanes.step);
                sum += neighbour * neighbour;
            }
            double divisor = pow(lrn->bias + lrn->alpha / (double)lrn->size * sum, lrn->beta);
            int64_t at = start + channel * lanes.step;
            heft_put(call->outputs[0], at, heft_get(x, at) / divisor);
        }
    }
    return HEFT_OK;
}

/* clang-format off */
const heft_op heft_lrn_ops[] = {
    {"LRN", {1, 1}, {1, 1}, .flags = HEFT_OP_UNKNOWN_COST,
     .accepts = HEFT_FLOATS, .params_size = sizeof(heft_lrn_params),
     .parse = parse, .infer = infer, .reference = reference,
     .attributes = {.integer = "size", .real = "alpha beta bias"}},
    {NULL},
};
/* clang-format on */
