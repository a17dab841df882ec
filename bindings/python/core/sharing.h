/* What heft.ray needs to move a model and its measurements between machines. */
#ifndef HEFT_PYTHON_SHARING_H
#define HEFT_PYTHON_SHARING_H

#include "core.h"

/* Functions for the module. _core.pyi describes them. */
extern PyMethodDef heft_py_sharing_functions[];

#endif
