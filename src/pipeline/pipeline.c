#include "pipeline/pipeline.h"

#include <inttypes.h>
#include <string.h>

#include "base/utf8.h"

const char *const heft_phase_names[] = {"map", "filter", "shuffle", "repeat", "batch", "prefetch"};

static const int64_t largest_size = INT32_MAX;

static const char *keep(heft_pipeline *self, const char *text)
{
    return heft_arena_string(&self->arena, text, strlen(text));
}

static const heft_routine *routine_named(const heft_pipeline *self, const char *name)
{
    const heft_routine *routine = self->routines;
    while (routine && strcmp(routine->name, name) != 0)
        routine = routine->next;
    return routine;
}

heft_status heft_pipeline_add_routine(heft_pipeline *self, const heft_routine *routine,
                                      heft_error *error)
{
    heft_transform *parsed;
    int count;
    heft_status status = heft_parse_transforms(routine->name, &self->arena, &parsed, &count, error);
    if (status != HEFT_OK || parsed->kind || strcmp(parsed->name, routine->name) != 0)
        return heft_fail(error, HEFT_BAD_ARGUMENT,
                         "a function cannot be called '%s'; expected letters, digits and "
                         "underscores, and no built-in step's name",
                         routine->name);
    if (routine_named(self, routine->name))
        return heft_fail(error, HEFT_BAD_ARGUMENT, "there is a function '%s' already",
                         routine->name);
    heft_routine *added = heft_arena_copy(&self->arena, routine, 1, sizeof *added);
    if (!added)
        return heft_out_of_memory(error);
    added->name = parsed->name;
    added->next = self->routines;
    self->routines = added;
    return HEFT_OK;
}

static heft_status find_routine(const heft_pipeline *self, const char *name, bool may_be_built_in,
                                const heft_routine **routine, heft_error *error)
{
    *routine = routine_named(self, name);
    if (*routine)
        return HEFT_OK;
    if (!may_be_built_in)
        return heft_fail(error, HEFT_BAD_ARGUMENT, "no function '%s' has been given", name);
    heft_error_set(error, HEFT_BAD_ARGUMENT,
                   "'%s' is neither a function that has been given nor one of", name);
    for (int i = 0; heft_transform_kinds[i]; i++)
        heft_error_append(error, "%s %s", i ? "," : "", heft_transform_kinds[i]->name);
    return HEFT_BAD_ARGUMENT;
}

/* ---- Columns ---- */

int heft_pipeline_find_column(const heft_pipeline *self, const char *name)
{
    for (int i = 0; i < self->live.count; i++)
        if (strcmp(self->names[self->live.items[i]], name) == 0)
            return self->live.items[i];
    return -1;
}

static heft_status read_columns(const heft_pipeline *self, const char *const *names,
                                heft_columns *columns, heft_error *error)
{
    if (!names)
        columns->items[columns->count++] = self->latest;
    for (; names && *names; names++) {
        int column = heft_pipeline_find_column(self, *names);
        if (column < 0) {
            heft_error_set(error, HEFT_BAD_ARGUMENT, "there is no column '%s'; the columns are",
                           *names);
            for (int i = 0; i < self->live.count; i++)
                heft_error_append(error, "%s '%s'", i ? "," : "", self->names[self->live.items[i]]);
            return HEFT_BAD_ARGUMENT;
        }
        if (heft_columns_hold(columns, column))
            return heft_fail(error, HEFT_BAD_ARGUMENT, "column '%s' is named twice", *names);
        columns->items[columns->count++] = column;
    }
    return columns->count ? HEFT_OK : heft_fail(error, HEFT_BAD_ARGUMENT, "it reads no column");
}

