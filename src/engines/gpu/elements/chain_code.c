#include "engines/gpu/elements/chain_code.h"

#include <math.h>
#include <string.h>

#include "ops/elementwise/activation.h"
#include "ops/fused/chain.h"

_Static_assert((int)HEFT_CHAIN_STEPS <= (int)CHAIN_INSTRUCTIONS &&
                   (int)HEFT_CHAIN_TENSORS <= (int)CHAIN_LOADS,
               "every chain that the pass makes must fit");

/* Operators with no instruction of their own. */
enum {
    OPERATOR_SUM = CHAIN_OPERATIONS,
    OPERATOR_MEAN,
    OPERATOR_CHAIN
};

const char *const heft_chain_code_operators[] = {
    [CHAIN_ADD] = "Add",
    [CHAIN_SUB] = "Sub",
    [CHAIN_MUL] = "Mul",
    [CHAIN_DIV] = "Div",
    [CHAIN_POW] = "Pow",
    [CHAIN_MOD] = "Mod",
    [CHAIN_MIN] = "Min",
    [CHAIN_MAX] = "Max",
    [CHAIN_PRELU] = "PRelu",
    [CHAIN_CLIP] = "Clip",
    [CHAIN_ABS] = "Abs",
    [CHAIN_NEG] = "Neg",
    [CHAIN_SIGN] = "Sign",
    [CHAIN_CEIL] = "Ceil",
    [CHAIN_FLOOR] = "Floor",
    [CHAIN_ROUND] = "Round",
    [CHAIN_RECIPROCAL] = "Reciprocal",
    [CHAIN_SQRT] = "Sqrt",
    [CHAIN_EXP] = "Exp",
    [CHAIN_EXPM1] = "Expm1",
    [CHAIN_LOG] = "Log",
    [CHAIN_LOG1P] = "Log1p",
    [CHAIN_ERF] = "Erf",
    [CHAIN_SIN] = "Sin",
    [CHAIN_COS] = "Cos",
    [CHAIN_TAN] = "Tan",
    [CHAIN_ASIN] = "Asin",
    [CHAIN_ACOS] = "Acos",
    [CHAIN_ATAN] = "Atan",
    [CHAIN_SINH] = "Sinh",
    [CHAIN_COSH] = "Cosh",
    [CHAIN_ASINH] = "Asinh",
    [CHAIN_ACOSH] = "Acosh",
    [CHAIN_ATANH] = "Atanh",
    [CHAIN_RELU] = "Relu",
    [CHAIN_SOFTPLUS] = "Softplus",
    [CHAIN_SOFTSIGN] = "Softsign",
    [CHAIN_MISH] = "Mish",
    [CHAIN_LEAKY_RELU] = "LeakyRelu",
    [CHAIN_SIGMOID] = "Sigmoid",
    [CHAIN_TANH] = "Tanh",
    [CHAIN_HARD_SIGMOID] = "HardSigmoid",
    [CHAIN_HARD_SWISH] = "HardSwish",
    [CHAIN_GELU] = "Gelu",
    [CHAIN_ELU] = "Elu",
    [CHAIN_SELU] = "Selu",
    [CHAIN_CELU] = "Celu",
    [CHAIN_THRESHOLDED_RELU] = "ThresholdedRelu",
    [CHAIN_SWISH] = "Swish",
    [CHAIN_SHRINK] = "Shrink",
    [OPERATOR_SUM] = "Sum",
    [OPERATOR_MEAN] = "Mean",
    [OPERATOR_CHAIN] = "heft.Chain",
    NULL,
};

/* Until registers are allotted, sources are values: the loads, then each instruction's result. */
enum {
    VALUES = CHAIN_LOADS + CHAIN_INSTRUCTIONS,
    IMMEDIATE_VALUE = VALUES,
    ABSENT_VALUE
};

typedef struct operand {
    int value;
    float immediate;
} operand;

static const operand absent = {ABSENT_VALUE};

typedef struct translator {
    const heft_node *node;
    chain_translation *result;
    const char *problem;
} translator;

bool heft_chain_code_embeds(const heft_value *input)
{
    if (!input->constant || heft_array_count(input->constant) > 1)
        return false;
    if (input->type == HEFT_FLOAT32 || heft_array_count(input->constant) == 0)
        return true;
    double exponent = heft_get(input->constant, 0); /* only Pow mixes types */
    return (float)exponent == exponent;
}

static operand read_input(translator *self, int index)
{
    const heft_value *input = heft_node_input(self->node, index);
    if (!input || (input->constant && heft_array_count(input->constant) == 0))
        return absent;
    if (heft_chain_code_embeds(input))
        return (operand){IMMEDIATE_VALUE, (float)heft_get(input->constant, 0)};
    if (input->type != HEFT_FLOAT32)
        self->problem = "an input is not float32";

    chain_translation *result = self->result;
    for (int load = 0; load < result->code.loads; load++)
        if (self->node->inputs[result->inputs[load]] == input)
            return (operand){load};
    if (result->code.loads == CHAIN_LOADS) {
        self->problem = "it has too many inputs";
        return absent;
    }
    result->inputs[result->code.loads] = index;
    return (operand){result->code.loads++};
}

static operand emit(translator *self, chain_instruction instruction, operand a, operand b)
{
    chain_code *code = &self->result->code;
    if (code->count == CHAIN_INSTRUCTIONS) {
        self->problem = "it takes too many instructions";
        return absent;
    }
    instruction.sources[0] = (uint8_t)a.value;
    instruction.sources[1] = (uint8_t)b.value;
    instruction.immediates[0] = a.immediate;
    instruction.immediates[1] = b.immediate;
    code->instructions[code->count] = instruction;
    return (operand){CHAIN_LOADS + code->count++};
}

