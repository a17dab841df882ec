/* Runs that the caller does not wait for. A thread of the pool takes the caller's part in them. */
#include <unistd.h>

#include "api/boundary.h"
#include "session/context.h"

/* The context whose callback this thread is in, until the callback destroys it. */
static _Thread_local heft_context *calling_back;

static void end_callback(heft_flight *flight)
{
    calling_back = NULL;
    pthread_mutex_lock(&flight->lock);
    flight->callbacks--;
    pthread_cond_broadcast(&flight->landed);
    pthread_mutex_unlock(&flight->lock);
}

static void fly(heft_background_job *background)
{
    heft_context *context = (heft_context *)background;
    heft_flight *flight = &context->flight;
    heft_run_callback *callback = flight->callback;
    void *user = flight->user;
    heft_error error; /* a copy, since the callback may start another run */
    heft_status status =
        heft_report(heft_context_run_here(context), &context->runner.workspace.error, &error);

    pthread_mutex_lock(&flight->lock);
    flight->status = status;
    flight->callbacks++;
    flight->running = false;
    pthread_mutex_unlock(&flight->lock);
    calling_back = context;
    if (callback)
        callback(user, context, status == HEFT_OK ? NULL : &error);
    if (calling_back)
        end_callback(flight);
}

heft_status heft_context_check_idle(const heft_context *context, heft_error *error)
{
    if (!context->flight.running)
        return HEFT_OK;
    if (error)
        heft_error_set(error, HEFT_BAD_ARGUMENT,
                       "the context is running; call heft_context_wait first");
    return HEFT_BAD_ARGUMENT;
}

/* The threads of a run that began before a fork do not exist in the child. One of them may have
 * been in the callback, or held the lock. */
static bool is_inherited(const heft_flight *flight)
{
    pid_t process = flight->process;
    return process != 0 && process != getpid();
}

static void forget_threads(heft_context *context)
{
    pthread_mutex_init(&context->flight.lock, NULL);
    pthread_cond_init(&context->flight.landed, NULL);
    context->flight.callbacks = calling_back == context;
}

heft_status heft_context_start(heft_context *context, heft_run_callback *callback, void *user,
                               heft_error *error)
{
    if (!context)
        return heft_null_argument(__func__, error);
    HEFT_TRY(heft_context_check_idle(context, error));
    heft_flight *flight = &context->flight;
    if (is_inherited(flight))
        forget_threads(context);
    heft_cancellation_reset(&context->runner.workspace.cancellation);
    flight->background.run = fly;
    flight->callback = callback;
    flight->user = user;
    flight->process = getpid();
    flight->running = true;
    if (heft_background_submit(&flight->background))
        return HEFT_OK;
    flight->running = false;
    flight->process = 0;
    heft_error *cause = &context->runner.workspace.error;
    return heft_report(heft_fail(cause, HEFT_OUT_OF_MEMORY, "no thread could be started"), cause,
                       error);
}

static bool has_landed(const heft_context *context)
{
    return !context->flight.running && context->flight.callbacks == (calling_back == context);
}

int heft_context_poll(heft_context *context)
{
    if (!context || is_inherited(&context->flight))
        return 1;
    pthread_mutex_lock(&context->flight.lock);
    bool landed = has_landed(context);
    pthread_mutex_unlock(&context->flight.lock);
    return landed;
}

static heft_status await_landing(heft_context *context)
{
    heft_flight *flight = &context->flight;
    heft_error *error = &context->runner.workspace.error;
    if (flight->process == 0)
        return heft_fail(error, HEFT_BAD_ARGUMENT, "no run has been started");
    if (is_inherited(flight) && flight->running)
        return heft_fail(error, HEFT_CANCELLED, "the run stayed behind when the process forked");
    if (is_inherited(flight))
        return flight->status;
    pthread_mutex_lock(&flight->lock);
    while (!has_landed(context))
        pthread_cond_wait(&flight->landed, &flight->lock);
    heft_status status = flight->status;
    pthread_mutex_unlock(&flight->lock);
    return status;
}

heft_status heft_context_wait(heft_context *context, heft_error *error)
{
    if (!context)
        return heft_null_argument(__func__, error);
    return heft_report(await_landing(context), &context->runner.workspace.error, error);
}

void heft_context_cancel(heft_context *context)
{
    if (context)
        context->runner.workspace.cancellation.cancelled = true;
}

void heft_context_set_timeout(heft_context *context, double seconds)
{
    if (context && !context->flight.running)
        context->runner.workspace.cancellation.timeout_us = seconds > 0 ? seconds * 1e6 : 0;
}

void heft_context_cancel_and_wait(heft_context *context)
{
    heft_flight *flight = &context->flight;
    if (flight->process != getpid())
        return;
    /* Again after each landing, since a callback may have started another run. */
    pthread_mutex_lock(&flight->lock);
    while (!has_landed(context)) {
        heft_context_cancel(context);
        pthread_cond_wait(&flight->landed, &flight->lock);
    }
    pthread_mutex_unlock(&flight->lock);
    if (calling_back == context)
        calling_back = NULL;
}
