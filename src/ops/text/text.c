/* StringConcat, StringSplit and StringNormalizer. */
#include "ops/text/text.h"

#include <locale.h>
#include <pthread.h>
#include <string.h>
#include <wctype.h>

#include "base/table.h"
#include "graph/walk.h"
#include "ops/families.h"

heft_status heft_add_token(const heft_call *call, heft_tokens *tokens, const char *text,
                           size_t length)
{
    const char *copy = heft_arena_string(call->storage, text, length);
    const int64_t first_room = 32; /* a power of two, as the growing of a list assumes */
    if (tokens->count == 0)
        tokens->items = heft_arena_data(call->scratch, (size_t)first_room * sizeof copy);
    else if (tokens->count >= first_room)
        tokens->items =
            heft_arena_grow(call->scratch, tokens->items, (size_t)tokens->count, sizeof copy);
    if (!copy || !tokens->items)
        return heft_out_of_memory(call->error);
    tokens->items[tokens->count++] = copy;
    return HEFT_OK;
}

heft_status heft_emit_tokens(const heft_call *call, const heft_tokens *rows, const char *padding)
{
    heft_array shape = *call->inputs[0];
    int64_t row_count = heft_array_count(&shape);
    int64_t width = 0;
    for (int64_t row = 0; row < row_count; row++)
        width = heft_max(width, rows[row].count);
    HEFT_TRY(heft_check_rank(call, shape.rank + 1));
    shape.dims[shape.rank++] = width;
    HEFT_TRY(heft_allocate_output(call, 0, shape.rank, shape.dims));
    if (!heft_output(call, 0))
        return HEFT_OK;
    const char **to = call->outputs[0]->data;
    for (int64_t row = 0; row < row_count; row++)
        for (int64_t i = 0; i < width; i++)
            *to++ = i < rows[row].count ? rows[row].items[i] : padding;
    return HEFT_OK;
}

/* WEOF unless these bytes are one well-formed character. */
static wint_t decode_character(const char *text, size_t length)
{
    unsigned char lead = (unsigned char)text[0];
    size_t expected = lead < 0x80 ? 1 : (size_t)(2 + (lead >= 0xe0) + (lead >= 0xf0));
    if (length != expected || heft_continues_character(text[0]))
        return WEOF;
    wint_t code = length == 1 ? lead : lead & (0x7fU >> length);
    for (size_t i = 1; i < length; i++)
        code = code << 6 | ((unsigned char)text[i] & 0x3fU);
    return code;
}

/* ---- StringConcat ---- */

static heft_status run_concat(const heft_call *call)
{
    const char *const *lefts = call->inputs[0]->data;
    const char *const *rights = call->inputs[1]->data;
    const char **to = call->outputs[0]->data;
    heft_walk walk;
    heft_walk_start(&walk, call->outputs[0], 2, call->inputs);
    for (int64_t row = 0; row < walk.rows; row++, heft_walk_next(&walk)) {
        for (int64_t i = 0; i < walk.length; i++) {
            const char *left = lefts[heft_walk_at(&walk, 0, i)];
            const char *right = rights[heft_walk_at(&walk, 1, i)];
            char *joined = heft_arena_alloc(call->storage, strlen(left) + strlen(right) + 1, 1);
            if (!joined)
                return heft_out_of_memory(call->error);
            stpcpy(stpcpy(joined, left), right);
            *to++ = joined;
        }
    }
    return HEFT_OK;
}

/* ---- StringSplit ---- */

typedef struct split_params {
    const char *delimiter;
    int64_t most_splits; /* negative for no limit */
} split_params;

static heft_status parse_split(const heft_node *node, void *params, heft_error *error)
{
    (void)error;
    split_params *split = params;
    split->delimiter = heft_attr_string(node, "delimiter", "");
    split->most_splits = heft_attr_int(node, "maxsplit", -1);
    return HEFT_OK;
}

static heft_status type_split(const heft_node *node, heft_error *error)
{
    (void)error;
    heft_set_output_type(node, 1, HEFT_INT64);
    return HEFT_OK;
}

static heft_status split_at_delimiter(const heft_call *call, const char *text, heft_tokens *tokens)
{
    const split_params *split = call->params;
    while (tokens->count != split->most_splits) {
        const char *end = strstr(text, split->delimiter);
        if (!end)
            break;
        HEFT_TRY(heft_add_token(call, tokens, text, (size_t)(end - text)));
        text = end + strlen(split->delimiter);
    }
    return heft_add_token(call, tokens, text, strlen(text));
}

