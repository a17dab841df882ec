/* How an entry states its element-wise function: as a tree of primitive operations.
 *
 *     {"ThresholdedRelu", UNARY(APPLY(SELECT, APPLY(GREATER, X, FLOAT_ATTR("alpha", 1)),
 *                                             X, NUMBER(0))),
 *      .attributes = {.real = "alpha"}},
 *
 * Such an entry is all that a new operator needs. It gets a reference kernel, runs in vectors on
 * all threads, joins fused nodes on GPUs, and is known to the passes. Only the files of operators
 * include this header; kernels and passes read formula.h. */
#ifndef HEFT_OPS_ELEMENTWISE_EXPRESSION_H
#define HEFT_OPS_ELEMENTWISE_EXPRESSION_H

#include "ops/elementwise/formula.h"

typedef enum heft_expression_kind {
    HEFT_EXPRESSION_APPLY, /* `op` of the `operands` */
    HEFT_EXPRESSION_FOLD,  /* `op` of all the node's inputs, from the left */
    HEFT_EXPRESSION_INPUT, /* `number` if the input is absent */

    /* The rest are constants once the node is known. */
    HEFT_EXPRESSION_NUMBER,
    HEFT_EXPRESSION_FLOAT_ATTR, /* these two are `number` if the attribute is absent */
    HEFT_EXPRESSION_INT_ATTR,
    HEFT_EXPRESSION_INPUT_COUNT
} heft_expression_kind;

struct heft_expression {
    heft_expression_kind kind;
    heft_scalar_op op;
    const heft_expression *operands[HEFT_SCALAR_OPERANDS];
    int input;
    const char *attribute;
    double number;
};

#define EXPRESSION(kind, ...) (&(const heft_expression){HEFT_EXPRESSION_##kind, __VA_ARGS__})
#define APPLY(name, ...) EXPRESSION(APPLY, .op = HEFT_SCALAR_##name, .operands = {__VA_ARGS__})
#define FOLD(name) EXPRESSION(FOLD, .op = HEFT_SCALAR_##name)
#define INPUT_OR(index, fallback) EXPRESSION(INPUT, .input = (index), .number = (fallback))
#define NUMBER(value) EXPRESSION(NUMBER, .number = (value))
#define FLOAT_ATTR(name, fallback) EXPRESSION(FLOAT_ATTR, .attribute = (name), .number = (fallback))
#define INT_ATTR(name, fallback) EXPRESSION(INT_ATTR, .attribute = (name), .number = (fallback))
#define INPUT_COUNT EXPRESSION(INPUT_COUNT, .number = 0)
#define X INPUT_OR(0, 0)
#define Y INPUT_OR(1, 0)
#define Z INPUT_OR(2, 0)

/* Makes the formula of a node. For a `parse` of its own, where an attribute chooses among
 * expressions; the entry's `function` is then the usual one. */
heft_status heft_compile_formula(const heft_node *node, const heft_expression *expression,
                                 heft_formula *formula, heft_error *error);

/* `parse` and `reference` for an entry with a `function`. The second takes up to three inputs, none
 * of them absent. Integers are exact in a lone primitive, and otherwise go through double. */
heft_status heft_parse_formula(const heft_node *node, void *params, heft_error *error);
heft_status heft_formula_reference(const heft_call *call);

/* result = op(x, y), with `x` and `y` broadcast to the shape of `result`, which may be `x`. */
void heft_map_binary(heft_scalar_op op, const heft_array *result, const heft_array *x,
                     const heft_array *y);

/* The fields that all such entries have, bar `parse` and `reference`. */
#define ELEMENTWISE(expression) .function = (expression), .params_size = sizeof(heft_formula)

/* All that follows the name, for an operator of one input or of two of one type. */
#define UNARY(expression)                                                                          \
    {1, 1}, {1, 1}, ELEMENTWISE(expression), .parse = heft_parse_formula,                          \
                                             .infer = heft_infer_same_shape,                       \
                                             .reference = heft_formula_reference
#define BINARY(expression)                                                                         \
    {2, 2}, {1, 1}, ELEMENTWISE(expression),                                                       \
        .same_type = HEFT_ALL_BITS, .parse = heft_parse_formula, .infer = heft_infer_broadcast,    \
        .reference = heft_formula_reference

#endif
