/* The devices that a model may use: those of the option `devices`, and those of `place` rules. */
#include <assert.h>

#include "select/selector.h"
#include "select/store/store.h"

static const heft_device_family *const no_families[] = {NULL};

static const heft_device_family *const *families_of(const heft_selector *selector)
{
    return selector->platform->families ? selector->platform->families : no_families;
}

static void make_host_null(heft_device_list *list)
{
    for (int i = 0; i < list->count; i++)
        if (list->items[i] == &heft_cpu_device)
            list->items[i] = NULL;
}

static heft_status find_code_folder(heft_selector *selector, heft_arena *arena, heft_error *error)
{
    const char *store;
    HEFT_TRY(heft_store_locate(selector->settings->cache, arena, &store, error));
    if (store)
        selector->code_folder = heft_arena_printf(arena, "%s.kernels", store);
    return arena->failed ? heft_out_of_memory(error) : HEFT_OK;
}

/* Under auto a rule may bring in a device of its own; a list of devices is kept to. */
static heft_status resolve_placement(const heft_selector *selector, const heft_rule *rule,
                                     heft_device_list *list, heft_error *error)
{
    const char *option = selector->settings->devices;
    for (int i = 0; i < rule->name_count; i++)
        HEFT_TRY(heft_devices_add_named(families_of(selector), rule->names[i], list, error));
    make_host_null(list);
    if (heft_devices_are_automatic(selector->settings))
        return HEFT_OK;

    int kept = 0;
    for (int i = 0; i < list->count; i++)
        if (heft_device_list_holds(&selector->devices, list->items[i]))
            list->items[kept++] = list->items[i];
    list->count = kept;
    if (kept == 0)
        return heft_fail(error, HEFT_BAD_ARGUMENT, "devices=%s leaves out what it names", option);
    return HEFT_OK;
}

heft_status heft_selector_choose_devices(heft_selector *selector, heft_arena *arena,
                                         heft_error *error)
{
    heft_device_list *devices = &selector->devices;
    HEFT_TRY(find_code_folder(selector, arena, error));
    HEFT_TRY(heft_devices_choose(families_of(selector), selector->settings, devices, error));
    make_host_null(devices);
    selector->host_is_unnamed = !heft_device_list_holds(devices, NULL);
    if (selector->host_is_unnamed) {
        devices->count = (int)heft_min(devices->count + 1, HEFT_MAX_DEVICES);
        devices->items[devices->count - 1] = NULL;
    }

    selector->placements =
        heft_arena_alloc(arena, (size_t)selector->place.count, sizeof(heft_device_list));
    if (!selector->placements)
        return heft_out_of_memory(error);
    for (int i = 0; i < selector->place.count; i++) {
        const heft_rule *rule = &selector->place.items[i];
        heft_status status = resolve_placement(selector, rule, &selector->placements[i], error);
        if (status != HEFT_OK)
            return heft_within(error, status, "place rule '%s'", rule->text);
    }
    return HEFT_OK;
}

bool heft_selector_may_find_gpus(const heft_selector *selector)
{
    if (!heft_devices_are_automatic(selector->settings))
        return false;
    for (const heft_device_family *const *family = families_of(selector); *family; family++)
        if ((*family)->is_present())
            return true;
    return false;
}

heft_status heft_selector_create_for_gpus(const heft_selector *base, heft_arena *arena,
                                          const heft_selector **selector, heft_error *error)
{
    assert(heft_devices_are_automatic(base->settings));
    *selector = NULL;
    heft_device_list devices = base->devices;
    HEFT_TRY(heft_devices_find_working(families_of(base), base->settings, base->code_folder,
                                       &devices, error));
    if (devices.count <= 1)
        return HEFT_OK;
    make_host_null(&devices);
    heft_selector *made = heft_arena_copy(arena, base, 1, sizeof *made);
    if (!made)
        return heft_out_of_memory(error);
    made->devices = devices;
    *selector = made;
    return HEFT_OK;
}

const heft_device_list *heft_selector_placement(const heft_selector *selector,
                                                const heft_node *node, const heft_rule **rule)
{
    for (int i = 0; i < selector->place.count; i++) {
        *rule = &selector->place.items[i];
        if (heft_rule_covers(*rule, node, NULL))
            return &selector->placements[i];
    }
    *rule = NULL;
    return NULL;
}

static void add_all(heft_device_list *all, const heft_device_list *list)
{
    for (int i = 0; i < list->count && all->count < HEFT_MAX_DEVICES; i++)
        if (list->items[i] && !heft_device_list_holds(all, list->items[i]))
            all->items[all->count++] = list->items[i];
}

int heft_selector_targets(const heft_selector *selector, bool divides_cores,
                          heft_target targets[HEFT_MAX_TARGETS])
{
    heft_device_list all = {0};
    add_all(&all, &selector->devices);
    for (int i = 0; i < selector->place.count; i++)
        add_all(&all, &selector->placements[i]);
    int count = 0;
    targets[count++] = (heft_target){NULL};
    for (int i = 0; i < all.count; i++)
        targets[count++] = (heft_target){all.items[i]};
    if (divides_cores && selector->settings->threads > 1)
        targets[count++] = (heft_target){NULL, selector->settings->threads / 2};
    return count;
}

bool heft_selector_may_use(const heft_selector *selector, const heft_engine *engine)
{
    heft_target targets[HEFT_MAX_TARGETS];
    for (int i = heft_selector_targets(selector, false, targets) - 1; i >= 0; i--)
        if (heft_engine_runs_on(engine, targets[i].device))
            return true;
    return false;
}

heft_status heft_selector_find_device(const heft_selector *selector, const char *name,
                                      const heft_device **device, heft_error *error)
{
    heft_device_list list = {0};
    HEFT_TRY(heft_devices_add_named(families_of(selector), name, &list, error));
    make_host_null(&list);
    *device = list.items[0];
    return HEFT_OK;
}
