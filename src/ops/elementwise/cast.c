/* Conversions between element types. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers/minifloat.h"
#include "base/numbers/text.h"
#include "graph/build.h"
#include "ops/families.h"

/* How a number becomes a power of two, for float8e8m0. */
typedef enum round_mode {
    ROUND_UP,
    ROUND_DOWN,
    ROUND_NEAREST
} round_mode;

typedef struct cast_params {
    heft_type to;
    bool saturate;
    round_mode rounding;
} cast_params;

static heft_status parse(const heft_node *node, void *params, heft_error *error)
{
    static const char *const modes[] = {"up", "down", "nearest", NULL};
    cast_params *cast = params;
    int mode;
    HEFT_TRY(heft_attr_type(node, "to", HEFT_NO_TYPE, &cast->to, error));
    HEFT_TRY(heft_attr_choice(node, "round_mode", modes, &mode, error));
    cast->rounding = (round_mode)mode;
    cast->saturate = heft_attr_int(node, "saturate", 1) != 0;
    return HEFT_OK;
}

static heft_status set_type(const heft_node *node, unsigned allowed, heft_error *error)
{
    heft_type to = ((const cast_params *)node->params)->to;
    if (!heft_type_is(to, allowed))
        return heft_fail(error, HEFT_BAD_MODEL, "it cannot convert to %s", heft_type_name(to));
    heft_set_output_type(node, 0, to);
    return HEFT_OK;
}

static heft_status cast_types(const heft_node *node, heft_error *error)
{
    return set_type(node, HEFT_REALS | HEFT_STRINGS, error);
}

/* ---- Numbers ---- */

static bool is_float8(heft_type type)
{
    return heft_type_bits(type) == 8 && heft_type_is(type, HEFT_FLOATS);
}

static uint8_t encode_float8(const cast_params *cast, double value)
{
    if (cast->to == HEFT_FLOAT8_E8M0 && cast->rounding != ROUND_NEAREST && isnormal(value)) {
        double below = ldexp(1, ilogb(value));
        value = cast->rounding == ROUND_UP && fabs(value) > below ? 2 * below : below;
    }
    return (uint8_t)heft_minifloat_encode(cast->to, value, cast->saturate);
}

static void convert_numbers(const cast_params *cast, const heft_array *y, const heft_array *x)
{
    int64_t count = heft_array_count(x);
    if (is_float8(y->type))
        for (int64_t i = 0; i < count; i++)
            ((uint8_t *)y->data)[i] = encode_float8(cast, heft_get(x, i));
    else if (heft_type_is(x->type, HEFT_FLOATS) || heft_type_is(y->type, HEFT_FLOATS))
        for (int64_t i = 0; i < count; i++)
            heft_put(y, i, heft_get(x, i));
    else
        for (int64_t i = 0; i < count; i++)
            heft_put_int(y, i, heft_get_int(x, i));
}

/* ---- Text ---- */

/* Eight digits, as ONNX Runtime writes, or as many more as it takes to read the value back. */
static const char *format_real(heft_arena *arena, heft_type type, double value)
{
    if (isnan(value))
        return "NaN";
    if (isinf(value))
        return value < 0 ? "-INF" : "INF";
    heft_real_text real;
    for (int digits = 8; digits <= 17; digits++) {
        real = heft_format_real(value, digits);
        const char *text = real.text;
        double back;
        heft_scan_real(&text, &back);
        if ((type == HEFT_FLOAT64 ? back : (float)back) == value)
            break;
    }
    return heft_arena_string(arena, real.text, strlen(real.text));
}

static heft_status write_real(const heft_call *call, int64_t index)
{
    const heft_array *x = call->inputs[0];
    const char **text = heft_array_at(call->outputs[0], index);
    *text = format_real(call->storage, x->type, heft_get(x, index));
    return *text ? HEFT_OK : heft_out_of_memory(call->error);
}

/* Writes backwards from `end`, and returns the start. printf would take ten times as long. */
static char *format_integer(heft_type type, int64_t value, char *end)
{
    const bool is_negative = value < 0 && type != HEFT_UINT64;
    uint64_t size = is_negative ? 0 - (uint64_t)value : (uint64_t)value;
    *--end = '\0';
    do {
        *--end = (char)('0' + size % 10);
        size /= 10;
    } while (size > 0);
    end[-1] = '-';
    return end - is_negative;
}

/* Many at a time are written end to end, and then copied as one. */
static heft_status write_integers(const heft_call *call)
{
    enum {
        TOGETHER = 128
    };
    const heft_array *x = call->inputs[0];
    const char **texts = call->outputs[0]->data;
    const int64_t count = heft_array_count(x);
    char buffer[TOGETHER * sizeof "-18446744073709551615"];
    for (int64_t first = 0; first < count; first += TOGETHER) {
        const int64_t end = heft_min(first + TOGETHER, count);
        char *start = buffer + sizeof buffer;
        for (int64_t i = end - 1; i >= first; i--)
            texts[i] = start = format_integer(x->type, heft_get_int(x, i), start);
        const char *copy =
            heft_arena_copy(call->storage, start, (size_t)(buffer + sizeof buffer - start), 1);
        if (!copy)
            return heft_out_of_memory(call->error);
        for (int64_t i = first; i < end; i++)
            texts[i] = copy + (texts[i] - start);
    }
    return HEFT_OK;
}

