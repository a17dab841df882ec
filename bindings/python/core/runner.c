/* A context from a model's pool, with its inputs and outputs. */
#include "model.h"

static void release_runner(void *attachment)
{
    heft_py_runner *run = attachment;
    heft_arena_release(&run->loans.arena);
    heft_consumer_stream_close(run->loans.stream);
}

bool heft_py_create_pool(heft_py_model *self, PyObject *seed)
{
    const heft_context_pool_config config = {
        .is_seeded = PyLong_Check(seed),
        .seed = PyLong_Check(seed) ? PyLong_AsUnsignedLongLongMask(seed) : 0,
        .attachment_bytes = sizeof(heft_py_runner),
        .release_attachment = release_runner,
    };
    heft_error error;
    return heft_py_succeeded(heft_context_pool_create(self->model, &config, &self->pool, &error),
                             &error);
}

heft_py_runner *heft_py_take_runner(heft_py_model *self)
{
    heft_error error;
    heft_context *context;
    if (!heft_py_succeeded(heft_context_pool_take(self->pool, &context, &error), &error))
        return NULL;
    heft_py_runner *run = heft_context_attachment(context);
    run->context = context;
    return run;
}

static void end_call(heft_py_runner *run)
{
    if (run->shrinks) {
        run->shrinks = false;
        PyThreadState *thread = PyEval_SaveThread();
        heft_context_shrink(run->context);
        PyEval_RestoreThread(thread);
    }
    /* First, since the context must let go of a device's memory before its owner can free it. */
    heft_context_clear(run->context);
    heft_py_return_loans(&run->loans);
}

void heft_py_give_back(heft_py_model *self, heft_py_runner *taken)
{
    end_call(taken);
    heft_context_pool_give_back(self->pool, taken->context);
}

void heft_py_give_back_lightly(heft_py_model *self, heft_py_runner *taken)
{
    if (!heft_context_pool_has_enough_ready(self->pool)) {
        heft_py_give_back(self, taken);
        return;
    }
    end_call(taken);
    PyThreadState *thread = PyEval_SaveThread();
    heft_context_pool_give_back_bare(self->pool, taken->context);
    PyEval_RestoreThread(thread);
}

bool heft_py_succeeded(heft_status status, const heft_error *error)
{
    if (status != HEFT_OK)
        heft_py_raise(error);
    return status == HEFT_OK;
}

static bool set_input(heft_py_model *self, heft_py_runner *run, PyObject *name, PyObject *value)
{
    heft_error error;
    heft_tensor tensor = {0};
    PyObject *found = PyDict_GetItem(self->input_indices, name);
    if (!found) {
        /* The library words the complaint, and lists the right names. */
        const char *text = heft_py_utf8(name);
        return text &&
               heft_py_succeeded(heft_context_set_input(run->context, text, NULL, &error), &error);
    }
    if (value == Py_None)
        return true;
    size_t index = PyLong_AsSize_t(found);
    const heft_port *port = heft_model_input(self->model, index);
    if (!heft_py_borrow(&run->loans, port, value, &tensor))
        return false;
    return heft_py_succeeded(heft_context_feed(run->context, index, &tensor, &error), &error);
}

/* A new reference to the value, or to what it holds if it is a heft.OrtValue. */
static PyObject *content_of(PyObject *value)
{
    bool is_wrapped = !Py_IS_TYPE(value, (PyTypeObject *)heft_py.ndarray) &&
                      PyObject_HasAttr(value, heft_py.content_attribute);
    return is_wrapped ? PyObject_GetAttr(value, heft_py.content_attribute) : Py_NewRef(value);
}

bool heft_py_set_inputs(heft_py_model *self, heft_py_runner *run, PyObject *feeds)
{
    if (!PyDict_Check(feeds)) {
        PyErr_SetString(PyExc_TypeError, "the inputs must be a dict");
        return false;
    }
    PyObject *name, *value;
    for (Py_ssize_t position = 0; PyDict_Next(feeds, &position, &name, &value);) {
        Py_INCREF(value); /* converting it may let another thread change the dict */
        PyObject *content = content_of(value);
        bool set = content && set_input(self, run, name, content);
        Py_XDECREF(content);
        Py_DECREF(value);
        if (!set)
            return false;
    }
    return true;
}

const char *heft_py_output_name(const heft_py_model *self, PyObject *name)
{
    const char *text = heft_py_utf8(name);
    if (!text || !strchr(text, '\\'))
        return text;
    for (size_t i = 0; i < heft_model_output_count(self->model); i++) {
        const char *own = heft_model_output(self->model, i)->name;
        PyObject *shown = heft_py_text(own);
        if (!shown)
            return NULL;
        bool is_same = PyUnicode_Compare(shown, name) == 0;
        Py_DECREF(shown);
        if (is_same)
            return own;
    }
    return text;
}

static const char *output_name(const heft_py_model *self, PyObject *names, Py_ssize_t index)
{
    return PyTuple_Size(names) ? heft_py_output_name(self, PyTuple_GetItem(names, index))
                               : heft_model_output(self->model, (size_t)index)->name;
}

/* What was made of this output for an earlier place in the list; borrowed, or NULL. */
static PyObject *find_earlier(const heft_py_model *self, PyObject *names, Py_ssize_t index,
                              PyObject *earlier)
{
    const char *name = output_name(self, names, index);
    for (Py_ssize_t i = 0; i < index; i++)
        if (strcmp(output_name(self, names, i), name) == 0)
            return PyList_GetItem(earlier, i);
    return NULL;
}

/* An output can be taken only once. For a name that comes again, the earlier array is copied on the
 * host, and shared on a device. */
static PyObject *get_output(const heft_py_model *self, const heft_py_runner *run, PyObject *names,
                            Py_ssize_t index, PyObject *earlier)
{
    heft_error error;
    heft_tensor tensor;
    const char *name = output_name(self, names, index);
    if (!name)
        return NULL;
    heft_status status = heft_context_output(run->context, name, &tensor, &error);
    if (status == HEFT_OK && !heft_is_on_a_gpu(&tensor))
        return heft_py_host_output(run->context, name, &tensor);
    PyObject *same = find_earlier(self, names, index, earlier);
    if (status == HEFT_OK)
        return same ? Py_NewRef(same) : heft_py_take_out(run->context, name);
    return same ? PyObject_CallMethod(same, "copy", NULL) : heft_py_raise(&error);
}

PyObject *heft_py_get_outputs(const heft_py_model *self, const heft_py_runner *run, PyObject *names)
{
    Py_ssize_t named = PyTuple_Size(names);
    Py_ssize_t count = named != 0 ? named : (Py_ssize_t)heft_model_output_count(self->model);
    PyObject *outputs = named >= 0 ? PyList_New(count) : NULL;
    for (Py_ssize_t i = 0; outputs && i < count; i++) {
        PyObject *output = get_output(self, run, names, i, outputs);
        if (!output || PyList_SetItem(outputs, i, output) < 0)
            Py_CLEAR(outputs);
    }
    return outputs;
}
