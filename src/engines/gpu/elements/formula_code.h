/* Translates the formula of an element-wise node, fused or not, into code for formula.cl. */
#ifndef HEFT_ENGINES_GPU_ELEMENTS_FORMULA_CODE_H
#define HEFT_ENGINES_GPU_ELEMENTS_FORMULA_CODE_H

#include "engines/gpu/elements/formula_params.h"
#include "ops/op.h"

typedef struct formula_translation {
    formula_code code;
    int inputs[FORMULA_LOADS]; /* the node's input for each load */
} formula_translation;

/* Whether an input goes into the instructions, and so is not loaded. */
bool heft_formula_code_embeds(const heft_value *input);

/* NULL, or why the node cannot be translated. */
const char *heft_formula_translate(const heft_node *node, formula_translation *translation);

#endif
