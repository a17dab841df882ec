#include "ort/run.h"

#include "base/threads/background.h"
#include "ort/value.h"
#include "session/context.h"
#include "session/taken_outputs.h"

/* Copying an output as small as this is quicker than giving the context new memory for it. */
enum {
    MOST_COPIED_BYTES = 4 << 10
};

typedef struct running {
    const heft_ort_run *run;
    heft_context *context;
    heft_arena *arena;
    heft_error *error;
    int *indices;    /* of the outputs, in the model */
    OrtValue **made; /* by the model's index, so that a name may come twice */
} running;

static bool is_terminated(void *options)
{
    return ((const OrtRunOptions *)options)->terminates;
}

/* ---- Before ---- */

static heft_status feed(const running *self)
{
    const heft_ort_run *run = self->run;
    for (size_t i = 0; i < run->input_count; i++) {
        int index;
        heft_tensor tensor;
        if (!run->input_names[i])
            return heft_fail(self->error, HEFT_BAD_ARGUMENT, "input %zu has no name", i);
        HEFT_TRY(
            heft_model_find_input(run->session->model, run->input_names[i], &index, self->error));
        if (!run->inputs[i])
            return heft_fail(self->error, HEFT_BAD_ARGUMENT, "input '%s' is a null pointer",
                             run->input_names[i]);
        HEFT_TRY(heft_ort_value_view(run->inputs[i], self->arena, &tensor, self->error));
        HEFT_TRY(heft_context_feed(self->context, (size_t)index, &tensor, self->error));
    }
    return HEFT_OK;
}

static heft_status place_outputs(const running *self)
{
    const heft_ort_run *run = self->run;
    for (size_t i = 0; i < run->output_count; i++) {
        const OrtValue *given = run->outputs[i];
        if (!run->output_names[i])
            return heft_fail(self->error, HEFT_BAD_ARGUMENT, "output %zu has no name", i);
        HEFT_TRY(heft_model_find_output(run->session->model, run->output_names[i],
                                        &self->indices[i], self->error));
        if (given && heft_ort_is_plain(given->type)) {
            heft_tensor target;
            HEFT_TRY(heft_ort_value_view(given, self->arena, &target, self->error));
            HEFT_TRY(heft_context_set_target(self->context, (size_t)self->indices[i], &target,
                                             self->error));
        } else if (!given && run->homes && run->homes[i].is_on_gpu) {
            HEFT_TRY(heft_context_set_output_device(
                self->context, heft_ort_device_of(&run->homes[i]).text, self->error));
        }
    }
    return HEFT_OK;
}

/* ---- After ---- */

/* The device is the whole run's, so an output that is wanted on the host may have to come back. */
static heft_status take_from_gpu(const running *self, size_t place, const heft_tensor *result,
                                 OrtValue **made)
{
    const heft_ort_run *run = self->run;
    const bool stays = run->homes && run->homes[place].is_on_gpu;
    if (heft_ort_is_packed(result->type))
        return heft_fail(self->error, HEFT_UNSUPPORTED, "a tensor of %s must be in host memory",
                         heft_type_name(result->type));
    OrtValue *value = *made =
        stays ? heft_ort_value_new(result->type, result->rank, result->shape)
              : heft_ort_value_with_room(result->type, result->rank, result->shape);
    if (!value)
        return heft_out_of_memory(self->error);
    HEFT_TRY(heft_device_array_take(self->context, run->output_names[place], &value->on_gpu,
                                    self->error));
    if (stays) {
        value->memory = heft_ort_cuda_memory(result->device.id);
        value->data = heft_device_array_tensor(value->on_gpu).data;
        return HEFT_OK;
    }
    HEFT_TRY(
        heft_device_array_read(value->on_gpu, value->data, heft_ort_bytes(value), self->error));
    heft_device_array_release(value->on_gpu);
    value->on_gpu = NULL;
    return HEFT_OK;
}

static heft_status make_output(const running *self, size_t place, OrtValue **made)
{
    const size_t index = (size_t)self->indices[place];
    const heft_output_state *output = &self->context->outputs[index];
    const heft_tensor *result = &output->result;
    if (heft_is_on_a_gpu(result))
        return take_from_gpu(self, place, result, made);
    size_t bytes = heft_type_size(result->type);
    for (int axis = 0; axis < result->rank; axis++)
        bytes *= (size_t)result->shape[axis];
    if (bytes <= MOST_COPIED_BYTES || !heft_ort_is_plain(result->type) ||
        output->is_in_callers_buffer)
        return heft_ort_value_copy(result, made, self->error);
    *made = heft_ort_value_new(result->type, result->rank, result->shape);
    if (!*made)
        return heft_out_of_memory(self->error);
    HEFT_TRY(heft_take_output(self->context, index, &(*made)->taken, self->error));
    (*made)->data = (*made)->taken->data;
    return HEFT_OK;
}

