/* What the parts of import share. */
#ifndef HEFT_IO_ONNX_IMPORTER_H
#define HEFT_IO_ONNX_IMPORTER_H

#include "base/table.h"
#include "io/onnx/import.h"
#include "io/onnx/wire.h"

/* docs/onnx.md states these. */
enum {
    HEFT_MAX_NESTING = 64, /* of subgraphs and function calls together, or of a type */
    HEFT_MAX_NODES = 1 << 21,
    HEFT_MAX_ATTRIBUTES = 256, /* of a node or a function */
    HEFT_MAX_OPSETS = 1024,
};

enum {
    HEFT_LOCATION_EXTERNAL = 1 /* a tensor's data_location */
};

typedef struct heft_importer {
    heft_onnx *onnx;    /* NULL for a lone tensor */
    heft_arena *arena;  /* for what outlasts the import */
    heft_arena scratch; /* for the rest */
    heft_error *error;

    const char *path; /* NULL for bytes in memory */
    heft_file_access access;
    heft_table data_files; /* a heft_span for each location */
    size_t file_size;

    const char *data_folder;     /* stands in for the folder of `path`, if that is NULL */
    heft_table supplied_files;   /* a heft_supplied_file for each location */
    heft_table supplied_tensors; /* by name; see supplied.c */

    heft_custom_ops *custom_ops; /* may be NULL */
    heft_table functions;
    int depth;
    int node_count;

    /* Running totals, each with a limit. */
    int64_t listed_nodes;
    int inlined_count; /* those of the nodes that came from functions */
    size_t inlined_bytes;
    size_t sparse_bytes;
} heft_importer;

/* Decodes a span into a `heft_pb_NAME *`. */
#define HEFT_DECODE(importer, NAME, span, message)                                                 \
    heft_wire_decode(span, heft_pb_##NAME##_fields, (heft_pb_##NAME *){message},                   \
                     sizeof(heft_pb_##NAME), &(importer)->scratch, (importer)->error)

#define heft_malformed(importer, ...) heft_fail((importer)->error, HEFT_BAD_MODEL, __VA_ARGS__)

static inline heft_status heft_check_memory(const heft_importer *importer)
{
    bool failed = importer->arena->failed || importer->scratch.failed;
    return failed ? heft_out_of_memory(importer->error) : HEFT_OK;
}

/* import.c. Reads the model's own bytes, and decodes their top level. The importer must be finished
 * whether or not that succeeds, with the status so far, and `onnx` closed afterwards. */
heft_status heft_importer_start(heft_importer *self, const heft_onnx_source *source,
                                heft_onnx *onnx, heft_pb_Model *model, heft_error *error);
heft_status heft_importer_finish(heft_importer *self, heft_status status);

/* Adds an empty file to the model's, to be filled in. It moves when the next is added. */
heft_status heft_add_file(heft_importer *self, const char *location, const char *path,
                          heft_file **file);

/* Fails if there are more than `limit` of `what`, which is a plural. */
heft_status heft_check_limit(const heft_importer *self, int64_t count, int limit, const char *what);

/* tensor.c. The array is dense, but its data may lie unaligned in a file. `name` may be NULL. */
heft_status heft_import_tensor(heft_importer *self, heft_span source, heft_span *name,
                               heft_array *array);
heft_status heft_import_sparse_tensor(heft_importer *self, heft_span source, heft_span *name,
                                      heft_array *array);

/* Gives the array a tensor's type and shape, without reading its data. */
heft_status heft_import_tensor_shape(heft_importer *self, heft_span source, bool sparse,
                                     heft_array *array);
heft_status heft_import_tensor_name(heft_importer *self, heft_span source, bool sparse,
                                    heft_span *name);

/* What raw_data would hold for a dense array of numbers. It may point into the array. */
heft_status heft_raw_data_of(heft_importer *self, const heft_array *array, heft_span *data);

/* supplied.c */

heft_status heft_index_supplies(heft_importer *self, const heft_supplies *supplies);

/* Gives a file a copy of the bytes, which it holds as if it had read them. */
heft_status heft_copy_into_file(heft_file *file, const void *bytes, size_t size, heft_error *error);

/* The caller's tensor that replaces an initializer, or NULL. */
heft_status heft_find_supplied(heft_importer *self, heft_span initializer, bool sparse,
                               const heft_supplied_tensor **supplied);

/* The model's own copy of one, which is among its files. */
heft_status heft_import_supplied(heft_importer *self, const heft_supplied_tensor *supplied,
                                 heft_array *array);

/* external.c. A location without `./` and repeated slashes, by which a model could open one file
 * any number of times. NULL if memory runs out. */
const char *heft_plain_location(heft_arena *arena, const char *location);

/* Finds the `size` bytes that a tensor's external_data entries describe. */
heft_status heft_import_external(heft_importer *self, heft_spans entries, size_t size,
                                 heft_span *data);

/* port.c. Fills all but the name. A type that heft does not know is HEFT_NO_TYPE. */
heft_status heft_import_type(heft_importer *self, heft_span source, heft_port *port);

/* sniff.c. Says what a file that is no ONNX model seems to be. */
heft_status heft_explain_bad_file(heft_span file, heft_error *error);
bool heft_is_lfs_pointer(heft_span file);

/* sort.c. Moves nodes forward only where a reader comes before them. */
heft_status heft_sort_nodes(heft_graph *graph, heft_arena *scratch, heft_error *error);

#endif
