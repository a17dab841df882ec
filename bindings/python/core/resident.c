/* heft._core.Resident: a tensor that stays on its device, behind a heft.DeviceArray. */
#include "capsule.h"

#include "devices/registry.h"
#include "session/device_tensors.h"
#include "session/tensors.h"

/* Counted apart from the object, so that a consumer may let go of it without the GIL. */
typedef struct holding {
    atomic_int owners;
    heft_device_buffer memory; /* empty if the array lies in the caller's */
    heft_array array;
} holding;

typedef struct resident_object {
    PyObject ob_base;
    holding *held;
} resident_object;

static void let_go(holding *held)
{
    if (held && atomic_fetch_sub(&held->owners, 1) == 1) {
        heft_device_buffer_release(&held->memory);
        heft_free(held);
    }
}

static holding *holding_of(PyObject *object)
{
    return ((resident_object *)object)->held;
}

/* ---- Capsules ---- */

static void delete_legacy(DLManagedTensor *managed)
{
    let_go(managed->manager_ctx);
    heft_free(managed);
}

static void delete_versioned(DLManagedTensorVersioned *managed)
{
    let_go(managed->manager_ctx);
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

static heft_tensor tensor_of(const heft_array *array)
{
    heft_tensor tensor = {
        .rank = array->rank, .type = array->type, .shape = array->dims, .strides = array->strides};
    heft_locate(array, &tensor);
    return tensor;
}

/* Takes over `managed`, whose tensor is `described`. */
static PyObject *wrap(holding *held, void *managed, DLTensor *described, const char *name)
{
    heft_tensor tensor = tensor_of(&held->array);
    memcpy(described, &tensor, sizeof tensor);
    PyObject *capsule = PyCapsule_New(managed, name, destroy_capsule);
    if (capsule)
        held->owners++;
    else
        heft_free(managed);
    return capsule;
}

static PyObject *resident_legacy_capsule(PyObject *object, PyObject *Py_UNUSED(arguments))
{
    holding *held = holding_of(object);
    if (heft_type_bits(held->array.type) < 8)
        return PyErr_Format(PyExc_BufferError, "%s needs DLPack 1.1 or later",
                            heft_type_name(held->array.type));
    DLManagedTensor *managed = heft_alloc(1, sizeof *managed);
    if (!managed)
        return PyErr_NoMemory();
    *managed = (DLManagedTensor){.manager_ctx = held, .deleter = delete_legacy};
    return wrap(held, managed, &managed->dl_tensor, HEFT_LEGACY_CAPSULE);
}

static PyObject *resident_versioned_capsule(PyObject *object, PyObject *Py_UNUSED(arguments))
{
    holding *held = holding_of(object);
    DLManagedTensorVersioned *managed = heft_alloc(1, sizeof *managed);
    if (!managed)
        return PyErr_NoMemory();
    *managed = (DLManagedTensorVersioned){
        .version = {HEFT_DLPACK_MAJOR, HEFT_DLPACK_MINOR},
        .manager_ctx = held,
        .deleter = delete_versioned,
        .flags = heft_type_bits(held->array.type) < 8 ? HEFT_DLPACK_PADDED : 0,
    };
    return wrap(held, managed, &managed->dl_tensor, HEFT_VERSIONED_CAPSULE);
}

/* ---- The object ---- */

static PyObject *resident_describe(PyObject *object, PyObject *Py_UNUSED(arguments))
{
    const heft_array *array = &holding_of(object)->array;
    const heft_device *device = array->device;
    return Py_BuildValue("iNs(ii)", array->type, heft_py_shape(array->dims, array->rank),
                         device->name, device->kind, device->index);
}

static PyObject *resident_address(PyObject *object, PyObject *Py_UNUSED(arguments))
{
    return PyLong_FromVoidPtr(tensor_of(&holding_of(object)->array).data);
}

static PyObject *transfer(const heft_array *array, heft_direction direction, PyObject *other)
{
    Py_buffer view;
    bool to_host = direction == HEFT_TO_HOST;
    if (PyObject_GetBuffer(other, &view, to_host ? PyBUF_WRITABLE : PyBUF_SIMPLE) < 0)
        return NULL;
    size_t bytes = (size_t)heft_min(view.len, (int64_t)heft_array_bytes(array));
    heft_error error;
    PyThreadState *thread = PyEval_SaveThread();
    heft_status status =
        heft_device_transfer(array->device, direction, to_host ? view.buf : array->data,
                             to_host ? array->data : view.buf, bytes, &error);
    PyEval_RestoreThread(thread);
    PyBuffer_Release(&view);
    return status == HEFT_OK ? Py_NewRef(Py_None) : heft_py_raise(&error);
}

static PyObject *resident_copy_into(PyObject *object, PyObject *target)
{
    return transfer(&holding_of(object)->array, HEFT_TO_HOST, target);
}

static PyObject *resident_copy_from(PyObject *object, PyObject *source)
{
    return transfer(&holding_of(object)->array, HEFT_TO_DEVICE, source);
}

/* A bare address names no stream, so its owner is taken to use CUDA's default one. */
static PyObject *resident_await_owner(PyObject *object, PyObject *Py_UNUSED(arguments))
{
    const holding *held = holding_of(object);
    if (held->memory.data)
        Py_RETURN_NONE;
    heft_error error;
    heft_queue default_stream = {held->array.device};
    PyThreadState *thread = PyEval_SaveThread();
    heft_status status = heft_device_check(default_stream.device, &error);
    if (status == HEFT_OK)
        status = heft_queue_finish(&default_stream, &error);
    PyEval_RestoreThread(thread);
    return status == HEFT_OK ? Py_NewRef(Py_None) : heft_py_raise(&error);
}

static void resident_dealloc(PyObject *object)
{
    let_go(holding_of(object));
    PyObject *type = (PyObject *)Py_TYPE(object);
    PyObject_Free(object);
    Py_DECREF(type);
}

static heft_status hold(heft_context *context, const char *name, const heft_tensor *tensor,
                        holding **held, heft_error *error)
{
    *held = heft_alloc(1, sizeof **held);
    if (!*held)
        return heft_out_of_memory(error);
    (*held)->owners = 1;
    heft_device_buffer *memory = &(*held)->memory;
    HEFT_TRY(heft_context_take_output(context, name, memory, error));
    (*held)->array = heft_array_make(tensor->type, tensor->rank, tensor->shape, memory->data);
    (*held)->array.device = memory->device;
    return HEFT_OK;
}

/* Takes over `held`, which is complete if the status is good. */
static PyObject *to_device_array(holding *held, heft_status status, const heft_error *error)
{
    PyObject *object = status == HEFT_OK ? PyType_GenericAlloc((PyTypeObject *)heft_py.resident, 0)
                                         : heft_py_raise(error);
    if (!object) {
        let_go(held);
        return NULL;
    }
    ((resident_object *)object)->held = held;
    PyObject *array = PyObject_CallFunctionObjArgs(heft_py.device_array, object, NULL);
    Py_DECREF(object);
    return array;
}

PyObject *heft_py_take_out(heft_context *context, const char *name, const heft_tensor *tensor)
{
    heft_error error;
    holding *held;
    heft_status status = hold(context, name, tensor, &held, &error);
    return to_device_array(held, status, &error);
}

/* The tensor's data is NULL for new memory. */
static heft_status place(const char *name, heft_tensor tensor, holding **held, heft_error *error)
{
    *held = heft_alloc(1, sizeof **held);
    if (!*held)
        return heft_out_of_memory(error);
    (*held)->owners = 1;
    heft_device_list list = {0};
    HEFT_TRY(heft_devices_add_named(heft_device_families, name, &list, error));
    const heft_device *device = list.items[0];
    if (tensor.data && device->kind != HEFT_CUDA)
        return heft_fail(error, HEFT_BAD_ARGUMENT, "%s has no addresses; use an OrtValue", name);

    /* The shape is checked before there is memory for it, and that check wants an address. */
    void *given = tensor.data;
    tensor.data = *held;
    heft_array *array = &(*held)->array;
    HEFT_TRY(heft_tensor_to_array(&tensor, NULL, array, error));
    heft_device_buffer *memory = &(*held)->memory;
    memory->device = device;
    if (!given)
        HEFT_TRY(heft_device_buffer_reserve(memory, heft_array_bytes(array), error));
    array->data = given ? given : memory->data;
    array->device = device;
    return HEFT_OK;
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
    holding *held;
    heft_status status = place(name, tensor, &held, &error);
    return to_device_array(held, status, &error);
}

static PyMethodDef methods[] = {
    {"describe", resident_describe, METH_NOARGS},
    {"address", resident_address, METH_NOARGS},
    {"copy_into", resident_copy_into, METH_O},
    {"copy_from", resident_copy_from, METH_O},
    {"await_owner", resident_await_owner, METH_NOARGS},
    {"legacy_capsule", resident_legacy_capsule, METH_NOARGS},
    {"versioned_capsule", resident_versioned_capsule, METH_NOARGS},
    {NULL},
};

static PyType_Slot slots[] = {
    {Py_tp_dealloc, (void *)resident_dealloc},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec heft_py_resident_spec = {
    .name = "heft._core.Resident",
    .basicsize = sizeof(resident_object),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = slots,
};
