/* What is fixed for a model when its plans are decided: its rules, its devices and engines, and
 * where its measurements are kept. A selector never changes once it is made, so threads share it
 * without a lock. What may differ from one plan to the next is in a heft_strategy. */
#ifndef HEFT_SELECT_SELECTOR_H
#define HEFT_SELECT_SELECTOR_H

#include "devices/registry.h"
#include "engines/engines.h"
#include "passes/placement.h"
#include "select/measurement_cache.h"
#include "select/rules.h"

typedef struct heft_platform {
    const heft_device *host;
    const heft_engine *const *engines;         /* the reference last, then NULL */
    const char *shipped;                       /* measurements, as text */
    const heft_device_family *const *families; /* NULL if there is only the host */
    const struct heft_clock *clock;            /* NULL for the real one; see tune/clock.h */
} heft_platform;

/* Every device, every engine, and the measurements that come with heft. */
extern const heft_platform heft_host_platform;

typedef struct heft_selector {
    const heft_settings *settings;
    const heft_platform *platform;
    heft_rules force;
    heft_rules deny;
    heft_rules prefer;
    heft_rules place;

    /* In these lists NULL is the host. */
    heft_device_list devices;     /* of the option, in its order, with the host last if unnamed */
    bool host_is_unnamed;         /* so it takes only what no named device can */
    heft_device_list *placements; /* what each place rule names */

    const char *code_folder;              /* beside the store; NULL if there is none */
    heft_measurement_cache *measurements; /* NULL under tune=off */
} heft_selector;

/* Fails on a rule that names an engine, kernel, operator or device that does not exist. The
 * selector lies in the arena. Unless it is NULL it must be released, even after a failure. */
heft_status heft_selector_create(const heft_settings *settings, const heft_platform *platform,
                                 heft_arena *arena, const heft_selector **selector,
                                 heft_error *error);
void heft_selector_release(const heft_selector *selector); /* accepts NULL */

/* The rules of force, deny, prefer and place in turn; NULL past the last. */
const heft_rule *heft_selector_rule(const heft_selector *selector, int index);

/* A row with the fields that say where it was measured. A field is NULL if memory runs out. */
heft_row heft_selector_row(const heft_selector *selector, heft_target target, heft_row_kind kind,
                           const char *subject, const char *shapes, heft_arena *arena);

/* The device itself, or the host's description for NULL. */
static inline const heft_device *heft_selector_device(const heft_selector *selector,
                                                      const heft_device *device)
{
    return device ? device : selector->platform->host;
}

/* The devices that the first place rule to cover the node names, and that rule; or NULL. */
const heft_device_list *heft_selector_placement(const heft_selector *selector,
                                                const heft_node *node, const heft_rule **rule);

enum {
    HEFT_MAX_TARGETS = HEFT_MAX_DEVICES + 2
};

/* The host, then each device that the options name, then half of the host if cores are divided. */
int heft_selector_targets(const heft_selector *selector, bool divides_cores,
                          heft_target targets[HEFT_MAX_TARGETS]);

/* Whether the engine runs on a device that nodes may be placed on. */
bool heft_selector_may_use(const heft_selector *selector, const heft_engine *engine);

/* One device by its name, whether or not the model runs on it. NULL for the host. */
heft_status heft_selector_find_device(const heft_selector *selector, const char *name,
                                      const heft_device **device, heft_error *error);

/* Whether `devices` is auto and the machine has a GPU's device node. Loads nothing. */
bool heft_selector_may_find_gpus(const heft_selector *selector);

/* For such a `base`: a selector that has the GPUs which pass their self-tests before the host, or
 * NULL if none does. It borrows the base's rules and measurements, and needs no release. */
heft_status heft_selector_create_for_gpus(const heft_selector *base, heft_arena *arena,
                                          const heft_selector **selector, heft_error *error);

/* The part of heft_selector_create that fills in the lists of devices. */
heft_status heft_selector_choose_devices(heft_selector *selector, heft_arena *arena,
                                         heft_error *error);

#endif
