/* Everything that the commands show passes through here, where it is escaped. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/escape.h"
#include "support/cli.h"

static bool status_is_shown;

/* A message can be shown in full even when memory has run out, since it fits on the stack. */
typedef char message_text[sizeof(heft_error)];

void heft_print(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    text = heft_cli_need(length < 0 ? NULL : text);

    size_t size = HEFT_ESCAPE_GROWTH * (size_t)length + 1;
    char *escaped = heft_cli_need(malloc(size));
    heft_escape_formatted(escaped, size, text, format);
    fputs(escaped, stdout);
    free(escaped);
    free(text);
}

const char *heft_escaped(heft_arena *arena, const char *text)
{
    size_t size = HEFT_ESCAPE_GROWTH * strlen(text) + 1;
    char *escaped = heft_cli_need(heft_arena_alloc(arena, size, 1));
    heft_escape(escaped, size, text);
    return escaped;
}

void heft_cli_clear_status(void)
{
    if (status_is_shown)
        fputs("\r\033[K", stderr);
    status_is_shown = false;
}

void heft_cli_status(const char *text)
{
    /* Longer, it could wrap, and only its last part would be cleared. */
    char line[73];
    heft_escape(line, sizeof line, text);
    heft_cli_clear_status();
    fprintf(stderr, "heft: %s", line);
    status_is_shown = true;
}

void heft_cli_pass_on(const char *prefix, const char *message)
{
    heft_cli_clear_status();
    fflush(stdout); /* keeps the order where both streams go to one file */
    fprintf(stderr, "heft: %s%s\n", prefix, message);
}

void heft_cli_note(const char *format, ...)
{
    message_text text;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    message_text escaped;
    heft_escape(escaped, sizeof escaped, text);
    heft_cli_pass_on("", escaped);
}
