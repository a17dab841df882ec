/* MurmurHash3: the 32-bit form of Austin Appleby's hash, of each string or of each number's bytes.
 * scikit-learn's feature hashing is exported with it. */
#include <string.h>

#include "ops/families.h"

typedef struct hash_params {
    uint32_t seed;
} hash_params;

static uint32_t rotate_left(uint32_t x, int bits)
{
    return x << bits | x >> (32 - bits);
}

static uint32_t scramble(uint32_t word)
{
    return rotate_left(word * 0xcc9e2d51U, 15) * 0x1b873593U;
}

static uint32_t avalanche(uint32_t hash)
{
    hash = (hash ^ hash >> 16) * 0x85ebca6bU;
    hash = (hash ^ hash >> 13) * 0xc2b2ae35U;
    return hash ^ hash >> 16;
}

static uint32_t hash_bytes(const unsigned char *bytes, size_t length, uint32_t seed)
{
    uint32_t hash = seed;
    size_t at = 0;
    for (; at + sizeof(uint32_t) <= length; at += sizeof(uint32_t)) {
        uint32_t word;
        memcpy(&word, bytes + at, sizeof word);
        hash = rotate_left(hash ^ scramble(word), 13) * 5 + 0xe6546b64U;
    }
    uint32_t tail = 0;
    for (size_t end = length; end > at; end--)
        tail = tail << 8 | bytes[end - 1];
    return avalanche(hash ^ scramble(tail) ^ (uint32_t)length);
}

static heft_status parse(const heft_node *node, void *params, heft_error *error)
{
    heft_type type = node->inputs[0]->type;
    int bits = heft_type_bits(type);
    if (type != HEFT_STRING && bits != 32 && bits != 64)
        return heft_fail(error, HEFT_UNSUPPORTED,
                         "input 0 is %s; expected strings, or numbers of 32 or 64 bits",
                         heft_type_name(type));
    ((hash_params *)params)->seed = (uint32_t)heft_attr_int(node, "seed", 0);
    return HEFT_OK;
}

static heft_status types(const heft_node *node, heft_error *error)
{
    (void)error;
    heft_set_output_type(node, 0, heft_attr_int(node, "positive", 1) ? HEFT_UINT32 : HEFT_INT32);
    return HEFT_OK;
}

static void hash_range(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const heft_call *call = argument;
    const heft_array *keys = call->inputs[0];
    const uint32_t seed = ((const hash_params *)call->params)->seed;
    uint32_t *hashes = call->outputs[0]->data;
    if (keys->type == HEFT_STRING) {
        const char *const *strings = keys->data;
        for (int64_t i = first; i < end; i++)
            hashes[i] = hash_bytes((const unsigned char *)strings[i], strlen(strings[i]), seed);
        return;
    }
    const unsigned char *numbers = keys->data;
    const size_t size = heft_element_size(keys);
    for (int64_t i = first; i < end; i++)
        hashes[i] = hash_bytes(numbers + (size_t)i * size, size, seed);
}

static heft_status reference(const heft_call *call)
{
    const int64_t cost = 16;
    heft_parallel_ranges(call->share, heft_array_count(call->inputs[0]), cost, hash_range, call);
    return HEFT_OK;
}

/* clang-format off */
const heft_op heft_murmur_hash_ops[] = {
    {"com.microsoft.MurmurHash3", {1, 1}, {1, 1}, HEFT_OP_THREADED,
     .accepts = HEFT_FLOATS | HEFT_INTEGERS | HEFT_STRINGS, .params_size = sizeof(hash_params),
     .parse = parse, .types = types, .infer = heft_infer_same_shape, .reference = reference,
     .attributes = {.integer = "positive seed"}},
    {NULL},
};
/* clang-format on */
