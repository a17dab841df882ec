#include "engines/simd/elementwise/program.h"

#include <assert.h>

void HEFT_SIMD(start_program)(program_draft *draft, int output_count)
{
    draft->program = (tile_program){draft->instructions, .output_count = output_count,
                                    .array_count = output_count};
    draft->is_too_long = false;
}

static void note_type(tile_program *program, heft_type type)
{
    program->widest = (int)heft_max(program->widest, (int64_t)heft_type_size(type));
}

bool HEFT_SIMD(is_embedded)(const heft_value *input)
{
    return input->constant && heft_array_count(input->constant) <= 1;
}

tile_value HEFT_SIMD(load_value)(program_draft *draft, const heft_node *node, int input)
{
    const heft_value *source = node->inputs[input];
    tile_value value = {CONSTANT_SLOT, source->type};
    if (HEFT_SIMD(is_embedded)(source)) {
        assert(heft_array_count(source->constant) == 1);
        memcpy(&value.constant, source->constant->data, heft_type_size(source->type));
        return value;
    }
    tile_program *program = &draft->program;
    assert(program->array_count < TILE_ARRAYS);
    value.slot = program->array_count++;
    program->inputs[value.slot] = (uint8_t)input;
    note_type(program, value.type);
    return value;
}

tile_value HEFT_SIMD(constant_value)(heft_type type, double number)
{
    tile_value value = {CONSTANT_SLOT, type};
    heft_store_real(type, &value.constant, 0, number);
    return value;
}

tile_value HEFT_SIMD(apply_loop)(program_draft *draft, tile_loop loop, heft_type result,
                                 const tile_value *operands)
{
    assert(loop.run);
    tile_program *program = &draft->program;
    if (program->count == MOST_INSTRUCTIONS) {
        draft->is_too_long = true;
        program->count--;
    }
    tile_value value = {TILE_ARRAYS + program->count, result};
    tile_instruction *instruction = &program->instructions[program->count++];
    *instruction = (tile_instruction){loop.run, loop.run_to_bools, (int16_t)value.slot,
                                      .operand_count = (uint8_t)loop.inputs,
                                      .size = (uint8_t)heft_type_size(result)};
    for (int i = 0; i < loop.inputs; i++) {
        instruction->operands[i] = (int16_t)operands[i].slot;
        instruction->constants[i] = operands[i].constant;
        instruction->operand_sizes[i] = (uint8_t)heft_type_size(operands[i].type);
    }
    int64_t bytes = heft_max(instruction->size, (int64_t)heft_type_size(operands[0].type));
    program->cost += loop.cost * (int)bytes;
    note_type(program, result);
    return value;
}

static tile_value convert_constant(tile_conversion conversion, tile_value value)
{
    tile_value result = {CONSTANT_SLOT, conversion.result};
    conversion.loop.run(&(patch){1, 1, {{result.constant.bytes}, {value.constant.bytes}}});
    return result;
}

tile_value HEFT_SIMD(convert_value)(program_draft *draft, tile_value value, heft_type type)
{
    if (value.type == type)
        return value;
    bool is_truth = value.is_truth || value.type == HEFT_BOOL || type == HEFT_BOOL;
    if (value.is_truth && heft_type_size(value.type) == 1 && heft_type_size(type) == 1)
        value.type = type;
    while (value.type != type) {
        tile_conversion conversion = HEFT_SIMD(find_conversion)(value.type, type);
        if (!conversion.loop.run)
            value.type = conversion.result;
        else if (value.slot == CONSTANT_SLOT)
            value = convert_constant(conversion, value);
        else
            value = HEFT_SIMD(apply_loop)(draft, conversion.loop, conversion.result, &value);
    }
    value.is_truth = is_truth;
    return value;
}

static void copy_shorts(const patch *part)
{
    for (int64_t line = 0; line < part->lines; line++)
        memmove(patch_line(part, 0, line), patch_line(part, 1, line), 2 * (size_t)part->length);
}

static tile_loop copy_loop(heft_type type)
{
    switch (heft_type_size(type)) {
    case 1:
        return HEFT_SIMD(uint8_loops)[HEFT_SCALAR_IDENTITY];
    case 2:
        return (tile_loop){copy_shorts, 1, 1};
    case 4:
        return HEFT_SIMD(uint32_loops)[HEFT_SCALAR_IDENTITY];
    default:
        return HEFT_SIMD(uint64_loops)[HEFT_SCALAR_IDENTITY];
    }
}

/* The instruction that makes a value, if it is the latest one; else NULL. */
static tile_instruction *latest_maker(const tile_program *program, tile_value value)
{
    if (program->count == 0 || value.slot < TILE_ARRAYS)
        return NULL;
    tile_instruction *latest = &program->instructions[program->count - 1];
    return latest->result == value.slot ? latest : NULL;
}

void HEFT_SIMD(store_value)(program_draft *draft, tile_value value, int output, heft_type type)
{
    tile_program *program = &draft->program;
    tile_instruction *test = latest_maker(program, value);
    if (output == 0 && type == HEFT_BOOL && test &&
        test->run_to_bools) { /* it has no other reader */
        test->run = test->run_to_bools;
        value.type = HEFT_BOOL;
    }
    tile_value stored = HEFT_SIMD(convert_value)(draft, value, type);
    if (!latest_maker(program, stored))
        HEFT_SIMD(apply_loop)(draft, copy_loop(type), type, &stored);

    /* The instruction writes the output in place of its register, and its readers follow. */
    program->instructions[program->count - 1].result = (int16_t)output;
}

/* ---- Registers ---- */

/* A result takes the first register whose value no instruction from its own on reads. It never
 * shares one with an operand, which may have another size or repeat. */
static void allot_registers(tile_program *program)
{
    int last_reader[MOST_INSTRUCTIONS] = {0};
    for (int i = 0; i < program->count; i++) {
        const tile_instruction *now = &program->instructions[i];
        for (int k = 0; k < now->operand_count; k++)
            if (now->operands[k] >= TILE_ARRAYS)
                last_reader[now->operands[k] - TILE_ARRAYS] = i;
    }
    int free_from[TILE_REGISTERS] = {0};
    for (int i = 0; i < program->count; i++) {
        tile_instruction *now = &program->instructions[i];
        for (int k = 0; k < now->operand_count; k++)
            if (now->operands[k] >= TILE_ARRAYS)
                now->operands[k] = program->instructions[now->operands[k] - TILE_ARRAYS].result;
        if (now->result < TILE_ARRAYS)
            continue;
        int home = 0;
        while (free_from[home] > i) {
            home++;
            assert(home < TILE_REGISTERS);
        }
        free_from[home] = last_reader[i] + 1;
        now->result = (int16_t)(TILE_ARRAYS + home);
        program->register_count = (int)heft_max(program->register_count, home + 1);
    }
}

tile_program *HEFT_SIMD(finish_program)(program_draft *draft)
{
    assert(!draft->is_too_long);
    allot_registers(&draft->program);
    size_t bytes = (size_t)draft->program.count * sizeof(tile_instruction);
    tile_program *program = heft_alloc(1, sizeof *program + bytes);
    if (!program)
        return NULL;
    *program = draft->program;
    program->instructions = memcpy(program + 1, draft->instructions, bytes);
    return program;
}
