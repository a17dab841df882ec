/* Encodes protocol buffers as a list of spans, so that weights are not copied on the way to a file.
 * Running out of memory is left in the arena, to be checked before the list is written. */
#ifndef HEFT_IO_ONNX_ENCODER_H
#define HEFT_IO_ONNX_ENCODER_H

#include <stdio.h>

#include "base/memory/arena.h"
#include "io/onnx/span.h"

/* Empty when zeroed, apart from `arena`. */
typedef struct heft_encoder {
    heft_arena *arena;
    heft_span *spans;
    size_t count;
    size_t size; /* of them all */
} heft_encoder;

/* These borrow the bytes. The first adds them as they are. */
void heft_encode_raw(heft_encoder *self, heft_span bytes);
void heft_encode_bytes(heft_encoder *self, uint32_t tag, heft_span bytes);

void heft_encode_number(heft_encoder *self, uint32_t tag, uint64_t number);

/* Where a nested message began. Its length is filled in when it ends. */
typedef struct heft_nested_message {
    uint32_t tag;
    size_t header; /* among the spans */
    size_t offset;
} heft_nested_message;

heft_nested_message heft_begin_message(heft_encoder *self, uint32_t tag);
void heft_end_message(heft_encoder *self, heft_nested_message message);

/* Errors are left in the stream. */
void heft_encoder_write(const heft_encoder *self, FILE *stream);

#endif
