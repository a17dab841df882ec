/* Attention, and the operators around it. */
#include <float.h>
#include <math.h>

#include "engines/cases/cases.h"

/* Adds matrices whose leading axes are some of the batch's, with any of those at length 1. */
static void add_stack(kernel_case *test, heft_array batch, bool whole, int64_t rows,
                      int64_t columns)
{
    batch.dims[batch.rank] = rows;
    batch.dims[batch.rank + 1] = columns;
    for (int axis = 0; !whole && axis < batch.rank; axis++)
        if (heft_random_between(test->random, 0, 2) == 0)
            batch.dims[axis] = 1;
    int dropped = whole ? 0 : (int)heft_random_between(test->random, 0, batch.rank > 0);
    case_input(test, HEFT_FLOAT32, batch.rank + 2 - dropped, batch.dims + dropped);
}

static void random_heads(void)
{
    uint64_t random = 1;
    for (int i = 0; i < 90; i++) {
        heft_array batch = {.rank = i % 4};
        for (int axis = 0; axis < batch.rank; axis++)
            batch.dims[axis] = heft_random_between(&random, 1, batch.rank < 2 ? 3 : 2);
        int64_t depth = i < 6 ? 64 : heft_random_between(&random, 1, 70);
        int64_t width = i < 30 ? depth : heft_random_between(&random, 1, 70);
        int64_t queries = heft_random_between(&random, 1, i % 3 ? 140 : 4);
        int64_t keys = heft_random_between(&random, 1, i % 7 ? 220 : 3);
        kernel_case test;
        case_start(&test, "heft.FusedAttention", &random);
        add_stack(&test, batch, i % 2, queries, depth);
        add_stack(&test, batch, false, depth, keys);
        add_stack(&test, batch, i % 2 == 0, keys, width);
        if (i % 5)
            add_stack(&test, batch, false, i % 5 == 1 ? 1 : queries, i % 5 == 2 ? 1 : keys);
        else
            case_absent(&test);
        if (i % 11 < 3)
            case_scalar(&test, HEFT_FLOAT32, 0.75);
        heft_set_float(test.node, "scale", (i % 9 ? 1.0F : -1.0F) / sqrtf((float)depth));
        case_allow_bf16(&test);
        check_kernels(&test, 1e-5);
    }
}

static void heads_of_each_size(void)
{
    static const int64_t heads[] = {32, 64, 128};
    uint64_t random = 1;
    for (int i = 0; i < 36; i++) {
        heft_array batch = {.rank = i % 4};
        for (int axis = 0; axis < batch.rank; axis++)
            batch.dims[axis] = heft_random_between(&random, 1, batch.rank < 3 ? 3 : 2);
        int64_t head = heads[i % 3];
        int64_t depth = i < 6 ? head : heft_random_between(&random, 1, head);
        int64_t width = i < 12 ? depth : heft_random_between(&random, 1, head);
        int64_t queries = i % 7 ? heft_random_between(&random, 1, 70) : 1;
        int64_t keys = i % 11 ? heft_random_between(&random, 1, 150) : 64;
        kernel_case test;
        case_start(&test, "heft.FusedAttention", &random);
        add_stack(&test, batch, i % 2, queries, depth);
        add_stack(&test, batch, false, depth, keys);
        add_stack(&test, batch, i % 2 == 0, keys, width);
        if (i % 5)
            add_stack(&test, batch, false, i % 5 == 1 ? 1 : queries, i % 5 == 2 ? 1 : keys);
        heft_set_float(test.node, "scale", (i % 9 ? 1.0F : -1.0F) / sqrtf((float)depth));
        check_kernels(&test, 1e-5);
    }
}

enum {
    KEYS = 210
};

typedef bool hider(int64_t query, int64_t key);

static bool causal(int64_t query, int64_t key)
{
    return key > query + 20;
}

static bool window(int64_t query, int64_t key)
{
    return key < 2 * query + 17 || key > 2 * query + 50;
}

static bool gap(int64_t query, int64_t key)
{
    (void)query;
    return key > 0 && key < KEYS - 1;
}

