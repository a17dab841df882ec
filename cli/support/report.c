#include "support/report.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/escape.h"
#include "base/utf8.h"

json_t *heft_report_text(const char *text)
{
    if (!text)
        return json_null();
    /* A bad byte grows to three. */
    char *valid = heft_cli_need(heft_alloc(strlen(text) + 1, 3));
    for (char *end = valid; *text;)
        end = heft_utf8_write(end, heft_utf8_read(&text));
    json_t *string = json_string(valid);
    heft_free(valid);
    return string;
}

json_t *heft_report_number(double number)
{
    return isfinite(number) ? json_real(number) : json_null();
}

json_t *heft_report_shape(const heft_array *array)
{
    json_t *shape = json_array();
    for (int axis = 0; axis < array->rank; axis++)
        json_array_append_new(shape, json_integer(array->dims[axis]));
    return shape;
}

void heft_report_write_text(FILE *stream, const char *text, size_t length)
{
    const char *unwritten = text;
    const char *end = text + length;
    while (text < end) {
        const char *character = text;
        uint32_t code = heft_utf8_read(&text);
        if (code == '\n' || !heft_is_control(code))
            continue;
        fwrite(unwritten, 1, (size_t)(character - unwritten), stream);
        fprintf(stream, "\\u%04x", code);
        unwritten = text;
    }
    fwrite(unwritten, 1, (size_t)(end - unwritten), stream);
}

/* Jansson hands over whole characters. */
static int write_piece(const char *text, size_t length, void *stream)
{
    heft_report_write_text(stream, text, length);
    return 0;
}

void heft_report_write(FILE *stream, const json_t *json, size_t flags)
{
    json_dump_callback(json, write_piece, stream, flags);
    fputc('\n', stream);
}

void heft_report_print(json_t *report)
{
    heft_report_write(stdout, report, 0);
    json_decref(report);
}

const char *heft_member_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

double heft_member_number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

const char *heft_plural(size_t count)
{
    return count == 1 ? "" : "s";
}

heft_text heft_duration_text(double microseconds)
{
    heft_text result;
    if (microseconds < 1e3)
        snprintf(result.text, sizeof result.text, "%.1f us", microseconds);
    else if (microseconds < 1e6)
        snprintf(result.text, sizeof result.text, "%.2f ms", microseconds / 1e3);
    else
        snprintf(result.text, sizeof result.text, "%.2f s", microseconds / 1e6);
    return result;
}
