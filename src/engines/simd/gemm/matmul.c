/* MatMul and heft.MatMul. A constant matrix B is packed once, unless it is very narrow; any other B
 * is read where it lies. */
#include "engines/simd/gemm/matmul.h"

#include "engines/simd/gemm/exact_formats.h"
#include "engines/simd/gemm/formats/bf16.h"
#include "engines/simd/gemm/formats/inner.h"
#include "engines/simd/gemm/typed_lanes.h"
#include "graph/walk.h"
#include "ops/linalg/matmul.h"

/* B's last matrix. A vector is one column. */
static heft_matrix matrix_of(const heft_array *b)
{
    const int words = heft_element_words(b->type);
    const int row = (int)heft_max(b->rank - 2, 0);
    const int64_t columns = b->rank > 1 ? b->dims[row + 1] : 1;
    return (heft_matrix){
        .data = b->data,
        .depth = b->dims[row],
        .columns = columns * words,
        .depth_stride = b->strides[row] * words,
        .column_stride = b->rank > 1 ? b->strides[row + 1] : 1,
        .has_pairs = words == 2,
    };
}

static bool packs_b(const heft_site *site)
{
    const heft_array *b = heft_constant_input(site, HEFT_MATMUL_B);
    if (!b || heft_dims_product(b, 0, b->rank - 2) != 1)
        return false;
    const heft_matrix matrix = matrix_of(b);
    return site->narrows || !HEFT_SIMD(is_narrow_b)(b->type, matrix.depth, matrix.columns);
}

/* Makes rows of the innermost axes of the batch, while they share B and continue A's rows. */
static void fold_batch_into_rows(heft_product *product)
{
    for (; product->batch_rank > 0; product->batch_rank--) {
        const heft_batch_axis *axis = &product->batch[product->batch_rank - 1];
        if (axis->count == 1)
            continue;
        if (axis->b != 0)
            return;
        if (product->rows == 1)
            product->map.row_stride = axis->a;
        else if (axis->a != product->rows * product->map.row_stride)
            return;
        product->rows *= axis->count;
    }
}

static int64_t batch_length(const heft_array *array, int rank, int axis)
{
    const int own_axis = axis - (rank - array->rank);
    return own_axis < 0 ? 1 : array->dims[own_axis];
}

static void describe_batch(const heft_array *a, const heft_array *b, heft_product *product)
{
    const int words = heft_element_words(a->type);
    int rank = (int)heft_max(heft_max(a->rank, b->rank), 2);
    int64_t c_stride = product->rows * product->columns;
    product->batch_rank = rank - 2;
    for (int axis = rank - 3; axis >= 0; axis--) {
        product->batch[axis] = (heft_batch_axis){
            .count = heft_max(batch_length(a, rank, axis), batch_length(b, rank, axis)),
            .a = heft_broadcast_stride(a, rank, axis) * words,
            .b = heft_broadcast_stride(b, rank, axis) * words,
            .c = c_stride,
        };
        c_stride *= product->batch[axis].count;
    }
    fold_batch_into_rows(product);
}

static const heft_format *panel_format(heft_type type)
{
    switch (type) {
    case HEFT_FLOAT64:
        return &HEFT_SIMD(f64);
    case HEFT_INT32:
        return &HEFT_SIMD(i32);
    case HEFT_INT64:
        return &HEFT_SIMD(i64);
    default:
        return &HEFT_SIMD(f32);
    }
}

heft_product HEFT_SIMD(describe_matmul)(const heft_array *a, const heft_array *b)
{
    const heft_matrix matrix = matrix_of(b);
    const int64_t row_stride = a->rank > 1 ? a->strides[a->rank - 2] : 0;
    heft_product product = {
        .type = a->type,
        .rows = a->rank > 1 ? a->dims[a->rank - 2] : 1,
        .columns = matrix.columns,
        .c_stride = matrix.columns,
        .map = heft_evenly_spaced_rows(row_stride * heft_element_words(a->type)),
        .tap_depth = matrix.depth,
        .taps = {1, 1},
        .b_depth_stride = matrix.depth_stride,
        .b_column_stride = matrix.column_stride,
    };
    describe_batch(a, b, &product);
    bool is_inner = HEFT_SIMD(suits_inner_products)(&product);
    product.format = is_inner ? &HEFT_SIMD(inner) : panel_format(a->type);
    return product;
}

/* `floats` is the format of a packed B of float32. Returns the floats of scratch that the product
 * needs. */
