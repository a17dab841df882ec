#include "support/fused_case.h"

static const double tolerance = 1e-5;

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
    check_kernels(&test, tolerance);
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
        check_kernels(&test, tolerance);
    }
}

static void every_shape_of_tile(void **state)
{
    (void)state;
    static const int64_t widths[] = {1, 4, 7, 8, 13, 16, 17, 32, 41, 48, 63, 64};
    uint64_t random = 1;
    for (int64_t rows = 1; rows <= 8; rows++)
        for (int i = 0; i < HEFT_COUNT(widths); i++)
            check_fused(&random, rows, heft_random_between(&random, 1, 20), widths[i],
                        heft_random_between(&random, 0, 1));
    assert_checked("matmul");
}

static void random_shapes(void **state)
{
    (void)state;
    uint64_t random = 2;
    for (int i = 0; i < 24; i++) {
        int64_t rows = heft_random_between(&random, 1, 70);
        int64_t depth = heft_random_between(&random, 1, 50);
        check_fused(&random, rows, depth, heft_random_between(&random, 1, 150), i % 2);
    }
}

static void several_passes_and_blocks(void **state)
{
    (void)state;
    uint64_t random = 3;
    for (int constant = 0; constant < 2; constant++) {
        check_fused(&random, 9, 1100, 35, constant);
        check_fused(&random, 1, 1300, 131, constant);
        check_fused(&random, 601, 9, 70, constant);
    }
}

/* Tiles of both heights, a narrow last panel, several blocks, and in one tuning two passes. */
static void many_rows_are_packed(void **state)
{
    (void)state;
    uint64_t random = 7;
    check_fused(&random, 53, 272, 250, true);
    check_fused(&random, 149, 128, 200, true);
    check_fused(&random, 49, 130, 192, true);
}

/* The depths leave the last stream short. */
static void few_rows_stream_a_large_b(void **state)
{
    (void)state;
    uint64_t random = 8;
    int64_t cache_floats = (int64_t)(heft_cpu_info()->l2_bytes / sizeof(float));
    for (int64_t rows = 1; rows <= 6; rows++) {
        int64_t depth = 200 + rows;
        check_fused(&random, rows, depth, cache_floats / 2 / depth + 70, true);
    }
}

static void pairs_fill_every_tile_and_several_passes(void **state)
{
    (void)state;
    uint64_t random = 9;
    for (int64_t rows = 1; rows <= 8; rows++)
        for (int64_t columns = 3; columns < 64; columns += 16)
            check_fused(&random, rows, 2 * heft_random_between(&random, 1, 20), columns, true);
    check_fused(&random, 9, 2200, 35, true);
    check_both_ways(&random, SHAPE(2, 3, 5, 18), SHAPE(18, 33));
    assert_checked("matmul_bf16");
}

static void batches_broadcast(void **state)
{
    (void)state;
    uint64_t random = 4;
    check_both_ways(&random, SHAPE(2, 3, 19, 17), SHAPE(2, 3, 17, 21));
    check_both_ways(&random, SHAPE(2, 3, 5, 17), SHAPE(17, 33));
    check_both_ways(&random, SHAPE(2, 3, 1, 17), SHAPE(1, 1, 17, 32));
    check_both_ways(&random, SHAPE(2, 3, 5, 17), SHAPE(2, 1, 17, 16));
    check_both_ways(&random, SHAPE(2, 1, 5, 9), SHAPE(3, 9, 6));
    check_both_ways(&random, SHAPE(5, 9), SHAPE(2, 3, 9, 6));
}

static void vectors(void **state)
{
    (void)state;
    uint64_t random = 5;
    check_both_ways(&random, SHAPE(37), SHAPE(37));
    check_both_ways(&random, SHAPE(37), SHAPE(2, 37, 18));
    check_both_ways(&random, SHAPE(3, 11, 37), SHAPE(37));
}

static void no_depth_leaves_the_epilogue(void **state)
{
    (void)state;
    uint64_t random = 6;
    for (int i = 0; i < 6; i++)
        check_fused(&random, 7, 0, 70, i % 2);
    check_both_ways(&random, SHAPE(2, 3, 0), SHAPE(2, 0, 5));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_shape_of_tile),
        cmocka_unit_test(random_shapes),
        cmocka_unit_test(several_passes_and_blocks),
        cmocka_unit_test(many_rows_are_packed),
        cmocka_unit_test(few_rows_stream_a_large_b),
        cmocka_unit_test(pairs_fill_every_tile_and_several_passes),
        cmocka_unit_test(batches_broadcast),
        cmocka_unit_test(vectors),
        cmocka_unit_test(no_depth_leaves_the_epilogue),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
