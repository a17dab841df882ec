/* Descriptions of types and shapes, which their callers own. */
#ifndef HEFT_ORT_TYPE_INFO_H
#define HEFT_ORT_TYPE_INFO_H

#include "ort/status.h"

OrtStatus *heft_ort_describe_port(const heft_port *port, OrtTypeInfo **info);

#endif
