#include "engines/simd/panels.h"

#include "engines/simd/bfloat.h"
#include "engines/simd/tile.h"

enum {
    DEPTH_CHUNK = 32,          /* rows whose taps are packed together, while they are in cache */
    FLOATS_A_THREAD = 16 << 10 /* less packing than this is not worth sharing */
};

int HEFT_SIMD(panel_width)(int64_t columns, int vectors)
{
    int64_t widest = vectors > 0 ? heft_min(vectors, TILE_MAX_VECTORS) : TILE_MAX_VECTORS;
    int64_t needed = heft_max(heft_ceil_div(columns, VEC_WIDTH), 1);
    int64_t panels = heft_ceil_div(needed, widest);
    return (int)heft_ceil_div(needed, panels) * VEC_WIDTH;
}

static inline const char *address(const heft_matrix *matrix, int64_t k, int64_t column)
{
    int64_t offset = k * matrix->depth_stride + column * matrix->column_stride;
    return matrix->data + offset * (int64_t)sizeof(float);
}

static inline vec load_unaligned(const char *from)
{
    vec v;
    memcpy(&v, from, sizeof v);
    return v;
}

/* Packs one vector's worth of columns, from row `k` down. */
static void gather_columns(heft_matrix from, int64_t k, int64_t column, float *to, int64_t stride)
{
    int64_t count = heft_min(from.columns - column, VEC_WIDTH);
    for (; k < from.depth; k++) {
        float *row = to + k * stride + column;
        vec_store(row, vec_zero());
        for (int64_t i = 0; i < count; i++)
            memcpy(row + i, address(&from, k, column + i), sizeof(float));
    }
}

/* The same where columns are contiguous, in square blocks. Returns the rows done. */
static int64_t transpose_columns(heft_matrix from, int64_t column, float *to, int64_t stride)
{
    int64_t count = from.columns - column;
    int64_t k = 0;
    for (; k + VEC_WIDTH <= from.depth; k += VEC_WIDTH) {
        vec block[VEC_WIDTH];
        VEC_UNROLL
        for (int i = 0; i < VEC_WIDTH; i++)
            block[i] = i < count ? load_unaligned(address(&from, k, column + i)) : vec_zero();
        vec_transpose(block);
        VEC_UNROLL
        for (int i = 0; i < VEC_WIDTH; i++)
            vec_store(to + (k + i) * stride + column, block[i]);
    }
    return k;
}

/* Packs every whole vector of contiguous rows. Returns the columns done. */
static int64_t copy_rows(heft_matrix from, float *to, int64_t stride)
{
    int64_t whole = from.columns - from.columns % VEC_WIDTH;
    for (int64_t k = 0; k < from.depth; k++)
        for (int64_t column = 0; column < whole; column += VEC_WIDTH)
            vec_store(to + k * stride + column, load_unaligned(address(&from, k, column)));
    return whole;
}

void HEFT_SIMD(pack_panel)(const heft_matrix *from, float *to)
{
    int64_t stride = heft_round_up(from->columns, VEC_WIDTH);
    int64_t column = from->column_stride == 1 ? copy_rows(*from, to, stride) : 0;
    for (; column < from->columns; column += VEC_WIDTH) {
        int64_t done = from->depth_stride == 1 ? transpose_columns(*from, column, to, stride) : 0;
        gather_columns(*from, done, column, to, stride);
    }
}

static int64_t stack_depth(const heft_matrix_stack *stack)
{
    return stack->taps[0] * heft_places(stack->in_pairs, stack->taps[1] * stack->first.depth);
}

int64_t HEFT_SIMD(packed_size)(const heft_matrix_stack *stack)
{
    return stack->groups * stack_depth(stack) * heft_round_up(stack->first.columns, VEC_WIDTH);
}

typedef struct packing_job {
    const heft_matrix_stack *stack;
    int width;
    heft_share share;
    float *to;
} packing_job;

