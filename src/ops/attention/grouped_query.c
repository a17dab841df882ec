/* com.microsoft.GroupQueryAttention, which ONNX Runtime's model builder writes. */
#include <inttypes.h>

#include "graph/build.h"
#include "ops/attention/attention.h"
#include "ops/families.h"

/* Where the keys have an input, the values have the next one. */
enum {
    INPUT_PAST = 3,
    INPUT_LAST_KEYS = 5,
    INPUT_TOTAL,
    INPUT_COS,
    INPUT_SIN,
    INPUT_POSITIONS,
    INPUT_SCORE_BIAS,
    INPUT_SINKS,
    INPUT_SCALE,
    INPUT_QUERY_NORM = 14,
    INPUT_KEY_NORM,
    INPUT_QUERY_LENGTHS
};

enum {
    OUTPUT_PRESENT = 1,
    OUTPUT_SCORES = 3
};

typedef enum quantization {
    NOT_QUANTIZED,
    PER_TENSOR,
    PER_CHANNEL
} quantization;

typedef enum score_output {
    NO_SCORES,
    BEFORE_SOFTMAX,
    AFTER_SOFTMAX
} score_output;

typedef struct lowering {
    heft_node *node;
    int64_t heads;
    int64_t key_heads;
    int quantization[2]; /* of the keys and the values */
    bool four_bits;
    bool slides; /* the cache holds little more than the window */

    heft_value *parts[3]; /* the query, key and value, in heads */
    heft_value *total;

    /* One for each sequence. */
    heft_value *lengths;
    heft_value *query_starts;
    heft_value *key_starts;
    heft_value *evicted; /* before this step, from a cache that slides */

    heft_value *unpadded; /* [batch, length], if the queries have lengths of their own */
} lowering;

/* ---- Checks ---- */

static heft_status check_inputs(const heft_node *node, heft_error *error)
{
    HEFT_TRY(heft_check_float_query(node, error));
    if (!heft_node_input(node, INPUT_LAST_KEYS) || !heft_node_input(node, INPUT_TOTAL))
        return heft_fail(error, HEFT_BAD_MODEL, "seqlens_k and total_sequence_length are required");
    if (!heft_node_input(node, 1) != !heft_node_input(node, 2))
        return heft_fail(error, HEFT_BAD_MODEL, "expected both a key and a value, or neither");
    if (!heft_node_input(node, INPUT_QUERY_NORM) != !heft_node_input(node, INPUT_KEY_NORM))
        return heft_fail(error, HEFT_BAD_MODEL,
                         "expected both q_norm_weight and k_norm_weight, or neither");
    bool has_angles = heft_node_input(node, INPUT_COS) && heft_node_input(node, INPUT_SIN);
    if (heft_attr_int(node, "do_rotary", 0) && !has_angles)
        return heft_fail(error, HEFT_BAD_MODEL, "do_rotary needs cos_cache and sin_cache");
    return HEFT_OK;
}

static heft_status check_window(const lowering *self, heft_error *error)
{
    const heft_node *node = self->node;
    int64_t window = heft_attr_int(node, "local_window_size", -1);
    if (window == 0)
        return heft_fail(error, HEFT_BAD_MODEL, "local_window_size is 0, which leaves no key");
    if (window > 0 && !heft_attr_int(node, "causal", 1))
        return heft_fail(error, HEFT_BAD_MODEL, "local_window_size must be -1 when causal is 0");
    bool has_past = heft_node_input(node, INPUT_PAST) && heft_node_input(node, INPUT_PAST + 1);
    if (self->slides && !has_past)
        return heft_fail(error, HEFT_BAD_MODEL,
                         "sliding_window_cache needs past_key and past_value");
    return HEFT_OK;
}

static heft_status check_score_output(const lowering *self, heft_error *error)
{
    if (!heft_node_output(self->node, OUTPUT_SCORES))
        return HEFT_OK;
    int64_t wanted = heft_attr_int(self->node, "qk_output", NO_SCORES);
    if (wanted != BEFORE_SOFTMAX && wanted != AFTER_SOFTMAX)
        return heft_fail(error, HEFT_BAD_MODEL,
                         "qk_output is %" PRId64 "; expected 1 or 2, since it has output_qk",
                         wanted);
    if (self->slides)
        return heft_fail(error, HEFT_UNSUPPORTED,
                         "output_qk is not supported with sliding_window_cache");
    return HEFT_OK;
}

