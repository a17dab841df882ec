/* heft: an ONNX inference runtime.
 *
 *     heft_model_open("model.onnx", NULL, &model, &error);
 *     heft_context_create(model, &context, &error);
 *     heft_context_set_input(context, "x", &x, &error);
 *     heft_context_run(context, &error);
 *     heft_context_output(context, "y", &y, &error);
 *
 * A call that can fail returns a status and, unless `error` is NULL, describes the failure there.
 * The library never prints, aborts or exits. Strings are UTF-8. */
#ifndef HEFT_HEFT_H
#define HEFT_HEFT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HEFT_VERSION "0.2.0"

#if defined(__GNUC__)
#define HEFT_API __attribute__((visibility("default")))
#else
#define HEFT_API
#endif

/* The version of the library that is running, which may be newer than HEFT_VERSION. */
HEFT_API const char *heft_version(void);

/* ---- Errors ---- */

typedef enum heft_status {
    HEFT_OK = 0,
    HEFT_BAD_ARGUMENT = 1, /* a wrong option, or a call out of order */
    HEFT_BAD_MODEL = 2,    /* not a valid ONNX model */
    HEFT_BAD_INPUT = 3,    /* an input's name, type, shape or values do not suit the model */
    HEFT_UNSUPPORTED = 4,  /* a valid model that heft cannot run */
    HEFT_IO_ERROR = 5,
    HEFT_OUT_OF_MEMORY = 6,
    HEFT_CANCELLED = 7,
    HEFT_DEVICE_ERROR = 8, /* a GPU or its software is missing, or has failed */
} heft_status;

/* Owned by the caller, so that reporting a failure never allocates. Untouched on success.
 * The message is UTF-8 that is safe to print: control characters and invalid bytes in a name are
 * escaped, as \x1b. It may have several lines. */
typedef struct heft_error {
    heft_status status;
    char message[8188];
} heft_error;

/* ---- Tensors ---- */

/* Each value has the bytes of DLPack's DLDataType: code, bits, and one lane.
 * Elements narrower than a byte take a byte each, in its low bits, with the rest zero. */
typedef enum heft_type {
    HEFT_NO_TYPE = 0, /* an optional value that is absent */
    HEFT_INT2 = 0x10200,
    HEFT_INT4 = 0x10400,
    HEFT_INT8 = 0x10800,
    HEFT_INT16 = 0x11000,
    HEFT_INT32 = 0x12000,
    HEFT_INT64 = 0x14000,
    HEFT_UINT2 = 0x10201,
    HEFT_UINT4 = 0x10401,
    HEFT_UINT8 = 0x10801,
    HEFT_UINT16 = 0x11001,
    HEFT_UINT32 = 0x12001,
    HEFT_UINT64 = 0x14001,
    HEFT_FLOAT16 = 0x11002,
    HEFT_FLOAT32 = 0x12002,
    HEFT_FLOAT64 = 0x14002,
    HEFT_BFLOAT16 = 0x11004,
    HEFT_COMPLEX64 = 0x14005,
    HEFT_COMPLEX128 = 0x18005,
    HEFT_BOOL = 0x10806,
    HEFT_FLOAT8_E4M3FN = 0x1080a,
    HEFT_FLOAT8_E4M3FNUZ = 0x1080b,
    HEFT_FLOAT8_E5M2 = 0x1080c,
    HEFT_FLOAT8_E5M2FNUZ = 0x1080d,
    HEFT_FLOAT8_E8M0 = 0x1080e,
    HEFT_FLOAT4_E2M1 = 0x10411,
    /* These three have no counterpart in DLPack. */
    HEFT_STRING = 0x14080,   /* each element is a `const char *` */
    HEFT_SEQUENCE = 0x10081, /* rank 1; each element is a heft_tensor */
    HEFT_MAP = 0x10082,      /* two heft_tensors of rank 1: the keys, then the values */
} heft_type;

/* ONNX's name for a type, such as "float" or "int64". The string is static. */
HEFT_API const char *heft_type_name(heft_type type);

/* Laid out as DLPack's DLTensor. It describes memory and owns none. Fields left zero mean a dense
 * row-major tensor in host memory. Numbers may also be on a CUDA or OpenCL device, as
 * docs/devices.md describes. */
typedef struct heft_tensor {
    void *data;
    struct {
        int32_t type; /* DLPack's device type; 0 and 1 both mean the host */
        int32_t id;
    } device;
    int32_t rank;
    heft_type type;
    const int64_t *shape;
    const int64_t *strides; /* in elements; NULL if dense and row-major */
    uint64_t byte_offset;
} heft_tensor;

/* ---- Options ---- */

