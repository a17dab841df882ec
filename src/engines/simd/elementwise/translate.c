#include "engines/simd/elementwise/translate.h"

#include <assert.h>
#include <math.h>

#include "ops/fused/elementwise.h"
#include "ops/quantized/levels.h"
#include "ops/quantized/quantize.h"

/* One node's inputs. Those that are absent have no type. */
typedef struct step_inputs {
    tile_value values[HEFT_CHAIN_OPERANDS];
} step_inputs;

static bool is_present(tile_value value)
{
    return value.type != HEFT_NO_TYPE;
}

static double number_of(const tile_value *constant)
{
    return heft_load_real(constant->type, &constant->constant, 0);
}

/* ---- Primitives ---- */

/* NULL for a type that is widened first. */
static const tile_loop *loops_of(heft_type type)
{
    switch (type) {
    case HEFT_FLOAT32:
        return HEFT_SIMD(float32_loops);
    case HEFT_FLOAT64:
        return HEFT_SIMD(float64_loops);
    case HEFT_INT8:
        return HEFT_SIMD(int8_loops);
    case HEFT_UINT8:
        return HEFT_SIMD(uint8_loops);
    case HEFT_INT32:
        return HEFT_SIMD(int32_loops);
    case HEFT_UINT32:
        return HEFT_SIMD(uint32_loops);
    case HEFT_INT64:
        return HEFT_SIMD(int64_loops);
    case HEFT_UINT64:
        return HEFT_SIMD(uint64_loops);
    default:
        return NULL;
    }
}

/* The operands have one type, which has the operation. */
static tile_value apply(program_draft *draft, int op, const tile_value *operands)
{
    heft_type type = operands[0].type;
    return HEFT_SIMD(apply_loop)(draft, loops_of(type)[op], type, operands);
}

static tile_value apply_to_pair(program_draft *draft, int op, tile_value x, tile_value y)
{
    return apply(draft, op, (tile_value[]){x, y});
}

/* The commonest exponents need only arithmetic. */
static tile_value apply_power(program_draft *draft, tile_value x, tile_value y)
{
    double exponent = y.slot == CONSTANT_SLOT ? number_of(&y) : NAN;
    bool is_real = heft_type_is(x.type, HEFT_FLOATS);
    if (exponent == 1)
        return x;
    if (exponent == 2 || exponent == 3 || exponent == 4) {
        tile_value square = apply_to_pair(draft, HEFT_SCALAR_MUL, x, x);
        if (exponent == 2)
            return square;
        return apply_to_pair(draft, HEFT_SCALAR_MUL, square, exponent == 3 ? x : square);
    }
    if (is_real && exponent == -1)
        return apply(draft, HEFT_SCALAR_RECIPROCAL, &x);
    if (is_real && fabs(exponent) == 0.5) {
        tile_value root = apply(draft, LOOP_HALF_POWER, &x);
        return exponent > 0 ? root : apply(draft, HEFT_SCALAR_RECIPROCAL, &root);
    }
    return apply_to_pair(draft, HEFT_SCALAR_POW, x, y);
}

static tile_value apply_clip(program_draft *draft, const tile_value *operands)
{
    if (is_present(operands[1]) && is_present(operands[2]))
        return apply(draft, HEFT_SCALAR_CLIP, operands);
    if (is_present(operands[1]))
        return apply(draft, HEFT_SCALAR_MAX, operands);
    if (is_present(operands[2]))
        return apply_to_pair(draft, HEFT_SCALAR_MIN, operands[0], operands[2]);
    return operands[0];
}

