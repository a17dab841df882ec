#include "engines/simd/gemm/formats/i8_i16_tile.h"

#include "engines/simd/vec/dots.h"

/* ---- One dot ---- */

#if defined(HEFT_VEC_AVX512)

static bool has_instruction(heft_dot_kind kind)
{
    (void)kind;
    return heft_cpu_has_integer_dots();
}

VEC_INLINE uvec dot_at_once(heft_dot_kind kind, uvec sum, uvec a, uvec b)
{
    if (kind == DOT_BYTES)
        return uvec_dot_bytes(sum, a, b);
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
}

#elif defined(HEFT_VEC_NEON)

static bool has_instruction(heft_dot_kind kind)
{
    return kind == DOT_BYTES && heft_cpu_has_integer_dots();
}

VEC_INLINE uvec dot_at_once(heft_dot_kind kind, uvec sum, uvec a, uvec b)
{
    (void)kind;
    return uvec_dot_signed_bytes(sum, a ^ 0x80808080U, b);
}

#else

static bool has_instruction(heft_dot_kind kind)
{
    (void)kind;
    return false;
}

#endif

VEC_INLINE uvec multiply_bytes(uvec a, uvec b)
{
#ifdef VEC_HAS_BYTE_PAIRS
    return uvec_sum_shorts(uvec_multiply_byte_pairs(a, b), 1);
#else
    return uvec_multiply_bytes(a, b);
#endif
}

VEC_INLINE uvec dot_in_steps(heft_dot_kind kind, uvec sum, uvec a, uvec b)
{
    return sum + (kind == DOT_BYTES ? multiply_bytes(a, b) : uvec_multiply_shorts(a, b));
}

/* ---- Tiles ---- */

typedef uvec dot_step(heft_dot_kind kind, uvec sum, uvec a, uvec b);
typedef uvec tile_sums[DOT_TILE_ROWS][TILE_MAX_VECTORS];

VEC_INLINE void repair(int rows, int vectors, tile_sums sums, const heft_dot_tile *tile)
{
    VEC_UNROLL
    for (int v = 0; v < vectors; v++) {
        for (int64_t i = tile->repair_bounds[v]; i < tile->repair_bounds[v + 1]; i++) {
            int64_t offset = tile->offsets[tile->repair_words[i]];
            uvec b = (uvec)ivec_load(tile->repair_weights + i * VEC_WIDTH);
            VEC_UNROLL
            for (int r = 0; r < rows; r++)
                sums[r][v] += multiply_bytes(uvec_broadcast_word(tile->a[r] + offset), b);
        }
    }
}

VEC_INLINE void start_sums(int rows, int vectors, tile_sums sums, const heft_dot_tile *tile)
{
    VEC_UNROLL
    for (int i = 0; i < rows * vectors; i++)
        sums[i / vectors][i % vectors] = (uvec)ivec_load(tile->start + i % vectors * VEC_WIDTH);
}

VEC_INLINE void store_sums(int rows, int vectors, tile_sums sums, int32_t *to)
{
    VEC_UNROLL
    for (int i = 0; i < rows * vectors; i++)
        ivec_store(to + i / vectors * TILE_MAX_COLUMNS + i % vectors * VEC_WIDTH,
                   (ivec)sums[i / vectors][i % vectors]);
}

VEC_INLINE void compute_tile(dot_step *dot, heft_dot_kind kind, int rows, int vectors,
                             heft_dot_tile *tile)
{
    tile_sums sums;
    start_sums(rows, vectors, sums, tile);

    const int32_t *b = tile->b;
    const char *fetch = tile->fetch;
    const int32_t *offset = tile->offsets;
    const int32_t *end = offset + tile->words;
    do {
        uvec b_row[TILE_MAX_VECTORS];
        VEC_UNROLL
        for (int v = 0; v < vectors; v++, b += VEC_WIDTH)
            b_row[v] = (uvec)ivec_load(b);
        VEC_UNROLL
        for (int r = 0; r < rows; r++) {
            uvec a = uvec_broadcast_word(tile->a[r] + *offset);
            VEC_UNROLL
            for (int v = 0; v < vectors; v++)
                sums[r][v] = dot(kind, sums[r][v], a, b_row[v]);
        }
        vec_prefetch_l2(fetch);
        fetch += tile->fetch_step;
    } while (++offset != end);
    tile->fetch = fetch;

    if (kind == DOT_BYTES && dot == dot_in_steps && tile->repair_bounds)
        repair(rows, vectors, sums, tile);
    store_sums(rows, vectors, sums, tile->sums);
}

