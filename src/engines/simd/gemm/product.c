#include "engines/simd/gemm/product.h"

#include <assert.h>

typedef struct pass {
    const heft_product *product;
    const heft_operands *operands;
    int64_t start; /* in the depth */
    int64_t depth;
    int64_t tasks;
    heft_epilogue epilogue;
    int span_count;
    heft_row_piece spans[PRODUCT_MAX_SPANS];
    int64_t staged_blocks[HEFT_MAX_THREADS]; /* which block of A each worker holds, or -1 */
} pass;

static void list_spans(pass *self)
{
    const heft_product *product = self->product;
    int64_t end = self->start + self->depth;
    self->span_count = 0;
    if (product->taps[0] * product->taps[1] == 1) {
        if (self->depth > 0)
            self->spans[self->span_count++] = (heft_row_piece){self->start, self->depth};
        return;
    }
    for (int64_t k = self->start; k < end;) {
        int64_t tap = k / product->tap_depth;
        int64_t within = k % product->tap_depth;
        int64_t offset = tap / product->taps[1] * product->tap_strides[0] +
                         tap % product->taps[1] * product->tap_strides[1];
        int64_t length = heft_min(product->tap_depth - within, end - k);
        assert(self->span_count < PRODUCT_MAX_SPANS);
        self->spans[self->span_count++] = (heft_row_piece){offset + within, length};
        k += length;
    }
}

heft_batch_axis HEFT_SIMD(batch_offsets)(const heft_product *product, int64_t index)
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

/* Moves the block to the panel at `column`. Formats of integers have no C of floats. */
static void seek_panel(heft_block *block, const heft_batch_axis *offsets, int64_t column)
{
    const heft_product *product = block->product;
    const heft_operands *operands = block->operands;
    heft_strip *strip = &block->strip;
    const int64_t c_offset = offsets->c + strip->first_row * product->c_stride + column;
    const bool is_first_pass = block->start == 0;
    block->column = column;
    strip->columns = (int)heft_min(product->blocking.panel_width, product->columns - column);
    strip->c = operands->c ? operands->c + c_offset : NULL;
    strip->residual = is_first_pass ? heft_addend_at(operands->residual, c_offset) : strip->c;
    strip->bias = is_first_pass ? heft_addend_at(operands->bias, offsets->bias + column) : NULL;
}

static void apply_gate(const heft_strip *strip, const float *gate)
{
    for (int64_t at = 0; at < strip->rows * strip->c_stride; at += strip->c_stride) {
        for (int64_t i = at, left = strip->columns; left > 0; i += VEC_WIDTH, left -= VEC_WIDTH)
            vec_store_up_to(strip->c + i,
                            vec_load_up_to(strip->c + i, left) * vec_load_up_to(gate + i, left),
                            left);
    }
}

static void multiply_block(pass *self, int64_t task, int worker)
{
    const heft_product *product = self->product;
    const heft_format *format = product->blocking.format;
    const heft_blocking *blocking = &product->blocking;
    const heft_operands *operands = self->operands;
    const int64_t first_column = task % blocking->column_blocks * blocking->block_columns;
    const int64_t end = heft_min(first_column + blocking->block_columns, product->columns);
    const int64_t index = task / blocking->column_blocks;
    const int64_t row = index % blocking->row_blocks * blocking->block_rows;
    const int64_t batch = index / blocking->row_blocks;
    const heft_batch_axis offsets = HEFT_SIMD(batch_offsets)(product, batch);

    heft_block block = {
        .product = product,
        .operands = operands,
        .batch = batch,
        .b = heft_addend_at(operands->b, offsets.b),
        .start = self->start,
        .depth = self->depth,
        .scratch =
            blocking->worker_floats ? operands->scratch + worker * blocking->worker_floats : NULL,
        .is_staged = self->staged_blocks[worker] == index,
        .strip =
            {
                .format = format,
                .a = heft_addend_at(operands->a, offsets.a),
                .map = &product->map,
                .first_row = row,
                .rows = (int)heft_min(blocking->block_rows, product->rows - row),
                .spans = self->spans,
                .span_count = self->span_count,
                .c_stride = product->c_stride,
                .epilogue = &self->epilogue,
                .fetch_c = blocking->c_is_large,
            },
    };
    if (format->stage && !block.is_staged) {
        seek_panel(&block, &offsets, first_column);
        format->stage(&block);
        block.is_staged = true;
    }
    for (int64_t column = first_column; column < end; column += blocking->panel_width) {
        seek_panel(&block, &offsets, column);
        format->multiply(&block);
        if (operands->gate && self->start + self->depth == heft_product_depth(product))
            apply_gate(&block.strip, operands->gate + row * product->c_stride + column);
    }
    /* The workers' entries share a line of the cache, so only a change is written. */
    if (block.is_staged && self->staged_blocks[worker] != index)
        self->staged_blocks[worker] = index;
}

static void multiply_blocks(void *argument, int64_t index, int worker)
{
    pass *self = argument;
    const int64_t together = self->product->blocking.tasks_together;
    const int64_t end = heft_min((index + 1) * together, self->tasks);
    for (int64_t task = index * together; task < end; task++)
        multiply_block(self, task, worker);
}

void HEFT_SIMD(run_product)(const heft_product *product, const heft_operands *operands,
                            heft_share share)
{
    const heft_blocking *blocking = &product->blocking;
    int64_t depth = heft_product_depth(product);
    assert(operands->scratch || blocking->worker_floats == 0);
    share.threads = blocking->threads;

    pass self; /* only the spans and workers in use are initialised */
    self.product = product;
    self.operands = operands;
    self.tasks = heft_product_tasks(product);
    self.start = 0;
    do {
        self.depth = heft_min(blocking->pass_depth, depth - self.start);
        self.epilogue = product->epilogue;
        if (self.start + self.depth < depth)
            self.epilogue = heft_epilogue_make(product->epilogue.alpha, (heft_activation){0});
        list_spans(&self);
        for (int worker = 0; worker < share.threads; worker++)
            self.staged_blocks[worker] = -1;
        heft_parallel_for(share, heft_ceil_div(self.tasks, blocking->tasks_together),
                          multiply_blocks, &self);
        self.start += self.depth;
    } while (self.start < depth);
}
