/* Operators that only move elements. */
#include "engines/cases/cases.h"

static const heft_type usual_types[] = {HEFT_FLOAT32, HEFT_UINT8, HEFT_INT32, HEFT_FLOAT16,
                                        HEFT_INT64};

static heft_type any_type(uint64_t *random)
{
    return usual_types[heft_random_between(random, 0, HEFT_COUNT(usual_types) - 1)];
}

static void check_reorder(heft_type type, heft_layout layout, int rank, const int64_t *dims,
                          uint64_t *random)
{
    kernel_case test;
    case_start(&test, "heft.Reorder", random);
    case_input(&test, type, rank, dims);
    heft_set_int(test.node, "layout", layout);
    check_kernels(&test, 0);
}

static void reorder(void)
{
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
}

static void reorder_of_any_rank(void)
{
    uint64_t random = 2;
    for (int i = 0; i < 40; i++) {
        heft_array shape = random_shape(&random, 0, 5);
        check_reorder(any_type(&random), i % 2 ? HEFT_PLAIN : HEFT_CHANNELS_LAST, shape.rank,
                      shape.dims, &random);
    }
    for (heft_layout layout = HEFT_PLAIN; layout <= HEFT_CHANNELS_LAST; layout++) {
        for (int i = 0; i < HEFT_COUNT(usual_types); i++)
            check_reorder(usual_types[i], layout, SHAPE(2, 67, 13, 5), &random);
        for (int i = 0; i < 4 * HEFT_COUNT(usual_types); i++)
            check_reorder(usual_types[i / 4], layout, SHAPE(1, 2 + i % 4, 151), &random);
        check_reorder(HEFT_FLOAT32, layout, SHAPE(3, 32, 17), &random);
        check_reorder(HEFT_FLOAT32, layout, SHAPE(1, 3, 37, 29), &random);
        check_reorder(HEFT_INT16, layout, SHAPE(2, 3, 2, 2, 3, 2, 2, 2, 2, 3), &random);
    }
}

static void rearrangements(void)
{
    uint64_t random = 4;
    kernel_case test;
    for (int i = 0; i < 12; i++) {
        heft_array shape = random_shape(&random, 0, 4);
        int64_t repeats[4];
        for (int axis = 0; axis < shape.rank; axis++)
            repeats[axis] = heft_random_between(&random, 1, 3);
        case_start(&test, "Tile", &random);
        case_input(&test, any_type(&random), shape.rank, shape.dims);
        case_ints(&test, shape.rank, repeats);
        check_kernels(&test, 0);
    }
    for (int i = 0; i < 12; i++) {
        int64_t side = 1 + i % 3;
        case_start(&test, i % 2 ? "DepthToSpace" : "SpaceToDepth", &random);
        case_input(&test, any_type(&random), SHAPE(2, 3 * side * side, 2 * side, 7 * side));
        heft_set_int(test.node, "blocksize", side);
        heft_set_string(test.node, "mode", i < 6 ? "DCR" : "CRD");
        check_kernels(&test, 0);
    }
}

static void concat(void)
{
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
}

static void concat_of_many_parts(void)
{
    uint64_t random = 5;
    for (int i = 0; i < 40; i++) {
        heft_array shape = random_shape(&random, 1, 4);
        heft_type type = any_type(&random);
        int64_t axis = heft_random_between(&random, 0, shape.rank - 1);
        kernel_case test;
        case_start(&test, "Concat", &random);
        for (int part = 0; part <= i % CASE_MAX_INPUTS; part++) {
            case_input(&test, type, shape.rank, shape.dims);
            shape.dims[axis] = heft_random_between(&random, i % 3 != 0, 9);
        }
        heft_set_int(test.node, "axis", i % 5 ? axis : axis - shape.rank);
        check_kernels(&test, 0);
    }
}

static void pad(void)
{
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
}

