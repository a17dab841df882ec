#include "plan/file/sections.h"

#include <inttypes.h>
#include <string.h>

#include "base/checksum.h"
#include "base/memory/alloc.h"
#include "base/numbers/arith.h"
#include "base/numbers/text.h"

static const char heading[] = "heft plan ";
static const heft_share one_thread = {1};

/* ---- Reading ---- */

typedef struct reader {
    heft_file *file;
    const char *next;
    size_t left;
    heft_error *error;
} reader;

typedef struct line {
    char text[128];
} line;

typedef struct section {
    int64_t version;
    const char *text;
    size_t size;
} section;

static heft_status truncated(const reader *self)
{
    return heft_fail(self->error, HEFT_IO_ERROR, "it is truncated");
}

static heft_status damaged(const reader *self, const char *part)
{
    return heft_fail(self->error, HEFT_IO_ERROR, "it is damaged, in its %s", part);
}

static void skip(reader *self, size_t bytes)
{
    self->next += bytes;
    self->left -= bytes;
}

static size_t longest_line(const reader *self)
{
    return self->left < sizeof(line) ? self->left : sizeof(line);
}

static heft_status fetch(const reader *self, size_t bytes)
{
    return heft_file_fetch(self->file, self->next, bytes, one_thread, self->error);
}

static heft_status read_line(reader *self, const char *part, line *result)
{
    size_t most = longest_line(self);
    HEFT_TRY(fetch(self, most));
    const char *end = memchr(self->next, '\n', most);
    if (!end)
        return most == self->left ? truncated(self) : damaged(self, part);
    size_t length = (size_t)(end - self->next);
    memcpy(result->text, self->next, length);
    result->text[length] = '\0';
    skip(self, length + 1);
    return HEFT_OK;
}

static heft_status read_heading(reader *self)
{
    if (self->left == 0)
        return heft_fail(self->error, HEFT_IO_ERROR, "it is empty");
    HEFT_TRY(fetch(self, longest_line(self)));
    size_t length = strlen(heading);
    if (memcmp(self->next, heading, self->left < length ? self->left : length) != 0)
        return heft_fail(self->error, HEFT_IO_ERROR, "it is not a plan file");
    line first;
    HEFT_TRY(read_line(self, "first line", &first));
    const char *end = first.text + length;
    int64_t version;
    heft_scan_integer(&end, &version);
    if (*end == '\r')
        return heft_fail(self->error, HEFT_IO_ERROR,
                         "its line ends have been converted, as if it were text");
    if (*end || version < 1)
        return damaged(self, "first line");
    if (version > HEFT_PLAN_FILE_VERSION)
        return heft_fail(self->error, HEFT_IO_ERROR,
                         "it has version %" PRId64 ", and this heft reads up to %d", version,
                         HEFT_PLAN_FILE_VERSION);
    return HEFT_OK;
}

static heft_status read_section(reader *self, const char *name, section *result)
{
    line first;
    HEFT_TRY(read_line(self, name, &first));
    if (strncmp(first.text, name, strlen(name)) != 0)
        return damaged(self, name);
    const char *rest = first.text + strlen(name);
    uint64_t size;
    heft_scan_integer(&rest, &result->version);
    heft_scan_unsigned(&rest, &size);
    result->size = size;
    result->text = self->next;
    if (*rest != ' ')
        return damaged(self, name);
    if (result->size > self->left)
        return truncated(self);
    HEFT_TRY(fetch(self, result->size));
    if (strcmp(rest + 1, heft_checksum_of(result->text, result->size, one_thread).text) != 0)
        return damaged(self, name);
    skip(self, result->size);
    return HEFT_OK;
}

static heft_status parse(const reader *self, const char *name, section found, json_t **json)
{
    json_error_t fault;
    *json = json_loadb(found.text, found.size, 0, &fault);
    if (*json)
        return HEFT_OK;
    bool no_memory = json_error_code(&fault) == json_error_out_of_memory;
    return no_memory ? heft_out_of_memory(self->error) : damaged(self, name);
}

heft_status heft_sections_read(heft_file *file, heft_sections *sections, heft_error *error)
{
    *sections = (heft_sections){0};
    reader self = {file, (const char *)file->bytes, file->size, error};
    section choices;
    section packings;
    HEFT_TRY(read_heading(&self));
    HEFT_TRY(read_section(&self, "choices", &choices));
    HEFT_TRY(read_section(&self, "packings", &packings));
    if (choices.version != HEFT_CHOICES_VERSION)
        return heft_fail(error, HEFT_IO_ERROR,
                         "its choices have version %" PRId64 ", and this heft reads %d",
                         choices.version, HEFT_CHOICES_VERSION);
    HEFT_TRY(parse(&self, "choices", choices, &sections->choices));
    if (packings.version == HEFT_PACKINGS_VERSION)
        HEFT_TRY(parse(&self, "packings", packings, &sections->packings));

    size_t start = (size_t)heft_round_up((int64_t)(file->size - self.left), HEFT_ALIGNMENT);
    if (start > file->size)
        return truncated(&self);
    sections->data = file->bytes + start;
    sections->data_size = file->size - start;
    return HEFT_OK;
}

void heft_sections_release(heft_sections *sections)
{
    json_decref(sections->choices);
    json_decref(sections->packings);
    *sections = (heft_sections){0};
}

/* ---- Writing ---- */

static bool add_section(heft_phrase *front, const char *name, int version, const json_t *json)
{
    const size_t flags = JSON_INDENT(1);
    size_t length = json_dumpb(json, NULL, 0, flags);
    char *text = heft_arena_alloc(front->arena, length + 2, 1);
    if (length == 0 || !text || json_dumpb(json, text, length, flags) != length)
        return false;
    text[length++] = '\n';
    heft_phrase_add(front, "%s %d %zu %s\n%s", name, version, length,
                    heft_checksum_of(text, length, one_thread).text, text);
    return true;
}

const char *heft_sections_format(const heft_sections *sections, heft_arena *arena)
{
    heft_phrase front = {arena};
    heft_phrase_add(&front, "%s%d\n", heading, HEFT_PLAN_FILE_VERSION);
    if (!add_section(&front, "choices", HEFT_CHOICES_VERSION, sections->choices) ||
        !add_section(&front, "packings", HEFT_PACKINGS_VERSION, sections->packings))
        return NULL;
    int64_t length = (int64_t)front.length;
    heft_phrase_add(&front, "%*s", (int)(heft_round_up(length, HEFT_ALIGNMENT) - length), "");
    return heft_phrase_text(&front);
}