static heft_status write_column(heft_pipeline *self, const char *name, heft_columns *columns,
                                heft_error *error)
{
    if (heft_pipeline_find_column(self, name) >= 0)
        return heft_fail(error, HEFT_BAD_ARGUMENT, "there is a column '%s' already", name);
    if (!heft_is_utf8(name))
        return heft_fail(error, HEFT_BAD_ARGUMENT, "a column's name is not in UTF-8");
    int column = 0;
    while (column < self->name_count && strcmp(self->names[column], name) != 0)
        column++;
    if (column == HEFT_MAX_COLUMNS)
        return heft_fail(error, HEFT_BAD_ARGUMENT, "a pipeline has at most %d columns",
                         HEFT_MAX_COLUMNS);
    self->names[column] = keep(self, name);
    self->name_count += column == self->name_count;
    self->latest = self->live.items[self->live.count++] = columns->items[columns->count++] = column;
    return self->names[column] ? HEFT_OK : heft_out_of_memory(error);
}

static heft_status write_columns(heft_pipeline *self, const char *const *names,
                                 heft_columns *columns, heft_error *error)
{
    for (; *names; names++)
        HEFT_TRY(write_column(self, *names, columns, error));
    return columns->count ? HEFT_OK : heft_fail(error, HEFT_BAD_ARGUMENT, "it writes no column");
}

static void drop_columns(heft_pipeline *self, const heft_columns *dropped)
{
    heft_columns kept = {0};
    for (int i = 0; i < self->live.count; i++)
        if (!heft_columns_hold(dropped, self->live.items[i]))
            kept.items[kept.count++] = self->live.items[i];
    self->live = kept;
}

/* Whatever a failed addition has put in the arena stays there, unused. */
heft_status heft_pipeline_settle(heft_pipeline *self, const heft_pipeline *before,
                                 heft_status status)
{
    heft_arena arena = self->arena;
    if (status != HEFT_OK)
        *self = *before;
    self->arena = arena;
    return status;
}

/* ---- Sources ---- */

static const char *const *keep_list(heft_pipeline *self, const char *const *texts)
{
    size_t count = 0;
    while (texts[count])
        count++;
    const char **kept = heft_arena_alloc(&self->arena, count + 1, sizeof *kept);
    for (size_t i = 0; kept && i < count; i++)
        kept[i] = keep(self, texts[i]);
    return kept;
}

static heft_status add_feed(heft_pipeline *self, heft_feed feed, const char *const *columns,
                            const char *routine, heft_error *error)
{
    if (self->phase_count > 0)
        return heft_fail(error, HEFT_BAD_ARGUMENT, "sources must come before stages");
    if (self->feed_count > 0 && (routine || self->feeds[0].routine))
        return heft_fail(error, HEFT_BAD_ARGUMENT, "a function must be the only source");
    if (routine)
        HEFT_TRY(find_routine(self, routine, false, &feed.routine, error));
    int latest = self->latest;
    HEFT_TRY(write_columns(self, columns, &feed.columns, error));
    /* A map's usual input is the first column, such as pictures before their labels. */
    if (feed.kind != HEFT_FROM_FILES)
        self->latest = self->feed_count ? latest : feed.columns.items[0];
    if (feed.paths)
        feed.paths = keep_list(self, feed.paths);
    self->feeds[self->feed_count++] = feed;
    return self->arena.failed ? heft_out_of_memory(error) : HEFT_OK;
}

heft_status heft_pipeline_add_feed(heft_pipeline *self, heft_feed feed, const char *const *columns,
                                   const char *routine, heft_error *error)
{
    heft_pipeline before = *self;
    return heft_pipeline_settle(self, &before, add_feed(self, feed, columns, routine, error));
}

/* ---- Stages ---- */

const heft_phase *heft_pipeline_batching(const heft_pipeline *self)
{
    for (int i = 0; i < self->phase_count; i++)
        if (self->phases[i].kind == HEFT_BATCHING)
            return &self->phases[i];
    return NULL;
}

