/* What the parts of test_interface share. It knows only ONNX Runtime's interface, so that it can be
 * run against either library. */
#ifndef HEFT_TESTS_ORT_INTERFACE_H
#define HEFT_TESTS_ORT_INTERFACE_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "ort/interface.h"

enum {
    FLOAT = 1,
    INT64 = 7,
    STRING = 8,
    INT4 = 22
};

extern const OrtApi *ort;
extern OrtEnv *env;
extern OrtAllocator *allocator;
extern OrtMemoryInfo *host;

void expect_code(OrtStatus *status, int code, const char *file, int line);

#define ANY_FAILURE (-1)
#define OK(call) expect_code(ort->call, ORT_OK, __FILE__, __LINE__)
#define FAILS(call, code) expect_code(ort->call, code, __FILE__, __LINE__)

/* Of tests/data/ort. `options` may be NULL. */
OrtSession *open_model(const char *name, const OrtSessionOptions *options);

/* Over the caller's memory. A negative `columns` makes it a list. */
OrtValue *lend(int type, void *data, size_t size, int64_t rows, int64_t columns);
OrtValue *make_strings(const char *const *strings, int64_t count);

void *data_of(OrtValue *value);
void assert_floats(OrtValue *value, const float *expected, size_t count);
void assert_string_at(const OrtValue *value, size_t index, const char *expected);

/* Compares and frees what the allocator gave. */
void assert_given(char *text, const char *expected);

int run_value_tests(void);
int run_session_tests(void);
int run_run_tests(void);
int run_custom_tests(void);

#endif