/* The second and third operands say whether the negative and the positive infinity count. */
static tile_value apply_is_infinite(program_draft *draft, const tile_value *operands)
{
    const tile_value is_infinite = apply(draft, HEFT_SCALAR_IS_INF, operands);
    bool both_count = true;
    for (int k = 1; k <= 2; k++)
        both_count &= operands[k].slot == CONSTANT_SLOT && number_of(&operands[k]) != 0;
    if (both_count)
        return is_infinite;
    const tile_value zero = HEFT_SIMD(constant_value)(operands[0].type, 0);
    const tile_value is_negative = apply_to_pair(draft, HEFT_SCALAR_LESS, operands[0], zero);
    const tile_value counts =
        apply(draft, HEFT_SCALAR_SELECT, (tile_value[]){is_negative, operands[1], operands[2]});
    return apply_to_pair(draft, HEFT_SCALAR_AND, is_infinite, counts);
}

static bool divides(heft_scalar_op op)
{
    return op == HEFT_SCALAR_DIV || op == HEFT_SCALAR_MODULO || op == HEFT_SCALAR_REMAINDER;
}

static void check_divisor(program_draft *draft, tile_value divisor)
{
    if (divisor.slot == CONSTANT_SLOT && number_of(&divisor) != 0)
        return;
    apply(draft, LOOP_FIND_ZERO, &divisor);
    draft->instructions[draft->program.count - 1].finds_zero = true;
}

static tile_value apply_primitive(program_draft *draft, heft_scalar_op op,
                                  const tile_value *operands)
{
    if (divides(op) && !heft_type_is(operands[1].type, HEFT_FLOATS))
        check_divisor(draft, operands[1]);
    switch (op) {
    case HEFT_SCALAR_IDENTITY:
        return operands[0];
    case HEFT_SCALAR_GREATER:
        return apply_to_pair(draft, HEFT_SCALAR_LESS, operands[1], operands[0]);
    case HEFT_SCALAR_GREATER_OR_EQUAL:
        return apply_to_pair(draft, HEFT_SCALAR_LESS_OR_EQUAL, operands[1], operands[0]);
    case HEFT_SCALAR_POW:
        return apply_power(draft, operands[0], operands[1]);
    case HEFT_SCALAR_CLIP:
        return apply_clip(draft, operands);
    case HEFT_SCALAR_IS_INF:
        return apply_is_infinite(draft, operands);
    default:
        return apply(draft, op, operands);
    }
}

static bool gives_truth(heft_scalar_op op)
{
    return heft_scalar_compares(op) || heft_scalar_is_logical(op) || op == HEFT_SCALAR_IS_NAN ||
           op == HEFT_SCALAR_IS_INF;
}

/* ---- Formulas ---- */

static heft_type real_working_type(heft_type type)
{
    return type == HEFT_FLOAT64 ? HEFT_FLOAT64 : HEFT_FLOAT32;
}

/* Only Pow mixes types. */
static heft_type mixed_working_type(heft_type base, heft_type exponent, const tile_value *given)
{
    if (!heft_type_is(base, HEFT_FLOATS))
        return heft_type_is(exponent, HEFT_FLOATS) ? HEFT_FLOAT64 : HEFT_INT64;
    bool fits_float = heft_type_size(exponent) < sizeof(float) || exponent == HEFT_FLOAT32 ||
                      (given->slot == CONSTANT_SLOT && (float)number_of(given) == number_of(given));
    return fits_float ? real_working_type(base) : HEFT_FLOAT64;
}

/* The type that a node is computed in. As in the reference, integers are exact in a lone primitive,
 * and otherwise go through double. */
static heft_type working_type(const heft_node *node, const step_inputs *inputs)
{
    heft_scalar_op op = heft_node_primitive(node);
    heft_type type = node->inputs[op == HEFT_SCALAR_SELECT]->type;
    if (op == HEFT_SCALAR_POW && node->inputs[1]->type != type)
        return mixed_working_type(type, node->inputs[1]->type, &inputs->values[1]);
    if (heft_type_is(type, HEFT_FLOATS))
        return real_working_type(type);
    bool is_exact = heft_scalar_is_exact(op, type) || heft_scalar_arity(op) == 3;
    if (!is_exact && op != HEFT_SCALAR_SIGN && op != HEFT_SCALAR_NOT)
        return HEFT_FLOAT64;
    if (type == HEFT_BOOL)
        type = heft_scalar_is_logical(op) ? inputs->values[0].type : HEFT_UINT8;
    if (type == HEFT_BOOL)
        return HEFT_UINT8;

    bool needs_words = divides(op) || op == HEFT_SCALAR_POW || op == HEFT_SCALAR_SHIFT_LEFT ||
                       op == HEFT_SCALAR_SHIFT_RIGHT;
    bool is_short = heft_type_size(type) < sizeof(int32_t);
    return !loops_of(type) || (is_short && needs_words) ? HEFT_INT32 : type;
}

