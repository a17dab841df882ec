/* How SQLite reaches a store's file. Its own way rests on POSIX locks, which belong to the process,
 * so two copies of SQLite in a process neither see nor keep each other's. This takes the same locks
 * on the same bytes, but each belongs to one connection. */
#ifndef HEFT_SELECT_STORE_VFS_H
#define HEFT_SELECT_STORE_VFS_H

/* The name to give sqlite3_open_v2. NULL, for SQLite's default, on a system without such locks. */
const char *heft_store_vfs(void);

#endif
