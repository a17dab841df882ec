/* TfIdfVectorizer. Tokens become numbers, and n-grams are the paths of a trie. */
#include <inttypes.h>
#include <string.h>

#include "ops/families.h"
#include "ops/support/lookup.h"

typedef enum weighting {
    WEIGH_TF,
    WEIGH_IDF,
    WEIGH_TFIDF,
} weighting;

typedef struct gram {
    int64_t column;
    float weight;
} gram;

/* Some tokens with which an n-gram starts. */
typedef struct prefix {
    const gram *gram; /* NULL where they are not a whole one */
    uint32_t id;
    bool has_longer;
    uint64_t key; /* see key_of */
} prefix;

typedef struct ngram_params {
    int mode;
    int64_t shortest;
    int64_t longest;
    int64_t most_skips;
    int64_t columns;
    heft_lookup tokens;
    prefix *prefixes; /* those of one token come first, by its number */
    uint32_t prefix_count;
    heft_table longer; /* the others, by key */
} ngram_params;

static uint64_t key_of(const prefix *start, int64_t token)
{
    return (uint64_t)start->id << 32 | (uint64_t)token;
}

static prefix *find_longer(const ngram_params *self, const prefix *start, int64_t token)
{
    const uint64_t key = key_of(start, token);
    return start->has_longer ? heft_table_get(&self->longer, &key, sizeof key) : NULL;
}

/* The arena notes a failure. */
static void add_gram(ngram_params *self, const heft_array *pool, int64_t first, int64_t length,
                     const gram *added)
{
    prefix *at = &self->prefixes[heft_lookup_find(&self->tokens, pool, first)];
    for (int64_t i = first + 1; i < first + length; i++) {
        const int64_t token = heft_lookup_find(&self->tokens, pool, i);
        prefix *next = find_longer(self, at, token);
        if (!next) {
            next = &self->prefixes[self->prefix_count];
            *next = (prefix){.id = self->prefix_count++, .key = key_of(at, token)};
            heft_table_put(&self->longer, &next->key, sizeof next->key, next);
            at->has_longer = true;
        }
        at = next;
    }
    at->gram = added;
}

static heft_status read_grams(const heft_node *node, ngram_params *self, gram **grams,
                              int64_t *count, heft_error *error)
{
    heft_ints columns = heft_attr_ints(node, "ngram_indexes");
    heft_floats weights = heft_attr_floats(node, "weights");
    if (weights.count > 0)
        HEFT_TRY(heft_expect_length("weights", weights.count, columns.count, error));
    *count = columns.count;
    *grams = heft_arena_alloc(node->graph->arena, (size_t)columns.count, sizeof **grams);
    if (!*grams)
        return heft_out_of_memory(error);
    bool weighted = weights.count > 0 && self->mode != WEIGH_TF;
    for (int64_t i = 0; i < columns.count; i++) {
        int64_t column = columns.items[i];
        if (column < 0 || column == INT64_MAX)
            return heft_fail(error, HEFT_BAD_MODEL, "ngram_indexes has %" PRId64, column);
        (*grams)[i] = (gram){column, weighted ? weights.items[i] : 1};
        self->columns = heft_max(self->columns, column + 1);
    }
    return HEFT_OK;
}

static heft_status index_pool(const heft_node *node, const heft_array *pool, ngram_params *self,
                              heft_error *error)
{
    gram *grams;
    int64_t gram_count;
    HEFT_TRY(read_grams(node, self, &grams, &gram_count, error));
    if (pool->dims[0] > INT32_MAX)
        return heft_fail(error, HEFT_UNSUPPORTED, "the pool is too large");
    heft_arena *arena = node->graph->arena;
    self->longer.arena = arena;
    self->prefixes = heft_arena_alloc(arena, 2 * (size_t)pool->dims[0], sizeof(prefix));
    if (!self->prefixes)
        return heft_out_of_memory(error);
    for (; self->prefix_count < pool->dims[0]; self->prefix_count++)
        self->prefixes[self->prefix_count].id = self->prefix_count;

    heft_ints starts = heft_attr_ints(node, "ngram_counts");
    self->longest = heft_min(self->longest, starts.count);
    for (int64_t n = 1, used = 0; n <= starts.count; n++) {
        int64_t start = starts.items[n - 1];
        int64_t end = n < starts.count ? starts.items[n] : pool->dims[0];
        if (start < 0 || end < start || end > pool->dims[0] || (end - start) % n != 0 ||
            (end - start) / n > gram_count - used)
            return heft_fail(
                error, HEFT_BAD_MODEL,
                "ngram_counts, ngram_indexes and the pool disagree on the %" PRId64 "-grams", n);
        for (; start < end; start += n, used++)
            add_gram(self, pool, start, n, &grams[used]);
    }
    return arena->failed ? heft_out_of_memory(error) : HEFT_OK;
}

