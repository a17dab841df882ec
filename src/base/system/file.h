/* Gets files into memory. A regular file is mapped, or is read through watched_file.h, so that a
 * change during the reading is an error. A pipe has no size, and is read until it ends. */
#ifndef HEFT_BASE_SYSTEM_FILE_H
#define HEFT_BASE_SYSTEM_FILE_H

#include <stdbool.h>

#include "base/system/watched_file.h"

typedef struct heft_file {
    const uint8_t *bytes;
    size_t size;
    bool mapped;
    bool borrowed; /* the bytes are a caller's, and were never a file */
    uint64_t device;
    uint64_t inode;

    /* When it last changed, which no program can set back. 0 if a change might not show in that. */
    int64_t changed_ns;

    heft_watched_file source; /* open while parts of it have yet to be read */
} heft_file;

/* How the bytes of a large file get into memory. A file that is mapped must not change. */
typedef struct heft_file_access {
    bool map;
    heft_share share; /* the threads that read it otherwise */
} heft_file_access;

/* Maps or reads a whole file, which may be a pipe. Errors name the path. */
heft_status heft_file_load(const char *path, heft_file_access access, heft_file *file,
                           heft_error *error);

/* heft_file_load with no mapping, on this thread. */
heft_status heft_file_read(const char *path, heft_file *file, heft_error *error);

/* As heft_file_load, but only those bytes are valid that heft_file_fetch has been asked for. The
 * path is borrowed. */
heft_status heft_file_load_lazily(const char *path, bool map, heft_file *file, heft_error *error);

/* Makes some of the file's bytes valid. Fails if the file has changed since it was opened. */
heft_status heft_file_fetch(heft_file *file, const void *start, size_t size, heft_share share,
                            heft_error *error);

/* Whether these bytes are all among the file's. */
bool heft_file_contains(const heft_file *file, const void *start, size_t size);

/* Takes the pages of these bytes out of the process's memory, until they are next read. Does
 * nothing unless the file is mapped and contains them. */
void heft_file_let_go(const heft_file *file, const void *start, size_t size);

/* Accepts a zeroed file. */
void heft_file_close(heft_file *file);

/* Creates each missing folder of `path`, up to its last slash. */
heft_status heft_make_folders(const char *path, heft_error *error);

#endif
