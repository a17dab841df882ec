/* heft._core.Stream: a pipeline, which is first described and then opened for one pass. */
#ifndef HEFT_PYTHON_STREAM_H
#define HEFT_PYTHON_STREAM_H

#include "model.h"

typedef struct heft_py_stream {
    PyObject ob_base;
    heft_pipeline *pipeline; /* NULL once it is closed */
    heft_py_loans loans;     /* the columns that are in memory */
    PyObject *functions;     /* a list, which keeps them alive */

    heft_stream *stream;  /* NULL unless it is open */
    heft_py_model *model; /* NULL if it runs none */
    bool busy;            /* a thread is using `stream`, without the GIL */

    PyObject *exceptions;   /* a list of those that the functions have raised */
    PyObject *interruption; /* an exception that does not wait its turn; or NULL */
    _Atomic bool stopped;   /* no function is called from then on */
    _Atomic int calls;      /* of functions, in progress */
} heft_py_stream;

/* ---- Describing it. Each is a method, whose arguments are in heft/_core.pyi. ---- */

PyObject *heft_py_set_seed(PyObject *object, PyObject *arguments);
PyObject *heft_py_define(PyObject *object, PyObject *arguments);
PyObject *heft_py_add_files(PyObject *object, PyObject *arguments);
PyObject *heft_py_add_tensor(PyObject *object, PyObject *arguments);
PyObject *heft_py_add_npy(PyObject *object, PyObject *arguments);
PyObject *heft_py_add_source(PyObject *object, PyObject *arguments);
PyObject *heft_py_add_map(PyObject *object, PyObject *arguments);
PyObject *heft_py_add_filter(PyObject *object, PyObject *arguments);
PyObject *heft_py_add_shuffle(PyObject *object, PyObject *arguments);
PyObject *heft_py_add_repeat(PyObject *object, PyObject *arguments);
PyObject *heft_py_add_batch(PyObject *object, PyObject *arguments);
PyObject *heft_py_add_prefetch(PyObject *object, PyObject *arguments);
PyObject *heft_py_load(PyObject *object, PyObject *arguments);

/* ---- Calling into Python ---- */

typedef struct heft_py_function {
    heft_py_stream *owner;
    PyObject
        *callable; /* takes a seed and a tuple of arrays, and gives a list of converted values */
} heft_py_function;

/* A heft_pipeline_function, whose `user` is one of those. */
heft_status heft_py_call(void *function, heft_request *request, heft_error *error);

/* A heft_interrupt_check, which runs the handlers of signals. */
bool heft_py_stream_is_interrupted(void *stream);

/* Raises what has ended the stream: a function's own exception, or else heft.Error. Gives NULL. */
PyObject *heft_py_raise_failure(heft_py_stream *self, const heft_error *error);

/* With the GIL. It does not wait. */
void heft_py_stop(heft_py_stream *self);

#endif
