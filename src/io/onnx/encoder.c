#include "io/onnx/encoder.h"

#include <pb.h>

enum {
    LONGEST_VARINT = 10
};

static uint8_t *put_varint(uint8_t *to, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *to++ = (uint8_t)(number | 0x80);
    *to++ = (uint8_t)number;
    return to;
}

/* A field's tag, and then its value or its length. */
static heft_span make_header(heft_arena *arena, uint32_t tag, pb_wire_type_t type, uint64_t number)
{
    uint8_t *start = heft_arena_alloc(arena, 2, LONGEST_VARINT);
    if (!start)
        return (heft_span){NULL};
    uint8_t *end = put_varint(start, (uint64_t)tag << 3 | type);
    end = put_varint(end, number);
    return (heft_span){start, (size_t)(end - start)};
}

static void append(heft_encoder *self, heft_span bytes)
{
    heft_span *spans = heft_arena_grow(self->arena, self->spans, self->count, sizeof bytes);
    if (!spans)
        return;
    self->spans = spans;
    spans[self->count++] = bytes;
}

void heft_encode_raw(heft_encoder *self, heft_span bytes)
{
    /* Most fields follow one another as they did in the source. */
    heft_span *last = self->count > 0 ? &self->spans[self->count - 1] : NULL;
    if (last && last->bytes && last->bytes + last->size == bytes.bytes)
        last->size += bytes.size;
    else if (bytes.size > 0)
        append(self, bytes);
    self->size += bytes.size;
}

void heft_encode_bytes(heft_encoder *self, uint32_t tag, heft_span bytes)
{
    heft_encode_raw(self, make_header(self->arena, tag, PB_WT_STRING, bytes.size));
    heft_encode_raw(self, bytes);
}

void heft_encode_number(heft_encoder *self, uint32_t tag, uint64_t number)
{
    heft_encode_raw(self, make_header(self->arena, tag, PB_WT_VARINT, number));
}

heft_nested_message heft_begin_message(heft_encoder *self, uint32_t tag)
{
    heft_nested_message message = {tag, self->count, self->size};
    append(self, (heft_span){NULL});
    return message;
}

void heft_end_message(heft_encoder *self, heft_nested_message message)
{
    if (self->arena->failed)
        return;
    size_t length = self->size - message.offset;
    heft_span header = make_header(self->arena, message.tag, PB_WT_STRING, length);
    self->spans[message.header] = header;
    self->size += header.size;
}

void heft_encoder_write(const heft_encoder *self, FILE *stream)
{
    for (size_t i = 0; i < self->count && !ferror(stream); i++)
        fwrite(self->spans[i].bytes, 1, self->spans[i].size, stream);
}
