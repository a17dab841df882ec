/* A run whose outputs go where the caller says, behind heft.IOBinding. */
#include "model.h"

static bool set_targets(const heft_py_model *self, heft_py_runner *run, PyObject *targets)
{
    heft_error error;
    PyObject *key, *value;
    for (Py_ssize_t position = 0; PyDict_Next(targets, &position, &key, &value);) {
        heft_tensor tensor = {0};
        const char *name = heft_py_output_name(self, key);
        if (!name || !heft_py_borrow_target(&run->loans, name, value, &tensor))
            return false;
        if (!heft_py_succeeded(heft_context_set_output(run->context, name, &tensor, &error),
                               &error))
            return false;
    }
    return true;
}

PyObject *heft_py_run_into(PyObject *model, PyObject *arguments)
{
    heft_py_model *self = (heft_py_model *)model;
    PyObject *names, *feeds, *flags, *targets;
    const char *device;
    if (!PyArg_ParseTuple(arguments, "O!OOO!s", &PyTuple_Type, &names, &feeds, &flags, &PyDict_Type,
                          &targets, &device))
        return NULL;
    heft_py_runner *run = heft_py_take_runner(self);
    if (!run)
        return NULL;
    heft_error error;
    heft_status status = heft_context_set_output_device(run->context, device, &error);
    PyObject *outputs = NULL;
    if (heft_py_succeeded(status, &error) && set_targets(self, run, targets) &&
        heft_py_run_feeds(self, run, feeds, flags))
        outputs = PyTuple_Size(names) ? heft_py_get_outputs(self, run, names) : PyList_New(0);
    heft_py_give_back(self, run);
    return heft_py_issue_warnings(&self->warnings, outputs);
}
