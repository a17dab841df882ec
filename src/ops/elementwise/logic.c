/* Comparisons, logical and bitwise operators, and Where. */
#include <string.h>

#include "graph/walk.h"
#include "ops/elementwise/binary.h"
#include "ops/families.h"
#include "ops/movement/movement.h"
#include "ops/support/integer.h"

/* ---- Comparisons ---- */

/* A comparison is the set of outcomes for which it holds. NaN gives none of them. */
enum {
    BELOW = 1,
    EQUAL = 2,
    ABOVE = 4
};

typedef unsigned (*comparer)(const heft_array *a, int64_t i, const heft_array *b, int64_t j);

static unsigned compare_reals(const heft_array *a, int64_t i, const heft_array *b, int64_t j)
{
    double left = heft_get(a, i);
    double right = heft_get(b, j);
    return (left < right) * BELOW | (left == right) * EQUAL | (left > right) * ABOVE;
}

static unsigned compare_integers(const heft_array *a, int64_t i, const heft_array *b, int64_t j)
{
    int64_t left = heft_get_ordered(a, i);
    int64_t right = heft_get_ordered(b, j);
    return (left < right) * BELOW | (left == right) * EQUAL | (left > right) * ABOVE;
}

static unsigned compare_strings(const heft_array *a, int64_t i, const heft_array *b, int64_t j)
{
    const char *const *left = a->data;
    const char *const *right = b->data;
    return strcmp(left[i], right[j]) == 0 ? EQUAL : 0;
}

static heft_status compare(const heft_call *call)
{
    const unsigned *wanted = call->node->op->family_data;
    const heft_array *a = call->inputs[0];
    const heft_array *b = call->inputs[1];
    const heft_array *y = call->outputs[0];
    comparer outcome = heft_type_is(a->type, HEFT_FLOATS) ? compare_reals : compare_integers;
    if (a->type == HEFT_STRING)
        outcome = compare_strings;

    uint8_t *holds = y->data;
    heft_walk walk;
    heft_walk_start(&walk, y, 2, call->inputs);
    for (int64_t row = 0; row < walk.rows; row++, heft_walk_next(&walk))
        for (int64_t i = 0; i < walk.length; i++)
            *holds++ = (outcome(a, heft_walk_at(&walk, 0, i), b, heft_walk_at(&walk, 1, i)) &
                        *wanted) != 0;
    return HEFT_OK;
}

/* ---- Bits ---- */

static int64_t and_bits(int64_t a, int64_t b)
{
    return a & b;
}

static int64_t or_bits(int64_t a, int64_t b)
{
    return a | b;
}

static int64_t xor_bits(int64_t a, int64_t b)
{
    return a ^ b;
}

static int64_t shift_left(int64_t bits, int64_t places)
{
    return (uint64_t)places < 64 ? (int64_t)((uint64_t)bits << places) : 0;
}

static int64_t shift_right(int64_t bits, int64_t places)
{
    return (uint64_t)places < 64 ? (int64_t)((uint64_t)bits >> places) : 0;
}

/* The sign fills the places that come free. */
static int64_t shift_right_signed(int64_t bits, int64_t places)
{
    return bits < 0 ? ~shift_right(~bits, places) : shift_right(bits, places);
}

static heft_status parse_shift(const heft_node *node, void *params, heft_error *error)
{
    static const char *const directions[] = {"LEFT", "RIGHT", NULL};
    if (!heft_attr_find(node, "direction"))
        return heft_fail(error, HEFT_BAD_MODEL, "the attribute 'direction' is missing");
    int right;
    HEFT_TRY(heft_attr_choice(node, "direction", directions, &right, error));
    heft_binary *shift = params;
    shift->integer = right ? shift_right_signed : shift_left;
    shift->unsigned_integer = right ? shift_right : shift_left;
    return HEFT_OK;
}

/* ---- Where ---- */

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

#define PAIR {2, 2}, {1, 1}, .same_type = HEFT_ALL_BITS, .infer = heft_infer_broadcast
#define COMPARISON(outcomes)                                                                       \
    PAIR, .types = heft_types_bool, .reference = compare,                                          \
          .family_data = (&(const unsigned){outcomes})
#define BITWISE(function)                                                                          \
    PAIR, .reference = heft_binary_reference,                                                      \
          .family_data = (&(const heft_binary){.integer = (function)})

const heft_op heft_logic_ops[] = {
    {"Equal", COMPARISON(EQUAL), .accepts = HEFT_REALS | HEFT_STRINGS},
    {"Less", COMPARISON(BELOW)},
    {"LessOrEqual", COMPARISON(BELOW | EQUAL)},
    {"Greater", COMPARISON(ABOVE)},
    {"GreaterOrEqual", COMPARISON(ABOVE | EQUAL)},
    {"And", BITWISE(and_bits), .accepts = HEFT_BOOLS},
    {"Or", BITWISE(or_bits), .accepts = HEFT_BOOLS},
    {"Xor", BITWISE(xor_bits), .accepts = HEFT_BOOLS},
    {"BitwiseAnd", BITWISE(and_bits), .accepts = HEFT_INTEGERS},
    {"BitwiseOr", BITWISE(or_bits), .accepts = HEFT_INTEGERS},
    {"BitwiseXor", BITWISE(xor_bits), .accepts = HEFT_INTEGERS},
    {"BitShift", PAIR, .accepts = HEFT_INTEGERS, .params_size = sizeof(heft_binary),
     .parse = parse_shift, .reference = heft_binary_reference},
    {"Where",
     {3, 3},
     {1, 1},
     .accepts = HEFT_TENSORS,
     .same_type = HEFT_BIT(1) | HEFT_BIT(2),
     .types = where_types,
     .infer = heft_infer_broadcast,
     .reference = where},
    {NULL},
};
