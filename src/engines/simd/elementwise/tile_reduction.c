/* Array 0 of the tiling is the result, so an axis is reduced where that has no stride. Each tile is
 * folded in float, and tiles or batches of them are joined in double, which keeps a long sum
 * accurate. */
#include "engines/simd/elementwise/tile_reduction.h"

#include "engines/simd/reduce/fold.h"
#include "ops/fused/elementwise.h"
#include "ops/reduce/reduce.h"

enum {
    ENOUGH_PARTS = 64, /* for any threads, since the result must not depend on how many */
    FEWEST_PART_TILES = 8,
    FEWEST_PART_TERMS = 128, /* of each result, since one thread joins the parts */
    BATCH_LINES = 64         /* that are folded in float */
};

static bool is_reduced(const tiling *tiles, int axis)
{
    return tiles->arrays[0].strides[axis] == 0;
}

/* ---- Planning ---- */

/* Makes the tiles of a group follow each other, and returns how many a group has. */
static int64_t order_by_groups(tiling *tiles)
{
    int64_t group_tiles = 1;
    int place = 0;
    for (int axis = 0; axis < tiles->rank; axis++) {
        if (is_reduced(tiles, axis)) {
            tiles->order[place++] = (uint8_t)axis;
            group_tiles *= heft_ceil_div(tiles->dims[axis], tile_extent(tiles, axis));
        }
    }
    for (int axis = 0; axis < tiles->rank; axis++)
        if (!is_reduced(tiles, axis))
            tiles->order[place++] = (uint8_t)axis;
    return group_tiles;
}

/* Scratch has the interpreter's part, then each thread's terms and batch, and then the totals. */
static size_t terms_bytes(const tiling *tiles)
{
    return (size_t)heft_round_up(tiles->lines * tiles->length * (int64_t)sizeof(float),
                                 HEFT_ALIGNMENT);
}

static size_t totals_bytes(const tile_reduction *plan)
{
    return (size_t)heft_round_up(plan->block * (int64_t)sizeof(double), HEFT_ALIGNMENT);
}

size_t HEFT_SIMD(plan_tile_reduction)(tile_reduction *plan, tiling *tiles, const heft_site *site,
                                      const heft_array **arrays)
{
    const heft_call *call = &site->call;
    const tile_program *program = site->prepared.own;
    heft_array terms;
    unsigned axes = heft_fused_terms(call, &terms);
    heft_set_layout_like(&terms, call->inputs, call->input_count);
    heft_array result = heft_with_all_axes(call->outputs[0], terms.rank, axes);
    arrays[0] = &result;
    HEFT_SIMD(plan_tiles)(tiles, program, &terms, arrays);
    arrays[0] = call->outputs[0];

    int64_t group_tiles = order_by_groups(tiles);
    plan->terms = heft_array_count(&terms) / heft_array_count(&result);
    plan->how = heft_fused_reduction(call->node);
    plan->groups = tiles->count / group_tiles;
    int64_t wanted_parts = heft_ceil_div(ENOUGH_PARTS, plan->groups);
    wanted_parts = heft_clamp(plan->terms / FEWEST_PART_TERMS, 1, wanted_parts);
    plan->part_tiles = heft_max(heft_ceil_div(group_tiles, wanted_parts), FEWEST_PART_TILES);
    plan->parts = heft_ceil_div(group_tiles, plan->part_tiles);
    plan->block = (is_reduced(tiles, ALONG_LINES) ? 1 : tiles->length) *
                  (is_reduced(tiles, ACROSS_LINES) ? 1 : tiles->lines);

    size_t threads = (size_t)site->share.threads;
    size_t totals = plan->parts > 1 ? (size_t)(plan->groups * plan->parts) : threads;
    return threads * (HEFT_SIMD(tile_scratch_bytes)(tiles, program) + 2 * terms_bytes(tiles)) +
           totals * totals_bytes(plan);
}

/* ---- Folding ---- */

typedef struct reduction_job {
    const tile_reduction *plan;
    const tile_job *job;
    fold_kind kind;
    char *terms;
    char *totals;
} reduction_job;

VEC_INLINE double join_totals(fold_kind kind, double total, double x)
{
    if (kind == FOLD_MAXIMUM)
        return x > total || isnan(x) ? x : total;
    if (kind == FOLD_MINIMUM)
        return x < total || isnan(x) ? x : total;
    return total + x;
}

