/* Reads the names of a classifier's classes: one a line, or in JSON as a list or id2label. */
#include <ctype.h>
#include <string.h>

#include "base/utf8.h"
#include "support/classes.h"
#include "support/files.h"

static heft_status take_names(heft_cli *cli, const json_t *names, heft_words *labels)
{
    bool is_list = json_is_array(names);
    labels->count = (int)(is_list ? json_array_size(names) : json_object_size(names));
    labels->items = heft_cli_alloc(cli, (size_t)labels->count, sizeof(char *));
    for (int i = 0; i < labels->count; i++) {
        const json_t *name = is_list ? json_array_get(names, (size_t)i)
                                     : json_object_get(names, heft_cli_format(cli, "%d", i));
        if (!json_is_string(name))
            return heft_fail(cli->error, HEFT_BAD_INPUT,
                             "it has no name for class %d; classes are numbered from 0", i);
        labels->items[i] = heft_cli_format(cli, "%s", json_string_value(name));
    }
    return HEFT_OK;
}

static heft_status parse_json(heft_cli *cli, const char *text, heft_words *labels)
{
    json_error_t problem;
    json_t *root = json_loads(text, JSON_DECODE_INT_AS_REAL, &problem);
    if (!root)
        return heft_fail(cli->error, HEFT_BAD_INPUT, "line %d: %s", problem.line, problem.text);
    const json_t *names = json_is_array(root) ? root : json_object_get(root, "id2label");
    heft_status status = take_names(cli, names, labels);
    json_decref(root);
    return status;
}

/* Spaces after a label, and lines of them after the last, cannot be seen in an editor. */
static void trim(heft_cli *cli, heft_words *labels)
{
    for (int i = 0; i < labels->count; i++) {
        const char *label = labels->items[i];
        int length = (int)strlen(label);
        while (length > 0 && isblank((uint8_t)label[length - 1]))
            length--;
        labels->items[i] = heft_cli_format(cli, "%.*s", length, label);
    }
    while (labels->count > 0 && !labels->items[labels->count - 1][0])
        labels->count--;
}

static void parse_lines(heft_cli *cli, const char *path, char *text, heft_words *labels)
{
    *labels = heft_split_lines(cli, text);
    trim(cli, labels);
    for (int i = 0; i < labels->count; i++) {
        if (!heft_is_utf8(labels->items[i])) {
            heft_cli_note("warning: %s, line %d: it is not in UTF-8, and may be shown wrongly",
                          path, i + 1);
            return;
        }
    }
}

static heft_status read_labels(heft_cli *cli, const char *path, heft_words *labels)
{
    char *text;
    size_t size;
    HEFT_TRY(heft_read_text(cli, path, &text, &size));
    if (strlen(text) < size)
        return heft_fail(cli->error, HEFT_BAD_INPUT,
                         "%s: it holds NUL bytes, as UTF-16 does; save it as UTF-8", path);
    const char *suffix = strrchr(path, '.');
    if (!suffix || strcasecmp(suffix, ".json") != 0)
        parse_lines(cli, path, text, labels);
    else if (parse_json(cli, text, labels) != HEFT_OK)
        return heft_within(cli->error, HEFT_BAD_INPUT, "%s", path);
    return HEFT_OK;
}

static heft_status check_count(heft_cli *cli, const char *path, int count, int classes)
{
    if (count != classes)
        return heft_fail(cli->error, HEFT_BAD_INPUT, "%s has %d labels; the model has %d classes",
                         path, count, classes);
    return HEFT_OK;
}

/* A file that nobody asked for may be about something else, so its faults are only warnings. */
static void try_beside_model(heft_cli *cli, const char *name, int classes, heft_words *labels)
{
    const char *path = heft_file_beside_model(cli, name);
    if (!path)
        return;
    heft_words found = {0};
    heft_status status = read_labels(cli, path, &found);
    if (status == HEFT_OK && found.count > 0)
        status = check_count(cli, path, found.count, classes);
    if (status == HEFT_OK)
        *labels = found;
    else
        heft_cli_note("warning: ignoring labels: %s", cli->error->message);
}

heft_status heft_labels_find(heft_cli *cli, int classes, heft_words *labels)
{
    *labels = (heft_words){0};
    const char *path = heft_flag_value(cli, "labels");
    if (path) {
        HEFT_TRY(read_labels(cli, path, labels));
        if (labels->count == 0)
            return heft_fail(cli->error, HEFT_BAD_INPUT,
                             "%s has no labels: one a line, or in JSON a list or id2label", path);
        return check_count(cli, path, labels->count, classes);
    }
    try_beside_model(cli, "labels.txt", classes, labels);
    if (labels->count == 0)
        try_beside_model(cli, "config.json", classes, labels);
    return HEFT_OK;
}
