/* Element-wise functions of two or more floats. */
#include "engines/simd/elementwise/map.h"
#include "engines/simd/vec/math.h"

/* ---- Arithmetic ---- */

MAP_FLOATS(add, 2, a + b)
MAP_FLOATS(subtract, 2, a - b)
MAP_FLOATS(multiply, 2, (a * b))
MAP_FLOATS(divide, 2, a / b)
MAP_FLOATS(leak, 2, vec_leaky_relu(a, b))
MAP_FLOATS(minimum, 2, vec_minimum(a, b))
MAP_FLOATS(maximum, 2, vec_maximum(a, b))

/* These two lists are in the same order. */
static const char *const operators[] = {"Add",   "Sum", "Sub", "Mul", "Div",
                                        "PRelu", "Min", "Max", NULL};
static const map_function functions[] = {
    {add, 1, true},    {add, 1, true},  {subtract, 1, true}, {multiply, 1, true},
    {divide, 2, true}, {leak, 1, true}, {minimum, 1, true},  {maximum, 1, true},
};

static const char *rejects_binary(const heft_site *site)
{
    return site->call.input_count < 2 ? "there is only one input" : NULL;
}

static heft_status bind_binary(heft_site *site)
{
    int place = HEFT_SIMD(find_operator)(operators, site->call.node);
    HEFT_TRY(HEFT_SIMD(bind_map)(site, functions[place], 2));
    if (site->call.input_count > 2)
        site->scratch_bytes = HEFT_SIMD(map_scratch_bound)(site->share);
    return HEFT_OK;
}

/* Each input after the second is folded into the output. */
static heft_status run_binary(const heft_site *site)
{
    const map_plan *first = site->state;
    const heft_array *y = site->call.outputs[0];
    HEFT_TRY(HEFT_SIMD(run_bound_map)(site));
    for (int i = 2; i < site->call.input_count; i++) {
        const heft_array *x = site->call.inputs[i];
        map_plan plan;
        const heft_array *arrays[] = {y, y, x};
        void *data[] = {y->data, y->data, x->data};
        HEFT_SIMD(plan_map)(&plan, first->function, site->share, 3, arrays);
        HEFT_SIMD(run_map)(&plan, site->share, site->scratch, data);
    }
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(binary) = {
    MAP_KERNEL,
    .name = "binary",
    .version = 1,
    .signatures = HEFT_SIGNATURES({operators, .input = HEFT_F32, .others = HEFT_F32}),
    .rejects = rejects_binary,
    .bind = bind_binary,
    .run = run_binary,
};

/* ---- Clip ---- */

MAP_FLOATS(clip, 3, vec_minimum(c, vec_maximum(b, a)))

static heft_status bind_clip(heft_site *site)
{
    const heft_array bound = {.type = HEFT_FLOAT32};
    const heft_array *arrays[] = {site->call.outputs[0], site->call.inputs[0], &bound, &bound};
    map_function function = {clip, 1, true};
    site->scratch_bytes = HEFT_SIMD(plan_map)(site->state, function, site->share, 4, arrays);
    return HEFT_OK;
}

static heft_status run_clip(const heft_site *site)
{
    const heft_call *call = &site->call;
    float unbounded[] = {-INFINITY, INFINITY};
    void *data[] = {call->outputs[0]->data, call->inputs[0]->data, &unbounded[0], &unbounded[1]};
    for (int i = 1; i <= 2; i++)
        if (heft_optional_input(call, i))
            data[i + 1] = call->inputs[i]->data;
    HEFT_SIMD(run_map)(site->state, site->share, site->scratch, data);
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(clip) = {
    MAP_KERNEL,
    .name = "clip",
    .version = 1,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("Clip"), .input = HEFT_F32, .others = HEFT_F32}),
    .bind = bind_clip,
    .run = run_clip,
};

/* ---- Pow ---- */

/* Unlike the square root, the power is positive at negative zero and negative infinity. */
VEC_INLINE vec half_power(vec x)
{
    return vec_abs(vec_select(vec_equal(x, vec_broadcast(-INFINITY)), x, vec_sqrt(x)));
}

MAP_FLOATS(first_power, 1, a)
MAP_FLOATS(square, 1, (a * a))
MAP_FLOATS(cube, 1, (a * a * a))
MAP_FLOATS(fourth_power, 1, (a * a) * (a * a))
MAP_FLOATS(inverse, 1, 1 / a)
MAP_FLOATS(root, 1, half_power(a))
MAP_FLOATS(inverse_root, 1, 1 / half_power(a))
MAP_ELEMENTS(any_power, float, float, float, 2, powf(a[i], b[i]))

/* NULL unless the exponent is one constant that needs only arithmetic. */
static const map_function *find_power(const heft_site *site)
{
    static const struct {
        double exponent;
        map_function function;
    } powers[] = {
        {1, {first_power, 1, true}},     {2, {square, 1, true}},   {3, {cube, 1, true}},
        {4, {fourth_power, 1, true}},    {-1, {inverse, 2, true}}, {0.5, {root, 2, true}},
        {-0.5, {inverse_root, 3, true}},
    };
    const heft_array *exponent = heft_constant_input(site, 1);
    for (int i = 0; exponent && heft_array_count(exponent) == 1 && i < HEFT_COUNT(powers); i++)
        if (heft_get(exponent, 0) == powers[i].exponent)
            return &powers[i].function;
    return NULL;
}

static const char *rejects_power(const heft_site *site)
{
    if (find_power(site) || site->call.inputs[1]->type == HEFT_FLOAT32)
        return NULL;
    return "the exponent is neither float32 nor a common constant";
}

static heft_status bind_power(heft_site *site)
{
    const map_function *simple = find_power(site);
    if (simple)
        return HEFT_SIMD(bind_map)(site, *simple, 1);
    return HEFT_SIMD(bind_map)(site, (map_function){any_power, 30}, 2);
}

const heft_kernel HEFT_SIMD(power) = {
    MAP_KERNEL,
    .name = "power",
    .version = 1,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("Pow"), .input = HEFT_F32}),
    .rejects = rejects_power,
    .bind = bind_power,
    .run = HEFT_SIMD(run_bound_map),
};
