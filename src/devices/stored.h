/* Files that only save time, each named by a hash of what it was made from. Any trouble makes a
 * file seem absent. */
#ifndef HEFT_DEVICES_STORED_H
#define HEFT_DEVICES_STORED_H

#include <limits.h>

#include "base/system/file.h"

typedef struct heft_stored {
    char path[PATH_MAX]; /* empty if there is nowhere to keep it */
    uint64_t key;
} heft_stored;

/* `folder` may be NULL. `facts` ends with NULL. */
void heft_stored_locate(heft_stored *stored, const char *folder, const char *suffix,
                        const char *const *facts);

/* If this succeeds, the first `size` bytes of the file are what was written. The caller closes
 * it. */
bool heft_stored_read(const heft_stored *stored, heft_file *file, size_t *size);

/* Makes the folder if need be. No reader ever sees part of a file. */
void heft_stored_write(const heft_stored *stored, const void *bytes, size_t size);

#endif
