/* The first stage: rows of lists that lie side by side, or what a function gives. */
#include <inttypes.h>

#include "base/system/clock.h"
#include "pipeline/control.h"
#include "pipeline/stream/flow.h"
#include "pipeline/stream/npy_rows.h"

typedef struct source {
    heft_iterator iterator;
    heft_array lists[HEFT_MAX_COLUMNS];     /* by feed */
    heft_npy_rows *files[HEFT_MAX_COLUMNS]; /* where a list has only its shape */
    uint64_t pass;
    int64_t index;
    bool ended;
} source;

static heft_status read_rows(const source *self, heft_record *record, heft_error *error)
{
    const heft_pipeline *pipeline = self->iterator.flow->pipeline;
    for (int i = 0; i < pipeline->feed_count; i++) {
        const heft_array *list = &self->lists[i];
        const heft_columns *columns = &pipeline->feeds[i].columns;
        if (self->files[i]) {
            heft_cell *cell = &record->cells[columns->items[0]];
            HEFT_TRY(heft_npy_rows_read(self->files[i], self->index, cell, error));
            continue;
        }
        heft_array row = list->type == HEFT_SEQUENCE
                             ? *(const heft_array *)heft_array_at(list, self->index)
                             : heft_array_row(list, self->index);
        for (int k = 0; k < columns->count; k++)
            HEFT_TRY(heft_cell_copy(&record->cells[columns->items[k]], &row, error));
    }
    return HEFT_OK;
}

static heft_status ask_routine(source *self, const heft_feed *feed, heft_record *record,
                               heft_error *error)
{
    const heft_cell index = {heft_array_make(HEFT_INT64, 0, NULL, &self->index)};
    const heft_transform step = {.routine = feed->routine, .number = -1};
    heft_cells results = {0};
    heft_status status =
        heft_call_routine(&step, record, (const heft_cell *[]){&index}, 1, &results, error);
    self->ended = results.count == 0;
    if (status == HEFT_OK && !self->ended && results.count != feed->columns.count)
        status = heft_fail(error, HEFT_BAD_INPUT, "sample %" PRId64 " has %d columns; expected %d",
                           self->index, results.count, feed->columns.count);
    for (; status == HEFT_OK && results.count > 0; results.count--)
        record->cells[feed->columns.items[results.count - 1]] = results.items[results.count - 1];
    heft_cells_release(&results);
    return status;
}

static heft_status next(heft_iterator *iterator, heft_record **record, heft_error *error)
{
    source *self = (source *)iterator;
    const heft_pipeline *pipeline = iterator->flow->pipeline;
    *record = NULL;
    if (self->ended || self->index == iterator->flow->sample_count)
        return HEFT_OK;
    heft_record *made = heft_record_create(pipeline->name_count, 1);
    if (!made)
        return heft_out_of_memory(error);
    made->indices[0] = self->index;
    made->keys[0] = heft_mix_seed(heft_mix_seed(pipeline->seed, self->pass), (uint64_t)self->index);

    double start_us = heft_now_us();
    const heft_feed *first = pipeline->feeds;
    heft_status status =
        first->routine ? ask_routine(self, first, made, error) : read_rows(self, made, error);
    heft_iterator_add_time(iterator, start_us);
    self->index++;
    if (status == HEFT_OK && !self->ended)
        *record = made;
    else
        heft_record_destroy(made);
    return status;
}

static void restart(heft_iterator *iterator)
{
    source *self = (source *)iterator;
    self->pass++;
    self->index = 0;
    self->ended = false;
}

static void close_source(heft_iterator *iterator)
{
    source *self = (source *)iterator;
    for (int i = 0; i < HEFT_MAX_COLUMNS; i++)
        heft_npy_rows_close(self->files[i]);
}

static heft_status open_list(source *self, int index, heft_error *error)
{
    heft_flow *flow = self->iterator.flow;
    const heft_feed *feed = &flow->pipeline->feeds[index];
    heft_array *list = &self->lists[index];
    *list = feed->tensor;
    if (feed->kind == HEFT_FROM_FILES)
        HEFT_TRY(heft_list_files(feed->paths, &flow->arena, list, error));
    if (feed->kind == HEFT_FROM_NPY)
        HEFT_TRY(heft_npy_rows_open(feed->paths[0], &self->files[index], list, error));

    const char *name = flow->pipeline->names[feed->columns.items[0]];
    if (list->rank == 0)
        return heft_fail(error, HEFT_BAD_INPUT,
                         "column '%s' is a scalar; expected a row for each sample", name);
    if (index > 0 && list->dims[0] != flow->sample_count)
        return heft_fail(error, HEFT_BAD_INPUT,
                         "column '%s' has %" PRId64 " samples, but '%s' has %" PRId64, name,
                         list->dims[0], flow->pipeline->names[0], flow->sample_count);
    flow->sample_count = list->dims[0];
    return HEFT_OK;
}

heft_status heft_open_source(heft_flow *flow, heft_error *error)
{
    source *self = heft_flow_add(flow, sizeof *self, &(heft_iterator){next, restart, close_source});
    if (!self)
        return heft_out_of_memory(error);
    self->index = flow->pipeline->first_sample;
    flow->sample_count = -1;
    for (int i = 0; i < flow->pipeline->feed_count && !flow->pipeline->feeds[i].routine; i++)
        HEFT_TRY(open_list(self, i, error));
    return HEFT_OK;
}
