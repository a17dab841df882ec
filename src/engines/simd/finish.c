#include "engines/simd/finish.h"

#include "ops/integer_product.h"

heft_finish HEFT_SIMD(integer_finish)(const heft_call *call, int64_t stride)
{
    const heft_array *residual = heft_input(call, HEFT_INTEGER_RESIDUAL);
    return (heft_finish){
        .factor = (float)heft_scalar_input(call, HEFT_INTEGER_X_SCALE, 1),
        .column_factors = heft_addend(call, HEFT_INTEGER_W_SCALE),
        .bias = heft_addend(call, HEFT_INTEGER_BIAS),
        .middle = heft_levels_at(call, HEFT_INTEGER_MIDDLE_SCALE),
        .residual = residual ? residual->data : NULL,
        .residual_levels = heft_levels_at(call, HEFT_INTEGER_RESIDUAL_SCALE),
        .activation = ((const heft_conv_params *)call->params)->activation,
        .output_levels = heft_levels_at(call, HEFT_INTEGER_Y_SCALE),
        .output = call->outputs[0]->data,
        .stride = stride,
    };
}

static float within_levels(heft_levels levels, float real)
{
    return fminf(fmaxf(real / levels.scale, heft_lowest_step(levels)), heft_highest_step(levels));
}

static void scale_columns(const heft_finish *finish, float unit, float *factors, float *addends)
{
    for (int64_t i = 0; i < finish->stride; i += VEC_WIDTH) {
        int64_t left = finish->stride - i;
        vec_store(factors + i,
                  finish->factor * vec_load_up_to(finish->column_factors + i, left) / unit);
        vec_store(addends + i,
                  finish->bias ? vec_load_up_to(finish->bias + i, left) / unit : vec_zero());
    }
}

void HEFT_SIMD(ready_finisher)(const heft_finish *finish, float *memory, heft_finisher *finisher)
{
    const heft_epilogue epilogue = heft_epilogue_make(1, finish->activation);
    const heft_levels levels = finish->output_levels;
    const heft_type residual = finish->residual ? finish->residual_levels.type : HEFT_NO_TYPE;
    const bool to_levels = levels.type && epilogue.after_store.kind == HEFT_ACT_NONE;
    const float unit = to_levels ? levels.scale : 1;
    float *addends = memory + heft_finisher_memory(finish->stride) / 2;
    *finisher = (heft_finisher){
        .given = *finish,
        .form = {finish->sums_are_floats, finish->row_factors, finish->middle.type,
                 finish->residual && !residual, residual, residual == HEFT_INT8, to_levels},
        .after_store = epilogue.after_store,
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

void HEFT_SIMD(fetch_residual)(const heft_finish *finish, const heft_sum_block *block)
{
    const int64_t size = finish->residual_levels.type ? 1 : sizeof(float);
    const int64_t cache_line = 64;
    for (int64_t row = block->row; finish->residual && row < block->row + block->rows; row++) {
        const char *from =
            (const char *)finish->residual + (row * finish->stride + block->column) * size;
        for (int64_t i = 0; i < block->columns * size; i += cache_line)
            vec_prefetch_l2(from + i);
    }
}

/* Where a block's results go. */
typedef struct destination {
    char *data;
    int64_t stride; /* in bytes */
} destination;

VEC_INLINE void finish_columns(heft_finish_form form, const heft_finisher *self,
                               const heft_sum_block *block, destination to, int64_t first,
                               int64_t left)
{
    const int64_t column = block->column + first;
    const vec factor = vec_load(self->factors + column);
    const vec addend = vec_load(self->addends + column);
    const vec middle_low = vec_broadcast(self->middle_low);
    const vec middle_high = vec_broadcast(self->middle_high);
    const vec middle_factor = vec_broadcast(self->middle_factor);
    const vec residual_factor = vec_broadcast(self->residual_factor);
    const vec residual_addend = vec_broadcast(self->residual_addend);
    const vec low = vec_broadcast(self->low);
    const vec high = vec_broadcast(self->high);
    const int32_t zero = self->given.output_levels.zero;

    /* Copies, since a store of bytes could alias the originals. */
    const void *residual = self->given.residual;
    const float *row_factors = self->given.row_factors;
    const int64_t stride = self->given.stride;
    const int64_t sum_stride = block->stride;
    const int32_t *sums = (const int32_t *)block->sums + first;
    to.data += first * (form.to_levels ? 1 : (int64_t)sizeof(float));
    for (int64_t row = block->row, end = row + block->rows; row < end; row++) {
        const int64_t at = row * stride + column;
        vec v = form.float_sums ? (vec)ivec_load(sums) : vec_from_ints(ivec_load(sums));
        v = vec_fma(form.row_factors ? v * row_factors[row] : v, factor, addend);
        if (form.middle)
            v = vec_round(vec_saturate(v, middle_low, middle_high)) * middle_factor;
        if (form.float_residual)
            v = vec_fma(vec_load_up_to((const float *)residual + at, left), residual_factor, v);
        if (form.level_residual) {
            ivec levels = ivec_load_bytes((const uint8_t *)residual + at, left);
            levels = form.signed_residual ? levels ^ heft_sign_flip(HEFT_INT8) : levels;
            v = vec_fma(vec_from_ints(levels) + residual_addend, residual_factor, v);
        }
        if (form.to_levels)
            ivec_store_bytes((uint8_t *)to.data, ivec_nearest(vec_saturate(v, low, high)) + zero,
                             left);
        else
            vec_store_up_to((float *)to.data, vec_clip(v, low, high), left);
        sums += sum_stride;
        to.data += to.stride;
    }
}

/* The common forms get loops of their own. False unless the finisher has this one. */
VEC_INLINE bool finish_as(heft_finish_form form, const heft_finisher *self,
                          const heft_sum_block *block, destination to)
{
    if (memcmp(&form, &self->form, sizeof form) != 0)
        return false;
    for (int64_t first = 0; first + VEC_WIDTH <= block->columns; first += VEC_WIDTH)
        finish_columns(form, self, block, to, first, VEC_WIDTH);
    return true;
}

static void scale_block(const heft_finisher *self, const heft_sum_block *block, destination to)
{
    typedef heft_finish_form form;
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
        finish_columns(self->form, self, block, to, first, block->columns - first);
}

static void store_sums(const heft_finish *self, const heft_sum_block *block)
{
    for (int64_t row = 0; row < block->rows; row++) {
        int32_t *to = (int32_t *)self->output + (block->row + row) * self->stride + block->column;
        memcpy(to, (int32_t *)block->sums + row * block->stride,
               (size_t)block->columns * sizeof *to);
    }
}

static void finish_as_floats(const heft_finisher *self, const heft_sum_block *block, float *to,
                             int64_t stride)
{
    scale_block(self, block, (destination){(char *)to, stride * (int64_t)sizeof(float)});
    if (self->after_store.kind != HEFT_ACT_NONE)
        HEFT_SIMD(activate)(self->after_store, to, to, block->rows, block->columns, stride);
}

static void quantize_block(const heft_finish *self, const heft_sum_block *block, uint8_t *to)
{
    const float *from = block->sums;
    for (int64_t row = 0; row < block->rows; row++, from += block->stride, to += self->stride)
        HEFT_SIMD(quantize_run)(self->output_levels, from, to, block->columns);
}

void HEFT_SIMD(finish_block)(const heft_finisher *finisher, const heft_sum_block *block)
{
    const heft_finish *given = &finisher->given;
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
