#include "sharing.h"

#include "base/phrase.h"
#include "model.h"
#include "select/store/store.h"

static PyObject *make_data_file(const void *files, size_t index)
{
    const heft_data_file *file = (const heft_data_file *)files + index;
    return Py_BuildValue("(yy)", file->location, file->path);
}

static PyObject *data_files(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *path;
    if (!PyArg_ParseTuple(arguments, "y", &path))
        return NULL;
    heft_onnx onnx;
    heft_error error;
    PyObject *files = NULL;
    const heft_file_access access = {.share.threads = 1};
    if (heft_py_succeeded(heft_onnx_open(path, access, &onnx, &error), &error))
        files = heft_py_tuple(onnx.data_files, (size_t)onnx.file_count - 1, make_data_file);
    heft_onnx_close(&onnx);
    return files;
}

/* ---- Questions about a machine, under some options ---- */

/* Adds its answer to the phrase. The second argument is what the caller gave besides, or NULL. */
typedef heft_status question(const heft_settings *settings, const char *given, heft_phrase *answer,
                             heft_error *error);

static PyObject *ask_with(question *asked, const heft_options *options, const char *given)
{
    heft_arena arena = {0};
    heft_phrase answer = {&arena};
    heft_settings settings;
    heft_error error;
    PyThreadState *thread = PyEval_SaveThread();
    heft_status status = heft_settings_resolve(options, &arena, &settings, &error);
    if (status == HEFT_OK)
        status = asked(&settings, given, &answer, &error);
    const char *text = heft_phrase_text(&answer);
    if (status == HEFT_OK && !text)
        status = heft_out_of_memory(&error);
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

/* Has all that the key of a measurement says about the machine. */
static heft_status describe_hardware(const heft_settings *settings, const char *Py_UNUSED(given),
                                     heft_phrase *answer, heft_error *error)
{
    heft_selector selector;
    heft_status status =
        heft_selector_init(&selector, settings, &heft_host_platform, answer->arena, error);
    if (status == HEFT_OK) {
        heft_phrase_add(answer, "%s, %s, threads=%d", heft_cpu_device.hardware(&heft_cpu_device),
                        heft_isa_name((heft_isa)settings->isa), settings->threads);
        heft_target targets[HEFT_MAX_TARGETS];
        int count = heft_selector_targets(&selector, targets);
        for (int i = 0; i < count; i++) {
            const heft_device *gpu = targets[i].device;
            if (gpu)
                heft_phrase_add(answer, ", %s=%s", gpu->name, gpu->hardware(gpu));
        }
        /* Which GPUs they are would take their software to tell. */
        if (heft_selector_may_find_gpus(&selector))
            heft_phrase_add(answer, ", with GPUs");
    }
    heft_selector_release(&selector);
    return status;
}

static heft_status export_rows(const heft_settings *settings, const char *Py_UNUSED(given),
                               heft_phrase *answer, heft_error *error)
{
    heft_store store = {0};
    heft_rows rows = {0};
    heft_status status = heft_store_locate(settings->cache, answer->arena, &store.path, error);
    for (int kind = 0; store.path && kind < HEFT_ROW_KINDS && status == HEFT_OK; kind++)
        status = heft_store_read(&store, (heft_row_kind)kind, NULL, answer->arena, &rows, error);
    heft_store_close(&store);
    HEFT_TRY(status);
    heft_phrase_add(answer, "%s\n", HEFT_ROWS_HEADING);
    for (size_t i = 0; i < rows.count; i++) {
        const char *line = heft_row_format(&rows.items[i], answer->arena);
        if (!line)
            return heft_out_of_memory(error);
        heft_phrase_add(answer, "%s\n", line);
    }
    return HEFT_OK;
}

static heft_status import_rows(const heft_settings *settings, const char *text, heft_phrase *answer,
                               heft_error *error)
{
    heft_store store = {0};
    heft_rows rows = {0};
    HEFT_TRY(heft_store_locate(settings->cache, answer->arena, &store.path, error));
    if (!store.path)
        return heft_fail(error, HEFT_IO_ERROR, "there is no store");
    HEFT_TRY(heft_rows_parse(text, strlen(text), answer->arena, &rows, error));
    HEFT_TRY(heft_store_write(&store, &rows, error));
    heft_phrase_add(answer, "%s", store.path);
    return HEFT_OK;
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
