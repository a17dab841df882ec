/* Pack and Unpack. Along one axis, each group of codes is a number whose digits they are, and those
 * numbers lie end to end in words. Both count from the least significant end. */
#include <inttypes.h>
#include <string.h>

#include "ops/families.h"
#include "ops/support/lanes.h"

typedef struct packing_params {
    int64_t axis;
    uint64_t radix;
    int64_t group_size;
    int group_bits;
    uint64_t group_mask; /* has that many bits set */
    heft_type word_type;
} packing_params;

static heft_status parse_groups(const heft_node *node, packing_params *params, heft_error *error)
{
    int64_t bits = heft_attr_int(node, "bits", 0);
    int64_t radix = heft_attr_int(node, "radix", 0);
    params->axis = heft_attr_int(node, "axis", -1);
    params->group_size = heft_attr_int(node, "group_size", 0);
    if (bits >= 1 && bits <= 8 && radix == 0 && params->group_size == 0) {
        radix = INT64_C(1) << bits;
        params->group_size = 1;
    } else if (bits != 0 || radix < 2 || radix > 256 || params->group_size < 1) {
        return heft_fail(error, HEFT_BAD_MODEL,
                         "expected either bits from 1 to 8, or a radix from 2 to 256 and a "
                         "positive group_size");
    }
    int64_t combinations = 1;
    for (int64_t i = 0; i < params->group_size; i++)
        if (__builtin_mul_overflow(combinations, radix, &combinations))
            return heft_fail(error, HEFT_BAD_MODEL, "a group does not fit in 63 bits");
    params->radix = (uint64_t)radix;
    int unused_bits = __builtin_clzll((uint64_t)combinations - 1);
    params->group_bits = 64 - unused_bits;
    params->group_mask = UINT64_MAX >> unused_bits;
    return HEFT_OK;
}

static heft_status parse(const heft_node *node, void *memory, heft_error *error)
{
    packing_params *params = memory;
    params->word_type = node->inputs[0]->type;
    if (heft_node_is(node, "Pack"))
        HEFT_TRY(heft_attr_type(node, "output_type", HEFT_UINT8, &params->word_type, error));
    if (params->word_type != HEFT_UINT8 && params->word_type != HEFT_UINT32)
        return heft_fail(error, HEFT_BAD_MODEL, "the words are %s; expected uint8 or uint32",
                         heft_type_name(params->word_type));
    return parse_groups(node, params, error);
}

static int64_t words_for(const packing_params *params, int64_t codes)
{
    int64_t groups = heft_ceil_div(codes, params->group_size);
    return heft_ceil_div(groups * params->group_bits, heft_type_bits(params->word_type));
}

/* For a call that has passed its shape rule. */
static heft_lanes lanes_of(const packing_params *params, const heft_array *array)
{
    int axis = (int)(params->axis < 0 ? params->axis + array->rank : params->axis);
    return heft_lanes_along(array, axis, axis + 1);
}

/* The next bit of one lane of words. */
typedef struct cursor {
    const heft_array *words;
    int64_t word;
    int64_t step;
    int bit;
} cursor;

/* Moves on by up to `wanted` bits, within one word, and returns by how many. */
static int advance(cursor *at, int wanted)
{
    int left = heft_type_bits(at->words->type) - at->bit;
    if (wanted < left) {
        at->bit += wanted;
        return wanted;
    }
    at->word += at->step;
    at->bit = 0;
    return left;
}

/* ---- Pack ---- */

static heft_status pack_types(const heft_node *node, heft_error *error)
{
    (void)error;
    heft_set_output_type(node, 0, ((const packing_params *)node->params)->word_type);
    return HEFT_OK;
}

static heft_status infer_pack(const heft_call *call)
{
    const packing_params *params = call->params;
    int axis;
    HEFT_TRY(heft_check_axis(call, params->axis, call->inputs[0]->rank, &axis));
    HEFT_TRY(heft_infer_same_shape(call));
    call->outputs[0]->dims[axis] = words_for(params, call->inputs[0]->dims[axis]);
    return HEFT_OK;
}

