/* Borrows other libraries' tensors through DLPack. */
#include "capsule.h"

static PyObject *raise_for(const heft_port *port, heft_error *error)
{
    heft_error_prepend(error, "input '%s'", port->name);
    return heft_py_raise(error);
}

static PyObject *ask_for_capsule(const heft_port *port, PyObject *value, PyObject *stream)
{
    return PyObject_CallFunction(heft_py.to_capsule, "ONO", value, heft_py_text(port->name),
                                 stream);
}

/* The producer makes our stream wait for its own, so the data is ready once ours has finished. */
static PyObject *await_capsule(heft_consumer_stream **stream, const heft_port *port,
                               PyObject *value, int index)
{
    heft_error error;
    void *handle;
    if (heft_consumer_stream_open(stream, index, &handle, &error) != HEFT_OK)
        return raise_for(port, &error);
    PyObject *number = PyLong_FromVoidPtr(handle);
    PyObject *capsule = number ? ask_for_capsule(port, value, number) : NULL;
    Py_XDECREF(number);
    if (!capsule)
        return NULL;

    PyThreadState *thread = PyEval_SaveThread();
    heft_status status = heft_consumer_stream_finish(*stream, &error);
    PyEval_RestoreThread(thread);
    if (status == HEFT_OK)
        return capsule;
    Py_DECREF(capsule);
    return raise_for(port, &error);
}

PyObject *heft_py_get_capsule(heft_consumer_stream **stream, const heft_port *port, PyObject *value)
{
    PyObject *device = PyObject_CallMethod(value, "__dlpack_device__", NULL);
    int type, index;
    bool known = device && PyArg_Parse(device, "(ii)", &type, &index);
    Py_XDECREF(device);
    if (!known)
        return NULL;
    return type == kDLCUDA ? await_capsule(stream, port, value, index)
                           : ask_for_capsule(port, value, Py_None);
}

/* Gives the reason, if it cannot. */
static const char *unwrap(PyObject *capsule, heft_tensor *tensor)
{
    bool padded = false;
    if (PyCapsule_IsValid(capsule, HEFT_VERSIONED_CAPSULE)) {
        const DLManagedTensorVersioned *managed =
            PyCapsule_GetPointer(capsule, HEFT_VERSIONED_CAPSULE);
        if (managed->version.major != HEFT_DLPACK_MAJOR)
            return "its version of DLPack is too new; expected 1";
        padded = managed->flags & HEFT_DLPACK_PADDED;
        memcpy(tensor, &managed->dl_tensor, sizeof *tensor);
    } else if (PyCapsule_IsValid(capsule, HEFT_LEGACY_CAPSULE)) {
        const DLManagedTensor *managed = PyCapsule_GetPointer(capsule, HEFT_LEGACY_CAPSULE);
        memcpy(tensor, &managed->dl_tensor, sizeof *tensor);
    } else {
        return "its __dlpack__ gave no unused DLPack capsule";
    }
    if (heft_type_bits(tensor->type) < 8 && !padded)
        return "its elements are packed; expected a byte for each";
    return NULL;
}

bool heft_py_read_capsule(const heft_port *port, PyObject *capsule, heft_tensor *tensor)
{
    const char *reason = unwrap(capsule, tensor);
    if (reason) {
        heft_error error;
        heft_error_set(&error, HEFT_BAD_INPUT, "input '%s': %s", port->name, reason);
        heft_py_raise(&error);
    }
    return !reason;
}
