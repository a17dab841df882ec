#include "core.h"

#include "exit.h"
#include "inspect/inspect.h"
#include "ort/ort.h"
#include "pipeline/control.h"
#include "sharing.h"

heft_py_globals heft_py;

PyObject *heft_py_text(const char *text)
{
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "backslashreplace");
}

const char *heft_py_utf8(PyObject *object)
{
    if (!PyUnicode_Check(object)) {
        PyErr_Format(PyExc_TypeError, "expected a str, not %R", object);
        return NULL;
    }
    Py_ssize_t length;
    const char *text = PyUnicode_AsUTF8AndSize(object, &length);
    if (text && strlen(text) != (size_t)length) {
        PyErr_Format(heft_py.error, "%R holds a NUL character", object);
        return NULL;
    }
    return text;
}

PyObject *heft_py_raise(const heft_error *error)
{
    PyObject *message = heft_py_text(error->message);
    bool is_known = (Py_ssize_t)error->status < PyTuple_Size(heft_py.errors);
    if (message)
        PyErr_SetObject(is_known ? PyTuple_GetItem(heft_py.errors, error->status) : heft_py.error,
                        message);
    Py_XDECREF(message);
    return NULL;
}

PyObject *heft_py_take_exception(void)
{
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    if (traceback)
        PyException_SetTraceback(value, traceback);
    Py_XDECREF(type);
    Py_XDECREF(traceback);
    return value;
}

PyObject *heft_py_tuple(const void *items, size_t count, PyObject *(*make)(const void *, size_t))
{
    PyObject *tuple = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; tuple && i < count; i++) {
        PyObject *item = make(items, i);
        if (!item || PyTuple_SetItem(tuple, (Py_ssize_t)i, item) < 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

static PyObject *make_text(const void *texts, size_t index)
{
    return heft_py_text(((const char *const *)texts)[index]);
}

PyObject *heft_py_texts(const char *const *texts, size_t count)
{
    return heft_py_tuple(texts, count, make_text);
}

static PyObject *make_dimension(const void *dims, size_t axis)
{
    return PyLong_FromLongLong(((const int64_t *)dims)[axis]);
}

PyObject *heft_py_shape(const int64_t *dims, int rank)
{
    return heft_py_tuple(dims, rank > 0 ? (size_t)rank : 0, make_dimension);
}

/* Raises heft.Error unless the named GPU is there and passes its self-test. */
static PyObject *make_provider(const void *Py_UNUSED(items), size_t index)
{
    return PyUnicode_FromString(heft_ort_provider_at((int)index));
}

static PyObject *all_providers(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments))
{
    int count = 0;
    while (heft_ort_provider_at(count))
        count++;
    return heft_py_tuple(NULL, (size_t)count, make_provider);
}

static PyObject *provider_of(PyObject *Py_UNUSED(module), PyObject *argument)
{
    const char *device = heft_py_utf8(argument);
    return device ? PyUnicode_FromString(heft_ort_provider_of(device)) : NULL;
}

static PyObject *prepare_swap(PyObject *Py_UNUSED(module), PyObject *argument)
{
    const char *program;
    heft_error error;
    if (!PyArg_Parse(argument, "y", &program))
        return NULL;
    return heft_ort_prepare_swap(program, &error) == HEFT_OK ? Py_NewRef(Py_None)
                                                             : heft_py_raise(&error);
}

/* The names of the devices that a model would use if it were given no options. */
static PyObject *default_devices(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments))
{
    heft_error error;
    heft_arena arena = {0};
    heft_names names;
    PyThreadState *thread = PyEval_SaveThread();
    heft_status status = heft_default_device_names(&arena, &names, &error);
    PyEval_RestoreThread(thread);
    PyObject *result =
        status == HEFT_OK ? heft_py_texts(names.items, (size_t)names.count) : heft_py_raise(&error);
    heft_arena_release(&arena);
    return result;
}

