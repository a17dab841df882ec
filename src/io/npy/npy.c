#include "io/npy/npy.h"

#include <inttypes.h>
#include <string.h>

#include "base/numbers/arith.h"
#include "base/numbers/text.h"
#include "base/utf8.h"

#define MAGIC "\x93NUMPY"
#define NATIVE_ORDER (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? '>' : '<')

enum {
    MAGIC_SIZE = sizeof MAGIC - 1,
    LENGTH_OFFSET = MAGIC_SIZE + 2, /* after the major and minor version */
    DATA_ALIGNMENT = 64
};

/* NumPy writes a numeric type as its kind and its size, as in f4. The kind S is for
 * bytes, and U for UTF-32. */
static const struct {
    heft_type type;
    char kind;
} kinds[] = {
    {HEFT_BOOL, 'b'},      {HEFT_INT8, 'i'},       {HEFT_INT16, 'i'},   {HEFT_INT32, 'i'},
    {HEFT_INT64, 'i'},     {HEFT_UINT8, 'u'},      {HEFT_UINT16, 'u'},  {HEFT_UINT32, 'u'},
    {HEFT_UINT64, 'u'},    {HEFT_FLOAT16, 'f'},    {HEFT_FLOAT32, 'f'}, {HEFT_FLOAT64, 'f'},
    {HEFT_COMPLEX64, 'c'}, {HEFT_COMPLEX128, 'c'},
};

/* ---- Reading ---- */

bool heft_is_npy(const uint8_t *bytes, size_t size)
{
    return size >= MAGIC_SIZE && memcmp(bytes, MAGIC, MAGIC_SIZE) == 0;
}

/* The header is a Python dict. This finds where a key's value starts, or gives "". */
static const char *find_value(const char *text, const char *key)
{
    const char *found = strstr(text, key);
    return found ? found + strlen(key) + strspn(found + strlen(key), "'\": ") : "";
}

static heft_status parse_type(const char *text, heft_npy_header *result, heft_error *error)
{
    bool has_kind = text[0] && strchr("<>|=", text[0]) && text[1];
    const char *rest = has_kind ? text + 2 : "";
    int64_t size;
    bool has_size = heft_scan_digits(&rest, &size);
    if (has_size && size <= INT32_MAX) {
        result->kind = text[1];
        result->swapped = strchr("<>", text[0]) && text[0] != NATIVE_ORDER;
        result->item_size = (size_t)(result->kind == 'U' ? 4 * size : size);
    }
    if (size > 0 && (result->kind == 'S' || result->kind == 'U'))
        result->array.type = HEFT_STRING;
    for (int i = 0; i < HEFT_COUNT(kinds); i++)
        if (kinds[i].kind == result->kind && heft_type_size(kinds[i].type) == (size_t)size)
            result->array.type = kinds[i].type;
    if (result->array.type == HEFT_NO_TYPE)
        return heft_fail(error, HEFT_BAD_INPUT,
                         "the array's type is '%.*s'; expected numbers, bools or strings, and no "
                         "objects or records",
                         (int)strcspn(text, "'\""), text);
    return HEFT_OK;
}

static heft_status parse_shape(const char *text, heft_array *array, heft_error *error)
{
    if (*text != '(')
        return heft_fail(error, HEFT_BAD_INPUT, "the .npy header has no shape");
    for (text += 1 + strspn(text + 1, " "); *text != ')';) {
        int64_t length;
        if (!heft_scan_digits(&text, &length))
            return heft_fail(error, HEFT_BAD_INPUT, "the .npy header has a malformed shape");
        if (array->rank == HEFT_MAX_RANK)
            return heft_fail(error, HEFT_BAD_INPUT, "the array has more than %d axes",
                             HEFT_MAX_RANK);
        array->dims[array->rank++] = length;
        text += strspn(text, "L, "); /* Python 2 wrote an L after a long integer */
    }
    return heft_check_shape(array, error);
}

