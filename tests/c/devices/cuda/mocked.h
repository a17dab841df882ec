/* For tests that are linked with the mock driver. */
#ifndef HEFT_TESTS_CUDA_MOCKED_H
#define HEFT_TESTS_CUDA_MOCKED_H

#include "devices/cuda/mock/mock.h"
#include "devices/registry.h"
#include "support/check.h"

extern const heft_source probe_source;

typedef struct probe_params {
    int64_t count;
    float divisor;
} probe_params;

/* The driver starts once in a process, so each way of starting needs a new one. Fails the test if
 * `body` fails. Gives what it returns, from 0 to 100. */
int run_in_new_process(int (*body)(const void *argument), const void *argument);

/* Fails the test unless the mock has seen no violation, and holds no handle and no context. */
void assert_mock_is_clean(void);

#endif