VEC_INLINE void compute_in_steps(heft_dot_kind kind, int rows, int vectors, heft_dot_tile *tile)
{
    compute_tile(dot_in_steps, kind, rows, vectors, tile);
}

#if defined(HEFT_VEC_AVX512) || defined(HEFT_VEC_NEON)
VEC_INLINE void compute_at_once(heft_dot_kind kind, int rows, int vectors, heft_dot_tile *tile)
{
    compute_tile(dot_at_once, kind, rows, vectors, tile);
}
#endif

/* ---- Tiles that widen by shifts ---- */

#if defined(HEFT_VEC_AVX2)

enum {
    SHIFT_ROWS = 2,   /* at once, since each sum takes two registers */
    SHIFT_WORDS = 128 /* whose lower bytes add up to less than 2^15 */
};

typedef uint16_t halves __attribute__((vector_size(sizeof(vec))));

/* Sums of 16-bit numbers, and of their upper bytes. The first wrap round, but the second make up
 * for that. */
typedef struct split_sum {
    halves wrapped;
    halves upper;
} split_sum;

VEC_INLINE void add_split_dot(split_sum *sum, uvec a, uvec b)
{
    __m256i pairs = _mm256_maddubs_epi16((__m256i)a, (__m256i)b);
    sum->wrapped += (halves)pairs;
    sum->upper += (halves)_mm256_srai_epi16(pairs, 8);
}

VEC_INLINE uvec join_split_sum(split_sum sum)
{
    halves lower = sum.wrapped - (sum.upper << 8);
    return uvec_multiply_shorts((uvec)sum.upper, (uvec)((halves){0} + 256)) +
           uvec_multiply_shorts((uvec)lower, (uvec)((halves){0} + 1));
}

/* Adds the dots of some rows, from `row` on, with up to SHIFT_WORDS words from `first` on. */
VEC_INLINE void add_by_shifts(int row, int rows, int vectors, tile_sums sums, heft_dot_tile *tile,
                              int64_t first)
{
    split_sum split[SHIFT_ROWS][TILE_MAX_VECTORS] = {0};
    const int32_t *b = tile->b + first * vectors * VEC_WIDTH;
    const char *fetch = tile->fetch;
    const int32_t *offset = tile->offsets + first;
    const int32_t *end = tile->offsets + heft_min(first + SHIFT_WORDS, tile->words);
    do {
        VEC_UNROLL
        for (int r = 0; r < rows; r++) {
            uvec a = uvec_broadcast_word(tile->a[row + r] + *offset);
            VEC_UNROLL
            for (int v = 0; v < vectors; v++)
                add_split_dot(&split[r][v], a, (uvec)ivec_load(b + v * VEC_WIDTH));
        }
        b += vectors * VEC_WIDTH;
        if (row == 0) {
            vec_prefetch_l2(fetch);
            fetch += tile->fetch_step;
        }
    } while (++offset != end);
    tile->fetch = fetch;

    VEC_UNROLL
    for (int i = 0; i < rows * vectors; i++)
        sums[row + i / vectors][i % vectors] += join_split_sum(split[i / vectors][i % vectors]);
}

VEC_INLINE void compute_by_shifts(heft_dot_kind kind, int rows, int vectors, heft_dot_tile *tile)
{
    (void)kind;
    const int rows_at_once = rows < SHIFT_ROWS ? rows : SHIFT_ROWS;
    tile_sums sums;
    start_sums(rows, vectors, sums, tile);
    for (int64_t first = 0; first < tile->words; first += SHIFT_WORDS) {
        VEC_UNROLL
        for (int row = 0; row < rows; row += rows_at_once)
            add_by_shifts(row, rows_at_once, vectors, sums, tile, first);
    }
    if (tile->repair_bounds)
        repair(rows, vectors, sums, tile);
    store_sums(rows, vectors, sums, tile->sums);
}

