/* com.microsoft.GatherBlockQuantized(data, indices, scales, zeros?): a Gather from a table that is
 * quantised in blocks. An index out of range gives zeros. */
#include <inttypes.h>

#include "ops/families.h"
#include "ops/quantized/matmul_nbits.h"

enum {
    INPUT_DATA,
    INPUT_INDICES,
    INPUT_SCALES,
    INPUT_ZEROS
};

typedef struct gather_params {
    int64_t gather_axis;
    int64_t quantize_axis;
    int64_t block_size; /* 0 for the whole axis */
    int bits;           /* of the levels that fill the bytes of the last axis; or 0 */
} gather_params;

static heft_status parse(const heft_node *node, void *memory, heft_error *error)
{
    gather_params *params = memory;
    const heft_type type = node->inputs[INPUT_DATA]->type;
    const bool is_float = heft_type_is(type, HEFT_FLOATS);
    const int64_t bits = heft_attr_int(node, "bits", 4);
    params->gather_axis = heft_attr_int(node, "gather_axis", 0);
    params->quantize_axis = heft_attr_int(node, "quantize_axis", 1);
    params->block_size = heft_attr_int(node, "block_size", 128);
    if (params->block_size < (is_float ? 0 : 1))
        return heft_fail(error, HEFT_BAD_MODEL, "block_size is %" PRId64 "; expected 16 or more",
                         params->block_size);
    if (type == HEFT_UINT8 && bits != 2 && bits != 4 && bits != 8)
        return heft_fail(error, HEFT_BAD_MODEL, "bits is %" PRId64 "; expected 2, 4 or 8", bits);
    params->bits = type == HEFT_UINT8 ? (int)bits : 0;
    return HEFT_OK;
}

static heft_status types(const heft_node *node, heft_error *error)
{
    if (!heft_type_is(node->inputs[INPUT_INDICES]->type, HEFT_INTEGERS) ||
        !heft_type_is(node->inputs[INPUT_SCALES]->type, HEFT_FLOATS))
        return heft_fail(error, HEFT_BAD_MODEL, "expected integer indices and real scales");
    heft_set_output_type(node, 0, node->inputs[INPUT_SCALES]->type);
    return HEFT_OK;
}

typedef struct table {
    heft_array levels; /* the data's shape, once unpacked */
    int gather_axis;
    int quantize_axis;
    int64_t block_size;
    int per_byte;
} table;

static heft_status check_scales(const heft_call *call, const table *self)
{
    heft_array blocks = self->levels;
    blocks.dims[self->quantize_axis] =
        heft_ceil_div(blocks.dims[self->quantize_axis], self->block_size);
    const heft_array *scales = call->inputs[INPUT_SCALES];
    HEFT_TRY(heft_expect_rank(call, INPUT_SCALES, blocks.rank, blocks.rank));
    for (int axis = 0; axis < blocks.rank; axis++)
        if (scales->dims[axis] == 1 && axis != self->quantize_axis)
            blocks.dims[axis] = 1;
    HEFT_TRY(heft_expect_shape(call, INPUT_SCALES, blocks.rank, blocks.dims));
    blocks.dims[blocks.rank - 1] = heft_ceil_div(blocks.dims[blocks.rank - 1], self->per_byte);
    return heft_expect_shape(call, INPUT_ZEROS, blocks.rank, blocks.dims);
}

static heft_status open_table(const heft_call *call, table *self)
{
    const gather_params *params = call->params;
    HEFT_TRY(heft_expect_rank(call, INPUT_DATA, 1, HEFT_MAX_RANK));
    *self = (table){*call->inputs[INPUT_DATA], .per_byte = params->bits ? 8 / params->bits : 1};
    const int rank = self->levels.rank;
    self->levels.dims[rank - 1] *= self->per_byte;
    HEFT_TRY(heft_check_axis(call, params->gather_axis, rank, &self->gather_axis));
    HEFT_TRY(heft_check_axis(call, params->quantize_axis, rank, &self->quantize_axis));
    const int64_t length = heft_max(self->levels.dims[self->quantize_axis], 1);
    self->block_size = params->block_size ? heft_min(params->block_size, length) : length;
    return check_scales(call, self);
}

static heft_status infer(const heft_call *call)
{
    table self;
    HEFT_TRY(open_table(call, &self));
    const heft_array *indices = call->inputs[INPUT_INDICES];
    HEFT_TRY(heft_check_rank(call, self.levels.rank - 1 + indices->rank));
    heft_array *y = call->outputs[0];
    y->rank = 0;
    for (int axis = 0; axis < self.levels.rank; axis++) {
        if (axis != self.gather_axis)
            y->dims[y->rank++] = self.levels.dims[axis];
        for (int i = 0; axis == self.gather_axis && i < indices->rank; i++)
            y->dims[y->rank++] = indices->dims[i];
    }
    return HEFT_OK;
}

