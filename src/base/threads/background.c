#include "base/threads/background.h"

#include "base/threads/worker.h"

enum {
    MOST_THREADS = 64
};

typedef struct chore_queue {
    pthread_mutex_t lock;
    pthread_cond_t arrived;
    heft_chore *first;
    heft_chore *last;
    int length;
    int threads;
    int idle;
} chore_queue;

static chore_queue queue;

static void *do_chores(void *unused)
{
    pthread_mutex_lock(&queue.lock);
    for (;;) {
        while (!queue.first)
            pthread_cond_wait(&queue.arrived, &queue.lock);
        heft_chore *chore = queue.first;
        queue.first = chore->next;
        queue.length--;
        queue.idle--;
        pthread_mutex_unlock(&queue.lock);
        chore->run(chore);
        pthread_mutex_lock(&queue.lock);
        queue.idle++;
    }
    return unused;
}

static void reset(void)
{
    queue = (chore_queue){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
}

static void set_up(void)
{
    reset();
    pthread_atfork(NULL, NULL, reset);
}

bool heft_chore_submit(heft_chore *chore)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    pthread_mutex_lock(&queue.lock);
    if (queue.idle <= queue.length && queue.threads < MOST_THREADS &&
        heft_start_thread(do_chores, NULL, "heft runner", NULL)) {
        queue.threads++;
        queue.idle++;
    }
    bool accepted = queue.threads > 0;
    if (accepted) {
        chore->next = NULL;
        *(queue.first ? &queue.last->next : &queue.first) = chore;
        queue.last = chore;
        queue.length++;
        pthread_cond_signal(&queue.arrived);
    }
    pthread_mutex_unlock(&queue.lock);
    return accepted;
}
