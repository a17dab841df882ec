/* Text built piece by piece in an arena. */
#ifndef HEFT_BASE_PHRASE_H
#define HEFT_BASE_PHRASE_H

#include <stdint.h>

#include "base/memory/arena.h"

/* Set `arena` and zero the rest. */
typedef struct heft_phrase {
    heft_arena *arena;
    char *text;
    size_t length;
    size_t capacity;
} heft_phrase;

void heft_phrase_add(heft_phrase *phrase, const char *format, ...) HEFT_PRINTF(2, 3);

/* These two are many times faster, which matters for the keys of every step of a plan. */
void heft_phrase_append(heft_phrase *phrase, const char *text);
void heft_phrase_append_count(heft_phrase *phrase, uint64_t count);

/* NULL if the arena has run out of memory. */
const char *heft_phrase_text(const heft_phrase *phrase);

#endif