static heft_status read_steps(heft_pipeline *self, heft_phase *phase, const char *steps,
                              heft_error *error)
{
    bool maps = phase->kind == HEFT_MAPPING;
    HEFT_TRY(heft_parse_transforms(steps, &self->arena, &phase->steps, &phase->step_count, error));
    if (!maps && (phase->step_count > 1 || phase->steps->kind))
        return heft_fail(error, HEFT_BAD_ARGUMENT, "expected the name of a function, not '%s'",
                         steps);
    if (phase->steps->kind && phase->inputs.count > 1)
        return heft_fail(error, HEFT_BAD_ARGUMENT, "%s takes one column, not %d",
                         phase->steps->name, phase->inputs.count);
    for (heft_transform *step = phase->steps; step < phase->steps + phase->step_count; step++) {
        step->number = self->step_count++;
        if (step->kind)
            continue;
        HEFT_TRY(find_routine(self, step->name, maps, &step->routine, error));
        if (strcmp(step->text, step->name) != 0)
            return heft_fail(error, HEFT_BAD_ARGUMENT, "the function '%s' takes no arguments",
                             step->name);
    }
    return HEFT_OK;
}

static heft_status replace_columns(heft_pipeline *self, heft_phase *map, const char *const *outputs,
                                   heft_error *error)
{
    if (outputs) {
        drop_columns(self, &map->inputs);
        HEFT_TRY(write_columns(self, outputs, &map->outputs, error));
    } else {
        map->outputs = map->inputs;
    }
    self->latest = map->outputs.items[0];
    return HEFT_OK;
}

static heft_status check_settings(const heft_pipeline *self, const heft_phase *phase,
                                  heft_error *error)
{
    bool may_be_zero = phase->kind == HEFT_MAPPING || phase->kind == HEFT_FILTERING ||
                       phase->kind == HEFT_REPEATING;
    if (self->feed_count == 0)
        return heft_fail(error, HEFT_BAD_ARGUMENT, "the pipeline has no source yet");
    if (phase->size < !may_be_zero || phase->size > largest_size)
        return heft_fail(error, HEFT_BAD_ARGUMENT,
                         "expected a number from %d to %" PRId64 ", not %" PRId64, !may_be_zero,
                         largest_size, phase->size);
    if ((unsigned)phase->offload > HEFT_OFFLOAD_OFF)
        return heft_fail(error, HEFT_BAD_ARGUMENT, "%d is no heft_offload", phase->offload);
    if (phase->kind == HEFT_BATCHING && heft_pipeline_batching(self))
        return heft_fail(error, HEFT_BAD_ARGUMENT, "the samples are in batches already");
    return HEFT_OK;
}

static heft_status add_phase(heft_pipeline *self, heft_phase phase, const char *steps,
                             const char *const *inputs, const char *const *outputs,
                             heft_error *error)
{
    HEFT_TRY(check_settings(self, &phase, error));
    if (phase.kind == HEFT_MAPPING || phase.kind == HEFT_FILTERING) {
        HEFT_TRY(read_columns(self, inputs, &phase.inputs, error));
        HEFT_TRY(read_steps(self, &phase, steps, error));
    }
    if (phase.kind == HEFT_MAPPING)
        HEFT_TRY(replace_columns(self, &phase, outputs, error));
    heft_phase *phases =
        heft_arena_grow(&self->arena, self->phases, (size_t)self->phase_count, sizeof phase);
    if (!phases)
        return heft_out_of_memory(error);
    self->phases = phases;
    phases[self->phase_count++] = phase;
    return HEFT_OK;
}

heft_status heft_pipeline_add_phase(heft_pipeline *self, heft_phase phase, const char *steps,
                                    const char *const *inputs, const char *const *outputs,
                                    heft_error *error)
{
    heft_pipeline before = *self;
    heft_status status =
        heft_pipeline_settle(self, &before, add_phase(self, phase, steps, inputs, outputs, error));
    return status == HEFT_OK ? status
                             : heft_within(error, status, "%s", heft_phase_names[phase.kind]);
}