static heft_type level_type(const lowering *self, int side)
{
    const heft_value *past = heft_node_input(self->node, INPUT_PAST + side);
    if (past)
        return past->type;
    return self->four_bits ? HEFT_UINT8 : HEFT_INT8;
}

static heft_status read_quantization(lowering *self, int side, heft_error *error)
{
    static const char *const names[] = {"k_quant_type", "v_quant_type"};
    static const char *const kinds[] = {"NONE", "PER_TENSOR", "PER_CHANNEL", NULL};
    const heft_node *node = self->node;
    HEFT_TRY(heft_attr_choice(node, names[side], kinds, &self->quantization[side], error));
    if (self->quantization[side] == NOT_QUANTIZED)
        return HEFT_OK;
    if (!heft_node_input(node, INPUT_SCALE + side))
        return heft_fail(error, HEFT_BAD_MODEL, "%s needs a scale", names[side]);

    int64_t bits = heft_attr_int(node, "kv_cache_bit_width", 8);
    self->four_bits = bits == 4;
    heft_type type = level_type(self, side);
    bool is_byte = type == HEFT_INT8 || type == HEFT_FLOAT8_E4M3FN;
    if (self->four_bits ? type == HEFT_UINT8 : bits == 8 && is_byte)
        return HEFT_OK;
    return heft_fail(error, HEFT_UNSUPPORTED,
                     "a cache of %s with a kv_cache_bit_width of %" PRId64 " is not supported",
                     heft_type_name(type), bits);
}

/* ---- The new tokens ---- */

static void emit_heads(lowering *self)
{
    heft_node *node = self->node;
    const int64_t counts[] = {self->heads, self->key_heads, self->key_heads};
    if (heft_node_input(node, 1)) {
        for (int i = 0; i < 3; i++)
            self->parts[i] = heft_emit_split_heads(node, node->inputs[i], counts[i]);
        return;
    }
    heft_value *packed =
        heft_emit_split_heads(node, node->inputs[0], self->heads + 2 * self->key_heads);
    heft_emit_parts(node, packed, 1, heft_emit_ints(node, 3, counts), 3, self->parts);
}

static heft_value *emit_list(heft_node *node, int input)
{
    heft_value *list = heft_emit_reshape(node, node->inputs[input], 1, (int64_t[]){-1});
    return heft_emit_cast(node, list, HEFT_INT64);
}

static heft_value *emit_column(heft_node *node, heft_value *list)
{
    return heft_emit2(node, "Unsqueeze", list, heft_emit_int(node, 1));
}

/* A first prompt may be padded on the right, and so be longer than its sequence. */
static heft_value *emit_starts(const lowering *self, heft_value *tokens)
{
    heft_node *node = self->node;
    heft_value *earlier = heft_emit2(node, "Sub", self->lengths, heft_emit_dim(node, tokens, 2));
    return heft_emit2(node, "Max", earlier, heft_emit_int(node, 0));
}

/* Padding may hold anything, and a NaN among the keys or values would get past the mask. */
static void clear_padding(lowering *self)
{
    heft_node *node = self->node;
    heft_value *kept =
        heft_emit2(node, "Unsqueeze", self->unpadded, heft_emit_ints(node, 2, (int64_t[]){1, 3}));
    heft_value *zero = heft_emit_scalar(node, node->inputs[0]->type, 0);
    for (int i = 1; i < 3; i++)
        self->parts[i] = heft_emit3(node, "Where", kept, self->parts[i], zero);
}

