#include "ops/elementwise/scalar.h"

#include <assert.h>
#include <math.h>

#include "base/numbers/arith.h"

int heft_scalar_arity(heft_scalar_op op)
{
    if (op < HEFT_SCALAR_ADD || op == HEFT_SCALAR_BIT_NOT)
        return 1;
    return op == HEFT_SCALAR_CLIP || op == HEFT_SCALAR_SELECT ? 3 : 2;
}

/* ---- Real numbers ---- */

static double minimum(double x, double y)
{
    return x < y || isnan(x) ? x : y;
}

static double maximum(double x, double y)
{
    return x > y || isnan(x) ? x : y;
}

static double clip(double x, double low, double high)
{
    return minimum(maximum(x, low), high);
}

static double softplus(double x)
{
    return fmax(x, 0) + log1p(exp(-fabs(x)));
}

static double modulo(double x, double y)
{
    double rest = fmod(x, y);
    if (rest == 0)
        return copysign(0, y);
    return (rest < 0) != (y < 0) ? rest + y : rest;
}

/* clang-format off */
double heft_scalar_real(heft_scalar_op op, double x, double y, double z)
{
    switch (op) {
    case HEFT_SCALAR_IDENTITY:         return x;
    case HEFT_SCALAR_ABS:              return fabs(x);
    case HEFT_SCALAR_NEG:              return -x;
    case HEFT_SCALAR_SIGN:             return isnan(x) ? x : (x > 0) - (x < 0);
    case HEFT_SCALAR_CEIL:             return ceil(x);
    case HEFT_SCALAR_FLOOR:            return floor(x);
    case HEFT_SCALAR_ROUND:            return rint(x);
    case HEFT_SCALAR_RECIPROCAL:       return 1 / x;
    case HEFT_SCALAR_SQRT:             return sqrt(x);
    case HEFT_SCALAR_EXP:              return exp(x);
    case HEFT_SCALAR_EXPM1:            return expm1(x);
    case HEFT_SCALAR_LOG:              return log(x);
    case HEFT_SCALAR_LOG1P:            return log1p(x);
    case HEFT_SCALAR_ERF:              return erf(x);
    case HEFT_SCALAR_SIN:              return sin(x);
    case HEFT_SCALAR_COS:              return cos(x);
    case HEFT_SCALAR_TAN:              return tan(x);
    case HEFT_SCALAR_ASIN:             return asin(x);
    case HEFT_SCALAR_ACOS:             return acos(x);
    case HEFT_SCALAR_ATAN:             return atan(x);
    case HEFT_SCALAR_SINH:             return sinh(x);
    case HEFT_SCALAR_COSH:             return cosh(x);
    case HEFT_SCALAR_TANH:             return tanh(x);
    case HEFT_SCALAR_ASINH:            return asinh(x);
    case HEFT_SCALAR_ACOSH:            return acosh(x);
    case HEFT_SCALAR_ATANH:            return atanh(x);
    case HEFT_SCALAR_RELU:             return x < 0 ? 0 : x;
    case HEFT_SCALAR_SIGMOID:          return 1 / (1 + exp(-x));
    case HEFT_SCALAR_SOFTPLUS:         return softplus(x);
    case HEFT_SCALAR_SOFTSIGN:         return x / (1 + fabs(x));
    case HEFT_SCALAR_MISH:             return x * tanh(softplus(x));
    case HEFT_SCALAR_HARD_SWISH:       return x * clip(x / 6 + 0.5, 0, 1);
    case HEFT_SCALAR_GELU:             return 0.5 * x * erfc(-x * M_SQRT1_2);
    case HEFT_SCALAR_GELU_TANH:
        return 0.5 * x * (1 + tanh(sqrt(M_2_PI) * (x + 0.044715 * x * x * x)));
    case HEFT_SCALAR_SWISH:            return x / (1 + exp(-y * x));
    case HEFT_SCALAR_ELU:              return x < 0 ? y * expm1(x) : x;
    case HEFT_SCALAR_HARD_SIGMOID:     return clip(y * x + z, 0, 1);
    case HEFT_SCALAR_IS_NAN:           return isnan(x) != 0;
    case HEFT_SCALAR_IS_INF:           return isinf(x) && (x < 0 ? y : z) != 0;
    case HEFT_SCALAR_NOT:              return x == 0;
    case HEFT_SCALAR_ADD:              return x + y;
    case HEFT_SCALAR_SUB:              return x - y;
    case HEFT_SCALAR_MUL:              return x * y;
    case HEFT_SCALAR_DIV:              return x / y;
    case HEFT_SCALAR_POW:              return y == 2 ? x * x : pow(x, y);
    case HEFT_SCALAR_MODULO:           return modulo(x, y);
    case HEFT_SCALAR_REMAINDER:        return fmod(x, y);
    case HEFT_SCALAR_MIN:              return minimum(x, y);
    case HEFT_SCALAR_MAX:              return maximum(x, y);
    case HEFT_SCALAR_LEAKY_RELU:       return x < 0 ? x * y : x;
    case HEFT_SCALAR_EQUAL:            return x == y;
    case HEFT_SCALAR_LESS:             return x < y;
    case HEFT_SCALAR_LESS_OR_EQUAL:    return x <= y;
    case HEFT_SCALAR_GREATER:          return x > y;
    case HEFT_SCALAR_GREATER_OR_EQUAL: return x >= y;
    case HEFT_SCALAR_AND:              return x != 0 && y != 0;
    case HEFT_SCALAR_OR:               return x != 0 || y != 0;
    case HEFT_SCALAR_XOR:              return (x != 0) != (y != 0);
    case HEFT_SCALAR_CLIP:             return clip(x, y, z);
    case HEFT_SCALAR_SELECT:           return x != 0 ? y : z;
    default:
        assert(!"the operation has no real form");
        return NAN;
    }
}
/* clang-format on */

