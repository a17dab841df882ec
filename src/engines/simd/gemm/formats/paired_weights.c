/* Packing B for paired products, and judging whether it suits them. */
#include <float.h>

#include "engines/simd/gemm/formats/paired.h"

#if HEFT_HAS_PAIRED_PRODUCTS

enum {
    /* A weight this many times smaller than its row and column predict counts as zero. A column
     * may have one zero in so many, which is half of what a row of A must have that matter. */
    ZERO_RATIO = 256,
    ZEROS_ONE_IN = 32
};

/* ---- One vector of columns ---- */

/* What is gathered from a first pass over the weights. */
typedef struct column_sizes {
    vec squares;
    ivec fractions; /* all ones where a weight is not a whole number */
    ivec bits;      /* of all weights but their signs, so zero for a column of zeros */
} column_sizes;

VEC_INLINE void add_weights(column_sizes *sizes, vec weights)
{
    sizes->squares = vec_fma(weights, weights, sizes->squares);
    sizes->fractions |= vec_round(weights) != weights;
    sizes->bits |= (ivec)vec_abs(weights);
}

typedef struct column_scales {
    vec scales;
    vec factors; /* which undo those; zero for a column of zeros, whose sums are then exact */
    bool suit;
} column_scales;

static column_scales choose_scales(column_sizes sizes, int64_t depth)
{
    const vec mean_square = sizes.squares / (float)depth;
    const ivec is_ordinary = (mean_square > 0x1p-120F) & (mean_square < 0x1p120F);
    const vec scales = (vec)(((ivec)heft_paired_scale(mean_square) & is_ordinary) |
                             ((ivec)vec_broadcast(1) & ~is_ordinary));
    const ivec are_zeros = sizes.bits == 0;
    return (column_scales){scales, (vec)((ivec)(1 / scales) & ~are_zeros),
                           uvec_is_zero((uvec) ~((is_ordinary & sizes.fractions) | are_zeros))};
}

/* Adds 1 in each lane whose scaled weight counts as zero. */
VEC_INLINE void count_zeros(ivec *zeros, vec scaled, float row_size)
{
    *zeros -= vec_abs(scaled) < row_size * (ldexpf(1, PAIRED_SIZE_EXPONENT) / ZERO_RATIO);
}

static bool are_dense(ivec zeros, vec factors, int64_t depth)
{
    return uvec_is_zero((uvec)((zeros > (int32_t)(depth / ZEROS_ONE_IN) + 1) & (factors != 0)));
}

/* ---- The sizes of the rows ---- */

static bool scale_sample(const heft_matrix_stack *stack, heft_matrix sample, column_scales *scales)
{
    const int64_t depth = heft_stack_depth(stack);
    column_sizes sizes[TILE_MAX_VECTORS] = {{{0}}};
    float rows[PANEL_CHUNK * TILE_MAX_COLUMNS];
    for (int64_t first = 0; first < depth; first += PANEL_CHUNK) {
        const int64_t count = heft_min(depth - first, PANEL_CHUNK);
        HEFT_SIMD(pack_rows)(stack, sample, first, count, rows);
        for (int64_t i = 0; i < count * TILE_MAX_VECTORS; i++)
            add_weights(&sizes[i % TILE_MAX_VECTORS], vec_load(rows + i * VEC_WIDTH));
    }
    bool suit = true;
    for (int v = 0; v < TILE_MAX_VECTORS; v++) {
        scales[v] = choose_scales(sizes[v], depth);
        suit &= scales[v].suit;
    }
    return suit;
}

bool HEFT_SIMD(size_paired_rows)(const heft_matrix_stack *stack, float *row_sizes)
{
    _Static_assert((int)PAIRED_LEAST_COLUMNS >= (int)TILE_MAX_COLUMNS,
                   "the sample has all its columns");
    const int64_t depth = heft_stack_depth(stack);
    const heft_matrix sample =
        heft_submatrix(stack->first, 0, stack->first.depth, 0, TILE_MAX_COLUMNS);
    column_scales scales[TILE_MAX_VECTORS];
    if (!scale_sample(stack, sample, scales))
        return false;

    ivec zeros[TILE_MAX_VECTORS] = {{0}};
    float rows[PANEL_CHUNK * TILE_MAX_COLUMNS];
    for (int64_t k = 0; k < depth; k++) {
        if (k % PANEL_CHUNK == 0)
            HEFT_SIMD(pack_rows)(stack, sample, k, heft_min(depth - k, PANEL_CHUNK), rows);
        const float *row = rows + k % PANEL_CHUNK * TILE_MAX_COLUMNS;
        vec scaled[TILE_MAX_VECTORS];
        vec squares = vec_zero();
        for (int64_t v = 0; v < TILE_MAX_VECTORS; v++) {
            scaled[v] = vec_load(row + v * VEC_WIDTH) * scales[v].scales;
            squares = vec_fma(scaled[v], scaled[v], squares);
        }
        row_sizes[k] =
            sqrtf(vec_reduce_sum(squares) / TILE_MAX_COLUMNS) * ldexpf(1, -PAIRED_SIZE_EXPONENT);
        for (int v = 0; v < TILE_MAX_VECTORS; v++)
            count_zeros(&zeros[v], scaled[v], row_sizes[k]);
    }
    bool suit = true;
    for (int v = 0; v < TILE_MAX_VECTORS; v++)
        suit &= are_dense(zeros[v], scales[v].factors, depth);
    return suit;
}

