#include "base/system/file.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/memory/alloc.h"
#include "base/memory/budget.h"

/* Several ticks of the clock by which files are dated. */
static const int64_t settling_ns = 50000000;

static int64_t nanoseconds(struct timespec time)
{
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

/* A second change within one tick leaves the time as it was. Whole seconds mean a coarse clock, or
 * an image in which all files have one date. */
static int64_t reliable_change_time(const struct stat *facts)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    struct timespec changed = facts->st_ctim;
    if (!S_ISREG(facts->st_mode) || changed.tv_nsec == 0 || changed.tv_sec < 0 ||
        changed.tv_sec > now.tv_sec)
        return 0;
    return nanoseconds(now) - nanoseconds(changed) > settling_ns ? nanoseconds(changed) : 0;
}

static void identify(heft_file *file, const struct stat *facts, int64_t changed_ns)
{
    file->device = facts->st_dev;
    file->inode = facts->st_ino;
    file->changed_ns = changed_ns;
}

/* The files of /proc are regular, but say that they are empty. */
static bool has_size(const struct stat *facts)
{
    return S_ISREG(facts->st_mode) && facts->st_size > 0;
}

/* These return 0 or an errno. */

static int map_all(int descriptor, size_t size, heft_file *file)
{
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (bytes == MAP_FAILED)
        return errno;
    *file = (heft_file){bytes, size, true};
    return 0;
}

/* For what tells no size, such as a pipe. */
static int read_to_end(int descriptor, heft_file *file)
{
    const size_t least_read = 4096;
    heft_buffer buffer = {0};
    size_t size = 0;
    int failure = 0;
    while (!failure) {
        if (!heft_buffer_extend(&buffer, size + least_read, size)) {
            failure = ENOMEM;
            break;
        }
        ssize_t got = read(descriptor, (char *)buffer.data + size, buffer.capacity - size);
        if (got == 0) {
            *file = (heft_file){buffer.data, size, false};
            return 0;
        }
        if (got > 0)
            size += (size_t)got;
        else if (errno != EINTR)
            failure = errno;
    }
    heft_buffer_release(&buffer);
    return failure;
}

static int load(const char *path, bool map, heft_file *file)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return errno;
    struct stat facts;
    if (fstat(descriptor, &facts) != 0) {
        int failure = errno;
        close(descriptor);
        return failure;
    }
    int64_t changed_ns = reliable_change_time(&facts);
    int failure;
    if (map && has_size(&facts))
        failure = map_all(descriptor, (size_t)facts.st_size, file);
    else
        failure = read_to_end(descriptor, file);
    close(descriptor);
    if (!failure)
        identify(file, &facts, changed_ns);
    return failure;
}

static heft_status load_at_once(const char *path, bool map, heft_file *file, heft_error *error)
{
    *file = (heft_file){0};
    /* A file counts toward no memory_limit, whether it is mapped or read. */
    heft_budget_scope budget_scope = heft_budget_enter(NULL);
    int failure = load(path, map, file);
    heft_budget_leave(budget_scope, HEFT_OK, error);
    if (!failure)
        return HEFT_OK;
    heft_status status = failure == ENOMEM ? HEFT_OUT_OF_MEMORY : HEFT_IO_ERROR;
    return heft_fail(error, status, "cannot read '%s': %s", path, strerror(failure));
}

/* Only the pages that are later fetched take memory. */
static heft_status make_room(const char *path, heft_file *file, heft_error *error)
{
    HEFT_TRY(heft_watched_file_open(path, &file->source, error));
    const struct stat *facts = &file->source.facts;
    file->size = (size_t)facts->st_size;
    file->bytes = heft_alloc_data(file->size);
    identify(file, facts, reliable_change_time(facts));
    return file->bytes ? HEFT_OK : heft_out_of_memory(error);
}

static heft_status close_after_failure(const char *path, heft_file *file, heft_status status,
                                       heft_error *error)
{
    if (status == HEFT_OK)
        return HEFT_OK;
    heft_file_close(file);
    return heft_within(error, status, "'%s'", path);
}

heft_status heft_file_load_lazily(const char *path, bool map, heft_file *file, heft_error *error)
{
    struct stat facts;
    if (map || stat(path, &facts) != 0 || !has_size(&facts))
        return load_at_once(path, map, file, error);
    *file = (heft_file){0};
    return close_after_failure(path, file, make_room(path, file, error), error);
}

heft_status heft_file_fetch(heft_file *file, const void *start, size_t size, heft_share share,
                            heft_error *error)
{
    if (!file->source.is_open)
        return HEFT_OK;
    assert(size == 0 || heft_file_contains(file, start, size));
    size_t offset = (size_t)((const uint8_t *)start - file->bytes);
    return heft_watched_file_copy(&file->source, offset, size, (void *)file->bytes, share, error);
}

heft_status heft_file_load(const char *path, heft_file_access access, heft_file *file,
                           heft_error *error)
{
    HEFT_TRY(heft_file_load_lazily(path, access.map, file, error));
    heft_status status = heft_file_fetch(file, file->bytes, file->size, access.share, error);
    heft_watched_file_close(&file->source);
    return close_after_failure(path, file, status, error);
}

heft_status heft_file_read(const char *path, heft_file *file, heft_error *error)
{
    return heft_file_load(path, (heft_file_access){.share.threads = 1}, file, error);
}

bool heft_file_contains(const heft_file *file, const void *start, size_t size)
{
    size_t offset = (uintptr_t)start - (uintptr_t)file->bytes;
    return offset < file->size && size <= file->size - offset;
}

void heft_file_let_go(const heft_file *file, const void *start, size_t size)
{
    if (!file->mapped || !heft_file_contains(file, start, size))
        return;
    size_t before = (uintptr_t)start % (size_t)sysconf(_SC_PAGESIZE);
    madvise((char *)start - before, before + size, MADV_DONTNEED); /* only a hint */
}

void heft_file_close(heft_file *file)
{
    heft_watched_file_close(&file->source);
    if (file->mapped)
        munmap((void *)file->bytes, file->size);
    else if (!file->borrowed)
        heft_free((void *)file->bytes);
    *file = (heft_file){0};
}

heft_status heft_make_folders(const char *path, heft_error *error)
{
    char *folder = heft_strdup(path);
    if (!folder)
        return heft_out_of_memory(error);
    heft_status status = HEFT_OK;
    char *first = folder + strspn(folder, "/");
    for (char *slash = strchr(first, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        /* A read-only file system may refuse a folder that exists, so only the last must work. */
        if (mkdir(folder, 0777) == 0 || errno == EEXIST)
            status = HEFT_OK;
        else if (status == HEFT_OK)
            status = heft_fail(error, HEFT_IO_ERROR, "cannot create the folder '%s': %s", folder,
                               strerror(errno));
        *slash = '/';
    }
    heft_free(folder);
    return status;
}
