#include "plan/file/compiled.h"

#include <string.h>
#include <sys/mman.h>

#include "base/checksum.h"
#include "base/memory/alloc.h"
#include "base/table.h"
#include "plan/file/sections.h"

typedef struct stored_packing {
    const char *name;
    int version;
    const uint8_t *data;
    size_t bytes;
    const char *checksum;
    bool verified;
} stored_packing;

struct heft_compiled {
    heft_arena arena;
    const heft_settings *settings;
    const heft_model_files *files;
    heft_file file;
    heft_sections sections;

    heft_stored_plan *plans;
    int plan_count;
    const char *layers;

    stored_packing *packings;
    size_t packing_count;
    heft_table packings_by_name;
    bool found_stale;
    bool found_damage;
    bool has_warned;
    bool retired;
};

/* ---- Trouble ---- */

/* Makes the error, which is about the file, a warning that ends with what heft does instead. */
static heft_status warn_unless_strict(const heft_settings *settings, heft_status status,
                                      const char *instead, heft_error *error)
{
    if (status == HEFT_OK || status == HEFT_OUT_OF_MEMORY)
        return status;
    if (settings->strict)
        return heft_within(error, status, "strict is on, and the plan '%s' cannot be used",
                           settings->plan);
    heft_warn(settings, "the plan '%s' cannot be used: %s. %s; `heft compile` makes a new plan",
              settings->plan, error->message, instead);
    return HEFT_OK;
}

heft_status heft_compiled_report(heft_compiled *compiled, heft_error *error)
{
    const heft_settings *settings = compiled->settings;
    if (compiled->found_damage && (settings->strict || !compiled->has_warned)) {
        compiled->has_warned = true;
        heft_error_set(error, HEFT_IO_ERROR, "it is damaged, in its weights");
        return warn_unless_strict(settings, HEFT_IO_ERROR, "Those are packed again", error);
    }
    if (compiled->found_stale && !compiled->has_warned) {
        compiled->has_warned = true;
        heft_warn(settings,
                  "the plan '%s' has weights that another release packed. Its choices are kept, "
                  "and the weights are packed again; `heft compile` makes a new plan",
                  settings->plan);
    }
    return HEFT_OK;
}

/* ---- Choices ---- */

static bool is_missing(const heft_selector *selector, const char *name)
{
    for (const heft_engine *const *engine = selector->platform->engines; *engine; engine++)
        if (strcmp((*engine)->name, name) == 0)
            return !heft_engine_version(*engine);
    return true;
}

static heft_status check_engines(const heft_plan_choices *choices, const heft_selector *selector,
                                 heft_error *error)
{
    for (int i = 0; i < choices->step_count; i++)
        if (is_missing(selector, choices->steps[i].engine))
            return heft_fail(error, HEFT_BAD_ARGUMENT,
                             "it is for a machine with the engine '%s', which is missing here",
                             choices->steps[i].engine);
    return HEFT_OK;
}

static heft_status read_choices(heft_compiled *self, const heft_selector *selector,
                                heft_error *error)
{
    const json_t *choices = self->sections.choices;
    HEFT_TRY(heft_check_options(json_object_get(choices, "options"), selector, error));
    const json_t *plans = json_object_get(choices, "plans");
    size_t count = json_array_size(plans);
    self->plans = heft_arena_alloc(&self->arena, count, sizeof *self->plans);
    if (!self->plans)
        return heft_out_of_memory(error);
    for (size_t i = 0; i < count; i++) {
        HEFT_TRY(
            heft_stored_plan_read(json_array_get(plans, i), &self->arena, &self->plans[i], error));
        HEFT_TRY(check_engines(&self->plans[i].choices, selector, error));
    }
    self->plan_count = (int)count;
    self->layers = json_string_value(json_object_get(choices, "layers"));
    return HEFT_OK;
}

const heft_plan_choices *heft_compiled_choices(const heft_compiled *compiled, const heft_job *job)
{
    if (compiled->retired)
        return NULL;
    const heft_stored_plan *found =
        heft_stored_plan_find(compiled->plans, compiled->plan_count, job);
    return found ? &found->choices : NULL;
}

const char *heft_compiled_layers(const heft_compiled *compiled)
{
    return compiled->layers;
}

void heft_compiled_retire(heft_compiled *compiled)
{
    compiled->retired = true;
}

/* ---- Packings ---- */

static heft_status read_packing(heft_compiled *self, json_t *json, stored_packing *packing,
                                heft_error *error)
{
    json_int_t offset;
    json_int_t bytes;
    if (json_unpack(json, "{ss si sI sI ss}", "name", &packing->name, "version", &packing->version,
                    "offset", &offset, "bytes", &bytes, "checksum", &packing->checksum) != 0 ||
        offset < 0 || bytes < 0 || offset % HEFT_ALIGNMENT != 0)
        return heft_fail(error, HEFT_IO_ERROR, "it is damaged: a packing is malformed");
    if ((uint64_t)offset + (uint64_t)bytes > self->sections.data_size)
        return heft_fail(error, HEFT_IO_ERROR, "it is truncated");
    packing->data = self->sections.data + offset;
    packing->bytes = (size_t)bytes;
    bool added = heft_table_put_name(&self->packings_by_name, packing->name, packing);
    return added ? HEFT_OK : heft_out_of_memory(error);
}

