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
    heft_table table;
} heft_lookup;

/* `sought` is the type of what will be looked for; strings are found only among strings. */
heft_status heft_lookup_build(const heft_node *node, const heft_array *keys, heft_type sought,
                              heft_lookup *lookup, heft_error *error);

/* The position of the last key that equals an element, or -1. */
int64_t heft_lookup_find(const heft_lookup *lookup, const heft_array *array, int64_t offset);

#endif
