#include "support/results.h"

#include <inttypes.h>
#include <stdio.h>

#include "support/report.h"

enum {
    SHOWN_VALUES = 10
};

void heft_results_add(heft_results *results, heft_arena *arena, const char *name,
                      const heft_tensor *tensor)
{
    const heft_tensor *parts = tensor->data;
    if (tensor->type == HEFT_MAP) {
        static const char *const halves[] = {"keys", "values"};
        for (int i = 0; i < HEFT_COUNT(halves); i++) {
            const char *part = heft_cli_need(heft_arena_printf(arena, "%s.%s", name, halves[i]));
            heft_results_add(results, arena, part, &parts[i]);
        }
    } else if (tensor->type == HEFT_SEQUENCE && tensor->shape[0] > 0) {
        for (int64_t i = 0; i < tensor->shape[0]; i++) {
            const char *part = heft_cli_need(heft_arena_printf(arena, "%s.%" PRId64, name, i));
            heft_results_add(results, arena, part, &parts[i]);
        }
    } else {
        results->items = heft_cli_need(
            heft_arena_grow(arena, results->items, (size_t)results->count, sizeof(heft_result)));
        heft_array array = heft_array_make(tensor->type, tensor->rank, tensor->shape, tensor->data);
        results->items[results->count++] = (heft_result){name, array};
    }
}

heft_status heft_results_collect(heft_cli *cli, const heft_context *context, heft_results *results)
{
    *results = (heft_results){0};
    for (size_t i = 0; i < heft_model_output_count(cli->model); i++) {
        const char *name = heft_model_output(cli->model, i)->name;
        heft_tensor tensor;
        HEFT_TRY(heft_context_output(context, name, &tensor, cli->error));
        if (heft_is_on_a_gpu(&tensor))
            return heft_fail(cli->error, HEFT_BAD_ARGUMENT,
                             "%s reads the outputs, so they must be on the host; output_device is "
                             "for bench, tune and explain",
                             cli->command->name);
        heft_results_add(results, &cli->arena, name, &tensor);
    }
    return HEFT_OK;
}

static int64_t value_count(const heft_array *array)
{
    return heft_type_is(array->type, HEFT_TENSORS) ? heft_array_count(array) : 0;
}

/* The real and imaginary parts of complex numbers are 2 * index and 2 * index + 1. */
static double complex_part(const heft_array *array, int64_t part)
{
    heft_type type = array->type == HEFT_COMPLEX64 ? HEFT_FLOAT32 : HEFT_FLOAT64;
    return heft_load_real(type, array->data, part);
}

static void print_value(const heft_array *array, int64_t index)
{
    if (array->type == HEFT_STRING)
        heft_print(" \"%s\"", ((const char *const *)array->data)[index]);
    else if (heft_type_is(array->type, HEFT_COMPLEXES))
        heft_print(" %g%+gi", complex_part(array, 2 * index), complex_part(array, 2 * index + 1));
    else if (heft_type_is(array->type, HEFT_FLOATS))
        heft_print(" %g", heft_get(array, index));
    else if (array->type == HEFT_UINT64)
        heft_print(" %" PRIu64, (uint64_t)heft_get_int(array, index));
    else
        heft_print(" %" PRId64, heft_get_int(array, index));
}

static void print_values(const heft_array *array)
{
    int64_t count = value_count(array);
    if (count > 0)
        heft_print(" =");
    for (int64_t i = 0; i < heft_min(count, SHOWN_VALUES); i++)
        print_value(array, i);
    if (count > SHOWN_VALUES)
        heft_print(" ...");
}

void heft_results_print(const heft_results *results, const char *indent)
{
    for (int i = 0; i < results->count; i++) {
        const heft_result *result = &results->items[i];
        heft_print("%s%s: %s %s", indent, result->name, heft_type_name(result->array.type),
                   heft_shape_text(&result->array).text);
        if (result->file)
            heft_print(" in %s", result->file);
        else
            print_values(&result->array);
        putchar('\n');
    }
}

static json_t *value_json(const heft_array *array, int64_t index)
{
    if (array->type == HEFT_STRING)
        return heft_report_text(((const char *const *)array->data)[index]);
    if (heft_type_is(array->type, HEFT_COMPLEXES))
        return json_pack("[oo]", heft_report_number(complex_part(array, 2 * index)),
                         heft_report_number(complex_part(array, 2 * index + 1)));
    if (array->type == HEFT_BOOL)
        return json_boolean(heft_get_int(array, index));
    bool exceeds_int64 = array->type == HEFT_UINT64 && heft_get_int(array, index) < 0;
    if (heft_type_is(array->type, HEFT_FLOATS) || exceeds_int64)
        return heft_report_number(heft_get(array, index));
    return json_integer(heft_get_int(array, index));
}

static json_t *values_json(const heft_array *array)
{
    json_t *values = json_array();
    int64_t count = value_count(array);
    for (int64_t i = 0; i < count; i++)
        json_array_append_new(values, value_json(array, i));
    return values;
}

json_t *heft_results_json(const heft_results *results)
{
    json_t *list = json_array();
    for (int i = 0; i < results->count; i++) {
        const heft_result *result = &results->items[i];
        json_t *item = json_pack("{so ss so}", "name", heft_report_text(result->name), "type",
                                 heft_type_name(result->array.type), "shape",
                                 heft_report_shape(&result->array));
        if (result->file)
            json_object_set_new(item, "file", heft_report_text(result->file));
        else
            json_object_set_new(item, "values", values_json(&result->array));
        json_array_append_new(list, item);
    }
    return list;
}
