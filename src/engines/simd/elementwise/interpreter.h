/* Runs a program on the tiles of its arrays. */
#ifndef HEFT_ENGINES_SIMD_ELEMENTWISE_INTERPRETER_H
#define HEFT_ENGINES_SIMD_ELEMENTWISE_INTERPRETER_H

#include <stdatomic.h>

#include "engines/simd/elementwise/program.h"

typedef struct tile_job {
    const tile_program *program;
    const tiling *tiles;
    char *scratch;
    atomic_bool *divides_by_zero; /* set if an integer is; the results are then undefined */
    char *data[TILE_ARRAYS];      /* where each slot's array starts */
} tile_job;

/* For a site whose `own` is the program. */
static inline void start_tile_job(tile_job *job, const heft_site *site, const tiling *tiles,
                                  atomic_bool *divides_by_zero)
{
    const tile_program *program = site->prepared.own;
    job->program = program;
    job->tiles = tiles;
    job->scratch = site->scratch;
    job->divides_by_zero = divides_by_zero;
    for (int i = 0; i < program->output_count; i++)
        job->data[i] = site->call.outputs[i]->data;
    for (int i = program->output_count; i < program->array_count; i++)
        job->data[i] = site->call.inputs[program->inputs[i]]->data;
}

/* Tiles the program's arrays, which are in the order of their slots. */
void HEFT_SIMD(plan_tiles)(tiling *tiles, const tile_program *program, const heft_array *shape,
                           const heft_array *const *arrays);

/* For each thread. */
size_t HEFT_SIMD(tile_scratch_bytes)(const tiling *tiles, const tile_program *program);

/* Of a whole tile, against copying a float. */
static inline int64_t tile_cost(const tile_job *job)
{
    return job->tiles->lines * job->tiles->length * job->program->cost / (int64_t)sizeof(float);
}

/* Computes every tile. */
void HEFT_SIMD(run_tiles)(const tile_job *job, heft_share share);

/* ---- For a caller that goes through the tiles itself ---- */

/* One thread's place among the tiles. */
typedef struct tile_cursor {
    const tile_job *job;
    int64_t position[TILING_AXES];
    int64_t length; /* of the present tile, as is the next */
    int64_t lines;
    char *buffers;                     /* of the gathered inputs */
    const char *buffered[TILE_ARRAYS]; /* the row that each of those repeats, if it does */
    patch_operand slots[TILE_SLOTS];
} tile_cursor;

void HEFT_SIMD(start_cursor)(tile_cursor *cursor, const tile_job *job, int64_t tile, int worker);

/* Points the slots of the arrays at the cursor's tile. The caller may then redirect an output. */
void HEFT_SIMD(enter_tile)(tile_cursor *cursor);

void HEFT_SIMD(compute_tile)(tile_cursor *cursor);

#endif
