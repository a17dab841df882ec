/* What becomes of other threads' work in heft when the interpreter exits.
 *
 * Nothing changes until the last atexit handler has returned. From then on heft calls no more
 * Python functions, and stops its runs and streams. It waits briefly for both, since a call would
 * crash once the interpreter has gone, and a run might once its libraries have. */
#ifndef HEFT_PYTHON_EXIT_H
#define HEFT_PYTHON_EXIT_H

#include "core.h"

/* False with an exception set. */
bool heft_py_watch_for_exit(void);

/* A heft_interrupt_check: whether the exit ends what this thread is doing. */
bool heft_py_exit_stops_thread(void *unused);

/* PyEval_RestoreThread, for work that the exit may have stopped. Such a thread is a daemon, and
 * waits here for the process to end, since it would report the stop as a failure. */
void heft_py_resume(PyThreadState *thread);

/* Takes the GIL on any thread, to call Python. False if it is too late for that. */
bool heft_py_begin_call(PyGILState_STATE *gil);
void heft_py_end_call(PyGILState_STATE gil);

#endif
