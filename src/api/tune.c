#include "tune/model/tune.h"

#include "api/boundary.h"

static heft_status check_samples(heft_context *const *samples, size_t count, heft_error *error)
{
    for (size_t i = 1; i < count; i++)
        if (!samples[i] || samples[i]->model != samples[0]->model)
            return heft_fail(error, HEFT_BAD_ARGUMENT, "the samples must be of one model");
    if (samples[0]->model->settings.tune == HEFT_TUNE_OFF)
        return heft_fail(error, HEFT_BAD_ARGUMENT,
                         "the option tune is off, so measurements would not be used");
    return HEFT_OK;
}

heft_status heft_tune(heft_context *const *samples, size_t count, heft_progress_callback *progress,
                      void *user, const char **report, heft_error *error)
{
    if (!samples || count == 0 || !samples[0])
        return heft_null_argument(__func__, error);
    for (size_t i = 0; i < count && samples[i]; i++)
        HEFT_TRY(heft_check_idle(samples[i], error));
    heft_error *cause = &samples[0]->runner.workspace.error;
    heft_status status = check_samples(samples, count, cause);
    if (status == HEFT_OK)
        status = heft_tune_samples(samples, count, progress, user, report);
    return heft_report(status, cause, error);
}
