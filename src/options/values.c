/* What each type of option takes: how a value is read, and how that is told to people. */
#include <assert.h>
#include <float.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers/arith.h"
#include "base/numbers/text.h"
#include "options/options.h"

static const double seconds_limit = 1e9;

/* ---- Reading ---- */

/* -1 if the text is none of them. */
static int index_of(const char *text, const char *const *words, int count)
{
    for (int i = 0; i < count; i++)
        if (strcmp(text, words[i]) == 0)
            return i;
    return -1;
}

static bool is_auto(const heft_option_info *option, const char *text)
{
    return option->takes_auto && strcmp(text, "auto") == 0;
}

static bool is_none(const heft_option_info *option, const char *text)
{
    return option->takes_none && strcmp(text, "none") == 0;
}

static bool parse_switch(const heft_option_info *option, const char *text, void *field)
{
    static const char *const spellings[] = {"off", "on", "0", "1", "false", "true"};
    int spelling = index_of(text, spellings, HEFT_COUNT(spellings));
    bool on = spelling % 2 == 1;
    if (option->takes_auto)
        *(int *)field = is_auto(option, text) ? HEFT_PRESET : on;
    else
        *(bool *)field = on;
    return spelling >= 0 || is_auto(option, text);
}

static bool parse_choice(const heft_option_info *option, const char *text, int *field)
{
    int choice = index_of(text, option->choices, option->choice_count);
    *field = is_auto(option, text) ? HEFT_PRESET : choice;
    return choice >= 0 || is_auto(option, text);
}

static bool parse_integer(const heft_option_info *option, const char *text, int *field)
{
    int64_t number = HEFT_PRESET;
    if (!is_auto(option, text) && !heft_parse_integer(text, option->low, option->high, &number))
        return false;
    *field = (int)number;
    return true;
}

/* The number must be below `limit`. */
static bool parse_real(const heft_option_info *option, const char *text, double limit,
                       double *field)
{
    *field = is_auto(option, text) ? -1 : 0;
    if (is_auto(option, text) || is_none(option, text))
        return true;
    double low = option->takes_zero ? 0 : DBL_MIN;
    return heft_parse_decimal(text, low, limit, field) && *field < limit;
}

static bool parse_bytes(const heft_option_info *option, const char *text, size_t *field)
{
    static const char *const units[] = {"", "K", "M", "G"};
    *field = 0;
    int64_t number;
    if (!heft_scan_digits(&text, &number))
        return is_none(option, text);
    int shift = 10 * index_of(text, units, HEFT_COUNT(units));
    if (shift < 0 || number == 0 || number >= INT64_MAX >> shift)
        return false;
    *field = (size_t)number << shift;
    return true;
}

bool heft_option_parse(const heft_option_info *option, const char *text, void *field)
{
    switch (option->type) {
    case HEFT_OPTION_SWITCH:
        return parse_switch(option, text, field);
    case HEFT_OPTION_CHOICE:
        return parse_choice(option, text, field);
    case HEFT_OPTION_INTEGER:
        return parse_integer(option, text, field);
    case HEFT_OPTION_FRACTION:
        return parse_real(option, text, 1, field);
    case HEFT_OPTION_SECONDS:
        return parse_real(option, text, seconds_limit, field);
    case HEFT_OPTION_BYTES:
        return parse_bytes(option, text, field);
    case HEFT_OPTION_PATH:
    case HEFT_OPTION_DEVICE:
    case HEFT_OPTION_DEVICE_LIST:
    case HEFT_OPTION_RULES:
        break;
    }
    *(const char **)field = text;
    return text[0] != '\0' || option->type == HEFT_OPTION_RULES;
}

/* ---- Describing ---- */

static void add_word(heft_option_words *words, const char *word)
{
    assert(words->count < HEFT_MOST_OPTION_WORDS);
    if (index_of(word, words->items, words->count) < 0)
        words->items[words->count++] = word;
}

heft_option_words heft_option_words_of(const heft_option_info *option)
{
    heft_option_words words = {0};
    if (option->takes_auto)
        add_word(&words, "auto");
    if (option->takes_none)
        add_word(&words, "none");
    if (option->type == HEFT_OPTION_SWITCH) {
        add_word(&words, "on");
        add_word(&words, "off");
    }
    if (option->type == HEFT_OPTION_DEVICE || option->type == HEFT_OPTION_DEVICE_LIST)
        add_word(&words, "cpu");
    if (option->type == HEFT_OPTION_CHOICE)
        add_word(&words, option->fallback); /* so that it comes first */
    for (int i = 0; i < option->choice_count; i++)
        add_word(&words, option->choices[i]);
    return words;
}

static void append(heft_option_text *result, const char *format, ...) HEFT_PRINTF(2, 3);

static void append(heft_option_text *result, const char *format, ...)
{
    size_t length = strlen(result->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result->text + length, sizeof result->text - length, format, arguments);
    va_end(arguments);
}

/* What it takes besides its words; NULL for nothing. */
static const char *describe_type(const heft_option_info *option)
{
    switch (option->type) {
    case HEFT_OPTION_SWITCH:
    case HEFT_OPTION_CHOICE:
        break;
    case HEFT_OPTION_INTEGER:
        return "a number";
    case HEFT_OPTION_FRACTION:
        return "a number between 0 and 1";
    case HEFT_OPTION_SECONDS:
        return option->takes_zero ? "a number of seconds, which may be 0"
                                  : "a positive number of seconds";
    case HEFT_OPTION_BYTES:
        return "a whole number of bytes, which may end in K, M or G";
    case HEFT_OPTION_PATH:
        return "a path";
    case HEFT_OPTION_DEVICE:
        return "another device, such as cuda:0";
    case HEFT_OPTION_DEVICE_LIST:
        return "a list such as cuda:0,cpu";
    case HEFT_OPTION_RULES:
        return "rules";
    }
    return NULL;
}

heft_option_text heft_option_values(const heft_option_info *option)
{
    heft_option_words words = heft_option_words_of(option);
    const char *others = describe_type(option);
    heft_option_text result = {""};
    for (int i = 0; i < words.count; i++) {
        const char *separator = i == words.count - 1 && !others ? " or " : ", ";
        append(&result, "%s%s", i > 0 ? separator : "", words.items[i]);
    }
    if (others)
        append(&result, "%s%s", words.count > 0 ? ", or " : "", others);
    if (option->type == HEFT_OPTION_INTEGER)
        append(&result, " from %d to %d", option->low, option->high);
    return result;
}

heft_option_text heft_option_variable(const heft_option_info *option)
{
    heft_option_text result = {""};
    append(&result, "HEFT_%s", option->name);
    for (char *letter = result.text; *letter; letter++)
        if (*letter >= 'a' && *letter <= 'z') /* toupper would depend on the locale */
            *letter += 'A' - 'a';
    return result;
}

const char *heft_option_default(const heft_option_info *option)
{
    return option->fallback[0] ? option->fallback : "none";
}
