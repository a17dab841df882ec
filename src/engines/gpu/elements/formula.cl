/* An interpreter of element-wise formulas, on floats. Every work item follows the same
 * instructions, so its branches never diverge. */
#include "engines/gpu/elements/grid.inc.cl"

#include "engines/gpu/elements/formula_params.h"
#include "engines/gpu/sigmoid.inc.cl"

/* Unlike fmin and fmax, these give NaN if either number is. */

FUNCTION float minimum(float a, float b)
{
    return a < b || isnan(a) ? a : b;
}

FUNCTION float maximum(float a, float b)
{
    return a > b || isnan(a) ? a : b;
}

FUNCTION float clip_to_unit(float x)
{
    return x < 0 ? 0 : x > 1 ? 1 : x;
}

FUNCTION float softplus(float x)
{
    return fmax(x, 0.0f) + log1p(exp(-fabs(x)));
}

FUNCTION float modulo(float a, float b)
{
    float rest = fmod(a, b);
    if (rest == 0)
        return b < 0 ? -0.0f : 0.0f;
    return (rest < 0) != (b < 0) ? rest + b : rest;
}

/* Neither form subtracts from 1, which would lose the small values for negative x. */
FUNCTION float gelu(float x, bool by_tanh)
{
    if (by_tanh)
        return x / (1 + exp(-1.5957691216f * x * (1 + 0.044715f * x * x)));
    return 0.5f * x * erfc(-0.7071067812f * x);
}

/* All but the commonest cheap operations, which `apply` chooses once for its four lanes. */
FUNCTION float apply_to_lane(int operation, float x, float y, float z)
{
    switch (operation) {
    case HEFT_SCALAR_DIV:
        return x / y;
    case HEFT_SCALAR_POW:
        return y == 2 ? x * x : pow(x, y);
    case HEFT_SCALAR_MODULO:
        return modulo(x, y);
    case HEFT_SCALAR_REMAINDER:
        return fmod(x, y);
    case HEFT_SCALAR_MIN:
        return minimum(x, y);
    case HEFT_SCALAR_MAX:
        return maximum(x, y);
    case HEFT_SCALAR_LEAKY_RELU:
        return x < 0 ? x * y : x;
    case HEFT_SCALAR_IDENTITY:
        return x;
    case HEFT_SCALAR_ABS:
        return fabs(x);
    case HEFT_SCALAR_NEG:
        return -x;
    case HEFT_SCALAR_SIGN:
        return isnan(x) ? x : (float)((x > 0) - (x < 0));
    case HEFT_SCALAR_CEIL:
        return ceil(x);
    case HEFT_SCALAR_FLOOR:
        return floor(x);
    case HEFT_SCALAR_ROUND:
        return rint(x);
    case HEFT_SCALAR_RECIPROCAL:
        return 1 / x;
    case HEFT_SCALAR_SQRT:
        return sqrt(x);
    case HEFT_SCALAR_EXP:
        return exp(x);
    case HEFT_SCALAR_EXPM1:
        return expm1(x);
    case HEFT_SCALAR_LOG1P:
        return log1p(x);
    case HEFT_SCALAR_LOG:
        return log(x);
    case HEFT_SCALAR_ERF:
        return erf(x);
    case HEFT_SCALAR_SIN:
        return sin(x);
    case HEFT_SCALAR_COS:
        return cos(x);
    case HEFT_SCALAR_TAN:
        return tan(x);
    case HEFT_SCALAR_ASIN:
        return asin(x);
    case HEFT_SCALAR_ACOS:
        return acos(x);
    case HEFT_SCALAR_ATAN:
        return atan(x);
    case HEFT_SCALAR_SINH:
        return sinh(x);
    case HEFT_SCALAR_COSH:
        return cosh(x);
    case HEFT_SCALAR_ASINH:
        return asinh(x);
    case HEFT_SCALAR_ACOSH:
        return acosh(x);
    case HEFT_SCALAR_ATANH:
        return atanh(x);
    case HEFT_SCALAR_SOFTPLUS:
        return softplus(x);
    case HEFT_SCALAR_SOFTSIGN:
        return x / (1 + fabs(x));
    case HEFT_SCALAR_MISH:
        return x * tanh(softplus(x));
    case HEFT_SCALAR_SIGMOID:
        return sigmoid(x);
    case HEFT_SCALAR_TANH:
        return tanh(x);
    case HEFT_SCALAR_HARD_SIGMOID:
        return clip_to_unit(fma(y, x, z));
    case HEFT_SCALAR_HARD_SWISH:
        return x * clip_to_unit((x + 3) / 6);
    case HEFT_SCALAR_GELU:
        return gelu(x, false);
    case HEFT_SCALAR_GELU_TANH:
        return gelu(x, true);
    case HEFT_SCALAR_ELU:
        return x < 0 ? y * expm1(x) : x;
    case HEFT_SCALAR_SWISH:
        return x / (1 + exp(-y * x));
    case HEFT_SCALAR_IS_NAN:
        return isnan(x) != 0;
    case HEFT_SCALAR_IS_INF:
        return isinf(x) && (x < 0 ? y : z) != 0;
    case HEFT_SCALAR_NOT:
        return x == 0;
    case HEFT_SCALAR_EQUAL:
        return x == y;
    case HEFT_SCALAR_LESS:
        return x < y;
    case HEFT_SCALAR_LESS_OR_EQUAL:
        return x <= y;
    case HEFT_SCALAR_GREATER:
        return x > y;
    case HEFT_SCALAR_GREATER_OR_EQUAL:
        return x >= y;
    case HEFT_SCALAR_AND:
        return x != 0 && y != 0;
    case HEFT_SCALAR_OR:
        return x != 0 || y != 0;
    case HEFT_SCALAR_XOR:
        return (x != 0) != (y != 0);
    case HEFT_SCALAR_SELECT:
        return x != 0 ? y : z;
    default:
        return NAN;
    }
}

