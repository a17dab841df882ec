#include "base/utf8.h"

#include <string.h>

enum {
    REPLACEMENT = 0xfffd
};

static bool starts_with(const char *text, size_t size, const char *prefix)
{
    return size >= strlen(prefix) && memcmp(text, prefix, strlen(prefix)) == 0;
}

heft_status heft_utf8_skip_mark(const char **text, size_t *size, heft_error *error)
{
    static const char mark[] = "\xef\xbb\xbf";
    if (starts_with(*text, *size, "\xff\xfe") || starts_with(*text, *size, "\xfe\xff"))
        return heft_fail(error, HEFT_BAD_INPUT, "it is in UTF-16; save it as UTF-8");
    if (starts_with(*text, *size, mark)) {
        *text += strlen(mark);
        *size -= strlen(mark);
    }
    return HEFT_OK;
}

static bool is_character(uint32_t code)
{
    return code < 0xd800 || (code > 0xdfff && code <= 0x10ffff);
}

static int trailing_bytes(uint32_t code)
{
    return (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
}

uint32_t heft_utf8_read(const char **text)
{
    const uint8_t *bytes = (const uint8_t *)(*text)++;
    if (bytes[0] < 0x80)
        return bytes[0];
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return REPLACEMENT;
    int trailing = 1 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    uint32_t code = bytes[0] & (0x3fU >> trailing);
    for (int i = 1; i <= trailing; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return REPLACEMENT;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    if (!is_character(code) || trailing_bytes(code) != trailing)
        return REPLACEMENT;
    *text += trailing;
    return code;
}

bool heft_is_utf8(const char *text)
{
    while (*text) {
        bool is_ascii = (uint8_t)*text < 0x80;
        const char *start = text;
        heft_utf8_read(&text);
        if (!is_ascii && text == start + 1)
            return false;
    }
    return true;
}

char *heft_utf8_write(char *text, uint32_t code)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    if (!is_character(code))
        code = REPLACEMENT;
    int trailing = trailing_bytes(code);
    *text++ = (char)(leads[trailing] | code >> (6 * trailing));
    while (trailing-- > 0)
        *text++ = (char)(0x80 | ((code >> (6 * trailing)) & 0x3f));
    return text;
}
