#include "ort/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct OrtStatus {
    OrtErrorCode code;
    const char *message; /* lies after it */
};

OrtStatus heft_ort_no_memory = {ORT_FAIL, "out of memory"};

/* Where ONNX Runtime has several codes for one of heft's, this is the commonest. */
static const OrtErrorCode codes[] = {
    [HEFT_OK] = ORT_OK,
    [HEFT_BAD_ARGUMENT] = ORT_INVALID_ARGUMENT,
    [HEFT_BAD_MODEL] = ORT_INVALID_PROTOBUF,
    [HEFT_BAD_INPUT] = ORT_INVALID_ARGUMENT,
    [HEFT_UNSUPPORTED] = ORT_NOT_IMPLEMENTED,
    [HEFT_IO_ERROR] = ORT_NO_SUCHFILE,
    [HEFT_OUT_OF_MEMORY] = ORT_FAIL,
    [HEFT_CANCELLED] = ORT_FAIL,
    [HEFT_DEVICE_ERROR] = ORT_EP_FAIL,
};

OrtStatus *heft_ort_CreateStatus(OrtErrorCode code, const char *message)
{
    const size_t size = strlen(message ? message : "") + 1;
    OrtStatus *status = heft_alloc(1, sizeof *status + size);
    if (!status)
        return &heft_ort_no_memory;
    *status = (OrtStatus){code, memcpy(status + 1, message ? message : "", size)};
    return status;
}

OrtErrorCode heft_ort_GetErrorCode(const OrtStatus *status)
{
    return status ? status->code : ORT_OK;
}

const char *heft_ort_GetErrorMessage(const OrtStatus *status)
{
    return status ? status->message : "";
}

void heft_ort_ReleaseStatus(OrtStatus *status)
{
    if (status != &heft_ort_no_memory)
        heft_free(status);
}

OrtStatus *heft_ort_fail(OrtErrorCode code, const char *format, ...)
{
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    heft_error escaped;
    heft_error_set(&escaped, HEFT_BAD_ARGUMENT, "%s", message);
    return heft_ort_CreateStatus(code, escaped.message);
}

OrtStatus *heft_ort_failure(heft_status status, const heft_error *error)
{
    return heft_ort_CreateStatus(codes[status], error->message);
}

heft_status heft_ort_check(OrtStatus *status, heft_error *error)
{
    if (!status)
        return HEFT_OK;
    heft_status own = status == &heft_ort_no_memory ? HEFT_OUT_OF_MEMORY : HEFT_BAD_INPUT;
    for (heft_status each = HEFT_DEVICE_ERROR; each > HEFT_OK; each--)
        if (codes[each] == status->code && status->code != ORT_FAIL)
            own = each;
    heft_error_repeat(error, own, status->message);
    heft_ort_ReleaseStatus(status);
    return own;
}

OrtStatus *heft_ort_check_index(size_t index, size_t count, const char *things)
{
    if (index < count)
        return NULL;
    return heft_ort_fail(ORT_INVALID_ARGUMENT, "the index is %zu, and there are %zu %s", index,
                         count, things);
}

OrtStatus *heft_ort_fill(const void *items, size_t item_count, size_t item_size, void *buffer,
                         size_t *count)
{
    const size_t room = *count;
    *count = item_count;
    if (buffer && room < item_count)
        return heft_ort_fail(ORT_INVALID_ARGUMENT,
                             "the buffer has room for %zu, and %zu are needed", room, item_count);
    if (buffer && item_count > 0)
        memcpy(buffer, items, item_count * item_size);
    return NULL;
}

OrtStatus *heft_ort_fill_text(const char *text, char *buffer, size_t *size)
{
    return heft_ort_fill(text, strlen(text) + 1, 1, buffer, size);
}

OrtStatus *heft_ort_set_text(char **field, const char *text)
{
    char *copy = text ? heft_strdup(text) : NULL;
    if (text && !copy)
        return &heft_ort_no_memory;
    heft_free(*field);
    *field = copy;
    return NULL;
}
