/* Element-wise arithmetic on two or more inputs. */
#include "ops/elementwise/binary.h"

#include <math.h>

#include "graph/walk.h"
#include "ops/families.h"

heft_integer_function heft_integer_form(const heft_binary *function, heft_type type)
{
    if (heft_type_is(type, HEFT_FLOATS))
        return NULL;
    if (function->unsigned_integer && heft_type_is(type, HEFT_UNSIGNED))
        return function->unsigned_integer;
    return function->integer;
}

void heft_map_binary(const heft_binary *function, const heft_array *y, const heft_array *a,
                     const heft_array *b)
{
    bool real_exponent = heft_type_is(b->type, HEFT_FLOATS); /* only Pow mixes types */
    heft_integer_function integer = real_exponent ? NULL : heft_integer_form(function, a->type);
    heft_walk walk;
    heft_walk_start(&walk, y, 3, (const heft_array *[]){y, a, b});
    for (int64_t row = 0; row < walk.rows; row++, heft_walk_next(&walk)) {
        for (int64_t i = 0; i < walk.length; i++) {
            int64_t to = heft_walk_at(&walk, 0, i);
            int64_t left = heft_walk_at(&walk, 1, i);
            int64_t right = heft_walk_at(&walk, 2, i);
            if (integer)
                heft_put_int(y, to, integer(heft_get_int(a, left), heft_get_int(b, right)));
            else
                heft_put(y, to, function->real(heft_get(a, left), heft_get(b, right)));
        }
    }
}

/* ---- Real numbers ---- */

static double add(double a, double b)
{
    return a + b;
}

static double subtract(double a, double b)
{
    return a - b;
}

static double multiply(double a, double b)
{
    return a * b;
}

static double divide(double a, double b)
{
    return a / b;
}

static double modulo(double a, double b)
{
    double rest = fmod(a, b);
    if (rest == 0)
        return copysign(0, b);
    return (rest < 0) != (b < 0) ? rest + b : rest;
}

static double power(double base, double exponent)
{
    return exponent == 2 ? base * base : pow(base, exponent);
}

static double minimum(double a, double b)
{
    return a < b || isnan(a) ? a : b;
}

static double maximum(double a, double b)
{
    return a > b || isnan(a) ? a : b;
}

static double leak(double x, double slope)
{
    return x < 0 ? x * slope : x;
}

/* ---- Integers. A divisor of zero gives zero here, for the mean of nothing. ---- */

static int64_t add_integers(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

static int64_t subtract_integers(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a - (uint64_t)b);
}

static int64_t multiply_integers(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a * (uint64_t)b);
}

static int64_t divide_integers(int64_t a, int64_t b)
{
    return b == 0 || b == -1 ? multiply_integers(a, b) : a / b;
}

static int64_t divide_unsigned(int64_t a, int64_t b)
{
    return b == 0 ? 0 : (int64_t)((uint64_t)a / (uint64_t)b);
}

static int64_t remainder_integers(int64_t a, int64_t b)
{
    return b == 0 || b == -1 ? 0 : a % b;
}

static int64_t remainder_unsigned(int64_t a, int64_t b)
{
    return b == 0 ? 0 : (int64_t)((uint64_t)a % (uint64_t)b);
}

