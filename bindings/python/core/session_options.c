#define PY_SSIZE_T_CLEAN
#include "session_options.h"

#include "model.h"

typedef struct reading {
    OrtSessionOptions *session;
    heft_py_warnings *warnings;
} reading;

static bool succeeded(OrtStatus *status)
{
    heft_error error;
    return heft_py_succeeded(heft_ort_check(status, &error), &error);
}

/* ---- Each of these adds one item of a list ---- */

static bool add_entry(const reading *self, PyObject *item)
{
    const char *key, *value;
    return PyArg_Parse(item, "(ss)", &key, &value) &&
           succeeded(heft_ort_AddSessionConfigEntry(self->session, key, value));
}

static bool add_dimension(const reading *self, PyObject *item)
{
    const char *name;
    long long size;
    return PyArg_Parse(item, "(sL)", &name, &size) &&
           succeeded(heft_ort_AddFreeDimensionOverrideByName(self->session, name, size));
}

static void append_provider(const reading *self, const char *name, const char *const *keys,
                            const char *const *values, size_t count)
{
    heft_error error;
    PyThreadState *thread = PyEval_SaveThread();
    OrtStatus *status =
        heft_ort_SessionOptionsAppendExecutionProvider(self->session, name, keys, values, count);
    PyEval_RestoreThread(thread);
    if (heft_ort_check(status, &error) == HEFT_OK)
        return;
    heft_error_prepend(&error, "not using %s", name);
    heft_py_queue_warning((void *)self->warnings, error.message);
    heft_ort_fall_back_on_cpu(self->session);
}

static bool add_provider(const reading *self, PyObject *item)
{
    const char *name;
    PyObject *pairs;
    if (!PyArg_Parse(item, "(sO!)", &name, &PyTuple_Type, &pairs))
        return false;
    const Py_ssize_t count = PyTuple_Size(pairs);
    const char **keys = heft_alloc(2 * (size_t)count, sizeof *keys);
    if (!keys)
        return PyErr_NoMemory();
    bool is_sound = true;
    for (Py_ssize_t i = 0; is_sound && i < count; i++)
        is_sound = PyArg_Parse(PyTuple_GetItem(pairs, i), "(ss)", &keys[i], &keys[count + i]);
    if (is_sound)
        append_provider(self, name, keys, keys + count, (size_t)count);
    heft_free((void *)keys);
    return is_sound;
}

static bool add_initializer(const reading *self, PyObject *item)
{
    const char *name;
    PyObject *encoded;
    heft_py_loans loans = {0};
    heft_tensor tensor;
    OrtValue *value = NULL;
    heft_error error;
    const bool is_added = PyArg_Parse(item, "(sO)", &name, &encoded) &&
                          heft_py_borrow_encoded(&loans, encoded, &tensor) &&
                          heft_py_succeeded(heft_ort_value_copy(&tensor, &value, &error), &error) &&
                          succeeded(heft_ort_AddInitializer(self->session, name, value));
    heft_ort_ReleaseValue(value);
    heft_py_return_loans(&loans);
    heft_arena_release(&loans.arena);
    return is_added;
}

static bool add_file(const reading *self, PyObject *item)
{
    const char *name;
    char *bytes;
    Py_ssize_t size;
    return PyArg_Parse(item, "(yy#)", &name, &bytes, &size) &&
           succeeded(heft_ort_AddExternalInitializersFromFilesInMemory(self->session, &name, &bytes,
                                                                       &(size_t){(size_t)size}, 1));
}

static bool add_library(const reading *self, PyObject *item)
{
    const char *path;
    return PyArg_Parse(item, "y", &path) &&
           succeeded(heft_ort_RegisterCustomOpsLibrary_V2(self->session, path));
}

/* ---- The whole ---- */

static bool add_lists(const reading *self, PyObject *lists)
{
    static bool (*const adders[])(const reading *, PyObject *) = {
        add_entry, add_dimension, add_provider, add_initializer, add_file, add_library,
    };
    for (size_t kind = 0; kind < sizeof adders / sizeof *adders; kind++) {
        PyObject *list = PyTuple_GetItem(lists, (Py_ssize_t)kind);
        const Py_ssize_t count = list ? PyTuple_Size(list) : -1;
        for (Py_ssize_t i = 0; i < count; i++)
            if (!adders[kind](self, PyTuple_GetItem(list, i)))
                return false;
        if (count < 0)
            return false;
    }
    return true;
}

bool heft_py_read_session_options(PyObject *listed, heft_py_warnings *warnings,
                                  heft_py_session_options *options)
{
    int severity, global_threads, threads, has_own_threads, level, has_arena, profiles;
    const char *prefix, *optimized_path;
    PyObject *lists;
    if (!PyArg_Parse(listed, "(iiipippyyO!)", &severity, &global_threads, &threads,
                     &has_own_threads, &level, &has_arena, &profiles, &prefix, &optimized_path,
                     &PyTuple_Type, &lists) ||
        !succeeded(heft_ort_CreateSessionOptions(&options->session)))
        return false;
    options->env = (OrtEnv){.logger.severity = severity, .threading.threads = global_threads};
    OrtSessionOptions *session = options->session;
    return succeeded(heft_ort_SetIntraOpNumThreads(session, threads)) &&
           (has_own_threads || succeeded(heft_ort_DisablePerSessionThreads(session))) &&
           succeeded(heft_ort_SetSessionGraphOptimizationLevel(session, level)) &&
           (has_arena || succeeded(heft_ort_DisableCpuMemArena(session))) &&
           (!profiles || succeeded(heft_ort_EnableProfiling(session, prefix))) &&
           succeeded(heft_ort_SetOptimizedModelFilePath(session, optimized_path)) &&
           add_lists(&(reading){session, warnings}, lists);
}

void heft_py_release_session_options(heft_py_session_options *options)
{
    heft_ort_ReleaseSessionOptions(options->session);
}
