#include "engines/simd/elementwise/interpreter.h"

#include "engines/simd/movement/copy.h"

/* The bytes of a tile's widest value. A lone instruction keeps nothing in the cache, and its tiles
 * only share the work among threads. */
enum {
    LONE_TILE_BYTES = 16384,
    REGISTER_BYTES = 16384, /* of all together, within the next two */
    LEAST_TILE_BYTES = 2048,
    MOST_TILE_BYTES = 8192
};

void HEFT_SIMD(plan_tiles)(tiling *tiles, const tile_program *program, const heft_array *shape,
                           const heft_array *const *arrays)
{
    int64_t bytes = MOST_TILE_BYTES;
    while (bytes > LEAST_TILE_BYTES && bytes * program->register_count > REGISTER_BYTES)
        bytes /= 2;
    if (program->count == 1)
        bytes = LONE_TILE_BYTES;
    HEFT_SIMD(merge_axes)(tiles, shape, arrays, program->array_count);
    HEFT_SIMD(cut_tiles)
    (tiles, program->output_count, program->array_count, bytes / program->widest);
}

static size_t buffer_bytes(const tiling *tiles, const tile_program *program)
{
    return (size_t)heft_round_up(tiles->lines * tiles->length * program->widest, HEFT_ALIGNMENT);
}

size_t HEFT_SIMD(tile_scratch_bytes)(const tiling *tiles, const tile_program *program)
{
    int buffers = program->register_count + __builtin_popcount(tiles->gathered);
    return (size_t)buffers * buffer_bytes(tiles, program);
}

/* ---- Tiles ---- */

void HEFT_SIMD(start_cursor)(tile_cursor *cursor, const tile_job *job, int64_t tile, int worker)
{
    const tile_program *program = job->program;
    cursor->job = job;
    HEFT_SIMD(seek_tile)(job->tiles, tile, cursor->position);
    if (program->register_count == 0 && !job->tiles->gathered)
        return;
    char *buffer =
        job->scratch + (size_t)worker * HEFT_SIMD(tile_scratch_bytes)(job->tiles, program);
    for (int i = 0; i < program->register_count; i++, buffer += buffer_bytes(job->tiles, program))
        cursor->slots[TILE_ARRAYS + i].data = buffer;
    cursor->buffers = buffer;
    for (int i = 0; i < program->array_count; i++)
        cursor->buffered[i] = NULL;
}

static void gather_inputs(tile_cursor *cursor)
{
    const tiling *tiles = cursor->job->tiles;
    char *buffer = cursor->buffers;
    for (unsigned left = tiles->gathered; left; left &= left - 1) {
        int i = __builtin_ctz(left);
        int64_t size = tiles->arrays[i].size;
        patch_operand from = cursor->slots[i];
        patch_operand dense = {buffer, size, cursor->length * size};
        bool repeats_row = from.stride == 0 && cursor->length == tiles->length;
        if (cursor->buffered[i] != from.data || !repeats_row) {
            int64_t lines = repeats_row ? tiles->lines : cursor->lines;
            HEFT_SIMD(copy_patch)(dense, from, lines, cursor->length, size);
        }
        cursor->buffered[i] = repeats_row ? from.data : NULL;
        cursor->slots[i] = dense;
        buffer += buffer_bytes(tiles, cursor->job->program);
    }
}

void HEFT_SIMD(enter_tile)(tile_cursor *cursor)
{
    const tile_job *job = cursor->job;
    const tiling *tiles = job->tiles;
    const int64_t *position = cursor->position;
    cursor->length = heft_min(tiles->length, tiles->dims[ALONG_LINES] - position[ALONG_LINES]);
    cursor->lines = heft_min(tiles->lines, tiles->dims[ACROSS_LINES] - position[ACROSS_LINES]);
    for (int i = 0; i < job->program->array_count; i++) {
        const int64_t *strides = tiles->arrays[i].strides;
        cursor->slots[i] = (patch_operand){job->data[i] + tile_offset(tiles, i, position),
                                           strides[ALONG_LINES], strides[ACROSS_LINES]};
    }
    if (tiles->gathered)
        gather_inputs(cursor);
}