static int64_t modulo_integers(int64_t a, int64_t b)
{
    int64_t rest = remainder_integers(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static int64_t power_integers(int64_t base, int64_t exponent)
{
    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    int64_t result = 1;
    for (uint64_t bits = (uint64_t)exponent; bits; bits >>= 1) {
        if (bits & 1)
            result = multiply_integers(result, base);
        base = multiply_integers(base, base);
    }
    return result;
}

static int64_t minimum_unsigned(int64_t a, int64_t b)
{
    return (uint64_t)a < (uint64_t)b ? a : b;
}

static int64_t maximum_unsigned(int64_t a, int64_t b)
{
    return (uint64_t)a > (uint64_t)b ? a : b;
}

static int64_t leak_integers(int64_t x, int64_t slope)
{
    return x < 0 ? multiply_integers(x, slope) : x;
}

static int64_t leak_unsigned(int64_t x, int64_t slope)
{
    (void)slope;
    return x;
}

const heft_binary heft_addition = {add, add_integers};
const heft_binary heft_multiplication = {multiply, multiply_integers};
const heft_binary heft_minimum = {minimum, heft_min, minimum_unsigned};
const heft_binary heft_maximum = {maximum, heft_max, maximum_unsigned};
static const heft_binary subtraction = {subtract, subtract_integers};
const heft_binary heft_division = {divide, divide_integers, divide_unsigned};
static const heft_binary truncated_remainder = {fmod, remainder_integers, remainder_unsigned};
static const heft_binary floored_remainder = {modulo, modulo_integers, remainder_unsigned};
static const heft_binary exponentiation = {power, power_integers};
static const heft_binary leakage = {leak, leak_integers, leak_unsigned};

/* ---- Operators ---- */

heft_status heft_binary_reference(const heft_call *call)
{
    const heft_binary *function = call->params ? call->params : call->node->op->family_data;
    heft_map_binary(function, call->outputs[0], call->inputs[0], call->inputs[1]);
    return HEFT_OK;
}

bool heft_holds_zero(const heft_array *array)
{
    for (int64_t i = 0; i < heft_array_count(array); i++)
        if (heft_get_int(array, i) == 0)
            return true;
    return false;
}

static heft_status division(const heft_call *call)
{
    const heft_array *divisor = call->inputs[1];
    if (!heft_type_is(divisor->type, HEFT_FLOATS) && heft_holds_zero(divisor))
        return heft_reject(call, "an integer is divided by zero");
    return heft_binary_reference(call);
}

static heft_status parse_mod(const heft_node *node, void *params, heft_error *error)
{
    (void)error;
    bool truncated = heft_attr_int(node, "fmod", 0) != 0;
    *(heft_binary *)params = truncated ? truncated_remainder : floored_remainder;
    return HEFT_OK;
}

static heft_status variadic(const heft_call *call)
{
    const heft_array *y = call->outputs[0];
    if (call->input_count == 1)
        heft_array_copy(y, call->inputs[0]);
    for (int i = 1; i < call->input_count; i++)
        heft_map_binary(call->node->op->family_data, y, i == 1 ? call->inputs[0] : y,
                        call->inputs[i]);
    return HEFT_OK;
}

static heft_status mean(const heft_call *call)
{
    HEFT_TRY(variadic(call));
    double count = call->input_count;
    const heft_array divisor = {.type = HEFT_FLOAT64, .data = &count};
    heft_map_binary(&heft_division, call->outputs[0], call->outputs[0], &divisor);
    return HEFT_OK;
}

static heft_status infer_clip(const heft_call *call)
{
    for (int i = 1; i <= 2; i++)
        if (heft_optional_input(call, i))
            HEFT_TRY(heft_expect_count(call, i, 1));
    return heft_infer_same_shape(call);
}

static heft_status clip(const heft_call *call)
{
    const heft_array *x = call->inputs[0];
    const heft_array *y = call->outputs[0];
    const heft_array *low = heft_optional_input(call, 1);
    const heft_array *high = heft_optional_input(call, 2);
    heft_map_binary(&heft_maximum, y, x, low ? low : x);
    if (high)
        heft_map_binary(&heft_minimum, y, y, high);
    return HEFT_OK;
}

#define BINARY {2, 2}, {1, 1}, .infer = heft_infer_broadcast, .reference = heft_binary_reference
#define DIVISION                                                                                   \
    {2, 2}, {1, 1}, .same_type = HEFT_ALL_BITS, .infer = heft_infer_broadcast, .reference = division
#define VARIADIC                                                                                   \
    {1, HEFT_VARIADIC}, {1, 1}, .same_type = HEFT_ALL_BITS, .infer = heft_infer_broadcast

const heft_op heft_binary_ops[] = {
    {"Add", BINARY, .same_type = HEFT_ALL_BITS, .family_data = &heft_addition},
    {"Sub", BINARY, .same_type = HEFT_ALL_BITS, .family_data = &subtraction},
    {"Mul", BINARY, .same_type = HEFT_ALL_BITS, .family_data = &heft_multiplication},
    {"Div", DIVISION, .family_data = &heft_division},
    {"PRelu", BINARY, .same_type = HEFT_ALL_BITS, .family_data = &leakage},
    {"Pow", BINARY, .family_data = &exponentiation},
    {"Mod", DIVISION, .params_size = sizeof(heft_binary), .parse = parse_mod},
    {"Sum", VARIADIC, .reference = variadic, .family_data = &heft_addition},
    {"Mean", VARIADIC, .reference = mean, .family_data = &heft_addition},
    {"Min", VARIADIC, .reference = variadic, .family_data = &heft_minimum},
    {"Max", VARIADIC, .reference = variadic, .family_data = &heft_maximum},
    {"Clip", {1, 3}, {1, 1}, .same_type = HEFT_ALL_BITS, .infer = infer_clip, .reference = clip},
    {NULL},
};