static void emit_lengths(lowering *self)
{
    heft_node *node = self->node;
    self->total = emit_list(node, INPUT_TOTAL);
    self->lengths =
        heft_emit2(node, "Add", emit_list(node, INPUT_LAST_KEYS), heft_emit_int(node, 1));
    if (!heft_node_input(node, INPUT_QUERY_LENGTHS)) {
        /* A layer that shares another's cache has queries but no new keys. */
        self->query_starts = emit_starts(self, self->parts[0]);
        self->key_starts =
            heft_node_input(node, 1) ? emit_starts(self, self->parts[1]) : self->query_starts;
        return;
    }
    heft_value *added = emit_list(node, INPUT_QUERY_LENGTHS);
    heft_value *chunk = heft_emit_dim(node, self->parts[0], 2);
    self->query_starts = heft_emit3(node, "heft.CountPast", self->lengths, added, chunk);
    self->key_starts = self->query_starts;
    self->unpadded =
        heft_emit2(node, "Less", heft_emit_indices(node, chunk), emit_column(node, added));
    clear_padding(self);
}

static void emit_norms(lowering *self)
{
    static const char *const epsilons[] = {"q_norm_epsilon", "k_norm_epsilon"};
    heft_node *node = self->node;
    float shared = heft_attr_float(node, "qk_norm_epsilon", 1e-6F);
    for (int i = 0; i < 2; i++) {
        heft_value *inputs[] = {self->parts[i], node->inputs[INPUT_QUERY_NORM + i]};
        heft_node *norm = heft_emit_node(node, "RMSNormalization", 2, inputs);
        heft_set_float(norm, "epsilon", heft_attr_float(node, epsilons[i], shared));
        self->parts[i] = heft_node_output(norm, 0);
    }
}

/* The position of each token, or of each sequence's first. */
static heft_value *emit_positions(const lowering *self)
{
    heft_node *node = self->node;
    heft_value *given = heft_node_input(node, INPUT_POSITIONS);
    if (!given && !self->unpadded)
        return self->query_starts;
    heft_value *chunk = heft_emit_dim(node, self->parts[0], 2);
    heft_value *steps = heft_emit_indices(node, chunk);
    heft_value *positions =
        given ? heft_emit_cast(node, given, HEFT_INT64)
              : heft_emit2(node, "Add", emit_column(node, self->query_starts), steps);
    if (self->unpadded)
        return heft_emit3(node, "Where", self->unpadded, positions, heft_emit_int(node, 0));

    /* A first prompt counts on from the first position that is given. */
    heft_value *first =
        heft_emit2(node, "Gather", emit_list(node, INPUT_POSITIONS), heft_emit_int(node, 0));
    return heft_emit3(node, "Where", heft_emit2(node, "Equal", chunk, self->total),
                      heft_emit2(node, "Add", first, steps), positions);
}

static void emit_rotation(lowering *self)
{
    heft_node *node = self->node;
    heft_value *positions = emit_positions(self);
    for (int i = 0; i < 2; i++) {
        heft_value *inputs[] = {self->parts[i], positions, node->inputs[INPUT_COS],
                                node->inputs[INPUT_SIN]};
        heft_node *rotation = heft_emit_node(node, "com.microsoft.RotaryEmbedding", 4, inputs);
        heft_set_int(rotation, "interleaved", heft_attr_int(node, "rotary_interleaved", 0));
        self->parts[i] = heft_node_output(rotation, 0);
    }
}

/* ---- A quantised cache. Four-bit levels are stored plus 8, two to a byte. ---- */

static heft_value *emit_float(heft_node *node, double value)
{
    return heft_emit_scalar(node, HEFT_FLOAT32, value);
}

static heft_value *emit_scale(const lowering *self, int side)
{
    bool per_channel = self->quantization[side] == PER_CHANNEL;
    const int64_t dims[] = {per_channel ? self->key_heads : 1, 1, per_channel ? -1 : 1};
    return heft_emit_reshape(self->node, self->node->inputs[INPUT_SCALE + side], 3, dims);
}