/* A bool that is only tested against zero need not be made 0 or 1 first. */
static tile_value read_input(program_draft *draft, tile_value value, heft_type type, bool is_tested)
{
    if (is_tested && value.type == HEFT_BOOL && heft_type_size(type) == 1)
        value.type = type;
    return is_present(value) ? HEFT_SIMD(convert_value)(draft, value, type) : value;
}

/* Whether it keeps input 0 where that exceeds one number, and gives another elsewhere. */
static bool is_threshold(const heft_formula *formula)
{
    const heft_instruction *test = formula->instructions;
    const heft_instruction *choice = test + 1;
    return formula->count == 2 && test->op == HEFT_SCALAR_GREATER &&
           choice->op == HEFT_SCALAR_SELECT && test->operands[0].value == 0 &&
           test->operands[1].value == HEFT_CONSTANT_OPERAND &&
           choice->operands[0].value == formula->input_count && choice->operands[1].value == 0 &&
           choice->operands[2].value == HEFT_CONSTANT_OPERAND;
}

static tile_value apply_threshold(program_draft *draft, const heft_formula *formula, tile_value x)
{
    const heft_instruction *steps = formula->instructions;
    tile_value operands[] = {x, HEFT_SIMD(constant_value)(x.type, steps[0].operands[1].number),
                             HEFT_SIMD(constant_value)(x.type, steps[1].operands[2].number)};
    return apply(draft, LOOP_SELECT_ABOVE, operands);
}

static tile_value compare_bools(program_draft *draft, const step_inputs *inputs)
{
    tile_value left = read_input(draft, inputs->values[0], HEFT_UINT8, true);
    tile_value right = read_input(draft, inputs->values[1], HEFT_UINT8, true);
    tile_value result = apply_to_pair(draft, LOOP_SAME_TRUTH, left, right);
    result.is_truth = true;
    return result;
}

static tile_value translate_formula(program_draft *draft, const heft_node *node,
                                    const step_inputs *inputs)
{
    const heft_formula *formula = heft_formula_of(node);
    heft_scalar_op primitive = heft_node_primitive(node);
    if (primitive == HEFT_SCALAR_EQUAL && node->inputs[0]->type == HEFT_BOOL)
        return compare_bools(draft, inputs);
    heft_type type = working_type(node, inputs);
    tile_value values[HEFT_CHAIN_OPERANDS + HEFT_MAX_EXPRESSION];
    assert(formula->input_count + formula->count <= HEFT_COUNT(values));
    for (int i = 0; i < formula->input_count; i++) {
        bool is_tested =
            heft_scalar_is_logical(primitive) || (primitive == HEFT_SCALAR_SELECT && i == 0);
        values[i] = read_input(draft, inputs->values[i], type, is_tested);
    }

    if (is_threshold(formula))
        return apply_threshold(draft, formula, values[0]);
    tile_value result = {0};
    for (int i = 0; i < formula->count; i++) {
        const heft_instruction *instruction = &formula->instructions[i];
        tile_value operands[HEFT_SCALAR_OPERANDS];
        for (int k = 0; k < HEFT_SCALAR_OPERANDS; k++) {
            heft_formula_operand operand = instruction->operands[k];
            operands[k] =
                operand.value == HEFT_CONSTANT_OPERAND ? (tile_value){0} : values[operand.value];
            /* An absent bound is infinite, which no integer is. */
            if (!is_present(operands[k]) && primitive != HEFT_SCALAR_CLIP)
                operands[k] = HEFT_SIMD(constant_value)(type, operand.number);
        }
        result = apply_primitive(draft, instruction->op, operands);
        result.is_truth |= gives_truth(instruction->op);
        values[formula->input_count + i] = result;
    }
    return result;
}

