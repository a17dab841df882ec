/* A stream's stages, with their times and their splits, as JSON. */
#include <assert.h>

#include "pipeline/saved.h"
#include "pipeline/stream/stream.h"
#include "session/context.h"

/* Each takes the reference that it is given, and gives NULL if memory has run out. */

static json_t *with(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new(object, key, value) == 0)
        return object;
    json_decref(object);
    return NULL;
}

static json_t *with_split(json_t *stage, const heft_stream *stream, const heft_phase *map)
{
    const heft_pipeline *pipeline = stream->flow.pipeline;
    int index = (int)(map - pipeline->phases);
    const heft_verdict *verdict = &stream->offloading.verdicts[index];
    int kept = heft_host_steps(pipeline, &stream->offloading, index);
    const char *reason = kept > verdict->fixed ? "they are cheaper on the host" : verdict->reason;
    stage = with(stage, "host_steps", json_integer(kept));
    return with(stage, "reason", reason ? heft_json_text(reason) : json_null());
}

static json_t *describe_iterator(const heft_stream *stream, const heft_iterator *iterator)
{
    const heft_phase *phase = iterator->phase;
    json_t *stage = phase ? heft_phase_to_json(stream->flow.pipeline, phase, 0, phase->step_count)
                          : json_pack("{ss}", "stage", iterator->upstream ? "model" : "source");
    if (phase && phase->kind == HEFT_MAPPING)
        stage = with_split(stage, stream, phase);
    return with(stage, "seconds", json_real((double)iterator->busy_ns / 1e9));
}

json_t *heft_stream_explain_json(heft_stream *stream)
{
    heft_feeder *feeder = &stream->feeder;
    json_t *stages = json_array();
    bool failed = false;
    for (const heft_iterator *iterator = stream->flow.last; iterator; iterator = iterator->upstream)
        failed |= json_array_insert_new(stages, 0, describe_iterator(stream, iterator)) != 0;
    json_t *root = json_pack("{so}", "stages", stages);
    if (feeder->model) {
        heft_context *context = heft_feeder_hold(feeder);
        if (context)
            root = with(root, "plan", heft_context_explain_json(context));
        heft_feeder_let_go(feeder);
    }
    if (!failed)
        return root;
    json_decref(root);
    return NULL;
}

heft_stream_times heft_stream_busy_times(const heft_stream *stream)
{
    assert(stream->feeder.model);
    const heft_iterator *model_stage = stream->flow.last;
    heft_stream_times times = {.model_us = (double)model_stage->busy_ns / 1e3};
    for (const heft_iterator *iterator = model_stage->upstream; iterator;
         iterator = iterator->upstream)
        times.preprocessing_us += (double)iterator->busy_ns / 1e3;
    return times;
}

heft_status heft_stream_costs(heft_stream *stream, json_t **costs, heft_error *error)
{
    assert(stream->feeder.model);
    *costs = NULL;
    const heft_context *context = heft_feeder_hold(&stream->feeder);
    heft_status status = context ? heft_context_costs(context, costs, error) : HEFT_OK;
    heft_feeder_let_go(&stream->feeder);
    return status;
}
