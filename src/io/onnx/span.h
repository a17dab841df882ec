/* What the variable-length fields of onnx.proto decode to. */
#ifndef HEFT_IO_ONNX_SPAN_H
#define HEFT_IO_ONNX_SPAN_H

#include <stddef.h>
#include <stdint.h>

/* A string or an undecoded message, in the file. `bytes` is NULL if the field is absent. */
typedef struct heft_span {
    const uint8_t *bytes;
    size_t size;
} heft_span;

typedef struct heft_spans {
    heft_span *items;
    int count;
} heft_spans;

/* Repeated numbers in packed form, however the file wrote them. */
typedef struct heft_packed_numbers {
    heft_span packed;
    size_t capacity; /* 0 while they lie in the file */
} heft_packed_numbers;

#endif
