#include "engines/simd/gemm/epilogue.h"

#include "ops/quantized/integer_product.h"

heft_epilogue_args HEFT_SIMD(integer_epilogue)(const heft_call *call, int64_t stride)
{
    const heft_array *residual = heft_input(call, HEFT_INTEGER_RESIDUAL);
    const heft_conv_params *params = call->params;
    heft_epilogue epilogue = heft_epilogue_make(1, params->epilogue.activation);
    epilogue.keeps_denormals = true;
    return (heft_epilogue_args){
        .factor = (float)heft_scalar_input(call, HEFT_INTEGER_X_SCALE, 1),
        .column_factors = heft_addend(call, HEFT_INTEGER_W_SCALE),
        .bias = heft_addend(call, HEFT_INTEGER_BIAS),
        .middle = heft_levels_at(call, HEFT_INTEGER_MIDDLE_SCALE),
        .residual = residual ? residual->data : NULL,
        .residual_levels = heft_levels_at(call, HEFT_INTEGER_RESIDUAL_SCALE),
        .epilogue = epilogue,
        .output_levels = heft_levels_at(call, HEFT_INTEGER_Y_SCALE),
        .output = call->outputs[0]->data,
        .stride = stride,
    };
}

static float within_levels(heft_levels levels, float real)
{
    return fminf(fmaxf(real / levels.scale, heft_lowest_step(levels)), heft_highest_step(levels));
}

static void scale_columns(const heft_epilogue_args *finish, float unit, float *factors,
                          float *addends)
{
    for (int64_t i = 0; i < finish->stride; i += VEC_WIDTH) {
        int64_t left = finish->stride - i;
        vec_store(factors + i,
                  finish->factor * vec_load_up_to(finish->column_factors + i, left) / unit);
        vec_store(addends + i,
                  finish->bias ? vec_load_up_to(finish->bias + i, left) / unit : vec_zero());
    }
}

void HEFT_SIMD(bind_epilogue)(const heft_epilogue_args *finish, float *memory,
                              heft_bound_epilogue *finisher)
{
    const heft_epilogue epilogue = finish->epilogue;
    const heft_levels levels = finish->output_levels;
    const heft_type residual = finish->residual ? finish->residual_levels.type : HEFT_NO_TYPE;
    const bool to_levels = levels.type && epilogue.after_store.kind == HEFT_ACT_NONE;
    const float unit = to_levels ? levels.scale : 1;
    float *addends = memory + heft_epilogue_memory(finish->stride) / 2;
    *finisher = (heft_bound_epilogue){
        .given = *finish,
        .form = {finish->sums_are_floats, finish->row_factors, finish->middle.type,
                 finish->residual && !residual, residual, residual == HEFT_INT8, to_levels},
        .factors = memory,
        .addends = addends,
        .middle_factor = finish->middle.scale / unit,
        .residual_factor = finish->residual_levels.scale / unit,
        .residual_addend = (float)-(finish->residual_levels.zero + heft_sign_flip(residual)),
        .low = to_levels ? within_levels(levels, epilogue.low) : epilogue.low,
        .high = to_levels ? within_levels(levels, epilogue.high) : epilogue.high,
    };
    if (finish->middle.type) {
        finisher->middle_low = heft_lowest_step(finish->middle);
        finisher->middle_high = heft_highest_step(finish->middle);
    }
    if (finish->column_factors)
        scale_columns(finish, finish->middle.type ? finish->middle.scale : unit, memory, addends);
}

void HEFT_SIMD(fetch_residual)(const heft_epilogue_args *finish, const heft_sum_block *block)
{
    const int64_t size = finish->residual_levels.type ? 1 : sizeof(float);
    for (int64_t row = block->row; finish->residual && row < block->row + block->rows; row++) {
        const char *from =
            (const char *)finish->residual + (row * finish->stride + block->column) * size;
        for (int64_t i = 0; i < block->columns * size; i += VEC_LINE_BYTES)
            vec_prefetch_l2(from + i);
    }
}

/* Where a block's results go. */
typedef struct destination {
    char *data;
    int64_t stride; /* in bytes */
} destination;

/* The stages for some vectors from `column` on. */
VEC_INLINE heft_epilogue_stages stages_of(heft_epilogue_form form, int vectors,
                                          const heft_bound_epilogue *self, int64_t column,
                                          int64_t last_lanes)
{
    const int64_t residual_size = form.level_residual ? 1 : sizeof(float);
    heft_epilogue_stages by = {
        .form = form,
        .scales = true,
        .clips = true,
        .last_lanes = last_lanes,
        .row_factors = self->given.row_factors,
        .middle_low = self->middle_low,
        .middle_high = self->middle_high,
        .middle_factor = self->middle_factor,
        .stride = self->given.stride,
        .residual_factor = self->residual_factor,
        .residual_addend = self->residual_addend,
        .low = self->low,
        .high = self->high,
    };
    if (form.float_residual || form.level_residual)
        by.residual = (const char *)self->given.residual + column * residual_size;
    VEC_UNROLL
    for (int v = 0; v < vectors; v++) {
        by.factors[v] = vec_load(self->factors + column + v * VEC_WIDTH);
        by.addends[v] = vec_load(self->addends + column + v * VEC_WIDTH);
    }
    return by;
}