/* Settings by name; see docs/options.md. One thread at a time may change a set of options. */
typedef struct heft_options heft_options;

/* `message` lasts for the call. It may come from any thread that uses the model. */
typedef void heft_log_callback(void *user, const char *message);

HEFT_API heft_status heft_options_create(heft_options **options, heft_error *error);
HEFT_API void heft_options_destroy(heft_options *options); /* accepts NULL */

/* Both strings are copied. What is set here beats the HEFT_* environment variables. */
HEFT_API heft_status heft_options_set(heft_options *options, const char *name, const char *value,
                                      heft_error *error);

/* Receives the warnings of models opened with these options, and must outlive those models. */
HEFT_API void heft_options_set_log(heft_options *options, heft_log_callback *log, void *user);

/* ---- Models ---- */

/* A loaded model. Any number of threads may use it at once. */
typedef struct heft_model heft_model;

/* A model's input or output, as the file declares it. Owned by the model. Later releases may add
 * fields at the end. */
typedef struct heft_port {
    const char *name;
    const char *type_name; /* as ONNX writes it: "tensor(float)", "seq(tensor(int64))" */
    heft_type type;
    heft_type element_type; /* of a sequence's elements, or a map's values */
    int32_t rank;           /* -1 if not declared */
    int32_t optional;       /* an input that need not be set, or an output that may be absent */
    const int64_t *shape;   /* -1 for a free dimension */
    const char *const *dim_names; /* "" for a dimension without a name */
} heft_port;

/* `options` may be NULL, and may be destroyed once the call returns. So may the model's files,
 * unless the option `mmap` is on: they must then not change until the model is closed. */
HEFT_API heft_status heft_model_open(const char *path, const heft_options *options,
                                     heft_model **model, heft_error *error);

/* The same from memory. The bytes are borrowed until the model is closed. */
HEFT_API heft_status heft_model_open_memory(const void *bytes, size_t size,
                                            const heft_options *options, heft_model **model,
                                            heft_error *error);

/* Accepts NULL. The model's contexts must have been destroyed. */
HEFT_API void heft_model_close(heft_model *model);

/* The inputs in the file's order, followed by those that have a default value in the file, which
 * are marked optional. Past the last one the result is NULL. */
HEFT_API size_t heft_model_input_count(const heft_model *model);
HEFT_API const heft_port *heft_model_input(const heft_model *model, size_t index);
HEFT_API size_t heft_model_output_count(const heft_model *model);
HEFT_API const heft_port *heft_model_output(const heft_model *model, size_t index);

/* ---- Running ---- */

/* The state of one run at a time. One thread at a time may use a context. Between runs it holds
 * little but its outputs, and working memory that no run needs goes back to the system.
 *
 * After one run, a context of a model opened with threads=1 runs without allocating, locking or
 * calling the system, for as long as its shapes and the branches taken stay the same. For that it
 * holds the memory of its last run, unless the option keep_memory is set to a number. GPUs and
 * oneDNN do not keep this promise; devices=cpu and deny=dnnl rule them out. */
typedef struct heft_context heft_context;

HEFT_API heft_status heft_context_create(const heft_model *model, heft_context **context,
                                         heft_error *error);
HEFT_API void heft_context_destroy(heft_context *context); /* accepts NULL */

/* The description is copied. The data is borrowed, and read by every run until the input is set
 * again; NULL unsets it. It may be an output of this context's previous run. */
HEFT_API heft_status heft_context_set_input(heft_context *context, const char *name,
                                            const heft_tensor *tensor, heft_error *error);

/* Optional: later runs write this output into the caller's dense tensor, which must have the
 * result's type and shape. NULL returns to the context's own memory.
 *
 * The tensor may also be an input. If the model changes only a part of that, as with a cache, it is
 * updated in place where the plan allows, and a run that fails may have changed that part.
 * Otherwise it is written once the run has succeeded. */
HEFT_API heft_status heft_context_set_output(heft_context *context, const char *name,
                                             const heft_tensor *tensor, heft_error *error);

/* After a failure the context has no outputs, and can run again. */
HEFT_API heft_status heft_context_run(heft_context *context, heft_error *error);

/* Describes a dense, row-major output of the last run. Unless the caller gave the buffer, the
 * context owns it, and it is valid until the next run, which may take it as an input. */
HEFT_API heft_status heft_context_output(const heft_context *context, const char *name,
                                         heft_tensor *tensor, heft_error *error);

/* Hands an output of the last run to the caller, without a copy, and the context no longer has it.
 * It must be of numbers, and not in a caller's buffer. The tensor may be written to, and outlives
 * the context and the model. The context's next run allocates, so this is not for real time. */
HEFT_API heft_status heft_context_take_output(heft_context *context, const char *name,
                                              heft_tensor **tensor, heft_error *error);