/* For what heft cannot write where it lies. */
static heft_status fill_output(const running *self, size_t place)
{
    const heft_tensor *result = &self->context->outputs[self->indices[place]].result;
    OrtValue *given = self->run->outputs[place];
    bool fits = given->type == result->type && given->rank == result->rank &&
                !given->memory.is_on_gpu && !heft_is_on_a_gpu(result);
    for (int axis = 0; fits && axis < given->rank; axis++)
        fits = given->dims[axis] == result->shape[axis];
    if (!fits)
        return heft_fail(
            self->error, HEFT_BAD_ARGUMENT,
            "the value given for output '%s' has another type or shape, or is on a GPU",
            self->run->output_names[place]);
    return heft_ort_value_fill(given, result, self->error);
}

static heft_status collect(const running *self)
{
    const heft_ort_run *run = self->run;
    for (size_t i = 0; i < run->output_count; i++) {
        OrtValue **made = &self->made[self->indices[i]];
        if (!run->outputs[i] && !*made)
            HEFT_TRY(make_output(self, i, made));
        else if (run->outputs[i] && !heft_ort_is_plain(run->outputs[i]->type))
            HEFT_TRY(fill_output(self, i));
    }
    for (size_t i = 0; i < run->output_count; i++)
        if (!run->outputs[i])
            run->outputs[i] = heft_ort_retain(self->made[self->indices[i]]);
    return HEFT_OK;
}

/* ---- The run ---- */

static heft_status perform_in(running *self)
{
    const heft_ort_run *run = self->run;
    const size_t model_outputs = heft_output_count(run->session->model);
    self->indices = heft_arena_alloc(self->arena, run->output_count, sizeof *self->indices);
    self->made = heft_arena_alloc(self->arena, model_outputs, sizeof(OrtValue *));
    if (!self->indices || !self->made)
        return heft_out_of_memory(self->error);
    HEFT_TRY(feed(self));
    HEFT_TRY(place_outputs(self));
    if (run->options)
        heft_context_watch_for_interrupts(self->context, is_terminated, (void *)run->options);
    HEFT_TRY(heft_context_run(self->context, self->error));
    const heft_status status = collect(self);
    for (size_t i = 0; i < model_outputs; i++)
        heft_ort_ReleaseValue(self->made[i]);
    return status;
}

static bool shrinks(const OrtRunOptions *options)
{
    const char *key = "memory.enable_memory_arena_shrinkage";
    const char *devices = options ? heft_ort_GetRunConfigEntry(options, key) : NULL;
    return devices && devices[0];
}

OrtStatus *heft_ort_perform(const heft_ort_run *run)
{
    if (run->output_count == 0)
        return heft_ort_fail(ORT_INVALID_ARGUMENT, "a run needs one output or more");
    if (run->options && run->options->terminates)
        return heft_ort_fail(ORT_FAIL, "the run was cancelled, since the terminate flag is set");
    heft_error error;
    running self = {run, .error = &error};
    heft_context_pool *pool = run->session->pool;
    HEFT_ORT_TRY(heft_ort_status(heft_context_pool_take(pool, &self.context, &error), &error));
    self.arena = heft_context_attachment(self.context);
    const heft_status status = perform_in(&self);
    if (shrinks(run->options))
        heft_context_shrink(self.context);
    heft_arena_reset(self.arena);
    heft_context_pool_give_back(pool, self.context);
    return heft_ort_status(status, &error);
}

OrtStatus *heft_ort_Run(OrtSession *session, const OrtRunOptions *options,
                        const char *const *input_names, const OrtValue *const *inputs,
                        size_t input_count, const char *const *output_names, size_t output_count,
                        OrtValue **outputs)
{
    return heft_ort_perform(&(heft_ort_run){session, options, input_names, inputs, input_count,
                                            output_names, output_count, outputs});
}

/* ---- In the background. The client keeps all that it passed until it is called back. ---- */

typedef struct background_run {
    heft_background_job job;
    heft_ort_run run;
    RunAsyncCallbackFn callback;
    void *user;
} background_run;

static void perform_and_call_back(heft_background_job *job)
{
    const background_run self = *(background_run *)job;
    heft_free(job);
    OrtStatus *status = heft_ort_perform(&self.run);
    heft_ort_ReleaseSession(self.run.session);
    self.callback(self.user, self.run.outputs, status ? 0 : self.run.output_count, status);
}

OrtStatus *heft_ort_RunAsync(OrtSession *session, const OrtRunOptions *options,
                             const char *const *input_names, const OrtValue *const *inputs,
                             size_t input_count, const char *const *output_names,
                             size_t output_count, OrtValue **outputs, RunAsyncCallbackFn callback,
                             void *user)
{
    background_run *self = heft_alloc(1, sizeof *self);
    if (!self)
        return heft_ort_out_of_memory();
    *self = (background_run){
        {perform_and_call_back},
        {heft_ort_retain_session(session), options, input_names, inputs, input_count, output_names,
         output_count, outputs},
        callback,
        user,
    };
    if (heft_background_submit(&self->job))
        return NULL;
    heft_ort_ReleaseSession(session);
    heft_free(self);
    return heft_ort_fail(ORT_FAIL, "no thread could be started");
}
