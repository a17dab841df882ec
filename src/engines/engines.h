/* An engine is a family of kernels with one source: heft's vector code, its GPU code, or a vendor's
 * library. Together the engines' lists are the table of kernels.
 *
 * No engine owns a node. Selection takes its candidates from all that run on the node's device, and
 * the reference serves whatever is left. A library is loaded only when one of its kernels is about
 * to be chosen or measured, so a model that uses none pays nothing for it. */
#ifndef HEFT_ENGINES_ENGINES_H
#define HEFT_ENGINES_ENGINES_H

#include "engines/kernel.h"

typedef struct heft_engine {
    const char *name;

    /* Its kernels, using no more than `isa`, ending with NULL. Listing them, and asking what they
     * accept, loads nothing. */
    const heft_kernel *const *(*kernels)(heft_isa isa);

    /* These two are for an engine that lives in another library, which they load. The version is
     * part of the key of stored measurements, and NULL if the library is missing. The description
     * is for people: what was found, or what to install. */
    const char *(*version)(void);
    const char *(*describe)(void);

    unsigned devices; /* the set of heft_device_kind that it runs on; 0 for the host */
} heft_engine;

extern const heft_engine heft_reference_engine;

/* Every engine, the reference last, then NULL. */
extern const heft_engine *const heft_engines[];

/* `device` is NULL for the host. */
static inline bool heft_engine_runs_on(const heft_engine *engine, const heft_device *device)
{
    return device ? (engine->devices & device->kind) != 0 : engine->devices == 0;
}

static inline const char *heft_engine_version(const heft_engine *engine)
{
    return engine->version ? engine->version() : "built-in";
}

#endif
