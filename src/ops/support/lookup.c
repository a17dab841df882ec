#include "ops/support/lookup.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

heft_status heft_attr_list(const heft_node *node, const char *const *names, heft_array *list,
                           heft_error *error)
{
    *list = (heft_array){.rank = 1};
    for (; *names; names++) {
        const heft_array *array = heft_attr_array(node, *names);
        int64_t count = array ? heft_array_count(array) : 0;
        if (count == 0)
            continue;
        if (!heft_type_is(array->type, HEFT_REALS | HEFT_STRINGS))
            return heft_fail(error, HEFT_BAD_MODEL, "%s cannot be of type %s", *names,
                             heft_type_name(array->type));
        *list = heft_array_make(array->type, 1, &count, array->data);
        break;
    }
    return heft_is_aligned(list) ? HEFT_OK
                                 : heft_array_clone(list, node->graph->arena, list, error);
}

heft_status heft_expect_length(const char *name, int64_t length, int64_t expected,
                               heft_error *error)
{
    if (length == expected)
        return HEFT_OK;
    return heft_fail(error, HEFT_BAD_MODEL, "%s has %" PRId64 " elements; expected %" PRId64, name,
                     length, expected);
}

/* The same bits for numbers that are equal. */
static int64_t number_key(const heft_lookup *lookup, const heft_array *array, int64_t offset)
{
    if (!lookup->floats)
        return heft_get_int(array, offset);
    double value = heft_get(array, offset);
    value = isnan(value) ? NAN : value + 0.0;
    int64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* False if the keys lie so far apart that a list of positions would be larger than a table. */
static bool list_positions(heft_lookup *lookup, int64_t count, heft_arena *arena)
{
    const uint64_t most_places_a_key = 16;
    int64_t least = INT64_MAX;
    int64_t greatest = INT64_MIN;
    for (int64_t i = 0; i < count; i++) {
        least = heft_min(least, lookup->numbers[i]);
        greatest = heft_max(greatest, lookup->numbers[i]);
    }
    const uint64_t span = (uint64_t)greatest - (uint64_t)least;
    if (lookup->floats || count > INT32_MAX || span >= most_places_a_key * (uint64_t)count)
        return false;
    int32_t *positions = heft_arena_alloc(arena, span + 1, sizeof *positions);
    if (!positions)
        return false;
    for (uint64_t i = 0; i <= span; i++)
        positions[i] = -1;
    for (int32_t i = 0; i < count; i++)
        positions[lookup->numbers[i] - least] = i;
    lookup->positions = positions;
    lookup->least = least;
    lookup->span = span;
    return true;
}

static void index_numbers(heft_lookup *lookup, int64_t count, heft_arena *arena)
{
    int64_t *numbers = heft_arena_alloc(arena, (size_t)count, sizeof *numbers);
    if (!numbers)
        return;
    for (int64_t i = 0; i < count; i++)
        numbers[i] = number_key(lookup, &lookup->keys, i);
    lookup->numbers = numbers;
    if (list_positions(lookup, count, arena))
        return;
    for (int64_t i = 0; i < count && !arena->failed; i++)
        heft_table_put(&lookup->table, &numbers[i], sizeof numbers[i], &numbers[i]);
}

heft_status heft_lookup_build(const heft_node *node, const heft_array *keys, heft_type sought,
                              heft_lookup *lookup, heft_error *error)
{
    int64_t count = heft_array_count(keys);
    bool strings = keys->type == HEFT_STRING;
    if (count > 0 && strings != (sought == HEFT_STRING))
        return heft_fail(error, HEFT_BAD_MODEL, "the input is %s, but the keys are %s",
                         heft_type_name(sought), heft_type_name(keys->type));
    heft_arena *arena = node->graph->arena;
    *lookup = (heft_lookup){*keys, heft_type_is(keys->type, HEFT_FLOATS), {arena}};
    if (strings) {
        const char **names = keys->data;
        for (int64_t i = 0; i < count && !arena->failed; i++)
            heft_table_put_name(&lookup->table, names[i], (void *)&names[i]);
    } else {
        index_numbers(lookup, count, arena);
    }
    return arena->failed ? heft_out_of_memory(error) : HEFT_OK;
}

int64_t heft_lookup_in_table(const heft_lookup *lookup, const heft_array *array, int64_t offset)
{
    if (array->type == HEFT_STRING) {
        const char *name = ((const char **)array->data)[offset];
        const char *const *found = heft_table_get_name(&lookup->table, name);
        return found ? found - (const char *const *)lookup->keys.data : -1;
    }
    int64_t number = number_key(lookup, array, offset);
    const int64_t *found = heft_table_get(&lookup->table, &number, sizeof number);
    return found ? found - lookup->numbers : -1;
}