static heft_value *emit_levels(const lowering *self, int side, heft_value *x)
{
    heft_node *node = self->node;
    heft_type type = level_type(self, side);
    x = heft_emit2(node, "Div", heft_emit_cast(node, x, HEFT_FLOAT32), emit_scale(self, side));
    if (heft_type_is(type, HEFT_FLOATS))
        return heft_emit_cast(node, x, type);
    int highest = self->four_bits ? 7 : INT8_MAX;
    x = heft_emit3(node, "Clip", heft_emit1(node, "Round", x), emit_float(node, -highest - 1),
                   emit_float(node, highest));
    if (!self->four_bits)
        return heft_emit_cast(node, x, type);
    heft_value *codes = heft_emit_cast(node, heft_emit2(node, "Add", x, emit_float(node, 8)), type);
    heft_node *pack = heft_emit_node(node, "Pack", 1, &codes);
    heft_set_int(pack, "bits", 4);
    return heft_node_output(pack, 0);
}

static heft_value *emit_reals(const lowering *self, int side, heft_value *levels)
{
    heft_node *node = self->node;
    heft_value *x;
    if (self->four_bits) {
        heft_value *size = heft_emit_dim(node, self->parts[1 + side], 3);
        heft_node *unpack = heft_emit_node(node, "Unpack", 2, (heft_value *[]){levels, size});
        heft_set_int(unpack, "bits", 4);
        x = heft_emit_cast(node, heft_node_output(unpack, 0), HEFT_FLOAT32);
        x = heft_emit2(node, "Sub", x, emit_float(node, 8));
    } else {
        x = heft_emit_cast(node, levels, HEFT_FLOAT32);
    }
    x = heft_emit2(node, "Mul", x, emit_scale(self, side));
    return heft_emit_cast(node, x, node->inputs[0]->type);
}

/* ---- The cache ---- */

static heft_value *emit_capacity(heft_node *node)
{
    return heft_emit_dim(node, node->inputs[INPUT_PAST], 2);
}

static heft_value *emit_evicted(heft_node *node, heft_value *lengths)
{
    heft_value *inputs[] = {lengths, emit_capacity(node)};
    heft_node *count = heft_emit_node(node, "heft.CountEvicted", 2, inputs);
    heft_copy_attr(count, node, "local_window_size");
    return heft_node_output(count, 0);
}

static heft_value *emit_slices(heft_node *node, heft_value *x, int64_t axis, heft_value *starts,
                               heft_value *length)
{
    heft_node *slice =
        heft_emit_node(node, "heft.SliceEach", 3, (heft_value *[]){x, starts, length});
    heft_set_int(slice, "axis", axis);
    return heft_node_output(slice, 0);
}

/* Positions in the sequences, as rows of the cache. */
static heft_value *emit_rows(const lowering *self, heft_value *positions)
{
    return self->slides ? heft_emit2(self->node, "Sub", positions, self->evicted) : positions;
}

/* Gives the present keys or values, and returns those to attend to. A cache that slides is first
 * lengthened to hold all the new tokens too, since the first of them may need what the last evict.
 */
static heft_value *emit_cached(const lowering *self, int side)
{
    heft_node *node = self->node;
    bool quantized = self->quantization[side] != NOT_QUANTIZED;
    heft_value *added = self->parts[1 + side];
    heft_value *rows = self->total;
    if (self->slides)
        rows = heft_emit2(node, "Add", emit_capacity(node), heft_emit_dim(node, added, 2));
    heft_value *inputs[] = {quantized ? emit_levels(self, side, added) : added, rows,
                            emit_rows(self, self->key_starts),
                            heft_node_input(node, INPUT_PAST + side)};
    heft_value *all = heft_node_output(heft_emit_node(node, "heft.UpdateCache", 4, inputs), 0);

    heft_value *present = all;
    if (self->slides) {
        heft_value *first_kept = emit_rows(self, emit_evicted(node, self->lengths));
        present = emit_slices(node, all, 2, first_kept, emit_capacity(node));
    }
    heft_emit_result(node, OUTPUT_PRESENT + side, present);
    return quantized ? emit_reals(self, side, all) : all;
}

/* ---- Attention ---- */

