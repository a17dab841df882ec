/* Operators that use regular expressions. PCRE2's DFA matcher never backtracks, so as in RE2 a
 * match takes time in proportion to the string's length. */
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <string.h>

#include "ops/families.h"
#include "ops/text/regex_syntax.h"
#include "ops/text/text.h"

enum {
    FIRST_WORKSPACE_INTS = 4096,
    DEEPEST_GROUP = 1000, /* as in RE2 */
};

static void *arena_allocate(PCRE2_SIZE size, void *arena)
{
    return heft_arena_data(arena, size);
}

static void arena_keep(void *memory, void *arena)
{
    (void)memory;
    (void)arena;
}

static heft_text problem_text(int problem)
{
    heft_text result = {""};
    pcre2_get_error_message(problem, (PCRE2_UCHAR *)result.text, sizeof result.text);
    return result;
}

static heft_status compile(const heft_node *node, const char *pattern, uint32_t options,
                           const pcre2_code **code, heft_error *error)
{
    heft_arena *arena = node->graph->arena;
    const char *translated = heft_translate_pattern(pattern, arena);
    pcre2_general_context *memory = pcre2_general_context_create(arena_allocate, arena_keep, arena);
    pcre2_compile_context *context = memory ? pcre2_compile_context_create(memory) : NULL;
    if (!translated || !context)
        return heft_out_of_memory(error);
    pcre2_set_newline(context, PCRE2_NEWLINE_LF);
    pcre2_set_parens_nest_limit(context, DEEPEST_GROUP);
    int problem;
    PCRE2_SIZE position;
    options |= PCRE2_UTF | PCRE2_ALT_CIRCUMFLEX | PCRE2_NO_AUTO_POSSESS | PCRE2_NEVER_BACKSLASH_C;
    *code = pcre2_compile((PCRE2_SPTR)translated, PCRE2_ZERO_TERMINATED, options, &problem,
                          &position, context);
    if (*code)
        return HEFT_OK;
    if (arena->failed)
        return heft_out_of_memory(error);
    return heft_fail(error, HEFT_BAD_MODEL, "the pattern '%s' is invalid: %s", pattern,
                     problem_text(problem).text);
}

static void free_code(void *code)
{
    pcre2_code_free(code);
}

/* To machine code. Where the system allows none to be made, PCRE2 interprets the pattern. */
static heft_status compile_for_backtracking(const heft_node *node, const pcre2_code *code,
                                            heft_error *error)
{
    pcre2_jit_compile((pcre2_code *)code, PCRE2_JIT_COMPLETE);
    bool is_noted = heft_arena_defer(node->graph->arena, free_code, (void *)code);
    return is_noted ? HEFT_OK : heft_out_of_memory(error);
}

/* With no choices and at most one repetition, backtracking finds the longest match first. A
 * character that only looks like one of those counts too, which errs on the safe side. */
static bool backtracks_to_longest(const char *pattern)
{
    const char *repetition = strpbrk(pattern, "*+?{");
    return !strpbrk(pattern, "|(") && (!repetition || !strpbrk(repetition + 1, "*+?{"));
}

typedef struct matcher {
    const heft_call *call;
    pcre2_match_data *found;
    int *workspace; /* for the states, whose number depends on the pattern alone */
    size_t workspace_ints;
    bool backtracks; /* it tries that first */
} matcher;

static heft_status provide_workspace(matcher *self, size_t ints)
{
    self->workspace = heft_arena_data(self->call->scratch, ints * sizeof(int));
    self->workspace_ints = ints;
    return self->workspace ? HEFT_OK : heft_out_of_memory(self->call->error);
}

static heft_status start_matcher(const heft_call *call, matcher *self)
{
    pcre2_general_context *memory =
        pcre2_general_context_create(arena_allocate, arena_keep, call->scratch);
    *self = (matcher){call, memory ? pcre2_match_data_create(1, memory) : NULL};
    if (!self->found)
        return heft_out_of_memory(call->error);
    return provide_workspace(self, FIRST_WORKSPACE_INTS);
}

/* A walk through the longest matches in a string. */
typedef struct search {
    const char *text;
    size_t length;
    size_t start; /* of the latest match; `length` after the last */
    size_t end;
    bool matched;
} search;