/* ---- Quantisation ---- */

static tile_value zero_point_of(program_draft *draft, const step_inputs *inputs, heft_type type)
{
    tile_value zero = inputs->values[HEFT_LINEAR_ZERO_POINT];
    if (!is_present(zero))
        return HEFT_SIMD(constant_value)(type, 0);
    return HEFT_SIMD(convert_value)(draft, zero, type);
}

static tile_value translate_quantize(program_draft *draft, const heft_node *node,
                                     const step_inputs *inputs)
{
    heft_type levels = node->outputs[0]->type;
    tile_value operands[] = {
        HEFT_SIMD(convert_value)(draft, inputs->values[0], HEFT_FLOAT32),
        HEFT_SIMD(convert_value)(draft, inputs->values[HEFT_LINEAR_SCALE], HEFT_FLOAT32),
        zero_point_of(draft, inputs, HEFT_FLOAT32)};
    if (heft_is_byte(levels))
        return HEFT_SIMD(apply_loop)(draft, HEFT_SIMD(quantize_loop)(levels), levels, operands);

    tile_value lowest =
        HEFT_SIMD(constant_value)(HEFT_FLOAT32, (double)heft_integer_lowest(levels));
    tile_value highest =
        HEFT_SIMD(constant_value)(HEFT_FLOAT32, (double)heft_integer_highest(levels));
    tile_value quotient = apply(draft, HEFT_SCALAR_DIV, operands);
    tile_value steps = apply(draft, HEFT_SCALAR_ROUND, &quotient);
    tile_value level = apply_to_pair(draft, HEFT_SCALAR_ADD, steps, operands[2]);
    tile_value is_above = apply_to_pair(draft, HEFT_SCALAR_LESS, lowest, level); /* not for NaN */
    level = apply(draft, HEFT_SCALAR_SELECT, (tile_value[]){is_above, level, lowest});
    return apply_to_pair(draft, HEFT_SCALAR_MIN, level, highest);
}

/* The product is rounded only once: it is computed in double unless it is a float32 of steps that
 * float32 holds, or is exact in float32, as that of a byte and a half is. */
static heft_type dequantizing_type(const heft_node *node)
{
    size_t levels = heft_type_size(node->inputs[0]->type);
    size_t scale = heft_type_size(node->inputs[HEFT_LINEAR_SCALE]->type);
    heft_type result = node->outputs[0]->type;
    bool rounds_once = result == HEFT_FLOAT32 && levels <= 2 && scale <= sizeof(float);
    bool is_exact = result != HEFT_FLOAT64 && levels == 1 && scale == 2;
    return rounds_once || is_exact ? HEFT_FLOAT32 : HEFT_FLOAT64;
}

static tile_value translate_dequantize(program_draft *draft, const heft_node *node,
                                       const step_inputs *inputs)
{
    heft_type levels = node->inputs[0]->type;
    heft_type type = dequantizing_type(node);
    tile_value scale = HEFT_SIMD(convert_value)(draft, inputs->values[HEFT_LINEAR_SCALE], type);
    tile_value zero = zero_point_of(draft, inputs, type);
    if (heft_is_byte(levels) && type == HEFT_FLOAT32)
        return HEFT_SIMD(apply_loop)(draft, HEFT_SIMD(dequantize_loop)(levels), type,
                                     (tile_value[]){inputs->values[0], scale, zero});
    tile_value x = HEFT_SIMD(convert_value)(draft, inputs->values[0], type);
    tile_value steps = apply_to_pair(draft, HEFT_SCALAR_SUB, x, zero);
    return apply_to_pair(draft, HEFT_SCALAR_MUL, steps, scale);
}

