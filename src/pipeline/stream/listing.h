/* The files that some paths stand for. */
#ifndef HEFT_PIPELINE_STREAM_LISTING_H
#define HEFT_PIPELINE_STREAM_LISTING_H

#include "graph/array.h"

/* A list of strings. A folder gives the pictures at any depth in it, by their suffixes, in the
 * order of their names' bytes; what is hidden is left out. Any other path is kept, even if it is
 * missing, and so is a folder that cannot be read: it is for their reader to report. */
heft_status heft_list_files(const char *const *paths, heft_arena *arena, heft_array *files,
                            heft_error *error);

#endif
