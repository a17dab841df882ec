#include "core.h"

static PyObject *make_text(const void *texts, size_t index)
{
    return heft_py_text(((const char *const *)texts)[index]);
}

/* Takes over `type_name`. */
static PyObject *describe_port(const heft_port *port, PyObject *type_name)
{
    size_t rank = port->rank > 0 ? (size_t)port->rank : 0;
    return Py_BuildValue("(NNNN)", heft_py_text(port->name), type_name,
                         heft_py_shape(port->shape, port->rank),
                         heft_py_tuple(port->dim_names, rank, make_text));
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
    heft_type type = heft_model_result(model, index)->type;
    bool is_tensor = type != HEFT_NO_TYPE && !heft_type_is(type, HEFT_CONTAINERS);
    if (port->type == HEFT_NO_TYPE && is_tensor)
        return describe_port(port, PyUnicode_FromFormat("tensor(%s)", heft_type_name(type)));
    return describe_port(port, heft_py_text(port->type_name));
}

static PyObject *make_property(const void *properties, size_t index)
{
    const heft_property *property = (const heft_property *)properties + index;
    return Py_BuildValue("(NN)", heft_py_text(property->key), heft_py_text(property->value));
}

static PyObject *make_metadata(const heft_onnx *onnx)
{
    PyObject *custom = heft_py_tuple(onnx->metadata, (size_t)onnx->metadata_count, make_property);
    return Py_BuildValue("(NNNNNLN)", heft_py_text(onnx->producer_name),
                         heft_py_text(onnx->graph_name), heft_py_text(onnx->domain),
                         heft_py_text(onnx->description), heft_py_text(onnx->graph_description),
                         (long long)onnx->model_version, custom);
}

static PyObject *make_device_name(const void *devices, size_t index)
{
    const heft_device *device = ((const heft_device_list *)devices)->items[index];
    return heft_py_text(device ? device->name : "cpu");
}

PyObject *heft_py_device_names(const heft_device_list *devices)
{
    return heft_py_tuple(devices, (size_t)devices->count, make_device_name);
}

PyObject *heft_py_describe(const heft_model *model)
{
    const heft_onnx *onnx = heft_model_onnx(model);
    size_t inputs = heft_model_input_count(model);
    size_t plain = 0;
    while (plain < inputs && !onnx->defaults[plain])
        plain++;
    return Py_BuildValue("(NNNNN)", heft_py_tuple(onnx->inputs, plain, make_input),
                         heft_py_tuple(onnx->inputs + plain, inputs - plain, make_input),
                         heft_py_tuple(model, heft_model_output_count(model), make_output),
                         make_metadata(onnx),
                         heft_py_device_names(&heft_model_selector(model)->devices));
}