/* These two take the columns of one panel. */
static void pack_floats(const heft_matrix_stack *stack, heft_matrix first, int64_t width, float *to)
{
    for (int64_t k = 0; k < first.depth; k += DEPTH_CHUNK) {
        heft_matrix chunk = heft_submatrix(first, k, DEPTH_CHUNK, 0, width);
        for (int64_t tap = 0; tap < stack->taps[0] * stack->taps[1]; tap++) {
            int64_t offset = tap / stack->taps[1] * stack->tap_strides[0] +
                             tap % stack->taps[1] * stack->tap_strides[1];
            heft_matrix from = heft_matrix_moved(chunk, offset);
            HEFT_SIMD(pack_panel)(&from, to + (tap * first.depth + k) * width);
        }
    }
}

static void pack_pairs(const heft_matrix_stack *stack, heft_matrix first, int64_t width, float *to)
{
    float rows[DEPTH_CHUNK * TILE_MAX_COLUMNS];
    const int64_t line_depth = stack->taps[1] * first.depth;
    for (int64_t line = 0; line < stack->taps[0]; line++) {
        int64_t held = 0;
        for (int64_t done = 0; done < line_depth;) {
            int64_t offset =
                line * stack->tap_strides[0] + done / first.depth * stack->tap_strides[1];
            heft_matrix from = heft_submatrix(heft_matrix_moved(first, offset), done % first.depth,
                                              DEPTH_CHUNK - held, 0, width);
            HEFT_SIMD(pack_panel)(&from, rows + held * width);
            held += from.depth;
            done += from.depth;
            if (held < DEPTH_CHUNK && done < line_depth)
                continue;
            HEFT_SIMD(pair_rows)((heft_rounding){rows, width, to, width, held, width});
            to += heft_places(true, held) * width;
            held = 0;
        }
    }
}

static void pack_one_panel(void *argument, int64_t index, int worker)
{
    (void)worker;
    const packing_job *job = argument;
    const heft_matrix_stack *stack = job->stack;
    int64_t padded_columns = heft_round_up(stack->first.columns, VEC_WIDTH);
    int64_t panels = heft_ceil_div(padded_columns, job->width);
    int64_t group = index / panels;
    int64_t column = index % panels * job->width;
    int64_t width = heft_min(job->width, padded_columns - column);
    float *panel = job->to + (group * padded_columns + column) * stack_depth(stack);
    heft_matrix first = heft_matrix_moved(stack->first, group * stack->group_stride);
    first = heft_submatrix(first, 0, first.depth, column, width);
    if (stack->in_pairs)
        pack_pairs(stack, first, width, panel);
    else
        pack_floats(stack, first, width, panel);
}

void HEFT_SIMD(pack_stack)(const heft_matrix_stack *stack, int width, heft_share share, float *to)
{
    packing_job job = {stack, width, share, to};
    int64_t useful = HEFT_SIMD(packed_size)(stack) / FLOATS_A_THREAD;
    share.threads = (int)heft_clamp(useful, 1, share.threads);
    int64_t panels = stack->groups * heft_ceil_div(stack->first.columns, width);
    heft_parallel_for(share, panels, pack_one_panel, &job);
}

static void fill_panels(const heft_packing *packing, void *packed)
{
    const packing_job *job = packing->argument;
    HEFT_SIMD(pack_stack)(job->stack, job->width, job->share, packed);
}

heft_status HEFT_SIMD(prepare_panels)(heft_site *site, heft_weights *weights, const char *name,
                                      const heft_array *source, const heft_matrix_stack *stack,
                                      int width)
{
    packing_job job = {stack, width, site->share};
    heft_packing packing = {
        .source = source,
        .format = name,
        .numbers = {VEC_WIDTH, width, stack->groups, stack->in_pairs},
        .bytes = (size_t)HEFT_SIMD(packed_size)(stack) * sizeof(float),
        .fill = fill_panels,
        .argument = &job,
    };
    return heft_pack(weights, &packing, &site->prepared.packed[0], site->call.error);
}
