#include "model.h"

#include <unistd.h>

#include "base/system/clock.h"
#include "exit.h"
#include "session_options.h"

/* ---- Running ---- */

/* Whether a signal's handler has raised an exception, or the interpreter is exiting. `thread` is as
 * PyEval_SaveThread gave it. */
static bool is_interrupted(void *thread)
{
    if (heft_py_exit_stops_thread(NULL))
        return true;
    if (gettid() != getpid())
        return false; /* handlers run only in the main thread */
    PyEval_RestoreThread(thread);
    bool raised = PyErr_Occurred() || PyErr_CheckSignals() < 0;
    PyEval_SaveThread();
    return raised;
}

typedef struct run_watch {
    PyThreadState *thread;
    const volatile char *stop; /* may be NULL */
} run_watch;

static bool should_stop(void *user)
{
    const run_watch *watch = user;
    return (watch->stop && *watch->stop) || is_interrupted(watch->thread);
}

const char *heft_py_run_flags(PyObject *flags)
{
    bool are_given = PyByteArray_Check(flags) && PyByteArray_Size(flags) > HEFT_PY_SHRINK_FLAG;
    return are_given ? PyByteArray_AsString(flags) : NULL;
}

bool heft_py_run_feeds(heft_py_model *self, heft_py_runner *run, PyObject *feeds, PyObject *flags)
{
    if (!heft_py_set_inputs(self, run, feeds))
        return false;
    heft_error error;
    const char *given = heft_py_run_flags(flags);
    run->shrinks = given && given[HEFT_PY_SHRINK_FLAG];
    run_watch watch = {.stop = given ? &given[HEFT_PY_STOP_FLAG] : NULL};
    watch.thread = PyEval_SaveThread();
    heft_context_watch_for_interrupts(run->context, should_stop, &watch);
    heft_status status = heft_context_run(run->context, &error);
    heft_py_resume(watch.thread);
    self->last_run = heft_context_stats(run->context);
    return !PyErr_Occurred() && heft_py_succeeded(status, &error);
}

static PyObject *model_run(PyObject *object, PyObject *const *arguments, Py_ssize_t count)
{
    heft_py_model *self = (heft_py_model *)object;
    if (count != 3)
        return PyErr_Format(PyExc_TypeError, "run takes 3 arguments, not %zd", count);
    heft_py_runner *run = heft_py_take_runner(self);
    if (!run)
        return NULL;
    bool ran = heft_py_run_feeds(self, run, arguments[1], arguments[2]);
    PyObject *outputs = ran ? heft_py_get_outputs(self, run, arguments[0]) : NULL;
    heft_py_give_back(self, run);
    return heft_py_issue_warnings(&self->warnings, outputs);
}

static PyObject *explanation_text(const heft_py_runner *run)
{
    heft_error error;
    const char *json;
    if (heft_context_explain(run->context, &json, &error) != HEFT_OK)
        return heft_py_raise(&error);
    return PyBytes_FromString(json);
}

static PyObject *model_explain(PyObject *object, PyObject *feeds)
{
    heft_py_model *self = (heft_py_model *)object;
    heft_py_runner *run = heft_py_take_runner(self);
    if (!run)
        return NULL;
    heft_context_use_random_streams(run->context, false);
    PyObject *text = heft_py_run_feeds(self, run, feeds, Py_None) ? explanation_text(run) : NULL;
    heft_py_give_back(self, run);
    return heft_py_issue_warnings(&self->warnings, text);
}

static PyObject *model_last_run_stats(PyObject *object, PyObject *Py_UNUSED(arguments))
{
    heft_run_stats stats = ((heft_py_model *)object)->last_run;
    return Py_BuildValue("{sdsd}", "decide_us", stats.decide_us, "bind_us", stats.bind_us);
}

static PyObject *model_describe(PyObject *object, PyObject *Py_UNUSED(arguments))
{
    return heft_py_describe(((heft_py_model *)object)->model);
}

static PyObject *model_settings(PyObject *object, PyObject *Py_UNUSED(arguments))
{
    const heft_settings *settings = heft_model_settings(((heft_py_model *)object)->model);
    return Py_BuildValue("{si si sN sd ss}", "threads", settings->threads, "spin_us",
                         settings->spin_us, "optimize", PyBool_FromLong(settings->optimize),
                         "keep_memory", settings->keep_memory, "devices", settings->devices);
}

