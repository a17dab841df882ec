/* The journal is SQLite's default, not a write-ahead log, which could not be read from a read-only
 * folder or shared over a network. */
#include "select/store/store.h"

#include <errno.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory/alloc.h"
#include "base/system/file.h"
#include "select/store/descriptors.h"
#include "select/store/vfs.h"

enum {
    APPLICATION_ID = 0x68656674 /* "heft" */,
    RETRY_MS = 4
};

/* How long to wait for another connection's lock on the file. */
static const int read_wait_ms = 2000;
static const int write_wait_ms = 30000;

static const char schema[] =
    "CREATE TABLE measurements ("
    " operator TEXT, shapes TEXT, hardware TEXT, isa TEXT, threads INTEGER,"
    " engine TEXT, engine_version TEXT, kernel TEXT, kernel_version INTEGER, tuning TEXT,"
    " layouts TEXT, nanoseconds INTEGER NOT NULL, operations INTEGER NOT NULL,"
    " failure TEXT NOT NULL,"
    " PRIMARY KEY (operator, shapes, hardware, isa, threads, engine, engine_version, kernel,"
    "  kernel_version, tuning, layouts)) WITHOUT ROWID;"
    "CREATE TABLE winners ("
    " graph TEXT, shapes TEXT, hardware TEXT, isa TEXT, threads INTEGER, options TEXT,"
    " nanoseconds INTEGER NOT NULL, choices TEXT NOT NULL,"
    " PRIMARY KEY (graph, shapes, hardware, isa, threads, options)) WITHOUT ROWID;"
    "PRAGMA application_id = 0x68656674;";

static const char set_version[] = "PRAGMA user_version = 2";
_Static_assert(HEFT_STORE_VERSION == 2, "set_version must say the same");

/* Each of these has a statement for each kind of row. Parameters are a row's first fields. */
static const char *const select_all[] = {"SELECT * FROM measurements", "SELECT * FROM winners"};
static const char *const select_subject[] = {
    "SELECT * FROM measurements WHERE operator = ?",
    "SELECT * FROM winners WHERE graph = ?",
};
static const char *const insert_row[] = {
    "REPLACE INTO measurements VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    "REPLACE INTO winners VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
};
static const char *const delete_row[] = {
    ("DELETE FROM measurements WHERE (operator, shapes, hardware, isa, threads, engine,"
     " engine_version, kernel, kernel_version, tuning, layouts) = (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, "
     "?)"),
    "DELETE FROM winners WHERE (graph, shapes, hardware, isa, threads, options) = (?, ?, ?, ?, ?, "
    "?)",
};

heft_status heft_store_locate(const char *option, heft_arena *arena, const char **path,
                              heft_error *error)
{
    const char *caches = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");
    struct stat facts;
    *path = NULL;
    if (strcmp(option, "none") == 0)
        return HEFT_OK;
    /* SQLite would read ":memory:" and "file:..." as something other than a path. */
    if (strcmp(option, "auto") != 0)
        *path = heft_arena_printf(arena, "%s%s", option[0] == '/' ? "" : "./", option);
    else if (caches && caches[0] == '/')
        *path = heft_arena_printf(arena, "%s/heft/measurements.db", caches);
    else if (home && stat(home, &facts) == 0 && S_ISDIR(facts.st_mode))
        *path = heft_arena_printf(arena, "%s/.cache/heft/measurements.db", home);
    return arena->failed ? heft_out_of_memory(error) : HEFT_OK;
}

static heft_status fail_damaged(heft_error *error, const char *detail)
{
    return heft_fail(error, HEFT_IO_ERROR,
                     "it is damaged or is no store (%s); move it away to start a new one", detail);
}

/* Turns the result of an SQLite call into a status. */
static heft_status check(const heft_store *store, int result, heft_error *error)
{
    if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE)
        return HEFT_OK;
    if (result == SQLITE_NOMEM)
        return heft_out_of_memory(error);
    if (result == SQLITE_CORRUPT || result == SQLITE_NOTADB)
        return fail_damaged(error, sqlite3_errstr(result));
    int cause = sqlite3_system_errno(store->connection);
    if (cause && (result == SQLITE_CANTOPEN || result == SQLITE_IOERR))
        return heft_fail(error, HEFT_IO_ERROR, "%s", strerror(cause));
    return heft_fail(error, HEFT_IO_ERROR, "%s", sqlite3_errmsg(store->connection));
}

static heft_status execute(const heft_store *store, const char *sql, heft_error *error)
{
    return check(store, sqlite3_exec(store->connection, sql, NULL, NULL, NULL), error);
}