static void write_bits(cursor *at, uint64_t bits, int count)
{
    for (int done = 0; done < count; done += advance(at, count - done)) {
        uint64_t word = (uint64_t)heft_get_int(at->words, at->word) | (bits >> done) << at->bit;
        heft_put_int(at->words, at->word, (int64_t)word);
    }
}

static heft_status pack(const heft_call *call)
{
    const packing_params *params = call->params;
    const heft_array *y = call->outputs[0];
    heft_lanes codes = lanes_of(params, call->inputs[0]);
    heft_lanes words = lanes_of(params, y);
    memset(y->data, 0, heft_array_bytes(y));
    for (int64_t lane = 0; lane < codes.count; lane++) {
        cursor at = {y, heft_lane_start(words, lane), words.step};
        int64_t start = heft_lane_start(codes, lane);
        for (int64_t first = 0; first < codes.length; first += params->group_size) {
            uint64_t group = 0;
            for (int64_t i = heft_min(first + params->group_size, codes.length); i-- > first;) {
                uint64_t code = (uint64_t)heft_get_int(call->inputs[0], start + i * codes.step);
                if (code >= params->radix)
                    return heft_reject(call, "a code is %" PRIu64 "; expected 0 to %" PRIu64, code,
                                       params->radix - 1);
                group = group * params->radix + code;
            }
            write_bits(&at, group, params->group_bits);
        }
    }
    return HEFT_OK;
}

/* ---- Unpack ---- */

static heft_status unpack_types(const heft_node *node, heft_error *error)
{
    (void)error;
    heft_set_output_type(node, 0, HEFT_UINT8);
    return HEFT_OK;
}

static heft_status infer_unpack(const heft_call *call)
{
    const packing_params *params = call->params;
    const heft_array *x = call->inputs[0];
    heft_array *y = call->outputs[0];
    int axis;
    HEFT_TRY(heft_check_axis(call, params->axis, x->rank, &axis));
    HEFT_TRY(heft_expect_count(call, 1, 1));
    heft_set_shape(y, x->rank, x->dims);
    y->dims[axis] = heft_get_int(call->inputs[1], 0);
    HEFT_TRY(heft_check_shape(y, call->error));
    if (words_for(params, y->dims[axis]) != x->dims[axis])
        return heft_reject(call, "%" PRId64 " codes take %" PRId64 " words, but there are %" PRId64,
                           y->dims[axis], words_for(params, y->dims[axis]), x->dims[axis]);
    return HEFT_OK;
}

/* The bits above `count` are those that follow in the last word read. */
static uint64_t read_bits(cursor *at, int count)
{
    uint64_t bits = 0;
    for (int done = 0; done < count; done += advance(at, count - done))
        bits |= (uint64_t)heft_get_int(at->words, at->word) >> at->bit << done;
    return bits;
}

static heft_status unpack(const heft_call *call)
{
    const packing_params *params = call->params;
    const heft_array *y = call->outputs[0];
    heft_lanes words = lanes_of(params, call->inputs[0]);
    heft_lanes codes = lanes_of(params, y);
    for (int64_t lane = 0; lane < codes.count; lane++) {
        cursor at = {call->inputs[0], heft_lane_start(words, lane), words.step};
        int64_t start = heft_lane_start(codes, lane);
        uint64_t group = 0;
        for (int64_t i = 0; i < codes.length; i++) {
            if (i % params->group_size == 0)
                group = read_bits(&at, params->group_bits) & params->group_mask;
            heft_put_int(y, start + i * codes.step, (int64_t)(group % params->radix));
            group /= params->radix;
        }
    }
    return HEFT_OK;
}

/* clang-format off */
const heft_op heft_bit_packing_ops[] = {
    {"Pack", {1, 1}, {1, 1}, .accepts = HEFT_UNSIGNED, .params_size = sizeof(packing_params),
     .parse = parse, .types = pack_types, .infer = infer_pack, .reference = pack,
     .attributes = {.integer = "axis bits group_size output_type radix"}},
    {"Unpack", {2, 2}, {1, 1}, .accepts = HEFT_UNSIGNED, .shape_inputs = HEFT_BIT(1),
     .params_size = sizeof(packing_params), .parse = parse, .types = unpack_types,
     .infer = infer_unpack, .reference = unpack,
     .attributes = {.integer = "axis bits group_size radix"}},
    {NULL},
};
/* clang-format on */
