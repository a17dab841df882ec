#include "base/memory/page_pool.h"

#include <math.h>
#include <stdint.h>
#include <sys/mman.h>

#include "base/memory/alloc.h"
#include "base/memory/poison.h"
#include "base/numbers/arith.h"
#include "base/system/clock.h"
#include "base/threads/worker.h"

typedef struct page_pool {
    pthread_mutex_t lock;
    heft_pages *idle; /* those given back last come first, since they are likeliest to be cached */
    heft_pages *lent;
    heft_pool_counts counts;

    bool has_timer; /* whether the thread that unmaps expired pages is running */
    double timer_us;
    pthread_cond_t timer_moved;
} page_pool;

static page_pool pool = {PTHREAD_MUTEX_INITIALIZER};
static _Thread_local uint64_t takings_on_thread;

/* ---- Mappings ---- */

static size_t alignment_of(size_t size)
{
    return size >= HEFT_HUGE_PAGE ? HEFT_HUGE_PAGE : HEFT_ALIGNMENT;
}

/* With room to align the data. What is never touched takes no memory. */
static size_t mapping_size(size_t size)
{
    return size + alignment_of(size);
}

static bool map(heft_pages *pages, size_t size)
{
    pages->mapping =
        mmap(NULL, mapping_size(size), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages->mapping == MAP_FAILED)
        return false;
    int64_t address = (int64_t)(uintptr_t)pages->mapping;
    int64_t padding = heft_round_up(address, (int64_t)alignment_of(size)) - address;
    pages->data = (char *)pages->mapping + padding;
    pages->size = size;
    if (size >= HEFT_HUGE_PAGE)
        madvise(pages->data, size - size % HEFT_HUGE_PAGE, MADV_HUGEPAGE); /* only a hint */
    ASAN_POISON_MEMORY_REGION(pages->mapping, mapping_size(size));
    return true;
}

static heft_pages *new_pages(size_t size)
{
    heft_charge charge;
    if (!heft_charge_take(&charge, size))
        return NULL;
    heft_pages *pages = size <= HEFT_LARGEST_ALLOCATION ? heft_alloc(1, sizeof *pages) : NULL;
    if (!pages || !map(pages, size)) {
        heft_free(pages);
        heft_charge_release(charge);
        return NULL;
    }
    pages->charge = charge;
    return pages;
}

/* This can take milliseconds, so the lock is not held. */
static void unmap_all(heft_pages *list)
{
    while (list) {
        heft_pages *pages = list;
        list = pages->next;
        ASAN_UNPOISON_MEMORY_REGION(pages->mapping, mapping_size(pages->size));
        munmap(pages->mapping, mapping_size(pages->size));
        heft_free(pages);
    }
}

/* ---- The idle list, under the lock ---- */

static heft_pages *unlink_idle(heft_pages **link)
{
    heft_pages *pages = *link;
    *link = pages->next;
    pages->next = NULL;
    pool.counts.idle_bytes -= pages->size;
    return pages;
}

/* The charge goes at once, so that no run is refused for memory that is about to be unmapped. */
static void discard(heft_pages **link, heft_pages **discarded)
{
    heft_pages *pages = unlink_idle(link);
    heft_charge_release(pages->charge);
    pages->next = *discarded;
    *discarded = pages;
}

typedef bool pages_filter(const heft_pages *pages, const void *key);

static heft_pages *discard_where(pages_filter *selects, const void *key)
{
    heft_pages *discarded = NULL;
    for (heft_pages **link = &pool.idle; *link;) {
        if (selects(*link, key))
            discard(link, &discarded);
        else
            link = &(*link)->next;
    }
    return discarded;
}

static bool belongs_to(const heft_pages *pages, const void *client)
{
    return pages->client == client;
}

static bool is_charged_to(const heft_pages *pages, const void *budget)
{
    return pages->charge.budget == budget;
}

static bool has_expired(const heft_pages *pages, const void *now_us)
{
    return pages->expiry_us <= *(const double *)now_us;
}

