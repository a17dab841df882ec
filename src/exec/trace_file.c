#include "exec/trace_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/system/new_file.h"

static const char opening[] = "{\"traceEvents\": [";
static const char ending[] = "\n]}\n";

static heft_status begin(heft_trace_file *self, heft_new_file *file, heft_error *error)
{
    self->is_stream = !file->draft;
    self->descriptor = fcntl(fileno(file->stream), F_DUPFD_CLOEXEC, 0);
    if (self->descriptor < 0)
        return heft_fail(error, HEFT_IO_ERROR, "cannot write '%s': %s", file->path,
                         strerror(errno));
    fprintf(file->stream, "%s%s", opening, self->is_stream ? "" : ending);
    heft_status status = heft_new_file_publish(file, error);
    if (status != HEFT_OK)
        close(self->descriptor);
    return status;
}

heft_status heft_trace_file_open(const char *path, heft_trace_file *file, heft_error *error)
{
    *file = (heft_trace_file){.process = getpid(), .ending = (off_t)strlen(opening)};
    heft_new_file created;
    heft_status status = heft_new_file_open(path, &created, error);
    if (status == HEFT_OK)
        status = begin(file, &created, error);
    heft_new_file_release(&created);
    return status;
}

/* Leaves room for the ending. Returns 0 or -1, as Jansson expects. */
static int append(const char *text, size_t size, void *user)
{
    heft_trace_file *self = user;
    if (!heft_buffer_extend(&self->pending, self->pending_size + size + sizeof ending,
                            self->pending_size))
        return -1;
    memcpy((char *)self->pending.data + self->pending_size, text, size);
    self->pending_size += size;
    return 0;
}

bool heft_trace_file_add(heft_trace_file *file, const json_t *event)
{
    size_t before = file->pending_size;
    const char *separator = file->event_count++ ? ",\n" : "\n";
    size_t flags = JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12);
    if (append(separator, strlen(separator), file) == 0 &&
        json_dump_callback(event, append, file, flags) == 0)
        return true;
    file->pending_size = before;
    return false;
}

/* Over the ending, if there is one. Returns 0 or an errno. */
static int write_all(const heft_trace_file *self, const char *text, size_t size)
{
    if (!self->is_stream && lseek(self->descriptor, self->ending, SEEK_SET) < 0)
        return errno;
    for (size_t done = 0; done < size;) {
        ssize_t written = write(self->descriptor, text + done, size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

static bool restore_ending(const heft_trace_file *self)
{
    return ftruncate(self->descriptor, self->ending + (off_t)strlen(ending)) == 0 &&
           write_all(self, ending, strlen(ending)) == 0;
}

int heft_trace_file_flush(heft_trace_file *file)
{
    size_t size = file->pending_size;
    file->pending_size = 0;
    if (size == 0)
        return 0;
    char *text = file->pending.data;
    if (file->is_stream)
        return write_all(file, text, size);

    memcpy(text + size, ending, sizeof ending);
    int failure = write_all(file, text, size + strlen(ending));
    if (failure)
        restore_ending(file);
    else
        file->ending += (off_t)size;
    return failure;
}

void heft_trace_file_close(heft_trace_file *file)
{
    if (file->is_stream && file->process == getpid())
        write_all(file, ending, strlen(ending));
    close(file->descriptor);
    heft_buffer_release(&file->pending);
}
