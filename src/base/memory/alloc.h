/* All of the library's allocations pass through here. Failure is NULL; a size of zero is not. */
#ifndef HEFT_BASE_MEMORY_ALLOC_H
#define HEFT_BASE_MEMORY_ALLOC_H

#include <stdbool.h>
#include <stddef.h>

enum {
    HEFT_ALIGNMENT = 64, /* of tensor data: a cache line, and the widest vector */
    HEFT_HUGE_PAGE = 2 << 20
};

/* No machine has this much. Refusing more also keeps callers' rounding from overflowing. */
#define HEFT_LARGEST_ALLOCATION ((size_t)1 << 40)

/* Zeroed memory for `count` objects. */
void *heft_alloc(size_t count, size_t size);

/* Resizes memory from heft_alloc, or NULL. On failure the old memory is untouched. */
void *heft_realloc(void *memory, size_t count, size_t size);

/* Uninitialised, aligned memory for tensor data; on huge pages if it is large. */
void *heft_alloc_data(size_t bytes);

char *heft_strdup(const char *text);
void heft_free(void *memory);

/* Memory for tensor data that grows until it is trimmed, so that steady use stops allocating. */
typedef struct heft_buffer {
    void *data;
    size_t capacity;
    size_t needed; /* the most that has been asked of it since it was trimmed */

    /* With a client, a large buffer lies in pages from the pool; see page_pool.h. */
    const struct heft_pool_client *client;
    struct heft_pages *pages;
    size_t needed_before; /* when it last gave its pages back */
} heft_buffer;

/* Growing discards the contents. */
bool heft_buffer_reserve(heft_buffer *buffer, size_t bytes);

/* Growing keeps the first `kept` bytes. */
bool heft_buffer_extend(heft_buffer *buffer, size_t bytes, size_t kept);

bool heft_buffer_contains(const heft_buffer *buffer, const void *address);

/* Gives back its pages, if it has any, unless they suit `bytes`. It then has room for that many, if
 * there is the memory. The contents are discarded. */
void heft_buffer_trim(heft_buffer *buffer, size_t bytes);

/* It may be used again. */
void heft_buffer_release(heft_buffer *buffer);

#endif
