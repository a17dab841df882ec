/* The pass walks back from the model. A column is open for as long as no stage that stays on the
 * host has been found to read it. */
#include "pipeline/offload/offload.h"

#include <string.h>

#include "base/numbers/arith.h"

typedef struct walk {
    const heft_pipeline *pipeline;
    heft_offload usual;
    heft_arena *arena;
    const char *closed[HEFT_MAX_COLUMNS]; /* why; NULL if open */
} walk;

static void close_columns(walk *self, const heft_columns *columns, const char *reason)
{
    for (int i = 0; i < columns->count; i++)
        self->closed[columns->items[i]] = reason;
}

static heft_offload setting_of(const walk *self, const heft_phase *map)
{
    return map->offload == HEFT_OFFLOAD_UNSET ? self->usual : map->offload;
}

/* Why none of a map's steps can move, or NULL. */
static const char *objection_to(const walk *self, const heft_phase *map)
{
    if (map->inputs.count != map->outputs.count ||
        memcmp(map->inputs.items, map->outputs.items, (size_t)map->inputs.count * sizeof(int)) != 0)
        return "it renames its columns";
    if (map->inputs.count > 1)
        return "it has several columns";
    if (self->closed[map->inputs.items[0]])
        return self->closed[map->inputs.items[0]];
    return setting_of(self, map) == HEFT_OFFLOAD_OFF ? "its offload is off" : NULL;
}

static heft_verdict judge_map(walk *self, const heft_phase *map)
{
    heft_verdict verdict = {map->step_count, .reason = objection_to(self, map)};
    while (!verdict.reason && verdict.fixed > 0) {
        const heft_transform *step = &map->steps[verdict.fixed - 1];
        if (heft_why_host_only(step))
            verdict.reason =
                heft_arena_printf(self->arena, "%s %s", step->name, heft_why_host_only(step));
        else
            verdict.fixed--;
        if (self->arena->failed)
            break;
    }
    if (verdict.fixed > 0)
        close_columns(self, &map->inputs, "a later map reads its column on the host");
    return verdict;
}

static void judge(walk *self, const heft_phase *phase, heft_verdict *verdict)
{
    if (phase->kind == HEFT_MAPPING)
        *verdict = judge_map(self, phase);
    if (phase->kind == HEFT_FILTERING)
        close_columns(self, &phase->inputs, "a later filter reads its column");
    for (int i = 0; phase->pads && i < HEFT_MAX_COLUMNS; i++)
        self->closed[i] = self->closed[i] ? self->closed[i] : "a later batch pads its column";
}

static void extend_tail(const walk *self, const heft_phase *map, heft_verdict *verdict,
                        heft_tail *tail)
{
    verdict->tail_start = tail->count;
    for (int i = verdict->fixed; i < map->step_count; i++) {
        const heft_transform **steps = heft_arena_grow(
            self->arena, (void *)tail->steps, (size_t)tail->count, sizeof(heft_transform *));
        if (!steps)
            return;
        /* A step that must move takes all later ones with it. */
        tail->optional += tail->optional == tail->count && setting_of(self, map) != HEFT_OFFLOAD_ON;
        tail->steps = steps;
        steps[tail->count++] = &map->steps[i];
    }
}

heft_status heft_find_tails(const heft_pipeline *pipeline, const heft_columns *fed,
                            heft_offload usual, heft_arena *arena, heft_offloading *offloading,
                            heft_error *error)
{
    heft_verdict *verdicts =
        heft_arena_alloc(arena, (size_t)pipeline->phase_count, sizeof *verdicts);
    if (!verdicts)
        return heft_out_of_memory(error);
    offloading->verdicts = verdicts;
    walk self = {pipeline, usual, arena};
    for (int i = 0; i < HEFT_MAX_COLUMNS; i++)
        self.closed[i] = fed ? "the model does not read its column" : "there is no model";
    if (fed)
        close_columns(&self, fed, NULL);
    for (int i = pipeline->phase_count - 1; i >= 0; i--)
        judge(&self, &pipeline->phases[i], &verdicts[i]);

    for (int i = 0; i < pipeline->phase_count; i++) {
        const heft_phase *phase = &pipeline->phases[i];
        if (phase->kind == HEFT_MAPPING)
            extend_tail(&self, phase, &verdicts[i], &offloading->tails[phase->inputs.items[0]]);
    }
    return arena->failed ? heft_out_of_memory(error) : HEFT_OK;
}

int heft_host_steps(const heft_pipeline *pipeline, const heft_offloading *offloading, int stage)
{
    const heft_phase *map = &pipeline->phases[stage];
    const heft_verdict *verdict = &offloading->verdicts[stage];
    int staying = offloading->tails[map->inputs.items[0]].split - verdict->tail_start;
    return verdict->fixed + (int)heft_clamp(staying, 0, map->step_count - verdict->fixed);
}

heft_status heft_catch_up(const heft_record *record, const heft_tail *tail, int end,
                          heft_cell *cell, heft_error *error)
{
    for (end = (int)heft_min(end, tail->split); cell->tail_done < end; cell->tail_done++)
        HEFT_TRY(heft_record_apply(record, tail->steps[cell->tail_done], cell, error));
    return HEFT_OK;
}
