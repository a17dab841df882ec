/* Packed weights that the models of a process share. */
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/numbers/arith.h"
#include "support/check.h"
#include "support/supplies.h"

static heft_error error;

/* ---- Caches ---- */

enum {
    BYTES = 600 << 10, /* enough to be cut from a slab */
    THREADS = 4
};

/* All are equal but for one byte, which no sample reaches. The second number is not in the bytes.
 */
static void fill_marked(const heft_packing *packing, void *packed)
{
    memset(packed, 1, BYTES);
    ((char *)packed)[1000] = (char)packing->numbers[0];
}

/* NULL if it fails. */
static const char *pack(heft_weights *weights, int mark, int variant)
{
    const heft_array source = {HEFT_UINT8};
    const heft_packing packing = {&source, "test.marked", {mark, variant}, BYTES, fill_marked};
    const void *packed;
    heft_error unused;
    return heft_pack(weights, &packing, &packed, &unused) == HEFT_OK ? packed : NULL;
}

static bool is_intact(const char *packed, int mark)
{
    return packed && packed[1000] == mark && !memchr(packed, 0, BYTES);
}

static void only_equal_bytes_are_shared_and_they_outlive_their_maker(void **state)
{
    (void)state;
    heft_weights *first = heft_weights_create();
    heft_weights *second = heft_weights_create();
    const char *made[] = {pack(first, 2, 0), pack(first, 3, 0)};
    const char *found[] = {pack(second, 2, 0), pack(second, 4, 0), pack(second, 3, 0)};
    assert_ptr_equal(found[0], made[0]);
    assert_ptr_equal(found[2], made[1]);
    for (int i = 0; i < HEFT_COUNT(made); i++)
        heft_unpack(first, made[i]);
    heft_weights_destroy(first);
    const int marks[] = {2, 4, 3};
    for (int i = 0; i < HEFT_COUNT(found); i++) {
        assert_true(is_intact(found[i], marks[i]));
        heft_unpack(second, found[i]);
    }
    heft_weights_destroy(second);
}

static void equal_packings_of_one_cache_stay_apart_and_are_each_shared(void **state)
{
    (void)state;
    heft_weights *caches[] = {heft_weights_create(), heft_weights_create()};
    const char *packed[2][2];
    for (int i = 0; i < 2; i++) {
        packed[i][0] = pack(caches[i], 2, 0);
        packed[i][1] = pack(caches[i], 2, 1);
        assert_ptr_not_equal(packed[i][0], packed[i][1]);
    }
    for (int j = 0; j < 2; j++)
        assert_true(packed[1][j] == packed[0][0] || packed[1][j] == packed[0][1]);
    for (int i = 0; i < 2; i++) {
        for (int j = 0; j < 2; j++) {
            assert_true(is_intact(packed[i][j], 2));
            heft_unpack(caches[i], packed[i][j]);
        }
        heft_weights_destroy(caches[i]);
    }
}

static bool use_a_cache(int round)
{
    heft_weights *weights = heft_weights_create();
    if (!weights)
        return false;
    const char *packed[3];
    for (int i = 0; i < HEFT_COUNT(packed); i++)
        packed[i] = pack(weights, 2 + (round + i) % 5, 0);
    bool intact = true;
    for (int i = 0; i < HEFT_COUNT(packed); i++) {
        intact &= is_intact(packed[i], 2 + (round + i) % 5);
        heft_unpack(weights, packed[i]);
    }
    heft_weights_destroy(weights);
    return intact;
}

/* ---- Models ---- */

static heft_model *open_and_run(int seed)
{
    heft_model *model;
    assert_ok(open_product(seed, NULL, NULL, &model, &error), &error);
    assert_true(product_is_right(model, seed, 4));
    return model;
}

static void note_product(void *user, const heft_packing *packing, const void *packed)
{
    if (packing->bytes >= PRODUCT_BYTES)
        *(const void **)user = packed;
}

static const void *packed_weight(const heft_model *model)
{
    const void *packed = NULL;
    heft_weights_visit(model->planner->weights, note_product, (void *)&packed);
    assert_non_null(packed);
    return packed;
}

static void a_second_model_shares_and_survives_the_first(void **state)
{
    (void)state;
    heft_model *first = open_and_run(1);
    heft_model *second = open_and_run(1);
    heft_model *other = open_and_run(2);
    assert_ptr_equal(packed_weight(second), packed_weight(first));
    assert_ptr_not_equal(packed_weight(other), packed_weight(first));
    heft_model_close(first);
    heft_model_close(other);
    assert_true(product_is_right(second, 1, 4));

    /* Its original is written back from the shared packing, and then packed afresh. */
    heft_pin_originals(second->planner->weights);
    heft_unpin_originals(second->planner->weights);
    heft_model_forget_plans(second);
    assert_true(product_is_right(second, 1, PRODUCT_SIDE));
    heft_model_close(second);
}

static void each_model_is_charged_for_what_it_shares(void **state)
{
    (void)state;
    heft_model *first = open_and_run(1);
    heft_model *second;
    assert_ok(open_product(1, "memory_limit", "3000000", &second, &error), &error);
    assert_false(product_is_right(second, 1, 4));
    heft_model_close(second);
    assert_ok(open_product(1, "memory_limit", "7000000", &second, &error), &error);
    assert_true(product_is_right(second, 1, 4));
    heft_model_close(second);
    heft_model_close(first);
}

/* ---- Threads and forks ---- */

static atomic_int failures;
static atomic_bool stops;

static void *use_caches(void *unused)
{
    for (int round = 0; round < 50 || !stops; round++)
        failures += !use_a_cache(round);
    return unused;
}

static void *use_models(void *unused)
{
    for (int round = 0; round < 4; round++) {
        heft_error own;
        heft_model *model = NULL;
        int seed = round % 2;
        failures += open_product(seed, "threads", "1", &model, &own) != HEFT_OK ||
                    !product_is_right(model, seed, 4);
        heft_model_close(model);
    }
    return unused;
}

static void start_threads(pthread_t threads[THREADS], void *(*work)(void *))
{
    failures = 0;
    stops = false;
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, work, NULL), 0);
}

static void join_threads(const pthread_t threads[THREADS])
{
    stops = true;
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(failures, 0);
}

static void threads_open_and_close_at_once(void **state)
{
    (void)state;
    pthread_t threads[THREADS];
    start_threads(threads, use_caches);
    join_threads(threads);
    start_threads(threads, use_models);
    join_threads(threads);
}

static void a_child_can_pack_whenever_it_was_forked(void **state)
{
    (void)state;
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    skip(); /* their allocators may be locked in the child */
#endif
    pthread_t threads[THREADS];
    start_threads(threads, use_caches);
    for (int round = 0; round < 30; round++) {
        pid_t child = fork();
        if (child == 0) {
            alarm(PATIENCE_SECONDS);
            _exit(!use_a_cache(round));
        }
        int status;
        failures += child < 0 || waitpid(child, &status, 0) != child || status != 0;
    }
    join_threads(threads);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_equal_bytes_are_shared_and_they_outlive_their_maker),
        cmocka_unit_test(equal_packings_of_one_cache_stay_apart_and_are_each_shared),
        cmocka_unit_test(a_second_model_shares_and_survives_the_first),
        cmocka_unit_test(each_model_is_charged_for_what_it_shares),
        cmocka_unit_test(threads_open_and_close_at_once),
        cmocka_unit_test(a_child_can_pack_whenever_it_was_forked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
