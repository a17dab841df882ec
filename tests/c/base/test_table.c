/* The hash table, against an array that is indexed by the key. */
#include "base/numbers/random.h"
#include "base/table.h"
#include "support/check.h"

enum {
    KEYS = 300,
    CHANGES = 3000
};

static int keys[KEYS];
static char values[CHANGES];

static void assert_holds(const heft_table *table, void *const *expected)
{
    size_t count = 0;
    for (int key = 0; key < KEYS; key++) {
        assert_ptr_equal(heft_table_get(table, &key, sizeof key), expected[key]);
        count += expected[key] != NULL;
    }
    assert_int_equal(table->count, count);
}

/* Few keys keep the table small, so that runs of entries wrap around its end. */
static void change_at_random(heft_table *table, int key_count)
{
    void *expected[KEYS] = {0};
    uint64_t seed = (uint64_t)key_count;
    for (int change = 0; change < CHANGES; change++) {
        int key = (int)heft_random_between(&seed, 0, key_count - 1);
        keys[key] = key;
        expected[key] = heft_random_unit(&seed) < 0.7 ? &values[change] : NULL;
        if (expected[key])
            assert_true(heft_table_put(table, &keys[key], sizeof key, expected[key]));
        else
            heft_table_remove(table, &key, sizeof key);
        assert_holds(table, expected);
    }
    heft_table_release(table);
    assert_holds(table, (void *[KEYS]){0});
}

static void it_follows_random_changes(void **state)
{
    (void)state;
    heft_arena arena = {0};
    heft_table tables[] = {{NULL}, {&arena}};
    for (int i = 0; i < 2; i++)
        for (int key_count = 8; key_count <= KEYS; key_count *= 2)
            change_at_random(&tables[i], key_count);
    heft_arena_release(&arena);
}

static void neither_replacing_nor_adding_with_room_allocates(void **state)
{
    (void)state;
    heft_table table = {0};
    for (int key = 0; key < KEYS; key++) {
        keys[key] = key;
        assert_true(heft_table_make_room(&table));
        size_t capacity = table.capacity;
        assert_true(heft_table_put(&table, &keys[key], sizeof key, &values[0]));
        assert_true(heft_table_put(&table, &keys[key], sizeof key, &values[1]));
        assert_int_equal(table.capacity, capacity);
    }
    heft_table_release(&table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_follows_random_changes),
        cmocka_unit_test(neither_replacing_nor_adding_with_room_allocates),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
