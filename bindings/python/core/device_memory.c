/* heft._core.DeviceMemory: a tensor that stays on its device, behind a heft.DeviceArray. */
#include "capsule.h"
#include "graph/array.h"

typedef struct memory_object {
    PyObject ob_base;
    heft_device_array *held;
} memory_object;

static heft_device_array *array_of(PyObject *object)
{
    return ((memory_object *)object)->held;
}

/* ---- Capsules ---- */

static void delete_legacy(DLManagedTensor *managed)
{
    heft_device_array_release(managed->manager_ctx);
    heft_free(managed);
}

static void delete_versioned(DLManagedTensorVersioned *managed)
{
    heft_device_array_release(managed->manager_ctx);
    heft_free(managed);
}

/* A consumer that takes the tensor over renames the capsule. */
static void destroy_capsule(PyObject *capsule)
{
    if (PyCapsule_IsValid(capsule, HEFT_LEGACY_CAPSULE))
        delete_legacy(PyCapsule_GetPointer(capsule, HEFT_LEGACY_CAPSULE));
    else if (PyCapsule_IsValid(capsule, HEFT_VERSIONED_CAPSULE))
        delete_versioned(PyCapsule_GetPointer(capsule, HEFT_VERSIONED_CAPSULE));
}

/* Takes over `managed`, whose tensor is `described`. */
static PyObject *wrap(heft_device_array *held, void *managed, DLTensor *described, const char *name)
{
    heft_tensor tensor = heft_device_array_tensor(held);
    memcpy(described, &tensor, sizeof tensor);
    PyObject *capsule = PyCapsule_New(managed, name, destroy_capsule);
    if (capsule)
        heft_device_array_retain(held);
    else
        heft_free(managed);
    return capsule;
}

static PyObject *memory_legacy_capsule(PyObject *object, PyObject *Py_UNUSED(arguments))
{
    heft_device_array *held = array_of(object);
    if (heft_type_bits(heft_device_array_tensor(held).type) < 8)
        return PyErr_Format(PyExc_BufferError, "%s needs DLPack 1.1 or later",
                            heft_type_name(heft_device_array_tensor(held).type));
    DLManagedTensor *managed = heft_alloc(1, sizeof *managed);
    if (!managed)
        return PyErr_NoMemory();
    *managed = (DLManagedTensor){.manager_ctx = held, .deleter = delete_legacy};
    return wrap(held, managed, &managed->dl_tensor, HEFT_LEGACY_CAPSULE);
}

static PyObject *memory_versioned_capsule(PyObject *object, PyObject *Py_UNUSED(arguments))
{
    heft_device_array *held = array_of(object);
    DLManagedTensorVersioned *managed = heft_alloc(1, sizeof *managed);
    if (!managed)
        return PyErr_NoMemory();
    *managed = (DLManagedTensorVersioned){
        .version = {HEFT_DLPACK_MAJOR, HEFT_DLPACK_MINOR},
        .manager_ctx = held,
        .deleter = delete_versioned,
        .flags = heft_type_bits(heft_device_array_tensor(held).type) < 8 ? HEFT_DLPACK_PADDED : 0,
    };
    return wrap(held, managed, &managed->dl_tensor, HEFT_VERSIONED_CAPSULE);
}

/* ---- The object ---- */

static PyObject *memory_describe(PyObject *object, PyObject *Py_UNUSED(arguments))
{
    heft_tensor tensor = heft_device_array_tensor(array_of(object));
    return Py_BuildValue("iNs(ii)", tensor.type, heft_py_shape(tensor.shape, tensor.rank),
                         heft_device_array_device(array_of(object)), tensor.device.type,
                         tensor.device.id);
}

static PyObject *memory_address(PyObject *object, PyObject *Py_UNUSED(arguments))
{
    return PyLong_FromVoidPtr(heft_device_array_tensor(array_of(object)).data);
}

