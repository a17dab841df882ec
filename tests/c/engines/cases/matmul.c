/* Matrix products of floats. */
#include <math.h>

#include "base/numbers/minifloat.h"
#include "engines/cases/cases.h"
#include "support/fused_case.h"

static void check_product(kernel_case *test)
{
    check_kernels(test, fmax(1e-5, test->target->sum_tolerance));
}

static void add_b(kernel_case *test, bool constant, int rank, const int64_t *dims)
{
    (constant ? case_constant : case_input)(test, HEFT_FLOAT32, rank, dims);
}

static void check_fused(uint64_t *random, int64_t rows, int64_t depth, int64_t columns,
                        bool constant)
{
    kernel_case test;
    case_start(&test, "heft.MatMul", random);
    case_input(&test, HEFT_FLOAT32, SHAPE(rows, depth));
    add_b(&test, constant, SHAPE(depth, columns));
    case_scale_weights(&test, depth);
    case_epilogue(&test, columns, SHAPE(rows, columns));
    heft_set_float(test.node, "alpha", heft_random_between(random, 0, 1) ? 1 : -0.5F);
    case_allow_bf16(&test);
    if (rows % 2)
        case_fit_bf16(&test);
    check_product(&test);
}

static void check_both_ways(uint64_t *random, int a_rank, const int64_t *a_dims, int b_rank,
                            const int64_t *b_dims)
{
    for (int constant = 0; constant < 2; constant++) {
        kernel_case test;
        case_start(&test, "MatMul", random);
        case_input(&test, HEFT_FLOAT32, a_rank, a_dims);
        add_b(&test, constant, b_rank, b_dims);
        case_allow_bf16(&test);
        check_product(&test);
    }
}

static void every_shape_of_tile(void)
{
    static const int64_t widths[] = {1, 4, 7, 8, 13, 16, 17, 32, 41, 48, 63, 64};
    uint64_t random = 1;
    for (int64_t rows = 1; rows <= 8; rows++)
        for (int i = 0; i < HEFT_COUNT(widths); i++)
            check_fused(&random, rows, heft_random_between(&random, 1, 20), widths[i],
                        heft_random_between(&random, 0, 1));
}

static void random_shapes(void)
{
    uint64_t random = 2;
    for (int i = 0; i < 24; i++) {
        int64_t rows = heft_random_between(&random, 1, 70);
        int64_t depth = heft_random_between(&random, 1, 50);
        check_fused(&random, rows, depth, heft_random_between(&random, 1, 150), i % 2);
    }
}

static void several_passes_and_blocks(void)
{
    uint64_t random = 3;
    for (int constant = 0; constant < 2; constant++) {
        check_fused(&random, 9, 1100, 35, constant);
        check_fused(&random, 1, 1300, 131, constant);
        check_fused(&random, 601, 9, 70, constant);
    }
}

/* Tiles of both heights, a narrow last panel, several blocks, and in one tuning two passes. */
static void many_rows_are_packed(void)
{
    uint64_t random = 7;
    check_fused(&random, 53, 272, 250, true);
    check_fused(&random, 149, 128, 200, true);
    check_fused(&random, 49, 130, 192, true);
}

/* The depths leave the last stream short. */
static void few_rows_stream_a_large_b(void)
{
    uint64_t random = 8;
    int64_t cache_floats = (int64_t)(heft_cpu_info()->l2_bytes / sizeof(float));
    for (int64_t rows = 1; rows <= 6; rows++) {
        int64_t depth = 200 + rows;
        check_fused(&random, rows, depth, cache_floats / 2 / depth + 70, true);
    }
}

