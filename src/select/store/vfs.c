#include "select/store/vfs.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sqlite3.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "select/store/descriptors.h"

/* The bytes that every SQLite locks, which are part of its file format. */
enum {
    PENDING_BYTE = 1 << 30,
    RESERVED_BYTE = PENDING_BYTE + 1,
    FIRST_SHARED_BYTE = PENDING_BYTE + 2,
    SHARED_BYTES = 510
};

enum {
    SECTOR_BYTES = 4096
};

typedef struct store_file {
    sqlite3_file base;
    heft_store_descriptor *descriptor;
    int level; /* of its lock, from SQLITE_LOCK_NONE up */
} store_file;

static int number_of(sqlite3_file *file)
{
    return ((store_file *)file)->descriptor->number;
}

/* ---- Reading and writing ---- */

static int read_file(sqlite3_file *file, void *to, int bytes, sqlite3_int64 offset)
{
    for (ssize_t done = 0; done < bytes;) {
        char *rest = (char *)to + done;
        ssize_t count = pread(number_of(file), rest, (size_t)(bytes - done), offset + done);
        if (count == 0) {
            memset(rest, 0, (size_t)(bytes - done));
            return SQLITE_IOERR_SHORT_READ;
        }
        if (count < 0 && errno != EINTR)
            return SQLITE_IOERR_READ;
        done += count > 0 ? count : 0;
    }
    return SQLITE_OK;
}

static int write_file(sqlite3_file *file, const void *from, int bytes, sqlite3_int64 offset)
{
    for (ssize_t done = 0; done < bytes;) {
        const char *rest = (const char *)from + done;
        ssize_t count = pwrite(number_of(file), rest, (size_t)(bytes - done), offset + done);
        if (count == 0 || (count < 0 && errno == ENOSPC))
            return SQLITE_FULL;
        if (count < 0 && errno != EINTR)
            return SQLITE_IOERR_WRITE;
        done += count > 0 ? count : 0;
    }
    return SQLITE_OK;
}

static int truncate_file(sqlite3_file *file, sqlite3_int64 size)
{
    return TEMP_FAILURE_RETRY(ftruncate(number_of(file), size)) == 0 ? SQLITE_OK
                                                                     : SQLITE_IOERR_TRUNCATE;
}

static int sync_file(sqlite3_file *file, int flags)
{
    (void)flags;
    return fdatasync(number_of(file)) == 0 ? SQLITE_OK : SQLITE_IOERR_FSYNC;
}

static int measure_file(sqlite3_file *file, sqlite3_int64 *size)
{
    struct stat facts;
    if (fstat(number_of(file), &facts) != 0)
        return SQLITE_IOERR_FSTAT;
    *size = facts.st_size;
    return SQLITE_OK;
}

/* ---- Locks ---- */

static int set_lock(const store_file *self, short type, off_t start, off_t length)
{
    if (heft_store_descriptor_lock(self->descriptor, type, start, length))
        return SQLITE_OK;
    bool may_pass = errno == EAGAIN || errno == EACCES || errno == EINTR;
    return may_pass ? SQLITE_BUSY : SQLITE_IOERR_LOCK;
}

/* A writer that waits for readers to leave holds the pending byte, which keeps new ones out. */
static int lock_shared(const store_file *self)
{
    int result = set_lock(self, F_RDLCK, PENDING_BYTE, 1);
    if (result != SQLITE_OK)
        return result;
    result = set_lock(self, F_RDLCK, FIRST_SHARED_BYTE, SHARED_BYTES);
    int unlocked = set_lock(self, F_UNLCK, PENDING_BYTE, 1);
    return result == SQLITE_OK ? unlocked : result;
}

static int lock_exclusive(store_file *self)
{
    int result = set_lock(self, F_WRLCK, PENDING_BYTE, 1);
    if (result != SQLITE_OK)
        return result;
    self->level = SQLITE_LOCK_PENDING;
    return set_lock(self, F_WRLCK, FIRST_SHARED_BYTE, SHARED_BYTES);
}