/* Of the pages in the range of sizes that this thread may use, those nearest to `bytes`. */
static heft_pages **find_nearest(size_t bytes, size_t smallest, size_t largest)
{
    const heft_budget *budget = heft_current_budget();
    heft_pages **nearest = NULL;
    size_t least_distance = SIZE_MAX;
    for (heft_pages **link = &pool.idle; *link && least_distance > 0; link = &(*link)->next) {
        size_t size = (*link)->size;
        size_t distance = size > bytes ? size - bytes : bytes - size;
        if (is_charged_to(*link, budget) && size >= smallest && size <= largest &&
            distance < least_distance) {
            nearest = link;
            least_distance = distance;
        }
    }
    return nearest;
}

/* ---- Expiry ---- */

static void init_timer(void)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&pool.timer_moved, &attributes);
    pthread_condattr_destroy(&attributes);
    pool.has_timer = false;
}

static double first_expiry_us(void)
{
    double first_us = INFINITY;
    for (const heft_pages *pages = pool.idle; pages; pages = pages->next)
        first_us = fmin(first_us, pages->expiry_us);
    return first_us;
}

static void *run_timer(void *unused)
{
    pthread_mutex_lock(&pool.lock);
    do {
        struct timespec until = {(time_t)(pool.timer_us / 1e6),
                                 (long)(fmod(pool.timer_us, 1e6) * 1e3)};
        if (heft_now_us() < pool.timer_us)
            pthread_cond_timedwait(&pool.timer_moved, &pool.lock, &until);
        pthread_mutex_unlock(&pool.lock);
        heft_pool_unmap_expired(heft_now_us());
        pthread_mutex_lock(&pool.lock);
        pool.timer_us = first_expiry_us();
    } while (pool.idle);
    pool.has_timer = false;
    pthread_mutex_unlock(&pool.lock);
    return unused;
}

/* Repeated runs only postpone expiry, so they need not wake the timer. If no thread can be started,
 * the next pages that are given back try again. */
static void set_timer(double expiry_us)
{
    if (!pool.has_timer) {
        pool.timer_us = first_expiry_us();
        pool.has_timer = heft_start_thread(run_timer, NULL, "heft memory", NULL);
    } else if (expiry_us < pool.timer_us) {
        pool.timer_us = expiry_us;
        pthread_cond_signal(&pool.timer_moved);
    }
}

/* ---- Locking and forking ---- */

static void lock_for_fork(void)
{
    pthread_mutex_lock(&pool.lock);
}

static void unlock(void)
{
    pthread_mutex_unlock(&pool.lock);
}

/* The child has no timer, and its first write to each idle page would copy it. */
static void empty_in_child(void)
{
    init_timer();
    unlock();
    heft_pool_unmap_expired(INFINITY);
}

static void set_up(void)
{
    init_timer();
    pthread_atfork(lock_for_fork, unlock, empty_in_child);
}

static void lock(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    pthread_mutex_lock(&pool.lock);
}

/* ---- Taking and giving back ---- */

/* `wanted`, or less where the excess would use up more of a limit than it leaves. */
static size_t within_budget(size_t bytes, size_t wanted)
{
    size_t room = heft_budget_room(heft_current_budget());
    return wanted - bytes <= room / 2 ? wanted : bytes + room / 2;
}

static void count_taking(const heft_pages *pages)
{
    pool.counts.taken_bytes += pages->size;
    pool.counts.takings++;
    takings_on_thread++;
}

uint64_t heft_pool_takings_on_thread(void)
{
    return takings_on_thread;
}

static heft_pages *take_idle(size_t bytes)
{
    if (bytes > HEFT_LARGEST_ALLOCATION)
        return NULL;
    /* Far larger pages are probably an output's, which would then have to map its own again. */
    const int64_t most_excess = heft_max(64 << 20, (int64_t)bytes);
    const int64_t excess = heft_min((HEFT_MOST_OVERSIZE - 1) * (int64_t)bytes, most_excess);
    size_t largest = within_budget(bytes, bytes + (size_t)excess);
    lock();
    heft_pages **link = find_nearest(bytes, bytes, largest);
    heft_pages *pages = link ? unlink_idle(link) : NULL;
    if (pages)
        count_taking(pages);
    unlock();
    return pages;
}

