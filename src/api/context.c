/* Contexts, and runs in the foreground and the background. */
#include "session/context.h"

#include "api/boundary.h"
#include "session/taken_outputs.h"

/* Where the session layer leaves a context's errors. */
static heft_error *cause_in(heft_context *context)
{
    return &context->runner.workspace.error;
}

heft_status heft_check_idle(const heft_context *context, heft_error *error)
{
    if (!heft_context_is_running(context))
        return HEFT_OK;
    if (error)
        heft_error_set(error, HEFT_BAD_ARGUMENT,
                       "the context is running; call heft_context_wait first");
    return HEFT_BAD_ARGUMENT;
}

heft_status heft_context_create(const heft_model *model, heft_context **context, heft_error *error)
{
    if (!model || !context)
        return heft_null_argument(__func__, error);
    heft_error cause;
    return heft_report(heft_context_new(model, context, &cause), &cause, error);
}

void heft_context_destroy(heft_context *context)
{
    heft_context_free(context);
}

heft_status heft_context_set_input(heft_context *context, const char *name,
                                   const heft_tensor *tensor, heft_error *error)
{
    if (!context || !name)
        return heft_null_argument(__func__, error);
    HEFT_TRY(heft_check_idle(context, error));
    heft_error *cause = cause_in(context);
    int index;
    heft_status status = heft_model_find_input(context->model, name, &index, cause);
    if (status == HEFT_OK)
        status = heft_context_feed(context, (size_t)index, tensor, cause);
    return heft_report(status, cause, error);
}

heft_status heft_context_set_output(heft_context *context, const char *name,
                                    const heft_tensor *tensor, heft_error *error)
{
    if (!context || !name)
        return heft_null_argument(__func__, error);
    HEFT_TRY(heft_check_idle(context, error));
    heft_error *cause = cause_in(context);
    int index;
    heft_status status = heft_model_find_output(context->model, name, &index, cause);
    if (status == HEFT_OK)
        status = heft_context_set_target(context, (size_t)index, tensor, cause);
    return heft_report(status, cause, error);
}

heft_status heft_context_run(heft_context *context, heft_error *error)
{
    if (!context)
        return heft_null_argument(__func__, error);
    HEFT_TRY(heft_check_idle(context, error));
    return heft_report(heft_context_run_now(context), cause_in(context), error);
}

static heft_status find_result(const heft_context *context, const char *name, int *index,
                               heft_error *error)
{
    HEFT_TRY(heft_model_find_output(context->model, name, index, error));
    if (!context->has_results)
        return heft_fail(error, HEFT_BAD_ARGUMENT, "there are no outputs until a run succeeds");
    if (context->outputs[*index].is_taken)
        return heft_fail(error, HEFT_BAD_ARGUMENT, "output '%s' has been taken", name);
    return HEFT_OK;
}

heft_status heft_context_output(const heft_context *context, const char *name, heft_tensor *tensor,
                                heft_error *error)
{
    if (!context || !name || !tensor)
        return heft_null_argument(__func__, error);
    HEFT_TRY(heft_check_idle(context, error));
    heft_error cause;
    int index;
    heft_status status = find_result(context, name, &index, &cause);
    if (status == HEFT_OK)
        *tensor = context->outputs[index].result;
    return heft_report(status, &cause, error);
}

heft_status heft_context_take_output(heft_context *context, const char *name, heft_tensor **tensor,
                                     heft_error *error)
{
    if (!context || !name || !tensor)
        return heft_null_argument(__func__, error);
    *tensor = NULL;
    HEFT_TRY(heft_check_idle(context, error));
    heft_error cause;
    int index;
    heft_status status = find_result(context, name, &index, &cause);
    if (status == HEFT_OK)
        status = heft_take_output(context, (size_t)index, tensor, &cause);
    return heft_report(status, &cause, error);
}

void heft_tensor_release(heft_tensor *tensor)
{
    if (tensor)
        heft_release_taken_output(tensor);
}

heft_status heft_context_explain(heft_context *context, const char **json, heft_error *error)
{
    if (!context || !json)
        return heft_null_argument(__func__, error);
    HEFT_TRY(heft_check_idle(context, error));
    heft_error *cause = cause_in(context);
    heft_status status;
    if (context->has_results)
        status = heft_context_keep_json(context, heft_context_explain_json(context), json);
    else
        status = heft_fail(cause, HEFT_BAD_ARGUMENT, "there is no plan until a run succeeds");
    return heft_report(status, cause, error);
}

/* ---- Running in the background, and stopping ---- */

heft_status heft_context_start(heft_context *context, heft_run_callback *callback, void *user,
                               heft_error *error)
{
    if (!context)
        return heft_null_argument(__func__, error);
    HEFT_TRY(heft_check_idle(context, error));
    heft_error *cause = cause_in(context);
    return heft_report(heft_async_start(context, callback, user), cause, error);
}

int heft_context_poll(heft_context *context)
{
    return !context || heft_async_has_ended(context);
}

heft_status heft_context_wait(heft_context *context, heft_error *error)
{
    if (!context)
        return heft_null_argument(__func__, error);
    return heft_report(heft_async_wait(context), cause_in(context), error);
}

void heft_context_cancel(heft_context *context)
{
    if (context)
        context->runner.workspace.cancellation.cancelled = true;
}

void heft_context_set_timeout(heft_context *context, double seconds)
{
    if (context && !heft_context_is_running(context))
        context->runner.workspace.cancellation.timeout_us = seconds > 0 ? seconds * 1e6 : 0;
}
