#include "base/system/new_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory/alloc.h"
#include "base/numbers/text.h"

enum {
    MOST_LINKS = 40, /* as in the kernel */
    LONGEST_DRAFT_NAME = 48
};

/* Where a path's symbolic links lead. The file need not exist. */
typedef struct destination {
    char path[PATH_MAX];
    int descriptor; /* -1 unless they lead to one of this process's */
} destination;

/* The cause is in errno. */
static heft_status refuse(const heft_new_file *file, heft_error *error)
{
    heft_status status = errno == ENOMEM ? HEFT_OUT_OF_MEMORY : HEFT_IO_ERROR;
    return heft_fail(error, status, "cannot write '%s': %s", file->path, strerror(errno));
}

/* With its last slash. */
static int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash + 1 - path) : 0;
}

static bool is_among_descriptors(const char *path)
{
    char folder[PATH_MAX + 1];
    snprintf(folder, sizeof folder, "%.*s.", folder_length(path), path);
    struct stat given, own;
    return stat(folder, &given) == 0 && stat("/proc/self/fd", &own) == 0 &&
           given.st_dev == own.st_dev && given.st_ino == own.st_ino;
}

/* Replaces the path from `start` on. This and the next set errno if they fail. */
static bool set_ending(destination *end, int start, const char *ending)
{
    size_t room = sizeof end->path - (size_t)start;
    if ((size_t)snprintf(end->path + start, room, "%s", ending) < room)
        return true;
    errno = ENAMETOOLONG;
    return false;
}

static bool follow_links(const char *path, destination *end)
{
    end->descriptor = -1;
    if (!set_ending(end, 0, path))
        return false;
    for (int links = 0; links < MOST_LINKS; links++) {
        char next[PATH_MAX] = "";
        if (readlink(end->path, next, sizeof next - 1) < 0)
            return true;
        int folder = folder_length(end->path);
        if (is_among_descriptors(end->path)) {
            end->descriptor = (int)heft_leading_integer(end->path + folder);
            return true;
        }
        if (!set_ending(end, next[0] == '/' ? 0 : folder, next))
            return false;
    }
    errno = ELOOP;
    return false;
}

int heft_named_descriptor(const char *path)
{
    destination end;
    return follow_links(path, &end) ? end.descriptor : -1;
}

/* Takes over the descriptor, which is negative if it could not be had. */
static heft_status open_stream(heft_new_file *file, int descriptor, heft_error *error)
{
    file->stream = descriptor < 0 ? NULL : fdopen(descriptor, "wb");
    if (file->stream)
        return HEFT_OK;
    heft_status status = refuse(file, error);
    if (descriptor >= 0)
        close(descriptor);
    return status;
}

/* A name may be taken by what a killed process left, or by a process in another container. */
static int create_draft(const char *target, char *name, size_t size)
{
    static atomic_uint drafts;
    int descriptor;
    do {
        snprintf(name, size, "%.*s.heft-%d-%u.part", folder_length(target), target, (int)getpid(),
                 atomic_fetch_add(&drafts, 1));
        descriptor = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    } while (descriptor < 0 && errno == EEXIST);
    return descriptor;
}

static heft_status open_draft(heft_new_file *file, const char *target, heft_error *error)
{
    struct stat old = {0};
    if (lstat(target, &old) == 0 && S_ISDIR(old.st_mode))
        return heft_fail(error, HEFT_IO_ERROR, "cannot write '%s': it is a folder", file->path);
    size_t size = strlen(target) + LONGEST_DRAFT_NAME;
    file->target = heft_strdup(target);
    char *name = file->target ? heft_alloc(size, 1) : NULL;
    if (!name)
        return heft_out_of_memory(error);
    int descriptor = create_draft(target, name, size);
    if (descriptor < 0) {
        heft_status status = refuse(file, error);
        heft_free(name);
        return status;
    }
    file->draft = name;
    if (S_ISREG(old.st_mode))
        fchmod(descriptor, old.st_mode & ACCESSPERMS); /* some file systems have none */
    return open_stream(file, descriptor, error);
}

heft_status heft_new_file_open_entry(const char *path, heft_new_file *file, heft_error *error)
{
    *file = (heft_new_file){.path = path};
    return open_draft(file, path, error);
}

heft_status heft_new_file_open(const char *path, heft_new_file *file, heft_error *error)
{
    *file = (heft_new_file){.path = path};
    destination end;
    if (!follow_links(path, &end))
        return refuse(file, error);
    /* Opened afresh, a file that the shell has redirected to would lose its position. */
    if (end.descriptor >= 0)
        return open_stream(file, fcntl(end.descriptor, F_DUPFD_CLOEXEC, 0), error);
    struct stat existing;
    if (stat(path, &existing) == 0 && !S_ISREG(existing.st_mode) && !S_ISDIR(existing.st_mode))
        return open_stream(file, open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY), error);
    return open_draft(file, end.path, error);
}

/* Otherwise a loss of power could leave the name on an empty file. */
static bool reaches_the_disk(FILE *stream)
{
    return fdatasync(fileno(stream)) == 0 || errno == EINVAL;
}

heft_status heft_new_file_close(heft_new_file *file, heft_error *error)
{
    FILE *stream = file->stream;
    file->stream = NULL;
    bool written =
        fflush(stream) == 0 && !ferror(stream) && (!file->draft || reaches_the_disk(stream));
    heft_status status = written ? HEFT_OK : refuse(file, error);
    return fclose(stream) != 0 && written ? refuse(file, error) : status;
}

heft_status heft_new_file_publish(heft_new_file *file, heft_error *error)
{
    if (file->stream)
        HEFT_TRY(heft_new_file_close(file, error));
    if (file->draft && rename(file->draft, file->target) != 0)
        return refuse(file, error);
    heft_free(file->draft);
    file->draft = NULL;
    return HEFT_OK;
}

void heft_new_file_release(heft_new_file *file)
{
    if (file->stream)
        fclose(file->stream);
    if (file->draft)
        unlink(file->draft);
    heft_free(file->draft);
    heft_free(file->target);
    *file = (heft_new_file){0};
}

heft_status heft_write_file(const char *path, heft_file_writer *writer, const void *contents,
                            heft_error *error)
{
    heft_new_file file;
    heft_status status = heft_new_file_open(path, &file, error);
    if (status == HEFT_OK) {
        writer(file.stream, contents);
        status = heft_new_file_publish(&file, error);
    }
    heft_new_file_release(&file);
    return status;
}
