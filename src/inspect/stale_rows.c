#include "inspect/stale_rows.h"

#include <string.h>

#include "base/numbers/text.h"
#include "engines/engines.h"
#include "select/choices.h"

typedef struct kernel_stamp {
    const char *engine;
    const char *engine_version;
    const char *kernel;
    long long kernel_version;
} kernel_stamp;

/* A store may be shared with machines that have other instruction sets. */
static bool has_kernel(const heft_engine *engine, const kernel_stamp *stamp)
{
    for (int isa = 0; isa < HEFT_ISA_COUNT; isa++)
        for (const heft_kernel *const *kernel = engine->kernels((heft_isa)isa); *kernel; kernel++)
            if (strcmp((*kernel)->name, stamp->kernel) == 0 &&
                (*kernel)->version == stamp->kernel_version)
                return true;
    return false;
}

/* Two major versions of a library can be installed side by side, and another process may be using
 * the one that this process did not load. So only a version of the same major one is known stale.
 */
static bool may_be_in_use(const heft_engine *engine, const char *stored)
{
    const char *loaded = heft_engine_version(engine);
    if (!loaded || strcmp(loaded, stored) == 0)
        return true;
    return engine->version && heft_leading_integer(loaded) != heft_leading_integer(stored);
}

static bool is_current(const kernel_stamp *stamp)
{
    if (strcmp(stamp->engine, heft_copy_kernel.engine) == 0)
        return stamp->kernel_version == heft_copy_kernel.version;
    for (const heft_engine *const *engine = heft_engines; *engine; engine++)
        if (strcmp((*engine)->name, stamp->engine) == 0 && has_kernel(*engine, stamp))
            return may_be_in_use(*engine, stamp->engine_version);
    return false;
}

/* Choices that cannot be read are of no use either. */
static bool has_current_choices(const char *text, heft_arena *arena)
{
    heft_plan_choices choices;
    heft_error error;
    heft_status status = heft_choices_parse(text, arena, &choices, &error);
    if (status != HEFT_OK)
        return status == HEFT_OUT_OF_MEMORY;
    for (int i = 0; i < choices.step_count; i++) {
        const heft_step_choice *step = &choices.steps[i];
        kernel_stamp stamp = {step->engine, step->engine_version, step->kernel,
                              step->kernel_version};
        if (!step->id.site || !is_current(&stamp))
            return false;
    }
    return true;
}

bool heft_row_is_stale(const heft_row *row, heft_arena *arena)
{
    const char *const *fields = row->fields;
    if (row->kind == HEFT_WINNER)
        return heft_row_holds_plan(row) && !has_current_choices(fields[HEFT_FIELD_CHOICES], arena);
    return !is_current(&(kernel_stamp){fields[HEFT_FIELD_ENGINE], fields[HEFT_FIELD_ENGINE_VERSION],
                                       fields[HEFT_FIELD_KERNEL],
                                       heft_leading_integer(fields[HEFT_FIELD_KERNEL_VERSION])});
}