/* Such weights are kept in 16 bits: widened by each height of tile, or expanded for more rows. */
static void large_weights_fit_16_bits(void)
{
    static const int64_t row_counts[] = {1, 2, 3, 4, 5, 6, 11, 50};
    uint64_t random = 10;
    int64_t cache_floats = (int64_t)(heft_cpu_info()->l2_bytes / sizeof(float));
    for (int i = 0; i < HEFT_COUNT(row_counts); i++) {
        const int64_t depth = i == 6 ? 1101 : 200 + i;
        const int64_t columns = cache_floats / 2 / depth + 70;
        kernel_case test;
        case_start(&test, "heft.MatMul", &random);
        case_input(&test, HEFT_FLOAT32, SHAPE(row_counts[i], depth));
        const heft_array *b = case_constant(&test, HEFT_FLOAT32, SHAPE(depth, columns));
        case_scale_weights(&test, depth);
        const heft_type type = i % 2 ? HEFT_FLOAT16 : HEFT_BFLOAT16;
        for (int64_t k = 0; k < depth * columns; k++)
            heft_put(
                b, k,
                heft_minifloat_decode(type, heft_minifloat_encode(type, heft_get(b, k), false)));
        case_epilogue(&test, columns, SHAPE(row_counts[i], columns));
        check_product(&test);
    }
}

static void bf16_fills_every_tile_and_several_passes(void)
{
    uint64_t random = 9;
    for (int64_t rows = 1; rows <= 8; rows++)
        for (int64_t columns = 3; columns < 64; columns += 16)
            check_fused(&random, rows, 2 * heft_random_between(&random, 1, 20), columns, true);
    check_fused(&random, 9, 2200, 35, true);
    check_both_ways(&random, SHAPE(2, 3, 5, 18), SHAPE(18, 33));
}

static void whole_and_ragged_quads(void)
{
    uint64_t random = 1;
    for (int i = 0; i < 16; i++) {
        int64_t unit = i % 4 < 2 ? 1 : 4; /* whole quads take the wide loads */
        int64_t rows = unit * pick(&random, 1, 150 / unit);
        int64_t depth = unit * pick(&random, 1, 70 / unit);
        check_fused(&random, rows, depth, unit * pick(&random, 1, 150 / unit), i % 2);
    }
    check_fused(&random, 257, 33, 131, true);
    check_fused(&random, 20, 1100, 36, false);
}

static void few_rows(void)
{
    uint64_t random = 2;
    for (int64_t rows = 1; rows <= 10; rows++) {
        int64_t unit = rows % 3 ? 1 : 4;
        int64_t depth = unit * pick(&random, 1, 300 / unit);
        check_fused(&random, rows, depth, unit * pick(&random, 1, 140 / unit), rows % 2);
    }
    check_fused(&random, 1, 1300, 131, true);
}

/* These two lie either side of the size at which test_clblast.c has CLBlast change its method. */
static void small_matrices(void)
{
    uint64_t random = 2;
    for (int i = 0; i < 10; i++) {
        int64_t rows = heft_random_between(&random, 1, 47);
        int64_t depth = heft_random_between(&random, 1, 47);
        check_fused(&random, rows, depth, heft_random_between(&random, 1, 47), i % 2);
    }
    check_fused(&random, 32, 32, 32, false);
    check_both_ways(&random, SHAPE(2, 3, 19, 17), SHAPE(2, 3, 17, 21));
    check_both_ways(&random, SHAPE(2, 3, 1, 17), SHAPE(17, 32));
    check_both_ways(&random, SHAPE(2, 1, 2, 1, 5, 9), SHAPE(3, 1, 2, 9, 6));
    check_both_ways(&random, SHAPE(37), SHAPE(2, 37, 18));
    check_both_ways(&random, SHAPE(3, 11, 37), SHAPE(37));
}

static void large_matrices(void)
{
    uint64_t random = 3;
    check_fused(&random, 67, 53, 130, true);
    check_fused(&random, 129, 70, 49, false);
    /* Whole tiles, for which CLBlast skips copies. */
    check_both_ways(&random, SHAPE(2, 1, 128, 64), SHAPE(2, 64, 128));
}

