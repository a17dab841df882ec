/* Files that only grow, and can be cut back to the sizes that were last recorded. */
#ifndef HEFT_CLI_PICTURES_SPOOL_H
#define HEFT_CLI_PICTURES_SPOOL_H

#include <stdio.h>

#include "support/cli.h"

typedef struct heft_spool_file {
    const char *name;
    const char *path;
    FILE *stream;
} heft_spool_file;

/* Set the first three fields, and zero the rest. */
typedef struct heft_spool {
    heft_cli *cli;
    const char *folder;
    json_t *sizes; /* an object, by name; borrowed */
    heft_spool_file *files;
    int count;
} heft_spool;

/* Opens a file at its recorded size, or empty if it has none. The spool owns the stream. */
heft_status heft_spool_open(heft_spool *self, const char *name, FILE **stream);

/* Fails if a write has, with the cause in errno. */
heft_status heft_spool_check(const heft_spool *self);

/* Waits until all is on the disk, and records the sizes. */
heft_status heft_spool_sync(heft_spool *self);

/* Moves each recorded file that is still there to another folder. */
heft_status heft_spool_move(const heft_spool *self, const char *destination);

void heft_spool_close(heft_spool *self);

/* Removes the folder, with all files in it. */
void heft_spool_remove(const heft_spool *self);

#endif
