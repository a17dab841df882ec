/* Checks the attributes of a node in a file. An operator's entry lists those that it has in every
 * opset; the table here has those that came or went, most of which upgrade.c reads. */
#ifndef HEFT_IO_ONNX_SCHEMAS_H
#define HEFT_IO_ONNX_SCHEMAS_H

#include "ops/op.h"

/* Some attributes of one operator, which may have several rows. */
typedef struct heft_schema {
    const char *operator_name;
    int since; /* the first opset that has them; 0 if heft understands them in older ones too */
    int until; /* the first opset that lacks them; 0 if there is none */
    heft_attributes attributes;
} heft_schema;

/* An entry with no name ends the list. */
extern const heft_schema heft_schemas[];

/* For a node as the file has it. Removes the attributes that mean nothing, and refuses the node if
 * it has one that heft does not understand; see heft_refuse_node. */
void heft_check_attributes(heft_node *node);

#endif