static PyObject *model_end_profiling(PyObject *object, PyObject *Py_UNUSED(arguments))
{
    heft_py_model *self = (heft_py_model *)object;
    if (self->profile)
        heft_context_pool_stop_tracing(self->pool);
    const char *name;
    heft_error error;
    PyThreadState *thread = PyEval_SaveThread();
    heft_status status = heft_ort_profile_end(self->profile, &name, &error);
    PyEval_RestoreThread(thread);
    return status == HEFT_OK ? PyUnicode_DecodeFSDefault(name) : heft_py_raise(&error);
}

static PyObject *model_profiling_start(PyObject *object, PyObject *Py_UNUSED(arguments))
{
    return PyLong_FromUnsignedLongLong(
        heft_ort_profile_start_ns(((heft_py_model *)object)->profile));
}

/* ---- Tuning ---- */

/* Taking the GIL can mean a wait of milliseconds, which would eat into the budget. */
static const double signal_interval_us = 50e3;

typedef struct signal_watch {
    PyThreadState *thread;
    double next_look_us;
} signal_watch;

static int check_signals(void *user, const heft_progress *Py_UNUSED(progress))
{
    signal_watch *watch = user;
    if (heft_now_us() < watch->next_look_us)
        return 0;
    bool raised = is_interrupted(watch->thread);
    watch->next_look_us = heft_now_us() + signal_interval_us;
    return raised;
}

static PyObject *tune_contexts(heft_context *const *contexts, size_t count)
{
    heft_error error;
    const char *report;
    signal_watch watch = {PyEval_SaveThread()};
    heft_status status = heft_tune(contexts, count, check_signals, &watch, &report, &error);
    heft_py_resume(watch.thread);
    if (PyErr_Occurred() || !heft_py_succeeded(status, &error))
        return NULL;
    return PyBytes_FromString(report);
}

static PyObject *tune_samples(heft_py_model *self, PyObject *samples, heft_py_runner **runners,
                              heft_context **contexts)
{
    Py_ssize_t count = PyTuple_Size(samples);
    for (Py_ssize_t i = 0; i < count; i++) {
        runners[i] = heft_py_take_runner(self);
        if (!runners[i] || !heft_py_set_inputs(self, runners[i], PyTuple_GetItem(samples, i)))
            return NULL;
        contexts[i] = runners[i]->context;
    }
    return tune_contexts(contexts, (size_t)count);
}

/* `samples` is a tuple of feeds. */
static PyObject *model_tune(PyObject *object, PyObject *samples)
{
    heft_py_model *self = (heft_py_model *)object;
    Py_ssize_t count = PyTuple_Size(samples);
    if (count < 0)
        return NULL;
    heft_py_runner **runners = heft_alloc((size_t)count, sizeof(heft_py_runner *));
    heft_context **contexts = heft_alloc((size_t)count, sizeof(heft_context *));
    PyObject *report =
        runners && contexts ? tune_samples(self, samples, runners, contexts) : PyErr_NoMemory();
    /* In reverse, so that the runner which has its working memory is the next to be taken. */
    for (Py_ssize_t i = count - 1; runners && i >= 0; i--)
        if (runners[i])
            heft_py_give_back(self, runners[i]);
    heft_free((void *)runners);
    heft_free((void *)contexts);
    return heft_py_issue_warnings(&self->warnings, report);
}

/* ---- Opening and closing ---- */

bool heft_py_set_options(heft_options *options, PyObject *settings)
{
    heft_error error;
    PyObject *key, *item;
    for (Py_ssize_t position = 0; PyDict_Next(settings, &position, &key, &item);) {
        const char *name = heft_py_utf8(key);
        const char *value = name ? heft_py_utf8(item) : NULL;
        if (!value || !heft_py_succeeded(heft_options_set(options, name, value, &error), &error))
            return false;
    }
    return true;
}

/* What Model() is given besides the source. */
typedef struct opening {
    int is_path;
    PyObject *keywords;        /* heft's options, which beat the next */
    PyObject *session_options; /* see session_options.h */
    PyObject *seed;            /* or None */
    int warns;
} opening;

