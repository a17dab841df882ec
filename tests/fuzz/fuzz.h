/* A target for each of heft's readers. Each takes any bytes, goes on to use what it has read, and
 * aborts if heft breaks a promise. They run in the project's root, and return 0 for libFuzzer. */
#ifndef HEFT_TESTS_FUZZ_H
#define HEFT_TESTS_FUZZ_H

#include "graph/array.h"

int fuzz_costs(const uint8_t *bytes, size_t size);
int fuzz_model(const uint8_t *bytes, size_t size);
int fuzz_npy(const uint8_t *bytes, size_t size);
int fuzz_picture(const uint8_t *bytes, size_t size);
int fuzz_plan(const uint8_t *bytes, size_t size);
int fuzz_rows(const uint8_t *bytes, size_t size);
int fuzz_rules(const uint8_t *bytes, size_t size);
int fuzz_settings(const uint8_t *bytes, size_t size);

/* ---- What they share ---- */

void require(bool holds, const char *promise);
void require_ok(heft_status status, const heft_error *error);

/* Requires that a failure has a message. */
bool succeeded(heft_status status, const heft_error *error);

/* The path of a file that holds these bytes, until the next call. */
const char *as_file(const void *bytes, size_t size);

/* Reads every element of a dense tensor, for a sanitizer to see. */
void touch(const heft_tensor *tensor);

/* Options under which nothing is stored or measured, and every run is short. */
heft_options *bounded_options(void);
void set_option(heft_options *options, const char *name, const char *value);

/* Runs on made-up inputs whose free dimensions have this length, and touches the outputs. False if
 * that fails, or if the inputs would be large. */
bool run_made_up(const heft_model *model, heft_context *context, int64_t length, heft_arena *arena);

/* ---- tests/data/fuzz/model.onnx, on two threads and a made-up card ---- */

heft_options *sample_options(void);

/* NULL if it is refused. */
heft_model *open_sample(const heft_options *options);

/* Runs and explains it. Gives a copy of its output, which has no type if the run fails. */
heft_array run_sample(const heft_model *model, heft_arena *arena);

#endif
