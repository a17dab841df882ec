#include "ops/movement/indices.h"

#include <stdatomic.h>

#include "graph/walk.h"
#include "ops/movement/movement.h"

enum {
    INDEX_COST = 6,     /* of following one, against copying a float */
    LEAST_COLUMNS = 32, /* that a thread takes, so that few lines of the cache are shared */
};

/* Only the calling thread may set the error, so it looks again for what another has found. */
static heft_status reject_first(const heft_call *call, const heft_array *indices, int depth,
                                const int64_t *lengths)
{
    int64_t count = heft_array_count(indices);
    for (int64_t i = 0; i < count; i++) {
        int64_t index = heft_get_int(indices, i);
        if (!heft_resolve_index(&index, lengths[i % depth]))
            return heft_reject_index(call, index, lengths[i % depth]);
    }
    return heft_reject(call, "the indices changed during the run");
}

/* ---- Points ---- */

typedef struct points {
    const heft_array *indices;
    int depth;
    const int64_t *lengths;
    int64_t *positions;
    atomic_bool *failed;
} points;

HEFT_SPECIALIZED bool locate(points job, heft_type type, int depth, int64_t first, int64_t end)
{
    const void *data = job.indices->data;
    for (int64_t i = first; i < end; i++) {
        int64_t position = 0;
        for (int axis = 0; axis < depth; axis++) {
            int64_t at = i * depth + axis;
            int64_t index =
                type == HEFT_INT32 ? ((const int32_t *)data)[at] : heft_load_int(type, data, at);
            if (!heft_resolve_index(&index, job.lengths[axis]))
                return false;
            position = position * job.lengths[axis] + index;
        }
        job.positions[i] = position;
    }
    return true;
}

static void locate_range(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const points *job = argument;
    heft_type type = job->indices->type;
    bool is_valid;
    if (type == HEFT_INT64 && job->depth == 1)
        is_valid = locate(*job, HEFT_INT64, 1, first, end);
    else if (type == HEFT_INT64)
        is_valid = locate(*job, HEFT_INT64, job->depth, first, end);
    else if (type == HEFT_INT32 && job->depth == 1)
        is_valid = locate(*job, HEFT_INT32, 1, first, end);
    else
        is_valid = locate(*job, type, job->depth, first, end);
    if (!is_valid)
        atomic_store(job->failed, true);
}

heft_status heft_locate_points(const heft_call *call, const heft_array *indices, int64_t count,
                               int depth, const int64_t *lengths, int64_t **positions)
{
    *positions = heft_scratch_data(call, count, sizeof **positions);
    if (!*positions)
        return HEFT_OUT_OF_MEMORY;
    atomic_bool failed = false;
    points job = {indices, depth, lengths, *positions, &failed};
    heft_parallel_ranges(call->share, count, 2 * (int64_t)depth, locate_range, &job);
    return failed ? reject_first(call, indices, depth, lengths) : HEFT_OK;
}

/* ---- Elements ---- */

heft_status heft_check_element_indices(const heft_call *call, int64_t axis)
{
    const heft_array *x = call->inputs[0];
    const heft_array *indices = call->inputs[1];
    int indexed;
    HEFT_TRY(heft_check_axis(call, axis, x->rank, &indexed));
    HEFT_TRY(heft_expect_rank(call, 1, x->rank, x->rank));
    for (int other = 0; other < x->rank; other++)
        if (other != indexed && indices->dims[other] > x->dims[other])
            return heft_reject(call, "indices of shape %s exceed data of shape %s along axis %d",
                               heft_shape_text(indices).text, heft_shape_text(x).text, other);
    return HEFT_OK;
}

typedef struct elements {
    heft_array indices; /* dense int64 */
    heft_array origins; /* the data at index 0, in the shape of the indices */
    heft_index_row row; /* what all rows have in common */
    int cut;            /* the axis that threads share */
    int64_t unit;       /* of positions along it */
    heft_index_row_body *body;
    const void *argument;
    atomic_bool *failed;
} elements;

static void walk_part(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const elements *job = argument;
    heft_array indices = job->indices;
    heft_array origins = job->origins;
    int64_t start = first * job->unit;
    indices.dims[job->cut] = heft_min(end * job->unit, indices.dims[job->cut]) - start;
    origins.dims[job->cut] = indices.dims[job->cut];

    heft_walk walk;
    heft_walk_start(&walk, &indices, 2, (const heft_array *[]){&indices, &origins});
    heft_index_row row = job->row;
    row.step = walk.steps[1];
    row.count = walk.steps[0] == 1 ? walk.length : 1;
    for (int64_t left = walk.rows; left > 0; left--, heft_walk_next(&walk)) {
        for (int64_t i = 0; i < walk.length; i += row.count) {
            row.first = start * indices.strides[job->cut] + heft_walk_at(&walk, 0, i);
            row.base = start * origins.strides[job->cut] + heft_walk_at(&walk, 1, i);
            row.indices = (const int64_t *)indices.data + row.first;
            if (!job->body(job->argument, row)) {
                atomic_store(job->failed, true);
                return;
            }
        }
    }
}

/* The outermost axis that is long enough to share, or else the longest. */
static void choose_cut(elements *job, int barred, int threads)
{
    const heft_array *indices = &job->indices;
    int64_t most = 1;
    job->cut = 0;
    job->unit = indices->dims[0];
    for (int axis = 0; axis < indices->rank && most < 2 * (int64_t)threads; axis++) {
        int64_t unit = heft_ceil_div(LEAST_COLUMNS, indices->strides[axis]);
        if (axis != barred && indices->dims[axis] / unit > most) {
            most = indices->dims[axis] / unit;
            job->cut = axis;
            job->unit = unit;
        }
    }
}

heft_status heft_for_index_rows(const heft_call *call, int64_t axis, bool writes,
                                heft_index_row_body *body, const void *argument)
{
    const heft_array *x = call->inputs[0];
    const heft_array *given = call->inputs[1];
    int64_t count = heft_array_count(given);
    int indexed;
    HEFT_TRY(heft_check_axis(call, axis, x->rank, &indexed));
    if (count == 0)
        return HEFT_OK;
    const int64_t *length = &x->dims[indexed];
    int64_t *wide = given->data;
    if (given->type != HEFT_INT64)
        HEFT_TRY(heft_locate_points(call, given, count, 1, length, &wide));

    atomic_bool failed = false;
    elements job = {.body = body, .argument = argument, .failed = &failed};
    job.indices = heft_array_make(HEFT_INT64, given->rank, given->dims, wide);
    job.origins = heft_array_make(x->type, x->rank, x->dims, NULL);
    job.row = (heft_index_row){.stride = job.origins.strides[indexed], .length = *length};
    job.origins.strides[indexed] = 0;
    heft_set_shape(&job.origins, given->rank, given->dims);
    choose_cut(&job, writes ? indexed : -1, call->share.threads);

    int64_t units = heft_ceil_div(given->dims[job.cut], job.unit);
    heft_parallel_ranges(call->share, units, INDEX_COST * (count / units), walk_part, &job);
    return failed ? reject_first(call, given, 1, length) : HEFT_OK;
}