/* ---- Packing ---- */

/* False unless the columns suit, and scaling them loses nothing. */
static bool judge_columns(const float *weights, const heft_panel *panel, const float *row_sizes,
                          column_scales *scales)
{
    column_sizes sizes = {{0}};
    for (int64_t k = 0; k < panel->depth; k++)
        add_weights(&sizes, vec_load(weights + k * panel->width));
    *scales = choose_scales(sizes, panel->depth);
    ivec zeros = {0};
    ivec lost = {0};
    for (int64_t k = 0; k < panel->depth; k++) {
        const vec given = vec_load(weights + k * panel->width);
        const vec scaled = given * scales->scales;
        count_zeros(&zeros, scaled, row_sizes[k]);
        lost |= (vec_abs(scaled) < FLT_MIN) & (vec_abs(given) >= FLT_MIN);
        lost |= scaled * scales->factors != given;
    }
    return scales->suit && are_dense(zeros, scales->factors, panel->depth) &&
           uvec_is_zero((uvec)lost);
}

/* Half of the sum that the pairs of these steps add besides their products. */
static vec half_correction(const float *weights, int64_t stride, int64_t steps)
{
    vec sum = vec_zero();
    for (int64_t k = 0; k + PAIRED_ROUND <= steps; k += PAIRED_ROUND) {
        const float *round = weights + k * stride;
        sum += vec_load(round) * vec_load(round + stride) -
               vec_load(round + 3 * stride) * vec_load(round + 4 * stride);
    }
    return sum / 2;
}

void HEFT_SIMD(pack_paired)(const heft_matrix_stack *stack, heft_matrix columns, heft_panel to)
{
    HEFT_SIMD(f32).pack(stack, columns, to);
    column_scales scales[PAIRED_VECTORS];
    bool suits = to.width == PAIRED_COLUMNS;
    for (int64_t i = 0; suits && i < to.width; i += VEC_WIDTH)
        suits = judge_columns(to.data + i, &to, stack->details, &scales[i / VEC_WIDTH]);

    const int64_t pass_depth = heft_paired_pass_depth(to.depth);
    for (int64_t i = 0; i < to.width; i += VEC_WIDTH) {
        float *weights = to.data + i;
        float *after = weights + to.depth * to.width;
        for (float *row = weights; suits && row < after; row += to.width)
            vec_store(row, vec_load(row) * scales[i / VEC_WIDTH].scales);
        vec_store(after + PAIRED_FACTORS * to.width,
                  suits ? scales[i / VEC_WIDTH].factors : vec_broadcast(1));
        vec_store(after + PAIRED_SUITS * to.width, vec_broadcast(suits));
        float *correction = after + PAIRED_CORRECTIONS * to.width;
        for (int64_t k = 0; k < to.depth; k += pass_depth, correction += to.width) {
            const int64_t steps = suits ? heft_min(pass_depth, to.depth - k) : 0;
            vec_store(correction, half_correction(weights + k * to.width, to.width, steps));
        }
    }
}

void HEFT_SIMD(expand_paired)(const heft_panel *from, int64_t first, int64_t count, float *to)
{
    const float *after = from->data + from->depth * from->width;
    const float *factors = after + PAIRED_FACTORS * from->width;
    const bool is_scaled = after[PAIRED_SUITS * from->width] != 0;
    HEFT_SIMD(f32).expand(from, first, count, to);
    for (int64_t i = 0; is_scaled && i < count * from->width; i += VEC_WIDTH)
        vec_store(to + i, vec_load(to + i) * vec_load(factors + i % from->width));
}

#endif