/* An input of rank 1 to 3, by one constant matrix. */
static void check_layer(uint64_t *random, int64_t most_rows, int64_t depth, int64_t columns,
                        float alpha, bool fits_bf16)
{
    heft_array shape = {.rank = (int)pick(random, 1, 3)};
    for (int axis = 0; axis < shape.rank - 1; axis++)
        shape.dims[axis] = pick(random, 1, shape.rank == 2 ? most_rows : 9);

    kernel_case test;
    case_start(&test, "heft.MatMul", random);
    heft_set_float(test.node, "alpha", alpha);
    shape.dims[shape.rank - 1] = depth;
    case_input(&test, HEFT_FLOAT32, shape.rank, shape.dims);
    case_constant(&test, HEFT_FLOAT32, SHAPE(depth, columns));
    case_scale_weights(&test, depth);
    shape.dims[shape.rank - 1] = columns;
    case_epilogue(&test, columns, shape.rank, shape.dims);
    if (fits_bf16)
        case_fit_bf16(&test);
    check_product(&test);
}

static void constant_weights(void)
{
    uint64_t random = 4;
    for (int i = 0; i < 30; i++) {
        int64_t depth = i % 10 == 9 ? 1100 : pick(&random, 1, 70);
        int64_t columns = pick(&random, 1, i % 3 ? 70 : 300);
        check_layer(&random, 150, depth, columns, i % 4 ? 1 : -0.3F, i % 2);
    }
}

static void short_constant_weights(void)
{
    uint64_t random = 1;
    for (int i = 0; i < 20; i++) {
        int64_t depth = i % 10 == 9 ? 1100 : pick(&random, 1, 70);
        int64_t columns = pick(&random, 1, 90);
        check_layer(&random, 40, depth, columns, i % 4 ? 1 : -0.3F, false);
    }
}

static void batches_broadcast(void)
{
    uint64_t random = 4;
    check_both_ways(&random, SHAPE(2, 3, 19, 17), SHAPE(2, 3, 17, 21));
    check_both_ways(&random, SHAPE(2, 3, 5, 17), SHAPE(17, 33));
    check_both_ways(&random, SHAPE(2, 3, 1, 17), SHAPE(1, 1, 17, 32));
    check_both_ways(&random, SHAPE(2, 3, 5, 17), SHAPE(2, 1, 17, 16));
    check_both_ways(&random, SHAPE(2, 1, 5, 9), SHAPE(3, 9, 6));
    check_both_ways(&random, SHAPE(2, 3, 5, 72), SHAPE(2, 1, 72, 16));
    check_both_ways(&random, SHAPE(2, 1, 2, 1, 5, 9), SHAPE(3, 1, 2, 9, 6));
    check_both_ways(&random, SHAPE(5, 9), SHAPE(2, 3, 9, 6));
}

static void batches_with_epilogues(void)
{
    uint64_t random = 5;
    for (int i = 0; i < 30; i++) {
        int64_t rows = i % 5 ? pick(&random, 1, 70) : 1;
        int64_t depth = i % 7 ? pick(&random, 1, 40) : 1;
        int64_t columns = i % 4 ? pick(&random, 1, 90) : 1;
        int64_t a[] = {2, i % 2 ? 3 : 1, rows, depth};
        int64_t b[] = {1, 3, depth, columns};
        int skipped = (int)pick(&random, 0, 1);

        kernel_case test;
        case_start(&test, "heft.MatMul", &random);
        heft_set_float(test.node, "alpha", i % 3 ? 1 : 0.125F);
        case_input(&test, HEFT_FLOAT32, 4, a);
        (i % 6 ? case_input : case_constant)(&test, HEFT_FLOAT32, 4 - skipped, b + skipped);
        case_scale_weights(&test, depth);
        case_epilogue(&test, columns, SHAPE(2, 3, rows, columns));
        check_product(&test);
    }
}

static void every_way_to_broadcast(void)
{
    uint64_t random = 2;
    for (int bits = 0; bits < 16; bits++) {
        int64_t rows = bits % 5 ? heft_random_between(&random, 1, 20) : 1;
        int64_t depth = bits % 7 ? heft_random_between(&random, 1, 20) : 1;
        int64_t columns = bits % 6 ? heft_random_between(&random, 1, 70) : 1;
        int64_t a[] = {bits & 1 ? 2 : 1, bits & 2 ? 3 : 1, rows, depth};
        int64_t b[] = {bits & 4 ? 2 : 1, bits & 8 ? 3 : 1, depth, columns};

        kernel_case test;
        case_start(&test, "heft.MatMul", &random);
        case_input(&test, HEFT_FLOAT32, 4, a);
        case_input(&test, HEFT_FLOAT32, 4, b);
        case_scale_weights(&test, depth);
        case_epilogue(&test, columns,
                      SHAPE(heft_max(a[0], b[0]), heft_max(a[1], b[1]), rows, columns));
        check_product(&test);
    }
}