/* ---- Integers ---- */

static int64_t multiply(int64_t x, int64_t y)
{
    return (int64_t)((uint64_t)x * (uint64_t)y);
}

static int64_t truncated_remainder(int64_t x, int64_t y)
{
    return y == 0 || y == -1 ? 0 : x % y;
}

static int64_t floored_remainder(int64_t x, int64_t y)
{
    int64_t rest = truncated_remainder(x, y);
    return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

static int64_t power(int64_t base, int64_t exponent)
{
    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    int64_t result = 1;
    for (uint64_t bits = (uint64_t)exponent; bits; bits >>= 1) {
        if (bits & 1)
            result = multiply(result, base);
        base = multiply(base, base);
    }
    return result;
}

static int64_t shift_right(int64_t bits, int64_t places)
{
    return (uint64_t)places < 64 ? (int64_t)((uint64_t)bits >> places) : 0;
}

bool heft_scalar_is_exact(heft_scalar_op op, heft_type type)
{
    if (heft_type_is(type, HEFT_FLOATS))
        return false;
    return heft_scalar_arity(op) == 2 || heft_scalar_is_bitwise(op) || op == HEFT_SCALAR_IDENTITY ||
           op == HEFT_SCALAR_ABS || op == HEFT_SCALAR_NEG || op == HEFT_SCALAR_RELU;
}

/* clang-format off */
static int64_t compute_signed(heft_scalar_op op, int64_t x, int64_t y)
{
    switch (op) {
    case HEFT_SCALAR_IDENTITY:         return x;
    case HEFT_SCALAR_ABS:              return x < 0 ? multiply(x, -1) : x;
    case HEFT_SCALAR_NEG:              return multiply(x, -1);
    case HEFT_SCALAR_RELU:             return heft_max(x, 0);
    case HEFT_SCALAR_ADD:              return (int64_t)((uint64_t)x + (uint64_t)y);
    case HEFT_SCALAR_SUB:              return (int64_t)((uint64_t)x - (uint64_t)y);
    case HEFT_SCALAR_MUL:              return multiply(x, y);
    case HEFT_SCALAR_DIV:              return y == 0 || y == -1 ? multiply(x, y) : x / y;
    case HEFT_SCALAR_POW:              return power(x, y);
    case HEFT_SCALAR_MODULO:           return floored_remainder(x, y);
    case HEFT_SCALAR_REMAINDER:        return truncated_remainder(x, y);
    case HEFT_SCALAR_MIN:              return heft_min(x, y);
    case HEFT_SCALAR_MAX:              return heft_max(x, y);
    case HEFT_SCALAR_LEAKY_RELU:       return x < 0 ? multiply(x, y) : x;
    case HEFT_SCALAR_EQUAL:            return x == y;
    case HEFT_SCALAR_LESS:             return x < y;
    case HEFT_SCALAR_LESS_OR_EQUAL:    return x <= y;
    case HEFT_SCALAR_GREATER:          return x > y;
    case HEFT_SCALAR_GREATER_OR_EQUAL: return x >= y;
    case HEFT_SCALAR_AND:              return x && y;
    case HEFT_SCALAR_OR:               return x || y;
    case HEFT_SCALAR_XOR:              return !x != !y;
    case HEFT_SCALAR_BIT_NOT:          return ~x;
    case HEFT_SCALAR_BIT_AND:          return x & y;
    case HEFT_SCALAR_BIT_OR:           return x | y;
    case HEFT_SCALAR_BIT_XOR:          return x ^ y;
    case HEFT_SCALAR_SHIFT_LEFT:       return (uint64_t)y < 64 ? (int64_t)((uint64_t)x << y) : 0;
    case HEFT_SCALAR_SHIFT_RIGHT:      return x < 0 ? ~shift_right(~x, y) : shift_right(x, y);
    default:
        assert(!"the operation has no integer form");
        return 0;
    }
}

/* Only the operations to which the sign makes a difference. */
static uint64_t compute_unsigned(heft_scalar_op op, uint64_t x, uint64_t y)
{
    switch (op) {
    case HEFT_SCALAR_ABS:
    case HEFT_SCALAR_RELU:
    case HEFT_SCALAR_LEAKY_RELU:       return x;
    case HEFT_SCALAR_DIV:              return y == 0 ? 0 : x / y;
    case HEFT_SCALAR_MODULO:
    case HEFT_SCALAR_REMAINDER:        return y == 0 ? 0 : x % y;
    case HEFT_SCALAR_MIN:              return x < y ? x : y;
    case HEFT_SCALAR_MAX:              return x > y ? x : y;
    case HEFT_SCALAR_LESS:             return x < y;
    case HEFT_SCALAR_LESS_OR_EQUAL:    return x <= y;
    case HEFT_SCALAR_GREATER:          return x > y;
    case HEFT_SCALAR_GREATER_OR_EQUAL: return x >= y;
    case HEFT_SCALAR_SHIFT_RIGHT:      return (uint64_t)shift_right((int64_t)x, (int64_t)y);
    default:                           return (uint64_t)compute_signed(op, (int64_t)x, (int64_t)y);
    }
}
/* clang-format on */

int64_t heft_scalar_integer(heft_scalar_op op, heft_type type, int64_t x, int64_t y)
{
    /* Narrower unsigned numbers are never negative in 64 bits. */
    if (type == HEFT_UINT64)
        return (int64_t)compute_unsigned(op, (uint64_t)x, (uint64_t)y);
    return compute_signed(op, x, y);
}
