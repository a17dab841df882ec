/* Inputs for any model. */
#include "base/numbers/arith.h"
#include "base/numbers/random.h"
#include "fuzz.h"
#include "session/tensors.h"

enum {
    MOST_ELEMENTS = 1 << 14,
    CONTAINER_LENGTH = 2
};

static void fill(const heft_array *array)
{
    static const char *const words[] = {"a", "", "two words", "Größe", "1.5"};
    uint64_t random = 0;
    int64_t count = heft_array_count(array);
    for (int64_t i = 0; i < count; i++) {
        if (array->type == HEFT_STRING)
            ((const char **)array->data)[i] = words[i % HEFT_COUNT(words)];
        else if (heft_type_is(array->type, HEFT_FLOATS))
            heft_put(array, i, 3 * heft_random_unit(&random) - 1);
        else
            heft_put_int(array, i, (i + 1) % 2);
    }
}

static bool make_tensor(heft_array *array, heft_arena *arena)
{
    heft_error error;
    if (!heft_type_is(array->type, HEFT_REALS | HEFT_STRINGS) ||
        heft_check_shape(array, &error) != HEFT_OK || heft_array_count(array) > MOST_ELEMENTS)
        return false;
    require_ok(heft_array_allocate(array, arena, &error), &error);
    fill(array);
    return true;
}

/* A map's keys are integers here, so a model that wants strings refuses it. */
static bool make_container(const heft_port *port, heft_array *array, heft_arena *arena)
{
    heft_array *elements = heft_arena_alloc(arena, CONTAINER_LENGTH, sizeof *elements);
    *array = heft_array_make(port->type, 1, &(int64_t){CONTAINER_LENGTH}, elements);
    for (int i = 0; i < CONTAINER_LENGTH; i++) {
        bool is_keys = port->type == HEFT_MAP && i == 0;
        elements[i] = (heft_array){is_keys ? HEFT_INT64 : port->element_type, 1, {2}};
        if (!make_tensor(&elements[i], arena))
            return false;
    }
    return true;
}

static bool make_input(const heft_port *port, int64_t length, heft_array *array, heft_arena *arena)
{
    if (heft_type_is(port->type, HEFT_CONTAINERS))
        return make_container(port, array, arena);
    require(port->rank <= HEFT_MAX_RANK, "a port has a rank that heft can hold");
    *array = (heft_array){port->type, port->rank < 0 ? 2 : port->rank};
    for (int axis = 0; axis < array->rank; axis++)
        array->dims[axis] = port->rank < 0 || port->shape[axis] < 0 ? length : port->shape[axis];
    return make_tensor(array, arena);
}

static bool set_input(heft_context *context, const heft_port *port, int64_t length,
                      heft_arena *arena)
{
    heft_error error;
    heft_tensor tensor;
    heft_array *array = heft_arena_alloc(arena, 1, sizeof *array);
    if (!make_input(port, length, array, arena))
        return false;
    require_ok(heft_array_to_tensor(array, arena, &tensor, &error), &error);
    return succeeded(heft_context_set_input(context, port->name, &tensor, &error), &error);
}

bool run_made_up(const heft_model *model, heft_context *context, int64_t length, heft_arena *arena)
{
    for (size_t i = 0; i < heft_model_input_count(model); i++) {
        const heft_port *port = heft_model_input(model, i);
        if (!port->optional && !set_input(context, port, length, arena))
            return false;
    }
    heft_error error;
    if (!succeeded(heft_context_run(context, &error), &error))
        return false;
    for (size_t i = 0; i < heft_model_output_count(model); i++) {
        heft_tensor output;
        const char *name = heft_model_output(model, i)->name;
        require_ok(heft_context_output(context, name, &output, &error), &error);
        touch(&output);
    }
    return true;
}
