/* Environments, which say where messages go and how many threads the process shares. */
#ifndef HEFT_ORT_ENV_H
#define HEFT_ORT_ENV_H

#include "ort/status.h"

/* A heft_log_callback, whose `user` is an OrtLogger. */
void heft_ort_log_warning(void *logger, const char *message);

void heft_ort_name_logger(OrtLogger *logger, const char *id);

#endif
