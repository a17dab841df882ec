#include "pipeline/stream/record.h"

#include "base/memory/alloc.h"
#include "base/numbers/random.h"

heft_record *heft_record_create(int column_count, int sample_count)
{
    size_t cells = (size_t)column_count * sizeof(heft_cell);
    size_t numbers = (size_t)sample_count * (sizeof(int64_t) + sizeof(uint64_t));
    heft_record *record = heft_alloc(1, sizeof *record + cells + numbers);
    if (!record)
        return NULL;
    record->sample_count = sample_count;
    record->column_count = column_count;
    record->indices = (int64_t *)&record->cells[column_count];
    record->keys = (uint64_t *)&record->indices[sample_count];
    return record;
}

void heft_record_destroy(heft_record *record)
{
    if (!record)
        return;
    for (int i = 0; i < record->column_count; i++)
        heft_cell_release(&record->cells[i]);
    heft_arena_release(&record->arena);
    heft_free(record->failure);
    heft_free(record);
}

uint64_t heft_mix_seed(uint64_t seed, uint64_t number)
{
    seed = heft_random_bits(&seed) ^ number;
    return heft_random_bits(&seed);
}

uint64_t heft_record_seed(const heft_record *record, int sample, const heft_transform *step)
{
    return heft_mix_seed(record->keys[sample], (uint64_t)step->number);
}

static heft_status apply_to_rows(const heft_record *record, const heft_transform *step,
                                 heft_cell *batch, heft_cell *rows, const heft_cell **list,
                                 heft_error *error)
{
    if (batch->array.rank == 0 || batch->array.dims[0] != record->sample_count)
        return heft_fail(error, HEFT_BAD_ARGUMENT,
                         "it needs a row for each of %d samples, and the shape is %s",
                         record->sample_count, heft_shape_text(&batch->array).text);
    for (int i = 0; i < record->sample_count; i++) {
        heft_array row = heft_array_row(&batch->array, i);
        rows[i] = *batch;
        rows[i].array.data = NULL;
        list[i] = &rows[i];
        HEFT_TRY(heft_cell_copy(&rows[i], &row, error));
        HEFT_TRY(step->kind->apply(step, &rows[i], heft_record_seed(record, i, step), error));
    }
    return heft_cell_stack(batch, list, record->sample_count, NULL, error);
}

static heft_status apply_to_batch(const heft_record *record, const heft_transform *step,
                                  heft_cell *batch, heft_error *error)
{
    heft_cell *rows = heft_alloc((size_t)record->sample_count, sizeof *rows);
    const heft_cell **list = heft_alloc((size_t)record->sample_count, sizeof(heft_cell *));
    heft_status status = rows && list ? apply_to_rows(record, step, batch, rows, list, error)
                                      : heft_out_of_memory(error);
    for (int i = 0; rows && i < record->sample_count; i++)
        heft_cell_release(&rows[i]);
    heft_free(rows);
    heft_free((void *)list);
    return status;
}

heft_status heft_record_apply(const heft_record *record, const heft_transform *step,
                              heft_cell *cell, heft_error *error)
{
    heft_status status =
        record->is_batch ? apply_to_batch(record, step, cell, error)
                         : step->kind->apply(step, cell, heft_record_seed(record, 0, step), error);
    return status == HEFT_OK ? status : heft_within(error, status, "%s", step->name);
}

heft_status heft_record_absorb(heft_record *record, heft_status status, heft_error *error)
{
    if (record->is_batch || (status != HEFT_BAD_INPUT && status != HEFT_IO_ERROR))
        return status;
    record->failure = heft_strdup(error->message);
    return record->failure ? HEFT_OK : heft_out_of_memory(error);
}
