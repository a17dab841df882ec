/* Making a plan file from the plans that runs have needed. */
#include "session/session.h"

#include <string.h>

#include "base/checksum.h"
#include "plan/file/sections.h"
#include "session/model.h"

typedef struct stretch {
    const void *data;
    size_t bytes;
} stretch;

struct heft_compiler {
    heft_arena arena;
    const heft_model *model;
    json_t *described_model;

    heft_cached_plan **plans; /* each with a use that keeps it, and so its weights */
    int plan_count;
    json_t *stored_plans;

    heft_table names; /* of the packings so far */
    json_t *packings;
    stretch *stretches;
    size_t stretch_count;
    size_t weight_bytes;

    const char *front;
    char *buffer;
};

static size_t padded(size_t bytes)
{
    return (size_t)heft_round_up((int64_t)bytes, HEFT_ALIGNMENT);
}

static heft_status check_memory(const heft_compiler *self, heft_error *error)
{
    bool failed =
        self->arena.failed || !self->described_model || !self->stored_plans || !self->packings;
    return failed ? heft_out_of_memory(error) : HEFT_OK;
}

heft_status heft_compiler_create(const heft_model *model, heft_compiler **compiler,
                                 heft_error *error)
{
    /* The files and each packing's source are known by their checksums. */
    *compiler = NULL;
    HEFT_TRY(heft_planner_pin_originals(model->planner, error));
    heft_compiler *self = *compiler = heft_alloc(1, sizeof *self);
    if (!self) {
        heft_planner_unpin_originals(model->planner);
        return heft_out_of_memory(error);
    }
    heft_auto_gpu_give_up(model, NULL); /* the file is for the devices that the model opened with */
    self->model = model;
    self->described_model = heft_describe_model(&model->planner->files);
    self->stored_plans = json_array();
    self->packings = json_array();
    self->names.arena = &self->arena;
    return HEFT_OK;
}

void heft_compiler_destroy(heft_compiler *compiler)
{
    if (!compiler)
        return;
    heft_planner *planner = compiler->model->planner;
    heft_error abandoned;
    if (heft_lock_take(&planner->lock, NULL, &abandoned) == HEFT_OK) {
        for (int i = 0; i < compiler->plan_count; i++)
            heft_planner_drop(planner, compiler->plans[i]);
        heft_unpin_originals(planner->weights);
        heft_lock_give_back(&planner->lock);
    }
    json_decref(compiler->described_model);
    json_decref(compiler->stored_plans);
    json_decref(compiler->packings);
    heft_arena_release(&compiler->arena);
    heft_free(compiler);
}

/* ---- Choices ---- */

static bool has_plan(const heft_compiler *self, const heft_cached_plan *plan)
{
    for (int i = 0; i < self->plan_count; i++)
        if (self->plans[i] == plan)
            return true;
    return false;
}

static void collect_segment(void *user, heft_segment *segment)
{
    heft_compiler *self = user;
    for (heft_cached_plan *plan = segment->plans; plan; plan = plan->next) {
        if (has_plan(self, plan))
            continue;
        heft_cached_plan **plans = heft_arena_grow(
            &self->arena, self->plans, (size_t)self->plan_count, sizeof(heft_cached_plan *));
        if (!plans)
            return;
        self->plans = plans;
        plans[self->plan_count++] = plan;
        plan->users++;
        self->stored_plans =
            heft_json_append(self->stored_plans, heft_stored_plan_describe(segment, plan->plan));
    }
}

heft_status heft_compiler_collect(heft_compiler *compiler, heft_error *error)
{
    const heft_model *model = compiler->model;
    HEFT_TRY(heft_lock_take(&model->planner->lock, NULL, error));
    for (const heft_variant *variant = model->variants; variant; variant = variant->next)
        heft_program_visit(variant->program, collect_segment, compiler);
    heft_lock_give_back(&model->planner->lock);
    return check_memory(compiler, error);
}

/* ---- Weights ---- */

static void add_stored(void *user, const char *name, int version, const void *packed, size_t bytes)
{
    heft_compiler *self = user;
    if (heft_table_get_name(&self->names, name))
        return;
    stretch *stretches =
        heft_arena_grow(&self->arena, self->stretches, self->stretch_count, sizeof *stretches);
    if (!stretches || !heft_table_put_name(&self->names, name, (void *)packed))
        return;
    self->stretches = stretches;
    stretches[self->stretch_count++] = (stretch){packed, bytes};
    heft_checksum checksum = heft_checksum_of(packed, bytes, self->model->planner->files.share);
    json_t *item = json_pack("{ss si sI sI ss}", "name", name, "version", version, "offset",
                             (json_int_t)self->weight_bytes, "bytes", (json_int_t)bytes, "checksum",
                             checksum.text);
    self->packings = heft_json_append(self->packings, item);
    self->weight_bytes += padded(bytes);
}

static void add_packed(void *user, const heft_packing *packing, const void *packed)
{
    heft_compiler *self = user;
    if (!heft_packing_can_be_stored(packing))
        return;
    const char *name = heft_packing_name(packing, &self->model->planner->files, &self->arena);
    if (name)
        add_stored(self, name, packing->version, packed, packing->bytes);
}

/* ---- The file ---- */

static const char *format_front(heft_compiler *self)
{
    const heft_selector *selector = self->model->planner->selector;
    heft_sections sections = {
        json_pack("{sO so so ss* sO}", "model", self->described_model, "machine",
                  heft_describe_machine(selector), "options", heft_describe_options(selector),
                  "layers", self->model->planner->layers, "plans", self->stored_plans),
        json_pack("{ss sO}", "release", heft_version(), "items", self->packings),
    };
    const char *front = heft_sections_format(&sections, &self->arena);
    heft_sections_release(&sections);
    return front;
}

heft_status heft_compiler_finish(heft_compiler *compiler, heft_compiler_tally *tally,
                                 heft_error *error)
{
    const heft_planner *planner = compiler->model->planner;
    if (planner->compiled)
        heft_compiled_visit(planner->compiled, add_stored, compiler);
    heft_weights_visit(planner->weights, add_packed, compiler);
    HEFT_TRY(check_memory(compiler, error));
    compiler->front = format_front(compiler);
    compiler->buffer = heft_arena_data(&compiler->arena, HEFT_HUGE_PAGE);
    if (!compiler->front || !compiler->buffer)
        return heft_out_of_memory(error);

    *tally = (heft_compiler_tally){.plans = compiler->plan_count,
                                   .weight_bytes = compiler->weight_bytes,
                                   .file_bytes = strlen(compiler->front) + compiler->weight_bytes};
    for (size_t i = 0; i < json_array_size(compiler->stored_plans); i++)
        tally->steps += (int)json_array_size(
            json_object_get(json_array_get(compiler->stored_plans, i), "steps"));
    return HEFT_OK;
}

void heft_compiler_write(const heft_compiler *compiler, FILE *stream)
{
    static const char zeros[HEFT_ALIGNMENT];
    /* What is written in whole huge pages can stay in the page cache as such. */
    setvbuf(stream, compiler->buffer, _IOFBF, HEFT_HUGE_PAGE);
    fputs(compiler->front, stream);
    for (size_t i = 0; i < compiler->stretch_count && !ferror(stream); i++) {
        const stretch *each = &compiler->stretches[i];
        fwrite(each->data, 1, each->bytes, stream);
        fwrite(zeros, 1, padded(each->bytes) - each->bytes, stream);
    }
}