/* ---- Instructions ---- */

/* Copies the first element of each line to the rest of it. */
static void spread(const tile_cursor *cursor, patch_operand output)
{
    patch_operand first = {output.data, 0, output.stride};
    output.data += output.step;
    HEFT_SIMD(copy_patch)(output, first, cursor->lines, cursor->length - 1, output.step);
}

/* For lines of one element each: takes them as one line, if they lie end to end. */
static void join_single_elements(patch *part, const tile_instruction *instruction)
{
    for (int k = 0; k < instruction->operand_count; k++) {
        int64_t stride = part->operands[1 + k].stride;
        if (stride != 0 && stride != instruction->operand_sizes[k])
            return;
    }
    for (int k = 0; k <= instruction->operand_count; k++)
        part->operands[k].step = part->operands[k].stride;
    part->length = part->lines;
    part->lines = 1;
}

/* What is the same along a line, or in every line, is computed once and then repeats in its
 * register. Lines that follow each other in every operand are taken as one. */
VEC_INLINE void run_instruction(tile_cursor *cursor, const tile_instruction *instruction)
{
    patch part;
    int64_t any_step = 0;
    int64_t any_stride = 0;
    bool is_one_line = true;
    for (int k = 0; k < instruction->operand_count; k++) {
        int slot = instruction->operands[k];
        patch_operand operand = {(char *)instruction->constants[k].bytes};
        if (slot != CONSTANT_SLOT) {
            const patch_operand *source = &cursor->slots[slot];
            operand = (patch_operand){source->data, source->step, source->stride};
        }
        any_step |= operand.step;
        any_stride |= operand.stride;
        is_one_line &= operand.stride == operand.step * cursor->length;
        part.operands[1 + k] = operand;
    }

    patch_operand *result = &cursor->slots[instruction->result];
    bool is_output = instruction->result < TILE_ARRAYS;
    part.length = any_step ? cursor->length : 1;
    part.lines = any_stride || is_output ? cursor->lines : 1;
    if (!is_output) {
        result->step = any_step ? instruction->size : 0;
        result->stride = any_stride ? part.length * instruction->size : 0;
    }
    part.operands[0] = (patch_operand){result->data, result->step, result->stride};
    if (is_one_line && any_step && result->stride == result->step * part.length) {
        part.length *= part.lines;
        part.lines = 1;
    } else if (!any_step && any_stride && !is_output) {
        join_single_elements(&part, instruction);
    }
    instruction->run(&part);
    if (is_output && !any_step && cursor->length > 1)
        spread(cursor, *result);
    if (instruction->finds_zero && *(const bool *)result->data)
        atomic_store_explicit(cursor->job->divides_by_zero, true, memory_order_relaxed);
}

void HEFT_SIMD(compute_tile)(tile_cursor *cursor)
{
    const tile_program *program = cursor->job->program;
    for (int i = 0; i < program->count; i++)
        run_instruction(cursor, &program->instructions[i]);
}

static void run_range(const void *argument, int64_t first, int64_t end, int worker)
{
    const tile_job *job = argument;
    tile_cursor cursor;
    HEFT_SIMD(start_cursor)(&cursor, job, first, worker);
    for (int64_t tile = first; tile < end; tile++) {
        if (tile > first)
            next_tile(job->tiles, cursor.position);
        HEFT_SIMD(enter_tile)(&cursor);
        HEFT_SIMD(compute_tile)(&cursor);
    }
}

void HEFT_SIMD(run_tiles)(const tile_job *job, heft_share share)
{
    if (job->tiles->count == 1)
        run_range(job, 0, 1, 0);
    else
        heft_parallel_ranges(share, job->tiles->count, tile_cost(job), run_range, job);
}