/* Whether the character at `text` has Unicode's property White_Space. */
static inline bool is_space(const char *text)
{
    static const wint_t ranges[][2] = {
        {0x09, 0x0d},     {0x20, 0x20},     {0x85, 0x85},     {0xa0, 0xa0},     {0x1680, 0x1680},
        {0x2000, 0x200a}, {0x2028, 0x2029}, {0x202f, 0x202f}, {0x205f, 0x205f}, {0x3000, 0x3000}};
    if (*text >= ' ' && *text <= '~')
        return *text == ' ';
    wint_t code = decode_character(text, heft_character_length(text));
    for (int i = 0; i < HEFT_COUNT(ranges) && code >= ranges[i][0]; i++)
        if (code <= ranges[i][1])
            return true;
    return false;
}

/* Skips the characters that are white space, or those that are not. */
static const char *skip_while(const char *text, bool space)
{
    for (;;) {
        while (!space && *text > ' ' && *text <= '~')
            text++;
        if (!*text || is_space(text) != space)
            return text;
        text += heft_character_length(text);
    }
}

static heft_status split_at_spaces(const heft_call *call, const char *text, heft_tokens *tokens)
{
    const split_params *split = call->params;
    for (text = skip_while(text, true); *text;) {
        const char *start = text;
        const char *end;
        do {
            end = skip_while(text, false);
            text = skip_while(end, true);
        } while (*text && tokens->count == split->most_splits);
        HEFT_TRY(heft_add_token(call, tokens, start, (size_t)(end - start)));
    }
    return HEFT_OK;
}

static heft_status evaluate_split(const heft_call *call)
{
    const split_params *split = call->params;
    const heft_array *x = call->inputs[0];
    const char *const *strings = x->data;
    int64_t count = heft_array_count(x);
    heft_tokens *rows = heft_scratch(call, count, sizeof *rows);
    if (!rows)
        return HEFT_OUT_OF_MEMORY;
    HEFT_TRY(heft_allocate_output(call, 1, x->rank, x->dims));
    for (int64_t i = 0; i < count; i++) {
        HEFT_TRY(split->delimiter[0] ? split_at_delimiter(call, strings[i], &rows[i])
                                     : split_at_spaces(call, strings[i], &rows[i]));
        if (heft_output(call, 1))
            heft_put_int(call->outputs[1], i, rows[i].count);
    }
    return heft_emit_tokens(call, rows, "");
}

/* ---- StringNormalizer ---- */

typedef enum letter_case {
    CASE_KEPT,
    CASE_LOWER,
    CASE_UPPER,
} letter_case;

/* All that a locale changes about the case of single letters. */
typedef enum case_rules {
    RULES_UNICODE,
    RULES_ASCII,  /* other letters have no case */
    RULES_TURKIC, /* I keeps its dot, or its lack of one */
} case_rules;

typedef struct normalizer_params {
    case_rules rules;
    int output_case;
    int compared_case;
    heft_table stop_words;
} normalizer_params;

/* The model's own locale is never loaded, so that results do not depend on which locales a machine
 * has. */
static locale_t unicode;

