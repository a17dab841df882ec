/* Opening models, and listing their ports. */
#include "session/model.h"

#include "api/boundary.h"
#include "tune/model/tune.h"

static heft_status open_model(heft_model_source source, const heft_options *options,
                              heft_model **model, heft_error *error)
{
    source.platform = &heft_host_platform;
    source.tune_before_run = heft_tune_before_run;
    heft_error cause;
    return heft_report(heft_model_load(&source, options, model, &cause), &cause, error);
}

heft_status heft_model_open(const char *path, const heft_options *options, heft_model **model,
                            heft_error *error)
{
    if (!path || !model)
        return heft_null_argument(__func__, error);
    return open_model((heft_model_source){.path = path}, options, model, error);
}

heft_status heft_model_open_memory(const void *bytes, size_t size, const heft_options *options,
                                   heft_model **model, heft_error *error)
{
    if ((!bytes && size) || !model)
        return heft_null_argument(__func__, error);
    return open_model((heft_model_source){.bytes = bytes, .size = size}, options, model, error);
}

void heft_model_close(heft_model *model)
{
    heft_model_free(model);
}

size_t heft_model_input_count(const heft_model *model)
{
    return model ? heft_input_count(model) : 0;
}

size_t heft_model_output_count(const heft_model *model)
{
    return model ? heft_output_count(model) : 0;
}

const heft_port *heft_model_input(const heft_model *model, size_t index)
{
    return index < heft_model_input_count(model) ? &model->onnx.inputs[index] : NULL;
}

const heft_port *heft_model_output(const heft_model *model, size_t index)
{
    return index < heft_model_output_count(model) ? &model->onnx.outputs[index] : NULL;
}
