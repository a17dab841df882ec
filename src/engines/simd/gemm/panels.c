#include "engines/simd/gemm/panels.h"

#include <assert.h>

#include "engines/simd/gemm/format.h"

enum {
    UNPACKED_ROWS = 8,         /* few enough to stay in cache, even a power of two apart */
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
    int64_t half = matrix->has_pairs ? column % 2 : 0;
    int64_t offset = k * matrix->depth_stride + (column - half) * matrix->column_stride + half;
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
        if (from.has_pairs)
            for (int64_t i = 0; i < count; i += 2)
                memcpy(row + i, address(&from, k, column + i), 2 * sizeof(float));
        else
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

/* Packs contiguous rows: their whole vectors, and if they are aligned, the rest. Returns the
 * columns done. */
static int64_t copy_rows(heft_matrix from, float *to, int64_t stride)
{
    int64_t whole = from.columns - from.columns % VEC_WIDTH;
    int rest = (uintptr_t)from.data % sizeof(float) == 0 ? (int)(from.columns - whole) : 0;
    for (int64_t k = 0; k < from.depth; k++, to += stride) {
        const char *row = address(&from, k, 0);
        for (int64_t column = 0; column < whole; column += VEC_WIDTH)
            vec_store(to + column, load_unaligned(row + column * (int64_t)sizeof(float)));
        if (rest)
            vec_store(to + whole, vec_load_partial((const float *)row + whole, rest));
    }
    return whole + rest;
}

void HEFT_SIMD(pack_panel)(const heft_matrix *from, float *to)
{
    int64_t stride = heft_round_up(from->columns, VEC_WIDTH);
    int64_t column = from->column_stride == 1 ? copy_rows(*from, to, stride) : 0;
    for (; column < from->columns; column += VEC_WIDTH) {
        /* Pairs never lie one word apart. */
        int64_t done = from->depth_stride == 1 ? transpose_columns(*from, column, to, stride) : 0;
        gather_columns(*from, done, column, to, stride);
    }
}

void HEFT_SIMD(pack_rows)(const heft_matrix_stack *stack, heft_matrix columns, int64_t first,
                          int64_t count, float *to)
{
    assert(first + count <= heft_stack_depth(stack));
    const int64_t width = heft_round_up(columns.columns, VEC_WIDTH);
    for (int64_t k = first; k < first + count;) {
        heft_matrix from = heft_submatrix(heft_stack_tap(stack, columns, k / columns.depth),
                                          k % columns.depth, first + count - k, 0, width);
        HEFT_SIMD(pack_panel)(&from, to + (k - first) * width);
        k += from.depth;
    }
}

/* ---- Stacks ---- */

int64_t HEFT_SIMD(packed_size)(const heft_matrix_stack *stack)
{
    int64_t padded_columns = heft_round_up(stack->first.columns, VEC_WIDTH);
    return stack->groups * padded_columns * stack->format->column_words(stack);
}

typedef struct packing_job {
    heft_matrix_stack stack;
    int width;
    heft_share share;
    float *packed;
} packing_job;

/* Gives one of the job's panels, and its columns of the first tap. */
static heft_panel find_panel(const packing_job *job, int64_t index, heft_matrix *columns)
{
    const heft_matrix_stack *stack = &job->stack;
    int64_t padded_columns = heft_round_up(stack->first.columns, VEC_WIDTH);
    int64_t panels = heft_ceil_div(padded_columns, job->width);
    int64_t group = index / panels;
    int64_t column = index % panels * job->width;
    int64_t width = heft_min(job->width, padded_columns - column);
    heft_matrix first = heft_matrix_moved(stack->first, group * stack->group_stride);
    *columns = heft_submatrix(first, 0, first.depth, column, width);
    int64_t offset = (group * padded_columns + column) * stack->format->column_words(stack);
    return (heft_panel){job->packed + offset, width, heft_stack_depth(stack), column};
}

static void for_each_panel(packing_job *job, heft_loop_body *task)
{
    heft_share share = job->share;
    int64_t useful = HEFT_SIMD(packed_size)(&job->stack) / FLOATS_A_THREAD;
    share.threads = (int)heft_clamp(useful, 1, share.threads);
    int64_t panels = job->stack.groups * heft_ceil_div(job->stack.first.columns, job->width);
    heft_parallel_for(share, panels, task, job);
}

static void pack_one_panel(void *argument, int64_t index, int worker)
{
    (void)worker;
    const packing_job *job = argument;
    heft_matrix columns;
    heft_panel to = find_panel(job, index, &columns);
    job->stack.format->pack(&job->stack, columns, to);
}

void HEFT_SIMD(pack_stack)(const heft_matrix_stack *stack, int width, heft_share share, float *to)
{
    for_each_panel(&(packing_job){*stack, width, share, to}, pack_one_panel);
}

/* ---- The inverse ---- */

static void unpack_rows(const float *from, int64_t width, heft_matrix to)
{
    if (to.column_stride == 1) {
        for (int64_t k = 0; k < to.depth; k++)
            memcpy((char *)address(&to, k, 0), from + k * width, (size_t)to.columns * sizeof *from);
        return;
    }
    for (int64_t column = 0; column < to.columns; column++)
        for (int64_t k = 0; k < to.depth; k++)
            memcpy((char *)address(&to, k, column), from + k * width + column, sizeof(float));
}

static void unpack_one_panel(void *argument, int64_t index, int worker)
{
    (void)worker;
    const packing_job *job = argument;
    heft_matrix columns;
    const heft_panel from = find_panel(job, index, &columns);
    float rows[PANEL_CHUNK * TILE_MAX_COLUMNS];
    for (int64_t first = 0; first < from.depth; first += PANEL_CHUNK) {
        const int64_t end = heft_min(first + PANEL_CHUNK, from.depth);
        job->stack.format->expand(&from, first, end - first, rows);
        for (int64_t k = first; k < end;) {
            heft_matrix tap = heft_stack_tap(&job->stack, columns, k / columns.depth);
            heft_matrix to = heft_submatrix(tap, k % columns.depth,
                                            heft_min(end - k, UNPACKED_ROWS), 0, from.width);
            unpack_rows(rows + (k - first) * from.width, from.width, to);
            k += to.depth;
        }
    }
}

static void restore_stack(const heft_inverse *inverse)
{
    packing_job job = *(const packing_job *)inverse->argument;
    for_each_panel(&job, unpack_one_panel);
}

void HEFT_SIMD(drop_stack)(const heft_site *site, heft_weights *weights, const heft_array *source,
                           const heft_matrix_stack *stack, int width, const void *packed)
{
    int64_t floats = stack->groups * heft_stack_depth(stack) * stack->first.columns;
    bool is_whole_source = stack->first.data == source->data &&
                           (size_t)floats * sizeof(float) == heft_array_bytes(source);
    if (!stack->format->expand || !is_whole_source)
        return;
    packing_job job = {*stack, width, site->share, (float *)packed};
    heft_drop_original(weights,
                       &(heft_inverse){*source, {packed}, restore_stack, &job, sizeof job});
}

/* ---- Constants ---- */

static void fill_panels(const heft_packing *packing, void *packed)
{
    const packing_job *job = packing->argument;
    HEFT_SIMD(pack_stack)(&job->stack, job->width, job->share, packed);
}

heft_status HEFT_SIMD(prepare_panels)(heft_site *site, heft_weights *weights, const char *name,
                                      const heft_array *source, const heft_matrix_stack *stack,
                                      int width)
{
    packing_job job = {*stack, width, site->share};
    heft_packing packing = {
        .source = source,
        .format = name,
        .numbers = {VEC_WIDTH, width, stack->groups, stack->format->id},
        .bytes = (size_t)HEFT_SIMD(packed_size)(stack) * sizeof(float),
        .fill = fill_panels,
        .argument = &job,
    };
    HEFT_TRY(heft_pack(weights, &packing, &site->prepared.packed[0], site->call.error));
    HEFT_SIMD(drop_stack)(site, weights, source, stack, width, site->prepared.packed[0]);
    return HEFT_OK;
}
