#include "base/numbers/text.h"

#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <locale.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static locale_t c_locale;

/* glibc and musl have the C locale built in, so this allocates nothing and cannot fail. */
static void open_c_locale(void)
{
    c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    assert(c_locale);
}

static locale_t get_c_locale(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_c_locale);
    return c_locale;
}

static bool advance(const char **text, const char *end)
{
    bool found = end != *text;
    *text = end;
    return found;
}

bool heft_scan_digits(const char **text, int64_t *number)
{
    *number = 0;
    return **text >= '0' && **text <= '9' && heft_scan_integer(text, number);
}

bool heft_scan_hex_byte(const char **text, uint8_t *byte)
{
    const char *at = *text;
    if (!isxdigit((unsigned char)at[0]) || !isxdigit((unsigned char)at[1]))
        return false;
    *byte = (uint8_t)strtoul((const char[]){at[0], at[1], '\0'}, NULL, 16);
    return advance(text, at + 2);
}

bool heft_scan_integer(const char **text, int64_t *number)
{
    char *end;
    *number = strtoll(*text, &end, 10);
    return advance(text, end);
}

bool heft_scan_unsigned(const char **text, uint64_t *number)
{
    char *end;
    *number = strtoull(*text, &end, 10);
    return advance(text, end);
}

bool heft_scan_real(const char **text, double *number)
{
    char *end;
    *number = strtod_l(*text, &end, get_c_locale());
    return advance(text, end);
}

bool heft_scan_decimal(const char **text, double *number)
{
    *number = 0;
    const char *digits = *text + (**text == '+' || **text == '-');
    if (strspn(digits, "0123456789.") == 0)
        return false;
    bool is_hexadecimal = digits[0] == '0' && (digits[1] == 'x' || digits[1] == 'X');
    return is_hexadecimal ? advance(text, digits + 1) : heft_scan_real(text, number);
}

int64_t heft_leading_integer(const char *text)
{
    int64_t number;
    heft_scan_integer(&text, &number);
    return number;
}

bool heft_parse_integer(const char *text, int64_t low, int64_t high, int64_t *number)
{
    errno = 0;
    bool is_whole = heft_scan_integer(&text, number) && *text == '\0';
    return is_whole && errno != ERANGE && *number >= low && *number <= high;
}

bool heft_parse_decimal(const char *text, double low, double high, double *number)
{
    return heft_scan_decimal(&text, number) && *text == '\0' && *number >= low && *number <= high;
}

heft_real_text heft_format_real(double number, int digits)
{
    assert(digits >= 1 && digits <= 17);
    heft_real_text result;
    locale_t previous = uselocale(get_c_locale());
    snprintf(result.text, sizeof result.text, "%.*g", digits, number);
    uselocale(previous);
    return result;
}