/* Takes some vectors of each row, from column `first` of the block, with `left` columns to go. */
VEC_INLINE void finish_columns(heft_epilogue_form form, int vectors,
                               const heft_bound_epilogue *self, const heft_sum_block *block,
                               destination to, int64_t first, int64_t left)
{
    const heft_epilogue_stages by = stages_of(form, vectors, self, block->column + first, left);
    const heft_levels levels = self->given.output_levels;
    const int64_t sum_stride = block->stride;
    const int32_t *sums = (const int32_t *)block->sums + first;
    to.data += first * (form.to_levels ? 1 : (int64_t)sizeof(float));
    for (int64_t row = block->row, end = row + block->rows; row < end; row++) {
        heft_sum_row results;
        VEC_UNROLL
        for (int v = 0; v < vectors; v++) {
            ivec bits = ivec_load(sums + v * VEC_WIDTH);
            results[v] = form.float_sums ? (vec)bits : vec_from_ints(bits);
        }
        heft_apply_epilogue(&by, row, 1, vectors, &results);
        if (form.to_levels)
            store_steps(levels, (uint8_t *)to.data, results, vectors, left);
        else
            vec_store_up_to((float *)to.data, results[0], left);
        sums += sum_stride;
        to.data += to.stride;
    }
}

/* The common forms get loops of their own. False unless the epilogue has this one. */
VEC_INLINE bool finish_as(heft_epilogue_form form, const heft_bound_epilogue *self,
                          const heft_sum_block *block, destination to)
{
    if (memcmp(&form, &self->form, sizeof form) != 0)
        return false;
    int64_t first = 0;
    if (form.to_levels) {
        for (; first + BYTE_VECTORS * VEC_WIDTH <= block->columns;
             first += BYTE_VECTORS * VEC_WIDTH)
            finish_columns(form, BYTE_VECTORS, self, block, to, first, VEC_WIDTH);
        for (; first + 2 * VEC_WIDTH <= block->columns; first += 2 * VEC_WIDTH)
            finish_columns(form, 2, self, block, to, first, VEC_WIDTH);
    }
    for (; first + VEC_WIDTH <= block->columns; first += VEC_WIDTH)
        finish_columns(form, 1, self, block, to, first, VEC_WIDTH);
    return true;
}

static void scale_block(const heft_bound_epilogue *self, const heft_sum_block *block,
                        destination to)
{
    typedef heft_epilogue_form form;
    bool done = finish_as((form){.to_levels = true}, self, block, to) ||
                finish_as((form){.float_sums = true, .to_levels = true}, self, block, to) ||
                finish_as((form){.middle = true, .level_residual = true, .to_levels = true}, self,
                          block, to) ||
                finish_as((form){0}, self, block, to) ||
                finish_as((form){.row_factors = true}, self, block, to) ||
                finish_as((form){.row_factors = true, .float_residual = true}, self, block, to) ||
                finish_as((form){.float_residual = true}, self, block, to);
    int64_t first = done ? block->columns - block->columns % VEC_WIDTH : 0;
    for (; first < block->columns; first += VEC_WIDTH)
        finish_columns(self->form, 1, self, block, to, first, block->columns - first);
}

static void store_sums(const heft_epilogue_args *self, const heft_sum_block *block)
{
    for (int64_t row = 0; row < block->rows; row++) {
        int32_t *to = (int32_t *)self->output + (block->row + row) * self->stride + block->column;
        memcpy(to, (int32_t *)block->sums + row * block->stride,
               (size_t)block->columns * sizeof *to);
    }
}

static void finish_as_floats(const heft_bound_epilogue *self, const heft_sum_block *block,
                             float *to, int64_t stride)
{
    scale_block(self, block, (destination){(char *)to, stride * (int64_t)sizeof(float)});
    heft_epilogue_after_store(&self->given.epilogue, to, block->rows, block->columns, stride);
}

static void quantize_block(const heft_epilogue_args *self, const heft_sum_block *block, uint8_t *to)
{
    const float *from = block->sums;
    for (int64_t row = 0; row < block->rows; row++, from += block->stride, to += self->stride)
        HEFT_SIMD(quantize_run)(self->output_levels, from, to, block->columns);
}

void HEFT_SIMD(finish_block)(const heft_bound_epilogue *finisher, const heft_sum_block *block)
{
    const heft_epilogue_args *given = &finisher->given;
    const int64_t start = block->row * given->stride + block->column;
    if (!given->column_factors) {
        store_sums(given, block);
    } else if (finisher->form.to_levels) {
        scale_block(finisher, block, (destination){(char *)given->output + start, given->stride});
    } else if (!given->output_levels.type) {
        finish_as_floats(finisher, block, (float *)given->output + start, given->stride);
    } else {
        finish_as_floats(finisher, block, block->sums, block->stride);
        quantize_block(given, block, (uint8_t *)given->output + start);
    }
}