VEC_INLINE void join_vector(fold_kind kind, double *totals, dvec x)
{
    dvec total;
    memcpy(&total, totals, sizeof total);
    if (fold_of_totals(kind) == FOLD_SUM)
        total += x;
    else
        total = dvec_select((kind == FOLD_MAXIMUM ? x <= total : x >= total) | dvec_is_nan(total),
                            total, x);
    memcpy(totals, &total, sizeof total);
}

VEC_INLINE void fold_along_lines(fold_kind kind, const tile_cursor *cursor, const float *terms,
                                 double *totals)
{
    bool is_one_result = is_reduced(cursor->job->tiles, ACROSS_LINES);
    int64_t lines = is_one_result ? 1 : cursor->lines;
    int64_t length = is_one_result ? cursor->lines * cursor->length : cursor->length;
    for (int64_t line = 0; line < lines; line++) {
        vec lanes = fold_row(kind, terms + line * length, length, vec_zero());
        totals[line] = join_totals(kind, totals[line], fold_lanes(kind, lanes));
    }
}

/* The totals of the latest few lines, which are yet to be joined. */
typedef struct line_batch {
    float *totals;
    int64_t lines;
    bool is_last; /* the present tile ends its part */
} line_batch;

/* Folds `lines` lines of terms into one line of totals. */
VEC_INLINE void fold_across_lines(fold_kind kind, const float *terms, int64_t lines, int64_t length,
                                  line_batch *batch, double *totals)
{
    const bool starts = batch->lines == 0;
    const bool ends = batch->is_last || batch->lines + lines >= BATCH_LINES;
    float *pending = batch->totals;
    batch->lines = ends ? 0 : batch->lines + lines;
    for (int64_t i = 0; i < length; i += VEC_WIDTH) {
        vec lanes = starts ? fold_start(kind) : vec_load(pending + i);
        for (int64_t line = 0; line < lines; line++)
            lanes = fold_in(kind, lanes, vec_load_up_to(terms + line * length + i, length - i),
                            vec_zero());
        if (!ends) {
            vec_store(pending + i, lanes);
        } else if (length - i >= VEC_WIDTH) {
            join_vector(kind, totals + i, dvec_from_lower(lanes));
            join_vector(kind, totals + i + DVEC_WIDTH, dvec_from_upper(lanes));
        } else {
            for (int k = 0; k < length - i; k++)
                totals[i + k] = join_totals(kind, totals[i + k], lanes[k]);
        }
    }
}

VEC_INLINE void fold_tile_as(fold_kind kind, const tile_cursor *cursor, const float *terms,
                             line_batch *batch, double *totals)
{
    const tiling *tiles = cursor->job->tiles;
    if (is_reduced(tiles, ALONG_LINES)) {
        fold_along_lines(kind, cursor, terms, totals);
        return;
    }
    int64_t lines = is_reduced(tiles, ACROSS_LINES) ? cursor->lines : 1;
    fold_across_lines(kind, terms, lines, cursor->lines / lines * cursor->length, batch, totals);
}

static void fold_tile(fold_kind kind, const tile_cursor *cursor, const float *terms,
                      line_batch *batch, double *totals)
{
    if (kind == FOLD_SUM)
        fold_tile_as(FOLD_SUM, cursor, terms, batch, totals);
    else if (kind == FOLD_SQUARES)
        fold_tile_as(FOLD_SQUARES, cursor, terms, batch, totals);
    else if (kind == FOLD_MAXIMUM)
        fold_tile_as(FOLD_MAXIMUM, cursor, terms, batch, totals);
    else
        fold_tile_as(FOLD_MINIMUM, cursor, terms, batch, totals);
}

/* `position` is that of any tile of the group. */
static void write_results(const reduction_job *self, const int64_t *position, const double *totals)
{
    const tiling *tiles = self->job->tiles;
    const int64_t *strides = tiles->arrays[0].strides;
    int64_t extents[] = {1, 1};
    for (int axis = ALONG_LINES; axis <= ACROSS_LINES; axis++)
        if (!is_reduced(tiles, axis))
            extents[axis] = heft_min(tile_extent(tiles, axis), tiles->dims[axis] - position[axis]);
    heft_result_kind result = self->plan->how->result;
    char *first = self->job->data[0] + tile_offset(tiles, 0, position);
    for (int64_t line = 0; line < extents[ACROSS_LINES]; line++) {
        for (int64_t i = 0; i < extents[ALONG_LINES]; i++) {
            double total = *totals++;
            if (result == HEFT_RESULT_MEAN)
                total /= (double)self->plan->terms;
            float *to = (float *)(first + line * strides[ACROSS_LINES] + i * strides[ALONG_LINES]);
            if (result == HEFT_RESULT_LOGARITHM)
                total = log(total);
            *to = (float)(result == HEFT_RESULT_ROOT ? sqrt(total) : total);
        }
    }
}

