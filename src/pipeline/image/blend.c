/* A vector's lanes each hold four neighbouring bytes, which shifts take apart and put together. So
 * there are no shuffles, and the number of channels does not matter. */
#include "pipeline/image/blend.h"

#include <string.h>

#include "base/memory/alloc.h"
#include "base/numbers/arith.h"
#include "base/system/cpu.h"

enum {
    LANES = 8,
    WORD = 4
};

typedef int32_t sums __attribute__((vector_size(LANES * WORD)));
typedef uint32_t words __attribute__((vector_size(LANES * WORD)));

/* Everything is inlined into a caller for each instruction set. Vectors go by address, because
 * those sets would pass them differently. */
#define INLINE static inline __attribute__((always_inline))

static const int32_t half = 1 << (HEFT_WEIGHT_BITS - 1);

/* Clamps the sums to bytes, and makes them the `place`th of each word. */
INLINE void pack(words *packed, const sums *sum, int place)
{
    sums level = *sum >> HEFT_WEIGHT_BITS;
    level &= ~(level >> 31);
    level |= (UINT8_MAX - level) >> 31;
    *packed |= (words)(level & UINT8_MAX) << 8 * place;
}

INLINE void unpack(sums *samples, const words *packed, int place)
{
    *samples = (sums)(*packed >> 8 * place & UINT8_MAX);
}

static int64_t row_bytes(const heft_image *image)
{
    return (int64_t)image->width * image->channels;
}

/* ---- Rows: the lanes lie along a row. ---- */

INLINE void blend_piece(const uint8_t *from, int64_t stride, const heft_taps *taps, uint8_t *to,
                        size_t size)
{
    sums sum[WORD] = {0};
    for (int64_t tap = 0; tap < taps->count; tap++) {
        words packed = {0};
        memcpy(&packed, from + tap * stride, size);
#pragma GCC unroll 4
        for (int place = 0; place < WORD; place++) {
            sums samples;
            unpack(&samples, &packed, place);
            sum[place] += samples * taps->weights[tap];
        }
    }
    words packed = {0};
#pragma GCC unroll 4
    for (int place = 0; place < WORD; place++) {
        sum[place] += half;
        pack(&packed, &sum[place], place);
    }
    memcpy(to, &packed, size);
}

INLINE void blend_rows(const heft_image *from, const heft_taps *taps, const heft_image *to)
{
    const int64_t piece = sizeof(words);
    int64_t stride = row_bytes(to);
    for (int64_t y = 0; y < to->height; y++) {
        const uint8_t *top = from->pixels + taps[y].first * stride;
        uint8_t *row = to->pixels + y * stride;
        if (stride < piece)
            blend_piece(top, stride, &taps[y], row, (size_t)stride);
        for (int64_t next = 0; stride >= piece && next < stride; next += piece) {
            int64_t x = heft_min(next, stride - piece); /* the last overlaps */
            blend_piece(top + x, stride, &taps[y], row + x, sizeof(words));
        }
    }
}

/* ---- Columns: each lane has a row of its own. ---- */

/* Past the bottom, the last row stands in, and is written again with the same bytes. */
INLINE void find_rows(const heft_image *image, int64_t top, uint8_t **rows)
{
    for (int lane = 0; lane < LANES; lane++)
        rows[lane] = image->pixels + heft_min(top + lane, image->height - 1) * row_bytes(image);
}

INLINE void load_samples(sums *samples, uint8_t *const *rows, int64_t x, size_t size)
{
    words packed = {0};
#pragma GCC unroll 8
    for (int lane = 0; lane < LANES; lane++) {
        uint32_t word = 0;
        memcpy(&word, rows[lane] + x, size);
        packed[lane] = word;
    }
#pragma GCC unroll 4
    for (int place = 0; place < WORD; place++)
        unpack(&samples[x + place], &packed, place);
}

INLINE void store_samples(const sums *samples, uint8_t *const *rows, int64_t x, size_t size)
{
    words packed = {0};
#pragma GCC unroll 4
    for (int place = 0; place < (int)size; place++)
        pack(&packed, &samples[x + place], place);
#pragma GCC unroll 8
    for (int lane = 0; lane < LANES; lane++) {
        uint32_t word = packed[lane];
        memcpy(rows[lane] + x, &word, size);
    }
}

/* Makes `count` samples of one pixel: at most three, which stay in registers. */
INLINE void blend_pixel(const sums *from, int channels, const heft_taps *taps, sums *to, int count)
{
    sums sum[3] = {0};
    from += taps->first * channels;
    for (int64_t tap = 0; tap < taps->count; tap++, from += channels) {
#pragma GCC unroll 3
        for (int channel = 0; channel < count; channel++)
            sum[channel] += from[channel] * taps->weights[tap];
    }
#pragma GCC unroll 3
    for (int channel = 0; channel < count; channel++)
        to[channel] = sum[channel] + half;
}

INLINE void blend_columns(const heft_image *from, const heft_taps *taps, const heft_image *to,
                          sums *before, sums *after)
{
    int channels = to->channels;
    const heft_taps *last = &taps[to->width - 1];
    int64_t end = (last->first + last->count) * channels;
    int64_t new_size = row_bytes(to);
    for (int64_t top = 0; top < to->height; top += LANES) {
        uint8_t *rows[LANES];
        int64_t x;
        find_rows(from, top, rows);
        for (x = taps[0].first * channels; x + WORD <= end; x += WORD)
            load_samples(before, rows, x, WORD);
        load_samples(before, rows, x, (size_t)(end - x));

        for (x = 0; x < to->width; x++) {
            if (channels == 3)
                blend_pixel(before, 3, &taps[x], after + 3 * x, 3);
            for (int i = 0; channels != 3 && i < channels; i++)
                blend_pixel(before + i, channels, &taps[x], after + channels * x + i, 1);
        }

        find_rows(to, top, rows);
        for (x = 0; x + WORD <= new_size; x += WORD)
            store_samples(after, rows, x, WORD);
        store_samples(after, rows, x, (size_t)(new_size - x));
    }
}

/* ---- Instruction sets ---- */

#ifdef __x86_64__
#define WITH_AVX2 __attribute__((target("avx2")))
#else
#define WITH_AVX2
#endif

WITH_AVX2 static void blend_rows_avx2(const heft_image *from, const heft_taps *taps,
                                      const heft_image *to)
{
    blend_rows(from, taps, to);
}

WITH_AVX2 static void blend_columns_avx2(const heft_image *from, const heft_taps *taps,
                                         const heft_image *to, sums *before, sums *after)
{
    blend_columns(from, taps, to, before, after);
}

void heft_blend_rows(const heft_image *from, const heft_taps *taps, const heft_image *to)
{
    if (heft_isa_present(HEFT_ISA_AVX2))
        blend_rows_avx2(from, taps, to);
    else
        blend_rows(from, taps, to);
}

heft_status heft_blend_columns(const heft_image *from, const heft_taps *taps, const heft_image *to,
                               heft_error *error)
{
    int64_t old_size = row_bytes(from) + WORD;
    sums *before = heft_alloc_data((size_t)(old_size + row_bytes(to)) * sizeof *before);
    if (!before)
        return heft_out_of_memory(error);
    if (heft_isa_present(HEFT_ISA_AVX2))
        blend_columns_avx2(from, taps, to, before, before + old_size);
    else
        blend_columns(from, taps, to, before, before + old_size);
    heft_free(before);
    return HEFT_OK;
}
