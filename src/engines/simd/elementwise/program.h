/* A program computes one tile of an element-wise node. Each instruction is a loop over the whole
 * tile, and what passes between them lies in registers: buffers that stay in the first-level cache.
 *
 * Operands are slots: the outputs, then the inputs that are not constants, and from TILE_ARRAYS on
 * the registers. The first output is written last, so it may lie over any input. */
#ifndef HEFT_ENGINES_SIMD_ELEMENTWISE_PROGRAM_H
#define HEFT_ENGINES_SIMD_ELEMENTWISE_PROGRAM_H

#include "engines/simd/elementwise/loops/loops.h"
#include "engines/simd/elementwise/tiling.h"

enum {
    TILE_REGISTERS = 48,
    TILE_SLOTS = TILE_ARRAYS + TILE_REGISTERS,
    CONSTANT_SLOT = -1,
    MOST_INSTRUCTIONS = 256
};

/* One element of any type. */
typedef struct tile_constant {
    _Alignas(double) char bytes[sizeof(double)];
} tile_constant;

typedef struct tile_instruction {
    void (*run)(const patch *part);
    void (*run_to_bools)(const patch *part);
    int16_t result;
    int16_t operands[HEFT_SCALAR_OPERANDS];
    uint8_t operand_count;
    uint8_t size; /* of an element of the result */
    uint8_t operand_sizes[HEFT_SCALAR_OPERANDS];
    bool finds_zero; /* it is LOOP_FIND_ZERO, on a divisor */
    tile_constant constants[HEFT_SCALAR_OPERANDS];
} tile_instruction;

typedef struct tile_program {
    tile_instruction *instructions;
    int count;
    int output_count;
    int array_count;             /* the outputs included */
    uint8_t inputs[TILE_ARRAYS]; /* the node's input in each slot that has one */
    int register_count;
    int widest; /* the bytes of the largest element */
    int cost;   /* of an element, against copying a byte */
} tile_program;

/* ---- Writing a program ---- */

/* A number for each element. A bool may be held in any type, so that a comparison's result reaches
 * Where or Cast without being converted. */
typedef struct tile_value {
    int slot;
    heft_type type;
    bool is_truth; /* it is 0 or 1, which a bool in memory need not be */
    tile_constant constant;
} tile_value;

/* Until it is finished, each instruction has a register of its own. */
typedef struct program_draft {
    tile_program program;
    tile_instruction instructions[MOST_INSTRUCTIONS];
    bool is_too_long;
} program_draft;

void HEFT_SIMD(start_program)(program_draft *draft, int output_count);

/* A copy for heft_free, with its registers allotted; NULL if memory runs out. */
tile_program *HEFT_SIMD(finish_program)(program_draft *draft);

/* Whether an input is held in the instructions, and so takes no slot. */
bool HEFT_SIMD(is_embedded)(const heft_value *input);

/* An input of the node. Call it once for each. */
tile_value HEFT_SIMD(load_value)(program_draft *draft, const heft_node *node, int input);

tile_value HEFT_SIMD(constant_value)(heft_type type, double number);

/* Applies a loop to as many operands as it takes. */
tile_value HEFT_SIMD(apply_loop)(program_draft *draft, tile_loop loop, heft_type result,
                                 const tile_value *operands);

/* As Cast. A constant stays one. */
tile_value HEFT_SIMD(convert_value)(program_draft *draft, tile_value value, heft_type type);

/* Converts the value, and writes it to an output. */
void HEFT_SIMD(store_value)(program_draft *draft, tile_value value, int output, heft_type type);

#endif
