#include "engines/simd/reduce/reduction.h"

#include <assert.h>

#include "engines/simd/elementwise/halves.h"

enum {
    FEW_TERMS = 4,          /* not worth folding a vector's lanes for */
    LINE_UNIT = 1 << 14,    /* the elements in a unit of work along lines */
    COLUMN_UNIT = 1 << 16,  /* and down columns, where narrow strips would be slow to read */
    STAGED_ELEMENTS = 2048, /* that are gathered at a time */
    JOINED_TOGETHER = 32    /* parts */
};

void HEFT_SIMD(plan_reduction)(reduction_plan *plan, const heft_array *result, const heft_array *x,
                               unsigned axes, heft_type total_type)
{
    assert(heft_array_count(x) > 0 && result->rank == x->rank);
    heft_array kept = *x;
    heft_array folded = *x;
    for (int axis = 0; axis < x->rank; axis++)
        (heft_has_bit(axes, axis) ? &kept : &folded)->dims[axis] = 1;
    HEFT_SIMD(walk_in_memory_order)(&plan->kept, 2, (const heft_array *[]){&kept, result});
    HEFT_SIMD(walk_in_memory_order)(&plan->folded, 1, (const heft_array *[]){&folded});
    plan->type = x->type;
    plan->total_type = total_type;
    plan->terms = heft_array_count(&folded);
    plan->along_lines =
        plan->kept.length == 1 || (plan->folded.steps[0] == 1 && plan->folded.length > FEW_TERMS);

    int64_t most_terms =
        plan->along_lines ? heft_min(LINE_UNIT, FOLD_BATCH * plan->folded.length) : FOLD_BATCH;
    plan->parts = heft_ceil_div(plan->terms, most_terms);
    plan->part_terms = heft_min(plan->terms, most_terms);
    int64_t width = plan->along_lines ? LINE_UNIT / plan->part_terms
                                      : heft_round_up(COLUMN_UNIT / plan->part_terms, sizeof(vec));
    plan->width = heft_min(heft_min(width, MOST_COLUMNS), plan->kept.length);
    plan->strips = heft_ceil_div(plan->kept.length, plan->width);

    int64_t totals =
        plan->parts > 1 ? plan->kept.rows * plan->strips * plan->width * plan->parts : 0;
    plan->scratch_bytes = (size_t)totals * heft_type_size(total_type);
}

typedef struct job {
    const reduction_plan *plan;
    reduction what;
    const typed_loops *input; /* the loops for each type */
    const typed_loops *total;
} job;

/* A list with an element of any type for each result of a strip. */
typedef struct strip_list {
    _Alignas(vec) unsigned char bytes[MOST_COLUMNS * sizeof(double)];
} strip_list;

/* The strip that a thread is at. */
typedef struct strip {
    int64_t index;
    heft_walk kept;
    int64_t start; /* in the walk's row */
    int64_t count;
    const void *centres; /* NULL, or the list below */
    strip_list centre_list;
    strip_list totals;
} strip;

static void enter_strip(const job *all, strip *here)
{
    here->count = heft_min(all->plan->width, here->kept.length - here->start);
    here->centres = all->what.centres ? &here->centre_list : NULL;
    if (!here->centres)
        return;
    const void *first =
        element_at(all->total, all->what.centres, heft_walk_at(&here->kept, 1, here->start));
    all->total->gather(&here->centre_list, first, here->kept.steps[1], here->count);
}

static void seek_strip(const job *all, strip *here, int64_t index)
{
    here->index = index;
    here->kept = all->plan->kept;
    here->start = 0;
    if (index > 0) {
        heft_walk_seek(&here->kept, index / all->plan->strips);
        here->start = index % all->plan->strips * all->plan->width;
    }
}

static void next_strip(const job *all, strip *here)
{
    here->index++;
    here->start += all->plan->width;
    if (here->start >= here->kept.length) {
        here->start = 0;
        heft_walk_next(&here->kept);
    }
}

/* ---- Folding ---- */

/* Folds a block whose lines have gaps, or whose type is not that of the totals, by copying it a
 * piece at a time. */
static void fold_staged(const job *all, strip *here, line_block x, int64_t step)
{
    const reduction_plan *plan = all->plan;
    gather_loop *gather = all->input->gather;
    if (plan->type == HEFT_FLOAT16)
        gather = all->input->gather_f32;
    else if (plan->total_type != plan->type)
        gather = plan->total_type == HEFT_FLOAT64 ? all->input->gather_f64 : all->input->gather_i64;
    fold_loop *fold = plan->along_lines ? all->total->fold_lines : all->total->fold_columns;

    _Alignas(vec) unsigned char stage[STAGED_ELEMENTS * sizeof(double)];
    for (int64_t start = 0; start < x.length; start += STAGED_ELEMENTS) {
        int64_t length = heft_min(STAGED_ELEMENTS, x.length - start);
        int64_t together = STAGED_ELEMENTS / length;
        together -= together > VEC_WIDTH ? together % VEC_WIDTH : 0; /* as short lines are joined */
        for (int64_t line = 0; line < x.lines; line += together) {
            line_block piece = {stage, heft_min(together, x.lines - line), length, length};
            const int64_t joined = x.stride == length * step ? piece.lines : 1;
            for (int64_t k = 0; k < piece.lines; k += joined)
                gather(element_at(all->total, stage, k * length),
                       element_at(all->input, x.data, (line + k) * x.stride + start * step), step,
                       joined * length);
            int64_t first = plan->along_lines ? line : 0;
            fold(all->what.kind, &piece,
                 here->centres ? element_at(all->total, here->centres, first) : NULL,
                 element_at(all->total, &here->totals, first));
        }
    }
}

