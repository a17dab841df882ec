#include "pipeline/stream/stream.h"

#include <unistd.h>

#include "pipeline/saved.h"
#include "session/tensors.h"

static size_t output_count(const heft_stream *self)
{
    return self->feeder.model ? heft_output_count(self->feeder.model) : 0;
}

static heft_status open_stream(heft_stream *self, const heft_options *options, heft_error *error)
{
    const heft_model *model = self->feeder.model;
    const heft_pipeline *pipeline = self->flow.pipeline;
    heft_settings settings = model ? model->settings : (heft_settings){0};
    if (model)
        HEFT_TRY(heft_feeder_open(&self->feeder, error));
    else
        HEFT_TRY(heft_settings_resolve(options, &self->arena, &settings, error));
    HEFT_TRY(heft_find_tails(pipeline, model ? &self->feeder.fed : NULL,
                             (heft_offload)settings.offload, &self->arena, &self->offloading,
                             error));

    size_t most = HEFT_MAX_COLUMNS + output_count(self);
    self->item.names = self->names = heft_arena_alloc(&self->arena, most, sizeof *self->names);
    self->item.columns = self->columns = heft_arena_alloc(&self->arena, most, sizeof(heft_tensor));
    if (self->arena.failed)
        return heft_out_of_memory(error);
    self->flow.threads = settings.threads;
    HEFT_TRY(heft_flow_open(&self->flow, error));
    return model ? heft_feeder_join(&self->feeder, error) : HEFT_OK;
}

heft_status heft_stream_open_with(const heft_pipeline *pipeline, const heft_model *model,
                                  const heft_array *given, const heft_options *options,
                                  heft_stream **stream, heft_error *error)
{
    heft_stream *self = *stream = heft_alloc(1, sizeof *self);
    if (!self)
        return heft_out_of_memory(error);
    self->process = getpid();
    self->flow.pipeline = pipeline;
    self->flow.offloading = &self->offloading;
    self->feeder = (heft_feeder){model, &self->flow, &self->offloading, given};
    heft_status status = open_stream(self, options, error);
    if (status != HEFT_OK) {
        heft_stream_free(self);
        *stream = NULL;
    }
    return status;
}

void heft_stream_free(heft_stream *stream)
{
    /* A forked child lacks the stream's threads, which may have held its locks, so the child leaks
     * it. */
    if (!stream || stream->process != getpid())
        return;
    heft_flow_close(&stream->flow);
    heft_feeder_close(&stream->feeder);
    heft_record_destroy(stream->record);
    heft_arena_release(&stream->arena);
    heft_free(stream->json);
    heft_free(stream);
}

void heft_stream_watch_for_interrupts(heft_stream *stream, heft_interrupt_check *check, void *user)
{
    stream->flow.is_interrupted = check;
    stream->flow.user = user;
}

void heft_stream_stop(heft_stream *stream)
{
    stream->flow.closing = true;
}

static bool is_passed_on(const heft_stream *self, int column)
{
    const heft_model *model = self->feeder.model;
    return !model ||
           (!heft_columns_hold(&self->feeder.fed, column) &&
            !heft_table_get_name(&model->output_ports, self->flow.pipeline->names[column]));
}

static heft_status list_columns(heft_stream *self, heft_error *error)
{
    const heft_pipeline *pipeline = self->flow.pipeline;
    size_t count = 0;
    for (int i = 0; i < pipeline->live.count; i++) {
        int column = pipeline->live.items[i];
        if (!is_passed_on(self, column))
            continue;
        self->names[count] = pipeline->names[column];
        HEFT_TRY(heft_array_to_tensor(&self->record->cells[column].array, NULL,
                                      &self->columns[count++], error));
    }
    for (size_t i = 0; i < output_count(self); i++, count++) {
        self->names[count] = self->feeder.model->onnx.outputs[i].name;
        HEFT_TRY(heft_array_to_tensor(&self->record->outputs[i], &self->record->arena,
                                      &self->columns[count], error));
    }
    self->item.column_count = count;
    return HEFT_OK;
}

static heft_status advance(heft_stream *self, heft_error *error)
{
    heft_record_destroy(self->record);
    self->record = NULL;
    heft_record *record;
    HEFT_TRY(self->flow.last->next(self->flow.last, &record, error));
    self->record = record;
    if (heft_flow_is_stopped(&self->flow))
        return heft_fail(error, HEFT_CANCELLED, "the stream was stopped");
    if (!record)
        return HEFT_OK;
    self->item =
        (heft_item){self->names,    self->columns, 0, record->indices, (size_t)record->sample_count,
                    record->failure};
    if (record->failure)
        return HEFT_OK;
    return list_columns(self, error);
}

heft_status heft_stream_advance(heft_stream *stream, const heft_item **item)
{
    heft_error *failure = &stream->failure;
    if (stream->process != getpid())
        heft_error_set(failure, HEFT_BAD_ARGUMENT,
                       "the stream stayed behind when the process forked");
    if (failure->status == HEFT_OK)
        failure->status = advance(stream, failure);
    *item = failure->status == HEFT_OK && stream->record ? &stream->item : NULL;
    return failure->status;
}

heft_status heft_stream_to_json(const heft_stream *stream, json_t **root, heft_error *error)
{
    const heft_offloading *split = stream->feeder.has_run ? &stream->offloading : NULL;
    return heft_pipeline_to_json(stream->flow.pipeline, split, root, error);
}

int heft_stream_sample_count(const heft_stream *stream)
{
    return stream->record ? stream->record->sample_count : 0;
}
