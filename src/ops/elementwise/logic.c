/* Comparisons, logical and bitwise operators, and Where. */
#include <string.h>

#include "graph/walk.h"
#include "ops/elementwise/expression.h"
#include "ops/families.h"
#include "ops/movement/movement.h"

static heft_status equal(const heft_call *call)
{
    if (call->inputs[0]->type != HEFT_STRING)
        return heft_formula_reference(call);
    const char *const *left = call->inputs[0]->data;
    const char *const *right = call->inputs[1]->data;
    uint8_t *same = call->outputs[0]->data;
    heft_walk walk;
    heft_walk_start(&walk, call->outputs[0], 2, call->inputs);
    for (int64_t row = 0; row < walk.rows; row++, heft_walk_next(&walk))
        for (int64_t i = 0; i < walk.length; i++)
            *same++ =
                strcmp(left[heft_walk_at(&walk, 0, i)], right[heft_walk_at(&walk, 1, i)]) == 0;
    return HEFT_OK;
}

static const heft_expression *const shifts[] = {APPLY(SHIFT_LEFT, X, Y), APPLY(SHIFT_RIGHT, X, Y)};

static heft_status parse_shift(const heft_node *node, void *params, heft_error *error)
{
    static const char *const directions[] = {"LEFT", "RIGHT", NULL};
    if (!heft_attr_find(node, "direction"))
        return heft_fail(error, HEFT_BAD_MODEL, "the attribute 'direction' is missing");
    int right;
    HEFT_TRY(heft_attr_choice(node, "direction", directions, &right, error));
    return heft_compile_formula(node, shifts[right], params, error);
}

static heft_status where_types(const heft_node *node, heft_error *error)
{
    if (node->inputs[0]->type != HEFT_BOOL)
        return heft_fail(error, HEFT_BAD_MODEL, "the condition is %s; expected bool",
                         heft_type_name(node->inputs[0]->type));
    heft_set_output_type(node, 0, node->inputs[1]->type);
    return HEFT_OK;
}

static heft_status where(const heft_call *call)
{
    const uint8_t *condition = call->inputs[0]->data;
    int64_t size = (int64_t)heft_element_size(call->outputs[0]);
    char *to = call->outputs[0]->data;
    heft_walk walk;
    heft_walk_start(&walk, call->outputs[0], 3, call->inputs);
    for (int64_t row = 0; row < walk.rows; row++, heft_walk_next(&walk)) {
        for (int64_t i = 0; i < walk.length; i++, to += size) {
            int chosen = condition[heft_walk_at(&walk, 0, i)] ? 1 : 2;
            const char *from = call->inputs[chosen]->data;
            heft_move_bytes(to, from + heft_walk_at(&walk, chosen, i) * size, (size_t)size);
        }
    }
    return HEFT_OK;
}

/* clang-format off */
const heft_op heft_logic_ops[] = {
    {"Equal", {2, 2}, {1, 1}, HEFT_OP_COMMUTES, HEFT_REALS | HEFT_STRINGS,
     .same_type = HEFT_ALL_BITS, ELEMENTWISE(APPLY(EQUAL, X, Y)), .parse = heft_parse_formula,
     .types = heft_types_bool, .infer = heft_infer_broadcast, .reference = equal},
    {"Less", BINARY(APPLY(LESS, X, Y)), .types = heft_types_bool},
    {"LessOrEqual", BINARY(APPLY(LESS_OR_EQUAL, X, Y)), .types = heft_types_bool},
    {"Greater", BINARY(APPLY(GREATER, X, Y)), .types = heft_types_bool},
    {"GreaterOrEqual", BINARY(APPLY(GREATER_OR_EQUAL, X, Y)), .types = heft_types_bool},
    {"And", BINARY(APPLY(AND, X, Y)), .flags = HEFT_OP_COMMUTES, .accepts = HEFT_BOOLS},
    {"Or", BINARY(APPLY(OR, X, Y)), .flags = HEFT_OP_COMMUTES, .accepts = HEFT_BOOLS},
    {"Xor", BINARY(APPLY(XOR, X, Y)), .flags = HEFT_OP_COMMUTES, .accepts = HEFT_BOOLS},
    {"BitwiseAnd", BINARY(APPLY(BIT_AND, X, Y)), .flags = HEFT_OP_COMMUTES,
     .accepts = HEFT_INTEGERS},
    {"BitwiseOr", BINARY(APPLY(BIT_OR, X, Y)), .flags = HEFT_OP_COMMUTES, .accepts = HEFT_INTEGERS},
    {"BitwiseXor", BINARY(APPLY(BIT_XOR, X, Y)), .flags = HEFT_OP_COMMUTES,
     .accepts = HEFT_INTEGERS},
    {"BitShift", {2, 2}, {1, 1}, .accepts = HEFT_INTEGERS, .same_type = HEFT_ALL_BITS,
     ELEMENTWISE(APPLY(SHIFT_LEFT, X, Y)), .parse = parse_shift, .infer = heft_infer_broadcast,
     .reference = heft_formula_reference, .attributes = {.string = "direction"}},
    {"Where", {3, 3}, {1, 1}, .accepts = HEFT_TENSORS, .same_type = HEFT_BIT(1) | HEFT_BIT(2),
     ELEMENTWISE(APPLY(SELECT, X, Y, Z)), .parse = heft_parse_formula, .types = where_types,
     .infer = heft_infer_broadcast, .reference = where},
    {NULL},
};
/* clang-format on */
