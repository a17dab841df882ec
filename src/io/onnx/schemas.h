/* The attributes that each operator may have in a file. */
#ifndef HEFT_IO_ONNX_SCHEMAS_H
#define HEFT_IO_ONNX_SCHEMAS_H

#include "graph/graph.h"

/* Some attributes of one operator, as lists of names with spaces between. An operator may have
 * several entries, and one without any has no attributes. */
typedef struct heft_schema {
    const char *operator_name;
    int since; /* the first opset that has them; 0 if heft understands them in older ones too */
    int until; /* the first opset that lacks them; 0 if there is none */

    const char *integer;
    const char *real;
    const char *string;
    const char *integers;
    const char *reals;
    const char *strings;
    const char *tensor;
    const char *graph;
    const char *type;

    bool open; /* its specification allows any other attribute, to no effect */
} heft_schema;

/* An entry with no name ends the list. */
extern const heft_schema heft_schemas[];

/* For a node as the file has it. Removes the attributes that mean nothing, and refuses the node if
 * it has one that heft does not understand; see heft_refuse_node. */
void heft_check_attributes(heft_node *node);

#endif