static chain_instruction with_attributes(int operation, const heft_node *node)
{
    chain_instruction result = {.operation = (uint8_t)operation};
    heft_activation activation;
    switch (operation) {
    case CHAIN_MOD:
        result.alpha = heft_attr_int(node, "fmod", 0) != 0;
        break;
    case CHAIN_LEAKY_RELU:
    case CHAIN_HARD_SIGMOID:
    case CHAIN_GELU:
        heft_activation_of(node, &activation);
        result.alpha = activation.kind == HEFT_ACT_GELU_TANH ? 1 : activation.alpha;
        result.beta = activation.beta;
        break;
    case CHAIN_SELU:
        result.alpha = heft_attr_float(node, "alpha", 1.67326319F);
        result.beta = heft_attr_float(node, "gamma", 1.05070102F);
        break;
    case CHAIN_SHRINK:
        result.alpha = heft_attr_float(node, "lambd", 0.5F);
        result.beta = heft_attr_float(node, "bias", 0);
        break;
    default:
        result.alpha = heft_attr_float(node, "alpha", 1);
    }
    return result;
}

static operand emit_clip(translator *self, operand x, operand low, operand high)
{
    if (low.value == ABSENT_VALUE)
        low = (operand){IMMEDIATE_VALUE, -INFINITY};
    if (high.value == ABSENT_VALUE)
        high = (operand){IMMEDIATE_VALUE, INFINITY};
    if (low.value == IMMEDIATE_VALUE && high.value == IMMEDIATE_VALUE) {
        chain_instruction clip = {CHAIN_CLIP, .alpha = low.immediate, .beta = high.immediate};
        return emit(self, clip, x, absent);
    }
    operand raised = emit(self, (chain_instruction){CHAIN_MAX}, x, low);
    return emit(self, (chain_instruction){CHAIN_MIN}, raised, high);
}

/* Gives the result of a node other than a chain, from an operand for each of its inputs. */
static operand emit_node(translator *self, const heft_node *node, const operand *operands)
{
    int count = node->input_count;
    int found = 0;
    while (found < OPERATOR_CHAIN && strcmp(heft_chain_code_operators[found], node->op->name) != 0)
        found++;
    if (found == OPERATOR_CHAIN) {
        self->problem = "it has no instruction for one of the operators";
        return absent;
    }
    if (found == CHAIN_CLIP)
        return emit_clip(self, operands[0], count > 1 ? operands[1] : absent,
                         count > 2 ? operands[2] : absent);

    int operation = found >= OPERATOR_SUM ? CHAIN_ADD : found;
    chain_instruction instruction = with_attributes(operation, node);
    if (operation > CHAIN_CLIP)
        return emit(self, instruction, operands[0], absent);
    if (count == 1)
        return emit_clip(self, operands[0], absent, absent); /* which changes nothing */
    operand result = operands[0];
    for (int i = 1; i < count && node->inputs[i]; i++)
        result = emit(self, instruction, result, operands[i]);
    if (found == OPERATOR_MEAN)
        result = emit(self, (chain_instruction){CHAIN_DIV}, result,
                      (operand){IMMEDIATE_VALUE, (float)count});
    return result;
}

/* `values` starts with the chain's inputs, and has room for its steps' results. */
static void emit_steps(translator *self, operand *values)
{
    const heft_chain_params *chain = self->node->params;
    for (int i = 0; i < chain->step_count; i++) {
        const heft_chain_step *step = &chain->steps[i];
        operand operands[HEFT_CHAIN_OPERANDS];
        for (int k = 0; k < HEFT_CHAIN_OPERANDS; k++)
            operands[k] = step->inputs[k] < 0 ? absent : values[step->inputs[k]];
        values[self->node->input_count + i] = emit_node(self, step->node, operands);
    }
}

/* A result takes the first register whose value no later instruction reads. */
static const char *allot_registers(chain_code *code)
{
    int last_reader[ABSENT_VALUE + 1] = {0};
    for (int i = 0; i < code->count; i++)
        for (int k = 0; k < 2; k++)
            last_reader[code->instructions[i].sources[k]] = i;

    uint8_t homes[ABSENT_VALUE + 1] = {
        [IMMEDIATE_VALUE] = CHAIN_IMMEDIATE, [ABSENT_VALUE] = CHAIN_IMMEDIATE};
    int busy_until[CHAIN_REGISTERS] = {0};
    for (int load = 0; load < code->loads; load++) {
        homes[load] = (uint8_t)load;
        busy_until[load] = last_reader[load];
    }
    for (int i = 0; i < code->count; i++) {
        chain_instruction *now = &code->instructions[i];
        for (int k = 0; k < 2; k++)
            now->sources[k] = homes[now->sources[k]];
        while (now->target < CHAIN_REGISTERS && busy_until[now->target] > i)
            now->target++;
        if (now->target == CHAIN_REGISTERS)
            return "it needs too many registers";
        homes[CHAIN_LOADS + i] = now->target;
        busy_until[now->target] = last_reader[CHAIN_LOADS + i];
    }
    return NULL;
}

const char *heft_chain_translate(const heft_node *node, chain_translation *translation)
{
    if (node->input_count > HEFT_CHAIN_INPUTS)
        return "it has too many inputs";
    *translation = (chain_translation){0};
    translator self = {node, translation};
    operand values[HEFT_CHAIN_INPUTS + HEFT_CHAIN_STEPS] = {0};
    for (int i = 0; i < node->input_count; i++)
        values[i] = read_input(&self, i);
    if (heft_node_is(node, "heft.Chain"))
        emit_steps(&self, values);
    else
        emit_node(&self, node, values);
    return self.problem ? self.problem : allot_registers(&translation->code);
}
