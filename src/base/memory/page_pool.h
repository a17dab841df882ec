/* Large pieces of working memory, which all the contexts of the process share. A run takes pages
 * and gives them back, and those that no run needs for a while are unmapped. They are mapped
 * directly, because malloc would keep much of what is freed. */
#ifndef HEFT_BASE_MEMORY_PAGE_POOL_H
#define HEFT_BASE_MEMORY_PAGE_POOL_H

#include "base/memory/budget.h"

enum {
    HEFT_POOLED_BYTES = 256 << 10, /* smaller memory is not worth a lock */
    HEFT_MOST_OVERSIZE = 4         /* pages serve needs down to this many times smaller */
};

/* One for each model. */
typedef struct heft_pool_client {
    double keep_us; /* how long pages stay mapped after it has needed them */
} heft_pool_client;

typedef struct heft_pages {
    void *data; /* uninitialised, and aligned for tensor data */
    size_t size;
    size_t needed; /* the most that their holder has used, which the holder keeps up to date */

    /* The rest is the pool's. */
    const heft_pool_client *client;
    struct heft_pages *next;
    struct heft_pages **link; /* what points to them, while they are lent */
    void *mapping;
    heft_charge charge;
    double expiry_us;
} heft_pages;

/* At least this many bytes, charged to this thread's budget. NULL if there is no memory. */
heft_pages *heft_pages_take(const heft_pool_client *client, size_t bytes);
void heft_pages_give_back(heft_pages *pages);

/* Passes taken pages to an owner outside the library, who may outlive their client. They are not
 * charged for until the loan ends, on any thread. They then become idle if there is room. */
void heft_pages_lend(heft_pages *pages);
void heft_pages_end_loan(heft_pages *pages);

/* How often this thread has taken pages. It does not lock. */
uint64_t heft_pool_takings_on_thread(void);

/* Unmaps the idle pages that this client had last, and those that it has lent once they are back.
 * It must be called before the client goes. */
void heft_pool_unmap_client(const heft_pool_client *client);

/* Unmaps the idle pages that are charged to this budget. */
void heft_pool_unmap_charged(const heft_budget *budget);

/* Unmaps the idle pages that have expired by this time on heft_coarse_now_us. While any pages are
 * idle, a thread does so as they expire. */
void heft_pool_unmap_expired(double now_us);

typedef struct heft_pool_counts {
    size_t taken_bytes;
    size_t idle_bytes;
    uint64_t takings;  /* since the process began */
    uint64_t mappings; /* the takings that no idle pages served */
} heft_pool_counts;

heft_pool_counts heft_pool_count(void);

#endif