static double level_at(const heft_array *array, int bits, int64_t index)
{
    return bits ? heft_packed_level(array->data, bits, index) : heft_get(array, index);
}

/* The scale and the zero point of the level at this index. */
static void find_block(const heft_call *call, const table *self, int64_t index, double *scale,
                       double *zero)
{
    const gather_params *params = call->params;
    const heft_array *scales = call->inputs[INPUT_SCALES];
    const heft_array *zeros = heft_input(call, INPUT_ZEROS);
    int64_t block = 0;
    for (int axis = scales->rank - 1; axis >= 0; index /= self->levels.dims[axis--]) {
        const int64_t size = axis == self->quantize_axis ? self->block_size : 1;
        if (scales->dims[axis] > 1)
            block += index % self->levels.dims[axis] / size * scales->strides[axis];
    }
    *scale = heft_get(scales, block);
    *zero = params->bits ? 1 << (params->bits - 1) : 0;
    /* Each row of zero points starts a byte. */
    const int64_t row = scales->dims[scales->rank - 1];
    if (zeros)
        *zero = level_at(zeros, params->bits,
                         block / row * heft_round_up(row, self->per_byte) + block % row);
}

/* The usual case, in a form that is vectorised. */
static void widen_nibbles(const uint8_t *restrict bytes, int64_t count, float zero, float scale,
                          float *restrict y)
{
    for (int64_t i = 0; i < count; i++) {
        y[2 * i] = ((float)(bytes[i] & 15) - zero) * scale;
        y[2 * i + 1] = ((float)(bytes[i] >> 4) - zero) * scale;
    }
}

/* Writes `count` elements, of which the first is at `from` among the levels. */
static void dequantize(const heft_call *call, const table *self, int64_t from, int64_t to,
                       int64_t count)
{
    const int bits = ((const gather_params *)call->params)->bits;
    const int last = self->levels.rank - 1;
    const int64_t row = self->levels.dims[last];
    const int64_t size = self->quantize_axis == last ? self->block_size : 1;
    for (const int64_t end = from + count; from < end;) {
        double scale;
        double zero;
        find_block(call, self, from, &scale, &zero);
        const int64_t run = heft_min(size - from % row % size, row - from % row);
        const int64_t stop = heft_min(from + run, end);
        if (bits == 4 && call->outputs[0]->type == HEFT_FLOAT32 && from % 2 == 0) {
            const int64_t bytes = (stop - from) / 2;
            widen_nibbles((const uint8_t *)call->inputs[INPUT_DATA]->data + from / 2, bytes,
                          (float)zero, (float)scale, (float *)call->outputs[0]->data + to);
            from += 2 * bytes;
            to += 2 * bytes;
        }
        for (; from < stop; from++)
            heft_put(call->outputs[0], to++,
                     (level_at(call->inputs[INPUT_DATA], bits, from) - zero) * scale);
    }
}

typedef struct gathering {
    const heft_call *call;
    table table;
    int64_t inner;
} gathering;

static void gather_slices(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const gathering *self = argument;
    const heft_array *indices = self->call->inputs[INPUT_INDICES];
    const int64_t count = heft_array_count(indices);
    const int64_t length = self->table.levels.dims[self->table.gather_axis];
    for (int64_t slice = first; slice < end; slice++) {
        const int64_t index = heft_get_int(indices, slice % count);
        const int64_t to = slice * self->inner;
        if (index < -length || index >= length) {
            for (int64_t i = 0; i < self->inner; i++)
                heft_put(self->call->outputs[0], to + i, 0);
            continue;
        }
        const int64_t row = slice / count * length + (index < 0 ? index + length : index);
        dequantize(self->call, &self->table, row * self->inner, to, self->inner);
    }
}

static heft_status reference(const heft_call *call)
{
    const int64_t element_cost = 16;
    gathering self = {call};
    HEFT_TRY(open_table(call, &self.table));
    const heft_array *levels = &self.table.levels;
    self.inner = heft_dims_product(levels, self.table.gather_axis + 1, levels->rank);
    heft_parallel_ranges(call->share, heft_array_count(call->outputs[0]) / self.inner,
                         self.inner * element_cost, gather_slices, &self);
    return HEFT_OK;
}

const heft_op heft_gather_block_ops[] = {
    {"com.microsoft.GatherBlockQuantized",
     {3, 4},
     {1, 1},
     .flags = HEFT_OP_PICKS | HEFT_OP_THREADED,
     .same_type = HEFT_BIT(INPUT_DATA) | HEFT_BIT(INPUT_ZEROS),
     .attributes = {.integer = "bits block_size gather_axis quantize_axis"},
     .params_size = sizeof(gather_params),
     .parse = parse,
     .types = types,
     .infer = infer,
     .reference = reference},
    {NULL},
};