FUNCTION float4 make_quad(float x, float y, float z, float w)
{
    float4 quad;
    quad.x = x;
    quad.y = y;
    quad.z = z;
    quad.w = w;
    return quad;
}

FUNCTION float clip(float x, float low, float high)
{
    return minimum(maximum(x, low), high);
}

FUNCTION float relu(float x)
{
    return x < 0 ? 0 : x;
}

FUNCTION float4 apply(int operation, float4 a, float4 b, float4 c)
{
    switch (operation) {
    case HEFT_SCALAR_ADD:
        return make_quad(a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w);
    case HEFT_SCALAR_SUB:
        return make_quad(a.x - b.x, a.y - b.y, a.z - b.z, a.w - b.w);
    case HEFT_SCALAR_MUL:
        return make_quad(a.x * b.x, a.y * b.y, a.z * b.z, a.w * b.w);
    case HEFT_SCALAR_RELU:
        return make_quad(relu(a.x), relu(a.y), relu(a.z), relu(a.w));
    case HEFT_SCALAR_CLIP:
        return make_quad(clip(a.x, b.x, c.x), clip(a.y, b.y, c.y), clip(a.z, b.z, c.z),
                         clip(a.w, b.w, c.w));
    default:
        /* Rotating the lanes keeps them in registers, with one copy of all that code. */
#pragma unroll 1
        for (int lane = 0; lane < QUAD; lane++) {
            a = make_quad(a.y, a.z, a.w, apply_to_lane(operation, a.x, b.x, c.x));
            b = make_quad(b.y, b.z, b.w, b.x);
            c = make_quad(c.y, c.z, c.w, c.x);
        }
        return a;
    }
}

/* A GPU keeps an array in registers only if every index into it is a constant. */

FUNCTION float4 read_register(const float4 *registers, int source, float immediate)
{
    float4 value = make_quad(immediate, immediate, immediate, immediate);
#pragma unroll
    for (int i = 0; i < FORMULA_REGISTERS; i++) {
        float4 held = registers[i];
        value = i == source ? held : value;
    }
    return value;
}