/* Some queries have no key at all. */
static bool starving(int64_t query, int64_t key)
{
    return key < 100 || query % 69 == 1;
}

static void check_mask(hider *hides, int64_t queries, double level, bool zeroes_nan)
{
    uint64_t random = 2;
    kernel_case test;
    case_start(&test, "heft.FusedAttention", &random);
    case_input(&test, HEFT_FLOAT32, SHAPE(2, queries, 8));
    case_input(&test, HEFT_FLOAT32, SHAPE(2, 8, KEYS));
    case_input(&test, HEFT_FLOAT32, SHAPE(2, KEYS, 8));
    heft_array *mask = case_input(&test, HEFT_FLOAT32, SHAPE(queries, KEYS));
    for (int64_t query = 0; query < queries; query++)
        for (int64_t key = 0; key < KEYS; key++)
            heft_put(mask, query * KEYS + key, hides(query, key) ? level : 0);
    heft_set_float(test.node, "scale", 0.25F);
    heft_set_int(test.node, "zeroes_nan", zeroes_nan);
    if (level == -INFINITY)
        case_allow_bf16(&test);
    check_kernels(&test, 1e-5);
}

static void hidden_keys(void)
{
    static hider *const hiders[] = {causal, window, gap, starving};
    static const double levels[] = {-INFINITY, -FLT_MAX, -1e9};
    static const int64_t queries[] = {1, 2, 75};
    for (int h = 0; h < HEFT_COUNT(hiders); h++)
        for (int q = 0; q < HEFT_COUNT(queries); q++) {
            for (int i = 0; i < HEFT_COUNT(levels); i++)
                check_mask(hiders[h], queries[q], levels[i], false);
            check_mask(hiders[h], queries[q], -INFINITY, true);
        }
}

/* Whole tiles are masked before the first key that counts, and the last query has none at all. */
static void masked_rows(void)
{
    enum {
        QUERIES = 21,
        LENGTH = 200
    };
    static const double barred[] = {-INFINITY, -FLT_MAX, -1e9};
    uint64_t random = 2;
    for (int i = 0; i < HEFT_COUNT(barred); i++) {
        kernel_case test;
        case_start(&test, "heft.FusedAttention", &random);
        case_input(&test, HEFT_FLOAT32, SHAPE(2, QUERIES, 8));
        case_input(&test, HEFT_FLOAT32, SHAPE(2, 8, LENGTH));
        case_input(&test, HEFT_FLOAT32, SHAPE(2, LENGTH, 8));
        heft_array *mask = case_input(&test, HEFT_FLOAT32, SHAPE(QUERIES, LENGTH));
        for (int64_t query = 0; query < QUERIES; query++)
            for (int64_t key = 0; key < LENGTH; key++)
                heft_put(mask, query * LENGTH + key, key < 10 * query ? barred[i] : 0);
        heft_set_float(test.node, "scale", 0.25F);
        check_kernels(&test, 1e-5);
    }
}

/* Keys and values that several heads share, in either type. */
static void grouped_heads(void)
{
    uint64_t random = 3;
    for (int i = 0; i < 12; i++) {
        const heft_type type = i % 2 ? HEFT_FLOAT16 : HEFT_FLOAT32;
        const int64_t queries = i % 3 ? 1 : 30;
        const int64_t keys = pick(&random, 1, 600);
        kernel_case test;
        case_start(&test, "heft.FusedAttention", &random);
        case_input(&test, HEFT_FLOAT32, SHAPE(2, 6, queries, 24));
        case_input(&test, type, SHAPE(2, i < 6 ? 1 : 2, 24, keys));
        case_input(&test, type, SHAPE(2, i < 6 ? 1 : 2, keys, 24));
        case_input(&test, HEFT_FLOAT32, SHAPE(i % 4 < 2 ? 1 : 6, queries, keys));
        heft_set_int(test.node, "group", i < 6 ? 1 : 3);
        check_kernels(&test, 1e-5);
    }
}

