#include "base/system/watched_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/memory/alloc.h"
#include "base/numbers/arith.h"

/* Stands among the values of errno for a file that has been cut short. */
enum {
    ENDED_EARLY = -1
};

static heft_status refuse_by_errno(int number, heft_error *error)
{
    return heft_fail(error, HEFT_IO_ERROR, "cannot read it: %s", strerror(number));
}

static heft_status refuse_as_changed(heft_error *error)
{
    return heft_fail(error, HEFT_IO_ERROR,
                     "the file has changed since it was opened; to replace one that is in use, "
                     "write another and rename it");
}

static bool is_earlier(struct timespec a, struct timespec b)
{
    return a.tv_sec < b.tv_sec || (a.tv_sec == b.tv_sec && a.tv_nsec < b.tv_nsec);
}

static bool is_same_time(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

/* A write in the same tick as the last would leave the file's times as they are, so this waits for
 * the next tick. That is a few milliseconds at most, or a second where files are dated in seconds.
 * A date in the future is by another machine's clock, for which there is no waiting. */
static void wait_for_next_tick(struct timespec changed)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    if (is_earlier(now, changed))
        return;
    if (changed.tv_nsec == 0)
        changed.tv_sec++;
    while (clock_gettime(CLOCK_REALTIME_COARSE, &now) == 0 && !is_earlier(changed, now))
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

heft_status heft_watched_file_open(const char *path, heft_watched_file *file, heft_error *error)
{
    file->path = path;
    file->descriptor = open(path, O_RDONLY | O_CLOEXEC);
    file->is_open = file->descriptor >= 0;
    if (!file->is_open || fstat(file->descriptor, &file->facts) != 0)
        return refuse_by_errno(errno, error);
    wait_for_next_tick(file->facts.st_ctim);
    return HEFT_OK;
}

static bool has_its_name(const heft_watched_file *file)
{
    struct stat named;
    return stat(file->path, &named) == 0 && named.st_dev == file->facts.st_dev &&
           named.st_ino == file->facts.st_ino;
}

/* A copy may set the time of modification back, but not the time of change. That one also moves
 * with the name, the links, the permissions and the owner, which leave the contents alone. */
static bool has_same_contents(const heft_watched_file *file, const struct stat *now)
{
    const struct stat *before = &file->facts;
    if (now->st_size != before->st_size || !is_same_time(now->st_mtim, before->st_mtim))
        return false;
    if (is_same_time(now->st_ctim, before->st_ctim))
        return true;
    return now->st_nlink != before->st_nlink || now->st_mode != before->st_mode ||
           now->st_uid != before->st_uid || now->st_gid != before->st_gid || !has_its_name(file);
}

heft_status heft_watched_file_check(heft_watched_file *file, heft_error *error)
{
    struct stat now;
    if (fstat(file->descriptor, &now) != 0)
        return refuse_by_errno(errno, error);
    if (!has_same_contents(file, &now))
        return refuse_as_changed(error);
    file->facts = now;
    return HEFT_OK;
}

/* Returns 0, an errno or ENDED_EARLY. */
static int read_run(const heft_watched_file *file, size_t offset, size_t length, char *to)
{
    for (size_t done = 0; done < length;) {
        ssize_t got = pread(file->descriptor, to + done, length - done, (off_t)(offset + done));
        if (got == 0)
            return ENDED_EARLY;
        if (got > 0)
            done += (size_t)got;
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

static heft_status finish_reading(heft_watched_file *file, int failure, heft_error *error)
{
    if (failure == ENDED_EARLY)
        return refuse_as_changed(error);
    return failure ? refuse_by_errno(failure, error) : heft_watched_file_check(file, error);
}

heft_status heft_watched_file_read(heft_watched_file *file, heft_file_runs runs, void *to,
                                   heft_error *error)
{
    int failure = 0;
    for (size_t i = 0; i < runs.count && !failure; i++)
        failure = read_run(file, runs.offset + i * runs.stride, runs.length,
                           (char *)to + i * runs.length);
    return finish_reading(file, failure, error);
}

typedef struct copying {
    const heft_watched_file *file;
    char *copy;
    int64_t start;
    int64_t end;
    _Atomic int failure;
} copying;

/* Each iteration fills one huge page. Threads that fault on the same new page each clear a copy. */
static void copy_page(void *argument, int64_t index, int worker)
{
    (void)worker;
    copying *self = argument;
    int64_t page = self->start / HEFT_HUGE_PAGE + index;
    int64_t start = heft_max(page * HEFT_HUGE_PAGE, self->start);
    int64_t end = heft_min((page + 1) * HEFT_HUGE_PAGE, self->end);
    int failure = read_run(self->file, (size_t)start, (size_t)(end - start), self->copy + start);
    if (failure)
        self->failure = failure;
}

heft_status heft_watched_file_copy(heft_watched_file *file, size_t offset, size_t length,
                                   void *copy, heft_share share, heft_error *error)
{
    copying job = {file, copy, (int64_t)offset, (int64_t)(offset + length)};
    int64_t pages = heft_ceil_div(job.end, HEFT_HUGE_PAGE) - job.start / HEFT_HUGE_PAGE;
    heft_parallel_for(share, pages, copy_page, &job);
    return finish_reading(file, job.failure, error);
}

void heft_watched_file_close(heft_watched_file *file)
{
    if (file->is_open)
        close(file->descriptor);
    file->is_open = false;
}