static void pad_widely_and_crop(void)
{
    static const char *const modes[] = {"constant", "reflect", "edge", "wrap"};
    uint64_t random = 7;
    kernel_case test;
    for (int i = 0; i < 60; i++) {
        heft_array shape = random_shape(&random, 1, 4);
        heft_type type = any_type(&random);
        bool lists_axis = i % 3 == 0;
        int count = lists_axis ? 1 : shape.rank;
        int64_t amounts[8] = {0};
        for (int k = 0; k < 2 * count; k++) {
            int64_t length = shape.dims[lists_axis ? shape.rank - 1 : k % count];
            if (heft_random_between(&random, 0, 1))
                amounts[k] = heft_random_between(&random, -(length - 1) / 2, 6);
        }
        case_start(&test, "Pad", &random);
        case_input(&test, type, shape.rank, shape.dims);
        case_ints(&test, 2 * count, amounts);
        if (i % 8 < 4)
            case_input(&test, type, 0, NULL);
        else
            case_absent(&test);
        if (lists_axis)
            case_ints(&test, SHAPE(-1));
        heft_set_string(test.node, "mode", modes[i % 4]);
        check_kernels(&test, 0);
    }

    /* Nothing is kept of an empty input, or of one that is cropped away. */
    for (int64_t length = 0; length <= 2; length += 2) {
        case_start(&test, "Pad", &random);
        case_input(&test, HEFT_FLOAT32, SHAPE(length, 5));
        case_ints(&test, SHAPE(-3, 0, 4, 0));
        case_scalar(&test, HEFT_FLOAT32, 1.5);
        check_kernels(&test, 0);
    }
}

/* Element i indexes an axis of length lengths[i % depth]. */
static void add_indices(kernel_case *test, const heft_array *shape, const int64_t *lengths,
                        int64_t depth)
{
    heft_type type = heft_random_between(test->random, 0, 1) ? HEFT_INT64 : HEFT_INT32;
    const heft_array *indices = case_input(test, type, shape->rank, shape->dims);
    for (int64_t i = 0; i < heft_array_count(indices); i++) {
        int64_t length = lengths[i % depth];
        heft_put_int(indices, i, heft_random_between(test->random, -length, length - 1));
    }
}

static void gather(void)
{
    uint64_t random = 8;
    for (int i = 0; i < 48; i++) {
        heft_array x = random_shape(&random, 1, 4);
        int axis = (int)heft_random_between(&random, 0, x.rank - 1);
        bool by_element = i % 3 == 0;
        heft_array indices = {.rank = i % 4 % 3, .dims = {5, 2}};
        if (by_element) {
            indices = x;
            indices.dims[0] -= indices.dims[0] / 3;
            indices.dims[axis] = 6;
        }
        kernel_case test;
        case_start(&test, by_element ? "GatherElements" : "Gather", &random);
        case_input(&test, any_type(&random), x.rank, x.dims);
        add_indices(&test, &indices, &x.dims[axis], 1);
        heft_set_int(test.node, "axis", i % 2 ? axis : axis - x.rank);
        check_kernels(&test, 0);
    }
    for (int i = 0; i < 16; i++) {
        heft_array x = random_shape(&random, 2, 4);
        int batch_rank = i % 2;
        int64_t depth = heft_random_between(&random, 1, x.rank - batch_rank);
        heft_array indices = {.rank = 3, .dims = {batch_rank ? x.dims[0] : 2, 3, depth}};
        kernel_case test;
        case_start(&test, "GatherND", &random);
        case_input(&test, any_type(&random), x.rank, x.dims);
        add_indices(&test, &indices, &x.dims[batch_rank], depth);
        heft_set_int(test.node, "batch_dims", batch_rank);
        check_kernels(&test, 0);
    }
}

static void scatter_in_runs(void)
{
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
}

static void scatter_to_ascending_indices(void)
{
    uint64_t random = 10;
    for (int i = 0; i < 16; i++) {
        heft_array x = random_shape(&random, 1, 4);
        heft_type type = any_type(&random);
        int depth = (int)heft_random_between(&random, 1, x.rank);
        int64_t count = i == 0 ? 0 : (heft_dims_product(&x, 0, depth) + 1) / 2;
        kernel_case test;
        case_start(&test, "ScatterND", &random);
        case_input(&test, type, x.rank, x.dims);
        const heft_array *indices = case_constant(&test, HEFT_INT64, SHAPE(count, depth));
        for (int64_t k = 0; k < count * depth; k++) {
            int axis = (int)(k % depth);
            int64_t place = 2 * (k / depth);
            heft_put_int(indices, k, place / heft_dims_product(&x, axis + 1, depth) % x.dims[axis]);
        }
        x.dims[depth - 1] = count;
        case_input(&test, type, x.rank - depth + 1, x.dims + depth - 1);
        check_kernels(&test, 0);
    }
}

