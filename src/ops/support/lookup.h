/* Lists in attributes, and finding elements in them. */
#ifndef HEFT_OPS_SUPPORT_LOOKUP_H
#define HEFT_OPS_SUPPORT_LOOKUP_H

#include "base/table.h"
#include "ops/op.h"

/* Gives the first attribute that has any elements among `names`, which ends with NULL, as an
 * aligned list. Without one, the list is empty and has no type. */
heft_status heft_attr_list(const heft_node *node, const char *const *names, heft_array *list,
                           heft_error *error);

/* Fails unless the attribute `name` has `expected` elements. */
heft_status heft_expect_length(const char *name, int64_t length, int64_t expected,
                               heft_error *error);

/* Finds strings, or real numbers, in a list. Every NaN matches every other. */
typedef struct heft_lookup {
    heft_array keys;
    bool floats;
    heft_table table; /* to the key's place among `keys` if it is a string, else among `numbers` */
    const int64_t *numbers;

    /* In place of the table, for integers that lie close together: the position of each. */
    const int32_t *positions;
    int64_t least;
    uint64_t span;
} heft_lookup;

enum {
    HEFT_LOOKUP_COST = 16 /* for heft_parallel_ranges */
};

/* `sought` is the type of what will be looked for; strings are found only among strings. */
heft_status heft_lookup_build(const heft_node *node, const heft_array *keys, heft_type sought,
                              heft_lookup *lookup, heft_error *error);

int64_t heft_lookup_in_table(const heft_lookup *lookup, const heft_array *array, int64_t offset);

/* The position of the last key that equals an element, or -1. */
static inline int64_t heft_lookup_find(const heft_lookup *lookup, const heft_array *array,
                                       int64_t offset)
{
    if (!lookup->positions)
        return heft_lookup_in_table(lookup, array, offset);
    uint64_t index = (uint64_t)heft_get_int(array, offset) - (uint64_t)lookup->least;
    return index <= lookup->span ? lookup->positions[index] : -1;
}

#endif