static heft_status find_next(matcher *self, const pcre2_code *code, uint32_t options, search *at)
{
    /* The first search checks the whole string's encoding. */
    options |= at->end > 0 ? PCRE2_NO_UTF_CHECK : 0;
    int result = self->backtracks ? pcre2_match(code, (PCRE2_SPTR)at->text, at->length, at->end,
                                                options, self->found, NULL)
                                  : PCRE2_ERROR_MATCHLIMIT;
    if (result < PCRE2_ERROR_NOMATCH)
        result = pcre2_dfa_match(code, (PCRE2_SPTR)at->text, at->length, at->end, options,
                                 self->found, NULL, self->workspace, self->workspace_ints);
    if (result == PCRE2_ERROR_DFA_WSSIZE) {
        HEFT_TRY(provide_workspace(self, 2 * self->workspace_ints));
        return find_next(self, code, options, at);
    }
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(self->found);
    at->matched = result >= 0;
    at->start = at->matched ? bounds[0] : at->length;
    at->end = at->matched ? bounds[1] : at->length;
    if (at->matched || result == PCRE2_ERROR_NOMATCH)
        return HEFT_OK;
    if (result == PCRE2_ERROR_NOMEMORY)
        return heft_out_of_memory(self->call->error);
    return heft_reject(self->call, "cannot match a string of %zu bytes: %s", at->length,
                       problem_text(result).text);
}

/* ---- RegexFullMatch ---- */

static heft_status parse_full_match(const heft_node *node, void *params, heft_error *error)
{
    HEFT_TRY(compile(node, heft_attr_string(node, "pattern", ""),
                     PCRE2_ANCHORED | PCRE2_ENDANCHORED, params, error));
    return compile_for_backtracking(node, *(const pcre2_code **)params, error);
}

/* Backtracking is several times quicker than the DFA on most strings. So threads try it first, with
 * limits on its steps and memory, and the DFA takes the strings that this leaves undecided. */
enum {
    UNDECIDED = 2,
    STEPS_FOR_EACH_BYTE = 4,
    LONGEST_BACKTRACKED = 1024, /* one step may read the whole string */
    BACKTRACKING_BYTES = 48 << 10,
    STRING_COST = 256 /* for heft_parallel_ranges */
};

typedef struct fixed_memory {
    size_t used;
    _Alignas(max_align_t) char bytes[BACKTRACKING_BYTES];
} fixed_memory;

static void *take_fixed_memory(PCRE2_SIZE size, void *argument)
{
    fixed_memory *memory = argument;
    if (size > sizeof memory->bytes - memory->used)
        return NULL;
    void *taken = memory->bytes + memory->used;
    memory->used += (size_t)heft_round_up((int64_t)size, _Alignof(max_align_t));
    return taken;
}

static void try_backtracking(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const heft_call *call = argument;
    const pcre2_code *code = *(const pcre2_code *const *)call->params;
    const char *const *strings = call->inputs[0]->data;
    uint8_t *results = call->outputs[0]->data;
    fixed_memory memory;
    memory.used = 0;
    pcre2_general_context *source =
        pcre2_general_context_create(take_fixed_memory, arena_keep, &memory);
    pcre2_match_context *limits = pcre2_match_context_create(source);
    pcre2_match_data *found = pcre2_match_data_create(1, source);
    for (int64_t i = first; i < end; i++) {
        const size_t length = strlen(strings[i]);
        const int64_t steps = STEPS_FOR_EACH_BYTE * ((int64_t)length + 8);
        pcre2_set_match_limit(limits, (uint32_t)steps);
        int result = length > LONGEST_BACKTRACKED
                         ? PCRE2_ERROR_MATCHLIMIT
                         : pcre2_match(code, (PCRE2_SPTR)strings[i], length, 0, 0, found, limits);
        results[i] = result >= 0 ? true : result == PCRE2_ERROR_NOMATCH ? false : UNDECIDED;
    }
}

static heft_status run_full_match(const heft_call *call)
{
    const pcre2_code *code = *(const pcre2_code *const *)call->params;
    const char *const *strings = call->inputs[0]->data;
    const int64_t count = heft_array_count(call->inputs[0]);
    uint8_t *results = call->outputs[0]->data;
    heft_parallel_ranges(call->share, count, STRING_COST, try_backtracking, call);
    matcher self;
    HEFT_TRY(start_matcher(call, &self));
    for (int64_t i = 0; i < count; i++) {
        if (results[i] != UNDECIDED)
            continue;
        search at = {strings[i], strlen(strings[i])};
        HEFT_TRY(find_next(&self, code, 0, &at));
        results[i] = at.matched && at.end == at.length;
    }
    return HEFT_OK;
}

/* ---- com.microsoft.Tokenizer, with which scikit-learn's text vectorizers are exported ---- */

typedef struct tokenizer_params {
    const pcre2_code *token; /* NULL where tokens are what the separators leave */
    const pcre2_code **separators;
    int64_t separator_count;
    int64_t shortest; /* in characters */
    bool marked;
    bool backtracks; /* which suits every pattern that it has */
    const char *padding;
} tokenizer_params;

static heft_status compile_for_tokens(const heft_node *node, const char *pattern,
                                      tokenizer_params *self, const pcre2_code **code,
                                      heft_error *error)
{
    HEFT_TRY(compile(node, pattern, 0, code, error));
    self->backtracks &= backtracks_to_longest(pattern);
    return self->backtracks ? compile_for_backtracking(node, *code, error) : HEFT_OK;
}

