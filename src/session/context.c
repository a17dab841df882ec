#include "session/context.h"

#include <assert.h>

#include "base/system/clock.h"
#include "session/tensors.h"

static heft_status populate(heft_context *context, const heft_model *model, heft_error *error)
{
    size_t input_count = heft_input_count(model);
    heft_workspace *workspace = &context->runner.workspace;
    context->async =
        (heft_async_run){.lock = PTHREAD_MUTEX_INITIALIZER, .ended = PTHREAD_COND_INITIALIZER};
    context->model = model;
    context->output_device = model->output_device;
    context->runner.planner = model->planner;
    context->runner.strict = model->settings.strict;
    context->is_real_time = model->settings.threads == 1 && model->settings.keep_memory < 0;
    context->old_storage.client = model->pool_client;
    heft_workspace_use_pool(workspace, model->pool_client);
    workspace->run_group = heft_run_group_create(model->team);
    workspace->tracer = model->tracer;
    workspace->cancellation.timeout_us = model->settings.timeout * 1e6;
    workspace->random.state = (uint64_t)(heft_now_us() * 1e3) ^ (uintptr_t)context;
    workspace->random.streams = model->random_streams;
    context->inputs = heft_alloc(input_count, sizeof(heft_input_state));
    context->outputs = heft_alloc(heft_output_count(model), sizeof(heft_output_state));
    context->given = heft_alloc(input_count, sizeof(bool));
    context->intervals = heft_alloc(input_count, sizeof(heft_interval));
    if (!context->inputs || !context->outputs || !context->given || !context->intervals ||
        !workspace->run_group)
        return heft_out_of_memory(error);
    for (size_t i = 0; i < input_count; i++)
        context->given[i] = !model->onnx.defaults[i];
    return HEFT_OK;
}

heft_status heft_context_new(const heft_model *model, heft_context **context, heft_error *error)
{
    *context = heft_alloc(1, sizeof **context);
    heft_status status = *context ? populate(*context, model, error) : heft_out_of_memory(error);
    if (status != HEFT_OK) {
        heft_context_free(*context);
        *context = NULL;
    }
    return status;
}

void heft_context_free(heft_context *context)
{
    if (!context)
        return;
    heft_async_cancel_and_wait(context);
    heft_frame_destroy(context->frame);
    for (size_t i = 0; context->inputs && i < heft_input_count(context->model); i++) {
        heft_arena_release(&context->inputs[i].elements);
        heft_disown(&context->inputs[i].adoption);
    }
    for (size_t i = 0; context->outputs && i < heft_output_count(context->model); i++) {
        heft_output_state *output = &context->outputs[i];
        heft_disown(&output->adoption);
        heft_device_buffer_release(&output->output_devices[0]);
        heft_device_buffer_release(&output->output_devices[1]);
    }
    heft_workspace_release(&context->runner.workspace);
    heft_run_group_destroy(context->runner.workspace.run_group);
    heft_free(context->json);
    heft_arena_release(&context->old_storage);
    heft_free(context->inputs);
    heft_free(context->outputs);
    heft_free(context->given);
    heft_free(context->intervals);
    heft_free(context);
}

static void unset_input(heft_context *context, size_t index)
{
    heft_input_state *input = &context->inputs[index];
    input->array = (heft_array){HEFT_NO_TYPE};
    heft_disown(&input->adoption);
    context->given[index] = !context->model->onnx.defaults[index];
}

heft_status heft_context_feed(heft_context *context, size_t index, const heft_tensor *tensor,
                              heft_error *error)
{
    assert(index < heft_input_count(context->model) && !heft_context_is_running(context));
    const heft_onnx *onnx = &context->model->onnx;
    heft_input_state *input = &context->inputs[index];
    if (input->array.type != HEFT_NO_TYPE)
        unset_input(context, index);
    if (!tensor || (tensor->type == HEFT_NO_TYPE && onnx->inputs[index].optional))
        return HEFT_OK;

    heft_array array;
    heft_arena_reset(&input->elements);
    heft_status status = heft_tensor_to_array(tensor, &input->elements, &array, error);
    if (status == HEFT_OK)
        status = heft_check_against_port(&array, &onnx->inputs[index], error);
    if (status == HEFT_OK)
        status =
            heft_adopt(context->model->planner->selector, tensor, &array, &input->adoption, error);
    if (status != HEFT_OK)
        return heft_within(error, status, "input '%s'", onnx->inputs[index].name);
    input->array = array;
    context->given[index] = true;
    return HEFT_OK;
}

static heft_status check_target(const heft_tensor *tensor, heft_type type, heft_array *target,
                                heft_error *error)
{
    if (!heft_type_is(type, HEFT_REALS | HEFT_COMPLEXES))
        return heft_fail(error, HEFT_BAD_ARGUMENT, "only numbers can go in a caller's buffer");
    if (tensor->type != type)
        return heft_fail(error, HEFT_BAD_ARGUMENT, "the buffer has type %s; expected %s",
                         heft_type_name(tensor->type), heft_type_name(type));
    HEFT_TRY(heft_tensor_to_array(tensor, NULL, target, error));
    if (!heft_is_dense(target) || !heft_is_aligned(target))
        return heft_fail(error, HEFT_BAD_ARGUMENT, "the buffer must be dense and aligned");
    heft_make_dense(target);
    return HEFT_OK;
}

