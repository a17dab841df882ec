/* Pow, which needs only arithmetic for the commonest exponents. */
#include "engines/simd/elementwise/primitives.h"
#include "engines/simd/vec/math.h"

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
    return HEFT_SIMD(bind_map)(site, *HEFT_SIMD(primitive)(HEFT_SCALAR_POW), 2);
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
