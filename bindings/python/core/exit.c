#include "exit.h"

#include <pthread.h>
#include <unistd.h>

#include "base/system/clock.h"
#include "base/threads/worker.h"

/* A function may be blocked for good. */
static const double patience_us = 2e6;

typedef enum exit_phase {
    NOT_EXITING,
    RUNNING_HANDLERS,
    AWAITING_CALLS,
    AWAITING_RUNS
} exit_phase;

static _Atomic exit_phase phase;
static _Thread_local bool is_exiting_thread;

/* Calls of Python functions that are in progress. */
static _Atomic int calls;
static _Thread_local int own_calls;

bool heft_py_exit_stops_thread(void *Py_UNUSED(unused))
{
    if (phase < AWAITING_CALLS || is_exiting_thread)
        return false;
    return own_calls == 0 || phase == AWAITING_RUNS;
}

void heft_py_resume(PyThreadState *thread)
{
    while (heft_py_exit_stops_thread(NULL))
        pause();
    PyEval_RestoreThread(thread);
}

bool heft_py_begin_call(PyGILState_STATE *gil)
{
    calls++; /* first, so that the exit sees this call or prevents it */
    if (heft_py_exit_stops_thread(NULL) || (!is_exiting_thread && !Py_IsInitialized())) {
        calls--;
        return false;
    }
    own_calls++;
    *gil = PyGILState_Ensure();
    return true;
}

void heft_py_end_call(PyGILState_STATE gil)
{
    PyGILState_Release(gil);
    own_calls--;
    calls--;
}

static bool calls_have_ended(void)
{
    return calls == 0;
}

/* A pipeline's function that is blocked counts as a run. */
static bool runs_have_ended(void)
{
    return heft_runs_in_progress <= calls;
}

/* Ctrl-C ends the wait. */
static void await(bool (*condition)(void))
{
    const useconds_t interval_us = 1000;
    double deadline_us = heft_now_us() + patience_us;
    while (!condition() && heft_now_us() < deadline_us && PyErr_CheckSignals() == 0) {
        PyThreadState *thread = PyEval_SaveThread();
        usleep(interval_us);
        PyEval_RestoreThread(thread);
    }
    PyErr_Clear();
}

/* atexit keeps its handlers' arguments until all the handlers have run. So the destructor of one
 * comes after those that were registered before heft was imported, which may still use it. */
static void after_handlers(PyObject *Py_UNUSED(capsule))
{
    if (phase != RUNNING_HANDLERS)
        return; /* the handlers were cleared, not run */
    is_exiting_thread = true;
    phase = AWAITING_CALLS;
    await(calls_have_ended);
    phase = AWAITING_RUNS;
    await(runs_have_ended);
}

static PyObject *note_exit(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(capsule))
{
    phase = RUNNING_HANDLERS;
    Py_RETURN_NONE;
}

static void forget_other_threads(void)
{
    calls = own_calls;
}

bool heft_py_watch_for_exit(void)
{
    static PyMethodDef handler = {"note_exit", note_exit, METH_O};
    pthread_atfork(NULL, NULL, forget_other_threads);
    PyObject *module = PyImport_ImportModule("atexit");
    PyObject *result =
        module ? PyObject_CallMethod(module, "register", "NN", PyCFunction_New(&handler, NULL),
                                     PyCapsule_New(&handler, NULL, after_handlers))
               : NULL;
    Py_XDECREF(module);
    Py_XDECREF(result);
    return result != NULL;
}
