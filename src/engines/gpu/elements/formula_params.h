/* The parameters of formula.cl. */
#ifndef HEFT_ENGINES_GPU_ELEMENTS_FORMULA_PARAMS_H
#define HEFT_ENGINES_GPU_ELEMENTS_FORMULA_PARAMS_H

#include "engines/gpu/elements/grid.h"
#include "ops/elementwise/scalar_op.h"

/* An instruction adds at most one live value, and for each unit of its weight takes away at most
 * one; see heft_fusion_weight. So a fused node, which starts with four values, weighs eight and
 * ends with one value, never has more than six. */
enum {
    FORMULA_LOADS = GRID_OPERANDS - 1,
    FORMULA_INSTRUCTIONS = 8,
    FORMULA_SOURCES = 3,
    FORMULA_REGISTERS = 6,
    FORMULA_IMMEDIATE = FORMULA_REGISTERS /* in place of a register */
};

typedef struct formula_instruction {
    uint8_t operation; /* a heft_scalar_op */
    uint8_t target;
    uint8_t sources[FORMULA_SOURCES];
    float immediates[FORMULA_SOURCES]; /* for each source that is FORMULA_IMMEDIATE */
} formula_instruction;

/* The inputs are loaded into the first registers. The last instruction gives the output. */
typedef struct formula_code {
    formula_instruction instructions[FORMULA_INSTRUCTIONS];
    int32_t count;
    int32_t loads;
} formula_code;

typedef struct formula_params {
    element_grid grid;
    formula_code code;
} formula_params;

/* The grid's operands are the output, the input, and all four lists of numbers for a channel. */
typedef struct batch_norm_params {
    element_grid grid;
    float epsilon;
} batch_norm_params;

#endif