static void start_on_matrix(kernel_case *test, const char *name, heft_type type, uint64_t *random)
{
    case_start(test, name, random);
    case_input(test, type, SHAPE(3, 19));
}

static void move_elements(heft_type type, uint64_t *random)
{
    check_reorder(type, HEFT_CHANNELS_LAST, SHAPE(2, 3, 19), random);

    kernel_case test;
    start_on_matrix(&test, "Concat", type, random);
    case_input(&test, type, SHAPE(3, 2));
    heft_set_int(test.node, "axis", 1);
    check_kernels(&test, 0);

    start_on_matrix(&test, "Pad", type, random);
    case_ints(&test, SHAPE(1, 2, 0, 1));
    case_input(&test, type, 0, NULL);
    check_kernels(&test, 0);

    start_on_matrix(&test, "Tile", type, random);
    case_ints(&test, SHAPE(2, 2));
    check_kernels(&test, 0);

    start_on_matrix(&test, "Gather", type, random);
    case_ints(&test, SHAPE(2, 0));
    check_kernels(&test, 0);

    start_on_matrix(&test, "ScatterND", type, random);
    heft_put_int(case_constant(&test, HEFT_INT64, SHAPE(1, 1)), 0, 1);
    case_input(&test, type, SHAPE(1, 19));
    check_kernels(&test, 0);

    start_on_matrix(&test, "Trilu", type, random);
    check_kernels(&test, 0);

    start_on_matrix(&test, "Where", HEFT_BOOL, random);
    case_input(&test, type, SHAPE(3, 19));
    case_input(&test, type, SHAPE(19));
    check_kernels(&test, 0);
}

static void generate_elements(heft_type type, uint64_t *random)
{
    kernel_case test;
    _Alignas(16) uint8_t element[16] = {1};
    heft_attr value = {"value", .array = heft_array_make(type, SHAPE(1), element)};
    if (type != HEFT_STRING) {
        case_start(&test, "ConstantOfShape", random);
        case_ints(&test, SHAPE(3, 19));
        heft_set_attr(test.node, &value);
        check_kernels(&test, 0);
    }
    if (heft_type_is(type, HEFT_INTEGERS) && heft_type_bits(type) >= 8) {
        case_start(&test, "Range", random);
        case_scalar(&test, type, 2);
        case_scalar(&test, type, 100);
        case_scalar(&test, type, 3);
        check_kernels(&test, 0);
    }
}

static void elements_of_every_type(void)
{
    uint64_t random = 12;
    for (int code = 1; heft_type_from_onnx(code) != HEFT_NO_TYPE; code++) {
        move_elements(heft_type_from_onnx(code), &random);
        generate_elements(heft_type_from_onnx(code), &random);
    }
}

static void merged_heads(void)
{
    uint64_t random = 41;
    for (int i = 0; i < 8; i++) {
        kernel_case test;
        case_start(&test, "heft.MergeHeads", &random);
        case_input(&test, HEFT_FLOAT32, SHAPE(2, 1 + i % 3, 1 + i / 4, 1 + i, 19));
        case_ints(&test, 3 + i % 2, (const int64_t[4]){0});
        check_kernels(&test, 0);
    }
}

const case_generator movement_cases[] = {
    {GENERATOR(merged_heads), "simd gpu"},
    {GENERATOR(reorder), "simd gpu"},
    {GENERATOR(reorder_of_any_rank), "simd gpu"},
    {GENERATOR(rearrangements), "simd gpu"},
    {GENERATOR(concat), "simd gpu"},
    {GENERATOR(concat_of_many_parts), "simd gpu"},
    {GENERATOR(pad), "simd gpu"},
    {GENERATOR(pad_widely_and_crop), "simd gpu"},
    {GENERATOR(gather), "gpu"},
    {GENERATOR(scatter_in_runs), ""},
    {GENERATOR(scatter_to_ascending_indices), "gpu"},
    {GENERATOR(elements_of_every_type), ""},
    {0},
};
