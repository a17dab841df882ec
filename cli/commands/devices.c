/* heft devices: what there is to run on, and with. */
#include <stdio.h>
#include <string.h>

#include "base/system/cpu.h"
#include "support/report.h"

typedef struct survey {
    heft_settings settings;
    const char *store;
    heft_machine_survey machine;
} survey;

static void print_device(const heft_gpu_info *device)
{
    int units = device->compute_units;
    heft_print("  %-10s %s, %zu MiB, %d compute unit%s\n", device->name, device->hardware,
               device->memory_bytes >> 20, units, heft_plural((size_t)units));
    if (device->objection)
        heft_print("  %-10s auto does not use it: %s\n", "", device->objection);
    else
        heft_print(
            "  %-10s auto may use it, for a model that `heft tune` finds right and faster there\n",
            "");
}

static void print_family(const heft_gpu_family_info *family)
{
    if (family->problem)
        heft_print("  %-10s none: %s\n", family->name, family->problem);
    for (int i = 0; i < family->gpu_count; i++)
        print_device(&family->gpus[i]);
    if (family->note)
        heft_print("  %-10s %s\n", "", family->note);
}

static void print_text(const survey *found)
{
    const heft_cpu *cpu = heft_cpu_info();
    puts("Devices");
    heft_print("  %-10s %s, %s, %d usable core%s\n", "cpu", cpu->model,
               heft_isa_name((heft_isa)found->settings.isa), cpu->usable_cores,
               heft_plural((size_t)cpu->usable_cores));
    for (int i = 0; i < found->machine.family_count; i++)
        print_family(&found->machine.families[i]);

    puts("\nEngines");
    for (int i = 0; i < found->machine.engine_count; i++) {
        const heft_engine_info *engine = &found->machine.engines[i];
        heft_print("  %-10s %s\n", engine->name,
                   engine->description ? engine->description : engine->version);
    }

    const char *store = found->store;
    if (!store)
        store =
            strcmp(found->settings.cache, "none") == 0 ? "none" : "none: there is no home folder";
    puts("\nStore");
    heft_print("  %s\n", store);
}

static json_t *device_json(const heft_gpu_info *device)
{
    return json_pack(
        "{ss so sI si sb so}", "name", device->name, "model", heft_report_text(device->hardware),
        "memory_bytes", (json_int_t)device->memory_bytes, "compute_units", device->compute_units,
        "auto", device->objection == NULL, "why_not", heft_report_text(device->objection));
}

static json_t *devices_json(const survey *found)
{
    const heft_cpu *cpu = heft_cpu_info();
    json_t *devices =
        json_pack("[{ss so ss si sb sn}]", "name", "cpu", "model", heft_report_text(cpu->model),
                  "isa", heft_isa_name((heft_isa)found->settings.isa), "cores", cpu->usable_cores,
                  "auto", true, "why_not");
    for (int i = 0; i < found->machine.family_count; i++)
        for (int k = 0; k < found->machine.families[i].gpu_count; k++)
            json_array_append_new(devices, device_json(&found->machine.families[i].gpus[k]));
    return devices;
}

static json_t *family_json(const heft_gpu_family_info *family)
{
    return json_pack("{ss sb so so}", "name", family->name, "found", family->problem == NULL,
                     "why_not", heft_report_text(family->problem), "note",
                     heft_report_text(family->note));
}

static json_t *engine_json(const heft_engine_info *engine)
{
    return json_pack("{ss sb so so}", "name", engine->name, "found", engine->version != NULL,
                     "version", heft_report_text(engine->version), "description",
                     heft_report_text(engine->description));
}

static void print_json(const survey *found)
{
    json_t *families = json_array();
    for (int i = 0; i < found->machine.family_count; i++)
        json_array_append_new(families, family_json(&found->machine.families[i]));
    json_t *engines = json_array();
    for (int i = 0; i < found->machine.engine_count; i++)
        json_array_append_new(engines, engine_json(&found->machine.engines[i]));
    heft_report_print(json_pack("{so so so so}", "devices", devices_json(found), "families",
                                families, "engines", engines, "store",
                                heft_report_text(found->store)));
}

static heft_status devices(heft_cli *cli)
{
    survey found = {0};
    HEFT_TRY(heft_cli_settings(cli, &found.settings, &found.store));
    HEFT_TRY(heft_survey_machine(&cli->arena, &found.machine, cli->error));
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
