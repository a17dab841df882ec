/* Files that appear whole or not at all: each is written as a draft beside its place, and renamed.
 */
#ifndef HEFT_BASE_SYSTEM_NEW_FILE_H
#define HEFT_BASE_SYSTEM_NEW_FILE_H

#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"

typedef struct heft_new_file {
    FILE *stream;
    const char *path; /* borrowed */
    char *target;     /* what the draft will replace */
    char *draft;      /* NULL if the bytes go straight to their destination */
} heft_new_file;

/* Follows symbolic links. A pipe, a device, or an open descriptor such as /dev/stdout is written to
 * directly. Release the file even if this fails. Errors name the path. */
heft_status heft_new_file_open(const char *path, heft_new_file *file, heft_error *error);

/* The same, but it will replace the folder's own entry, even if that is a link. */
heft_status heft_new_file_open_entry(const char *path, heft_new_file *file, heft_error *error);

/* Closes the stream once its bytes are on the disk. Fails if any write has. */
heft_status heft_new_file_close(heft_new_file *file, heft_error *error);

/* Closes the file if it is open, and gives it its name. */
heft_status heft_new_file_publish(heft_new_file *file, heft_error *error);

/* Removes the draft, unless it was published. Accepts a zeroed file. */
void heft_new_file_release(heft_new_file *file);

/* The descriptor of this process that a path such as /dev/stdout stands for, or -1. */
int heft_named_descriptor(const char *path);

typedef void heft_file_writer(FILE *stream, const void *contents);

/* Opens, writes, publishes and releases. */
heft_status heft_write_file(const char *path, heft_file_writer *writer, const void *contents,
                            heft_error *error);

#endif