static PyObject *make_onnx_type(const void *Py_UNUSED(items), size_t number)
{
    heft_type type = heft_type_from_onnx((int64_t)number);
    return Py_BuildValue("(is)", type, heft_type_name(type));
}

/* The heft_type and the name of each type, by ONNX's number for it. */
static PyObject *onnx_types(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments))
{
    size_t count = 1;
    while (heft_type_from_onnx((int64_t)count) != HEFT_NO_TYPE)
        count++;
    return heft_py_tuple(NULL, count, make_onnx_type);
}

/* Whether a pipeline has a built-in step of this name. */
static PyObject *is_step(PyObject *Py_UNUSED(module), PyObject *argument)
{
    const char *name = heft_py_utf8(argument);
    return name ? PyBool_FromLong(heft_is_built_in_step(name)) : NULL;
}

static bool import_name(const char *module_name, const char *name, PyObject **object)
{
    PyObject *module = PyImport_ImportModule(module_name);
    *object = module ? PyObject_GetAttrString(module, name) : NULL;
    Py_XDECREF(module);
    return *object != NULL;
}

static bool import_globals(void)
{
    heft_py.dtype_attribute = PyUnicode_InternFromString("dtype");
    heft_py.dlpack_attribute = PyUnicode_InternFromString("__dlpack__");
    heft_py.content_attribute = PyUnicode_InternFromString("_heft_content");
    heft_py.device_memory = PyType_FromSpec(&heft_py_device_memory_spec);
    heft_py.memory = PyType_FromSpec(&heft_py_memory_spec);
    heft_py.model = PyType_FromSpec(&heft_py_model_spec);
    heft_py.async_run = PyType_FromSpec(&heft_py_async_run_spec);
    return heft_py.dtype_attribute && heft_py.dlpack_attribute && heft_py.content_attribute &&
           heft_py.device_memory && heft_py.memory && heft_py.model && heft_py.async_run &&
           import_name("heft._errors", "Error", &heft_py.error) &&
           import_name("heft._errors", "warn", &heft_py.warn) &&
           import_name("heft._errors", "BY_STATUS", &heft_py.errors) &&
           import_name("numpy", "ndarray", &heft_py.ndarray) &&
           import_name("numpy", "empty", &heft_py.empty) &&
           import_name("heft._dlpack", "DeviceArray", &heft_py.device_array) &&
           import_name("heft._dlpack", "to_capsule", &heft_py.to_capsule) &&
           import_name("heft._values", "TYPES", &heft_py.types) &&
           import_name("heft._values", "DTYPES", &heft_py.dtypes) &&
           import_name("heft._values", "encode", &heft_py.encode) &&
           import_name("heft._values", "OBJECTS", &heft_py.objects);
}

PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void)
{
    static PyMethodDef functions[] = {
        {"all_providers", all_providers, METH_NOARGS},
        {"provider_of", provider_of, METH_O},
        {"prepare_swap", prepare_swap, METH_O},
        {"default_devices", default_devices, METH_NOARGS},
        {"is_step", is_step, METH_O},
        {"on_device", heft_py_on_device, METH_VARARGS},
        {"onnx_types", onnx_types, METH_NOARGS},
        {NULL},
    };
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "heft._core", .m_size = -1,
                                     .m_methods = functions};
    if (!import_globals() || !heft_py_watch_for_exit())
        return NULL;
    PyObject *module = PyModule_Create(&definition);
    PyObject *stream_type = module ? PyType_FromSpec(&heft_py_stream_spec) : NULL;
    if (!stream_type || PyModule_AddObjectRef(module, "Stream", stream_type) < 0 ||
        PyModule_AddObjectRef(module, "Model", heft_py.model) < 0 ||
        PyModule_AddObjectRef(module, "DeviceMemory", heft_py.device_memory) < 0 ||
        PyModule_AddFunctions(module, heft_py_sharing_functions) < 0 ||
        PyModule_AddStringConstant(module, "VERSION", heft_version()) < 0)
        Py_CLEAR(module);
    Py_XDECREF(stream_type);
    return module;
}
