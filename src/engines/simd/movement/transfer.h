/* Copying a patch whose lines are not contiguous in the source. */
#ifndef HEFT_ENGINES_SIMD_MOVEMENT_TRANSFER_H
#define HEFT_ENGINES_SIMD_MOVEMENT_TRANSFER_H

#include "engines/simd/simd.h"

/* Distances are in bytes. */
typedef struct transfer {
    char *to;
    const char *from;
    int64_t lines;
    int64_t length;
    int64_t to_line;
    int64_t from_line;
    int64_t to_step;
    int64_t from_step;
} transfer;

/* For contiguous lines in the target. False, with nothing done, unless the source has one of the
 * regular patterns that shuffles can follow. */
bool HEFT_SIMD(shuffle)(const transfer *patch, int64_t size);

#endif
