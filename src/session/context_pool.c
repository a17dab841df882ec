/* A model's idle contexts, as two stacks: those that are ready to run again, and bare ones.
 *
 * No context is freed until the pool is. Freeing one waits for the callback of its previous run,
 * which may itself be waiting for the caller. */
#include <assert.h>
#include <pthread.h>

#include "base/numbers/random.h"
#include "base/system/cpu.h"
#include "session/context.h"

/* This many ready contexts are enough, or one for each core if that is more. */
enum {
    ENOUGH_READY = 16
};

struct heft_context_pool {
    const heft_model *model;
    heft_context_pool_config config; /* the seed advances, under the lock */
    _Atomic bool has_stopped_tracing;

    /* Guarded by the lock. */
    heft_context *ready;
    heft_context *bare;
    int ready_count;
};

/* One lock serves all pools, so that a fork can hold it and the child finds every stack whole. It
 * is held for a few instructions, and no other lock is taken meanwhile. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_pools(void)
{
    pthread_mutex_lock(&lock);
}

static void unlock_pools(void)
{
    pthread_mutex_unlock(&lock);
}

static void prepare_for_forks(void)
{
    pthread_atfork(lock_pools, unlock_pools, unlock_pools);
}

heft_status heft_context_pool_create(const heft_model *model,
                                     const heft_context_pool_config *config,
                                     heft_context_pool **pool, heft_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_for_forks);
    *pool = heft_alloc(1, sizeof **pool);
    if (!*pool)
        return heft_out_of_memory(error);
    (*pool)->model = model;
    (*pool)->config = *config;
    return HEFT_OK;
}

static void free_stack(const heft_context_pool *pool, heft_context *top)
{
    for (heft_context *context = top, *next; context; context = next) {
        next = context->next_idle;
        void *attachment = context->attachment;
        heft_context_free(context);
        if (pool->config.release_attachment)
            pool->config.release_attachment(attachment);
        heft_free(attachment);
    }
}

void heft_context_pool_destroy(heft_context_pool *pool)
{
    if (!pool)
        return;
    free_stack(pool, pool->ready);
    free_stack(pool, pool->bare);
    heft_free(pool);
}

static heft_status add_context(heft_context_pool *pool, heft_context **context, heft_error *error)
{
    void *attachment = heft_alloc(pool->config.attachment_bytes, 1);
    heft_status status =
        attachment ? heft_context_new(pool->model, context, error) : heft_out_of_memory(error);
    if (status != HEFT_OK) {
        heft_free(attachment);
        return status;
    }
    (*context)->attachment = attachment;
    heft_context_waive_real_time(*context);
    if (pool->config.is_seeded) {
        lock_pools();
        heft_context_seed(*context, heft_random_bits(&pool->config.seed));
        unlock_pools();
    }
    return HEFT_OK;
}

/* NULL if none is idle. */
static heft_context *pop(heft_context_pool *pool)
{
    lock_pools();
    heft_context *context = pool->ready ? pool->ready : pool->bare;
    if (pool->ready) {
        pool->ready = context->next_idle;
        pool->ready_count--;
    } else if (pool->bare) {
        pool->bare = context->next_idle;
    }
    unlock_pools();
    return context;
}

static void push(heft_context_pool *pool, heft_context **stack, heft_context *context)
{
    assert(context->model == pool->model && context->attachment);
    heft_context_clear(context);
    context->has_results = false;
    lock_pools();
    context->next_idle = *stack;
    *stack = context;
    pool->ready_count += stack == &pool->ready;
    unlock_pools();
}

heft_status heft_context_pool_take(heft_context_pool *pool, heft_context **context,
                                   heft_error *error)
{
    *context = pop(pool);
    if (!*context)
        HEFT_TRY(add_context(pool, context, error));
    if (pool->has_stopped_tracing)
        heft_context_stop_tracing(*context);
    return HEFT_OK;
}

void heft_context_pool_give_back(heft_context_pool *pool, heft_context *context)
{
    heft_context_drop_outputs(context);
    push(pool, &pool->ready, context);
}

void heft_context_pool_give_back_bare(heft_context_pool *pool, heft_context *context)
{
    heft_context_drop_outputs(context);
    heft_context_shed_memory(context);
    push(pool, &pool->bare, context);
}

bool heft_context_pool_has_enough_ready(const heft_context_pool *pool)
{
    lock_pools();
    int count = pool->ready_count;
    unlock_pools();
    return count >= ENOUGH_READY && count >= heft_cpu_info()->usable_cores;
}

void heft_context_pool_stop_tracing(heft_context_pool *pool)
{
    pool->has_stopped_tracing = true;
}

void *heft_context_attachment(const heft_context *context)
{
    assert(context->attachment);
    return context->attachment;
}
