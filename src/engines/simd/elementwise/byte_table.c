#include "engines/simd/elementwise/byte_table.h"

#include "base/threads/ranges.h"
#include "engines/simd/vec/vec.h"

enum {
    ENTRIES = 256,
    LEAST_COUNT = 16 * ENTRIES,
    LEAST_COST = VEC_WIDTH == 16 ? 8 : 32, /* of a program that is slower than the look-up */
    GROUP = 64                             /* bytes that go to one thread together */
};

static int varying_slot(const tile_program *program, const heft_array *const *arrays)
{
    int slot = 0;
    for (int i = 1; i < program->array_count; i++) {
        if (heft_array_count(arrays[i]) == 1)
            continue;
        if (slot > 0)
            return 0;
        slot = i;
    }
    return slot;
}

/* Whether both fill the same stretch of bytes in the same order. */
static bool are_alike_bytes(const heft_array *x, const heft_array *y)
{
    size_t before;
    return heft_type_bits(x->type) == 8 && heft_type_bits(y->type) == 8 && heft_same_shape(x, y) &&
           memcmp(x->strides, y->strides, (size_t)x->rank * sizeof *x->strides) == 0 &&
           heft_array_span(y, &before) == (size_t)heft_array_count(y) && before == 0;
}

void HEFT_SIMD(plan_byte_table)(byte_table *table, const tile_program *program,
                                const heft_array *const *arrays)
{
    table->slot = 0;
    table->count = heft_array_count(arrays[0]);
    if (table->count < LEAST_COUNT || program->output_count > 1 || program->cost < LEAST_COST)
        return;
    const int slot = varying_slot(program, arrays);
    if (slot == 0 || !are_alike_bytes(arrays[slot], arrays[0]))
        return;
    heft_array lists[TILE_ARRAYS];
    const heft_array *operands[TILE_ARRAYS];
    for (int i = 0; i < program->array_count; i++) {
        const int64_t length = i == 0 || i == slot ? ENTRIES : 1;
        lists[i] = heft_array_make(arrays[i]->type, 1, &length, NULL);
        operands[i] = &lists[i];
    }
    HEFT_SIMD(plan_tiles)(&table->tiles, program, operands[0], operands);
    table->slot = slot;
}

typedef struct look_up {
    uint8_t results[ENTRIES];
    const uint8_t *x;
    uint8_t *y;
    int64_t count;
} look_up;

static void look_up_groups(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const look_up *all = argument;
    const uint8_t *x = all->x;
    uint8_t *y = all->y;
    const int64_t last = heft_min(end * GROUP, all->count);
    int64_t i = first * GROUP;
#ifdef HEFT_VEC_AVX512
    /* Words can be permuted without VBMI, and each holds two results. */
    __m512i words[4];
    memcpy(words, all->results, sizeof words);
    for (; i + 32 <= last; i += 32) {
        const __m256i bytes = _mm256_loadu_si256((const __m256i *)(x + i));
        const __m512i wide = _mm512_cvtepu8_epi16(bytes);
        const __m512i places = _mm512_srli_epi16(wide, 1);
        __m512i pairs = _mm512_mask_blend_epi16(
            _mm256_movepi8_mask(bytes), _mm512_permutex2var_epi16(words[0], places, words[1]),
            _mm512_permutex2var_epi16(words[2], places, words[3]));
        pairs = _mm512_mask_srli_epi16(pairs, _mm512_test_epi16_mask(wide, _mm512_set1_epi16(1)),
                                       pairs, 8);
        _mm256_storeu_si256((__m256i *)(y + i), _mm512_cvtepi16_epi8(pairs));
    }
#endif
    for (; i < last; i++)
        y[i] = all->results[x[i]];
}

bool HEFT_SIMD(run_byte_table)(const byte_table *table, const tile_job *job, heft_share share)
{
    look_up all = {.x = (uint8_t *)job->data[table->slot],
                   .y = (uint8_t *)job->data[0],
                   .count = table->count};
    uint8_t bytes[ENTRIES];
    for (int i = 0; i < ENTRIES; i++)
        bytes[i] = (uint8_t)i;
    atomic_bool divides_by_zero = false;
    tile_job listing = *job;
    listing.tiles = &table->tiles;
    listing.divides_by_zero = &divides_by_zero;
    listing.data[0] = (char *)all.results;
    listing.data[table->slot] = (char *)bytes;
    HEFT_SIMD(run_tiles)(&listing, (heft_share){1});
    if (atomic_load_explicit(&divides_by_zero, memory_order_relaxed))
        return false;
    heft_parallel_ranges(share, heft_ceil_div(all.count, GROUP), GROUP / 4, look_up_groups, &all);
    return true;
}
