#include "base/json.h"

#include "base/memory/alloc.h"
#include "base/system/file.h"
#include "base/system/new_file.h"
#include "base/utf8.h"

json_t *heft_json_text(const char *text)
{
    json_t *string = json_string(text);
    char *ascii = string ? NULL : heft_strdup(text);
    if (!ascii)
        return string;
    for (char *byte = ascii; *byte; byte++)
        if ((unsigned char)*byte > 0x7f)
            *byte = '?';
    string = json_string(ascii);
    heft_free(ascii);
    return string;
}

static heft_status parse(const char *path, const char *text, size_t size, json_t **root,
                         heft_error *error)
{
    if (heft_utf8_skip_mark(&text, &size, error) != HEFT_OK)
        return heft_within(error, HEFT_BAD_INPUT, "%s", path);
    json_error_t complaint;
    *root = json_loadb(size ? text : "", size, 0, &complaint);
    if (*root)
        return HEFT_OK;
    return heft_fail(error, HEFT_BAD_INPUT, "%s, line %d: expected JSON in UTF-8: %s", path,
                     complaint.line, complaint.text);
}

json_t *heft_json_append(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

heft_status heft_json_read(const char *path, json_t **root, heft_error *error)
{
    heft_file file;
    *root = NULL;
    HEFT_TRY(heft_file_read(path, &file, error));
    heft_status status = parse(path, (const char *)file.bytes, file.size, root, error);
    heft_file_close(&file);
    return status;
}

heft_status heft_json_write(const json_t *root, const char *path, heft_error *error)
{
    heft_new_file file;
    heft_status status = heft_new_file_open(path, &file, error);
    if (status == HEFT_OK) {
        bool ran_out = json_dumpf(root, file.stream, JSON_INDENT(1)) != 0 && !ferror(file.stream);
        status = ran_out ? heft_out_of_memory(error) : heft_new_file_publish(&file, error);
    }
    heft_new_file_release(&file);
    return status;
}
