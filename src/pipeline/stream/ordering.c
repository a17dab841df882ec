/* filter, shuffle and repeat, which change only which records come, and when. */
#include "base/numbers/random.h"
#include "base/system/clock.h"
#include "pipeline/stream/flow.h"

/* ---- filter ---- */

static heft_status is_kept(heft_iterator *self, const heft_record *record, bool *kept,
                           heft_error *error)
{
    const heft_phase *phase = self->phase;
    const heft_cell *inputs[HEFT_MAX_COLUMNS];
    for (int i = 0; i < phase->inputs.count; i++)
        inputs[i] = &record->cells[phase->inputs.items[i]];
    heft_cells results = {0};
    double start_us = heft_now_us();
    heft_status status =
        heft_call_routine(phase->steps, record, inputs, phase->inputs.count, &results, error);
    heft_iterator_add_time(self, start_us);
    const heft_array *answer = &results.items[0].array;
    if (status == HEFT_OK && (results.count != 1 || !heft_type_is(answer->type, HEFT_REALS) ||
                              heft_array_count(answer) != 1))
        status = heft_fail(error, HEFT_BAD_ARGUMENT, "%s must give one number, as a filter",
                           phase->steps->name);
    *kept = status == HEFT_OK && heft_get(answer, 0) != 0;
    heft_cells_release(&results);
    return status;
}

static heft_status next_kept(heft_iterator *self, heft_record **record, heft_error *error)
{
    for (;;) {
        HEFT_TRY(heft_pull(self, record, error));
        bool kept = !*record || (*record)->failure;
        heft_status status = kept ? HEFT_OK : is_kept(self, *record, &kept, error);
        if (kept)
            return HEFT_OK;
        heft_record_destroy(*record);
        *record = NULL;
        HEFT_TRY(status);
    }
}

heft_status heft_open_filter(heft_flow *flow, const heft_phase *phase, heft_error *error)
{
    bool added =
        heft_flow_add(flow, sizeof(heft_iterator), &(heft_iterator){next_kept, .phase = phase});
    return added ? HEFT_OK : heft_out_of_memory(error);
}

/* ---- shuffle ---- */

typedef struct shuffle {
    heft_iterator iterator;
    heft_buffer buffer; /* of pointers to records */
    int64_t count;
    uint64_t random; /* goes on from pass to pass, so that each has another order */
} shuffle;

static heft_status next_drawn(heft_iterator *iterator, heft_record **record, heft_error *error)
{
    shuffle *self = (shuffle *)iterator;
    while (self->count < iterator->phase->size) {
        size_t used = (size_t)self->count * sizeof(heft_record *);
        if (!heft_buffer_extend(&self->buffer, used + sizeof(heft_record *), used))
            return heft_out_of_memory(error);
        HEFT_TRY(heft_pull(iterator, record, error));
        if (!*record)
            break;
        ((heft_record **)self->buffer.data)[self->count++] = *record;
    }
    *record = NULL;
    if (self->count > 0) {
        heft_record **records = self->buffer.data;
        int64_t drawn = heft_random_between(&self->random, 0, --self->count);
        *record = records[drawn];
        records[drawn] = records[self->count];
    }
    return HEFT_OK;
}

static void close_shuffle(heft_iterator *iterator)
{
    shuffle *self = (shuffle *)iterator;
    while (self->count > 0)
        heft_record_destroy(((heft_record **)self->buffer.data)[--self->count]);
    heft_buffer_release(&self->buffer);
}

heft_status heft_open_shuffle(heft_flow *flow, const heft_phase *phase, heft_error *error)
{
    /* By its place among the shuffles, which splitting a map does not change. */
    uint64_t earlier = 0;
    for (const heft_phase *each = flow->pipeline->phases; each < phase; each++)
        earlier += each->kind == HEFT_SHUFFLING;
    shuffle *self = heft_flow_add(
        flow, sizeof *self, &(heft_iterator){next_drawn, NULL, close_shuffle, .phase = phase});
    if (!self)
        return heft_out_of_memory(error);
    self->random = heft_mix_seed(~flow->pipeline->seed, earlier);
    return HEFT_OK;
}

/* ---- repeat ---- */

typedef struct repeat {
    heft_iterator iterator;
    int64_t passes;   /* that have ended */
    bool has_samples; /* in this pass; an empty source must not be repeated for ever */
} repeat;

static heft_status next_repeated(heft_iterator *iterator, heft_record **record, heft_error *error)
{
    repeat *self = (repeat *)iterator;
    for (;;) {
        HEFT_TRY(heft_pull(iterator, record, error));
        self->has_samples |= *record && !(*record)->failure;
        bool is_last = self->passes + 1 == iterator->phase->size;
        if (*record || is_last || iterator->flow->closing ||
            (iterator->phase->size == 0 && !self->has_samples))
            return HEFT_OK;
        self->passes++;
        self->has_samples = false;
        for (heft_iterator *earlier = iterator->upstream; earlier; earlier = earlier->upstream)
            if (earlier->restart)
                earlier->restart(earlier);
    }
}

static void restart_repeat(heft_iterator *iterator)
{
    ((repeat *)iterator)->passes = 0;
}

heft_status heft_open_repeat(heft_flow *flow, const heft_phase *phase, heft_error *error)
{
    bool added = heft_flow_add(flow, sizeof(repeat),
                               &(heft_iterator){next_repeated, restart_repeat, .phase = phase});
    return added ? HEFT_OK : heft_out_of_memory(error);
}
