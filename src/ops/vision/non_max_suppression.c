/* NonMaxSuppression. */
#include <math.h>

#include "ops/families.h"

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

typedef struct box {
    float low[2];
    float high[2];
} box;

static box read_box(const heft_call *call, int64_t index)
{
    bool centred = ((const suppression_params *)call->params)->centred;
    box result;
    for (int axis = 0; axis < 2; axis++) {
        float a = (float)heft_get(call->inputs[INPUT_BOXES], 4 * index + axis);
        float b = (float)heft_get(call->inputs[INPUT_BOXES], 4 * index + 2 + axis);
        result.low[axis] = centred ? a - b / 2 : fminf(a, b);
        result.high[axis] = centred ? a + b / 2 : fmaxf(a, b);
    }
    return result;
}

static float area_of(const box *b)
{
    return (b->high[0] - b->low[0]) * (b->high[1] - b->low[1]);
}

/* Intersection over union. */
static float overlap(const box *a, const box *b)
{
    float shared = 1;
    for (int axis = 0; axis < 2; axis++) {
        float low = a->low[axis] > b->low[axis] ? a->low[axis] : b->low[axis];
        float high = a->high[axis] < b->high[axis] ? a->high[axis] : b->high[axis];
        if (!(high > low))
            return 0;
        shared *= high - low;
    }
    return shared / (area_of(a) + area_of(b) - shared);
}

typedef struct candidate {
    float score;
    int64_t index;
} candidate;

static bool outranks(candidate a, candidate b)
{
    return a.score > b.score || (a.score == b.score && a.index < b.index);
}

static void sift_down(candidate *heap, int64_t count, int64_t at)
{
    candidate moved = heap[at];
    for (int64_t child = 2 * at + 1; child < count; child = 2 * at + 1) {
        if (child + 1 < count && outranks(heap[child + 1], heap[child]))
            child++;
        if (!outranks(heap[child], moved))
            break;
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = moved;
}

typedef struct selection {
    const heft_call *call;
    int64_t boxes; /* in each image */
    int64_t limit; /* for each class */
    float most_overlap;
    candidate *heap;
    box *kept;       /* of the current class */
    int64_t *chosen; /* offsets into the scores */
    int64_t count;
} selection;

/* A heap, because the limit is usually reached long before the candidates run out. */
static int64_t build_heap(const selection *self, int64_t row)
{
    const heft_array *threshold = heft_optional_input(self->call, INPUT_THRESHOLD);
    int64_t count = 0;
    for (int64_t i = 0; i < self->boxes; i++) {
        float score = (float)heft_get(self->call->inputs[INPUT_SCORES], row * self->boxes + i);
        if (!threshold || score > heft_get(threshold, 0))
            self->heap[count++] = (candidate){score, i};
    }
    for (int64_t i = count / 2 - 1; i >= 0; i--)
        sift_down(self->heap, count, i);
    return count;
}

/* A row of the scores is one class in one image. */
static void select_in_row(selection *self, int64_t image, int64_t row)
{
    int64_t waiting = build_heap(self, row);
    int64_t kept = 0;
    while (waiting > 0 && kept < self->limit) {
        int64_t index = self->heap[0].index;
        self->heap[0] = self->heap[--waiting];
        sift_down(self->heap, waiting, 0);

        box next = read_box(self->call, image * self->boxes + index);
        bool suppressed = false;
        for (int64_t i = 0; i < kept && !suppressed; i++)
            suppressed = overlap(&next, &self->kept[i]) > self->most_overlap;
        if (!suppressed) {
            self->kept[kept++] = next;
            self->chosen[self->count++] = row * self->boxes + index;
        }
    }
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
    return HEFT_OK;
}

static heft_status write_indices(const selection *self, int64_t classes)
{
    HEFT_TRY(heft_allocate_output(self->call, 0, 2, (int64_t[]){self->count, 3}));
    int64_t *indices = self->call->outputs[0]->data;
    for (int64_t i = 0; i < self->count; i++) {
        int64_t row = self->chosen[i] / self->boxes;
        indices[3 * i] = row / classes;
        indices[3 * i + 1] = row % classes;
        indices[3 * i + 2] = self->chosen[i] % self->boxes;
    }
    return HEFT_OK;
}

static heft_status evaluate(const heft_call *call)
{
    HEFT_TRY(check_inputs(call));
    const heft_array *scores = call->inputs[INPUT_SCORES];
    const heft_array *limit = heft_optional_input(call, INPUT_LIMIT);
    const heft_array *most_overlap = heft_optional_input(call, INPUT_OVERLAP);
    selection self = {call, scores->dims[2]};
    self.limit = limit ? heft_clamp(heft_get_int(limit, 0), 0, self.boxes) : 0;
    self.most_overlap = most_overlap ? (float)heft_get(most_overlap, 0) : 0;
    if (!(self.most_overlap >= 0 && self.most_overlap <= 1))
        return heft_reject(call, "iou_threshold is %g; expected 0 to 1", self.most_overlap);

    int64_t classes = scores->dims[1];
    int64_t rows = self.limit > 0 ? scores->dims[0] * classes : 0;
    self.heap = heft_scratch(call, self.boxes, sizeof *self.heap);
    self.kept = heft_scratch(call, self.limit, sizeof *self.kept);
    self.chosen = heft_arena_data(call->scratch, (size_t)(rows * self.limit) * sizeof *self.chosen);
    if (!self.heap || !self.kept || !self.chosen)
        return heft_out_of_memory(call->error);
    for (int64_t row = 0; row < rows; row++)
        select_in_row(&self, row / classes, row);
    return write_indices(&self, classes);
}

const heft_op heft_suppression_ops[] = {
    {"NonMaxSuppression",
     {2, 5},
     {1, 1},
     .flags = HEFT_OP_UNKNOWN_COST,
     .params_size = sizeof(suppression_params),
     .parse = parse,
     .types = heft_types_int64,
     .evaluate = evaluate,
     .attributes = {.integer = "center_point_box"}},
    {NULL},
};