static PyObject *transfer(const heft_device_array *array, bool to_host, PyObject *other)
{
    Py_buffer view;
    if (PyObject_GetBuffer(other, &view, to_host ? PyBUF_WRITABLE : PyBUF_SIMPLE) < 0)
        return NULL;
    heft_error error;
    PyThreadState *thread = PyEval_SaveThread();
    heft_status status = to_host
                             ? heft_device_array_read(array, view.buf, (size_t)view.len, &error)
                             : heft_device_array_write(array, view.buf, (size_t)view.len, &error);
    PyEval_RestoreThread(thread);
    PyBuffer_Release(&view);
    return status == HEFT_OK ? Py_NewRef(Py_None) : heft_py_raise(&error);
}

static PyObject *memory_copy_into(PyObject *object, PyObject *target)
{
    return transfer(array_of(object), true, target);
}

static PyObject *memory_copy_from(PyObject *object, PyObject *source)
{
    return transfer(array_of(object), false, source);
}

static PyObject *memory_await_owner(PyObject *object, PyObject *Py_UNUSED(arguments))
{
    heft_error error;
    PyThreadState *thread = PyEval_SaveThread();
    heft_status status = heft_device_array_await_owner(array_of(object), &error);
    PyEval_RestoreThread(thread);
    return status == HEFT_OK ? Py_NewRef(Py_None) : heft_py_raise(&error);
}

static void memory_dealloc(PyObject *object)
{
    heft_device_array_release(array_of(object));
    PyObject *type = (PyObject *)Py_TYPE(object);
    PyObject_Free(object);
    Py_DECREF(type);
}

/* Takes over `held`, which is NULL if the status is bad. */
static PyObject *to_device_array(heft_device_array *held, heft_status status,
                                 const heft_error *error)
{
    PyObject *object = status == HEFT_OK
                           ? PyType_GenericAlloc((PyTypeObject *)heft_py.device_memory, 0)
                           : heft_py_raise(error);
    if (!object) {
        heft_device_array_release(held);
        return NULL;
    }
    ((memory_object *)object)->held = held;
    PyObject *array = PyObject_CallFunctionObjArgs(heft_py.device_array, object, NULL);
    Py_DECREF(object);
    return array;
}

PyObject *heft_py_take_out(heft_context *context, const char *name)
{
    heft_error error;
    heft_device_array *held;
    heft_status status = heft_device_array_take(context, name, &held, &error);
    return to_device_array(held, status, &error);
}

PyObject *heft_py_on_device(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *name;
    int type;
    PyObject *dims, *address;
    if (!PyArg_ParseTuple(arguments, "siO!O!", &name, &type, &PyTuple_Type, &dims, &PyLong_Type,
                          &address))
        return NULL;
    int64_t shape[HEFT_MAX_RANK];
    heft_tensor tensor = {.data = PyLong_AsVoidPtr(address),
                          .type = (heft_type)type,
                          .rank = (int32_t)PyTuple_Size(dims),
                          .shape = shape};
    for (int axis = 0; axis < tensor.rank && axis < HEFT_MAX_RANK; axis++)
        shape[axis] = PyLong_AsLongLong(PyTuple_GetItem(dims, axis));
    if (PyErr_Occurred())
        return NULL;
    heft_error error;
    heft_device_array *held;
    heft_status status = heft_device_array_create(name, &tensor, &held, &error);
    return to_device_array(held, status, &error);
}

static PyMethodDef methods[] = {
    {"describe", memory_describe, METH_NOARGS},
    {"address", memory_address, METH_NOARGS},
    {"copy_into", memory_copy_into, METH_O},
    {"copy_from", memory_copy_from, METH_O},
    {"await_owner", memory_await_owner, METH_NOARGS},
    {"legacy_capsule", memory_legacy_capsule, METH_NOARGS},
    {"versioned_capsule", memory_versioned_capsule, METH_NOARGS},
    {NULL},
};

static PyType_Slot slots[] = {
    {Py_tp_dealloc, (void *)memory_dealloc},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec heft_py_device_memory_spec = {
    .name = "heft._core.DeviceMemory",
    .basicsize = sizeof(memory_object),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = slots,
};
