/* The files that some paths stand for. */
#include "pipeline/control.h"

#include <errno.h>
#include <fts.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/numbers/arith.h"

typedef struct listing {
    heft_arena *arena;
    const char **paths;
    int64_t count;
} listing;

/* Formats that heft cannot decode count too, so that they are reported and not passed over. */
static bool is_named_as_a_picture(const char *name)
{
    static const char *const suffixes[] = {"jpg", "jpeg", "jpe",  "jfif", "png",  "webp", "gif",
                                           "bmp", "tif",  "tiff", "heic", "heif", "avif"};
    const char *dot = strrchr(name, '.');
    for (int i = 0; dot && i < HEFT_COUNT(suffixes); i++)
        if (strcasecmp(dot + 1, suffixes[i]) == 0)
            return true;
    return false;
}

static void add(listing *self, const char *path)
{
    const char **paths =
        heft_arena_grow(self->arena, (void *)self->paths, (size_t)self->count, sizeof *paths);
    if (!paths)
        return;
    self->paths = paths;
    paths[self->count++] = heft_arena_string(self->arena, path, strlen(path));
}

static int by_name(const FTSENT **first, const FTSENT **second)
{
    return strcmp((*first)->fts_name, (*second)->fts_name);
}

static void visit(listing *self, FTS *walk, FTSENT *entry)
{
    int kind = entry->fts_info;
    bool is_file = kind == FTS_F || kind == FTS_SLNONE || kind == FTS_NS;
    if (entry->fts_level > 0 && entry->fts_name[0] == '.')
        fts_set(walk, entry, FTS_SKIP);
    else if (kind == FTS_DNR || kind == FTS_ERR ||
             (is_file && is_named_as_a_picture(entry->fts_name)))
        add(self, entry->fts_path);
}

static heft_status add_folder(listing *self, const char *path, heft_error *error)
{
    FTS *walk = fts_open((char *const[]){(char *)path, NULL}, FTS_LOGICAL | FTS_NOCHDIR, by_name);
    for (FTSENT *entry; walk && (entry = fts_read(walk));)
        visit(self, walk, entry);
    int failure = errno;
    if (walk)
        fts_close(walk);
    return failure
               ? heft_fail(error, HEFT_IO_ERROR, "cannot list '%s': %s", path, strerror(failure))
               : HEFT_OK;
}

heft_status heft_list_files(const char *const *paths, heft_arena *arena, heft_array *files,
                            heft_error *error)
{
    listing self = {arena};
    for (; *paths; paths++) {
        struct stat facts;
        if (stat(*paths, &facts) == 0 && S_ISDIR(facts.st_mode))
            HEFT_TRY(add_folder(&self, *paths, error));
        else
            add(&self, *paths);
    }
    *files = heft_array_make(HEFT_STRING, 1, &self.count, (void *)self.paths);
    return arena->failed ? heft_out_of_memory(error) : HEFT_OK;
}
