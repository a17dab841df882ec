#include "stream.h"

#include "exit.h"
#include "pipeline/control.h"

static bool is_usable(const heft_py_stream *self)
{
    if (!self->stream)
        PyErr_SetString(heft_py.error, "the stream is closed");
    else if (self->busy)
        PyErr_SetString(heft_py.error,
                        "the stream is already in use; it serves one thread at a time");
    return self->stream && !self->busy;
}

/* ---- Opening and closing ---- */

static PyObject *stream_new(PyTypeObject *type, PyObject *Py_UNUSED(arguments),
                            PyObject *Py_UNUSED(keywords))
{
    PyObject *object = PyType_GenericAlloc(type, 0);
    if (!object)
        return NULL;
    heft_py_stream *self = (heft_py_stream *)object;
    heft_error error;
    self->functions = PyList_New(0);
    self->exceptions = PyList_New(0);
    if (self->functions && self->exceptions &&
        heft_py_succeeded(heft_pipeline_create(0, &self->pipeline, &error), &error))
        return object;
    Py_DECREF(object);
    return NULL;
}

static bool open_with(heft_py_stream *self, const heft_options *options)
{
    heft_error error;
    const heft_model *model = self->model ? self->model->model : NULL;
    PyThreadState *thread = PyEval_SaveThread();
    heft_status status = heft_stream_open(self->pipeline, model, options, &self->stream, &error);
    PyEval_RestoreThread(thread);
    if (status == HEFT_OK)
        heft_stream_watch_for_interrupts(self->stream, heft_py_stream_is_interrupted, self);
    return heft_py_succeeded(status, &error);
}

static PyObject *stream_open(PyObject *object, PyObject *arguments)
{
    heft_py_stream *self = (heft_py_stream *)object;
    PyObject *settings;
    PyObject *model = NULL;
    heft_error error;
    heft_options *options;
    if (!PyArg_ParseTuple(arguments, "O!|O!", &PyDict_Type, &settings, heft_py.model, &model) ||
        !heft_py_succeeded(heft_options_create(&options, &error), &error))
        return NULL;
    self->model = (heft_py_model *)Py_XNewRef(model);
    bool opened = heft_py_set_options(options, settings) && open_with(self, options);
    heft_options_destroy(options);
    return opened ? Py_NewRef(Py_None) : NULL;
}

static void release(heft_py_stream *self)
{
    heft_stream *stream = self->stream;
    self->stream = NULL;
    self->busy = true;
    PyThreadState *thread = PyEval_SaveThread();
    heft_stream_close(stream);
    PyEval_RestoreThread(thread);
    self->busy = false;
    heft_pipeline_destroy(self->pipeline);
    self->pipeline = NULL;
    heft_py_return_loans(&self->loans);
    heft_arena_release(&self->loans.arena);
    Py_CLEAR(self->model);
}

/* Stops it. It can be closed only when none of its functions is in progress, for this thread may be
 * in one. Gives whether it was. */
static PyObject *stream_try_closing(PyObject *object, PyObject *Py_UNUSED(arguments))
{
    heft_py_stream *self = (heft_py_stream *)object;
    heft_py_stop(self);
    if (self->busy || self->calls > 0)
        Py_RETURN_FALSE;
    release(self);
    PyList_SetSlice(self->functions, 0, PY_SSIZE_T_MAX, NULL);
    Py_RETURN_TRUE;
}

static int stream_traverse(PyObject *object, visitproc visit, void *arg)
{
    const heft_py_stream *self = (heft_py_stream *)object;
    Py_VISIT((PyObject *)Py_TYPE(object));
    Py_VISIT(self->functions);
    Py_VISIT(self->exceptions);
    Py_VISIT(self->interruption);
    return 0;
}

static void stream_dealloc(PyObject *object)
{
    heft_py_stream *self = (heft_py_stream *)object;
    PyObject_GC_UnTrack(object);
    heft_py_stop(self);
    if (self->calls > 0)
        return; /* the interpreter is ending, with a function that has not */
    release(self);
    Py_XDECREF(self->functions);
    Py_XDECREF(self->exceptions);
    Py_XDECREF(self->interruption);
    PyObject *type = (PyObject *)Py_TYPE(object);
    PyObject_GC_Del(object);
    Py_DECREF(type);
}

