/* Walks and reshapes of random views, against plain arithmetic on coordinates. */
#include "base/numbers/arith.h"
#include "base/numbers/random.h"
#include "graph/layout.h"
#include "graph/walk.h"
#include "support/check.h"

enum {
    ROUNDS = 3000
};

static heft_array random_dims(uint64_t *random, int least)
{
    heft_array shape = {HEFT_FLOAT32, (int)heft_random_between(random, 0, 5)};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = heft_random_between(random, least, 4);
    return shape;
}

/* Dense, but for the odd axis that is spaced out, reversed, repeated or swapped. */
static void set_random_strides(uint64_t *random, heft_array *array)
{
    static const int64_t factors[] = {1, 1, 1, 1, 1, 2, -1, 0};
    int64_t stride = 1;
    for (int axis = array->rank - 1; axis >= 0; axis--) {
        int64_t factor = factors[heft_random_between(random, 0, HEFT_COUNT(factors) - 1)];
        array->strides[axis] = stride * factor;
        stride *= array->dims[axis] * (factor ? factor : 1);
    }
    if (array->rank > 1 && heft_random_between(random, 0, 4) == 0) {
        int64_t first = array->strides[0];
        array->strides[0] = array->strides[1];
        array->strides[1] = first;
    }
}

/* Where the element with this row-major index in `shape` lies in the array, once broadcast. */
static int64_t offset_of(const heft_array *array, const heft_array *shape, int64_t index)
{
    int64_t offset = 0;
    for (int back = 1; back <= array->rank; back++) {
        int64_t length = shape->dims[shape->rank - back];
        if (array->dims[array->rank - back] != 1)
            offset += index % length * array->strides[array->rank - back];
        index /= length;
    }
    return offset;
}

static heft_array random_operand(uint64_t *random, const heft_array *shape)
{
    int dropped = heft_random_between(random, 0, 3) ? 0 : shape->rank / 2;
    heft_array array = {HEFT_FLOAT32, shape->rank - dropped};
    for (int axis = 0; axis < array.rank; axis++)
        array.dims[axis] = heft_random_between(random, 0, 5) ? shape->dims[dropped + axis] : 1;
    set_random_strides(random, &array);
    return array;
}

static void check_walk(const heft_array *shape, int count, const heft_array *const *arrays)
{
    heft_walk walk;
    heft_walk_start(&walk, shape, count, arrays);
    heft_walk sought = walk;
    assert_int_equal(walk.rows * walk.length, heft_array_count(shape));
    for (int64_t row = 0; row < walk.rows; row++, heft_walk_next(&walk)) {
        heft_walk_seek(&sought, row);
        assert_memory_equal(sought.offsets, walk.offsets, sizeof walk.offsets);
        for (int64_t i = 0; i < walk.length; i++)
            for (int array = 0; array < count; array++)
                assert_int_equal(heft_walk_at(&walk, array, i),
                                 offset_of(arrays[array], shape, row * walk.length + i));
    }
}

static void a_walk_visits_every_element_in_order(void **state)
{
    (void)state;
    uint64_t random = 1;
    for (int round = 0; round < ROUNDS; round++) {
        heft_array shape = random_dims(&random, round % 10 != 0);
        int count = (int)heft_random_between(&random, 1, HEFT_WALK_ARRAYS);
        heft_array operands[HEFT_WALK_ARRAYS];
        const heft_array *arrays[HEFT_WALK_ARRAYS];
        for (int i = 0; i < count; i++) {
            operands[i] = random_operand(&random, &shape);
            arrays[i] = &operands[i];
        }
        check_walk(&shape, count, arrays);
    }
}

static void a_dense_array_is_one_row(void **state)
{
    (void)state;
    heft_array array = heft_array_make(HEFT_FLOAT32, 4, (int64_t[]){2, 1, 3, 4}, NULL);
    heft_walk walk;
    heft_walk_start(&walk, &array, 1, (const heft_array *[]){&array});
    assert_int_equal(walk.rows, 1);
}

static heft_array random_reshape(uint64_t *random, int64_t count)
{
    heft_array shape = {HEFT_FLOAT32, (int)heft_random_between(random, 1, 5)};
    for (int axis = 1; axis < shape.rank; axis++) {
        int64_t length = heft_random_between(random, 1, 8);
        shape.dims[axis] = count % length == 0 ? length : 1;
        count /= shape.dims[axis];
    }
    shape.dims[0] = count;
    return shape;
}

static bool same_elements(const heft_array *a, const heft_array *b)
{
    for (int64_t i = 0; i < heft_array_count(a); i++)
        if (offset_of(a, a, i) != offset_of(b, b, i))
            return false;
    return true;
}

/* One step along each axis shows the only strides that could do. */
static bool can_be_a_view(const heft_array *from, heft_array to)
{
    for (int axis = 0; axis < to.rank; axis++)
        to.strides[axis] = offset_of(from, from, heft_dims_product(&to, axis + 1, to.rank));
    return same_elements(from, &to);
}

static void a_reshape_is_a_view_exactly_when_it_can_be(void **state)
{
    (void)state;
    uint64_t random = 2;
    int strided_views = 0;
    int copies = 0;
    for (int round = 0; round < ROUNDS; round++) {
        heft_array from = random_dims(&random, 1);
        set_random_strides(&random, &from);
        heft_array to = random_reshape(&random, heft_array_count(&from));
        bool is_view = heft_reshape_strides(&from, &to);
        assert_int_equal(is_view, can_be_a_view(&from, to));
        assert_true(!is_view || same_elements(&from, &to));
        strided_views += is_view && !heft_is_dense(&from);
        copies += !is_view;
    }
    assert_true(strided_views > ROUNDS / 20 && copies > ROUNDS / 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_walk_visits_every_element_in_order),
        cmocka_unit_test(a_dense_array_is_one_row),
        cmocka_unit_test(a_reshape_is_a_view_exactly_when_it_can_be),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
