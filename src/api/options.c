#include "options/options.h"

#include "api/boundary.h"

const char *heft_version(void)
{
    return HEFT_VERSION;
}

heft_status heft_options_create(heft_options **options, heft_error *error)
{
    if (!options)
        return heft_null_argument(__func__, error);
    heft_error cause;
    *options = heft_options_new();
    return *options ? HEFT_OK : heft_report(heft_out_of_memory(&cause), &cause, error);
}

heft_status heft_options_set(heft_options *options, const char *name, const char *value,
                             heft_error *error)
{
    if (!options || !name || !value)
        return heft_null_argument(__func__, error);
    heft_error cause;
    return heft_report(heft_options_assign(options, name, value, &cause), &cause, error);
}
