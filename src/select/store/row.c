#include "select/store/row.h"

#include <ctype.h>
#include <string.h>

#include "base/phrase.h"
#include "base/utf8.h"
#include "select/store/upgrade.h"

const heft_row_schema heft_row_schemas[HEFT_ROW_KINDS] = {
    {"measurement",
     HEFT_MEASUREMENT_FIELDS,
     {"operator", "shapes", "hardware", "isa", "threads", "engine", "engine_version", "kernel",
      "kernel_version", "tuning", "layouts", "nanoseconds", "operations", "failure"}},
    {"winner",
     HEFT_WINNER_FIELDS,
     {"graph", "shapes", "hardware", "isa", "threads", "options", "nanoseconds", "choices"}},
};

bool heft_row_holds_plan(const heft_row *row)
{
    return row->kind == HEFT_WINNER && !strchr(row->fields[HEFT_FIELD_SUBJECT], ' ');
}

bool heft_rows_agree(const heft_row *a, const heft_row *b, int last_field)
{
    for (int i = last_field; i >= 0; i--)
        if (strcmp(a->fields[i], b->fields[i]) != 0)
            return false;
    return true;
}

heft_status heft_rows_add(heft_rows *rows, const heft_row *row, heft_arena *arena,
                          heft_error *error)
{
    heft_row copy = {row->kind};
    for (int i = 0; i < heft_row_schemas[row->kind].field_count; i++) {
        const char *field = row->fields[i];
        char *text = field ? heft_arena_string(arena, field, strlen(field)) : NULL;
        if (!text)
            return heft_out_of_memory(error);
        for (char *byte = text; *byte; byte++)
            if ((unsigned char)*byte < ' ')
                *byte = ' ';
        copy.fields[i] = text;
    }
    HEFT_TRY(heft_row_upgrade(&copy, arena, error));
    heft_row *items = heft_arena_grow(arena, rows->items, rows->count, sizeof copy);
    if (!items)
        return heft_out_of_memory(error);
    rows->items = items;
    items[rows->count++] = copy;
    return HEFT_OK;
}

static bool is_numeric(heft_row_kind kind, int field)
{
    if (kind == HEFT_WINNER)
        return field == HEFT_FIELD_THREADS || field == HEFT_FIELD_PLAN_NANOSECONDS;
    return field == HEFT_FIELD_THREADS || field == HEFT_FIELD_KERNEL_VERSION ||
           field == HEFT_FIELD_NANOSECONDS || field == HEFT_FIELD_OPERATIONS;
}

static heft_status split_fields(char *rest, heft_row *row, heft_error *error)
{
    const heft_row_schema *schema = &heft_row_schemas[row->kind];
    for (int i = 0; i < schema->field_count; i++) {
        /* Editors strip the tab before an empty last field. */
        const char *field = rest ? strsep(&rest, "\t") : "";
        size_t digits = strspn(field, "0123456789");
        if (is_numeric(row->kind, i) && (digits == 0 || digits > 18 || field[digits] != '\0'))
            return heft_fail(error, HEFT_BAD_INPUT, "%s is '%s'; expected a whole number",
                             schema->fields[i], field);
        row->fields[i] = field;
    }
    if (rest)
        return heft_fail(error, HEFT_BAD_INPUT, "a %s has only %d fields", schema->name,
                         schema->field_count);
    return HEFT_OK;
}

heft_status heft_rows_parse_line(const char *line, size_t length, heft_arena *arena,
                                 heft_rows *rows, heft_error *error)
{
    char *rest = heft_arena_string(arena, line, length);
    if (!rest)
        return heft_out_of_memory(error);
    const char *kind = strsep(&rest, "\t");
    heft_row row = {HEFT_MEASUREMENT};
    while (row.kind < HEFT_ROW_KINDS && strcmp(kind, heft_row_schemas[row.kind].name) != 0)
        row.kind++;
    if (row.kind == HEFT_ROW_KINDS)
        return heft_fail(error, HEFT_BAD_INPUT, "expected 'measurement' or 'winner', and a tab");
    HEFT_TRY(split_fields(rest, &row, error));
    return heft_rows_add(rows, &row, arena, error);
}

static bool starts_with(const char *text, size_t size, const char *start)
{
    return size >= strlen(start) && memcmp(text, start, strlen(start)) == 0;
}

static heft_status check_heading(const char *line, size_t length, heft_error *error)
{
    static const char *const known[] = {"heft measurements 1", HEFT_ROWS_HEADING};
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (length == strlen(known[i]) && starts_with(line, length, known[i]))
            return HEFT_OK;
    size_t end = length;
    while (end > 0 && isdigit((uint8_t)line[end - 1]))
        end--;
    static const char title[] = "heft measurements ";
    if (end == strlen(title) && end < length && starts_with(line, length, title))
        return heft_fail(error, HEFT_UNSUPPORTED, "a newer heft wrote this; expected version %d",
                         HEFT_STORE_VERSION);
    return heft_fail(
        error, HEFT_BAD_INPUT,
        "this is not what `heft cache export` writes: expected '%s', in UTF-8, alone on a line",
        HEFT_ROWS_HEADING);
}

heft_status heft_rows_parse(const char *text, size_t size, heft_arena *arena, heft_rows *rows,
                            heft_error *error)
{
    HEFT_TRY(heft_utf8_skip_mark(&text, &size, error));
    size_t at = 0;
    for (int number = 1; at < size || number == 1; number++) {
        const char *line = text + at;
        const char *newline = memchr(line, '\n', size - at);
        size_t length = newline ? (size_t)(newline - line) : size - at;
        at += length + 1;
        length -= length > 0 && line[length - 1] == '\r';

        heft_status status = HEFT_OK;
        if (number == 1)
            status = check_heading(line, length, error);
        else if (length > 0 && line[0] != '#')
            status = heft_rows_parse_line(line, length, arena, rows, error);
        if (status != HEFT_OK)
            return heft_within(error, status, "line %d", number);
    }
    return HEFT_OK;
}

const char *heft_row_format(const heft_row *row, heft_arena *arena)
{
    heft_phrase line = {arena};
    heft_phrase_add(&line, "%s", heft_row_schemas[row->kind].name);
    for (int i = 0; i < heft_row_schemas[row->kind].field_count; i++)
        heft_phrase_add(&line, "\t%s", row->fields[i]);
    return heft_phrase_text(&line);
}