static double *totals_at(const reduction_job *self, int64_t index)
{
    return (double *)(self->totals + (size_t)index * totals_bytes(self->plan));
}

static int64_t first_tile_of(const reduction_job *self, int64_t part)
{
    const tile_reduction *plan = self->plan;
    int64_t group_tiles = self->job->tiles->count / plan->groups;
    return part / plan->parts * group_tiles + part % plan->parts * plan->part_tiles;
}

static void fold_parts(const void *argument, int64_t first, int64_t end, int worker)
{
    const reduction_job *self = argument;
    const tile_reduction *plan = self->plan;
    const tiling *tiles = self->job->tiles;
    float *terms = (float *)(self->terms + (size_t)worker * 2 * terms_bytes(tiles));
    line_batch batch = {terms + terms_bytes(tiles) / sizeof(float)};
    const int64_t first_tile = first_tile_of(self, first);
    tile_cursor cursor;
    HEFT_SIMD(start_cursor)(&cursor, self->job, first_tile, worker);
    for (int64_t part = first, tile = first_tile; part < end; part++) {
        double *totals = totals_at(self, plan->parts > 1 ? part : worker);
        for (int64_t i = 0; i < plan->block; i++)
            totals[i] = fold_start(self->kind)[0];
        for (int64_t last = first_tile_of(self, part + 1); tile < last; tile++) {
            if (tile > first_tile)
                next_tile(tiles, cursor.position);
            HEFT_SIMD(enter_tile)(&cursor);
            cursor.slots[0] = (patch_operand){(char *)terms, sizeof(float),
                                              cursor.length * (int64_t)sizeof(float)};
            HEFT_SIMD(compute_tile)(&cursor);
            batch.is_last = tile + 1 == last;
            fold_tile(self->kind, &cursor, terms, &batch, totals);
        }
        if (plan->parts == 1)
            write_results(self, cursor.position, totals);
    }
}

static void join_parts(const reduction_job *self, int64_t group)
{
    const tile_reduction *plan = self->plan;
    double *totals = totals_at(self, group * plan->parts);
    for (int64_t part = 1; part < plan->parts; part++) {
        const double *more = totals_at(self, group * plan->parts + part);
        for (int64_t i = 0; i < plan->block; i++)
            totals[i] = join_totals(self->kind, totals[i], more[i]);
    }
    int64_t position[TILING_AXES];
    HEFT_SIMD(seek_tile)(self->job->tiles, first_tile_of(self, group * plan->parts), position);
    write_results(self, position, totals);
}

static fold_kind kind_of(const heft_reduction *how)
{
    if (how->join == HEFT_JOIN_SUM)
        return how->term == HEFT_TERM_SQUARE ? FOLD_SQUARES : FOLD_SUM;
    return how->join == HEFT_JOIN_MAXIMUM ? FOLD_MAXIMUM : FOLD_MINIMUM;
}

void HEFT_SIMD(run_tile_reduction)(const tile_reduction *plan, const tile_job *job,
                                   heft_share share)
{
    size_t threads = (size_t)share.threads;
    reduction_job self = {plan, job, kind_of(plan->how)};
    self.terms = job->scratch + threads * HEFT_SIMD(tile_scratch_bytes)(job->tiles, job->program);
    self.totals = self.terms + threads * 2 * terms_bytes(job->tiles);
    int64_t parts = plan->groups * plan->parts;
    int64_t cost = (tile_cost(job) + job->tiles->lines * job->tiles->length) *
                   heft_ceil_div(job->tiles->count, parts);
    heft_parallel_ranges(share, parts, cost, fold_parts, &self);
    for (int64_t group = 0; plan->parts > 1 && group < plan->groups; group++)
        join_parts(&self, group);
}
