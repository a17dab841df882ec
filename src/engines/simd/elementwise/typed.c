/* Element-wise operators that involve integers or truth values: comparisons, logic, Where, and
 * the arithmetic of indices and masks. */
#include "engines/simd/elementwise/map.h"

#define COMPARISONS(type)                                                                          \
    MAP_ELEMENTS(equal_##type, uint8_t, type, type, 2, a[i] == b[i])                               \
    MAP_ELEMENTS(less_##type, uint8_t, type, type, 2, a[i] < b[i])                                 \
    MAP_ELEMENTS(at_most_##type, uint8_t, type, type, 2, a[i] <= b[i])                             \
    MAP_ELEMENTS(greater_##type, uint8_t, type, type, 2, a[i] > b[i])                              \
    MAP_ELEMENTS(at_least_##type, uint8_t, type, type, 2, a[i] >= b[i])

/* It masks rather than branches, so that it vectorises. */
#define WHERE(type)                                                                                \
    MAP_ELEMENTS(where_##type, type, uint8_t, type, 3, c[i] ^ ((b[i] ^ c[i]) & -(type)(a[i] != 0)))

/* On unsigned types, which wrap. */
#define WORDS(type)                                                                                \
    MAP_ELEMENTS(add_##type, type, type, type, 2, a[i] + b[i])                                     \
    MAP_ELEMENTS(subtract_##type, type, type, type, 2, a[i] - b[i])                                \
    MAP_ELEMENTS(multiply_##type, type, type, type, 2, a[i] * b[i])                                \
    WHERE(type)

COMPARISONS(float)
COMPARISONS(int32_t)
COMPARISONS(int64_t)
WORDS(uint32_t)
WORDS(uint64_t)
WHERE(uint16_t)
MAP_ELEMENTS(negation, uint8_t, uint8_t, uint8_t, 1, a[i] == 0)
MAP_ELEMENTS(conjunction, uint8_t, uint8_t, uint8_t, 2, (a[i] != 0) & (b[i] != 0))
MAP_ELEMENTS(disjunction, uint8_t, uint8_t, uint8_t, 2, (a[i] != 0) | (b[i] != 0))

typedef void apply_function(const patch *part, const map_function *self);

/* The types of the last input, which are the columns of `functions`. */
static const heft_type types[] = {HEFT_FLOAT32, HEFT_INT32,   HEFT_INT64,
                                  HEFT_BOOL,    HEFT_FLOAT16, HEFT_BFLOAT16};

static apply_function *const functions[HEFT_SCALAR_OP_COUNT][HEFT_COUNT(types)] = {
    [HEFT_SCALAR_EQUAL] = {equal_float, equal_int32_t, equal_int64_t},
    [HEFT_SCALAR_LESS] = {less_float, less_int32_t, less_int64_t},
    [HEFT_SCALAR_LESS_OR_EQUAL] = {at_most_float, at_most_int32_t, at_most_int64_t},
    [HEFT_SCALAR_GREATER] = {greater_float, greater_int32_t, greater_int64_t},
    [HEFT_SCALAR_GREATER_OR_EQUAL] = {at_least_float, at_least_int32_t, at_least_int64_t},
    [HEFT_SCALAR_ADD] = {NULL, add_uint32_t, add_uint64_t},
    [HEFT_SCALAR_SUB] = {NULL, subtract_uint32_t, subtract_uint64_t},
    [HEFT_SCALAR_MUL] = {NULL, multiply_uint32_t, multiply_uint64_t},
    [HEFT_SCALAR_SELECT] = {where_uint32_t, where_uint32_t, where_uint64_t, NULL, where_uint16_t,
                            where_uint16_t},
    [HEFT_SCALAR_NOT] = {NULL, NULL, NULL, negation},
    [HEFT_SCALAR_AND] = {NULL, NULL, NULL, conjunction},
    [HEFT_SCALAR_OR] = {NULL, NULL, NULL, disjunction},
};

static bool is_arithmetic(const heft_op *op)
{
    heft_scalar_op primitive = heft_op_primitive(op);
    return primitive >= HEFT_SCALAR_ADD && primitive <= HEFT_SCALAR_MUL && op->inputs.max == 2;
}

static bool is_logic(const heft_op *op)
{
    heft_scalar_op primitive = heft_op_primitive(op);
    return op->accepts == HEFT_BOOLS && heft_scalar_is_logical(primitive) &&
           primitive != HEFT_SCALAR_XOR;
}

static apply_function *find_function(const heft_call *call)
{
    for (int i = 0; i < HEFT_COUNT(types); i++)
        if (call->inputs[call->input_count - 1]->type == types[i])
            return functions[heft_node_primitive(call->node)][i];
    return NULL;
}

static heft_status bind(heft_site *site)
{
    map_function function = {find_function(&site->call), 1};
    return HEFT_SIMD(bind_map)(site, function, site->call.input_count);
}

const heft_kernel HEFT_SIMD(typed) = {
    MAP_KERNEL,
    .name = "typed",
    .version = 1,
    .signatures = HEFT_SIGNATURES(
        {.has_trait = heft_is_comparison, .input = HEFT_F32 | HEFT_I32 | HEFT_I64},
        {.has_trait = is_arithmetic, .input = HEFT_I32 | HEFT_I64},
        {HEFT_OPS("Where"), .output = HEFT_F32 | HEFT_I32 | HEFT_I64 | HEFT_F16 | HEFT_BF16},
        {.has_trait = is_logic, .input = HEFT_TRUTH}),
    .bind = bind,
    .run = HEFT_SIMD(run_bound_map),
};