static heft_status parse(const heft_node *node, void *params, heft_error *error)
{
    static const char *const modes[] = {"TF", "IDF", "TFIDF", NULL};
    ngram_params *self = params;
    HEFT_TRY(heft_attr_choice(node, "mode", modes, &self->mode, error));
    self->shortest = heft_attr_int(node, "min_gram_length", 0);
    self->longest = heft_attr_int(node, "max_gram_length", 0);
    self->most_skips = heft_attr_int(node, "max_skip_count", 0);
    if (self->shortest < 1 || self->longest < self->shortest || self->most_skips < 0)
        return heft_fail(error, HEFT_BAD_MODEL,
                         "expected 1 <= min_gram_length <= max_gram_length, and 0 <= "
                         "max_skip_count");
    heft_array pool;
    HEFT_TRY(
        heft_attr_list(node, (const char *[]){"pool_strings", "pool_int64s", NULL}, &pool, error));
    HEFT_TRY(heft_lookup_build(node, &pool, node->inputs[0]->type, &self->tokens, error));
    return index_pool(node, &pool, self, error);
}

static heft_status infer(const heft_call *call)
{
    const ngram_params *self = call->params;
    HEFT_TRY(heft_expect_rank(call, 0, 1, 2));
    HEFT_TRY(heft_infer_same_shape(call));
    call->outputs[0]->dims[call->outputs[0]->rank - 1] = self->columns;
    return HEFT_OK;
}

/* Counts the n-grams that start at ids[0] and take every `step`th of `length` tokens. */
static void count_grams(const ngram_params *self, const int64_t *ids, int64_t length, int64_t step,
                        float *row)
{
    /* A single token is the same at every step, and counts once. */
    const int64_t shortest = heft_max(self->shortest, step > 1 ? 2 : 1);
    const prefix *so_far = ids[0] >= 0 ? &self->prefixes[ids[0]] : NULL;
    for (int64_t at = step, n = 1; so_far; at += step, n++) {
        const gram *found = so_far->gram;
        if (found && n >= shortest)
            row[found->column] = (self->mode == WEIGH_IDF ? 0 : row[found->column]) + found->weight;
        if (n >= self->longest || at >= length || ids[at] < 0)
            return;
        so_far = find_longer(self, so_far, ids[at]);
    }
}

typedef struct job {
    const heft_call *call;
    int64_t *ids; /* for each thread, those of a row's tokens */
    int64_t worker_ids;
} job;

static void count_rows(const void *argument, int64_t first, int64_t end, int worker)
{
    const job *work = argument;
    const ngram_params *self = work->call->params;
    const heft_array *x = work->call->inputs[0];
    const int64_t length = x->dims[x->rank - 1];
    const int64_t steps = self->longest > 1 ? heft_min(self->most_skips, length) + 1 : 1;
    int64_t *ids = work->ids + worker * work->worker_ids;
    for (int64_t row = first; row < end; row++) {
        float *counts = heft_array_at(work->call->outputs[0], row * self->columns);
        memset(counts, 0, (size_t)self->columns * sizeof *counts);
        for (int64_t i = 0; i < length; i++)
            ids[i] = heft_lookup_find(&self->tokens, x, row * length + i);
        for (int64_t step = 1; step <= steps; step++)
            for (int64_t i = 0; i < length; i++)
                count_grams(self, ids + i, length - i, step, counts);
    }
}

static heft_status reference(const heft_call *call)
{
    const ngram_params *self = call->params;
    const heft_array *x = call->inputs[0];
    const int64_t length = x->dims[x->rank - 1];
    job work = {call, NULL, heft_round_up(length, HEFT_ALIGNMENT / sizeof(int64_t))};
    work.ids =
        heft_scratch_data(call, work.worker_ids, (size_t)call->share.threads * sizeof(int64_t));
    if (!work.ids)
        return HEFT_OUT_OF_MEMORY;
    heft_parallel_ranges(call->share, heft_dims_product(x, 0, x->rank - 1),
                         self->columns + 2 * length * HEFT_LOOKUP_COST, count_rows, &work);
    return HEFT_OK;
}

/* clang-format off */
const heft_op heft_ngram_ops[] = {
    {"TfIdfVectorizer", {1, 1}, {1, 1}, .flags = HEFT_OP_UNKNOWN_COST | HEFT_OP_THREADED,
     .accepts = HEFT_INTEGERS | HEFT_STRINGS,
     .params_size = sizeof(ngram_params), .parse = parse, .types = heft_types_float,
     .infer = infer, .reference = reference,
     .attributes = {.integer = "max_gram_length max_skip_count min_gram_length",
                    .string = "mode",
                    .integers = "ngram_counts ngram_indexes pool_int64s",
                    .reals = "weights",
                    .strings = "pool_strings"}},
    {NULL},
};
/* clang-format on */
