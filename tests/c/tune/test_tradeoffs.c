#include <math.h>

#include "base/numbers/arith.h"
#include "support/check.h"
#include "tune/tradeoffs.h"

enum {
    MODEL = HEFT_PRECISION_MODEL,
    BF16 = HEFT_PRECISION_BF16,
    INT8 = HEFT_PRECISION_INT8
};

static void the_best_value_comes_first(void **state)
{
    (void)state;
    heft_layer layers[] = {
        {"touchy", {[MODEL] = 100, [BF16] = 50, [INT8] = 25}, {[BF16] = 10, [INT8] = 1000}},
        {"tough", {[MODEL] = 100, [BF16] = 50, [INT8] = 25}, {[BF16] = 1, [INT8] = 3}},
        {"slower", {[MODEL] = 100, [BF16] = 120, [INT8] = 99}},
        {"ruinous", {[MODEL] = 100, [INT8] = 10}, {[INT8] = INFINITY}},
    };
    const heft_tradeoff expected[] = {{1, HEFT_PRECISION_BF16},
                                      {1, HEFT_PRECISION_INT8},
                                      {0, HEFT_PRECISION_BF16},
                                      {0, HEFT_PRECISION_INT8}};
    heft_tradeoff found[HEFT_COUNT(layers) * HEFT_PRECISION_COUNT];
    assert_int_equal(heft_rank_tradeoffs(layers, HEFT_COUNT(layers), found), HEFT_COUNT(expected));
    assert_memory_equal(found, expected, sizeof expected);

    heft_take_tradeoffs(layers, HEFT_COUNT(layers), found, 3);
    assert_int_equal(layers[0].precision, BF16);
    assert_int_equal(layers[1].precision, INT8);
    assert_int_equal(layers[2].precision, MODEL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_best_value_comes_first)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
