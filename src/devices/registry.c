#include "devices/registry.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/memory/alloc.h"
#include "devices/self_test.h"

enum {
    NVIDIA_VENDOR = 0x10DE
};

const heft_device_family *const heft_device_families[] = {&heft_cuda_family, &heft_opencl_family,
                                                          NULL};

static heft_status add(heft_device_list *list, const heft_device *device, heft_error *error)
{
    for (int i = 0; i < list->count; i++)
        if (list->items[i] == device)
            return HEFT_OK;
    if (list->count == HEFT_MAX_DEVICES)
        return heft_fail(error, HEFT_BAD_ARGUMENT, "heft can use at most %d devices; name fewer",
                         HEFT_MAX_DEVICES);
    list->items[list->count++] = device;
    return HEFT_OK;
}

/* Whether the name is the family's, alone or with a colon and a number. */
static bool is_in_family(const heft_device_family *family, const char *name)
{
    size_t length = strlen(family->name);
    if (strncmp(name, family->name, length) != 0)
        return false;
    const char *rest = name + length;
    if (*rest != ':')
        return *rest == '\0';
    size_t digits = strspn(rest + 1, "0123456789");
    return digits > 0 && rest[1 + digits] == '\0';
}

static heft_status fail_unknown(const heft_device_family *const *families, const char *name,
                                heft_error *error)
{
    heft_error_set(error, HEFT_BAD_ARGUMENT, "'%s' is not a device; the names are cpu", name);
    for (; *families; families++)
        heft_error_append(error, ", %s, %s:N", (*families)->name, (*families)->name);
    return HEFT_BAD_ARGUMENT;
}

static heft_status fail_missing(const heft_device_list *found, const char *name, heft_error *error)
{
    heft_error_set(error, HEFT_DEVICE_ERROR, "this machine has no %s; choose from", name);
    for (int i = 0; i < found->count; i++) {
        const heft_device *device = found->items[i];
        heft_error_append(error, "%s %s (%s)", i ? "," : "", device->name,
                          device->hardware(device));
    }
    return HEFT_DEVICE_ERROR;
}

static heft_status add_from_family(const heft_device_family *family, const char *name,
                                   heft_device_list *list, heft_error *error)
{
    heft_device_list found = {0};
    heft_status status = family->list(&found, error);
    if (status != HEFT_OK)
        return heft_within(error, status, "cannot use %s", name);

    bool only_gpus = false;
    for (int i = 0; i < found.count; i++)
        only_gpus |= !found.items[i]->limits.is_host_processor && !strchr(name, ':');

    bool matched = false;
    for (int i = 0; i < found.count; i++) {
        const heft_device *device = found.items[i];
        if (!heft_device_answers_to(device, name) ||
            (only_gpus && device->limits.is_host_processor))
            continue;
        HEFT_TRY(heft_device_check(device, error));
        HEFT_TRY(add(list, device, error));
        matched = true;
    }
    return matched ? HEFT_OK : fail_missing(&found, name, error);
}

heft_status heft_devices_add_named(const heft_device_family *const *families, const char *name,
                                   heft_device_list *list, heft_error *error)
{
    if (strcmp(name, heft_cpu_device.name) == 0)
        return add(list, &heft_cpu_device, error);
    for (const heft_device_family *const *family = families; *family; family++)
        if (is_in_family(*family, name))
            return add_from_family(*family, name, list, error);
    return fail_unknown(families, name, error);
}

const char *heft_devices_objection(const heft_device_family *family, const heft_device *device,
                                   const heft_device_list *taken)
{
    if (device->limits.is_host_processor)
        return "it is the CPU, which heft drives faster itself";
    if (!family->is_present())
        return "the machine has no device node for a GPU";
    if (device->kind != HEFT_CUDA && device->vendor == NVIDIA_VENDOR)
        for (int i = 0; i < taken->count; i++)
            if (taken->items[i]->kind == HEFT_CUDA)
                return "CUDA drives NVIDIA's GPUs";
    if (taken->count >= HEFT_MAX_DEVICES - 1)
        return "there are too many devices";
    return NULL;
}

/* Makes `fault` a warning, or under `strict` the error. */
static heft_status warn_or_fail(const heft_settings *settings, const char *name,
                                const heft_error *fault, heft_error *error)
{
    if (settings->strict)
        return heft_fail(error, HEFT_DEVICE_ERROR,
                         "cannot use %s, and strict is set (devices=cpu does without it): %s", name,
                         fault->message);
    heft_warn(settings, "not using %s (devices=cpu silences this): %s", name, fault->message);
    return HEFT_OK;
}

static heft_status add_sound_gpus(const heft_device_family *family, const heft_settings *settings,
                                  const char *code_folder, heft_device_list *list,
                                  heft_error *error)
{
    heft_device_list found = {0};
    heft_error fault;
    if (family->list(&found, &fault) != HEFT_OK) {
        if (family->lacks_software && family->lacks_software())
            return HEFT_OK;
        return warn_or_fail(settings, family->name, &fault, error);
    }
    for (int i = 0; i < found.count; i++) {
        const heft_device *device = found.items[i];
        if (heft_devices_objection(family, device, list))
            continue;
        if (heft_device_self_test(device, code_folder, &fault) == HEFT_OK)
            HEFT_TRY(add(list, device, error));
        else
            HEFT_TRY(warn_or_fail(settings, device->name, &fault, error));
    }
    return HEFT_OK;
}

heft_status heft_devices_find_working(const heft_device_family *const *families,
                                      const heft_settings *settings, const char *code_folder,
                                      heft_device_list *list, heft_error *error)
{
    list->count = 0;
    for (; *families; families++)
        if ((*families)->is_present())
            HEFT_TRY(add_sound_gpus(*families, settings, code_folder, list, error));
    return add(list, &heft_cpu_device, error);
}

static char *trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    char *end = text + strlen(text);
    while (end > text && isspace((unsigned char)end[-1]))
        end--;
    *end = '\0';
    return text;
}

static heft_status add_listed(const heft_device_family *const *families, char *names,
                              heft_device_list *list, heft_error *error)
{
    while (names) {
        const char *name = trim(strsep(&names, ","));
        if (strcmp(name, "auto") == 0)
            return heft_fail(error, HEFT_BAD_ARGUMENT,
                             "devices takes either auto or a list of devices, but not both");
        HEFT_TRY(heft_devices_add_named(families, name, list, error));
    }
    return HEFT_OK;
}

bool heft_devices_are_automatic(const heft_settings *settings)
{
    char word[8];
    char more;
    return sscanf(settings->devices, "%7s %c", word, &more) == 1 && strcmp(word, "auto") == 0;
}

heft_status heft_devices_choose(const heft_device_family *const *families,
                                const heft_settings *settings, heft_device_list *list,
                                heft_error *error)
{
    list->count = 0;
    if (heft_devices_are_automatic(settings))
        return add(list, &heft_cpu_device, error);
    char *names = heft_strdup(settings->devices);
    if (!names)
        return heft_out_of_memory(error);
    heft_status status = add_listed(families, names, list, error);
    heft_free(names);
    return status;
}