heft_status heft_context_set_target(heft_context *context, size_t index, const heft_tensor *tensor,
                                    heft_error *error)
{
    assert(index < heft_output_count(context->model) && !heft_context_is_running(context));
    heft_array target = {HEFT_NO_TYPE};
    heft_type type = context->model->variants->program->graph->outputs[index]->type;
    heft_status status = tensor ? check_target(tensor, type, &target, error) : HEFT_OK;
    heft_adoption adoption = {0};
    if (status == HEFT_OK && tensor)
        status = heft_adopt(context->model->planner->selector, tensor, &target, &adoption, error);
    if (status != HEFT_OK)
        return heft_within(error, status, "output '%s'", context->model->onnx.outputs[index].name);
    heft_output_state *output = &context->outputs[index];
    heft_disown(&output->adoption);
    output->adoption = adoption;
    output->target = target;
    return HEFT_OK;
}

void heft_context_clear(heft_context *context)
{
    assert(!heft_context_is_running(context));
    const heft_model *model = context->model;
    for (size_t i = 0; i < heft_input_count(model); i++)
        if (context->inputs[i].array.type != HEFT_NO_TYPE)
            unset_input(context, i);
    for (size_t i = 0; i < heft_output_count(model); i++) {
        heft_output_state *output = &context->outputs[i];
        if (output->target.type != HEFT_NO_TYPE) {
            heft_disown(&output->adoption);
            output->target = (heft_array){HEFT_NO_TYPE};
        }
    }
    context->output_device = model->output_device;
    context->runner.workspace.cancellation.timeout_us = model->settings.timeout * 1e6;
    heft_context_watch_for_interrupts(context, NULL, NULL);
    heft_context_use_random_streams(context, true);
}

heft_status heft_context_run_here(heft_context *context)
{
    context->has_results = false;
    HEFT_TRY(
        heft_planner_check_tolerance(context->model->planner, &context->runner.workspace.error));
    if (context->model->settings.tune >= HEFT_TUNE_MISSING)
        HEFT_TRY(context->model->tune_before_run(context));
    HEFT_TRY(heft_auto_gpu_choose(context));
    HEFT_TRY(heft_context_execute(context));
    HEFT_TRY(heft_context_report_idle_rules(context));
    context->has_results = true;
    return HEFT_OK;
}

heft_status heft_context_run_now(heft_context *context)
{
    assert(!heft_context_is_running(context));
    heft_cancellation_reset(&context->runner.workspace.cancellation);
    return heft_context_run_here(context);
}

uint64_t heft_context_bucket(const heft_context *context)
{
    uint64_t bucket = 1;
    for (size_t i = 0; i < heft_input_count(context->model); i++)
        bucket = heft_widen_bucket(bucket, &context->inputs[i].array);
    return bucket;
}

heft_status heft_context_keep_json(heft_context *context, json_t *json, const char **text)
{
    const size_t flags = JSON_COMPACT | JSON_REAL_PRECISION(6);
    size_t size = json_dumpb(json, NULL, 0, flags);
    heft_free(context->json);
    *text = context->json = size ? heft_alloc(size + 1, 1) : NULL;
    if (context->json)
        json_dumpb(json, context->json, size, flags);
    json_decref(json);
    return context->json ? HEFT_OK : heft_out_of_memory(&context->runner.workspace.error);
}

void heft_context_observe(heft_context *context, const heft_observer *observer)
{
    context->runner.observer = observer ? *observer : (heft_observer){0};
    context->runner.workspace.timed = context->runner.observer.step_time != NULL;
}

void heft_context_seed(heft_context *context, uint64_t seed)
{
    context->runner.workspace.random.state = seed;
}

void heft_context_use_random_streams(heft_context *context, bool use)
{
    context->runner.workspace.random.streams = use ? context->model->random_streams : NULL;
}

void heft_context_stop_tracing(heft_context *context)
{
    context->runner.workspace.tracer = NULL;
}

heft_status heft_context_set_output_device(heft_context *context, const char *name,
                                           heft_error *error)
{
    const heft_model *model = context->model;
    const heft_device *device = model->output_device;
    if (name)
        HEFT_TRY(heft_selector_find_device(model->planner->selector, name, &device, error));
    context->output_device = device;
    return HEFT_OK;
}

void heft_context_watch_for_interrupts(heft_context *context, heft_interrupt_check *check,
                                       void *user)
{
    context->runner.workspace.cancellation.is_interrupted = check;
    context->runner.workspace.cancellation.user = user;
}

heft_status heft_context_take_device_memory(heft_context *context, const char *name,
                                            heft_device_buffer *memory, heft_error *error)
{
    int index;
    HEFT_TRY(heft_model_find_output(context->model, name, &index, error));
    heft_device_buffer *output_device = context->outputs[index].output_devices;
    *memory = *output_device;
    *output_device = (heft_device_buffer){output_device->device};
    return HEFT_OK;
}

heft_run_stats heft_context_stats(const heft_context *context)
{
    return (heft_run_stats){context->runner.decide_us, context->runner.bind_us};
}
