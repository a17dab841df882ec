/* Makes Python values of tensors. */
#include "core.h"

/* Below this, giving up the GIL would cost more than the copy. */
enum {
    LONG_COPY_BYTES = 1 << 18
};

/* Below this, a copy costs less than replacing the context's buffer. */
enum {
    LEAST_TAKEN_BYTES = 1 << 16
};

static void copy_bytes(void *to, const void *from, size_t bytes)
{
    PyThreadState *thread = bytes >= LONG_COPY_BYTES ? PyEval_SaveThread() : NULL;
    if (bytes > 0)
        memcpy(to, from, bytes);
    if (thread)
        PyEval_RestoreThread(thread);
}

PyObject *heft_py_new_array(const heft_tensor *tensor, PyObject *buffer)
{
    PyObject *make = buffer ? heft_py.ndarray : heft_py.empty;
    PyObject *code = PyLong_FromLong(tensor->type);
    PyObject *dtype = code ? PyObject_GetItem(heft_py.dtypes, code) : NULL;
    PyObject *shape = dtype ? heft_py_shape(tensor->shape, tensor->rank) : NULL;
    PyObject *array = shape ? PyObject_CallFunctionObjArgs(make, shape, dtype, buffer, NULL) : NULL;
    Py_XDECREF(shape);
    Py_XDECREF(dtype);
    Py_XDECREF(code);
    return array;
}

static PyObject *copy_array(const heft_tensor *tensor)
{
    PyObject *array = heft_py_new_array(tensor, NULL);
    Py_buffer view;
    if (!array || PyObject_GetBuffer(array, &view, PyBUF_WRITABLE) < 0) {
        Py_XDECREF(array);
        return NULL;
    }
    copy_bytes(view.buf, tensor->data, (size_t)view.len);
    PyBuffer_Release(&view);
    return array;
}

static PyObject *copy_string(const void *strings, size_t index)
{
    const char *text = ((const char *const *)strings)[index];
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "surrogateescape");
}

static PyObject *copy_element(const void *elements, size_t index)
{
    return heft_py_copy_out((const heft_tensor *)elements + index);
}

static size_t count_elements(const heft_tensor *tensor)
{
    size_t count = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        count *= (size_t)tensor->shape[axis];
    return count;
}

static PyObject *copy_compound(const heft_tensor *tensor)
{
    size_t count = count_elements(tensor);
    PyObject *items = heft_py_tuple(tensor->data, tensor->type == HEFT_MAP ? 2 : count,
                                    tensor->type == HEFT_STRING ? copy_string : copy_element);
    if (!items)
        return NULL;
    return PyObject_CallFunction(heft_py.decode, "iNN", tensor->type,
                                 heft_py_shape(tensor->shape, tensor->rank), items);
}

PyObject *heft_py_copy_out(const heft_tensor *tensor)
{
    switch (tensor->type) {
    case HEFT_NO_TYPE:
        Py_RETURN_NONE;
    case HEFT_STRING:
    case HEFT_SEQUENCE:
    case HEFT_MAP:
        return copy_compound(tensor);
    default:
        return copy_array(tensor);
    }
}

PyObject *heft_py_host_output(heft_context *context, const char *name, const heft_tensor *tensor)
{
    bool is_numeric = heft_type_is(tensor->type, HEFT_REALS | HEFT_COMPLEXES);
    size_t bytes = is_numeric ? count_elements(tensor) * heft_type_size(tensor->type) : 0;
    return bytes < LEAST_TAKEN_BYTES ? heft_py_copy_out(tensor)
                                     : heft_py_take_array(context, name, bytes);
}