/* Gives the header as a string, and the offset of the data. */
static heft_status read_header_text(const uint8_t *bytes, size_t size, heft_arena *arena,
                                    const char **text, size_t *end, heft_error *error)
{
    if (size < LENGTH_OFFSET + 4)
        return heft_fail(error, HEFT_BAD_INPUT, "the .npy header is truncated");
    int version = bytes[MAGIC_SIZE];
    if (version < 1 || version > 3)
        return heft_fail(error, HEFT_BAD_INPUT, ".npy version %d; expected 1, 2 or 3", version);
    size_t start = LENGTH_OFFSET + (version == 1 ? 2 : 4);
    size_t length = 0;
    for (size_t i = start; i > LENGTH_OFFSET; i--)
        length = length << 8 | bytes[i - 1];
    if (length > size - start)
        return heft_fail(error, HEFT_BAD_INPUT, "the .npy header is truncated");
    *text = heft_arena_string(arena, (const char *)bytes + start, length);
    *end = start + length;
    return *text ? HEFT_OK : heft_out_of_memory(error);
}

static void swap_bytes(const heft_npy_header *format, uint8_t *data, size_t size)
{
    size_t unit = format->kind == 'U' ? 4 : format->item_size / (format->kind == 'c' ? 2 : 1);
    for (uint8_t *word = data; word < data + size; word += unit) {
        for (size_t low = 0, high = unit - 1; low < high; low++, high--) {
            uint8_t byte = word[low];
            word[low] = word[high];
            word[high] = byte;
        }
    }
}

/* Replaces the fixed-width items that the array holds with pointers to strings. */
static heft_status convert_strings(const heft_npy_header *format, heft_arena *arena,
                                   heft_array *array, heft_error *error)
{
    size_t count = (size_t)heft_array_count(array);
    size_t size = format->item_size;
    char **strings = heft_arena_alloc(arena, count, sizeof *strings);
    char *text = heft_arena_alloc(arena, count, size + 1);
    if (!strings || !text)
        return heft_out_of_memory(error);
    for (size_t i = 0; i < count; i++) {
        const void *item = (const char *)array->data + i * size;
        char *end = strings[i] = text + i * (size + 1);
        if (format->kind == 'S')
            memcpy(end, item, size);
        for (size_t j = 0; format->kind == 'U' && j < size / 4; j++)
            end = heft_utf8_write(end, ((const uint32_t *)item)[j]);
        for (size_t j = strlen(strings[i]); j < size; j++)
            if (strings[i][j])
                return heft_fail(error, HEFT_BAD_INPUT, "string %zu holds a NUL character", i);
    }
    array->data = (void *)strings;
    return HEFT_OK;
}

static heft_status convert(const heft_npy_header *format, heft_arena *arena, heft_array *array,
                           heft_error *error)
{
    size_t size = (size_t)heft_array_count(array) * format->item_size;
    const void *stored = array->data;
    array->data = heft_arena_data(arena, size);
    if (!array->data)
        return heft_out_of_memory(error);
    memcpy(array->data, stored, size);
    if (format->swapped && format->kind != 'S')
        swap_bytes(format, array->data, size);
    return array->type == HEFT_STRING ? convert_strings(format, arena, array, error) : HEFT_OK;
}

heft_status heft_npy_read_header(const uint8_t *bytes, size_t size, size_t file_size,
                                 heft_arena *arena, heft_npy_header *header, heft_error *error)
{
    if (!heft_is_npy(bytes, size))
        return heft_fail(error, HEFT_BAD_INPUT, "it is not a .npy file");
    const char *text;
    size_t start;
    HEFT_TRY(read_header_text(bytes, size, arena, &text, &start, error));
    *header = (heft_npy_header){.fortran_order = *find_value(text, "fortran_order") == 'T',
                                .data_offset = start};
    HEFT_TRY(parse_type(find_value(text, "descr"), header, error));
    HEFT_TRY(parse_shape(find_value(text, "shape"), &header->array, error));

    size_t count = (size_t)heft_array_count(&header->array);
    size_t present = (file_size - start) / header->item_size;
    if (count > present)
        return heft_fail(error, HEFT_BAD_INPUT,
                         "the file is truncated: it has %zu of the %zu elements of shape %s",
                         present, count, heft_shape_text(&header->array).text);
    return HEFT_OK;
}

