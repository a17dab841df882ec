/* Describes Python values as tensors, without copying arrays. */
#include "core.h"

typedef struct heft_py_loan {
    Py_buffer view; /* zeroed if it is a capsule that is lent */
    PyObject *capsule;
    struct heft_py_loan *previous;
} loan;

static void *allocate(heft_py_loans *loans, Py_ssize_t count, size_t size)
{
    void *memory = heft_arena_alloc(&loans->arena, (size_t)count, size);
    if (!memory)
        PyErr_NoMemory();
    return memory;
}

static const Py_buffer *borrow_buffer(heft_py_loans *loans, PyObject *object)
{
    loan *added = allocate(loans, 1, sizeof *added);
    /* With no format asked for, NumPy also lends the types that have none, such as bfloat16. */
    if (!added || PyObject_GetBuffer(object, &added->view, PyBUF_STRIDES) < 0)
        return NULL;
    added->previous = loans->last;
    loans->last = added;
    return &added->view;
}

/* A capsule's destructor may run Python code, which must not find an exception set. */
void heft_py_return_loans(heft_py_loans *loans)
{
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    for (loan *item = loans->last; item; item = item->previous) {
        PyBuffer_Release(&item->view);
        Py_XDECREF(item->capsule);
    }
    loans->last = NULL;
    heft_arena_reset(&loans->arena);
    PyErr_Restore(type, value, traceback);
}

/* HEFT_NO_TYPE unless the value is an array of a known type in native byte order. */
static heft_type array_type(PyObject *value)
{
    if (!Py_IS_TYPE(value, (PyTypeObject *)heft_py.ndarray))
        return HEFT_NO_TYPE;
    PyObject *dtype = PyObject_GetAttr(value, heft_py.dtype_attribute);
    PyObject *code = dtype ? PyDict_GetItem(heft_py.types, dtype) : NULL;
    Py_XDECREF(dtype);
    return code ? (heft_type)PyLong_AsLong(code) : HEFT_NO_TYPE;
}

static bool is_dense_and_aligned(const Py_buffer *view)
{
    return PyBuffer_IsContiguous(view, 'C') && (uintptr_t)view->buf % (size_t)view->itemsize == 0;
}

static bool describe_buffer(heft_py_loans *loans, const Py_buffer *view, heft_type type,
                            heft_tensor *tensor)
{
    int64_t *shape = allocate(loans, view->ndim, sizeof *shape);
    if (!shape)
        return false;
    for (int axis = 0; axis < view->ndim; axis++)
        shape[axis] = view->shape[axis];
    *tensor = (heft_tensor){.data = view->buf, .type = type, .rank = view->ndim, .shape = shape};
    return true;
}

/* `joined` is bytes, with a NUL between each two strings. Python puts another at its end. */
static void *borrow_strings(heft_py_loans *loans, PyObject *joined, Py_ssize_t count)
{
    const Py_buffer *view = borrow_buffer(loans, joined);
    const char **strings = view ? allocate(loans, count, sizeof *strings) : NULL;
    const char *text = view ? view->buf : NULL;
    for (Py_ssize_t i = 0; strings && i < count; i++) {
        strings[i] = text;
        text += strlen(text) + 1;
    }
    return (void *)strings;
}

/* The length of a plain str in UTF-8, and its text; NULL for anything else. */
static const char *text_of(PyObject *item, Py_ssize_t *length)
{
    if (!item || !PyUnicode_CheckExact(item))
        return NULL;
    const char *text = PyUnicode_AsUTF8AndSize(item, length);
    if (!text)
        PyErr_Clear();
    return text;
}

/* Copies, since another thread may replace an item during the run. NULL, with no exception set,
 * if an item needs converting or refusing, or if there is no memory. */