/* Takes in `count` terms of each result, from one row of the folded axes. */
static void fold_terms(const job *all, strip *here, const void *x, int64_t count)
{
    const reduction_plan *plan = all->plan;
    int64_t term_step = plan->folded.steps[0];
    int64_t result_step = plan->kept.steps[0];
    line_block block = plan->along_lines ? (line_block){x, here->count, count, result_step}
                                         : (line_block){x, count, here->count, term_step};
    int64_t step = plan->along_lines ? term_step : result_step;
    if (step != 1 || plan->total_type != plan->type)
        fold_staged(all, here, block, step);
    else if (plan->along_lines)
        all->total->fold_lines(all->what.kind, &block, here->centres, &here->totals);
    else
        all->total->fold_columns(all->what.kind, &block, here->centres, &here->totals);
}

static void fold_part(const job *all, strip *here, heft_walk *terms, int64_t part)
{
    const reduction_plan *plan = all->plan;
    int64_t first = part * plan->part_terms;
    int64_t left = heft_min(plan->part_terms, plan->terms - first);
    int64_t start = 0;
    if (part > 0) {
        heft_walk_seek(terms, first / terms->length);
        start = first % terms->length;
    }
    int64_t origin = heft_walk_at(&here->kept, 0, here->start);
    all->total->start_totals(all->what.kind, &here->totals, here->count);
    for (; left > 0; start = 0, heft_walk_next(terms)) {
        int64_t count = heft_min(left, terms->length - start);
        int64_t offset = origin + heft_walk_at(terms, 0, start);
        fold_terms(all, here, element_at(all->input, all->what.x, offset), count);
        left -= count;
    }
}

static void write_results(const job *all, strip *here)
{
    const reduction *what = &all->what;
    const heft_type total_type = all->plan->total_type;
    const void *peaks = what->kind == FOLD_EXPONENTIALS ? here->centres : NULL;
    all->total->finish_totals(what->finish, all->plan->terms, peaks, &here->totals, here->count);

    int64_t at = heft_walk_at(&here->kept, 1, here->start);
    int64_t step = here->kept.steps[1];
    if (what->result_type == total_type) {
        all->total->scatter(element_at(all->total, what->result, at), step, &here->totals,
                            here->count);
    } else if (what->result_type == HEFT_FLOAT16) {
        const float *totals = (const float *)here->totals.bytes;
        const int64_t run = step == 1 ? here->count : 1;
        for (int64_t i = 0; i < here->count; i += run)
            HEFT_SIMD(floats_to_halves)(totals + i, (uint16_t *)what->result + at + i * step, run);
    } else if (total_type == HEFT_FLOAT64) {
        const double *totals = (const double *)here->totals.bytes;
        for (int64_t i = 0; i < here->count; i++)
            heft_store_real(what->result_type, what->result, at + i * step, totals[i]);
    } else {
        const int64_t *totals = (const int64_t *)here->totals.bytes;
        for (int64_t i = 0; i < here->count; i++)
            heft_store_int(what->result_type, what->result, at + i * step, totals[i]);
    }
}

/* Where the totals of one part of a strip are kept. */
static void *part_totals(const job *all, const strip *here, int64_t part)
{
    const reduction_plan *plan = all->plan;
    return element_at(all->total, all->what.scratch,
                      (here->index * plan->parts + part) * plan->width);
}

/* The units are the parts of each strip in turn. */
static void fold_units(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const job *all = argument;
    const int64_t parts = all->plan->parts;
    heft_walk terms = all->plan->folded;
    strip here;
    seek_strip(all, &here, first / parts);
    for (int64_t unit = first, part = first % parts; unit < end; unit++) {
        enter_strip(all, &here);
        fold_part(all, &here, &terms, part);
        if (parts == 1)
            write_results(all, &here);
        else
            all->total->scatter(part_totals(all, &here, part), 1, &here.totals, here.count);
        if (++part == parts) {
            part = 0;
            next_strip(all, &here);
        }
    }
}

/* Joins the parts as a tree, in place. */
static void join_parts(const job *all, strip *here)
{
    const fold_kind kind = fold_of_totals(all->what.kind);
    const int64_t parts = all->plan->parts;
    for (int64_t gap = 1; gap < parts; gap *= JOINED_TOGETHER) {
        for (int64_t part = 0; part < parts; part += gap * JOINED_TOGETHER) {
            void *totals = part_totals(all, here, part);
            int64_t lines = heft_min(JOINED_TOGETHER, heft_ceil_div(parts - part, gap));
            line_block block = {totals, lines, here->count, gap * all->plan->width};
            all->total->start_totals(kind, &here->totals, here->count);
            all->total->fold_columns(kind, &block, NULL, &here->totals);
            all->total->scatter(totals, 1, &here->totals, here->count);
        }
    }
}

static void join_strips(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const job *all = argument;
    strip here;
    for (seek_strip(all, &here, first); here.index < end; next_strip(all, &here)) {
        enter_strip(all, &here);
        join_parts(all, &here);
        write_results(all, &here);
    }
}

void HEFT_SIMD(run_reduction)(const reduction_plan *plan, heft_share share, reduction what)
{
    job all = {plan, what, loops_for(plan->type), loops_for(plan->total_type)};
    int64_t strips = plan->kept.rows * plan->strips;
    int64_t cost = plan->width * (plan->part_terms + 16) * all.total->size / 8;
    if (what.kind == FOLD_EXPONENTIALS)
        cost *= 4;
    heft_parallel_ranges(share, strips * plan->parts, cost, fold_units, &all);
    if (plan->parts > 1)
        heft_parallel_ranges(share, strips, plan->width * plan->parts + 64, join_strips, &all);
}