/* For a tensor from heft_context_take_output, or NULL. Any thread may call this. */
HEFT_API void heft_tensor_release(heft_tensor *tensor);

/* ---- Running in the background, and stopping ---- */

/* Called on one of heft's threads when a run has ended. `error` is NULL if it succeeded, and lasts
 * for the call. The callback may read the outputs, start the next run or destroy the context. */
typedef void heft_run_callback(void *user, heft_context *context, const heft_error *error);

/* Starts a run and returns at once. `callback` may be NULL, and is not called if this fails. Until
 * the run has ended, the context accepts only the next three calls, and heft_context_destroy, which
 * cancels the run and waits for it. */
HEFT_API heft_status heft_context_start(heft_context *context, heft_run_callback *callback,
                                        void *user, heft_error *error);

/* Non-zero if heft_context_wait would return at once. */
HEFT_API int heft_context_poll(heft_context *context);

/* Waits for the run that was started, and for its callback, and gives the run's result. */
HEFT_API heft_status heft_context_wait(heft_context *context, heft_error *error);

/* Makes the run in progress, if there is one, end with HEFT_CANCELLED after its current steps. Any
 * thread may call this, and so may a signal handler. */
HEFT_API void heft_context_cancel(heft_context *context);

/* Cancels each later run that has not ended this long after it was started; 0 means never. The
 * `timeout` option gives the first value. */
HEFT_API void heft_context_set_timeout(heft_context *context, double seconds);

/* ---- Tuning ---- */

/* Later releases may add fields at the end. */
typedef struct heft_progress {
    int32_t done; /* steps measured so far */
    int32_t total;
    const char *step; /* what is being measured; lasts for the call */
} heft_progress;

/* Called often, on the thread that tunes. Return non-zero to stop, with HEFT_CANCELLED. */
typedef int heft_progress_callback(void *user, const heft_progress *progress);

/* Measures kernels for up to `tune_budget` seconds, and stores what it finds as it goes. Each
 * sample is a context of one model, with its inputs set. Other contexts may run meanwhile, though
 * that disturbs the timing, and all take up the new choices at their next run. With the option
 * `tolerance` it first chooses each layer's precision, which needs two or more real samples.
 *
 * `progress` and `report` may be NULL. The report is JSON, as docs/tuning.md describes. The first
 * sample owns it, until its next heft_tune or heft_context_explain. */
HEFT_API heft_status heft_tune(heft_context *const *samples, size_t count,
                               heft_progress_callback *progress, void *user, const char **report,
                               heft_error *error);

/* The steps of the last run, with each one's kernel, its rivals and the reasons, as JSON. The
 * context owns the text, until its next heft_tune or heft_context_explain. */
HEFT_API heft_status heft_context_explain(heft_context *context, const char **json,
                                          heft_error *error);

/* ---- Pipelines ---- */

/* Describes how samples are read and prepared; see docs/pipeline.md. A sample is a tensor for each
 * of some named columns. Give a pipeline its source, and then its stages in order. One thread at a
 * time may change it, and not while it has streams. Strings and lists are copied. */
typedef struct heft_pipeline heft_pipeline;

/* The seed decides every shuffle and random step. */
HEFT_API heft_status heft_pipeline_create(uint64_t seed, heft_pipeline **pipeline,
                                          heft_error *error);
HEFT_API void heft_pipeline_destroy(heft_pipeline *pipeline); /* accepts NULL */

/* What a function of the caller's is asked. Later releases may add fields at the end. */
typedef struct heft_request {
    const heft_tensor *inputs; /* dense; they last for the call */
    size_t input_count;
    uint64_t seed; /* for its own randomness: the sample's, whichever thread has it */
} heft_request;

/* Several threads may call it at once, unless it is a source or its map has one worker. If it
 * fails, it writes a message in `error`, and the stream ends with that. */
typedef heft_status heft_pipeline_function(void *user, heft_request *request, heft_error *error);

/* Adds a copy of a tensor on the host to the function's results. */
HEFT_API heft_status heft_request_reply(heft_request *request, const heft_tensor *result,
                                        heft_error *error);

/* Names a function, for what is added later. The name is of letters, digits and underscores. */
HEFT_API heft_status heft_pipeline_define(heft_pipeline *pipeline, const char *name,
                                          heft_pipeline_function *function, void *user,
                                          heft_error *error);

/* Sources. The first three may be combined, and must then have equally many samples. Lists of names
 * end with NULL. */

/* Files, and the pictures in folders. Each path is in two columns, "file" and "image". */
HEFT_API heft_status heft_pipeline_add_files(heft_pipeline *pipeline, const char *const *paths,
                                             heft_error *error);

