/* NonMaxSuppression. Each class of each image is a row of the scores, and is a thread's work. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "ops/families.h"
#include "ops/vision/box_set.h"

enum {
    INPUT_BOXES,
    INPUT_SCORES,
    INPUT_LIMIT,
    INPUT_OVERLAP,
    INPUT_THRESHOLD
};

typedef struct suppression_params {
    bool centred; /* a box is its centre and size, not two corners */
} suppression_params;

static heft_status parse(const heft_node *node, void *memory, heft_error *error)
{
    (void)error;
    ((suppression_params *)memory)->centred = heft_attr_int(node, "center_point_box", 0) != 0;
    return HEFT_OK;
}

/* A score and the index of its box, in one number. The better candidate has the larger. */
typedef uint64_t candidate;

static candidate make_candidate(float score, int64_t index)
{
    const uint32_t sign = 1U << 31;
    float signless_zero = score + 0.0F;
    uint32_t bits;
    memcpy(&bits, &signless_zero, sizeof bits);
    uint32_t rank = bits & sign ? ~bits : bits | sign;
    return (candidate)(isnan(score) ? 0 : rank) << 32 | ~(uint32_t)index;
}

static uint32_t index_of(candidate of)
{
    return ~(uint32_t)of;
}

/* Puts `moved` at or below the hole at `top`. Taking the hole to the bottom first leaves no branch
 * that is hard to predict. The heap has a zero after its end. */
static void sift_down(candidate *heap, int64_t count, int64_t top, candidate moved)
{
    int64_t hole = top;
    for (int64_t child = 2 * hole + 1; child < count; child = 2 * hole + 1) {
        child += heap[child + 1] > heap[child];
        heap[hole] = heap[child];
        hole = child;
    }
    for (; hole > top && heap[(hole - 1) / 2] < moved; hole = (hole - 1) / 2)
        heap[hole] = heap[(hole - 1) / 2];
    heap[hole] = moved;
}

/* `count` is what the heap is left with. */
static candidate pop(candidate *heap, int64_t count)
{
    candidate best = heap[0];
    candidate last = heap[count];
    heap[count] = 0;
    sift_down(heap, count, 0, last);
    return best;
}

typedef struct selection {
    const float *coordinates;
    const float *scores;
    bool centred;
    bool has_threshold;
    float threshold;
    float most_overlap;
    int64_t classes;
    int64_t boxes;    /* in each image */
    int64_t limit;    /* for each row */
    uint32_t *chosen; /* room for `limit` boxes in each row */
    int64_t *counts;  /* how many each row has */
    char *memory;     /* for each thread, a heap and then a set of boxes */
    size_t heap_bytes;
    size_t thread_bytes;
} selection;

static heft_box read_box(const selection *self, int64_t image, int64_t index)
{
    const float *numbers = self->coordinates + 4 * (image * self->boxes + index);
    heft_box result;
    for (int axis = 0; axis < 2; axis++) {
        float a = numbers[axis];
        float b = numbers[2 + axis];
        float smaller = a < b ? a : b;
        float larger = a > b ? a : b;
        result.low[axis] = self->centred ? a - b / 2 : smaller;
        result.high[axis] = self->centred ? a + b / 2 : larger;
    }
    return result;
}

enum {
    SCORE_BLOCK = 16
};

static bool any_above(const float *scores, float threshold)
{
    int above = 0;
    for (int i = 0; i < SCORE_BLOCK; i++)
        above += scores[i] > threshold;
    return above > 0;
}

/* Returns how many there are. The list needs room for one more. */
static int64_t list_candidates(const selection *self, int64_t row, candidate *list)
{
    const float *scores = self->scores + row * self->boxes;
    const bool takes_all = !self->has_threshold;
    int64_t count = 0;
    for (int64_t start = 0; start < self->boxes; start += SCORE_BLOCK) {
        int64_t end = heft_min(start + SCORE_BLOCK, self->boxes);
        if (!takes_all && end - start == SCORE_BLOCK && !any_above(scores + start, self->threshold))
            continue;
        for (int64_t i = start; i < end; i++) {
            list[count] = (candidate)i;
            count += takes_all | (scores[i] > self->threshold);
        }
    }
    for (int64_t i = 0; i < count; i++)
        list[i] = make_candidate(scores[list[i]], (int64_t)list[i]);
    return count;
}

static heft_box bounds_of(const selection *self, int64_t image, const candidate *list,
                          int64_t count)
{
    heft_box bounds = {{INFINITY, INFINITY}, {-INFINITY, -INFINITY}};
    for (int64_t i = 0; i < count; i++) {
        heft_box next = read_box(self, image, index_of(list[i]));
        for (int axis = 0; axis < 2; axis++) {
            bounds.low[axis] =
                next.low[axis] < bounds.low[axis] ? next.low[axis] : bounds.low[axis];
            bounds.high[axis] =
                next.high[axis] > bounds.high[axis] ? next.high[axis] : bounds.high[axis];
        }
    }
    return bounds;
}

/* A heap, because the limit is usually reached long before the candidates run out. */
static int64_t select_in_row(const selection *self, int64_t row, char *memory)
{
    int64_t image = row / self->classes;
    candidate *heap = (candidate *)memory;
    int64_t waiting = list_candidates(self, row, heap);
    const int64_t capacity = heft_min(self->limit, waiting);
    const heft_box bounds =
        heft_box_set_has_strips(capacity) ? bounds_of(self, image, heap, waiting) : (heft_box){{0}};
    heft_box_set kept;
    heft_box_set_start(&kept, capacity, bounds, memory + self->heap_bytes);
    heap[waiting] = 0;
    for (int64_t i = waiting / 2 - 1; i >= 0; i--)
        sift_down(heap, waiting, i, heap[i]);

    int64_t count = 0;
    while (waiting > 0 && count < self->limit) {
        uint32_t index = index_of(pop(heap, --waiting));
        heft_box next = read_box(self, image, index);
        if (!heft_box_set_overlaps(&kept, &next, self->most_overlap)) {
            heft_box_set_add(&kept, &next);
            self->chosen[row * self->limit + count++] = index;
        }
    }
    return count;
}

