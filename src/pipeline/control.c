#include "pipeline/control.h"

#include <assert.h>
#include <string.h>

#include "base/phrase.h"
#include "pipeline/pipeline.h"

bool heft_is_built_in_step(const char *name)
{
    for (const heft_transform_kind *const *kind = heft_transform_kinds; *kind; kind++)
        if (strcmp((*kind)->name, name) == 0)
            return true;
    return false;
}

uint64_t heft_pipeline_seed(const heft_pipeline *pipeline)
{
    return pipeline->seed;
}

void heft_pipeline_set_seed(heft_pipeline *pipeline, uint64_t seed)
{
    pipeline->seed = seed;
}

/* NULL if there is none. */
static heft_phase *batch_stage(heft_pipeline *pipeline)
{
    return (heft_phase *)heft_pipeline_batching(pipeline);
}

int64_t heft_pipeline_batch_size(const heft_pipeline *pipeline)
{
    const heft_phase *batch = heft_pipeline_batching(pipeline);
    return batch ? batch->size : 0;
}

void heft_pipeline_set_batch_size(heft_pipeline *pipeline, int64_t size)
{
    assert(batch_stage(pipeline) && size > 0);
    batch_stage(pipeline)->size = size;
}

void heft_pipeline_end_batches_at_new_shapes(heft_pipeline *pipeline)
{
    heft_phase *batch = batch_stage(pipeline);
    if (batch)
        batch->ends_at_new_shape = !batch->pads;
}

void heft_pipeline_skip_to(heft_pipeline *pipeline, int64_t sample)
{
    pipeline->first_sample = sample;
}

const char *heft_pipeline_reordering_stage(const heft_pipeline *pipeline, int *index)
{
    for (*index = 0; *index < pipeline->phase_count; (*index)++) {
        const heft_phase *phase = &pipeline->phases[*index];
        if (phase->kind == HEFT_SHUFFLING || phase->kind == HEFT_REPEATING ||
            phase->drops_remainder)
            return heft_phase_names[phase->kind];
    }
    return NULL;
}

const char *heft_pipeline_steps_text(const heft_pipeline *pipeline, heft_arena *arena)
{
    heft_phrase text = {arena};
    for (int i = 0; i < pipeline->phase_count; i++) {
        const heft_phase *phase = &pipeline->phases[i];
        for (int k = 0; k < phase->step_count; k++)
            heft_phrase_add(&text, "%s%s", text.length ? ", " : "", phase->steps[k].text);
    }
    return heft_phrase_text(&text);
}