/* ---- Items ---- */

static PyObject *copy_column(const void *item, size_t index)
{
    const heft_item *own = item;
    PyObject *array = heft_py_copy_out(&own->columns[index]);
    return array ? Py_BuildValue("NN", heft_py_text(own->names[index]), array) : NULL;
}

static PyObject *copy_item(const heft_item *item)
{
    if (!item)
        Py_RETURN_NONE;
    PyObject *content = item->failure ? heft_py_text(item->failure)
                                      : heft_py_tuple(item, item->column_count, copy_column);
    return Py_BuildValue("LN", (long long)item->indices[0], content);
}

static PyObject *stream_next(PyObject *object, PyObject *Py_UNUSED(arguments))
{
    heft_py_stream *self = (heft_py_stream *)object;
    if (self->stopped)
        Py_RETURN_NONE;
    if (!is_usable(self))
        return NULL;
    heft_error error;
    const heft_item *item;
    self->busy = true;
    PyThreadState *thread = PyEval_SaveThread();
    heft_status status = heft_stream_next(self->stream, &item, &error);
    heft_py_resume(thread);

    bool has_failed = status != HEFT_OK && (!self->stopped || self->interruption);
    if (has_failed)
        heft_py_stop(self);
    PyObject *result = has_failed ? heft_py_raise_failure(self, &error) : copy_item(item);
    if (self->model)
        result = heft_py_issue_warnings(&self->model->warnings, result);
    self->busy = false;
    return result;
}

static PyObject *stream_stop(PyObject *object, PyObject *Py_UNUSED(arguments))
{
    heft_py_stop((heft_py_stream *)object);
    Py_RETURN_NONE;
}

static PyObject *stream_explain(PyObject *object, PyObject *Py_UNUSED(arguments))
{
    const heft_py_stream *self = (heft_py_stream *)object;
    heft_error error;
    const char *json;
    if (!is_usable(self) ||
        !heft_py_succeeded(heft_stream_explain(self->stream, &json, &error), &error))
        return NULL;
    return PyBytes_FromString(json);
}

static PyObject *stream_save(PyObject *object, PyObject *arguments)
{
    const heft_py_stream *self = (heft_py_stream *)object;
    heft_error error;
    const char *path;
    if (!PyArg_ParseTuple(arguments, "y", &path) || !is_usable(self) ||
        !heft_py_succeeded(heft_stream_save(self->stream, path, &error), &error))
        return NULL;
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"set_seed", heft_py_set_seed, METH_VARARGS},
    {"define", heft_py_define, METH_VARARGS},
    {"load", heft_py_load, METH_VARARGS},
    {"add_files", heft_py_add_files, METH_VARARGS},
    {"add_tensor", heft_py_add_tensor, METH_VARARGS},
    {"add_npy", heft_py_add_npy, METH_VARARGS},
    {"add_source", heft_py_add_source, METH_VARARGS},
    {"add_map", heft_py_add_map, METH_VARARGS},
    {"add_filter", heft_py_add_filter, METH_VARARGS},
    {"add_shuffle", heft_py_add_shuffle, METH_VARARGS},
    {"add_repeat", heft_py_add_repeat, METH_VARARGS},
    {"add_batch", heft_py_add_batch, METH_VARARGS},
    {"add_prefetch", heft_py_add_prefetch, METH_VARARGS},
    {"open", stream_open, METH_VARARGS},
    {"next", stream_next, METH_NOARGS},
    {"explain", stream_explain, METH_NOARGS},
    {"save", stream_save, METH_VARARGS},
    {"stop", stream_stop, METH_NOARGS},
    {"try_closing", stream_try_closing, METH_NOARGS},
    {NULL},
};

static PyType_Slot slots[] = {
    {Py_tp_new, (void *)stream_new},
    {Py_tp_traverse, (void *)stream_traverse},
    {Py_tp_dealloc, (void *)stream_dealloc},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec heft_py_stream_spec = {
    .name = "heft._core.Stream",
    .basicsize = sizeof(heft_py_stream),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .slots = slots,
};