static heft_status prepare(const heft_store *store, const char *sql, const char *const *parameters,
                           sqlite3_stmt **statement, heft_error *error)
{
    int result = sqlite3_prepare_v2(store->connection, sql, -1, statement, NULL);
    int count = result == SQLITE_OK && parameters ? sqlite3_bind_parameter_count(*statement) : 0;
    for (int i = 0; i < count && result == SQLITE_OK; i++)
        result = sqlite3_bind_text(*statement, i + 1, parameters[i], -1, SQLITE_STATIC);
    return check(store, result, error);
}

/* Runs a statement for its first row, and gives the first `count` columns as numbers. */
static heft_status query(const heft_store *store, const char *sql, const char *const *parameters,
                         int count, int *numbers, heft_error *error)
{
    sqlite3_stmt *statement;
    heft_status status = prepare(store, sql, parameters, &statement, error);
    if (status == HEFT_OK)
        status = check(store, sqlite3_step(statement), error);
    for (int i = 0; status == HEFT_OK && i < count; i++)
        numbers[i] = sqlite3_column_int(statement, i);
    sqlite3_finalize(statement);
    return status;
}

/* Checks whose file this is. The version is 0 if it is nobody's yet. */
static heft_status identify(const heft_store *store, int *version, heft_error *error)
{
    enum {
        OWNER,
        VERSION,
        TABLES,
        FACTS
    };
    int facts[FACTS];
    HEFT_TRY(query(store,
                   "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
                   " FROM pragma_application_id, pragma_user_version",
                   NULL, FACTS, facts, error));
    *version = 0;
    if (facts[OWNER] == 0 && facts[TABLES] == 0)
        return HEFT_OK;
    if (facts[OWNER] != APPLICATION_ID)
        return fail_damaged(error, "it is another program's database");
    if (facts[VERSION] < 1 || facts[VERSION] > HEFT_STORE_VERSION)
        return heft_fail(error, HEFT_IO_ERROR, "it has version %d, and this heft reads version %d",
                         facts[VERSION], HEFT_STORE_VERSION);
    *version = facts[VERSION];
    return HEFT_OK;
}

/* Whether another program has changed the store's journal to one. */
static bool has_write_ahead_log(const heft_store *store)
{
    enum {
        READ_VERSION_OFFSET = 19,
        LOG_VERSION = 2
    };
    sqlite3_file *file = NULL;
    unsigned char version = 0;
    sqlite3_file_control(store->connection, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&file);
    if (file && file->pMethods)
        file->pMethods->xRead(file, &version, sizeof version, READ_VERSION_OFFSET);
    return version == LOG_VERSION;
}

/* SQLite's busy handler. The connection that it waits for may be another thread's. */
static int wait_for_file(void *wait_ms, int tries)
{
    if (tries * RETRY_MS >= *(const int *)wait_ms)
        return false;
    heft_unlock_stores();
    usleep(RETRY_MS * 1000);
    heft_lock_stores();
    return true;
}

static void close_file(heft_store *store)
{
    sqlite3_close(store->connection);
    store->connection = NULL;
}

/* Even a reader asks to write, so that it can undo what a killed writer left half done. SQLite
 * falls back to reading by itself. */
static heft_status open_file(heft_store *store, int flags, const int *wait_ms, heft_error *error)
{
    /* SQLite takes a file of one byte for an empty one, and would overwrite it. */
    struct stat facts;
    if (stat(store->path, &facts) == 0 && facts.st_size == 1)
        return fail_damaged(error, "it has only one byte");
    flags |= SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
    int result = sqlite3_open_v2(store->path, &store->connection, flags, heft_store_vfs());
    HEFT_TRY(check(store, result, error));
    sqlite3_busy_handler(store->connection, wait_for_file, (void *)wait_ms);
    /* heft's VFS has no shared memory, without which a log serves one connection at a time. */
    return has_write_ahead_log(store) ? execute(store, "PRAGMA locking_mode = EXCLUSIVE", error)
                                      : HEFT_OK;
}

static heft_status collect(const heft_store *store, sqlite3_stmt *statement, heft_row_kind kind,
                           heft_arena *arena, heft_rows *rows, heft_error *error)
{
    int result;
    while ((result = sqlite3_step(statement)) == SQLITE_ROW) {
        heft_row row = {kind};
        for (int i = 0; i < heft_row_schemas[kind].field_count; i++) {
            const char *field = (const char *)sqlite3_column_text(statement, i);
            row.fields[i] = field ? field : "";
        }
        heft_unlock_stores(); /* allocating may take the lock of the pool of pages */
        heft_status status = heft_rows_add(rows, &row, arena, error);
        heft_lock_stores();
        HEFT_TRY(status);
    }
    return check(store, result, error);
}

