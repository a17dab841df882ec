/* The two plans take turns, so that a busy moment on the machine hits both alike. Noise only ever
 * adds time, so a step's time is its least. */
#include "tune/compare_fusions.h"

#include <math.h>

#include "base/table.h"
#include "tune/plan_trial.h"

enum {
    FUSED,
    UNFUSED,
    FORMS
};

enum {
    FEWEST_ROUNDS = 2, /* the first only warms up */
    MOST_ROUNDS = 9
};

/* All the groups that have one site, and so share their rows. */
typedef struct group_kind {
    const heft_fusion_choice *choice;
    double us[FORMS];
    int count[FORMS];
    struct group_kind *next;
} group_kind;

typedef struct comparison {
    heft_tuner *tuner;
    heft_error *error;
    heft_arena arena;
    heft_plan_trial trials[FORMS];
    double *least_us[FORMS]; /* for each of a binding's runs */
    heft_table kinds_by_key;
    group_kind *kinds;
} comparison;

static bool has_work(const heft_plan *plan, bool again)
{
    for (int i = 0; i < plan->step_count; i++) {
        const heft_fusion_choice *fusion = plan->steps[i].fusion;
        if (fusion && fusion->is_open && (again || !fusion->is_measured))
            return true;
    }
    return false;
}

static heft_status open_form(comparison *self, const heft_job *job, int form)
{
    heft_strategy strategy = {self->tuner->layers, .ignores_winners = true, .thorough = true,
                              .fusions = form == FUSED ? HEFT_FUSE_ALL : HEFT_FUSE_NONE};
    HEFT_TRY(heft_plan_trial_open(&self->trials[form], self->tuner, job, &strategy));
    int count = self->trials[form].binding.run_count;
    double *least = self->least_us[form] =
        heft_arena_alloc(&self->arena, (size_t)count, sizeof *least);
    if (!least)
        return heft_out_of_memory(self->error);
    for (int i = 0; i < count; i++)
        least[i] = INFINITY;
    return HEFT_OK;
}

static heft_status time_form(comparison *self, int form)
{
    int count = self->trials[form].binding.run_count;
    double *times = heft_arena_alloc(&self->arena, (size_t)count, sizeof *times);
    if (!times)
        return heft_out_of_memory(self->error);
    int done;
    HEFT_TRY(heft_plan_trial_run(&self->trials[form], count, times, &done));
    for (int i = 0; i < count; i++)
        self->least_us[form][i] = fmin(self->least_us[form][i], times[i]);
    return HEFT_OK;
}

/* NULL if the arena runs out. */
static group_kind *kind_of(comparison *self, const heft_fusion_choice *choice)
{
    const char *key = heft_arena_printf(&self->arena, "%s %s %d", choice->fused.site_key,
                                        choice->fused.device->name, choice->target.threads);
    group_kind *kind = key ? heft_table_get_name(&self->kinds_by_key, key) : NULL;
    if (kind || !key)
        return kind;
    kind =
        heft_arena_copy(&self->arena, &(group_kind){choice, .next = self->kinds}, 1, sizeof *kind);
    if (!kind || !heft_table_put_name(&self->kinds_by_key, key, kind))
        return NULL;
    self->kinds = kind;
    return kind;
}

/* A Reorder is charged to the step after it, which caused it. */
static heft_status charge_steps(comparison *self, int form)
{
    const heft_binding *binding = &self->trials[form].binding;
    heft_table counted = {.arena = &self->arena};
    double owed_us = 0;
    for (int i = 0; i < binding->run_count; i++) {
        const heft_step *step = binding->runs[i]->step;
        owed_us += heft_step_is_copy(step) ? 0 : self->least_us[form][i];
        if (step->reason)
            continue;
        if (step->fusion && step->fusion->is_open) {
            const int *id = &step->fusion->node->id;
            bool is_new = !heft_table_get(&counted, id, sizeof *id);
            group_kind *kind = kind_of(self, step->fusion);
            if (!kind || !heft_table_put(&counted, id, sizeof *id, kind))
                return heft_out_of_memory(self->error);
            kind->us[form] += owed_us;
            kind->count[form] += is_new;
        }
        owed_us = 0;
    }
    return HEFT_OK;
}

static heft_status record(comparison *self)
{
    const heft_selector *selector = self->tuner->selector;
    for (int form = 0; form < FORMS; form++)
        HEFT_TRY(charge_steps(self, form));
    heft_rows rows = {0};
    for (const group_kind *kind = self->kinds; kind; kind = kind->next) {
        bool has_both = kind->count[FUSED] > 0 && kind->count[UNFUSED] > 0;
        for (int form = 0; has_both && form < FORMS; form++) {
            heft_row row = heft_fusion_row(selector, kind->choice, form == FUSED,
                                           kind->us[form] / kind->count[form], &self->arena);
            HEFT_TRY(heft_rows_add(&rows, &row, &self->arena, self->error));
        }
    }
    return heft_measurement_cache_add(selector->measurements, &rows, self->error);
}

static heft_status compare(comparison *self, const heft_job *job, bool again, double deadline_us)
{
    if (heft_tuner_now_us(self->tuner) >= deadline_us)
        return HEFT_OK;
    HEFT_TRY(open_form(self, job, FUSED));
    if (!has_work(self->trials[FUSED].plan, again))
        return HEFT_OK;
    HEFT_TRY(open_form(self, job, UNFUSED));
    int rounds = 0;
    for (; rounds < MOST_ROUNDS && heft_tuner_now_us(self->tuner) < deadline_us; rounds++) {
        HEFT_TRY(heft_tuner_report(self->tuner));
        for (int form = 0; form < FORMS; form++)
            HEFT_TRY(time_form(self, form));
    }
    return rounds >= FEWEST_ROUNDS ? record(self) : HEFT_OK;
}

heft_status heft_compare_fusions(heft_tuner *tuner, const heft_job *job, bool again,
                                 double deadline_us)
{
    comparison self = {tuner, &tuner->workspace.error, .kinds_by_key.arena = &self.arena};
    heft_status status = compare(&self, job, again, deadline_us);
    for (int form = 0; form < FORMS; form++)
        heft_plan_trial_close(&self.trials[form]);
    heft_arena_release(&self.arena);
    return status;
}
