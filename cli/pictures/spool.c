#include "pictures/spool.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/files.h"

static heft_status find_path(const heft_spool *self, const char *name, const char **path)
{
    if (strchr(name, '/'))
        return heft_fail(self->cli->error, HEFT_BAD_INPUT, "'%s' is no file of '%s'", name,
                         self->folder);
    *path = heft_path_in(self->cli, self->folder, name);
    return HEFT_OK;
}

heft_status heft_spool_open(heft_spool *self, const char *name, FILE **stream)
{
    heft_cli *cli = self->cli;
    const char *path;
    HEFT_TRY(find_path(self, name, &path));
    off_t size = json_integer_value(json_object_get(self->sizes, name));
    struct stat facts;
    if (size > 0 && (stat(path, &facts) != 0 || facts.st_size < size))
        return heft_fail(cli->error, HEFT_BAD_INPUT,
                         "'%s' is missing, or shorter than the job left it", path);
    *stream = fopen(path, size > 0 ? "r+be" : "wbe");
    if (!*stream)
        return heft_refuse_file(cli, "write", path);
    self->files = heft_cli_grow(cli, self->files, self->count, sizeof *self->files);
    self->files[self->count++] = (heft_spool_file){name, path, *stream};
    if (ftruncate(fileno(*stream), size) != 0 || fseeko(*stream, size, SEEK_SET) != 0)
        return heft_refuse_file(cli, "write", path);
    return HEFT_OK;
}

heft_status heft_spool_check(const heft_spool *self)
{
    for (int i = 0; i < self->count; i++)
        if (ferror(self->files[i].stream))
            return heft_refuse_file(self->cli, "write", self->files[i].path);
    return HEFT_OK;
}

heft_status heft_spool_sync(heft_spool *self)
{
    for (int i = 0; i < self->count; i++) {
        const heft_spool_file *file = &self->files[i];
        if (fflush(file->stream) != 0 || ferror(file->stream) ||
            fdatasync(fileno(file->stream)) != 0)
            return heft_refuse_file(self->cli, "write", file->path);
        json_object_set_new(self->sizes, file->name, json_integer(ftello(file->stream)));
    }
    return HEFT_OK;
}

heft_status heft_spool_move(const heft_spool *self, const char *destination)
{
    for (void *at = json_object_iter(self->sizes); at;
         at = json_object_iter_next(self->sizes, at)) {
        const char *name = json_object_iter_key(at);
        const char *from;
        HEFT_TRY(find_path(self, name, &from));
        const char *to = heft_path_in(self->cli, destination, name);
        if (rename(from, to) != 0 && (errno != ENOENT || access(to, F_OK) != 0))
            return heft_refuse_file(self->cli, "write", to);
    }
    return HEFT_OK;
}

void heft_spool_close(heft_spool *self)
{
    while (self->count > 0)
        fclose(self->files[--self->count].stream);
}

void heft_spool_remove(const heft_spool *self)
{
    DIR *folder = opendir(self->folder);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
    rmdir(self->folder);
}