static void select_in_rows(const void *argument, int64_t first, int64_t end, int worker)
{
    const selection *self = argument;
    for (int64_t row = first; row < end; row++)
        self->counts[row] =
            select_in_row(self, row, self->memory + (size_t)worker * self->thread_bytes);
}

static heft_status check_inputs(const heft_call *call)
{
    const heft_array *scores = call->inputs[INPUT_SCORES];
    HEFT_TRY(heft_expect_rank(call, INPUT_SCORES, 3, 3));
    HEFT_TRY(
        heft_expect_shape(call, INPUT_BOXES, 3, (int64_t[]){scores->dims[0], scores->dims[2], 4}));
    for (int i = INPUT_LIMIT; i <= INPUT_THRESHOLD; i++)
        if (heft_optional_input(call, i))
            HEFT_TRY(heft_expect_count(call, i, 1));
    if (scores->dims[2] > INT32_MAX && heft_array_count(scores) > 0)
        return heft_reject(call, "an image has %" PRId64 " boxes; expected at most %d",
                           scores->dims[2], INT32_MAX);
    return HEFT_OK;
}

/* NULL if there is no memory. */
static const float *as_floats(const heft_call *call, int input)
{
    const heft_array *array = call->inputs[input];
    if (array->type == HEFT_FLOAT32)
        return array->data;
    float *floats = heft_scratch_data(call, heft_array_count(array), sizeof *floats);
    for (int64_t i = 0; floats && i < heft_array_count(array); i++)
        floats[i] = (float)heft_get(array, i);
    return floats;
}

static heft_status select_boxes(const heft_call *call, selection *self, int64_t rows)
{
    const int64_t score_cost = 8;
    self->coordinates = as_floats(call, INPUT_BOXES);
    self->scores = as_floats(call, INPUT_SCORES);
    self->heap_bytes =
        (size_t)heft_round_up((self->boxes + 1) * (int64_t)sizeof(candidate), HEFT_ALIGNMENT);
    self->thread_bytes = self->heap_bytes + heft_box_set_bytes(self->limit);
    heft_share share = call->share;
    share.threads = (int)heft_min(share.threads, rows);
    self->memory = heft_scratch_data(call, share.threads, self->thread_bytes);
    self->chosen = heft_scratch_data(call, rows * self->limit, sizeof *self->chosen);
    self->counts = heft_scratch(call, rows, sizeof *self->counts);
    if (!self->coordinates || !self->scores || !self->memory || !self->chosen || !self->counts)
        return HEFT_OUT_OF_MEMORY;
    heft_parallel_ranges(share, rows, self->boxes * score_cost, select_in_rows, self);
    return HEFT_OK;
}

static heft_status write_indices(const heft_call *call, const selection *self, int64_t rows)
{
    int64_t total = 0;
    for (int64_t row = 0; row < rows; row++)
        total += self->counts[row];
    HEFT_TRY(heft_allocate_output(call, 0, 2, (int64_t[]){total, 3}));
    int64_t *indices = call->outputs[0]->data;
    for (int64_t row = 0; row < rows; row++) {
        int64_t image = row / self->classes;
        int64_t class = row % self->classes;
        for (int64_t i = 0; i < self->counts[row]; i++, indices += 3) {
            indices[0] = image;
            indices[1] = class;
            indices[2] = self->chosen[row * self->limit + i];
        }
    }
    return HEFT_OK;
}

static heft_status evaluate(const heft_call *call)
{
    HEFT_TRY(check_inputs(call));
    const heft_array *scores = call->inputs[INPUT_SCORES];
    const heft_array *limit = heft_optional_input(call, INPUT_LIMIT);
    const heft_array *most_overlap = heft_optional_input(call, INPUT_OVERLAP);
    const heft_array *threshold = heft_optional_input(call, INPUT_THRESHOLD);
    selection self = {
        .centred = ((const suppression_params *)call->params)->centred,
        .has_threshold = threshold != NULL,
        .threshold = threshold ? (float)heft_get(threshold, 0) : 0,
        .most_overlap = most_overlap ? (float)heft_get(most_overlap, 0) : 0,
        .classes = scores->dims[1],
        .boxes = scores->dims[2],
        .limit = limit ? heft_clamp(heft_get_int(limit, 0), 0, scores->dims[2]) : 0,
    };
    if (!(self.most_overlap >= 0 && self.most_overlap <= 1))
        return heft_reject(call, "iou_threshold is %g; expected 0 to 1", self.most_overlap);

    int64_t rows = self.limit > 0 ? scores->dims[0] * self.classes : 0;
    if (rows > 0)
        HEFT_TRY(select_boxes(call, &self, rows));
    return write_indices(call, &self, rows);
}

const heft_op heft_suppression_ops[] = {
    {"NonMaxSuppression",
     {2, 5},
     {1, 1},
     .flags = HEFT_OP_UNKNOWN_COST | HEFT_OP_THREADED,
     .params_size = sizeof(suppression_params),
     .parse = parse,
     .types = heft_types_int64,
     .evaluate = evaluate,
     .attributes = {.integer = "center_point_box"}},
    {NULL},
};