static void vectors(void)
{
    uint64_t random = 5;
    check_both_ways(&random, SHAPE(37), SHAPE(37));
    check_both_ways(&random, SHAPE(37), SHAPE(2, 37, 18));
    check_both_ways(&random, SHAPE(3, 11, 37), SHAPE(37));
    check_both_ways(&random, SHAPE(3, 11, 36), SHAPE(36));
    const int64_t a[] = {3, 5, 19};
    const int64_t b[] = {3, 19, 7};
    for (int a_rank = 1; a_rank <= 3; a_rank++)
        for (int b_rank = 1; b_rank <= 3; b_rank++)
            check_both_ways(&random, a_rank, a + 3 - a_rank, b_rank, b_rank == 3 ? b : b + 1);
}

static void no_depth_leaves_the_epilogue(void)
{
    uint64_t random = 6;
    for (int i = 0; i < 6; i++)
        check_fused(&random, 7, 0, 70, i % 2);
    check_both_ways(&random, SHAPE(2, 3, 0), SHAPE(2, 0, 5));
}

static void every_activation(void)
{
    uint64_t random = 6;
    for (heft_activation_kind kind = HEFT_ACT_RELU; kind <= HEFT_ACT_GELU_TANH; kind++) {
        kernel_case test;
        case_start(&test, "heft.MatMul", &random);
        case_input(&test, HEFT_FLOAT32, SHAPE(9, 20));
        case_constant(&test, HEFT_FLOAT32, SHAPE(20, 30));
        heft_activation_attach(test.node, (heft_activation){kind, 0.125F, 0.75F});
        check_product(&test);
    }
}

static void check_typed(uint64_t *random, heft_type type, int64_t rows, int64_t depth,
                        int64_t columns)
{
    const bool is_fused = pick(random, 0, 2) > 0;
    const int64_t batches = pick(random, 1, 2);
    kernel_case test;
    case_start(&test, is_fused ? "heft.MatMul" : "MatMul", random);
    case_input(&test, type, SHAPE(batches, rows, depth));
    if (pick(random, 0, 1))
        case_input(&test, type, SHAPE(batches, depth, columns));
    else
        case_constant(&test, type, SHAPE(depth, columns));
    if (heft_type_is(type, HEFT_FLOATS))
        case_scale_weights(&test, depth);
    else /* so that sums wrap */
        for (int64_t i = 0; i < depth * columns; i++)
            heft_put_int(&test.inputs[1], i, pick(random, 0, INT32_MAX) * INT32_MAX);
    if (is_fused) {
        case_constant(&test, type, SHAPE(columns));
        case_input(&test, type, SHAPE(batches, rows, columns));
        heft_set_float(test.node, "alpha", heft_type_is(type, HEFT_FLOATS) ? -0.3F : 1);
    }
    check_kernels(&test, type == HEFT_FLOAT32 ? 1e-5 : type == HEFT_FLOAT64 ? 1e-13 : 0);
}

static void doubles_and_integers(void)
{
    static const heft_type types[] = {HEFT_FLOAT64, HEFT_INT32, HEFT_INT64};
    uint64_t random = 11;
    for (int t = 0; t < HEFT_COUNT(types); t++) {
        for (int64_t columns = 1; columns < 75; columns += 7)
            check_typed(&random, types[t], pick(&random, 1, 21), pick(&random, 0, 30), columns);
        check_typed(&random, types[t], 9, 1100, 19);
    }
}

