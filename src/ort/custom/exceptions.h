/* Custom operators are C++, and ONNX Runtime lets them report a fault by throwing. */
#ifndef HEFT_ORT_CUSTOM_EXCEPTIONS_H
#define HEFT_ORT_CUSTOM_EXCEPTIONS_H

#include "ort/status.h"

typedef OrtStatus *heft_ort_guarded(void *argument);

/* Gives the function's status, or else one with the message of the exception that it threw. */
OrtStatus *heft_ort_guard(heft_ort_guarded *function, void *argument);

#endif
