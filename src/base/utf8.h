#ifndef HEFT_BASE_UTF8_H
#define HEFT_BASE_UTF8_H

#include <stdbool.h>

#include "base/error.h"

/* Moves past the byte-order mark that a file's text may start with. Fails if that is UTF-16's. */
heft_status heft_utf8_skip_mark(const char **text, size_t *size, heft_error *error);

/* Reads one character and moves past it. A byte that starts no valid one reads as U+FFFD. */
uint32_t heft_utf8_read(const char **text);

bool heft_is_utf8(const char *text);

/* Writes up to four bytes, and returns their end. What is no character is written as U+FFFD. */
char *heft_utf8_write(char *text, uint32_t code);

#endif