/* ---- Nodes ---- */

static tile_value translate_step(program_draft *draft, const heft_node *node,
                                 const step_inputs *inputs)
{
    tile_value result = inputs->values[0]; /* all there is to a Cast, and a reduction's terms */
    if (node->op->function)
        result = translate_formula(draft, node, inputs);
    else if (heft_op_quantizes(node->op))
        result = translate_quantize(draft, node, inputs);
    else if (heft_op_dequantizes(node->op))
        result = translate_dequantize(draft, node, inputs);

    heft_type type = node->outputs[0]->type;
    if (type == HEFT_BOOL && result.is_truth && loops_of(result.type))
        return result;
    return HEFT_SIMD(convert_value)(draft, result, type);
}

static tile_value load_if_present(program_draft *draft, const heft_node *node, int index)
{
    const heft_value *input = node->inputs[index];
    if (!input || (input->constant && heft_array_count(input->constant) == 0))
        return (tile_value){0};
    return HEFT_SIMD(load_value)(draft, node, index);
}

static tile_value translate_chain(program_draft *draft, const heft_node *node)
{
    const heft_fused_elementwise_params *fused = node->params;
    tile_value values[HEFT_CHAIN_INPUTS + HEFT_CHAIN_STEPS] = {{0}};
    for (int i = 0; i < node->input_count; i++)
        values[i] = load_if_present(draft, node, i);
    for (int i = 0; i < fused->step_count; i++) {
        const heft_fused_step *step = &fused->steps[i];
        step_inputs inputs = {0};
        for (int k = 0; k < step->node->input_count; k++)
            if (step->inputs[k] >= 0)
                inputs.values[k] = values[step->inputs[k]];
        tile_value result = translate_step(draft, step->node, &inputs);
        if (step->output > 0)
            HEFT_SIMD(store_value)(draft, result, step->output, node->outputs[step->output]->type);
        values[node->input_count + i] = result;
    }
    return values[node->input_count + fused->step_count - 1];
}

static tile_value translate_lone_node(program_draft *draft, const heft_node *node)
{
    step_inputs inputs = {0};
    assert(node->input_count <= HEFT_CHAIN_OPERANDS);
    for (int i = 0; i < node->input_count; i++)
        inputs.values[i] = load_if_present(draft, node, i);
    return translate_step(draft, node, &inputs);
}

void HEFT_SIMD(translate_node)(program_draft *draft, const heft_node *node)
{
    HEFT_SIMD(start_program)(draft, node->output_count);
    tile_value result = heft_is_fused_elementwise(node->op) ? translate_chain(draft, node)
                                                            : translate_lone_node(draft, node);
    HEFT_SIMD(store_value)(draft, result, 0, node->outputs[0]->type);
}

double HEFT_SIMD(estimate_program)(const heft_site *site)
{
    const double bytes_per_us = 20000;
    const double cost_per_us = 80000;
    const heft_call *call = &site->call;
    program_draft draft;
    HEFT_SIMD(translate_node)(&draft, call->node);
    int64_t elements = heft_array_count(call->outputs[0]);
    for (int i = 0; i < call->input_count; i++)
        if (call->inputs[i])
            elements = heft_max(elements, heft_array_count(call->inputs[i]));
    return 0.03 + heft_call_bytes(call) / bytes_per_us +
           (double)elements * draft.program.cost / cost_per_us;
}

heft_status HEFT_SIMD(prepare_program)(heft_site *site, heft_weights *weights)
{
    (void)weights;
    program_draft draft;
    HEFT_SIMD(translate_node)(&draft, site->call.node);
    if (draft.is_too_long)
        return heft_fail(site->call.error, HEFT_UNSUPPORTED, "it takes too many instructions");
    site->prepared.own = HEFT_SIMD(finish_program)(&draft);
    return site->prepared.own ? HEFT_OK : heft_out_of_memory(site->call.error);
}
