/* Element-wise functions of one float. */
#include "engines/simd/elementwise/activate.h"
#include "engines/simd/elementwise/map.h"
#include "engines/simd/vec/math.h"

MAP_FLOATS(absolute, 1, vec_abs(a))
MAP_FLOATS(negate, 1, -a)
MAP_FLOATS(round_down, 1, vec_floor(a))
MAP_FLOATS(round_up, 1, vec_ceil(a))
MAP_FLOATS(round_to_even, 1, vec_round(a))
MAP_FLOATS(reciprocal, 1, 1 / a)
MAP_FLOATS(square_root, 1, vec_sqrt(a))
MAP_FLOATS(exponential, 1, vec_exp(a))
MAP_FLOATS(logarithm, 1, vec_log(a))
MAP_FLOATS(error_function, 1, vec_erf(a))
MAP_FLOATS(softplus, 1, vec_softplus(a))
MAP_FLOATS(softsign, 1, a / (1 + vec_abs(a)))
MAP_FLOATS(mish, 1, vec_tanh(vec_softplus(a)) * a)

static void activate(const patch *part, const map_function *self)
{
    for (int64_t line = 0; line < part->lines; line++) {
        float *to = patch_line(part, 0, line);
        HEFT_SIMD(activate)(self->activation, to, patch_line(part, 1, line), 1, part->length, 0);
    }
}

/* The operators of `functions` come first, in order, and then the activations. */
static const char *const operators[] = {
    "Abs",  "Neg",         "Floor",     "Ceil",     "Round", "Reciprocal", "Sqrt",      "Exp",
    "Log",  "Erf",         "Softplus",  "Softsign", "Mish",  "Relu",       "LeakyRelu", "Sigmoid",
    "Tanh", "HardSigmoid", "HardSwish", "Swish",    "Gelu",  NULL};

static const map_function functions[] = {
    {absolute, 1, true},       {negate, 1, true},        {round_down, 1, true},
    {round_up, 1, true},       {round_to_even, 1, true}, {reciprocal, 2, true},
    {square_root, 2, true},    {exponential, 2, true},   {logarithm, 3, true},
    {error_function, 4, true}, {softplus, 6, true},      {softsign, 2, true},
    {mish, 8, true},
};

static bool find_function(const heft_node *node, map_function *function)
{
    int place = HEFT_SIMD(find_operator)(operators, node);
    if (place < HEFT_COUNT(functions)) {
        *function = functions[place];
        return true;
    }
    *function = (map_function){activate};
    bool found = heft_activation_of(node, &function->activation);
    function->cost = function->activation.kind <= HEFT_ACT_LEAKY_RELU ? 1 : 3;
    return found;
}

static const char *rejects(const heft_site *site)
{
    map_function function;
    if (heft_node_is(site->call.node, "Swish") && !find_function(site->call.node, &function))
        return "alpha is not 1";
    return NULL;
}

static heft_status bind(heft_site *site)
{
    map_function function;
    find_function(site->call.node, &function);
    return HEFT_SIMD(bind_map)(site, function, 1);
}

const heft_kernel HEFT_SIMD(unary) = {
    MAP_KERNEL,
    .name = "unary",
    .version = 1,
    .signatures = HEFT_SIGNATURES({operators, .input = HEFT_F32, .others = HEFT_F32}),
    .rejects = rejects,
    .bind = bind,
    .run = HEFT_SIMD(run_bound_map),
};
