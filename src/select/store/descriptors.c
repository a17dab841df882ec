#include "select/store/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory/alloc.h"

enum {
    STANDARD_STREAMS = 3,
    NEW_FILE_MODE = 0644
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static heft_store_descriptor *descriptors;

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

void heft_unlock_stores(void)
{
    pthread_mutex_unlock(&mutex);
}

/* A child shares its parent's descriptor locks, and would keep them if the parent were killed. It
 * has no POSIX locks yet, so closing is safe. */
static void close_in_child(void)
{
    for (heft_store_descriptor *each = descriptors; each; each = each->next) {
        if (each->number >= 0)
            close(each->number);
        each->number = -1;
    }
    heft_unlock_stores();
}

static void guard_forks(void)
{
    pthread_atfork(lock, heft_unlock_stores, close_in_child);
}

void heft_lock_stores(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, guard_forks);
    lock();
}

bool heft_store_descriptor_lock(const heft_store_descriptor *descriptor, short type, off_t start,
                                off_t length)
{
    struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = start, .l_len = length};
    return fcntl(descriptor->number, F_OFD_SETLK, &range) == 0;
}

bool heft_has_descriptor_locks(void)
{
    struct flock range = {.l_type = F_RDLCK, .l_whence = SEEK_SET};
    int folder = open("/", O_RDONLY | O_CLOEXEC);
    if (folder < 0)
        return true;
    bool is_known = fcntl(folder, F_OFD_GETLK, &range) == 0 || errno != EINVAL;
    close(folder);
    return is_known;
}

static heft_store_descriptor *find_kept(const char *path)
{
    struct stat wanted;
    if (!descriptors || stat(path, &wanted) != 0)
        return NULL;
    bool writable = faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) == 0;
    for (heft_store_descriptor *each = descriptors; each; each = each->next) {
        struct stat own;
        if (!each->in_use && each->writable == writable && fstat(each->number, &own) == 0 &&
            own.st_dev == wanted.st_dev && own.st_ino == wanted.st_ino)
            return each;
    }
    return NULL;
}

/* In place of a standard stream that is closed, the store would get what the program prints. */
static int open_past_standard_streams(const char *path, int flags)
{
    int fillers[STANDARD_STREAMS];
    for (int i = 0; i < STANDARD_STREAMS; i++)
        fillers[i] = fcntl(i, F_GETFD) < 0 ? open("/", O_PATH | O_CLOEXEC) : -1;
    int number = open(path, flags | O_CLOEXEC, NEW_FILE_MODE);
    int cause = errno;
    for (int i = 0; i < STANDARD_STREAMS; i++)
        if (fillers[i] >= 0)
            close(fillers[i]);
    errno = cause;
    return number;
}

static heft_store_descriptor *open_new(const char *path, bool creates)
{
    heft_store_descriptor *added = heft_alloc(1, sizeof *added);
    if (!added) {
        errno = ENOMEM;
        return NULL;
    }
    added->number = open_past_standard_streams(path, O_RDWR | (creates ? O_CREAT : 0));
    added->writable = added->number >= 0;
    int cause = errno;
    if (!added->writable && cause != EISDIR)
        added->number = open_past_standard_streams(path, O_RDONLY);
    if (added->number < 0) {
        heft_free(added);
        errno = cause;
        return NULL;
    }
    added->next = descriptors;
    descriptors = added;
    return added;
}

heft_store_descriptor *heft_store_descriptor_take(const char *path, bool creates)
{
    heft_store_descriptor *taken = find_kept(path);
    if (!taken)
        taken = open_new(path, creates);
    if (taken)
        taken->in_use = true;
    return taken;
}

/* A write lock on the whole file shows that nobody has a lock, and lets nobody take one before the
 * descriptor is closed. A read-only descriptor cannot have one, and so lasts as long as its file.
 */
static bool try_closing(const heft_store_descriptor *descriptor)
{
    struct stat facts;
    if (fstat(descriptor->number, &facts) != 0)
        return true;
    if (facts.st_nlink > 0 && !heft_store_descriptor_lock(descriptor, F_WRLCK, 0, 0))
        return false;
    close(descriptor->number);
    return true;
}

void heft_store_descriptor_give_back(heft_store_descriptor *descriptor)
{
    heft_store_descriptor_lock(descriptor, F_UNLCK, 0, 0);
    descriptor->in_use = false;
    for (heft_store_descriptor **link = &descriptors; *link;) {
        heft_store_descriptor *each = *link;
        if (!each->in_use && try_closing(each)) {
            *link = each->next;
            heft_free(each);
        } else {
            link = &each->next;
        }
    }
}
