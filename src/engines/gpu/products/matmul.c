/* MatMul and heft.MatMul. A constant matrix B is packed once; all else is read where it lies. */
#include "engines/gpu/products/matmul.h"

#include "engines/gpu/products/kernels.h"
#include "graph/walk.h"
#include "ops/linalg/matmul.h"

_Static_assert(HEFT_GPU_BATCH_AXES == HEFT_MAX_RANK - 2, "a batch may have every other axis");

enum {
    MOST_FEW_ROWS = 16
};

/* Adds the axis outside those that the batch has. */
static void add_batch_axis(heft_gpu_product_params *params, heft_gpu_batch_axis axis)
{
    if (axis.count == 1)
        return;
    if (params->batch_rank == 0) {
        bool continues_rows = params->rows == 1 || axis.a == (int64_t)params->rows * params->a_row;
        if (axis.b == 0 && continues_rows) {
            params->a_row = params->rows == 1 ? axis.a : params->a_row;
            params->rows *= axis.count;
            return;
        }
    } else {
        heft_gpu_batch_axis *inner = &params->batch[params->batch_rank - 1];
        int64_t count = inner->count;
        if (axis.a == count * inner->a && axis.b == count * inner->b) {
            inner->count *= axis.count;
            return;
        }
    }
    params->batch[params->batch_rank++] = axis;
}

heft_gpu_product_params heft_gpu_describe_matmul(const heft_call *call, const heft_array *a,
                                                 const heft_array *b)
{
    heft_gpu_product_params params = {
        .rows = a->rank > 1 ? (int32_t)a->dims[a->rank - 2] : 1,
        .columns = b->rank > 1 ? (int32_t)b->dims[b->rank - 1] : 1,
        .depth = (int32_t)a->dims[a->rank - 1],
        .a_row = a->rank > 1 ? heft_gpu_stride(a, a->rank - 2) : 0,
        .a_depth = heft_gpu_stride(a, a->rank - 1),
        .b_depth = heft_gpu_stride(b, (int)heft_max(b->rank - 2, 0)),
        .b_column = b->rank > 1 ? heft_gpu_stride(b, b->rank - 1) : 0,
        .epilogue = heft_gpu_epilogue_of(call),
    };
    int rank = (int)heft_max(a->rank, b->rank);
    for (int axis = rank - 3; axis >= 0; axis--)
        add_batch_axis(&params, (heft_gpu_batch_axis){
                                    .count = (int32_t)call->outputs[0]->dims[axis],
                                    .a = (int32_t)heft_broadcast_stride(a, rank, axis),
                                    .b = (int32_t)heft_broadcast_stride(b, rank, axis),
                                });
    params.y_row = params.columns;
    params.y_batch = params.rows * params.columns;
    return params;
}

static bool packs_b(const heft_site *site)
{
    const heft_array *b = heft_constant_input(site, HEFT_MATMUL_B);
    return b && b->rank >= 2 && heft_dims_product(b, 0, b->rank - 2) == 1 &&
           heft_array_count(b) > 0;
}

/* Packed, B's rows are contiguous and start on whole quads. */
static heft_array b_as_read(const heft_site *site)
{
    heft_array b = *site->call.inputs[HEFT_MATMUL_B];
    if (packs_b(site)) {
        heft_make_dense(&b);
        b.strides[b.rank - 2] = heft_round_up(b.dims[b.rank - 1], 4);
    }
    return b;
}

static heft_gpu_product describe(const heft_site *site, heft_gpu_product_form form)
{
    heft_array b = b_as_read(site);
    heft_gpu_product product = {
        .form = form,
        .params = heft_gpu_describe_matmul(&site->call, site->call.inputs[HEFT_MATMUL_A], &b),
    };
    product.bias_length = product.params.columns;
    return product;
}

static heft_layout input_layout(const heft_site *site, int input)
{
    if (input == HEFT_MATMUL_B && packs_b(site))
        return HEFT_PACKED;
    return input <= HEFT_MATMUL_B ? HEFT_STRIDED : HEFT_PLAIN;
}

