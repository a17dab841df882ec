/* The cache of packed weights, and the originals that it drops. */
#include <string.h>

#include "base/memory/alloc.h"
#include "support/check.h"
#include "weights/weights.h"

enum {
    BYTES = 64
};

static heft_error error;
static int fill_count;

static void fill_copy(const heft_packing *packing, void *packed)
{
    memcpy(packed, packing->source->data, BYTES);
    fill_count++;
}

static void restore_copy(const heft_inverse *inverse)
{
    memcpy(inverse->source.data, inverse->packed[0], BYTES);
}

static const void *pack(heft_weights *weights, const heft_array *source, int64_t number)
{
    const heft_packing packing = {source, "test.copy", {number}, BYTES, fill_copy};
    const void *packed;
    assert_ok(heft_pack(weights, &packing, &packed, &error), &error);
    return packed;
}

/* Making a packing restores the original, and so frees the packing that stood in for it. There are
 * enough rounds for the two to share a bucket of the cache several times. */
static void a_packing_is_cached_though_making_it_frees_another(void **state)
{
    (void)state;
    const int rounds = 50000;
    const char expected[BYTES] = "the weights";
    char *elements = heft_alloc_data(BYTES);
    heft_weights *weights = heft_weights_create();
    assert_true(elements && weights);
    memcpy(elements, expected, BYTES);
    const heft_array source = heft_array_make(HEFT_UINT8, 1, (int64_t[]){BYTES}, elements);
    assert_true(heft_originals_add(heft_weights_originals(weights), heft_bytes_of(&source), false));

    for (int round = 0; round < rounds; round++) {
        const void *packed = pack(weights, &source, round);
        assert_ptr_equal(pack(weights, &source, round), packed);
        assert_memory_equal(packed, expected, BYTES);
        heft_drop_original(weights, &(heft_inverse){source, {packed}, restore_copy});
        heft_unpack(weights, packed);
        heft_unpack(weights, packed);
    }
    assert_int_equal(fill_count, rounds);
    heft_weights_destroy(weights);
    heft_free(elements);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_packing_is_cached_though_making_it_frees_another),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
