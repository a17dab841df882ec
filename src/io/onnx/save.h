/* Writes a model to an ONNX file that needs neither the caller's supplies nor the source's folder.
 *
 * The protobuf is copied field by field, including what heft does not read. Only tensors change:
 * those that are supplied or external get their data inline. If the file would then pass protobuf's
 * limit of 2 GB, the larger ones go to PATH.data instead. Where that is a file of the source, they
 * go to PATH.1.data or the like, so that a failure at any point leaves the source whole. */
#ifndef HEFT_IO_ONNX_SAVE_H
#define HEFT_IO_ONNX_SAVE_H

#include "io/onnx/import.h"

/* `path` may be the source's own. The graph is not checked. */
heft_status heft_onnx_save(const heft_onnx_source *source, const char *path, heft_error *error);

/* The same, with another size of file above which a data file is used. */
heft_status heft_onnx_save_within(const heft_onnx_source *source, const char *path, size_t limit,
                                  heft_error *error);

#endif
