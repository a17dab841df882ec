#include "pipeline/stream/npy_rows.h"

#include <inttypes.h>

#include "base/memory/alloc.h"
#include "base/numbers/arith.h"
#include "base/system/file.h"
#include "io/npy/npy.h"

enum {
    /* Large enough that the system calls cost little, and small enough to stay in the cache. */
    BLOCK_BYTES = 1 << 17,
    /* In Fortran's order, a block takes a read for each element of a row. Those elements
     * then lie a run apart, and at a power of two they would compete for one set of the cache. */
    RUN_BYTES = (1 << 13) + 64,
    LARGEST_FORTRAN_BLOCK = 1 << 26
};

struct heft_npy_rows {
    const char *path;
    heft_watched_file file;
    heft_file whole; /* used instead for a pipe, which can be read only once */
    heft_npy_header header;

    heft_array block; /* the rows from `first` on; at first, none */
    int64_t first;
    heft_arena arena; /* the block's memory */
};

static size_t row_length(const heft_npy_rows *self)
{
    const heft_array *array = &self->header.array;
    return (size_t)heft_dims_product(array, 1, array->rank);
}

static size_t row_bytes(const heft_npy_rows *self)
{
    return row_length(self) * self->header.item_size;
}

/* ---- Opening ---- */

static heft_status read_header(heft_npy_rows *self, heft_error *error)
{
    size_t file_size = (size_t)self->file.facts.st_size;
    const heft_file_runs start = {.length = (size_t)heft_min(self->file.facts.st_size, BLOCK_BYTES),
                                  .count = 1};
    uint8_t *bytes = heft_arena_data(&self->arena, start.length);
    if (!bytes)
        return heft_out_of_memory(error);
    HEFT_TRY(heft_watched_file_read(&self->file, start, bytes, error));
    return heft_npy_read_header(bytes, start.length, file_size, &self->arena, &self->header, error);
}

static heft_status open_regular(heft_npy_rows *self, heft_error *error)
{
    HEFT_TRY(heft_watched_file_open(self->path, &self->file, error));
    return read_header(self, error);
}

static heft_status view_whole(heft_npy_rows *self, heft_error *error)
{
    const heft_file *file = &self->whole;
    HEFT_TRY(heft_npy_read_header(file->bytes, file->size, file->size, &self->arena, &self->header,
                                  error));
    return heft_npy_view(&self->header, file->bytes + self->header.data_offset, &self->arena,
                         &self->block, error);
}

heft_status heft_npy_rows_open(const char *path, heft_npy_rows **rows, heft_array *shape,
                               heft_error *error)
{
    heft_npy_rows *self = *rows = heft_alloc(1, sizeof *self);
    if (!self)
        return heft_out_of_memory(error);
    self->path = path;
    struct stat facts;
    bool is_regular = stat(path, &facts) == 0 && S_ISREG(facts.st_mode);
    if (!is_regular)
        HEFT_TRY(heft_file_read(path, &self->whole, error));
    heft_status status = is_regular ? open_regular(self, error) : view_whole(self, error);
    *shape = self->header.array;
    return status == HEFT_OK ? status : heft_within(error, status, "%s", path);
}

void heft_npy_rows_close(heft_npy_rows *rows)
{
    if (!rows)
        return;
    heft_watched_file_close(&rows->file);
    heft_file_close(&rows->whole);
    heft_arena_release(&rows->arena);
    heft_free(rows);
}

/* ---- Reading ---- */

static int64_t rows_in_a_block(const heft_npy_rows *self)
{
    int64_t bytes = BLOCK_BYTES;
    if (self->header.fortran_order) {
        int64_t runs = heft_min((int64_t)row_length(self), LARGEST_FORTRAN_BLOCK / RUN_BYTES);
        bytes = heft_max(bytes, runs * RUN_BYTES);
    }
    return heft_max(bytes / heft_max((int64_t)row_bytes(self), 1), 1);
}

/* Where these rows lie. Put end to end, the runs are the data of a file that has only them. */
static heft_file_runs runs_of(const heft_npy_rows *self, size_t first, size_t count)
{
    const heft_npy_header *header = &self->header;
    size_t all = (size_t)header->array.dims[0];
    if (!header->fortran_order || count == all)
        return (heft_file_runs){.offset = header->data_offset + first * row_bytes(self),
                                .length = count * row_bytes(self),
                                .count = 1};
    return (heft_file_runs){.offset = header->data_offset + first * header->item_size,
                            .length = count * header->item_size,
                            .stride = all * header->item_size,
                            .count = row_length(self)};
}

static heft_status load_block(heft_npy_rows *self, int64_t first, heft_error *error)
{
    heft_npy_header part = self->header;
    int64_t count = heft_min(rows_in_a_block(self), part.array.dims[0] - first);
    part.array.dims[0] = count;

    self->block = (heft_array){0};
    heft_arena_reset(&self->arena);
    void *stored = heft_arena_data(&self->arena, (size_t)count * row_bytes(self));
    if (!stored)
        return heft_out_of_memory(error);
    HEFT_TRY(heft_watched_file_read(&self->file, runs_of(self, (size_t)first, (size_t)count),
                                    stored, error));
    heft_array block;
    heft_status status = heft_npy_view(&part, stored, &self->arena, &block, error);
    if (status != HEFT_OK)
        return first == 0 ? status : heft_within(error, status, "from row %" PRId64, first);
    self->block = block;
    self->first = first;
    return HEFT_OK;
}

static heft_status copy_from_block(heft_npy_rows *self, int64_t index, heft_cell *cell,
                                   heft_error *error)
{
    if (index < self->first || index >= self->first + self->block.dims[0])
        HEFT_TRY(load_block(self, index, error));
    /* This check reports a change even to a file so small that it was read at once. */
    else if (self->file.is_open && index == self->header.array.dims[0] - 1)
        HEFT_TRY(heft_watched_file_check(&self->file, error));
    const heft_array row = heft_array_row(&self->block, index - self->first);
    return heft_cell_copy(cell, &row, error);
}

/* A large row that needs no converting is not worth a second copy. */
static bool can_read_directly(const heft_npy_rows *self)
{
    const heft_npy_header *header = &self->header;
    return self->file.is_open && row_bytes(self) >= BLOCK_BYTES / 4 && !header->fortran_order &&
           !header->swapped && header->array.type != HEFT_STRING;
}

static heft_status read_directly(heft_npy_rows *self, int64_t index, heft_cell *cell,
                                 heft_error *error)
{
    const heft_array *array = &self->header.array;
    heft_array row = heft_array_make(array->type, array->rank - 1, array->dims + 1, NULL);
    HEFT_TRY(heft_cell_allocate(&row, error));
    heft_cell_take(cell, &row);
    return heft_watched_file_read(&self->file, runs_of(self, (size_t)index, 1), row.data, error);
}

heft_status heft_npy_rows_read(heft_npy_rows *rows, int64_t index, heft_cell *cell,
                               heft_error *error)
{
    heft_status status = can_read_directly(rows) ? read_directly(rows, index, cell, error)
                                                 : copy_from_block(rows, index, cell, error);
    return status == HEFT_OK ? status : heft_within(error, status, "%s", rows->path);
}
