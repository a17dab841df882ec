/* NumPy arrays over outputs that were taken from their context. */
#include "core.h"

/* heft._core.Memory: the base of such an array. */
typedef struct memory_object {
    PyObject ob_base;
    heft_tensor *tensor;
    Py_ssize_t bytes;
} memory_object;

static int memory_get_buffer(PyObject *object, Py_buffer *view, int flags)
{
    const memory_object *self = (memory_object *)object;
    return PyBuffer_FillInfo(view, object, self->tensor->data, self->bytes, 0, flags);
}

static void memory_dealloc(PyObject *object)
{
    heft_tensor_release(((memory_object *)object)->tensor);
    PyObject *type = (PyObject *)Py_TYPE(object);
    PyObject_Free(object);
    Py_DECREF(type);
}

PyObject *heft_py_take_array(heft_context *context, const char *name, size_t bytes)
{
    memory_object *memory = (memory_object *)PyType_GenericAlloc((PyTypeObject *)heft_py.memory, 0);
    if (!memory)
        return NULL;
    memory->bytes = (Py_ssize_t)bytes;
    heft_error error;
    PyObject *array = heft_context_take_output(context, name, &memory->tensor, &error) == HEFT_OK
                          ? heft_py_new_array(memory->tensor, (PyObject *)memory)
                          : heft_py_raise(&error);
    Py_DECREF(memory);
    return array;
}

static PyType_Slot slots[] = {
    {Py_tp_dealloc, (void *)memory_dealloc},
    {Py_bf_getbuffer, (void *)memory_get_buffer},
    {0},
};

PyType_Spec heft_py_memory_spec = {
    .name = "heft._core.Memory",
    .basicsize = sizeof(memory_object),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = slots,
};