static int lock_file(sqlite3_file *file, int level)
{
    store_file *self = (store_file *)file;
    if (self->level >= level)
        return SQLITE_OK;
    int result;
    if (level == SQLITE_LOCK_SHARED)
        result = lock_shared(self);
    else if (level == SQLITE_LOCK_RESERVED)
        result = set_lock(self, F_WRLCK, RESERVED_BYTE, 1);
    else
        result = lock_exclusive(self);
    if (result == SQLITE_OK)
        self->level = level;
    return result;
}

static int unlock_file(sqlite3_file *file, int level)
{
    store_file *self = (store_file *)file;
    if (self->level <= level)
        return SQLITE_OK;
    short shared_type = level == SQLITE_LOCK_SHARED ? F_RDLCK : F_UNLCK;
    if (set_lock(self, shared_type, FIRST_SHARED_BYTE, SHARED_BYTES) != SQLITE_OK ||
        set_lock(self, F_UNLCK, PENDING_BYTE, FIRST_SHARED_BYTE - PENDING_BYTE) != SQLITE_OK)
        return SQLITE_IOERR_UNLOCK;
    self->level = level;
    return SQLITE_OK;
}

static int check_reserved(sqlite3_file *file, int *is_reserved)
{
    struct flock range = {
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = RESERVED_BYTE, .l_len = 1};
    if (fcntl(number_of(file), F_OFD_GETLK, &range) != 0)
        return SQLITE_IOERR_CHECKRESERVEDLOCK;
    *is_reserved = ((store_file *)file)->level > SQLITE_LOCK_SHARED || range.l_type != F_UNLCK;
    return SQLITE_OK;
}

/* ---- The rest of a file's methods ---- */

static int close_file(sqlite3_file *file)
{
    heft_store_descriptor_give_back(((store_file *)file)->descriptor);
    return SQLITE_OK;
}

static int control_file(sqlite3_file *file, int operation, void *argument)
{
    (void)file, (void)operation, (void)argument;
    return SQLITE_NOTFOUND;
}

static int sector_size(sqlite3_file *file)
{
    (void)file;
    return SECTOR_BYTES;
}

/* What SQLite assumes of any file on Linux. */
static int characteristics(sqlite3_file *file)
{
    (void)file;
    return SQLITE_IOCAP_POWERSAFE_OVERWRITE;
}

static const sqlite3_io_methods methods = {
    .iVersion = 1,
    .xClose = close_file,
    .xRead = read_file,
    .xWrite = write_file,
    .xTruncate = truncate_file,
    .xSync = sync_file,
    .xFileSize = measure_file,
    .xLock = lock_file,
    .xUnlock = unlock_file,
    .xCheckReservedLock = check_reserved,
    .xFileControl = control_file,
    .xSectorSize = sector_size,
    .xDeviceCharacteristics = characteristics,
};

/* ---- The VFS ---- */

static sqlite3_vfs *standard;
static sqlite3_vfs own;

/* Journals are never locked, so they are left to SQLite. */
static int open_file(sqlite3_vfs *vfs, const char *path, sqlite3_file *file, int flags,
                     int *granted)
{
    (void)vfs;
    if (!(flags & SQLITE_OPEN_MAIN_DB))
        return standard->xOpen(standard, path, file, flags, granted);
    store_file *self = (store_file *)file;
    *self =
        (store_file){.descriptor = heft_store_descriptor_take(path, flags & SQLITE_OPEN_CREATE)};
    if (!self->descriptor)
        return errno == ENOMEM ? SQLITE_NOMEM : SQLITE_CANTOPEN;
    self->base.pMethods = &methods;
    if (!self->descriptor->writable)
        flags = (flags & ~(SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE)) | SQLITE_OPEN_READONLY;
    if (granted)
        *granted = flags;
    return SQLITE_OK;
}

static void register_vfs(void)
{
    standard = heft_has_descriptor_locks() ? sqlite3_vfs_find("unix") : NULL;
    if (!standard)
        return;
    own = *standard;
    own.zName = "heft";
    own.xOpen = open_file;
    if (own.szOsFile < (int)sizeof(store_file))
        own.szOsFile = sizeof(store_file);
    if (sqlite3_vfs_register(&own, 0) != SQLITE_OK)
        own.zName = NULL;
}

const char *heft_store_vfs(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_vfs);
    return own.zName;
}
