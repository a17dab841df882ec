/* Tensors of strings. heft's end at their first NUL. */
#include <string.h>

#include "ort/value.h"

static OrtStatus *expect_strings(const OrtValue *value)
{
    if (value->type == HEFT_STRING)
        return NULL;
    return heft_ort_fail(ORT_INVALID_ARGUMENT, "the value is not a tensor of strings");
}

static OrtStatus *expect_string_at(const OrtValue *value, size_t index)
{
    HEFT_ORT_TRY(expect_strings(value));
    return heft_ort_check_index(index, (size_t)heft_ort_count(value), "strings");
}

OrtStatus *heft_ort_FillStringTensorElement(OrtValue *value, const char *string, size_t index)
{
    HEFT_ORT_TRY(expect_string_at(value, index));
    return heft_ort_set_text((char **)value->data + index, string);
}

OrtStatus *heft_ort_FillStringTensor(OrtValue *value, const char *const *strings, size_t count)
{
    HEFT_ORT_TRY(expect_strings(value));
    if (count != (size_t)heft_ort_count(value))
        return heft_ort_fail(ORT_INVALID_ARGUMENT, "there are %zu strings, and the tensor has %zu",
                             count, (size_t)heft_ort_count(value));
    for (size_t i = 0; i < count; i++)
        HEFT_ORT_TRY(heft_ort_set_text((char **)value->data + i, strings[i]));
    return NULL;
}

OrtStatus *heft_ort_GetResizedStringTensorElementBuffer(OrtValue *value, size_t index,
                                                        size_t length, char **buffer)
{
    HEFT_ORT_TRY(expect_string_at(value, index));
    char *resized = length < SIZE_MAX ? heft_alloc(length + 1, 1) : NULL;
    if (!resized)
        return heft_ort_out_of_memory();
    const char *old = heft_ort_string_at(value, (int64_t)index);
    memcpy(resized, old, strnlen(old, length));
    heft_free(((char **)value->data)[index]);
    *buffer = ((char **)value->data)[index] = resized;
    return NULL;
}

OrtStatus *heft_ort_GetStringTensorElementLength(const OrtValue *value, size_t index,
                                                 size_t *length)
{
    HEFT_ORT_TRY(expect_string_at(value, index));
    *length = strlen(heft_ort_string_at(value, (int64_t)index));
    return NULL;
}

OrtStatus *heft_ort_GetStringTensorElement(const OrtValue *value, size_t room, size_t index,
                                           void *buffer)
{
    HEFT_ORT_TRY(expect_string_at(value, index));
    const char *string = heft_ort_string_at(value, (int64_t)index);
    return heft_ort_fill(string, strlen(string), 1, buffer, &room);
}

OrtStatus *heft_ort_GetStringTensorDataLength(const OrtValue *value, size_t *length)
{
    HEFT_ORT_TRY(expect_strings(value));
    *length = 0;
    for (int64_t i = 0, count = heft_ort_count(value); i < count; i++)
        *length += strlen(heft_ort_string_at(value, i));
    return NULL;
}

OrtStatus *heft_ort_GetStringTensorContent(const OrtValue *value, void *buffer, size_t room,
                                           size_t *offsets, size_t count)
{
    size_t needed = 0;
    HEFT_ORT_TRY(heft_ort_GetStringTensorDataLength(value, &needed));
    if (count != (size_t)heft_ort_count(value) || room < needed)
        return heft_ort_fail(ORT_FAIL, "expected room for %zu bytes, and %zu offsets", needed,
                             (size_t)heft_ort_count(value));
    for (size_t i = 0, at = 0; i < count; i++) {
        const char *string = heft_ort_string_at(value, (int64_t)i);
        const size_t length = strlen(string);
        offsets[i] = at;
        if (length > 0)
            memcpy((char *)buffer + at, string, length);
        at += length;
    }
    return NULL;
}
