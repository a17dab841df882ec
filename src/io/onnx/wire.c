#include "io/onnx/wire.h"

#include <limits.h>
#include <pb_decode.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are used as the file has them");

/* nanopb gives a callback nothing but the message, so what else it needs lies next to that. */
typedef struct decoding {
    heft_arena *arena;
    heft_span source;
    _Alignas(max_align_t) char message[256];
} decoding;

_Static_assert(sizeof(heft_pb_Tensor) <= sizeof((decoding *)0)->message, "the largest must fit");

/* nanopb passes a lone number in a buffer of its own, which is gone after the callback. */
static bool is_in_source(const decoding *self, heft_span span)
{
    return (uintptr_t)span.bytes - (uintptr_t)self->source.bytes <= self->source.size;
}

static bool add_span(const decoding *self, heft_spans *list, heft_span span)
{
    heft_span *items = heft_arena_grow(self->arena, list->items, (size_t)list->count, sizeof span);
    if (!items || list->count == INT_MAX / 2)
        return false;
    list->items = items;
    items[list->count++] = span;
    return true;
}

static bool add_numbers(const decoding *self, heft_packed_numbers *numbers, heft_span added)
{
    heft_span *packed = &numbers->packed;
    if (!packed->bytes && is_in_source(self, added)) {
        *packed = added;
        return true;
    }
    size_t size = packed->size + added.size;
    if (!packed->bytes || size >= numbers->capacity) {
        numbers->capacity = 2 * size + 16;
        uint8_t *grown = heft_arena_alloc(self->arena, numbers->capacity, 1);
        if (!grown)
            return false;
        packed->bytes = packed->bytes ? memcpy(grown, packed->bytes, packed->size) : grown;
    }
    memcpy((uint8_t *)packed->bytes + packed->size, added.bytes, added.size);
    packed->size = size;
    return true;
}

bool heft_wire_field(pb_istream_t *istream, pb_ostream_t *ostream, const pb_field_t *field)
{
    (void)ostream;
    const decoding *self = (const void *)((char *)field->message - offsetof(decoding, message));
    heft_span span = {istream->state, istream->bytes_left};
    if (!pb_read(istream, NULL, span.size))
        return false;
    if (PB_LTYPE(field->type) != PB_LTYPE_BYTES)
        return add_numbers(self, field->pData, span);
    if (!is_in_source(self, span))
        PB_RETURN_ERROR(istream, "wrong wire type");
    if (PB_HTYPE(field->type) == PB_HTYPE_REPEATED)
        return add_span(self, field->pData, span);
    *(heft_span *)field->pData = span;
    return true;
}

static heft_status damaged(const pb_istream_t *stream, heft_error *error)
{
    return heft_fail(error, HEFT_BAD_MODEL, "the protobuf data is damaged (%s)",
                     PB_GET_ERROR(stream));
}

heft_status heft_wire_decode(heft_span source, const pb_msgdesc_t *fields, void *message,
                             size_t size, heft_arena *arena, heft_error *error)
{
    decoding self = {arena, source};
    pb_istream_t stream = pb_istream_from_buffer(source.bytes, source.size);
    bool decoded = pb_decode_ex(&stream, fields, self.message, PB_DECODE_NOINIT);
    memcpy(message, self.message, size);
    if (arena->failed)
        return heft_out_of_memory(error);
    return decoded ? HEFT_OK : damaged(&stream, error);
}

static bool read_field(pb_istream_t *stream, heft_field *field)
{
    pb_wire_type_t type;
    bool ended;
    if (!pb_decode_tag(stream, &type, &field->tag, &ended))
        return false;
    if (field->tag == 0)
        PB_RETURN_ERROR(stream, "zero tag");
    if (type != PB_WT_STRING)
        return pb_skip_field(stream, type);
    uint32_t size;
    if (!pb_decode_varint32(stream, &size))
        return false;
    field->contents = (heft_span){stream->state, size};
    return pb_read(stream, NULL, size);
}

heft_status heft_wire_next_field(heft_span *message, heft_field *field, heft_error *error)
{
    pb_istream_t stream = pb_istream_from_buffer(message->bytes, message->size);
    *field = (heft_field){0};
    if (!read_field(&stream, field))
        return damaged(&stream, error);
    field->whole = (heft_span){message->bytes, message->size - stream.bytes_left};
    *message = (heft_span){message->bytes + field->whole.size, stream.bytes_left};
    return HEFT_OK;
}

bool heft_wire_is_truncated(heft_span source)
{
    pb_istream_t stream = pb_istream_from_buffer(source.bytes, source.size);
    while (stream.bytes_left > 0) {
        pb_wire_type_t type;
        uint32_t tag;
        bool ended;
        if (!pb_decode_tag(&stream, &type, &tag, &ended))
            return stream.bytes_left == 0;
        if (tag == 0 || (type != PB_WT_VARINT && type != PB_WT_STRING))
            return false;
        if (!pb_skip_field(&stream, type))
            return true;
    }
    return false;
}

int64_t heft_varint_count(heft_packed_numbers numbers)
{
    int64_t count = 0;
    for (size_t i = 0; i < numbers.packed.size; i++)
        count += numbers.packed.bytes[i] < 0x80;
    return count;
}

heft_status heft_read_varints(heft_packed_numbers numbers, size_t width, void *data,
                              heft_error *error)
{
    pb_istream_t stream = pb_istream_from_buffer(numbers.packed.bytes, numbers.packed.size);
    for (char *next = data; stream.bytes_left > 0; next += width) {
        uint64_t number;
        if (!pb_decode_varint(&stream, &number))
            return heft_fail(error, HEFT_BAD_MODEL, "a list of integers is damaged (%s)",
                             PB_GET_ERROR(&stream));
        memcpy(next, &number, width);
    }
    return HEFT_OK;
}

heft_span heft_span_of(const char *text)
{
    return (heft_span){(const uint8_t *)text, strlen(text)};
}

bool heft_span_equal(heft_span a, heft_span b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.bytes, b.bytes, a.size) == 0);
}

bool heft_span_is(heft_span span, const char *text)
{
    return heft_span_equal(span, heft_span_of(text));
}

const char *heft_span_string(heft_arena *arena, heft_span span)
{
    const char *text = heft_arena_string(arena, (const char *)span.bytes, span.size);
    return text ? text : "";
}

heft_status heft_spans_array(heft_arena *arena, heft_spans spans, heft_array *array,
                             heft_error *error)
{
    *array = heft_array_make(HEFT_STRING, 1, &(int64_t){spans.count}, NULL);
    HEFT_TRY(heft_array_allocate(array, arena, error));
    const char **strings = array->data;
    for (int i = 0; i < spans.count; i++)
        strings[i] = heft_span_string(arena, spans.items[i]);
    return arena->failed ? heft_out_of_memory(error) : HEFT_OK;
}
