#include "ops/movement/update.h"

#include <math.h>

#include "ops/movement/movement.h"

static double reduce_floats(int kind, double a, double b)
{
    if (kind == HEFT_UPDATE_ADD)
        return a + b;
    if (kind == HEFT_UPDATE_MULTIPLY)
        return a * b;
    bool keep = kind == HEFT_UPDATE_MAXIMUM ? a > b : a < b;
    return keep || isnan(a) ? a : b;
}

static int64_t reduce_integers(int kind, heft_type type, int64_t a, int64_t b)
{
    if (kind == HEFT_UPDATE_ADD)
        return (int64_t)((uint64_t)a + (uint64_t)b);
    if (kind == HEFT_UPDATE_MULTIPLY)
        return (int64_t)((uint64_t)a * (uint64_t)b);
    bool greater = type == HEFT_UINT64 ? (uint64_t)a > (uint64_t)b : a > b;
    return greater == (kind == HEFT_UPDATE_MAXIMUM) ? a : b;
}

/* The mean of an output element and its updates so far. An integer one is kept exactly, as a
 * quotient and a remainder, because the sum may not fit in 64 bits. */
typedef struct heft_mean {
    int64_t count; /* 0 until the first update */
    union {
        double real;
        int64_t remainder;
    };
} mean;

static void add_real_to_mean(mean *self, const heft_array *y, int64_t to, double update)
{
    double count = (double)self->count;
    double before = self->count == 2 ? heft_get(y, to) : self->real;
    self->real = before * ((count - 1) / count) + update / count;
    heft_put(y, to, self->real);
}

static void add_integer_to_mean(mean *self, const heft_array *y, int64_t to, int64_t update)
{
    /* Flipping the top bit orders uint64 as int64, and moves a mean by as much. */
    int64_t flip = y->type == HEFT_UINT64 ? INT64_MIN : 0;
    int64_t before = heft_get_int(y, to) ^ flip;
    update ^= flip;
    int64_t count = self->count;
    int64_t rest = self->remainder + update % count - before % count;
    self->remainder = (rest % count + count) % count;
    uint64_t change = (uint64_t)(update / count) - (uint64_t)(before / count) +
                      (uint64_t)((rest - self->remainder) / count);
    heft_put_int(y, to, (int64_t)((uint64_t)before + change) ^ flip);
}

static void combine(const heft_updater *self, int64_t to, int64_t from)
{
    const heft_array *y = self->y;
    bool is_real = y->type == HEFT_FLOAT32 || heft_type_is(y->type, HEFT_FLOATS);
    if (self->means) {
        mean *so_far = &self->means[to];
        so_far->count = heft_max(so_far->count, 1) + 1;
        if (is_real)
            add_real_to_mean(so_far, y, to, heft_get(self->updates, from));
        else
            add_integer_to_mean(so_far, y, to, heft_get_int(self->updates, from));
    } else if (is_real) {
        heft_put(y, to, reduce_floats(self->kind, heft_get(y, to), heft_get(self->updates, from)));
    } else {
        int64_t update = heft_get_int(self->updates, from);
        heft_put_int(y, to, reduce_integers(self->kind, y->type, heft_get_int(y, to), update));
    }
}

/* Where the updates go: to `places`, or if there are none to the elements from `to` on. */
typedef struct batch {
    const int64_t *places;
    int64_t to;
    int64_t from;
    int64_t count;
} batch;

HEFT_SPECIALIZED int64_t place_of(batch some, int64_t i)
{
    return some.places ? some.places[i] : some.to + i;
}

HEFT_SPECIALIZED void replace(const heft_updater *self, batch some, int64_t size)
{
    char *y = self->y->data;
    const char *updates = self->updates->data;
    for (int64_t i = 0; i < some.count; i++)
        memcpy(y + place_of(some, i) * size, updates + (some.from + i) * size, (size_t)size);
}

/* Integers are added as unsigned ones, which wrap. */
HEFT_SPECIALIZED void add(const heft_updater *self, batch some, heft_type type)
{
    void *y = self->y->data;
    const void *updates = self->updates->data;
    for (int64_t i = 0; i < some.count; i++) {
        int64_t to = place_of(some, i);
        int64_t from = some.from + i;
        if (type == HEFT_FLOAT32)
            ((float *)y)[to] += ((const float *)updates)[from];
        else if (type == HEFT_FLOAT64)
            ((double *)y)[to] += ((const double *)updates)[from];
        else if (type == HEFT_UINT64)
            ((uint64_t *)y)[to] += ((const uint64_t *)updates)[from];
        else if (type == HEFT_UINT32)
            ((uint32_t *)y)[to] += ((const uint32_t *)updates)[from];
        else
            ((uint8_t *)y)[to] += ((const uint8_t *)updates)[from];
    }
}

HEFT_SPECIALIZED void reduce(const heft_updater *self, batch some)
{
    heft_type summed = self->kind == HEFT_UPDATE_ADD ? self->y->type : HEFT_NO_TYPE;
    if (summed == HEFT_FLOAT32)
        add(self, some, HEFT_FLOAT32);
    else if (summed == HEFT_FLOAT64)
        add(self, some, HEFT_FLOAT64);
    else if (summed == HEFT_INT64 || summed == HEFT_UINT64)
        add(self, some, HEFT_UINT64);
    else if (summed == HEFT_INT32 || summed == HEFT_UINT32)
        add(self, some, HEFT_UINT32);
    else if (summed == HEFT_INT8 || summed == HEFT_UINT8)
        add(self, some, HEFT_UINT8);
    else
        for (int64_t i = 0; i < some.count; i++)
            combine(self, place_of(some, i), some.from + i);
}

void heft_update_run(const heft_updater *self, int64_t to, int64_t from, int64_t count)
{
    if (self->kind == HEFT_UPDATE_REPLACE)
        heft_move_bytes(heft_array_at(self->y, to), heft_array_at(self->updates, from),
                        (size_t)count * heft_element_size(self->y));
    else
        reduce(self, (batch){NULL, to, from, count});
}

void heft_update_places(const heft_updater *self, const int64_t *places, int64_t from,
                        int64_t count)
{
    batch some = {places, 0, from, count};
    int64_t size = (int64_t)heft_element_size(self->y);
    if (self->kind != HEFT_UPDATE_REPLACE)
        reduce(self, some);
    else if (size == 1)
        replace(self, some, 1);
    else if (size == 2)
        replace(self, some, 2);
    else if (size == 4)
        replace(self, some, 4);
    else if (size == 8)
        replace(self, some, 8);
    else
        replace(self, some, size);
}

heft_status heft_updater_start(heft_updater *self, const heft_call *call, heft_update_kind kind)
{
    const heft_array *y = call->outputs[0];
    *self = (heft_updater){kind, y, call->inputs[2]};
    heft_copy_bytes(call->share, y->data, call->inputs[0]->data, heft_array_bytes(y));
    if (kind != HEFT_UPDATE_MEAN)
        return HEFT_OK;
    self->means = heft_scratch(call, heft_array_count(y), sizeof(mean));
    return self->means ? HEFT_OK : HEFT_OUT_OF_MEMORY;
}
