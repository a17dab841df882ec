/* IoBinding: the values of a run, which are named once and kept from one run to the next. */
#include <string.h>

#include "ort/run.h"
#include "ort/value.h"
#include "session/device_tensors.h"

/* In the order of binding, with room for each of the model's ports. Names are the model's. */
typedef struct bound_values {
    const char **names;
    OrtValue **values;
    size_t count;
} bound_values;

struct OrtIoBinding {
    heft_arena arena;
    OrtSession *session;
    bound_values inputs;
    bound_values outputs;
    OrtMemoryInfo *homes; /* of the outputs */
    bool *is_made_by_runs;
};

static bound_values make_room(heft_arena *arena, size_t count)
{
    return (bound_values){heft_arena_alloc(arena, count, sizeof(char *)),
                          heft_arena_alloc(arena, count, sizeof(OrtValue *))};
}

static void clear(bound_values *list)
{
    for (size_t i = 0; i < list->count; i++)
        heft_ort_ReleaseValue(list->values[i]);
    list->count = 0;
}

/* `value` may be NULL. Returns its place. */
static size_t keep(bound_values *list, const char *name, const OrtValue *value)
{
    size_t place = 0;
    while (place < list->count && list->names[place] != name)
        place++;
    OrtValue *replaced = place < list->count ? list->values[place] : NULL;
    list->count += place == list->count;
    list->names[place] = name;
    list->values[place] = value ? heft_ort_retain(value) : NULL;
    heft_ort_ReleaseValue(replaced);
    return place;
}

void heft_ort_ReleaseIoBinding(OrtIoBinding *binding)
{
    if (!binding)
        return;
    clear(&binding->inputs);
    clear(&binding->outputs);
    heft_ort_ReleaseSession(binding->session);
    heft_arena_release(&binding->arena);
    heft_free(binding);
}

OrtStatus *heft_ort_CreateIoBinding(OrtSession *session, OrtIoBinding **made)
{
    OrtIoBinding *binding = heft_alloc(1, sizeof *binding);
    if (!binding)
        return heft_ort_out_of_memory();
    const size_t output_count = heft_output_count(session->model);
    heft_arena *arena = &binding->arena;
    binding->session = heft_ort_retain_session(session);
    binding->inputs = make_room(arena, heft_input_count(session->model));
    binding->outputs = make_room(arena, output_count);
    binding->homes = heft_arena_alloc(arena, output_count, sizeof *binding->homes);
    binding->is_made_by_runs = heft_arena_alloc(arena, output_count, sizeof(bool));
    if (arena->failed) {
        heft_ort_ReleaseIoBinding(binding);
        return heft_ort_out_of_memory();
    }
    *made = binding;
    return NULL;
}

OrtStatus *heft_ort_BindInput(OrtIoBinding *binding, const char *name, const OrtValue *value)
{
    const heft_model *model = binding->session->model;
    int index;
    heft_error error;
    HEFT_ORT_TRY(heft_ort_status(heft_model_find_input(model, name, &index, &error), &error));
    keep(&binding->inputs, model->onnx.inputs[index].name, value);
    return NULL;
}

static OrtStatus *bind_output(OrtIoBinding *binding, const char *name, const OrtValue *value,
                              const OrtMemoryInfo *home)
{
    const heft_model *model = binding->session->model;
    int index;
    heft_error error;
    HEFT_ORT_TRY(heft_ort_status(heft_model_find_output(model, name, &index, &error), &error));
    const size_t place = keep(&binding->outputs, model->onnx.outputs[index].name, value);
    binding->homes[place] = *home;
    binding->is_made_by_runs[place] = !value;
    return NULL;
}

OrtStatus *heft_ort_BindOutput(OrtIoBinding *binding, const char *name, const OrtValue *value)
{
    return bind_output(binding, name, value, &heft_ort_host_memory);
}

OrtStatus *heft_ort_BindOutputToDevice(OrtIoBinding *binding, const char *name,
                                       const OrtMemoryInfo *home)
{
    return bind_output(binding, name, NULL, home);
}

