/* Tensors whose data is in a file beside the model, or in one that the caller supplies. */
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/numbers/text.h"
#include "io/onnx/importer.h"

typedef struct reference {
    const char *location;
    size_t offset;
    size_t length; /* 0 if not given */
} reference;

static heft_status read_text(heft_importer *self, const heft_pb_Entry *entry, const char **text)
{
    *text = heft_span_string(&self->scratch, entry->value);
    if (strlen(*text) == entry->value.size)
        return HEFT_OK;
    return heft_malformed(self, "the %s of its external data has a null byte after '%s'",
                          heft_span_string(&self->scratch, entry->key), *text);
}

static heft_status read_size(heft_importer *self, const heft_pb_Entry *entry, size_t *size)
{
    const char *text;
    HEFT_TRY(read_text(self, entry, &text));
    int64_t number;
    if (!heft_parse_integer(text, 0, INT64_MAX, &number))
        return heft_malformed(self, "its external data has %s '%s'; expected a number of bytes",
                              heft_span_string(&self->scratch, entry->key), text);
    *size = (size_t)number;
    return HEFT_OK;
}

static heft_status read_reference(heft_importer *self, heft_spans entries, reference *result)
{
    *result = (reference){""};
    for (int i = 0; i < entries.count; i++) {
        heft_pb_Entry entry;
        HEFT_TRY(HEFT_DECODE(self, Entry, entries.items[i], &entry));
        if (heft_span_is(entry.key, "location"))
            HEFT_TRY(read_text(self, &entry, &result->location));
        else if (heft_span_is(entry.key, "offset"))
            HEFT_TRY(read_size(self, &entry, &result->offset));
        else if (heft_span_is(entry.key, "length"))
            HEFT_TRY(read_size(self, &entry, &result->length));
    }
    return result->location[0] ? HEFT_OK
                               : heft_malformed(self, "its external data has no location");
}

static bool stays_in_folder(const char *location)
{
    if (location[0] == '/')
        return false;
    int depth = 0;
    for (const char *part = location; *part && depth >= 0; part += strspn(part, "/")) {
        size_t length = strcspn(part, "/");
        if (length == 2 && strncmp(part, "..", 2) == 0)
            depth--;
        else if (length != 1 || part[0] != '.')
            depth++;
        part += length;
    }
    return depth >= 0;
}

static const char *beside(heft_arena *arena, const char *path, const char *location)
{
    const char *slash = strrchr(path, '/');
    return heft_arena_printf(arena, "%.*s%s", slash ? (int)(slash + 1 - path) : 0, path, location);
}

/* The location's path in the folder that the caller has named. */
static const char *in_folder(heft_importer *self, const char *location)
{
    if (self->path)
        return beside(&self->scratch, self->path, location);
    return heft_arena_printf(&self->scratch, "%s/%s", self->data_folder, location);
}

/* The data is beside the model as it was named or, if that is a link, beside its target. */
static const char *find_file(heft_importer *self, const char *location)
{
    struct stat facts;
    char target[PATH_MAX];
    const char *path = in_folder(self, location);
    if (!path || stat(path, &facts) == 0 || !self->path || !realpath(self->path, target))
        return path;
    const char *other = beside(&self->scratch, target, location);
    return other && stat(other, &facts) == 0 ? other : path;
}

/* Both are real paths. */
static bool lies_in(const char *path, const char *folder)
{
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return strncmp(path, folder, length) == 0 && path[length] == '/';
}

/* Download caches link each file into a folder `blobs`, beside one of the model's ancestors. */
static bool lies_in_a_cache(const char *path, const char *folder)
{
    static const char store[] = "/blobs/";
    for (size_t i = 0; folder[i] && folder[i] == path[i]; i++)
        if (strncmp(path + i, store, strlen(store)) == 0)
            return true;
    return false;
}

/* An archive can hold a link to anywhere, so links are judged by where they lead. */
static bool is_within_reach(heft_importer *self, const char *real)
{
    char folder[PATH_MAX];
    const char *named = in_folder(self, ".");
    if (named && realpath(named, folder) &&
        (lies_in(real, folder) || lies_in_a_cache(real, folder)))
        return true;
    return self->path && realpath(self->path, folder) && lies_in(real, dirname(folder));
}

