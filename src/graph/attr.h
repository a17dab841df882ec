/* The attributes of a node. */
#ifndef HEFT_GRAPH_ATTR_H
#define HEFT_GRAPH_ATTR_H

#include "graph/array.h"

typedef struct heft_node heft_node;
typedef struct heft_graph heft_graph;

typedef enum heft_attr_kind {
    HEFT_ATTR_ARRAY, /* a number or string (rank 0), a list of them (rank 1), or a tensor */
    HEFT_ATTR_GRAPH,
    HEFT_ATTR_TYPE, /* a type, in `array.type` and `element_type` */
} heft_attr_kind;

/* Numbers are int64 or float. Only a tensor's data may be unaligned, as a constant's may. */
typedef struct heft_attr {
    const char *name;
    heft_attr_kind kind;
    heft_type element_type;
    heft_array array;
    heft_graph *graph;
    size_t string_size; /* of a file's string that holds a NUL; otherwise 0 */
} heft_attr;

typedef struct heft_ints {
    const int64_t *items;
    int64_t count;
} heft_ints;

typedef struct heft_floats {
    const float *items;
    int64_t count;
} heft_floats;

typedef struct heft_strings {
    const char *const *items;
    int64_t count;
} heft_strings;

/* An attribute that is absent, or of another type, reads as the fallback, an empty list or NULL. */
const heft_attr *heft_attr_find(const heft_node *node, const char *name);
int64_t heft_attr_int(const heft_node *node, const char *name, int64_t fallback);
float heft_attr_float(const heft_node *node, const char *name, float fallback);
const char *heft_attr_string(const heft_node *node, const char *name, const char *fallback);
heft_ints heft_attr_ints(const heft_node *node, const char *name);
heft_floats heft_attr_floats(const heft_node *node, const char *name);
heft_strings heft_attr_strings(const heft_node *node, const char *name);
const heft_array *heft_attr_array(const heft_node *node, const char *name);
heft_graph *heft_attr_graph(const heft_node *node, const char *name);

/* Gives the index of a string attribute among `choices`, which ends with NULL and whose first is
 * the default. */
heft_status heft_attr_choice(const heft_node *node, const char *name, const char *const *choices,
                             int *choice, heft_error *error);

/* Setters add or replace, and leave the node unresolved. Names and strings are borrowed, as is
 * the data that heft_set_attr's attribute points to. */
void heft_set_attr(heft_node *node, const heft_attr *attr);
void heft_set_int(heft_node *node, const char *name, int64_t value);
void heft_set_float(heft_node *node, const char *name, float value);
void heft_set_string(heft_node *node, const char *name, const char *value);
void heft_set_ints(heft_node *node, const char *name, const int64_t *items, int64_t count);
void heft_set_floats(heft_node *node, const char *name, const float *items, int64_t count);
void heft_remove_attr(heft_node *node, const char *name);

/* Copies the attribute if `from` has it. */
void heft_copy_attr(heft_node *to, const heft_node *from, const char *name);

#endif
