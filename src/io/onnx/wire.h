/* Decodes protocol buffers, one level of nesting at a time. */
#ifndef HEFT_IO_ONNX_WIRE_H
#define HEFT_IO_ONNX_WIRE_H

#include "graph/array.h"
#include "onnx.pb.h"

/* Fills a message of onnx.proto, whose lists go in `arena`. */
heft_status heft_wire_decode(heft_span source, const pb_msgdesc_t *fields, void *message,
                             size_t size, heft_arena *arena, heft_error *error);

typedef struct heft_field {
    uint32_t tag;
    heft_span whole;    /* as it is encoded */
    heft_span contents; /* of a string or a message; otherwise absent */
} heft_field;

/* Takes the first field off a message, whether or not onnx.proto has it. */
heft_status heft_wire_next_field(heft_span *message, heft_field *field, heft_error *error);

/* Whether the bytes are well-formed fields, the last of which is cut short. */
bool heft_wire_is_truncated(heft_span source);

int64_t heft_varint_count(heft_packed_numbers numbers);

/* Stores the low `width` bytes of each number. */
heft_status heft_read_varints(heft_packed_numbers numbers, size_t width, void *data,
                              heft_error *error);

heft_span heft_span_of(const char *text);
bool heft_span_equal(heft_span a, heft_span b);
bool heft_span_is(heft_span span, const char *text);

/* A terminated copy, or "" if the arena has failed. */
const char *heft_span_string(heft_arena *arena, heft_span span);

/* A list of strings, as an array of rank 1. */
heft_status heft_spans_array(heft_arena *arena, heft_spans spans, heft_array *array,
                             heft_error *error);

#endif
