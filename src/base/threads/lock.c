#include "base/threads/lock.h"

#include <assert.h>
#include <time.h>
#include <unistd.h>

enum {
    PROCESS_SHIFT = 32,
    POLL_NS = 10000000, /* between checks for cancellation */
    SECOND_NS = 1000000000
};

void heft_lock_init(heft_lock *lock)
{
    pthread_mutex_init(&lock->mutex, NULL);
    atomic_init(&lock->claims, 0);
}

void heft_lock_destroy(heft_lock *lock)
{
    pthread_mutex_destroy(&lock->mutex);
}

static uint32_t count_of(uint64_t claims)
{
    return (uint32_t)claims;
}

static bool are_foreign(uint64_t claims, uint64_t process)
{
    return count_of(claims) > 0 && claims >> PROCESS_SHIFT != process;
}

bool heft_lock_is_abandoned(const heft_lock *lock)
{
    return are_foreign(lock->claims, (uint64_t)getpid());
}

static bool claim(heft_lock *lock)
{
    uint64_t process = (uint64_t)getpid();
    uint64_t claims = lock->claims;
    while (!are_foreign(claims, process)) {
        uint64_t more = process << PROCESS_SHIFT | (count_of(claims) + 1);
        if (atomic_compare_exchange_weak(&lock->claims, &claims, more))
            return true;
    }
    return false;
}

static bool comes_free_soon(heft_lock *lock)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_nsec += POLL_NS;
    until.tv_sec += until.tv_nsec / SECOND_NS;
    until.tv_nsec %= SECOND_NS;
    return pthread_mutex_timedlock(&lock->mutex, &until) == 0;
}

heft_status heft_lock_take(heft_lock *lock, heft_cancellation *cancellation, heft_error *error)
{
    if (!claim(lock))
        return heft_fail(error, HEFT_BAD_ARGUMENT,
                         "another thread was planning or tuning the model when the process "
                         "forked; open it again");
    if (!cancellation) {
        pthread_mutex_lock(&lock->mutex);
        return HEFT_OK;
    }
    heft_status status = HEFT_OK;
    while (status == HEFT_OK && !comes_free_soon(lock))
        status = heft_cancellation_check(cancellation, true, error);
    if (status != HEFT_OK)
        lock->claims--;
    return status;
}

void heft_lock_give_back(heft_lock *lock)
{
    assert(count_of(lock->claims) > 0);
    pthread_mutex_unlock(&lock->mutex);
    lock->claims--;
}