#endif

/* ---- Finding a tile ---- */

/* Each shape of tile. A height between two of these is rounded up. */
#if VEC_REGISTERS == 32
#define HEIGHTS(X, way, kind, v)                                                                   \
    X(way, kind, 1, v) X(way, kind, 2, v) X(way, kind, 4, v) X(way, kind, 6, v)
#define SHAPES(X, way, kind)                                                                       \
    HEIGHTS(X, way, kind, 1)                                                                       \
    HEIGHTS(X, way, kind, 2) HEIGHTS(X, way, kind, 3) HEIGHTS(X, way, kind, 4)
#else
#define HEIGHTS(X, way, kind, v) X(way, kind, 1, v) X(way, kind, 2, v) X(way, kind, 4, v)
#define SHAPES(X, way, kind) HEIGHTS(X, way, kind, 1) HEIGHTS(X, way, kind, 2)
#endif

#define EVERY_KIND(X, way) SHAPES(X, way, DOT_BYTES) SHAPES(X, way, DOT_SHORTS)
#if defined(HEFT_VEC_AVX512)
#define TILES(X) EVERY_KIND(X, in_steps) EVERY_KIND(X, at_once)
#elif defined(HEFT_VEC_AVX2)
#define TILES(X) EVERY_KIND(X, in_steps) SHAPES(X, by_shifts, DOT_BYTES)
#elif defined(HEFT_VEC_NEON)
#define TILES(X) EVERY_KIND(X, in_steps) SHAPES(X, at_once, DOT_BYTES)
#else
#define TILES(X) EVERY_KIND(X, in_steps)
#endif

#define DEFINE(way, kind, rows, vectors)                                                           \
    static void tile_##way##_##kind##_##rows##x##vectors(heft_dot_tile *tile)                      \
    {                                                                                              \
        compute_##way(kind, rows, vectors, tile);                                                  \
    }
TILES(DEFINE)

enum {
    WAY_in_steps,
    WAY_at_once,
    WAY_by_shifts,
    WAYS
};

#define ENTRY(way, kind, rows, vectors)                                                            \
    [WAY_##way][kind][(vectors)-1][(rows) / 2] = tile_##way##_##kind##_##rows##x##vectors,
static heft_dot_function
    *const functions[WAYS][DOT_KINDS][TILE_MAX_VECTORS][DOT_TILE_ROWS / 2 + 1] = {TILES(ENTRY)};

static heft_dot_function *find_function(int way, heft_dot_kind kind, int rows, int vectors)
{
    return functions[way][kind][vectors - 1][rows == 1 ? 0 : (rows + 1) / 2];
}

heft_dot_function *HEFT_SIMD(dot_function)(heft_dot_kind kind, int rows, int vectors)
{
    return find_function(has_instruction(kind) ? WAY_at_once : WAY_in_steps, kind, rows, vectors);
}

heft_dot_function *HEFT_SIMD(shifting_dot_function)(heft_dot_kind kind, int rows, int vectors)
{
    return find_function(WAY_by_shifts, kind, rows, vectors);
}

/* ---- What they need, and cost ---- */

#if defined(HEFT_VEC_AVX512) || defined(HEFT_VEC_AVX2)
static const bool is_x86 = true;
#else
static const bool is_x86 = false;
#endif

bool HEFT_SIMD(dots_saturate)(heft_dot_kind kind)
{
    return kind == DOT_BYTES && is_x86 && !has_instruction(kind);
}

int32_t HEFT_SIMD(dot_shift)(heft_dot_kind kind)
{
    return kind == DOT_BYTES && !is_x86 && has_instruction(kind) ? 128 : 0;
}

double HEFT_SIMD(dot_cost)(heft_dot_kind kind)
{
    if (has_instruction(kind))
        return 1;
    double steps = kind == DOT_BYTES ? 3 : 2;
    return is_x86 ? steps : 2 * steps;
}
