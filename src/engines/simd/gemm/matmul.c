/* MatMul and heft.MatMul. A constant matrix B is packed once; any other B is read where it lies. */
#include "ops/linalg/matmul.h"

#include "engines/simd/gemm/exact_formats.h"
#include "engines/simd/gemm/formats/bf16.h"
#include "graph/walk.h"

/* B's last matrix. A vector is one column. */
static heft_matrix matrix_of(const heft_array *b)
{
    if (b->rank == 1)
        return (heft_matrix){b->data, b->dims[0], 1, b->strides[0], 1};
    int row = b->rank - 2;
    return (heft_matrix){b->data, b->dims[row], b->dims[row + 1], b->strides[row],
                         b->strides[row + 1]};
}

static bool packs_b(const heft_site *site)
{
    const heft_array *b = heft_constant_input(site, HEFT_MATMUL_B);
    return b && heft_dims_product(b, 0, b->rank - 2) == 1;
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

static void describe_batch(const heft_call *call, heft_product *product)
{
    const heft_array *a = call->inputs[HEFT_MATMUL_A];
    const heft_array *b = call->inputs[HEFT_MATMUL_B];
    int rank = (int)heft_max(heft_max(a->rank, b->rank), 2);
    int64_t c_stride = product->rows * product->columns;
    product->batch_rank = rank - 2;
    for (int axis = rank - 3; axis >= 0; axis--) {
        product->batch[axis] = (heft_batch_axis){
            .count = call->outputs[0]->dims[axis],
            .a = heft_broadcast_stride(a, rank, axis),
            .b = heft_broadcast_stride(b, rank, axis),
            .c = c_stride,
        };
        c_stride *= product->batch[axis].count;
    }
    fold_batch_into_rows(product);
}

/* Returns the floats of scratch that the product needs. */
static int64_t describe(const heft_site *site, const heft_format *format, heft_product *product)
{
    const heft_matmul_params *params = site->call.params;
    const heft_array *a = site->call.inputs[HEFT_MATMUL_A];
    heft_matrix b = matrix_of(site->call.inputs[HEFT_MATMUL_B]);
    *product = (heft_product){
        .format = format,
        .rows = a->rank > 1 ? a->dims[a->rank - 2] : 1,
        .columns = b.columns,
        .c_stride = b.columns,
        .epilogue = heft_epilogue_for(site, params->epilogue.alpha, params->epilogue.activation),
        .map = heft_evenly_spaced_rows(a->rank > 1 ? a->strides[a->rank - 2] : 0),
        .tap_depth = heft_places(site->narrows, b.depth),
        .taps = {1, 1},
        .may_pack_a = true,
        .rounds_a = site->narrows,
        .b_packed = packs_b(site),
        .b_depth_stride = b.depth_stride,
        .b_column_stride = b.column_stride,
    };
    describe_batch(&site->call, product);
    return HEFT_SIMD(block_product)(product, site);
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
    if (!site->narrows)
        return HEFT_SIMD(prepare_exact_panels)(site, weights, "simd.matrix_panels", b, stack);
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
    };
    HEFT_SIMD(run_product)(product, &operands, site->share);
    return HEFT_OK;
}

#define FIELDS                                                                                     \
    .engine = "simd", .flushes_denormals = true,                                                   \
    .signatures = HEFT_SIGNATURES({HEFT_OPS("MatMul", "heft.MatMul"), .input = HEFT_F32}),         \
    .input_layout = input_layout, .estimate = estimate, .knobs = {PRODUCT_KNOB_NAMES},             \
    .tunings = list_tunings, .prepare = prepare, .state_size = sizeof(heft_product), .bind = bind, \
    .run = run

const heft_kernel HEFT_SIMD(matmul) = {FIELDS, .name = "matmul", .version = 2};

const heft_kernel HEFT_SIMD(matmul_bf16) = {FIELDS, .name = "matmul_bf16", .version = 2,
                                            .narrows = true, .rejects = bf16_rejects};