static heft_status read_rows(heft_store *store, heft_row_kind kind, const char *subject,
                             heft_arena *arena, heft_rows *rows, heft_error *error)
{
    if (!store->connection) {
        struct stat facts;
        if (stat(store->path, &facts) != 0 && (errno == ENOENT || errno == ENOTDIR))
            return HEFT_OK;
        int version;
        HEFT_TRY(open_file(store, 0, &read_wait_ms, error));
        HEFT_TRY(identify(store, &version, error));
        if (version == 0) {
            close_file(store);
            return HEFT_OK;
        }
    }
    sqlite3_stmt *statement;
    const char *sql = subject ? select_subject[kind] : select_all[kind];
    heft_status status = prepare(store, sql, subject ? &subject : NULL, &statement, error);
    if (status == HEFT_OK)
        status = collect(store, statement, kind, arena, rows, error);
    sqlite3_finalize(statement);
    return status;
}

heft_status heft_store_read(heft_store *store, heft_row_kind kind, const char *subject,
                            heft_arena *arena, heft_rows *rows, heft_error *error)
{
    heft_lock_stores();
    heft_status status = read_rows(store, kind, subject, arena, rows, error);
    heft_unlock_stores();
    if (status == HEFT_OK)
        return HEFT_OK;
    heft_store_close(store);
    return heft_within(error, status, "cannot read the store '%s'", store->path);
}

static heft_status check_soundness(heft_store *store, heft_error *error)
{
    int sound = 1;
    if (!store->checked)
        HEFT_TRY(query(store, "SELECT quick_check = 'ok' FROM pragma_quick_check", NULL, 1, &sound,
                       error));
    store->checked = sound;
    return sound ? HEFT_OK : fail_damaged(error, "it fails SQLite's integrity check");
}

static heft_status apply(const heft_store *store, const char *const *sql, const heft_rows *rows,
                         heft_error *error)
{
    for (size_t i = 0; i < rows->count; i++)
        HEFT_TRY(query(store, sql[rows->items[i].kind], rows->items[i].fields, 0, NULL, error));
    return HEFT_OK;
}

/* Reading brings rows up to date, so they only have to be written back. A store that is never
 * written, as in a read-only image, stays at version 1. Reading also lets the process fork, which
 * must not happen within a transaction, so this comes before it. */
static heft_status read_outdated(heft_store *store, heft_arena *scratch, heft_rows *winners,
                                 heft_error *error)
{
    int version;
    HEFT_TRY(identify(store, &version, error));
    return version == 1 ? read_rows(store, HEFT_WINNER, NULL, scratch, winners, error) : HEFT_OK;
}

static heft_status transact(heft_store *store, const char *const *sql, const heft_rows *rows,
                            heft_arena *scratch, heft_error *error)
{
    int version;
    HEFT_TRY(heft_make_folders(store->path, error));
    HEFT_TRY(open_file(store, SQLITE_OPEN_CREATE, &write_wait_ms, error));
    heft_rows outdated = {0};
    HEFT_TRY(read_outdated(store, scratch, &outdated, error));
    HEFT_TRY(execute(store, "BEGIN IMMEDIATE", error));
    HEFT_TRY(identify(store, &version, error));
    HEFT_TRY(version == 0 ? execute(store, schema, error) : check_soundness(store, error));
    if (version == 1)
        HEFT_TRY(apply(store, insert_row, &outdated, error));
    if (version != HEFT_STORE_VERSION)
        HEFT_TRY(execute(store, set_version, error));
    HEFT_TRY(apply(store, sql, rows, error));
    return execute(store, "COMMIT", error);
}

static heft_status change(heft_store *store, const char *const *sql, const heft_rows *rows,
                          heft_error *error)
{
    heft_arena scratch = {0};
    heft_lock_stores();
    close_file(store);
    heft_status status = transact(store, sql, rows, &scratch, error);
    close_file(store); /* which also rolls back after a failure */
    heft_unlock_stores();
    heft_arena_release(&scratch);
    if (status != HEFT_OK)
        return heft_within(error, status, "cannot write the store '%s'", store->path);
    return HEFT_OK;
}

heft_status heft_store_write(heft_store *store, const heft_rows *rows, heft_error *error)
{
    return change(store, insert_row, rows, error);
}

heft_status heft_store_delete(heft_store *store, const heft_rows *rows, heft_error *error)
{
    return change(store, delete_row, rows, error);
}

void heft_store_close(heft_store *store)
{
    heft_lock_stores();
    close_file(store);
    heft_unlock_stores();
}