FUNCTION void write_register(float4 *registers, int target, float4 value)
{
#pragma unroll
    for (int i = 0; i < FORMULA_REGISTERS; i++) {
        float4 held = registers[i];
        registers[i] = i == target ? value : held;
    }
}

KERNEL(GRID_GROUP)
run_formula(BUFFER(y), BUFFER(x0), BUFFER(x1), BUFFER(x2), BUFFER(x3), const formula_params p)
{
    OPEN(char, y);
    OPEN(const char, x0);
    OPEN(const char, x1);
    OPEN(const char, x2);
    OPEN(const char, x3);
    if (INDEX() >= p.grid.pieces)
        return;
    int64_t at[GRID_OPERANDS];
    int count = locate(&p.grid, INDEX(), GRID_OPERANDS, at);

    float4 result = make_quad(0, 0, 0, 0);
    float4 registers[FORMULA_REGISTERS];
#pragma unroll
    for (int i = 0; i < FORMULA_REGISTERS; i++)
        registers[i] = result;
    if (p.code.loads > 0)
        registers[0] = load_quad(x0 + at[1], p.grid.strides[0][1], count);
    if (p.code.loads > 1)
        registers[1] = load_quad(x1 + at[2], p.grid.strides[0][2], count);
    if (p.code.loads > 2)
        registers[2] = load_quad(x2 + at[3], p.grid.strides[0][3], count);
    if (p.code.loads > 3)
        registers[3] = load_quad(x3 + at[4], p.grid.strides[0][4], count);

#pragma unroll 1
    for (int i = 0; i < p.code.count; i++) {
        formula_instruction now = p.code.instructions[i];
        float4 a = read_register(registers, now.sources[0], now.immediates[0]);
        float4 b = read_register(registers, now.sources[1], now.immediates[1]);
        float4 c = read_register(registers, FORMULA_IMMEDIATE, now.immediates[2]);
        if (now.sources[2] != FORMULA_IMMEDIATE) /* which is rare */
            c = read_register(registers, now.sources[2], 0);
        result = apply(now.operation, a, b, c);
        write_register(registers, now.target, result);
    }
    store_quad(y + at[0], p.grid.strides[0][0], count, result);
}

FUNCTION float standardize(float x, float mean, float variance, float epsilon)
{
    return (x - mean) * rsqrt(variance + epsilon);
}

KERNEL(GRID_GROUP)
normalize_batch(BUFFER(y), BUFFER(x), BUFFER(scales), BUFFER(biases), BUFFER(means),
                BUFFER(variances), const batch_norm_params p)
{
    OPEN(char, y);
    OPEN(const char, x);
    OPEN(const char, scales);
    OPEN(const char, biases);
    OPEN(const char, means);
    OPEN(const char, variances);
    if (INDEX() >= p.grid.pieces)
        return;
    int64_t at[3];
    int count = locate(&p.grid, INDEX(), 3, at);
    int64_t step = p.grid.strides[0][2];
    float4 value = load_quad(x + at[1], p.grid.strides[0][1], count);
    float4 scale = load_quad(scales + at[2], step, count);
    float4 bias = load_quad(biases + at[2], step, count);
    float4 mean = load_quad(means + at[2], step, count);
    float4 variance = load_quad(variances + at[2], step, count);
    value.x = fma(standardize(value.x, mean.x, variance.x, p.epsilon), scale.x, bias.x);
    value.y = fma(standardize(value.y, mean.y, variance.y, p.epsilon), scale.y, bias.y);
    value.z = fma(standardize(value.z, mean.z, variance.z, p.epsilon), scale.z, bias.z);
    value.w = fma(standardize(value.w, mean.w, variance.w, p.epsilon), scale.w, bias.w);
    store_quad(y + at[0], p.grid.strides[0][0], count, value);
}