static void add_numbers(kernel_case *test, int64_t count, int64_t low, int64_t high)
{
    if (pick(test->random, 0, 3) == 0) {
        case_absent(test);
        return;
    }
    const heft_array *numbers = case_input(test, HEFT_INT64, SHAPE(count));
    for (int64_t i = 0; i < count; i++)
        heft_put_int(numbers, i, pick(test->random, low, high));
}

static void add_bias(kernel_case *test, int64_t heads, int64_t queries, int64_t keys)
{
    const heft_array *bias = case_input(test, HEFT_FLOAT32,
                                        SHAPE(pick(test->random, 0, 1) ? heads : 1,
                                              pick(test->random, 0, 1) ? queries : 1,
                                              heft_max(keys - pick(test->random, 0, 2), 1)));
    for (int64_t i = 0; i < heft_array_count(bias); i++)
        if (pick(test->random, 0, 3) == 0)
            heft_put(bias, i, -INFINITY);
}

static void whole_attention(void)
{
    uint64_t random = 4;
    for (int i = 0; i < 96; i++) {
        const heft_type type = i % 5 == 4 ? HEFT_FLOAT16 : HEFT_FLOAT32;
        const int64_t batch = pick(&random, 1, 2);
        const int64_t groups = pick(&random, 1, 2);
        const int64_t queries = pick(&random, 1, i % 3 ? 1 + i % 4 : 90);
        const int64_t heads = groups * pick(&random, 1, queries > 4 ? 2 : 9);
        const int64_t keys = pick(&random, 1, queries > 4 ? 220 : 700);
        const int64_t depth = i % 8 < 2 ? 64 : pick(&random, 1, 40);
        kernel_case test;
        case_start(&test, "heft.Attention", &random);
        case_input(&test, HEFT_FLOAT32, SHAPE(batch, heads, queries, depth));
        case_input(&test, type, SHAPE(batch, groups, keys, depth));
        case_input(&test, type, SHAPE(batch, groups, keys, i % 2 ? depth : pick(&random, 1, 70)));
        case_input(&test, HEFT_INT64, SHAPE(pick(&random, 3, 4)));
        if (i % 7 < 3)
            add_bias(&test, heads, queries, keys);
        else
            case_absent(&test);
        add_numbers(&test, batch, i % 16 ? keys / 2 : 0, i % 16 ? keys : 1);
        add_numbers(&test, i % 2 ? batch : 1, -2, keys);
        if (pick(&random, 0, 2) == 0)
            case_input(&test, HEFT_FLOAT32, SHAPE(i % 2 ? heads : 1));
        heft_set_int(test.node, "reach", i % 4 ? i % 4 / 3 * 20 + 1 : 0);
        heft_set_int(test.node, "window", pick(&random, 0, 1) * pick(&random, 1, 300));
        heft_set_int(test.node, "last_sees_all", pick(&random, 0, 3) == 0);
        heft_set_float(test.node, "softcap", pick(&random, 0, 2) ? 0 : 1.5F);
        case_allow_bf16(&test);
        check_kernels(&test, 1e-5);
    }
}

static void rotary(void)
{
    uint64_t random = 9;
    for (int i = 0; i < 32; i++) {
        const heft_type type = i < 16 ? HEFT_FLOAT32 : HEFT_FLOAT16;
        bool is_microsoft = i % 2;
        int64_t tokens = heft_random_between(&random, 1, 40);
        int64_t pairs = heft_random_between(&random, 1, 36);
        int64_t size = 2 * pairs + (i % 3 == 0 ? 6 : 0);
        kernel_case test;
        case_start(&test, is_microsoft ? "com.microsoft.RotaryEmbedding" : "RotaryEmbedding",
                   &random);
        if (i % 16 < 8)
            case_input(&test, type, SHAPE(2, 3, tokens, size));
        else
            case_input(&test, type, SHAPE(2, tokens, 3 * size));
        if (is_microsoft)
            case_ints(&test, SHAPE(5));
        case_input(&test, type, SHAPE(50, pairs));
        case_input(&test, type, SHAPE(50, pairs));
        if (!is_microsoft) {
            const heft_array *positions = case_input(&test, HEFT_INT64, SHAPE(2, tokens));
            for (int64_t k = 0; k < 2 * tokens; k++)
                heft_put_int(positions, k, heft_random_between(&random, 0, 49));
        }
        heft_set_int(test.node, "num_heads", 3);
        heft_set_int(test.node, "rotary_embedding_dim", 2 * pairs);
        heft_set_int(test.node, "interleaved", i / 2 % 2);
        check_kernels(&test, type == HEFT_FLOAT32 ? 1e-6 : 1e-3);
    }
}

