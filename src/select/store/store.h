/* The user's measurements, in SQLite. Any number of processes may share one store. */
#ifndef HEFT_SELECT_STORE_STORE_H
#define HEFT_SELECT_STORE_STORE_H

#include "select/store/row.h"

/* Set `path` and zero the rest. One thread at a time may use it. The file is opened on demand. */
typedef struct heft_store {
    const char *path;
    struct sqlite3 *connection;
    bool checked; /* whether the file has been found sound */
} heft_store;

/* Where the `cache` option puts the store. The path is NULL for `none`, and for the default when
 * there is no home folder. */
heft_status heft_store_locate(const char *option, heft_arena *arena, const char **path,
                              heft_error *error);

/* Adds the rows about a subject, or all rows of the kind if that is NULL, in order of their keys.
 * A store that does not exist has none. */
heft_status heft_store_read(heft_store *store, heft_row_kind kind, const char *subject,
                            heft_arena *arena, heft_rows *rows, heft_error *error);

/* Adds or replaces rows, all or none, creating the store if need be. A file that is damaged, or is
 * anything but a store that this heft understands, is left as it is. */
heft_status heft_store_write(heft_store *store, const heft_rows *rows, heft_error *error);

/* Likewise deletes the rows that have these keys. */
heft_status heft_store_delete(heft_store *store, const heft_rows *rows, heft_error *error);

/* Closes the file until it is next needed, since a connection must not cross a fork. */
void heft_store_close(heft_store *store);

#endif
