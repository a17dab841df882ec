/* Describes a model to Python, as plain tuples. */
#include "core.h"

#include "inspect/inspect.h"

/* Takes over `type_name`. */
static PyObject *describe_port(const heft_port *port, PyObject *type_name)
{
    size_t rank = port->rank > 0 ? (size_t)port->rank : 0;
    return Py_BuildValue("(NNNN)", heft_py_text(port->name), type_name,
                         heft_py_shape(port->shape, port->rank),
                         heft_py_texts(port->dim_names, rank));
}

static PyObject *make_input(const void *ports, size_t index)
{
    const heft_port *port = (const heft_port *)ports + index;
    return describe_port(port, heft_py_text(port->type_name));
}

/* Tools that expose a model's inner values often declare no type for them. */
static PyObject *make_output(const void *model, size_t index)
{
    const heft_port *port = heft_model_output(model, index);
    heft_type type = heft_model_output_type(model, index);
    bool is_tensor = type != HEFT_NO_TYPE && !heft_type_is(type, HEFT_CONTAINERS);
    if (port->type == HEFT_NO_TYPE && is_tensor)
        return describe_port(port, PyUnicode_FromFormat("tensor(%s)", heft_type_name(type)));
    return describe_port(port, heft_py_text(port->type_name));
}

static PyObject *make_property(const void *properties, size_t index)
{
    const heft_named_text *property = (const heft_named_text *)properties + index;
    return Py_BuildValue("(NN)", heft_py_text(property->name), heft_py_text(property->text));
}

static PyObject *make_metadata(const heft_model_info *info)
{
    PyObject *custom = heft_py_tuple(info->metadata, (size_t)info->metadata_count, make_property);
    return Py_BuildValue("(NNNNNLN)", heft_py_text(info->producer_name),
                         heft_py_text(info->graph_name), heft_py_text(info->domain),
                         heft_py_text(info->description), heft_py_text(info->graph_description),
                         (long long)info->model_version, custom);
}

static PyObject *describe(const heft_model *model, heft_arena *arena)
{
    heft_error error;
    heft_model_info info;
    heft_names devices;
    if (heft_model_get_info(model, arena, &info, &error) != HEFT_OK ||
        heft_model_device_names(model, arena, &devices, &error) != HEFT_OK)
        return heft_py_raise(&error);
    size_t plain = (size_t)info.plain_input_count;
    size_t with_defaults = (size_t)info.input_count - plain;
    return Py_BuildValue("(NNNNN)", heft_py_tuple(info.inputs, plain, make_input),
                         heft_py_tuple(info.inputs + plain, with_defaults, make_input),
                         heft_py_tuple(model, (size_t)info.output_count, make_output),
                         make_metadata(&info), heft_py_texts(devices.items, (size_t)devices.count));
}

PyObject *heft_py_describe(const heft_model *model)
{
    heft_arena arena = {0};
    PyObject *description = describe(model, &arena);
    heft_arena_release(&arena);
    return description;
}