/* Another release's are not trusted, in case a format changed and its version did not. */
static heft_status read_packings(heft_compiled *self, heft_error *error)
{
    const json_t *packings = self->sections.packings;
    const char *release = json_string_value(json_object_get(packings, "release"));
    self->found_stale = !release || strcmp(release, heft_version()) != 0;
    if (self->found_stale)
        return HEFT_OK;
    const json_t *items = json_object_get(packings, "items");
    self->packing_count = json_array_size(items);
    self->packings = heft_arena_alloc(&self->arena, self->packing_count, sizeof *self->packings);
    if (!self->packings)
        return heft_out_of_memory(error);
    for (size_t i = 0; i < self->packing_count; i++)
        HEFT_TRY(read_packing(self, json_array_get(items, i), &self->packings[i], error));
    return HEFT_OK;
}

static stored_packing *look_up(const heft_compiled *self, const heft_packing *packing)
{
    if (self->retired || self->packing_count == 0 || !heft_packing_can_be_stored(packing))
        return NULL;
    heft_arena scratch = {0};
    const char *name = heft_packing_name(packing, self->files, &scratch);
    stored_packing *found = name ? heft_table_get_name(&self->packings_by_name, name) : NULL;
    heft_arena_release(&scratch);
    return found;
}

/* A file that has been written over since it was opened is not damaged. The model's own weights
 * give the same bytes, so they are packed without a warning. */
static void verify(heft_compiled *self, stored_packing *packing)
{
    heft_share share = self->files->share;
    heft_error changed;
    if (heft_file_fetch(&self->file, packing->data, packing->bytes, share, &changed) != HEFT_OK)
        return;
    /* This also brings in a mapped file's pages, on all threads, as the first run would have to. */
    heft_checksum actual = heft_checksum_of(packing->data, packing->bytes, share);
    packing->verified = strcmp(actual.text, packing->checksum) == 0;
    self->found_damage |= !packing->verified;
}

const void *heft_compiled_packing(heft_compiled *compiled, const heft_packing *packing)
{
    stored_packing *found = look_up(compiled, packing);
    if (!found)
        return NULL;
    if (found->version != packing->version || found->bytes != packing->bytes) {
        compiled->found_stale = true;
        return NULL;
    }
    if (!found->verified)
        verify(compiled, found);
    return found->verified ? found->data : NULL;
}

void heft_compiled_visit(const heft_compiled *compiled, heft_stored_visitor *visit, void *user)
{
    for (size_t i = 0; i < compiled->packing_count; i++) {
        const stored_packing *each = &compiled->packings[i];
        if (each->verified)
            visit(user, each->name, each->version, each->data, each->bytes);
    }
}

/* ---- Opening ---- */

static heft_status read_file(heft_compiled *self, const heft_selector *selector, heft_error *error)
{
    HEFT_TRY(heft_file_load_lazily(self->settings->plan, self->settings->mmap, &self->file, error));
    if (self->file.mapped) /* a hint, for the pages that have yet to be read from the disk */
        madvise((void *)self->file.bytes, self->file.size, MADV_HUGEPAGE);
    HEFT_TRY(heft_sections_read(&self->file, &self->sections, error));
    const json_t *choices = self->sections.choices;
    HEFT_TRY(heft_check_model(json_object_get(choices, "model"), self->files, error));
    HEFT_TRY(heft_check_machine(json_object_get(choices, "machine"), selector, error));
    return read_packings(self, error);
}

heft_status heft_compiled_open(const heft_selector *selector, const heft_model_files *files,
                               heft_compiled **compiled, heft_error *error)
{
    const heft_settings *settings = selector->settings;
    *compiled = NULL;
    heft_compiled *self = heft_alloc(1, sizeof *self);
    if (!self)
        return heft_out_of_memory(error);
    self->settings = settings;
    self->files = files;
    self->packings_by_name.arena = &self->arena;
    heft_status status = read_file(self, selector, error);
    if (status != HEFT_OK) {
        heft_compiled_close(self);
        return warn_unless_strict(settings, status, "It is rebuilt from the model, in memory",
                                  error);
    }
    *compiled = self;
    return warn_unless_strict(settings, read_choices(self, selector, error),
                              "Its choices are made again, and its weights serve where they fit",
                              error);
}

void heft_compiled_close(heft_compiled *compiled)
{
    if (!compiled)
        return;
    heft_sections_release(&compiled->sections);
    heft_file_close(&compiled->file);
    heft_arena_release(&compiled->arena);
    heft_free(compiled);
}
