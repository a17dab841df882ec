#include "support/kernel_check.h"

static void check_reorder(heft_type type, heft_layout layout, int rank, const int64_t *dims,
                          uint64_t *random)
{
    kernel_case test;
    case_start(&test, "heft.Reorder", random);
    case_input(&test, type, rank, dims);
    heft_set_int(test.node, "layout", layout);
    check_kernels(&test, 0);
}

static void reorder_matches_reference(void **state)
{
    (void)state;
    static const heft_type types[] = {HEFT_FLOAT32, HEFT_UINT8, HEFT_INT32, HEFT_INT16, HEFT_INT64};
    uint64_t random = 1;
    for (int i = 0; i < 100; i++) {
        int64_t dims[4];
        int rank = (int)heft_random_between(&random, 0, 4);
        for (int axis = 0; axis < rank; axis++)
            dims[axis] = heft_random_between(&random, 1, rank < 4 && axis > 0 ? 40 : 7);
        check_reorder(types[i % 5], i % 2 ? HEFT_PLAIN : HEFT_CHANNELS_LAST, rank, dims, &random);
    }
    for (heft_layout layout = HEFT_PLAIN; layout <= HEFT_CHANNELS_LAST; layout++) {
        check_reorder(HEFT_FLOAT32, layout, SHAPE(2, 131, 13, 11), &random);
        check_reorder(HEFT_FLOAT32, layout, SHAPE(1, 3, 97, 89), &random);
        check_reorder(HEFT_UINT8, layout, SHAPE(1, 70, 523), &random);
    }
    assert_checked("reorder");
}

static void concat_matches_reference(void **state)
{
    (void)state;
    static const heft_type types[] = {HEFT_FLOAT32, HEFT_INT64, HEFT_FLOAT32, HEFT_BOOL};
    uint64_t random = 2;
    for (int i = 0; i < 80; i++) {
        heft_array shape = random_shape(&random, 1, 4);
        int64_t axis = heft_random_between(&random, 0, shape.rank - 1);
        kernel_case test;
        case_start(&test, "Concat", &random);
        for (int64_t parts = heft_random_between(&random, 1, 4); parts > 0; parts--) {
            case_input(&test, types[i % 4], shape.rank, shape.dims);
            shape.dims[axis] = heft_random_between(&random, 0, 5);
        }
        heft_set_int(test.node, "axis", i % 3 ? axis : axis - shape.rank);
        check_kernels(&test, 0);
    }
    assert_checked("concat");
}

static void pad_matches_reference(void **state)
{
    (void)state;
    static const char *const modes[] = {"constant", "reflect", "edge", "wrap"};
    uint64_t random = 3;
    for (int i = 0; i < 60; i++) {
        heft_array shape = random_shape(&random, 2, 4);
        bool lists_axes = i % 3 == 0;
        int count = lists_axes ? 2 : shape.rank;
        int64_t amounts[8];
        for (int k = 0; k < count; k++) {
            int64_t length = shape.dims[lists_axes ? (k ? 0 : shape.rank - 1) : k];
            amounts[k] = heft_random_between(&random, length > 1 ? -1 : 0, 2);
            amounts[count + k] = heft_random_between(&random, 0, 1);
        }
        kernel_case test;
        case_start(&test, "Pad", &random);
        case_input(&test, HEFT_FLOAT32, shape.rank, shape.dims);
        case_ints(&test, 2 * count, amounts);
        if (i % 5)
            case_scalar(&test, HEFT_FLOAT32, 7);
        else
            case_absent(&test);
        if (lists_axes)
            case_ints(&test, SHAPE(-1, 0));
        heft_set_string(test.node, "mode", modes[i % 4]);
        check_kernels(&test, 0);
    }
    assert_checked("pad");
}

static void scatter_matches_reference(void **state)
{
    (void)state;
    uint64_t random = 4;
    for (int i = 0; i < 30; i++) {
        const int64_t dims[] = {4, 5, 9};
        int depth = 1 + i % 3;
        int64_t updates[] = {20, dims[depth % 3], dims[2]};
        kernel_case test;
        case_start(&test, "ScatterND", &random);
        case_input(&test, HEFT_FLOAT32, 3, dims);
        int64_t *index = case_input(&test, HEFT_INT64, SHAPE(updates[0], depth))->data;
        for (int64_t k = 0; k < updates[0] * depth; k++) {
            /* Mostly the previous index, with its last coordinate one higher. */
            int64_t length = dims[k % depth];
            int64_t next = k < depth ? length : index[k - depth] + (k % depth == depth - 1);
            bool jumps = next == length || heft_random_between(&random, 0, 7) == 0;
            index[k] = jumps ? heft_random_between(&random, -length, length - 1) : next;
        }
        case_input(&test, HEFT_FLOAT32, 4 - depth, updates);
        check_kernels(&test, 0);
    }
    assert_checked("scatter_runs");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reorder_matches_reference),
        cmocka_unit_test(concat_matches_reference),
        cmocka_unit_test(pad_matches_reference),
        cmocka_unit_test(scatter_matches_reference),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