static heft_status parse_tokenizer(const heft_node *node, void *params, heft_error *error)
{
    tokenizer_params *self = params;
    self->shortest = heft_max(heft_attr_int(node, "mincharnum", 1), 1);
    self->marked = heft_attr_int(node, "mark", 0) != 0;
    self->padding = heft_attr_string(node, "pad_value", "");

    heft_strings separators = heft_attr_strings(node, "separators");
    const char *token = heft_attr_string(node, "tokenexp", NULL);
    if (separators.count == 1 && !separators.items[0][0])
        token = "(?s).";
    self->backtracks = true;
    if (token)
        return compile_for_tokens(node, token, self, &self->token, error);
    if (separators.count == 0)
        return heft_fail(error, HEFT_BAD_MODEL,
                         "it needs the attribute 'tokenexp' or 'separators'");

    self->separator_count = separators.count;
    self->separators =
        heft_arena_alloc(node->graph->arena, (size_t)separators.count, sizeof(pcre2_code *));
    if (!self->separators)
        return heft_out_of_memory(error);
    for (int64_t i = 0; i < separators.count; i++)
        HEFT_TRY(compile_for_tokens(node, separators.items[i], self, &self->separators[i], error));
    return HEFT_OK;
}

static heft_status add_if_long(const heft_call *call, heft_tokens *tokens, const char *text,
                               size_t length)
{
    const tokenizer_params *tokenizer = call->params;
    int64_t characters = 0;
    for (size_t i = 0; i < length; i++)
        characters += !heft_continues_character(text[i]);
    return characters < tokenizer->shortest ? HEFT_OK : heft_add_token(call, tokens, text, length);
}

/* Adds the matches, or else what lies between them. */
static heft_status cut(matcher *self, const pcre2_code *code, bool keep_matches, const char *text,
                       heft_tokens *tokens)
{
    search at = {text, strlen(text)};
    while (at.end < at.length) {
        size_t gap = at.end;
        HEFT_TRY(find_next(self, code, PCRE2_NOTEMPTY, &at));
        HEFT_TRY(keep_matches ? add_if_long(self->call, tokens, text + at.start, at.end - at.start)
                              : add_if_long(self->call, tokens, text + gap, at.start - gap));
    }
    return HEFT_OK;
}

/* Each separator in turn cuts the pieces that those before it left. */
static heft_status separate(matcher *self, const char *text, heft_tokens *tokens)
{
    const tokenizer_params *tokenizer = self->call->params;
    heft_tokens pieces = {&text, 1};
    for (int64_t i = 0; i < tokenizer->separator_count; i++) {
        heft_tokens smaller = {0};
        heft_tokens *to = i + 1 < tokenizer->separator_count ? &smaller : tokens;
        for (int64_t piece = 0; piece < pieces.count; piece++)
            HEFT_TRY(cut(self, tokenizer->separators[i], false, pieces.items[piece], to));
        pieces = smaller;
    }
    return HEFT_OK;
}

static heft_status evaluate_tokenizer(const heft_call *call)
{
    const tokenizer_params *tokenizer = call->params;
    const char *const *strings = call->inputs[0]->data;
    int64_t count = heft_array_count(call->inputs[0]);
    matcher self;
    HEFT_TRY(start_matcher(call, &self));
    self.backtracks = tokenizer->backtracks;
    heft_tokens *rows = heft_scratch(call, count, sizeof *rows);
    if (!rows)
        return HEFT_OUT_OF_MEMORY;
    for (int64_t i = 0; i < count; i++) {
        if (tokenizer->marked)
            HEFT_TRY(heft_add_token(call, &rows[i], "\x02", 1));
        HEFT_TRY(tokenizer->token ? cut(&self, tokenizer->token, true, strings[i], &rows[i])
                                  : separate(&self, strings[i], &rows[i]));
        if (tokenizer->marked)
            HEFT_TRY(heft_add_token(call, &rows[i], "\x03", 1));
    }
    return heft_emit_tokens(call, rows, tokenizer->padding);
}

/* clang-format off */
const heft_op heft_regex_ops[] = {
    {"RegexFullMatch", {1, 1}, {1, 1}, HEFT_OP_THREADED, HEFT_STRINGS,
     .params_size = sizeof(pcre2_code *),
     .parse = parse_full_match, .types = heft_types_bool, .infer = heft_infer_same_shape,
     .reference = run_full_match, .attributes = {.string = "pattern"}},
    {"com.microsoft.Tokenizer", {1, 1}, {1, 1}, .accepts = HEFT_STRINGS,
     .params_size = sizeof(tokenizer_params), .parse = parse_tokenizer,
     .evaluate = evaluate_tokenizer,
     .attributes = {.integer = "mark mincharnum",
                    .string = "pad_value tokenexp",
                    .strings = "separators"}},
    {NULL},
};
/* clang-format on */
