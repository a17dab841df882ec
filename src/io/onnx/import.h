/* Reads an ONNX file into a graph.
 *
 * This folder is all that knows ONNX's encoding and its history. It inlines functions, sorts the
 * nodes, refuses attributes that an operator does not declare, and upgrades each node to its
 * operator's latest form. Weights are not copied: constants point into the bytes of the files. */
#ifndef HEFT_IO_ONNX_IMPORT_H
#define HEFT_IO_ONNX_IMPORT_H

#include "base/system/file.h"
#include "graph/graph.h"
#include "ops/custom.h"
#include "options/options.h"

typedef struct heft_opset {
    const char *domain; /* "" for the default one */
    int version;
} heft_opset;

typedef struct heft_property {
    const char *key;
    const char *value;
} heft_property;

typedef struct heft_data_file {
    const char *location; /* as the model names it; or the name of a supplied tensor */
    const char *path;     /* where it was found; "" if the caller supplied it */
} heft_data_file;

/* Not to be moved once filled, since the graph points to the arena. */
typedef struct heft_onnx {
    heft_arena arena;

    /* Where constants point: the model's own bytes, then its external data and supplied tensors.
     * Together they identify the model. */
    heft_file *files;
    int file_count;
    heft_data_file *data_files; /* one for each of `files` but the first */

    /* Sorted, with functions inlined, old opsets upgraded, Constant nodes made constants and
     * captures explicit, but not resolved. Every node has a name. Values have the types that the
     * file declares, if any. An output of a subgraph has its declared shape in `shape`, if any,
     * with 0 for a free dimension. */
    heft_graph *graph;

    /* One for each input and output of the graph. Inputs with a default come last. */
    heft_port *inputs;
    heft_port *outputs;
    const heft_array **defaults; /* for each input; NULL if it has none */

    int64_t ir_version;
    const char *producer; /* with its version; strings here are never NULL */
    const char *producer_name;
    const char *domain;
    int64_t model_version;
    const char *graph_name;
    const char *graph_description;
    const char *description;
    heft_opset *opsets;
    int opset_count;
    heft_property *metadata;
    int metadata_count;
} heft_onnx;

static inline heft_file_access heft_file_access_for(const heft_settings *settings)
{
    return (heft_file_access){settings->mmap, {settings->threads, settings->spin_us}};
}

typedef struct heft_supplied_tensor {
    const char *name;
    heft_array array; /* dense, on the host; as in any array, a 4-bit element has a whole byte */
} heft_supplied_tensor;

typedef struct heft_supplied_file {
    const char *location;
    const void *bytes;
    size_t size;
} heft_supplied_file;

/* Weights that the caller supplies. What the model uses of them is copied while it is loaded, and
 * the rest is ignored. Where two have one name or location, the last counts. */
typedef struct heft_supplies {
    /* Each replaces the initializers of its name, in any graph, and must have their type and
     * shape. The data that those would have had is not looked for. */
    const heft_supplied_tensor *tensors;
    int tensor_count;

    const heft_supplied_file *files; /* external data, by the location that the model names */
    int file_count;
    const char *data_folder; /* where the external data of a model given as bytes lies; or NULL */
} heft_supplies;

typedef struct heft_onnx_source {
    const char *path; /* NULL for bytes, which are borrowed unless `copies_bytes` */
    heft_file_access access;
    const void *bytes;
    size_t size;
    heft_custom_ops *custom_ops; /* which claim their nodes, and outlast the graph; may be NULL */
    bool copies_bytes;
    heft_supplies supplies;
} heft_onnx_source;

/* `onnx` must be closed whether or not these succeed. */
heft_status heft_onnx_load(const heft_onnx_source *source, heft_onnx *onnx, heft_error *error);
heft_status heft_onnx_open(const char *path, heft_file_access access, heft_onnx *onnx,
                           heft_error *error);
heft_status heft_onnx_open_memory(const void *bytes, size_t size, heft_onnx *onnx,
                                  heft_error *error);
void heft_onnx_close(heft_onnx *onnx);

/* Reads a lone TensorProto, as in a .pb file, into a dense, aligned array that shares nothing
 * with `bytes`. */
heft_status heft_onnx_read_tensor(const void *bytes, size_t size, heft_arena *arena,
                                  heft_array *array, heft_error *error);

#endif
