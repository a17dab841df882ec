#include "weights/shared.h"

#include <pthread.h>
#include <string.h>
#include <xxhash.h>

#include "base/memory/alloc.h"

enum {
    LEAST_SHARED_BYTES = 4096,
    SAMPLES = 8,
    SAMPLE_BYTES = 64
};

struct heft_shared_piece {
    struct heft_shared_piece *next; /* with the same fingerprint */
    uint64_t fingerprint;
    heft_piece piece;
    int users;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static heft_table by_fingerprint; /* the first of each list */

static void lock_for_fork(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

static void set_up(void)
{
    pthread_atfork(lock_for_fork, unlock, unlock);
}

static void lock(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    pthread_mutex_lock(&mutex);
}

/* Only samples are read, so that a model with nothing to share pays next to nothing. */
static uint64_t fingerprint_of(heft_piece piece)
{
    size_t stride = (piece.bytes - SAMPLE_BYTES) / (SAMPLES - 1);
    uint64_t hash = piece.bytes;
    for (size_t i = 0; i < SAMPLES; i++)
        hash = XXH3_64bits_withSeed((const char *)piece.data + i * stride, SAMPLE_BYTES, hash);
    return hash;
}

static heft_shared_piece *first_with(uint64_t fingerprint)
{
    return heft_table_get(&by_fingerprint, &fingerprint, sizeof fingerprint);
}

/* The table borrows its key from the first of the list. */
static bool make_first(heft_shared_piece *shared)
{
    return heft_table_put(&by_fingerprint, &shared->fingerprint, sizeof shared->fingerprint,
                          shared);
}

static heft_shared_piece *find(heft_piece piece, uint64_t fingerprint, const heft_table *held)
{
    for (heft_shared_piece *each = first_with(fingerprint); each; each = each->next) {
        const heft_piece *other = &each->piece;
        if (heft_table_get(held, (const void *)&other->data, sizeof other->data))
            continue;
        if (other->bytes == piece.bytes && memcmp(other->data, piece.data, piece.bytes) == 0)
            return each;
    }
    return NULL;
}

static heft_shared_piece *add(heft_piece piece, uint64_t fingerprint)
{
    heft_shared_piece *added = heft_alloc(1, sizeof *added);
    if (!added)
        return NULL;
    *added = (heft_shared_piece){first_with(fingerprint), fingerprint, piece};
    if (make_first(added))
        return added;
    heft_free(added);
    return NULL;
}

/* Comparing under the lock means that models which pack at the same moment share too. */
heft_shared_piece *heft_share_piece(heft_piece *piece, const heft_table *held)
{
    if (piece->bytes < LEAST_SHARED_BYTES)
        return NULL;
    uint64_t fingerprint = fingerprint_of(*piece);
    lock();
    heft_shared_piece *shared = find(*piece, fingerprint, held);
    if (!shared)
        shared = add(*piece, fingerprint);
    if (shared) {
        shared->users++;
        *piece = shared->piece;
    }
    unlock();
    return shared;
}

static void withdraw(heft_shared_piece *shared)
{
    heft_shared_piece *before = first_with(shared->fingerprint);
    if (before != shared) {
        while (before->next != shared)
            before = before->next;
        before->next = shared->next;
    } else if (shared->next) {
        make_first(shared->next);
    } else {
        heft_table_remove(&by_fingerprint, &shared->fingerprint, sizeof shared->fingerprint);
    }
    if (by_fingerprint.count == 0)
        heft_table_release(&by_fingerprint);
    heft_free(shared);
}

bool heft_stop_sharing(heft_shared_piece *shared)
{
    if (!shared)
        return true;
    lock();
    bool was_last = --shared->users == 0;
    if (was_last)
        withdraw(shared);
    unlock();
    return was_last;
}
