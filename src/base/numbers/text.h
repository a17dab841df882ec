/* Numbers in text. Every reader in heft uses these, since the C library's own follow the program's
 * locale, which may write a comma for the decimal point. */
#ifndef HEFT_BASE_NUMBERS_TEXT_H
#define HEFT_BASE_NUMBERS_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* ---- A number at the start of some text ----
 *
 * Each moves `*text` past the number. If there is none, it returns false, leaves `*text` alone and
 * gives 0. A number that is too large gives the type's limit, which a check of the range refuses.
 */

/* Decimal digits alone. */
bool heft_scan_digits(const char **text, int64_t *number);

/* Exactly two hexadecimal digits. Without them, this one leaves `*byte` alone too. */
bool heft_scan_hex_byte(const char **text, uint8_t *byte);

/* These three also take leading spaces and a sign. A negative unsigned number wraps around. */
bool heft_scan_integer(const char **text, int64_t *number);
bool heft_scan_unsigned(const char **text, uint64_t *number);
bool heft_scan_real(const char **text, double *number); /* as in C, with inf, nan and 0x1p-3 */

/* A sign, digits, a point and an exponent, and no other form. So 0x5 is 0, followed by x5. */
bool heft_scan_decimal(const char **text, double *number);

/* For text that has been checked, or in which no number means 0. */
int64_t heft_leading_integer(const char *text);

/* ---- A number that is the whole text ----
 *
 * False unless it lies from `low` to `high`. The caller's error then says what the number was for,
 * and what was expected. */

bool heft_parse_integer(const char *text, int64_t low, int64_t high, int64_t *number);
bool heft_parse_decimal(const char *text, double low, double high, double *number);

/* ---- Writing ---- */

typedef struct heft_real_text {
    char text[32];
} heft_real_text;

/* As %g writes it in the C locale, with 1 to 17 significant digits. */
heft_real_text heft_format_real(double number, int digits);

#endif
