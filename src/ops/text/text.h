/* Helpers for the operators that cut strings into tokens. Strings are UTF-8. */
#ifndef HEFT_OPS_TEXT_TEXT_H
#define HEFT_OPS_TEXT_TEXT_H

#include "ops/op.h"

/* The tokens of one string. */
typedef struct heft_tokens {
    const char **items;
    int64_t count;
} heft_tokens;

/* Appends a copy of `length` bytes, which lasts for the run. */
heft_status heft_add_token(const heft_call *call, heft_tokens *tokens, const char *text,
                           size_t length);

/* Makes output 0: input 0 with a further axis, along which lie each string's tokens and then
 * `padding`. */
heft_status heft_emit_tokens(const heft_call *call, const heft_tokens *rows, const char *padding);

static inline bool heft_continues_character(char byte)
{
    return ((unsigned char)byte & 0xc0) == 0x80;
}

/* The bytes in the character at `text`, which is not the terminator. */
static inline size_t heft_character_length(const char *text)
{
    size_t length = 1;
    while (heft_continues_character(text[length]))
        length++;
    return length;
}

#endif
