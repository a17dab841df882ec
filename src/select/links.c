#include "select/links.h"

#include <math.h>
#include <string.h>

#include "base/numbers/text.h"
#include "select/select.h"

static const char *const subjects[] = {"upload", "download", "wake-up"};

/* For a card on PCI Express, and for a worker that is spinning. */
static const heft_link usual_link = {.latency_us = 10, .bytes_per_us = 1e4};
static const heft_link usual_worker = {.latency_us = 1, .bytes_per_us = INFINITY};

heft_row heft_link_row(const heft_selector *selector, const heft_device *device,
                       heft_link_kind kind, size_t bytes, double us, heft_arena *arena)
{
    const char *size = heft_arena_printf(arena, "%zu", bytes);
    heft_row row = heft_selector_row(selector, (heft_target){device}, HEFT_MEASUREMENT,
                                     subjects[kind], size, arena);
    row.fields[HEFT_FIELD_ENGINE] = heft_copy_kernel.engine;
    row.fields[HEFT_FIELD_ENGINE_VERSION] = "built-in";
    row.fields[HEFT_FIELD_KERNEL] = heft_copy_kernel.name;
    row.fields[HEFT_FIELD_KERNEL_VERSION] =
        heft_arena_printf(arena, "%d", heft_copy_kernel.version);
    row.fields[HEFT_FIELD_TUNING] = row.fields[HEFT_FIELD_LAYOUTS] =
        row.fields[HEFT_FIELD_FAILURE] = "";
    row.fields[HEFT_FIELD_NANOSECONDS] = heft_arena_printf(arena, "%.0f", 1000 * us);
    row.fields[HEFT_FIELD_OPERATIONS] = size;
    return row;
}

static bool is_of_link(const heft_entry *entry, const heft_row *wanted)
{
    static const int fields[] = {HEFT_FIELD_HARDWARE, HEFT_FIELD_ISA, HEFT_FIELD_KERNEL_VERSION};
    for (int i = 0; i < HEFT_COUNT(fields); i++)
        if (strcmp(entry->row.fields[fields[i]], wanted->fields[fields[i]]) != 0)
            return false;
    return true;
}

static double bytes_of(const heft_entry *entry)
{
    return (double)heft_leading_integer(entry->row.fields[HEFT_FIELD_OPERATIONS]);
}

static double time_of(const heft_entry *entry)
{
    return fmax((double)heft_leading_integer(entry->row.fields[HEFT_FIELD_NANOSECONDS]), 0) / 1000;
}

/* The line through the smallest copy that was measured and the largest. */
static void fit(const heft_entry *entries, const heft_row *wanted, heft_link *link)
{
    const heft_entry *smallest = NULL;
    const heft_entry *largest = NULL;
    for (const heft_entry *entry = entries; entry; entry = entry->next) {
        if (!is_of_link(entry, wanted))
            continue;
        smallest = smallest && bytes_of(smallest) <= bytes_of(entry) ? smallest : entry;
        largest = largest && bytes_of(largest) >= bytes_of(entry) ? largest : entry;
    }
    if (!smallest)
        return;
    link->provenance = smallest->provenance;
    link->latency_us = time_of(smallest);
    double extra_us = time_of(largest) - time_of(smallest);
    if (largest != smallest)
        link->bytes_per_us =
            extra_us > 0 ? (bytes_of(largest) - bytes_of(smallest)) / extra_us : INFINITY;
}

heft_status heft_link_find(const heft_selector *selector, const heft_strategy *strategy,
                           const heft_device *device, heft_link_kind kind, heft_arena *arena,
                           heft_link *link, heft_error *error)
{
    *link = device ? usual_link : usual_worker;
    if (!selector->measurements || strategy->ignores_times)
        return HEFT_OK;
    heft_row wanted = heft_link_row(selector, device, kind, 0, 0, arena);
    if (arena->failed)
        return heft_out_of_memory(error);
    const heft_entry *entries;
    HEFT_TRY(heft_measurement_cache_find(selector->measurements, HEFT_MEASUREMENT, subjects[kind],
                                         &entries, error));
    fit(entries, &wanted, link);
    return HEFT_OK;
}

heft_status heft_select_copy(const heft_selector *selector, const heft_strategy *strategy,
                             const heft_site *site, heft_arena *arena, heft_choice *choice)
{
    const heft_array *input = site->call.inputs[0];
    heft_link link;
    HEFT_TRY(heft_link_find(selector, strategy, site->device,
                            input->device ? HEFT_DOWNLOAD : HEFT_UPLOAD, arena, &link,
                            site->call.error));
    heft_candidate *only = heft_arena_alloc(arena, 1, sizeof *only);
    if (!only)
        return heft_out_of_memory(site->call.error);
    only->kernel = &heft_copy_kernel;
    only->provenance = link.provenance;
    only->us = only->estimate_us =
        link.latency_us + (double)heft_array_bytes(input) / link.bytes_per_us;
    *choice = (heft_choice){only, only, heft_source_name(only->provenance), .device = site->device};
    return HEFT_OK;
}