heft_status heft_npy_view(const heft_npy_header *header, const void *data, heft_arena *arena,
                          heft_array *array, heft_error *error)
{
    *array = header->array;
    heft_make_dense(array);
    array->data = (void *)data;
    if (header->swapped || array->type == HEFT_STRING)
        HEFT_TRY(convert(header, arena, array, error));
    for (int axis = 0; header->fortran_order && axis < array->rank; axis++)
        array->strides[axis] = heft_dims_product(array, 0, axis);
    return HEFT_OK;
}

heft_status heft_npy_read(const uint8_t *bytes, size_t size, heft_arena *arena, heft_array *array,
                          heft_error *error)
{
    heft_npy_header header;
    heft_array view;
    HEFT_TRY(heft_npy_read_header(bytes, size, size, arena, &header, error));
    HEFT_TRY(heft_npy_view(&header, bytes + header.data_offset, arena, &view, error));
    return heft_array_clone(&view, arena, array, error);
}

/* ---- Writing ---- */

static void write_header(FILE *stream, const heft_array *array, char kind, size_t size,
                         int least_bytes)
{
    char text[128 + sizeof(heft_text)];
    int length = sprintf(text, "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (",
                         NATIVE_ORDER, kind, size);
    for (int axis = 0; axis < array->rank; axis++)
        length += sprintf(text + length, "%" PRId64 ", ", array->dims[axis]);
    length += sprintf(text + length, ")}");

    int start = LENGTH_OFFSET + 2;
    int padded =
        (int)heft_round_up(heft_max(start + length + 1, least_bytes), DATA_ALIGNMENT) - start;
    fprintf(stream, MAGIC "%c%c%c%c%-*s\n", 1, 0, padded & 0xff, padded >> 8, padded - 1, text);
}

static size_t count_characters(const char *text)
{
    size_t count = 0;
    for (; *text; count++)
        heft_utf8_read(&text);
    return count;
}

static void write_strings(FILE *stream, const heft_array *array)
{
    const char *const *strings = array->data;
    int64_t count = heft_array_count(array);
    int64_t width = 1;
    for (int64_t i = 0; i < count; i++)
        width = heft_max(width, (int64_t)count_characters(strings[i]));
    write_header(stream, array, 'U', (size_t)width, 0);
    for (int64_t i = 0; i < count; i++) {
        const char *text = strings[i];
        for (int64_t j = 0; j < width; j++) {
            uint32_t code = *text ? heft_utf8_read(&text) : 0;
            fwrite(&code, sizeof code, 1, stream);
        }
    }
}

/* 0 for a type that NumPy lacks. */
static char kind_of(heft_type type)
{
    for (int i = 0; i < HEFT_COUNT(kinds); i++)
        if (kinds[i].type == type)
            return kinds[i].kind;
    return 0;
}

static heft_type stored_type(heft_type type)
{
    if (kind_of(type))
        return type;
    if (heft_type_is(type, HEFT_FLOATS))
        return HEFT_FLOAT32;
    return heft_type_is(type, HEFT_SIGNED) ? HEFT_INT8 : HEFT_UINT8;
}

void heft_npy_write_header(FILE *stream, const heft_array *array, int least_bytes)
{
    heft_type type = stored_type(array->type);
    write_header(stream, array, kind_of(type), heft_type_size(type), least_bytes);
}

void heft_npy_write_numbers(FILE *stream, const heft_array *array)
{
    heft_type type = stored_type(array->type);
    int64_t count = heft_array_count(array);
    if (type == array->type && count > 0)
        fwrite(array->data, 1, heft_array_bytes(array), stream);
    for (int64_t i = 0; type != array->type && i < count; i++) {
        if (type == HEFT_FLOAT32)
            fwrite(&(float){(float)heft_get(array, i)}, sizeof(float), 1, stream);
        else
            fputc((int)heft_get_int(array, i), stream);
    }
}

void heft_npy_write(FILE *stream, const heft_array *array)
{
    if (array->type == HEFT_STRING) {
        write_strings(stream, array);
    } else {
        heft_npy_write_header(stream, array, 0);
        heft_npy_write_numbers(stream, array);
    }
}
