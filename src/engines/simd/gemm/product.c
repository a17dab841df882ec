#include "engines/simd/gemm/product.h"

#include "engines/simd/gemm/formats/bf16.h"

/* Packing B repays its cost when more rows than this use it. */
enum {
    FEW_ROWS = 16
};

typedef struct pass {
    const heft_product *product;
    const heft_operands *operands;
    int64_t start; /* in the depth */
    int64_t depth;
    heft_epilogue epilogue;
    int span_count;
    heft_row_piece spans[PRODUCT_MAX_SPANS];
    heft_row_map rounded_map;
    int64_t packed_blocks[HEFT_MAX_THREADS]; /* which block of A each worker holds, or -1 */
} pass;

static void list_spans(pass *self)
{
    const heft_product *product = self->product;
    int64_t end = self->start + self->depth;
    self->span_count = 0;
    if (product->taps[0] * product->taps[1] == 1) {
        int64_t start = product->rounds_a ? 0 : self->start;
        if (self->depth > 0)
            self->spans[self->span_count++] = (heft_row_piece){start, self->depth};
        return;
    }
    for (int64_t k = self->start; k < end;) {
        int64_t tap = k / product->tap_depth;
        int64_t within = k % product->tap_depth;
        int64_t offset = tap / product->taps[1] * product->tap_strides[0] +
                         tap % product->taps[1] * product->tap_strides[1];
        int64_t length = heft_min(product->tap_depth - within, end - k);
        self->spans[self->span_count++] = (heft_row_piece){offset + within, length};
        k += length;
    }
}

/* Where each operand of one product of the batch starts. */
static heft_batch_axis batch_offsets(const heft_product *product, int64_t index)
{
    heft_batch_axis offsets = {0};
    for (int i = product->batch_rank - 1; i >= 0 && index > 0; i--) {
        const heft_batch_axis *axis = &product->batch[i];
        int64_t position = index % axis->count;
        index /= axis->count;
        offsets.a += position * axis->a;
        offsets.b += position * axis->b;
        offsets.c += position * axis->c;
        offsets.bias += position * axis->bias;
    }
    return offsets;
}

static int64_t padded_width(const heft_product *product, int64_t column)
{
    int64_t left = heft_round_up(product->columns - column, VEC_WIDTH);
    return heft_min(product->blocking.panel_width, left);
}

static const float *packed_panel(const heft_product *product, const float *b, int64_t column,
                                 int64_t k)
{
    return b + column * heft_product_depth(product) + k * padded_width(product, column);
}

/* The panel that this thread will most likely want after the one at `column`. */
static const float *next_panel(const pass *self, const float *b, int64_t column)
{
    const heft_product *product = self->product;
    column += product->blocking.panel_width;
    if (column < product->columns)
        return packed_panel(product, b, column, self->start);
    int64_t next_pass = self->start + self->depth;
    bool last_block = product->blocking.row_blocks <= product->blocking.threads;
    bool moves_on = last_block && next_pass < heft_product_depth(product);
    return packed_panel(product, b, 0, moves_on ? next_pass : self->start);
}

static void use_packed_panel(const pass *self, int64_t offset, int64_t column, heft_strip *strip)
{
    const float *b = self->operands->b + offset;
    strip->b = packed_panel(self->product, b, column, self->start);
    strip->b_stride = padded_width(self->product, column);
    strip->next_b = next_panel(self, b, column);
    strip->waits_for_b = heft_waits_for_b(self->product->rows);
}

static void use_plain_panel(const pass *self, int64_t offset, int64_t column, int worker,
                            heft_strip *strip)
{
    const heft_product *product = self->product;
    heft_matrix b = {(const char *)self->operands->b, heft_product_depth(product), product->columns,
                     product->b_depth_stride, product->b_column_stride};
    b = heft_submatrix(heft_matrix_moved(b, offset), self->start, self->depth, column,
                       strip->columns);
    if (strip->rows <= FEW_ROWS && b.column_stride == 1 && b.columns % VEC_WIDTH == 0) {
        strip->b = (const float *)b.data;
        strip->b_stride = b.depth_stride;
        return;
    }
    const heft_blocking *blocking = &product->blocking;
    float *panel = self->operands->scratch + worker * blocking->pass_depth * blocking->panel_width;
    HEFT_SIMD(pack_panel)(&b, panel);
    strip->b = panel;
    strip->b_stride = padded_width(product, column);
}

