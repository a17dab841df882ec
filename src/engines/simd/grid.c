#include "engines/simd/grid.h"

enum {
    TRANSPOSED_SIDE = 64
};

void HEFT_SIMD(walk_in_memory_order)(heft_walk *walk, int count, const heft_array *const *arrays)
{
    const heft_array *shape = arrays[0];
    if (heft_is_dense(shape)) {
        heft_walk_start(walk, shape, count, arrays);
        return;
    }
    int order[HEFT_MAX_RANK];
    heft_axis_order(shape, order);
    heft_array ordered[HEFT_WALK_ARRAYS];
    const heft_array *pointers[HEFT_WALK_ARRAYS];
    for (int i = 0; i < count; i++) {
        pointers[i] = &ordered[i];
        ordered[i].rank = shape->rank;
        for (int axis = 0; axis < shape->rank; axis++) {
            ordered[i].dims[axis] = shape->dims[order[axis]];
            ordered[i].strides[axis] = heft_broadcast_stride(arrays[i], shape->rank, order[axis]);
        }
    }
    heft_walk_start(walk, ordered, count, pointers);
}

/* Makes an outer axis the walk's row, in place of the present one. */
static void take_as_row(heft_walk *walk, int axis)
{
    walk->length = walk->dims[axis];
    walk->rows /= walk->length;
    memcpy(walk->steps, walk->strides[axis], sizeof walk->steps);
    for (walk->rank--; axis < walk->rank; axis++) {
        walk->dims[axis] = walk->dims[axis + 1];
        memcpy(walk->strides[axis], walk->strides[axis + 1], sizeof walk->strides[axis]);
    }
}

/* An outer axis along which an input is contiguous, though its rows are not; or -1. */
static int axis_to_transpose(const heft_walk *walk)
{
    for (int i = 1; i < walk->array_count && walk->steps[0] == 1; i++) {
        bool scattered = walk->steps[i] != 0 && walk->steps[i] != 1;
        for (int axis = 0; scattered && axis < walk->rank; axis++)
            if (walk->strides[axis][i] == 1)
                return axis;
    }
    return -1;
}

static void size_patches(grid *plan, bool transposes)
{
    patch *whole = &plan->whole;
    int64_t lines = plan->planes.length;
    whole->lines = lines;
    whole->length = plan->length;
    plan->across = 1;
    plan->down = 1;
    if (lines * plan->length > PATCH_ELEMENTS) {
        int64_t fewest_lines = transposes ? heft_min(lines, TRANSPOSED_SIDE) : 1;
        int64_t longest = heft_round_up(PATCH_ELEMENTS / fewest_lines, VEC_WIDTH);
        whole->length = heft_min(plan->length, longest);
        int64_t most_lines = heft_max(PATCH_ELEMENTS / whole->length, 1);
        whole->lines = heft_min(lines, heft_round_up(most_lines, transposes ? VEC_WIDTH : 1));
        plan->across = heft_ceil_div(plan->length, whole->length);
        plan->down = heft_ceil_div(lines, whole->lines);
    }
    plan->count = plan->planes.rows * plan->down * plan->across;
}

void HEFT_SIMD(plan_grid)(grid *plan, int count, const heft_array *const *arrays)
{
    heft_walk *walk = &plan->planes;
    patch_operand *operands = plan->whole.operands;
    HEFT_SIMD(walk_in_memory_order)(walk, count, arrays);
    plan->length = walk->length;
    for (int i = 0; i < count; i++) {
        plan->sizes[i] = (int64_t)heft_element_size(arrays[i]);
        operands[i].step = walk->steps[i] * plan->sizes[i];
    }

    int axis = axis_to_transpose(walk);
    if (walk->rank > 0)
        take_as_row(walk, axis >= 0 ? axis : 0);
    else
        walk->length = 1;
    for (int i = 0; i < count; i++)
        operands[i].stride = walk->length > 1 ? walk->steps[i] * plan->sizes[i] : 0;
    size_patches(plan, axis >= 0);
}

typedef struct job {
    const grid *plan;
    void *const *data;
    patch_body *body;
    const void *argument;
} job;

static void run_patch(const job *work, const heft_walk *plane, int64_t down, int64_t across,
                      int worker)
{
    const grid *plan = work->plan;
    patch part = plan->whole;
    int64_t line = down * part.lines;
    int64_t start = across * part.length;
    part.lines = heft_min(part.lines, plane->length - line);
    part.length = heft_min(part.length, plan->length - start);
    for (int i = 0; i < plane->array_count; i++) {
        patch_operand *operand = &part.operands[i];
        int64_t within = line * operand->stride + start * operand->step;
        operand->data = (char *)work->data[i] + (plane->offsets[i] * plan->sizes[i] + within);
    }
    work->body(&part, work->argument, worker);
}

static void run_patches(const void *argument, int64_t first, int64_t end, int worker)
{
    const job *work = argument;
    const grid *plan = work->plan;
    heft_walk plane = plan->planes;
    int64_t across = 0;
    int64_t down = 0;
    if (first > 0) {
        across = first % plan->across;
        down = first / plan->across % plan->down;
        heft_walk_seek(&plane, first / plan->across / plan->down);
    }
    for (int64_t index = first; index < end; index++) {
        run_patch(work, &plane, down, across, worker);
        if (++across < plan->across)
            continue;
        across = 0;
        if (++down < plan->down)
            continue;
        down = 0;
        heft_walk_next(&plane);
    }
}

void HEFT_SIMD(for_patches)(heft_share share, const grid *plan, void *const *data, int64_t cost,
                            patch_body *body, const void *argument)
{
    job work = {plan, data, body, argument};
    if (plan->count == 1) {
        run_patch(&work, &plan->planes, 0, 0, 0);
        return;
    }
    int64_t each = cost * plan->length * plan->planes.length / (plan->across * plan->down);
    heft_parallel_ranges(share, plan->count, each, run_patches, &work);
}
