#include "session/async.h"

#include <assert.h>
#include <unistd.h>

#include "session/context.h"

/* The context whose callback this thread is in, until the callback destroys it. */
static _Thread_local heft_context *calling_back;

static void end_callback(heft_async_run *async)
{
    calling_back = NULL;
    pthread_mutex_lock(&async->lock);
    assert(async->callbacks > 0);
    async->callbacks--;
    pthread_cond_broadcast(&async->ended);
    pthread_mutex_unlock(&async->lock);
}

static void run_and_call_back(heft_background_job *background)
{
    static_assert(offsetof(heft_context, async.background) == 0,
                  "the job must lead to its context");
    heft_context *context = (heft_context *)background;
    heft_async_run *async = &context->async;
    heft_run_callback *callback = async->callback;
    void *user = async->user;
    heft_error error; /* a copy, since the callback may start another run */
    heft_status status = heft_forward_error(heft_context_run_here(context),
                                            &context->runner.workspace.error, &error);

    pthread_mutex_lock(&async->lock);
    async->status = status;
    async->callbacks++;
    async->running = false;
    pthread_mutex_unlock(&async->lock);
    calling_back = context;
    if (callback)
        callback(user, context, status == HEFT_OK ? NULL : &error);
    if (calling_back)
        end_callback(async);
}

/* The threads of a run that began before a fork do not exist in the child. One of them may have
 * been in the callback, or held the lock. */
static bool is_inherited(const heft_async_run *async)
{
    pid_t process = async->process;
    return process != 0 && process != getpid();
}

static void forget_threads(heft_context *context)
{
    pthread_mutex_init(&context->async.lock, NULL);
    pthread_cond_init(&context->async.ended, NULL);
    context->async.callbacks = calling_back == context;
}

heft_status heft_async_start(heft_context *context, heft_run_callback *callback, void *user)
{
    assert(!heft_context_is_running(context));
    heft_async_run *async = &context->async;
    if (is_inherited(async))
        forget_threads(context);
    heft_cancellation_reset(&context->runner.workspace.cancellation);
    async->background.run = run_and_call_back;
    async->callback = callback;
    async->user = user;
    async->process = getpid();
    async->running = true;
    if (heft_background_submit(&async->background))
        return HEFT_OK;
    async->running = false;
    async->process = 0;
    return heft_fail(&context->runner.workspace.error, HEFT_OUT_OF_MEMORY,
                     "no thread could be started");
}

static bool has_ended(const heft_context *context)
{
    return !context->async.running && context->async.callbacks == (calling_back == context);
}

bool heft_async_has_ended(heft_context *context)
{
    if (is_inherited(&context->async))
        return true;
    pthread_mutex_lock(&context->async.lock);
    bool ended = has_ended(context);
    pthread_mutex_unlock(&context->async.lock);
    return ended;
}

heft_status heft_async_wait(heft_context *context)
{
    heft_async_run *async = &context->async;
    heft_error *error = &context->runner.workspace.error;
    if (async->process == 0)
        return heft_fail(error, HEFT_BAD_ARGUMENT, "no run has been started");
    if (is_inherited(async) && async->running)
        return heft_fail(error, HEFT_CANCELLED, "the run stayed behind when the process forked");
    if (is_inherited(async))
        return async->status;
    pthread_mutex_lock(&async->lock);
    while (!has_ended(context))
        pthread_cond_wait(&async->ended, &async->lock);
    heft_status status = async->status;
    pthread_mutex_unlock(&async->lock);
    return status;
}

void heft_async_cancel_and_wait(heft_context *context)
{
    heft_async_run *async = &context->async;
    if (async->process != getpid())
        return;
    /* Again after each run ends, since a callback may have started another run. */
    pthread_mutex_lock(&async->lock);
    while (!has_ended(context)) {
        context->runner.workspace.cancellation.cancelled = true;
        pthread_cond_wait(&async->ended, &async->lock);
    }
    pthread_mutex_unlock(&async->lock);
    if (calling_back == context)
        calling_back = NULL;
}