static void narrow_matrices(void)
{
    static const heft_type types[] = {HEFT_FLOAT32, HEFT_FLOAT64, HEFT_INT32, HEFT_INT64};
    uint64_t random = 12;
    for (int t = 0; t < HEFT_COUNT(types); t++) {
        for (int64_t columns = 1; columns <= 6; columns++)
            check_typed(&random, types[t], pick(&random, 1, 40), pick(&random, 16, 200), columns);
        check_typed(&random, types[t], 5, 4200, 2);
    }
    for (int64_t rows = 1; rows < 40; rows += 3)
        check_fused(&random, rows, pick(&random, 50, 99), 1 + rows % 2, rows % 4 < 2);
}

/* A large diagonal, with its rows out of order, keeps the result well conditioned. */
static void determinants(void)
{
    uint64_t random = 31;
    for (int i = 0; i < 20; i++) {
        const int64_t size = 1 + i;
        const int64_t count = i % 3 ? 1 : 50;
        kernel_case test;
        case_start(&test, "Det", &random);
        const heft_array *x =
            case_input(&test, i % 2 ? HEFT_FLOAT32 : HEFT_FLOAT64, SHAPE(count, size, size));
        for (int64_t row = 0; row < count * size; row++)
            heft_put(x, row * size + (row + 1) % size, 2 * (double)size);
        check_kernels(&test, i % 2 ? 1e-7 : 1e-13);
    }
}

/* Large enough to be paired, with rows and columns among the others that do not suit that. */
static void dense_weights(void)
{
    static const int64_t depths[] = {96, 101, 144, 290, 777};
    uint64_t random = 32;
    for (int i = 0; i < HEFT_COUNT(depths); i++) {
        const int64_t rows = i == 1 ? 3 : pick(&random, 25, 45);
        const int64_t depth = depths[i];
        const int64_t columns = pick(&random, 96, 140);
        kernel_case test;
        case_start(&test, "heft.MatMul", &random);
        const heft_array *a = case_input(&test, HEFT_FLOAT32, SHAPE(rows, depth));
        const heft_array *b = case_constant(&test, HEFT_FLOAT32, SHAPE(depth, columns));
        for (int64_t k = 0; k < depth; k++) {
            heft_put(a, k, 0);
            heft_put(a, 2 * depth + k, k == 5);
            heft_put(b, k * columns + 1, 0);
            heft_put(b, k * columns + 2, heft_get(b, k * columns + 2) / 1000);
            heft_put(b, k * columns + 70, k == 9);
        }
        case_constant(&test, HEFT_FLOAT32, SHAPE(columns));
        if (i % 2)
            case_input(&test, HEFT_FLOAT32, SHAPE(rows, columns));
        check_kernels(&test, fmax(1e-5, case_target()->sum_tolerance));
    }
}

const case_generator matmul_cases[] = {
    {GENERATOR(dense_weights), "simd"},
    {GENERATOR(determinants), "simd"},
    {GENERATOR(doubles_and_integers), "simd"},
    {GENERATOR(narrow_matrices), "simd"},
    {GENERATOR(every_shape_of_tile), "simd"},
    {GENERATOR(random_shapes), "simd"},
    {GENERATOR(several_passes_and_blocks), "simd"},
    {GENERATOR(many_rows_are_packed), "simd"},
    {GENERATOR(few_rows_stream_a_large_b), "simd"},
    {GENERATOR(large_weights_fit_16_bits), "simd"},
    {GENERATOR(bf16_fills_every_tile_and_several_passes), "simd"},
    {GENERATOR(whole_and_ragged_quads), "gpu"},
    {GENERATOR(few_rows), "gpu"},
    {GENERATOR(small_matrices), "clblast"},
    {GENERATOR(large_matrices), "clblast"},
    {GENERATOR(constant_weights), "dnnl"},
    {GENERATOR(short_constant_weights), "cublas"},
    {GENERATOR(batches_broadcast), "simd gpu"},
    {GENERATOR(batches_with_epilogues), "dnnl"},
    {GENERATOR(every_way_to_broadcast), "cublas"},
    {GENERATOR(vectors), "simd gpu dnnl cublas"},
    {GENERATOR(no_depth_leaves_the_epilogue), "simd gpu"},
    {GENERATOR(every_activation), "simd gpu"},
    {0},
};
