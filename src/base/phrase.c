#include "base/phrase.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static bool reserve(heft_phrase *phrase, size_t added)
{
    if (phrase->length + added < phrase->capacity)
        return true;
    size_t capacity = 2 * (phrase->length + added) + 32;
    char *text = heft_arena_alloc(phrase->arena, capacity, 1);
    if (!text)
        return false;
    if (phrase->length)
        memcpy(text, phrase->text, phrase->length);
    phrase->text = text;
    phrase->capacity = capacity;
    return true;
}

void heft_phrase_append(heft_phrase *phrase, const char *text)
{
    const size_t added = strlen(text);
    if (!reserve(phrase, added))
        return;
    memcpy(phrase->text + phrase->length, text, added + 1);
    phrase->length += added;
}

void heft_phrase_append_count(heft_phrase *phrase, uint64_t count)
{
    char digits[sizeof "18446744073709551615"] = "";
    char *first = digits + sizeof digits - 1;
    do {
        *--first = (char)('0' + count % 10);
        count /= 10;
    } while (count > 0);
    heft_phrase_append(phrase, first);
}

void heft_phrase_add(heft_phrase *phrase, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char piece[128];
    size_t added = (size_t)vsnprintf(piece, sizeof piece, format, arguments);
    va_end(arguments);
    if (added < sizeof piece) {
        heft_phrase_append(phrase, piece);
        return;
    }
    if (!reserve(phrase, added))
        return;
    va_start(arguments, format);
    vsnprintf(phrase->text + phrase->length, added + 1, format, arguments);
    va_end(arguments);
    phrase->length += added;
}

const char *heft_phrase_text(const heft_phrase *phrase)
{
    if (phrase->arena->failed)
        return NULL;
    return phrase->text ? phrase->text : "";
}