static bool open_source(heft_py_model *self, bool is_path, const heft_ort_opening *ort)
{
    char *bytes;
    Py_ssize_t size = 0;
    if (PyBytes_AsStringAndSize(self->source, &bytes, is_path ? NULL : &size) < 0)
        return false;
    const heft_ort_source source = {is_path ? bytes : NULL, bytes, (size_t)size};
    heft_error error;
    PyThreadState *thread = PyEval_SaveThread();
    heft_status status = heft_ort_open(ort, source, &self->model, &error);
    if (status == HEFT_OK)
        heft_model_pack_ahead(self->model);
    PyEval_RestoreThread(thread);
    return heft_py_succeeded(status, &error);
}

static bool open_model(heft_py_model *self, const opening *how)
{
    heft_error error;
    heft_py_session_options given = {0};
    heft_ort_opening ort = {.warn = heft_py_queue_warning, .user = (void *)&self->warnings};
    bool opened = heft_py_read_session_options(how->session_options, &self->warnings, &given) &&
                  heft_py_succeeded(heft_options_create(&ort.options, &error), &error);
    ort.env = &given.env;
    ort.session = given.session;
    if (opened && how->warns)
        heft_options_set_log(ort.options, ort.warn, ort.user);
    opened = opened && heft_py_succeeded(heft_ort_translate(&ort, &error), &error) &&
             heft_py_set_options(ort.options, how->keywords) &&
             open_source(self, how->is_path, &ort);
    self->profile = ort.profile;
    heft_options_destroy(ort.options);
    heft_py_release_session_options(&given);
    return opened;
}

static PyObject *index_inputs(const heft_model *model)
{
    PyObject *indices = PyDict_New();
    for (size_t i = 0; indices && i < heft_model_input_count(model); i++) {
        PyObject *name = heft_py_text(heft_model_input(model, i)->name);
        PyObject *index = name ? PyLong_FromSize_t(i) : NULL;
        if (!index || PyDict_SetItem(indices, name, index) < 0)
            Py_CLEAR(indices);
        Py_XDECREF(index);
        Py_XDECREF(name);
    }
    return indices;
}

static PyObject *model_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    PyObject *source;
    opening how;
    if (!PyArg_ParseTuple(arguments, "SpO!O!Op", &source, &how.is_path, &PyDict_Type, &how.keywords,
                          &PyTuple_Type, &how.session_options, &how.seed, &how.warns))
        return NULL;
    PyObject *object = PyType_GenericAlloc(type, 0);
    if (!object)
        return NULL;
    heft_py_model *self = (heft_py_model *)object;
    self->source = Py_NewRef(source);
    if (open_model(self, &how) && heft_py_create_pool(self, how.seed))
        self->input_indices = index_inputs(self->model);
    if (!self->input_indices) {
        Py_DECREF(object);
        return NULL;
    }
    return heft_py_issue_warnings(&self->warnings, object);
}

static void model_dealloc(PyObject *object)
{
    heft_py_model *self = (heft_py_model *)object;
    /* This waits for a callback that is just ending, which may need the GIL to do so. */
    PyThreadState *thread = PyEval_SaveThread();
    heft_context_pool_destroy(self->pool);
    PyEval_RestoreThread(thread);
    heft_model_close(self->model);
    heft_ort_profile_release(self->profile);
    heft_py_drop_warnings(&self->warnings);
    Py_XDECREF(self->input_indices);
    Py_XDECREF(self->source);
    PyObject *type = (PyObject *)Py_TYPE(object);
    PyObject_Free(object);
    Py_DECREF(type);
}

static PyMethodDef methods[] = {
    {"run", (PyCFunction)(void (*)(void))model_run, METH_FASTCALL},
    {"run_into", heft_py_run_into, METH_VARARGS},
    {"start", heft_py_start, METH_VARARGS},
    {"explain", model_explain, METH_O},
    {"tune", model_tune, METH_O},
    {"describe", model_describe, METH_NOARGS},
    {"settings", model_settings, METH_NOARGS},
    {"end_profiling", model_end_profiling, METH_NOARGS},
    {"profiling_start_ns", model_profiling_start, METH_NOARGS},
    {"last_run_stats", model_last_run_stats, METH_NOARGS},
    {NULL},
};

static PyType_Slot slots[] = {
    {Py_tp_new, (void *)model_new},
    {Py_tp_dealloc, (void *)model_dealloc},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec heft_py_model_spec = {
    .name = "heft._core.Model",
    .basicsize = sizeof(heft_py_model),
    .flags = Py_TPFLAGS_DEFAULT,
    .slots = slots,
};
