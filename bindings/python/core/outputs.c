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

enum {
    RECENT_STRINGS = 128
};

static void copy_bytes(void *to, const void *from, size_t bytes)
{
    PyThreadState *thread = bytes >= LONG_COPY_BYTES ? PyEval_SaveThread() : NULL;
    if (bytes > 0)
        memcpy(to, from, bytes);
    if (thread)
        PyEval_RestoreThread(thread);
}

static PyObject *find_dtype(heft_type type)
{
    if (type == HEFT_STRING)
        return Py_NewRef(heft_py.objects);
    PyObject *code = PyLong_FromLong(type);
    PyObject *dtype = code ? PyObject_GetItem(heft_py.dtypes, code) : NULL;
    Py_XDECREF(code);
    return dtype;
}

PyObject *heft_py_new_array(const heft_tensor *tensor, PyObject *buffer)
{
    PyObject *make = buffer ? heft_py.ndarray : heft_py.empty;
    PyObject *dtype = find_dtype(tensor->type);
    PyObject *shape = dtype ? heft_py_shape(tensor->shape, tensor->rank) : NULL;
    PyObject *array = shape ? PyObject_CallFunctionObjArgs(make, shape, dtype, buffer, NULL) : NULL;
    Py_XDECREF(shape);
    Py_XDECREF(dtype);
    return array;
}

static size_t count_elements(const heft_tensor *tensor)
{
    size_t count = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        count *= (size_t)tensor->shape[axis];
    return count;
}

/* Labels and padding are the same few strings many times over, and each is decoded once. */
static bool decode_strings(const char *const *strings, size_t count, PyObject **items)
{
    size_t latest[RECENT_STRINGS] = {0}; /* places, by a hash of the address */
    for (size_t i = 0; i < count; i++) {
        const char *text = strings[i];
        const uint64_t hash = (uintptr_t)text * UINT64_C(0x9e3779b97f4a7c15) >> 32;
        size_t *seen = &latest[hash % RECENT_STRINGS];
        PyObject *item =
            *seen < i && strings[*seen] == text
                ? Py_NewRef(items[*seen])
                : PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "surrogateescape");
        if (!item)
            return false;
        Py_XDECREF(items[i]);
        items[i] = item;
        *seen = i;
    }
    return true;
}

static PyObject *copy_array(const heft_tensor *tensor)
{
    PyObject *array = heft_py_new_array(tensor, NULL);
    Py_buffer view;
    if (!array || PyObject_GetBuffer(array, &view, PyBUF_WRITABLE) < 0) {
        Py_XDECREF(array);
        return NULL;
    }
    if (tensor->type != HEFT_STRING)
        copy_bytes(view.buf, tensor->data, (size_t)view.len);
    else if (!decode_strings(tensor->data, count_elements(tensor), view.buf))
        Py_CLEAR(array);
    PyBuffer_Release(&view);
    return array;
}

static PyObject *copy_to_list(const heft_tensor *tensor)
{
    PyObject *array = copy_array(tensor);
    PyObject *list = array ? PyObject_CallMethod(array, "tolist", NULL) : NULL;
    Py_XDECREF(array);
    return list;
}

/* The keys of the last map. All the maps that a classifier gives have the same ones. */
typedef struct key_cache {
    const heft_tensor *source;
    PyObject *list;
} key_cache;

static PyObject *find_keys(key_cache *cache, const heft_tensor *keys)
{
    const heft_tensor *known = cache->source;
    if (!known || known->data != keys->data || known->type != keys->type ||
        known->shape[0] != keys->shape[0]) {
        Py_XDECREF(cache->list);
        *cache = (key_cache){keys, copy_to_list(keys)};
    }
    return cache->list;
}

static PyObject *copy_map(const heft_tensor *map, key_cache *cache)
{
    const heft_tensor *parts = map->data;
    const float *floats = parts[1].type == HEFT_FLOAT32 ? parts[1].data : NULL;
    PyObject *keys = find_keys(cache, &parts[0]);
    PyObject *others = keys && !floats ? copy_to_list(&parts[1]) : NULL;
    PyObject *dict = keys && (floats || others) ? PyDict_New() : NULL;
    for (Py_ssize_t i = 0; dict && i < parts[0].shape[0]; i++) {
        PyObject *value = floats ? PyFloat_FromDouble(floats[i]) : PySequence_GetItem(others, i);
        if (!value || PyDict_SetItem(dict, PyList_GetItem(keys, i), value) < 0)
            Py_CLEAR(dict);
        Py_XDECREF(value);
    }
    Py_XDECREF(others);
    return dict;
}

static PyObject *copy_value(const heft_tensor *tensor, key_cache *cache);

static PyObject *copy_sequence(const heft_tensor *sequence, key_cache *cache)
{
    const heft_tensor *elements = sequence->data;
    const Py_ssize_t count = (Py_ssize_t)count_elements(sequence);
    PyObject *list = PyList_New(count);
    for (Py_ssize_t i = 0; list && i < count; i++) {
        PyObject *item = copy_value(&elements[i], cache);
        if (!item || PyList_SetItem(list, i, item) < 0)
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *copy_value(const heft_tensor *tensor, key_cache *cache)
{
    switch (tensor->type) {
    case HEFT_NO_TYPE:
        Py_RETURN_NONE;
    case HEFT_SEQUENCE:
        return copy_sequence(tensor, cache);
    case HEFT_MAP:
        return copy_map(tensor, cache);
    default:
        return copy_array(tensor);
    }
}

PyObject *heft_py_copy_out(const heft_tensor *tensor)
{
    key_cache cache = {0};
    PyObject *copy = copy_value(tensor, &cache);
    Py_XDECREF(cache.list);
    return copy;
}

PyObject *heft_py_host_output(heft_context *context, const char *name, const heft_tensor *tensor)
{
    bool is_numeric = heft_type_is(tensor->type, HEFT_REALS | HEFT_COMPLEXES);
    size_t bytes = is_numeric ? count_elements(tensor) * heft_type_size(tensor->type) : 0;
    return bytes < LEAST_TAKEN_BYTES ? heft_py_copy_out(tensor)
                                     : heft_py_take_array(context, name, bytes);
}