static heft_status prepare(heft_site *site, heft_weights *weights, heft_gpu_product_form form)
{
    heft_gpu_product product = describe(site, form);
    HEFT_TRY(heft_gpu_product_prepare(site, &product));
    if (!packs_b(site))
        return HEFT_OK;
    heft_array b = b_as_read(site);
    return heft_gpu_pack_weights(site, weights, "gpu.matrix", &b,
                                 b.dims[b.rank - 2] * b.strides[b.rank - 2]);
}

/* The form has had its effect by now, in the choice of a tile. */
static heft_status bind(heft_site *site)
{
    HEFT_TRY(heft_gpu_check_view(site, HEFT_MATMUL_A));
    if (!packs_b(site))
        HEFT_TRY(heft_gpu_check_view(site, HEFT_MATMUL_B));
    heft_gpu_product *product = site->state;
    *product = describe(site, HEFT_GPU_MATRICES);
    site->scratch_bytes = heft_gpu_product_bind(site, product);
    return HEFT_OK;
}

static const char *const ops[] = {"MatMul", "heft.MatMul", NULL};

/* ---- In square tiles ---- */

static const char *tiled_rejects(const heft_site *site)
{
    const char *reason = heft_gpu_operands_reject(site);
    return reason ? reason : heft_gpu_product_rejects(site, HEFT_GPU_MATRICES);
}

static double tiled_estimate(const heft_site *site)
{
    heft_gpu_product product = describe(site, HEFT_GPU_MATRICES);
    return heft_gpu_product_estimate(site, &product);
}

static int tiled_tunings(const heft_site *site, heft_tuning tunings[HEFT_MAX_TUNINGS])
{
    heft_gpu_product product = describe(site, HEFT_GPU_MATRICES);
    return heft_gpu_product_tunings(site, &product, tunings);
}

static heft_status tiled_prepare(heft_site *site, heft_weights *weights)
{
    return prepare(site, weights, HEFT_GPU_MATRICES);
}

const heft_kernel heft_gpu_matmul = {
    .engine = "gpu",
    .name = "matmul",
    .version = 1,
    .signatures = HEFT_SIGNATURES({ops, .input = HEFT_F32}),
    .rejects = tiled_rejects,
    .input_layout = input_layout,
    .estimate = tiled_estimate,
    .knobs = {HEFT_GPU_PRODUCT_KNOBS},
    .tunings = tiled_tunings,
    .prepare = tiled_prepare,
    .release = heft_gpu_product_release,
    .state_size = sizeof(heft_gpu_product),
    .bind = bind,
    .run = heft_gpu_product_run,
};

/* ---- With few rows ---- */

static const char *vector_rejects(const heft_site *site)
{
    const heft_array *a = site->call.inputs[HEFT_MATMUL_A];
    if (a->rank > 1 && a->dims[a->rank - 2] > MOST_FEW_ROWS)
        return "it is for 16 rows or fewer";
    const char *reason = heft_gpu_operands_reject(site);
    return reason ? reason : heft_gpu_product_rejects(site, HEFT_GPU_FEW_ROWS);
}

static double vector_estimate(const heft_site *site)
{
    heft_gpu_product product = describe(site, HEFT_GPU_FEW_ROWS);
    return heft_gpu_product_estimate(site, &product);
}

static int vector_tunings(const heft_site *site, heft_tuning tunings[HEFT_MAX_TUNINGS])
{
    heft_gpu_product product = describe(site, HEFT_GPU_FEW_ROWS);
    return heft_gpu_product_tunings(site, &product, tunings);
}

static heft_status vector_prepare(heft_site *site, heft_weights *weights)
{
    return prepare(site, weights, HEFT_GPU_FEW_ROWS);
}

const heft_kernel heft_gpu_matmul_vector = {
    .engine = "gpu",
    .name = "matmul_vector",
    .version = 1,
    .signatures = HEFT_SIGNATURES({ops, .input = HEFT_F32}),
    .rejects = vector_rejects,
    .input_layout = input_layout,
    .estimate = vector_estimate,
    .knobs = {HEFT_GPU_PRODUCT_KNOBS},
    .tunings = vector_tunings,
    .prepare = vector_prepare,
    .release = heft_gpu_product_release,
    .state_size = sizeof(heft_gpu_product),
    .bind = bind,
    .run = heft_gpu_product_run,
};