static bool is_blank(const char *text)
{
    return text[strspn(text, " \t\n\v\f\r")] == '\0';
}

/* False unless the text holds an integer alone. */
static bool read_integer(const char *text, heft_type type, int64_t *value)
{
    bool found = type == HEFT_UINT64 ? heft_scan_unsigned(&text, (uint64_t *)value)
                                     : heft_scan_integer(&text, value);
    return found && is_blank(text);
}

static heft_status read_number(const heft_call *call, int64_t index)
{
    const char *text = *(const char **)heft_array_at(call->inputs[0], index);
    const heft_array *y = call->outputs[0];
    int64_t integer;
    if (heft_type_is(y->type, HEFT_INTEGERS) && read_integer(text, y->type, &integer)) {
        heft_put_int(y, index, integer);
        return HEFT_OK;
    }
    const char *rest = text;
    double value;
    if (!heft_scan_real(&rest, &value) || !is_blank(rest))
        return heft_reject(call, "the string '%.100s' is not a number", text);
    if (is_float8(y->type))
        ((uint8_t *)y->data)[index] = encode_float8(call->params, value);
    else
        heft_put(y, index, value);
    return HEFT_OK;
}

static heft_status convert_text(const heft_call *call,
                                heft_status (*convert)(const heft_call *, int64_t))
{
    int64_t count = heft_array_count(call->inputs[0]);
    for (int64_t i = 0; i < count; i++)
        HEFT_TRY(convert(call, i));
    return HEFT_OK;
}

/* ---- Operators ---- */

static heft_status copy_bits(const heft_call *call)
{
    memcpy(call->outputs[0]->data, call->inputs[0]->data, heft_array_bytes(call->inputs[0]));
    return HEFT_OK;
}

static heft_status convert(const heft_call *call)
{
    const heft_array *x = call->inputs[0];
    const heft_array *y = call->outputs[0];
    if (x->type == y->type && x->type != HEFT_FLOAT8_E5M2) /* whose infinities saturate */
        return copy_bits(call);
    if (x->type == HEFT_STRING)
        return convert_text(call, read_number);
    if (y->type == HEFT_STRING)
        return heft_type_is(x->type, HEFT_FLOATS) ? convert_text(call, write_real)
                                                  : write_integers(call);
    convert_numbers(call->params, y, x);
    return HEFT_OK;
}

static heft_status lower_cast_like(heft_node *node, heft_error *error)
{
    (void)error;
    heft_node *cast = heft_emit_node(node, "Cast", 1, node->inputs);
    heft_set_int(cast, "to", heft_type_to_onnx(node->inputs[1]->type));
    heft_copy_attr(cast, node, "saturate");
    heft_copy_attr(cast, node, "round_mode");
    heft_emit_result(node, 0, heft_node_output(cast, 0));
    return HEFT_OK;
}

static heft_status bit_cast_types(const heft_node *node, heft_error *error)
{
    HEFT_TRY(set_type(node, HEFT_REALS | HEFT_COMPLEXES, error));
    heft_type from = node->inputs[0]->type;
    heft_type to = node->outputs[0]->type;
    if (heft_type_bits(from) != heft_type_bits(to))
        return heft_fail(error, HEFT_BAD_MODEL, "%s has %d bits but %s has %d; they must match",
                         heft_type_name(from), heft_type_bits(from), heft_type_name(to),
                         heft_type_bits(to));
    return HEFT_OK;
}

/* clang-format off */
const heft_op heft_cast_ops[] = {
    {"Cast", {1, 1}, {1, 1}, .accepts = HEFT_REALS | HEFT_STRINGS,
     .params_size = sizeof(cast_params), .parse = parse, .types = cast_types,
     .infer = heft_infer_same_shape, .reference = convert,
     .attributes = {.integer = "saturate to", .string = "round_mode"}},
    {"CastLike", {2, 2}, {1, 1}, .accepts = HEFT_REALS | HEFT_STRINGS, .lower = lower_cast_like,
     .attributes = {.integer = "saturate", .string = "round_mode"}},
    {"BitCast", {1, 1}, {1, 1}, HEFT_OP_KEEPS_TYPE, .accepts = HEFT_REALS | HEFT_COMPLEXES,
     .params_size = sizeof(cast_params), .parse = parse, .types = bit_cast_types,
     .infer = heft_infer_same_shape, .reference = copy_bits, .attributes = {.integer = "to"}},
    {NULL},
};
/* clang-format on */
