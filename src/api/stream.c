/* Passes through pipelines. */
#include "pipeline/stream/stream.h"

#include "api/boundary.h"
#include "base/json.h"

heft_status heft_stream_open(const heft_pipeline *pipeline, const heft_model *model,
                             const heft_options *options, heft_stream **stream, heft_error *error)
{
    if (!pipeline || !stream)
        return heft_null_argument(__func__, error);
    heft_error cause;
    return heft_report(heft_stream_open_with(pipeline, model, NULL, options, stream, &cause),
                       &cause, error);
}

void heft_stream_close(heft_stream *stream)
{
    heft_stream_free(stream);
}

heft_status heft_stream_next(heft_stream *stream, const heft_item **item, heft_error *error)
{
    if (!stream || !item)
        return heft_null_argument(__func__, error);
    return heft_report(heft_stream_advance(stream, item), &stream->failure, error);
}

heft_status heft_stream_explain(heft_stream *stream, const char **json, heft_error *error)
{
    if (!stream || !json)
        return heft_null_argument(__func__, error);
    json_t *root = heft_stream_explain_json(stream);
    heft_free(stream->json);
    *json = stream->json = root ? json_dumps(root, JSON_COMPACT) : NULL;
    json_decref(root);
    heft_error cause;
    return *json ? HEFT_OK : heft_report(heft_out_of_memory(&cause), &cause, error);
}

heft_status heft_stream_save(const heft_stream *stream, const char *path, heft_error *error)
{
    if (!stream || !path)
        return heft_null_argument(__func__, error);
    json_t *root = NULL;
    heft_error cause;
    heft_status status = heft_stream_to_json(stream, &root, &cause);
    if (status == HEFT_OK)
        status = heft_json_write(root, path, &cause);
    json_decref(root);
    return heft_report(status, &cause, error);
}
