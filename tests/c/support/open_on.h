#ifndef HEFT_TESTS_SUPPORT_OPEN_ON_H
#define HEFT_TESTS_SUPPORT_OPEN_ON_H

#include "session/model.h"
#include "tune/model/tune.h"

/* heft_model_open, with another device, other engines or other shipped measurements. */
static inline heft_status heft_model_open_on(const heft_platform *platform, const char *path,
                                             const heft_options *options, heft_model **model,
                                             heft_error *error)
{
    const heft_model_source source = {
        .path = path, .platform = platform, .tune_before_run = heft_tune_before_run};
    return heft_model_load(&source, options, model, error);
}

#endif
