/* Helpers for results. Jansson's allocations cannot fail here: see main.c. */
#ifndef HEFT_CLI_SUPPORT_REPORT_H
#define HEFT_CLI_SUPPORT_REPORT_H

#include <stdio.h>

#include "base/numbers/statistics.h"
#include "support/cli.h"

/* Unlike Jansson's own these take anything: bytes that are not UTF-8 become U+FFFD, and NULL or
 * a number that is not finite becomes null. */
json_t *heft_report_text(const char *text);
json_t *heft_report_number(double number);

json_t *heft_report_shape(const heft_array *array);

/* Writes JSON and a line break. Jansson escapes only the control characters that JSON forbids;
 * this escapes the rest too, which leaves each string's value as it was. */
void heft_report_write(FILE *stream, const json_t *json, size_t flags);

/* The same for JSON that is text already, without the line break. */
void heft_report_write_text(FILE *stream, const char *text, size_t length);

/* Prints one line, and gives up the reference. */
void heft_report_print(json_t *report);

/* An object's member: NULL or 0 if it has none of that type. */
const char *heft_member_text(const json_t *object, const char *key);
double heft_member_number(const json_t *object, const char *key);

/* "s", unless the count is 1. */
const char *heft_plural(size_t count);

/* As in "12.3 us" or "4.56 ms". */
heft_text heft_duration_text(double microseconds);

#endif
