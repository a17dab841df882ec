#include "engines/gpu/elements/formula_code.h"

#include "ops/fused/elementwise.h"

_Static_assert((int)HEFT_GPU_CHAIN_WEIGHT <= (int)FORMULA_INSTRUCTIONS &&
                   (int)HEFT_GPU_CHAIN_TENSORS <= (int)FORMULA_LOADS &&
                   (int)HEFT_SCALAR_OPERANDS == (int)FORMULA_SOURCES,
               "every node that the pass makes must fit");

/* Until registers are allotted, sources are values: the loads, then each instruction's result. */
enum {
    IMMEDIATE_VALUE = FORMULA_LOADS + FORMULA_INSTRUCTIONS
};

bool heft_formula_code_embeds(const heft_value *input)
{
    if (!input->constant || heft_array_count(input->constant) > 1)
        return false;
    if (input->type == HEFT_FLOAT32 || heft_array_count(input->constant) == 0)
        return true;
    double exponent = heft_get(input->constant, 0); /* only Pow mixes types */
    return (float)exponent == exponent;
}

/* Gives an input a load, unless an equal one has it. NULL, or why it cannot have one. */
static const char *find_load(const heft_node *node, int index, formula_translation *result,
                             uint8_t *load)
{
    if (node->inputs[index]->type != HEFT_FLOAT32)
        return "an input is not float32";
    for (*load = 0; *load < result->code.loads; ++*load)
        if (node->inputs[result->inputs[*load]] == node->inputs[index])
            return NULL;
    if (result->code.loads == FORMULA_LOADS)
        return "it has too many inputs";
    result->inputs[result->code.loads++] = index;
    return NULL;
}

static const char *translate_operand(const heft_node *node, heft_formula_operand operand,
                                     formula_translation *result, uint8_t *source, float *immediate)
{
    *source = IMMEDIATE_VALUE;
    *immediate = (float)operand.number;
    if (operand.value == HEFT_CONSTANT_OPERAND)
        return NULL;
    if (operand.value >= node->input_count) {
        *source = (uint8_t)(FORMULA_LOADS + operand.value - node->input_count);
        return NULL;
    }
    const heft_value *input = node->inputs[operand.value];
    if (!heft_formula_code_embeds(input))
        return find_load(node, operand.value, result, source);
    if (heft_array_count(input->constant) == 1)
        *immediate = (float)heft_get(input->constant, 0);
    return NULL;
}

/* A result takes the first register whose value no later instruction reads. */
static const char *allot_registers(formula_code *code)
{
    int last_reader[IMMEDIATE_VALUE + 1] = {0};
    for (int i = 0; i < code->count; i++)
        for (int k = 0; k < FORMULA_SOURCES; k++)
            last_reader[code->instructions[i].sources[k]] = i;

    uint8_t homes[IMMEDIATE_VALUE + 1] = {[IMMEDIATE_VALUE] = FORMULA_IMMEDIATE};
    int busy_until[FORMULA_REGISTERS] = {0};
    for (int load = 0; load < code->loads; load++) {
        homes[load] = (uint8_t)load;
        busy_until[load] = last_reader[load];
    }
    for (int i = 0; i < code->count; i++) {
        formula_instruction *now = &code->instructions[i];
        for (int k = 0; k < FORMULA_SOURCES; k++)
            now->sources[k] = homes[now->sources[k]];
        while (now->target < FORMULA_REGISTERS && busy_until[now->target] > i)
            now->target++;
        if (now->target == FORMULA_REGISTERS)
            return "it needs too many registers";
        homes[FORMULA_LOADS + i] = now->target;
        busy_until[now->target] = last_reader[FORMULA_LOADS + i];
    }
    return NULL;
}

const char *heft_formula_translate(const heft_node *node, formula_translation *translation)
{
    const heft_formula *formula = heft_formula_of(node);
    if (formula->count == 0)
        return "it is not arithmetic on float32 alone";
    if (formula->count > FORMULA_INSTRUCTIONS)
        return "it takes too many instructions";
    *translation = (formula_translation){.code.count = formula->count};
    for (int i = 0; i < formula->count; i++) {
        const heft_instruction *from = &formula->instructions[i];
        formula_instruction *to = &translation->code.instructions[i];
        to->operation = (uint8_t)from->op;
        for (int k = 0; k < FORMULA_SOURCES; k++) {
            const char *problem = translate_operand(node, from->operands[k], translation,
                                                    &to->sources[k], &to->immediates[k]);
            if (problem)
                return problem;
        }
    }
    return allot_registers(&translation->code);
}
