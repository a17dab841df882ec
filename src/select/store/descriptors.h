/* File descriptors of stores. Closing any descriptor of a file drops all the POSIX locks that the
 * process has on it, such as those of another copy of SQLite. So one that is given back is closed
 * only when nobody has a lock, and until then is kept for the next connection. */
#ifndef HEFT_SELECT_STORE_DESCRIPTORS_H
#define HEFT_SELECT_STORE_DESCRIPTORS_H

#include <stdbool.h>
#include <sys/types.h>

typedef struct heft_store_descriptor {
    int number; /* -1 in a child that was forked while it was in use */
    bool writable;
    bool in_use;
    struct heft_store_descriptor *next;
} heft_store_descriptor;

/* One thread at a time works on stores, with this lock, which the rest here needs. A fork waits for
 * it, so that the child finds none of SQLite's mutexes held. Its holder takes no other of heft's.
 */
void heft_lock_stores(void);
void heft_unlock_stores(void);

/* For writing too, if the file allows that. NULL with errno set on failure. */
heft_store_descriptor *heft_store_descriptor_take(const char *path, bool creates);

/* Also drops its locks. */
void heft_store_descriptor_give_back(heft_store_descriptor *descriptor);

/* Sets a lock that belongs to this descriptor alone, and conflicts with the process's own POSIX
 * locks too. `type` is F_RDLCK, F_WRLCK or F_UNLCK, and a length of 0 reaches past the file's end.
 * It does not wait. False with errno set on failure. */
bool heft_store_descriptor_lock(const heft_store_descriptor *descriptor, short type, off_t start,
                                off_t length);

/* Whether the system has such locks, as Linux has had since 3.15. */
bool heft_has_descriptor_locks(void);

#endif