void heft_ort_ClearBoundInputs(OrtIoBinding *binding)
{
    clear(&binding->inputs);
}

void heft_ort_ClearBoundOutputs(OrtIoBinding *binding)
{
    clear(&binding->outputs);
}

/* The caller's own streams may still be writing an input, or reading an output of the last run. */
static heft_status wait_for_gpus(const bound_values *list, heft_error *error)
{
    int waited_for = -1;
    for (size_t i = 0; i < list->count; i++) {
        const OrtValue *value = list->values[i];
        if (!value || !value->memory.is_on_gpu || value->memory.id == waited_for)
            continue;
        const heft_device *gpu;
        HEFT_TRY(heft_find_gpu(heft_ort_device_of(&value->memory).text, &gpu, error));
        HEFT_TRY(gpu->driver->finish_all(gpu, error));
        waited_for = value->memory.id;
    }
    return HEFT_OK;
}

OrtStatus *heft_ort_SynchronizeBoundInputs(OrtIoBinding *binding)
{
    heft_error error;
    return heft_ort_status(wait_for_gpus(&binding->inputs, &error), &error);
}

OrtStatus *heft_ort_SynchronizeBoundOutputs(OrtIoBinding *binding)
{
    heft_error error;
    return heft_ort_status(wait_for_gpus(&binding->outputs, &error), &error);
}

OrtStatus *heft_ort_RunWithBinding(OrtSession *session, const OrtRunOptions *options,
                                   const OrtIoBinding *binding)
{
    const bound_values *inputs = &binding->inputs;
    const bound_values *outputs = &binding->outputs;
    for (size_t i = 0; i < outputs->count; i++) {
        if (binding->is_made_by_runs[i]) {
            heft_ort_ReleaseValue(outputs->values[i]);
            outputs->values[i] = NULL;
        }
    }
    return heft_ort_perform(&(heft_ort_run){
        session, options, inputs->names, (const OrtValue *const *)inputs->values, inputs->count,
        outputs->names, outputs->count, outputs->values, binding->homes});
}

OrtStatus *heft_ort_GetBoundOutputNames(const OrtIoBinding *binding, OrtAllocator *allocator,
                                        char **buffer, size_t **lengths, size_t *count)
{
    const bound_values *outputs = &binding->outputs;
    *count = outputs->count;
    *buffer = NULL;
    *lengths = NULL;
    if (*count == 0)
        return NULL;
    size_t total = 0;
    for (size_t i = 0; i < *count; i++)
        total += strlen(outputs->names[i]);
    char *text = allocator->Alloc(allocator, total);
    size_t *list = text ? allocator->Alloc(allocator, *count * sizeof *list) : NULL;
    if (!list) {
        if (text)
            allocator->Free(allocator, text);
        return heft_ort_out_of_memory();
    }
    *buffer = text;
    *lengths = list;
    for (size_t i = 0; i < *count; i++) {
        list[i] = strlen(outputs->names[i]);
        text = mempcpy(text, outputs->names[i], list[i]);
    }
    return NULL;
}

OrtStatus *heft_ort_GetBoundOutputValues(const OrtIoBinding *binding, OrtAllocator *allocator,
                                         OrtValue ***values, size_t *count)
{
    const bound_values *outputs = &binding->outputs;
    for (size_t i = 0; i < outputs->count; i++)
        if (!outputs->values[i])
            return heft_ort_fail(ORT_FAIL, "output '%s' has no value until a run succeeds",
                                 outputs->names[i]);
    *count = outputs->count;
    *values = *count ? (OrtValue **)allocator->Alloc(allocator, *count * sizeof(OrtValue *)) : NULL;
    if (*count > 0 && !*values)
        return heft_ort_out_of_memory();
    for (size_t i = 0; i < *count; i++)
        (*values)[i] = heft_ort_retain(outputs->values[i]);
    return NULL;
}
