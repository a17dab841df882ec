#include "ops/movement/nonzero.h"

#include "ops/movement/movement.h"

enum {
    BLOCK = 1024
};

static uint64_t value_bits(heft_type type)
{
    if (type == HEFT_FLOAT16 || type == HEFT_BFLOAT16)
        return INT16_MAX;
    if (type == HEFT_FLOAT32)
        return INT32_MAX;
    if (type == HEFT_FLOAT64)
        return INT64_MAX;
    return type == HEFT_BOOL || heft_type_is(type, HEFT_INTEGERS) ? UINT64_MAX : 0;
}

static bool is_nonzero(const heft_array *x, int64_t i)
{
    if (x->type == HEFT_STRING)
        return ((const char **)x->data)[i][0] != '\0';
    if (!heft_type_is(x->type, HEFT_COMPLEXES))
        return heft_get(x, i) != 0;
    heft_type part = x->type == HEFT_COMPLEX64 ? HEFT_FLOAT32 : HEFT_FLOAT64;
    return heft_load_real(part, x->data, 2 * i) != 0 ||
           heft_load_real(part, x->data, 2 * i + 1) != 0;
}

HEFT_SPECIALIZED void flag_by_bits(const void *data, uint64_t bits, size_t size, int64_t count,
                                   uint8_t *restrict flags)
{
    for (int64_t i = 0; i < count; i++) {
        if (size == 1) {
            flags[i] = ((const uint8_t *)data)[i] != 0;
        } else if (size == 2) {
            flags[i] = (((const uint16_t *)data)[i] & (uint16_t)bits) != 0;
        } else if (size == 4) {
            flags[i] = (((const uint32_t *)data)[i] & (uint32_t)bits) != 0;
        } else { /* not every machine compares vectors of 64-bit integers */
            uint64_t value = ((const uint64_t *)data)[i] & bits;
            flags[i] = (uint32_t)(value | value >> 32) != 0;
        }
    }
}

/* Sets a flag to 1 for each of the block's elements that is not zero, and the rest to 0. */
static void flag_block(const heft_nonzeros *found, int64_t block, uint8_t flags[BLOCK])
{
    const heft_array *x = found->x;
    int64_t count = heft_min(heft_array_count(x) - block * BLOCK, BLOCK);
    const void *data = heft_array_at(x, block * BLOCK);
    size_t size = found->value_bits ? heft_element_size(x) : 0;
    if (size == 1)
        flag_by_bits(data, found->value_bits, 1, count, flags);
    else if (size == 2)
        flag_by_bits(data, found->value_bits, 2, count, flags);
    else if (size == 4)
        flag_by_bits(data, found->value_bits, 4, count, flags);
    else if (size == 8)
        flag_by_bits(data, found->value_bits, 8, count, flags);
    else
        for (int64_t i = 0; i < count; i++)
            flags[i] = is_nonzero(x, block * BLOCK + i);
    memset(flags + count, 0, (size_t)(BLOCK - count));
}

static void count_blocks(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const heft_nonzeros *found = argument;
    uint8_t flags[BLOCK];
    for (int64_t block = first; block < end; block++) {
        flag_block(found, block, flags);
        int count = 0;
        for (int i = 0; i < BLOCK; i++)
            count += flags[i];
        found->before[block + 1] = count;
    }
}

heft_status heft_count_nonzeros(const heft_call *call, const heft_array *x, heft_nonzeros *found)
{
    int64_t blocks = heft_ceil_div(heft_array_count(x), BLOCK);
    *found = (heft_nonzeros){.x = x, .value_bits = value_bits(x->type), .block_count = blocks};
    found->before = heft_scratch(call, blocks + 1, sizeof *found->before);
    if (!found->before)
        return HEFT_OUT_OF_MEMORY;
    heft_parallel_ranges(call->share, blocks, BLOCK, count_blocks, found);
    for (int64_t block = 0; block < blocks; block++)
        found->before[block + 1] += found->before[block];
    found->count = found->before[blocks];
    return HEFT_OK;
}

/* Only whole words of zeros are skipped, since a branch on each flag would often be mispredicted.
 */
static void list_flagged(const uint8_t flags[BLOCK], int64_t start, int64_t positions[BLOCK])
{
    int64_t used = 0;
    for (int i = 0; i < BLOCK; i += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, flags + i, sizeof word);
        for (int k = i; word && k < i + (int)sizeof word; k++) {
            positions[used] = start + k;
            used += flags[k];
        }
    }
}

/* Divides rising positions by `length`, and gives the remainders. Neighbours mostly share their
 * quotient, which saves a slow division. */
static void divide_positions(int64_t *positions, int64_t count, int64_t length, int64_t *remainders)
{
    int64_t quotient = 0;
    for (int64_t i = 0; i < count; i++) {
        if (positions[i] >= (quotient + 1) * length)
            quotient = positions[i] / length;
        remainders[i] = positions[i] - quotient * length;
        positions[i] = quotient;
    }
}

static void list_blocks(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const heft_nonzeros *found = argument;
    const heft_array *x = found->x;
    uint8_t flags[BLOCK];
    int64_t positions[BLOCK] = {0};
    for (int64_t block = first; block < end; block++) {
        int64_t count = found->before[block + 1] - found->before[block];
        if (count == 0)
            continue;
        flag_block(found, block, flags);
        list_flagged(flags, block * BLOCK, positions);
        int64_t *column = found->coordinates + found->before[block];
        for (int axis = x->rank - 1; axis > 0; axis--)
            divide_positions(positions, count, x->dims[axis], column + axis * found->count);
        memcpy(column, positions, (size_t)count * sizeof *column);
    }
}

void heft_list_nonzeros(heft_share share, heft_nonzeros *found, int64_t *coordinates)
{
    found->coordinates = coordinates;
    if (found->count > 0 && found->x->rank > 0)
        heft_parallel_ranges(share, found->block_count, (int64_t)4 * BLOCK, list_blocks, found);
}