static void *copy_strings(heft_py_loans *loans, PyObject *const *items, Py_ssize_t count)
{
    const Py_ssize_t usual_room = 64; /* for each string that is left */
    const Py_ssize_t most_room = 1 << 16;
    const char **strings = heft_arena_data(&loans->arena, (size_t)count * sizeof *strings);
    char *to = NULL;
    Py_ssize_t room = 0;
    for (Py_ssize_t i = 0; strings && i < count; i++) {
        Py_ssize_t length;
        const char *text = text_of(items[i], &length);
        if (!text)
            return NULL;
        if (length >= room) {
            room = length + 1 + Py_MIN((count - i - 1) * usual_room, most_room);
            to = heft_arena_data(&loans->arena, (size_t)room);
        }
        if (!to || stpcpy(to, text) != to + length)
            return NULL;
        strings[i] = to;
        to += length + 1;
        room -= length + 1;
    }
    return (void *)strings;
}

static void *borrow_elements(heft_py_loans *loans, PyObject *items)
{
    Py_ssize_t count = PyList_Size(items);
    heft_tensor *elements = allocate(loans, count, sizeof *elements);
    for (Py_ssize_t i = 0; elements && i < count; i++)
        if (!heft_py_borrow_encoded(loans, PyList_GetItem(items, i), &elements[i]))
            return NULL;
    return elements;
}

static bool borrow_compound(heft_py_loans *loans, PyObject *compound, heft_tensor *tensor)
{
    int type;
    PyObject *dims, *items;
    if (!PyArg_ParseTuple(compound, "iO!O", &type, &PyTuple_Type, &dims, &items))
        return false;
    int rank = (int)PyTuple_Size(dims);
    int64_t *shape = allocate(loans, rank, sizeof *shape);
    if (!shape)
        return false;
    Py_ssize_t count = 1;
    for (int axis = 0; axis < rank; axis++) {
        shape[axis] = PyLong_AsLongLong(PyTuple_GetItem(dims, axis));
        count *= shape[axis];
    }
    void *data =
        type == HEFT_STRING ? borrow_strings(loans, items, count) : borrow_elements(loans, items);
    *tensor = (heft_tensor){.data = data, .type = (heft_type)type, .rank = rank, .shape = shape};
    return data != NULL;
}

bool heft_py_borrow_encoded(heft_py_loans *loans, PyObject *encoded, heft_tensor *tensor)
{
    if (PyTuple_Check(encoded))
        return borrow_compound(loans, encoded, tensor);
    const Py_buffer *view = borrow_buffer(loans, encoded);
    return view && describe_buffer(loans, view, array_type(encoded), tensor);
}

/* NumPy's own arrays have more types and byte orders than DLPack has. */
static bool suits_dlpack(const heft_port *port, PyObject *value)
{
    return heft_type_is(port->type, HEFT_REALS | HEFT_COMPLEXES) &&
           !PyObject_TypeCheck(value, (PyTypeObject *)heft_py.ndarray) &&
           PyObject_HasAttr(value, heft_py.dlpack_attribute);
}

static bool borrow_capsule(heft_py_loans *loans, const heft_port *port, PyObject *value,
                           heft_tensor *tensor)
{
    loan *added = allocate(loans, 1, sizeof *added);
    if (!added)
        return false;
    *added = (loan){.previous = loans->last};
    loans->last = added;
    added->capsule = heft_py_get_capsule(&loans->stream, port, value);
    return added->capsule && heft_py_read_capsule(port, added->capsule, tensor);
}

bool heft_py_borrow_target(heft_py_loans *loans, const char *name, PyObject *value,
                           heft_tensor *tensor)
{
    if (Py_IS_TYPE(value, (PyTypeObject *)heft_py.ndarray))
        return heft_py_borrow_encoded(loans, value, tensor);
    return borrow_capsule(loans, &(heft_port){.name = name}, value, tensor);
}

static bool is_array_of_objects(PyObject *value)
{
    if (!Py_IS_TYPE(value, (PyTypeObject *)heft_py.ndarray))
        return false;
    PyObject *dtype = PyObject_GetAttr(value, heft_py.dtype_attribute);
    Py_XDECREF(dtype);
    return dtype == heft_py.objects;
}

