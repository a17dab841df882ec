#include "pictures/stacks.h"

#include <string.h>

#include "io/npy/npy.h"
#include "support/files.h"
#include "support/report.h"

typedef struct heft_stack {
    const char *name; /* of its file */
    const char *shapes_name;
    heft_array first; /* the first picture's type and shape */
    int64_t value_count;
    FILE *values;
    FILE *shapes; /* NULL while all are the same */
} stack;

bool heft_can_stack(const heft_array *array)
{
    return heft_type_is(array->type, HEFT_TENSORS) && array->type != HEFT_STRING &&
           array->rank < HEFT_MAX_RANK;
}

/* ---- Headers ---- */

static void replace_header(FILE *stream, const heft_array *array)
{
    /* A header must never promise rows that the file lacks. */
    if (fflush(stream) != 0 || ferror(stream) || fseeko(stream, 0, SEEK_SET) != 0)
        return;
    heft_npy_write_header(stream, array, HEFT_NPY_LONGEST_HEADER);
    fseeko(stream, 0, SEEK_END);
}

/* The pictures lie along the batch axis, or along a new one if an output has none. */
static heft_array stacked_shape(const stack *self, int rows)
{
    heft_array all = self->first;
    if (self->shapes)
        return heft_array_make(all.type, 1, &self->value_count, NULL);
    if (all.rank == 0 || all.dims[0] != 1)
        memmove(all.dims + 1, all.dims, (size_t)all.rank++ * sizeof *all.dims);
    all.dims[0] = rows;
    return all;
}

static void write_headers(const stack *self, int rows)
{
    const heft_array values = stacked_shape(self, rows);
    const heft_array shapes = {HEFT_INT64, 2, {rows, self->first.rank}};
    replace_header(self->values, &values);
    if (self->shapes)
        replace_header(self->shapes, &shapes);
}

void heft_stacks_write_headers(const heft_stacks *self)
{
    for (int i = 0; i < self->count; i++)
        write_headers(&self->items[i], self->rows);
}

/* ---- Rows ---- */

static heft_status begin(heft_stacks *self, const heft_results *results)
{
    heft_cli *cli = self->spool->cli;
    heft_table taken = {.arena = &cli->arena};
    self->items = heft_cli_alloc(cli, (size_t)results->count, sizeof(stack));
    for (int i = 0; i < results->count; i++) {
        const heft_result *result = &results->items[i];
        if (!heft_can_stack(&result->array))
            continue;
        stack *each = &self->items[self->count++];
        *each = (stack){heft_npy_name(cli, &taken, result->name), .first = result->array};
        HEFT_TRY(heft_spool_open(self->spool, each->name, &each->values));
        write_headers(each, 0);
    }
    for (stack *each = self->items; each < self->items + self->count; each++) {
        int stem = (int)(strrchr(each->name, '.') - each->name);
        each->shapes_name =
            heft_npy_name(cli, &taken, heft_cli_format(cli, "%.*s.shapes", stem, each->name));
    }
    return HEFT_OK;
}

static void write_shape(FILE *stream, const heft_array *array)
{
    fwrite(array->dims, sizeof *array->dims, (size_t)array->rank, stream);
}

static heft_status begin_shapes(heft_stacks *self, stack *each)
{
    HEFT_TRY(heft_spool_open(self->spool, each->shapes_name, &each->shapes));
    write_headers(each, 0);
    for (int row = 0; row < self->rows; row++)
        write_shape(each->shapes, &each->first);
    return HEFT_OK;
}

static heft_status append(heft_stacks *self, stack *each, const heft_result *result)
{
    const heft_array *array = &result->array;
    if (array->type != each->first.type || array->rank != each->first.rank)
        return heft_fail(self->spool->cli->error, HEFT_BAD_INPUT,
                         "cannot stack output '%s': it is %s %s here, and was %s %s before",
                         result->name, heft_type_name(array->type), heft_shape_text(array).text,
                         heft_type_name(each->first.type), heft_shape_text(&each->first).text);
    if (!each->shapes && !heft_same_shape(array, &each->first)) {
        heft_cli_note("output '%s' varies in shape, so %s is flat, and %s has the shapes",
                      result->name, each->name, each->shapes_name);
        HEFT_TRY(begin_shapes(self, each));
    }
    if (each->shapes)
        write_shape(each->shapes, array);
    heft_npy_write_numbers(each->values, array);
    each->value_count += heft_array_count(array);
    return HEFT_OK;
}

heft_status heft_stacks_add(heft_stacks *self, const heft_results *results)
{
    if (self->rows == 0)
        HEFT_TRY(begin(self, results));
    int count = 0;
    for (int i = 0; i < results->count; i++)
        count += heft_can_stack(&results->items[i].array);
    if (count != self->count)
        return heft_fail(self->spool->cli->error, HEFT_BAD_INPUT,
                         "cannot stack the outputs: there are %d here, and were %d before", count,
                         self->count);
    stack *next = self->items;
    for (int i = 0; i < results->count; i++)
        if (heft_can_stack(&results->items[i].array))
            HEFT_TRY(append(self, next++, &results->items[i]));
    self->rows++;
    return HEFT_OK;
}

void heft_stacks_remove_old_shapes(const heft_stacks *self, const char *folder)
{
    for (const stack *each = self->items; each < self->items + self->count; each++)
        if (!each->shapes)
            remove(heft_path_in(self->spool->cli, folder, each->shapes_name));
}

/* ---- Going on later ---- */

json_t *heft_stacks_to_json(const heft_stacks *self)
{
    json_t *list = json_array();
    for (int i = 0; i < self->count; i++) {
        const stack *each = &self->items[i];
        json_array_append_new(
            list,
            json_pack("{ss ss si so sI sb}", "file", each->name, "shapes_file", each->shapes_name,
                      "type", each->first.type, "shape", heft_report_shape(&each->first), "values",
                      (json_int_t)each->value_count, "varies", each->shapes != NULL));
    }
    return list;
}

static heft_status restore(heft_stacks *self, stack *each, json_t *object)
{
    heft_cli *cli = self->spool->cli;
    const char *name, *shapes_name;
    int type, varies;
    json_t *shape;
    json_int_t value_count;
    if (json_unpack(object, "{ss ss si so sI sb}", "file", &name, "shapes_file", &shapes_name,
                    "type", &type, "shape", &shape, "values", &value_count, "varies",
                    &varies) != 0 ||
        json_array_size(shape) >= HEFT_MAX_RANK || !heft_type_is((heft_type)type, HEFT_TENSORS))
        return heft_fail(cli->error, HEFT_BAD_INPUT, "its record of an output is damaged");
    *each = (stack){heft_cli_format(cli, "%s", name),
                    heft_cli_format(cli, "%s", shapes_name),
                    {(heft_type)type, (int)json_array_size(shape)},
                    value_count};
    for (int axis = 0; axis < each->first.rank; axis++)
        each->first.dims[axis] = json_integer_value(json_array_get(shape, (size_t)axis));
    HEFT_TRY(heft_spool_open(self->spool, each->name, &each->values));
    return varies ? heft_spool_open(self->spool, each->shapes_name, &each->shapes) : HEFT_OK;
}

heft_status heft_stacks_restore(heft_stacks *self, const json_t *list, int rows)
{
    self->rows = rows;
    self->items = heft_cli_alloc(self->spool->cli, json_array_size(list), sizeof(stack));
    for (size_t i = 0; i < json_array_size(list); i++)
        HEFT_TRY(restore(self, &self->items[self->count++], json_array_get(list, i)));
    heft_stacks_write_headers(self);
    return HEFT_OK;
}
