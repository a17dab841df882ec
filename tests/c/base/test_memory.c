/* The memory planner, arenas, slabs and sets of intervals. */
#include <string.h>

#include "base/intervals.h"
#include "base/memory/alloc.h"
#include "base/memory/arena.h"
#include "base/memory/slabs.h"
#include "base/numbers/arith.h"
#include "base/numbers/random.h"
#include "plan/memory/first_fit.h"
#include "support/check.h"

static bool collide(const heft_extent *a, const heft_extent *b)
{
    bool together = a->first <= b->last && b->first <= a->last;
    return together && a->bytes && b->bytes && a->offset < b->offset + b->bytes &&
           b->offset < a->offset + a->bytes;
}

static size_t plan_and_check(heft_extent *extents, int count)
{
    size_t total = heft_plan_memory(extents, count);
    for (int i = 0; i < count; i++) {
        assert_int_equal(extents[i].offset % HEFT_ALIGNMENT, 0);
        assert_true(extents[i].offset + extents[i].bytes <= total);
        for (int j = 0; j < i; j++)
            if (collide(&extents[i], &extents[j]))
                fail_msg("blocks %d and %d overlap", j, i);
    }
    return total;
}

/* No plan can need less than this. */
static size_t most_alive(const heft_extent *extents, int count)
{
    int64_t most = 0;
    for (int i = 0; i < count; i++) {
        int64_t alive = 0;
        for (int j = 0; j <= i; j++)
            if (extents[j].last >= extents[i].first)
                alive += heft_round_up((int64_t)extents[j].bytes, HEFT_ALIGNMENT);
        most = heft_max(most, alive);
    }
    return (size_t)most;
}

static void blocks_alive_together_never_overlap_and_little_is_wasted(void **state)
{
    (void)state;
    uint64_t random = 1;
    heft_extent extents[100];
    for (int round = 0; round < 300; round++) {
        int count = (int)heft_random_between(&random, 0, HEFT_COUNT(extents));
        int step = 0;
        for (int i = 0; i < count; i++) {
            step += heft_random_between(&random, 0, 3) > 0;
            int life = (int)heft_random_between(&random, 0, i % 10 ? 3 : 40);
            size_t bytes = (size_t)heft_max(heft_random_between(&random, -500, 5000), 0);
            extents[i] = (heft_extent){step, step + life, bytes};
        }
        assert_true(plan_and_check(extents, count) <= 2 * most_alive(extents, count));
    }
}

static void a_chain_needs_two_blocks(void **state)
{
    (void)state;
    heft_extent extents[50];
    for (int i = 0; i < HEFT_COUNT(extents); i++)
        extents[i] = (heft_extent){i, i + 1, 4096};
    assert_int_equal(plan_and_check(extents, HEFT_COUNT(extents)), 2 * 4096);
}

static void thousands_of_blocks_may_be_alive(void **state)
{
    (void)state;
    static heft_extent extents[3000];
    for (int i = 0; i < HEFT_COUNT(extents); i++)
        extents[i] = (heft_extent){i, i % 5 ? HEFT_COUNT(extents) : i + 7, 100};
    plan_and_check(extents, HEFT_COUNT(extents));
}

static void impossible_sizes_fail_and_are_remembered(void **state)
{
    (void)state;
    heft_arena arena = {0};
    assert_null(heft_alloc(SIZE_MAX / 2, 4));
    assert_null(heft_arena_alloc(&arena, SIZE_MAX / 2, 4));
    assert_non_null(heft_arena_alloc(&arena, 0, 4));
    assert_true(arena.failed);
    heft_arena_reset(&arena);
    assert_false(arena.failed);
    heft_arena_release(&arena);
}

static void check_and_give_back(heft_slabs *slabs, heft_piece piece, uint8_t mark)
{
    const uint8_t *bytes = piece.data;
    assert_int_equal(bytes[0], mark);
    assert_true(memcmp(bytes, bytes + 1, piece.bytes - 1) == 0);
    heft_slabs_give_back(slabs, piece);
}

/* Enough is taken in all to fill more than one slab. */
static void pieces_keep_their_bytes_while_their_neighbours_come_and_go(void **state)
{
    (void)state;
    uint64_t random = 1;
    heft_slabs slabs = {0};
    heft_piece pieces[20] = {0};
    for (int round = 0; round < 300; round++) {
        int i = (int)heft_random_between(&random, 0, HEFT_COUNT(pieces) - 1);
        if (pieces[i].data)
            check_and_give_back(&slabs, pieces[i], (uint8_t)(i + 1));
        size_t bytes = (size_t)heft_random_between(&random, 1, round % 3 ? 9000 : 1 << 21);
        pieces[i] = heft_slabs_take(&slabs, bytes, (heft_share){2});
        assert_non_null(pieces[i].data);
        assert_int_equal((uintptr_t)pieces[i].data % HEFT_ALIGNMENT, 0);
        memset(pieces[i].data, i + 1, bytes);
    }
    for (int i = 0; i < HEFT_COUNT(pieces); i++)
        check_and_give_back(&slabs, pieces[i], (uint8_t)(i + 1));
    assert_null(slabs.current);
    assert_int_equal(slabs.bytes_in_use, 0);
}

static void the_last_piece_leaves_no_hole_and_a_disowned_one_lasts(void **state)
{
    (void)state;
    const size_t bytes = 3 << 20;
    const heft_share share = {1};
    heft_slabs slabs = {0};
    heft_piece first = heft_slabs_take(&slabs, bytes, share);
    memset(first.data, 1, bytes);
    heft_piece second = heft_slabs_take(&slabs, bytes, share);
    heft_slabs_give_back(&slabs, second);
    heft_piece third = heft_slabs_take(&slabs, 100, share);
    assert_ptr_equal(third.data, second.data);

    heft_slabs_disown(&slabs, first);
    heft_slabs_give_back(&slabs, third);
    assert_null(slabs.current);
    assert_int_equal(slabs.bytes_in_use, 0);
    assert_null(memchr(first.data, 0, bytes));
    heft_piece_free(first);
}

static void an_interval_meets_a_set_exactly_if_it_meets_a_member(void **state)
{
    (void)state;
    uint64_t random = 5;
    heft_interval members[60];
    heft_interval room[HEFT_COUNT(members)];
    for (int count = 0; count <= HEFT_COUNT(members); count++) {
        heft_intervals set = {room};
        for (int i = 0; i < count; i++) {
            heft_intervals_add(&set, (uint64_t)heft_random_between(&random, 0, 500),
                               (uint64_t)heft_random_between(&random, 0, 12));
            members[i] = room[i];
        }
        heft_intervals_seal(&set);
        for (uint64_t start = 0; start < 520; start++) {
            uint64_t length = (uint64_t)heft_random_between(&random, 0, 4);
            bool meets = false;
            for (int i = 0; i < count; i++)
                meets |= members[i].start < start + length && start < members[i].end;
            assert_int_equal(heft_intervals_meet(&set, start, length), meets);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_alive_together_never_overlap_and_little_is_wasted),
        cmocka_unit_test(a_chain_needs_two_blocks),
        cmocka_unit_test(thousands_of_blocks_may_be_alive),
        cmocka_unit_test(impossible_sizes_fail_and_are_remembered),
        cmocka_unit_test(pieces_keep_their_bytes_while_their_neighbours_come_and_go),
        cmocka_unit_test(the_last_piece_leaves_no_hole_and_a_disowned_one_lasts),
        cmocka_unit_test(an_interval_meets_a_set_exactly_if_it_meets_a_member),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