/* False, with no exception set, unless each key is an int that fits. */
static bool read_integer_keys(PyObject *const *items, Py_ssize_t count, int64_t *keys)
{
    int overflows = 0;
    for (Py_ssize_t i = 0; i < count && !overflows; i++) {
        if (!PyLong_CheckExact(items[i]))
            return false;
        keys[i] = PyLong_AsLongLongAndOverflow(items[i], &overflows);
    }
    return !overflows;
}

/* For the usual map: a dict of floats. False, with no exception set, if it must go the long way. */
static bool copy_float_map(heft_py_loans *loans, const heft_port *port, PyObject *dict,
                           heft_tensor *tensor)
{
    static const int64_t two = 2;
    const size_t count = (size_t)PyDict_Size(dict);
    heft_arena *arena = &loans->arena;
    heft_tensor *parts = heft_arena_alloc(arena, 2, sizeof *parts);
    int64_t *length = heft_arena_alloc(arena, 1 + count, sizeof *length); /* then integer keys */
    PyObject **names = (PyObject **)heft_arena_alloc(arena, count, sizeof *names);
    float *values = heft_arena_alloc(arena, count, sizeof *values);
    if (!parts || !length || !names || !values)
        return false;
    PyObject *name, *value;
    for (Py_ssize_t position = 0; PyDict_Next(dict, &position, &name, &value); ++*length) {
        if (!PyFloat_CheckExact(value))
            return false;
        names[*length] = name;
        values[*length] = (float)PyFloat_AsDouble(value);
    }
    parts[0] = (heft_tensor){.type = HEFT_INT64, .rank = 1, .shape = length};
    if (strstr(port->type_name, "map(string")) {
        parts[0].type = HEFT_STRING;
        parts[0].data = copy_strings(loans, names, *length);
    } else if (read_integer_keys(names, *length, length + 1)) {
        parts[0].data = length + 1;
    }
    parts[1] = (heft_tensor){.data = values, .type = HEFT_FLOAT32, .rank = 1, .shape = length};
    *tensor = (heft_tensor){.data = parts, .type = HEFT_MAP, .rank = 1, .shape = &two};
    return parts[0].data != NULL;
}

bool heft_py_borrow(heft_py_loans *loans, const heft_port *port, PyObject *value,
                    heft_tensor *tensor)
{
    /* Types narrower than a byte go the long way, which clears their spare bits. */
    heft_type type = array_type(value);
    if (heft_type_bits(type) >= 8) {
        const Py_buffer *view = borrow_buffer(loans, value);
        if (!view)
            return false;
        if (is_dense_and_aligned(view))
            return describe_buffer(loans, view, type, tensor);
    }
    if (port->type == HEFT_STRING && is_array_of_objects(value)) {
        const Py_buffer *view = borrow_buffer(loans, value);
        if (!view || !describe_buffer(loans, view, HEFT_STRING, tensor))
            return false;
        Py_ssize_t count = view->len / view->itemsize;
        tensor->data = is_dense_and_aligned(view) ? copy_strings(loans, view->buf, count) : NULL;
        if (tensor->data)
            return true;
    }
    if (port->type == HEFT_MAP && port->element_type == HEFT_FLOAT32 && PyDict_CheckExact(value) &&
        copy_float_map(loans, port, value, tensor))
        return true;
    if (suits_dlpack(port, value))
        return borrow_capsule(loans, port, value, tensor);
    PyObject *encoded =
        PyObject_CallFunction(heft_py.encode, "ONNii", value, heft_py_text(port->name),
                              heft_py_text(port->type_name), port->type, port->element_type);
    bool borrowed = encoded && heft_py_borrow_encoded(loans, encoded, tensor);
    Py_XDECREF(encoded);
    return borrowed;
}