/* New pages replace idle ones that are a little too small, and are half as large again as those. So
 * a tensor that grows slowly leaves no unusable pages behind, and seldom moves. */
static heft_pages *take_new(size_t bytes)
{
    heft_pages *replaced = NULL;
    lock();
    heft_pages **link = find_nearest(bytes, bytes / 2, bytes);
    if (link)
        discard(link, &replaced);
    unlock();
    size_t grown = replaced ? replaced->size + replaced->size / 2 : 0;
    unmap_all(replaced);

    heft_pages *pages = grown > bytes ? new_pages(within_budget(bytes, grown)) : NULL;
    if (!pages)
        pages = new_pages(bytes);
    if (!pages)
        return NULL;
    lock();
    count_taking(pages);
    pool.counts.mappings++;
    unlock();
    return pages;
}

heft_pages *heft_pages_take(const heft_pool_client *client, size_t bytes)
{
    heft_pages *pages = take_idle(bytes);
    if (!pages)
        pages = take_new(bytes);
    if (!pages)
        return NULL;
    pages->client = client;
    pages->needed = bytes;
    ASAN_UNPOISON_MEMORY_REGION(pages->data, pages->size);
    return pages;
}

/* Under the lock. Returns the pages if they have expired already, and are to be unmapped. */
static heft_pages *make_idle(heft_pages *pages, double now_us)
{
    /* Runs that leave most of the pages unused must not keep them mapped. */
    if (pages->needed >= pages->size / 2)
        pages->expiry_us = fmax(pages->expiry_us, now_us + pages->client->keep_us);

    heft_pages *discarded = NULL;
    pool.counts.idle_bytes += pages->size;
    pages->next = pool.idle;
    pool.idle = pages;
    if (has_expired(pages, &now_us))
        discard(&pool.idle, &discarded);
    else
        set_timer(pages->expiry_us);
    return discarded;
}

void heft_pages_give_back(heft_pages *pages)
{
    ASAN_POISON_MEMORY_REGION(pages->data, pages->size);
    double now_us = heft_coarse_now_us();
    lock();
    pool.counts.taken_bytes -= pages->size;
    heft_pages *discarded = make_idle(pages, now_us);
    unlock();
    unmap_all(discarded);
}

/* ---- Lending ---- */

void heft_pages_lend(heft_pages *pages)
{
    heft_charge_resize(&pages->charge, 0);
    lock();
    pool.counts.taken_bytes -= pages->size;
    pages->next = pool.lent;
    pages->link = &pool.lent;
    if (pool.lent)
        pool.lent->link = &pages->next;
    pool.lent = pages;
    unlock();
}

static void unlink_lent(heft_pages *pages)
{
    *pages->link = pages->next;
    if (pages->next)
        pages->next->link = pages->link;
    pages->next = NULL;
}

void heft_pages_end_loan(heft_pages *pages)
{
    ASAN_POISON_MEMORY_REGION(pages->data, pages->size);
    double now_us = heft_coarse_now_us();
    heft_pages *discarded = pages;
    lock();
    unlink_lent(pages);
    if (pages->client && heft_charge_resize(&pages->charge, pages->size))
        discarded = make_idle(pages, now_us);
    else
        heft_charge_release(pages->charge);
    unlock();
    unmap_all(discarded);
}

static void disown_lent(const heft_pool_client *client)
{
    lock();
    for (heft_pages *pages = pool.lent; pages; pages = pages->next)
        if (pages->client == client)
            pages->client = NULL;
    unlock();
}

/* ---- Unmapping ---- */

static void unmap_where(pages_filter *selects, const void *key)
{
    lock();
    heft_pages *discarded = discard_where(selects, key);
    unlock();
    unmap_all(discarded);
}

void heft_pool_unmap_client(const heft_pool_client *client)
{
    disown_lent(client);
    unmap_where(belongs_to, client);
}

void heft_pool_unmap_charged(const heft_budget *budget)
{
    unmap_where(is_charged_to, budget);
}

void heft_pool_unmap_expired(double now_us)
{
    unmap_where(has_expired, &now_us);
}

heft_pool_counts heft_pool_count(void)
{
    lock();
    heft_pool_counts counts = pool.counts;
    unlock();
    return counts;
}
