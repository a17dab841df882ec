/* heft._core.AsyncRun: a run in the background, which keeps itself and its model alive. */
#include "exit.h"
#include "model.h"

typedef struct async_run {
    PyObject ob_base;
    heft_py_model *model;
    heft_py_runner *run; /* NULL once it has ended */
    PyObject *names;
    PyObject *finish; /* called with the outputs, or with an exception */
} async_run;

static void give_back_runner(async_run *self)
{
    heft_py_runner *run = self->run;
    self->run = NULL;
    heft_py_give_back_lightly(self->model, run);
}

static void deliver(void *user, heft_context *Py_UNUSED(context), const heft_error *error)
{
    PyGILState_STATE gil;
    if (!heft_py_begin_call(&gil))
        return;
    async_run *self = user;
    PyObject *outcome =
        error ? heft_py_raise(error) : heft_py_get_outputs(self->model, self->run, self->names);
    outcome = heft_py_issue_warnings(&self->model->warnings, outcome);
    if (!outcome)
        outcome = heft_py_take_exception();
    give_back_runner(self);

    PyObject *result = PyObject_CallFunctionObjArgs(self->finish, outcome, NULL);
    if (!result)
        PyErr_WriteUnraisable(self->finish);
    Py_XDECREF(result);
    Py_XDECREF(outcome);
    Py_CLEAR(self->finish); /* it may refer to this object */
    Py_DECREF(self);
    heft_py_end_call(gil);
}

static bool start(async_run *self, PyObject *feeds, const char *flags, double timeout)
{
    heft_error error;
    heft_context *context = self->run->context;
    if (!heft_py_set_inputs(self->model, self->run, feeds))
        return false;
    self->run->shrinks = flags && flags[HEFT_PY_SHRINK_FLAG];
    if (timeout > 0)
        heft_context_set_timeout(context, timeout);
    heft_context_watch_for_interrupts(context, heft_py_exit_stops_thread, NULL);
    if (!heft_py_succeeded(heft_context_start(context, deliver, self, &error), &error))
        return false;
    Py_INCREF((PyObject *)self); /* `deliver` cannot have begun, since it needs the GIL */
    return true;
}

PyObject *heft_py_start(PyObject *model, PyObject *arguments)
{
    PyObject *names, *feeds, *flags, *finish;
    double timeout;
    if (!PyArg_ParseTuple(arguments, "O!OOdO", &PyTuple_Type, &names, &feeds, &flags, &timeout,
                          &finish))
        return NULL;
    /* Python is being finalised, on this thread, which would wait for the result for ever. */
    if (!Py_IsInitialized())
        return PyErr_Format(heft_py.error, "no run can go on in the background once the "
                                           "interpreter is exiting; call `run`");
    PyObject *object = PyType_GenericAlloc((PyTypeObject *)heft_py.async_run, 0);
    if (!object)
        return NULL;
    async_run *self = (async_run *)object;
    self->model = (heft_py_model *)Py_NewRef(model);
    self->names = Py_NewRef(names);
    self->finish = Py_NewRef(finish);
    self->run = heft_py_take_runner(self->model);
    if (self->run && start(self, feeds, heft_py_run_flags(flags), timeout))
        return object;
    if (self->run)
        give_back_runner(self);
    Py_DECREF(object);
    return NULL;
}

static PyObject *async_run_cancel(PyObject *object, PyObject *Py_UNUSED(arguments))
{
    const async_run *self = (async_run *)object;
    if (self->run)
        heft_context_cancel(self->run->context);
    Py_RETURN_NONE;
}

static void async_run_dealloc(PyObject *object)
{
    async_run *self = (async_run *)object;
    Py_XDECREF(self->finish);
    Py_XDECREF(self->names);
    Py_XDECREF((PyObject *)self->model);
    PyObject *type = (PyObject *)Py_TYPE(object);
    PyObject_Free(object);
    Py_DECREF(type);
}

static PyMethodDef methods[] = {
    {"cancel", async_run_cancel, METH_NOARGS},
    {NULL},
};

static PyType_Slot slots[] = {
    {Py_tp_dealloc, (void *)async_run_dealloc},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec heft_py_async_run_spec = {
    .name = "heft._core.AsyncRun",
    .basicsize = sizeof(async_run),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = slots,
};
