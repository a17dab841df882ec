/* heft devices: what there is to run on, and with. */
#include <stdio.h>
#include <string.h>

#include "devices/registry.h"
#include "devices/self_test.h"
#include "support/report.h"

typedef struct device_finding {
    const heft_device *device;
    const char *objection; /* why auto does not use it; NULL if it may */
} device_finding;

typedef struct family_finding {
    const heft_device_family *family;
    const char *problem; /* why it has no device; NULL if it has some */
    device_finding devices[HEFT_MAX_DEVICES];
    int device_count;
} family_finding;

typedef struct survey {
    heft_settings settings;
    const char *store;
    family_finding *families;
    int family_count;
    heft_device_list taken; /* by auto */
    unsigned kinds;         /* of all the devices */
} survey;

/* The self-test is taken afresh, since a stored pass would hide a fault that has come since. */
static const char *judge(heft_cli *cli, survey *found, const heft_device_family *family,
                         const heft_device *device)
{
    const char *objection = heft_devices_objection(family, device, &found->taken);
    if (objection)
        return objection;
    heft_error fault;
    if (heft_device_self_test(device, NULL, &fault) != HEFT_OK)
        return heft_cli_format(cli, "%s", fault.message);
    found->taken.items[found->taken.count++] = device;
    return NULL;
}

static void survey_family(heft_cli *cli, survey *found, const heft_device_family *family)
{
    found->families =
        heft_cli_grow(cli, found->families, found->family_count, sizeof *found->families);
    family_finding *finding = &found->families[found->family_count++];
    *finding = (family_finding){family};

    heft_device_list list = {0};
    heft_error fault;
    if (family->list(&list, &fault) != HEFT_OK) {
        finding->problem = heft_cli_format(cli, "%s", fault.message);
        return;
    }
    finding->device_count = list.count;
    for (int i = 0; i < list.count; i++) {
        const heft_device *device = list.items[i];
        finding->devices[i] = (device_finding){device, judge(cli, found, family, device)};
        found->kinds |= device->kind;
    }
}

/* NULL if there is nothing to say. */
static const char *caveat(const heft_device_family *family)
{
    return family == &heft_cuda_family ? "heft's CUDA path has not yet run on hardware" : NULL;
}

/* Asking an engine for its version loads its library, which is too costly to do for nothing. */
static bool has_device_for(const survey *found, const heft_engine *engine)
{
    return engine->devices == 0 || (engine->devices & found->kinds) != 0;
}

static const char *engine_version(const survey *found, const heft_engine *engine)
{
    return has_device_for(found, engine) ? heft_engine_version(engine) : NULL;
}

/* NULL for an engine whose version says all. */
static const char *engine_description(const survey *found, const heft_engine *engine)
{
    if (!has_device_for(found, engine))
        return "not loaded, since there is no device for it";
    return engine->describe ? engine->describe() : NULL;
}

static void print_device(const device_finding *finding)
{
    const heft_device *device = finding->device;
    int units = device->limits.compute_units;
    heft_print("  %-10s %s, %zu MiB, %d compute unit%s\n", device->name, device->hardware(device),
               device->limits.memory_bytes >> 20, units, heft_plural((size_t)units));
    if (finding->objection)
        heft_print("  %-10s auto does not use it: %s\n", "", finding->objection);
    else
        heft_print(
            "  %-10s auto may use it, for a model that `heft tune` finds right and faster there\n",
            "");
}

static void print_family(const family_finding *finding)
{
    if (finding->problem)
        heft_print("  %-10s none: %s\n", finding->family->name, finding->problem);
    for (int i = 0; i < finding->device_count; i++)
        print_device(&finding->devices[i]);
    if (caveat(finding->family))
        heft_print("  %-10s %s\n", "", caveat(finding->family));
}

static void print_text(const survey *found)
{
    const heft_cpu *cpu = heft_cpu_info();
    puts("Devices");
    heft_print("  %-10s %s, %s, %d usable core%s\n", "cpu", cpu->model,
               heft_isa_name((heft_isa)found->settings.isa), cpu->usable_cores,
               heft_plural((size_t)cpu->usable_cores));
    for (int i = 0; i < found->family_count; i++)
        print_family(&found->families[i]);

    puts("\nEngines");
    for (const heft_engine *const *engine = heft_engines; *engine; engine++) {
        const char *description = engine_description(found, *engine);
        heft_print("  %-10s %s\n", (*engine)->name,
                   description ? description : engine_version(found, *engine));
    }

    const char *store = found->store;
    if (!store)
        store =
            strcmp(found->settings.cache, "none") == 0 ? "none" : "none: there is no home folder";
    puts("\nStore");
    heft_print("  %s\n", store);
}

static json_t *device_json(const device_finding *finding)
{
    const heft_device *device = finding->device;
    return json_pack("{ss so sI si sb so}", "name", device->name, "model",
                     heft_report_text(device->hardware(device)), "memory_bytes",
                     (json_int_t)device->limits.memory_bytes, "compute_units",
                     device->limits.compute_units, "auto", finding->objection == NULL, "why_not",
                     heft_report_text(finding->objection));
}

static json_t *devices_json(const survey *found)
{
    const heft_cpu *cpu = heft_cpu_info();
    json_t *devices =
        json_pack("[{ss so ss si sb sn}]", "name", "cpu", "model", heft_report_text(cpu->model),
                  "isa", heft_isa_name((heft_isa)found->settings.isa), "cores", cpu->usable_cores,
                  "auto", true, "why_not");
    for (int i = 0; i < found->family_count; i++)
        for (int k = 0; k < found->families[i].device_count; k++)
            json_array_append_new(devices, device_json(&found->families[i].devices[k]));
    return devices;
}

static json_t *family_json(const family_finding *finding)
{
    return json_pack("{ss sb so so}", "name", finding->family->name, "found",
                     finding->problem == NULL, "why_not", heft_report_text(finding->problem),
                     "note", heft_report_text(caveat(finding->family)));
}

static json_t *engine_json(const survey *found, const heft_engine *engine)
{
    const char *version = engine_version(found, engine);
    return json_pack("{ss sb so so}", "name", engine->name, "found", version != NULL, "version",
                     heft_report_text(version), "description",
                     heft_report_text(engine_description(found, engine)));
}

static void print_json(const survey *found)
{
    json_t *families = json_array();
    for (int i = 0; i < found->family_count; i++)
        json_array_append_new(families, family_json(&found->families[i]));
    json_t *engines = json_array();
    for (const heft_engine *const *engine = heft_engines; *engine; engine++)
        json_array_append_new(engines, engine_json(found, *engine));
    heft_report_print(json_pack("{so so so so}", "devices", devices_json(found), "families",
                                families, "engines", engines, "store",
                                heft_report_text(found->store)));
}

static heft_status devices(heft_cli *cli)
{
    survey found = {0};
    HEFT_TRY(heft_cli_settings(cli, &found.settings, &found.store));
    /* First, as in a run on the CPU: a GPU's driver may bring a libstdc++ too old for oneDNN. */
    for (const heft_engine *const *engine = heft_engines; *engine; engine++)
        if (heft_engine_runs_on(*engine, NULL))
            (void)heft_engine_version(*engine);
    for (const heft_device_family *const *family = heft_device_families; *family; family++)
        survey_family(cli, &found, *family);
    if (cli->json)
        print_json(&found);
    else
        print_text(&found);
    return HEFT_OK;
}

const heft_command heft_devices_command = {
    .name = "devices",
    .operands = "",
    .summary = "List the devices and engines that were found, and say why others were not.",
    .run = devices,
};
