/* The extension module heft._core.
 *
 * Outputs, numeric arrays and arrays of strs cross between Python and C directly. Any other input
 * crosses as a compound, (type, shape, items), which heft/_values.py makes. */
#ifndef HEFT_PYTHON_CORE_H
#define HEFT_PYTHON_CORE_H

#include <Python.h>

#include <stdatomic.h>
#include <string.h>

#include "base/memory/alloc.h"
#include "base/numbers/types.h"
#include "session/session.h"

/* What the module borrows from Python, set when it is imported. */
typedef struct heft_py_globals {
    PyObject *error;   /* heft.Error */
    PyObject *errors;  /* its subclasses, by heft_status */
    PyObject *warn;    /* heft._errors.warn */
    PyObject *ndarray; /* numpy.ndarray */
    PyObject *empty;   /* numpy.empty */
    PyObject *dtype_attribute;
    PyObject *dlpack_attribute;
    PyObject *content_attribute; /* of a heft.OrtValue */
    PyObject *model;             /* heft._core.Model */
    PyObject *async_run;         /* heft._core.AsyncRun */
    PyObject *device_memory;     /* heft._core.DeviceMemory */
    PyObject *memory;            /* heft._core.Memory */
    PyObject *device_array;      /* this and the next are from heft._dlpack */
    PyObject *to_capsule;
    PyObject *types; /* this and the rest are from heft._values */
    PyObject *dtypes;
    PyObject *encode;
    PyObject *objects; /* the dtype of arrays of strings */
} heft_py_globals;

extern heft_py_globals heft_py;
extern PyType_Spec heft_py_model_spec;
extern PyType_Spec heft_py_async_run_spec;
extern PyType_Spec heft_py_device_memory_spec;
extern PyType_Spec heft_py_memory_spec;
extern PyType_Spec heft_py_stream_spec;

/* Raises the kind of heft.Error that suits the status, and returns NULL. */
PyObject *heft_py_raise(const heft_error *error);

/* Clears the exception that is set, and gives it with its traceback. */
PyObject *heft_py_take_exception(void);

/* Sets the options that a dict of strs names. False with an exception set. */
bool heft_py_set_options(heft_options *options, PyObject *settings);

/* A str from text that ought to be UTF-8. A byte that is not is escaped, as in messages. */
PyObject *heft_py_text(const char *text);

/* The text of a str, which must hold no NUL. It lasts as long as the object. */
const char *heft_py_utf8(PyObject *object);

/* A tuple of make(items, 0), make(items, 1) and so on. */
PyObject *heft_py_tuple(const void *items, size_t count, PyObject *(*make)(const void *, size_t));

PyObject *heft_py_shape(const int64_t *dims, int rank);

/* The ports, metadata and devices of a model, as plain tuples. */
PyObject *heft_py_describe(const heft_model *model);

/* A tuple of strs. */
PyObject *heft_py_texts(const char *const *texts, size_t count);

/* ---- Values ---- */

/* Keeps the inputs of one run alive. A zeroed one is ready for use. */
typedef struct heft_py_loans {
    heft_arena arena;
    struct heft_py_loan *last;
    heft_consumer_stream *stream; /* for waiting on the producers of CUDA tensors; or NULL */
} heft_py_loans;

/* Describes the value of an input, until the loans are returned. False with an exception set. */
bool heft_py_borrow(heft_py_loans *loans, const heft_port *port, PyObject *value,
                    heft_tensor *tensor);
void heft_py_return_loans(heft_py_loans *loans);

/* The same for what heft/_values.py has converted. */
bool heft_py_borrow_encoded(heft_py_loans *loans, PyObject *encoded, heft_tensor *tensor);

/* The same for a dense array or a heft.DeviceArray that an output will be written into. */
bool heft_py_borrow_target(heft_py_loans *loans, const char *name, PyObject *value,
                           heft_tensor *tensor);

/* What a value's __dlpack__ gives, once the data is ready. `stream` is opened if it is needed. */
PyObject *heft_py_get_capsule(heft_consumer_stream **stream, const heft_port *port,
                              PyObject *value);

/* The capsule stays unused, so it keeps the tensor alive, and frees it in the end. */
bool heft_py_read_capsule(const heft_port *port, PyObject *capsule, heft_tensor *tensor);

/* A heft.DeviceArray that takes over the memory of an output. */
PyObject *heft_py_take_out(heft_context *context, const char *name);

/* heft._core.on_device(device, type, shape, address), which gives a heft.DeviceArray: over the
 * caller's memory, or over new memory if the address is 0. */
PyObject *heft_py_on_device(PyObject *module, PyObject *arguments);

/* A copy of a dense tensor on the host. */
PyObject *heft_py_copy_out(const heft_tensor *tensor);

/* An output on the host, which `tensor` describes. A large one is taken from the context, and any
 * other is copied. */
PyObject *heft_py_host_output(heft_context *context, const char *name, const heft_tensor *tensor);

/* An array that owns the memory of an output, of this many bytes. */
PyObject *heft_py_take_array(heft_context *context, const char *name, size_t bytes);

/* An array with the tensor's type and shape: over a buffer, or else uninitialised. */
PyObject *heft_py_new_array(const heft_tensor *tensor, PyObject *buffer);

/* ---- Warnings ---- */

/* Messages wait here, since they come from threads that do not hold the GIL. */
typedef _Atomic(struct heft_py_warning *) heft_py_warnings;

/* A heft_log_callback, whose `user` is a heft_py_warnings. */
void heft_py_queue_warning(void *warnings, const char *message);

/* Empties the queue into Python's `warnings`, or nowhere if an exception is already set. Takes the
 * result of a call and returns it, or NULL if a filter made a warning into an exception. */
PyObject *heft_py_issue_warnings(heft_py_warnings *warnings, PyObject *result);
void heft_py_drop_warnings(heft_py_warnings *warnings);

#endif
