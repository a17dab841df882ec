/* An element-wise node as kernels and passes see it: a list of primitive operations.
 *
 * An operator's entry states its function as an expression (expression.h). When a node is resolved,
 * that is compiled, with the node's attributes, into a formula, which becomes its `params`. A fused
 * node's formula is those of its members, joined. So an engine that can follow a formula computes
 * every element-wise operator and every fusion of them, and knows none by name.
 *
 * Values are numbered: the node's inputs, then the result of each instruction. The last result is
 * the output. */
#ifndef HEFT_OPS_ELEMENTWISE_FORMULA_H
#define HEFT_OPS_ELEMENTWISE_FORMULA_H

#include "ops/elementwise/scalar.h"
#include "ops/op.h"

enum {
    HEFT_CONSTANT_OPERAND = -1,
    HEFT_MAX_EXPRESSION = 16 /* the operations in an entry's function, a fold apart */
};

typedef struct heft_formula_operand {
    int value; /* or HEFT_CONSTANT_OPERAND, which an unused operand is too */

    /* The constant. It also stands in for an optional input that turns out to be empty. */
    double number;
} heft_formula_operand;

typedef struct heft_instruction {
    heft_scalar_op op;
    heft_formula_operand operands[HEFT_SCALAR_OPERANDS];
} heft_instruction;

typedef struct heft_formula {
    heft_instruction *instructions; /* in the graph's arena */
    int count;                      /* at least 1 */
    int input_count;
} heft_formula;

/* For a resolved node whose operator has a `function`, or a fused element-wise node. */
static inline const heft_formula *heft_formula_of(const heft_node *node)
{
    return node->params;
}

/* Whether the operator is element-wise, and can give floats from floats. */
static inline bool heft_maps_floats(const heft_op *op)
{
    return op->function && !op->types && (!op->accepts || (op->accepts & HEFT_FLOATS));
}

/* The operation, if the operator is nothing but one primitive of its inputs in order, or a fold of
 * them. HEFT_SCALAR_NONE for any other operator, element-wise or not. */
heft_scalar_op heft_op_primitive(const heft_op *op);

/* Likewise for a node, where an attribute may have chosen a variant. Accepts NULL, and a node that
 * is not resolved. */
heft_scalar_op heft_node_primitive(const heft_node *node);

/* Whether the operator is one comparison, with a result of type bool. */
static inline bool heft_is_comparison(const heft_op *op)
{
    return heft_scalar_compares(heft_op_primitive(op)) && op->types == heft_types_bool;
}

/* Adds `part` to a formula that has room for it. `inputs` has the number of the value that takes
 * the place of each of the part's inputs. */
void heft_formula_append(heft_formula *formula, const heft_formula *part, const int *inputs);

/* For a dense, aligned array of integers. */
bool heft_holds_zero(const heft_array *array);

#endif
