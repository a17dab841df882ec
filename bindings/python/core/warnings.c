#include "core.h"

typedef struct heft_py_warning {
    struct heft_py_warning *next;
    char message[];
} warning;

void heft_py_queue_warning(void *warnings, const char *message)
{
    heft_py_warnings *queue = warnings;
    size_t size = strlen(message) + 1;
    warning *added = heft_alloc(1, sizeof *added + size);
    if (!added)
        return;
    memcpy(added->message, message, size);
    added->next = atomic_load(queue);
    while (!atomic_compare_exchange_weak(queue, &added->next, added))
        continue;
}

static warning *take_oldest_first(heft_py_warnings *queue)
{
    warning *reversed = NULL;
    for (warning *item = atomic_exchange(queue, NULL), *next; item; item = next) {
        next = item->next;
        item->next = reversed;
        reversed = item;
    }
    return reversed;
}

static void free_warnings(warning *first)
{
    for (warning *item = first, *next; item; item = next) {
        next = item->next;
        heft_free(item);
    }
}

PyObject *heft_py_issue_warnings(heft_py_warnings *warnings, PyObject *result)
{
    if (!atomic_load_explicit(warnings, memory_order_relaxed))
        return result;
    warning *first = take_oldest_first(warnings);
    for (const warning *item = first; item && result; item = item->next) {
        PyObject *warned = PyObject_CallFunction(heft_py.warn, "N", heft_py_text(item->message));
        if (!warned)
            Py_CLEAR(result);
        Py_XDECREF(warned);
    }
    free_warnings(first);
    return result;
}

void heft_py_drop_warnings(heft_py_warnings *warnings)
{
    free_warnings(atomic_exchange(warnings, NULL));
}
