#include "sharing.h"

#include "inspect/inspect.h"
#include "model.h"

static PyObject *make_data_file(const void *files, size_t index)
{
    const heft_named_text *file = (const heft_named_text *)files + index;
    return Py_BuildValue("(yy)", file->name, file->text);
}

static PyObject *data_files(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *path;
    if (!PyArg_ParseTuple(arguments, "y", &path))
        return NULL;
    heft_model_file *file;
    heft_model_info info;
    heft_arena arena = {0};
    heft_error error;
    PyObject *files = NULL;
    if (heft_py_succeeded(heft_model_file_open(path, NULL, &file, &error), &error) &&
        heft_py_succeeded(heft_model_file_info(file, &arena, &info, &error), &error))
        files = heft_py_tuple(info.data_files, (size_t)info.data_file_count, make_data_file);
    heft_arena_release(&arena);
    heft_model_file_close(file);
    return files;
}

/* ---- Questions about a machine, under some options ---- */

/* The answer is in the arena. The second argument is what the caller gave besides, or NULL. */
typedef heft_status question(const heft_settings *settings, const char *given, heft_arena *arena,
                             const char **answer, heft_error *error);

static PyObject *ask_with(question *asked, const heft_options *options, const char *given)
{
    heft_arena arena = {0};
    const char *text = NULL;
    heft_settings settings;
    heft_error error;
    PyThreadState *thread = PyEval_SaveThread();
    heft_status status = heft_settings_resolve(options, &arena, &settings, &error);
    if (status == HEFT_OK)
        status = asked(&settings, given, &arena, &text, &error);
    PyEval_RestoreThread(thread);
    PyObject *result = heft_py_succeeded(status, &error) ? PyBytes_FromString(text) : NULL;
    heft_arena_release(&arena);
    return result;
}

static PyObject *ask(question *asked, PyObject *arguments, const char *format)
{
    PyObject *settings;
    const char *given = NULL;
    if (!PyArg_ParseTuple(arguments, format, &PyDict_Type, &settings, &given))
        return NULL;
    heft_options *options;
    heft_error error;
    if (!heft_py_succeeded(heft_options_create(&options, &error), &error))
        return NULL;
    bool set = heft_py_set_options(options, settings);
    PyObject *answer = set ? ask_with(asked, options, given) : NULL;
    heft_options_destroy(options);
    return answer;
}

static heft_status describe_hardware(const heft_settings *settings, const char *Py_UNUSED(given),
                                     heft_arena *arena, const char **answer, heft_error *error)
{
    return heft_describe_hardware(settings, arena, answer, error);
}

static heft_status export_rows(const heft_settings *settings, const char *Py_UNUSED(given),
                               heft_arena *arena, const char **answer, heft_error *error)
{
    const char *path;
    heft_row_counts exported;
    HEFT_TRY(heft_find_store(settings, arena, &path, error));
    return heft_store_export(path, arena, answer, &exported, error);
}

/* Answers with the store's path. */
static heft_status import_rows(const heft_settings *settings, const char *text, heft_arena *arena,
                               const char **answer, heft_error *error)
{
    heft_row_counts imported;
    HEFT_TRY(heft_find_store(settings, arena, answer, error));
    if (!*answer)
        return heft_fail(error, HEFT_IO_ERROR, "there is no store");
    return heft_store_import(*answer, text, strlen(text), NULL, &imported, error);
}

static PyObject *hardware(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    return ask(describe_hardware, arguments, "O!");
}

static PyObject *export_measurements(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    return ask(export_rows, arguments, "O!");
}

static PyObject *import_measurements(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    return ask(import_rows, arguments, "O!y");
}

PyMethodDef heft_py_sharing_functions[] = {
    {"data_files", data_files, METH_VARARGS},
    {"hardware", hardware, METH_VARARGS},
    {"export_measurements", export_measurements, METH_VARARGS},
    {"import_measurements", import_measurements, METH_VARARGS},
    {NULL},
};