/* A sample for each row of the first axis, or each element of a sequence. The data is borrowed. */
HEFT_API heft_status heft_pipeline_add_tensor(heft_pipeline *pipeline, const char *column,
                                              const heft_tensor *tensor, heft_error *error);
HEFT_API heft_status heft_pipeline_add_npy(heft_pipeline *pipeline, const char *column,
                                           const char *path, heft_error *error);

/* The function's input is an int64 that counts from 0 in each pass. It replies with a tensor for
 * each column, or with none at the end. */
HEFT_API heft_status heft_pipeline_add_source(heft_pipeline *pipeline, const char *const *columns,
                                              const char *function, heft_error *error);

typedef enum heft_offload {
    HEFT_OFFLOAD_UNSET = 0, /* as the option `offload` says */
    HEFT_OFFLOAD_ON = 1,
    HEFT_OFFLOAD_OFF = 2,
} heft_offload;

/* `steps` is as in "decode, resize(256), my_function". `inputs` may be NULL for the column that was
 * last written. `outputs` take their place, and may be NULL for the same names. `workers` is the
 * most samples that it works on at once, or 0. */
HEFT_API heft_status heft_pipeline_map(heft_pipeline *pipeline, const char *steps,
                                       const char *const *inputs, const char *const *outputs,
                                       int32_t workers, heft_offload offload, heft_error *error);

/* The same, with the steps that a Hugging Face preprocessor_config.json or a timm config.json
 * describes, from a path or a file's bytes to a tensor. */
HEFT_API heft_status heft_pipeline_map_published(heft_pipeline *pipeline, const char *path,
                                                 const char *const *inputs,
                                                 const char *const *outputs, int32_t workers,
                                                 heft_offload offload, heft_error *error);

/* Keeps the samples for which the function replies with a number that is not zero. */
HEFT_API heft_status heft_pipeline_filter(heft_pipeline *pipeline, const char *function,
                                          const char *const *inputs, heft_error *error);

/* Draws at random from a buffer of this many samples. */
HEFT_API heft_status heft_pipeline_shuffle(heft_pipeline *pipeline, int64_t size,
                                           heft_error *error);

/* Goes through what comes before it this many times; 0 means for ever. */
HEFT_API heft_status heft_pipeline_repeat(heft_pipeline *pipeline, int64_t count,
                                          heft_error *error);

/* Stacks samples. Numbers must have equal shapes, unless `pad` points to a value to fill out with.
 */
HEFT_API heft_status heft_pipeline_batch(heft_pipeline *pipeline, int64_t size, int drop_remainder,
                                         const double *pad, heft_error *error);

/* Runs what comes before it in the background, up to this many items ahead. */
HEFT_API heft_status heft_pipeline_prefetch(heft_pipeline *pipeline, int64_t depth,
                                            heft_error *error);

/* Adds the stages of a saved pipeline, and takes its seed; its source too, if this has none. The
 * functions that it names must have been defined. */
HEFT_API heft_status heft_pipeline_load(heft_pipeline *pipeline, const char *path,
                                        heft_error *error);

/* One pass through a pipeline. One thread at a time may use it. */
typedef struct heft_stream heft_stream;

/* A sample or a batch. Later releases may add fields at the end. */
typedef struct heft_item {
    const char *const *names;
    const heft_tensor *columns; /* dense, on the host */
    size_t column_count;
    const int64_t *indices; /* of its samples in the source */
    size_t sample_count;
    const char *failure; /* NULL, or why its one sample was left out; it then has no columns */
} heft_item;

/* With a model, which may be NULL, columns feed the inputs of the same names, and the outputs take
 * their place. `options` is for a stream without one. Pipeline and model must outlive the stream.
 */
HEFT_API heft_status heft_stream_open(const heft_pipeline *pipeline, const heft_model *model,
                                      const heft_options *options, heft_stream **stream,
                                      heft_error *error);
HEFT_API void heft_stream_close(heft_stream *stream); /* accepts NULL */

/* The item is NULL at the end, and lasts until the next call. After a failure the stream has ended.
 */
HEFT_API heft_status heft_stream_next(heft_stream *stream, const heft_item **item,
                                      heft_error *error);

/* As JSON: the stages with their times, where steps run and why, and the model's plan. The stream
 * owns the text, until the next call of this. */
HEFT_API heft_status heft_stream_explain(heft_stream *stream, const char **json, heft_error *error);

/* Writes its pipeline as JSON. Once it has run a model, that includes which steps were moved. */
HEFT_API heft_status heft_stream_save(const heft_stream *stream, const char *path,
                                      heft_error *error);

#ifdef __cplusplus
}
#endif

#endif