static void load_unicode(void)
{
    unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

/* Returns the end of what it wrote. */
static char *encode_character(wint_t code, char *to)
{
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    int tail = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *to++ = (char)(leads[tail] | code >> (6 * tail));
    while (tail-- > 0)
        *to++ = (char)(0x80 | (code >> (6 * tail) & 0x3f));
    return to;
}

static case_rules rules_of_locale(const char *name)
{
    if (strcmp(name, "C") == 0 || strcmp(name, "POSIX") == 0)
        return RULES_ASCII;
    bool turkic = strncmp(name, "tr", 2) == 0 || strncmp(name, "az", 2) == 0;
    return turkic && strcspn(name, "_-.") == 2 ? RULES_TURKIC : RULES_UNICODE;
}

static wint_t change_letter(wint_t code, case_rules rules, int wanted)
{
    const wint_t dotted_capital_i = 0x130;
    const wint_t dotless_small_i = 0x131;
    if (rules == RULES_ASCII && code >= 0x80)
        return code;
    if (rules == RULES_TURKIC && code == 'i' && wanted == CASE_UPPER)
        return dotted_capital_i;
    if (rules == RULES_TURKIC && code == 'I' && wanted == CASE_LOWER)
        return dotless_small_i;
    return wanted == CASE_LOWER ? towlower_l(code, unicode) : towupper_l(code, unicode);
}

/* Bytes that are not UTF-8 pass through. NULL if out of memory. */
static const char *change_case(heft_arena *arena, const char *text, case_rules rules, int wanted)
{
    if (wanted == CASE_KEPT)
        return text;
    /* No letter's other case is more than twice as long. */
    char *result = heft_arena_alloc(arena, 2 * strlen(text) + 1, 1);
    for (char *to = result; result && *text;) {
        size_t length = heft_character_length(text);
        wint_t code = decode_character(text, length);
        wint_t changed = change_letter(code, rules, wanted);
        to = changed == code ? mempcpy(to, text, length) : encode_character(changed, to);
        text += length;
    }
    return result;
}

static heft_status parse_normalizer(const heft_node *node, void *params, heft_error *error)
{
    static const char *const actions[] = {"NONE", "LOWER", "UPPER", NULL};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_unicode);
    if (!unicode)
        return heft_fail(error, HEFT_UNSUPPORTED, "it needs the locale C.UTF-8, which is missing");

    normalizer_params *self = params;
    heft_arena *arena = node->graph->arena;
    heft_strings words = heft_attr_strings(node, "stopwords");
    bool exact = words.count == 0 || heft_attr_int(node, "is_case_sensitive", 0);
    self->compared_case = exact ? CASE_KEPT : CASE_LOWER;
    self->rules = rules_of_locale(heft_attr_string(node, "locale", ""));
    self->stop_words.arena = arena;
    for (int64_t i = 0; i < words.count; i++) {
        const char *word = change_case(arena, words.items[i], self->rules, self->compared_case);
        if (!word || !heft_table_put_name(&self->stop_words, word, self))
            return heft_out_of_memory(error);
    }
    return heft_attr_choice(node, "case_change_action", actions, &self->output_case, error);
}

static heft_status evaluate_normalizer(const heft_call *call)
{
    const normalizer_params *self = call->params;
    heft_array x = *call->inputs[0];
    HEFT_TRY(heft_expect_rank(call, 0, 1, 2));
    if (x.rank == 2)
        HEFT_TRY(heft_expect_shape(call, 0, 2, (int64_t[]){1, x.dims[1]}));
    const char *const *words = x.data;
    int64_t count = heft_array_count(&x);
    const char **kept = heft_scratch(call, count + 1, sizeof *kept);
    if (!kept)
        return HEFT_OUT_OF_MEMORY;

    int64_t used = 0;
    for (int64_t i = 0; i < count; i++) {
        const char *compared =
            change_case(call->scratch, words[i], self->rules, self->compared_case);
        if (!compared)
            return heft_out_of_memory(call->error);
        if (heft_table_get_name(&self->stop_words, compared))
            continue;
        kept[used] = change_case(call->storage, words[i], self->rules, self->output_case);
        if (!kept[used++])
            return heft_out_of_memory(call->error);
    }
    if (used == 0)
        kept[used++] = "";
    x.dims[x.rank - 1] = used;
    HEFT_TRY(heft_allocate_output(call, 0, x.rank, x.dims));
    memcpy(call->outputs[0]->data, kept, (size_t)used * sizeof *kept);
    return HEFT_OK;
}

/* clang-format off */
const heft_op heft_text_ops[] = {
    {"StringConcat", {2, 2}, {1, 1}, .accepts = HEFT_STRINGS, .infer = heft_infer_broadcast,
     .reference = run_concat},
    {"StringSplit", {1, 1}, {0, 2}, .accepts = HEFT_STRINGS, .params_size = sizeof(split_params),
     .parse = parse_split, .types = type_split, .evaluate = evaluate_split,
     .attributes = {.integer = "maxsplit", .string = "delimiter"}},
    {"StringNormalizer", {1, 1}, {1, 1}, .accepts = HEFT_STRINGS,
     .params_size = sizeof(normalizer_params), .parse = parse_normalizer,
     .evaluate = evaluate_normalizer,
     .attributes = {.integer = "is_case_sensitive",
                    .string = "case_change_action locale",
                    .strings = "stopwords"}},
    {NULL},
};
/* clang-format on */
