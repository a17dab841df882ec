/* The reference kernel of Resize: one pass for each axis that changes. */
#include <math.h>
#include <string.h>

#include "ops/linalg/rows.h"
#include "ops/vision/resize.h"

/* One pass, over arrays seen as [outer, axis, inner]. */
typedef struct pass {
    const heft_resize_params *params;
    const heft_array *from;
    const heft_array *to;
    int64_t inner;
    int64_t outputs;
    int64_t limit;
    heft_weighted *taps; /* `limit` for each output */
    int64_t *counts;
    double *sums; /* `inner` of them */
} pass;

/* Moves elements untouched, so that every type is exact. */
static void pick(const pass *self, int64_t from, int64_t to)
{
    size_t bytes = (size_t)self->inner * heft_element_size(self->to);
    char *target = heft_array_at(self->to, to);
    const char *source = heft_array_at(self->from, from);
    for (int64_t o = 0; o < self->outputs; o++, target += bytes) {
        if (self->counts[o] == 0) {
            for (int64_t i = 0; i < self->inner; i++)
                heft_put(self->to, to + o * self->inner + i, self->params->extrapolation);
        } else if (bytes == sizeof(float)) {
            memcpy(target, source + (size_t)self->taps[o].offset * bytes, sizeof(float));
        } else {
            memcpy(target, source + (size_t)self->taps[o].offset * bytes, bytes);
        }
    }
}

static void blend_elements(const pass *self, int64_t from, int64_t to)
{
    for (int64_t o = 0; o < self->outputs; o++) {
        const heft_weighted *taps = self->taps + o * self->limit;
        double sum = self->counts[o] ? 0 : self->params->extrapolation;
        for (int64_t t = 0; t < self->counts[o]; t++)
            sum += taps[t].weight * heft_get(self->from, from + taps[t].offset);
        heft_put(self->to, to + o, sum);
    }
}

static void blend_rows(const pass *self, int64_t from, int64_t to)
{
    for (int64_t o = 0; o < self->outputs; o++) {
        const heft_weighted *taps = self->taps + o * self->limit;
        memset(self->sums, 0, (size_t)self->inner * sizeof *self->sums);
        for (int64_t i = 0; self->counts[o] == 0 && i < self->inner; i++)
            self->sums[i] = self->params->extrapolation;
        for (int64_t t = 0; t < self->counts[o]; t++)
            heft_row_add(self->sums, taps[t].weight, self->from,
                         from + taps[t].offset * self->inner, self->inner);
        heft_row_store(self->sums, self->to, to + o * self->inner, self->inner);
    }
}

static heft_status resample(const heft_call *call, const heft_resize_axis *axis, int index,
                            const heft_array *from, const heft_array *to)
{
    pass self = {call->params, from, to, heft_dims_product(to, index + 1, to->rank), axis->output};
    self.limit = heft_resize_tap_limit(self.params, axis);
    self.taps = heft_scratch(call, self.outputs, (size_t)self.limit * sizeof *self.taps);
    self.counts = heft_scratch(call, self.outputs, sizeof *self.counts);
    self.sums = heft_scratch(call, self.inner, sizeof *self.sums);
    if (!self.taps || !self.counts || !self.sums)
        return HEFT_OUT_OF_MEMORY;
    for (int64_t o = 0; o < self.outputs; o++)
        self.counts[o] = heft_resize_taps(self.params, axis, o, self.taps + o * self.limit);

    void (*line)(const pass *, int64_t, int64_t) = self.inner == 1 ? blend_elements : blend_rows;
    if (self.params->mode == HEFT_NEAREST)
        line = pick;
    for (int64_t outer = 0; outer < heft_dims_product(to, 0, index); outer++)
        line(&self, outer * axis->input * self.inner, outer * axis->output * self.inner);
    return HEFT_OK;
}

/* Axes that shrink go first, so that no intermediate is larger than both ends. The innermost
 * axis, which is the slowest to work on, gets its turn where the data is smallest. */
static int order_axes(const heft_resize_axis *axes, int rank, int *order)
{
    int count = 0;
    for (int i = 0; i < rank; i++)
        if (axes[i].output < axes[i].input)
            order[count++] = i;
    for (int i = rank - 1; i >= 0; i--)
        if (axes[i].output >= axes[i].input && !heft_resize_keeps(&axes[i]))
            order[count++] = i;
    return count;
}

static void round_and_saturate(const heft_array *y, const heft_array *exact)
{
    bool is_signed = heft_type_is(y->type, HEFT_SIGNED);
    double end = ldexp(1, heft_type_bits(y->type) - is_signed);
    for (int64_t i = 0; i < heft_array_count(y); i++)
        heft_put(y, i, fmin(fmax(rint(heft_get(exact, i)), is_signed ? -end : 0), end - 1));
}

heft_status heft_resize_reference(const heft_call *call)
{
    const heft_resize_params *params = call->params;
    const heft_array *y = call->outputs[0];
    heft_resize_axis axes[HEFT_MAX_RANK];
    int order[HEFT_MAX_RANK];
    heft_resize_axes(call, axes);
    int count = order_axes(axes, y->rank, order);
    bool widened = params->mode != HEFT_NEAREST && y->type != HEFT_FLOAT32;
    bool rounded = widened && !heft_type_is(y->type, HEFT_FLOATS);

    heft_array from = *call->inputs[HEFT_RESIZE_X];
    for (int i = 0; i < count; i++) {
        heft_array to = *y;
        if (i + 1 < count || rounded) {
            to = from;
            to.type = widened ? HEFT_FLOAT64 : y->type;
            to.dims[order[i]] = y->dims[order[i]];
            HEFT_TRY(heft_array_allocate(&to, call->scratch, call->error));
        }
        HEFT_TRY(resample(call, &axes[order[i]], order[i], &from, &to));
        from = to;
    }
    if (count == 0)
        heft_array_copy(y, &from);
    else if (rounded)
        round_and_saturate(y, &from);
    return HEFT_OK;
}
