/* What there is to run on, and with. */
#include "base/phrase.h"
#include "devices/registry.h"
#include "devices/self_test.h"
#include "inspect/inspect.h"
#include "session/device_tensors.h"
#include "session/model.h"

static heft_status name_devices(const heft_device_list *devices, heft_arena *arena,
                                heft_names *names, heft_error *error)
{
    names->count = devices->count;
    names->items = heft_arena_alloc(arena, (size_t)devices->count, sizeof *names->items);
    if (!names->items)
        return heft_out_of_memory(error);
    for (int i = 0; i < devices->count; i++)
        names->items[i] = devices->items[i] ? devices->items[i]->name : HEFT_CPU_NAME;
    return HEFT_OK;
}

heft_status heft_model_device_names(const heft_model *model, heft_arena *arena, heft_names *names,
                                    heft_error *error)
{
    return name_devices(&heft_model_selector(model)->devices, arena, names, error);
}

heft_status heft_default_device_names(heft_arena *arena, heft_names *names, heft_error *error)
{
    heft_settings settings;
    heft_device_list devices = {0};
    HEFT_TRY(heft_settings_resolve(NULL, arena, &settings, error));
    HEFT_TRY(heft_devices_choose(heft_device_families, &settings, &devices, error));
    return name_devices(&devices, arena, names, error);
}

heft_status heft_check_gpu(const char *name, heft_error *error)
{
    const heft_device *gpu;
    HEFT_TRY(heft_find_gpu(name, &gpu, error));
    heft_status status = heft_device_self_test(gpu, NULL, error);
    return status == HEFT_OK ? status : heft_within(error, status, "cannot use %s", name);
}

heft_status heft_gpu_hardware(const char *name, const char **hardware, heft_error *error)
{
    const heft_device *gpu;
    HEFT_TRY(heft_find_gpu(name, &gpu, error));
    *hardware = gpu->hardware(gpu);
    return HEFT_OK;
}

heft_status heft_describe_hardware(const heft_settings *settings, heft_arena *arena,
                                   const char **text, heft_error *error)
{
    heft_phrase answer = {arena};
    const heft_selector *selector;
    heft_status status =
        heft_selector_create(settings, &heft_host_platform, arena, &selector, error);
    if (status == HEFT_OK) {
        heft_phrase_add(&answer, "%s, %s, threads=%d", heft_cpu_device.hardware(&heft_cpu_device),
                        heft_isa_name((heft_isa)settings->isa), settings->threads);
        heft_target targets[HEFT_MAX_TARGETS];
        int count = heft_selector_targets(selector, false, targets);
        for (int i = 0; i < count; i++) {
            const heft_device *gpu = targets[i].device;
            if (gpu)
                heft_phrase_add(&answer, ", %s=%s", gpu->name, gpu->hardware(gpu));
        }
        /* Which GPUs they are would take their software to tell. */
        if (heft_selector_may_find_gpus(selector))
            heft_phrase_add(&answer, ", with GPUs");
    }
    heft_selector_release(selector);
    HEFT_TRY(status);
    *text = heft_phrase_text(&answer);
    return *text ? HEFT_OK : heft_out_of_memory(error);
}

/* ---- The survey. Its arena remembers a failure. ---- */

typedef struct surveyor {
    heft_arena *arena;
    heft_device_list taken; /* by auto */
    unsigned kinds;         /* of all the devices */
} surveyor;

/* The self-test is taken afresh, since a stored pass would hide a fault that has come since. */
static const char *find_objection(surveyor *self, const heft_device_family *family,
                                  const heft_device *device)
{
    const char *objection = heft_devices_objection(family, device, &self->taken);
    if (objection)
        return objection;
    heft_error fault;
    if (heft_device_self_test(device, NULL, &fault) != HEFT_OK)
        return heft_arena_printf(self->arena, "%s", fault.message);
    self->taken.items[self->taken.count++] = device;
    return NULL;
}

static heft_gpu_family_info survey_family(surveyor *self, const heft_device_family *family)
{
    heft_gpu_family_info info = {.name = family->name};
    if (family == &heft_cuda_family)
        info.note = "heft's CUDA path has not yet run on hardware";
    heft_device_list list = {0};
    heft_error fault;
    if (family->list(&list, &fault) != HEFT_OK) {
        info.problem = heft_arena_printf(self->arena, "%s", fault.message);
        return info;
    }
    info.gpus = heft_arena_alloc(self->arena, (size_t)list.count, sizeof *info.gpus);
    for (int i = 0; info.gpus && i < list.count; i++) {
        const heft_device *device = list.items[i];
        info.gpus[info.gpu_count++] = (heft_gpu_info){
            .name = device->name,
            .hardware = device->hardware(device),
            .memory_bytes = device->limits.memory_bytes,
            .compute_units = device->limits.compute_units,
            .objection = find_objection(self, family, device),
        };
        self->kinds |= device->kind;
    }
    return info;
}

/* Asking an engine for its version loads its library, which is too costly to do for nothing. */
static heft_engine_info survey_engine(const surveyor *self, const heft_engine *engine)
{
    heft_engine_info info = {.name = engine->name};
    if (engine->devices != 0 && (engine->devices & self->kinds) == 0) {
        info.description = "not loaded, since there is no device for it";
        return info;
    }
    info.version = heft_engine_version(engine);
    info.description = engine->describe ? engine->describe() : NULL;
    return info;
}

heft_status heft_survey_machine(heft_arena *arena, heft_machine_survey *survey, heft_error *error)
{
    *survey = (heft_machine_survey){0};
    while (heft_device_families[survey->family_count])
        survey->family_count++;
    while (heft_engines[survey->engine_count])
        survey->engine_count++;
    survey->families =
        heft_arena_alloc(arena, (size_t)survey->family_count, sizeof *survey->families);
    survey->engines =
        heft_arena_alloc(arena, (size_t)survey->engine_count, sizeof *survey->engines);
    if (arena->failed)
        return heft_out_of_memory(error);

    /* First, as in a run on the CPU: a GPU's driver may bring a libstdc++ too old for oneDNN. */
    for (int i = 0; i < survey->engine_count; i++)
        if (heft_engine_runs_on(heft_engines[i], NULL))
            (void)heft_engine_version(heft_engines[i]);
    surveyor self = {arena};
    for (int i = 0; i < survey->family_count; i++)
        survey->families[i] = survey_family(&self, heft_device_families[i]);
    for (int i = 0; i < survey->engine_count; i++)
        survey->engines[i] = survey_engine(&self, heft_engines[i]);
    return arena->failed ? heft_out_of_memory(error) : HEFT_OK;
}
