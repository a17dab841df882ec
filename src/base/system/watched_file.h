/* A file that is read in parts over a long time, and must stay as it was when it was opened.
 *
 * A mapping would fault once the file was cut short, and would show another program's writes. Here
 * each read is followed by a look at the file's size and times, which a write sets before it
 * changes any byte. So the bytes of a read that succeeds are all the original's. */
#ifndef HEFT_BASE_SYSTEM_WATCHED_FILE_H
#define HEFT_BASE_SYSTEM_WATCHED_FILE_H

#include <stdbool.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/threads/pool.h"

typedef struct heft_watched_file {
    const char *path; /* borrowed */
    bool is_open;
    int descriptor;
    struct stat facts;
} heft_watched_file;

/* Evenly spaced runs of bytes. */
typedef struct heft_file_runs {
    size_t offset; /* of the first */
    size_t length;
    size_t stride;
    size_t count;
} heft_file_runs;

/* For a regular file. Close it whether or not this succeeds. No error here names the path. */
heft_status heft_watched_file_open(const char *path, heft_watched_file *file, heft_error *error);

/* Puts the runs end to end. They must lie within the file's original size. */
heft_status heft_watched_file_read(heft_watched_file *file, heft_file_runs runs, void *to,
                                   heft_error *error);

/* Reads one long run on several threads, to the same offset in `copy`. */
heft_status heft_watched_file_copy(heft_watched_file *file, size_t offset, size_t length,
                                   void *copy, heft_share share, heft_error *error);

/* Fails if the file has changed. Deleting or renaming it is no change. */
heft_status heft_watched_file_check(heft_watched_file *file, heft_error *error);

/* Accepts a zeroed file. */
void heft_watched_file_close(heft_watched_file *file);

#endif
