/* What a model's file says of it. An OrtModelMetadata is a reference to the session. */
#include <string.h>

#include "ort/memory.h"
#include "ort/session.h"

static const heft_onnx *file_of(const OrtModelMetadata *metadata)
{
    return &((const OrtSession *)metadata)->model->onnx;
}

OrtStatus *heft_ort_SessionGetModelMetadata(const OrtSession *session, OrtModelMetadata **metadata)
{
    *metadata = (OrtModelMetadata *)heft_ort_retain_session(session);
    return NULL;
}

void heft_ort_ReleaseModelMetadata(OrtModelMetadata *metadata)
{
    heft_ort_ReleaseSession((OrtSession *)metadata);
}

OrtStatus *heft_ort_ModelMetadataGetProducerName(const OrtModelMetadata *metadata,
                                                 OrtAllocator *allocator, char **text)
{
    return heft_ort_hand_over(allocator, file_of(metadata)->producer_name, text);
}

OrtStatus *heft_ort_ModelMetadataGetGraphName(const OrtModelMetadata *metadata,
                                              OrtAllocator *allocator, char **text)
{
    return heft_ort_hand_over(allocator, file_of(metadata)->graph_name, text);
}

OrtStatus *heft_ort_ModelMetadataGetDomain(const OrtModelMetadata *metadata,
                                           OrtAllocator *allocator, char **text)
{
    return heft_ort_hand_over(allocator, file_of(metadata)->domain, text);
}

OrtStatus *heft_ort_ModelMetadataGetDescription(const OrtModelMetadata *metadata,
                                                OrtAllocator *allocator, char **text)
{
    return heft_ort_hand_over(allocator, file_of(metadata)->description, text);
}

OrtStatus *heft_ort_ModelMetadataGetGraphDescription(const OrtModelMetadata *metadata,
                                                     OrtAllocator *allocator, char **text)
{
    return heft_ort_hand_over(allocator, file_of(metadata)->graph_description, text);
}

OrtStatus *heft_ort_ModelMetadataGetVersion(const OrtModelMetadata *metadata, int64_t *version)
{
    *version = file_of(metadata)->model_version;
    return NULL;
}

/* Of several entries with one key, the last counts. */
OrtStatus *heft_ort_ModelMetadataLookupCustomMetadataMap(const OrtModelMetadata *metadata,
                                                         OrtAllocator *allocator, const char *key,
                                                         char **value)
{
    const heft_onnx *file = file_of(metadata);
    *value = NULL;
    for (int i = file->metadata_count - 1; i >= 0; i--)
        if (strcmp(file->metadata[i].key, key) == 0)
            return heft_ort_hand_over(allocator, file->metadata[i].value, value);
    return NULL;
}

OrtStatus *heft_ort_ModelMetadataGetCustomMetadataMapKeys(const OrtModelMetadata *metadata,
                                                          OrtAllocator *allocator, char ***keys,
                                                          int64_t *count)
{
    const heft_onnx *file = file_of(metadata);
    *count = file->metadata_count;
    *keys = NULL;
    if (*count == 0)
        return NULL;
    char **list = (char **)allocator->Alloc(allocator, (size_t)*count * sizeof *list);
    if (!list)
        return heft_ort_out_of_memory();
    for (int i = 0; i < file->metadata_count; i++) {
        OrtStatus *status = heft_ort_hand_over(allocator, file->metadata[i].key, &list[i]);
        if (!status)
            continue;
        while (i > 0)
            allocator->Free(allocator, list[--i]);
        allocator->Free(allocator, (void *)list);
        return status;
    }
    *keys = list;
    return NULL;
}
