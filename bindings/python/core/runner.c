/* A context from a model's pool, with its inputs and outputs. */
#include "model.h"

#include "base/numbers/random.h"
#include "base/system/cpu.h"

/* So many idle runners keep their bindings and their devices' memory, or one for each core if that
 * is more. */
enum {
    READY_RUNNERS = 16
};

static heft_py_runner *find_runner(heft_py_model *self)
{
    heft_py_runner **list = self->idle ? &self->idle : &self->bare;
    heft_py_runner *taken = *list;
    if (taken) {
        self->idle_count -= taken == self->idle;
        *list = taken->next_idle;
        return taken;
    }
    size_t inputs = heft_model_input_count(self->model);
    taken = heft_alloc(1, sizeof *taken + inputs * sizeof *taken->set_by);
    if (!taken) {
        PyErr_NoMemory();
        return NULL;
    }
    heft_error error;
    if (heft_context_create(self->model, &taken->context, &error) != HEFT_OK) {
        heft_py_raise(&error);
        heft_free(taken);
        return NULL;
    }
    heft_context_waive_real_time(taken->context);
    if (self->is_seeded)
        heft_context_seed(taken->context, heft_random_bits(&self->seeds));
    return taken;
}

heft_py_runner *heft_py_take_runner(heft_py_model *self)
{
    heft_py_runner *taken = find_runner(self);
    if (taken && self->trace_ended)
        heft_context_stop_tracing(taken->context);
    return taken;
}

static void unset_earlier_inputs(const heft_py_model *self, heft_py_runner *run)
{
    size_t count = heft_model_input_count(self->model);
    for (size_t i = 0; i < count; i++) {
        if (run->set_by[i] != 0 && run->set_by[i] != run->call) {
            heft_context_set_input(run->context, heft_model_input(self->model, i)->name, NULL,
                                   NULL);
            run->set_by[i] = 0;
        }
    }
}

static void return_inputs(const heft_py_model *self, heft_py_runner *taken)
{
    /* A context keeps a device's memory alive for as long as it is an input. */
    if (taken->reads_a_device) {
        taken->reads_a_device = false;
        taken->call++;
        unset_earlier_inputs(self, taken);
    }
    heft_py_return_loans(&taken->loans);
}

static void give_back_memory(heft_py_runner *taken)
{
    if (!taken->shrinks) {
        heft_context_drop_outputs(taken->context);
        return;
    }
    taken->shrinks = false;
    PyThreadState *thread = PyEval_SaveThread();
    heft_context_shrink(taken->context);
    PyEval_RestoreThread(thread);
}

void heft_py_give_back(heft_py_model *self, heft_py_runner *taken)
{
    give_back_memory(taken);
    return_inputs(self, taken);
    taken->next_idle = self->idle;
    self->idle = taken;
    self->idle_count++;
}

/* It is not destroyed, since that would wait for an earlier run's callback, which may be waiting
 * for this one. */
void heft_py_give_back_lightly(heft_py_model *self, heft_py_runner *taken)
{
    if (self->idle_count < READY_RUNNERS || self->idle_count < heft_cpu_info()->usable_cores) {
        heft_py_give_back(self, taken);
        return;
    }
    give_back_memory(taken);
    PyThreadState *thread = PyEval_SaveThread();
    heft_context_shed_memory(taken->context);
    PyEval_RestoreThread(thread);
    return_inputs(self, taken);
    taken->next_idle = self->bare;
    self->bare = taken;
}

bool heft_py_succeeded(heft_status status, const heft_error *error)
{
    if (status != HEFT_OK)
        heft_py_raise(error);
    return status == HEFT_OK;
}

static bool is_on_a_device(const heft_tensor *tensor)
{
    return tensor->device.type == HEFT_CUDA || tensor->device.type == HEFT_OPENCL;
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
    run->set_by[index] = run->call;
    run->reads_a_device |= is_on_a_device(&tensor);
    return heft_py_succeeded(heft_context_set_input(run->context, port->name, &tensor, &error),
                             &error);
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
    run->call++;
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
    unset_earlier_inputs(self, run);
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

/* Memory on a device can be taken only once, so a name that comes again shares the earlier array.
 */
static PyObject *get_output(const heft_py_model *self, const heft_py_runner *run, PyObject *names,
                            Py_ssize_t index, PyObject *earlier)
{
    heft_error error;
    heft_tensor tensor;
    const char *name = output_name(self, names, index);
    if (!name)
        return NULL;
    if (heft_context_output(run->context, name, &tensor, &error) != HEFT_OK)
        return heft_py_raise(&error);
    if (!is_on_a_device(&tensor))
        return heft_py_copy_out(&tensor);
    for (Py_ssize_t i = 0; i < index; i++)
        if (strcmp(output_name(self, names, i), name) == 0)
            return Py_NewRef(PyList_GetItem(earlier, i));
    return heft_py_take_out(run->context, name, &tensor);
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
