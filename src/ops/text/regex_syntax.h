/* ONNX's regular expressions are in RE2's syntax. PCRE2 runs them, after this translation. */
#ifndef HEFT_OPS_TEXT_REGEX_SYNTAX_H
#define HEFT_OPS_TEXT_REGEX_SYNTAX_H

#include "base/memory/arena.h"

/* A pattern that means to PCRE2 what `pattern` means to RE2, and on which PCRE2's DFA matcher takes
 * time in proportion to the subject. Mistakes are passed on for PCRE2 to report. NULL if the arena
 * runs out. */
const char *heft_translate_pattern(const char *pattern, heft_arena *arena);

#endif
