/* A program that maps one byte to another, as a quantised activation does, has only 256 results.
 * On a large array it is run on those, and the rest are looked up. */
#ifndef HEFT_ENGINES_SIMD_ELEMENTWISE_BYTE_TABLE_H
#define HEFT_ENGINES_SIMD_ELEMENTWISE_BYTE_TABLE_H

#include "engines/simd/elementwise/interpreter.h"

typedef struct byte_table {
    int slot; /* of the array that varies; 0 if there is no table */
    int64_t count;
    tiling tiles; /* of the 256 */
} byte_table;

/* The arrays are in the order of their slots. */
void HEFT_SIMD(plan_byte_table)(byte_table *table, const tile_program *program,
                                const heft_array *const *arrays);

/* False, with nothing written, if some byte would be divided by zero. */
bool HEFT_SIMD(run_byte_table)(const byte_table *table, const tile_job *job, heft_share share);

#endif
