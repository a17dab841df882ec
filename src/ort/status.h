/* A function of OrtApi gives NULL for success, and otherwise a status that its caller releases. */
#ifndef HEFT_ORT_STATUS_H
#define HEFT_ORT_STATUS_H

#include "base/memory/alloc.h"
#include "ort/ort.h"

#define HEFT_NEVER_NULL __attribute__((returns_nonnull))

HEFT_NEVER_NULL OrtStatus *heft_ort_fail(OrtErrorCode code, const char *format, ...)
    HEFT_PRINTF(2, 3);
HEFT_NEVER_NULL OrtStatus *heft_ort_failure(heft_status status, const heft_error *error);

/* It needs no memory, and is never freed. */
extern OrtStatus heft_ort_no_memory;

static inline OrtStatus *heft_ort_out_of_memory(void)
{
    return &heft_ort_no_memory;
}

static inline OrtStatus *heft_ort_status(heft_status status, const heft_error *error)
{
    return status == HEFT_OK ? NULL : heft_ort_failure(status, error);
}

/* Fails unless the index is below the count of such things. */
OrtStatus *heft_ort_check_index(size_t index, size_t count, const char *things);

/* Fills a caller's buffer that has room for `*count` items, and sets that to how many there are.
 * With no buffer it only counts. */
OrtStatus *heft_ort_fill(const void *items, size_t item_count, size_t item_size, void *buffer,
                         size_t *count);
OrtStatus *heft_ort_fill_text(const char *text, char *buffer, size_t *size);

/* Replaces a string from heft_strdup with a copy of `text`. Either may be NULL. */
OrtStatus *heft_ort_set_text(char **field, const char *text);

/* Returns from the calling function if `call` fails. */
#define HEFT_ORT_TRY(call)                                                                         \
    do {                                                                                           \
        OrtStatus *tried_ = (call);                                                                \
        if (tried_)                                                                                \
            return tried_;                                                                         \
    } while (0)

#endif
