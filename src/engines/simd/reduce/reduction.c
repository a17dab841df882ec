#include "engines/simd/reduce/reduction.h"

#include <assert.h>

enum {
    COLUMN_VECTORS = 4,
    COLUMN_WIDTH = COLUMN_VECTORS * VEC_WIDTH,
    FEW_TERMS = 4 /* not worth folding a vector's lanes for */
};

void HEFT_SIMD(plan_reduction)(reduction_plan *plan, const heft_array *result, const heft_array *x,
                               unsigned axes)
{
    assert(heft_array_count(x) > 0 && result->rank == x->rank);
    heft_array kept = *x;
    heft_array folded = *x;
    for (int axis = 0; axis < x->rank; axis++)
        (heft_has_bit(axes, axis) ? &kept : &folded)->dims[axis] = 1;
    HEFT_SIMD(walk_in_memory_order)(&plan->kept, 2, (const heft_array *[]){&kept, result});
    HEFT_SIMD(walk_in_memory_order)(&plan->folded, 1, (const heft_array *[]){&folded});
    plan->terms = heft_array_count(&folded);
    plan->along_rows =
        plan->folded.steps[0] == 1 && plan->folded.length > 1 && plan->terms > FEW_TERMS;
    plan->width = COLUMN_WIDTH;
    if (plan->along_rows)
        plan->width = heft_clamp(PATCH_ELEMENTS / plan->terms, 1, COLUMN_WIDTH);
}

/* Of `count` elements that are `step` apart, up to a vector from `first` on. */
VEC_INLINE vec gather(const float *from, int64_t first, int64_t step, int64_t count)
{
    if (count <= first)
        return vec_zero();
    if (step == 1)
        return vec_load_up_to(from + first, count - first);
    float lanes[VEC_WIDTH] = {0};
    for (int64_t i = 0; i < heft_min(count - first, VEC_WIDTH); i++)
        lanes[i] = from[(first + i) * step];
    return vec_load(lanes);
}

/* Neighbouring results, and what they are made from. */
typedef struct unit {
    const float *x;
    int64_t step; /* in the input, from one result's terms to the next one's */
    int64_t count;
    heft_walk *terms; /* at its start before and after */
    _Alignas(vec) float centres[COLUMN_WIDTH];
    _Alignas(vec) float totals[COLUMN_WIDTH];
} unit;

VEC_INLINE void fold_along_rows(fold_kind kind, unit *work)
{
    heft_walk *terms = work->terms;
    for (int64_t i = 0; i < work->count; i++) {
        vec centre = vec_broadcast(work->centres[i]);
        vec total = fold_start(kind);
        for (int64_t row = 0; row < terms->rows;) {
            vec part = fold_start(kind);
            for (int64_t end = heft_min(row + FOLD_BATCH, terms->rows); row < end; row++) {
                const float *x = work->x + i * work->step + terms->offsets[0];
                part = fold_join(kind, part, fold_row(kind, x, terms->length, centre));
                heft_walk_next(terms);
            }
            total = fold_join(kind, total, part);
        }
        work->totals[i] = fold_lanes(kind, total);
    }
}

/* Joins a batch into the totals, and starts the next. */
VEC_INLINE void end_batch(fold_kind kind, float *totals, vec *part)
{
    VEC_UNROLL
    for (int64_t k = 0; k < COLUMN_VECTORS; k++) {
        float *total = totals + k * VEC_WIDTH;
        vec_store(total, fold_join(kind, vec_load(total), part[k]));
        part[k] = fold_start(kind);
    }
}

VEC_INLINE void fold_down_columns(fold_kind kind, unit *work, int64_t step, int64_t count)
{
    heft_walk *terms = work->terms;
    vec part[COLUMN_VECTORS];
    VEC_UNROLL
    for (int64_t k = 0; k < COLUMN_VECTORS; k++) {
        part[k] = fold_start(kind);
        vec_store(work->totals + k * VEC_WIDTH, part[k]);
    }
    unsigned seen = 0;
    for (int64_t row = 0; row < terms->rows; row++, heft_walk_next(terms)) {
        for (int64_t i = 0; i < terms->length; i++) {
            const float *x = work->x + heft_walk_at(terms, 0, i);
            VEC_UNROLL
            for (int64_t k = 0; k < COLUMN_VECTORS; k++)
                part[k] = fold_in(kind, part[k], gather(x, k * VEC_WIDTH, step, count),
                                  vec_load(work->centres + k * VEC_WIDTH));
            if (++seen % FOLD_BATCH == 0)
                end_batch(kind, work->totals, part);
        }
    }
    end_batch(kind, work->totals, part);
}

VEC_INLINE void fold_unit_as(fold_kind kind, const reduction_plan *plan, unit *work)
{
    if (plan->along_rows)
        fold_along_rows(kind, work);
    else if (work->step == 1 && work->count == COLUMN_WIDTH)
        fold_down_columns(kind, work, 1, COLUMN_WIDTH);
    else
        fold_down_columns(kind, work, work->step, work->count);
}

static void fold_unit(fold_kind kind, const reduction_plan *plan, unit *work)
{
    if (kind == FOLD_SUM)
        fold_unit_as(FOLD_SUM, plan, work);
    else if (kind == FOLD_SQUARES)
        fold_unit_as(FOLD_SQUARES, plan, work);
    else if (kind == FOLD_MAXIMUM)
        fold_unit_as(FOLD_MAXIMUM, plan, work);
    else
        fold_unit_as(FOLD_MINIMUM, plan, work);
}

typedef struct job {
    const reduction_plan *plan;
    reduction what;
    int64_t units_per_row;
} job;

static void write_results(const job *all, unit *work, float *to, int64_t step)
{
    for (int64_t i = 0; i < work->count; i += VEC_WIDTH) {
        vec total = vec_load(work->totals + i);
        if (all->what.average)
            total /= (float)all->plan->terms;
        if (all->what.root)
            total = vec_sqrt(total);
        if (step == 1)
            vec_store_up_to(to + i, total, work->count - i);
        else
            vec_store(work->totals + i, total);
    }
    for (int64_t i = 0; step != 1 && i < work->count; i++)
        to[i * step] = work->totals[i];
}

static void run_units(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const job *all = argument;
    const reduction_plan *plan = all->plan;
    heft_walk kept = plan->kept;
    heft_walk terms = plan->folded;
    unit work = {.step = kept.steps[0], .terms = &terms};
    int64_t start = 0;
    if (first > 0) {
        heft_walk_seek(&kept, first / all->units_per_row);
        start = first % all->units_per_row * plan->width;
    }
    for (int64_t index = first; index < end; index++) {
        work.x = all->what.x + heft_walk_at(&kept, 0, start);
        work.count = heft_min(plan->width, kept.length - start);
        for (int64_t i = 0; all->what.centres && i < work.count; i++)
            work.centres[i] = all->what.centres[heft_walk_at(&kept, 1, start + i)];
        fold_unit(all->what.kind, plan, &work);
        write_results(all, &work, all->what.result + heft_walk_at(&kept, 1, start), kept.steps[1]);
        start += plan->width;
        if (start >= kept.length) {
            start = 0;
            heft_walk_next(&kept);
        }
    }
}

void HEFT_SIMD(run_reduction)(const reduction_plan *plan, heft_share share, reduction what)
{
    job all = {plan, what, heft_ceil_div(plan->kept.length, plan->width)};
    int64_t cost = heft_min(plan->width, plan->kept.length) * plan->terms / 2;
    HEFT_SIMD(for_ranges)(share, plan->kept.rows * all.units_per_row, cost, run_units, &all);
}
