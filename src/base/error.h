/* Errors are written where they are found, and gather context on the way up.
 * Inside the library an error pointer is never NULL.
 *
 * Messages are escaped as they are written (see escape.h), so a name from a model needs no care.
 * A format may start or end with a line break. */
#ifndef HEFT_BASE_ERROR_H
#define HEFT_BASE_ERROR_H

#include "heft/heft.h"

#define HEFT_PRINTF(string, first) __attribute__((format(printf, string, first)))

void heft_error_set(heft_error *error, heft_status status, const char *format, ...)
    HEFT_PRINTF(3, 4);
void heft_error_prepend(heft_error *error, const char *format, ...) HEFT_PRINTF(2, 3);
void heft_error_append(heft_error *error, const char *format, ...) HEFT_PRINTF(2, 3);

/* These keep line breaks: those of a compiler's log, or of another error's message. */
void heft_error_append_lines(heft_error *error, const char *text);
void heft_error_repeat(heft_error *error, heft_status status, const char *message);

/* These yield `status`. They are macros so that analysers, which do not follow variadic calls,
 * can see that. heft_within puts "CONTEXT: " before the message. */
#define heft_fail(error, status, ...) (heft_error_set(error, status, __VA_ARGS__), (status))
#define heft_within(error, status, ...) (heft_error_prepend(error, __VA_ARGS__), (status))

static inline heft_status heft_out_of_memory(heft_error *error)
{
    return heft_fail(error, HEFT_OUT_OF_MEMORY, "out of memory");
}

/* Returns `status`, and copies `cause` to `error` if that is a failure. */
static inline heft_status heft_forward_error(heft_status status, const heft_error *cause,
                                             heft_error *error)
{
    if (status != HEFT_OK)
        heft_error_repeat(error, status, cause->message);
    return status;
}

/* Returns from the calling function if `call` fails. */
#define HEFT_TRY(call)                                                                             \
    do {                                                                                           \
        heft_status tried_ = (call);                                                               \
        if (tried_ != HEFT_OK)                                                                     \
            return tried_;                                                                         \
    } while (0)

#endif
