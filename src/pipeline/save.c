#include <math.h>

#include "pipeline/saved.h"

/* Each of these gives NULL if memory runs out, or if a path is not UTF-8. */

static json_t *append(json_t *list, json_t *item)
{
    if (json_array_append_new(list, item) == 0)
        return list;
    json_decref(list);
    return NULL;
}

static json_t *columns_to_json(const heft_pipeline *pipeline, const heft_columns *columns)
{
    json_t *names = json_array();
    for (int i = 0; i < columns->count; i++)
        names = append(names, json_string(pipeline->names[columns->items[i]]));
    return names;
}

static json_t *feed_to_json(const heft_pipeline *pipeline, const heft_feed *feed)
{
    if (feed->kind == HEFT_FROM_NPY)
        return json_pack("{ss ss}", "npy", feed->paths[0], "column",
                         pipeline->names[feed->columns.items[0]]);
    if (feed->kind != HEFT_FROM_FILES)
        return json_pack("{so}", "given", columns_to_json(pipeline, &feed->columns));
    json_t *paths = json_array();
    for (const char *const *path = feed->paths; *path; path++)
        paths = append(paths, json_string(*path));
    return json_pack("{so}", "files", paths);
}

static json_t *map_to_json(const heft_pipeline *pipeline, const heft_phase *map, int first, int end)
{
    json_t *steps = json_array();
    for (int i = first; i < end; i++)
        steps = append(steps, json_string(map->steps[i].text));
    json_t *offload = map->offload == HEFT_OFFLOAD_UNSET
                          ? json_null()
                          : json_boolean(map->offload == HEFT_OFFLOAD_ON);
    return json_pack("{ss so so so sI so}", "stage", "map", "steps", steps, "inputs",
                     columns_to_json(pipeline, &map->inputs), "outputs",
                     columns_to_json(pipeline, &map->outputs), "workers", (json_int_t)map->size,
                     "offload", offload);
}

/* JSON has no infinities and no NaN, so those are text. */
static json_t *pad_to_json(const heft_phase *batch)
{
    if (!batch->pads)
        return json_null();
    if (isfinite(batch->pad))
        return json_real(batch->pad);
    if (isnan(batch->pad))
        return json_string("nan");
    return json_string(batch->pad > 0 ? "inf" : "-inf");
}

json_t *heft_phase_to_json(const heft_pipeline *pipeline, const heft_phase *phase, int first,
                           int end)
{
    const char *name = heft_phase_names[phase->kind];
    json_int_t size = phase->size;
    switch (phase->kind) {
    case HEFT_MAPPING:
        return map_to_json(pipeline, phase, first, end);
    case HEFT_FILTERING:
        return json_pack("{ss ss so}", "stage", name, "function", phase->steps->name, "inputs",
                         columns_to_json(pipeline, &phase->inputs));
    case HEFT_BATCHING:
        return json_pack("{ss sI sb so}", "stage", name, "size", size, "drop_remainder",
                         phase->drops_remainder, "pad", pad_to_json(phase));
    default:
        return json_pack("{ss sI}", "stage", name, "size", size);
    }
}

static json_t *append_halves(json_t *stages, const heft_pipeline *pipeline, heft_phase map,
                             int split)
{
    map.offload = HEFT_OFFLOAD_OFF;
    if (split > 0)
        stages = append(stages, map_to_json(pipeline, &map, 0, split));
    map.offload = HEFT_OFFLOAD_ON;
    return split < map.step_count
               ? append(stages, map_to_json(pipeline, &map, split, map.step_count))
               : stages;
}

heft_status heft_pipeline_to_json(const heft_pipeline *pipeline, const heft_offloading *offloading,
                                  json_t **root, heft_error *error)
{
    json_t *source = json_array();
    for (int i = 0; i < pipeline->feed_count; i++)
        source = append(source, feed_to_json(pipeline, &pipeline->feeds[i]));
    json_t *stages = json_array();
    for (int i = 0; i < pipeline->phase_count; i++) {
        const heft_phase *phase = &pipeline->phases[i];
        if (offloading && phase->kind == HEFT_MAPPING)
            stages =
                append_halves(stages, pipeline, *phase, heft_host_steps(pipeline, offloading, i));
        else
            stages = append(stages, heft_phase_to_json(pipeline, phase, 0, phase->step_count));
    }
    *root =
        json_pack("{ss si sI so so}", "format", "heft pipeline", "version", HEFT_PIPELINE_VERSION,
                  "seed", (json_int_t)pipeline->seed, "source", source, "stages", stages);
    return *root ? HEFT_OK
                 : heft_fail(error, HEFT_BAD_INPUT, "a path is not UTF-8, which JSON needs");
}
