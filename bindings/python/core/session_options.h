/* A heft.SessionOptions, as the objects of ONNX Runtime's C interface, whose meaning is in src/ort.
 */
#ifndef HEFT_PYTHON_SESSION_OPTIONS_H
#define HEFT_PYTHON_SESSION_OPTIONS_H

#include "core.h"
#include "ort/ort.h"

/* A zeroed one may be released. */
typedef struct heft_py_session_options {
    OrtEnv env;
    OrtSessionOptions *session;
} heft_py_session_options;

/* `listed` is as heft/_options.py makes it, and must outlive the result. A provider that cannot be
 * used is a warning. False with an exception set. */
bool heft_py_read_session_options(PyObject *listed, heft_py_warnings *warnings,
                                  heft_py_session_options *options);
void heft_py_release_session_options(heft_py_session_options *options);

#endif
