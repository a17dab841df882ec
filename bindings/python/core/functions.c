/* Calls a pipeline's Python functions, from any thread.
 *
 * Several may fail at once, and the pipeline knows which failure comes first. So each exception is
 * kept in a list, and the message that travels through the stages says where. */
#include "stream.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/numbers/text.h"
#include "base/system/clock.h"
#include "exit.h"
#include "pipeline/control.h"

static const char marker[] = "Python raised exception number ";

/* Taking the GIL can mean a wait of milliseconds. */
static const double signal_interval_us = 50e3;

void heft_py_stop(heft_py_stream *self)
{
    self->stopped = true;
    if (self->stream)
        heft_stream_stop(self->stream);
}

static void interrupt(heft_py_stream *self, PyObject *exception)
{
    if (!self->interruption)
        self->interruption = Py_NewRef(exception);
    heft_py_stop(self);
}

static heft_status keep_exception(heft_py_stream *self, heft_error *error)
{
    PyObject *exception = heft_py_take_exception();
    if (PyErr_GivenExceptionMatches(exception, PyExc_KeyboardInterrupt))
        interrupt(self, exception);
    Py_ssize_t number = PyList_Size(self->exceptions);
    int appended = PyList_Append(self->exceptions, exception);
    Py_DECREF(exception);
    PyErr_Clear();
    return appended < 0 ? heft_out_of_memory(error)
                        : heft_fail(error, HEFT_BAD_INPUT, "%s%zd", marker, number);
}

static PyObject *copy_input(const void *inputs, size_t index)
{
    return heft_py_copy_out((const heft_tensor *)inputs + index);
}

static bool reply(heft_request *request, PyObject *results, heft_error *error)
{
    heft_py_loans loans = {0};
    Py_ssize_t count = PyList_Size(results);
    bool sound = count >= 0;
    for (Py_ssize_t i = 0; sound && i < count; i++) {
        heft_tensor tensor;
        sound = heft_py_borrow_encoded(&loans, PyList_GetItem(results, i), &tensor) &&
                heft_py_succeeded(heft_request_reply(request, &tensor, error), error);
    }
    heft_py_return_loans(&loans);
    heft_arena_release(&loans.arena);
    return sound;
}

static heft_status call(const heft_py_function *function, heft_request *request, heft_error *error)
{
    PyObject *results =
        PyObject_CallFunction(function->callable, "KN", (unsigned long long)request->seed,
                              heft_py_tuple(request->inputs, request->input_count, copy_input));
    heft_status status = results && reply(request, results, error)
                             ? HEFT_OK
                             : keep_exception(function->owner, error);
    Py_XDECREF(results);
    return status;
}

heft_status heft_py_call(void *function, heft_request *request, heft_error *error)
{
    heft_py_stream *self = ((heft_py_function *)function)->owner;
    heft_status status;
    PyGILState_STATE gil;
    self->calls++; /* first, so that whoever stops the stream sees this call or prevents it */
    if (self->stopped || !heft_py_begin_call(&gil)) {
        status = heft_fail(error, HEFT_CANCELLED, "the stream was stopped");
    } else {
        status = call(function, request, error);
        heft_py_end_call(gil);
    }
    self->calls--;
    return status;
}

bool heft_py_stream_is_interrupted(void *stream)
{
    static _Thread_local double next_look_us;
    if (heft_py_exit_stops_thread(NULL))
        return true;
    if (heft_coarse_now_us() < next_look_us)
        return false;
    next_look_us = heft_coarse_now_us() + signal_interval_us;
    if (gettid() != getpid())
        return false; /* handlers run only in the main thread */
    PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *exception = PyErr_CheckSignals() < 0 ? heft_py_take_exception() : NULL;
    if (exception)
        interrupt(stream, exception);
    Py_XDECREF(exception);
    PyGILState_Release(gil);
    return exception != NULL;
}

static PyObject *find_exception(const heft_py_stream *self, const heft_error *error)
{
    const char *found = strstr(error->message, marker);
    int64_t number = found ? heft_leading_integer(found + strlen(marker)) : -1;
    bool is_kept = number >= 0 && number < PyList_Size(self->exceptions);
    return is_kept ? PyList_GetItem(self->exceptions, number) : NULL;
}

PyObject *heft_py_raise_failure(heft_py_stream *self, const heft_error *error)
{
    PyObject *exception =
        Py_XNewRef(self->interruption ? self->interruption : find_exception(self, error));
    /* Their tracebacks would keep the stream alive. */
    Py_CLEAR(self->interruption);
    PyList_SetSlice(self->exceptions, 0, PY_SSIZE_T_MAX, NULL);
    if (!exception)
        return heft_py_raise(error);
    PyErr_Restore(Py_NewRef((PyObject *)Py_TYPE(exception)), exception,
                  PyException_GetTraceback(exception));
    return NULL;
}
