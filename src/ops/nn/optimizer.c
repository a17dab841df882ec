/* One step of Adagrad, Adam or Momentum, lowered to arithmetic.
 *
 * The inputs are the rate and the step number, then all the weights, all the gradients, and all
 * of each kind of state. The outputs are the new weights, then the new state. */
#include <string.h>

#include "graph/build.h"
#include "ops/families.h"

/* The update of one tensor of weights. */
typedef struct update {
    heft_node *node;
    heft_type type;
    heft_value *rate;
    heft_value *step;
    heft_value *weights;
    heft_value *gradient; /* with the weights' decay added */
    heft_value *state[2];
} update;

typedef struct optimizer {
    int states;
    void (*apply)(update *self); /* replaces the weights and the state */
} optimizer;

static heft_value *number(const update *self, double value)
{
    return heft_emit_scalar(self->node, self->type, value);
}

static heft_value *setting(const update *self, const char *name, float fallback)
{
    return number(self, heft_attr_float(self->node, name, fallback));
}

static heft_value *multiply_add(const update *self, heft_value *a, heft_value *b, heft_value *c)
{
    return heft_emit2(self->node, "Add", heft_emit2(self->node, "Mul", a, b), c);
}

static heft_value *complement(const update *self, heft_value *x)
{
    return heft_emit2(self->node, "Sub", number(self, 1), x);
}

/* `later` from the second step on, and 1 in the first. */
static heft_value *one_at_first(const update *self, heft_value *later)
{
    heft_value *started = heft_emit2(self->node, "Greater", self->step, number(self, 0));
    return heft_emit3(self->node, "Where", started, later, number(self, 1));
}

static heft_value *over_root(const update *self, heft_value *x, heft_value *squares)
{
    heft_value *root = heft_emit1(self->node, "Sqrt", squares);
    heft_value *divisor = heft_emit2(self->node, "Add", root, setting(self, "epsilon", 1e-6F));
    return heft_emit2(self->node, "Div", x, divisor);
}

static void descend(update *self, heft_value *rate, heft_value *direction)
{
    heft_value *change = heft_emit2(self->node, "Mul", rate, direction);
    self->weights = heft_emit2(self->node, "Sub", self->weights, change);
}

static void adagrad(update *self)
{
    heft_value *decay =
        multiply_add(self, self->step, setting(self, "decay_factor", 0), number(self, 1));
    heft_value *rate = heft_emit2(self->node, "Div", self->rate, decay);
    self->state[0] = multiply_add(self, self->gradient, self->gradient, self->state[0]);
    descend(self, rate, over_root(self, self->gradient, self->state[0]));
}

static void momentum(update *self)
{
    heft_value *alpha = setting(self, "alpha", 0);
    heft_value *beta = one_at_first(self, setting(self, "beta", 0));
    heft_value *push = heft_emit2(self->node, "Mul", beta, self->gradient);
    heft_value *velocity = multiply_add(self, alpha, self->state[0], push);
    bool nesterov = strcmp(heft_attr_string(self->node, "mode", ""), "nesterov") == 0;
    self->state[0] = velocity;
    descend(self, self->rate,
            nesterov ? multiply_add(self, alpha, velocity, self->gradient) : velocity);
}

/* Moves a running average, and returns the correction for its having started at zero. */
static heft_value *average(update *self, int state, heft_value *kept, heft_value *sample)
{
    heft_value *share = heft_emit2(self->node, "Mul", complement(self, kept), sample);
    self->state[state] = multiply_add(self, kept, self->state[state], share);
    return one_at_first(self, complement(self, heft_emit2(self->node, "Pow", kept, self->step)));
}

static void adam(update *self)
{
    heft_node *node = self->node;
    heft_value *squares = heft_emit2(node, "Mul", self->gradient, self->gradient);
    heft_value *first = average(self, 0, setting(self, "alpha", 0.9F), self->gradient);
    heft_value *second = average(self, 1, setting(self, "beta", 0.999F), squares);
    heft_value *correction = heft_emit2(node, "Div", heft_emit1(node, "Sqrt", second), first);
    heft_value *rate = heft_emit2(node, "Mul", self->rate, correction);
    descend(self, rate, over_root(self, self->state[0], self->state[1]));
    heft_value *kept = complement(self, setting(self, "norm_coefficient_post", 0));
    self->weights = heft_emit2(node, "Mul", kept, self->weights);
}

static heft_status lower(heft_node *node, heft_error *error)
{
    const optimizer *method = node->op->family_data;
    heft_value *const *tensors = node->inputs + 2;
    int kinds = 2 + method->states;
    int count = (node->input_count - 2) / kinds;
    if (node->input_count != 2 + count * kinds || node->output_count != count * (kinds - 1))
        return heft_fail(error, HEFT_BAD_MODEL,
                         "expected 2 inputs, then %d inputs and %d outputs for each tensor", kinds,
                         kinds - 1);
    for (int i = 0; i < count; i++) {
        update self = {.node = node, .type = tensors[i]->type, .weights = tensors[i]};
        self.rate = heft_emit_cast(node, node->inputs[0], self.type);
        self.step = heft_emit_cast(node, node->inputs[1], self.type);
        self.gradient = multiply_add(&self, setting(&self, "norm_coefficient", 0), self.weights,
                                     tensors[count + i]);
        for (int state = 0; state < method->states; state++)
            self.state[state] = tensors[(2 + state) * count + i];
        method->apply(&self);
        heft_emit_result(node, i, self.weights);
        for (int state = 0; state < method->states; state++)
            heft_emit_result(node, (1 + state) * count + i, self.state[state]);
    }
    return HEFT_OK;
}

/* clang-format off */
#define OPTIMIZER(states, apply)                                                                   \
    {5, HEFT_VARIADIC}, {2, HEFT_VARIADIC}, .lower = lower,                                        \
    .family_data = &(const optimizer){states, apply}

const heft_op heft_optimizer_ops[] = {
    {"ai.onnx.preview.training.Adagrad", OPTIMIZER(1, adagrad),
     .attributes = {.real = "decay_factor epsilon norm_coefficient"}},
    {"ai.onnx.preview.training.Adam", OPTIMIZER(2, adam),
     .attributes = {.real = "alpha beta epsilon norm_coefficient norm_coefficient_post"}},
    {"ai.onnx.preview.training.Momentum", OPTIMIZER(1, momentum),
     .attributes = {.real = "alpha beta norm_coefficient", .string = "mode"}},
    {NULL},
};
/* clang-format on */