/* Points the strip at the worker's rounded copy of its rows, which are those of this block. */
static void use_rounded_rows(pass *self, int64_t block, int worker, heft_strip *strip)
{
    const int64_t stride = self->rounded_map.row_stride;
    float *copy = self->operands->scratch + worker * self->product->blocking.block_rows * stride;
    for (int64_t done = 0; self->packed_blocks[worker] != block && done < strip->rows;) {
        heft_row_cursor at = heft_seek_row(strip->map, strip->first_row + done);
        heft_rounding line = {
            .from = strip->a + at.offset + 2 * self->start,
            .from_stride = strip->map->row_stride,
            .to = copy + done * stride,
            .to_stride = stride,
            .rows = heft_min(strip->rows - done, strip->map->line_rows - at.row),
            .length = 2 * self->depth,
        };
        HEFT_SIMD(round_rows)(line);
        done += line.rows;
    }
    self->packed_blocks[worker] = block;
    strip->a = copy;
    strip->map = &self->rounded_map;
    strip->first_row = 0;
}

static void multiply_block(void *argument, int64_t index, int worker)
{
    pass *self = argument;
    const heft_product *product = self->product;
    const heft_blocking *blocking = &product->blocking;
    const heft_operands *operands = self->operands;
    int64_t column = index % blocking->column_blocks * blocking->block_columns;
    int64_t end = heft_min(column + blocking->block_columns, product->columns);
    index /= blocking->column_blocks;
    int64_t row = index % blocking->row_blocks * blocking->block_rows;
    heft_batch_axis offsets = batch_offsets(product, index / blocking->row_blocks);

    heft_strip strip = {
        .a = heft_addend_at(operands->a, offsets.a),
        .map = &product->map,
        .first_row = row,
        .rows = (int)heft_min(blocking->block_rows, product->rows - row),
        .spans = self->spans,
        .span_count = self->span_count,
        .c_stride = product->c_stride,
        .epilogue = &self->epilogue,
        .fetch_c = blocking->c_is_large,
    };
    if (product->rounds_a)
        use_rounded_rows(self, index, worker, &strip);
    if (product->is_bf16) {
        strip.reading = READ_PAIRS;
    } else if (blocking->streams_b) {
        strip.reading = READ_B_IN_STREAMS;
    } else if (blocking->packs_a) {
        strip.reading = self->packed_blocks[worker] == index ? READ_PACKED_A : READ_AND_PACK_A;
        strip.packed_a = operands->scratch + worker * heft_packed_block_size(blocking);
    }
    /* The first pass takes in the bias and the residual, and the others add to its result. */
    const float *bias = self->start == 0 ? operands->bias : NULL;
    const float *residual = self->start == 0 ? operands->residual : operands->c;
    for (; column < end; column += blocking->panel_width) {
        int64_t c_offset = offsets.c + row * product->c_stride + column;
        strip.columns = (int)heft_min(blocking->panel_width, end - column);
        strip.c = operands->c + c_offset;
        strip.residual = heft_addend_at(residual, c_offset);
        strip.bias = heft_addend_at(bias, offsets.bias + column);
        if (self->depth > 0 && product->b_packed)
            use_packed_panel(self, offsets.b, column, &strip);
        else if (self->depth > 0)
            use_plain_panel(self, offsets.b, column, worker, &strip);
        HEFT_SIMD(multiply_strip)(&strip);
        if (strip.reading == READ_AND_PACK_A && strip.b_stride == TILE_MAX_COLUMNS) {
            strip.reading = READ_PACKED_A;
            self->packed_blocks[worker] = index;
        }
    }
}

void HEFT_SIMD(run_product)(const heft_product *product, const heft_operands *operands,
                            heft_share share)
{
    const heft_blocking *blocking = &product->blocking;
    int64_t depth = heft_product_depth(product);
    int64_t tasks = heft_product_batches(product) * blocking->row_blocks * blocking->column_blocks;
    share.threads = blocking->threads;

    pass self; /* only the spans and workers in use are initialised */
    self.product = product;
    self.operands = operands;
    self.rounded_map = heft_evenly_spaced_rows(heft_rounded_stride(blocking));
    self.start = 0;
    do {
        self.depth = heft_min(blocking->pass_depth, depth - self.start);
        self.epilogue = product->epilogue;
        if (self.start + self.depth < depth)
            self.epilogue = heft_epilogue_make(product->epilogue.alpha, (heft_activation){0});
        list_spans(&self);
        for (int worker = 0; worker < share.threads; worker++)
            self.packed_blocks[worker] = -1;
        heft_parallel_for(share, tasks, multiply_block, &self);
        self.start += self.depth;
    } while (self.start < depth);
}