static heft_status resolve(heft_importer *self, const char *location, const char **path)
{
    if (!self->path && !self->data_folder)
        return heft_fail(self->error, HEFT_BAD_ARGUMENT,
                         "its data is in the external file '%s', which cannot be found from bytes "
                         "in memory; open the model by its path",
                         location);
    if (!stays_in_folder(location))
        return heft_malformed(self, "its external data is at '%s', outside the model's folder",
                              location);
    const char *named = find_file(self, location);
    char real[PATH_MAX];
    if (!named)
        return heft_out_of_memory(self->error);
    if (!realpath(named, real))
        return heft_fail(self->error, HEFT_IO_ERROR, "its external data: cannot read '%s': %s",
                         named, strerror(errno));
    if (!is_within_reach(self, real))
        return heft_malformed(self,
                              "its external data '%s' links to '%s', outside the model's folder; "
                              "keep the two files together",
                              location, real);
    *path = heft_arena_string(&self->scratch, real, strlen(real));
    return *path ? HEFT_OK : heft_out_of_memory(self->error);
}

static heft_status open_file(heft_importer *self, const char *location, heft_span *contents)
{
    const char *path;
    HEFT_TRY(resolve(self, location, &path));
    struct stat facts;
    if (stat(path, &facts) == 0 && !S_ISREG(facts.st_mode))
        return heft_fail(self->error, HEFT_IO_ERROR, "its external data '%s' is not a regular file",
                         path);
    heft_file *file;
    HEFT_TRY(heft_add_file(self, location, path, &file));
    heft_status status = heft_file_load(path, self->access, file, self->error);
    if (status != HEFT_OK)
        return heft_within(self->error, status, "its external data");
    *contents = (heft_span){file->bytes, file->size};
    if (heft_is_lfs_pointer(*contents))
        return heft_malformed(
            self, "its external data '%s' is a Git LFS pointer; fetch it with `git lfs pull`",
            path);
    return HEFT_OK;
}

static heft_status copy_file(heft_importer *self, const heft_supplied_file *supplied,
                             heft_span *contents)
{
    heft_file *file;
    HEFT_TRY(heft_add_file(self, supplied->location, "", &file));
    HEFT_TRY(heft_copy_into_file(file, supplied->bytes, supplied->size, self->error));
    *contents = (heft_span){file->bytes, file->size};
    return HEFT_OK;
}

const char *heft_plain_location(heft_arena *arena, const char *location)
{
    char *plain = heft_arena_alloc(arena, strlen(location) + 1, 1);
    size_t length = 0;
    for (const char *at = location; plain && *at; at++) {
        bool starts_a_part = at == location || at[-1] == '/';
        bool is_idle = (*at == '.' && at[1] == '/') || (*at == '/' && at > location);
        if (!starts_a_part || !is_idle)
            plain[length++] = *at;
        else if (*at == '.')
            at++;
    }
    return plain;
}

static heft_status open_once(heft_importer *self, const char *location, const heft_span **contents)
{
    const char *key = heft_plain_location(&self->scratch, location);
    *contents = key ? heft_table_get_name(&self->data_files, key) : NULL;
    if (*contents)
        return HEFT_OK;
    heft_span *opened = heft_arena_alloc(&self->scratch, 1, sizeof *opened);
    if (!key || !opened || !heft_table_put_name(&self->data_files, key, opened))
        return heft_out_of_memory(self->error);
    *contents = opened;
    const heft_supplied_file *supplied = heft_table_get_name(&self->supplied_files, key);
    return supplied ? copy_file(self, supplied, opened) : open_file(self, location, opened);
}

heft_status heft_import_external(heft_importer *self, heft_spans entries, size_t size,
                                 heft_span *data)
{
    reference where;
    const heft_span *file;
    HEFT_TRY(read_reference(self, entries, &where));
    HEFT_TRY(open_once(self, where.location, &file));
    size_t length = where.length ? where.length : size;
    if (where.offset > file->size || length > file->size - where.offset)
        return heft_malformed(self,
                              "it needs %zu bytes at offset %zu of '%s', which has only %zu; that "
                              "file is truncated or belongs to another model",
                              length, where.offset, where.location, file->size);
    *data = (heft_span){file->bytes + where.offset, length};
    return HEFT_OK;
}
