/* The methods of heft._core.Stream that describe its pipeline. */
#include "stream.h"

#include "pipeline/control.h"

static heft_pipeline *pipeline_of(PyObject *object)
{
    return ((heft_py_stream *)object)->pipeline;
}

static PyObject *outcome(heft_status status, const heft_error *error)
{
    return status == HEFT_OK ? Py_NewRef(Py_None) : heft_py_raise(error);
}

static void *allocate(PyObject *object, size_t count, size_t size)
{
    void *memory = heft_arena_alloc(&((heft_py_stream *)object)->loans.arena, count, size);
    return memory ? memory : PyErr_NoMemory();
}

/* From a tuple of bytes or strs, for as long as that lasts. None gives NULL. */
static bool read_texts(PyObject *object, PyObject *tuple, const char ***texts)
{
    *texts = NULL;
    if (tuple == Py_None)
        return true;
    Py_ssize_t count = PyTuple_Size(tuple);
    *texts = count < 0 ? NULL : allocate(object, (size_t)count + 1, sizeof **texts);
    for (Py_ssize_t i = 0; *texts && i < count; i++) {
        PyObject *item = PyTuple_GetItem(tuple, i);
        if (!PyArg_Parse(item, PyBytes_Check(item) ? "y" : "s", &(*texts)[i]))
            return false;
    }
    return *texts != NULL;
}

PyObject *heft_py_set_seed(PyObject *object, PyObject *arguments)
{
    unsigned long long seed;
    if (!PyArg_ParseTuple(arguments, "K", &seed))
        return NULL;
    if (pipeline_of(object))
        heft_pipeline_set_seed(pipeline_of(object), seed);
    Py_RETURN_NONE;
}

PyObject *heft_py_define(PyObject *object, PyObject *arguments)
{
    heft_py_stream *self = (heft_py_stream *)object;
    const char *name;
    heft_py_function *function = allocate(object, 1, sizeof *function);
    if (!function || !PyArg_ParseTuple(arguments, "sO", &name, &function->callable) ||
        PyList_Append(self->functions, function->callable) < 0)
        return NULL;
    function->owner = self;
    heft_error error;
    return outcome(heft_pipeline_define(self->pipeline, name, heft_py_call, function, &error),
                   &error);
}

PyObject *heft_py_load(PyObject *object, PyObject *arguments)
{
    const char *path;
    if (!PyArg_ParseTuple(arguments, "y", &path))
        return NULL;
    heft_error error;
    return outcome(heft_pipeline_load(pipeline_of(object), path, &error), &error);
}

/* ---- Sources ---- */

PyObject *heft_py_add_files(PyObject *object, PyObject *arguments)
{
    PyObject *tuple;
    const char **paths;
    if (!PyArg_ParseTuple(arguments, "O", &tuple) || !read_texts(object, tuple, &paths))
        return NULL;
    heft_error error;
    return outcome(heft_pipeline_add_files(pipeline_of(object), paths, &error), &error);
}

PyObject *heft_py_add_tensor(PyObject *object, PyObject *arguments)
{
    heft_py_stream *self = (heft_py_stream *)object;
    const char *column;
    PyObject *encoded;
    heft_tensor tensor;
    if (!PyArg_ParseTuple(arguments, "sO", &column, &encoded) ||
        !heft_py_borrow_encoded(&self->loans, encoded, &tensor))
        return NULL;
    heft_error error;
    return outcome(heft_pipeline_add_tensor(self->pipeline, column, &tensor, &error), &error);
}

PyObject *heft_py_add_npy(PyObject *object, PyObject *arguments)
{
    const char *column, *path;
    if (!PyArg_ParseTuple(arguments, "sy", &column, &path))
        return NULL;
    heft_error error;
    return outcome(heft_pipeline_add_npy(pipeline_of(object), column, path, &error), &error);
}

PyObject *heft_py_add_source(PyObject *object, PyObject *arguments)
{
    PyObject *tuple;
    const char **columns;
    const char *function;
    if (!PyArg_ParseTuple(arguments, "Os", &tuple, &function) ||
        !read_texts(object, tuple, &columns))
        return NULL;
    heft_error error;
    return outcome(heft_pipeline_add_source(pipeline_of(object), columns, function, &error),
                   &error);
}

/* ---- Stages ---- */

/* The steps are a str, or as bytes the path of published settings. */
PyObject *heft_py_add_map(PyObject *object, PyObject *arguments)
{
    PyObject *steps, *input_tuple, *output_tuple;
    const char **inputs, **outputs;
    const char *text;
    int workers, offload;
    if (!PyArg_ParseTuple(arguments, "OOOii", &steps, &input_tuple, &output_tuple, &workers,
                          &offload) ||
        !PyArg_Parse(steps, PyBytes_Check(steps) ? "y" : "s", &text) ||
        !read_texts(object, input_tuple, &inputs) || !read_texts(object, output_tuple, &outputs))
        return NULL;
    heft_error error;
    heft_pipeline *pipeline = pipeline_of(object);
    heft_status status =
        PyBytes_Check(steps)
            ? heft_pipeline_map_published(pipeline, text, inputs, outputs, workers, offload, &error)
            : heft_pipeline_map(pipeline, text, inputs, outputs, workers, offload, &error);
    return outcome(status, &error);
}

PyObject *heft_py_add_filter(PyObject *object, PyObject *arguments)
{
    const char *function;
    PyObject *tuple;
    const char **inputs;
    if (!PyArg_ParseTuple(arguments, "sO", &function, &tuple) ||
        !read_texts(object, tuple, &inputs))
        return NULL;
    heft_error error;
    return outcome(heft_pipeline_filter(pipeline_of(object), function, inputs, &error), &error);
}

static PyObject *add_sized(PyObject *object, PyObject *arguments,
                           heft_status (*add)(heft_pipeline *, int64_t, heft_error *))
{
    long long size;
    if (!PyArg_ParseTuple(arguments, "L", &size))
        return NULL;
    heft_error error;
    return outcome(add(pipeline_of(object), size, &error), &error);
}

PyObject *heft_py_add_shuffle(PyObject *object, PyObject *arguments)
{
    return add_sized(object, arguments, heft_pipeline_shuffle);
}

PyObject *heft_py_add_repeat(PyObject *object, PyObject *arguments)
{
    return add_sized(object, arguments, heft_pipeline_repeat);
}

PyObject *heft_py_add_prefetch(PyObject *object, PyObject *arguments)
{
    return add_sized(object, arguments, heft_pipeline_prefetch);
}

PyObject *heft_py_add_batch(PyObject *object, PyObject *arguments)
{
    long long size;
    int drop_remainder, pads;
    double pad;
    if (!PyArg_ParseTuple(arguments, "Lppd", &size, &drop_remainder, &pads, &pad))
        return NULL;
    heft_error error;
    return outcome(
        heft_pipeline_batch(pipeline_of(object), size, drop_remainder, pads ? &pad : NULL, &error),
        &error);
}