static heft_value *emit_sinks(const lowering *self)
{
    heft_node *node = self->node;
    heft_value *sinks = heft_node_input(node, INPUT_SINKS);
    const int64_t dims[] = {self->key_heads, self->heads / self->key_heads, 1, 1};
    if (sinks)
        return heft_emit_reshape(node, sinks, 4, dims);
    if (heft_attr_int(node, "smooth_softmax", 0) == 1)
        return heft_emit_scalar(node, node->inputs[0]->type, 0);
    return NULL;
}

/* They cover the total length, not the cache's, and are zero for the keys that are masked. */
static void give_scores(const lowering *self, heft_value *scores)
{
    heft_node *node = self->node;
    heft_type type = node->inputs[0]->type;
    scores = heft_emit_prefix(node, scores, 3, self->total);
    heft_node *masked = heft_emit_node(node, "IsInf", 1, &scores);
    heft_set_int(masked, "detect_positive", 0);
    heft_emit_result(node, OUTPUT_SCORES,
                     heft_emit3(node, "Where", heft_node_output(masked, 0),
                                heft_emit_scalar(node, type, 0), scores));
}

static void emit_attention(const lowering *self)
{
    heft_node *node = self->node;
    heft_attention attention = {
        .query = self->parts[0],
        .causal = heft_attr_int(node, "causal", 1) != 0,
        .window = heft_attr_int(node, "local_window_size", 0),
        .scale = heft_attr_float(node, "scale", 0),
        .softcap = heft_attr_float(node, "softcap", 0),
    };
    attention.key = emit_cached(self, 0);
    attention.value = emit_cached(self, 1);
    attention.sinks = emit_sinks(self);
    heft_value *bias = heft_node_input(node, INPUT_SCORE_BIAS);
    if (bias && self->slides)
        bias = emit_slices(node, bias, 3, self->evicted, heft_emit_dim(node, attention.key, 2));
    attention.masks[HEFT_MASK_BIAS] = bias;
    attention.masks[HEFT_MASK_LENGTHS] = emit_rows(self, self->lengths);
    attention.masks[HEFT_MASK_PAST] = emit_rows(self, self->query_starts);

    bool normalized = heft_attr_int(node, "qk_output", NO_SCORES) == AFTER_SOFTMAX;
    heft_value *scores = heft_emit_attention(
        node, &attention, normalized ? HEFT_SCORES_NORMALIZED : HEFT_SCORES_MASKED);
    if (scores)
        give_scores(self, scores);
}

static heft_status lower(heft_node *node, heft_error *error)
{
    lowering self = {node, .slides = heft_attr_int(node, "sliding_window_cache", 0) != 0};
    HEFT_TRY(check_inputs(node, error));
    HEFT_TRY(check_window(&self, error));
    HEFT_TRY(check_score_output(&self, error));
    HEFT_TRY(heft_attr_heads(node, "num_heads", true, &self.heads, error));
    HEFT_TRY(heft_attr_heads(node, "kv_num_heads", true, &self.key_heads, error));
    for (int side = 0; side < 2; side++)
        HEFT_TRY(read_quantization(&self, side, error));

    emit_heads(&self);
    emit_lengths(&self);
    if (heft_node_input(node, INPUT_QUERY_NORM))
        emit_norms(&self);
    if (heft_attr_int(node, "do_rotary", 0))
        emit_rotation(&self);
    if (self.slides)
        self.evicted = emit_evicted(node, self.key_starts);
    emit_attention(&self);
    return HEFT_OK;
}

const heft_op heft_grouped_attention_ops[] = {
    {"com.microsoft.GroupQueryAttention",
     {1, INPUT_QUERY_LENGTHS + 1},
     {1, OUTPUT_SCORES + 1},
     .same_type = HEFT_BIT(0) | HEFT_BIT(1) | HEFT_BIT(2),
     .lower = lower,
     .attributes = {.integer = "causal do_rotary kv_cache_bit_width kv_num_heads "
                               "local_window_size num_heads qk_output rotary_interleaved "
                               "sliding_window_cache smooth_softmax",
                    .real = "k_norm_epsilon q_norm_epsilon qk_norm_epsilon scale softcap",
                    .string = "k_quant_type v_quant_type"}},
    {NULL},
};
