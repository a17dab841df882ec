#include "base/threads/background.h"

#include "base/threads/worker.h"

enum {
    MOST_THREADS = 64
};

typedef struct job_queue {
    pthread_mutex_t lock;
    pthread_cond_t arrived;
    heft_background_job *first;
    heft_background_job *last;
    int length;
    int threads;
    int idle;
} job_queue;

static job_queue queue;

static void *run_jobs(void *unused)
{
    pthread_mutex_lock(&queue.lock);
    for (;;) {
        while (!queue.first)
            pthread_cond_wait(&queue.arrived, &queue.lock);
        heft_background_job *job = queue.first;
        queue.first = job->next;
        queue.length--;
        queue.idle--;
        pthread_mutex_unlock(&queue.lock);
        job->run(job);
        pthread_mutex_lock(&queue.lock);
        queue.idle++;
    }
    return unused;
}

static void reset(void)
{
    queue = (job_queue){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
}

static void set_up(void)
{
    reset();
    pthread_atfork(NULL, NULL, reset);
}

bool heft_background_submit(heft_background_job *job)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    pthread_mutex_lock(&queue.lock);
    if (queue.idle <= queue.length && queue.threads < MOST_THREADS &&
        heft_start_thread(run_jobs, NULL, "heft runner", NULL)) {
        queue.threads++;
        queue.idle++;
    }
    bool accepted = queue.threads > 0;
    if (accepted) {
        job->next = NULL;
        *(queue.first ? &queue.last->next : &queue.first) = job;
        queue.last = job;
        queue.length++;
        pthread_cond_signal(&queue.arrived);
    }
    pthread_mutex_unlock(&queue.lock);
    return accepted;
}
