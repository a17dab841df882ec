/* heft._core.Model: a model and its pool of contexts. */
#ifndef HEFT_PYTHON_MODEL_H
#define HEFT_PYTHON_MODEL_H

#include "core.h"

/* What one call needs besides a context. It is that context's attachment. */
typedef struct heft_py_runner {
    heft_context *context;
    heft_py_loans loans;
    bool shrinks; /* whether its memory goes back to the system when this call ends */
} heft_py_runner;

typedef struct heft_py_model {
    PyObject ob_base;
    heft_model *model;
    PyObject *source;        /* the bytes that the model borrows, or its path */
    PyObject *input_indices; /* by name */
    heft_context_pool *pool;
    struct heft_ort_profile *profile; /* or NULL */
    heft_run_stats last_run;
    heft_py_warnings warnings;
} heft_py_model;

/* Each of these that fails sets an exception. */

bool heft_py_succeeded(heft_status status, const heft_error *error);

/* `seed` is an int, or None. */
bool heft_py_create_pool(heft_py_model *self, PyObject *seed);

heft_py_runner *heft_py_take_runner(heft_py_model *self);

/* The outputs must have been copied or taken. It may release the GIL. */
void heft_py_give_back(heft_py_model *self, heft_py_runner *taken);

/* The same, but frees the rest of its working memory if enough others are idle. */
void heft_py_give_back_lightly(heft_py_model *self, heft_py_runner *taken);

bool heft_py_set_inputs(heft_py_model *self, heft_py_runner *run, PyObject *feeds);

/* The model's own name for an output, which differs from Python's if it is not UTF-8. */
const char *heft_py_output_name(const heft_py_model *self, PyObject *name);

/* `names` is a tuple; an empty one means every output. */
PyObject *heft_py_get_outputs(const heft_py_model *self, const heft_py_runner *run,
                              PyObject *names);

/* A RunOptions crosses as a bytearray of these flags, or as None. */
enum {
    HEFT_PY_STOP_FLAG, /* which may be set during the run */
    HEFT_PY_SHRINK_FLAG
};

/* NULL for None. */
const char *heft_py_run_flags(PyObject *flags);

bool heft_py_run_feeds(heft_py_model *self, heft_py_runner *run, PyObject *feeds, PyObject *flags);

/* Model.run_into(names, feeds, flags, targets, device). It writes the outputs in the dict `targets`
 * there, and gives the named ones, on `device`. */
PyObject *heft_py_run_into(PyObject *model, PyObject *arguments);

/* Model.start(names, feeds, flags, timeout, finish), which gives a heft._core.AsyncRun. */
PyObject *heft_py_start(PyObject *model, PyObject *arguments);

#endif
