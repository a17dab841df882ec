/* Stacks samples. One that has failed is passed on at once, ahead of the batch that it was in. */
#include "base/numbers/arith.h"
#include "base/system/clock.h"
#include "pipeline/stream/flow.h"

typedef struct batch {
    heft_iterator iterator;
    heft_buffer room;      /* grows, since a size may be far beyond the number of samples */
    heft_record **members; /* in that */
    heft_buffer cells;     /* for pointers to one column of theirs */
    int count;
    heft_record *held; /* the first of the next batch, or NULL */
} batch;

static void drop_members(batch *self)
{
    while (self->count > 0)
        heft_record_destroy(self->members[--self->count]);
}

static void close_batch(heft_iterator *iterator)
{
    batch *self = (batch *)iterator;
    drop_members(self);
    heft_record_destroy(self->held);
    heft_buffer_release(&self->room);
    heft_buffer_release(&self->cells);
}

static heft_status make_room(batch *self, heft_error *error)
{
    size_t count = (size_t)self->count;
    if (!heft_buffer_reserve(&self->cells, (count + 1) * sizeof(heft_cell *)) ||
        !heft_buffer_extend(&self->room, (count + 1) * sizeof(heft_record *),
                            count * sizeof(heft_record *)))
        return heft_out_of_memory(error);
    self->members = self->room.data;
    return HEFT_OK;
}

static heft_status stack_column(batch *self, int column, heft_cell *stacked, heft_error *error)
{
    const heft_phase *phase = self->iterator.phase;
    const heft_tail *tail = &self->iterator.flow->offloading->tails[column];
    const heft_cell **cells = self->cells.data;
    int furthest = 0;
    for (int i = 0; i < self->count; i++)
        furthest = (int)heft_max(furthest, self->members[i]->cells[column].tail_done);
    for (int i = 0; i < self->count; i++) {
        cells[i] = &self->members[i]->cells[column];
        HEFT_TRY(heft_catch_up(self->members[i], tail, furthest, &self->members[i]->cells[column],
                               error));
    }
    return heft_cell_stack(stacked, cells, self->count, phase->pads ? &phase->pad : NULL, error);
}

static heft_status stack(batch *self, heft_record *stacked, heft_error *error)
{
    stacked->is_batch = true;
    for (int i = 0; i < self->count; i++) {
        stacked->indices[i] = self->members[i]->indices[0];
        stacked->keys[i] = self->members[i]->keys[0];
    }
    for (int column = 0; column < stacked->column_count; column++) {
        if (self->members[0]->cells[column].array.type == HEFT_NO_TYPE)
            continue;
        heft_status status = stack_column(self, column, &stacked->cells[column], error);
        if (status != HEFT_OK)
            return heft_within(error, status, "cannot batch column '%s'",
                               self->iterator.flow->pipeline->names[column]);
    }
    return HEFT_OK;
}

/* Shapes can be compared only once both samples have been through the same steps. */
static heft_status check_fit(const batch *self, heft_record *record, bool *fits, heft_error *error)
{
    *fits = true;
    if (self->count == 0 || !self->iterator.phase->ends_at_new_shape)
        return HEFT_OK;
    heft_record *first = self->members[0];
    for (int column = 0; column < record->column_count; column++) {
        const heft_tail *tail = &self->iterator.flow->offloading->tails[column];
        heft_cell *ours = &first->cells[column];
        heft_cell *theirs = &record->cells[column];
        HEFT_TRY(heft_catch_up(first, tail, theirs->tail_done, ours, error));
        HEFT_TRY(heft_catch_up(record, tail, ours->tail_done, theirs, error));
        *fits &= heft_same_shape(&ours->array, &theirs->array);
    }
    return HEFT_OK;
}

/* Takes members until the batch is complete, or until a sample has failed. */
static heft_status gather(batch *self, heft_record **failed, heft_error *error)
{
    *failed = NULL;
    while (self->count < self->iterator.phase->size) {
        if (!self->held)
            HEFT_TRY(heft_pull(&self->iterator, &self->held, error));
        if (!self->held)
            break;
        if (self->held->failure) {
            *failed = self->held;
            self->held = NULL;
            break;
        }
        bool fits;
        HEFT_TRY(check_fit(self, self->held, &fits, error));
        if (!fits)
            break;
        HEFT_TRY(make_room(self, error));
        self->members[self->count++] = self->held;
        self->held = NULL;
    }
    return HEFT_OK;
}

static heft_status next(heft_iterator *iterator, heft_record **record, heft_error *error)
{
    batch *self = (batch *)iterator;
    HEFT_TRY(gather(self, record, error));
    if (*record)
        return HEFT_OK;
    heft_status status = HEFT_OK;
    if (self->count == iterator->phase->size ||
        (self->count > 0 && !iterator->phase->drops_remainder)) {
        double start_us = heft_now_us();
        heft_record *stacked =
            heft_record_create(iterator->flow->pipeline->name_count, self->count);
        status = stacked ? stack(self, stacked, error) : heft_out_of_memory(error);
        if (status == HEFT_OK)
            *record = stacked;
        else
            heft_record_destroy(stacked);
        heft_iterator_add_time(iterator, start_us);
    }
    drop_members(self);
    return status;
}

heft_status heft_open_batch(heft_flow *flow, const heft_phase *phase, heft_error *error)
{
    bool added = heft_flow_add(flow, sizeof(batch),
                               &(heft_iterator){next, NULL, close_batch, .phase = phase});
    return added ? HEFT_OK : heft_out_of_memory(error);
}