static int64_t describe(const heft_site *site, const heft_format *floats, heft_product *product)
{
    const heft_matmul_params *params = site->call.params;
    const heft_array *a = site->call.inputs[HEFT_MATMUL_A];
    *product = HEFT_SIMD(describe_matmul)(a, site->call.inputs[HEFT_MATMUL_B]);
    product->epilogue =
        heft_epilogue_for(site, params->epilogue.alpha, params->epilogue.activation);
    if (packs_b(site)) {
        product->format = a->type == HEFT_FLOAT32 ? floats : panel_format(a->type);
        product->b_packed = true;
        product->may_pack_a = a->type == HEFT_FLOAT32;
        product->rounds_a = site->narrows;
        product->tap_depth = heft_places(site->narrows, product->tap_depth);
    }
    return HEFT_SIMD(block_product)(product, site);
}

static const char *typed_rejects(const heft_site *site)
{
    const heft_matmul_params *params = site->call.params;
    return params->epilogue.activation.kind == HEFT_ACT_NONE ? NULL : "it has an activation";
}

static const char *bf16_rejects(const heft_site *site)
{
    if (!packs_b(site))
        return "the weights are not one constant matrix";
    int64_t depth = matrix_of(site->call.inputs[HEFT_MATMUL_B]).depth;
    if (depth == 0 || depth % 2 != 0)
        return "the depth is odd, or nothing";
    return HEFT_SIMD(bfloats_reject)(site);
}

static heft_layout input_layout(const heft_site *site, int input)
{
    if (input == HEFT_MATMUL_B)
        return packs_b(site) ? HEFT_PACKED : HEFT_STRIDED;
    return input == HEFT_MATMUL_A ? HEFT_ROWS : HEFT_PLAIN;
}

static double estimate(const heft_site *site)
{
    heft_product product;
    describe(site, heft_float_format(site->narrows), &product);
    return HEFT_SIMD(estimate_product)(&product);
}

static int list_tunings(const heft_site *site, heft_tuning tunings[HEFT_MAX_TUNINGS])
{
    heft_product product;
    describe(site, heft_float_format(site->narrows), &product);
    return HEFT_SIMD(product_tunings)(&product, tunings);
}

static heft_status prepare(heft_site *site, heft_weights *weights)
{
    if (!packs_b(site))
        return HEFT_OK;
    const heft_array *b = heft_constant_input(site, HEFT_MATMUL_B);
    heft_matrix_stack stack = {.first = matrix_of(b),
                               .groups = 1,
                               .taps = {1, 1},
                               .format = heft_float_format(site->narrows)};
    if (b->type == HEFT_FLOAT32 && !site->narrows)
        return HEFT_SIMD(prepare_exact_panels)(site, weights, "simd.matrix_panels", b, stack, true);
    int vectors = site->tuning.knobs[PRODUCT_KNOB_VECTORS];
    int width = HEFT_SIMD(panel_width)(stack.first.columns, vectors);
    return HEFT_SIMD(prepare_panels)(site, weights, "simd.matrix_panels", b, &stack, width);
}

static heft_status bind(heft_site *site)
{
    const heft_format *format = site->narrows ? &HEFT_SIMD(bf16) : HEFT_SIMD(exact_format)(site);
    site->scratch_bytes = (size_t)describe(site, format, site->state) * sizeof(float);
    return HEFT_OK;
}

static heft_status run(const heft_site *site)
{
    const heft_call *call = &site->call;
    const heft_product *product = site->state;
    heft_operands operands = {
        .a = call->inputs[HEFT_MATMUL_A]->data,
        .b = product->b_packed ? site->prepared.packed[0] : call->inputs[HEFT_MATMUL_B]->data,
        .bias = heft_addend(call, HEFT_MATMUL_BIAS),
        .residual = heft_addend(call, HEFT_MATMUL_RESIDUAL),
        .c = call->outputs[0]->data,
        .scratch = site->scratch,
        .details = HEFT_SIMD(exact_details)(site),
    };
    HEFT_SIMD(run_product)(product, &operands, site->share);
    return HEFT_OK;
}

#define FIELDS(types)                                                                              \
    .engine = "simd",                                                                              \
    .signatures = HEFT_SIGNATURES({HEFT_OPS("MatMul", "heft.MatMul"), .input = (types)}),          \
    .input_layout = input_layout, .estimate = estimate, .knobs = {PRODUCT_KNOB_NAMES},             \
    .tunings = list_tunings, .prepare = prepare, .state_size = sizeof(heft_product), .bind = bind, \
    .run = run

const heft_kernel HEFT_SIMD(matmul) = {
    FIELDS(HEFT_F32),
    .name = "matmul",
    .version = 3,
    .flushes_denormals = true,
};

const heft_kernel HEFT_SIMD(matmul_bf16) = {
    FIELDS(HEFT_F32), .name = "matmul_bf16",     .version = 2,
    .narrows = true,  .flushes_denormals = true, .rejects = bf16_rejects,
};

const heft_kernel HEFT_SIMD(matmul_typed) = {
    FIELDS(HEFT_F64 | HEFT_I32 | HEFT_I64),
    .name = "matmul_typed",
    .version = 1,
    .rejects = typed_rejects,
};
