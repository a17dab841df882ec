/* Functions of two numbers, for the operators that map, reduce or accumulate with them. */
#ifndef HEFT_OPS_ELEMENTWISE_BINARY_H
#define HEFT_OPS_ELEMENTWISE_BINARY_H

#include "ops/op.h"

typedef int64_t (*heft_integer_function)(int64_t a, int64_t b);

/* Integers are worked on in 64 bits, and wrap. */
typedef struct heft_binary {
    double (*real)(double a, double b);
    heft_integer_function integer;          /* NULL: integers go through `real` too */
    heft_integer_function unsigned_integer; /* NULL where the sign makes no difference */
} heft_binary;

extern const heft_binary heft_addition;
extern const heft_binary heft_multiplication;
extern const heft_binary heft_division;
extern const heft_binary heft_minimum; /* these two give NaN if either number is */
extern const heft_binary heft_maximum;

/* The form for elements of this type, or NULL if that is `real`. */
heft_integer_function heft_integer_form(const heft_binary *function, heft_type type);

/* y = function(a, b), with `a` and `b` broadcast to the shape of `y`, which may be `a`. */
void heft_map_binary(const heft_binary *function, const heft_array *y, const heft_array *a,
                     const heft_array *b);

/* For a dense, aligned array of integers. */
bool heft_holds_zero(const heft_array *array);

/* `reference` for an operator whose heft_binary is its parameters, or else its family data. */
heft_status heft_binary_reference(const heft_call *call);

#endif