static void linear_attention(void)
{
    static const char *const rules[] = {"linear", "gated", "delta", "gated_delta"};
    uint64_t random = 10;
    for (int i = 0; i < 32; i++) {
        const int64_t batch = pick(&random, 1, 2);
        const int64_t tokens = pick(&random, 1, 5);
        const int64_t key_heads = pick(&random, 1, 3);
        const int64_t heads = i % 3 == 1 ? 2 * key_heads : key_heads;
        const int64_t value_heads = i % 3 == 2 ? 2 * key_heads : key_heads;
        const int64_t depth = pick(&random, 1, 20);
        const int64_t width = pick(&random, 1, 150);
        kernel_case test;
        case_start(&test, "LinearAttention", &random);
        case_input(&test, HEFT_FLOAT32, SHAPE(batch, tokens, heads * depth));
        case_input(&test, HEFT_FLOAT32, SHAPE(batch, tokens, key_heads * depth));
        case_input(&test, HEFT_FLOAT32, SHAPE(batch, tokens, value_heads * width));
        if (i % 5)
            case_input(&test, HEFT_FLOAT32, SHAPE(batch, value_heads, depth, width));
        else
            case_absent(&test);
        if (i % 2)
            case_input(&test, HEFT_FLOAT32,
                       SHAPE(batch, tokens, value_heads * (i < 16 ? depth : 1)));
        else
            case_absent(&test);
        if (i / 2 % 2)
            case_input(&test, HEFT_FLOAT32, SHAPE(batch, tokens, i % 8 < 4 ? value_heads : 1));
        for (int output = 0; output < i % 7 % 3; output++)
            case_add_output(&test);
        heft_set_int(test.node, "q_num_heads", heads);
        heft_set_int(test.node, "kv_num_heads", key_heads);
        if (value_heads != key_heads)
            heft_set_int(test.node, "v_num_heads", value_heads);
        heft_set_string(test.node, "update_rule", rules[i % 4]);
        check_kernels(&test, 1e-5);
    }
}

static void causal_convolutions(void)
{
    uint64_t random = 11;
    for (int i = 0; i < 32; i++) {
        const int64_t channels = pick(&random, 1, i % 8 ? 9 : 700);
        const int64_t taps = pick(&random, 1, 5);
        const int64_t dilation = pick(&random, 1, 3);
        kernel_case test;
        case_start(&test, "CausalConvWithState", &random);
        case_input(&test, HEFT_FLOAT32, SHAPE(2, channels, i % 3 ? pick(&random, 2, 50) : 1));
        case_input(&test, HEFT_FLOAT32, SHAPE(channels, 1, taps));
        if (i % 2)
            case_input(&test, HEFT_FLOAT32, SHAPE(channels));
        else
            case_absent(&test);
        if (i % 5)
            case_input(&test, HEFT_FLOAT32, SHAPE(2, channels, (taps - 1) * dilation));
        if (i % 7)
            case_add_output(&test);
        heft_set_int(test.node, "dilation", dilation);
        heft_set_string(test.node, "activation", i % 4 < 2 ? "silu" : "none");
        check_kernels(&test, 1e-5);
    }
}

const case_generator attention_cases[] = {
    {GENERATOR(linear_attention), "simd"},
    {GENERATOR(causal_convolutions), "simd"},
    {GENERATOR(rotary), "simd"},
    {GENERATOR(random_heads), "simd"},
    {GENERATOR(heads_of_each_size), "simd gpu"},
    {GENERATOR(grouped_heads), "simd"},
    {GENERATOR(whole_attention), "simd"},
    {GENERATOR(hidden_keys), "simd"},
    {GENERATOR(masked_rows), "simd gpu"},
    {0},
};
