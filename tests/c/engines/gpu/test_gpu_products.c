#include "engines/gpu/products/conv_shape.h"
#include "support/kernel_check.h"

/* The arithmetic of window.inc.cl, on numbers that no tensor in a test could reach. */
static void extents_divide_exactly(void **state)
{
    (void)state;
    uint64_t random = 11;
    for (int i = 0; i < 10000; i++) {
        int64_t size = pick(&random, 1, INT32_MAX >> pick(&random, 0, 30));
        heft_gpu_extent extent = heft_gpu_extent_of(size);
        int64_t multiple = INT32_MAX / size * size;
        int64_t numbers[] = {0, size - 1, size, multiple - 1, multiple, INT32_MAX};
        for (int n = 0; n < HEFT_COUNT(numbers); n++) {
            uint32_t high = (uint32_t)((uint64_t)numbers[n] * extent.multiplier >> 32);
            assert_int_equal((high + (uint32_t)numbers[n]) >> extent.shift, numbers[n] / size);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(extents_divide_exactly)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
